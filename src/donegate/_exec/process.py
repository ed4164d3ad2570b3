"""Running a command: no stdin, bounded output, a time limit, and no process left behind."""

from __future__ import annotations

import os
import shlex
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Protocol, TypeAlias

import attrs

from donegate._common.errors import ContractError
from donegate._common.text import scrub
from donegate._exec.control import POLL, Control

if TYPE_CHECKING:
    import subprocess

    from donegate._files.scratch import Scratch

Command: TypeAlias = str | Sequence[str | os.PathLike[str]]
DEFAULT_TIMEOUT = 600.0
_KEPT = 256 * 1024  # bytes kept from the start of the output, and again from its end
_SIGKILL = 9
_NOT_FOUND = 127  # what a shell exits with for a missing program; 126 if it cannot be run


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
        return self.returncode in (_NOT_FOUND, _NOT_FOUND - 1) and not self.timed_out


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
    confined: bool = False  # it writes only to ``cwd`` and ``writable``, and has no network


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
    if not isinstance(command, str):
        return list(command)
    return ["/bin/sh", "-c", command] if os.name == "posix" else ["cmd", "/c", command]


def run(job: Job) -> CommandResult:
    """Run to the end or to ``timeout``. However that goes, the whole process group is ended."""
    import subprocess

    arguments, control = job.arguments, job.control
    control.checkpoint()
    started = time.monotonic()
    try:
        process = subprocess.Popen(
            arguments,
            cwd=job.cwd,
            env=job.env,
            stdin=job.stdin or subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=job.stderr or subprocess.STDOUT,
            bufsize=0,
            start_new_session=True,
        )
    except OSError as error:
        return CommandResult(_NOT_FOUND, f"cannot run {arguments[0]}: {error}", False, 0.0)

    timed_out = False
    with _group_of(process, control):
        assert process.stdout is not None
        capture = _Capture(process.stdout, job.on_output)
        while process.poll() is None and not timed_out:
            control.checkpoint()
            timed_out = time.monotonic() - started > job.timeout
            if capture.closed.wait(POLL):
                with suppress(subprocess.TimeoutExpired):
                    process.wait(POLL)
    control.checkpoint()
    output = scrub(capture.text(), {**os.environ, **job.env})
    return CommandResult(process.returncode, output, timed_out, time.monotonic() - started)


@contextmanager
def _group_of(process: subprocess.Popen[bytes], control: Control) -> Iterator[None]:
    """End the process's group when the block ends, when the call is stopped, or when we die."""

    def stop() -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, _SIGKILL) if os.name == "posix" else process.kill()

    with ExitStack() as cleanup:
        cleanup.callback(process.wait)
        cleanup.callback(stop)
        control.stoppers.add(stop)
        cleanup.callback(control.stoppers.discard, stop)
        if os.name == "posix":
            # A killed host runs no clean-up, but its pipes close: a shell waits for that.
            watched, held = os.pipe()
            cleanup.callback(os.close, held)
            cleanup.callback(os.close, watched)
            script = ["sh", "-c", f"exec >&- 2>&-; read _; kill -9 -{process.pid}"]
            stdin = [(os.POSIX_SPAWN_DUP2, watched, 0)]
            with suppress(OSError):
                watcher = os.posix_spawn("/bin/sh", script, {}, file_actions=stdin, setpgroup=0)
                cleanup.callback(_dismiss, watcher)
        try:
            yield
        finally:
            stop()  # before the watcher goes


def _dismiss(pid: int) -> None:
    with suppress(ProcessLookupError, ChildProcessError):
        os.kill(pid, _SIGKILL)
        os.waitpid(pid, 0)


class _Capture:
    """Drains a pipe in a thread, keeping its start and its end."""

    def __init__(self, pipe: IO[bytes], on_output: Callable[[bytes], None] | None) -> None:
        self.closed = threading.Event()
        self._data = bytearray()
        self._dropped = 0
        self._abandoned = False
        threading.Thread(target=self._drain, args=[pipe, on_output], daemon=True).start()

    def _drain(self, pipe: IO[bytes], on_output: Callable[[bytes], None] | None) -> None:
        try:
            while not self._abandoned and (chunk := pipe.read(65536)):
                if on_output:
                    on_output(chunk)
                self._data += chunk
                if len(self._data) > 3 * _KEPT:
                    self._dropped += len(self._data) - 2 * _KEPT
                    del self._data[_KEPT:-_KEPT]
        except BrokenPipeError:
            pass  # on_output wants no more
        finally:
            pipe.close()
            self.closed.set()

    def text(self) -> str:
        self.closed.wait(1)  # a daemon that left the group may hold the pipe open for ever
        self._abandoned = True
        return shortened(bytes(self._data), self._dropped)


def shortened(output: bytes, dropped: int = 0) -> str:
    """The start and the end of an output, from whose middle so much was ``dropped`` already."""
    if dropped or len(output) > 3 * _KEPT:
        note = b"\n[%d bytes left out]\n" % (dropped + len(output) - 2 * _KEPT)
        output = output[:_KEPT] + note + output[-_KEPT:]
    return output.decode(errors="replace")
