"""This exporter writes `.json` files."""

from typing import BinaryIO

from rulecrawl.export.files.table_files import TableFileExporter
from rulecrawl.export.selection import Selection


class JsonExporter(TableFileExporter):
    """This writes a table as one JSON array, with a record on each line."""

    def write_table(self, file: BinaryIO, selection: Selection) -> int:
        count = 0
        file.write(b"[")
        for lines in selection.lines():
            file.write(b",\n" if count else b"\n")
            file.write(b",\n".join(lines))
            count += len(lines)
        file.write(b"\n]\n")
        return count
