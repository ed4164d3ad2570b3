"""The script that runs a command so that it changes nothing outside the folders that it is given.

    jail.py NETWORK TEMPORARY WRITABLE... --read READABLE... -- COMMAND...

NETWORK is "own", for a loopback and nothing else, or "shared", to leave it as it is.

It needs only the standard library of Python 3.8, as it is also sent to a remote workspace. If a
step fails, the command is not run. It stops accidents, such as those of code that was broken on
purpose. Against hostile code, which could still read the owner's files, there is ``Sandbox``.
"""

from __future__ import annotations

import ctypes
import os
import re
import signal
import socket
import stat
import struct
import sys
from contextlib import suppress

_CANNOT_RUN = 126

# Tools fail or crawl without their caches. Each gets a layer that takes its writes, and is dropped.
_CACHES = ("/tmp", "~/.cache", "~/.npm", "~/.cargo", "~/.m2", "~/.gradle")
_CACHE_VARIABLES = ("XDG_CACHE_HOME", "GOCACHE", "CARGO_HOME", "UV_CACHE_DIR", "npm_config_cache")
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
# What root needs to treat files and its own children as usual. It loses the rest, such as mounting.
_KEPT_CAPABILITIES = (0, 1, 3, 4, 5, 6, 7, 10)

# From Linux's headers. These system calls have the same number on every processor.
_NEW_MOUNTS, _NEW_IPC, _NEW_PIDS = 0x20000, 0x8000000, 0x20000000
_NEW_NETWORK, _NEW_USER = 0x40000000, 0x10000000
_OPEN_TREE, _MOVE_MOUNT, _MOUNT_SETATTR = 428, 429, 442
_HERE, _RECURSIVE, _CLONE, _FROM_DESCRIPTOR = -100, 0x8000, 1, 4
_READ_ONLY, _NO_DEVICES, _BIND, _ALL_PRIVATE = 1, 4, 0x1000, 0x4000 | 0x40000
_DROP_CAPABILITY, _NO_NEW_PRIVILEGES, _SET_INTERFACE_FLAGS, _UP = 24, 38, 0x8914, 1

# macOS has one loopback for all, with the owner's services on it. So there is no network at all.
_SEATBELT = """(version 1) (allow default) (deny file-write* network* signal appleevent-send)
(allow signal (target same-sandbox)) (allow file-write* network* {folders})
(allow file-write* (regex #"^/dev/(null|zero|ptmx|ttys[0-9]+|fd/[0-9]+|dtracehelper)$"))"""


def main() -> int:
    middle, end = sys.argv.index("--read"), sys.argv.index("--")
    folders = [os.path.realpath(path) for path in sys.argv[2:middle]]
    readable = [os.path.realpath(path) for path in sys.argv[middle + 1 : end]]
    command, is_offline = sys.argv[end + 1 :], sys.argv[1] != "shared"
    os.makedirs(folders[0], exist_ok=True)
    os.environ["TMPDIR"] = folders[0]
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them; programs must not
        signal.signal(number, signal.SIG_DFL)
    if sys.platform == "darwin":
        command = _under_seatbelt(folders, is_offline) + command
    else:
        sockets = _sockets() if is_offline else set()  # while the owner's network is in sight
        _leave_namespaces(is_offline)
        if child := os.fork():
            return _wait_for(child)
        _mount_read_only(folders, readable, sockets)
        _give_up_rights()
        if child := os.fork():  # when this first process ends, the system ends all others
            return _wait_for(child)
    os.execvp(command[0], command)


def _under_seatbelt(folders: list[str], is_offline: bool) -> list[str]:
    # There are no layers here. These two caches go by content, so no entry misleads a later run.
    caches = [os.path.expanduser(path) for path in ("~/Library/Caches/go-build", "~/.cache/uv")]
    named = {f"FOLDER{n}": folder for n, folder in enumerate(folders + caches)}
    profile = _SEATBELT.format(folders=" ".join(f'(subpath (param "{name}"))' for name in named))
    if not is_offline:
        profile += " (allow network*)"
    return ["/usr/bin/sandbox-exec", "-p", profile, *(f"-D{n}={f}" for n, f in named.items()), "--"]


def _leave_namespaces(is_offline: bool) -> None:
    import fcntl

    user, group = os.geteuid(), os.getegid()
    namespaces = _NEW_MOUNTS | _NEW_IPC | _NEW_PIDS | (_NEW_NETWORK if is_offline else 0)
    try:
        _call("unshare", namespaces)
    except PermissionError:
        _call("unshare", namespaces | _NEW_USER)
        same = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, text in same.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    if is_offline:
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


def _mount_read_only(folders: list[str], readable: list[str], sockets: set[str]) -> None:
    cwd, mounted = os.getcwd(), _mount_points()
    _call("mount", None, "/", None, _ALL_PRIVATE, None)
    kept = _detached([*folders, *_DEVICES])  # taken now, these stay writable
    wanted = struct.pack("4Q", _READ_ONLY | _NO_DEVICES, 0, 0, 0)
    _call("syscall", _MOUNT_SETATTR, _HERE, "/", _RECURSIVE, wanted, len(wanted))
    kept = {**_detached(readable), **kept}
    _call("mount", "proc", "/proc", "proc", _READ_ONLY, None)
    _call("mount", "tmpfs", "/dev/shm", "tmpfs", 0, None)
    with suppress(OSError):  # terminals of its own
        _call("mount", "devpts", "/dev/pts", "devpts", 0, "newinstance,ptmxmode=666")
        _call("mount", "/dev/pts/ptmx", "/dev/ptmx", None, _BIND, None)
    named = [*map(os.path.expanduser, _CACHES), *filter(None, map(os.getenv, _CACHE_VARIABLES))]
    for number, cache in enumerate(sorted(set(map(os.path.realpath, named)))):
        hidden = [path for path in mounted if path.startswith(f"{cache}/") and path not in kept]
        if os.path.isdir(cache) and not hidden:
            with suppress(OSError):  # then it stays read-only
                _add_layer(cache, f"/dev/shm/.layer-{number}")
    for path, tree in sorted(kept.items()):
        if not os.path.exists(path):  # it lay in /dev/shm
            os.makedirs(path)
        _call("syscall", _MOVE_MOUNT, tree, "", _HERE, path, _FROM_DESCRIPTOR)
    for path in filter(_is_socket, sockets):  # one can connect to them on a read-only mount too
        _call("mount", "/dev/null", path, None, _BIND, None)
    os.chdir(cwd)


def _detached(paths: list[str]) -> dict[str, int]:
    """For each path, a mount that shows it as it is now, to be attached later."""
    found, how = filter(os.path.exists, paths), _CLONE | _RECURSIVE | os.O_CLOEXEC
    return {path: _call("syscall", _OPEN_TREE, _HERE, path, how) for path in found}


def _add_layer(folder: str, layer: str) -> None:
    os.makedirs(f"{layer}/upper")
    os.mkdir(f"{layer}/work")
    os.symlink(folder, f"{layer}/lower")  # its own name may hold a comma
    options = f"lowerdir={layer}/lower,upperdir={layer}/upper,workdir={layer}/work"
    _call("mount", "overlay", folder, "overlay", 0, options)


def _give_up_rights() -> None:
    _call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    for capability in range(int(_read("/proc/sys/kernel/cap_last_cap")) + 1):
        if capability not in _KEPT_CAPABILITIES:
            _call("prctl", _DROP_CAPABILITY, capability, 0, 0, 0)


def _sockets() -> set[str]:
    """Where services may listen. Those of another container show only as a mount, or in /run."""
    listed = re.findall(r"(?m)^(?:\S+ +){7}(/.*)$", _read("/proc/net/unix"))
    found = {*listed, *_mount_points()}
    for folder in set(map(os.path.dirname, listed)):  # ssh, for one, renames its socket
        with suppress(OSError):
            found.update(f"{folder}/{name}" for name in os.listdir(folder))
    for folder, inner, names in os.walk("/run"):
        found.update(f"{folder}/{name}" for name in names)
        if folder.count("/") > 3:  # as deep as /run/user/1000/podman; below lie containers' files
            inner.clear()
    return found


def _is_socket(path: str) -> bool:
    with suppress(OSError):
        return stat.S_ISSOCK(os.stat(path).st_mode)
    return False


def _mount_points() -> list[str]:
    escaped = [line.split(" ")[4] for line in _read("/proc/self/mountinfo").split("\n") if line]
    return [re.sub(r"\\(\d{3})", lambda code: chr(int(code[1], 8)), path) for path in escaped]


def _read(path: str) -> str:
    with open(path, "rb") as file:
        return os.fsdecode(file.read())


def _call(name: str, *arguments: str | bytes | int | None) -> int:
    words = [os.fsencode(word) if isinstance(word, str) else word for word in arguments]
    wide = [ctypes.c_long(word) if isinstance(word, int) else word for word in words]
    result: int = getattr(ctypes.CDLL(None, use_errno=True), name)(*wide)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
    return result


def _wait_for(child: int) -> int:
    while True:
        ended, status = os.wait()  # also for orphans
        if ended == child:
            return os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status)


if __name__ == "__main__":
    try:
        os._exit(main())
    except OSError as error:
        print(f"cannot run the command confined: {error}", file=sys.stderr, flush=True)
        os._exit(_CANNOT_RUN)
