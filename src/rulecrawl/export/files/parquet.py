"""This exporter writes `.parquet` files. It needs the `parquet` extra."""

from typing import BinaryIO

from rulecrawl.export.exporter import require_extra
from rulecrawl.export.files.table_files import TableFileExporter
from rulecrawl.export.selection import Selection

ROW_GROUP_BYTES = 8 << 20


class ParquetExporter(TableFileExporter):
    """This writes a table with typed columns, and holds one row group in memory at a time."""

    def check_format(self) -> None:
        require_extra(self.options.place, "pyarrow", "parquet")

    def write_table(self, file: BinaryIO, selection: Selection) -> int:
        import pyarrow as pa
        from pyarrow.parquet import ParquetWriter

        from rulecrawl.export.arrow import batches

        schema, all_batches = batches(selection)
        count = size = 0
        group: list[pa.RecordBatch] = []
        with ParquetWriter(file, schema) as writer:
            for batch in all_batches:
                group.append(batch)
                count, size = count + batch.num_rows, size + batch.nbytes
                if size >= ROW_GROUP_BYTES:
                    writer.write_table(pa.Table.from_batches(group))
                    group, size = [], 0
            if group:
                writer.write_table(pa.Table.from_batches(group))
        return count
