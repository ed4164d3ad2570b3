"""A workspace's runs, as hooks and commands keep them.

In its folder a run is ``ID.jsonl``, the journal, and ``ID.json``, the config that it began with.
The index has the run that commands show under ``current``, and the one under way under
``workspace``.
"""

from __future__ import annotations

import math
import os
from collections.abc import Hashable, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, Protocol

from donegate._common.errors import DoneGateError
from donegate._common.text import decode
from donegate._files.git import git_folders, repository_top
from donegate._files.state_files import short_digest
from donegate._files.tree import chunks
from donegate._gate.contract import Contract
from donegate._gate.gate import Gate
from donegate._remote.address import Remote
from donegate._turns.index import Index

CONFIG = "donegate.toml"
CURRENT, UNDER_WAY = "current", "workspace"


class Config(Protocol):
    """``donegate.config.Config``, which lies a layer above."""

    @property
    def contract(self) -> Contract: ...
    @property
    def workspace(self) -> Path | Remote: ...
    @property
    def text(self) -> str: ...
    @property
    def sources(self) -> Mapping[str, str]: ...


class NoRun(DoneGateError):
    """No baseline is on record."""


def home() -> Path:
    if chosen := os.environ.get("DONEGATE_STATE_DIR"):
        return Path(chosen).expanduser().resolve()
    base = Path(os.environ.get("XDG_STATE_HOME", ""))
    return ((base if base.is_absolute() else Path.home() / ".local/state") / "donegate").resolve()


def other_worktree(place: Path, root: Path) -> Path | None:
    """The checkout that ``place`` is in, if it is another of the repository that holds ``root``."""
    theirs, ours = repository_top(place), repository_top(root)
    if theirs and ours and theirs != ours and git_folders(theirs)[1] == git_folders(ours)[1]:
        return theirs
    return None


class Store(Index[str]):
    """Where no ``run`` is named, the current one is meant. ``cli.Project`` reads the configs."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.folder = home() / f"{root.name[:40].lstrip('.')}-{short_digest(str(root))}"
        super().__init__(self.folder)

    def load(self) -> Config:
        """The config as it is on disk now."""
        raise NotImplementedError

    def config(self, run: str | None = None) -> Config:
        """The config that a run began with."""
        raise NotImplementedError

    def current(self) -> str | None:
        return self.run_under(CURRENT)

    def make_current(self, run: str) -> None:
        self.write(CURRENT, run=run, root=str(self.root))

    def has(self, run: str | None) -> bool:
        return (self.folder / f"{run}.jsonl").exists()

    def journal(self, run: str | None = None) -> Path:
        if not self.has(run := run or self.current()):
            raise NoRun(
                f"No baseline is on record for {self.root}, so nothing can be verified. Run "
                "`donegate begin` before the work, or `donegate check --base REF` after it."
            )
        return self.folder / f"{run}.jsonl"

    def resume(self, run: str | None = None) -> Gate:
        run = run or self.current()
        return self.config(run).contract.resume(self.journal(run))

    def edited_config(self, run: str | None = None) -> list[str]:
        """The files of a run's config that are no longer as it began with them."""
        kept = self._kept(run)
        edited = {CONFIG: kept["text"], **kept["sources"]}
        for path, text in list(edited.items()):
            with suppress(OSError):
                if decode(b"".join(chunks(self.root / path))) == text:
                    del edited[path]
        return list(edited)

    def lock(self, name: Hashable, deadline: float = math.inf) -> AbstractContextManager[object]:
        if self.folder.is_relative_to(self.root):
            raise DoneGateError(
                f"Run state would be kept in {self.folder}, inside the workspace. "
                "Set DONEGATE_STATE_DIR to a folder outside it."
            )
        return super().lock(name, deadline)

    def _kept(self, run: str | None) -> dict[str, Any]:
        path = self.journal(run).with_suffix(".json")
        kept = self.read(path.name)
        if not (isinstance(kept.get("text"), str) and "sources" in kept):
            raise DoneGateError(
                f"The config that the run began with is missing from {path}. "
                "`donegate begin --force` starts afresh."
            )
        return kept
