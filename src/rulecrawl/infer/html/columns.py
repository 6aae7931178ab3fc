"""This module turns a value in one row into the rule that reads its like in every row."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from rulecrawl.document.html.markup import Element
from rulecrawl.infer import words
from rulecrawl.infer.html import candidates, locators
from rulecrawl.infer.html.alignment import Aligner
from rulecrawl.infer.html.candidates import Candidate, bare, text_of
from rulecrawl.infer.html.row_detection import Rows, spread, width
from rulecrawl.infer.sample import Data, Sample
from rulecrawl.infer.value_types import shape_of

MAX_COLUMNS = 30
_SAMPLED = 24
_TRIED = 40
# What a rule may cost before it loses to one that is wrong in every row.
_WRONG_EVERYWHERE = 100
_PLURALS = frozenset({"tags", "genres", "categories", "keywords", "labels", "topics", "skills"})


class InferredColumn(NamedTuple):
    """This is a candidate with the rule that reads it in every row."""

    candidate: Candidate
    # Selects the elements, and `rule` their values.
    locator: Data
    rule: Data
    label: str
    cost: float = 0


class ColumnFinder:
    """This finds rules that are relative to the rows of one list.

    It owns the alignment of those rows and what is known of their labels, and the listings call it.
    It chooses between selectors by running them on the sample.
    """

    def __init__(self, sample: Sample, rows: Rows) -> None:
        self.sample = sample
        self.rows = rows
        self._heads = spread(rows.heads, _SAMPLED)
        self._aligner = Aligner(rows, self.is_label)
        self._labels: dict[str, bool] = {}

    @cached_property
    def _texts(self) -> list[str]:
        parts = map(self.rows.parts, self._heads)
        return [" ".join(text_of(part)[:3000] for part in row) for row in parts]

    def is_label(self, text: str) -> bool:
        """Labels recur. One that nothing marks as a label must be in most rows to count."""
        if text not in self._labels:
            name = bare(text)
            marked = sum(f"{name}:" in row or f"{name}：" in row for row in self._texts)
            plain = sum(name in row for row in self._texts)
            enough = max(2, len(self._texts) / 5)
            needed = 2 if name != text else max(2, 0.6 * len(self._texts))
            self._labels[text] = marked >= enough or plain >= needed
        return self._labels[text]

    def column(
        self,
        candidate: Candidate,
        include: Sequence[Element] = (),
        exclude: Collection[Element] = (),
    ) -> InferredColumn | None:
        """`include` must match too, and `exclude` must not. None if no rule can do that."""
        best = self._column(candidate, include, exclude)
        if best is None or candidate.read or include or exclude:
            return best
        # The same text is often in several wrappers, and one of them has the better name.
        text, inner = text_of(candidate.element), candidate.element
        for outer in islice(words.lineage(inner), 1, 4):
            if inner.tag == "a" or outer in self.rows.members or text_of(outer) != text:
                break
            inner, other = outer, self._column(Candidate(outer, {}), (), ())
            # A link's text is a whole, however it is styled inside.
            allowance = 1.5 * (
                outer.tag == "a" and candidate.element.tag not in ("div", *words.HEADINGS)
            )
            if other and other.cost <= best.cost + allowance and "many" not in best.rule:
                pairs = zip(self.values(best), self.values(other), strict=True)
                best = other if all(ours in ("", theirs) for ours, theirs in pairs) else best
        return best

    def _column(
        self, candidate: Candidate, include: Sequence[Element], exclude: Collection[Element]
    ) -> InferredColumn | None:
        element, rows = candidate.element, self.rows
        home = rows.head_of(element)
        if home is None or not set(rows.parts(home)) & set(words.lineage(element)):
            return None
        expected = {head: self._aligner.counterpart(element, home, head) for head in self._heads}
        fixed: dict[Element, Element] = {}
        for one in [element, *include]:
            if head := rows.head_of(one):
                fixed.setdefault(head, one)
        for one in exclude:
            if (head := rows.head_of(one)) and expected.get(head, one) == one:
                expected[head] = None
        expected |= fixed
        many = any(fixed.get(rows.head_of(one) or one, one) != one for one in include)
        many = many or (not exclude and self._is_one_of_many(candidate, home, expected))
        choices = [*locators.in_row(element, rows.parts(home), self.is_label)]
        cost, locator = self._best(choices, expected, fixed, set(exclude), many=many)
        if locator is None:
            return self._either(candidate, include, exclude) if include else None
        read = candidate.read or self._fuller_title([one for one in expected.values() if one])
        rule = locators.chained(locator, read) | ({"many": True} if many else {})
        label = candidates.label_of(element, self.is_label) if element != home else None
        return InferredColumn(
            candidate, locator, rule, candidate.label or (bare(label.text) if label else ""), cost
        )

    def values(self, column: InferredColumn) -> list[Any]:
        """The column's texts in the sampled rows."""
        selector = {key: value for key, value in column.rule.items() if key != "many"}
        limit = None if "many" in column.rule else 1
        return [
            " ".join(
                text_of(one) if isinstance(one, Element) else one.strip() for one in found[:limit]
            )
            for found in self.sample.select(selector, self._heads)
        ]

    def matches(self, column: InferredColumn) -> list[Element]:
        groups = self.sample.select(column.locator, self.rows.heads)
        return [one for group in groups for one in (group if "many" in column.rule else group[:1])]

    def all(self) -> list[InferredColumn]:
        """A column for each value that the rows have."""
        columns: list[InferredColumn] = []
        seen_values: list[list[Any]] = []
        covered: set[tuple[Element, str]] = set()
        whole: set[Element] = set()

        def is_new(candidate: Candidate) -> bool:
            is_text = not (candidate.is_link or candidate.is_image)
            is_read = is_text and not whole.isdisjoint(islice(words.lineage(candidate.element), 6))
            return candidate.identity not in covered and not is_read

        for candidate in islice(filter(is_new, self._candidates()), 3 * MAX_COLUMNS):
            column = self.column(candidate)
            if column is None:
                continue
            groups = self.sample.select(column.locator, self._heads)
            found = [
                one for group in groups for one in group[: None if "many" in column.rule else 1]
            ]
            covered.update(candidate._replace(element=one).identity for one in found)
            whole.update(() if candidate.read else found)
            values = self.values(column)
            if self._is_worth_keeping(column, values, seen_values):
                columns.append(column)
                seen_values.append(values)
        # A text that some rows have in pieces is one column, and not also its pieces.
        kept = [
            column
            for column in columns
            if column.label
            or "attr" in column.rule
            or whole.isdisjoint(
                islice(words.lineage(column.candidate.element), not column.candidate.read, 6)
            )
        ]
        return kept[:MAX_COLUMNS]

    def _candidates(self) -> Iterator[Candidate]:
        by_row = []
        for head in self._heads:
            found = [s for part in self.rows.parts(head) for s in self._candidates_in(part)]
            # A picture's link is most often the title's too, and the title makes the better rule.
            found.sort(
                key=lambda candidate: candidate.is_link and not candidate.element.text.strip()
            )
            after = head.next_sibling
            if (
                after is not None
                and not isinstance(after, Element)
                and width(after.text.strip()) > 2
            ):
                found.append(candidates.text_after(head))
            by_row.append(found)
        # A typical row goes first, as the columns take their order from it.
        usual = Counter(map(len, by_row)).most_common(1)[0][0]
        for found in sorted(by_row, key=lambda found: len(found) != usual):
            yield from found

    def _candidates_in(self, part: Element) -> Iterator[Candidate]:
        return islice(candidates.candidates_in(part, self.is_label), MAX_COLUMNS * 2)

    def _is_worth_keeping(
        self, column: InferredColumn, values: list[Any], seen: list[list[Any]]
    ) -> bool:
        filled = [re.sub(r"\W", "", value) for value in values if re.search(r"\w", value)]
        element = column.candidate.element
        is_named = bool(column.label) or any(c < 2 for c, _ in words.tests_for(element))
        # A rare badge is worth a column. The rare markup of long texts is not.
        is_brief = len(seen) < 10 and max(map(len, self._texts)) < 600
        if len(filled) < (1 if is_named and is_brief else max(2, len(values) / 4)):
            return False
        if len(set(filled)) == 1:
            is_furniture = (
                column.candidate.read or element.closest("a") or element.text[-1:] in ":："
            )
            is_caption = element.tag in ("th", "dt", "label") or "label" in words.own_words(element)
            if not column.label and (is_furniture or is_caption or not is_named):
                return False
        return not any(
            all(not value or value == known for value, known in zip(values, other, strict=True))
            for other in seen
        )

    def _best(
        self,
        choices: list[tuple[float, Data]],
        expected: dict[Element, Element | None],
        fixed: dict[Element, Element],
        exclude: set[Element],
        *,
        many: bool,
    ) -> tuple[float, Data | None]:
        heads, best, lowest = list(expected), None, float("inf")
        choices.sort(key=lambda pair: pair[0])
        for cost, locator in [*choices[:_TRIED], *choices[_TRIED:][-4:]]:
            if cost >= lowest:
                break
            ours = self.sample.select(locator, list(fixed))
            taken = (found if many else found[:1] for found in ours)
            if not all(one in found for one, found in zip(fixed.values(), taken, strict=True)):
                continue
            wrong = 0.0
            groups = self.sample.select(locator, heads)
            for head, found in zip(heads, groups, strict=True):
                wanted = expected[head]
                if not exclude.isdisjoint(found if many else found[:1]):
                    wrong = float("inf")
                elif self.rows.split and found and self.rows.head_of(found[0]) not in (head, None):
                    wrong = float("inf")  # It reaches past a short row, into the next.
                elif many:
                    wrong += set(found) != set(_run_of(wanted) if wanted else ())
                elif (found[0] if found else None) != wanted:
                    wrong += 1 if found and wanted else 0.7
            # Taking the first of several matches is relying on position.
            cost += 4 * (not many and any(len(found) > 1 for found in groups))
            cost += _WRONG_EVERYWHERE * wrong / len(heads)
            if cost < lowest:
                best, lowest = locator, cost
        return lowest, best

    def _either(
        self, candidate: Candidate, include: Sequence[Element], exclude: Collection[Element]
    ) -> InferredColumn | None:
        """Values that no one selector reaches, such as a price and a sale price."""
        found = [self.column(candidate._replace(element=one), (), exclude) for one in include]
        first = self.column(candidate, (), exclude)
        selectors = [column.locator.get("css") if column else None for column in [first, *found]]
        if first is None or not all(css and css[0] != "+" and css != "." for css in selectors):
            return None
        locator = {"css": ", ".join(dict.fromkeys(map(str, selectors)))}
        return first._replace(locator=locator, rule={**locator, **candidate.read})

    def _is_one_of_many(
        self, candidate: Candidate, home: Element, expected: dict[Element, Element | None]
    ) -> bool:
        """Whether the value is one of a row's tags, authors or the like."""
        if (candidate.read and not candidate.is_link) or candidate.element.parent == home.parent:
            return False
        runs = [_run_of(one) for one in expected.values() if one and one not in expected]
        sizes = set(map(len, runs))
        if max(sizes, default=1) == 1 or candidates.label_of(candidate.element, self.is_label):
            return False
        near = islice(words.lineage(candidate.element), 3)
        if any(_PLURALS & words.own_words(one) or "tag" in words.own_words(one) for one in near):
            return True
        between = (one.next_sibling for run in runs for one in run[:-1])
        if any(
            node and not isinstance(node, Element) and len(node.text.strip()) > 3
            for node in between
        ):
            return False
        texts = [text_of(one) for run in runs for one in run]
        is_uniform = len(set(map(shape_of, texts))) == 1 and max(map(width, texts)) < 40
        has_labels = any(":" in text or "：" in text for text in texts)
        is_item = candidate.element.tag in ("a", "li") or bool(words.classes(candidate.element))
        is_usual = sum(len(run) > 1 for run in runs) * 3 >= len(runs)
        return len(sizes) > 1 and is_usual and is_uniform and is_item and not has_labels

    @staticmethod
    def _fuller_title(elements: list[Element]) -> Data:
        """Lists often cut a long title short, and keep all of it in the title attribute."""
        pairs = [(text_of(one), " ".join((one.attr("title") or "").split())) for one in elements]
        is_start = all(title and title.startswith(text.rstrip(".… ")) for text, title in pairs)
        is_cut = any(text.endswith(("...", "…")) and text != title for text, title in pairs)
        return {"attr": "title"} if is_start and is_cut else {}


def _run_of(element: Element) -> list[Element]:
    """An element and its like siblings, or its like cousins if each has a wrapper of its own."""
    if element.tag in ("td", "div", "p") and not words.classes(element):
        return [element]
    parent = element.parent
    if parent is None:
        return [element]
    holders = [parent]
    if isinstance(parent, Element) and parent.tag == "li" and parent.parent is not None:
        is_wrapper = len(words.children(parent)) == 1 and not words.classes(parent)
        holders = list(words.children(parent.parent)[:100]) if is_wrapper else holders
    names = words.lasting_classes(element.attr("class"))
    return [
        one
        for holder in holders
        for one in words.children(holder)
        if one.tag == element.tag and words.lasting_classes(one.attr("class")) == names
    ]
