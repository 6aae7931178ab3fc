"""autoscraper at its best. Reads pickled cases from standard input, and prints their scores.

It has no notion of a row, and learns several rules for a field. So for each field it gets the rule
and options that do best against all the right rows of the first page, which no user would have.
Where an example is only part of a text, which it cannot cut, the whole text counts as right.
"""

import json
import pickle
import re
import sys
import warnings
from itertools import product, zip_longest
from typing import Any

from autoscraper import AutoScraper

from benchmarks.infer.cases import Case, Page
from benchmarks.infer.scoring import by_column, by_rows

_RULES_TRIED = 8


def scores(case: Case) -> tuple[float, float]:
    columns, loose = {}, []
    for name, example in case.example.items():
        scraper = AutoScraper()
        scraper.build(case.first.url, html=case.first.text, wanted_list=[example])
        if not scraper.stack_list:
            loose.append(name)
            pattern = re.compile(
                r"(?s).{{0,60}}{}.{{0,60}}".format(r"\s+".join(map(re.escape, example.split())))
            )
            scraper.build(case.first.url, html=case.first.text, wanted_list=[pattern])
        columns[name] = _best_column(scraper, case, name, within=name in loose)
    truth = case.sibling.rows
    rows = [dict(zip(columns, row, strict=True)) for row in zip_longest(*columns.values())]
    each = [by_column(columns[n], [row[n] for row in truth], within=n in loose) for n in columns]
    return by_rows(rows, truth, loose), sum(each) / len(each)


def _best_column(scraper: AutoScraper, case: Case, name: str, *, within: bool) -> list[Any]:
    rules = scraper.stack_list
    soups = {page.url: scraper._get_soup(html=page.text) for page in (case.first, case.sibling)}

    def column(page: Page, chosen: list[Any], leaves: bool, fuzz: float) -> list[Any]:
        scraper.stack_list = chosen
        return scraper.get_result_similar(
            page.url, soup=soups[page.url], unique=False, keep_blank=True, keep_order=True,
            contain_sibling_leaves=leaves, attr_fuzz_ratio=fuzz,
        )  # fmt: skip

    truth = [row[name] for row in case.first.rows]
    options = list(product([*([rule] for rule in rules[:_RULES_TRIED]), rules], (False, True)))
    tried = [(*option, fuzz) for fuzz in (1.0, 0.8, 0.6) for option in options]
    fits = [by_column(column(case.first, *one), truth, within=within) for one in tried]
    best = [one for one, fit in zip(tried, fits, strict=True) if fit == max(fits)]
    # Of those that tie, the first that still finds anything on the sibling page.
    return next(filter(None, (column(case.sibling, *one) for one in best)), [])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps([scores(case) for case in pickle.load(sys.stdin.buffer)]))
