"""Where one figure of a text ends and the next begins, and what its neighbours make of it."""

from __future__ import annotations

import re
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

from donegate._data.amounts import EXACT, Amount, read_amount
from donegate._data.currencies import Currency, currency_of
from donegate._data.faults import Fault

DASH, THIN = r"\u2010-\u2015\u2212-", r"\u00a0\u2007\u2009\u202f"
_APART = "\x1f"  # stands for a mark that parts two figures, so that every offset stays the same
NEAR = 60  # characters on either side of a figure that can change its meaning
NUMBER = rf"\d+(?:[.,'\u2019\u066b\u066c\uff0c\uff0e]\d+|[{THIN}]\d{{3}}(?!\d))*"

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
_BEFORE = re.compile(rf"(?:\b([A-Z]{{3}}) (?=\$))?({_MONEY})\s?[{DASH}]?\Z")
_AFTER = re.compile(rf"\s?({_MONEY})")
_CURRENCY = r"(?:[A-Z]{0,3}[^\w\s()\x1f-]|[A-Z]{3})?"
_MINUS = re.compile(
    rf"(?<![\w%-])(?<!\+/)(?<!\d[€£$])(?<!\d [€£$])[{DASH}](?:{_CURRENCY}|(?:[A-Z]{{3}}|[€£$])\s)\Z"
)
_MINUS_AFTER = re.compile(rf"[{DASH}](?![\w€£$¥₹-])")
_MAYBE_MINUS = re.compile(rf"(?:(?<![\d%])[({DASH}]|(?i:minus|negative))\s?{_CURRENCY}\s?\Z")
_MAYBE_CREDIT = re.compile(rf"\s?{_CURRENCY}\s?(?i:CR\b|[{DASH}](?!\s?{_CURRENCY}\w))")
_PERCENT = re.compile(
    r"(?i)[\s-]?(?:[%\uff05\u066a]|(?:per ?cent|pct|pro[cz]ent)\b|por ?cien|pour ?cent)"
)
# What is counted or measured. The fillers follow amounts of money just as well.
_FILLERS = "an?|and|as|at|by|due|each|for|from|gross|in|is|incl|excl|net|of|on|or|per|plus|to|was"
_COUNTED = re.compile(rf" ?(?!(?:{_FILLERS})\b)[a-z¢‰°]")

# By the power of ten that each stands for.
SCALES = {
    3: r"[kK]\b|[\s-]?(?i:thousands?|tsd|tausend|tusen|tusind|duizend|mila|tys|тыс\w*)\b|\s?千",
    4: r"\s?[万萬만]",
    5: r"[\s-]?(?i:lakhs?|lacs?)\b",
    6: r"MM?\b| M(?= [a-z]{3,}s\b)| Mill\.|[\s-]?(?i:mill?[ijoóy]{1,3}[eo]?n\w{0,2}|milh[ãõ]\w+"
    r"|mio|mln|mn|juta|млн|миллион\w*)\b",
    7: r"[\s-]?(?i:crores?)\b",
    8: r"\s?[億亿억]",
    9: r"B\b| B(?= [a-z]{3,}s\b)|[\s-]?(?i:billions?|mill?[ijy]ar\w{0,3}"
    r"|mrd|mld|bl?n|млрд|миллиард\w*)\b",
    12: r"T\b|[\s-]?(?i:trillions?|t[rl]?n|трлн)\b",
}
_SCALES_OF_MONEY = {  # alone, 4m is a length and 4t a weight
    3: r" (?:[kK]|thou)\b",
    6: r" ?(?:mm?|MM?|[mM]ill?)\b",
    9: r"(?: ?[bB]| ?[bB]il)\b",
    12: r"t\b| ?[tT]ril\b",
}
# Beside an amount with cents these mark a credit, or a line that is taxed.
_SCALES_OF_ROUND_MONEY = {5: r" ?L\b", 7: r" ?[Cc]r\b", 12: r" [tT]\b"}
_PREFIXES = {"k": 3, "K": 3, "T": 3, "m": 6, "M": 6, "Md": 9, "Mds": 9, "B": 9}  # of MEUR or k€
_PREFIXED = rf"({'|'.join(_PREFIXES)})(?:[€£$]|(?:EUR|USD|GBP|CHF|SEK|NOK|DKK|CZK|PLN|CAD|kr)\b)"
# Between a figure and its scale: wrapping, markup, "4+ million" and "4 USD million".
_GAP = re.compile(r"\A(?:[*_]*(?: *\r?\n *|  +|&nbsp;)|[*_+]+ |-plus | \(| [A-Z]{3} )")
# The figure is worth something else than its digits, and it is not known what.
_GOES_ON = re.compile(
    r"[eE][+-]?\d| ?[\u00bc-\u00be\u2150-\u215e]| ?[x\u00d7] ?10[\^²³⁴-⁹⁻]|\s?[百万萬億亿兆조]"
    r"|[\s-]?(?:Bio\.|(?:mil|mille|bil|tril|(?i:hundred|(?:b|tr|quadr)ill?i?[oó]n\w*))\b)"
)

_WORD_LINK = (
    r",?\s+(?:(?:up )?to|and|or|through|vs\.?|versus|bis|und|oder|à|et|ou|a|y|tot|till|до)\s+"
    r"(?:(?:about|around|nearly|over)\s+)?"
)
_MARGIN = r"\s?(?:±|\+/?-)\s?"
_LOOSE_LINK = rf"\s[~{DASH}]|[~{DASH}]\s"  # mostly a sign, unless a scale follows
_LINK = (
    rf"(?P<link>{_MARGIN}|\s[~{DASH}]\s+|--|[~{DASH}]|{_WORD_LINK}|{_LOOSE_LINK})"
    rf"(?:[A-Z]{{3}} |{_CURRENCY})"
)
_TO_HIGH = re.compile(rf"(?:(?:, |{_WORD_LINK}){_CURRENCY}{NUMBER})*{_LINK}(?P<high>{NUMBER})")
_FROM_LOW = re.compile(rf"(?P<low>{NUMBER}){_LINK}\Z")
_YEAR = r"(?:19|20)\d\d"
# With a hyphen and no unit, these are ranges, and such as 555-1234 are codes.
_BARE_RANGE = re.compile(
    rf"\d\d?-\d\d?(?!\d)|\d{{1,3}}-\d{{3}} ?[a-z]|\d+00-\d+00\b|{_YEAR}-{_YEAR}\b"
)
_STEEPEST_FALL = 20  # "from 9 to 1.2 million" falls, but "from 900 to 1.2 million" rises


def lists_apart(text: str) -> str:
    """The text without the commas that part the numbers of a list."""
    text = _JSON.sub(lambda run: _JSON_COMMA.sub(_kept_or_apart, run[0]), text)
    return _LIST_COMMA.sub(_APART, text)


def slashes_apart(text: str) -> str:
    """The text without the slashes that part two figures, as in 120/80."""
    return _SLASH.sub(_kept_or_apart, text) if "/" in text else text


def _kept_or_apart(match: re.Match[str]) -> str:
    return match[1] or _APART


def scale_of(after: str, *, is_money: bool = False, has_cents: bool = False) -> tuple[int, str]:
    """The power of ten that a word such as "million" gives a figure, and the text after it."""
    after = re.sub(f"[{THIN}]", " ", after)
    if prefixed := re.match(rf"\s?{_PREFIXED}", after):
        return _PREFIXES[prefixed[1]], after[prefixed.end(1) :]
    is_taxed = has_cents and not is_money and re.match(r"T(?! [a-z])", after)  # a line's mark
    if is_taxed or re.match(r" [A-Z][-&][A-Za-z]", after):  # $9 T-shirt
        return 0, after
    tables = [SCALES]
    if is_money:
        tables += [_SCALES_OF_MONEY] if has_cents else [_SCALES_OF_MONEY, _SCALES_OF_ROUND_MONEY]
    closer = _GAP.sub("\n", after)
    for table in tables:
        for power, pattern in table.items():
            if word := re.match(pattern, closer):
                end = re.match(r"\s?(?:Tsd|Mio|Mrd|mln|mld)\.", closer) or word
                return power, closer[end.end() :]
    return 0, after


class _Range(NamedTuple):
    """Figures that share the currency before them and the unit after them: $4-5 million."""

    before: str
    low: str
    link: str
    high: str
    after: str

    @classmethod
    def around(cls, before: str, digits: str, after: str) -> _Range | None:
        found = []
        if to := _TO_HIGH.match(after):
            found.append(cls(before, digits, to["link"], to["high"], after[to.end() :]))
        if since := _FROM_LOW.search(before):
            found.append(cls(before[: since.start()], since["low"], since["link"], digits, after))
        return next(filter(cls._is_meant, found), None)

    def _is_meant(self) -> bool:
        """Or else the figures only stand side by side, as in a code or a subtraction."""
        is_money, is_rate = bool(_currency_before(self.before)), bool(_PERCENT.match(self.after))
        starts_with_year = re.fullmatch(_YEAR, self.low) and not re.fullmatch(_YEAR, self.high)
        if (is_money and is_rate) or (starts_with_year and not is_money):
            return False
        if re.fullmatch(_MARGIN, self.link):
            return True
        if re.fullmatch(_WORD_LINK, self.link):
            return _size(self.low) < _STEEPEST_FALL * _size(self.high)
        if re.fullmatch(_LOOSE_LINK, self.link) and not scale_of(self.after, is_money=is_money)[0]:
            return False
        is_longer = re.search(r"\w[/:-]\Z", self.before) or re.match(r"[/:-]\d", self.after)
        is_padded = re.match(r"0\d", self.low) or re.match(r"0\d", self.high)
        if is_longer or is_padded or _size(self.low) >= _size(self.high):
            return False
        has_unit = is_money or is_rate or scale_of(self.after)[0] or _currency_after(self.after)
        return bool(has_unit or self.link != "-" or _BARE_RANGE.match("".join(self[1:])))


class Figure:
    """A number in a text, with its sign, and the currency and scale that it has or shares."""

    def __init__(self, number: re.Match[str]) -> None:
        self._digits = number[0]
        self._before = number.string[max(number.start() - NEAR, 0) : number.start()]
        self._after = number.string[number.end() : number.end() + NEAR]
        self._range = _Range.around(self._before, self._digits, self._after)
        lead, unit = self._before, self._after
        if self._range:
            lead, unit = lead if _currency_before(lead) else self._range.before, self._range.after
        if prefixed := re.search(rf"\b{_PREFIXED} \Z", lead):
            unit = prefixed[0] + unit  # MSEK 42 is 42 MSEK
        self._currency = _currency_before(lead)
        is_money = self._currency or _currency_after(re.sub(r"\A(?:mm?|[bT]) ", "", unit))
        self._has_cents = bool(re.search(r"[.,]\d\d\Z", self._digits))
        self._power, self._unit = scale_of(unit, is_money=bool(is_money), has_cents=self._has_cents)

    @property
    def is_data(self) -> bool:
        """Whether a program wrote it, so that its decimal mark is a point."""
        return bool(re.search(rf'(?:":\s?|{_APART})-?\Z', self._before)) and "," not in self._digits

    @property
    def is_scaled(self) -> bool:
        return bool(self._power or self._has_unknown_scale()) and not self._is_part_of_a_code()

    @property
    def has_minus(self) -> bool:
        return bool(_MINUS.search(self._before))

    def can_be(self, wanted: Amount) -> bool:
        """Whether it is a whole number of the text, in the unit of ``wanted``."""
        if self._has_unknown_scale() or self._is_part_of_a_code():
            return False
        if _PERCENT.match(self._unit):
            return not wanted.currency
        if not wanted.currency:
            return not wanted.is_percent
        before, after = self._currency, _currency_after(self._unit)
        # A table may name its currency only once, but "412 patients" is a count.
        is_count = _COUNTED.match(self._unit) and not (after or self._has_cents)
        if is_count and not _currency_before(self._before):
            return False
        # "$5 CAD" is in one currency. In "€5 $6", one of the two is the neighbour's.
        named = (before & after) or (before | after)
        return not named or bool(named & wanted.currency)

    def values(self, mark: str | None) -> list[Decimal]:
        """What it may be worth by this decimal mark. Raises ``Fault`` if it is no amount."""
        size = read_amount(self._digits, lambda: mark).value.scaleb(self._power, EXACT)
        after = self._after if self._range else self._unit
        if self.has_minus or _MINUS_AFTER.match(after):
            return [size.copy_negate()]
        # Brackets and dashes have other uses, and a credit's size is a value too.
        shares_a_unit = self._range and (self._power or _PERCENT.match(self._unit))
        if not shares_a_unit and (_MAYBE_MINUS.search(self._before) or _MAYBE_CREDIT.match(after)):
            return [size, size.copy_negate()]
        return [size]

    def _has_unknown_scale(self) -> bool:
        has_letter = self._currency and not self._has_cents and re.match(r"[A-Z]\b", self._unit)
        return bool(has_letter or _GOES_ON.match(self._unit))

    def _is_part_of_a_code(self) -> bool:
        """As 25 is in 2026-03-25, and 104 in R-104. ``EUR104`` and ``2x104`` hold an amount."""
        if not self._digits.isdigit():
            return False
        is_joined = re.search(r"\d[/:-]\Z", self._before) or re.match(r"[/:-]\d", self._after)
        if is_joined and not (self._range and self._range.link == "-"):
            return True
        word = re.search(r"([A-Za-z]+)-?\Z", self._before)
        if word is None or word[1] == "x":
            return False
        return len(word[1]) == 1 or not currency_of(word[1])


def _size(digits: str) -> Decimal:
    """Near enough to compare the ends of a range."""
    with suppress(Fault):
        return read_amount(digits, lambda: ".").value
    return Decimal(0)


def _currency_before(before: str) -> Currency:
    """What the sign or code at the end of a text may mean; empty if there is none."""
    code, sign = found.groups("") if (found := _BEFORE.search(before)) else ("", "")
    return (_currency(code) & _currency(sign)) or _currency(sign)


def _currency_after(after: str) -> Currency:
    return _currency(found[1] if (found := _AFTER.match(after)) else "")


def _currency(word: str) -> Currency:
    """In small letters, many codes are ordinary words: all, try, top."""
    word = word.rstrip(".")
    is_ordinary = (
        word.islower() and len(word) <= 3 and word not in ("eur", "usd", "gbp", "kr", "zł")
    )
    return (not is_ordinary and currency_of(word)) or frozenset()
