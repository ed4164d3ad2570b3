"""What a baseline's files would be if other people's changes had been there from the start."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from blake3 import blake3

from donegate._code.layout import Layout, layout_of
from donegate._common.errors import DoneGateError
from donegate._files.run_git import git_bytes
from donegate._files.temporary import temporary_folder
from donegate._files.tree import chunks
from donegate._gate.hosting import context_of
from donegate._turns.history import Change
from donegate._turns.run_files import baseline, workspace_of
from donegate._turns.shared_run import SharedRun

Contents = dict[str, bytes | None]  # by path; None for a file that is gone


class Merger:
    def __init__(self, shared: SharedRun) -> None:
        self._shared, self._root = shared, shared.root
        self._start, self._workspace = baseline(shared.gate), workspace_of(shared.gate)

    @cached_property
    def _layout(self) -> Layout:
        return layout_of(context_of(self._shared.gate))

    def is_test(self, path: str) -> bool:
        return self._layout.is_test_side(path)

    def moved(self, changes: list[Change], taken: Collection[str]) -> Contents | None:
        """Where the baseline differs from the workspace once it has ``changes``, and the ``taken``
        files as they are. None if that does not move it.
        """
        changes = [c for c in changes if c.path not in taken and c.source not in taken]
        if not (changes or taken):
            return None
        work, files = set(self._shared.work()), self._merged(changes)
        modes = work & {c.path for c in changes if c.old == c.new}  # as in the workspace
        files = {p: new for p, new in files.items() if new != self._original(p) or p in modes}
        if not (files or taken):
            return None
        files |= self.originals(work - {*files, *taken})
        return {path: old for path, old in files.items() if old != _on_disk(self._root / path)}

    def originals(self, paths: Collection[str]) -> Contents:
        """What undoes the work. A database or a build stays as it is: no original of it is kept."""

        def is_local_data(path: str) -> bool:
            holds_settings = "/." in f"/{path}"  # as hidden files do
            return self._workspace.is_local(path) and not (holds_settings or self.is_test(path))

        return {p: self._original(p) for p in paths if not (p in self._start and is_local_data(p))}

    def _original(self, path: str) -> bytes | None:
        """A file's content at the baseline: kept by the run, or else in the baseline's commit."""
        if not (entry := self._start.get(path)):
            return None
        with suppress(DoneGateError):
            return b"".join(self._workspace.store.content(path, entry))
        with suppress(DoneGateError):
            name = f"{self._shared.history.record.get('head')}:./{path}"
            content = git_bytes(self._root, "cat-file", "--filters", name)
            if blake3(content).hexdigest() == entry[1:65]:
                return content
        raise DoneGateError(f"The original of {path} was not kept.")

    def _merged(self, changes: list[Change]) -> Contents:
        """The new content of each file that ``changes`` touch."""
        files: Contents = {}

        def content(path: str) -> bytes | None:
            return files[path] if path in files else self._original(path)

        for _, old, new, source, path in changes:
            ours = content(path)
            if source and ours is None:  # our edits follow the file
                ours, files[source] = content(source), None
            base, theirs = (_blob(self._root, path, blob, ours) for blob in (old, new))
            if ours in (base, theirs):
                files[path] = theirs
            elif ours is None or theirs is None:  # the agent chose between an edit and a deletion
                files[path] = theirs if ours is None else ours
            else:
                files[path] = _three_way(ours, base or b"", theirs, self.is_test(path))
        return files


def _on_disk(path: Path) -> bytes | None:
    """A file's content as git holds it: for a link, its target's name."""
    with suppress(OSError):
        return os.fsencode(os.readlink(path)) if path.is_symlink() else b"".join(chunks(path))
    return None


def _blob(root: Path, path: str, blob: str, ours: bytes | None) -> bytes | None:
    if not blob.strip("0"):
        return None
    for known in (ours, _on_disk(root / path)):  # most are at hand, and need no process each
        if known and hashlib.sha1(b"blob %d\0%b" % (len(known), known)).hexdigest() == blob:
            return known
    folder = next((up for up in (root / path).parents if (up / ".git").exists()), root)
    return git_bytes(folder, "cat-file", "--filters", f"--path={root / path}", blob)


def _three_way(ours: bytes, base: bytes, theirs: bytes, is_test: bool) -> bytes:
    """How a conflict is resolved is the agent's work, so the baseline takes no side of its own.

    A test keeps both sides, and dropping either goes to review. Code keeps what it had.
    """
    with temporary_folder() as folder:
        versions = {"ours": ours, "base": base, "theirs": theirs}
        for name, content in versions.items():
            (folder / name).write_bytes(content)
        side = "--union" if is_test else "--ours"
        with suppress(DoneGateError):  # it is no text, and stays as it was
            git_bytes(folder, "merge-file", side, *versions)
        return (folder / "ours").read_bytes()
