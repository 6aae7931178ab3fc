"""Varied queries and prefixes, drawn from the words that the records are made of."""

from random import Random
from typing import NamedTuple

from benchmarks import records

WEIGHTS = {"title": 5, "speaker": 2, "tags": 3, "text": 1}
KINDS = ("word", "two words", "phrase", "character", "field", "without", "range")


class Question(NamedTuple):
    kind: str
    wanted: list[str]
    field: str | None = None
    unwanted: str | None = None
    least_views: int | None = None


def questions(count: int, seed: int) -> list[Question]:
    random, uses = Random(seed), records.vocabulary()
    words = [word for word in uses if len(word) > 1]
    weights = [uses[word] for word in words]
    titles = [talk["title"] for talk in records.talks(0, 1000) if len(talk["title"]) > 5]

    def word() -> str:
        """Half as often as the text uses them, and half evenly."""
        return random.choices(words, weights if random.random() < 0.5 else None)[0]

    def question(kind: str) -> Question:
        match kind:
            case "two words":
                return Question(kind, [word(), word()])
            case "phrase":
                return Question(kind, [random.choice(titles)[: random.randint(4, 6)]])
            case "character":
                return Question(kind, [random.choice(word())])
            case "field":
                return Question(kind, [word()], field="title")
            case "without":
                return Question(kind, [word()], unwanted=word())
            case "range":
                return Question(kind, [word()], least_views=random.randint(120, 1000))
        return Question(kind, [word()])

    return [question(KINDS[number % len(KINDS)]) for number in range(count)]


def prefixes(count: int, seed: int) -> list[str]:
    """The first one to four characters of titles, tags and speakers."""
    random = Random(seed)
    talks = random.choices(records.talks(0, 1000), k=count)
    values = (random.choice([talk["title"], talk["tags"][0], talk["speaker"]]) for talk in talks)
    return [value[: random.randint(1, 4)] for value in values]
