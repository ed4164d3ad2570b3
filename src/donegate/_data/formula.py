"""The terms of a sum, such as ``lines[*].quantity * lines[*].price``, and their values."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import attrs

from donegate._common.errors import ContractError
from donegate._data.currencies import Currency, currency_named
from donegate._data.documents import Document, Documents
from donegate._data.faults import Fault, invalid
from donegate._data.paths import Found, Location, follow, locate
from donegate._data.tables import Row, Table
from donegate._data.values import MISSING, field, fields_of, is_blank

Place: TypeAlias = tuple[Document, Found]

REREAD = (
    "Go back to the source and read it again: look for a row that is left out, repeated or "
    "misread. Copy only figures that the source shows."
)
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


def no_rows(path: str) -> Fault:
    return Fault("no_rows", f"There are no rows at {path}", REREAD)


@attrs.define
class Evaluator:
    """Works terms out. Amounts that cannot be read gather in ``faults``, to be told at once."""

    _documents: Documents
    _currency_field: str | None
    _source: Location | None  # where paths into the main document are read instead
    faults: list[Fault] = attrs.Factory(list)
    _holders: dict[object, tuple[Mapping[Any, Any], Currency | None]] = attrs.Factory(dict)

    def find(self, location: Location, row: Place | None = None) -> tuple[Document, list[Found]]:
        if row and not location.root:
            return row[0], list(follow(row[1], location.steps))
        if self._source and location.root in ("", "$"):
            moved = Location(self._source.root, self._source.steps + location.steps)
            return self._documents.find(moved, original=True)
        return self._documents.find(location)

    def side(
        self, texts: Iterable[str], row: Place | None, *, is_minus: bool = False
    ) -> list[Line]:
        """The values of these terms: the total, the parts, or what is taken off."""
        lines, lists, known = list[Line](), dict[str, list[Line]](), len(self.faults)
        for term in map(parse_term, texts):
            found, is_a_list = self._lines(term, row, is_minus)
            lines += found
            if is_a_list and not term.is_optional:
                lists[term.text] = found
        # No discounts is an answer, and so is no charges beside some lines. No lines is not.
        if lists and not (any(lists.values()) or is_minus or len(self.faults) > known):
            first = parse_term(next(iter(lists)))
            is_owners = all(location.root == "inputs" for location in first.locations)
            self.faults.append(no_rows(first.text).blame(is_owners))
        return lines

    def _lines(self, term: Term, row: Place | None, is_minus: bool) -> tuple[list[Line], bool]:
        """The term's values, and whether it ranges over rows."""
        columns: list[list[Line | None]] = []
        ranging: list[int] = []
        for n, factor in enumerate(term.factors):
            if isinstance(factor.source, Decimal):
                value = factor.source / 100 if factor.is_percent else factor.source
                columns.append([Line(term, Document(None, term.text), (), (value,), value, ())])
                continue
            document, found = self.find(factor.source, row)
            is_column = isinstance(document.value, Table) and not (row and not factor.source.root)
            is_cell = any(isinstance(step, int) for step in factor.source.steps)
            if factor.source.rows or (is_column and not is_cell):
                ranging.append(n)
            columns.append([self._figure(term, factor, document, item, is_minus) for item in found])
        size, *other_sizes = {len(columns[n]) for n in ranging} or {1}
        if other_sizes:
            message = f"The factors of {term.text} have different numbers of rows"
            self.faults.append(Fault("amount_missing", message))
            return [], True
        rows = zip(*(c if n in ranging else c * size for n, c in enumerate(columns)), strict=True)
        lead = min(ranging, default=0)
        products = (self._product(figures, lead) for figures in rows if all(figures))
        return list(filter(None, products)), bool(ranging)

    def _product(self, factors: Sequence[Any], lead: int) -> Line | None:
        """One line out of a line for each factor. It has the place of the ``lead``."""
        line: Line = factors[lead]
        figures = tuple(factor.value for factor in factors)
        pairs = list(zip(line.term.factors, figures, strict=True))
        above = math.prod(figure for factor, figure in pairs if not factor.divides)
        below = math.prod(figure for factor, figure in pairs if factor.divides)
        if not below:
            message = f"{line.term.text} divides by zero at {line.place}"
            self.faults.append(Fault("amount_invalid", message).blame(line.document.is_owners))
            return None
        currencies = tuple(currency for factor in factors for currency in factor.currencies)
        return line._replace(figures=figures, value=Decimal(above) / below, currencies=currencies)

    def _figure(
        self, term: Term, factor: Factor, document: Document, found: Found, is_minus: bool
    ) -> Line | None:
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
        return Line(term, document, found.trail, (value,), value, tuple(currencies))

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
