vars: {site: "http://127.0.0.1:8000"}
start:
  - {url: "{site}/api/talks/{feed}?limit=20", for: {feed: [upcoming, ended]}}
  - {url: "{site}/blog/api/posts?offset=0&limit=20", page: blog}
fetch: {per_host: 10, delay: 0}  # the site is our own
handlers: hooks.py

pages:
  feed:
    format: json
    expect: paging
    each: data
    table: talks
    key: id
    fields:
      id: id
      subject: subject
      outline: outline
      tags: tags
      starts_at: {json: starts_at, type: datetime, timezone: Asia/Shanghai}
      speaker_name: speaker.name
      speaker:
        json: speaker
        table: speakers
        key: id
        fields:
          id: id
          name: name
          avatar: {json: avatar_url, download: true}
      topics: topics
    follow: {url: "/api/topics/{topics}", page: topic}
    paginate: {next: paging.next, until: paging.is_end, total: paging.total}

  topic:
    format: json
    table: topics
    key: id
    fields:
      id: id
      name: name
      picture: {json: picture, replace: ['\{size\}', large], download: true}

  blog:
    phase: 2  # once every talk is in the store
    format: json
    each: .
    table: posts
    key: id
    fields:
      id: id
      title: title
      author: author.id
      url: {json: url, type: url}
      cover_url: {json: cover, type: url}
      content: content
    paginate: {offset: offset, step: limit, ahead: 4}

search:
  talks:
    fields: {subject: 5, outline: 3, tags: 3, speaker_name: 2}
    suggest: {subject: 5, tags: 3}
  speakers:
    fields: {name: 2}
    suggest: {name: 2}
  topics:
    fields: {name: 10}
    suggest: {name: 10}
