"""Running git. Nothing here writes to the user's repository."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path

from donegate._common.errors import DoneGateError
from donegate._common.text import decode


def git_bytes(
    folder: Path, *arguments: str, lines: Iterable[str] = (), env: dict[str, str] | None = None
) -> bytes:
    """The output of git, which reads ``lines``. Raises ``DoneGateError`` if it fails."""
    try:
        done = subprocess.run(
            ["git", "-c", "log.showSignature=false", *arguments],
            cwd=folder,
            env=os.environ | {"GIT_OPTIONAL_LOCKS": "0"} | (env or {}),
            input="".join(f"{line}\n" for line in lines).encode(),
            capture_output=True,
        )
    except OSError as error:
        raise DoneGateError(f"Cannot run git: {error}") from error
    if done.returncode:
        raise DoneGateError(f"git {arguments[0]} failed: {decode(done.stderr).strip()}")
    return done.stdout


def git(
    folder: Path, *arguments: str, lines: Iterable[str] = (), env: dict[str, str] | None = None
) -> str:
    return os.fsdecode(git_bytes(folder, *arguments, lines=lines, env=env))
