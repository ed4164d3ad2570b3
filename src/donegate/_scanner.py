"""Scanning a workspace again and again, hashing only the files that may have changed."""

from __future__ import annotations

import marshal
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from operator import attrgetter
from pathlib import Path

import attrs
from blake3 import blake3

from donegate._ignore import Rules, ignore_lines, is_environment
from donegate._patterns import literal_prefix
from donegate._tree import ABSENT, CACHES, CHUNK, READ, Tree, file_digest

_TOOL_FOLDERS = frozenset(".git .hg .svn .jj .tox .nox node_modules".split())
_stamped = attrgetter("st_ctime_ns", "st_mtime_ns", "st_size", "st_ino")
_WORTH_A_MEMO = 200  # files hashed in one scan


@attrs.frozen
class Scan:
    """The tree at one moment. ``stamps`` differ for any file that was written in between."""

    tree: Tree
    stamps: dict[str, int]
    skipped: tuple[str, ...]


class Scanner:
    """Scans one workspace again and again, hashing only the files that may have changed."""

    def __init__(self, root: Path, rules: Rules, baseline: Tree | None = None) -> None:
        """Without a baseline, the first scan is the baseline and fills in ``rules``."""
        self.root = root
        self.rules = rules
        self.memo: Path | None = None  # a file through which processes share their hashing
        self._baseline = baseline
        self._last: Scan | None = None
        self._unsettled: set[str] = set()
        self._skips: dict[str, bool] = {}
        self._watched = [literal_prefix(p) for p in rules.watched if not p.startswith("!")]

    def scan(self) -> Scan:
        started = time.time_ns()
        stamps, odd, skipped = self._sweep()
        last = self._last or self._load_memo()
        tree, stale = last.tree, [path for path in self._unsettled if path in stamps]
        if stamps == last.stamps:
            stamps = last.stamps
        elif not last.stamps:
            stale, tree = list(stamps), dict.fromkeys(stamps, ABSENT)
        else:
            known = last.stamps.get
            stale = list({*stale, *(p for p, stamp in stamps.items() if known(p) != stamp)})
            tree = {path: tree.get(path, ABSENT) for path in stamps}
        unsettled = set()
        root = f"{self.root}/"
        for path in stale:
            read = _read_any if path in odd else _read_file
            entry, settled = read(root + path, started)
            if entry != tree.get(path) or entry == ABSENT:
                if tree is last.tree:
                    tree, stamps = dict(tree), dict(stamps)
                tree[path] = entry
                if entry == ABSENT:
                    del tree[path], stamps[path]
            if not settled:
                unsettled.add(path)
        self._unsettled, self._last = unsettled, Scan(tree, stamps, skipped)
        if self._baseline is None:
            self._baseline = tree
        if len(stale) - len(unsettled) > _WORTH_A_MEMO:
            self._save_memo(self._last)
        return self._last

    def _load_memo(self) -> Scan:
        with suppress(OSError, ValueError, EOFError, TypeError):
            data = self.memo.read_bytes() if self.memo else b""
            if blake3(memoryview(data)[32:]).digest() == data[:32]:
                tree, stamps, self._unsettled = marshal.loads(memoryview(data)[32:])
                return Scan(tree, stamps, ())
        return Scan({}, {}, ())

    def _save_memo(self, scan: Scan) -> None:
        if self.memo:
            data = marshal.dumps((scan.tree, scan.stamps, self._unsettled))
            with suppress(OSError):  # it only saves time, and a torn one fails its digest
                self.memo.parent.mkdir(mode=0o700, exist_ok=True)
                self.memo.write_bytes(blake3(data).digest() + data)

    def _sweep(self) -> tuple[dict[str, int], set[str], tuple[str, ...]]:
        """Each path's stamp; the paths that are not regular files; the skipped folders."""
        stamps: dict[str, int] = {}
        odd: set[str] = set()
        skipped: list[str] = []
        folders = [""]
        while folders:
            folder = folders.pop()
            if self._baseline is None:
                self._learn_ignore_rules(folder)
            try:
                with _listing(f"{self.root}/{folder}") as entries:
                    files = []
                    for entry in entries:
                        if entry.name in CACHES:
                            continue
                        if entry.is_file(follow_symlinks=False):
                            files.append(entry)
                        elif not entry.is_dir(follow_symlinks=False):
                            odd.add(folder + entry.name)
                            stamps[folder + entry.name] = _stamp(entry)
                        elif self._is_skipped(folder + entry.name, entry.name):
                            skipped.append(folder + entry.name)
                        else:
                            folders.append(f"{folder}{entry.name}/")
                    paths = [folder + file.name for file in files]
                    stamps.update(zip(paths, _stamps(files), strict=True))
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:
                stamps[folder.rstrip("/") or "."] = 0
        for path in self.rules.excluded:
            stamps.pop(path, None)
        return stamps, odd, tuple(skipped)

    def _is_skipped(self, path: str, name: str) -> bool:
        if path not in self._skips:
            self._skips[path] = self._decide(path, name)
        return self._skips[path]

    def _decide(self, path: str, name: str) -> bool:
        if any(f"{prefix}/".startswith(path + "/") for prefix in self._watched):
            return False
        if name in _TOOL_FOLDERS or path in self.rules.environments:
            return True
        if self.rules.names(path + "/"):
            return True
        if not is_environment(self.root / path):
            return False
        if self._baseline is None:
            self.rules.environments.append(path)
            return True
        # A marker file dropped into a folder of the baseline must not hide it.
        return not any(known.startswith(path + "/") for known in self._baseline)

    def _learn_ignore_rules(self, folder: str) -> None:
        names = [".gitignore"] if folder else [".git/info/exclude", ".gitignore"]
        lines = [line for name in names for line in ignore_lines(f"{self.root}/{folder}{name}")]
        if lines:
            self.rules.gitignore[folder] = lines


def _stamps(files: list[os.DirEntry[str]]) -> list[int]:
    """The hot loop of every check, so it stays in C unless a file fails."""
    try:
        return list(map(hash, map(_stamped, map(os.DirEntry.stat, files))))
    except OSError:
        return list(map(_stamp, files))


def _stamp(entry: os.DirEntry[str]) -> int:
    try:
        return hash(_stamped(entry.stat(follow_symlinks=False)))
    except OSError:
        return 0  # reading it will tell whether it is gone


def _changed_at(status: os.stat_result) -> int:
    return status.st_ctime_ns


@contextmanager
def _listing(folder: str) -> Iterator[Iterator[os.DirEntry[str]]]:
    """Through a descriptor where the system allows: each stat is then spared the whole path."""
    descriptor = os.open(folder, READ) if os.scandir in os.supports_fd else None
    try:
        with os.scandir(folder if descriptor is None else descriptor) as entries:
            yield entries
    finally:
        if descriptor is not None:
            os.close(descriptor)


def _read_file(path: str, now: int) -> tuple[str, bool]:
    """A file's entry, and whether its stamp is sure to change with the next edit."""
    try:
        descriptor = os.open(path, READ)
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                return "u", False
            hasher = blake3(first := os.read(descriptor, min(status.st_size + 1, CHUNK)))
            while len(first) != status.st_size and (chunk := os.read(descriptor, CHUNK)):
                hasher.update(chunk)
        finally:
            os.close(descriptor)
    except OSError:
        try:
            return f"u{hash(_stamped(os.lstat(path)))}", False
        except OSError as error:
            return "u" if isinstance(error, PermissionError) else ABSENT, False
    # A second edit within one tick of the file system's clock would leave the same stamp.
    changed = _changed_at(status)
    tick = 100_000_000 if changed % 1_000_000_000 else 2_100_000_000
    settled = os.name == "posix" and changed + tick < now  # elsewhere ctime is the creation time
    return ("x" if status.st_mode & stat.S_IXUSR else "f") + hasher.hexdigest(), settled


def _read_any(path: str, now: int) -> tuple[str, bool]:
    """The same for a link, or for something that must not be opened, such as a FIFO."""
    try:
        target = os.readlink(path)
    except OSError:
        return "s" if os.path.lexists(path) else ABSENT, False
    return f"l{blake3(os.fsencode(target)).hexdigest()}{file_digest(path)}", False
