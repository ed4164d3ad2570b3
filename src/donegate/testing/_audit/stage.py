"""The copy of a project that an audit works in. Nothing done there reaches the original."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from donegate._files.ignore import Rules
from donegate._files.reading import read_text
from donegate._files.scanner import Scanner
from donegate._files.scratch import Scratch, scratch_copy
from donegate._files.store import Store
from donegate._files.temporary import temporary_folder
from donegate._files.tree import difference

Edits = Mapping[str, str | None]  # a path's new text, or None to delete it


class Stage:
    """The copy at ``root``, and a private ``folder`` beside it."""

    def __init__(self, root: Path, folder: Path) -> None:
        self.root = root
        self.folder = folder
        self._scanner = Scanner(root, Rules(excluded=[".git"]))
        self.tree = self._scanner.scan().tree
        store = Store(folder / "originals")
        store.keep(root, self.tree.items())
        self._scratch = Scratch(root, self.tree, store)

    def set(self, edits: Edits) -> None:
        """Make the copy the original with these edits, whatever happened to it before."""
        for path in difference(self.tree, self._scanner.scan().tree):
            self._scratch.revert(path)
        self.apply(edits)

    def apply(self, edits: Edits) -> None:
        for path, text in edits.items():
            if text is None:
                self._scratch.delete(path)
            else:
                self._scratch.write(path, text.encode(errors="surrogateescape"))

    def edits(self) -> Edits:
        """How the copy now differs from the original."""
        paths = difference(self.tree, self._scanner.scan().tree)
        files = {path: self.root / path for path in paths}
        return {
            path: file.read_bytes().decode(errors="surrogateescape") if file.is_file() else None
            for path, file in files.items()
        }

    def read(self, path: str) -> str | None:
        return read_text(self.root, path)


@contextmanager
def staged(original: Path) -> Iterator[Stage]:
    with (
        temporary_folder() as folder,
        scratch_copy(original, (), {}, Store()) as copy,
        _environment(original, copy.root, folder),
    ):
        yield Stage(copy.root, folder)


@contextmanager
def _environment(original: Path, root: Path, folder: Path) -> Iterator[None]:
    """Verifiers take their commands' environment from this process, so that is where it goes."""
    site = folder / "site"
    site.mkdir()
    shutil.copyfile(Path(__file__).with_name("redirect.py"), site / "sitecustomize.py")
    variables = {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")])),
        "PYTHONDONTWRITEBYTECODE": "1",
        "UV_NO_SYNC": "1",  # or `uv run` would install the copy into the original's environment
        "_DONEGATE_AUDITED": str(original),
        "_DONEGATE_AUDIT_COPY": str(root),
    }
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
