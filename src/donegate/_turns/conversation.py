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

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from donegate._common.errors import ContractError, DoneGateError
from donegate._common.serial import Payload, fingerprint
from donegate._exec.control import Control, OutOfTime
from donegate._files.scratch import scratch_copy
from donegate._files.store import Store
from donegate._gate import events
from donegate._gate.contract import Contract
from donegate._gate.gate import Gate
from donegate._gate.journal import Journal
from donegate._gate.starting import begin_run, fork_run
from donegate._gate.state import Log, State
from donegate._gate.step import Step
from donegate._gate.verdict import Outcome, Verdict
from donegate._remote.address import Remote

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
    is_midway = bool(gate._state.begun.workflow) or gate.outcome in (Outcome.OPEN, *_DECIDED)
    return is_midway or has_baseline(gate)


def go_on(gate: Gate, inputs: Any) -> None:
    """Give the run a new budget and this turn's inputs. It never goes on with outdated ones."""
    if gate.outcome not in _DECIDED:
        gate.reopen(inputs=inputs)
    elif fingerprint(inputs) != fingerprint(gate._state.inputs.value):
        raise ContractError(
            f"The thread's last run ({gate.outcome}) had other inputs, and cannot take new ones. "
            "Answer its review with approve or reject, or call forget(thread)."
        )


def hand_over(gate: Gate, spent: int, *, is_other_agent: bool = False) -> None:
    """Give a run that conversations share to one that has ``spent`` so many claims this turn.

    What another conversation has spent, or its giving up, is then no longer in the way.
    """
    with gate._turn(Control()):
        spent = min(spent, gate._step.max_claims - 1)  # a claim is being made, so one is left
        is_going = gate._state.outcome in (Outcome.OPEN, *_DECIDED)
        if is_other_agent or not is_going or claims_spent(gate) != spent:
            gate._log.record(events.Reopened(None, spent, is_other_agent))


def fork(
    earlier: Gate,
    steps: Sequence[Step],
    *,
    inputs: Any,
    journal: Path | None,
    on_event: Callable[[events.Event], object] | None,
) -> Gate | None:
    """A new run on ``earlier``'s baseline, or None if it is better off with its own.

    Frameworks do not show every ending, so a run that has not ended may be at work or long dead.
    A gate of its own on the same baseline is right in both cases.
    """
    run = fork_run(earlier._run, steps, inputs, journal, on_event)
    return Gate(run) if run else None


def claim(
    gate: Gate, answer: Any, spent: int, since: float, timeout: float, *, is_other_agent: bool
) -> Verdict:
    """The verdict on a stop, made at the time ``since`` by a conversation that shares the run.

    No test runs again for files that are already accepted or under review, nor for files that
    failed their tests while this stop waited for its turn.
    """
    state, last = gate._state, gate.verdict
    is_failing = last is not None and "tests_failed" in last.codes and state.active_at > since
    is_known = (is_failing or gate.outcome in _DECIDED) and is_as_judged(gate)
    hand_over(gate, spent, is_other_agent=is_other_agent)
    if last is None or not is_known:
        return gate.claim_done(answer, timeout=timeout)
    if is_failing:
        with gate._turn(Control()):
            last = gate._decide(last.refusals, last.notes)
            gate._log.record(events.Claimed(Payload(answer)), events.Judged(last, state.digest))
    return last


def begin(
    contract: Contract,
    root: Path | Remote,
    inputs: Any,
    journal: Path,
    timeout: float | None,
    files: Mapping[str, bytes | None],
    notes: Sequence[str],
    *,
    fresh: bool = False,
    continued: bool = False,
) -> Gate:
    """A new run whose baseline is the workspace with ``files`` replaced, or deleted by None.

    This is how a baseline moves under work that is not yet accepted: ``files`` undo that work.
    """
    with ExitStack() as stack:
        copy = None
        if files:
            if isinstance(root, Remote):
                raise DoneGateError("The workspace is remote.")
            copy = stack.enter_context(scratch_copy(root, (), {}, Store()))
            for path, content in sorted(files.items(), key=lambda file: file[1] is not None):
                copy.delete(path) if content is None else copy.write(path, content)
        given = (root, inputs, journal, None, Control(timeout), fresh, continued)
        try:
            run = begin_run(contract.steps, contract._options(), *given, copy=copy, notes=notes)
        except OutOfTime:
            raise DoneGateError(
                "Taking the baseline outlasted the deadline: the tests hang, or need more time."
            ) from None
        return contract.resume(journal) if files else Gate(run)


def claims_spent(gate: Gate) -> int:
    return gate._state.spent.get(gate._state.step, 0)


def has_baseline(gate: Gate) -> bool:
    """Whether the run recorded anything at its start: files, or a database's rows, say."""
    return bool(gate.workspace or gate._state.stages[0].opened.baselines)


def is_as_judged(gate: Gate) -> bool:
    """Whether the files are those of the last claim."""
    return gate._is_as_judged(gate._run.view(Control()))


def recorded(journal: Path) -> State:
    """A run's state from its journal alone, with no contract."""
    return Log(Journal(journal), None).refresh()
