"""Narrowing a search for many values in a long text down to a few places, in one pass.

The text is reduced to a view in which all spellings of a value look nearly alike. A hit in a view
is only a place to look.
"""

from __future__ import annotations

import re
import string
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator
from functools import cached_property, lru_cache
from itertools import accumulate

from donegate._common.extras import needs_extra

_ASCII = bytes(range(128))
_PUNCTUATION = _ASCII.translate(None, (string.ascii_letters + string.digits).encode())
_ONLY_DIGITS = bytes(byte if 48 <= byte <= 57 else 32 for byte in range(256))
_STEP = 1 << 20
_FEW = 200_000_000  # needles times bytes: up to here, one search for each needle is quick enough


def letters(text: str) -> bytes:
    """Letters and digits alone, in small letters and without accents."""
    return _letters(_folded(text))


def digits(text: str) -> bytes:
    """Each number's digits without its marks, and a space before each number."""
    return _digits(_folded(text))


class Pages:
    """A text cut at white space into pieces of a few lines."""

    def __init__(self, text: str) -> None:
        self._pages = re.findall(r"(?s).{1,600}\S{0,600}", text)
        self._starts = [0, *accumulate(map(len, self._pages))]
        self._folded = list(map(_folded, self._pages))
        self._widths = lru_cache(4)(lambda n: list(accumulate(map(_width, self._pages[n]))))

    def with_digits(self, needles: Collection[bytes]) -> Iterator[tuple[bytes, range]]:
        """Each needle with the page where it begins. The caller may drop needles meanwhile."""
        view, starts = self._view(_digits)
        for needle, at in _hits(view + b" ", needles):
            page = bisect_right(starts, at) - 1
            yield needle, range(*self._starts[page : page + 2])

    def with_letters(self, needles: Collection[bytes]) -> Iterator[tuple[bytes, range]]:
        """Each needle with the characters of the text that make it up."""
        for needle, at in _hits(self._letters[0], needles):
            yield needle, range(self._offset(at), self._offset(at + len(needle) - 1) + 1)

    @cached_property
    def _letters(self) -> tuple[bytes, list[int]]:
        return self._view(_letters)

    def _view(self, reduce: Callable[[bytes], bytes]) -> tuple[bytes, list[int]]:
        pages = list(map(reduce, self._folded))
        return b"".join(pages), [0, *accumulate(map(len, pages))]

    def _offset(self, at: int) -> int:
        starts = self._letters[1]
        page = bisect_right(starts, at) - 1
        return self._starts[page] + bisect_right(self._widths(page), at - starts[page])


def _hits(view: bytes, needles: Collection[bytes]) -> Iterator[tuple[bytes, int]]:
    """In the order of the text. Each step searches only for the needles that are left."""
    is_few = len(needles) * len(view) <= _FEW
    for start in range(0, len(view), _STEP):
        if not (left := list(needles)):
            return
        piece = view[start : start + _STEP + max(map(len, left))]
        if is_few:
            found = sorted((at, n) for n, needle in enumerate(left) for at in _all(piece, needle))
        else:
            with needs_extra("documents"):
                from ahocorasick_rs import BytesAhoCorasick

            matches = BytesAhoCorasick(left).find_matches_as_indexes(piece, overlapping=True)
            found = [(at, n) for n, at, _ in matches]
        yield from ((left[n], start + at) for at, n in found if left[n] in needles)


def _all(view: bytes, needle: bytes) -> Iterator[int]:
    at = -1
    while (at := view.find(needle, at + 1)) >= 0:
        yield at


def _letters(folded: bytes) -> bytes:
    return folded.translate(None, _PUNCTUATION)


def _digits(folded: bytes) -> bytes:
    return b" ".join([b"", *folded.translate(_ONLY_DIGITS, b".,'").split()])


def _folded(text: str) -> bytes:
    data = text.encode(errors="replace")
    if not text.isascii():
        for character in set(data.translate(None, _ASCII).decode()):
            data = data.replace(*_fold(character))
    return data.lower()


@lru_cache(maxsize=1 << 16)
def _fold(character: str) -> tuple[bytes, bytes]:
    kind = unicodedata.category(character)
    if kind == "Nd":
        plain = str(int(character))
    elif kind[0] in "LM" or kind == "Cf":  # letters, accents, and such as the soft hyphen
        parts = unicodedata.normalize("NFKD", character).casefold()
        plain = "".join(filter(str.isalpha, parts))
    else:
        plain = "'" if character in "\u2019\u066b\u066c\uff0c\uff0e" else " "
    return character.encode(), plain.encode()


@lru_cache(maxsize=1 << 16)
def _width(character: str) -> int:
    return len(letters(character))
