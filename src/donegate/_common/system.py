"""What differs between Linux, macOS and Windows: shells, process groups, links and clones."""

from __future__ import annotations

import os
import re
import shlex
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from subprocess import Popen

IS_WINDOWS = os.name == "nt"

_CMD = ["cmd", "/d", "/s", "/c"]  # /s: take off the outer quotes, and leave all others alone
_SH = ["/bin/sh", "-c"]
_SIGKILL = 9
_SUSPENDED, _OWN_GROUP, _NO_WINDOW = 0x4, 0x200, 0x8000000  # Windows' flags for a new process

# A killed process runs no clean-up, but its pipes close, and a shell waits for that. It tries
# twice, since a command that is being ended at the same moment may still write.
_REMOVER = """
remove() { rm -rf "$1" || { chmod -R u+rwx "$1"; rm -rf "$1"; }; }
exec 3<&0; trap '' HUP INT TERM
{ read _ <&3; remove "$1" || { sleep 1; remove "$1"; }; } &
"""
_REMOVER_FOR_CMD = 'cmd /d /s /c "set /p _= & rd /s /q "%DONEGATE_FOLDER%""'


def quote(word: str) -> str:
    """A word as it must be given to the shell that runs commands here: sh, or on Windows cmd."""
    if not IS_WINDOWS:
        return shlex.quote(word)
    if re.fullmatch(r"[\w./\\:+-]+", word):
        return word
    word = re.sub(r'(\\+)(?="|\Z)', r"\1\1", word)  # before a quote, backslashes count double
    # cmd has no escape for "%". An empty slice of a variable keeps it from starting a name.
    return '"' + word.replace('"', '""').replace("%", "%%cd:~,%") + '"'


def command_line(words: Iterable[str]) -> str:
    """The line that makes that shell run a program with these arguments."""
    program, *arguments = words
    program = program.replace("/", os.sep)  # to cmd, a slash would start an option
    return " ".join(map(quote, [program, *arguments]))


def through_shell(line: str) -> list[str]:
    return [*(_CMD if IS_WINDOWS else _SH), line]


@contextmanager
def started(
    arguments: list[str], cwd: Path, env: Mapping[str, str], **streams: Any
) -> Iterator[tuple[Popen[bytes], Callable[[], None]]]:
    """A process, and the function that ends it with all its children.

    They are also ended when the block ends, and if this process dies.
    """
    from subprocess import Popen

    with ExitStack() as cleanup:
        if IS_WINDOWS:
            line = _windows_line(arguments, cwd, env)
            process = Popen(line, cwd=cwd, env=env, creationflags=_SUSPENDED, **streams)
        else:
            arguments = _keeping_library_paths(arguments, env)
            process = Popen(arguments, cwd=cwd, env=env, start_new_session=True, **streams)
        cleanup.callback(process.wait)
        cleanup.callback(process.kill)
        stop = (_windows_job if IS_WINDOWS else _process_group)(process, cleanup)
        cleanup.callback(stop)
        yield process, stop


def _keeping_library_paths(arguments: list[str], env: Mapping[str, str]) -> list[str]:
    """macOS takes the DYLD_ variables from /bin/sh, so the line itself must set them."""
    names = [name for name in env if re.fullmatch(r"DYLD_\w+", name)]
    if arguments[:2] != _SH or not names:
        return arguments
    exports = "".join(f"export {name}={quote(env[name])}; " for name in names)
    return [*_SH, exports + arguments[2], *arguments[3:]]


def _process_group(process: Popen[bytes], cleanup: ExitStack) -> Callable[[], None]:
    def stop() -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, _SIGKILL)

    def dismiss(watcher: int) -> None:
        with suppress(ProcessLookupError, ChildProcessError):
            os.kill(watcher, _SIGKILL)
            os.waitpid(watcher, 0)

    # A killed host runs no clean-up, but its pipes close: a shell waits for that.
    watched, held = os.pipe()
    cleanup.callback(os.close, held)
    cleanup.callback(os.close, watched)
    script = ["sh", "-c", f"exec >&- 2>&-; read _; kill -9 -{process.pid}"]
    stdin = [(os.POSIX_SPAWN_DUP2, watched, 0)]
    with suppress(OSError):
        watcher = os.posix_spawn("/bin/sh", script, {}, file_actions=stdin, setpgroup=0)
        cleanup.callback(dismiss, watcher)
    return stop


def _windows_line(arguments: list[str], cwd: Path, env: Mapping[str, str]) -> str:
    """Windows itself would look in our own folder and PATH, and would not find npm.cmd."""
    if arguments[:-1] == _CMD:
        return f'{" ".join(_CMD)} "{arguments[-1]}"'
    folders = [""] if os.path.dirname(arguments[0]) else env.get("PATH", "").split(os.pathsep)
    suffixes = (".exe", ".com", ".cmd", ".bat")
    endings = [""] if arguments[0].lower().endswith(suffixes) else suffixes
    files = (cwd / folder / f"{arguments[0]}{ending}" for folder in folders for ending in endings)
    program = str(next(filter(os.path.isfile, files), arguments[0]))
    if program.lower().endswith((".cmd", ".bat")):
        return f'{" ".join(_CMD)} "{command_line([program, *arguments[1:]])}"'
    from subprocess import list2cmdline

    return list2cmdline([program, *arguments[1:]])


def _windows_job(process: Any, cleanup: ExitStack) -> Callable[[], None]:
    """Put a suspended process into a job, which Windows ends when our handle of it closes."""
    import ctypes

    windows: Any = ctypes
    kernel, handle = windows.WinDLL("kernel32"), ctypes.c_void_p(int(process._handle))
    kernel.CreateJobObjectW.restype = ctypes.c_void_p
    job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
    cleanup.callback(kernel.CloseHandle, job)
    # JOBOBJECT_EXTENDED_LIMIT_INFORMATION (number 9), with only KILL_ON_JOB_CLOSE set.
    limits = (bytes(16) + (0x2000).to_bytes(4, "little")).ljust(
        144 if sys.maxsize >> 32 else 112, b"\0"
    )
    kernel.SetInformationJobObject(job, 9, limits, len(limits))
    if not kernel.AssignProcessToJobObject(job, handle):
        raise windows.WinError()
    windows.WinDLL("ntdll").NtResumeProcess(handle)
    return lambda: kernel.TerminateJobObject(job, 1)


def remover_of(folder: Path) -> Popen[bytes]:
    """A process that removes a folder once it is sent a line, or this process has died."""
    from subprocess import DEVNULL, PIPE, Popen

    how: dict[str, Any] = {"stdin": PIPE, "stdout": PIPE, "stderr": DEVNULL, "cwd": folder.anchor}
    if IS_WINDOWS:
        env = os.environ | {"DONEGATE_FOLDER": str(folder)}
        return Popen(_REMOVER_FOR_CMD, env=env, creationflags=_OWN_GROUP | _NO_WINDOW, **how)
    env = {"PATH": os.defpath + os.pathsep + os.environ.get("PATH", "")}
    remover = Popen([*_SH, _REMOVER, "donegate", folder], env=env, start_new_session=True, **how)
    remover.wait()  # for the shell that left the waiting one behind
    return remover


def is_link(path: Path | os.DirEntry[str]) -> bool:
    """Whether this is a symbolic link, or one of the junctions that Windows has in their place."""
    if IS_WINDOWS and os.path.lexists(path):
        status: Any = os.lstat(path)
        return stat.S_ISLNK(status.st_mode) or status.st_reparse_tag == 0xA0000003
    return path.is_symlink()


def link(path: Path, target: Path | str) -> None:
    """Make a link. On Windows that takes a privilege: without it, a junction or a copy does."""
    behind = path.parent / target
    try:
        path.symlink_to(target, target_is_directory=IS_WINDOWS and behind.is_dir())
    except OSError:
        if sys.platform != "win32":
            raise
        import _winapi
        import shutil

        if behind.is_dir():
            _winapi.CreateJunction(os.path.abspath(behind), str(path))
        elif behind.exists():
            shutil.copy2(behind, path)


def clone(folder: Path, copy: Path) -> bool:
    """Copy a folder in one step, sharing its blocks where that is possible. False if it failed."""
    import ctypes
    import shutil
    import subprocess

    is_made = False
    with suppress(OSError):
        if sys.platform == "darwin":
            is_made = ctypes.CDLL(None).clonefile(bytes(folder), bytes(copy), 0) == 0
        elif not IS_WINDOWS:
            command = ["cp", "-a", "--reflink=auto", str(folder), str(copy)]
            is_made = subprocess.run(command, capture_output=True).returncode == 0
    if not is_made:
        shutil.rmtree(copy, ignore_errors=True)
    return is_made


def real_path(folder: str | os.PathLike[str]) -> Path:
    """A folder's path as its commands see it: with no links, and in the disk's own letter case."""
    path = Path(folder).resolve()
    if sys.platform == "darwin":
        import fcntl

        with suppress(OSError), ExitStack() as cleanup:
            cleanup.callback(os.close, opened := os.open(path, os.O_RDONLY | os.O_DIRECTORY))
            path = Path(
                os.fsdecode(fcntl.fcntl(opened, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
            )
    return path
