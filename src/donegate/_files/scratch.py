"""Changing files without following links: in a scratch copy, or to restore a workspace."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath

from donegate._common import system
from donegate._common.errors import ContractError
from donegate._common.secrets import is_secret_file
from donegate._files.copying import Copy
from donegate._files.git import git_folders
from donegate._files.ignore import is_environment
from donegate._files.overlay import Overlay, overlaid
from donegate._files.stamps import Stamps, walk
from donegate._files.store import Store
from donegate._files.temporary import needing_room, temporary_folder
from donegate._files.tree import CACHES, HISTORIES, TOOL_FOLDERS, Tree


class Scratch:
    """A throw-away copy of the workspace at ``root``. No change to it reaches the original."""

    def __init__(
        self,
        root: Path,
        baseline: Tree,
        store: Store,
        skipped: Iterable[str] = (),
        place: Copy | Overlay | None = None,
    ) -> None:
        self.root = root
        self.cwd = place.cwd if place else root
        """Where commands find the copy: under an overlay, at the workspace's own path."""
        self.place = place
        self._baseline = baseline
        self._store = store
        self._skipped = set(skipped)
        self._altered: set[str] = set()
        self._mark = Stamps(root, ())

    def inside(self, folder: Path) -> Scratch:
        """This copy, for commands that run in one of its folders."""
        inner = Scratch(self.root / folder, {}, self._store, place=self.place)
        inner.cwd = self.cwd / folder
        return inner

    def delete(self, path: str) -> None:
        """Delete a file or folder, if it is there."""
        with needing_room():
            self._clear(path)

    def write(self, path: str, content: str | bytes) -> None:
        """Create or replace a file. A file that was executable stays so."""
        executable = os.access(self.root / path, os.X_OK)
        with needing_room():
            target = self._clear(path)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content.encode() if isinstance(content, str) else content)
            target.chmod(0o755 if executable else 0o644)

    def revert(self, path: str) -> None:
        """Put a path back as it was at the baseline: its kept content, or absent."""
        entry, file = self._baseline.get(path), self.root / path
        if entry and self._store.holds_secrets(path):  # what has not changed needs no store
            self._store.keep(self.root, [(path, entry)])
        content = self._store.content(path, entry) if entry else ()
        with needing_room():
            self._clear(path)
            if entry:
                _create(file, entry, content)

    def remove_secrets(self, is_secret: Callable[[str], bool] = is_secret_file) -> None:
        """Delete secret files before a stranger reads the copy.

        Its history goes too: ``git diff`` would show the deleted files, and a remote's address
        may hold a password.
        """
        if (repository := git_folders(self.root)[1]).is_relative_to(self.root.parent):
            shutil.rmtree(repository, ignore_errors=True)  # a worktree's lies beside the copy
        for parent, folders, files in os.walk(self.root):
            inner = Path(parent).relative_to(self.root)
            for name in HISTORIES.intersection(folders + files):
                self.delete((inner / name).as_posix())
            folders[:] = [name for name in folders if not belongs_to_a_tool(Path(parent, name))]
            links = [name for name in folders if system.is_link(Path(parent, name))]
            for name in files + links:
                path = (inner / name).as_posix()
                if is_secret(f"{path}/" if name in links else path):
                    self.delete(path)

    def mark(self) -> None:
        """Set the moment that ``written`` goes by."""
        self._mark = Stamps(self.root, self._touched())

    def written(self) -> set[str]:
        """The files made, written or deleted since ``mark``, also if an edit was undone.

        As in the workspace, caches and skipped folders are left out.
        """
        return self._mark.written(self._touched())

    def _touched(self) -> set[str]:
        found = self.place.touched(self._skipped) if self.place else walk(self.root, self._skipped)
        return self._altered.union(found)

    def _clear(self, path: str) -> Path:
        target = self.root / _inside(path)
        self._altered.add(_inside(path).as_posix())
        for parent in _parents(self.root, path):
            if system.is_link(parent) and parent.is_dir():
                # Make the folder the copy's own; what is in it stays linked.
                behind = parent.parent / os.readlink(parent)
                parent.unlink()
                parent.mkdir()
                for name in set(os.listdir(behind)) - CACHES:
                    system.link(parent / name, behind / name)
            elif os.path.lexists(parent) and not parent.is_dir():
                parent.unlink()
        if target.is_dir() and not system.is_link(target):
            shutil.rmtree(target)
        else:
            target.unlink(missing_ok=True)
        if target.suffix == ".py":  # Python would trust bytecode of the same size and second
            shutil.rmtree(target.with_name("__pycache__"), ignore_errors=True)
        return target


@contextmanager
def scratch_copy(
    root: Path, skipped: Iterable[str], baseline: Tree, store: Store, *, overlay: bool = False
) -> Iterator[Scratch]:
    """Copy the workspace, ignored folders too. Raises ``CannotVerify`` if there is no room.

    ``overlay`` allows the cheap way. It is not for a command that has a daemon do its work, as
    Gradle and Docker do: the daemon would find the real files at the copy's path.
    """
    with ExitStack() as stack:
        folder = stack.enter_context(temporary_folder())
        with needing_room():
            place: Copy | Overlay | None = None
            if overlay:
                place = stack.enter_context(overlaid(root, folder / ".layers"))
            if place is None:
                place = Copy(folder / (root.name or "workspace"), root)
        yield Scratch(place.root, baseline, store, skipped, place)


def belongs_to_a_tool(folder: Path) -> bool:
    """Installed packages bring certificates, keys and settings that are nobody's secret."""
    return folder.name in TOOL_FOLDERS or is_environment(folder)


def restore(root: Path, path: str, entry: str | None, store: Store, backup: Path) -> None:
    """Make a path what its entry says, or absent, and move what that replaces into ``backup``."""
    target = root / _inside(path)
    in_the_way = (p for p in _parents(root, path) if system.is_link(p) or not p.is_dir())
    obstacle = next(in_the_way, target)
    # Written in full before anything is moved, so a full disk leaves the workspace as it is.
    ready = obstacle.with_name(f".donegate-{os.getpid()}")
    try:
        if entry:
            _create(ready, entry, store.content(path, entry), like=obstacle)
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


def _create(target: Path, entry: str, content: Iterable[bytes], like: Path | None = None) -> None:
    """``like`` lends its permissions, if it is a file: a private one stays private."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if entry[0] == "l":
        system.link(target, os.fsdecode(b"".join(content)))
        return
    target.touch()
    model = like if like and like.is_file() and not like.is_symlink() else target
    mode = model.stat().st_mode & 0o666 | 0o600
    target.chmod(mode | (mode & 0o444) >> 2 if entry[0] == "x" else mode)
    with target.open("wb") as file:
        file.writelines(content)


def _inside(path: str) -> PurePosixPath:
    relative = PurePosixPath(path)
    if relative.is_absolute() or ".." in relative.parts or not relative.parts:
        raise ContractError(f"{path!r} is not a path inside the workspace")
    return relative


def _parents(root: Path, path: str) -> list[Path]:
    return [root / parent for parent in reversed(_inside(path).parents[:-1])]
