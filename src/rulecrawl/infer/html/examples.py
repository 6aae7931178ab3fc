"""This module finds example texts in an HTML page."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from rulecrawl.document.html import markup
from rulecrawl.document.html.markup import Element
from rulecrawl.infer import words
from rulecrawl.infer.html import candidates
from rulecrawl.infer.html.candidates import OWN_TEXT, Candidate
from rulecrawl.infer.sample import Sample

_FOUND = 200
_NUMBER = re.compile(r"-?\d[\d,.]*").fullmatch
_SEPARATORS = "|·•/,，;；–—"


class Occurrence(NamedTuple):
    """An occurrence is a place where an example text was found, with how doubtful the match is."""

    candidate: Candidate
    # All the text that the candidate gives, of which the example may be a part.
    text: str
    # 0 for a whole visible text.
    doubt: int


def squeezed(text: str) -> str:
    return "".join(text.split())


def occurrences(sample: Sample, example: str) -> list[Occurrence]:
    """Where the example is, surest first."""
    wanted = squeezed(example)
    holders = islice(_holders(sample.root.select_one("body"), wanted), _FOUND)
    found = [one for holder in holders if (one := _in_text(holder, example))]
    if not any(one.doubt == 0 for one in found):
        found += _in_attributes(sample, example)
    if not found and _NUMBER(wanted) and len(whole := wanted.partition(".")[0]) > 3:
        grouped = f"{int(whole):,}{wanted[len(whole) :]}" if whole.isdecimal() else wanted
        return occurrences(sample, grouped) if grouped != wanted else []
    return sorted(found, key=lambda one: one.doubt)


def _holders(body: Element | None, wanted: str) -> Iterator[Element]:
    """The innermost elements that have the text."""
    pending = [body] if body is not None and wanted in squeezed(body.text) else []
    while pending:
        element = pending.pop()
        inner = [one for one in words.children(element) if wanted in squeezed(one.text)]
        if not inner or wanted in squeezed(markup.own_text(element)):
            yield element
        pending += (one for one in reversed(inner) if one.tag not in words.UNSEEN)


def _in_text(element: Element, example: str) -> Occurrence | None:
    wanted = squeezed(example)
    text = markup.text(element)
    if squeezed(text) == wanted:
        return Occurrence(Candidate(element, {}), text, 0)
    for candidate in candidates.labelled_parts(element, lambda label: label not in example):
        value = re.search(candidate.read["then"]["regex"], markup.lines(element))
        if value and squeezed(value[1]) == wanted:
            return Occurrence(candidate, value[1], 1)
    own = markup.own_text(element)
    if squeezed(own) == wanted:
        return Occurrence(Candidate(element, OWN_TEXT), own, 1)
    candidate = Candidate(element, {})
    pieces = candidates.own_pieces(element)
    for index, piece in enumerate(pieces if markup.has_elements(element) else ()):
        if wanted in squeezed(piece):
            is_alone = len(pieces) == 1
            candidate, text = (
                Candidate(element, OWN_TEXT) if is_alone else candidates.text_node(element, index),
                piece,
            )
            break
    if squeezed(text) == wanted:
        return Occurrence(candidate, text, 1)
    # 51 is not in 151.77, nor "art" in "start".
    is_apart = re.search(rf"(?<![A-Za-z\d]){re.escape(example)}(?![A-Za-z]{{3}}|\.?\d)", text)
    return Occurrence(candidate, text, 2 + (len(text) > len(example) + 30)) if is_apart else None


def _in_attributes(sample: Sample, example: str) -> Iterator[Occurrence]:
    address = sample.link(example) if re.match(r"https?://|/", example) else None
    example = " ".join(example.split())
    for element in sample.root.select("body *, meta[content]"):
        for name in element.attrs:
            value = element.attr(name) or ""
            is_link = name in ("href", "src") or name.startswith("data-")
            if value.strip() == example or (address and is_link and sample.link(value) == address):
                doubt = 2 if name == "alt" else 1
                yield Occurrence(Candidate(element, {"attr": name}), example, doubt)
            elif name == "class" and example in value.split():
                yield Occurrence(Candidate(element, {"attr": name}), value, 3)


def cuts(text: str, example: str) -> Iterator[str]:
    """Patterns that take the example out of its text, and may take its like out of others."""
    before, _, after = text.partition(example)
    for mark in _SEPARATORS:
        parts = [part.strip() for part in text.split(mark)]
        if example in parts:
            yield rf"^(?:[^{mark}]*[{mark}]){{{parts.index(example)}}}\s*([^{mark}]*[^{mark}\s])"
    value = r"(\d(?:[\d,.]*\d)?)" if _NUMBER(example) else "(.+?)"
    if re.fullmatch(r"[\d\W]+", example) and not _NUMBER(example):
        yield f"({re.sub(r'[0-9]+', lambda _: chr(92) + 'd+', re.escape(example))})"
    lead = re.search(r"(?:[^\W\d]{1,20}\W{0,3}|[^\w\s]{1,3}\s?)$", before[-30:])
    trail = re.match(r"\s?[^\w\s]{1,3}|\s?[^\W\d]{1,20}", after)
    starts = [re.escape(lead[0].strip()) + r"\s*"] if lead else []
    starts += [re.escape(before.rstrip()[-1]) + r"\s*"] if before.strip() else ["^"]
    ends = [r"\s*" + re.escape(trail[0].strip().removesuffix("s"))] if trail else []
    ends += [r"\s*" + re.escape(after.lstrip()[0])] if after.strip() else ["$"]
    if _NUMBER(example):
        yield from (value + end for end in ends if end != "$")
        yield from (start + value for start in starts)
    yield from (start + value + end for start in starts for end in ends)
    yield rf"^(?:\S+\s+){{{len(before.split())}}}(\S+)"
