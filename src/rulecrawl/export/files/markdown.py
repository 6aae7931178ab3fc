"""This exporter writes a Markdown file for each record."""

import re
from collections.abc import Callable
from hashlib import blake2b
from pathlib import Path

from rulecrawl.export.column_types import as_text
from rulecrawl.export.emptied import emptied_fields, holding
from rulecrawl.export.exporter import ExportOptions, ExportReport, Written
from rulecrawl.export.files.file_exporters import FileExporter
from rulecrawl.export.files.table_files import file_names
from rulecrawl.export.journal import OwnFiles
from rulecrawl.export.replacing import move_in, scratch, write_errors
from rulecrawl.export.selection import Selection, chunks, encode
from rulecrawl.export.unique_names import shortened, utf8_size
from rulecrawl.model.errors import UsageError
from rulecrawl.store.inheritance import Inheritance
from rulecrawl.store.results.records import Stored, Values
from rulecrawl.store.store import Store

_DEVICES = re.compile(r"con|prn|aux|nul|(?:com|lpt).").fullmatch


class MarkdownExporter(FileExporter):
    """This fills a folder with files whose body is one field, with the others as front matter."""

    takes_field = True

    def __init__(self, options: ExportOptions) -> None:
        super().__init__(options)
        # The tables that the last export left as they were.
        self._held: set[str] = set()

    def check_format(self) -> None:
        if (path := self.path).stem != "*":
            raise UsageError(f"{path}: Markdown is a file a record. Use 'DIR/*.md', in quotes.")

    def exists(self) -> bool:
        return self.path.parent.exists()

    def write(self, store: Store, tables: list[str], report: ExportReport) -> None:
        field, top = self.options.field, self.path.parent
        assert field is not None
        folders = [top] if len(tables) == 1 else [top / name for name in file_names(tables)]
        self._held = set()
        for folder, selection in zip(folders, self.selections(store, tables), strict=True):
            table = selection.table
            emptied = emptied_fields(store, table)
            if emptied and OwnFiles(store, folder, table).has_inherited(folder):
                self._held.add(table)
                report.note_inherited(holding(table, emptied, is_written=False))
                continue
            count = _write_folder(folder, selection, field, report.note_inherited)
            report.written.append(Written(table, str(folder / self.path.name), count))

    def mark_written(self, store: Store, tables: list[str]) -> None:
        super().mark_written(store, [table for table in tables if table not in self._held])


def _write_folder(
    folder: Path, selection: Selection, field: str, hear: Callable[[Inheritance], None]
) -> int:
    """`hear` is told what has become of the files from before --fresh."""
    count, own = 0, OwnFiles(selection.store, folder, selection.table)
    with write_errors(folder), scratch(folder) as work:
        for records in chunks(selection.stored(), lambda record: len(encode(record.values))):
            names = [_file_name(record, selection) for record in records]
            own.add(names)
            for name, record in zip(names, records, strict=True):
                (work / name).write_bytes(_document(record.values, field).encode())
            move_in({work / name: folder / name for name in names})
            count += len(records)
        if not selection.since and not selection.everything:
            hear(own.remove_earlier(folder))
    return count


def _document(values: Values, field: str) -> str:
    body = (as_text([values.pop(field)])[0] or "").removesuffix("\n")
    if not values:
        return f"{body}\n"
    import yaml

    dumper = yaml.CSafeDumper if yaml.__with_libyaml__ else yaml.SafeDumper
    front = yaml.dump(values, Dumper=dumper, allow_unicode=True, sort_keys=False, width=2**30)
    return f"---\n{front}---\n\n{body}\n"


def _file_name(record: Stored, selection: Selection) -> str:
    """It depends on the record alone, so no other record can ever take it."""
    key = as_text(record.values.get(name) for name in selection.keys)
    has_key = selection.has_key(record)
    label = key if has_key else as_text([record.values.get("title") or record.values.get("name")])
    text = " ".join(filter(None, label))
    name = shortened("-".join(re.findall(r"\w+", text.casefold())), 120, utf8_size)
    # Only a key that every file system keeps apart from all others can stand alone.
    if not (has_key and key == [name] and name.isascii() and name and not _DEVICES(name)):
        name = f"{name or 'record'}.{blake2b(record.id.encode(), digest_size=6).hexdigest()}"
        name = f"_{name}" if _DEVICES(name.partition(".")[0]) else name
    return f"{name}.v{record.version}.md" if selection.history else f"{name}.md"
