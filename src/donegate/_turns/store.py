"""A workspace's runs, as hooks and commands keep them.

In its folder a run is ``ID.jsonl``, the journal, and ``ID.json``, the config that it began with.
``current`` names the run that commands show, and ``workspace`` the one under way.
"""

from __future__ import annotations

import math
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

from donegate._common.errors import DoneGateError
from donegate._common.text import decode
from donegate._files import state_files
from donegate._files.git import git_folders, repository_top
from donegate._files.tree import chunks
from donegate._gate.contract import Contract
from donegate._gate.gate import Gate
from donegate._remote.address import Remote

CONFIG = "donegate.toml"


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


def folder_of(root: Path) -> Path:
    return home() / f"{root.name[:40].lstrip('.')}-{state_files.short_digest(str(root))}"


def other_worktree(place: Path, root: Path) -> Path | None:
    """The checkout that ``place`` is in, if it is another of the repository that holds ``root``."""
    theirs, ours = repository_top(place), repository_top(root)
    if theirs and ours and theirs != ours and git_folders(theirs)[1] == git_folders(ours)[1]:
        return theirs
    return None


class Store(ABC):
    """Where no ``run`` is named, the current one is meant."""

    def __init__(self, root: Path) -> None:
        self.root, self.folder = root, folder_of(root)

    @abstractmethod
    def load(self) -> Config:
        """The config as it is on disk now."""

    @abstractmethod
    def config(self, run: str | None = None) -> Config:
        """The config that a run began with."""

    def current(self) -> str | None:
        return (state_files.read(self.folder / "current") or {}).get("run")

    def make_current(self, run: str) -> None:
        state_files.write(self.folder / "current", {"run": run, "root": str(self.root)})

    def journal(self, run: str | None = None) -> Path:
        """Raises ``NoRun``."""
        run = run or self.current()
        if not (run and (self.folder / f"{run}.jsonl").exists()):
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

    def lock(self, name: str, deadline: float = math.inf) -> AbstractContextManager[object]:
        if self.folder.is_relative_to(self.root):
            raise DoneGateError(
                f"Run state would be kept in {self.folder}, inside the workspace. "
                "Set DONEGATE_STATE_DIR to a folder outside it."
            )
        return state_files.lock(self.folder, name, deadline)

    @contextmanager
    def new_run(self, config: Config) -> Iterator[Path]:
        """The journal for a run that begins now. If it fails to, nothing is left of it."""
        from donegate._turns.pruning import prune_daily  # most hook calls begin no run

        prune_daily(home())
        run = time.strftime("%Y%m%d-%H%M%S-", time.gmtime()) + os.urandom(3).hex()
        kept, journal = self.folder / f"{run}.json", self.folder / f"{run}.jsonl"
        with self.lock("lock"):  # pruning leaves a folder alone once it sees this file
            state_files.write(kept, {"text": config.text, "sources": dict(config.sources)})
        try:
            yield journal
        except BaseException:
            for path in (journal, kept):
                path.unlink(missing_ok=True)
            raise

    def _kept(self, run: str | None) -> dict[str, Any]:
        path = self.journal(run).with_suffix(".json")
        kept = state_files.read(path)
        if not (kept and isinstance(kept.get("text"), str) and "sources" in kept):
            raise DoneGateError(
                f"The config that the run began with is missing from {path}. "
                "`donegate begin --force` starts afresh."
            )
        return kept
