"""Tests that the agent must not see: reading them, placing them, and sealing what is known."""

from __future__ import annotations

import json
import os
import shutil
import zlib
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from blake3 import blake3

from donegate._files.tree import CACHES, chunks

if TYPE_CHECKING:
    from donegate._files.scratch import Scratch

_TOOL_FOLDERS = frozenset(".git .hg .svn .jj .tox .nox node_modules".split())
_TOOL_CACHES = frozenset(".cache .vite .vitest .vite-temp .tmp".split())


class HiddenTests:
    """The files of a folder, by the paths that they take in a copy of the workspace."""

    def __init__(self, folder: Path, into: str) -> None:
        self.files: dict[str, bytes] = {}
        self._programs: set[str] = set()
        for parent, folders, names in os.walk(folder, followlinks=True, onerror=_raise):
            folders[:] = set(folders) - CACHES - _TOOL_FOLDERS
            for file in (Path(parent, name) for name in names if name not in CACHES):
                path = PurePosixPath(into, file.relative_to(folder).as_posix()).as_posix()
                self.files[path] = b"".join(chunks(file))
                if os.access(file, os.X_OK):
                    self._programs.add(path)
        listed = [(path, blake3(self.files[path]).hexdigest()) for path in sorted(self.files)]
        self._key = blake3(json.dumps(listed).encode()).digest()

    def place(self, scratch: Scratch, workspace: Path) -> set[str]:
        _cut_links(scratch.root, workspace)
        for path, content in self.files.items():
            scratch.write(path, content)
            if path in self._programs:
                (scratch.root / path).chmod(0o755)
        return set(self.files)

    def seal(self, data: Any) -> dict[str, Any]:
        """JSON data in a form that only a holder of these very tests can read.

        A baseline names every test, and goes into a journal that the agent may be able to read.
        """
        salt = os.urandom(16)
        body = self._masked(zlib.compress(json.dumps(data).encode()), salt)
        return {"salt": salt.hex(), "sealed": body.hex(), "check": self._check(salt + body)}

    def unseal(self, sealed: dict[str, Any]) -> Any:
        """None if the tests are not those that it was sealed with."""
        salt, body = bytes.fromhex(sealed["salt"]), bytes.fromhex(sealed["sealed"])
        if sealed["check"] != self._check(salt + body):
            return None
        return json.loads(zlib.decompress(self._masked(body, salt)))

    def _masked(self, data: bytes, salt: bytes) -> bytes:
        stream = blake3(b"mask" + salt, key=self._key).digest(length=len(data))
        return (int.from_bytes(data) ^ int.from_bytes(stream)).to_bytes(len(data))

    def _check(self, data: bytes) -> str:
        return blake3(b"check" + data, key=self._key).hexdigest()


def _raise(error: OSError) -> None:
    raise error


def _cut_links(root: Path, workspace: Path) -> None:
    """A copy links to the workspace's ignored folders, where builds and reports would leak to.

    Those are copied instead. Environments are too large for that, so only their top is the
    copy's own, which is where tools put their caches.
    """
    for parent, folders, names in os.walk(root):
        for link in (Path(parent, name) for name in folders + names):
            if not link.is_symlink():
                continue
            target = Path(os.readlink(link))
            if not (target.is_relative_to(workspace) and target.exists()):
                continue
            link.unlink()
            twin = root / target.relative_to(workspace)
            if twin != link:  # a link of the project's own, inside a folder that was copied
                link.symlink_to(twin)
            elif not target.is_dir():  # the folder around it became the copy's own
                if target.is_file() and os.access(target, os.R_OK):
                    shutil.copy2(target, link)
            elif link.name in _TOOL_FOLDERS or _is_environment(target):
                _link_children(target, link, root, workspace)
                folders.remove(link.name)
            else:
                shutil.copytree(target, link, symlinks=True, ignore=_not_worth_copying)


def _link_children(source: Path, copy: Path, root: Path, workspace: Path) -> None:
    copy.mkdir()
    for child in source.iterdir():
        if child.name not in CACHES | _TOOL_CACHES:
            real = Path(os.path.realpath(child))  # npm links a workspace's own packages here
            is_own = child.is_symlink() and real.is_relative_to(workspace)
            (copy / child.name).symlink_to(root / real.relative_to(workspace) if is_own else child)


def _is_environment(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()


def _not_worth_copying(folder: str, names: list[str]) -> frozenset[str]:
    """Caches, and what cannot be copied: sockets, pipes and unreadable files."""
    paths = {name: Path(folder, name) for name in names}
    return CACHES.intersection(names).union(
        name
        for name, path in paths.items()
        if not path.is_symlink()
        and not ((path.is_file() or path.is_dir()) and os.access(path, os.R_OK))
    )
