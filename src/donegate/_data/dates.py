"""Dates and times as people write them. dateutil reads them; the patterns say what to give it.

Left to itself it finds a date in ``1.5`` and in ``12 14``, and fills in what a text leaves out.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime, time
from functools import cache, lru_cache
from typing import Any

from donegate._common.errors import MissingExtra
from donegate._common.extras import needs_extra
from donegate._data.faults import Fault, shown

_LANGUAGES = "en de de_AT fr es it pt nl sv da nb fi pl cs ro hu tr el ru uk".split()
_YEAR, _MONTH = r"(?:19|20)\d\d", r"(?:[^\W\d_]{3,12}\.?)"
# Beside a short year, or after the year, just any word would find dates in "9 Desks 25".
_ENGLISH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:\w*(?:ary|ber)|ch|il|[ey]|ust)?"
_DAY = r"\d\d?(?:st|nd|rd|th|er|\.)?"
_TIME = (
    r"\d\d?(?::\d\d(?::\d\d(?:\.\d+)?)?|(?=\s?[ap]\.?m\b))(?:\s?[ap]\.?m\b\.?)?"
    r"(?:\s?(?:(?:UTC|GMT)[+-]\d\d?(?::?\d\d)?|(?:Z|UTC|GMT)\b|[+-](?:0\d|1[0-4]):?(?:00|30|45)))?"
)
_YEAR_LAST = r"\d\d?(?P<mark>[./-])\d\d?(?P=mark)\d{4}|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d"
_DATE = (
    rf"\d{{4}}[./年\u2010-\u2013-]\d\d?[./月\u2010-\u2013-]\d\d?日?|(?P<year_last>{_YEAR_LAST})"
    rf"|\d\d?\.\s\d\d?\.\s{_YEAR}|{_YEAR}[.년]\s\d\d?[.월]\s\d\d?[.일]"
    rf"|{_DAY}\s*(?:(?:of|de)\s+)?{_MONTH},?\s*(?:de\s+)?{_YEAR}|{_MONTH}\s+{_DAY},?\s+{_YEAR}"
    rf"|\d\d?[/-]{_MONTH}[/-](?:{_YEAR}|\d\d)|{_MONTH}[/-]\d\d?[/-]{_YEAR}"
    rf"|(?:\d\d? ?{_ENGLISH} ?'?\d\d|{_YEAR}[ /-]{_ENGLISH}[ /-]\d\d?)(?![:,]\d|,?\s{_YEAR})"
    rf"|{_YEAR}\.\s{_MONTH}\s\d\d?\.(?!\s?(?:{_MONTH}|\d\d?\.)\s?{_YEAR})"  # Hungarian
)
MOMENT = re.compile(
    rf"(?i)(?<![^\W\u2e80-\uffff])(?:(?<!\d[.:/-])|(?<=[./]\d{{4}}-))"  # a range goes on
    rf"(?:(?P<date>{_DATE})(?:(?:T|,?\s(?:at\s)?)(?P<time>{_TIME}))?|(?P<clock>{_TIME}))"
    r"(?!\d|[./]\d)"
)
_WEEKDAY = re.compile(r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|the")
_PARTICLES = ("den", "\u0433", "\u0440")  # "the" in Danish; "year" in Russian and Ukrainian
_NUMERIC = re.compile(r"(?<![\d./-])(\d\d?)([./-])(\d\d?)\2(?:\d{4}|(?<=/)\d\d)(?!\d|[./-]\d)")


def read_moment(value: Any, settle: Callable[[], bool | None]) -> date | time | None:
    """A date, a time or both; None for anything else. Midnight with no zone is just its date.

    ``settle`` says whether the day comes first in one like ``03/04/2026``.
    """
    if not isinstance(value, str):
        return _without_midnight(value) if isinstance(value, date | time) else None
    found = readings(value) if len(value) < 80 else ()
    if len(found) < 2:
        return found[0] if found else None
    dayfirst = settle()
    if dayfirst is None and "." not in value[:3]:  # with dots, the day comes first by custom
        tail = (
            "and nothing else in the document settles it (the owner can, with dayfirst=True or "
            "dayfirst=False)"
        )
        raise Fault(
            "date_ambiguous",
            f"is {shown(value)}, which is ambiguous: it may mean {found[0]} or {found[1]}, {tail}",
            "Look at the source, and write the date as YYYY-MM-DD.",
            veiled=f"is an ambiguous date: the day or the month may come first, {tail}",
        )
    return found[dayfirst is False]


@lru_cache(maxsize=1 << 14)
def readings(text: str) -> tuple[date | time, ...]:
    """What a text may mean. Of two, the one with the day first comes first."""
    if re.match(r"\d{4}-?\d\d-?\d\d[T ]\d\d:?\d\d", text):
        with suppress(ValueError):
            return (_without_midnight(datetime.fromisoformat(text)),)
    text = " ".join(text.split())
    match = MOMENT.search(text)
    if not match or not _says_no_more(f"{text[: match.start()]} {text[match.end() :]}"):
        return ()
    day, clock = match["date"] or "2000-01-01", match["time"] or match["clock"] or ""
    is_iso = day[:4].isdigit()
    words = re.findall(r"[^\W\d_]{3,}", day)
    parser = _parser(is_english=all(map(_parser(is_english=True).info.month, words)))
    if not all(map(parser.info.month, words)):
        return ()
    # Separators differ more widely than dateutil knows, and say nothing that is still needed.
    # It reads "GMT+1" as POSIX does, as an hour behind.
    clock = re.sub(r"\.(?!\d)|(?:UTC|GMT)(?=[+-])", "", clock.upper())
    plain = " ".join([*re.findall(r"\d+|[^\W\d_]{3,}", day), clock])
    found: list[Any] = []
    for dayfirst in (True, False) if match["year_last"] else (not is_iso,):
        with suppress(ValueError, OverflowError):
            moment = parser.parse(plain, dayfirst=dayfirst)
            # It would rather move the parts about than fail, as with 31/02/26.
            if words or moment.month == int(plain.split()[is_iso or dayfirst]):
                found.append(moment.timetz() if match["clock"] else _without_midnight(moment))
    return tuple(dict.fromkeys(found))


def _says_no_more(rest: str) -> bool:
    """Whether the words around a date leave its meaning alone, as its weekday does."""
    words = re.findall(r"[^\s.,]+", rest.casefold())
    return all(_WEEKDAY.fullmatch(word) or word in _foreign_words() for word in words)


@cache
def _foreign_words() -> set[str]:
    words = set(_PARTICLES)
    with suppress(MissingExtra), needs_extra("documents"):  # without it, only English is read
        from babel.dates import get_day_names

        for language in _LANGUAGES:
            for context in ("format", "stand-alone"):
                words.update(map(str.casefold, get_day_names("wide", context, language).values()))
    return words


def same_moment(one: date | time | None, other: date | time | None) -> bool:
    """A bare date is also midnight in any zone, as which many systems store it."""
    if date in (type(one), type(other)):
        one, other = (
            _without_midnight(each.replace(tzinfo=None)) if isinstance(each, datetime) else each
            for each in (one, other)
        )
    return one == other


def _without_midnight(moment: date | time) -> date | time:
    return moment.date() if isinstance(moment, datetime) and moment.timetz() == time() else moment


def day_comes_first(texts: Iterable[str]) -> bool | None:
    """What dates such as ``25/03/2026`` in these texts show, if they all agree."""
    pairs = ((int(a), int(b)) for text in texts for a, _, b in _NUMERIC.findall(text))
    shown = {a > b for a, b in pairs if 0 < min(a, b) <= 12 < max(a, b) <= 31}
    return shown.pop() if len(shown) == 1 else None


@cache
def _parser(*, is_english: bool) -> Any:
    from dateutil import parser

    if is_english:
        return parser.parser()
    with needs_extra("documents"):
        from babel.dates import get_month_names

    tables = [
        get_month_names(width, "format", language)
        for width in ("wide", "abbreviated")
        for language in _LANGUAGES
    ]
    months = [tuple(table[n].rstrip(".") for table in tables) for n in range(1, 13)]
    return parser.parser(type("Months", (parser.parserinfo,), {"MONTHS": months})())
