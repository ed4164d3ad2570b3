"""Going back: to an earlier step under an amended plan, or to the files as they were."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

import attrs

from donegate._common.errors import CannotVerify, DoneGateError
from donegate._exec.control import Control
from donegate._files.scratch import restore
from donegate._files.tree import Tree, has_content
from donegate._gate import events
from donegate._gate import refusals as refuse
from donegate._gate.context import Context
from donegate._gate.judge import judge
from donegate._gate.run import Run
from donegate._gate.verdict import Refusal
from donegate._gate.view import RunView


def amendment(
    run: Run, control: Control, changes: Mapping[str, Any], reason: str
) -> tuple[events.Amended | None, Sequence[Refusal]]:
    """The plan with these changes; or what the verifiers of its step refuse in it."""
    state = run.log.state
    if not state.plan or run.plan_step is None:
        return None, [refuse.no_plan()]
    if not isinstance(changes, Mapping):
        return None, [refuse.not_an_amendment("An amendment must be an object.")]
    old, at, step = state.plan.values, run.plan_step, run.steps[run.plan_step]
    view = run.view(control, at)
    view.answer, view.is_claim, view.plan = {**deepcopy(old), **changes}, True, {}
    own = {name: v for name, v in step._members.items() if name not in step._held}
    if refusals := judge(own, view).refusals:
        return None, [refuse.unless_review(refusal) for refusal in refusals]
    plan = run.frozen_plan(view) or state.plan
    changed = [key for key in old | plan.values if old.get(key) != plan.values.get(key)]
    if not changed:
        return None, [refuse.not_an_amendment("The plan says this already.")]
    reopened: list[str] = []
    for later in run.steps[at + 1 : state.step + 1]:
        if reopened or later.uses is None or set(later.uses) & set(changed):
            reopened.append(later.name)
    return events.Amended(plan.values, plan.digest, changed, reason, reopened), ()


def open_again(
    run: Run, control: Control, index: int, plan: Mapping[str, Any]
) -> tuple[events.Opened, Sequence[Refusal]]:
    """Open a step under an amended plan, with what its preconditions now refuse.

    It goes by the files as they were when it first opened, or an amendment would launder
    whatever has been changed since.
    """
    view = run.view(control, index)
    old, step = view.stages[-1].opened, run.steps[index]
    view.plan, view.runs = plan, {}
    if not (old.planned or step._before):
        return old, ()
    with _as_it_was(run, view):
        unmet = run.unmet(view)
        new = run.open(view, only=old.planned)
    errors = {name: text for name, text in old.errors.items() if name not in old.planned}
    baselines = old.baselines | new.baselines
    opened = attrs.evolve(old, baselines=baselines, errors=errors | new.errors)
    return opened, [refuse.unless_review(refusal) for refusal in unmet]


@contextmanager
def _as_it_was(run: Run, view: RunView) -> Iterator[None]:
    """Move a view into a copy of the workspace as it was when its step opened."""
    if not run.workspace:
        yield
        return
    tree = view.stages[-1].tree
    with run.workspace.scratch(view.scan.skipped, tree) as copy:
        for path in run.workspace.changes(tree, view.scan.tree, view.outputs).paths:
            with suppress(CannotVerify):  # a secret file's original is not stored
                copy.revert(path)
        view.workspace = run.workspace.within(copy, tree)
        view.scan = view.workspace.scan()
        yield


def roll_back(run: Run, control: Control) -> events.Restored:
    """Undo all that the agent has changed since the run began."""
    view = run.view(control, 0)
    changed = view.changes_since(view.start).paths if run.workspace else ()
    return _put_back(run, [(view.start, changed)], control)


def restore_frozen(run: Run, control: Control) -> events.Restored:
    """Put back what the open step's verifiers ask for."""
    view = run.view(control)
    wanted = [
        (view.stage_of(name).tree, each.restore(Context(view, name)))
        for name, each in view.verifiers.items()
        if each.restore
    ]
    return _put_back(run, wanted, control)


def _put_back(
    run: Run, wanted: Iterable[tuple[Tree, Iterable[str]]], control: Control
) -> events.Restored:
    """Make paths what they are in the tree that each comes with, and keep what they replace.

    Raises ``DoneGateError``, before it changes anything, if a content was not kept. A FIFO, or a
    file that could not be read, has no content and is left alone.
    """
    entries = {path: tree.get(path) for tree, paths in wanted for path in paths}
    entries = {path: e for path, e in entries.items() if e is None or has_content(e)}
    if not (entries and run.workspace):
        return events.Restored((), None)
    root, store = run.workspace.root, run.workspace.store
    backup, left = None, []
    try:
        for path, entry in entries.items():
            try:
                _ = entry and store.content(path, entry)
            except CannotVerify:  # a secret file's original is not stored
                left.append(path)
        # The store of a run in memory goes with the process, and the backup must outlast it.
        folder = store.folder("replaced") if store.path else None
        backup = Path(tempfile.mkdtemp(prefix="donegate-replaced-", dir=folder))
        # Additions go first: one of them may lie in a folder that is to be a file again.
        order = sorted(entries.keys() - left, key=lambda path: (entries[path] is not None, path))
        for path in order:
            restore(root, path, entries[path], store, backup)
    except OSError as error:
        so_far = f" What was replaced so far is in {backup}" if backup else ""
        why = error.strerror or error
        raise DoneGateError(f"Cannot put {path} back: {why}.{so_far}") from error
    run.workspace.publish(control, order)
    return events.Restored(tuple(sorted(order)), backup, tuple(left))
