"""Where a job runs. Whoever hands one over need not know."""

from __future__ import annotations

import os
from contextlib import ExitStack
from typing import Any, Protocol

import attrs

from donegate._common.errors import ContractError
from donegate._exec import confinement, running
from donegate._exec.process import CommandResult, Job, Launcher
from donegate._files.temporary import needing_room, temporary_folder

_trials: list[tuple[Launcher | None, bool]] = []  # a launcher need not be hashable


class Executor(Protocol):
    def run(self, job: Job) -> CommandResult:
        """Run to the end or to the job's deadline, and leave no process behind."""

    def can_confine(self) -> bool:
        """Whether a job may be ``confined``: only once a trial write was seen to fail."""


@attrs.frozen
class Local:
    """On this machine: with the gate's own rights, or within a ``Sandbox`` or other launcher."""

    launcher: Any = None

    def can_confine(self) -> bool:
        if not confinement.is_wanted():
            return False
        for launcher, passed in _trials:
            if launcher == self.launcher:
                return passed
        passed = confinement.passes_trial(self._run, os.environ)
        _trials.append((self.launcher, passed))
        return passed

    def run(self, job: Job) -> CommandResult:
        if job.confined and not self.can_confine():
            raise confinement.unavailable()
        return self._run(job)

    def _run(self, job: Job) -> CommandResult:
        launcher, entry = self.launcher, []
        if place := job.scratch and job.scratch.place:
            with needing_room():
                arguments, env = place.prepare(job.arguments, job.env)
            job = attrs.evolve(
                job,
                arguments=arguments,
                env=env,
                readable=[*job.readable, *place.readable],
                writable=[*job.writable, *place.writable],
            )
            entry += place.entry
            if hasattr(launcher, "for_copy"):
                launcher = launcher.for_copy(place.relocated)
        arguments, env = job.arguments, job.env
        if launcher:
            arguments, env = launcher.wrap(
                arguments, env, cwd=job.cwd, readable=job.readable, writable=job.writable
            )
        with ExitStack() as cleanup:
            if job.confined and not getattr(launcher, "confines", False):
                entry += confinement.jailed(job, cleanup.enter_context(temporary_folder()))
            return running.run(attrs.evolve(job, arguments=[*entry, *arguments], env=env))


def executor(sandbox: Launcher | None, own: Executor | None = None) -> Executor:
    """``own`` is that of a workspace whose commands run elsewhere."""
    if own and sandbox:
        raise ContractError("sandbox= confines commands on this machine, so not those of a Remote")
    return own or Local(sandbox)
