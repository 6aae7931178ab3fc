"""Filler text for generated pages."""

from random import Random

_VOCABULARY = """
    amber anchor autumn basket bridge bronze canvas cedar classic coastal compact copper cotton
    delta durable eastern engine fabric field folding forest garden glass granite harbour island
    kettle lantern leather linen maple marble meadow modern mountain northern orchard paper
    portable quiet river saddle signal silver simple steel stone summer timber travel valley
    walnut weather willow window winter woollen
"""
WORDS = _VOCABULARY.split()
# Real text has entities and characters outside ASCII, which take parsers off their fastest path.
_PROSE = [*WORDS * 3, *["the", "and", "of", "with", "for"] * 12, "café", "—", "&amp;", "20&nbsp;cm"]


def name(random: Random, length: int) -> str:
    return " ".join(random.sample(WORDS, length)).capitalize()


def sentences(random: Random, count: int) -> str:
    return " ".join(
        " ".join(random.choices(_PROSE, k=random.randint(8, 16))).capitalize() + "."
        for _ in range(count)
    )


def slug(text: str) -> str:
    return text.lower().replace(" ", "-")
