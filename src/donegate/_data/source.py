"""Where an amount, a date or a text stands in a source, in any spelling that documents use."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime, time
from functools import cached_property
from itertools import accumulate, chain, product
from typing import TypeAlias

from donegate._common.errors import MissingExtra
from donegate._data.amounts import EXACT, Amount, read_amount
from donegate._data.currencies import currency_of
from donegate._data.dates import MOMENT, day_comes_first, read_moment, readings
from donegate._data.faults import Fault
from donegate._data.pages import Pages, digits, letters

Value: TypeAlias = Amount | date | time | str

_SAMPLE = 100_000  # characters that show how a source writes its numbers and dates
_DASH, _THIN = r"\u2010-\u2015\u2212-", r"\u00a0\u2007\u2009\u202f"
_NUMBER = rf"\d+(?:[.,'\u2019\u066b\u066c\uff0c\uff0e]\d+|[{_THIN}]\d{{3}}(?!\d))*"
_TIGHT = re.compile(rf"(?:\.(?<![\w.]\.))?{_NUMBER}")
_SPACED = re.compile(
    rf"[1-9](?<!\w.)(?<!\w[/-].)\d{{0,2}}(?: \d{{3}}(?!\d))+(?:[.,]\d+)?|{_TIGHT.pattern}"
)
_MARK = re.compile(r"([.,])(?:\d\d(?<!\.\d\d\.\d\d)(?![.,]?\d|\.)|(?<=\d.)-(?![\w-]))")
_MONEY = r"[^\W\d]*\$|[^\W\d_]+\.?|[^\w\s]"
_BEFORE, _AFTER = re.compile(rf"({_MONEY})\s?[{_DASH}]?$"), re.compile(rf"\s?({_MONEY})")
_CURRENCY = r"(?:[A-Z]{0,3}[^\w\s()-]|[A-Z]{3})?"
_MINUS = re.compile(rf"(?<![\w-])[{_DASH}](?:{_CURRENCY}|(?:[A-Z]{{3}}|[€£$])\s)$")
_MAYBE_MINUS = re.compile(rf"(?<!\d)[({_DASH}]\s?{_CURRENCY}\s?$")
_MAYBE_CREDIT = re.compile(rf"\s?{_CURRENCY}\s?(?i:CR\b|[{_DASH}](?!\s?\w))")
_WORD = r"[^\W_\u0e00-\u0eff\u2e80-\uffff]"  # of a script that puts spaces between words
# What changes a text's meaning: letters, digits, symbols, a minus, and a number's only mark.
_MEANT = re.compile(
    r"(?<=\d)(?<![.,]\d\d\d)(?<![.,]\d\d)[.,](?=\d+(?![.,]?\d))|(?<![^\s(])-(?=\d)|[^\W_]+|[%$€£¥<>=+≤≥]"
)


class Source:
    def __init__(self, text: str, decimal: str | None, dayfirst: bool | None) -> None:
        self.text = text
        self._decimal, self._dayfirst = decimal, dayfirst

    @cached_property
    def mark(self) -> str | None:
        """The decimal mark, if the source's amounts show one and only one."""
        marks = set(_MARK.findall(self.text[:_SAMPLE]))
        return self._decimal or (marks.pop() if len(marks) == 1 else None)

    @cached_property
    def dayfirst(self) -> bool | None:
        return day_comes_first([self.text[:_SAMPLE]]) if self._dayfirst is None else self._dayfirst

    @cached_property
    def _numbers(self) -> list[re.Pattern[str]]:
        """``2 617,25`` is one number. It may be two where thousands are not set off by spaces."""
        other = rf"\d[\d.'\u2019{_THIN}]\d{{3}},\d\d\b"
        is_two = self.mark == "." or re.search(other, self.text[:_SAMPLE])
        return [_SPACED, _TIGHT] if is_two else [_SPACED]

    def find(self, values: Iterable[Value]) -> dict[Value, range | Fault]:
        """A place for each value that is there; a ``Fault`` if it is only one of two readings."""
        found: dict[Value, range | Fault] = {}
        pages, wanted = Pages(self.text), dict.fromkeys(values)
        texts = {value: [letters(value)] for value in wanted if isinstance(value, str)}
        figures = {value: _needles(value) for value in wanted if not isinstance(value, str)}
        for search, needles in ((pages.with_digits, figures), (pages.with_letters, texts)):
            waiting: defaultdict[bytes, list[Value]] = defaultdict(list)
            for value, forms in needles.items():
                for needle in filter(None, forms):
                    waiting[needle].append(value)
            for needle, place in search(waiting) if waiting else ():
                for value in list(waiting[needle]):
                    if (seen := self._look(value, needle, place)) is not None:
                        found[value] = seen
                    if isinstance(seen, range):
                        for form in needles[value]:  # type: ignore[index]
                            waiting[form].remove(value)
                            if not waiting[form]:
                                del waiting[form]
        # A text of signs alone, such as a currency's, has no letters to search for.
        signs = (value for value, (needle,) in texts.items() if not needle and value in self.text)
        return found | {s: range(at := self.text.index(s), at + len(s)) for s in signs}

    def _look(self, value: Value, needle: bytes, place: range) -> range | Fault | None:
        if isinstance(value, str):
            return place if self._is_text(value, place) else None
        doubt = None
        patterns = self._numbers if isinstance(value, Amount) else [MOMENT]
        around = max(place.start - 60, 0), place.stop + 260
        ending = needle.split()[-1][-1:].decode()
        for match in chain.from_iterable(p.finditer(self.text, *around) for p in patterns):
            is_whole = match.start() < place.stop and match.end() > place.start
            if is_whole and (ending in match[0] or not match[0].isascii()):
                try:
                    if needle in digits(match[0]) + b" " and self._is_figure(value, match):
                        return range(*match.span())
                except Fault as fault:
                    doubt = fault
        return doubt

    def _is_figure(self, value: Amount | date | time, match: re.Match[str]) -> bool:
        if isinstance(value, Amount):
            return self._is_amount(value, match)
        part = "time" if isinstance(value, time) else "date" if type(value) is date else 0
        text = match[part] or match[0]
        return value in readings(text) and value == read_moment(text, lambda: self.dayfirst)

    def _is_amount(self, wanted: Amount, match: re.Match[str]) -> bool:
        start, end = match.span()
        before, after = self.text[max(start - 12, 0) : start], self.text[end : end + 12]
        beside = [m[1] for m in (_BEFORE.search(before), _AFTER.match(after)) if m]
        is_cut = re.match(r"[eE][+-]?\d| ?[\u00bc-\u00be\u2150-\u215e]", after)  # 2e3, 2½
        if is_cut or (match[0].isdigit() and _is_part_of_a_code(before, after)):
            return False
        if _MINUS.search(before) or re.match(rf"[{_DASH}](?![\w-])", after):
            signs = [-1]
        else:  # brackets and dashes have other uses, and a credit's size is a value too
            signs = [1, -1] if _MAYBE_MINUS.search(before) or _MAYBE_CREDIT.match(after) else [1]
        named = [c for word in beside if (c := currency_of(word)) and not word.islower()]
        if wanted.currency and named and not any(c & wanted.currency for c in named):
            return False
        is_rate = after.lstrip().startswith("%")
        if (wanted.currency and is_rate) or (wanted.is_percent and named and not is_rate):
            return False

        def fits(mark: str | None) -> bool:
            size = read_amount(match[0], lambda: mark).value
            return any(size.copy_sign(sign) == wanted.value for sign in signs)

        try:
            is_possible = fits(".") or fits(",")
        except Fault:  # no number at all, as a version or a date
            return False
        return is_possible and fits(self.mark) and not self._is_a_day(match)

    def _is_a_day(self, number: re.Match[str]) -> bool:
        """As 9 is in "Jan 9, 2015"."""
        start, end = number.span()
        near = MOMENT.finditer(self.text, max(start - 20, 0), end + 30) if end - start < 3 else ()
        with suppress(MissingExtra):
            return any(m.start() <= start < m.end("date") and readings(m["date"]) for m in near)
        return False

    def _is_text(self, value: str, place: range) -> bool:
        """Whether it stands there whole, with the same numbers."""
        start, end = place.start, place.stop
        before, after = self.text[max(start - 3, 0) : start], self.text[end : end + 3]
        text = self.text[start:end]
        for outside, inside in ((before[::-1], text[::-1]), (after, text)):
            if re.match(_WORD * 2, inside[-1] + outside):
                return False
            # A code goes on, as in R-104-B or a number in groups.
            spaces = " " if re.search(r"\d \d+$", inside) else _THIN
            if inside[-1].isdigit() and re.match(rf"[.,'{spaces}]\d|[/-]{_WORD}", outside):
                return False
            if "@" in value and re.match(r"[._+-][a-z\d]", outside):  # an address goes on
                return False
        if " " not in value and re.search(r"\d", value) and re.search(rf"{_WORD}-$", before):
            return False
        ours, theirs = _breaks(value), _breaks(text)
        return (ours <= theirs or theirs <= ours) and _meaning(value) in _meaning(
            before + text + after
        )


def _is_part_of_a_code(before: str, after: str) -> bool:
    """As 25 is in 2026-03-25, and 104 in R-104. ``EUR104`` and ``2x104`` hold an amount."""
    word = re.search(r"([A-Za-z]+)-?$", before)
    is_money = word and (word[1] == "x" or (len(word[1]) > 1 and currency_of(word[1])))
    return bool(
        re.search(r"\d[/:-]$", before) or re.match(r"[/:-]\d", after) or (word and not is_money)
    )


def _meaning(text: str) -> str:
    plain = unicodedata.normalize("NFKC", text).casefold().replace("\u2212", "-")
    return "".join(_MEANT.findall(plain))


def _breaks(text: str) -> set[int]:
    """After how many digits one number ends and the next begins: 12-3 is not 1-23."""
    return set(accumulate(map(len, re.findall(r"\d+", text))))


def _needles(value: Amount | date | time) -> set[bytes]:
    """What ``digits`` makes of the value's spellings."""
    forms: Iterable[str]
    if isinstance(value, Amount):
        whole, _, fraction = f"{value.value.copy_abs().normalize(EXACT):,f}".partition(".")
        wholes = {
            whole.replace(",", ""),
            whole.replace(",", " "),
            whole.replace(",", "").lstrip("0"),
        }
        forms = (
            w + fraction.ljust(places, "0") for w in wholes for places in (0, 1, 2, 3, 4, 5, 6)
        )
    elif isinstance(value, time):
        hours = {str(value.hour), f"{value.hour:02}", *_padded(value.hour % 12 or 12)}
        forms = hours if value.minute == 0 else (f"{hour} {value.minute:02}" for hour in hours)
    else:
        forms = _date_forms(value.date() if isinstance(value, datetime) else value)
    return {f" {form} ".encode() for form in forms if form}


def _date_forms(day: date) -> Iterator[str]:
    years = str(day.year), f"{day:%y}"
    for d, m, y, gap in product(_padded(day.day), _padded(day.month), years, ("", " ")):
        yield from map(gap.join, [(d, m, y), (m, d, y), (years[0], m, d), (d, y), (years[0], d)])


def _padded(number: int) -> set[str]:
    return {str(number), f"{number:02}"}
