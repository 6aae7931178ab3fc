"""This exporter sends tables to OpenSearch or Elasticsearch, through `search.server`."""

from rulecrawl.export.exporter import Exporter, ExportReport, Written
from rulecrawl.model.errors import UsageError
from rulecrawl.store.store import Store


class SearchServerExporter(Exporter):
    """This keeps an index on a search server in step with each table."""

    is_search_server = True

    def check(self) -> None:
        if self.options.history or self.options.meta:
            raise UsageError("a search server takes neither --history nor --meta")
        from rulecrawl.search.server import publishing

        publishing.check(self.options.name)

    def write(self, store: Store, tables: list[str], report: ExportReport) -> None:
        from rulecrawl.search.server import publishing

        options = self.options
        counts, report.rejected = publishing.export(
            options.name, store, tables, self.search, options.everything, report.note_inherited
        )
        report.written = [Written(table, options.place, count) for table, count in counts.items()]
