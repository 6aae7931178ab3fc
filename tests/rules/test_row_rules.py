import copy
import random

import pytest

from rulecrawl import JobError, UsageError, extract

SHOPS = [
    {
        "shop": "A",
        "orders": [{"id": 1, "items": [{"sku": "x"}, {"sku": "y"}]}, {"id": 2, "items": []}],
    },
    {"shop": "B", "orders": []},
    {"shop": "C"},
]
FLAT = [("A", 1, "x"), ("A", 1, "y"), ("A", 2, None), ("B", None, None), ("C", None, None)]


def shop_rules(orders=(), items=(), **page):
    items = {"each": "items", "fields": {"sku": "sku"}, **dict(items)}
    orders = {"each": "orders", "fields": {"id": "id", "items": items}, **dict(orders)}
    return {"each": ".", "fields": {"shop": "shop", "orders": orders}, **page}


def tuples(rows):
    return [tuple(row.values()) for row in rows]


def test_nested():
    assert extract(SHOPS, shop_rules()) == [*SHOPS[:2], {"shop": "C", "orders": []}]


def test_flattened_three_deep():
    rows = extract(SHOPS, shop_rules({"flatten": True}, {"flatten": True}))
    assert list(rows[0]) == ["shop", "id", "sku"]
    assert tuples(rows) == FLAT


def test_an_empty_list_with_nothing_above_it_gives_no_row():
    assert extract({"b": []}, {"b": {"each": "b", "flatten": True, "fields": {"c": "c"}}}) == []


def test_fields_alone_are_one_sub_row():
    fields = {"o": {"fields": {"a": "a"}}, "b": {"json": "b", "fields": {"c": "c"}}}
    rows = extract([{"a": 1, "b": {"c": 2}}, {"a": 3}], {"each": ".", "fields": fields})
    assert rows == [{"o": {"a": 1}, "b": {"c": 2}}, {"o": {"a": 3}, "b": None}]


def test_sub_rows_see_the_page_and_their_ancestors():
    fields = {"first": {"json": "0.0", "within": "page"}, "name": {"value": "{kind}-{n}"}, "n": "0"}
    rules = {"kind": {"value": "k"}, "rows": {"each": ".", "fields": fields, "flatten": True}}
    assert tuples(extract([[1], [2]], rules)) == [("k", 1, "k-1", 1), ("k", 1, "k-2", 2)]


def test_required_sub_rows():
    rows = extract(SHOPS, shop_rules({"flatten": True}, {"flatten": True, "required": True}))
    assert tuples(rows) == [*FLAT[:2], *FLAT[3:]]


def test_tables_of_their_own():
    rules = shop_rules({"table": "orders", "key": "id"}, {"table": "items"}, key="shop")
    assert tuples(extract(SHOPS, rules)) == [("A", [1, 2]), ("B", []), ("C", [])]
    assert extract(SHOPS, rules, table="orders") == [{"id": 1}, {"id": 2}]
    assert extract(SHOPS, rules, table="items") == [{"id": 1, "sku": "x"}, {"id": 1, "sku": "y"}]
    with pytest.raises(UsageError, match='Did you mean "items"'):
        extract(SHOPS, rules, table="item")


def test_a_parents_key_takes_a_prefix_if_its_name_is_in_use():
    page = {"key": "id", "fields": {"id": "id", "b": {"each": "b", "fields": {"id": "."}}}}
    page["fields"]["b"]["table"] = "parts"
    rows = extract(
        {"id": 1, "b": [5]}, {"pages": {"kit": {"format": "json", **page}}}, table="parts"
    )
    assert rows == [{"kit_id": 1, "id": 5}]


GROUP = {"each": "a", "flatten": True, "fields": {"n": "n"}}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"a": GROUP, "b": GROUP}, '"a" and "b" are both flattened'),
        ({"n": "n", "a": GROUP}, '"n" is used at two flattened levels'),
        ({"a": {**GROUP, "table": "t"}}, "not both"),
        ({"a": {**GROUP, "key": "n"}}, '"key" needs "table"'),
        ({"a": {**GROUP, "download": True}}, "applies to a value"),
        ({"a": {**GROUP, "then": "b"}}, 'inside "each"'),
        ({"a": {"each": "a"}}, 'needs "fields"'),
        ({"a": [{"json": "a", "fields": {"n": "n"}}, "b"]}, "sub-rows cannot be fallbacks"),
    ],
)
def test_mistakes(fields, message):
    with pytest.raises(JobError, match=message):
        extract({}, fields)


def random_node(rng, level):
    node = {f"v{level}": rng.choice([None, 0, "", rng.random(), rng.random()])}
    if level < 4 and rng.random() < 0.85:
        children = [random_node(rng, level + 1) for _ in range(rng.randrange(4))]
        node["below"] = rng.choice([children] * 5 + [None])
    return node


def rules_for(flattens, level=0):
    fields = {f"v{level}": f"v{level}"}
    if flattens:
        inner = rules_for(flattens[1:], level + 1)
        fields[f"g{level}"] = {"each": "below", "flatten": flattens[0], "fields": inner}
    return fields


def naive(nodes, fields):
    """The rows of some nodes, less those that stand for an empty list and are all null."""
    rows = [row for node in nodes for row in naive_rows(node, fields)]
    return [row for row, padded in rows if not padded or any(v is not None for v in row.values())]


def naive_rows(node, fields):
    name, *group = fields
    own = {name: node.get(name)}
    if not group:
        return [(own, False)]
    children, spec = node.get("below") or [], fields[group[0]]
    if not spec["flatten"]:
        return [(own | {group[0]: naive(children, spec["fields"])}, False)]
    below = [row for child in children for row in naive_rows(child, spec["fields"])]
    blank = dict.fromkeys(naive_rows({}, spec["fields"])[0][0])
    return [(own | row, padded) for row, padded in below or [(blank, True)]]


def test_flattening_agrees_with_a_naive_reference(monkeypatch):
    monkeypatch.setattr("rulecrawl.rules.row_rules.BLOCK", 3)
    rng = random.Random(1)
    for _ in range(1000):
        nodes = [random_node(rng, 0) for _ in range(rng.randrange(4))]
        fields = rules_for([rng.random() < 0.7 for _ in range(rng.randrange(5))])
        before = copy.deepcopy(nodes)
        assert repr(extract(nodes, {"each": ".", "fields": fields})) == repr(naive(nodes, fields))
        assert nodes == before


def rule(name, method, path, *each):
    kind = "recursion" if each else "raw"
    keys = ("$name", "$value_type", "$parse_method", "$parse_rule", "$each")
    return dict(zip(keys, (name, kind, method, path, list(each)), strict=True))


def test_dollar_form_flattens():
    document = {"a": "a", "b": [{"c": "c1", "d": "d1"}, {"c": "c2", "d": "d2"}]}
    inner = [rule("c", "json", "c"), rule("d", "json", "d")]
    rows = extract(document, [rule("a", "json", "a"), rule("__datas__", "json", "b", *inner)])
    assert rows == [{"a": "a", "c": "c1", "d": "d1"}, {"a": "a", "c": "c2", "d": "d2"}]
    rows = extract(document, [rule("a", "json", "a"), rule("b", "json", "b", *inner)])
    assert rows == [document]


MARKUP = "<div><h2>A</h2><p><b>1</b><i>x</i><i>y</i></p><p><b>2</b></p></div><div><h2>B</h2></div>"
LEVELS = [("A", "1", "x"), ("A", "1", "y"), ("A", "2", None), ("B", None, None)]


@pytest.mark.parametrize(
    ("method", "document", "paths", "expected"),
    [
        ("json", SHOPS, ["", "shop", "orders", "id", "items", "sku"], FLAT),
        ("json", SHOPS, ["$[*]", "$.shop", "$.orders", "id", "$.items[*]", "sku"], FLAT),
        ("css", MARKUP, ["div", "h2", "p", "b", "i", "::text"], LEVELS),
        ("xpath", MARKUP, ["//div", "h2/text()", "./p", "//b", "i", "."], LEVELS),
        ("xpath", f"<?xml version='1.0'?><r>{MARKUP}</r>", ["r/div", "h2", "p", "b", "i", "."],
         LEVELS),
        ("regex", "A 1xy 2\nB", [".+", "[A-Z]", r"\d\w*", r"\d", "[a-z]", ".+"], LEVELS),
    ],
)  # fmt: skip
def test_dollar_form_at_three_levels(method, document, paths, expected):
    rules = []
    for level in (2, 1, 0):
        each, path = paths[level * 2 : level * 2 + 2]
        rules = [rule("__datas__", method, each, rule(f"v{level}", method, path), *rules)]
    before = copy.deepcopy((document, rules))
    assert tuples(extract(document, rules)) == expected
    assert (document, rules) == before


def test_dollar_form_on_columns():
    tags = rule("__datas__", "column", "", rule("name", "column", "Name"))
    for rules in ([tags], tags["$each"], {"fields": [tags]}):
        assert extract("Name,n\nTea,1\nMate,2\n", rules) == [{"name": "Tea"}, {"name": "Mate"}]


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ([rule("a", "jsno", "a")], 'Did you mean "json"'),
        ([rule("a", "json", "a")] * 2, "the name appears twice"),
        ([rule("__datas__", "json", "a", rule("b", "json", "b"))] * 2, "two flattened siblings"),
        ([{"$parse_rule": "a"}], 'the key "\\$name" is missing'),
    ],
)
def test_dollar_mistakes(rules, message):
    with pytest.raises(JobError, match=message):
        extract({}, rules)
