vars: {site: "http://127.0.0.1:8000"}
start: "{site}/wiki/Tea"
order: dfs
max_depth: 3
fetch: {concurrency: 1}  # one page at a time keeps the order exact
scope: {deny: ["/wiki/\\w+:", action=]}

pages:
  article:
    fields:
      title: h1
      depth: {meta: depth}
      referrer: {meta: referrer}
      url: {meta: url}
    follow: main a
