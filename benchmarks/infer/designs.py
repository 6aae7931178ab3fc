"""Made-up list pages, each built in its own way. Their right rows are model-labelled.

In a row, `{name}` is a value, and `[[...]]` is left out when a value in it is missing.
"""

from typing import NamedTuple


class Design(NamedTuple):
    name: str
    frame: str
    # The fields to get. One that ends in ? is missing from some rows.
    fields: str
    outer: str
    row: str
    chinese: bool = False
    # Markup that wraps every few rows, and how many.
    group: tuple[str, int] | None = None
    # Markup that stands between rows now and then, and is no row.
    intruder: str = ""


DESIGNS = [
    Design(
        "shop cards", "semantic", "title price link image", '<ol class="row">@</ol>',
        '<li class="col-xs-6 col-md-3"><article class="product_pod"><div class="image_container">'
        '<a href="{link}"><img src="{image}" class="thumbnail"></a></div><h3><a href="{link}">'
        '{title}</a></h3><div class="product_price"><p class="price_color">£{price}</p>'
        '<p class="instock availability">In stock</p><button>Add</button></div></article></li>',
    ),
    Design(
        "grid with sale prices", "divs", "title price old? rating?", '<div class="goods">@</div>',
        '<div class="col-4"><div class="card h-100"><img class="card-img-top" src="{image}">'
        '<div class="card-body"><h5 class="card-title">{title}</h5>[[<span class="price was">'
        '${old}</span>]] <span class="price">${price}</span>[[<small class="stars">{rating}'
        '</small>]]<a class="btn btn-primary" href="{link}">View</a></div></div></div>',
        group=('<div class="row">@</div>', 3),
    ),
    Design(
        "job board", "semantic", "title company city? date", '<section class="jobs">@</section>',
        '<div class="job-tile"><div class="job-tile__head"><h2 class="job-tile__title">'
        '<a href="{link}">{title}</a></h2></div><ul class="job-tile__facts"><li class="fact '
        'fact-employer">{company}</li>[[<li class="fact fact-place">{city}</li>]]<li class="fact '
        'fact-posted"><time>{date}</time></li></ul><p>{summary}</p></div>',
        intruder='<div class="job-alert"><h2>Get jobs by mail</h2><form><input></form></div>',
    ),
    Design(
        "table with headers", "semantic", "title city count price?",
        '<table class="table"><thead><tr><th>Name<th>City<th>Stock<th>Price</thead>@</table>',
        '<tr><td><a href="{link}">{title}</a></td><td>{city}</td><td>{count}</td>'
        "<td>[[{price}]]</td></tr>",
    ),
    Design(
        "table without headers", "tables", "title person date", '<table width="96%">@</table>',
        '<tr bgcolor="#ffffff"><td><img src="/dot.gif"></td><td><a href="{link}">{title}</a></td>'
        '<td>{person}</td><td><font color="#999">{date}</font></td></tr>',
    ),
    Design(
        "tender table in GBK", "tables", "title code city date",
        '<table width="100%" cellspacing="1"><tr bgcolor="#dde"><td>项目编号</td><td>标题</td>'
        "<td>地区</td><td>日期</td></tr>@</table>",
        '<tr><td>{code}</td><td align="left"><a href="{link}" target="_blank">{title}</a></td>'
        "<td>{city}</td><td>{date}</td></tr>", chinese=True,
    ),
    Design(
        "glossary", "semantic", "title summary", '<dl class="terms">@</dl>',
        '<dt id="t{id}"><a href="{link}">{title}</a></dt><dd>{summary}</dd>',
    ),
    Design(
        "news in row pairs", "tables", "title link votes? person", '<table border="0">@</table>',
        '<tr class="athing" id="{id}"><td class="title"><span class="rank">•</span></td>'
        '<td class="title"><span class="titleline"><a href="{link}">{title}</a></span></td></tr>'
        '<tr><td></td><td class="subtext">[[<span class="score">{votes} points</span> by ]]'
        '<a class="user" href="/user?id={id}">{person}</a> | <a href="/talk?id={id}">{count} '
        'comments</a></td></tr><tr class="spacer"></tr>',
    ),
    Design(
        "headings and paragraphs", "divs", "title day summary?", '<div class="text">@</div>',
        '<h3><a href="{link}">{title}</a></h3><p class="when">{day}</p>[[<p>{summary}</p>]]<hr>',
    ),
    Design(
        "CSS modules", "hashed", "title price person?", '<div class="Grid_root__~1">@</div>',
        '<div class="Card_card__~2"><a href="{link}" class="Card_link__~3"><div class="Card_name'
        '__~4">{title}</div></a>[[<div class="Card_seller__~5">{person}</div>]]'
        '<div class="Card_price__~6">€{price}</div></div>',
    ),
    Design(
        "styled components", "hashed", "title city? price", '<div class="sc-~1">@</div>',
        '<div class="sc-~2"><img src="{image}"><div class="sc-~3"><h3 class="sc-~4"><a '
        'href="{link}">'
        '{title}</a></h3>[[<span class="sc-~5">{city}</span>]]<span class="sc-~6">${price}</span>'
        "</div></div>",
    ),
    Design(
        "utility classes", "hashed", "title summary person day",
        '<ul class="divide-y divide-gray-200">@</ul>',
        '<li class="py-4 flex md:gap-4"><div class="flex-1 min-w-0"><a href="{link}" '
        'class="text-lg '
        'font-semibold hover:underline">{title}</a><p class="mt-1 text-sm text-gray-600">{summary}'
        '</p><div class="mt-2 flex gap-2 text-xs"><span class="font-medium">{person}</span>'
        '<span>·</span><span class="text-gray-400">{day}</span></div></div></li>',
    ),
    Design(
        "government notices", "divs", "title link date", '<div class="list_box">@</div>',
        '<li><span>{date}</span><a href="{link}" target="_blank" title="{title}">{title}</a></li>',
        chinese=True, group=('<ul class="list">@</ul><div class="line"></div>', 5),
    ),
    Design(
        "labels in one line", "divs", "title person? company date", '<div class="newslist">@</div>',
        '<div class="item"><h4><a href="{link}">{title}</a></h4><p>{summary}</p><div class="info">'
        "[[作者：{person}&nbsp;&nbsp;]]来源：{company}&nbsp;&nbsp;日期：{date}</div></div>",
        chinese=True,
    ),
    Design(
        "flats", "divs", "title city count price", '<ul class="sellListContent">@</ul>',
        '<li class="clear"><a class="img" href="{link}"><img class="lazy" src="/blank.gif" '
        'data-original="{image}"></a><div class="info clear"><div class="title"><a href="{link}">'
        '{title}</a></div><div class="houseInfo">{city} | {count}平米 | 南北</div>'
        '<div class="totalPrice"><span>{price}</span><i>万</i></div></div></li>',
        chinese=True, intruder='<li class="list_app_daoliu"><img src="/qr.png">下载应用</li>',
    ),
    Design(
        "labelled directory", "semantic", "company person? city? code", "<div>@</div>",
        '<div class="entry"><h3>{company}</h3><ul>[[<li><b>Contact:</b> {person}</li>]]'
        "[[<li><b>City:</b> {city}</li>]]<li><b>Licence:</b> {code}</li></ul></div>",
    ),
    Design(
        "cards of definition lists", "semantic", "title person? count? date",
        '<div id="results">@</div>',
        '<article><h2><a href="{link}">{title}</a></h2><dl>[[<dt>Author</dt><dd>{person}</dd>]]'
        "[[<dt>Pages</dt><dd>{count}</dd>]]<dt>Issued</dt><dd>{date}</dd></dl></article>",
    ),
    Design(
        "microdata", "hashed", "title price rating?", "<div>@</div>",
        '<div itemscope itemtype="https://schema.org/Product"><a href="{link}"><span itemprop='
        '"name">{title}</span></a>[[<div itemprop="aggregateRating" itemscope><span itemprop='
        '"ratingValue">{rating}</span>/5</div>]]<div itemprop="offers" itemscope><span>$</span>'
        '<span itemprop="price">{price}</span></div></div>',
    ),
    Design(
        "blog", "semantic", "title day person topic?", '<div id="primary">@</div>',
        '<article id="post-{id}" class="post-{id} post type-post hentry category-c{count}"><header '
        'class="entry-header"><h2 class="entry-title"><a href="{link}" rel="bookmark">{title}</a>'
        '</h2><div class="entry-meta">Posted on <span class="posted-on">{day}</span> by <span '
        'class="author vcard"><a href="/by/{id}">{person}</a></span></div></header><div class='
        '"entry-summary"><p>{summary}</p></div><footer class="entry-footer">[[<span class='
        '"cat-links"><a href="/c/{count}">{topic}</a></span>]]</footer></article>',
    ),
    Design(
        "search results with adverts", "divs", "title summary link", '<div id="res">@</div>',
        '<div class="result"><h3><a href="{link}">{title}</a></h3><cite>site.test{link}</cite>'
        '<div class="snippet">{summary}</div></div>',
        intruder='<div class="result sponsored"><h3><a href="http://ads.test/1">Best deals</a></h3>'
        '<cite>ads.test</cite><div class="snippet">Buy now and save.</div></div>',
    ),
    Design(
        "forum", "divs", "title person count votes",
        '<table id="threadlist" summary="forum_2">@</table>',
        '<tbody id="normalthread_{id}"><tr><td class="icn"><img src="/f.gif"></td><th '
        'class="common">'
        '<em><a href="/type/{count}">{topic}</a></em> <a href="{link}" class="s '
        'xst">{title}</a></th>'
        '<td class="by"><cite><a href="/u/{id}">{person}</a></cite><em>{date}</em></td>'
        '<td class="num"><a href="{link}" class="xi2">{count}</a><em>{votes}</em></td>'
        '</tr></tbody>',
        chinese=True,
    ),
    Design(
        "table of divs", "hashed", "code company city price",
        '<div role="table"><div class="tr head"><div class="td">Code</div><div '
        'class="td">Firm</div>'
        '<div class="td">City</div><div class="td">Value</div></div>@</div>',
        '<div class="tr"><div class="td">{code}</div><div class="td">{company}</div>'
        '<div class="td">{city}</div><div class="td">{price}</div></div>',
    ),
    Design(
        "lines parted by br", "tables", "company person city code", "<div>@</div>",
        "<p><strong>{company}</strong><br>{person}<br>{city}<br>{code}</p>",
    ),
    Design(
        "events by month", "semantic", "title day city?", '<div class="calendar">@</div>',
        '<li class="event"><span class="event-date">{day}</span> <a href="{link}">{title}</a>'
        '[[ <span class="venue">{city}</span>]]</li>',
        group=('<section class="month"><h2>This month</h2><ul>@</ul></section>', 4),
    ),
    Design(
        "a table for each row", "tables", "title date company", "@",
        '<table width="100%" border="0" cellpadding="2"><tr><td width="70%"><a '
        'href="{link}">{title}'
        '</a></td><td>[{date}]</td></tr><tr><td colspan="2">采购单位：{company}</td></tr></table>',
        chinese=True,
    ),
    Design(
        "preprints", "divs", "title person code topic?", '<dl id="articles">@</dl>',
        '<dt><a href="{link}">{code}</a> [<a href="/pdf/{id}">pdf</a>]</dt><dd><div class="meta">'
        '<div class="list-title"><span class="descriptor">Title:</span> {title}</div><div class='
        '"list-authors"><a href="/a/{id}">{person}</a></div>[[<div class="list-subjects"><span '
        'class="descriptor">Subjects:</span> {topic}</div>]]</div></dd>',
    ),
    Design(
        "links as cards", "hashed", "title price count? link", '<div class="css-~1">@</div>',
        '<a class="css-~2" data-testid="listing" href="{link}"><div><img src="{image}"></div><div>'
        "<div>{title}</div>[[<div>{count} reviews</div>]]<div>${price} night</div></div></a>",
    ),
    Design(
        "reviews", "semantic", "person rating summary day", '<div class="reviews">@</div>',
        '<div class="review"><div class="review-head"><img src="{image}"><b>{person}</b>'
        '<span class="stars" data-rating="{rating}"></span></div><blockquote>{summary}</blockquote>'
        '<small>Reviewed in {city} on {day}</small></div>',
    ),
    Design(
        "striped rows with sections", "divs", "title code price",
        '<table class="grid"><tr><th>Part</th><th>No.</th><th>Net</th></tr>@</table>',
        '<tr class="{stripe}"><td>{title}</td><td>{code}</td><td class="r">{price}</td></tr>',
        intruder='<tr><td colspan="3" class="band">More parts</td></tr>',
    ),
    Design(
        "vacancies in sibling divs", "divs", "title company price city?", '<div class="dw">@</div>',
        '<div class="hd"><a href="{link}">{title}</a><span class="xz">{price}元</span></div>'
        '<div class="bd"><span class="gs">{company}</span>[[<span class="dd">{city}</span>]]</div>',
        chinese=True,
    ),
]  # fmt: skip
