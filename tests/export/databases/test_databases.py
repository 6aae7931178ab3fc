import json
from datetime import UTC, date, datetime
from random import Random

import pytest

from rulecrawl import Crawler, RulecrawlError, UsageError
from rulecrawl.export.targets import Target
from tests.support.postgres import PASSWORD


def priced(**prices):
    return [{"id": key, "price": price} for key, price in prices.items()]


def prices(db):
    return dict(db("SELECT id, price FROM items"))


def test_only_changes_are_sent_and_records_that_left_are_removed(shop, db):
    assert shop.crawl(priced(a=1, b=2, c=3)).sent(db.target) == 3
    assert db.columns("items") == ["id", "price"]
    assert shop.sent(db.target) == 0
    assert shop.crawl(priced(a=1, b=5, d=4)).sent(db.target) == 2
    assert prices(db) == {"a": 1, "b": 5, "d": 4}
    shop.sent(db.target, everything=True)
    assert prices(db) == {"a": 1, "b": 5, "c": 3, "d": 4}
    shop.sent(db.target)
    assert prices(db) == {"a": 1, "b": 5, "d": 4}


@pytest.mark.parametrize("loss", ["DROP TABLE items", "DELETE FROM items"])
def test_a_lost_table_is_filled_again(shop, db, loss):
    shop.crawl(priced(a=1, b=2)).sent(db.target)
    db(loss)
    assert shop.sent(db.target) == 2
    assert prices(db) == {"a": 1, "b": 2}


def test_the_users_rows_columns_and_tables_are_left_alone(shop, db):
    db("CREATE TABLE other (x TEXT)")
    db("INSERT INTO other VALUES ('mine')")
    db("CREATE TABLE items (id TEXT, note TEXT)")
    db("INSERT INTO items VALUES ('mine', 'kept'), ('a', 'noted')")
    shop.crawl(priced(a=1, b=2)).sent(db.target)
    shop.items = priced(a=3)
    Crawler.from_file(shop.project.job).run(db.target, fresh=True)
    assert db("SELECT * FROM items ORDER BY id") == [("a", "noted", 3), ("mine", "kept", None)]
    assert db("SELECT * FROM other") == [("mine",)]


def test_a_table_with_repeated_keys_is_refused_and_unchanged(shop, db):
    db("CREATE TABLE items (id TEXT)")
    db("INSERT INTO items VALUES ('a'), ('a')")
    with pytest.raises(RulecrawlError, match="rows with the same id"):
        shop.crawl(priced(a=1)).export(db.target)
    assert db.columns("items") == ["id"]


def test_a_shared_row_stays_until_the_last_folder_drops_it(new_shop, db):
    one, two = new_shop(), new_shop()
    one.crawl(priced(a=1, both=2)).sent(db.target)
    two.crawl(priced(b=1, both=2)).sent(db.target)
    one.crawl(priced(a=1)).sent(db.target)
    assert set(prices(db)) == {"a", "b", "both"}
    two.crawl(priced(b=1)).sent(db.target)
    assert set(prices(db)) == {"a", "b"}


def test_rows_without_a_key_are_neither_lost_nor_doubled(shop, db):
    nameless = [{"id": None, "price": 7}, {"id": "", "price": 8}, {"id": "", "price": 8}]
    for items in (priced(a=1), priced(a=1) + nameless, nameless[1:] + priced(a=1)):
        shop.crawl(items).sent(db.target)
        assert sorted(db("SELECT price FROM items")) == sorted((i["price"],) for i in items)


def test_the_key_can_change(shop, db):
    shop.crawl(priced(a=1, b=2)).sent(db.target)
    items = [*priced(a=1, b=2), {"id": "a", "price": 3}]
    for key in ("price", None, ["id", "price"]):
        shop.crawl(items, key=key).sent(db.target)
        assert db("SELECT id, price FROM items ORDER BY 2") == [("a", 1), ("b", 2), ("a", 3)]


def test_columns_are_added_and_widened(shop, db):
    first = {"id": 1, "n": 2, "big": 2**53 + 1, "late": None, "flag": True}
    shop.crawl([first]).sent(db.target)
    db("ALTER TABLE items ADD COLUMN note TEXT")
    db("UPDATE items SET note = 'mine'")
    db("CREATE INDEX by_note ON items (note)")
    second = {"id": "00123", "n": 0.1, "big": 0.5, "late": 4, "flag": "no", "new": 1}
    shop.crawl([first, second]).sent(db.target)
    assert db("SELECT * FROM items ORDER BY id") == [
        ("00123", 0.1, "0.5", 4, "no", None, 1),
        ("1", 2.0, "9007199254740993", None, "true", "mine", None),
    ]
    db("DROP INDEX by_note")
    shop.crawl([second]).sent(db.target)
    assert db("SELECT id FROM items") == [("00123",)]


def test_a_rejected_record_is_reported_and_tried_again(shop, db):
    db("CREATE TABLE items (id TEXT PRIMARY KEY, price INTEGER)")
    db("CREATE UNIQUE INDEX one_price ON items (price)")
    db("INSERT INTO items VALUES ('mine', 2)")
    shop.crawl(priced(a=1, b=2, c=3))
    result = shop.project.cli("export", "job.yaml", "-o", db.target)
    assert result.returncode == 3
    assert f"items: record b from {shop.site.url}" in result.stderr
    assert prices(db) == {"a": 1, "c": 3, "mine": 2}
    assert len(shop.export(db.target).rejected) == 1
    db("DROP INDEX one_price")
    assert [shop.sent(db.target), shop.sent(db.target)] == [1, 0]
    assert prices(db)["b"] == 2
    assert PASSWORD not in result.stderr
    assert shop.project.files_with(PASSWORD) == []


def test_awkward_names_each_get_a_column(shop, db):
    long = "很长的名字" * 6
    names = ["id", "Price", "price", f"{long}甲", f"{long}乙", "xmin", 'a"; %s ?1 $1 --', "_id"]
    item = {name: at for at, name in enumerate(names)}
    for table in ("path", "text", "pg_class", "sqlite_x", 'we"ird %?'):
        target = shop.crawl([item], key=None, table=table).export(db.target, table=table)
        made = target.written[0].place.rpartition(", table ")[2].replace('"', '""')
        assert [row[:-1] for row in db(f'SELECT * FROM "{made}"')] == [tuple(item.values())]
        assert shop.sent(db.target, table=table) == 0


def test_history_has_a_table_of_its_own(shop, db):
    for price in (1, 2):
        shop.crawl(priced(a=price)).sent(db.target)
        shop.sent(db.target, history=True)
    assert db("SELECT id, price, _version FROM items_history ORDER BY 3") == [
        ("a", 1, 1),
        ("a", 2, 2),
    ]
    shop.crawl(priced(b=9), table="items_history").sent(db.target, table="items_history")
    assert db("SELECT count(*) FROM items_history") == [(2,)]
    assert prices(db) == {"a": 2}


def test_the_table_follows_any_series_of_passes(shop, db, monkeypatch):
    monkeypatch.setattr("rulecrawl.export.databases.mirror._PAGE", 2)
    monkeypatch.setattr("rulecrawl.export.selection.CHUNK_BYTES", 100)
    random = Random(5)
    for _ in range(12):
        wanted = {key: random.randrange(3) for key in random.sample("abcdefghijklmno", 8)}
        shop.crawl(priced(**wanted))
        if random.random() < 0.7:
            shop.sent(db.target)
            assert prices(db) == wanted


TYPED = {"id": 1, "big": 2**70, "zip": "00123", "ok": True, "x": 0.1 + 0.2, "tags": ["北", 1]}
TYPED |= {"day": "2027-01-02", "at": "2027-01-02T08:00:00+08:00"}
DECLARED = {"day": "date", "at": "datetime"}


def test_types_in_postgresql(shop, postgresql):
    shop.crawl([TYPED], types=DECLARED).sent(postgresql.target)
    moments = date(2027, 1, 2), datetime(2027, 1, 2, tzinfo=UTC)
    expected = 1, str(2**70), "00123", True, 0.1 + 0.2, ["北", 1], *moments
    assert postgresql("SELECT * FROM items") == [expected]


def test_types_in_sqlite(shop, sqlite):
    shop.crawl([TYPED | {"nul": "a\0b"}], types=DECLARED).sent(sqlite.target)
    ((*plain, tags, day, at, nul),) = sqlite("SELECT * FROM items")
    assert plain == [1, str(2**70), "00123", 1, 0.1 + 0.2]
    assert [json.loads(tags), day, at, nul] == [["北", 1], TYPED["day"], TYPED["at"], "a\0b"]


def test_postgresql_rejects_only_the_records_with_a_nul(shop, postgresql):
    items = [
        {"id": "a", "price": "x\0"},
        {"id": "b\0", "price": ""},
        {"id": "c", "price": "\\u0000"},
    ]
    rejected = shop.crawl(items).export(postgresql.target).rejected
    assert ["NUL" in message for message in rejected] == [True, True]
    assert prices(postgresql) == {"c": "\\u0000"}


def test_a_row_that_the_user_refers_to_is_removed_once_it_can_be(shop, postgresql):
    shop.crawl(priced(a=1, b=2, c=3)).sent(postgresql.target)
    postgresql("CREATE TABLE orders (item text REFERENCES items (id) INITIALLY DEFERRED)")
    postgresql("INSERT INTO orders VALUES ('b')")
    (message,) = shop.crawl(priced(a=1)).export(postgresql.target).rejected
    assert "record b cannot be removed" in message
    assert set(prices(postgresql)) == {"a", "b"}
    postgresql("DELETE FROM orders")
    shop.sent(postgresql.target)
    assert set(prices(postgresql)) == {"a"}


@pytest.mark.parametrize("password", ["sesame", "ses@ame", "ses/ame", "sesame%zz", "ses?ame#"])
def test_a_wrong_password_is_refused_at_once_and_never_shown(postgres_server, password):
    with pytest.raises(RulecrawlError) as caught:
        Target(postgres_server.replace(PASSWORD, password))
    assert "ses" not in str(caught.value).replace("uses", "")


def test_a_crawls_own_database_is_no_target(shop):
    with pytest.raises(UsageError, match="belongs to a crawl folder"):
        shop.crawl(priced(a=1)).export(shop.folder / "crawl.sqlite")


@pytest.mark.parametrize("flags", [{}, {"meta": True}])
def test_only_a_complete_crawl_removes_what_a_fresh_one_has_not_found(serve, project, db, flags):
    pages = {
        "/": "<h1>a</h1><a href=/b></a>",
        "/b": "<h1>b</h1><a href=/c></a>",
        "/c": "<h1>c</h1>",
    }
    site = serve({"*": lambda request: pages.get(request.path, "")})
    rules = {"page": {"key": "title", "fields": {"title": "h1"}, "follow": ["a"]}}

    def titles(**more):
        crawler.export(db.target, **flags, **more)
        crawler.export(project.folder / "notes/*.md", field="title", **more)
        rows = "".join(title for (title,) in db("SELECT title FROM page ORDER BY 1"))
        assert rows == "".join(sorted(path.stem for path in project.folder.glob("notes/*")))
        return rows

    crawler = project.crawl(site.url, rules).crawler
    assert titles() == "abc"
    midway = []
    crawler.before_fetch(lambda _: midway.append(titles()))
    crawler.run(fresh=True)
    assert midway == ["abc"] * 3

    pages["/b"] = "<h1>b</h1>"
    project.write(site.url, rules, max_pages=1)
    Crawler.from_file(project.job).run(fresh=True)
    assert titles() == "abc"
    pages["/"] = "<h1>z</h1><a href=/b></a>"
    project.crawl()
    assert titles() == "bcz"
    project.crawl(site.url, rules)
    assert titles(everything=True) == "abcz"
    assert titles() == "bz"


def keyed(*keys, price=1):
    return [{"id": key, "price": price} for key in keys]


FOLDING = (
    "CREATE COLLATION folding (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
)
# A database, the user's statements for it, and two spellings of one key.
SPELLINGS = [
    ("sqlite", [], 1, 1.0),
    ("postgresql", [], 1, 1.0),
    ("sqlite", ["CREATE TABLE items (id INTEGER PRIMARY KEY)"], "01", 1),
    ("postgresql", ["CREATE TABLE items (id integer)"], "01", 1),
    ("sqlite", ["CREATE TABLE items (id TEXT COLLATE NOCASE PRIMARY KEY) WITHOUT ROWID"], "a", "A"),
    (
        "sqlite",
        ["CREATE TABLE items (id TEXT)", "CREATE UNIQUE INDEX i ON items (id COLLATE NOCASE)"],
        "a'",
        "A'",
    ),
    (
        "postgresql",
        [
            "CREATE EXTENSION IF NOT EXISTS citext SCHEMA public",
            "CREATE TABLE items (id public.citext)",
        ],
        "a\\",
        "A\\",
    ),
    (
        "postgresql",
        [
            FOLDING,
            "CREATE TABLE items (id text)",
            "CREATE UNIQUE INDEX i ON items (id COLLATE folding)",
        ],
        "a",
        "A",
    ),
    (
        "postgresql",
        ["CREATE TABLE items (id timestamptz)"],
        "2027-01-02T08:00:00+08:00",
        "2027-01-02T00:00:00Z",
    ),
]


@pytest.mark.parametrize(("kind", "statements", "old", "new"), SPELLINGS)
def test_a_respelled_key_keeps_its_row(new_shop, request, kind, statements, old, new):
    db, one, two = request.getfixturevalue(kind), new_shop(), new_shop()
    for statement in statements:
        db(statement)
    stays = "2020-01-01T00:00:00Z" if "T0" in str(old) else 7
    others = keyed(stays, price=0)

    def rows():
        return db("SELECT price, note FROM items WHERE price > 0")

    one.crawl(keyed(old) + others).sent(db.target)
    db("ALTER TABLE items ADD COLUMN note TEXT")
    db("UPDATE items SET note = 'mine'")
    assert one.crawl(keyed(new, price=2) + others).export(db.target).notes == []
    one.sent(db.target)
    assert rows() == [(2, "mine")]
    two.crawl(keyed(old, price=3) + others).sent(db.target)
    one.crawl(others).sent(db.target)
    assert [note for _, note in rows()] == ["mine"]
    two.crawl(others).sent(db.target)
    assert rows() == []


def test_a_composite_key_can_be_respelled(shop, db):
    for number in (1, 1.0):
        items = [
            {"id": number, "shop": "a", "price": 1},
            {"id": 1, "shop": str(number), "price": 2},
        ]
        shop.crawl(items, key=["id", "shop"]).sent(db.target)
    assert db("SELECT * FROM items ORDER BY price") == [(1, "a", 1), (1, "1.0", 2)]


def test_a_row_of_two_records_takes_the_values_of_the_one_that_stays(shop, db):
    db("CREATE TABLE items (id INTEGER, price INTEGER)")
    db("INSERT INTO items VALUES (9, 9)")
    for items in (keyed("1"), keyed("1") + keyed("01", price=2), keyed("1")):
        assert shop.crawl(items).sent(db.target) == 1
        assert prices(db) == {1: items[-1]["price"], 9: 9}


def test_a_respelled_record_that_is_rejected_keeps_its_row(shop, db):
    db("CREATE TABLE items (id INTEGER PRIMARY KEY, price INTEGER CHECK (price > 0))")
    shop.crawl(keyed("01", "2", "3")).sent(db.target)
    shop.crawl(keyed("1", price=-1) + keyed("2", "x", "y\0"))
    for _ in range(2):
        assert len(shop.export(db.target).rejected) == 3
        assert prices(db) == {1: 1, 2: 1}
    shop.crawl(keyed("2")).sent(db.target)
    assert prices(db) == {2: 1}


def test_a_key_that_its_column_no_longer_holds_blocks_no_removal(shop, postgresql):
    shop.crawl(keyed("a", "1", "2")).sent(postgresql.target)
    postgresql("DELETE FROM items WHERE id = 'a'")
    postgresql("ALTER TABLE items ALTER id TYPE integer USING id::integer")
    shop.crawl(keyed("01")).sent(postgresql.target)
    assert prices(postgresql) == {1: 1}


def test_a_column_that_empties_across_fresh_keeps_its_values(shop, db):
    shop.crawl([{"id": n, "price": 5} for n in range(10)])
    shop.project.job.write_text(shop.project.job.read_text().replace("max_loss", "min_rows"))
    crawler = Crawler.from_file(shop.project.job)
    crawler.run(db.target)
    shop.items = [{"id": n, "price": 6 if n == 4 else None} for n in range(11)]
    query = "SELECT price FROM items ORDER BY id"
    assert crawler.run(db.target, fresh=True).exit_status == 3
    assert [price for (price,) in db(query)] == [5, 5, 5, 5, 6, 5, 5, 5, 5, 5, None]
    assert crawler.accept(db.target).exit_status == 0
    assert [price for (price,) in db(query)] == [item["price"] for item in shop.items]
