"""The copy of a project that an audit works in. Nothing done there reaches the original."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from donegate._files.ignore import Rules
from donegate._files.scanner import Scanner
from donegate._files.scratch import Scratch, scratch_copy
from donegate._files.store import Store
from donegate._files.temporary import temporary_folder
from donegate._files.tree import difference
from donegate._files.variant import Variant
from donegate._gate import hosting
from donegate._gate.context import Context
from donegate._gate.contract import Contract, StepContract
from donegate._gate.gate import Gate
from donegate.testing._stubs import passing

# Both tell a test that calls ``audit`` that an audit runs it. tox and its like drop variables.
_VARIABLE, _FILE = "_DONEGATE_AUDIT", ".donegate-audit"


class Stage:
    """The copy at ``root``, and a private ``folder`` beside it."""

    def __init__(self, original: Path, copy: Scratch, folder: Path) -> None:
        self.root = copy.root
        self.folder = folder
        self.is_confined = False  # whether the commands of the next runs are
        self._original, self._copy = original, copy
        self._scanner = Scanner(self.root, Rules(excluded=[".git"]))

    def settle(self) -> None:
        """Make the files as they are now those that every attempt starts from."""
        self.tree, store = self._scanner.scan().tree, Store(self.folder / "originals")
        store.keep(self.root, self.tree.items())
        self._files = Scratch(self.root, self.tree, store)

    def set(self, edits: Variant) -> None:
        """Make the copy what it was with these edits, whatever happened to it since."""
        Variant(revert=difference(self.tree, self._scanner.scan().tree)).apply(self._files)
        self.apply(edits)

    def apply(self, edits: Variant) -> None:
        edits.apply(self._files)

    def edits(self) -> Variant:
        """How the copy now differs from what it was."""
        files = {p: self.root / p for p in difference(self.tree, self._scanner.scan().tree)}
        written = {path: file.read_bytes() for path, file in files.items() if file.is_file()}
        return Variant(write=written, delete=files.keys() - written.keys())

    def begin(self, contract: Contract, **options: Any) -> Gate:
        return hosting.begin(
            contract, self._original, copy=self._copy, confined=self.is_confined, **options
        )

    def context(self) -> Context:
        """A verifier's means to run commands in the copy, with no contract in between."""
        return hosting.context_of(self.begin(StepContract([passing()])))

    def resume(self, contract: Contract, journal: Path, inputs: Any) -> Gate:
        return hosting.resume_in_copy(
            contract, journal, self._copy, confined=self.is_confined, inputs=inputs
        )


def is_in_an_audit() -> bool:
    return _VARIABLE in os.environ or any((up / _FILE).exists() for up in Path.cwd().parents)


@contextmanager
def staged(original: Path) -> Iterator[Stage]:
    with temporary_folder() as folder, scratch_copy(original, (), {}, Store()) as copy:
        copy.root.with_name(_FILE).touch()
        os.environ[_VARIABLE] = "1"  # verifiers take their commands' variables from this process
        try:
            yield Stage(original, copy, folder)
        finally:
            os.environ.pop(_VARIABLE, None)
