"""The conversation policy: what the next turn does with the run that the last one left.

| The last run is                        | The next turn gets                  |              |
|----------------------------------------|-------------------------------------|--------------|
| accepted, and nobody worked on since   | a new run, with a new baseline      | `is_settled` |
| waiting for a person                   | that run, as it is                  | `go_on`      |
| open or over                           | that run, with a new budget         | `go_on`      |
| perhaps still at work in another place | a run of its own, on that baseline  | `fork`       |

So only an acceptance gives a new baseline, and "try again" launders nothing. Hooks and adapters
find the last run and say what their host has seen; they decide none of this. ``turns/`` applies
it to a workspace that several conversations, a person and git all change.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

from donegate._common.errors import ContractError
from donegate._common.serial import fingerprint
from donegate._gate.gate import Gate
from donegate._gate.hosting import begin as begin
from donegate._gate.hosting import claims_spent as claims_spent
from donegate._gate.hosting import fork as fork
from donegate._gate.hosting import hand_over as hand_over
from donegate._gate.hosting import has_baseline as has_baseline
from donegate._gate.hosting import is_as_judged as is_as_judged
from donegate._gate.hosting import recorded as recorded
from donegate._gate.hosting import repeat_refusal, state_of
from donegate._gate.verdict import Outcome, Verdict

_DECIDED = (Outcome.ACCEPTED, Outcome.NEEDS_REVIEW)  # a budget means nothing to these


def is_settled(gate: Gate, *, may_have_worked: bool) -> bool:
    """Whether a new baseline would hide nothing.

    If the agent ``may_have_worked`` after its acceptance, the files must still be as accepted.
    """
    return gate.outcome is Outcome.ACCEPTED and (not may_have_worked or is_as_judged(gate))


def is_left_open(journal: Path, workspace: object) -> bool:
    """Whether the journal's run worked in this workspace, and was not accepted."""
    state = recorded(journal)
    if not state.stages or state.outcome is Outcome.ACCEPTED:
        return False
    return state.begun.workspace == (str(workspace) if workspace else None)


def has_something_to_lose(gate: Gate) -> bool:
    """Whether a new run would not do for this unaccepted one: it has a baseline, or is midway."""
    is_midway = bool(state_of(gate).begun.workflow) or gate.outcome in (Outcome.OPEN, *_DECIDED)
    return is_midway or has_baseline(gate) or bool(state_of(gate).calls)


def go_on(gate: Gate, inputs: Any) -> None:
    """Give the run a new budget and this turn's inputs. It never goes on with outdated ones."""
    if gate.outcome not in _DECIDED:
        gate.reopen(inputs=inputs)
    elif fingerprint(inputs) != fingerprint(state_of(gate).inputs.value):
        raise ContractError(
            f"The thread's last run ({gate.outcome}) had other inputs, and cannot take new ones. "
            "Answer its review with approve or reject, or call forget(thread)."
        )


def claim(
    gate: Gate, answer: Any, spent: int, since: float, timeout: float, *, is_other_agent: bool
) -> Verdict:
    """The verdict on a stop, made at the time ``since`` by a conversation that shares the run.

    No test runs again for files that are already accepted or under review, nor for files that
    failed their tests while this stop waited for its turn.
    """
    state, last = state_of(gate), gate.verdict
    is_failing = last is not None and "tests_failed" in last.codes and state.active_at > since
    is_known = (is_failing or gate.outcome in _DECIDED) and is_as_judged(gate)
    hand_over(gate, spent, is_other_agent=is_other_agent)
    if last is None or not is_known:
        return gate.claim_done(answer, timeout=timeout)
    if is_failing:
        return repeat_refusal(gate, answer)
    return last
