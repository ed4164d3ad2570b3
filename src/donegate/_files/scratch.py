"""Changing files without following links: in a scratch copy, or to restore a workspace."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from donegate._files.store import Store
from donegate._files.tree import CACHES, Tree
from donegate._model.errors import ContractError


class Scratch:
    """A throw-away copy of the workspace at ``root``. No change to it reaches the original."""

    def __init__(self, root: Path, baseline: Tree, store: Store) -> None:
        self.root = root
        self._baseline = baseline
        self._store = store

    def delete(self, path: str) -> None:
        """Delete a file or folder, if it is there."""
        self._clear(path)

    def write(self, path: str, content: str | bytes) -> None:
        """Create or replace a file. A file that was executable stays so."""
        executable = os.access(self.root / path, os.X_OK)
        target = self._clear(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content.encode() if isinstance(content, str) else content)
        target.chmod(0o755 if executable else 0o644)

    def revert(self, path: str) -> None:
        """Put a path back as it was at the baseline: its kept content, or absent."""
        target = self._clear(path)
        if entry := self._baseline.get(path):
            _create(target, entry, self._store.find(path, entry))

    def _clear(self, path: str) -> Path:
        import shutil

        target = self.root / _inside(path)
        for parent in _parents(self.root, path):
            if parent.is_symlink() and parent.is_dir():
                # Make the folder the copy's own; what is in it stays linked.
                behind = parent.resolve()
                parent.unlink()
                parent.mkdir()
                for child in behind.iterdir():
                    if child.name not in CACHES:
                        (parent / child.name).symlink_to(child)
            elif os.path.lexists(parent) and not parent.is_dir():
                parent.unlink()
        if target.is_dir() and not target.is_symlink():
            shutil.rmtree(target)
        else:
            target.unlink(missing_ok=True)
        return target


@contextmanager
def scratch_copy(
    root: Path, skipped: Iterable[str], baseline: Tree, store: Store
) -> Iterator[Scratch]:
    """Copy the workspace. Skipped folders (environments, build output) are linked, not copied.

    Nothing around it is linked: that would lead a run back to the real files, to read and write.
    """
    import tempfile

    with tempfile.TemporaryDirectory(prefix="donegate-", ignore_cleanup_errors=True) as folder:
        copy = Path(folder).resolve() / (root.name or "workspace")
        _copy(root, copy, {root / path for path in skipped})
        yield Scratch(copy, baseline, store)


def _copy(root: Path, copy: Path, skipped: set[Path]) -> None:
    import shutil

    folders = [root]
    while folders:
        folder = folders.pop()
        here = copy / folder.relative_to(root)
        here.mkdir()
        for source in folder.iterdir() if os.access(folder, os.R_OK) else ():
            if source.name in CACHES or source == copy.parent:
                continue
            try:
                mode = source.lstat().st_mode
                if source in skipped:
                    (here / source.name).symlink_to(source)
                elif stat.S_ISLNK(mode):
                    target = Path(os.path.normpath(folder / os.readlink(source)))
                    if target.is_relative_to(root):
                        target = Path(os.path.relpath(target, folder))
                    (here / source.name).symlink_to(target)
                elif stat.S_ISDIR(mode):
                    folders.append(source)
                elif stat.S_ISREG(mode):
                    shutil.copy2(source, here / source.name)
            except (FileNotFoundError, PermissionError):
                continue  # what the tests could not read in the workspace, they do without here


def restore(root: Path, path: str, entry: str | None, store: Store, backup: Path) -> None:
    """Make a path what its entry says, or absent, and move what that replaces into ``backup``."""
    import shutil

    target = root / _inside(path)
    obstacle = next((p for p in _parents(root, path) if p.is_symlink() or not p.is_dir()), target)
    # Written in full before anything is moved, so a full disk leaves the workspace as it is.
    ready = obstacle.with_name(f".donegate-{os.getpid()}")
    try:
        if entry:
            _create(ready, entry, store.find(path, entry), like=obstacle)
        if os.path.lexists(obstacle):
            saved = backup / obstacle.relative_to(root)
            while os.path.lexists(saved):  # a folder whose files were moved before it
                saved = saved.with_name(saved.name + "~")
            saved.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(obstacle, saved)
        if entry:
            target.parent.mkdir(parents=True, exist_ok=True)
            ready.rename(target)
    finally:
        if os.path.lexists(ready):
            ready.unlink()


def _create(target: Path, entry: str, content: Path, like: Path | None = None) -> None:
    """``like`` lends its permissions, if it is a file: a private one stays private."""
    import shutil

    target.parent.mkdir(parents=True, exist_ok=True)
    if entry[0] == "l":
        target.symlink_to(os.fsdecode(content.read_bytes()))
        return
    target.touch()
    model = like if like and like.is_file() and not like.is_symlink() else target
    mode = model.stat().st_mode & 0o666 | 0o600
    target.chmod(mode | (mode & 0o444) >> 2 if entry[0] == "x" else mode)
    shutil.copyfile(content, target)


def _inside(path: str) -> PurePosixPath:
    relative = PurePosixPath(path)
    if relative.is_absolute() or ".." in relative.parts or not relative.parts:
        raise ContractError(f"{path!r} is not a path inside the workspace")
    return relative


def _parents(root: Path, path: str) -> list[Path]:
    return [root / parent for parent in reversed(_inside(path).parents[:-1])]
