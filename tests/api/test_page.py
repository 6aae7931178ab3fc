import pytest

from rulecrawl import Crawler, extract
from tests.support.site import Reply

CARDS = "".join(
    f"<li><a>{n}</a>" if n % 3 else f"<li><a href=' /{n} '>x<br>{n}<script>y</script></a><b>{n}</b>"
    for n in range(70)
)


def handled(site, handler):
    crawler = Crawler(site.url, fetch={"delay": 0})
    crawler.page("page")(handler)
    crawler.run()
    return list(crawler.records())


def test_a_handler_reads_what_rules_read(serve):
    def handler(page):
        for card in page.each("li"):
            yield {
                "text": card.text,
                "link": card.css("a", attr="href"),
                "bold": card.xpath("//b"),
                "all": card.css("*", many=True),
                "digits": card.regex(r"\d+"),
            }

    fields = {
        "text": ".",
        "link": "a::attr(href)",
        "bold": {"xpath": "//b"},
        "all": {"css": "*", "many": True},
        "digits": {"regex": r"\d+"},
    }
    rows = handled(serve({"/": CARDS}), handler)
    assert rows == extract(CARDS, {"each": "li", "fields": fields})
    assert list(rows[69].values()) == ["x 6969", "/69", "69", ["x 69", "", "y", "69"], "69"]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_handlers_regex_treats_line_ends_alike(serve, end):
    site = serve({"/": f"name: Sencha{end}price: 5{end}"})
    assert handled(site, lambda page: {"name": page.regex("name: (.*)")}) == [{"name": "Sencha"}]


def test_a_handler_reads_a_feed(serve):
    feed = "<feed xmlns='urn:a'><entry><pubDate>1</pubDate></entry></feed>"
    site = serve({"/": Reply(feed, type="application/atom+xml")})

    def handler(page):
        return [{"at": entry.xpath("pubDate")} for entry in page.each(xpath="//entry")]

    assert handled(site, handler) == [{"at": "1"}]
