vars: {site: "http://127.0.0.1:8000"}
start: {sitemap: "{site}/feed.xml"}

pages:
  article:
    revisit: never  # fetched once, and kept after it has left the feed
    table: articles
    key: url
    fields:
      title: h1
      url: {meta: url}
      body: {css: article, as: markdown}
