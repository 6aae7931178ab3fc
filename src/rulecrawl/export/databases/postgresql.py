"""This exporter writes to PostgreSQL. What needs psycopg is in `postgresql_driver`."""

from contextlib import AbstractContextManager

from rulecrawl.export.databases.database import Database
from rulecrawl.export.databases.sql_exporter import SqlExporter
from rulecrawl.export.exporter import require_extra


class PostgreSQLExporter(SqlExporter):
    """This keeps tables of a PostgreSQL database in step with the crawl."""

    def check(self) -> None:
        require_extra(self.options.place, "psycopg", "postgresql")
        from rulecrawl.export.databases import postgresql_driver

        postgresql_driver.check(self.options.name, self.options.place)

    def transaction(self) -> AbstractContextManager[Database]:
        from rulecrawl.export.databases import postgresql_driver

        return postgresql_driver.transaction(self.options.name, self.options.place)
