import random
from decimal import Decimal

import pytest

from rulecrawl.rules.convert.numbers import to_bool, to_int, to_number

READ = {
    "5": 5, "-5": -5, "+5": 5, "007": 7, "１２": 12, "１，２９９．５": 1299.5, " 4.50\n": 4.5,
    ".5": 0.5, "$.99": 0.99, "No.5": 5, "Rs.500": 500, "It costs 5.": 5,
    "¥1,299.00": 1299, "1.299,00 €": 1299, "1 299,00": 1299, "1\u202f299,50 €": 1299.5,
    "1'299.00": 1299, "1.299,-": 1299, "CHF 5.–": 5, "1.299.000": 1299000, "€1,299": 1299,
    "₹12,34,567.50": 1234567.5, "1,299": 1299, "1.299": 1.299, "12,5": 12.5, "0,299": 0.299,
    "0.299 €": 0.299, "In stock (22 available)": 22, "Reviews (22)": 22, "一口价 99 元": 99,
    "价格：1.2万元": 12000, "1.1万": 11000, "1.299万": 12990, "3亿": 3 * 10**8, "2千": 2000,
    "1.5万亿": 15 * 10**11, "2千万": 2 * 10**7, "10万+": 100000, "10余万": 100000, "3.2萬": 32000,
    "1.2w": 12000, "1.2W粉丝": 12000, "功率：60W": 60, "60 W": 60, "5千克": 5, "5万千瓦": 50000,
    "3.4k": 3400, "15K/月": 15000, "18K金": 18, "2M views": 2000000, "$3m": 3000000,
    "1.2B": 1200000000, "€1.299 million": 1299000, "2 lakh": 200000, "5 Kč": 5,
    "5 km": 5, "3 m": 3, "10 MB": 10, "512 B": 512, "120 m²": 120, "120㎡": 120, "5-star": 5,
    "−5": -5, "–5": -5, "-$5": -5, "$-5": -5, "-US$ 5": -5, "涨幅-5.5%": -5.5, "零下5度": -5,
    "($5.00)": -5, "(1,234.50)": -1234.5, "Shipping ($5.00)": 5, "12.5%": 12.5,
    "1e3": 1000, "1.5E-3": 0.0015, "123456789012345678901": 123456789012345678901,
    "12,345,678,901,234,567.00": 12345678901234567,
}  # fmt: skip

REFUSED = {
    "several numbers": ["10-20", "3 of 5", "2027-01-02", "1.2.3", "1.10.2027", "1万2", "3/4",
                        "10:30", "192.168.100.200", "1,23,4", "5'11", "138 1234 5678", "0x1F"],
    "no number": ["free", "NaN", "inf", "-", "面议"],
    "thousands or decimals": ["1.299 €", "R$ 1.299", "1,799 €", "1.299 Bewertungen"],
    "no decimal mark": ["1，2", "¥1,2345"],
    "unit or a multiplier": ["60W", "6500K", "100M宽带", "2B", "$5 m"],
    "minus sign": ["SKU-123", "Price - $5", "5-", "- 5"],
    "brackets": ["(22)", "(4.5)"],
    "plain digits": ["10²", "1½", "1万五", "3块五", "5 hundred thousand", "100兆", "5.00 CR"],
    "error": ["#DIV/0!", "Err:502"],
    "too large": ["1e999999999", "1e-400"],
    "characters": ["9" * 1001],
}  # fmt: skip


@pytest.mark.parametrize(("text", "number"), READ.items())
def test_reads(text, number):
    assert repr(to_number(text)) == repr(number)


@pytest.mark.parametrize(("reason", "text"), [(r, t) for r, ts in REFUSED.items() for t in ts])
def test_refuses(reason, text):
    with pytest.raises(ValueError, match=reason):
        to_number(text)


def test_scalars():
    assert repr([to_number(v) for v in (5, 5.0, 2.5, 1e23)]) == repr([5, 5, 2.5, 10**23])


@pytest.mark.parametrize("value", [True, None, [1], {}, float("nan"), float("inf")])
def test_refuses_other_values(value):
    with pytest.raises(ValueError, match="not a"):
        to_number(value)


def test_int():
    assert [to_int(v) for v in ("1.2万", "3.00", 4.0, "1.250k")] == [12000, 3, 4, 1250]
    for value in ("2.5", 2.5, "12345678901234567890.5"):
        with pytest.raises(ValueError, match="not a whole number"):
            to_int(value)
    with pytest.raises(ValueError, match="thousands or decimals"):
        to_int("1.000")


def test_bool():
    assert all(to_bool(v) is True for v in ("true", " Yes ", "ＯＮ", "1", "是", "有", 1, 1.0, True))
    assert all(to_bool(v) is False for v in ("FALSE", "no.", "off", "0", "否", "无", 0, False))
    for value in ("maybe", "yes and no", "2", 2, None, []):
        with pytest.raises(ValueError, match="neither"):
            to_bool(value)


def test_every_grouping_gives_the_same_number():
    rng = random.Random(1)
    for _ in range(2000):
        amount = Decimal(rng.randrange(-(10 ** rng.randint(1, 18)), 10**9)) / 100
        group, point = rng.choice([",.", ".,", " ,", "'.", "\xa0."])
        digits = f"{amount:,.2f}".translate({ord(","): group, ord("."): point})
        text = rng.choice(["{}", "${}", "{} €", "Total: {} USD"]).format(digits)
        assert to_number(text) == (int(amount) if amount % 1 == 0 else float(amount)), text


def test_scaling_is_exact():
    for hundredths in range(1, 2000):
        assert to_int(f"{hundredths / 100:.2f}万") == hundredths * 100


def test_noise_is_read_or_refused():
    rng = random.Random(2)
    for _ in range(5000):
        text = "".join(rng.choices("0112 ,.'-−()$€ekMwW万千亿%²x", k=rng.randint(1, 8)))
        try:
            number = to_number(text)
        except ValueError as error:
            number = str(error)
        assert "invalid literal" not in str(number), text
