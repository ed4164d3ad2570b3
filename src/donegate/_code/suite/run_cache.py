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
from donegate._code.runners.report import RunReport
from donegate._code.runners.run import ProbedCommand
from donegate._common.errors import CannotVerify
from donegate._common.serial import converter, plain
from donegate._common.text import scrub_data, tail
from donegate._exec.control import OutOfTime
from donegate._exec.process import CommandResult
from donegate._files.tree import Tree, file_digest
from donegate._files.workspace import Workspace
from donegate._gate.view import RunView
from donegate._version import __version__

_MOST_KEPT = 4  # for each workspace and command
# Not all variables count: a host gives each conversation some of its own.
_VARIABLES = rf"PATH$|CI$|{VARIABLES}"


@attrs.frozen
class Record:
    result: CommandResult
    report: RunReport
    written: frozenset[str]


def recall(view: RunView, command: ProbedCommand, watch: Mapping[str, Any]) -> Record | None:
    """The last run on this content, if it looked at all that ``watch`` asks for."""
    assert view.workspace is not None
    try:
        data = json.loads(_file(view.workspace, view.scan.tree, command).read_bytes())
        run = converter().structure(data["run"], Record)
        watched, reads, installed = dict(data["watch"]), dict(data["reads"]), data["installed"]
    except Exception:
        return None
    is_current = (
        _digests(watch).items() <= watched.items()
        and view.workspace.still_holds(reads)
        and installed == _installed(view, command, run)
    )
    return run if is_current else None


def remember(
    view: RunView, tree: Tree, command: ProbedCommand, watch: Mapping[str, Any], run: Record
) -> None:
    workspace, report = view.workspace, run.report
    if not (workspace and report.runners) or run.result.timed_out:
        return
    result = attrs.evolve(run.result, output=tail(run.result.output, 2000))
    kept = scrub_data(plain(attrs.evolve(run, result=result)))
    if [case["id"] for case in kept["report"]["cases"]] != [case.id for case in report.cases]:
        return  # with a password masked in its id, a test would be taken for another
    with suppress(OSError, CannotVerify, OutOfTime):
        data = {
            "run": kept,
            "watch": _digests(watch),  # since the probes' settings quote the source
            "reads": {p: file_digest(workspace.root / p) for p in report.loaded if p not in tree},
            "installed": _installed(view, command, run),
        }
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


def _installed(view: RunView, command: ProbedCommand, run: Record) -> str:
    assert view.workspace is not None
    words = command.command.split() if isinstance(command.command, str) else command.command
    stamps = view.workspace.installed(view.control, words[0], run.report.environment)
    return blake3(stamps).hexdigest(16)
