"""Rewrites an XPath 1.0 expression to start at its row and to match prefixed names."""

import re
from collections.abc import Iterator

from rulecrawl.model.errors import unknown

_TOKEN = re.compile(
    r"""\s*("[^"]*"|'[^']*'|\d+\.?\d*|\.\d+|[^\W\d][\w.-]*(?::(?!:)(?:\*|[\w.-]+))?"""
    r"|//|::|\.\.|[!<>]=|\S)"
)
_BEFORE_A_PATH = frozenset({"(", "[", ",", "|", "+", "-", "=", "!=", "<", "<=", ">", ">="})
_BEFORE_A_NAME = _BEFORE_A_PATH | {"@", "::", "/", "//"}
_FUNCTIONS = frozenset(
    {"boolean", "ceiling", "comment", "concat", "contains", "count", "ends-with", "false"}
    | {"floor", "id", "lang", "last", "local-name", "name", "namespace-uri", "node"}
    | {"normalize-space", "not", "number", "position", "processing-instruction", "round"}
    | {"starts-with", "string", "string-length", "substring", "substring-after"}
    | {"substring-before", "sum", "text", "translate", "true"}
)
# turbohtml reads a prefix as part of the name. Each call's new name, and what follows the call.
_CORRECTED = {
    "local-name": ("replace(name", ", '^.*:', '')"),
    "namespace-uri": ("xml-namespace-uri", ""),
}
# The nearest sibling of a name, and then a plain path.
NEAREST_SIBLING = re.compile(
    r"(?:\./|self::\*/)?(?P<side>following|preceding)-sibling::(?P<tag>[\w-]+|\*)\[1\]"
    r"(?P<rest>(?://?(?:@?\w[\w:-]*(?:\(\))?|(?:\w+::)?\*)(?:\[[^\[\]]*\])*)*)"
)


def adapt(expression: str, *, in_row: bool, xml: bool) -> str:
    """Make `//x` start at the row, and names match as the document spells them.

    Raises ValueError.
    """
    return " ".join(_adapted_tokens(_TOKEN.findall(expression), in_row, xml))


def _adapted_tokens(tokens: list[str], in_row: bool, xml: bool) -> Iterator[str]:
    # As in section 3.7 of XPath 1.0, the token before tells a name from an operator.
    path_may_start = name_may_follow = True
    predicates = 0
    ending, endings = "", []
    for token, following in zip(tokens, [*tokens[1:], ""], strict=False):
        is_word = token[0].isalpha() or token[0] in "_*"
        is_operator = is_word and not name_may_follow
        predicates += (token == "[") - (token == "]")
        if token == "$":
            raise ValueError("variables are not supported")
        if token in ("/", "//") and path_may_start and in_row and not predicates:
            if token == "/":
                raise ValueError('it starts at the page, not the row: add "within: page"')
            yield ".//"
        elif token == "(":
            endings.append(ending)
            ending = ""
            yield token
        elif token == ")" and endings:
            yield token + endings.pop()
        elif not is_word or is_operator or token == "*" or following == "::":
            yield token
        elif following == "(":
            if token not in _FUNCTIONS:
                raise ValueError(unknown("function", token, sorted(_FUNCTIONS)))
            name, ending = _CORRECTED.get(token, (token, ""))
            yield name
        elif token.endswith(":*"):
            yield f"*[starts-with(name(), '{token[:-1]}')]"
        else:
            yield f"*[name() = '{token}']" if xml or ":" in token else token
        path_may_start = is_operator or token in _BEFORE_A_PATH
        name_may_follow = is_operator or token in _BEFORE_A_NAME
