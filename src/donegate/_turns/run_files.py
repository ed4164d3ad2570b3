"""What a run knows of its files: the baseline, the work since, and the tests at the start."""

from __future__ import annotations

from typing import Any

from donegate._common.text import count, listing
from donegate._files.tree import ABSENT, Tree, difference
from donegate._files.workspace import Workspace
from donegate._gate.gate import Gate
from donegate._gate.hosting import run_of, state_of, view_of
from donegate._gate.state import test_runs_among


class Files:
    """The files as they are now. A server's log, or the agent's own coverage run, is no work."""

    def __init__(self, gate: Gate) -> None:
        view, workspace = view_of(gate), workspace_of(gate)
        now = view.scan.tree
        edits = difference(view.start, now)
        outputs = view.outputs | {path: edits[path] for path in edits if workspace.is_log(path)}
        self.changes = workspace.changes(view.start, now, outputs)
        self.digest = workspace.digest(view.start, now, outputs)
        self.work: Tree = {path: now.get(path, ABSENT) for path in self.changes.paths}


def baseline(gate: Gate) -> Tree:
    return state_of(gate).stages[0].tree


def workspace_of(gate: Gate) -> Workspace:
    workspace = run_of(gate).workspace
    assert workspace is not None, "a config always names one"
    return workspace


def loaded(gate: Gate) -> set[str]:
    """The files in skipped folders that the run's tests have loaded."""
    state = state_of(gate)
    reads = {path for runs in state.runs.values() for ran in runs.values() for path in ran.reads}
    for stage in state.stages:
        for run in test_runs_among(stage.opened.baselines).values():
            reads.update(run.get("reads", ()))
    return reads


def failures(gate: Gate) -> set[str]:
    """The tests that failed at the baseline."""
    runs = test_runs_among(state_of(gate).stages[0].opened.baselines).values()
    return {name for run in runs for name in _failed(run)}


def about_the_start(gate: Gate) -> list[str]:
    """A broken set-up should show at once, and not at the agent's first claim."""
    opened = state_of(gate).stages[-1].opened
    notes = [*opened.notes, *(f"{name} has no baseline: {e}" for name, e in opened.errors.items())]
    for name, run in test_runs_among(opened.baselines).items():
        if failed := _failed(run):
            tests = count(len(failed), "test")
            notes.append(f"{name}: {tests} failed at the start: {listing(failed, 3)}.")
        elif not run["tests"]:
            notes.append(f"{name}: no test ran at the start. `donegate check` says why.")
    return notes


def _failed(run: dict[str, Any]) -> list[str]:
    return [row[0] for row in run["tests"] if row[2] == "failed"]
