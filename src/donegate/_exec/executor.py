"""Where a job runs, and how it is confined there. Whoever hands one over need not know."""

from __future__ import annotations

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import attrs

from donegate._common.errors import CannotVerify, ContractError
from donegate._exec import running
from donegate._exec.process import CommandResult, Job, Launcher
from donegate._files.temporary import needing_room, temporary_folder

JAIL = Path(__file__).with_name("jail.py")
_TRIAL = 'echo >"$1/trial" && { (echo >"$2/trial") 2>/dev/null || echo refused; }'
_TRIAL_SECONDS = 60
_trials: list[tuple[Launcher | None, bool]] = []  # a launcher need not be hashable


class Executor(ABC):
    def run(self, job: Job) -> CommandResult:
        """Run to the end or to the job's deadline, and leave no process behind."""
        if job.confined and not self.can_confine():
            raise CannotVerify(
                "cannot_confine",
                "A command had to run confined, and this system offers no way to confine it.",
                "Tell the operator. A verifier should ask `context.can_confine` first.",
            )
        return self._run(job)

    def can_confine(self) -> bool:
        """Whether a job may be ``confined``: only once a trial write was seen to fail."""
        is_wanted = os.name == "posix" and os.environ.get("DONEGATE_CONFINE") != "0"
        return is_wanted and self._passes_trial

    @property
    @abstractmethod
    def _passes_trial(self) -> bool: ...

    @abstractmethod
    def _run(self, job: Job) -> CommandResult: ...


@attrs.frozen
class Local(Executor):
    """On this machine: with the gate's own rights, or within a ``Sandbox`` or other launcher."""

    launcher: Any = None

    @property
    def _passes_trial(self) -> bool:
        for launcher, passed in _trials:
            if launcher == self.launcher:
                return passed
        _trials.append((self.launcher, passed := passes_trial(self._run, os.environ)))
        return passed

    def _run(self, job: Job) -> CommandResult:
        launcher, arguments, env, entry = self.launcher, job.arguments, job.env, []
        if place := job.scratch and job.scratch.place:
            with needing_room():
                arguments, env = place.prepare(arguments, env)
            readable, writable = [*job.readable, *place.readable], [*job.writable, *place.writable]
            job, entry = attrs.evolve(job, readable=readable, writable=writable), [*place.entry]
            if hasattr(launcher, "for_copy"):
                launcher = launcher.for_copy(place.relocated)
        if launcher:
            arguments, env = launcher.wrap(
                arguments, env, cwd=job.cwd, readable=job.readable, writable=job.writable
            )
        with ExitStack() as cleanup:
            if job.confined and not getattr(launcher, "confines", False):
                temporary = cleanup.enter_context(temporary_folder())
                entry += [sys.executable, "-I", "-S", str(JAIL), *jail_options(job, str(temporary))]
            return running.run(attrs.evolve(job, arguments=[*entry, *arguments], env=env))


def executor(sandbox: Launcher | None, own: Executor | None = None) -> Executor:
    """``own`` is that of a workspace whose commands run elsewhere."""
    if own and sandbox:
        raise ContractError("sandbox= confines commands on this machine, so not those of a Remote")
    return own or Local(sandbox)


def jail_options(job: Job, temporary: str, named: Callable[[Path], str] = str) -> list[str]:
    """What ``jail.py`` takes before the command. ``named`` gives a folder's path where it runs."""
    place = job.scratch and job.scratch.place
    writable = [job.cwd, *job.writable, *(place.disposable if place else ())]
    network = "shared" if job.confined == "writes" else "own"
    return [network, temporary, *map(named, writable), "--read", *map(named, job.readable), "--"]


def passes_trial(
    run: Callable[[Job], CommandResult], env: Mapping[str, str], cwd: Path | None = None
) -> bool:
    """Whether a confined job writes where it may, and fails to write beside that."""
    with temporary_folder() as folder:
        inside, outside = folder / "inside", folder / "outside"
        with needing_room():
            inside.mkdir()
            outside.mkdir()
            (folder / "room").write_text("A full disk must not pass for a lack of means.")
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
