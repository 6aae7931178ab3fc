import copy
import random
import re

import pytest

from rulecrawl.studio.editing.source import meaning, rewritten

JOB = """\
# top 茶😀
---
start:   # on start
- https://a.example/   # on item
# between items
- url: "https://b.example/"
  body: |
    one # not a comment
    two

-
  - nested
empty:
vars: {a: 1, "b c": [x, {y: z}], none: }
wide: [
    one,  # after one
    two,
    three
]
pages:
    茶😀:   # on page
        each: >-
            .tea

        fields:
            # above name
            name: h3 # on name
            long: first
              second
            price: {css: .price}
        follow: &links
            - css: a
              # above page
              page: item
    other: {}
# end
"""
VALUES = ["a", "a: b", "x,y", "1.5e3", "-.5", "no", "", "é\n", 7, None, True, [], {}, ["a", 1]]
VALUES += [{"css": "a[href]"}, [{"css": "a"}], {"fields": {"n": "h1"}, "follow": [{"fields": {}}]}]


def edited(text, change):
    before = meaning(text, ".yaml")
    change(after := copy.deepcopy(before))
    return rewritten(text, ".yaml", before, after)


def collections_in(value):
    if isinstance(value, dict | list):
        yield value
        for item in value.values() if isinstance(value, dict) else value:
            yield from collections_in(item)


def test_any_run_of_edits_can_be_written():
    rng = random.Random(1)

    def change(data):
        for _ in range(rng.randint(1, 3)):
            part, value = rng.choice([*collections_in(data)]), copy.deepcopy(rng.choice(VALUES))
            keys = list(part) if isinstance(part, dict) else list(range(len(part)))
            action = rng.choice(["add", "set", "remove", "rename"]) if len(keys) > 1 else "add"
            name = rng.choice(["n", "2024", "名 #", "a: b"])
            if action == "set":
                part[rng.choice(keys)] = value
            elif action == "remove":
                del part[rng.choice(keys)]
            elif isinstance(part, list):
                part.insert(rng.randint(0, len(part)), value)
            elif action == "add":
                part[name] = value
            else:
                old, items = rng.choice(keys), list(part.items())
                part.clear()
                part.update((name if key == old else key, item) for key, item in items)

    for _ in range(150):
        text = JOB
        for _ in range(4):
            # A text that did not read back as the new data would be refused.
            text = edited(text, change)
        assert text.startswith("# top")
        assert text.endswith("# end\n")


def test_only_what_changed_is_written_again():
    def change(data):
        data["pages"]["茶😀"]["fields"] |= {"name": {"css": "h2"}, "new": "b"}
        data["pages"]["other"] = {"fields": {"t": "h1"}, "follow": [{"css": "a"}]}

    other = "other:\n      fields:\n        t: h1\n      follow:\n      - {css: a}"
    assert edited(JOB, change) == (
        JOB.replace("name: h3", "name: {css: h2}")
        .replace("{css: .price}\n", "{css: .price}\n            new: b\n")
        .replace("other: {}", other)
    )


def test_removing_an_entry_keeps_the_comments_of_the_others():
    def change(data):
        del data["pages"]["茶😀"]["follow"][0]["css"], data["pages"]["茶😀"]["fields"]["long"]
        del data["wide"][1:]

    assert re.findall("#.*", edited(JOB, change)) == re.findall("#.*", JOB)


@pytest.mark.parametrize(
    ("change", "expected"),
    [({"x": 3}, "  <<: *a\n  x: 3\n  z: 1\n"), ({"z": 2}, "  <<: *a\n  z: 2\n")],
)
def test_a_merge_stays(change, expected):
    head = "a: &a {x: 1, y: 2}\nb:\n"
    assert edited(f"{head}  <<: *a\n  z: 1\n", lambda d: d["b"].update(change)) == head + expected
