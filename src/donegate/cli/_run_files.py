"""Questions about a run's files that the gate has no public word for."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from donegate._engine.gate import Gate
from donegate._exec.control import Control
from donegate._files.tree import ABSENT, Tree, file_digest
from donegate._files.workspace import Changes
from donegate._model.text import count, listing
from donegate._runners.report import FAILED
from donegate.cli import _stamps
from donegate.report._viewer.timeline import tested


def baseline(gate: Gate) -> Tree:
    return gate._state.stages[0].tree


def changes(gate: Gate) -> Changes:
    """What has changed since the run's baseline, less what checks wrote."""
    return _changes(gate)[0]


def work(gate: Gate) -> Tree:
    """The same, as each file's entry."""
    changed, now = _changes(gate)
    return {path: now.get(path, ABSENT) for path in changed.paths}


def _changes(gate: Gate) -> tuple[Changes, Tree]:
    view = gate._run.view(Control())
    assert view.workspace is not None
    return view.workspace.changes(view.start, view.scan.tree, view.outputs), view.scan.tree


def keep(gate: Gate, paths: Iterable[str]) -> None:
    start = baseline(gate)
    gate._run.keep({path: start[path] for path in paths if path in start})


def original(gate: Gate, path: str) -> bytes | None:
    """A file's content at the baseline. Raises ``DoneGateError`` if it was not kept."""
    assert gate._run.workspace is not None
    entry = baseline(gate).get(path)
    return gate._run.workspace.store.find(path, entry).read_bytes() if entry else None


def about_tests(gate: Gate) -> Iterator[str]:
    """A broken set-up should show at once, and not at the agent's first claim."""
    for name, run in tested(gate._state.stages[-1].opened.baselines).items():
        if failed := [row[0] for row in run["tests"] if row[2] == FAILED]:
            yield f"{name}: {count(len(failed), 'test')} failed at the start: {listing(failed, 3)}."
        elif not run["tests"]:
            yield f"{name}: no test ran at the start. `donegate check` says why."


def mark(gate: Gate, earlier: dict[str, Any] | None, others: Iterable[str]) -> dict[str, Any]:
    """The files as they are now. The stamps come first, so a later edit outdates them.

    Files that tests loaded from skipped folders count too, also those known from ``earlier``.
    ``others`` only get a stamp.
    """
    root = gate.workspace
    assert root is not None
    runs = (ran for runs in gate._state.runs.values() for ran in runs.values())
    reads = {path for ran in runs for path in ran.reads}
    for stage in gate._state.stages:
        reads.update(*(run.get("reads", ()) for run in tested(stage.opened.baselines).values()))
    reads.update(earlier["reads"] if earlier else ())
    stamps = _stamps.take(root, gate._run.view(Control()).scan.skipped, [*reads, *others])
    return {
        "stamps": stamps,
        "digest": gate._run.view(Control()).digest(),
        "reads": {path: file_digest(root / path) for path in reads},
    }


def differs(gate: Gate, earlier: dict[str, Any] | None, now: dict[str, Any]) -> bool:
    """Whether content that counts has changed since a mark, or without one since the baseline."""
    if earlier is None:
        return bool(changes(gate))
    return earlier["digest"] != now["digest"] or bool(rewritten(earlier, now))


def rewritten(earlier: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """The files in skipped folders that tests load, and that differ between two marks."""
    return [path for path, digest in earlier["reads"].items() if now["reads"][path] != digest]
