"""Where a job runs. Whoever hands one over need not know."""

from __future__ import annotations

from typing import Any, Protocol

import attrs

from donegate._common.errors import ContractError
from donegate._exec import process
from donegate._exec.process import CommandResult, Job, Launcher
from donegate._files.temporary import needing_room


class Executor(Protocol):
    def run(self, job: Job) -> CommandResult:
        """Run to the end or to the job's deadline, and leave no process behind."""


class Local:
    """On this machine, with the gate's own rights."""

    def run(self, job: Job) -> CommandResult:
        if not (place := job.scratch and job.scratch.place):
            return process.run(self._confined(job))
        with needing_room():
            arguments, env = place.prepare(job.arguments, job.env)
        folders = [*job.readable, *place.readable], [*job.writable, *place.writable]
        job = attrs.evolve(job, arguments=arguments, env=env, readable=folders[0])
        job = self._confined(attrs.evolve(job, writable=folders[1]))
        return process.run(attrs.evolve(job, arguments=[*place.entry, *job.arguments]))

    def _confined(self, job: Job) -> Job:
        return job


class Sandboxed(Local):
    """On this machine, confined by ``Sandbox`` or by a user's own launcher."""

    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher

    def _confined(self, job: Job) -> Job:
        launcher: Any = self._launcher
        if job.scratch and job.scratch.place and hasattr(launcher, "for_copy"):
            launcher = launcher.for_copy(job.scratch.place.relocated)
        arguments, env = launcher.wrap(
            job.arguments, job.env, cwd=job.cwd, readable=job.readable, writable=job.writable
        )
        return attrs.evolve(job, arguments=arguments, env=env)


def executor(sandbox: Launcher | None, own: Executor | None = None) -> Executor:
    """``own`` is that of a workspace whose commands run elsewhere."""
    if own and sandbox:
        raise ContractError("sandbox= confines commands on this machine, so not those of a Remote")
    return Sandboxed(sandbox) if sandbox else own or Local()
