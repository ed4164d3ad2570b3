"""Running a command for a verifier: in the workspace or a copy, here or on another side."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from donegate._common.arguments import as_seconds
from donegate._exec import process
from donegate._exec.attach import IN_COPY, PROBE, attached
from donegate._exec.executor import executor
from donegate._exec.process import Command, CommandResult, Confinement, Job, Launcher
from donegate._gate.view import RunView

if TYPE_CHECKING:
    from donegate._files.scratch import Scratch


def run_command(
    view: RunView,
    command: Command,
    *,
    timeout: float,
    env: Mapping[str, str] | None,
    scratch: Scratch | None,
    sandbox: Launcher | None,
    confined: Confinement,
    **more: Any,
) -> CommandResult:
    """The arguments are those of ``Context.run``. ``more`` goes to the ``Job`` as it is."""
    line = process.as_command(command, "context.run")
    workspace, cwd, readable = view.workspace, Path.cwd(), []
    variables = {**(workspace.environ if workspace else os.environ), **(env or {})}
    elsewhere = workspace.executor if workspace else None
    if workspace:
        scratch = scratch or workspace.copy
        cwd, readable = scratch.cwd if scratch else workspace.origin, [PROBE]
        # Compiled code is not shared with a sandbox, which could leave anything there.
        cache = None if sandbox or elsewhere else workspace.store.folder("bytecode")
        line, variables = attached(line, variables, workspace.origin, cwd, cache)
        variables |= IN_COPY if scratch else {}
    job = Job(
        arguments=process.arguments_of(line),
        cwd=cwd,
        env=variables,
        timeout=as_seconds(timeout, "context.run timeout"),
        control=view.control,
        readable=readable,
        scratch=scratch,
        confined=confined or view.confines_all,
        **more,
    )
    return executor(sandbox, elsewhere).run(job)
