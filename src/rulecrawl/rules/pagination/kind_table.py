"""This module lists the pagination kinds, and chooses one when a `paginate` section is compiled.

To add a kind, subclass `PaginationKind` in a file of its own and give it a line in
`PAGINATION_KINDS`. Job files may use it once its key is in `PaginateSpec` in `job/spec.py`.
"""

from rulecrawl.job.spec import PaginateSpec
from rulecrawl.model.errors import JobError
from rulecrawl.rules.pagination import by_cursor, by_form, by_next, by_number, by_offset
from rulecrawl.rules.pagination.pagination_kind import PaginationKind
from rulecrawl.rules.pagination.parameter_kinds import ParameterKind

# Each kind, under the keys of `paginate` that choose it. A pair keeps the order of the single keys.
PAGINATION_KINDS: dict[tuple[str, ...], type[PaginationKind]] = {
    ("next",): by_next.ByNext,
    ("offset",): by_offset.ByOffset,
    ("number",): by_number.ByNumber,
    ("cursor",): by_cursor.ByCursor,
    ("form",): by_form.ByForm,
    ("offset", "form"): by_form.ByOffsetInForm,
    ("number", "form"): by_form.ByNumberInForm,
}


def kind_of(spec: PaginateSpec, place: str) -> type[PaginationKind]:
    """Return the kind that the section asks for. Raises JobError if its keys do not go together."""
    keys = [keys[0] for keys in PAGINATION_KINDS if len(keys) == 1]
    given = tuple(key for key in keys if getattr(spec, key) is not None)
    if given not in PAGINATION_KINDS:
        raise JobError(place, f"give one of: {', '.join(keys)}")
    # A parameter with an empty name cannot be changed, so its key counts as not given.
    given = tuple(key for key in given if getattr(spec, key) or not _names_a_parameter(key))
    kind = PAGINATION_KINDS.get(given, PaginationKind)
    if kind.needs_step and not spec.step:
        raise JobError(place, f'"{given[0]}" needs "step": a number or a parameter\'s name')
    for is_wrong, problem in (
        (spec.step is not None and "step" not in kind.options, _needs("step")),
        ((spec.from_ is not None) != ("from" in kind.options), _goes_with("from")),
        (spec.in_ and "in" not in kind.options, _needs("in")),
        (spec.data and "data" not in kind.options, _needs("data")),
        (spec.ahead > 1 and "ahead" not in kind.options, _needs("ahead")),
    ):
        if is_wrong:
            raise JobError(place, problem)
    return kind


def _names_a_parameter(key: str) -> bool:
    return issubclass(PAGINATION_KINDS[(key,)], ParameterKind)


def _needs(option: str) -> str:
    return f'"{option}" needs {_kinds_that_take(option)}'


def _goes_with(option: str) -> str:
    return f'{_kinds_that_take(option)} and "{option}" go together'


def _kinds_that_take(option: str) -> str:
    *others, last = (
        f'"{keys[0]}"'
        for keys, kind in PAGINATION_KINDS.items()
        if len(keys) == 1 and option in kind.options
    )
    return f"{', '.join(others)} or {last}" if others else last
