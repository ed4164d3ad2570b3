"""What tools returned, as text to search."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any

from donegate._data.faults import DEEPEST
from donegate._data.values import fields_of, is_list

if TYPE_CHECKING:
    from donegate._gate.events import Call

# What a journal puts in the place of a secret, or of what was too long to keep.
GAP = re.compile(r"\[(?:\.\.\.|secret[^\]]*|password|\$\w+|larger than [^\]]+|nested too deeply)\]")
LOOK_AGAIN = "The journal did not keep an earlier result whole. Look the value up again."


def result_text(call: Call) -> str:
    """A word or figure at the edge of a gap may be half of another, so it is left out."""
    text = text_of(call.result)
    if call.is_whole:
        return text
    pieces = [piece.split(" ") for piece in GAP.split(text)]
    for before, after in pairwise(pieces):
        _drop_edge(before, -1)
        _drop_edge(after, 0)
    return "\n".join(" ".join(words) for words in pieces)


def _drop_edge(words: list[str], edge: int) -> None:
    while words and not words[edge]:
        words.pop(edge)
    if words:
        words.pop(edge)
    while words and re.search(r"\d", words[edge]):  # a number in groups, or one before its scale
        words.pop(edge)


def text_of(value: Any) -> str:
    """Each name and value in some data, on a line of its own."""
    return " \n ".join(_lines(value, DEEPEST, set()))


def _lines(value: Any, depth: int, seen: set[int]) -> Iterator[str]:
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):  # so that its escapes hide no value
            value, seen = json.loads(value), set()
    record = fields_of(value)
    if record is not None or is_list(value):
        if depth and id(value) not in seen:  # data may hold itself
            seen.add(id(value))
            for item in value if record is None else chain.from_iterable(record.items()):
                yield from _lines(item, depth - 1, seen)
    elif isinstance(value, float | Decimal):
        yield re.sub(r"\.\d{3}$", r"\g<0>0", str(value))  # 1.234 could be read as a thousand
    elif value is not None:
        yield str(value)
        if "\\n" in str(value):  # printed by Python or YAML, which would glue an n to the next word
            yield str(value).replace("\\n", " ")
