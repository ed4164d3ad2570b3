"""What hooks and adapters need of a gate beyond its public calls.

Code outside the kernel comes through here, and touches no private member.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import attrs

from donegate._common.errors import DoneGateError
from donegate._exec.control import Control, OutOfTime
from donegate._files.scratch import Scratch, scratch_copy
from donegate._files.store import Store
from donegate._gate import events
from donegate._gate.context import Context
from donegate._gate.contract import Contract
from donegate._gate.gate import Gate
from donegate._gate.journal import Journal
from donegate._gate.log import Log
from donegate._gate.members import Members
from donegate._gate.run import Run
from donegate._gate.starting import begin_run, fork_run, resume_run
from donegate._gate.state import State
from donegate._gate.step import Step
from donegate._gate.verdict import Outcome
from donegate._gate.view import RunView
from donegate._remote.address import Remote

NO_ANSWER = "No answer came. The call may or may not have taken effect."  # a failed call's result
_DECIDED = (Outcome.ACCEPTED, Outcome.NEEDS_REVIEW)  # a budget means nothing to these


def state_of(gate: Gate) -> State:
    """To read. Only the gate's events change it."""
    return gate._state


def run_of(gate: Gate) -> Run:
    """The run's files and views. Nothing in a ``Run`` decides an outcome."""
    return gate._run


def view_of(gate: Gate) -> RunView:
    """The run's files as they are now."""
    return gate._run.view(Control())


def context_of(gate: Gate) -> Context:
    """The run as a verifier would see it now."""
    return Context(view_of(gate), "gate")


def answer_of(gate: Gate) -> Any:
    """The last claim's, as the verifiers saw it."""
    return gate._answer


def members_in(step: Step) -> Mapping[str, Members]:
    """A step's verifiers by name, a workflow's invariants among them."""
    return step._members


def description_of(contract: Contract) -> list[dict[str, Any]]:
    """Equal for two contracts if each can go on with the other's runs."""
    return [step._described() for step in contract.steps]


def hand_over(gate: Gate, spent: int, *, is_other_agent: bool = False) -> None:
    """Give a run that conversations share to one that has ``spent`` so many claims this turn.

    What another conversation has spent, or its giving up, is then no longer in the way.
    """
    with gate._turn(Control()):
        spent = min(spent, gate._step.max_claims - 1)  # a claim is being made, so one is left
        is_going = gate._state.outcome in (Outcome.OPEN, *_DECIDED)
        if is_other_agent or not is_going or claims_spent(gate) != spent:
            gate._log.record(events.Reopened(None, spent, is_other_agent))


def excuse_no_change(gate: Gate) -> None:
    """For this ``Gate`` alone. A hook's turn may be a mere question, whoever began the run."""
    gate._state.begun = attrs.evolve(gate._state.begun, expects_change=False)  # type: ignore[misc]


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


def begin(
    contract: Contract,
    root: Path | Remote,
    *,
    journal: Path | None = None,
    timeout: float | None = None,
    files: Mapping[str, bytes | None] | None = None,
    copy: Scratch | None = None,
    inputs: Any = None,
    task: str = "",
    **options: Any,
) -> Gate:
    """A new run whose baseline is the workspace with ``files`` replaced, or deleted by None.

    This is how a baseline moves under work that is not yet accepted: ``files`` undo that work.
    A run on a ``copy`` stays there, and its commands take that for ``root``. The ``options`` are
    those of ``begin_run``.
    """
    with ExitStack() as stack:
        if files:
            if isinstance(root, Remote):
                raise DoneGateError("The workspace is remote.")
            copy = stack.enter_context(scratch_copy(root, (), {}, Store()))
            for path, content in sorted(files.items(), key=lambda file: file[1] is not None):
                if content is None:
                    copy.delete(path)
                else:
                    copy.write(path, content)
        try:
            run = begin_run(
                contract.steps,
                contract._options(),
                root,
                control=Control(timeout),
                task=task,
                inputs=inputs,
                journal_path=journal,
                copy=copy,
                **options,
            )
        except OutOfTime:
            raise DoneGateError(
                "Taking the baseline outlasted the deadline: the tests hang, or need more time."
            ) from None
        return contract.resume(journal) if files and journal else Gate(run)


def resume_in_copy(
    contract: Contract, journal: Path, copy: Scratch, *, inputs: Any, confined: bool
) -> Gate:
    steps, options = contract.steps, contract._options()
    return Gate(resume_run(steps, options, journal, inputs, None, copy=copy, confined=confined))


def claims_spent(gate: Gate) -> int:
    return gate._state.spent.get(gate._state.step, 0)


def record_failure(gate: Gate, tool: str, arguments: Any, error: BaseException) -> None:
    """Record a tool call that raised, or that a cancellation or Ctrl-C broke off.

    It has no async twin, since a cancelled task may not get to await one.
    """
    result = None if isinstance(error, Exception) else NO_ANSWER
    gate.record_call(tool, arguments, result=result, error=error)


def is_as_judged(gate: Gate) -> bool:
    """Whether the files are those of the last claim."""
    return gate._is_as_judged(view_of(gate))


def recorded(journal: Path) -> State:
    """A run's state from its journal alone, with no contract."""
    return Log(Journal(journal), None).refresh()
