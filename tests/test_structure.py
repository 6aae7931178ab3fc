"""The rules of layout that docs/architecture.md and the style of the source rely on."""

import ast
import graphlib
import re
from collections import Counter
from pathlib import Path

import msgspec

import rulecrawl
from rulecrawl.store.meta import Meta

SOURCE = Path(rulecrawl.__file__).parent
TREES = {
    ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts): ast.parse(path.read_bytes())
    for path in SOURCE.rglob("*.py")
}
MUTATORS = {"append", "clear", "extend", "pop", "remove", "setdefault", "update"}


def repeated(names):
    return sorted(name for name, count in Counter(names).items() if count > 1)


def imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            yield from {node.module, *(f"{node.module}.{one.name}" for one in node.names)} & {
                *TREES
            }


def written(tree):
    """The source of everything that is assigned to, deleted or changed in place."""
    for node in ast.walk(tree):
        is_stored = isinstance(getattr(node, "ctx", None), (ast.Store, ast.Del))
        if is_stored or getattr(node, "attr", None) in MUTATORS:
            yield ast.unparse(node)


def test_no_modules_import_each_other_in_a_circle():
    graph = {name: set(imports(tree)) for name, tree in TREES.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(TREES)


def test_no_folder_holds_over_16_modules():
    sizes = Counter(name.rpartition(".")[0] for name in TREES if not name.endswith("__"))
    assert {folder: size for folder, size in sizes.items() if size > 16} == {}


def test_no_two_modules_share_a_name():
    assert repeated(name.rpartition(".")[2] for name in TREES if not name.endswith("__")) == []


def test_no_two_classes_share_a_name():
    nodes = (node for tree in TREES.values() for node in tree.body)
    assert repeated(node.name for node in nodes if isinstance(node, ast.ClassDef)) == []


def test_every_module_says_what_it_is():
    assert [name for name, tree in TREES.items() if not ast.get_docstring(tree)] == []


def test_no_two_sections_of_the_meta_share_a_key():
    sections = Meta.decode("{}")
    assert repeated(key for one in sections for key in msgspec.structs.asdict(one)) == []


def test_each_section_of_the_meta_is_written_by_one_package():
    writers = {}
    for name, tree in TREES.items():
        for target in written(tree) if name != "rulecrawl.store.migration" else ():
            if found := re.match(r"[\w.]*meta\.(\w+)\.", target):
                writers.setdefault(found[1], set()).add(name.split(".")[1])
    assert writers == {
        "current": {"engine"},
        "job": {"engine"},
        "frontier": {"frontier"},
        "judgement": {"trust"},
        "folder": {"store"},
    }
