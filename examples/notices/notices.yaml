vars: {site: "http://127.0.0.1:8000", word: 医疗}
start:
  url: "{site}/search.aspx"
  form: "#form1"
  data: {kw: "{word}"}

pages:
  results:
    expect: "#results"
    follow: {css: "#results a", page: notice}
    paginate:
      form: "#form1"
      data: {__EVENTTARGET: pager$next}
      total: "#count"

  notice:
    table: notices
    fields:
      title: h1
      date: {css: .date, type: date}
    follow: {css: a.attachment, page: attachment, carry: [title]}

  attachment:
    format: excel
    table: items
    fields:
      item: 品名
      quantity: {column: 数量, type: int}
      price: {column: 单价, type: number}
