"""This is the table of exporters. It is loaded when the first `Target` is made."""

from rulecrawl.export.databases.postgresql import PostgreSQLExporter
from rulecrawl.export.databases.sqlite import SQLiteExporter
from rulecrawl.export.exporter import Exporter
from rulecrawl.export.files.csv_file import CsvExporter
from rulecrawl.export.files.json_array import JsonExporter
from rulecrawl.export.files.lines import JsonLinesExporter
from rulecrawl.export.files.markdown import MarkdownExporter
from rulecrawl.export.files.parquet import ParquetExporter
from rulecrawl.export.files.stdout import StdoutExporter
from rulecrawl.export.files.xlsx import XlsxExporter
from rulecrawl.export.search_server import SearchServerExporter

# A key is a file's suffix, a URL's scheme, or "-" for standard output.
EXPORTERS: dict[str, type[Exporter]] = {
    "-": StdoutExporter,
    ".jsonl": JsonLinesExporter,
    ".json": JsonExporter,
    ".csv": CsvExporter,
    ".parquet": ParquetExporter,
    ".xlsx": XlsxExporter,
    ".sqlite": SQLiteExporter,
    ".sqlite3": SQLiteExporter,
    ".db": SQLiteExporter,
    ".md": MarkdownExporter,
    "postgresql": PostgreSQLExporter,
    "opensearch": SearchServerExporter,
    "elasticsearch": SearchServerExporter,
}
# Other spellings of a key, which messages do not offer.
ALIASES = {"postgres": "postgresql"}

SUFFIXES = [key for key in EXPORTERS if key.startswith(".")]
SCHEMES = [key for key in EXPORTERS if key[0].isalpha()]
