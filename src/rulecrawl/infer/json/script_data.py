"""This module finds the lists that a page holds as JSON in a script, for its JavaScript to show."""

import re

from rulecrawl.document.document import Document
from rulecrawl.infer import words
from rulecrawl.infer.json import record_lists
from rulecrawl.infer.sample import Proposal, Sample
from rulecrawl.model.errors import DocumentError
from rulecrawl.rules.selectors.coercion import to_json

_SCRIPTS = 8
_VARIABLE = re.compile(r"([A-Za-z_][\w.]{0,80})\s*=\s*[\[{]")


def propose(sample: Sample) -> list[Proposal]:
    proposals = []
    scripts = sample.root.select('script:not([src], [type*="ld+json"])')
    for script in sorted(scripts, key=lambda one: -len(one.text))[:_SCRIPTS]:
        variable = _VARIABLE.search(script.text, 0, 500)
        if name := script.attr("id"):
            holder = {"css": f"script[id={words.css_string(name)}]"}
        elif variable:
            holder = {"xpath": f"//script[contains(., '{variable[1]}')]"}
        else:
            holder = {"css": 'script[type="application/json"]'}
        try:
            data = to_json(script, sample.parse_context)
        except DocumentError:
            continue
        inner = Sample(sample.response, Document.of_data(data))
        for found in record_lists.propose(inner)[:1] if data else ():
            if found.kind == "list" and found.rows > 2:
                each = {**holder, "then": {"json": found.page["each"]}}
                page = {"each": each, "fields": found.page["fields"]}
                if len(sample.rows(page)) == found.rows:
                    proposals.append(Proposal("list", page, found.rows))
    return sorted(proposals, key=lambda one: -one.rows * len(one.page["fields"]))
