vars: {site: null}
start: "{site}"
fetch: {delay: 0.02}
pages:
  list:
    follow:
      - {css: article h3 a, page: tea}
      - a.next
  tea:
    table: teas
    key: code
    fields:
      code: {xpath: "//th[.='Code']/following-sibling::td"}
      name: h1
      chinese: "[lang=zh]"
      price: {css: .price, type: number}
      notes: {css: .notes li, join: ", "}
      url: {meta: url}
