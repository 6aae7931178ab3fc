"""`with_pandas FOLDER TABLE FILE`: pandas reads the store and writes the file."""

import sys
from pathlib import Path

import msgspec
import pandas

from rulecrawl.store.store import Store

if __name__ == "__main__":
    folder, table, file = sys.argv[1:]
    with Store.read(Path(folder)) as store:
        # The store's own reader, which decodes faster than read_sql and json.loads would.
        frame = pandas.DataFrame(list(store.records.values(table)))
    if file.endswith(".csv"):
        frame["tags"] = [msgspec.json.encode(tags).decode() for tags in frame["tags"]]
        frame.to_csv(file, index=False, encoding="utf-8-sig", lineterminator="\r\n")
    else:
        frame.to_json(file, orient="records", lines=True, force_ascii=False)
