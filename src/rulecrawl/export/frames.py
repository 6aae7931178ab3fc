"""This module gives a table as Arrow, pandas or Polars, with the types that Parquet would have."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, cast

from rulecrawl.export.exporter import require_extra
from rulecrawl.export.selection import Selection
from rulecrawl.model.errors import UsageError
from rulecrawl.search.choosing import choose_tables
from rulecrawl.store.store import Store

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow


def to_arrow(
    store: Store,
    table: str | None = None,
    *,
    everything: bool = False,
    history: bool = False,
    meta: bool = False,
) -> "pyarrow.Table":
    """The table need not be named if it is the only one."""
    tables = choose_tables(store.meta.folder.columns, table)
    if len(tables) != 1:
        raise UsageError(f"name a table. The crawl has: {', '.join(tables) or 'none yet'}")
    require_extra("A data frame", "pyarrow", "parquet")
    import pyarrow

    from rulecrawl.export.arrow import batches

    schema, found = batches(Selection(store, tables[0], everything, history, meta))
    return pyarrow.Table.from_batches(found, schema)


def to_pandas(store: Store, table: str | None = None, **options: bool) -> "pandas.DataFrame":
    _require("pandas")
    import pandas

    arrow = to_arrow(store, table, **options)

    def dtype(given: "pyarrow.DataType") -> object:
        # By default one null turns whole numbers into floats, which rounds long ids.
        if str(given) == "list<item: int64>":
            return pandas.ArrowDtype(given)
        return {"int64": pandas.Int64Dtype(), "bool": pandas.BooleanDtype()}.get(str(given))

    return arrow.to_pandas(types_mapper=dtype, date_as_object=False)


def to_polars(store: Store, table: str | None = None, **options: bool) -> "polars.DataFrame":
    _require("polars")
    import polars

    return cast(polars.DataFrame, polars.from_arrow(to_arrow(store, table, **options)))


def _require(package: str) -> None:
    if find_spec(package) is None:
        raise UsageError(f"{package} is not installed. Run: pip install {package}")
