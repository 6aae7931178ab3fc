"""This module checks the job's `search` key, and applies it to a table's columns."""

from collections.abc import Collection, Mapping

import msgspec

from rulecrawl.job.spec import SearchSpec
from rulecrawl.model.errors import JobError, unknown
from rulecrawl.store.meta import Meta

# Unless the job names a field, a longer value is prose and no suggestion.
LONGEST_DEFAULT_SUGGESTION = 100


class SearchLayout(msgspec.Struct, frozen=True):
    """This says how one table is searched. An index is valid for as long as this is unchanged."""

    columns: list[str]
    types: dict[str, str]
    fields: dict[str, float]
    suggest: dict[str, float]
    longest_suggestion: int | None


def check(settings: Mapping[str, SearchSpec], columns: Mapping[str, Collection[str]]) -> None:
    for table, spec in settings.items():
        if table not in columns:
            raise JobError("search", unknown("table", table, columns))
        for key, weights in (("fields", spec.fields), ("suggest", spec.suggest)):
            for name in weights or ():
                if name not in columns[table]:
                    raise JobError(f"search.{table}.{key}", unknown("field", name, columns[table]))


def layout_of(meta: Meta, table: str, settings: Mapping[str, SearchSpec]) -> SearchLayout:
    spec = settings.get(table) or SearchSpec()
    columns, types = list(meta.folder.columns[table]), meta.job.types.get(table, {})
    texts = {name: 1.0 for name in columns if types.get(name, "text") == "text"}

    def present(weights: Mapping[str, float] | None) -> dict[str, float]:
        # A hook may not have written a field yet.
        return texts if weights is None else {n: float(weights[n]) for n in columns if n in weights}

    longest = LONGEST_DEFAULT_SUGGESTION if spec.suggest is None else None
    return SearchLayout(columns, types, present(spec.fields), present(spec.suggest), longest)
