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
from donegate._files.edits import keep_originals
from donegate._files.ignore import Rules
from donegate._files.scanner import Scanner
from donegate._files.scratch import Scratch
from donegate._files.store import Store
from donegate._files.tree import Tree
from donegate._files.workspace import Workspace
from donegate._gate.events import Begun, Event
from donegate._gate.journal import Journal
from donegate._gate.limits import require_recordable, require_task
from donegate._gate.run import Run
from donegate._gate.state import Log
from donegate._remote.address import Remote
from donegate._version import __version__

if TYPE_CHECKING:
    from donegate._gate.members import Members
    from donegate._gate.step import Step

_STORE = ".donegate"  # beside the journal, and shared by the journals of one folder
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
    copy: Scratch | None = None,
    notes: Sequence[str] = (),
) -> Run:
    """With ``copy``, an altered copy of the workspace, the baseline is taken of that."""
    require_task(task)
    if journal_path is not None:
        require_recordable(inputs)
    journal = None if journal_path is None else _new_journal(journal_path)
    store = Store(journal.path.parent / _STORE if journal else None)
    declared = [each for _, each in _all_members(steps)]
    watched = [p for each in declared for p in each.protects]
    watched += [p for each in declared for p in each.watches]
    rules, root = Rules(watched=watched), _root(path, steps)
    workspace = None
    if root:
        rules.excluded = _own_files(journal.path if journal else None, root)
        rules.excluded.append(".git")  # a file, in worktrees and submodules
        workspace = _workspace(steps, copy.root if copy else root, rules, None, store)
        if copy and isinstance(root, Path):
            workspace.origin, workspace.copy = root, copy
    run = Run(steps, Log(journal, on_event), workspace)
    view = run.first_view(control, Payload(snapshot(inputs)))
    if workspace:
        run.learn_secrets(view.scan.tree, rules)
    view.rules, view.task, view.expects_change = rules, scrub(task), expects_change
    tree, view.fresh, view.reuses_failures = view.scan.tree, fresh, continued
    if options:  # only a workflow pays for being able to go back
        run.keep(tree)
    elif journal and workspace:
        keep_originals(workspace, rules, tree)
    if unmet := run.unmet(view):
        causes = " ".join(refusal.message for refusal in unmet)
        raise ContractError(f"A precondition of {steps[0].name!r} does not hold: {causes}")
    opened = run.open(view)

    ignore, protects = ([list(p) for p in patterns] for patterns in _patterns(steps))
    begun = Begun(
        donegate=__version__,
        steps=[step._described() for step in steps],
        inputs=view.inputs,
        workspace=str(root) if root else None,
        store=str(store.path) if store.path else None,
        rules=rules,
        tree=tree,
        workflow=options,
        ignore=ignore,
        protects=protects,
        remote=root.to_data() if isinstance(root, Remote) else None,
        task=view.task,
        expects_change=expects_change,
    )
    run.log.record(begun, attrs.evolve(opened, notes=[*notes, *opened.notes]))
    return run


def resume_run(
    steps: Sequence[Step],
    options: dict[str, Any],
    journal_path: str | os.PathLike[str],
    inputs: Any,
    on_event: Callable[[Event], object] | None,
    remote: Remote | None = None,
) -> Run:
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
    if root := _root(_remote_of(begun, remote) or begun.workspace, steps):
        recorded = Path(begun.store or "")
        store = Store(
            recorded if begun.store and recorded.is_dir() else journal.path.parent / _STORE
        )
        workspace = _workspace(steps, root, begun.rules, begun.tree, store)
    passed_again = None if inputs is None else (state.inputs, Payload(snapshot(inputs)))
    return Run(steps, log, workspace, passed_again)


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
        if own := _own_files(journal, workspace.place):
            excluded = [*begun.rules.excluded, *own]
            begun = attrs.evolve(begun, rules=attrs.evolve(begun.rules, excluded=excluded))
        workspace = _workspace(steps, workspace.place, begun.rules, begun.tree, workspace.store)
        workspace.refresh(Control.for_call())
        made = state.stages[0].opened.outputs
        is_other_task = fingerprint(inputs) != fingerprint(state.begun.inputs.value)
        if is_other_task and not workspace.changes(begun.tree, workspace.scan().tree, made).paths:
            return None
    log = Log(_new_journal(journal) if journal else None, on_event)
    log.record(begun, state.stages[0].opened)
    return Run(steps, log, workspace)


def _new_journal(path: str | os.PathLike[str]) -> Journal:
    journal = Journal(path)
    journal.require_new()
    try:
        journal.path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise JournalError(f"Cannot create the journal {journal.path}: {error}") from error
    return journal


def _own_files(journal: Path | None, root: Path | Remote) -> list[str]:
    """A journal and its lock, if they lie in the workspace."""
    if not (journal and isinstance(root, Path) and journal.is_relative_to(root)):
        return []
    return [name := journal.relative_to(root).as_posix(), f"{name}.lock"]


def _remote_of(begun: Begun, given: Remote | None) -> Remote | None:
    if given is None and begun.remote and not begun.remote["via"]:
        raise ContractError(
            f"A journal cannot hold the function that reaches {begun.workspace}: "
            "pass it again, with contract.resume(journal, workspace=Remote(...))."
        )
    if given is None:
        return Remote(**begun.remote) if begun.remote else None
    if not (isinstance(given, Remote) and begun.remote and given.path == begun.remote["path"]):
        raise ContractError(f"The run began in {begun.workspace}, and cannot go on in {given}")
    return given


def _root(
    path: str | os.PathLike[str] | Remote | None, steps: Sequence[Step]
) -> Path | Remote | None:
    if isinstance(path, Remote):
        return path
    if path is None:
        for name, each in _all_members(steps):
            if each.needs_workspace:
                raise ContractError(f"{name} looks at files: call contract.begin(workspace)")
        return None
    if not isinstance(path, str | os.PathLike) or not os.path.isdir(os.path.expanduser(path)):
        raise ContractError(f"The workspace {str(path)!r} is not a folder")
    return Path(path).expanduser().resolve()


def _workspace(
    steps: Sequence[Step], root: Path | Remote, rules: Rules, baseline: Tree | None, store: Store
) -> Workspace:
    if isinstance(root, Remote):
        from donegate._remote.workspace import RemoteWorkspace  # slow to import, and seldom needed

        return RemoteWorkspace(root, rules, baseline, store, *_patterns(steps))
    return Workspace(Scanner(root, rules, baseline), store, *_patterns(steps))


def _patterns(steps: Sequence[Step]) -> tuple[list[tuple[str, ...]], list[tuple[str, ...]]]:
    """The files whose changes do not count, and those whose changes always do."""
    declared = [each for _, each in _all_members(steps)]
    ignore = [*(step.ignore for step in steps), *(each.ignore for each in declared)]
    return list(filter(None, ignore)), [each.protects for each in declared if each.protects]


def _all_members(steps: Sequence[Step]) -> Iterator[tuple[str, Members]]:
    for step in steps:
        yield from (*step._members.items(), *step._before.items())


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
