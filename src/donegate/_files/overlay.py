"""A copy that costs nothing: Linux's overlay file system, mounted over the workspace.

The mount is in a namespace of its own. Commands that enter it find the copy at the workspace's own
path, so absolute paths and editable installs lead to the copy. What they write lands in a
temporary folder. To every other process the workspace stays as it is.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from donegate._files.copying import environments
from donegate._files.git import git_folders, repository_top
from donegate._files.stamps import walk
from donegate._files.tree import CACHES, chunks, file_digest

# Holds the namespace open, and mounts each layer that it is told of. It unmounts them in the end,
# or a daemon that a command left behind would go on seeing the copy in the workspace's place.
_HOLDER = """
trap 'for layer in $layers; do umount -nl $layer/lower; done' EXIT
trap exit HUP INT TERM PIPE
while cd "$1" && read layer && [ "$layer" ]; do
    if [ $layer = view ]; then
        mount -nt tmpfs tmpfs view && mkdir "view/$3" && mount -n --bind "$2" "view/$3" &&
            exec 3<"view/$3"
    else
        mount -nt overlay -o "lowerdir=$layer/lower,upperdir=$layer/upper" \\
            -o "workdir=$layer/work,volatile,$4" overlay $layer/lower && layers="$layer $layers"
    fi
    echo $?
done
"""
_PROGRAMS = ("unshare", "nsenter", "mount")
_SYS_ADMIN = 1 << 21


class Overlay:
    def __init__(self, workspace: Path, folder: Path, holder: subprocess.Popen[bytes]) -> None:
        self.cwd = workspace
        self.root = folder / "view" / workspace.name
        self.readable = self.writable = list[Path]()
        user = [] if _may_mount() else ["--user", "--preserve-credentials"]
        place = [f"--target={holder.pid}", f"--wd=/proc/{holder.pid}/root{workspace}"]
        self.entry = [shutil.which("nsenter") or "nsenter", "--mount", *user, *place, "--"]
        self._folder = folder
        self._holder = holder
        self._uppers: dict[Path, Path] = {}  # by covered folder: where writes to it land

    def mount(self) -> bool:
        """Cover the whole repository if possible: tools write above a project in a monorepo."""
        top = repository_top(self.cwd) or self.cwd
        if not ((self._cover(top) or self._cover(self.cwd)) and self._ask("view")):
            return False
        # In the namespace, the link's own path is the copy. So resolving it never leads outside.
        self.root.symlink_to(f"/proc/{self._holder.pid}/fd/3")
        for folder in git_folders(top)[::-1]:
            self._cover(folder)
        entered = subprocess.run([*self.entry, "true"], capture_output=True)
        return entered.returncode == 0 and self.root.is_dir()

    def prepare(
        self, arguments: list[str], env: dict[str, str]
    ) -> tuple[list[str], dict[str, str]]:
        """Cover what the command's package managers would install into, outside the workspace."""
        program = Path(shutil.which(arguments[0], path=env.get("PATH")) or sys.executable)
        inherited = [up / name for up in self.cwd.parents for name in (".venv", "node_modules")]
        for folder in (*environments(self.cwd, arguments, env), *inherited, *_prefix(program, env)):
            self._cover(folder.resolve())
        return arguments, env

    @property
    def disposable(self) -> list[Path]:
        """The folders in which what a command writes is thrown away with the copy."""
        return list(self._uppers)

    def relocated(self, text: str) -> str:
        return text

    def touched(self, skipped: Container[str]) -> Iterator[str]:
        """The files that may differ from the workspace's. No other was written."""
        covered, upper = next(iter(self._uppers.items()))
        upper /= self.cwd.relative_to(covered)
        for parent, folders, files in os.walk(upper):
            inner = Path(parent).relative_to(upper)
            folders[:] = [
                name for name in set(folders) - CACHES if (inner / name).as_posix() not in skipped
            ]
            links = (name for name in folders if os.path.islink(f"{parent}/{name}"))
            added_or_gone = _names(self.root / inner) ^ _names(self.cwd / inner)
            for name in added_or_gone.union(files, links) - CACHES:
                path = (inner / name).as_posix()
                if not _was_only_opened(self.cwd / path, self.root / path):
                    yield from walk(self.root, skipped, path)
                    yield from walk(self.cwd, skipped, path)

    def _cover(self, folder: Path) -> bool:
        if any(map(folder.is_relative_to, self._uppers)):
            return True
        # An overlay would hide the mounts inside it. Nor can it hold its own layers.
        inside = [self._folder, *self._uppers, *(p for p in _mount_points() if p != folder)]
        if not folder.is_dir() or any(path.is_relative_to(folder) for path in inside):
            return False
        if not _may_mount() and folder.stat()[4:6] != (os.geteuid(), os.getegid()):
            return False  # a user's namespace cannot write the files of other owners or groups
        layer = self._folder / str(len(os.listdir(self._folder)))
        (layer / "work").mkdir(parents=True)
        (layer / "upper").mkdir()
        (layer / "lower").symlink_to(folder)
        shutil.copymode(folder, layer / "upper")
        if is_mounted := self._ask(layer.name):
            self._uppers[folder] = layer / "upper"
        return is_mounted

    def _ask(self, request: str) -> bool:
        assert self._holder.stdin
        assert self._holder.stdout
        with suppress(BrokenPipeError):
            self._holder.stdin.write(f"{request}\n".encode())
        return bool(self._holder.stdout.readline() == b"0\n")


@contextmanager
def overlaid(workspace: Path, folder: Path) -> Iterator[Overlay | None]:
    """An overlay whose layers are in a new ``folder``. None where the system allows none."""
    if os.environ.get("DONEGATE_OVERLAY") == "0" or not all(map(shutil.which, _PROGRAMS)):
        yield None
        return
    (folder / "view").mkdir(parents=True)
    user = [] if _may_mount() else ["--map-current-user", "--keep-caps"]
    option = "userxattr" if user else "redirect_dir=on"
    script = ["sh", "-c", _HOLDER, "donegate", str(folder), str(workspace), workspace.name, option]
    holder = subprocess.Popen(
        ["unshare", "--mount", *user, *script],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        env={"PATH": os.environ.get("PATH", os.defpath)},
        start_new_session=True,
    )
    try:
        overlay = Overlay(workspace, folder, holder)
        yield overlay if overlay.mount() else None
    finally:
        holder.communicate(b"\n")


def _may_mount() -> bool:
    """Whether this process may mount without a user namespace."""
    found = re.search(r"CapEff:\s*(\w+)", Path("/proc/self/status").read_text(errors="replace"))
    return bool(found and int(found[1], 16) & _SYS_ADMIN) and os.geteuid() == 0


def _mount_points() -> list[Path]:
    rows = Path("/proc/self/mountinfo").read_bytes().splitlines()
    escaped = (os.fsdecode(row.split()[4]) for row in rows)
    return [Path(re.sub(r"\\(\d{3})", lambda m: chr(int(m[1], 8)), path)) for path in escaped]


def _prefix(program: Path, env: Mapping[str, str]) -> list[Path]:
    """Where pip installs for a Python that is in no virtual environment."""
    python = program if program.name.startswith("python") else None
    python = python or Path(shutil.which("python3", path=env.get("PATH")) or sys.executable)
    return list(python.parent.parent.glob("lib/python*/site-packages"))


def _names(folder: Path) -> set[str]:
    try:
        return set(os.listdir(folder))
    except OSError:
        return set()


def _was_only_opened(original: Path, copy: Path) -> bool:
    """Databases open their files for writing even to read, and the overlay copies them for it."""
    with suppress(OSError):
        if original.lstat().st_mtime_ns == copy.lstat().st_mtime_ns:
            is_binary = b"\0" in next(chunks(copy), b"")
            return is_binary and file_digest(original) == file_digest(copy)
    return False
