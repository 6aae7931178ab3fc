"""Reads the part of the job format that the workloads use."""

import json
import re
import sys
from collections.abc import Callable

# A page, in the form that the contestant has it, to its row and the hrefs to follow.
Reader = Callable[..., tuple[dict, list[str]]]


class Assignment:
    """`make_reader(fields, links)` compiles a page type, whose links are one CSS selector.

    Its fields leave out `url`, which every row has and no parser is needed for.
    """

    def __init__(self, make_reader: Callable[[dict[str, dict], str], Reader]) -> None:
        job_path, self.output = sys.argv[1:]
        with open(job_path, encoding="utf-8") as file:
            job = json.load(file)
        self.start: str = job["start"]
        self.site = "/".join(self.start.split("/")[:3]) + "/"
        self.connections: int = job["fetch"]["concurrency"]
        self.ca_file: str | None = job["fetch"].get("verify")
        self.deny: list[str] = job.get("scope", {}).get("deny", [])
        self._readers = []
        for page in job["pages"].values():
            fields = {name: field for name, field in page["fields"].items() if name != "url"}
            [follow] = page["follow"]
            match = re.compile(page.get("match", "")).search
            self._readers.append((match, make_reader(fields, follow["css"])))

    def read(self, url: str, page: object) -> tuple[dict, list[str]]:
        for match, reader in self._readers:
            if match(url):
                row, hrefs = reader(page)
                return {"url": url, **row}, hrefs
        raise ValueError(f"no page type matches {url}")


def collapse(text: str) -> str:
    return " ".join(text.split())
