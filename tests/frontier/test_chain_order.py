import pytest

PAGES = {
    "list": {"follow": {"css": "a.item", "page": "item"}, "paginate": {"next": "a.next"}},
    "item": {"fields": {"title": "h1"}},
}


@pytest.mark.parametrize(
    ("keys", "order"),
    [({}, "/1 /2 /3 /a /b /c"), ({"max_pages": 9}, "/1 /2 /a /3 /b /c")],
)
def test_a_next_page_goes_before_links_unless_there_is_a_budget(serve, crawl, keys, order):
    lists = {
        f"/{number}": f'<a class="item" href="{item}"></a>'
        + f'<a class="next" href="{number + 1}"></a>' * (number < 3)
        for number, item in enumerate("abc", 1)
    }
    site = serve(lists | {"*": "<h1>item</h1>"})
    crawl(f"{site.url}/1", PAGES, {"concurrency": 1}, **keys)
    assert site.paths == order.split()
