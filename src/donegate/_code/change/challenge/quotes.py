"""Finding each test in a challenger's file, with the words of the task that it quotes.

It goes by names and indentation alone, which all the runners' languages share.
"""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Iterable, Iterator

import attrs

_MARKER = re.compile(r"\bAsked:\s*")
_COMMENT = re.compile(r"\s*(?:#(?!\[)|//|/\*|\*)")
_QUOTE = "[\"'`]"
_AROUND = " \t\"'`“”*/#"  # what a comment, a docstring or a model puts around a quote
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # in Thai, Japanese and Chinese, each sign
_WORD = re.compile(rf"[^\W_{_UNSPACED}]+|[<>=+%{_UNSPACED}]")
_SHORTEST_QUOTE = 2  # words; any one word stands in some task by chance


@attrs.frozen
class Written:
    """A test as it stands in its file."""

    source: str
    quote: str  # empty unless it has one that was really said


def words_of(text: str) -> str:
    """Its words and operators, however it was wrapped, quoted, escaped or marked up."""
    return f" {' '.join(_WORD.findall(text.casefold()))} "


def quotes_in(text: str, was_said: Callable[[str], bool]) -> dict[int, str]:
    """The true quotes, by line. A quote goes on over further lines for as long as it stays true."""
    lines, found = text.splitlines(), {}
    for number, line in enumerate(lines):
        if not (marker := _MARKER.search(line)):
            continue
        quote = re.split(r'"""|\'\'\'|\*/', line[marker.end() :].lstrip(_AROUND))[0].strip(_AROUND)
        for following in (each.strip(_AROUND) for each in lines[number + 1 :]):
            if not (words_of(following).strip() and was_said(f"{quote} {following}")):
                break
            quote = f"{quote} {following}".strip()
        if len(words_of(quote).split()) >= _SHORTEST_QUOTE and was_said(quote):
            found[number] = quote
    return found


def tests_in(text: str, ids: Iterable[str], was_said: Callable[[str], bool]) -> dict[str, Written]:
    """Those of the tests with these ids that can be found in the text."""
    lines = text.splitlines()
    starts = {name: start for name in ids if (start := _line_of(name, lines)) is not None}
    ordered = sorted(set(starts.values()))
    quotes: dict[int | None, str] = {}
    for number, quote in quotes_in(text, was_said).items():
        quotes.setdefault(_owner(number, ordered, lines), quote)
    return {
        name: Written(_source(start, lines), quotes.get(start, ""))
        for name, start in starts.items()
    }


def _line_of(test_id: str, lines: list[str]) -> int | None:
    """Each part of an id, such as a class and then a method, is looked for after the one before."""
    found = None
    for part in re.split(r"::| > ", test_id)[1:] or [test_id]:
        later = [n for n in range(found or 0, len(lines)) if not _COMMENT.match(lines[n])]
        matches = (n for form in _forms(part) for n in later if re.search(form, lines[n]))
        found = next(matches, found)
    return found


def _forms(part: str) -> Iterator[str]:
    """How a part of an id may stand in the source, from the surest to the least sure."""
    yield _QUOTE + re.escape(part) + _QUOTE  # a title
    name = re.split(r"[\[/ (]", part)[0].rpartition(".")[2]  # less parameters, subtest and package
    yield rf"\b(?:def|class|func|function|fn|fun|void|Task|mod)\s+{re.escape(name)}\b"
    words = part.split()
    for start in range(1, len(words)):  # a title that its group's was put before
        yield _QUOTE + re.escape(" ".join(words[start:])) + _QUOTE
    for end in range(len(words) - 1, 0, -1):  # a title that ends in a row's values
        yield _QUOTE + re.escape(" ".join(words[:end])) + " [%$]"


def _owner(marker: int, starts: list[int], lines: list[str]) -> int | None:
    """A quote is in the test before it if it is indented further. Else it is above the next."""
    before = max((start for start in starts if start <= marker), default=None)
    if before is not None and marker < _end(before, lines):
        return before
    return min((start for start in starts if start > marker), default=None)


def _end(start: int, lines: list[str]) -> int:
    depth = _indentation(lines[start])
    for number in range(start + 1, len(lines)):
        closes = lines[number].lstrip().startswith((")", "]", "}"))
        if lines[number].strip() and _indentation(lines[number]) <= depth and not closes:
            return number
    return len(lines)


def _source(start: int, lines: list[str]) -> str:
    return textwrap.dedent("\n".join(lines[start : _end(start, lines)])).strip()


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())
