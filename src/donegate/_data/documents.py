"""The documents of one check: the answer, the run's inputs, and files."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import date, time
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import attrs

from donegate._data import parsing
from donegate._data.amounts import Amount, read_amount
from donegate._data.dates import day_comes_first, read_moment
from donegate._data.faults import Fault
from donegate._data.paths import Found, Location, Step, follow, leaves, spelled
from donegate._data.tables import Table, fold
from donegate._data.values import MISSING, is_list, levels, require_shallow
from donegate._gate.context import Context

_DATA = re.compile(r"\s*(?:[\[{]|.+\n\s*\S)")  # JSON, or the lines of a table
_LABEL = re.compile(  # a field whose digits are no quantity
    r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
    r"(?i:version|date|time|period|number|no|id|ref|reference|code|sku)\W*$"
)


@attrs.define(eq=False, slots=False)
class Document:
    """Data, with what is needed to name a place in it and to read its amounts."""

    value: Any
    name: str = ""  # empty for the answer
    is_owners: bool = False
    _decimal: str | None = None
    _dayfirst: bool | None = None
    _names: Collection[str] = ()  # of the fields that will be read

    def place(self, trail: tuple[Any, ...]) -> str:
        is_row = isinstance(self.value, Table) and trail
        if is_row and -len(self.value) <= trail[0] < len(self.value):
            line = f"{self.name} line {self.value[trail[0]].line}".lstrip()
            return " ".join([line, *map(str, trail[1:])])
        path = spelled(trail)
        if not (path and self.name):
            return path or self.name or "the answer"
        is_inputs = re.match(r"inputs\b", self.name)
        return self.name + ("" if path[0] == "[" else "." if is_inputs else ":") + path

    def values(self, found: Iterable[Found]) -> list[Any]:
        """What a path led to. A place where it led nowhere is a ``Fault``."""
        values = []
        for item in found:
            if item.value is MISSING:
                fault = Fault("data_unreadable", item.absence).at(self.place(item.trail))
                raise fault.blame(self.is_owners)
            values.append(item.value)
        return values

    def amount(self, value: Any, name: str = "") -> Amount:
        """Read an amount of this document, found in the field ``name``."""
        return read_amount(value, lambda: self.mark(name))

    def moment(self, value: Any) -> date | time | None:
        return read_moment(value, lambda: self._order if self._dayfirst is None else self._dayfirst)

    @cached_property
    def _order(self) -> bool | None:
        return day_comes_first(text for _, text in _texts(self.value) if len(text) < 40)

    def mark(self, name: str = "") -> str | None:
        """The decimal mark: the owner's, or the one and only that the other amounts show."""
        if self._decimal:
            return self._decimal
        keys = map(fold, ("", name, *self._names))
        shown = {mark for key in keys for mark in self._decimal_marks.get(key, ())}
        return shown.pop() if len(shown) == 1 else None

    @cached_property
    def _decimal_marks(self) -> dict[str, set[str]]:
        """The marks that each field shows, and under "" those of texts that look like money.

        So a version "2.10" or an address "10.100.200.100" settles nothing for the amounts.
        """
        marks: defaultdict[str, set[str]] = defaultdict(set)
        for key, text in _texts(self.value):
            if "." not in text and "," not in text:
                continue
            try:
                amount = read_amount(text)
            except Fault:
                continue
            if amount.mark:
                has_cents = amount.value.as_tuple().exponent == -2 and not _LABEL.search(key)
                is_money = amount.currency or has_cents or ("." in text and "," in text)
                marks["" if is_money else fold(key) or "?"].add(amount.mark)
        return marks


def _texts(value: Any) -> Iterator[tuple[str, str]]:
    """Every text in a document, with the name of the field that holds it or its list."""
    if is_list(value):
        yield from (("", item) for item in value if isinstance(item, str))
    for level in levels(value, "The document"):
        for record in level:
            for key, child in () if is_list(record) else record.items():
                for item in child if is_list(child) else (child,):
                    if isinstance(item, str):
                        yield str(key), item


@attrs.define
class Documents:
    """Opens each document once, when a path first leads into it."""

    _context: Context
    _file: str | None = None  # the main document, in place of the answer
    _decimal: str | None = None
    _dayfirst: bool | None = None
    _names: Collection[str] = ()
    _strict: bool = False  # a check of the form itself forgives no stray comma or missing list
    _open: dict[tuple[str, bool], Document] = attrs.Factory(dict)

    def find(self, location: Location, *, original: bool = False) -> tuple[Document, list[Found]]:
        """With ``original`` a file is the owner's, and is read as it was at the baseline."""
        root, steps = location
        if root == "inputs":
            document, steps = self._in_inputs(steps)
        elif file := location.file or self._file:
            is_kept = original and file in self._context.files(original=True)
            document = self._from_file(file, is_kept, partial(self._bytes, file, is_kept))
        else:
            read = partial(parsing.from_answer, self._context.answer, self._names)
            document = self._load("", False, read)
        return document, list(follow(Found((), document.value), steps, self._strict))

    def text(self, source: Location | str) -> str:
        """The text at a path into the inputs, or of a file as it was at the baseline."""
        try:
            if isinstance(source, str):
                if source not in self._context.files(original=True):
                    raise Fault("file_missing", f"{source} did not exist at the start.")
                return parsing.file_text(self._bytes(source, True), source)
            found = follow(Found(("inputs",), self._inputs), source.steps)
            text = "\n".join(_as_text(item) for one in found for item in leaves(one))
            parsing.require_small(len(text), "The source")
            if not text.strip():
                raise Fault("data_unreadable", "The source has no text.")
        except Fault as fault:
            raise fault.blame(True) from None
        return text

    def wrap(self, value: Any, name: str, *, is_owners: bool) -> Document:
        if isinstance(value, Table):
            value.is_owners = is_owners
        return Document(value, name, is_owners, self._decimal, self._dayfirst, self._names)

    def _load(self, name: str, is_owners: bool, read: Callable[[], Any]) -> Document:
        if (name, is_owners) not in self._open:
            try:
                value = read()
                require_shallow(value, name or "The answer")
            except Fault as fault:
                raise fault.blame(is_owners) from None
            self._open[name, is_owners] = self.wrap(value, name, is_owners=is_owners)
        return self._open[name, is_owners]

    def _from_file(self, name: str, is_owners: bool, read: Callable[[], bytes]) -> Document:
        parse = partial(parsing.from_file, name=name, columns=self._names, strict=self._strict)
        return self._load(name, is_owners, lambda: parse(read()))

    def _bytes(self, file: str, original: bool) -> bytes:
        root = self._context.workspace
        if original and file in self._context.changes.paths:
            return self._context.original(file) or b""
        if not (original or Path(os.path.realpath(root / file)).is_relative_to(root)):
            message = f"{file} is a link that leads out of the workspace."
            raise Fault("file_missing", message, "Put the file itself there.")
        return parsing.read_file(root / file, file)

    @property
    def _inputs(self) -> Any:
        if self._context.inputs is None:
            message = "This run has no inputs: pass them with contract.begin(inputs=...)."
            raise Fault("data_unreadable", message).blame(True)
        return self._context.inputs

    def _in_inputs(self, steps: tuple[Step, ...]) -> tuple[Document, tuple[Step, ...]]:
        """A path may lead on into an input that is text, or the ``Path`` of a file."""
        here = Found(("inputs",), self._inputs)
        for n in range(len(steps) + 1):
            value, name = here.value, spelled(here.trail)
            if isinstance(value, os.PathLike):
                name = os.fspath(value)
                document = self._from_file(name, True, partial(parsing.read_file, Path(name), name))
                return document, steps[n:]
            if isinstance(value, str) and (n < len(steps) or _DATA.match(value)):
                read = partial(parsing.from_prose, value, name, self._names)
                return self._load(name, True, read), steps[n:]
            if n == len(steps) or isinstance(steps[n], slice) or value is MISSING:
                break
            here = next(follow(here, steps[n : n + 1]), Found((), MISSING))
        return self._load("inputs", True, lambda: self._inputs), steps


def _as_text(item: Found) -> str:
    value, name = item.value, spelled(item.trail)
    if isinstance(value, os.PathLike):
        value, name = parsing.read_file(Path(value), str(value)), str(value)
    if isinstance(value, bytes):
        return parsing.file_text(value, name)
    if value is MISSING:
        raise Fault("data_unreadable", f"{name} {item.absence}.")
    return "" if value is None else str(value)
