"""Grounded: the answer's values stand in the source that they were taken from."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from enum import Enum
from fnmatch import fnmatchcase
from typing import Any, Literal

import attrs

from donegate._common.errors import ContractError, MissingExtra
from donegate._common.text import clip, count, listing
from donegate._data.amounts import EXACT, is_code, read_amount
from donegate._data.currencies import symbols_of
from donegate._data.dates import read_moment
from donegate._data.documents import Document, Documents
from donegate._data.faults import MOST_DETAILS, Fault, bulleted, grouped, shown
from donegate._data.figures import scale_of
from donegate._data.paths import Found, Location, as_file, as_path, leaves, locate
from donegate._data.reading import FLAG, MARK, Reading, as_several, as_workspace_file
from donegate._data.results import LOOK_AGAIN, result_text
from donegate._data.source import Source, Value
from donegate._data.values import MISSING, is_blank
from donegate._gate.context import Context
from donegate._gate.verdict import Kind, Refusal

_HINT = (
    "Go back to the source and copy what it says. If it does not have a value, say so: do not "
    "work one out or invent it."
)
_CALLS = re.compile(r"calls(?::(?P<tools>.+))?")


@attrs.frozen(init=False)
class Grounded(Reading):
    """Each value at ``paths`` of the answer (or ``file``) stands in the text ``source``.

    ``source`` is a path into the run's inputs, a file as it was at the baseline, or ``"calls"``
    for what the tools returned (``"calls:search_*"`` for some of them). A path to a record or a
    list means every value in it, and one that ends in ``?`` may lead to none.
    ``decimal`` and ``dayfirst`` say how to read the likes of ``1.234`` and ``03/04/2026``.
    That a value stands in the source does not prove that it belongs to its field.
    """

    paths: tuple[str, ...]
    source: str
    decimal: str | None = attrs.field(default=None, validator=MARK)
    dayfirst: bool | None = attrs.field(default=None, validator=FLAG)
    file: str | None = attrs.field(default=None, converter=as_workspace_file)
    name: str | None = None

    def __init__(
        self,
        *paths: str | Iterable[str],
        source: str | os.PathLike[str] = "inputs.document",
        decimal: Literal[".", ","] | None = None,
        dayfirst: bool | None = None,
        file: str | os.PathLike[str] | None = None,
        name: str | None = None,
    ) -> None:
        texts = as_several(paths, "Grounded", "path")
        for text in texts:
            if locate(as_path(text.removesuffix("?"), "Grounded")).root == "inputs":
                raise ContractError(f"Grounded: {text!r} is in the inputs, so no work is checked")
        if isinstance(source, str) and _is_input(source):
            as_path(source, "Grounded: source")
        elif not (isinstance(source, str) and _CALLS.fullmatch(source)):
            source = as_file(source, "Grounded: source")
        self.__attrs_init__(texts, source, decimal, dayfirst, file, name)
        if self.source.startswith("$") or self.source == self.file:
            raise ContractError("Grounded: source must be in the inputs or a file, not the answer")

    def begin(self, context: Context) -> None:
        if self._source_file:
            context.keep([self._source_file])

    def _refusals(self, context: Context) -> Iterator[Refusal]:
        documents = self._documents(context)
        text, is_whole = self._text(context, documents)
        source, faults = Source(text, self.decimal, self.dayfirst), list[Fault]()
        written, wanted = {}, {}
        for document, item in self._items(documents, faults):
            place = document.place(item.trail)
            written[place], wanted[place] = item.value, meanings(item.value, source, document.mark)
        if not (written or faults):
            faults.append(Fault("fields_missing", "There is no value to look for", _HINT))
        found = source.find(value for values in wanted.values() for value in values)
        spans, absent = {}, {}
        for place, values in wanted.items():
            seen = [found[value] for value in values if value in found]
            if span := next((one for one in seen if isinstance(one, range)), None):
                spans[place] = span
            elif seen and isinstance(doubt := seen[0], Fault):
                faults.append(doubt.at(f"What the source has for {place}").blame(True))
            else:
                absent[place] = written[place]
        yield from grouped(faults)
        if absent:
            yield _not_found(absent, is_whole=is_whole)
        if spans:
            places = dict(_places(text, spans))
            where = ", ".join(f"{path} on line {at['line']}" for path, at in places.items())
            said = f"Found {count(len(places), 'value')} in {self.source}: {clip(where, 300)}."
            context.saw(said, found=places)

    def _text(self, context: Context, documents: Documents) -> tuple[str, bool]:
        """The source, and whether that is all of it."""
        if not (named := _CALLS.fullmatch(self.source)):
            return documents.text(self._source_file or locate(self.source)), True
        calls = [c for c in context.calls if c.ok and fnmatchcase(c.tool, named["tools"] or "*")]
        return "\n".join(map(result_text, calls)), all(call.is_whole for call in calls)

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
                    fault = Fault("fields_missing", what, _HINT)
                    faults.append(fault.at(document.place(item.trail)))
                # No document spells out true or false.
                yield from ((document, one) for one in inner if not isinstance(one.value, bool))

    def _locations(self) -> list[Location]:
        named = [locate(path.removesuffix("?")) for path in self.paths]
        return [Location(self._source_file or "inputs", ()), *named]

    @property
    def _source_file(self) -> str | None:
        return None if _is_input(self.source) or _CALLS.fullmatch(self.source) else self.source


def _is_input(source: str) -> bool:
    return bool(re.match(r"inputs(?:$|[.\[])", source))


def meanings(value: Any, source: Source, mark: Callable[[], str | None]) -> list[Value]:
    """What to look for. An amount or date that cannot be read has to stand there as written."""
    value = value.value if isinstance(value, Enum) else value
    with suppress(Fault, MissingExtra):
        if (moment := read_moment(value, lambda: source.dayfirst)) is not None:
            return [moment]
        if not (isinstance(value, str) and is_code(value)):
            amount = read_amount(value, lambda: mark() or source.mark)
            # A long row of digits may be an account's number, which is printed in groups.
            is_account = isinstance(value, str) and re.fullmatch(r"[\d ]{7,}", value)
            return [amount, value] if is_account else [amount]
    text = value.strip() if isinstance(value, str) else shown(value)
    return [text, *(symbols_of(text) if len(text) == 3 else ()), *_scaled(text, source)]


def _scaled(text: str, source: Source) -> list[Value]:
    """The amount that ``$4.2M`` or ``4.2 million`` is. A bare ``3M`` or ``4K`` is a name."""
    if parts := re.fullmatch(r"(\D{0,4})([\d.,]{1,20})(\D{1,20})", text):
        before, digits, after = parts.groups()
        power, rest = scale_of(after, is_money=bool(before))
        with suppress(Fault):
            amount = read_amount(before + digits + rest, lambda: source.mark)
            if power and (amount.currency or after.startswith(" ")):
                return [amount._replace(value=amount.value.scaleb(power, EXACT))]
    return []


def _not_found(values: dict[str, Any], *, is_whole: bool) -> Refusal:
    paths = list(values)[:MOST_DETAILS]
    given = {path: shown(values[path]) for path in paths}
    details = {"paths": paths, "values": given, "count": len(values)}
    if not is_whole:
        message = f"It is not known whether a tool returned {listing(values)}."
        return Refusal("call_not_kept", message, LOOK_AGAIN, kind=Kind.UNVERIFIED, details=details)
    lines = [f"{path} is not in the source." for path in values]
    return Refusal("not_in_source", bulleted(lines, 20), _HINT, details=details)


def _places(text: str, spans: dict[str, range]) -> Iterator[tuple[str, dict[str, Any]]]:
    line, counted = 1, 0
    for path, span in sorted(spans.items(), key=lambda pair: pair[1].start):
        line, counted = line + text.count("\n", counted, span.start), span.start
        written = clip(text[span.start : span.stop], 80)
        yield path, {"line": line, "start": span.start, "end": span.stop, "text": written}
