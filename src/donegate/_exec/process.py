"""A command, the job that runs it, and its result."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Literal, Protocol, TypeAlias

import attrs

from donegate._common.errors import ContractError
from donegate._exec.control import Control

if TYPE_CHECKING:
    from donegate._files.scratch import Scratch

Command: TypeAlias = str | Sequence[str | os.PathLike[str]]
# A confined job writes only to its ``cwd`` and ``writable``. Unless only its "writes" are confined,
# it also has no network, and reaches no socket of the owner's services.
Confinement: TypeAlias = bool | Literal["writes"]
DEFAULT_TIMEOUT = 600.0
NOT_FOUND = 127
# What a shell exits with for a program that is missing or cannot be run. The last is cmd's.
_NOT_RUN = (NOT_FOUND, 126, 9009)


@attrs.frozen
class CommandResult:
    """How a command ended. ``output`` is stdout and stderr together, scrubbed and bounded."""

    returncode: int
    output: str
    timed_out: bool
    seconds: float

    @property
    def ok(self) -> bool:
        return self.returncode == 0 and not self.timed_out

    @property
    def not_found(self) -> bool:
        """Whether the program is missing or cannot be run."""
        return self.returncode in _NOT_RUN and not self.timed_out


@attrs.frozen(eq=False, repr=False)
class Job:
    """A command, and all that it needs to run."""

    arguments: list[str]
    cwd: Path
    env: dict[str, str]
    timeout: float
    control: Control = attrs.Factory(Control)
    readable: Sequence[Path] = ()  # folders besides ``cwd`` that it must find, wherever it runs
    writable: Sequence[Path] = ()  # the same, for folders from which we read what it wrote
    on_output: Callable[[bytes], None] | None = None
    scratch: Scratch | None = None  # the copy that it runs in
    stdin: IO[bytes] | None = None
    stderr: IO[bytes] | None = None  # if it is to be no part of the output
    confined: Confinement = False


class Launcher(Protocol):
    """Confines a command, by giving the arguments and environment to run in its place."""

    def wrap(
        self,
        arguments: list[str],
        env: dict[str, str],
        *,
        cwd: Path,
        readable: Sequence[Path],
        writable: Sequence[Path],
    ) -> tuple[list[str], dict[str, str]]: ...


def as_command(command: Command, what: str) -> str | tuple[str, ...]:
    """Check a command: a string for the shell, or an argument list."""
    if isinstance(command, str):
        if command.strip() and "\0" not in command:
            return command
    elif isinstance(command, Sequence) and command:
        words = [os.fspath(word) if isinstance(word, os.PathLike) else word for word in command]
        if words[0] and all(isinstance(word, str) and "\0" not in word for word in words):
            return tuple(words)
    raise ContractError(f"{what}: a command is a string or a list of strings, not {command!r}")


def shown(command: str | Sequence[str]) -> str:
    """A command as a person would type it."""
    if isinstance(command, str):
        return command
    program = os.path.basename(command[0]) if os.path.isabs(command[0]) else command[0]
    return shlex.join([program, *command[1:]])


def arguments_of(command: str | Sequence[str]) -> list[str]:
    from donegate._common.system import through_shell

    return through_shell(command) if isinstance(command, str) else list(command)
