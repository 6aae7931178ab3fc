import os
import random
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from rulecrawl.rules.convert.dates import date_reader, datetime_reader

read_date = date_reader(None, None)
read_datetime = datetime_reader(None, None)

DATES = [
    "2027-01-02", " 2027-1-2\n", "2027/1/2", "2027.01.02", "20270102", 20270102, 20270102.0,
    "2027年1月2日", "2027 年 01 月 02 日 星期六", "２０２７年１月２日", "二〇二七年一月二日",
    "2 Jan 2027", "02-JAN-2027", "Saturday, January 2nd, 2027", "Jan. 2, 2027",
    "the 2nd of January 2027", "Posted on 2027-01-02 by Ann, 15 comments", "2027年1月2日电",
]  # fmt: skip

TIMES = {
    "2027-01-02T15:04:05Z": "15:04:05+00:00",
    "2027-01-02T15:04Z": "15:04:00+00:00",
    "2027-01-02T15:04-05:00": "15:04:00-05:00",
    "2027-01-02 15:04:05.25+0800": "15:04:05.250000+08:00",
    "20270102T150405Z": "15:04:05+00:00",
    "20270102150405": "15:04:05",
    "Sat, 02 Jan 2027 15:04:05 GMT": "15:04:05+00:00",
    "Sat, 2 Jan 2027 15:04 -0500": "15:04:00-05:00",
    "Sat, 02 Jan 2027 15:04:05 PST": "15:04:05-08:00",
    "Sat Jan 02 15:04:05 +0000 2027": "15:04:05+00:00",
    "Sat Jan 02 2027 15:04:05 GMT+0800 (中国标准时间)": "15:04:05+08:00",
    "2027年1月2日 下午3:04": "15:04:00",
    "2027年1月2日15:04": "15:04:00",
    "2027年1月2日（周六）晚上8点半": "20:30:00",
    "2027年01月02日 15时04分05秒": "15:04:05",
    "2027年1月2日 凌晨12:30": "00:30:00",
    "2027年1月2日 中午1:30": "13:30:00",
    "北京时间2027年1月2日10:00": "10:00:00+08:00",
    "January 2nd, 2027 3:04 pm": "15:04:00",
    "Jan 2, 2027 at 12 a.m.": "00:00:00",
    "3:04 PM · Jan 2, 2027": "15:04:00",
    "发布时间：2027-01-02 10:00 来源：新华社": "10:00:00",
    1798902245: "15:04:05+00:00",
    1798902245.5: "15:04:05.500000+00:00",
    "1798902245123": "15:04:05.123000+00:00",
    "/Date(1798902245000)/": "15:04:05+00:00",
}

REFUSED = {
    "either way": ["03/04/2027", "3.4.2027 10:00"],
    "relative": ["3 days ago", "昨天 10:00", "5分钟前"],
    "no date": ["1月2日", "2027年1月", "27-01-02", "soon", "2027-01-023"],
    "several dates": ["2027-01-02 to 2027-01-05", "2-5 Jan 2027", "2027年1月2日至5日",
                      "Jan 2 - Jan 5, 2027"],
    "several times": ["2027-01-02 10:00-12:00", "2027-01-02 10:00 ~ 12:00", "2027-01-02 15.04",
                      "2027-01-02 时长 03:20", "2027年1月2日下午三点", "2027-01-02T15"],
    "no such": ["2027-02-30", "2027年13月1日", "2027-01-02 25:00"],
    "unclear": ["2027年1月2日 晚上12点", "2027-01-02 15:04 am"],
    "ambiguous": ["Sat, 02 Jan 2027 15:04:05 CST"],
    "neither": [0, 2027, 46389, "13800138000"],
    "milliseconds": ["202701021504"],
    "not a date": [True, None, [1]],
    "characters": ["2027-01-02" + " " * 1000],
}  # fmt: skip


@pytest.mark.parametrize("value", DATES)
def test_dates(value):
    assert read_date(value) == "2027-01-02"
    assert read_datetime(value) == "2027-01-02T00:00:00"


@pytest.mark.parametrize(("value", "time"), TIMES.items())
def test_times(value, time):
    assert read_datetime(value) == f"2027-01-02T{time}"
    assert read_date(value) == "2027-01-02"


@pytest.mark.parametrize(("reason", "value"), [(r, v) for r, vs in REFUSED.items() for v in vs])
def test_refuses(reason, value):
    with pytest.raises(ValueError, match=reason):
        read_datetime(value)


def test_a_day_past_twelve_settles_the_order():
    assert read_date("25/04/2027") == read_date("4/25/2027") == "2027-04-25"


def test_a_date_needs_no_clear_time():
    assert read_date("2027-01-02 10:00-12:00") == "2027-01-02"
    assert read_date("Sat, 02 Jan 2027 15:04:05 CST") == "2027-01-02"


@pytest.mark.parametrize("zone", ["Asia/Shanghai", "+08:00", "UTC+8"])
def test_timezone(zone):
    read = datetime_reader(None, zone)
    for value in ("2027/1/2 23:04:05", "2027-01-02T15:04:05Z", 1798902245):
        assert read(value) == "2027-01-02T23:04:05+08:00"
    assert date_reader(None, zone)("2027-01-02T20:00:00Z") == "2027-01-03"
    assert date_reader(None, zone)("2027-01-02") == "2027-01-02"


def test_timezone_settles_an_abbreviation():
    text = "Sat, 02 Jan 2027 15:04:05 CST"
    assert datetime_reader(None, "Asia/Shanghai")(text) == "2027-01-02T15:04:05+08:00"
    assert datetime_reader(None, "America/Chicago")(text) == "2027-01-02T15:04:05-06:00"


@pytest.mark.parametrize("text", ["2027-03-14 02:30", "2027-11-07 01:30"])
def test_refuses_a_time_in_a_clock_change(text):
    with pytest.raises(ValueError, match="clock change"):
        datetime_reader(None, "America/New_York")(text)


@pytest.mark.parametrize("zone", ["Mars/Base", "", "Asia", "../x", "localtime", "+25:00"])
def test_refuses_a_bad_zone(zone):
    with pytest.raises(ValueError, match=r"timezone|offset"):
        date_reader(None, zone)


@pytest.mark.parametrize(
    ("pattern", "value", "expected"),
    [
        ("%d/%m/%Y", " 03/04/2027 ", "2027-04-03T00:00:00"),
        ("%m/%d/%y %I:%M %p", "3/4/27 3:04 PM", "2027-03-04T15:04:00"),
        ("%Y年%-m月", "2027年4月", "2027-04-01T00:00:00"),
        (
            "%A %B %d %Y %T %z",
            "Sat January 2 2027 10:00:01 +0530",
            "2027-01-02T10:00:01+05:30",
        ),
        ("%Y%m%d%H%M", 202701021504, "2027-01-02T15:04:00"),
        ("%Y-%j", "2027-032", "2027-02-01T00:00:00"),
        ("%s", 0, "1970-01-01T00:00:00+00:00"),
        ("%d/%m/%Y", "2027-04-03", "2027-04-03T00:00:00"),
    ],
)
def test_patterns(pattern, value, expected):
    assert datetime_reader(pattern, None)(value) == expected


def test_a_pattern_matches_the_whole_value():
    with pytest.raises(ValueError, match="does not fit"):
        datetime_reader("%d/%m/%Y %H:%M", None)("03/04/2027 3:04 pm")


@pytest.mark.parametrize(
    "pattern", ["", "DD/MM/YYYY", "%d/%m", "%Y-%M-%d", "%Y %Q", "%Y%", "%Y %Y", "%F %I:%M"]
)
def test_refuses_a_bad_pattern(pattern):
    with pytest.raises(ValueError, match="pattern has"):
        date_reader(pattern, None)


def test_ignores_the_zone_of_the_process():
    code = "from rulecrawl.rules.convert.dates import *"
    code += "; print(datetime_reader(None, None)(1798902245))"
    output = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"TZ": "JST-9"})
    assert output.strip() == b"2027-01-02T15:04:05+00:00"


def test_every_spelling_gives_the_same_moment():
    rng = random.Random(1)
    forms = ["%Y/%m/%d %H:%M:%S", "%d %b %Y %H:%M:%S", "%B %d, %Y %I:%M:%S %p", "%Y%m%d%H%M%S"]
    forms += ["时间：%Y年%m月%d日 %H:%M:%S 阅读 35", "%a %b %d %H:%M:%S %Y", "%H:%M:%S %Y.%m.%d"]
    for _ in range(300):
        moment = datetime(1974, 1, 1) + timedelta(seconds=rng.randrange(3 * 10**9))
        for form in forms:
            assert read_datetime(moment.strftime(form)) == moment.isoformat()
            assert datetime_reader(form, None)(moment.strftime(form)) == moment.isoformat()
        instant = moment.replace(tzinfo=UTC)
        assert read_datetime(instant.timestamp()) == instant.isoformat()


def test_the_end_of_a_day():
    assert read_datetime("2027-01-01 24:00") == "2027-01-02T00:00:00"
    assert read_date("2027-01-01 24:00") == "2027-01-01"
