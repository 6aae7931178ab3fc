"""`timing READER FILE REPEAT` prints a reader's least CPU seconds, its row count and a digest."""

import json
import sys
import time
from hashlib import sha256
from pathlib import Path

from benchmarks.crawl.contestants.collector import collect_rarely
from benchmarks.extract import readers


def main(name: str, path: str, repeat: str) -> None:
    read, document = getattr(readers, name), Path(path).read_bytes()
    # The first run pays for imports, so it is not timed.
    described = _describe(read(document))
    collect_rarely()
    seconds = []
    for _ in range(int(repeat)):
        start = time.process_time()
        rows = read(document)
        seconds.append(time.process_time() - start)
        del rows
    print(min(seconds), described)


def _describe(rows: list[dict]) -> str:
    # A workbook does not tell 5 from 5.0, and libraries differ in which they give.
    text = json.dumps(json.loads(json.dumps(rows), parse_int=float))
    return f"{len(rows)} {sha256(text.encode()).hexdigest()}"


if __name__ == "__main__":
    main(*sys.argv[1:])
