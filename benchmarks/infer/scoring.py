"""Compares extracted values with the right ones. It also runs in the peers' environment."""

from collections.abc import Callable, Sequence
from typing import Any

from benchmarks.infer.cases import Cell, Row


def is_right(got: Any, cell: Cell | None, *, within: bool = False) -> bool:
    """With `within`, a text that has the value among other words counts too."""
    if cell is None or got in (None, ""):
        return cell is None and got in (None, "")
    text, shown = ("".join(str(one).split()) for one in (got, cell.shown))
    return got == cell.exact or text == shown or (within and shown in text)


def best_match(got: Sequence[Any], truth: Sequence[Any], worth: Callable[[Any, Any], int]) -> int:
    """The most that pairs are worth, when both sides keep their order."""
    above = [0] * (len(truth) + 1)
    for one in got:
        line = [0]
        for index, other in enumerate(truth):
            line.append(max(line[-1], above[index + 1], above[index] + worth(one, other)))
        above = line
    return above[-1]


def by_rows(got: list[dict[str, Any]], truth: list[Row], loose: Sequence[str] = ()) -> float:
    """The share of cells that are right and in the right row. Extra rows count against it."""

    def worth(row: dict[str, Any], right: Row) -> int:
        return sum(is_right(row.get(n), cell, within=n in loose) for n, cell in right.items())

    return best_match(got, truth, worth) / (max(len(got), len(truth)) * len(truth[0]))


def by_column(got: list[Any], truth: list[Cell | None], *, within: bool = False) -> float:
    """The share of one column's values that are right, whichever rows they would land in."""
    found, cells = [one for one in got if one not in (None, "")], [cell for cell in truth if cell]
    right = best_match(found, cells, lambda one, cell: is_right(one, cell, within=within))
    return right / max(len(found), len(cells))


def has_the_list(got: list[dict[str, Any]], truth: list[Row]) -> bool:
    """Whether nine rows in ten are the right ones, going by the first field, and none is extra."""
    name = next(iter(truth[0]))

    def worth(row: dict[str, Any], right: Row) -> int:
        return any(is_right(value, right[name], within=True) for value in row.values())

    return best_match(got, truth, worth) >= 0.9 * max(len(got), len(truth))
