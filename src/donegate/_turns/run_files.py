"""Questions about a run's files that the gate has no public word for."""

from __future__ import annotations

from collections.abc import Iterator

from donegate._code.runners.report import FAILED
from donegate._common.text import count, listing
from donegate._exec.control import Control
from donegate._files.tree import ABSENT, Tree, difference
from donegate._files.workspace import Changes, Workspace
from donegate._gate.gate import Gate
from donegate._gate.state import test_runs_among


def baseline(gate: Gate) -> Tree:
    return gate._state.stages[0].tree


def changes(gate: Gate) -> Changes:
    """What has changed since the run's baseline, less logs and what checks wrote."""
    return _changes(gate)[0]


def work(gate: Gate) -> Tree:
    """The same, as each file's entry."""
    changed, now = _changes(gate)
    return {path: now.get(path, ABSENT) for path in changed.paths}


def digest(gate: Gate) -> str:
    """Identifies the work."""
    workspace, *trees = _view(gate)
    return workspace.digest(*trees)


def _changes(gate: Gate) -> tuple[Changes, Tree]:
    workspace, start, now, outputs = _view(gate)
    return workspace.changes(start, now, outputs), now


def _view(gate: Gate) -> tuple[Workspace, Tree, Tree, Tree]:
    """A development server's log, or the agent's own coverage run, is nobody's work."""
    view = gate._run.view(Control())
    workspace, now = view.workspace, view.scan.tree
    assert workspace is not None
    logs = {p: entry for p, entry in difference(view.start, now).items() if workspace.is_log(p)}
    return workspace, view.start, now, view.outputs | logs


def is_local(gate: Gate, path: str) -> bool:
    """Whether it is a database or a build, say. Hidden files, such as ``.env``, hold settings."""
    assert gate._run.workspace is not None
    return "/." not in f"/{path}" and gate._run.workspace.is_local(path)


def original(gate: Gate, path: str) -> bytes | None:
    """A file's content at the baseline. Raises ``DoneGateError`` if it was not kept."""
    assert gate._run.workspace is not None
    entry = baseline(gate).get(path)
    return gate._run.workspace.store.find(path, entry).read_bytes() if entry else None


def failures(gate: Gate) -> set[str]:
    """The tests that failed at the baseline."""
    runs = test_runs_among(gate._state.stages[0].opened.baselines).values()
    return {row[0] for run in runs for row in run["tests"] if row[2] == FAILED}


def about_tests(gate: Gate) -> Iterator[str]:
    """A broken set-up should show at once, and not at the agent's first claim."""
    for name, run in test_runs_among(gate._state.stages[-1].opened.baselines).items():
        if failed := [row[0] for row in run["tests"] if row[2] == FAILED]:
            yield f"{name}: {count(len(failed), 'test')} failed at the start: {listing(failed, 3)}."
        elif not run["tests"]:
            yield f"{name}: no test ran at the start. `donegate check` says why."
