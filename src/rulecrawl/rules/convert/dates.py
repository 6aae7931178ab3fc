"""This module converts dates and times, as pages write them, to ISO 8601.

No result depends on the clock, or on the process's locale or zone. That is why patterns are
compiled here and not handed to strptime.
"""

import re
import unicodedata
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, tzinfo
from datetime import timezone as fixed_zone
from functools import cache

from rulecrawl.model.invisible import INVISIBLE

MAX_LENGTH = 1000

# The parts of a moment as written, under their strptime letters.
_Parts = dict[str, str]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_YEAR_2100 = 4_102_444_800
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# CST, IST and BST are missing because each names several zones.
_ZONE_HOURS = {
    "Z": 0,
    "UT": 0,
    "UTC": 0,
    "GMT": 0,
    "CET": 1,
    "CEST": 2,
    "EET": 2,
    "EEST": 3,
    "MSK": 3,
    "EST": -5,
    "EDT": -4,
    "CDT": -5,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
    "HKT": 8,
    "SGT": 8,
    "北京时间": 8,
    "JST": 9,
    "KST": 9,
    "AEST": 10,
    "AEDT": 11,
}
# For each part of the day, the hours that it can mean.
_PERIODS = {
    word: hours
    for words, hours in {
        "am 午前": range(12),
        "pm 下午 午後": range(12, 24),
        "上午 早上 早晨 清晨": range(1, 12),
        "凌晨": range(8),
        "中午": range(11, 15),
        "傍晚 晚上 晚间 晚": range(16, 24),
    }.items()
    for word in words.split()
}
_NUMERALS = str.maketrans("〇○零一二三四五六七八九", "000123456789")

_MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_WEEKDAY = "(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?:星期|周|週)[一二三四五六日天]"
_AM_PM = r"[ap]\.?m\b\.?"
_DAY_PART = "|".join(word for word in _PERIODS if not word.isascii())
_OFFSET = r"(?:(?:UTC|GMT) ?)?[+-]\d\d?(?::?\d\d)?(?![\d:])"
_ZONE = rf"{_OFFSET}|(?:z|utc|gmt|(?-i:UT|MSK|[A-Z]{{1,3}}T))(?![a-z])"
_DIRECTIVES = {
    "Y": r"\d{4}",
    "y": r"\d\d",
    "m": "1[0-2]|0?[1-9]",
    "b": _MONTH,
    "d": r"3[01]|[12]\d|0?[1-9]",
    "j": r"\d{1,3}",
    "a": _WEEKDAY,
    "H": r"2[0-4]|[01]?\d",
    "I": "1[0-2]|0?[1-9]",
    "p": f"{_AM_PM}|{_DAY_PART}",
    "M": r"[0-5]?\d",
    "S": r"[0-5]?\d",
    "f": r"\d{1,9}",
    "z": _ZONE,
    "s": r"-?\d{1,11}",
}
_SYNONYMS = {
    "%B": "%b",
    "%h": "%b",
    "%A": "%a",
    "%e": "%d",
    "%Z": "%z",
    "%F": "%Y-%m-%d",
    "%D": "%m/%d/%y",
    "%T": "%H:%M:%S",
    "%R": "%H:%M",
}
_ISO = re.compile(
    r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,9})?(?:Z|[+-]\d\d:[0-5]\d)?)?)?", re.ASCII
).fullmatch


class _DateGrammar:
    """The patterns for all but ISO 8601, compiled on first use."""

    def __init__(self) -> None:
        year, month = r"(?P<Y>\d{4})", rf"(?<![a-z])(?P<b>{_MONTH})(?![a-z])\.?"
        day = r"(?P<d>\d\d?)(?:st|nd|rd|th)?"
        self.dates = [
            re.compile(rf"(?<!\d)(?:{form})(?!\d|[:.]\d)", re.IGNORECASE)
            for form in (
                rf"{year}(?P<mark>[-/.]) ?(?P<m>\d\d?)(?P=mark) ?(?P<d>\d\d?)",
                rf"{year} ?[年년] ?(?P<m>\d\d?) ?[月월] ?(?P<d>\d\d?)(?= ?[日号號일]|\b)",
                rf"(?<!:){day}(?: of |\. |[ /-])?{month},?[ /-]?{year}",
                rf"{month}[ /-]?{day}(?:, ?|[ /-]){year}",
                rf"{year}[ /-]{month}[ /-]{day}",
                rf"(?<!\d[.:/-])(?P<one>\d\d?)(?P<mark>[-/.]) ?(?P<two>\d\d?)(?P=mark) ?{year}",
            )
        ]
        self.clock = re.compile(
            rf"(?:(?P<part>{_DAY_PART}|\b[ap]m) ?)?(?<![\d:+])(?P<H>\d\d?)"
            rf"(?:(?:[:h]|\.(?=\d\d ?{_AM_PM}))(?P<M>\d\d)(?::(?P<S>\d\d)(?:[.,](?P<f>\d+))?)?"
            r"|[时時点點](?:(?P<minute>\d\d?|半)分?(?:(?P<second>\d\d?)秒)?)?"
            rf"|(?= ?{_AM_PM}))(?![\d:刻])"
            rf"(?: ?(?P<p>{_AM_PM}|{_DAY_PART}))?(?: ?\(?(?P<z>{_ZONE}))?",
            re.IGNORECASE,
        )
        self.gap = re.compile(rf"(?i)(?:[\s,.@·•|/()\[\]_t日号號일-]|at|on|北京时间|{_WEEKDAY})*+")
        to = r" ?(?:[-–—~至到、&]|to|and|until) ?"
        self.range_start = re.compile(rf"(?i)(?<![\d:])\d\d?(?:st|nd|rd|th|日)?{to}$")
        self.range_end = re.compile(rf"(?i)[日号]?{to}(?:\d++(?![:时点])|{_MONTH})")
        self.stray_time = re.compile(rf"\d:\d|^[日号]?[ T]\d\d[\d.Z]*(?: |$)|^\+\d|{_DAY_PART}")
        self.year_last = re.compile(rf"(?i)\b((?:{_MONTH}) \d\d?) (\d\d:\S+(?: \S+)?) (\d{{4}})$")
        self.numerals = re.compile("[〇○零一二三四五六七八九十]{1,4}(?=[年月日号])")
        self.compact = re.compile(
            r"(?P<Y>(?:19|20)\d\d)(?P<m>0[1-9]|1[0-2])(?P<d>[0-3]\d)(?:[T ]?(?P<H>[0-2]\d):?"
            rf"(?P<M>[0-5]\d)(?::?(?P<S>\d\d)(?:\.(?P<f>\d+))?)?(?P<z>Z|{_OFFSET})?)?"
        )
        self.unix = re.compile(r"(\d+)(?:\.(\d+))?|/Date\((-?\d{1,14})(?:[+-]\d{4})?\)/")
        self.relative = re.compile(
            r"(?i)\bago\b|today|yesterday|tomorrow|now|前|[今昨明][天日]|刚刚"
        )


_grammar = cache(_DateGrammar)


def date_reader(pattern: str | None, timezone: str | None) -> Callable[[object], str]:
    """A function from a value to its date, such as 2027-01-02."""
    return _reader(pattern, _named_zone(timezone), timed=False)


def datetime_reader(pattern: str | None, timezone: str | None) -> Callable[[object], str]:
    """A function from a value to its date and time, with the offset if one is known."""
    return _reader(pattern, _named_zone(timezone), timed=True)


def _reader(pattern: str | None, zone: tzinfo | None, timed: bool) -> Callable[[object], str]:
    compiled = None if pattern is None else _compile(pattern)

    def read(value: object) -> str:
        try:
            moment = _parse(value, compiled, zone, timed)
            if zone and moment.tzinfo:
                moment = moment.astimezone(zone)
            elif zone and timed:
                moment = _localise(moment, zone)
        except OverflowError:
            raise ValueError("outside the years 1 to 9999") from None
        return moment.isoformat() if timed else moment.date().isoformat()

    return read


def _named_zone(name: str | None) -> tzinfo | None:
    if name is None:
        return None
    if name.upper() in ("UTC", "Z"):
        return UTC
    if re.fullmatch(_OFFSET, name):
        return _offset(name)
    import zoneinfo

    # These two are files in the zone database that stand for the machine's own settings.
    if name not in ("localtime", "posixrules"):
        try:
            return zoneinfo.ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            pass
    raise ValueError(f'unknown timezone "{name}"; write one like "Asia/Shanghai" or "+08:00"')


def _offset(text: str) -> tzinfo:
    digits = text.upper().lstrip("UTCGM +-").replace(":", "")
    hours, minutes = divmod(int(digits), 100) if len(digits) > 2 else (int(digits), 0)
    if hours > 14 or minutes > 59:
        raise ValueError(f'"{text}" is no offset from UTC')
    offset = timedelta(hours=hours, minutes=minutes)
    return fixed_zone(-offset if "-" in text else offset)


def _localise(moment: datetime, zone: tzinfo) -> datetime:
    if zone.utcoffset(moment) != zone.utcoffset(moment.replace(fold=1)):
        raise ValueError(f"a clock change in {zone} skips or repeats this time; give an offset")
    return moment.replace(tzinfo=zone)


def _compile(pattern: str) -> re.Pattern[str]:
    text = re.sub("%[-#:]?(.)", lambda m: _SYNONYMS.get(f"%{m[1]}", f"%{m[1]}"), _fold(pattern))
    source, letters = "", set()
    for token in re.findall("%?.", text):
        letter = token[1:]
        if token == "%%" or token[0] != "%":
            source += re.escape(token[0])
        elif letter not in _DIRECTIVES or letter in letters:
            known = " ".join(sorted([*_SYNONYMS, *(f"%{name}" for name in _DIRECTIVES)]))
            raise ValueError(f'pattern has an unknown or repeated "{token}"; use {known}')
        else:
            letters.add(letter)
            source += f"(?P<{letter}>{_DIRECTIVES[letter]})"
    if letters.isdisjoint("Yys"):
        raise ValueError('pattern has no year; write one like "%d/%m/%Y"')
    if "d" in letters and letters.isdisjoint("mb"):
        raise ValueError("pattern has a day but no month; %m is the month and %M the minute")
    if "M" in letters and letters.isdisjoint("HI"):
        raise ValueError("pattern has a minute but no hour; %m is the month and %M the minute")
    if "I" in letters and "p" not in letters:
        raise ValueError("pattern has %I without %p; use %H for a 24-hour clock")
    return re.compile(source, re.IGNORECASE)


def _fold(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-")
        text = text.translate(INVISIBLE)
    return " ".join(text.split())


def _parse(
    value: object, pattern: re.Pattern[str] | None, zone: tzinfo | None, timed: bool
) -> datetime:
    if not isinstance(value, str):
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise ValueError(f"not a date but a {type(value).__name__}")
        value = str(value).removesuffix(".0")
    if len(value) > MAX_LENGTH:
        raise ValueError(f"over {MAX_LENGTH} characters; select the date alone")
    if pattern and (found := pattern.fullmatch(_fold(value))):
        parts = _parts(found)
    elif _ISO(value) and value[11:13] != "24":
        # Also under a pattern: a workbook's real date cells arrive as ISO text.
        try:
            return datetime.fromisoformat(value)
        except ValueError:
            raise ValueError("no such date or time") from None
    elif pattern:
        raise ValueError("does not fit the pattern, which must match the whole value")
    else:
        text = _fold(value)
        parts = _digits(text) or _written(text, needs_time=timed or zone is not None, timed=timed)
    if not timed and zone is None:
        parts.pop("z", None)
    return _build(parts, zone)


def _parts(found: re.Match[str]) -> _Parts:
    return {name: text for name, text in found.groupdict().items() if text}


def _digits(text: str) -> _Parts | None:
    """The parts of 20270102 or of a Unix time."""
    grammar = _grammar()
    if found := grammar.compact.fullmatch(text):
        if len(text) == 12 and text.isdigit():
            raise ValueError("may be Unix milliseconds or %Y%m%d%H%M; give a pattern")
        return _parts(found)
    if (found := grammar.unix.fullmatch(text)) is None:
        return None
    digits, fraction, milliseconds = found.groups("")
    if milliseconds or len(digits) in (12, 13):
        seconds, rest = divmod(int(milliseconds or digits), 1000)
        fraction = f"{rest:03}{fraction}"
    else:
        seconds = int(digits)
    if not milliseconds and not 10**8 <= seconds < _YEAR_2100:
        raise ValueError("a number that is neither YYYYMMDD nor Unix time from 1973 to 2099")
    return {"s": str(seconds), "f": fraction}


def _written(text: str, needs_time: bool, timed: bool) -> _Parts:
    """The parts of the one date in a text, and of the time beside it."""
    grammar = _grammar()
    if not text.isascii():
        text = grammar.numerals.sub(_arabic, text)
    text = grammar.year_last.sub(r"\1 \3 \2", text)
    dates = [found for form in grammar.dates for found in form.finditer(text)]
    if not dates:
        if grammar.relative.search(text):
            raise ValueError("a relative date; select an absolute one, often in an attribute")
        raise ValueError("no date with a day, a month and a four-digit year; give a pattern")
    before, after = text[: dates[0].start()], text[dates[0].end() :]
    if len(dates) > 1 or grammar.range_start.search(before) or grammar.range_end.match(after):
        raise ValueError("several dates; pick one with a regex")
    parts = _parts(dates[0])
    if "one" in parts:
        low, high = sorted((int(parts["one"]), int(parts["two"])))
        if low != high <= 12:
            raise ValueError('day and month could be either way; give a pattern such as "%d/%m/%Y"')
        parts |= {"m": str(low), "d": str(high)}
    if needs_time:
        clock = _clock(before, after)
        if clock is None and timed:
            raise ValueError("several times, or an unclear one; use a regex or a pattern")
        parts |= clock or {}
    return parts


def _arabic(numerals: re.Match[str]) -> str:
    tens, ten, units = numerals[0].translate(_NUMERALS).partition("十")
    return f"{tens or 1}{units or 0}" if ten else tens


def _clock(before: str, after: str) -> _Parts | None:
    """The parts of the time next to a date: empty if there is no time, None if it is unclear."""
    grammar = _grammar()
    clocks = [(found, before[found.end() :]) for found in grammar.clock.finditer(before)]
    clocks += [(found, after[: found.start()]) for found in grammar.clock.finditer(after)]
    if not clocks:
        return None if grammar.stray_time.search(after) else {}
    found, gap = clocks[0]
    if len(clocks) > 1 or not grammar.gap.fullmatch(gap):
        return None
    parts = _parts(found)
    zone = parts.get("z", "")
    # 10:00-12:00 is opening hours more often than an offset.
    is_range = zone.startswith("-") and "S" not in parts and gap != "T" and len(zone) != 5
    if is_range or (not zone and grammar.range_end.match(found.string, found.end())):
        return None
    for alias, letter in (("part", "p"), ("minute", "M"), ("second", "S")):
        if alias in parts:
            parts[letter] = parts[alias].replace("半", "30")
    if not zone and "北京时间" in before + after:
        parts["z"] = "北京时间"
    return parts


def _build(parts: _Parts, zone: tzinfo | None) -> datetime:
    get = parts.get
    microsecond = int(get("f", "")[:6].ljust(6, "0"))
    if "s" in parts:
        return _EPOCH + timedelta(seconds=int(parts["s"]), microseconds=microsecond)
    # Two-digit years turn at 69, as in strptime.
    year = int(get("Y") or (int(parts["y"]) - 69) % 100 + 1969)
    month = _MONTHS.index(parts["b"][:3].casefold()) + 1 if "b" in parts else int(get("m", 1))
    hour, minute, second = int(get("H") or get("I", "0")), int(get("M", 0)), int(get("S", 0))
    if "p" in parts:
        hour = _hour(hour, parts["p"])
    days = int(get("j", "1")) - 1
    day_ends = (hour, minute, second) == (24, 0, 0)
    try:
        moment = datetime(
            year, month, int(get("d", 1)), 0 if day_ends else hour, minute, second, microsecond
        )
    except ValueError:
        raise ValueError("no such date or time") from None
    if days and "d" not in parts and (moment := moment + timedelta(days)).year != year:
        raise ValueError("no such day of the year")
    if day_ends:
        moment += timedelta(1)
    return _stated_zone(moment, parts["z"].upper(), zone) if "z" in parts else moment


def _hour(hour: int, period: str) -> int:
    hours = _PERIODS[period.lower().replace(".", "")]
    for candidate in (hour,) if hour > 12 else (hour % 12, hour % 12 + 12):
        if candidate in hours:
            return candidate
    raise ValueError(f'hour {hour} with "{period}" is unclear; rewrite it with replace')


def _stated_zone(moment: datetime, name: str, zone: tzinfo | None) -> datetime:
    if name[-1].isdigit():
        return moment.replace(tzinfo=_offset(name))
    for fold in (0, 1):
        local = moment.replace(tzinfo=zone, fold=fold)
        if local.tzname() == name:
            return local
    if name in _ZONE_HOURS:
        return moment.replace(tzinfo=fixed_zone(timedelta(hours=_ZONE_HOURS[name])))
    raise ValueError(
        f'zone "{name}" is unknown or ambiguous; set timezone to the place that uses it'
    )
