"""A job file's text: what it means, and how it changes without losing its comments or order."""

import io
import json
import tempfile
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import YAMLError
from ruamel.yaml.util import load_yaml_guess_indent

from rulecrawl.job.reading import read_data
from rulecrawl.model.errors import JobError
from rulecrawl.studio.refusals import Refused

_NEVER_WRAP = 1 << 20


def meaning(text: str, suffix: str) -> Any:
    """Read by the command line's own reader."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, f"job{suffix}")
        path.write_bytes(text.encode())
        return read_data(path)


def rewritten(text: str, suffix: str, before: Any, after: Any) -> str:
    """`text`, which means `before`, changed as little as makes it mean `after`."""
    if suffix.lower() == ".json":
        return json.dumps(after, ensure_ascii=False, indent=2) + "\n"
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, _NEVER_WRAP
    try:
        _, indent, offset = load_yaml_guess_indent(text)
        yaml.indent(mapping=_step(text), sequence=max(indent or 2, 2), offset=offset or 0)
        if offset is None:
            yaml.indent(sequence=4, offset=2)
        tree = _updated(yaml.load(text), before, after)
        yaml.dump(tree, output := io.StringIO())
        if meaning(output.getvalue(), suffix) == after:
            return output.getvalue()
    except (YAMLError, JobError, KeyError):
        pass
    # As when an anchor shares the changed part with another place.
    problem = "That change would alter other parts of this file. Make it in the YAML tab."
    raise Refused("shared", problem)


def _step(text: str) -> int:
    indented = (line for line in text.splitlines() if line[:1] == " ")
    keys = (line for line in indented if line.strip()[:1] not in ("", "#", "-"))
    return min((len(line) - len(line.lstrip()) for line in keys), default=2)


def _updated(node: Any, before: Any, after: Any, key: str = "") -> Any:
    if _same(before, after):
        return node
    if isinstance(node, CommentedMap) and isinstance(after, dict) and before:
        _update_map(node, before, after, key)
        return node
    if isinstance(node, CommentedSeq) and isinstance(after, list):
        for index, item in enumerate(after):
            if index < len(before):
                node[index] = _updated(node[index], before[index], item)
            else:
                node.append(_styled(item))
        for _ in before[len(after) :]:
            node.pop()
        return node
    return _styled(after, key)


def _update_map(node: CommentedMap, before: Any, after: Any, parent: str) -> None:
    # ruamel reads the key 2024 as a number, and a job reads it as text.
    spelled = {str(key): key for key in node}
    old_keys = list(before)
    for position, (key, value) in enumerate(after.items()):
        if key in before:
            own = spelled.get(key, key)
            if not _same(before[key], value):
                node[own] = _updated(node[own], before[key], value, key)
            continue
        old = old_keys[position] if position < len(old_keys) else None
        if old is not None and old not in after and _same(before[old], value):
            comment = node.ca.items.pop(spelled[old], None)
            node.insert(position, key, node.pop(spelled[old]))
            if comment:
                node.ca.items[key] = comment
        else:
            node.insert(position, key, _styled(value, "field" if parent == "fields" else key))
    for key in before.keys() - after.keys():
        if spelled[key] in node:
            _remove(node, spelled[key])


def _remove(node: CommentedMap, key: Any) -> None:
    """The comment lines under a key belong to it in ruamel, but describe what follows."""
    keys = list(node)
    position = keys.index(key)
    token = node.ca.items.pop(key, [None] * 4)[2]
    del node[key]
    below = token.value.partition("\n")[2] if token else ""
    if not below.strip() or len(keys) == 1:
        return
    if position + 1 < len(keys):
        lines = "\n".join(line.strip().lstrip("#").strip() for line in below.strip().splitlines())
        indent = len(below.lstrip("\n")) - len(below.lstrip())
        node.yaml_set_comment_before_after_key(keys[position + 1], lines, indent)
        return
    slots = node.ca.items.setdefault(keys[position - 1], [None] * 4)
    if slots[2]:
        slots[2].value += below
    else:
        token.value, slots[2] = f"\n{below}", token


def _same(one: Any, other: Any) -> bool:
    """Order counts, and 1 is not true."""
    return json.dumps(one) == json.dumps(other)


def _styled(value: Any, key: str = "") -> Any:
    """A rule goes on one line, as people write it."""
    node: Any
    if isinstance(value, dict):
        node = CommentedMap((name, _styled(item, name)) for name, item in value.items())
        is_short = key != "fields" and "fields" not in value
    elif isinstance(value, list):
        node = CommentedSeq(map(_styled, value))
        is_short = not any(isinstance(item, dict) for item in value)
    else:
        return value
    if is_short:
        node.fa.set_flow_style()
    return node
