"""Where a run is and what to do next, for programs and for the model."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import TYPE_CHECKING, Any

import attrs

from donegate._common.serial import plain
from donegate._common.text import count, scrub
from donegate._gate.verdict import Outcome

if TYPE_CHECKING:
    from donegate._gate.events import Planned
    from donegate._gate.state import State
    from donegate._gate.step import Step


@attrs.frozen(kw_only=True)
class Status:
    """A run at one moment. ``step`` is the open step, or the one at which the run ended."""

    outcome: Outcome
    step: str
    steps: tuple[str, ...]
    finished: tuple[str, ...]
    instructions: str
    allowed_tools: tuple[str, ...] | None
    answer_schema: dict[str, Any] | None = attrs.field(hash=False)
    plan: dict[str, Any] | None = attrs.field(hash=False)
    plan_digest: str | None
    claims_left: int
    restarts: int
    timed_out: bool
    notes: tuple[str, ...] = ()  # what verifiers remarked when the step opened

    @property
    def is_last(self) -> bool:
        return self.step == self.steps[-1]

    @property
    def text(self) -> str:
        """Where the run is and what to do next, for the model."""
        if self.outcome is Outcome.ACCEPTED:
            return "Accepted: every check passed."
        place = f"Step {self.steps.index(self.step) + 1} of {len(self.steps)}: {self.step}."
        lines = [place] if len(self.steps) > 1 else []
        if self.timed_out:
            lines.append("The run timed out. It is not done, and must be resumed to go on.")
        elif self.outcome is Outcome.NEEDS_REVIEW:
            lines.append("A person must review this. Stop here and wait for the review.")
        elif self.outcome is not Outcome.OPEN:
            lines.append(f"The run is over ({self.outcome}). Report that the work is not done.")
        else:
            lines += self._what_to_do()
        return "\n".join(filter(None, lines))

    def _what_to_do(self) -> list[str]:
        import json

        lines = [self.instructions]
        if self.allowed_tools is not None:
            lines.append(f"Tools allowed: {', '.join(self.allowed_tools) or 'none'}.")
        call = "claim_done" if self.is_last else "complete_step"
        answer = f", with an answer that fits {json.dumps(self.answer_schema)}"
        left = count(self.claims_left, "claim")
        lines.append(f"When ready, call {call}{answer if self.answer_schema else ''}. {left} left.")
        return lines

    def __str__(self) -> str:
        return self.text

    def to_dict(self) -> dict[str, Any]:
        """JSON data, with the text included."""
        data: dict[str, Any] = plain(self)
        return data | {"is_last": self.is_last, "text": self.text}


def status_of(
    steps: Sequence[Step],
    state: State,
    index: int | None = None,
    plan: Planned | None = None,
) -> Status:
    """The run's status; or, given an ``index``, what it will be once that step has opened."""
    outcome = state.outcome if index is None else Outcome.OPEN
    at = state.step if index is None else index
    step, names = steps[at], tuple(step.name for step in steps)
    plan = plan or state.plan
    values = deepcopy(plan.values) if plan else None
    return Status(
        outcome=outcome,
        step=step.name,
        steps=names,
        finished=names if outcome is Outcome.ACCEPTED else names[:at],
        instructions=_filled(step.instructions, values or {}),
        allowed_tools=step.allowed_tools,
        answer_schema=step.answer_schema,
        plan=values,
        plan_digest=plan.digest if plan else None,
        claims_left=step.max_claims - state.spent.get(at, 0),
        restarts=state.restarts,
        notes=tuple(state.stages[at].opened.notes) if index is None else (),
        timed_out=state.timed_out and index is None,
    )


def _filled(instructions: str, plan: Mapping[str, Any]) -> str:
    """Only the plan's own keys are replaced, and once, so other braces stay as they are."""

    def value(match: re.Match[str]) -> str:
        found = plan.get(match[1], match[0])
        return scrub(", ".join(found) if isinstance(found, list) else str(found))

    return re.sub(r"\{(\w+)\}", value, instructions)
