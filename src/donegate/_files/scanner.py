"""Scanning a workspace again and again, hashing only the files that may have changed."""

from __future__ import annotations

import marshal
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from blake3 import blake3

from donegate._files.git import checkout
from donegate._files.ignore import Rules
from donegate._files.patterns import literal_prefix
from donegate._files.stamps import is_settled
from donegate._files.tree import (
    ABSENT,
    CACHES,
    READ,
    TOOL_FOLDERS,
    Listing,
    Scan,
    Tree,
    entry_of,
    packed,
    patched,
    unpacked,
)

_Files = dict[str, os.stat_result]  # all that is in one folder and is no folder, by name
_WORTH_A_MEMO = 200  # files hashed in one scan
_MEMO_FORMAT = b"1"
# A virtual environment and Cargo's output are skipped even if git does not ignore them. Each is
# known by a marker beside one of these folders.
_MARKERS = {
    "pyvenv.cfg": ("bin", "Scripts"),
    "conda-meta": ("bin", "Scripts"),
    ".rustc_info.json": ("debug", "release"),
}
MARKING_NAMES = sorted(set(_MARKERS).union(*_MARKERS.values()))


class Scanner:
    def __init__(self, root: Path, rules: Rules, baseline: Tree | None = None) -> None:
        """Without a baseline, the first scan is the baseline and fills in ``rules``."""
        self.root = root
        self.rules = rules
        self.memo: Path | None = None  # a file through which processes share their hashing
        self._baseline = baseline
        self._last: Scan | None = None
        self._unsettled: dict[str, set[str]] = {}  # by folder: stamps that might miss an edit
        self._skips: dict[str, bool] = {}
        self._watched = [literal_prefix(p) for p in rules.watched if not p.startswith("!")]
        self._hidden: dict[str, frozenset[str]] = {}  # names, where a folder has more than CACHES
        for path in rules.excluded:
            parent, slash, name = path.rpartition("/")
            self._hidden[parent + slash] = self._hidden.get(parent + slash, CACHES) | {name}

    def scan(self, *, fresh: bool = False) -> Scan:
        """``fresh`` trusts no stamp, and reads every file."""
        last, started = self._last or self._load_memo(), time.time_ns()
        listings: dict[str, Listing] = {}
        unsettled: dict[str, set[str]] = {}
        read: Tree = {}
        skipped: list[str] = []
        for folder, files in self._walk(skipped):
            listings[folder] = packed(files)
            old = None if fresh else last.listings.get(folder)
            for name in self._to_read(folder, files, old, listings[folder]):
                entry = read[folder + name] = entry_of(f"{self.root}/{folder}{name}", files[name])
                if entry[0] not in "fx" or not is_settled(files[name], started):
                    unsettled.setdefault(folder, set()).add(name)
        scan = Scan(_updated(last, listings, read), tuple(skipped), listings)
        self._last, self._unsettled = scan, unsettled
        if self._baseline is None:
            self._baseline = scan.tree
        if len(read) - sum(map(len, unsettled.values())) > _WORTH_A_MEMO:
            self._save_memo(scan)
        return scan

    def _to_read(self, folder: str, files: _Files, old: Listing | None, new: Listing) -> list[str]:
        """The names whose stamps do not prove that they hold what they held at the last scan."""
        unsettled = self._unsettled.get(folder, ())
        if old is None:
            return list(files)
        if old == new:
            return list(unsettled)
        before, now = unpacked(old), unpacked(new)
        return [name for name in files if name in unsettled or before.get(name) != now[name]]

    def _walk(self, skipped: list[str]) -> Iterator[tuple[str, _Files]]:
        """Each folder that has files, as "" or "a/b/". Adds those that it skips to ``skipped``."""
        folders = [""]
        while folders:
            folder = folders.pop()
            try:
                files, inner = self._listed(folder)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:  # it stands in the tree as if it were one unreadable file
                with suppress(OSError):
                    yield folder.rstrip("/") or ".", {"": os.lstat(self.root / folder)}
                continue
            if self._baseline is None and (not folder or ".gitignore" in files):
                self._learn(folder)
            if files:
                yield folder, files
            for name in inner:
                if self._is_skipped(folder + name):
                    skipped.append(folder + name)
                else:
                    folders.append(f"{folder}{name}/")

    def _listed(self, folder: str) -> tuple[_Files, list[str]]:
        """A folder's files, and the names of the folders in it. A scan spends its time here."""
        files, inner, hidden = {}, [], self._hidden.get(folder, CACHES)
        place: str | int = f"{self.root}/{folder}"
        if os.scandir in os.supports_fd:  # each file is then spared the whole path
            place = os.open(f"{self.root}/{folder}", READ)
        try:
            for entry in list(os.scandir(place)):
                if entry.is_dir(follow_symlinks=False):
                    inner.append(entry.name)
                elif entry.name not in hidden:
                    try:
                        files[entry.name] = entry.stat(follow_symlinks=False)
                    except FileNotFoundError:  # it was deleted a moment ago
                        continue
        finally:
            if isinstance(place, int):
                os.close(place)
        return files, [name for name in inner if name not in CACHES]

    def _learn(self, folder: str) -> None:
        self.rules.learn(self.root, folder)
        if not folder and (found := checkout(self.root)):
            self.rules.learn_checkout(found)

    def _exists(self, path: str) -> bool:
        return os.access(f"{self.root}/{path}", os.F_OK)

    def _is_made_by_a_tool(self, path: str) -> bool:
        return any(
            self._exists(f"{path}/{marker}") and any(self._exists(f"{path}/{n}") for n in folders)
            for marker, folders in _MARKERS.items()
        )

    def _is_skipped(self, path: str) -> bool:
        if path not in self._skips:
            self._skips[path] = self._decide(path)
        return self._skips[path]

    def _decide(self, path: str) -> bool:
        folder, name, rules = path + "/", path.rpartition("/")[2], self.rules
        leads_to_watched = any(f"{prefix}/".startswith(folder) for prefix in self._watched)
        if leads_to_watched or rules.holds_tracked(folder):
            return False
        if name in TOOL_FOLDERS or path in rules.environments + rules.worktrees:
            return True
        if rules.names(folder):
            return True
        # The parent is scanned for its tracked files alone, unless a pattern reaches into it.
        if rules.holds_tracked(path.removesuffix(name) or folder):
            is_watched = any(prefix and folder.startswith(prefix) for prefix in self._watched)
            if not is_watched and ("node_modules/" in folder or rules.is_ignored(folder)):
                return True
        if not self._is_made_by_a_tool(path):
            return False
        if self._baseline is None:
            rules.environments.append(path)
            return True
        # A marker file dropped into a folder of the baseline must not hide it.
        return not any(known.startswith(folder) for known in self._baseline)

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
                self.memo.write_bytes(_seal(data) + data)


def _updated(last: Scan, listings: dict[str, Listing], read: Tree) -> Tree:
    """The very tree of the last scan if nothing differs, which makes comparing them free."""
    changes = {path: entry for path, entry in read.items() if last.tree.get(path, ABSENT) != entry}
    for folder, old in last.listings.items():
        if old != (new := listings.get(folder)):
            gone = (folder + name for name in unpacked(old).keys() - unpacked(new).keys())
            changes |= {path: ABSENT for path in gone if path not in read}
    return patched(last.tree, changes)


def _seal(data: bytes | memoryview) -> bytes:
    return blake3(_MEMO_FORMAT).update(data).digest()
