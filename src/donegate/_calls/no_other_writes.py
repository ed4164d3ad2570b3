"""NoOtherWrites: the tools that change things were called only as the step asks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import attrs

from donegate._calls.called import CANNOT_UNDO, Called, is_among, not_kept
from donegate._checks.any_of import AnyOf
from donegate._common.text import clip, count
from donegate._data.faults import MOST_DETAILS, bulleted
from donegate._data.reading import Reading, as_several
from donegate._gate.context import Context
from donegate._gate.hosting import NO_ANSWER
from donegate._gate.tools import recorded
from donegate._gate.verdict import Kind, Refusal


@attrs.frozen(init=False)
class NoOtherWrites(Reading):
    """``tools`` had no successful call beyond what the step's ``Called`` verifiers ask for.

    Each ``Called`` covers one call, or its ``times``. A tool may be a pattern such as ``send_*``.
    A write that has happened cannot be taken back, so the claim goes to a person.
    """

    tools: tuple[str, ...]
    name: str | None

    def __init__(self, *tools: str | Iterable[str], name: str | None = None) -> None:
        self.__attrs_init__(as_several(tools, "NoOtherWrites", "tool"), name)

    def _refusals(self, context: Context) -> Iterator[Refusal]:
        calls = context.calls
        writes = [n for n, call in enumerate(calls) if call.ok and is_among(call.tool, self.tools)]
        found = (_allowance(verifier, context) for verifier in context.verifiers if writes)
        allowances = [allowance for allowance in found if allowance.room]
        uncovered = [n for n in writes if not _cover(n, allowances, set())]
        # A step answers for its own calls, also for those before a restart or an amendment.
        unasked = [n for n in uncovered if calls[n].step == context.step]
        if unasked:
            lines = [f"{calls[n].tool} {recorded(calls[n].arguments)}" for n in unasked[:8]]
            head = f"{count(len(unasked), 'call')} went beyond what was asked:"
            message = f"{head}\n{bulleted(lines, total=len(unasked))}"
            details = {"calls": unasked[:MOST_DETAILS], "count": len(unasked)}
            kind = Kind.NEEDS_REVIEW
            yield Refusal("unasked_write", message, CANNOT_UNDO, kind=kind, details=details)
        elif doubts := [n for one in allowances for n in one.covered if n in one.unknown]:
            yield not_kept(calls[doubts[0]].tool)
        else:
            self._tell_what_was_seen(context)

    def _tell_what_was_seen(self, context: Context) -> None:
        calls = context.calls
        if lost := [c for c in calls if c.result == NO_ANSWER and is_among(c.tool, self.tools)]:
            context.saw(f"{lost[0].tool} got no answer, and may have taken effect.", caveat=True)
        elif not calls:  # which is also what a host that records none would see
            context.saw("No tool call was recorded.")
        else:
            context.saw(f"No call of {clip(', '.join(self.tools), 200)} beyond those asked for.")


@attrs.define(eq=False)
class _Allowance:
    """Room for some calls, out of those that fit one verifier or may do so."""

    room: int = 0
    fitting: set[int] = attrs.Factory(set)
    unknown: set[int] = attrs.Factory(set)
    covered: list[int] = attrs.Factory(list)


def _allowance(verifier: Any, context: Context) -> _Allowance:
    if isinstance(verifier, Called):
        found = verifier.matches(context)
        room = 1 if verifier.times is None else verifier.times
        return _Allowance(room, {*found.fitting, *found.unknown}, set(found.unknown))
    either = _Allowance()
    if isinstance(verifier, AnyOf):  # it asks for one of its alternatives, and not for all
        for one in (_allowance(alternative, context) for alternative in verifier.alternatives):
            either.room = max(either.room, one.room if one.fitting else 0)
            either.fitting |= one.fitting
            either.unknown |= one.unknown
    return either


def _cover(call: int, allowances: list[_Allowance], tried: set[_Allowance]) -> bool:
    """Find room for a call, moving another on if need be: a loose rule may hold a strict one's."""
    candidates = [one for one in allowances if call in one.fitting and one not in tried]
    for allowance in candidates:
        if len(allowance.covered) < allowance.room:
            allowance.covered.append(call)
            return True
    tried.update(candidates)
    for allowance in candidates:
        for place, other in enumerate(allowance.covered if len(tried) < len(allowances) else ()):
            if _cover(other, allowances, tried):
                allowance.covered[place] = call
                return True
    return False
