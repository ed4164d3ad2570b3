"""Where an amount, a date or a text stands in a source, in any spelling that documents use."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from functools import cached_property
from itertools import accumulate, chain, pairwise, product
from typing import TypeAlias

import attrs

from donegate._common.errors import MissingExtra
from donegate._data.amounts import EXACT, Amount
from donegate._data.dates import MOMENT, day_comes_first, read_moment, readings
from donegate._data.faults import Fault
from donegate._data.figures import NEAR, NUMBER, SCALES, THIN, Figure, lists_apart, slashes_apart
from donegate._data.pages import Pages, digits, letters

Value: TypeAlias = Amount | date | time | str

_SAMPLE = 100_000  # characters that show how a source writes its numbers and dates
_TIGHT = re.compile(rf"(?:\.(?<![\w.]\.))?{NUMBER}")
_SPACED = re.compile(
    rf"[1-9](?<!\w.)(?<!\w[/-].)\d{{0,2}}(?: \d{{3}}(?!\d))+(?:[.,]\d+)?|{_TIGHT.pattern}"
)
_MARK = re.compile(r"([.,])(?:\d\d(?<!\.\d\d\.\d\d)(?![.,]?\d|\.)|(?<=\d.)-(?![\w-]))")
_WORD = r"[^\W_\u0e00-\u0eff\u2e80-\uffff]"  # of a script that puts spaces between words
# What changes a text's meaning: letters, digits, symbols, a minus, and a number's only mark.
_MEANT = re.compile(
    r"(?<=\d)(?<![.,]\d\d\d)(?<![.,]\d\d)[.,](?=\d+(?![.,]?\d))|(?<![^\s(])-(?=\d)|[^\W_]+|[%$€£¥<>=+≤≥]"
)

# Where a sentence ends, or a denial stands alone. No quotation may add or drop such a stop.
_SENTENCE = (
    r"(?![A-Z]{1,4}-?\d)\W{0,3}[^\W\d]"  # No. A-17 is a number
    rf"|\W?{NUMBER}%? [a-z]"
)
_STOP = re.compile(
    r"""(?:[!?;.\u2026]|(?i:(?<=\bno)|(?<=\bnot))(?:[,:]| [|\u2013\u2014-]|\n(?=\n+[A-Z])))"""
    rf"""["'\u201d\u2019)]*\s+(?={_SENTENCE})"""
    r"|(?<=\bNo)[\t\n](?=[A-Z][a-z])"  # the answer in a form, and the next question
    r"|[\u3002\uff01\uff1f]|(?<=[^\W\d][a-z])[.!?](?=[A-Z][a-z])"  # a PDF may lose the space
)
_ABBREVIATION = re.compile(
    r"(?i)(?:\b(?:\w|[b-df-hj-np-tv-xz]+|inc|co|corp|prof|ave|dept|etc|ing|dipl|approx|ca|max|min"
    r"|in[ck]l|excl|art|fig|vol|sec|ref|pos|tel|jan|feb|mar|apr|aug|sept?|oct|nov|dec)|str)\.\Z"
    r"|(?-i:\b(?:[A-Z]\w+|item|order|invoice) )no\.\Z"  # "Item No. 5 was sent"
)
_PAUSE = re.compile(r"[.!?;:,|\n\u2026\u3002\uff01\uff1f]")


@attrs.define(eq=False, slots=False)
class Source:
    text: str
    _decimal: str | None
    _dayfirst: bool | None
    _is_literal: bool = False  # a text must stand there as it is, but for its case and spacing

    @cached_property
    def _pages(self) -> Pages:
        return Pages(self.text)

    @cached_property
    def _figures(self) -> str:
        return lists_apart(self.text)

    @cached_property
    def _figure_pages(self) -> Pages:
        return self._pages if self._figures == self.text else Pages(self._figures)

    @cached_property
    def mark(self) -> str | None:
        """The decimal mark, if the source's amounts show one and only one."""
        marks = set(_MARK.findall(self._figures[:_SAMPLE]))
        return self._decimal or (marks.pop() if len(marks) == 1 else None)

    @cached_property
    def dayfirst(self) -> bool | None:
        return day_comes_first([self.text[:_SAMPLE]]) if self._dayfirst is None else self._dayfirst

    @cached_property
    def _numbers(self) -> list[re.Pattern[str]]:
        """``2 617,25`` is one number. It may be two where thousands are not set off by spaces."""
        other = rf"\d[\d.'\u2019{THIN}]\d{{3}},\d\d\b"
        is_two = self.mark == "." or re.search(other, self.text[:_SAMPLE])
        return [_SPACED, _TIGHT] if is_two else [_SPACED]

    def find(self, values: Iterable[Value]) -> dict[Value, range | Fault]:
        """A place for each value that is there; a ``Fault`` if it is only one of two readings."""
        found: dict[Value, range | Fault] = {}
        wanted = dict.fromkeys(values)
        texts = {value: [letters(value)] for value in wanted if isinstance(value, str)}
        figures = {value: _needles(value) for value in wanted if not isinstance(value, str)}
        searches = (self._figure_pages.with_digits, figures), (self._pages.with_letters, texts)
        for search, needles in searches:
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
        offset = max(place.start - NEAR, 0)
        near = slashes_apart(self._figures[offset : place.stop + 260])
        ending = needle.split()[-1][-1:].decode()
        for match in chain.from_iterable(p.finditer(near) for p in patterns):
            span = range(offset + match.start(), offset + match.end())
            is_whole = span.start < place.stop and span.stop > place.start
            if is_whole and (ending in match[0] or not match[0].isascii()):
                try:
                    if needle in digits(match[0]) + b" " and self._is_figure(value, match):
                        return span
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
        figure = Figure(match)
        try:
            is_possible = any(wanted.value in figure.values(mark) for mark in ".,")
        except Fault:  # no number at all, as a version or a date
            return False
        if not (is_possible and figure.can_be(wanted)) or _is_a_day(match):
            return False
        return wanted.value in figure.values("." if figure.is_data else self.mark)

    def _is_text(self, value: str, place: range) -> bool:
        """Whether it stands there whole, with the same numbers and in the same sentences."""
        offset = max(place.start - NEAR, 0)
        near = self.text[offset : place.stop + NEAR]
        start, end = place.start - offset, place.stop - offset
        text, apart = near[start:end], slashes_apart(near)
        is_literal = self._is_literal or "@" in value
        if _goes_on(value, apart[:start], text, apart[end:], is_literal=is_literal):
            return False
        if _cuts_a_figure(value, apart, range(start, end)):
            return False
        if is_literal and not _is_a_long_number(value):
            return _spelling(value) in _spelling(near[max(start - 20, 0) : end + 20])
        ours, theirs = _breaks(value), _breaks(text)
        if not (ours <= theirs or theirs <= ours) or _is_spliced(value, text):
            return False
        return _meaning(value) in _meaning(near[max(start - 3, 0) : end + 3])


def _is_a_day(number: re.Match[str]) -> bool:
    """As 9 is in "Jan 9, 2015"."""
    start, end = number.span()
    near = MOMENT.finditer(number.string, max(start - 20, 0), end + 30) if end - start < 3 else ()
    with suppress(MissingExtra):
        return any(m.start() <= start < m.end("date") and readings(m["date"]) for m in near)
    return False


def _goes_on(value: str, before: str, text: str, after: str, *, is_literal: bool) -> bool:
    """Whether ``text`` is only a part of a word, a code, an address or a figure."""
    for outside, inside in ((before[::-1], text[::-1]), (after, text)):
        if re.match(_WORD * 2, inside[-1] + outside):
            return True
        # A code goes on, as in R-104-B or a number in groups.
        spaces = " " if re.search(r"\d \d+$", inside) else THIN
        if inside[-1].isdigit() and re.match(rf"[.,'{spaces}]\d|[/-]{_WORD}", outside):
            return True
        if is_literal and re.match(r"[@._+-][a-z\d]", outside):  # an address goes on
            return True
    is_code = " " not in value and re.search(r"\d", value)
    return bool(is_code and re.search(rf"{_WORD}-\Z", before))


def _cuts_a_figure(value: str, near: str, quoted: range) -> bool:
    """Whether a quotation leaves out the minus of its first figure, or the scale of its last."""
    is_signed = re.match(r"\D*[-\u2010-\u2015\u2212]", value)
    for number in _TIGHT.finditer(near):
        if number.start() == quoted.start and Figure(number).has_minus and not is_signed:
            return True
        if number.end() == quoted.stop and Figure(number).is_scaled:
            return True
    return False


def _is_a_long_number(value: str) -> bool:
    """Such as a telephone's or an account's, which each writer groups in another way."""
    return bool(re.fullmatch(r"(?i)\+?[\d ().-]{7,}|[A-Z]{2}\d\d[A-Z\d ]{10,}", value))


def _spelling(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _is_spliced(value: str, text: str) -> bool:
    """Whether a sentence of the one ends where the other goes on without any pause."""
    for one, other in ((value, text), (text, value)):
        ends = [stop.start() + 1 for stop in _STOP.finditer(one)]
        stops = [end for end in ends if not _ABBREVIATION.search(one[max(end - 20, 0) : end])]
        pauses = [0, len(other), *(pause.end() for pause in _PAUSE.finditer(other))]
        if stops and not _in_letters(one, stops) <= _in_letters(other, sorted(pauses)):
            return True
    return False


def _in_letters(text: str, offsets: list[int]) -> set[int]:
    """How many letters lie before each offset. That is the same in every spelling."""
    return set(accumulate(len(letters(text[a:b])) for a, b in pairwise([0, *offsets])))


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
        forms = _amount_forms(value.value.copy_abs())
    elif isinstance(value, time):
        hours = {str(value.hour), f"{value.hour:02}", *_padded(value.hour % 12 or 12)}
        forms = hours if value.minute == 0 else (f"{hour} {value.minute:02}" for hour in hours)
    else:
        forms = _date_forms(value.date() if isinstance(value, datetime) else value)
    return {f" {form} ".encode() for form in forms if form}


def _amount_forms(size: Decimal) -> Iterator[str]:
    for power in (0, *SCALES):
        scaled = size.scaleb(-power, EXACT).normalize(EXACT)
        whole, _, fraction = f"{scaled:,f}".partition(".")
        # People write 0.5 million, but neither 0.5 thousand nor 1.23456 million.
        smallest = Decimal("0.1") if power >= 6 else 1
        if power and (scaled < smallest or len(fraction) > 3):
            continue
        for spelled in (whole.replace(",", ""), whole.replace(",", " "), whole.lstrip("0")):
            plain = spelled.replace(",", "")
            yield from (plain + fraction.ljust(places, "0") for places in range(3 if power else 7))


def _date_forms(day: date) -> Iterator[str]:
    years = str(day.year), f"{day:%y}"
    for d, m, y, gap in product(_padded(day.day), _padded(day.month), years, ("", " ")):
        yield from map(gap.join, [(d, m, y), (m, d, y), (years[0], m, d), (d, y), (years[0], d)])


def _padded(number: int) -> set[str]:
    return {str(number), f"{number:02}"}
