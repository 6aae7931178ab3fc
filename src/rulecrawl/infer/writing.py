"""This module puts proposals together as a job's data."""

from rulecrawl.infer.sample import Data, Proposal
from rulecrawl.infer.value_types import shortest


def untemplated(text: str) -> str:
    """Text as it must stand in a template to stay as it is."""
    return text.replace("{", "{{").replace("}", "}}")


def build_job(
    start: str | Data, proposal: Proposal, detail: Data | None = None, fetch: Data | None = None
) -> Data:
    """`detail` is the page type for the proposal's detail links. Both then fill one table."""
    first = dict(proposal.page)
    job: Data = {"start": shortest(start, "url")} | ({"fetch": fetch} if fetch else {})
    if not (detail and proposal.follow):
        return job | {"pages": {"items" if proposal.kind == "list" else "item": first}}
    # With a key, a row stays even if its link is dead or missing.
    table: Data = {"table": "items"} | ({"key": proposal.key} if proposal.key else {})
    carry = [proposal.key] if proposal.key else list(first["fields"])
    paging = {"paginate": first.pop("paginate")} if "paginate" in first else {}
    first = (table if proposal.key else {"table": False}) | first
    first["follow"] = [{**proposal.follow, "page": "item", "carry": carry}]
    return job | {"pages": {"list": first | paging, "item": table | detail}}
