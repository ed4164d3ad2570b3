"""Grounded: the answer's values stand in the source that they were taken from."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum
from typing import Any, Literal

import attrs

from donegate._common.arguments import as_texts
from donegate._common.errors import ContractError, MissingExtra
from donegate._common.text import clip, count
from donegate._data.amounts import as_mark, is_code, read_amount
from donegate._data.currencies import symbols_of
from donegate._data.dates import read_moment
from donegate._data.documents import Document, Documents
from donegate._data.faults import MOST_DETAILS, Fault, bulleted, grouped, shown
from donegate._data.paths import Found, as_file, as_path, leaves, locate
from donegate._data.reading import Reading, as_dayfirst
from donegate._data.source import Source, Value
from donegate._data.values import MISSING, is_blank
from donegate._gate.context import Context
from donegate._gate.verdict import Refusal

_HINT = (
    "Go back to the source and copy what it says. If it does not have a value, say so: do not "
    "work one out or invent it."
)


@attrs.frozen(init=False)
class Grounded(Reading):
    """Each value at ``paths`` of the answer (or ``file``) stands in the text ``source``.

    ``source`` is a path into the run's inputs, or a file as it was at the baseline. A path to a
    record or a list means every value in it, and one that ends in ``?`` may lead to none.
    ``decimal`` and ``dayfirst`` say how to read the likes of ``1.234`` and ``03/04/2026``.
    That a value stands in the source does not prove that it belongs to its field.
    """

    paths: tuple[str, ...]
    source: str
    decimal: str | None
    dayfirst: bool | None
    file: str | None
    name: str | None

    def __init__(
        self,
        *paths: str | Iterable[str],
        source: str | os.PathLike[str] = "inputs.document",
        decimal: Literal[".", ","] | None = None,
        dayfirst: bool | None = None,
        file: str | os.PathLike[str] | None = None,
        name: str | None = None,
    ) -> None:
        texts = tuple(text for given in paths for text in as_texts(given, "Grounded"))
        if not texts:
            raise ContractError("Grounded needs at least one path")
        for text in texts:
            if locate(as_path(text.removesuffix("?"), "Grounded")).root == "inputs":
                raise ContractError(f"Grounded: {text!r} is in the inputs, so no work is checked")
        check = as_path if isinstance(source, str) and _is_input(source) else as_file
        self.__attrs_init__(
            texts,
            check(source, "Grounded: source"),  # type: ignore[arg-type]
            as_mark(decimal, "Grounded"),
            as_dayfirst(dayfirst, "Grounded"),
            None if file is None else as_file(file, "Grounded: file"),
            name,
        )
        if self.source.startswith("$") or self.source == self.file:
            raise ContractError("Grounded: source must be in the inputs or a file, not the answer")

    def begin(self, context: Context) -> None:
        if not _is_input(self.source):
            context.keep([self.source])

    def _refusals(self, context: Context) -> Iterator[Refusal]:
        names = [name for path in self.paths for name in locate(path.removesuffix("?")).names]
        documents = Documents(
            context, file=self.file, decimal=self.decimal, dayfirst=self.dayfirst, names=names
        )
        text = documents.text(locate(self.source) if _is_input(self.source) else self.source)
        source, faults = Source(text, self.decimal, self.dayfirst), list[Fault]()
        written, meanings = {}, {}
        for document, item in self._items(documents, faults):
            place = document.place(item.trail)
            written[place], meanings[place] = item.value, _meanings(item, document, source)
        found = source.find(value for values in meanings.values() for value in values)
        spans, absent = {}, []
        for place, values in meanings.items():
            seen = [found[value] for value in values if value in found]
            if span := next((one for one in seen if isinstance(one, range)), None):
                spans[place] = span
            elif seen and isinstance(doubt := seen[0], Fault):
                faults.append(doubt.at(f"What the source has for {place}").blame(True))
            else:
                absent.append(place)
        if not (written or faults):
            faults.append(Fault("fields_missing", "There is no value to look for", _HINT))
        yield from grouped(faults)
        if absent:
            lines = [f"{place} is not in the source." for place in absent]
            values_given = {place: shown(written[place]) for place in absent[:MOST_DETAILS]}
            details = {"paths": absent[:MOST_DETAILS], "values": values_given, "count": len(absent)}
            yield Refusal("not_in_source", bulleted(lines, 20), _HINT, details=details)
        if spans:
            places = dict(_places(text, spans))
            where = ", ".join(f"{path} on line {at['line']}" for path, at in places.items())
            said = f"Found {count(len(places), 'value')} in {self.source}: {clip(where, 300)}."
            context.saw(said, found=places)

    def _items(self, documents: Documents, faults: list[Fault]) -> Iterator[tuple[Document, Found]]:
        for path in self.paths:
            document, found = documents.find(locate(path.removesuffix("?")))
            is_optional = path.endswith("?")
            if not (found or is_optional):
                faults.append(Fault("fields_missing", f"{path} has no rows", _HINT))
            for item in found:
                inner = [one for one in leaves(item) if not is_blank(one.value)]
                if not inner and (item.problem or not is_optional):
                    what = item.absence if item.value is MISSING else "is blank"
                    faults.append(
                        Fault("fields_missing", what, _HINT).at(document.place(item.trail))
                    )
                # No document spells out true or false.
                yield from ((document, one) for one in inner if not isinstance(one.value, bool))

    def _files(self) -> list[str | None]:
        named = [locate(path.removesuffix("?")).file for path in self.paths]
        return [self.file, None if _is_input(self.source) else self.source, *named]


def _is_input(source: str) -> bool:
    return bool(re.match(r"inputs(?:$|[.\[])", source))


def _meanings(item: Found, document: Document, source: Source) -> list[Value]:
    """What to look for. An amount or date that cannot be read has to stand there as written."""
    value = item.value.value if isinstance(item.value, Enum) else item.value
    with suppress(Fault, MissingExtra):
        if (moment := read_moment(value, lambda: source.dayfirst)) is not None:
            return [moment]
        if not (isinstance(value, str) and is_code(value)):
            amount = read_amount(value, lambda: document.mark() or source.mark)
            # A long row of digits may be an account's number, which is printed in groups.
            is_account = isinstance(value, str) and re.fullmatch(r"[\d ]{7,}", value)
            return [amount, value] if is_account else [amount]
    text = value.strip() if isinstance(value, str) else shown(value)
    return [text, *(symbols_of(text) if len(text) == 3 else ())]


def _places(text: str, spans: dict[str, range]) -> Iterator[tuple[str, dict[str, Any]]]:
    line, counted = 1, 0
    for path, span in sorted(spans.items(), key=lambda pair: pair[1].start):
        line, counted = line + text.count("\n", counted, span.start), span.start
        written = clip(text[span.start : span.stop], 80)
        yield path, {"line": line, "start": span.start, "end": span.stop, "text": written}
