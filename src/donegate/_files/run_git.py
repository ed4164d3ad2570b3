"""The one way in which git is run. Nothing here writes to the user's repository."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path

from donegate._common.errors import DoneGateError
from donegate._common.text import decode

_NAMES_ANOTHER_CHECKOUT = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
# Each of these settings would make git run a program that the repository names.
_SETTINGS = ("-c", "core.fsmonitor=", "-c", "log.showSignature=false")
_SECONDS = 600  # enough to check out a large commit


def git_bytes(
    folder: Path, *arguments: str, lines: Iterable[str] = (), env: dict[str, str] | None = None
) -> bytes:
    """The output of git, which reads ``lines``. Raises ``DoneGateError`` if it fails."""
    ours = {name: text for name, text in os.environ.items() if name not in _NAMES_ANOTHER_CHECKOUT}
    try:
        done = subprocess.run(
            ["git", *_SETTINGS, *arguments],
            cwd=folder,
            env=ours | {"GIT_OPTIONAL_LOCKS": "0"} | (env or {}),
            input=os.fsencode("".join(f"{line}\n" for line in lines)),
            capture_output=True,
            timeout=_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise DoneGateError(f"Cannot run git: {error}") from error
    if done.returncode:
        raise DoneGateError(f"git {arguments[0]} failed: {decode(done.stderr).strip()}")
    return done.stdout


def git(
    folder: Path, *arguments: str, lines: Iterable[str] = (), env: dict[str, str] | None = None
) -> str:
    return os.fsdecode(git_bytes(folder, *arguments, lines=lines, env=env))
