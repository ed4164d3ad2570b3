"""Setting a run up: from a workspace at its start, from a journal later, or from another run."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from donegate._common.errors import ContractError, JournalError
from donegate._common.serial import Payload, fingerprint, snapshot
from donegate._common.text import scrub
from donegate._exec.control import Control
from donegate._files.ignore import Rules
from donegate._gate import telemetry
from donegate._gate.events import Begun, Event
from donegate._gate.limits import require_recordable, require_task
from donegate._gate.log import Log
from donegate._gate.run import Run
from donegate._version import __version__

if TYPE_CHECKING:
    from donegate._files.scratch import Scratch
    from donegate._gate.journal import Journal
    from donegate._gate.step import Step
    from donegate._remote.address import Remote

_FORMER_DEFAULT = ("cache", True)  # a stored run that names it goes on under today's default


def begin_run(
    steps: Sequence[Step],
    options: dict[str, Any],
    path: str | os.PathLike[str] | Remote | None,
    *,
    control: Control,
    task: str,
    inputs: Any,
    journal_path: str | os.PathLike[str] | None,
    on_event: Callable[[Event], object] | None = None,
    fresh: bool = False,
    continued: bool = False,
    expects_change: bool = False,
    follows_accepted: bool = False,
    copy: Scratch | None = None,
    confined: bool = False,
    notes: Sequence[str] = (),
) -> Run:
    """With ``copy``, an altered copy of the workspace, the run works in that.

    If it is ``confined``, so is every command of the run.
    """
    require_task(task)
    if journal_path is not None:
        require_recordable(inputs)
    journal = None if journal_path is None else _new_journal(journal_path)
    workspace, rules = None, Rules()
    place: dict[str, Any] = {"workspace": None, "store": None}
    if path is None:
        _require_no_files(steps)
    else:
        from donegate._gate import workspaces  # a run on an answer alone needs none of it

        workspace, rules, place = workspaces.open_new(steps, path, journal, copy)
    run = Run(steps, Log(journal, on_event), workspace, confines_all=confined)
    view = run.first_view(control, Payload(snapshot(inputs)))
    view.rules, view.expects_change, view.follows_accepted = rules, expects_change, follows_accepted
    tree, view.fresh, view.reuses_failures = view.scan.tree, fresh, continued
    if workspace:
        workspaces.take_in(run, view, keeps_all=bool(options))
    view.task = scrub(task)  # only now are the workspace's secrets known
    if unmet := run.unmet(view):
        causes = " ".join(refusal.message for refusal in unmet)
        raise ContractError(f"A precondition of {steps[0].name!r} does not hold: {causes}")
    opened = run.open(view)

    begun = Begun(
        donegate=__version__,
        steps=[step._described() for step in steps],
        inputs=view.inputs,
        rules=rules,
        tree=tree,
        workflow=options,
        **place,
        task=view.task,
        expects_change=expects_change,
        follows_accepted=follows_accepted,
        secret_files=sorted(run.secret_files),
    )
    run.log.record(begun, attrs.evolve(opened, notes=[*notes, *opened.notes]))
    telemetry.report_start(opened.notes)
    return run


def resume_run(
    steps: Sequence[Step],
    options: dict[str, Any],
    journal_path: str | os.PathLike[str],
    inputs: Any,
    on_event: Callable[[Event], object] | None,
    remote: Remote | None = None,
    *,
    copy: Scratch | None = None,
    confined: bool = False,
) -> Run:
    from donegate._gate.journal import Journal

    journal = Journal(journal_path)
    log = Log(journal, on_event)
    state = log.refresh()
    if not state.stages:
        raise JournalError(f"The journal {journal.path} holds no baseline: its run never began.")
    begun = state.begun
    for mismatch in (
        *_mismatches(begun.steps, [step._described() for step in steps]),
        *_mismatches(begun.workflow, options, "workflow"),
    ):
        raise ContractError(f"This is not the contract that {journal.path} began with: {mismatch}")
    if inputs is not None and fingerprint(inputs) != fingerprint(state.inputs.value):
        raise ContractError(f"These are not the inputs that {journal.path} began with")
    workspace = None
    if begun.workspace or remote:
        from donegate._gate import workspaces

        workspace = workspaces.open_again(steps, begun, journal, remote, copy)
    passed_again = None if inputs is None else (state.inputs, Payload(snapshot(inputs)))
    run = Run(steps, log, workspace, passed_again, confines_all=confined)
    run.learn_secrets()
    return run


def fork_run(
    earlier: Run,
    steps: Sequence[Step],
    inputs: Any,
    journal: Path | None,
    on_event: Callable[[Event], object] | None,
) -> Run | None:
    """A new run, at its first step, on ``earlier``'s baseline.

    None if the run is better off with its own: a baseline may depend on the inputs, so where they
    differ and no file has changed, the old one could only mislead.
    """
    state, workspace = earlier.log.state, earlier.workspace
    recorded: Any = state.begun  # mypy does not see that events are attrs classes
    begun = attrs.evolve(recorded, inputs=Payload(snapshot(inputs)), task=state.task)
    if workspace:
        from donegate._gate import workspaces

        excluded = [*begun.rules.excluded, *workspaces.own_files(journal, workspace.place)]
        begun = attrs.evolve(begun, rules=attrs.evolve(begun.rules, excluded=excluded))
        workspace = workspaces.made(
            steps, workspace.place, begun.rules, begun.tree, workspace.store
        )
        workspace.refresh(Control.for_call())
        made = state.stages[0].opened.outputs
        is_other_task = fingerprint(inputs) != fingerprint(state.begun.inputs.value)
        if is_other_task and not workspace.changes(begun.tree, workspace.scan().tree, made).paths:
            return None
    log = Log(_new_journal(journal) if journal else None, on_event)
    log.record(begun, state.stages[0].opened)
    return Run(steps, log, workspace)


def _new_journal(path: str | os.PathLike[str]) -> Journal:
    from donegate._gate.journal import Journal  # a run in memory needs none

    journal = Journal(path)
    journal.require_new()
    try:
        journal.path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise JournalError(f"Cannot create the journal {journal.path}: {error}") from error
    return journal


def _require_no_files(steps: Sequence[Step]) -> None:
    for step in steps:
        for name, each in (*step._members.items(), *step._before.items()):
            if each.needs_workspace:
                raise ContractError(f"{name} looks at files: call contract.begin(workspace)")


def _mismatches(recorded: Any, given: Any, where: str = "steps") -> Iterator[str]:
    """How two descriptions of a contract differ."""
    if where == "steps" and len(recorded) != len(given):
        yield f"steps were {[s['name'] for s in recorded]} and are now {[s['name'] for s in given]}"
    elif where == "steps":
        for old, new in zip(recorded, given, strict=True):
            yield from _mismatches(old, new, old["name"])
    elif isinstance(recorded, dict) and isinstance(given, dict):
        for key in recorded | given:
            if key in recorded and key in given:
                yield from _mismatches(recorded[key], given[key], f"{where}.{key}")
            elif (key, (recorded | given)[key]) != _FORMER_DEFAULT:
                yield f"{where}.{key} was {'dropped' if key in recorded else 'added'}"
    elif recorded != given:
        yield f"{where} was {recorded!r} and is now {given!r}"
