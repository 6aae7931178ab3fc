"""This exporter sends tables to OpenSearch or Elasticsearch, through `search.server`."""

from contextlib import closing
from urllib.parse import quote

from rulecrawl.export.emptied import emptied_fields, holding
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

        options, sent = self.options, []
        for table in tables:
            if (emptied := emptied_fields(store, table)) and self._has_inherited(store, table):
                report.note_inherited(holding(table, emptied, is_written=False))
            else:
                sent.append(table)
        counts, report.rejected = publishing.export(
            options.name, store, sent, self.search, options.everything, report.note_inherited
        )
        report.written = [Written(table, options.place, count) for table, count in counts.items()]

    def _has_inherited(self, store: Store, table: str) -> bool:
        """Whether the table's index has documents from before --fresh."""
        from rulecrawl.search.server.mapping import index_name
        from rulecrawl.search.server.rest_client import RestClient
        from rulecrawl.search.server.server_index import marks_at

        with closing(RestClient(self.options.name)) as server:
            marks = marks_at(server, f"/{quote(index_name(server.name_for(store.folder), table))}")
        return any(m and (m.crawl != store.meta.folder.crawl_id or m.has_earlier) for m in marks)
