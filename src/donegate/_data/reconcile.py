"""Reconcile: a total equals the sum of its parts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from decimal import Decimal, localcontext
from functools import partial
from itertools import chain
from typing import Any, Literal

import attrs

from donegate._common.errors import ContractError, DoneGateError
from donegate._common.text import clip, count
from donegate._data.amounts import EXACT, as_decimal
from donegate._data.documents import Documents
from donegate._data.faults import MOST_DETAILS, Fault, bulleted, discreet, grouped, shown
from donegate._data.formula import REREAD, Evaluator, Line, Place, Term, no_rows, parse_term
from donegate._data.paths import EVERY, Location, as_path, follow, leaves, locate
from donegate._data.reading import (
    FLAG,
    MARK,
    NO_TOLERANCE,
    PATH,
    Reading,
    as_names,
    as_tolerance,
    as_workspace_file,
    checked_by,
)
from donegate._data.sums import ROUNDINGS, Rounding, Sum, identity, mixed_currencies, relabelled
from donegate._data.values import MISSING, is_filler, is_list
from donegate._gate.context import Context
from donegate._gate.verdict import Kind, Refusal

_KEEP = "Keep the figures as the source has them. A person must decide."
_PATH_OR_FILE = checked_by(partial(as_path, whole_file=True))


def _as_step(step: Decimal | float | str | None) -> Decimal | None:
    return None if step is None else as_decimal(step, "Reconcile: round_to")


def _as_rounding(name: str) -> str:
    return str(name).lower().removeprefix("round_").replace("-", "_")


@attrs.frozen
class Reconcile(Reading):
    """``total`` equals the sum of ``parts`` less that of ``minus``, within ``tolerance``.

    Each is a path into the answer (or ``file``), such as ``lines[*].amount`` or ``inputs.total``,
    or a product such as ``quantity * price``. With ``each``, the rule holds for every row there.
    ``round_to`` is a step such as ``"0.01"``, applied to each ``"line"`` or to the ``"sum"``.
    ``decimal`` is the mark by which to read an amount like ``1.234``.

    ``source`` is where the same paths give the source's figures, which must be copied faithfully.
    ``discrepancy`` is a field in which the agent may report that the source does not add up.
    With ``reveal``, a refusal shows the figures, and so the agent can copy them.
    """

    total: str
    parts: tuple[str, ...] = attrs.field(default=(), converter=as_names)
    minus: tuple[str, ...] = attrs.field(default=(), converter=as_names)
    tolerance: Decimal = attrs.field(default=NO_TOLERANCE, converter=as_tolerance)
    decimal: Literal[".", ","] | None = attrs.field(default=None, validator=MARK)
    each: str | None = attrs.field(default=None, validator=PATH, kw_only=True)
    round_to: Decimal | None = attrs.field(default=None, converter=_as_step, kw_only=True)
    rounding: str = attrs.field(default="half_up", converter=_as_rounding, kw_only=True)
    round_on: Literal["line", "sum"] = attrs.field(default="sum", kw_only=True)
    source: str | None = attrs.field(default=None, validator=_PATH_OR_FILE, kw_only=True)
    discrepancy: str | None = attrs.field(default=None, validator=PATH, kw_only=True)
    currency_field: str | None = attrs.field(default="currency", kw_only=True)
    file: str | None = attrs.field(default=None, converter=as_workspace_file, kw_only=True)
    name: str | None = attrs.field(default=None, kw_only=True)
    reveal: bool = attrs.field(default=False, validator=FLAG, kw_only=True)

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.total, str):
            raise ContractError(f"Reconcile: total must be a path, not {self.total!r}")
        for problem in chain(self._problems_with_terms(), self._problems_with_options()):
            raise ContractError(f"Reconcile({self.total!r}): {problem}")

    def _problems_with_terms(self) -> Iterator[str]:
        total, *terms = self._terms
        if not self.parts:
            yield "parts is empty, so nothing is checked"
        if len({term.text for term in self._terms}) < len(self._terms):
            yield "a path is named twice"
        if total.is_optional or all(term.is_optional for term in terms):
            yield "the total and at least one part cannot be optional"
        if not any(term.locations for term in self._terms):
            yield "it names only numbers, so nothing is checked"
        rows = [location.rows for location in total.locations if location.rows]
        products = (term for term in terms if len(term.factors) > 1)
        if any(location.rows in rows for term in products for location in term.locations):
            yield (
                "summed over all rows, one row's error could cancel another's. For a rule on each "
                "row, write Reconcile('amount', parts=['quantity * price'], each='lines[*]')"
            )

    def _problems_with_options(self) -> Iterator[str]:
        if not isinstance(self.currency_field, str | None):
            yield f"currency_field must be a name, not {self.currency_field!r}"
        if self.rounding not in ROUNDINGS:
            yield f"rounding must be one of {', '.join(ROUNDINGS)}, not {self.rounding!r}"
        if self.round_on not in ("line", "sum"):
            yield f"round_on must be 'line' or 'sum', not {self.round_on!r}"
        if self.round_to == 0 or (
            self.round_to is None and (self.rounding, self.round_on) != ("half_up", "sum")
        ):
            yield "rounding needs round_to, a step above zero such as '0.01'"
        if self._source and self._source.root in ("", "$"):
            yield f"source must lie in inputs or in a file, and {self.source!r} is in the answer"

    def begin(self, context: Context) -> None:
        if self._source and self._source.file:
            context.keep([self._source.file])

    def _refusals(self, context: Context) -> list[Refusal]:
        names = (name for term in self._terms for place in term.locations for name in place.names)
        documents = self._documents(context, names)
        with localcontext(EXACT):
            sums, faults = self._read(documents, None)
            if faults:
                return grouped(faults)
            if self._source:
                original, faults = self._read(documents, self._source)
                if faults:
                    return grouped(fault.blame(True) for fault in faults)
                if unfaithful := self._against_source(sums, original):
                    return [unfaithful]
            wrong = [one for one in sums if abs(one.difference) > self.tolerance]
            if wrong:
                return [self._mismatch(documents, sums, wrong)]
        if report := self._report(documents):
            message = f"The figures add up, but the agent reports a discrepancy: {report}"
            return [Refusal("source_inconsistent", message, _KEEP, kind=Kind.NEEDS_REVIEW)]
        return []

    def _read(self, documents: Documents, source: Location | None) -> tuple[list[Sum], list[Fault]]:
        evaluator = Evaluator(documents, self.currency_field, source)
        try:
            sums = [self._sum(evaluator, row) for row in self._rows(evaluator)]
        except Fault as fault:
            return [], [fault]
        return sums, evaluator.faults + [f for one in sums if (f := mixed_currencies(one.lines))]

    def _rows(self, evaluator: Evaluator) -> list[Place] | list[None]:
        if self.each is None:
            return [None]
        location = locate(self.each)
        document, found = evaluator.find(location)
        if not location.rows and found and is_list(found[0].value):  # "lines" for "lines[*]"
            found = list(follow(found[0], (EVERY,)))
        if not found or (len(found) == 1 and found[0].value is MISSING):
            raise no_rows(self.each).blame(document.is_owners)
        return [(document, row) for row in found]

    def _sum(self, evaluator: Evaluator, row: Place | None) -> Sum:
        total, parts = evaluator.side([self.total], row), evaluator.side(self.parts, row)
        minus = evaluator.side(self.minus, row, is_minus=True)
        name = total[0].place if len(total) == 1 else f"the sum of {self.total}"
        return Sum(name, total, parts, minus, Rounding(self.round_to, self.rounding, self.round_on))

    def _against_source(self, sums: list[Sum], original: list[Sum]) -> Refusal | None:
        if _figures(sums) == _figures(original):
            mixed = relabelled(sums, original)
            return mixed.refusal() if mixed else None
        ours, others = list(_unmatched(sums, original)), list(_unmatched(original, sums))
        extra = [f"{line.place} is {line.working}, which the source does not have" for line in ours]
        lacking = [f"{line.place} is {line.working}, which was not copied" for line in others]
        places = [f"{line.place} was not copied" for line in others]
        head = f"The figures are not those of the source.\n{bulleted(extra, 6)}".strip()
        told, revealed = (f"{head}\n{bulleted(said, 6)}".strip() for said in (places, lacking))
        details: dict[str, Any] = {"extra": extra[:MOST_DETAILS], "missing": lacking[:MOST_DETAILS]}
        return discreet("differs_from_source", told, revealed, REREAD, **details)

    def _mismatch(self, documents: Documents, sums: list[Sum], wrong: list[Sum]) -> Refusal:
        reason = self._why_the_source_is_at_fault(documents, sums)
        head, foot = [reason] if reason else [], []
        if self.each is None:
            working, details = "\n".join(wrong[0].working(12)), wrong[0].details()
        else:
            head.append(f"The rule fails in {len(wrong)} of {count(len(sums), 'row')}.")
            working = bulleted([" ".join(one.working(3)) for one in wrong[:5]], total=len(wrong))
            details = {"rows": [one.details() for one in wrong[:20]], "count": len(wrong)}
        if self.tolerance:
            foot.append(f"The tolerance is {self.tolerance:f}.")
        rules = bulleted([one.rule() for one in wrong[:5]], 5, len(wrong))
        told, revealed = ("\n".join([*head, body, *foot]) for body in (rules, working))
        if reason:
            kind = Kind.NEEDS_REVIEW
            return discreet("source_inconsistent", told, revealed, _KEEP, kind=kind, **details)
        way_out = f"say so in {self.discrepancy!r}" if self.discrepancy else "report that"
        hint = f"{REREAD} If the source itself does not add up, keep its figures and {way_out}."
        return discreet("totals_differ", told, revealed, hint, **details)

    def _why_the_source_is_at_fault(self, documents: Documents, sums: list[Sum]) -> str | None:
        try:
            original, faults = self._read(documents, self._source or locate("inputs"))
        except DoneGateError:  # inputs that the journal could not hold, and that nothing names
            original, faults = [], []
        is_owners = all(line.document.is_owners for one in original for line in one.lines)
        if not faults and (is_owners or self._source) and _figures(sums) == _figures(original):
            return "The source itself does not add up."
        report = self._report(documents)
        return report and f"The agent reports that the source does not add up: {report}"

    def _report(self, documents: Documents) -> str | None:
        """What the agent says in the ``discrepancy`` field, unless that is only a filler."""
        for said in documents.find(locate(self.discrepancy))[1] if self.discrepancy else ():
            if not all(is_filler(item.value) for item in leaves(said)):
                return clip(said.value, 300) if isinstance(said.value, str) else shown(said.value)
        return None

    @property
    def _source(self) -> Location | None:
        return locate(self.source, whole_file=True) if self.source else None

    @property
    def _terms(self) -> list[Term]:
        return list(map(parse_term, (self.total, *self.parts, *self.minus)))

    def _locations(self) -> list[Location | None]:
        others = [locate(path) for path in (self.each, self.discrepancy) if path]
        return [*(place for term in self._terms for place in term.locations), *others, self._source]


def _figures(sums: list[Sum]) -> Counter[object]:
    return Counter(one.figures() for one in sums)


def _unmatched(sums: list[Sum], others: list[Sum]) -> Iterator[Line]:
    spare = Counter(identity(line) for one in others for line in one.lines)
    for line in (line for one in sums for line in one.lines):
        spare[identity(line)] -= 1
        if spare[identity(line)] < 0:
            yield line
