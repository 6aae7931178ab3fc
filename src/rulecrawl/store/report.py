"""What a pass has come to: counts, causes and fill rates."""

from collections import Counter

import msgspec

from rulecrawl.model import urls
from rulecrawl.model.holds import Held
from rulecrawl.model.nodes import Node
from rulecrawl.model.outcome import Note
from rulecrawl.model.reasons import Problem, Reason
from rulecrawl.store.chain_table import ChainEnd, Shortfall
from rulecrawl.store.results.fills import Fill, fills
from rulecrawl.store.results.records import Conflict
from rulecrawl.store.store import Store

# A link that one follow rule refuses is not skipped if another rule takes it.
_CAUSES = """
SELECT iif(is_file AND state = 'done', 'file', state) AS standing, reason, count(*), min(id),
       url, detail
FROM missions
WHERE pass = :pass AND (reason IS NOT 'follow_rule' OR url NOT IN (
    SELECT url FROM missions WHERE pass = :pass AND reason IS NOT 'follow_rule'))
GROUP BY standing, reason ORDER BY count(*) DESC
"""
_FATES = """
SELECT url, page, state, reason, detail, status, depth, referrer, attempts, route, pass, notes,
       (SELECT count(*) FROM rows WHERE mission = missions.id)
FROM missions WHERE url = :url OR route = :url OR tag = :url OR instr(tag || ' ', :identity)
ORDER BY reason IS 'follow_rule', id LIMIT 100
"""


class Cause(msgspec.Struct, frozen=True):
    """Missions that ended for one reason, with an example."""

    reason: Reason
    count: int
    url: str
    detail: str


class Finding(msgspec.Struct, frozen=True):
    """A problem that one rule had, summed over the pass."""

    problem: Problem
    page: str
    rule: str
    count: int
    sample: str
    url: str


class Report(msgspec.Struct, frozen=True):
    """What the latest pass has done, as `status --json` prints it."""

    pass_number: int
    finished: bool
    # In Unix seconds. A resumed pass keeps the time when it began.
    started_at: float
    found: int
    done: int
    # Pages that were not due, and files downloaded.
    kept: int
    files: int
    queued: int
    redirected: int
    skipped: int
    failed: int
    # Rows that this pass extracted, and the records that an export gives.
    rows: int
    tables: dict[str, int]
    pages: dict[str, int]
    failures: list[Cause]
    skips: list[Cause]
    fields: list[Fill]
    problems: list[Finding]
    chains: list[ChainEnd]
    shortfalls: list[Shortfall]
    # Old data that the pass kept and marked.
    held: list[Held]
    conflicts: list[Conflict]
    # The workers in other processes, as they were when last heard from.
    nodes: list[Node]
    exit_status: int
    # What the run's output would not take, a message for each record.
    rejected: list[str] = []


class UrlStatus(msgspec.Struct, frozen=True):
    """What became of one mission."""

    url: str
    page: str | None
    state: str
    reason: Reason | None
    detail: str | None
    status: int | None
    depth: int
    referrer: str | None
    attempts: int
    redirected_to: str | None
    pass_number: int
    notes: list[Note]
    rows: int


def report(store: Store) -> Report:
    states: Counter[str] = Counter()
    causes: dict[str, list[Cause]] = {"failed": [], "skipped": []}
    for state, reason, count, _, url, detail in store.db.execute(
        _CAUSES, {"pass": store.meta.current.pass_number}
    ):
        states[state] += count
        if state in causes:
            causes[state].append(Cause(Reason(reason), count, url, detail or ""))

    stats = store.stats.all()
    problems = [
        Finding(Problem(t.kind), t.page, t.rule, t.total, t.sample, t.url)
        for t in stats
        if t.kind not in ("pages", "rows", "empty")
    ]

    meta = store.meta
    pages = {t.page: t.total for t in stats if t.kind == "pages"}
    queued = states["queued"] + states["waiting"] + states["later"]
    finished = not queued and meta.current.has_ended
    chains, shortfalls = store.chains.summary()
    tables = store.records.counts()

    rows = sum(t.total for t in stats if t.kind == "rows")
    is_flawed = any(finding.problem is Problem.REQUIRED for finding in problems)
    has_no_rows = meta.job.fields and not (rows or is_flawed or any(tables.values()))
    if any(
        held.cause.is_alarm and (held.records or states["done"]) for held in meta.judgement.held
    ):
        exit_status = 3
    elif (not states["done"] or has_no_rows) and not states["kept"]:
        exit_status = 1
    else:
        exit_status = 3 if states["failed"] or is_flawed or shortfalls else 0
    return Report(
        pass_number=store.meta.current.pass_number,
        finished=finished,
        started_at=meta.current.started_at,
        found=states.total(),
        done=states["done"],
        kept=states["kept"],
        files=states["file"],
        queued=queued,
        redirected=states["redirected"],
        skipped=states["skipped"],
        failed=states["failed"],
        rows=rows,
        tables=tables,
        pages=pages,
        failures=causes["failed"],
        skips=causes["skipped"],
        fields=fills(stats, meta.job.fields),
        problems=problems,
        chains=chains,
        shortfalls=shortfalls,
        held=meta.judgement.held,
        conflicts=store.records.conflicts(),
        nodes=meta.current.nodes,
        exit_status=exit_status,
    )


def url_statuses(store: Store, url: str) -> list[UrlStatus]:
    """Every mission for a URL, in any spelling, or for a tag."""
    found = []
    for row in store.db.execute(_FATES, {"url": url, "identity": f" {urls.identity(url)} "}):
        *head, notes, rows = row
        values = [*head, msgspec.json.decode(notes or b"[]"), rows]
        found.append(
            msgspec.convert(dict(zip(UrlStatus.__struct_fields__, values, strict=True)), UrlStatus)
        )
    taken = [url_status for url_status in found if url_status.reason is not Reason.FOLLOW_RULE]
    return taken or found
