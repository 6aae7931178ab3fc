"""A field that goes empty across --fresh is held by the outputs that still have its values."""

import sqlite3
from contextlib import closing

import pytest

from rulecrawl.export.targets import Target
from tests.trust.conftest import TEA


def all_at(price):
    return dict.fromkeys(range(20), price)


def fresh(shop, crawler=None):
    return shop.run(crawler, fresh=True).report.exit_status


def redesign(shop):
    shop.run()
    shop.price = ""


def without_price(shop, ids):
    shop.instead = {f"/tea/{n}": f"<h1>Tea {n}</h1><i>{n}</i>" for n in ids}


def test_the_commands_hold_a_column_until_it_is_accepted(shop, project):
    redesign(shop)
    shop.instead = {"/tea/1": "<h1>Renamed</h1><i>1</i>", "/tea/2": "<h1>B</h1><i>2</i><b>6</b>"}
    for command in (["run", "--fresh"], ["run", "--fresh"], ["export"], ["run"]):
        result = project.cli(*command, "job.yaml", "-o", "out.sqlite")
        assert (result.returncode, shop.stored()) == (3, all_at("5") | {2: "6"})
        assert "tea: price went empty in too many records since --fresh" in result.stderr
    assert shop.stored("name")[1] == "Renamed"
    assert project.cli("accept", "job.yaml", "-o", "out.sqlite").returncode == 0
    assert shop.stored() == all_at(None) | {2: "6"}
    assert fresh(shop) == 0


@pytest.mark.parametrize("is_fresh", [True, False])
def test_the_hold_ends_when_the_field_is_back(shop, is_fresh):
    redesign(shop)
    assert fresh(shop) == 3
    shop.price = "6"
    without_price(shop, [0])
    assert shop.run(fresh=is_fresh).report.exit_status == 0
    assert shop.stored() == all_at("6") | {0: None}


def test_an_accepted_loss_is_the_new_measure(shop):
    shop.run()
    without_price(shop, range(10))
    assert fresh(shop) == 3
    shop.accept()
    assert [shop.run().report.exit_status, fresh(shop), fresh(shop)] == [0, 0, 0]
    shop.price = ""
    assert (fresh(shop), shop.stored()[19]) == (3, "5")


def test_a_slow_decline_after_fresh_is_no_alarm(shop):
    shop.run()
    fresh(shop)
    for lacking in (4, 8, 11):
        without_price(shop, range(lacking))
        assert shop.run().report.exit_status == 0
    assert fresh(shop) == 0


@pytest.mark.parametrize("night", ["down", "short", "unexported"])
def test_the_measure_outlasts_a_crawl_that_cannot_replace_it(shop, night):
    shop.run()
    if night == "unexported":
        shop.price = ""
        shop.crawler().run(fresh=True)
    else:
        shop.instead = {"list": 500} if night == "down" else {"/list/2": 500, "/tea/0": 500}
        fresh(shop)
    shop.instead, shop.price = {}, ""
    assert (fresh(shop), shop.stored()) == (3, all_at("5"))


@pytest.mark.parametrize("price", [{"price": "em"}, {}])
def test_an_edited_or_removed_rule_is_no_alarm(shop, price):
    redesign(shop)
    shop.write({"fields": {"id": TEA["fields"]["id"], "name": "h1", **price}})
    assert fresh(shop) == 0


def test_an_edit_of_another_field_lifts_no_hold(shop):
    redesign(shop)
    shop.write({"fields": TEA["fields"] | {"name": "title"}})
    assert (fresh(shop), shop.stored()) == (3, all_at("5"))


def test_each_set_of_vars_has_its_own_measure(shop):
    shop.write(start=shop.url + "/list/1?in={region}", vars={"region": "eu"})
    redesign(shop)
    shop.ids = list(range(20, 40))
    assert fresh(shop, shop.crawler(region="us")) == 0
    shop.ids = list(range(20))
    assert (fresh(shop), shop.stored()[0]) == (3, "5")


def test_new_records_without_the_field_and_small_losses_are_no_alarm(shop):
    shop.run()
    shop.ids = list(range(40))
    without_price(shop, range(17, 40))
    assert (fresh(shop), shop.stored()[17]) == (0, None)


def test_max_loss_1_turns_the_hold_off(shop):
    shop.write(checks={"max_loss": 1})
    redesign(shop)
    assert (fresh(shop), shop.stored()) == (0, all_at(None))


def test_a_new_database_has_nothing_to_hold(shop, project):
    redesign(shop)
    (project.folder / "out.sqlite").unlink()
    assert [fresh(shop), fresh(shop)] == [0, 0]


def test_a_default_is_no_value_and_held_rows_are_marked(shop, project):
    shop.write({"fields": TEA["fields"] | {"price": {"css": "b", "default": "0"}}})
    redesign(shop)
    target = Target(project.folder / "out.sqlite", meta=True)
    assert shop.crawler().run(target, fresh=True).exit_status == 3
    assert (shop.stored(), shop.stored("_stale")) == (all_at("5"), all_at(1))


@pytest.mark.parametrize("key", [{}, {"key": "price"}])
def test_rows_that_lose_their_identity_stay(serve, project, key):
    site = serve({"/": "".join(f"<li><i>{n}</i><b>{n}.5</b>" for n in range(10))})
    project.write(site.url, {"tea": {"each": "li", "fields": {"id": "i", "price": "b"}, **key}})
    project.cli("run", "job.yaml", "-o", "out.sqlite")
    site.pages["/"] = site.pages["/"].replace("b>", "em>")
    with closing(sqlite3.connect(project.folder / "out.sqlite")) as db:
        query = "SELECT count(*), count(price) FROM tea"
        assert project.cli("run", "job.yaml", "--fresh", "-o", "out.sqlite").returncode == 3
        assert db.execute(query).fetchall() == [(20, 10)]
        assert project.cli("accept", "job.yaml", "-o", "out.sqlite").returncode == 0
        assert db.execute(query).fetchall() == [(10, 0)]


@pytest.mark.parametrize("changed", [False, True])
def test_a_markdown_folder_is_left_as_it_is(shop, project, changed):
    target = Target(project.folder / "notes/*.md", field="price", changed=changed)
    note = project.folder / "notes/7.md"
    shop.crawler().run(target)
    before, shop.price = note.read_text(), ""
    for _ in range(2):
        assert shop.crawler().run(target, fresh=True).exit_status == 3
        assert note.read_text() == before
    assert shop.crawler().accept(target).exit_status == 0
    assert note.read_text() == before.replace("\n5\n", "\n\n") != before
