"""This module writes job data as YAML in the manual's style. PyYAML does the writing."""

import re
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import yaml

# The keys that lead to a value, with None for an item of a list.
KeyPath = tuple[str | None, ...]
# Says whether the map or list at a path goes on one line.
InlineTest = Callable[[KeyPath, Any], bool]

_WIDTH = 100


class _JobDumper(yaml.SafeDumper):
    """This is PyYAML's dumper, with the indentation and the quotes that people use in jobs."""

    def __init__(self, *args: Any, indents_lists: bool, **options: Any) -> None:
        super().__init__(*args, **options)
        self._indents_lists = indents_lists

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless and not self._indents_lists)
        if self.sequence_context and self.indent:
            # An item begins right after its dash, however far a level is indented.
            self.indent += 2 - self.best_indent

    def choose_scalar_style(self) -> str:
        style: str = super().choose_scalar_style()
        text: str = self.event.value  # type: ignore[union-attr]
        if not text.isprintable():
            return '"'
        # Single quotes are for what double quotes would have to escape, such as a regex.
        return (
            '"' if style == "'" and not re.search('["\\\\\U00010000-\U0010ffff]', text) else style
        )


# A job reads -.5 and 1.5e3 as numbers, and PyYAML would leave such texts unquoted.
_JobDumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"-?\d*\.\d+(?:[eE][-+]?\d+)?$"), list("-.0123456789")
)


def to_yaml(job: dict[str, Any]) -> str:
    """Return a whole job file. Sections are blocks, and a rule takes one line if it fits."""
    return dump(job, _fits_a_line) + "\n"


def dump(value: Any, is_inline: InlineTest, step: int = 2, *, indents_lists: bool = True) -> str:
    """Return a value as YAML with no final newline. `step` is the indentation of one level."""
    dumper: Any = partial(_JobDumper, indents_lists=indents_lists)
    node = _node(value, (), is_inline)
    text: str = yaml.serialize(
        node, Dumper=dumper, indent=step, width=sys.maxsize, allow_unicode=True
    )
    return text.removesuffix("\n").removesuffix("\n...")


def inline(value: Any) -> str:
    """Return a value on one line, quoted so that it can stand inside brackets."""
    return dump([value], lambda *_: True)[1:-1]


def _node(value: Any, path: KeyPath, is_inline: InlineTest) -> yaml.Node:
    if isinstance(value, dict):
        pairs = [
            (_node(key, path, is_inline), _node(item, (*path, key), is_inline))
            for key, item in value.items()
        ]
        return yaml.MappingNode("tag:yaml.org,2002:map", pairs, flow_style=is_inline(path, value))
    if isinstance(value, list):
        items = [_node(item, (*path, None), is_inline) for item in value]
        return yaml.SequenceNode("tag:yaml.org,2002:seq", items, flow_style=is_inline(path, value))
    return yaml.representer.SafeRepresenter().represent_data(value)


def _fits_a_line(path: KeyPath, value: Any) -> bool:
    if not path:
        return False
    key, is_field = path[-1], path[-2:-1] == ("fields",)
    if key is not None and not is_field and (len(path) <= 2 or key in ("fields", "follow")):
        return False
    lead = "  " * (len(path) - 1) + ("- " if key is None else f"{key}: ")
    return len(lead + inline(value)) <= _WIDTH
