import decimal
import random
import re
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from donegate._data.amounts import read_amount
from donegate._data.faults import Fault


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("1,234.56", "1234.56"),
        ("1.234,56 €", "1234.56"),
        ("3\u00a0038,14\u00a0EUR", "3038.14"),
        ("3\u202f038,14 eur", "3038.14"),
        ("CHF 1'200.50", "1200.50"),
        ("Fr. 1\u2019200.\u2013", "1200"),
        ("1.234,- €", "1234"),
        ("12,34,567.00", "1234567"),
        ("Rs.500", "500"),
        ("Rs. 1,20,000/-", "120000"),
        ("US $5.00", "5"),
        ("1\u2008234,50", "1234.5"),
        ("1\u00b4200.50", "1200.5"),
        ("\u202a-1,234.50\u202c", "-1234.5"),
        ("\uff0830.00\uff09", "-30"),
        ("\u0661\u066c\u0662\u0663\u0664\u066b\u0665", "1234.5"),
        ("(30.00)", "-30"),
        ("($30.00)", "-30"),
        ("$ (30.00)", "-30"),
        ("-$30", "-30"),
        ("US$-30", "-30"),
        ("30.00-", "-30"),
        ("30,00- EUR", "-30"),
        ("108.43 CR", "-108.43"),
        ("108.43Dr", "108.43"),
        ("\u221212.5", "-12.5"),
        ("+12", "12"),
        ("\uff11\uff12\uff0e\uff15", "12.5"),
        (".5", "0.5"),
        ("0.125", "0.125"),
        ("1234,567", "1234.567"),
        ("1.234.567", "1234567"),
        ("1 234", "1234"),
        ("1.234E+3", "1234"),
        ("12EUR", "12"),
        ("$12 USD", "12"),
        (19.99, "19.99"),
        (1.234, "1.234"),
        (0.1 + 0.2, "0.3"),
        (12345678901234.56, "12345678901234.56"),
        (99999999999999.98, "99999999999999.98"),
        (7, "7"),
    ],
)
def test_an_amount_as_people_write_it(written, value):
    assert read_amount(written).value == Decimal(value)


@pytest.mark.parametrize(
    "written",
    [
        *"NaN Infinity -inf n/a - 1,2,3 1.2.3 1,23.4 12,3456.00 1.234.56 --5 (-5) (5 5) 5k".split(),
        *"1_000 0x10 1-2 1/2 12² 25.12.2026 1e999999999 1e41 1e-41 $5€ 5%% 1.5.-".split(),
        *["-5 CR", "5 MIO", "12 34", "about 5", "9" * 41, "1" * 10**6],
        *[True, False, float("nan"), float("inf"), 1e300, Decimal("sNaN"), Decimal("1e999999")],
        *[[1], {"value": 1}, 1j, b"1"],
    ],
    ids=lambda written: repr(written)[:20],
)
def test_what_is_no_amount_is_never_read_as_one(written):
    with pytest.raises(Fault) as caught:
        read_amount(written)
    assert caught.value.code == "amount_invalid"
    assert len(caught.value.message) < 200


def test_a_huge_integer_is_beyond_the_limit():
    with pytest.raises(Fault, match="limit of 40 digits"):
        read_amount(10**10000)


@pytest.mark.parametrize(
    ("written", "dot", "comma"), [("1.234", "1.234", "1234"), ("-1,234 €", "-1234", "-1.234")]
)
def test_three_digits_after_one_mark_are_ambiguous(written, dot, comma):
    with pytest.raises(Fault, match="decimal="):
        read_amount(written)
    assert read_amount(written, lambda: ".").value == Decimal(dot)
    assert read_amount(written, lambda: ",").value == Decimal(comma)


def test_the_hosts_decimal_context_makes_no_difference():
    with decimal.localcontext(prec=2):
        assert read_amount("(1,234.56)").value == Decimal("-1234.56")


@given(
    units=st.integers(-(10**20), 10**20),
    places=st.integers(0, 4),
    marks=st.sampled_from([",.", ".,", " ,", "\u00a0,", "\u202f.", "'.", ".", ","]),
    money=st.sampled_from(["{}", "${}", "{} €", "CHF {}", "{}\u00a0EUR", "{} kr.", "R$ {}"]),
    minus=st.sampled_from(["-{}", "({})", "{}-", "{} CR", "\u2212{}"]),
)
def test_formatting_then_parsing_returns_the_amount(units, places, marks, money, minus):
    value = Decimal(units).scaleb(-places)
    digits = f"{abs(value):,f}".translate({ord(","): marks[:-1], ord("."): marks[-1]})
    text = (minus if units < 0 else "{}").format(money.format(digits))
    assert read_amount(text, lambda: marks[-1]).value == value
    try:
        unaided = read_amount(text).value
    except Fault as fault:
        unaided = fault.code
    assert unaided in (value, "amount_ambiguous")


@given(st.text("0123456789.,' -+()eE%$€CRkr\u00a0\u0663²", max_size=14) | st.text() | st.floats())
def test_any_text_is_a_finite_amount_or_a_fault(written):
    try:
        result = read_amount(written).value.is_finite()
    except Fault as fault:
        result = fault.code in ("amount_invalid", "amount_missing", "amount_ambiguous")
    assert result


PIECES = [*"0159..,,' -+()eE%$€/\u00a0\u2212\u200b\0\n\ud800²", "000", "234", "CR", "EUR", "Rs."]


def mangled_amounts(how_many):
    """Amounts with a few pieces put in, left out or replaced."""
    pick = random.Random(0)
    for _ in range(how_many):
        text = list(pick.choice(["1,234.56", "-1.234,5 €", "(12 345)", "12,34,567", "7", "1e3"]))
        for _ in range(pick.randint(1, 3)):
            at = pick.randint(0, len(text))
            text[at : at + pick.randint(0, 2)] = pick.choices(PIECES, k=pick.randint(0, 2))
        yield "".join(text)


def read_or_code(text, mark=None):
    try:
        return read_amount(text, lambda: mark).value
    except Fault as fault:
        return fault.code


def test_a_mangled_amount_is_refused_or_keeps_its_digits_its_sign_and_its_scale():
    read, how_many = 0, 20_000
    for text in mangled_amounts(how_many):
        value, by_mark = read_or_code(text), {read_or_code(text, mark) for mark in ".,"}
        if value == "amount_ambiguous":
            assert len(by_mark) == 2, text
            continue
        assert by_mark == {value}, text
        if isinstance(value, str):
            continue
        read += 1
        plain = text.replace("\u200b", "").replace("\u2212", "-")
        number, exponent = re.search(r"([.,]?\d[\d.,' \xa0]*)(?:[eE]([+-]?\d+))?", plain).groups()
        sign, digits, scale = value.as_tuple()
        assert int("".join(map(str, digits))) == int(re.sub(r"\D", "", number))
        assert int(exponent or 0) - scale in (0, len(re.split("[.,]", number.strip())[-1])), text
        says_minus = re.search(r"\(|CR|(?<![\deE.,/-])-|^-|\d-", plain)
        assert sign == bool(says_minus) or re.search(r"[.,/eE]-", plain), text
    assert read > how_many / 20


@pytest.mark.parametrize(
    ("within", "beyond", "limit"),
    [
        ("9" * 40, "1" + "0" * 40, "40 digits"),
        ("0." + "9" * 40, "0." + "9" * 41, "40 digits"),
        ("1e39", "1e40", "40 digits"),
        ("5".rjust(200), "5".rjust(201), "200 characters"),
    ],
    ids=["whole", "fraction", "exponent", "length"],
)
def test_the_limits_lie_where_the_manual_says(within, beyond, limit):
    assert read_amount(within).value == Decimal(within)
    with pytest.raises(Fault, match=limit):
        read_amount(beyond)
