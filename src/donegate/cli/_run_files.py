"""Questions about a run's files that the gate has no public word for."""

from __future__ import annotations

from typing import Any

from donegate._engine import conversation
from donegate._engine.gate import Gate
from donegate._exec.control import Control
from donegate._files.tree import file_digest
from donegate.cli import _stamps
from donegate.report._viewer.timeline import tested


def mark(gate: Gate, earlier: dict[str, Any] | None) -> dict[str, Any]:
    """The files as they are now. The stamps come first, so a later edit outdates them.

    Files that tests loaded from skipped folders count too, also those known from ``earlier``.
    """
    root = gate.workspace
    assert root is not None
    runs = (ran for runs in gate._state.runs.values() for ran in runs.values())
    reads = {path for ran in runs for path in ran.reads}
    for stage in gate._state.stages:
        reads.update(*(run.get("reads", ()) for run in tested(stage.opened.baselines).values()))
    reads.update(earlier["reads"] if earlier else ())
    stamps = _stamps.take(root, gate._run.view(Control()).scan.skipped, reads)
    return {
        "stamps": stamps,
        "digest": gate._run.view(Control()).digest(),
        "reads": {path: file_digest(root / path) for path in reads},
    }


def differs(gate: Gate, earlier: dict[str, Any] | None, now: dict[str, Any]) -> bool:
    """Whether content that counts has changed since a mark, or without one since the baseline."""
    if earlier is None:
        return bool(conversation.changes(gate))
    assert gate.workspace is not None
    reads = earlier["reads"].items()
    return earlier["digest"] != now["digest"] or any(
        file_digest(gate.workspace / path) != digest for path, digest in reads
    )
