"""CSV as spreadsheets save it: any delimiter, with titles, empty rows, units and totals."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal, localcontext
from functools import lru_cache
from itertools import accumulate, islice, product, takewhile

from donegate._data.amounts import EXACT, read_amount
from donegate._data.currencies import currency_of
from donegate._data.faults import MOST_CELLS, Fault, shown, too_large

_DELIMITERS = ",;\t|"
_HEAD = 50  # the header is among this many rows that are not empty
_SAMPLE = 1 << 18  # characters that show the layout
_MARKDOWN = re.compile(r"(?m)^(?=.*\|).*\n(?=.*\|)[ |:]*-[ |:-]*$")
_HINT = "Save it as CSV: one header row, and quotes around cells that hold the delimiter."
_Row = Mapping[str, str]
_TOTAL = re.compile(
    r"(?i)\W*(?:(?:grand|sub|sous)[ -]?)?(?:total[es]?|totaal|sum(?:me|ma)?|somme|suma|razem|итого"
    r"|(?:gesamt|zwischen|end)(?:summe|betrag)|gesamt|合計|合计)"
    r"(?: (?:amount|due|général|eur|usd|gbp|chf|\(.*\)))?\W*"
)
_UNIT = re.compile(r"\(\D+\)|\[\D+\]|%|-|[kmc]?[glm]|t|h|s|pcs|kWh")


class Row(dict[str, str]):
    """Cells by their column's heading. ``headings`` finds a heading from its folded form."""

    __slots__ = ("headings", "line")

    headings: dict[str, str]
    line: int


class Table(list[Row]):
    """All the rows, so that a path can reach a total by its index."""

    name = ""
    is_owners = False

    def data_rows(self) -> list[int]:
        """The index of each row that is no total of others."""
        totals = _total_rows(self)
        for n in (n for n, adds_up in totals.items() if not adds_up):
            message = (
                f"{self.name}, line {self[n].line}: it is labelled as a total but is not the sum "
                "of the rows above, so it is ambiguous whether it is a row. The owner can settle "
                "it with a path: [:-1] leaves the last row out, and [0:] takes every row."
            )
            raise Fault("data_unreadable", message).blame(self.is_owners)
        return [n for n in range(len(self)) if n not in totals]


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """What is left of a heading without its case and spacing: ``Unit Price`` is ``unit_price``."""
    return re.sub(r"[\s_\u200b\ufeff-]+", "", unicodedata.normalize("NFKC", name).casefold())


def read_table(text: str, name: str, columns: Collection[str] = ()) -> Table:
    """``columns`` are the names that the caller will ask for, and tell the header from a title."""
    text, delimiters = text.rstrip("\x1a"), _DELIMITERS
    if declared := re.match(r'"?sep=([^\n"])"?[,;]*(?=\n)', text):  # Excel's way to name it
        text, delimiters = text[declared.end() :], declared[1]
    if piped := _MARKDOWN.search(text[:_SAMPLE]):  # blank its rule and the text around it
        lines = text.split("\n")
        first = text.count("\n", 0, piped.start())
        rows = [row.strip() for row in takewhile(lambda row: "|" in row, lines[first:])]
        if any("|" in row for row in lines[first + len(rows) :]):
            message = f"{name} has more than one table, which is ambiguous."
            raise Fault("data_unreadable", message, "Give the data as one table.")
        rows[1] = ""
        text = "\n" * first + re.sub(r"(?m)^\||\*\*|`", "", "\n".join(rows))
        delimiters = "|"
    wanted = set(map(fold, columns))
    sample = text[:_SAMPLE]
    layouts = [(*_header(sample, delimiter, wanted), delimiter) for delimiter in delimiters]
    _, header_line, delimiter = max(layouts, key=lambda layout: layout[0])

    table, header, headings = Table(), None, dict[str, str]()
    try:
        for line, cells in _rows(text, delimiter, header_line):
            if header is None:
                header, headings = cells, _headings(cells, name, line)
                while not header[-1]:
                    header.pop()
                if len(header) * text.count("\n") > MOST_CELLS:
                    raise too_large(f"{name} has more than the limit of {MOST_CELLS:,} cells.")
                continue
            if any(cells[len(header) :]):
                raise Fault(
                    "data_unreadable",
                    f"{name}, line {line}: it has more cells than the header's {len(header)}, so "
                    f"it is ambiguous which {delimiter!r} is a delimiter and which is in a value.",
                    _HINT,
                )
            row = Row(zip(header, cells + [""] * (len(header) - len(cells)), strict=False))
            row.pop("", None)
            row.line, row.headings = line, headings
            table.append(row)
    except csv.Error as error:
        raise Fault("data_unreadable", f"{name} is not valid CSV: {error}.", _HINT) from None
    table.name = name
    if table[1:] and _is_units(table[0], table[1]):
        del table[0]
    return table


def _rows(text: str, delimiter: str, first: int = 1) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, from line ``first`` on, with the number of its first line."""
    lines = islice(io.StringIO(text), first - 1, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line = first
    for cells in reader:
        if reader.line_num + first - line > 1:
            _require_closed_quotes(text, line, cells)
        cells = [cell.strip() for cell in cells]
        if any(cells):
            yield line, cells
        line = reader.line_num + first


def _require_closed_quotes(text: str, line: int, cells: list[str]) -> None:
    """A quote that is never closed swallows the rest of the file, rows and all.

    The reader's strict mode would tell, but it also rejects a space after a closing quote.
    """
    if text.endswith('"' + cells[-1].replace('"', '""')) and "\n" in cells[-1].strip():
        raise csv.Error(f"a quote on line {line} is never closed")


def _header(sample: str, delimiter: str, wanted: set[str]) -> tuple[tuple[int, ...], int]:
    """How well this delimiter fits, and the line of the header if it is the right one."""
    rows: list[tuple[int, list[str]]] = []
    with suppress(csv.Error):
        for row in islice(_rows(sample, delimiter), _HEAD):
            rows.append(row)
    if not rows:
        return (0,), 1

    def likeness(row: tuple[int, list[str]]) -> tuple[int, int]:
        filled = [cell for cell in row[1] if cell]
        named = len(wanted.intersection(fold(cell) for cell in filled if len(cell) < 200))
        return named, len(filled) if named else min(len(filled), 2)

    line, header = best = max(rows, key=likeness)
    fits = all(not any(cells[len(header) :]) for n, cells in rows if n > line)
    return (*likeness(best), fits, -line * (not likeness(best)[0]), len(header)), line


def _headings(cells: list[str], name: str, line: int) -> dict[str, str]:
    headings: dict[str, str] = {}
    for cell in filter(None, cells):
        if fold(cell) in headings:
            raise Fault(
                "data_unreadable",
                f"{name}, line {line}: two columns are named {shown(cell)}, which is ambiguous.",
                "Give each column its own heading.",
            )
        headings[fold(cell)] = cell
    return headings


def _is_units(row: _Row, below: _Row) -> bool:
    """Whether a row holds only units, each above an amount."""
    return all(
        (_UNIT.fullmatch(cell) or currency_of(cell)) and _amount(below[name], ".") is not None
        for name, cell in row.items()
        if cell
    )


def _total_rows(rows: Sequence[_Row]) -> dict[int, bool]:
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
