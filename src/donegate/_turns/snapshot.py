"""A workspace's files at one moment, as JSON data, to tell later whether they have changed.

Its stamps are a quick test that errs one way only: in doubt they say "touched", and the digest
then decides.
"""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from blake3 import blake3

from donegate._exec.control import Control
from donegate._files.stamps import Stamps, walk
from donegate._files.tree import file_digest
from donegate._gate.gate import Gate
from donegate._gate.state import test_runs_among
from donegate._turns import run_files

Snapshot = dict[str, Any]


def take(gate: Gate, earlier: Snapshot | None, others: Iterable[str]) -> Snapshot:
    """The stamps come first, so a later edit outdates them.

    Files that tests loaded from skipped folders count too, also those known from ``earlier``.
    ``others`` only get a stamp.
    """
    root, state = gate.workspace, gate._state
    assert root is not None
    reads = {path for runs in state.runs.values() for ran in runs.values() for path in ran.reads}
    for stage in state.stages:
        for run in test_runs_among(stage.opened.baselines).values():
            reads.update(run.get("reads", ()))
    reads.update(earlier["reads"] if earlier else ())
    return {
        "stamps": stamps(root, gate._run.view(Control()).scan.skipped, [*reads, *others]),
        "digest": run_files.digest(gate),
        "reads": {path: file_digest(root / path) for path in reads},
    }


def differ(earlier: Snapshot, now: Snapshot) -> bool:
    return earlier["digest"] != now["digest"] or bool(rewritten(earlier, now))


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
