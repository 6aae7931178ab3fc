"""This module is all that `init` and the studio ask of inference. Every result is job data.

Rules are tried with the real `rules` package before they are given, and a field has a type only if
all its values on the page convert.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeVar

from rulecrawl.document.html import markup
from rulecrawl.document.html.markup import Element
from rulecrawl.infer import feeds, spreadsheets
from rulecrawl.infer.curl.command import StartRequest, is_curl, parse_curl, start_of
from rulecrawl.infer.html import paging, webpages
from rulecrawl.infer.json import record_lists, script_data
from rulecrawl.infer.sample import ClickTarget, Data, NothingFound, Part, Pick, Proposal, Sample
from rulecrawl.infer.words import unused
from rulecrawl.infer.writing import build_job
from rulecrawl.infer.yaml_text import to_yaml

__all__ = [
    "ClickTarget",
    "NothingFound",
    "Pick",
    "Proposal",
    "Sample",
    "StartRequest",
    "build_job",
    "from_examples",
    "is_curl",
    "needs_rendering",
    "parse_curl",
    "pick",
    "pick_follow",
    "pick_next",
    "propose",
    "propose_detail",
    "start_of",
    "to_yaml",
    "why_nothing",
]  # fmt: skip

T = TypeVar("T")


def propose(sample: Sample) -> list[Proposal]:
    """The page types that the document suggests, best first."""
    match sample.read_as:
        case "html":
            found = webpages.propose(sample)
            if not found or needs_rendering(sample):
                found = script_data.propose(sample) + found
            return [one._replace(page=_with_format(sample, one.page)) for one in found]
        case "json":
            return record_lists.propose(sample)
        case "xml":
            return feeds.propose(sample)
        case "sheets":
            return spreadsheets.propose(sample)
        case _:
            return []


def propose_detail(sample: Sample) -> Data:
    """A page type that reads the document as one row. Its `fields` may be empty."""
    match sample.read_as:
        case "html":
            return _with_format(sample, webpages.propose_detail(sample))
        case "json":
            return record_lists.propose_detail(sample)
        case "xml":
            return feeds.propose_detail(sample)
        case _:
            return {"format": sample.format, "fields": {}}


def needs_rendering(sample: Sample) -> bool:
    """Whether the page looks like a shell that its scripts fill."""
    if sample.format != "html" or sample.root.select_one("script") is None:
        return False
    mounts = sample.root.select("#root, #app, #__next, #__nuxt, app-root")
    return any(not one.text.strip() for one in mounts) or len(markup.lines(sample.root)) < 100


def why_nothing(sample: Sample) -> str:
    """What to tell the user when there is no proposal."""
    if sample.read_as == "text":
        return "It is plain text, with no structure to find. Write regex rules for it."
    if sample.read_as != "html":
        return "The document has no records and no values."
    if needs_rendering(sample):
        return "The page is nearly empty until JavaScript adds its content."
    scripts = " If a browser shows more, JavaScript adds it." * bool(sample.root.select("script"))
    return f"The page has no repeating records and no labelled values.{scripts}"


def pick(
    sample: Sample,
    include: Sequence[ClickTarget],
    exclude: Sequence[ClickTarget] = (),
    *,
    each: Any = None,
    single: bool = False,
    part: Part = "auto",
    taken: Collection[str] = (),
) -> Pick:
    """The field that clicks mean: it gives all of `include`, and in HTML none of `exclude`.

    `each` is the page type's own. Without it one is inferred, unless the page is a `single` row.
    It changes only to take in the row of an included value, or to drop that of an excluded one
    that nothing else tells apart. `taken` has the names in use.
    """
    if not include:
        raise NothingFound("Choose a value first.")
    match sample.read_as:
        case "html":
            elements = [_as(Element, one) for one in include]
            unwanted = [_as(Element, one) for one in exclude]
            found = webpages.pick(sample, elements, unwanted, each, single, part)
        case "json":
            found = record_lists.pick(sample, _as(tuple, include[0]), each, single)
        case "xml":
            found = feeds.pick(sample, _as(Element, include[0]), each, single)
        case "sheets":
            found = spreadsheets.pick(sample, _as(str, include[0]))
        case _:
            raise NothingFound(why_nothing(sample))
    return found._replace(name=unused(found.name, taken))


def pick_next(sample: Sample, target: ClickTarget) -> Data:
    """The `paginate` for a clicked link, or for a next URL, cursor or page number in JSON."""
    if sample.read_as == "json":
        return record_lists.pick_next(sample, _as(tuple, target))
    element = _as(Element, target)
    return (
        feeds.pick_next(element) if sample.read_as == "xml" else paging.paging_by(sample, element)
    )


def pick_follow(
    sample: Sample, target: ClickTarget, each: Any = None, url: str | None = None
) -> Data:
    """The `follow` rule for a clicked link and its like, with no `page` yet.

    For an id in JSON, `url` is one real address that holds it. The rule is then a template of the
    field that `pick` gives for the same click.
    """
    match sample.read_as:
        case "html":
            return webpages.pick_follow(sample, _as(Element, target), each)
        case "json":
            return record_lists.pick_follow(sample, _as(tuple, target), each, url)
        case "xml":
            return feeds.pick_follow(sample, _as(Element, target), each)
        case _:
            return {"column": _as(str, target)}


def from_examples(sample: Sample, examples: Mapping[str, str]) -> Proposal:
    """Rules that give these values, which are from one row, and their like in the other rows."""
    examples = {name: " ".join(text.split()) for name, text in examples.items()}
    if not examples or not all(examples) or not all(examples.values()):
        raise NothingFound("An example needs a name and a text, as in price=51.77.")
    match sample.read_as:
        case "html":
            found = webpages.from_examples(sample, examples)
            return found._replace(page=_with_format(sample, found.page))
        case "json":
            return record_lists.from_examples(sample, examples)
        case "xml":
            return feeds.from_examples(sample, examples)
        case "sheets":
            return spreadsheets.from_examples(sample, examples)
        case _:
            raise NothingFound(why_nothing(sample))


def _with_format(sample: Sample, page: Data) -> Data:
    """A page type for a format that is only read as HTML must name that format."""
    return page if sample.format == "html" else {"format": sample.format, **page}


def _as(kind: type[T], target: ClickTarget) -> T:
    if not isinstance(target, kind):
        raise NothingFound("That is no value of this document.")
    return target
