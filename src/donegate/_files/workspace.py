"""The workspace as a run sees it: the agent's changes, told apart from what checks wrote."""

from __future__ import annotations

import os
import posixpath
import shutil
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from copy import copy
from enum import Enum, auto
from functools import partial
from pathlib import Path
from typing import Any

import attrs
from blake3 import blake3

from donegate._files.patterns import matches
from donegate._files.scanner import Scanner
from donegate._files.scratch import Scratch, scratch_copy
from donegate._files.secret_files import holds_secrets
from donegate._files.store import Store
from donegate._files.tree import ABSENT, CACHES, Scan, Tree, difference, file_digest

CODE = tuple(
    ".py .pyi .pyx .pth .js .cjs .mjs .jsx .ts .cts .mts .tsx .go .rs .c .h .cc .cpp .hpp .java "
    ".kt .cs .rb .php .pl .lua .swift .sh .bash .mk .toml .ini .cfg Makefile package.json".split()
)
LOGS = tuple(
    "*.log .coverage .coverage.* coverage.* lcov.info junit*.xml TEST-*.xml *.prof".split()
)
_REPORT_FOLDERS = ("coverage/", "htmlcov/", "test-results/")
_REPORTS = (*LOGS, *_REPORT_FOLDERS, "report.*", "*-report.*")
_RESULTS = ("result.*", "results.*", "output.*", "*.out", "results/", "output/", "reports/")
# In place of an output's entry:
_COUNTS = ""  # checks write this file, yet its content counts
_REGENERATED = "="  # the same, for source that the baseline run wrote again just as it was


@attrs.frozen
class Changes:
    """Paths that differ from the baseline: sorted, relative, with forward slashes."""

    added: tuple[str, ...] = ()
    modified: tuple[str, ...] = ()
    deleted: tuple[str, ...] = ()

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(sorted(self.added + self.modified + self.deleted))

    def __bool__(self) -> bool:
        return bool(self.added or self.modified or self.deleted)


@attrs.define
class Writes:
    """What was written while a check ran."""

    outputs: Tree = attrs.Factory(dict)
    doubtful: bool = False  # output or input? Only a second run can tell
    disturbed: list[str] = attrs.Factory(list)  # source: the check's pass is void


class _Write(Enum):
    """What it means that a file was written while a check ran."""

    OUTPUT = auto()  # what it now holds is no part of the agent's change
    OUTPUT_IN_DOUBT = auto()  # the same, unless a second run shows that the check also reads it
    INPUT_IN_DOUBT = auto()  # its content counts, so a second run must pass on that content
    DISTURBED = auto()  # it is source, so the check's pass is void


class Workspace:
    """A folder on this machine. ``RemoteWorkspace`` stands in for one elsewhere."""

    def __init__(
        self,
        scanner: Scanner,
        store: Store,
        ignore: Iterable[tuple[str, ...]],
        protects: Iterable[tuple[str, ...]],
    ) -> None:
        self._scanner = scanner
        self.origin = self.root  # the path by which commands know the workspace
        self.copy: Scratch | None = None  # the copy that stands in for it, at ``root``
        self.place: Any = self.root  # what the run was begun with
        self.executor: Any = None  # where its commands run, if not on this machine
        self.store = store
        store.checkout = self.root
        store.holds_secrets = partial(holds_secrets, rules=scanner.rules)
        if store.path:
            scanner.memo = store.path / f"scan-{blake3(os.fsencode(self.root)).hexdigest(16)}"
        self._rules = scanner.rules
        self._ignore = list(ignore)
        self._protects = list(protects)

    @property
    def root(self) -> Path:
        return self._scanner.root

    def scan(self, *, fresh: bool = False) -> Scan:
        return self._scanner.scan(fresh=fresh)

    @property
    def environ(self) -> Mapping[str, str]:
        """The variables that commands inherit."""
        return os.environ

    def refresh(self, control: Any, *, fresh: bool = False) -> None:
        """Bring ``root`` up to date with the agent's work. Each command that is run does so too."""

    def follow(self, control: Any, paths: Iterable[str] = (), pattern: str = "") -> None:
        """From now on, have these files at ``root`` even if they lie in skipped folders."""

    def publish(self, control: Any, paths: Iterable[str]) -> None:
        """Make what the gate wrote to these paths under ``root`` reach the agent."""

    def installed(self, control: Any, program: str, places: Iterable[str]) -> bytes:
        """Differs once the program, or a package in these places, is added, replaced or removed."""
        stamps = []
        for place in sorted({*places, shutil.which(program) or ""} - {""}):
            with suppress(OSError):
                folder = Path(place)
                for path in sorted(folder.iterdir()) if folder.is_dir() else [folder]:
                    is_cache = path.name in CACHES or (path.name[0] == "." and path.is_dir())
                    if path.exists() and not is_cache:
                        status = path.stat()
                        stamps.append((str(path), status.st_ino, status.st_mtime_ns))
        return ascii(stamps).encode()

    def scratch(
        self,
        skipped: Iterable[str],
        baseline: Tree,
        *,
        for_tests: bool = False,
        overlay: bool = False,
    ) -> AbstractContextManager[Scratch]:
        """A copy. ``for_tests`` says that of what is written in it, only reports will be read."""
        return scratch_copy(self.root, skipped, baseline, self.store, overlay=overlay)

    def within(self, scratch: Scratch, baseline: Tree) -> Workspace:
        """This workspace, with one of its copies standing in for it."""
        inner = copy(self)
        inner.copy, inner._scanner = scratch, Scanner(scratch.root, self._rules, baseline)
        return inner

    def digest(self, start: Tree, now: Tree, outputs: Tree) -> str:
        """Identifies content within a run: the BLAKE3 digest of how it differs from the start."""
        edits = sorted(self._edits(start, now, outputs).items())
        return blake3(os.fsencode("\0".join(part for edit in edits for part in edit))).hexdigest()

    def changes(self, baseline: Tree, now: Tree, outputs: Tree) -> Changes:
        added: list[str] = []
        modified: list[str] = []
        deleted: list[str] = []
        for path, entry in sorted(self._edits(baseline, now, outputs).items()):
            if path in baseline:
                (deleted if entry == ABSENT else modified).append(path)
            elif path.endswith(CODE) or not outputs.get(path):
                added.append(path)  # unlike output that the agent's own test run wrote again
        return Changes(tuple(added), tuple(modified), tuple(deleted))

    def _edits(self, baseline: Tree, now: Tree, outputs: Tree) -> Tree:
        """A file is output only while it holds what a check wrote, and never if it is frozen.

        A log that checks write is output whoever ran the tests last.
        """
        edits = {}
        for path, entry in difference(baseline, now).items():
            is_output = outputs.get(path) == entry or (outputs.get(path) and self.is_log(path))
            is_frozen = path in baseline and self._is_protected(path)
            if is_frozen or not (is_output or self._is_ignored(path)):
                edits[path] = entry
        return edits

    def is_local(self, path: str) -> bool:
        """Whether git ignores this file, it is no code, and no verifier names it."""
        is_named = any(matches((pattern,), path) for pattern in self._rules.watched)
        return not (is_named or path.endswith(CODE)) and self._rules.is_ignored(path)

    def is_log(self, path: str) -> bool:
        return matches(LOGS, path) and self.is_local(path)

    def still_holds(self, digests: dict[str, str]) -> bool:
        """Whether files that the tree leaves out still have these digests."""
        return all(file_digest(self.root / path) == digest for path, digest in digests.items())

    def baseline_outputs(self, before: Scan, after: Scan, known: Iterable[str] = ()) -> Tree:
        """Before the agent starts, whatever is written is the checks' doing.

        ``known`` is what a remembered test run wrote, which was not made again.
        """
        outputs = {}
        for path, old, new in _written(before, after, known):
            source = old != ABSENT and path.endswith(CODE) and not self._rules.is_ignored(path)
            if source and old == new:
                outputs[path] = _REGENERATED
            else:
                outputs[path] = _COUNTS if source or old == new else new
        return outputs

    def writes(
        self, before: Scan, after: Scan, baseline: Tree, outputs: Tree, usual: Tree
    ) -> Writes:
        """Sort what was written between two scans. ``usual`` is what the baseline run wrote."""
        found, written = Writes(), _written(before, after)
        pages = (path for path, _, _ in written if path.endswith(".html"))
        reports = {posixpath.dirname(page) for page in pages if matches(_REPORT_FOLDERS, page)}
        for path, old, new in written:
            is_protected = self._is_protected(path)
            is_frozen = is_protected and path in baseline
            if (old == new and path in outputs) or (self._is_ignored(path) and not is_frozen):
                continue
            if is_frozen:
                kind = _Write.DISTURBED
            elif usual.get(path) == _REGENERATED:
                kind = _Write.INPUT_IN_DOUBT
            elif usual.get(path) or (path in usual and not path.endswith(CODE)):
                kind, is_protected = _Write.OUTPUT, False  # as it was before the agent began
            elif path.endswith(CODE):
                kind = self._code_written(path, old, baseline, outputs, reports)
            else:
                kind = self._data_written(path, old, new, baseline, outputs)
            if kind is _Write.DISTURBED:
                found.disturbed.append(path)
                continue
            found.outputs[path] = _COUNTS if is_protected or kind is _Write.INPUT_IN_DOUBT else new
            found.doubtful |= kind is not _Write.OUTPUT
        return found

    def _code_written(
        self, path: str, old: str, baseline: Tree, outputs: Tree, reports: set[str]
    ) -> _Write:
        if path not in baseline and posixpath.dirname(path) in reports:
            return _Write.OUTPUT_IN_DOUBT  # a report in HTML comes with scripts
        is_generated = self._rules.is_ignored(path) or (path in outputs and path not in baseline)
        return _Write.INPUT_IN_DOUBT if old == ABSENT or is_generated else _Write.DISTURBED

    def _data_written(self, path: str, old: str, new: str, baseline: Tree, outputs: Tree) -> _Write:
        is_new_log = path not in baseline and path.endswith(".log")
        if old == new and not is_new_log:
            return _Write.INPUT_IN_DOUBT  # it may have held something else in between
        if old in (ABSENT, outputs.get(path)) or matches(_REPORTS, path):
            return _Write.OUTPUT
        if path not in baseline or self._rules.is_ignored(path) or matches(_RESULTS, path):
            return _Write.OUTPUT_IN_DOUBT
        return _Write.DISTURBED

    def _is_ignored(self, path: str) -> bool:
        return any(matches(patterns, path) for patterns in self._ignore)

    def _is_protected(self, path: str) -> bool:
        return any(matches(patterns, path) for patterns in self._protects)


def _written(before: Scan, after: Scan, also: Iterable[str] = ()) -> list[tuple[str, str, str]]:
    """Each path with its old and new entry. They are equal for an edit that was undone in time."""
    paths = sorted(after.written_since(before).union(also))
    return [(p, before.tree.get(p, ABSENT), after.tree.get(p, ABSENT)) for p in paths]
