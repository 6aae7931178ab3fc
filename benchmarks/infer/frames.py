"""What surrounds a list on a real site: menus, sidebars, adverts, a pager and a footer."""

import random

from benchmarks.infer.cases import phrase


def framed(frame: str, content: str, rng: random.Random, number: int, *, chinese: bool) -> str:
    def links(count: int, item: str, low: int = 1, high: int = 2) -> str:
        texts = (phrase(rng, low, high, chinese=chinese) for _ in range(count))
        return "".join(
            item.format(f'<a href="/section/{rng.randrange(999)}">{text}</a>') for text in texts
        )

    li = "<li>{}</li>"
    numbers = "".join(
        f'<span class="current">{n}</span>' if n == number else f'<a href="?page={n}">{n}</a>'
        for n in range(1, 6)
    )
    pager = f'{numbers}<a href="?page={number + 1}">{"下一页" if chinese else "Next ›"}</a>'
    heading, blurb = phrase(rng, 2, 2, chinese=chinese), phrase(rng, 12, 16, chinese=chinese)
    advert = '<a href="http://ads.test/c"><img src="/banner.gif" alt="">Save 20% today</a>'
    teaser = '<div class="teaser"><img src="/t.png"><h4>{}</h4><span>2026-03-01</span></div>'
    if frame == "semantic":
        groups = "".join(f"<li>{links(1, '{}')}<ul>{links(9, li)}</ul></li>" for _ in range(5))
        body = f"""<header><nav><ul>{groups}</ul></nav></header>
            <div class="layout"><aside><h2>Popular</h2>{links(5, teaser, 3, 5)}
            <ul>{links(20, li)}</ul></aside>
            <main><h1>{heading}</h1><p>{blurb}</p><div class="ad">{advert}</div>{content}
            <nav class="pagination">{pager}</nav></main></div>
            <footer>{"".join(f"<div><h5>More</h5><ul>{links(6, li)}</ul></div>" for _ in range(4))}
            <p>© 2026 {blurb}</p></footer>"""
    elif frame == "divs":
        body = f"""<div id="top"><ul class="m">{links(12, li)}</ul></div>
            <div class="wrap clearfix"><div class="left">
            <div class="pos">{links(3, "{} &gt; ")}</div>
            <h2>{heading}</h2>{content}<div class="pages">{pager}</div></div>
            <div class="right">
            <div class="box"><h3>{heading}</h3><ul>{links(10, li, 3, 4)}</ul></div>
            <div class="box">{advert}</div>
            <div class="box"><h3>{heading}</h3><ul>{links(8, li, 2, 4)}</ul></div></div></div>
            <div class="bottom">{links(14, "{} | ")}<p>{blurb}</p></div>"""
    elif frame == "tables":
        body = f"""<table width="980" align="center"><tr>{links(9, "<td>{}</td>")}</tr></table>
            <table width="980" align="center"><tr><td width="200" valign="top">
            <table width="100%">{links(14, '<tr><td height="28">{}</td></tr>')}</table>{advert}</td>
            <td width="780" valign="top"><table width="100%"><tr><td><b>{heading}</b>
            </td></tr></table>
            {content}<table width="100%"><tr><td align="right">{pager}</td></tr>
            </table></td></tr></table>
            <table width="980" align="center"><tr><td>{links(8, "{} ")}</td></tr>
            <tr><td>{blurb}</td></tr></table>"""
    else:
        item = '<div class="css-9ad2kq">{}</div>'
        body = f"""<div id="root"><div class="css-1hx7c2">
            <div class="css-u81mz3">{links(8, item)}</div>
            <div class="css-k20dj1"><div class="css-7fj3la">{links(18, item)}</div>
            <div class="css-p0w9e2"><h1>{heading}</h1>{content}
            <div class="css-3mm1x8">{pager}</div></div></div>
            <div class="css-z7q1b5">{links(16, item)}<div>{blurb}</div></div></div></div>"""
    head = f"<title>{heading}</title><script>var track = {{page: {number}}};</script>"
    return f"<!doctype html><html><head>{head}</head><body>{body}</body></html>"
