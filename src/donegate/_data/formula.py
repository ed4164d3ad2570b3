"""The terms of a sum, such as ``lines[*].quantity * lines[*].price``, and their values."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

import attrs

from donegate._common.errors import ContractError
from donegate._data.currencies import Currency, currency_named
from donegate._data.documents import Document, Documents
from donegate._data.faults import Fault, invalid
from donegate._data.paths import Found, Location, follow, locate
from donegate._data.tables import Row, Table
from donegate._data.values import MISSING, field, fields_of, is_blank

_MOST_FACTORS = 8  # so that every product fits the precision of the arithmetic
_OPERATOR = re.compile(r"(\*| / )(?![^\[]*\])")


class Factor(NamedTuple):
    source: Location | Decimal
    divides: bool
    is_percent: bool


class Term(NamedTuple):
    text: str
    factors: tuple[Factor, ...]
    is_optional: bool

    @property
    def locations(self) -> list[Location]:
        return [factor.source for factor in self.factors if isinstance(factor.source, Location)]


class Line(NamedTuple):
    """One value of a term: for a term with a wildcard, that of one row."""

    term: Term
    document: Document
    trail: tuple[str | int, ...]
    figures: tuple[Decimal, ...]
    value: Decimal
    currencies: tuple[Currency, ...]

    @property
    def place(self) -> str:
        return self.document.place(self.trail)

    @property
    def working(self) -> str:
        """The figures with their operators, as in ``3 x 9.99``."""
        pairs = zip(self.term.factors, self.figures, strict=True)
        return "".join(f" {'x/'[factor.divides]} {figure:f}" for factor, figure in pairs)[3:]


@lru_cache(maxsize=1024)
def parse_term(text: str) -> Term:
    body = text.strip()
    pieces = ["*", *_OPERATOR.split(body.removesuffix("?"))]
    factors = []
    for operator, piece in zip(pieces[::2], pieces[1::2], strict=True):
        word = piece.strip().removesuffix("%")
        is_number = re.fullmatch(r"-?[0-9]{1,30}(?:\.[0-9]{1,30})?", word)
        source = Decimal(word) if is_number else locate(word)
        if operator != "*" and source == 0:
            raise ContractError(f"{text!r} divides by zero")
        factors.append(Factor(source, operator != "*", piece.strip().endswith("%")))
    term = Term(text, tuple(factors), body.endswith("?"))
    rows = [location.rows for location in term.locations if location.rows]
    if any(other != rows[0] for other in rows):
        raise ContractError(f"The factors of {text!r} must come from the same rows")
    if len(factors) > _MOST_FACTORS:
        raise ContractError(f"{text!r} has more than {_MOST_FACTORS} factors")
    return term


class _Figure(NamedTuple):
    document: Document
    trail: tuple[str | int, ...]
    value: Decimal
    currencies: tuple[Currency, ...] = ()


@attrs.define
class Evaluator:
    """Works terms out. Amounts that cannot be read gather in ``faults``, to be told at once."""

    _documents: Documents
    _currency_field: str | None
    _source: Location | None  # where paths into the main document are read instead
    faults: list[Fault] = attrs.Factory(list)
    _holders: dict[object, tuple[Mapping[Any, Any], Currency | None]] = attrs.Factory(dict)

    def find(
        self, location: Location, row: tuple[Document, Found] | None = None
    ) -> tuple[Document, list[Found]]:
        if row and not location.root:
            return row[0], list(follow(row[1], location.steps))
        if self._source and location.root in ("", "$"):
            moved = Location(self._source.root, self._source.steps + location.steps)
            return self._documents.find(moved, original=True)
        return self._documents.find(location)

    def lines(
        self, term: Term, row: tuple[Document, Found] | None, *, is_minus: bool
    ) -> tuple[list[Line], bool]:
        """The term's values, and whether it ranges over rows."""
        columns: list[list[_Figure | None]] = []
        ranging: list[int] = []
        for n, factor in enumerate(term.factors):
            if isinstance(factor.source, Decimal):
                value = factor.source / 100 if factor.is_percent else factor.source
                columns.append([_Figure(Document(None, term.text), (), value)])
                continue
            document, found = self.find(factor.source, row)
            is_column = isinstance(document.value, Table) and not (row and not factor.source.root)
            is_cell = any(isinstance(step, int) for step in factor.source.steps)
            if factor.source.rows or (is_column and not is_cell):
                ranging.append(n)
            columns.append([self._figure(term, factor, document, item, is_minus) for item in found])
        sizes = {len(columns[n]) for n in ranging} or {1}
        if len(sizes) > 1:
            message = f"The factors of {term.text} have different numbers of rows"
            self.faults.append(Fault("amount_missing", message))
            return [], True
        size = sizes.pop()
        rows = zip(*(c if n in ranging else c * size for n, c in enumerate(columns)), strict=True)
        lead = ranging[0] if ranging else 0
        return list(self._products(term, rows, lead)), bool(ranging)

    def _products(
        self, term: Term, rows: Iterator[tuple[_Figure | None, ...]], lead: int
    ) -> Iterator[Line]:
        for row in rows:
            figures = [figure for figure in row if figure]
            if len(figures) < len(row):
                continue
            above = below = Decimal(1)
            for factor, figure in zip(term.factors, figures, strict=True):
                if factor.divides:
                    below *= figure.value
                else:
                    above *= figure.value
            document, trail = figures[lead][:2]
            if not below:
                message = f"{term.text} divides by zero at {document.place(trail)}"
                self.faults.append(Fault("amount_invalid", message).blame(document.is_owners))
                continue
            values = tuple(figure.value for figure in figures)
            currencies = tuple(currency for figure in figures for currency in figure.currencies)
            yield Line(term, document, trail, values, above / below, currencies)

    def _figure(
        self, term: Term, factor: Factor, document: Document, found: Found, is_minus: bool
    ) -> _Figure | None:
        if term.is_optional and not found.problem and is_blank(found.value):
            return None
        try:
            if found.value is MISSING:
                raise Fault("amount_missing", found.absence)
            amount = document.amount(found.value)
            if amount.is_percent and len(term.factors) == 1 and not factor.is_percent:
                raise invalid("amount_invalid", found.value, "a rate and not an amount")
        except Fault as fault:
            self.faults.append(fault.at(document.place(found.trail)).blame(document.is_owners))
            return None
        value = amount.value / 100 if amount.is_percent or factor.is_percent else amount.value
        if is_minus and amount.is_credit:  # the mark and the rule both say to take it off, once
            value = -value
        currencies = filter(None, [amount.currency, self._declared_currency(document, found)])
        return _Figure(document, found.trail, value, tuple(currencies))

    def _declared_currency(self, document: Document, found: Found) -> Currency | None:
        """The one named beside the amount, or else in the nearest record that holds it."""
        if not self._currency_field:
            return None
        name = self._currency_field
        names = [name, "currency_code"] if name == "currency" else [name]
        value, currency = document.value, None
        for n, step in enumerate(found.trail):
            if isinstance(step, int):
                value = value[step]
                continue
            place = document, found.trail[:n]
            if place not in self._holders:  # many rows share the records around them
                record = fields_of(value) or {}
                self._holders[place] = record, _currency_in(record, names)
            record, named = self._holders[place]
            value, currency = field(record, step), named or currency
        return currency


def _currency_in(record: Mapping[Any, Any], names: list[str]) -> Currency | None:
    for name in names:
        text = field(record, name, loosely=type(record) is not Row)
        text = getattr(text, "value", text)  # of an enum
        if isinstance(text, str) and not is_blank(text):
            return currency_named(text)
    return None
