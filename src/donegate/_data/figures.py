"""Where one figure of a text ends and the next begins, and what its neighbours make of it."""

from __future__ import annotations

import re
from decimal import Decimal

from donegate._data.amounts import EXACT, Amount, read_amount
from donegate._data.currencies import Currency, currency_of

DASH, THIN = r"\u2010-\u2015\u2212-", r"\u00a0\u2007\u2009\u202f"
_APART = "\x1f"  # stands for a mark that parts two figures, so that every offset stays the same
_NEAR = 16  # characters on either side of a figure that can change its meaning

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
# From where JSON plainly begins, for as long as it goes on. It may be cut short, or amid prose.
_JSON = re.compile(
    rf'(?:\{{(?=\s*")|\[(?=\s*[\["{{])|\[(?<![^\n]\[)(?!\d+(?:,\d{{3}})+\.\d+\]))'
    rf"(?:{_STRING}|[-+.\d,:\[\]{{}}\seE]|true|false|null)*+"
)
_JSON_COMMA = re.compile(rf"({_STRING})|,(?=-?\d)")
# A comma that can be neither a decimal mark nor set off thousands, as in 2,1540.42 and 1,2,3.
_LIST_COMMA = re.compile(
    r",(?=\d)(?:(?<=\.\d,)|(?<=\.\d\d,)|(?<=,\d,)|(?=(?:\d\d?|\d{4,})\.\d|(?:\d|\d{4,}),\d))"
)
_SLASH = re.compile(
    r"((?<!\d)(?:\d\d?/\d\d?/\d\d(?:\d\d)?|\d{4}/\d\d?/\d\d?)(?!\d|\.\d)"  # a date
    r"|(?<![\d.-])(?:\d\d?/(?:19|20)\d\d|(?:19|20)\d\d/\d\d?)(?!\d|[.-]\d)"  # a month
    r"|(?<![\d.,])[1-7]/[2348](?!\d|[.,]\d)"  # a common fraction
    r"|\b[A-Za-z]+-?\d*(?:/\d+)+(?!\d|[.,-]\d))"  # a code
    r"|(?<=\d)/(?=\d)"
)

_MONEY = r"[^\W\d]*\$|[^\W\d_]+\.?|[^\w\s]"
_BEFORE, _AFTER = re.compile(rf"({_MONEY})\s?[{DASH}]?\Z"), re.compile(rf"\s?({_MONEY})")
_CURRENCY = r"(?:[A-Z]{0,3}[^\w\s()\x1f-]|[A-Z]{3})?"
_MINUS = re.compile(rf"(?<![\w-])[{DASH}](?:{_CURRENCY}|(?:[A-Z]{{3}}|[€£$])\s)\Z")
_MAYBE_MINUS = re.compile(rf"(?<!\d)[({DASH}]\s?{_CURRENCY}\s?\Z")
_MAYBE_CREDIT = re.compile(rf"\s?{_CURRENCY}\s?(?i:CR\b|[{DASH}](?!\s?\w))")
_GOES_ON = re.compile(r"[eE][+-]?\d| ?[\u00bc-\u00be\u2150-\u215e]")  # 2e3, 2½
_PERCENT = re.compile(
    r"(?i)\s?(?:[%\uff05\u066a]|(?:per ?cent|pct|pro[cz]ent)\b|por ?cien|pour ?cent)"
)
# By the power of ten that each stands for.
SCALES = {
    3: r"[kK]\b|[\s-](?i:thousand|tsd|tausend)\b",
    4: r"\s?[万萬]",
    5: r"[\s-](?i:lakhs?)\b",
    6: r"MM?\b|[\s-]?(?i:mill?[ijoó]{1,3}[eo]?n\w{0,2}|milh[ãõ]\w+|mio|mln|mn|млн)\b",
    7: r"[\s-](?i:crores?)\b",
    8: r"\s?[億亿]",
    9: r"[\s-]?(?i:billions?|mill?[ij]ard\w{0,2}|mrd|mld|bn|млрд)\b",
    12: r"[\s-]?(?i:trillions?|tr?n)\b",
}
_SCALES_OF_MONEY = {3: r" K\b", 6: r" ?(?:mm?|MM?)\b", 9: r"(?:b| ?B)\b"}  # alone, 4m is a length
_WIDE_GAP = re.compile(r"\A[*_]*(?: *\r?\n *|  |&nbsp;)|\A[*_]+ ")  # of wrapping, or of markup


def lists_apart(text: str) -> str:
    """The text without the commas that part the numbers of a list."""
    text = _JSON.sub(lambda run: _JSON_COMMA.sub(_kept_or_apart, run[0]), text)
    return _LIST_COMMA.sub(_APART, text)


def slashes_apart(text: str) -> str:
    """The text without the slashes that part two figures, as in 120/80."""
    return _SLASH.sub(_kept_or_apart, text) if "/" in text else text


def _kept_or_apart(match: re.Match[str]) -> str:
    return match[1] or _APART


def scale_of(after: str, *, is_money: bool = False) -> tuple[int, str]:
    """The power of ten that a word such as "million" gives a figure, and the text after it."""
    closer = _WIDE_GAP.sub("\n", after)
    for scales in (SCALES, _SCALES_OF_MONEY) if is_money else (SCALES,):
        for power, pattern in scales.items():
            if word := re.match(pattern, closer):
                return power, closer[word.end() :]
    return 0, after


class Figure:
    """A number in a text, with the sign, currency and scale that stand beside it."""

    def __init__(self, number: re.Match[str]) -> None:
        self._digits = number[0]
        self._before = number.string[max(number.start() - _NEAR, 0) : number.start()]
        after = number.string[number.end() : number.end() + _NEAR]
        beside = _BEFORE.search(self._before), re.match(r"[mb] ([A-Z]{3})\b", after)  # 4.2m USD
        self._power, self._after = scale_of(after, is_money=bool(_currencies(*beside)))

    @property
    def is_data(self) -> bool:
        """Whether a program wrote it, so that its decimal mark is a point."""
        return bool(re.search(rf'(?:":\s?|{_APART})-?\Z', self._before)) and "," not in self._digits

    def can_be(self, wanted: Amount) -> bool:
        """Whether it is a whole number of the text, in the unit of ``wanted``."""
        if _GOES_ON.match(self._after) or (self._digits.isdigit() and self._is_part_of_a_code()):
            return False
        is_rate = bool(_PERCENT.match(self._after))
        if wanted.is_percent:
            return is_rate
        if not wanted.currency:
            return True
        named = _currencies(_BEFORE.search(self._before), _AFTER.match(self._after))
        if named:
            return not is_rate and any(one & wanted.currency for one in named)
        # A table may name its currency only once, but "412 patients" is a count.
        noun = re.match(r" ([a-z]{3,})", self._after) if self._digits.isdigit() else None
        return not is_rate and not (noun and not currency_of(noun[1]))

    def values(self, mark: str | None) -> list[Decimal]:
        """What it may be worth by this decimal mark. Raises ``Fault`` if it is no amount."""
        size = read_amount(self._digits, lambda: mark).value.scaleb(self._power, EXACT)
        if _MINUS.search(self._before) or re.match(rf"[{DASH}](?![\w-])", self._after):
            return [size.copy_negate()]
        # Brackets and dashes have other uses, and a credit's size is a value too.
        if _MAYBE_MINUS.search(self._before) or _MAYBE_CREDIT.match(self._after):
            return [size, size.copy_negate()]
        return [size]

    def _is_part_of_a_code(self) -> bool:
        """As 25 is in 2026-03-25, and 104 in R-104. ``EUR104`` and ``2x104`` hold an amount."""
        if re.search(r"\d[/:-]\Z", self._before) or re.match(r"[/:-]\d", self._after):
            return True
        word = re.search(r"([A-Za-z]+)-?\Z", self._before)
        if word is None or word[1] == "x":
            return False
        return len(word[1]) == 1 or not currency_of(word[1])


def _currencies(*words: re.Match[str] | None) -> list[Currency]:
    found = (currency_of(word[1]) for word in words if word and not word[1].islower())
    return [currency for currency in found if currency]
