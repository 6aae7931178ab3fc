"""Splits a pasted command into words, as bash or Windows cmd would. Nothing is run or expanded."""

import re

from rulecrawl.model.errors import UsageError

_BASH = re.compile(
    r"""(?P<gap>(?:\s|\\[ \t]*\r?\n)+)|\$'(?P<ansi>(?:[^'\\]|\\.)*+)'|'(?P<single>[^']*)'"""
    r"""|"(?P<double>(?:[^"\\]|\\.)*+)"|\\(?P<escaped>.)|(?P<bare>[^\s'"\\$]+|\$(?!'))""",
    re.DOTALL,
)
_ANSI_ESCAPE = re.compile(
    r"\\(?:x([0-9a-fA-F]{1,2})|u([0-9a-fA-F]{1,4})|U(000[0-9a-fA-F]{5})|([0-3]?[0-7]{1,2})|(.))",
    re.DOTALL,
)
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "v": "\v", "a": "\a"}
_WINDOWS_FORM = re.compile(r"""(?i)curl\.exe |[^'"]*\^"|[^']*?(?:" \^\r?\n|[{\[]"")""").match
_WINDOWS = re.compile(r'(\\*)"|(\s+)|([^\s"\\]+|\\+)')
_UNCLOSED = "The cURL command has a quote that is never closed. Was all of it pasted?"


def split_command(text: str) -> list[str]:
    text = text.strip().removeprefix("\ufeff")
    words = _split_cmd(text) if _WINDOWS_FORM(text) else _split_bash(text)
    try:
        # Browsers write a character beyond the BMP as two \u escapes.
        return [word.encode("utf-16", "surrogatepass").decode("utf-16") for word in words]
    except UnicodeError:
        raise UsageError("The cURL command holds binary data, which a job cannot.") from None


def _split_bash(text: str) -> list[str]:
    words: list[str] = []
    pieces: list[str] = []
    position = 0
    while position < len(text):
        token = _BASH.match(text, position)
        if token is None:
            if text[position:] == "\\":
                break
            raise UsageError(_UNCLOSED)
        position, kind = token.end(), token.lastgroup or ""
        if kind == "gap":
            words += ["".join(pieces)] if pieces else []
            pieces = []
        elif kind == "ansi":
            pieces.append(_ansi(token[kind]))
        elif kind == "double":
            pieces.append(re.sub(r'\\(["\\$`])|\\\r?\n', lambda m: m[1] or "", token[kind]))
        else:
            pieces.append(token[kind])
    return words + (["".join(pieces)] if pieces else [])


def _ansi(text: str) -> str:
    def unescaped(match: re.Match[str]) -> str:
        if digits := match[1] or match[2] or match[3]:
            return chr(int(digits, 16))
        if match[4]:
            return chr(int(match[4], 8))
        return _CONTROLS.get(match[5], match[5] if match[5] in "\\'\"?" else match[0])

    def as_utf8(run: re.Match[str]) -> str:
        """Bash means bytes by \\x, but Firefox writes é as \\xe9."""
        try:
            return (run[1] and bytes.fromhex(run[1].replace("\\x", "")).decode()) or run[0]
        except UnicodeDecodeError:
            return run[0]

    text = re.sub(r"\\\\|((?:\\x[89a-fA-F][0-9a-fA-F])+)", as_utf8, text)
    return _ANSI_ESCAPE.sub(unescaped, text)


def _split_cmd(text: str) -> list[str]:
    """cmd takes its carets away, and then curl splits what is left by the C runtime's rules."""
    line, quoted = [], False
    tokens = iter(re.findall(r'\^\r?\n(?:\r?\n)?|\^.|"|[^"^]+|\^', text))
    for token in tokens:
        if token.startswith("^") and not quoted:
            line.append("\n" * (token.count("\n") - 1) if "\n" in token else token[1:])
        else:
            quoted ^= token.endswith('"')
            line.append(token)
    words: list[str] = []
    pieces: list[str] = []
    quoted, closed_at = False, -1
    for token in _WINDOWS.finditer("".join(line)):
        if token[1] is not None:
            pieces.append("\\" * (len(token[1]) // 2) + '"' * (len(token[1]) % 2))
            # Within quotes, a doubled quote is one.
            pieces += ['"'] if token.start() == closed_at and not token[1] else []
            closed_at = token.end() if quoted and len(token[1]) % 2 == 0 else -1
            quoted ^= len(token[1]) % 2 == 0
        elif token[2] and not quoted:
            words += ["".join(pieces)] if pieces else []
            pieces = []
        else:
            pieces.append(token[0])
    if quoted:
        raise UsageError(_UNCLOSED)
    return words + (["".join(pieces)] if pieces else [])
