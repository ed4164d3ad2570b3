"""Whole test runs, remembered by content, command, interpreter and installed packages.

So an accepted run is the next one's baseline. ``TestRuns`` decides what else one may serve.
It is only a cache: what is missing, damaged or cannot be written costs a run, and nothing else.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs
from blake3 import blake3

from donegate._code.runners.registry import VARIABLES
from donegate._code.runners.run import ProbedCommand, ReportedRun
from donegate._common.errors import CannotVerify
from donegate._common.serial import converter, plain
from donegate._common.text import scrub_data, tail
from donegate._exec.control import OutOfTime
from donegate._files.tree import Tree, file_digest
from donegate._files.workspace import Workspace
from donegate._gate.view import RunView
from donegate._version import __version__

_MOST_KEPT = 4  # for each workspace and command
# Not all variables count: a host gives each conversation some of its own.
_VARIABLES = rf"PATH$|CI$|{VARIABLES}"


@attrs.frozen
class _Record:
    run: ReportedRun
    watch: dict[str, str]  # digests, since the probes' settings quote the source
    reads: dict[str, str]  # what the tests loaded from folders that the tree skips
    installed: str


def recall(view: RunView, command: ProbedCommand, watch: Mapping[str, Any]) -> ReportedRun | None:
    """The last run on this content, if it looked at all that ``watch`` asks for."""
    assert view.workspace is not None
    try:
        text = _file(view.workspace, view.scan.tree, command).read_bytes()
        record = converter().structure(json.loads(text), _Record)
    except Exception:
        return None
    is_current = (
        _digests(watch).items() <= record.watch.items()
        and view.workspace.still_holds(record.reads)
        and record.installed == _installed(view, command, record.run)
    )
    return record.run if is_current else None


def remember(
    view: RunView, tree: Tree, command: ProbedCommand, watch: Mapping[str, Any], run: ReportedRun
) -> None:
    workspace, report = view.workspace, run.report
    if not (workspace and report.runners) or run.result.timed_out:
        return
    result = attrs.evolve(run.result, output=tail(run.result.output, 2000))
    kept = ReportedRun(result, report, run.problem, run.written)
    reads = {path: file_digest(workspace.root / path) for path in report.loaded if path not in tree}
    with suppress(OSError, CannotVerify, OutOfTime):
        data = plain(_Record(kept, _digests(watch), reads, _installed(view, command, run)))
        data["run"] = scrub_data(data["run"])
        if [case["id"] for case in data["run"]["report"]["cases"]] != [c.id for c in report.cases]:
            return  # with a password masked in its id, a test would be taken for another
        file = _file(workspace, tree, command)
        file.write_text(json.dumps(data))
        others = file.parent.glob(file.name.partition("-")[0] + "-*")
        for old in sorted(others, key=os.path.getmtime)[:-_MOST_KEPT]:
            old.unlink()


def _file(workspace: Workspace, tree: Tree, command: ProbedCommand) -> Path:
    variables = {
        name: value for name, value in workspace.environ.items() if re.match(_VARIABLES, name)
    }
    setting = _digest([__version__, str(workspace.root), plain(command), variables])
    return workspace.store.folder("test-runs") / f"{setting}-{_digest(tree)}"


def _digests(watch: Mapping[str, Any]) -> dict[str, str]:
    return {name: _digest(plain(asked)) for name, asked in watch.items() if asked}


def _digest(data: Any) -> str:
    return blake3(json.dumps(data, sort_keys=True).encode()).hexdigest(16)


def _installed(view: RunView, command: ProbedCommand, run: ReportedRun) -> str:
    assert view.workspace is not None
    words = command.command.split() if isinstance(command.command, str) else command.command
    stamps = view.workspace.installed(view.control, words[0], run.report.environment)
    return blake3(stamps).hexdigest(16)
