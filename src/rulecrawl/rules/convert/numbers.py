"""This module parses numbers and booleans as pages write them.

A value that could be read in two ways is refused.
"""

import math
import re
from functools import cache

from rulecrawl.model.invisible import INVISIBLE

MAX_LENGTH = 1000
MAX_EXPONENT = 308

# Not NFKC, which would turn 10² into 102.
_FOLD: dict[int, int | None] = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_FOLD |= str.maketrans("\xa0\u2007\u2009\u202f\u3000’٫٬–﹣‐‑萬億￥￡", "     '.,----万亿¥£")
_FOLD |= INVISIBLE

_POWERS = {
    word: power
    for power, words in {
        2: "百 hundred",
        3: "千 천 thousand tsd тыс",
        4: "万 만",
        5: "十万 lakh lac",
        6: "百万 백만 million millionen millones milioni mn mln mio млн",
        7: "千万 천만 crore",
        8: "亿 억",
        9: "十亿 billion milliard milliarden bn bln mrd млрд",
        10: "百亿",
        11: "千亿",
        12: "万亿 trillion tn trn",
    }.items()
    for word in words.split()
}
_LETTER_POWERS = {"k": 3, "w": 4, "m": 6, "mm": 6, "b": 9, "t": 12}

_TRUE = "true t yes y 1 on enabled checked ✓ ✔ √ ✅ 是 是的 有 真 对 开 开启 启用"
_FALSE = "false f no n 0 off disabled unchecked ✗ ✘ × ❌ 否 不是 无 無 没有 假 错 关 关闭 禁用"
_BOOLS = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(_FALSE.split(), False)

# At most 14 digits, so that a float holds the value exactly enough to tell if it is whole.
_CLEAN = re.compile(r"[$¥￥£€]?(-?(?:[1-9]\d{0,2}(?:,\d{3}){1,3}|\d{1,12})(?:\.\d\d?)?)").fullmatch


class _NumberGrammar:
    """The patterns for all but clean numbers, compiled on first use."""

    def __init__(self) -> None:
        money = (
            r"(?:(?:US|HK|NT|[ACRS])?[$¥£€₹₩₽₺₫฿]|人民币|[美欧港日]?元"
            r"|(?<![A-Za-z])(?:USD|EUR|GBP|CNY|RMB|JPY|HKD|CHF|INR|CAD|AUD|Rs\.?)(?![A-Za-z]))"
        )
        word_end = r"(?![^\W\u3400-\u9fff])"
        self.number = re.compile(
            r"((?:\d+|(?<![\w.])(?=\.\d))(?:[.,']\d+| \d{3}(?!\d))*)"
            r"(?:[eE]([-−+]?\d+)(?![A-Za-z])|([.,][-—]+)(?!\w))?"
        )
        self.money = re.compile(money)
        self.dash = re.compile(rf"([-−—负負]|零下|\b[Mm]inus|\b[Nn]egative)( *)(?:{money} *)?$")
        self.bracketed = re.compile(rf"(?:{money} *)?\( *(?:{money} *)?#(?: *(?:{money}|%))? *\)%?")
        self.scale = re.compile(
            r"( *)[多余+]?(?:([十百千]?[万亿]亿?|[천백]?만|[천억]"
            r"|百(?![分帕])|千(?![克米瓦卡焦伏帕赫分]|字节))"
            rf"|([A-Za-zа-я]+){word_end})"
        )
        self.unread = re.compile(
            r"[万千百块元点个]?[一二两三四五六七八九十半]|[⁰¹²³⁴-⁹⁻]| *[¼-¾⅐-⅞]| *兆(?![瓦帕赫字])"
            rf"| *(?i:hundred|thousand|[mb]illion|dozen|mil|cr|dr|and a half){word_end}"
        )
        self.counted = re.compile(
            r"(?i)view|review|rating|follower|subscriber|like|user|download|vote|result|item|sold"
            r"|bewertung|ergebnis|aufruf|播放|粉丝|阅读|浏览|点赞|销|售|评|赞|人|次|薪"
        )
        self.comma_money = re.compile(
            r"[€₽₺₫₴]|R\$|(?<![A-Za-z])(?i:eur|euros?|kr|sek|nok|dkk|zł|pln|kč|czk|ft|huf|lei|tl"
            r"|rp|idr|vnd|đ|brl|ars|clp|cop|руб|mio|mrd)(?![A-Za-z])"
        )
        self.chinese = re.compile(r"[^\x00-\u2fff]|¥")
        self.grouped = re.compile(
            r"(?!0)(?:\d{1,3}([.,' ])\d{3}(?:\1\d{3})*|\d\d?(?:,\d\d)+,\d{3})"
        )


_grammar = cache(_NumberGrammar)


def to_number(value: object) -> int | float:
    """The one number in a value; an int when it is whole."""
    return _convert(value, whole=False)


def to_int(value: object) -> int:
    """The one whole number in a value. A fraction is refused, never rounded."""
    number = _convert(value, whole=True)
    if isinstance(number, float):
        raise ValueError("not a whole number; use type: number")
    return number


def to_bool(value: object) -> bool:
    """A yes or a no, in English or Chinese."""
    if isinstance(value, str):
        answer = _BOOLS.get(value)
        if answer is None and len(value) <= MAX_LENGTH:
            answer = _BOOLS.get(value.translate(_FOLD).strip().rstrip(".!。\ufe0f").lower())
        if answer is not None:
            return answer
    elif isinstance(value, int | float) and value in (0, 1):
        return bool(value)
    raise ValueError("neither a yes nor a no; map it to true or false with replace")


def _convert(value: object, whole: bool) -> int | float:
    if isinstance(value, str):
        clean = _CLEAN(value)
        if clean is None:
            return _read(value, whole)
        value = float(clean[1].replace(",", ""))
    if isinstance(value, float):
        if value.is_integer():
            # Through its text, because int(1e23) is 99999999999999991611392.
            return int(value) if -1e15 < value < 1e15 else _read(repr(value), whole=False)
        if math.isfinite(value):
            return value
        raise ValueError("not a finite number")
    if isinstance(value, int) and not isinstance(value, bool):
        return value
    raise ValueError(f"not a number but a {type(value).__name__}")


def _read(value: str, whole: bool) -> int | float:
    if len(value) > MAX_LENGTH:
        raise ValueError(f"over {MAX_LENGTH} characters; select the number alone")
    grammar = _grammar()
    text = (value if value.isascii() else value.translate(_FOLD)).strip()
    if text.startswith(("#DIV/0", "Err:")):
        raise ValueError("a spreadsheet's error, not a number")
    found = grammar.number.search(text)
    if found is None:
        raise ValueError("no number in it")
    if grammar.number.search(text, found.end()):
        raise ValueError("several numbers; pick one with a regex")
    digits, exponent, no_cents = found.groups()
    before, after = text[: found.start()], text[found.end() :]
    if no_cents:
        digits += no_cents[0] + "00"

    power, rest = _scale(digits, before, after)
    if grammar.unread.match(rest) or before == ",":
        raise ValueError("part of the number is not in plain digits; rewrite it with replace")
    if exponent:
        power += int(exponent.replace("−", "-"))
    if abs(power) > MAX_EXPONENT:
        raise ValueError("too large or too small a number")
    integer, fraction = _split(digits, value, after, whole, scaled=bool(power))
    mantissa = int(integer + fraction)
    if _is_negative(digits, before, rest):
        mantissa = -mantissa
    return _exact(mantissa, power - len(fraction))


def _exact(mantissa: int, power: int) -> int | float:
    if power >= 0:
        return int(mantissa * 10**power)
    quotient, remainder = divmod(mantissa, 10**-power)
    if not remainder:
        return int(quotient)
    number = float(f"{mantissa}e{power}")
    if not number or math.isinf(number):
        raise ValueError("too large or too small a number")
    return number


def _split(digits: str, text: str, after: str, whole: bool, scaled: bool) -> tuple[str, str]:
    """The digits before and after the decimal mark."""
    grammar = _grammar()
    marks = [char for char in digits if char in ".,' "]
    if not marks:
        return digits, ""
    mark = marks[-1]
    integer, _, fraction = digits.rpartition(mark)
    if mark in "' " or marks.count(mark) > 1:
        integer, fraction = digits, ""
    elif len(marks) == 1 and grammar.grouped.fullmatch(digits):
        if mark == ",":
            doubtful = bool(grammar.comma_money.match(after.lstrip()))
        else:
            doubtful = not scaled and bool(
                whole or grammar.comma_money.search(text) or grammar.counted.search(after)
            )
        if doubtful:
            raise ValueError(
                f'"{mark}" may mark thousands or decimals here; settle it with replace'
            )
        return (integer + fraction, "") if mark == "," else (integer, fraction)
    elif len(marks) == 1:
        if mark == "," and grammar.chinese.search(text):
            raise ValueError("a comma is no decimal mark in Chinese text; settle it with replace")
        return integer, fraction
    groups = integer.split(marks[0])
    is_address = digits == text and marks == ["."] * 3 and max(groups) < "256"
    if is_address or not grammar.grouped.fullmatch(integer):
        raise ValueError("several numbers, or digits grouped oddly; pick one with a regex")
    return "".join(groups), fraction


def _scale(digits: str, before: str, after: str) -> tuple[int, str]:
    """The power of ten that a word after the number stands for, and the text after that word."""
    found = _grammar().scale.match(after)
    if found is None:
        return 0, after
    space, character, word = found.groups()
    rest = after[found.end() :]
    if character and character not in _POWERS:
        raise ValueError(f'unknown multiplier "{character}"; rewrite it with replace')
    power = _POWERS.get(character or word.lower().removesuffix("s"), 0)
    if not power and word.lower() in _LETTER_POWERS:
        multiplies = _letter_multiplies(word, bool(space), digits, before, rest)
        if multiplies is None:
            raise ValueError(f'"{word}" may be a unit or a multiplier; settle it with replace')
        power = _LETTER_POWERS[word.lower()] if multiplies else 0
    return (power, rest) if power else (0, after)


def _letter_multiplies(
    letter: str, spaced: bool, digits: str, before: str, rest: str
) -> bool | None:
    """Whether a letter multiplies ("$3m") or is a unit ("3 m"); None if it could be either."""
    grammar = _grammar()
    if letter in "wW" and ("功率" in before or "power" in before.lower()):
        return False
    if letter in "kK" and rest.startswith("金"):
        return False
    if grammar.money.search(before[-4:]) or grammar.money.match(rest.lstrip()):
        return None if spaced and letter in ("m", "mm", "t") else True
    if letter.lower() in ("t", "mm"):
        return False
    if rest.startswith("+") or grammar.counted.search(before + rest):
        return None if spaced and letter == "m" else True
    if letter == "k":
        return True
    if letter == "m" or (spaced and letter in "wWbB"):
        return False
    if letter == "w":
        return True
    # 6500K is a colour, 100M宽带 a speed and 2B a pencil.
    likely = {
        "K": len(digits.partition(".")[0]) < 4,
        "M": not grammar.chinese.search(before + rest),
        "B": "." in digits,
    }
    return True if not spaced and likely.get(letter) else None


def _is_negative(digits: str, before: str, after: str) -> bool:
    grammar = _grammar()
    if after.strip() in ("-", "−"):
        raise ValueError("the dash after it may be a minus sign; settle it with replace")
    if "(" in before and grammar.bracketed.fullmatch(text := f"{before}#{after}"):
        if grammar.money.search(text) or ("," in digits and "." in digits):
            return True
        raise ValueError("brackets may mean a negative number; drop them with replace")
    dash = grammar.dash.search(before)
    if dash is None:
        return False
    if dash[1] in "-—":
        previous = before[: dash.start()][-1:]
        joins = previous == "-" or (previous.isascii() and previous.isalpha())
        if joins or dash[2] or dash[1] == "—":
            raise ValueError("the dash before it may be a minus sign; settle it with replace")
    return True
