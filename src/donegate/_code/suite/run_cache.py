"""Whole test runs, remembered by content, command, interpreter and installed packages.

So an accepted run is the next one's baseline, and two gates on the same content share a run.
It is only a cache: what is missing, damaged or cannot be written costs a run, and nothing else.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs
from blake3 import blake3

from donegate._code.runners.registry import VARIABLES
from donegate._code.runners.report import FAILED, RunReport
from donegate._code.runners.run import TestCommand
from donegate._common.errors import CannotVerify
from donegate._common.serial import converter, plain
from donegate._common.text import scrub_data, tail
from donegate._exec.control import Control, OutOfTime
from donegate._exec.process import CommandResult
from donegate._files.tree import Tree, file_digest
from donegate._files.workspace import Workspace
from donegate._version import __version__

_MOST_KEPT = 4  # for each workspace and command
# Not all variables count: a host gives each conversation some of its own.
_VARIABLES = rf"PATH$|CI$|{VARIABLES}"


@attrs.frozen
class _Record:
    result: CommandResult
    report: RunReport
    problem: str
    watch: dict[str, Any]
    written: frozenset[str]
    reads: dict[str, str]  # what the tests loaded from folders that the tree skips
    installed: str


def recall(
    workspace: Workspace,
    tree: Tree,
    control: Control,
    command: TestCommand,
    watch: Mapping[str, Any],
    failures: bool,
) -> dict[str, Any] | None:
    """The fields of a run on this content which looked at ``watch``: green, unless ``failures``."""
    try:
        text = _file(workspace, tree, command).read_bytes()
        record = converter().structure(json.loads(text), _Record)
    except Exception:
        return None
    is_green = record.result.ok and all(case.status != FAILED for case in record.report.cases)
    if not (
        (is_green or failures)
        and all(record.watch.get(name) == asked for name, asked in plain(watch).items() if asked)
        and workspace.still_holds(record.reads)
        and record.installed == _installed(workspace, control, command, record.report)
    ):
        return None
    return attrs.asdict(record, recurse=False, filter=attrs.filters.exclude("reads", "installed"))


def remember(workspace: Workspace, tree: Tree, control: Control, runs: Iterable[Any]) -> None:
    """``tree`` is the workspace after the runs, which is how the next gate will find it."""
    for run in runs:
        is_new = run.is_whole and run.command.cache and not run.is_remembered
        if not (is_new and run.report.runners and not run.result.timed_out):
            continue
        reads = {p: file_digest(workspace.root / p) for p in run.report.loaded if p not in tree}
        result = attrs.evolve(run.result, output=tail(run.result.output, 2000))
        try:
            installed = _installed(workspace, control, run.command, run.report)
        except (CannotVerify, OutOfTime):
            return
        fields = (run.problem, plain(run.watch), run.written, reads, installed)
        data = plain(_Record(result, run.report, *fields))
        data["report"] = scrub_data(data["report"])
        if [case["id"] for case in data["report"]["cases"]] != [c.id for c in run.report.cases]:
            continue  # with a password masked in its id, a test would be taken for another
        with suppress(OSError):
            file = _file(workspace, tree, run.command)
            file.write_text(json.dumps(data))
            others = file.parent.glob(file.name.partition("-")[0] + "-*")
            for old in sorted(others, key=os.path.getmtime)[:-_MOST_KEPT]:
                old.unlink()


def _file(workspace: Workspace, tree: Tree, command: TestCommand) -> Path:
    variables = {
        name: value for name, value in workspace.environ.items() if re.match(_VARIABLES, name)
    }
    what = [__version__, str(workspace.root), plain(command), variables]
    setting, content = (
        blake3(json.dumps(part, sort_keys=True).encode()).hexdigest(16) for part in (what, tree)
    )
    return workspace.store.folder("test-runs") / f"{setting}-{content}"


def _installed(
    workspace: Workspace, control: Control, command: TestCommand, report: RunReport
) -> str:
    words = command.command.split() if isinstance(command.command, str) else command.command
    return blake3(workspace.installed(control, words[0], report.environment)).hexdigest(16)
