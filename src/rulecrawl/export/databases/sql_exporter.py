"""This module runs an export to a SQL database, whichever database it is."""

from abc import abstractmethod
from contextlib import AbstractContextManager

from rulecrawl.export import journal
from rulecrawl.export.databases.database import Database
from rulecrawl.export.exporter import Exporter, ExportReport, Written
from rulecrawl.store.store import Store


class SqlExporter(Exporter):
    """This mirrors all the tables in one transaction. A database supplies only `transaction`."""

    @abstractmethod
    def transaction(self) -> AbstractContextManager[Database]:
        """Open the database. Leaving the block commits, unless an exception leaves it."""

    def write(self, store: Store, tables: list[str], report: ExportReport) -> None:
        from rulecrawl.export.databases.mirror import mirror

        folder = journal.folder_id(store)
        with self.transaction() as db:
            results = {table: mirror(db, self.select(store, table), folder) for table in tables}
        for table, (name, sent, removed, rejected, inheritance) in results.items():
            report.written.append(Written(table, f"{self.options.place}, table {name}", sent))
            report.rejected += rejected
            report.note_inherited(inheritance)
            if removed:
                report.notes.append(f"{name}: removed {removed:,} that had left the crawl")
