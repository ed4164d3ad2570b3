"""Rows that people add to a table and that are not its data: units, and totals."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal, localcontext
from itertools import accumulate, product

from donegate._data.amounts import EXACT, read_amount
from donegate._data.currencies import currency_of
from donegate._data.faults import Fault

_Row = Mapping[str, str]
_TOTAL = re.compile(
    r"(?i)\W*(?:(?:grand|sub|sous)[ -]?)?(?:total[es]?|totaal|sum(?:me|ma)?|somme|suma|razem|итого"
    r"|(?:gesamt|zwischen|end)(?:summe|betrag)|gesamt|合計|合计)"
    r"(?: (?:amount|due|général|eur|usd|gbp|chf|\(.*\)))?\W*"
)
_UNIT = re.compile(r"\(\D+\)|\[\D+\]|%|-|[kmc]?[glm]|t|h|s|pcs|kWh")


def is_units(row: _Row, below: _Row) -> bool:
    """Whether a row holds only units, each above an amount."""
    return all(
        (_UNIT.fullmatch(cell) or currency_of(cell)) and _amount(below[name], ".") is not None
        for name, cell in row.items()
        if cell
    )


def total_rows(rows: Sequence[_Row]) -> dict[int, bool]:
    """The rows with only a label such as "Total" and amounts, and whether each is a true sum.

    That is, in some column, of all the data above it or of what follows the total before.
    A last row whose label is left blank is among them only if it is a true sum.
    """
    totals = {n: False for n, row in enumerate(rows) if n and _is_labelled(row)}
    last = len(rows) - 1
    unlabelled = last not in totals and _ends_without_a_label(rows)
    if unlabelled:
        totals[last] = False
    names = {name for n in totals for name, cell in rows[n].items() if cell}
    with localcontext(EXACT):
        for name, mark in product(names, ".,"):
            if all(totals.values()):
                break
            column = [_amount(row[name], mark) for row in rows]
            sums = list(accumulate(0 if n in totals else x or 0 for n, x in enumerate(column)))
            for before, n in zip([None, *totals], totals, strict=False):
                totals[n] |= column[n] in (sums[n], sums[n] - sums[before] if before else sums[n])
    if unlabelled and not totals[last]:
        del totals[last]
    return totals


def _ends_without_a_label(rows: Sequence[_Row]) -> bool:
    if len(rows) < 3:  # a sum of one row is only a copy of it
        return False
    return not _first(rows[-1]) and all(map(_first, rows[:-1])) and _has_only_amounts(rows[-1], "")


def _first(row: _Row) -> str:
    return next(iter(row.values()), "")


def _is_labelled(row: _Row) -> bool:
    label = next(filter(None, row.values()), "")
    return bool(_TOTAL.fullmatch(label)) and _has_only_amounts(row, label)


def _has_only_amounts(row: _Row, label: str) -> bool:
    cells = [cell for cell in row.values() if cell != label and cell.strip("-")]
    amounts = [cell for cell in cells if not currency_of(cell)]
    return bool(amounts) and all(_amount(cell, ".") is not None for cell in amounts)


def _amount(cell: str, mark: str) -> Decimal | None:
    with suppress(Fault):
        return read_amount(cell, lambda: mark).value
    return None
