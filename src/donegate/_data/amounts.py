"""Amounts as people write them, read into exact decimals."""

from __future__ import annotations

import decimal
import re
from collections.abc import Callable
from decimal import Decimal
from numbers import Integral
from typing import Any, NamedTuple

from donegate._common.errors import ContractError
from donegate._data.currencies import Currency, currency_of
from donegate._data.faults import MOST_DIGITS, Fault, invalid, shown

# Wide enough that no sum or product of amounts is rounded, whatever the host's own context says.
EXACT = decimal.Context(
    prec=1000,
    rounding=decimal.ROUND_HALF_EVEN,
    Emin=-999_999,
    Emax=999_999,
    traps=[decimal.InvalidOperation, decimal.DivisionByZero, decimal.Overflow],
)
_LONGEST = 200  # characters
_PLAIN = str.maketrans(
    dict.fromkeys([*"\t\u00a0\u202f\u205f\u3000", *map(chr, range(0x2000, 0x200B))], " ")
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212\ufe63", "-")
    | dict.fromkeys("\u2018\u2019\u02bc\u00b4`", "'")
    | {chr(ord(c) + 0xFEE0): c for c in "0123456789.,()+-$%"}  # their full-width forms
    | {chr(zero + n): str(n) for zero in (0x660, 0x6F0, 0x966) for n in range(10)}  # Arabic, Hindi
    | {"\u066b": ".", "\u066c": "'"}  # the Arabic decimal and thousands marks
    | dict.fromkeys("\u200b\u200e\u200f\u061c\u2060\ufeff", "")
    | dict.fromkeys("\u202a\u202b\u202c\u2066\u2067\u2068\u2069", "")  # they set the direction
)
_CLEAN = re.compile(r"-?[0-9]{1,30}(?:(\.)[0-9]{1,2})?")
_PARTS = re.compile(
    r"(?P<before>[^0-9]*?)"
    r"(?P<digits>(?:(?<![^\W\d])[.,])?[0-9](?:[0-9.,' ]*[0-9])?)"  # the dot of "Rs.5" is no mark
    r"(?P<exponent>[eE][+-]?[0-9]+)?"
    r"(?:(?P<bare>[.,])-{0,2})?"  # "12.-" is twelve, and no cents
    r"(?P<after>[^0-9]*)"
)
_GROUPED = re.compile(
    r"[1-9][0-9]{0,2}([.,' ])[0-9]{3}(?:\1[0-9]{3})*|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
)
_AFFIX = re.compile(r"[()+%-]|[^\W\d]*\$|[^\W\d]+\.?|\S")
_SIGNS = {"": 1, "+": 1, "DR": 1, "-": -1, "()": -1, "CR": -1}
# Texts that could be read as amounts, and are far more often codes: 007, R100, 12E3, +4915112345.
_CODE = re.compile(r"\+?0[0-9].*|[A-Za-z]+-?[0-9]+|[0-9]+[Ee][0-9]+|\+[0-9 ]{9,}", re.DOTALL)


class Amount(NamedTuple):
    value: Decimal
    currency: Currency | None = None
    mark: str | None = None  # the decimal mark that this way of writing it proves
    is_percent: bool = False  # "25%" has the value 25
    is_credit: bool = False  # negative as ledgers mark it: by brackets, CR or a minus after it


def read_amount(value: Any, settle: Callable[[], str | None] = lambda: None) -> Amount:
    """Read a number or a text. ``settle`` gives the decimal mark for one like ``1.234``.

    The message of a ``Fault`` goes on from the amount's place, as in "tax is null".
    """
    if isinstance(value, str):
        if clean := _CLEAN.fullmatch(value):
            return Amount(Decimal(value), mark=clean[1])
        return _from_text(value, settle)
    if value is None:
        raise Fault("amount_missing", "is null")
    if isinstance(value, float):
        return Amount(_within_limits(float_digits(value), value))
    if isinstance(value, Decimal):
        return Amount(_within_limits(value, value))
    if isinstance(value, Integral) and not isinstance(value, bool):
        if abs(int(value)) >= 10**MOST_DIGITS:
            raise _beyond_limits(value)
        return Amount(Decimal(int(value)))
    raise _not_an_amount(value)


def is_code(value: Any) -> bool:
    return isinstance(value, str) and bool(_CODE.fullmatch(value.strip()))


def as_decimal(value: Any, what: str) -> Decimal:
    """Check a setting that is a number from zero up, such as a tolerance."""
    try:
        amount = read_amount(value, lambda: ".")
    except Fault:
        amount = None
    if amount is None or amount.value < 0 or amount.is_percent:
        raise ContractError(f"{what} must be a number from 0 up, not {shown(value)}")
    return amount.value


def as_mark(value: str | None, what: str) -> str | None:
    if value not in (None, ".", ","):
        raise ContractError(f"{what} must be '.', ',' or None, not {value!r}")
    return value


def float_digits(value: float) -> Decimal:
    """The digits that were written. The tail of 0.1 + 0.2 is binary noise, and is dropped."""
    written, short = float.__repr__(value), float.__format__(value, ".15g")
    is_noise = len(written) - len(short) >= 4 and abs(float(short) - value) < 1e-8
    return Decimal(short if is_noise else written)


def _from_text(text: str, settle: Callable[[], str | None]) -> Amount:
    if len(text) > _LONGEST:
        limit = f"the limit of {_LONGEST} characters for an amount"
        raise invalid("amount_invalid", text, f"beyond {limit}")
    plain = text.translate(_PLAIN).strip().replace("US $", "US$")
    plain = re.sub(r"(?<=[0-9]) ?/-$", "", plain)  # "Rs. 1,200/-" is no negative
    if not plain:
        raise Fault("amount_missing", "is blank")
    parts = _PARTS.fullmatch(plain)
    affixes = parts and _affixes(parts["before"], parts["after"])
    if not (parts and affixes):
        raise _not_an_amount(text)
    sign, currency, is_percent = affixes
    exponent = parts["exponent"] or ""
    if len(exponent) > 6:
        raise _beyond_limits(text)
    digits = parts["digits"] + (parts["bare"] or "")
    readings = {
        mark: Decimal(number + exponent)
        for mark in ".,"
        if (number := _reading(digits, mark, may_group=not exponent))
    }
    if not readings:
        raise _not_an_amount(text)
    proven = next(iter(readings)) if len(readings) == 1 else None
    mark = proven or ("." if readings["."] == readings[","] else settle())
    if mark is None:
        low, high = sorted(readings.values())
        tail = (
            "and nothing else in the document settles it (the owner can, with decimal='.' or "
            "decimal=',')"
        )
        raise Fault(
            "amount_ambiguous",
            f"is {shown(text)}, which is ambiguous: it may mean {low} or {high}, {tail}",
            "Look at the source, and write the amount as a JSON number or with all its decimals.",
            veiled=f"is ambiguous: its mark may set off decimals or thousands, {tail}",
        )
    value = _within_limits(readings[mark], text).copy_sign(_SIGNS[sign])
    is_credit = sign in ("()", "CR") or "-" in parts["after"]
    return Amount(value, currency, proven, is_percent, is_credit)


def _reading(digits: str, mark: str, *, may_group: bool) -> str | None:
    """The number in Python's notation, if it makes sense with this decimal mark."""
    whole, _, fraction = digits.partition(mark)
    if fraction and not fraction.isdigit():
        return None
    if whole and not whole.isdigit():
        if not (may_group and _GROUPED.fullmatch(whole)):
            return None
        whole = re.sub(r"\D", "", whole)
    return f"{whole or 0}.{fraction}"


def _affixes(before: str, after: str) -> tuple[str, Currency | None, bool] | None:
    """The sign, the currency and whether it is a percentage. None if anything else is there."""
    if ")" in before or "(" in after or "%" in before:
        return None
    sign, currency, is_percent = "", None, False
    for token in _AFFIX.findall(f"{before} {after}"):
        word = token.upper().removesuffix(".")
        if word in ("(", ")", "+", "-", "CR", "DR"):
            sign += word
        elif token == "%" and not is_percent:
            is_percent = True
        else:
            named = currency_of(token)
            currency = named and named & (currency or named)
            if not currency:
                return None
    if sign not in _SIGNS or (is_percent and currency):
        return None
    return sign, currency, is_percent


def _within_limits(number: Decimal, written: Any) -> Decimal:
    if not number.is_finite():
        raise _not_an_amount(written)
    if number.adjusted() >= MOST_DIGITS or int(number.as_tuple().exponent) < -MOST_DIGITS:
        raise _beyond_limits(written)
    return number


def _not_an_amount(value: Any) -> Fault:
    return invalid("amount_invalid", value, "not an amount")


def _beyond_limits(value: Any) -> Fault:
    limit = f"the limit of {MOST_DIGITS} digits on either side of the decimal mark"
    return invalid("amount_invalid", value, f"beyond {limit}")
