"""Who takes part, and the command that starts each."""

from dataclasses import dataclass
from pathlib import Path

from benchmarks.environments import PEERS, PROJECT


@dataclass(frozen=True)
class Contestant:
    title: str
    environment: Path
    # In `contestants`. rulecrawl has none: it runs as its own command.
    module: str | None = None

    @property
    def is_peer(self) -> bool:
        return self.environment == PEERS

    def command(self, folder: Path) -> list[str | Path]:
        """Crawls the job in `folder`, and leaves the rows there."""
        programs, output = self.environment / "bin", folder / "out.jsonl"
        if self.module is None:
            job, state = folder / "job.yaml", folder / "crawl"
            return [programs / "rulecrawl", "run", job, "-o", output, "--dir", state]
        module = f"benchmarks.crawl.contestants.{self.module}"
        return [programs / "python", "-m", module, folder / "job.json", output]


RULECRAWL = Contestant("rulecrawl", PROJECT)
CONTESTANTS = {
    "scrapy": Contestant("Scrapy, with LinkExtractor", PEERS, "scrapy_tutorial"),
    "crawlee": Contestant("Crawlee, tuned", PEERS, "crawlee_tuned"),
    "scrapy-tuned": Contestant("Scrapy, tuned", PEERS, "scrapy_tuned"),
    "scrapling": Contestant("Scrapling, tuned", PEERS, "scrapling_tuned"),
    "rulecrawl": RULECRAWL,
    "floor": Contestant("Floor: a bare loop", PROJECT, "floor"),
}
