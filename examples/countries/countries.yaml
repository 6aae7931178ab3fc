vars: {site: "http://127.0.0.1:8000"}
start: "{site}/"
fetch: {delay: 1}  # one request a second

pages:
  index:
    follow: {css: a, allow: /view/, page: country}
    paginate: {next: "a[rel=next]"}

  country:
    table: countries
    key: code
    fields:
      name: h1
      capital: .capital
      code: .code
      phone: {css: .phone, type: int}
