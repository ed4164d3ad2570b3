"""Scanning a workspace again and again, hashing only the files that may have changed."""

from __future__ import annotations

import marshal
import os
import time
from array import array
from contextlib import suppress
from functools import cache
from operator import attrgetter
from pathlib import Path

from blake3 import blake3

from donegate._files.git import checkout
from donegate._files.ignore import Rules, is_environment
from donegate._files.patterns import literal_prefix
from donegate._files.stamps import is_settled, stamps_folders
from donegate._files.tree import (
    ABSENT,
    CACHES,
    READ,
    TOOL_FOLDERS,
    Listing,
    Scan,
    Tree,
    packed,
    read_file,
    read_other,
    stamped,
    unpacked,
)

# The folders that need no listing while their stamp stays, each with the folders in it.
_Folders = dict[str, tuple[int, list[str]]]
_Entries = list[os.DirEntry[str]]

_IGNORE = ".gitignore"
_WORTH_A_MEMO = 200  # files hashed in one scan
_MEMO_FORMAT = b"1"
_name = attrgetter("name")


class Scanner:
    def __init__(self, root: Path, rules: Rules, baseline: Tree | None = None) -> None:
        """Without a baseline, the first scan is the baseline and fills in ``rules``."""
        self.root = root
        self.rules = rules
        self.memo: Path | None = None  # a file through which processes share their hashing
        self._baseline = baseline
        self._last: Scan | None = None
        self._unsettled: dict[str, set[str]] = {}
        self._folders: _Folders = {}
        self._stamps_folders = cache(stamps_folders)
        self._skips: dict[str, bool] = {}
        self._watched = [literal_prefix(p) for p in rules.watched if not p.startswith("!")]
        self._hidden: dict[str, frozenset[str]] = {}  # names, where a folder has more than CACHES
        for path in rules.excluded:
            parent, slash, name = path.rpartition("/")
            self._hidden[parent + slash] = self._hidden.get(parent + slash, CACHES) | {name}

    def scan(self, *, fresh: bool = False) -> Scan:
        """``fresh`` trusts no stamp, and reads every file."""
        last = self._last or self._load_memo()
        update = _Update(last, self._unsettled, fresh)
        skipped: list[str] = []
        folders = [""]
        while folders:
            folder = folders.pop()
            place, descriptor = f"{self.root}/{folder}", None
            try:
                if os.scandir in os.supports_fd:  # each file is then spared the whole path
                    descriptor = os.open(place, READ)
                inner = self._visit(update, folder, place, descriptor)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:
                update.add_unreadable(folder.rstrip("/") or ".", place)
                continue
            finally:
                if descriptor is not None:
                    os.close(descriptor)
            for name in inner:
                if self._is_skipped(folder + name, name):
                    skipped.append(folder + name)
                else:
                    folders.append(f"{folder}{name}/")
        scan = Scan(update.tree(), tuple(skipped), update.listings)
        self._last, self._unsettled, self._folders = scan, update.unsettled, update.folders
        if self._baseline is None:
            self._baseline = scan.tree
        if len(update.read) - sum(map(len, update.unsettled.values())) > _WORTH_A_MEMO:
            self._save_memo(scan)
        return scan

    def _visit(self, update: _Update, folder: str, place: str, descriptor: int | None) -> list[str]:
        """Bring one folder's files up to date, and give the names of the folders in it."""
        status = None if descriptor is None else os.fstat(descriptor)
        known = self._folders.get(folder)
        stamp = status and hash(stamped(status))
        if known and known[0] == stamp and update.keep(folder, descriptor):
            update.folders[folder] = known
            return known[1]
        with os.scandir(place if descriptor is None else descriptor) as found:
            entries = list(found)
        if self._baseline is None and (not folder or _IGNORE in map(_name, entries)):
            self._learn(folder)
        files, others, inner = self._sort(folder, entries)
        update.add(folder, files, others, place, descriptor)
        if status and is_settled(status, update.started) and self._stamps_folders(status.st_dev):
            update.folders[folder] = hash(stamped(status)), inner
        return inner

    def _learn(self, folder: str) -> None:
        self.rules.learn(self.root, folder)
        if not folder and (found := checkout(self.root)):
            self.rules.learn_checkout(found)

    def _is_environment(self, path: str) -> bool:
        return is_environment(f"{self.root}/{path}")

    def _sort(self, folder: str, entries: _Entries) -> tuple[_Entries, list[str], list[str]]:
        """A folder's regular files; the names of its links and the like; and of its folders."""
        files = [entry for entry in entries if entry.is_file(follow_symlinks=False)]
        others: list[str] = []
        inner: list[str] = []
        if len(files) < len(entries):
            for entry in entries:
                if not (entry.is_file(follow_symlinks=False) or entry.name in CACHES):
                    (inner if entry.is_dir(follow_symlinks=False) else others).append(entry.name)
        hidden = self._hidden.get(folder, CACHES)
        if not hidden.isdisjoint(map(_name, files)):
            files = [entry for entry in files if entry.name not in hidden]
        return files, [name for name in others if name not in hidden], inner

    def _is_skipped(self, path: str, name: str) -> bool:
        if path not in self._skips:
            self._skips[path] = self._decide(path, name)
        return self._skips[path]

    def _decide(self, path: str, name: str) -> bool:
        folder = path + "/"
        if any(f"{prefix}/".startswith(folder) for prefix in self._watched):
            return False
        if self.rules.holds_tracked(folder):
            return False
        if name in TOOL_FOLDERS or path in self.rules.environments or path in self.rules.worktrees:
            return True
        if self.rules.names(folder):
            return True
        # The parent is scanned for its tracked files alone, unless a pattern reaches into it.
        if self.rules.holds_tracked(folder[: -len(name) - 1] or folder):
            is_watched = any(prefix and folder.startswith(prefix) for prefix in self._watched)
            if not is_watched and ("node_modules/" in folder or self.rules.is_ignored(folder)):
                return True
        if not self._is_environment(path):
            return False
        if self._baseline is None:
            self.rules.environments.append(path)
            return True
        # A marker file dropped into a folder of the baseline must not hide it.
        return not any(known.startswith(path + "/") for known in self._baseline)

    def _load_memo(self) -> Scan:
        with suppress(OSError, ValueError, EOFError, TypeError):
            data = memoryview(self.memo.read_bytes() if self.memo else b"")
            if _seal(data[32:]) == data[:32]:
                tree, listings, self._unsettled = marshal.loads(data[32:])
                return Scan(tree, (), listings)
        return Scan({})

    def _save_memo(self, scan: Scan) -> None:
        if self.memo:
            # Version 2 does not look for shared objects, which takes most of the time.
            data = marshal.dumps((scan.tree, scan.listings, self._unsettled), 2)
            with suppress(OSError):  # it only saves time, and a torn one fails its seal
                self.memo.parent.mkdir(mode=0o700, exist_ok=True)
                with self.memo.open("wb") as file:
                    file.writelines([_seal(data), data])


class _Update:
    """From one scan to the next, a folder at a time."""

    def __init__(self, last: Scan, unsettled: dict[str, set[str]], fresh: bool) -> None:
        self.listings: dict[str, Listing] = {}
        self.unsettled: dict[str, set[str]] = {}  # names whose stamps might miss the next edit
        self.folders: _Folders = {}
        self.read: Tree = {}
        self.started = time.time_ns()
        self._last = last
        self._fresh = fresh
        self._doubted = unsettled

    def keep(self, folder: str, descriptor: int | None) -> bool:
        """Take over a folder whose names are the same, if all its files' stamps are too."""
        if self._fresh or folder in self._doubted:
            return False
        if old := self._last.listings.get(folder):
            try:  # the hot loop of every check
                found = [os.lstat(name, dir_fd=descriptor) for name in old[0].split("/")]
            except OSError:
                return False
            if array("q", map(hash, map(stamped, found))).tobytes() != old[1]:
                return False
            self.listings[folder] = old
        return True

    def add(
        self, folder: str, files: _Entries, others: list[str], place: str, descriptor: int | None
    ) -> None:
        names = list(map(_name, files))
        stamps: dict[str, int] = {}
        old = self._last.listings.get(folder)
        if old and not self._fresh:  # otherwise reading gives the stamps too
            now, doubted = _stamps(files), self._doubted.get(folder, ())
            if not (doubted or others) and packed(names, now) == old:
                self.listings[folder] = old
                return
            same = unpacked(old).items() & zip(names, now, strict=True)
            stamps = {name: stamp for name, stamp in same if name not in doubted}
        for name in names:
            if name not in stamps:
                entry, status = read_file(place + name if descriptor is None else name, descriptor)
                if entry != ABSENT:
                    stamps[name] = self._note(folder, name, entry, status)
        for name in others:
            entry, status = read_other(place + name)
            if entry != ABSENT:
                stamps[name] = self._note(folder, name, entry, status)
        if found := [name for name in names + others if name in stamps]:
            self.listings[folder] = packed(found, map(stamps.__getitem__, found))

    def add_unreadable(self, path: str, place: str) -> None:
        """A folder that cannot be listed stands in the tree as if it were one file."""
        entry, status = read_file(place)
        if entry != ABSENT:
            self.listings[path] = packed([""], [self._note(path, "", entry, status)])

    def _note(self, folder: str, name: str, entry: str, status: os.stat_result | None) -> int:
        self.read[folder + name] = entry
        if not (status and entry[0] in "fx" and is_settled(status, self.started)):
            self.unsettled.setdefault(folder, set()).add(name)
        return hash(stamped(status)) if status else 0

    def tree(self) -> Tree:
        """The very tree of the last scan if nothing differs, which makes comparing them free."""
        old = self._last.tree
        if not old:
            return self.read
        gone = {
            folder + name
            for folder, listing in self._last.listings.items()
            if listing != (new := self.listings.get(folder))
            for name in unpacked(listing).keys() - unpacked(new).keys()
        }
        if not gone and self.read.items() <= old.items():
            return old
        tree = old | self.read
        for path in gone - self.read.keys():
            del tree[path]
        return tree


def _stamps(files: _Entries) -> list[int]:
    try:
        return list(map(hash, map(stamped, map(os.DirEntry.stat, files))))
    except OSError:
        return [-1] * len(files)  # no stamp is -1; reading will tell which file is gone


def _seal(data: bytes | memoryview) -> bytes:
    return blake3(_MEMO_FORMAT).update(data).digest()
