"""A run's files: the work in them, and snapshots, which tell later whether they have changed.

A snapshot is JSON data. Its stamps are a quick test that errs one way only: in doubt they say
"touched", and the digest then decides.
"""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from blake3 import blake3

from donegate._common.text import count, listing
from donegate._files.stamps import Stamps, walk
from donegate._files.tree import ABSENT, Tree, difference, file_digest
from donegate._files.workspace import Workspace
from donegate._gate.gate import Gate
from donegate._gate.hosting import run_of, secret_files, state_of, view_of
from donegate._gate.state import test_runs_among

Snapshot = dict[str, Any]


class Files:
    """The files as they are now. A server's log, or the agent's own coverage run, is no work."""

    def __init__(self, gate: Gate) -> None:
        view, workspace = view_of(gate), workspace_of(gate)
        self.now = view.scan.tree
        edits = difference(view.start, self.now)
        outputs = view.outputs | {path: edits[path] for path in edits if workspace.is_log(path)}
        self.changes = workspace.changes(view.start, self.now, outputs)
        self.digest = workspace.digest(view.start, self.now, outputs)


def work(gate: Gate) -> Tree:
    """The entry of each file that has changed since the baseline."""
    files = Files(gate)
    return {path: files.now.get(path, ABSENT) for path in files.changes.paths}


def baseline(gate: Gate) -> Tree:
    return state_of(gate).stages[0].tree


def workspace_of(gate: Gate) -> Workspace:
    workspace = run_of(gate).workspace
    assert workspace is not None, "a config always names one"
    return workspace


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


def snapshot(gate: Gate, earlier: Snapshot | None, others: Iterable[str]) -> Snapshot:
    """The stamps come first, so a later edit outdates them.

    Files that tests loaded from skipped folders count too, also those known from ``earlier``.
    ``others`` only get a stamp.
    """
    root, state = workspace_of(gate).root, state_of(gate)
    reads = {path for runs in state.runs.values() for ran in runs.values() for path in ran.reads}
    for stage in state.stages:
        for run in test_runs_among(stage.opened.baselines).values():
            reads.update(run.get("reads", ()))
    reads.update(earlier["reads"] if earlier else ())
    return {
        "stamps": stamps(root, view_of(gate).scan.skipped, [*reads, *others]),
        "digest": (files := Files(gate)).digest,
        "reads": {path: file_digest(root / path) for path in reads},
        "secret_files": secret_files(gate, files.now),
    }


def rewritten(earlier: Snapshot, now: Snapshot) -> list[str]:
    """The files in skipped folders that tests load, and that have changed."""
    return [path for path, digest in earlier["reads"].items() if now["reads"][path] != digest]


def stamps(root: Path, skipped: Iterable[str], extra: Iterable[str]) -> dict[str, Any]:
    """Stamp every file outside the ``skipped`` folders, and the ``extra`` files and folders."""
    skipped, extra = sorted(skipped), sorted(extra)
    more = [path for start in extra for path in walk(root, start=start)]
    found = Stamps(root, sorted([*walk(root, set(skipped)), *more]))
    digest = blake3(ascii(found.stamps).encode()).hexdigest()
    return {"skipped": skipped, "extra": extra, "digest": digest, "recent": found.recent}


def still_hold(root: Path, taken: dict[str, Any]) -> bool:
    return stamps(root, taken["skipped"], taken["extra"])["digest"] == taken["digest"] and all(
        file_digest(root / path) == digest for path, digest in taken["recent"].items()
    )
