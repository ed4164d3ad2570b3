"""A stated total against its parts: the arithmetic, and how to show it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from donegate._data.currencies import Currency
from donegate._data.faults import MOST_DETAILS, Fault, bulleted
from donegate._data.formula import Line

ROUNDINGS = ("half_up", "half_even", "half_down", "up", "down", "ceiling", "floor")


class Rounding(NamedTuple):
    step: Decimal | None
    mode: str
    on: str  # "line" or "sum"

    def at(self, stage: str, value: Decimal) -> Decimal:
        if self.step is None or stage != self.on:
            return value
        return (value / self.step).to_integral_value(f"ROUND_{self.mode.upper()}") * self.step

    def __str__(self) -> str:
        where = "on each line" if self.on == "line" else "on the sum"
        return f", rounded {self.mode} to {self.step:f} {where}" if self.step else ""


class Sum:
    """One equation. Use it within the exact decimal context."""

    def __init__(
        self, name: str, total: list[Line], parts: list[Line], minus: list[Line], rounding: Rounding
    ) -> None:
        self.name = name
        self.lines = [*total, *parts, *minus]
        self._signed = [("+", line) for line in parts] + [("-", line) for line in minus]
        self._rounding = rounding
        self.stated = sum((line.value for line in total), Decimal(0))
        added, taken = (
            sum((rounding.at("line", line.value) for line in lines), Decimal(0))
            for lines in (parts, minus)
        )
        self.computed = rounding.at("sum", added - taken)
        self.difference = self.stated - self.computed

    def rule(self) -> str:
        """What failed, with no figure: the agent could copy one, or work it out from the others."""
        terms = dict.fromkeys(f"{sign} {line.term.text}" for sign, line in self._signed)
        right = " ".join(terms).removeprefix("+ ") or 0
        return f"{self.name} does not equal {right}{self._rounding}."

    def working(self, limit: int) -> list[str]:
        """Both sides, and then the parts. Rows never crowd out a single amount such as the tax."""
        stated, computed, difference = self._sides()
        sides = f"{self.name} is {stated}, but its parts come to {computed}{self._rounding}"
        sizes = Counter(line.term.text for _, line in self._signed)
        order = sorted(range(len(self._signed)), key=lambda n: sizes[self._signed[n][1].term.text])
        kept = (self._signed[n] for n in sorted(order[:limit]))
        rows = [f"{sign} {line.place}: {self._worked(line)}" for sign, line in kept]
        parts = bulleted(rows, limit, len(self._signed)).splitlines()
        return [f"{sides}: a difference of {difference}.", *parts]

    def details(self) -> dict[str, Any]:
        rows = [
            {"path": line.place, "sign": sign, "amount": _digits(line.value)}
            for sign, line in self._signed[:MOST_DETAILS]
        ]
        sides = dict(zip(("total", "sum", "difference"), self._sides(), strict=True))
        return {"path": self.name, **sides, "rows": rows, "count": len(self._signed)}

    def figures(self) -> frozenset[tuple[tuple[str, tuple[Decimal, ...]], int]]:
        """What was read, whatever the order of the rows."""
        return frozenset(Counter(map(identity, self.lines)).items())

    def _sides(self) -> list[str]:
        sides = [self.stated, self.computed, self.difference]
        places = max(-int(side.as_tuple().exponent) for side in sides)
        return [_digits(side, 2 if places == 1 else places) for side in sides]

    def _worked(self, line: Line) -> str:
        value = self._rounding.at("line", line.value)
        is_plain = len(line.figures) == 1 and value == line.value
        return _digits(value) if is_plain else f"{line.working} = {_digits(value)}"


def identity(line: Line) -> tuple[str, tuple[Decimal, ...]]:
    return line.term.text, line.figures


def mixed_currencies(lines: Iterable[Line]) -> Fault | None:
    seen: dict[frozenset[str], Line] = {}
    for line in lines:
        for currency in line.currencies:
            seen.setdefault(currency, line)
    if not seen or frozenset.intersection(*seen):
        return None
    places = [f"{line.place} is in {_named(sorted(codes))}" for codes, line in seen.items()]
    hint = "Go back to the source and check each amount's currency. Do not convert or relabel any."
    veiled = f"The currencies are mixed: {', '.join(line.place for line in [*seen.values()][:5])}"
    message = f"The currencies are mixed: {'; '.join(places[:5])}"
    is_owners = [line.document.is_owners for line in seen.values()]
    fault = Fault("currency_mixed", message, hint, veiled=veiled)
    fault.quotes_owner = any(is_owners)
    return fault.blame(all(is_owners))


def relabelled(sums: Iterable[Sum], original: Iterable[Sum]) -> Fault | None:
    """A sum whose currency is not that of any sum with the same figures in the source."""
    spare: defaultdict[object, dict[Currency, list[Sum]]] = defaultdict(dict)
    for one in original:
        spare[one.figures()].setdefault(_currency(one), []).append(one)
    # The most definite choose first: a "$", or no currency at all, can do with what is left.
    for one in sorted(sums, key=lambda one: len(_currency(one)) or float("inf")):
        ours, theirs = _currency(one), spare[one.figures()]
        fitting = [c for c in theirs if c & ours or not (c and ours)]
        if not fitting:
            return mixed_currencies(one.lines + next(iter(theirs.values()))[0].lines)
        best = min(fitting, key=lambda c: len(c) or float("inf"))
        theirs[best].pop()
        if not theirs[best]:
            del theirs[best]
    return None


def _currency(one: Sum) -> Currency:
    """What all its amounts may be in; empty if none says."""
    named = {currency for line in one.lines for currency in line.currencies}
    return frozenset.intersection(*named) if named else frozenset()


def _named(codes: Sequence[str]) -> str:
    return "dollars" if "USD" in codes and len(codes) > 1 else " or ".join(codes)


def _digits(value: Decimal, places: int | None = None) -> str:
    """Without an exponent, and cut short only where a division never ends."""
    if places is None:
        places = -int(value.as_tuple().exponent)
        places = 2 if places == 1 else places
    return f"{value + 0:.{max(places, 0)}f}" if places <= 80 else f"{value:.20f}..."
