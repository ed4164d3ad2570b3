"""The script that keeps a sandboxed command within its limits, and leaves nothing of it running.

The kernel's limits hold for one process each, and its limit on processes exempts root. So the
warden sets those, and also watches the totals of the whole process tree. It runs outside
bubblewrap, on the standard library alone:

    warden.py MEMORY_MB PROCESSES FILE_MB SECONDS CPU_SECONDS COMMAND...
"""

import ctypes
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import suppress

with suppress(ImportError):  # POSIX only; the sandbox runs this script on Linux alone
    import resource

_MB = 1 << 20
_POLL = 0.02
_STOPPED = 137
_THREADS_PER_PROCESS = 16
_SET_CHILD_SUBREAPER = 36


def main() -> int:
    memory, processes, file_size, seconds, cpu = map(float, sys.argv[1:6])
    front = os.getpid()
    # The caller ends a command by killing its group. Only this front is in that group, so the
    # watcher outlives it and can clear up.
    if watcher := os.fork():
        return _exit_code(os.waitpid(watcher, 0)[1])
    os.setsid()
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # orphans stay our descendants
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    if not (child := os.fork()):
        _become(sys.argv[6:], memory, file_size, cpu)
    deadline = time.monotonic() + seconds
    try:
        while os.getppid() == front:
            signal.sigtimedwait([signal.SIGCHLD], _POLL)
            ended, status = os.waitpid(child, os.WNOHANG)
            if ended:
                return _exit_code(status)
            excess = _excess(memory, processes, cpu)
            if excess or time.monotonic() > deadline:
                _clear(child)
                _say(f"stopped the command: it {excess or f'ran for over {seconds:g} s'}.")
                break
        return _STOPPED
    finally:
        _clear(child)


def _become(command: list[str], memory: float, file_size: float, cpu: float) -> None:
    try:
        os.setsid()
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them; programs must not
            signal.signal(number, signal.SIG_DFL)
        for limit, value in (
            (resource.RLIMIT_DATA, int(memory * _MB)),  # not AS: Node and Go reserve far more
            (resource.RLIMIT_FSIZE, int(file_size * _MB)),
            (resource.RLIMIT_CPU, int(cpu) + 2),  # later than the watcher, which gives a reason
            (resource.RLIMIT_CORE, 0),
        ):
            hard = resource.getrlimit(limit)[1]
            allowed = value if hard == resource.RLIM_INFINITY else min(value, hard)
            resource.setrlimit(limit, (allowed, allowed))
        os.execvp(command[0], command)
    except OSError as error:
        _say(f"cannot run {command[0]}: {error}")
    finally:
        os._exit(127)


def _excess(memory: float, processes: float, cpu: float) -> str:
    """The limit that the tree is over, if any. It stops counting there: a fork bomb is growing."""
    pages = ticks = threads = 0
    for count, pid in enumerate(_descendants(), 1):
        if count > processes:
            return f"started over {processes:g} processes"
        if fields := _read(f"/proc/{pid}/stat").rpartition(b")")[2].split():
            ticks += sum(map(int, fields[11:15]))
            threads += int(fields[17])
            pages += int(fields[21])
        if threads > processes * _THREADS_PER_PROCESS:
            return f"started over {processes * _THREADS_PER_PROCESS:g} threads"
    if pages * resource.getpagesize() > memory * _MB:
        return f"used over {memory:g} MB of memory"
    if ticks > cpu * os.sysconf("SC_CLK_TCK"):
        return f"used over {cpu:g} s of processor time. Look for an endless loop"
    return ""


def _descendants() -> Iterator[int]:
    family = [os.getpid()]
    for parent in family:
        for child in _children(parent):
            family.append(child)
            yield child


def _children(parent: int) -> list[int]:
    if not os.path.exists("/proc/thread-self/children"):  # a kernel built without that list
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
        rows = ((pid, _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()) for pid in pids)
        return [pid for pid, fields in rows if fields and int(fields[1]) == parent]
    try:
        threads = os.listdir(f"/proc/{parent}/task")
    except OSError:
        return []
    return [int(pid) for t in threads for pid in _read(f"/proc/{parent}/task/{t}/children").split()]


def _clear(group: int) -> None:
    """Kill the command's group at one stroke, then whatever left it, until no child remains."""
    with suppress(OSError):
        os.killpg(group, signal.SIGKILL)
    with suppress(ChildProcessError):
        while True:
            for pid in _descendants():
                with suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
            time.sleep(0.001)


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


def _exit_code(status: int) -> int:
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


def _say(text: str) -> None:
    with suppress(OSError):
        os.write(2, f"\nThe sandbox {text}\n".encode(errors="replace"))


if __name__ == "__main__":
    os._exit(main())
