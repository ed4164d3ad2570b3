"""Confining a job, so that code which the gate has altered on purpose can do no harm."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

from donegate._common.errors import CannotVerify
from donegate._exec.process import CommandResult, Job
from donegate._files.temporary import needing_room, temporary_folder

_JAIL = Path(__file__).with_name("jail.py")
_TRIAL = 'echo >"$1/trial" && { (echo >"$2/trial") 2>/dev/null || echo refused; }'
_TRIAL_SECONDS = 60


def is_wanted() -> bool:
    return os.name == "posix" and os.environ.get("DONEGATE_CONFINE") != "0"


def jailed(
    job: Job, temporary: Path | str, *, moved: Callable[[Path], str] = str, python: str = ""
) -> list[str]:
    """What to put before a job's arguments. ``python`` and ``moved`` are for another machine."""
    start = [sys.executable, "-I", "-S", str(_JAIL)]
    if python:
        start = [python, "-I", "-S", "-c", _JAIL.read_text("utf-8")]
    place = job.scratch and job.scratch.place
    writable = [job.cwd, *job.writable, *(place.disposable if place else ())]
    readable = map(moved, job.readable)
    network = "shared" if job.confined == "writes" else "own"
    return [*start, network, str(temporary), *map(moved, writable), "--read", *readable, "--"]


def passes_trial(
    run: Callable[[Job], CommandResult], env: Mapping[str, str], cwd: Path | None = None
) -> bool:
    """Whether a confined job writes where it may, and fails to write beside that."""
    with temporary_folder() as folder:
        inside, outside = folder / "inside", folder / "outside"
        with needing_room():
            inside.mkdir()
            outside.mkdir()
            (folder / "room").write_text(
                "A full disk must not look like a system without the means."
            )
        job = Job(
            arguments=["/bin/sh", "-c", _TRIAL, "trial", str(inside), str(outside)],
            cwd=cwd or inside,
            env=dict(env),
            timeout=_TRIAL_SECONDS,
            readable=[outside],
            writable=[inside],
            confined=True,
        )
        has_run = run(job).output.split()[-1:] == ["refused"]
        return has_run and (inside / "trial").exists() and not (outside / "trial").exists()


def unavailable() -> CannotVerify:
    return CannotVerify(
        "cannot_confine",
        "A command had to run confined, and this system offers no way to confine it.",
        "Tell the operator. A verifier should ask `context.can_confine` first.",
    )
