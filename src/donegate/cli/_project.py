"""A project's runs, as the command line keeps them.

In the project's state folder a run is ``ID.jsonl``, its journal, and ``ID.json``, the config that
it began with. ``current`` names the run that commands show, and ``workspace`` the one under
way.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import attrs

from donegate._code.suite.baseline import looks_like_a_test
from donegate._common.errors import DoneGateError
from donegate._common.text import decode
from donegate._files import state_files
from donegate._files.tree import chunks, file_digest
from donegate._gate.gate import Gate
from donegate._gate.verdict import Outcome
from donegate._turns.conversation import recorded
from donegate.cli import _state
from donegate.cli._prune import prune_daily
from donegate.cli._worktrees import other_worktree
from donegate.config import Config, find, load
from donegate.config._file import parse


class NoRun(DoneGateError):
    """No baseline is on record."""


@attrs.frozen
class Project:
    root: Path

    @classmethod
    def find(cls, start: str | os.PathLike[str] = ".") -> Project:
        """The nearest folder with a config or a run: deleting the file does not end the run."""
        folder = Path(start).resolve()
        for root in (folder, *folder.parents):
            if os.path.lexists(root / _state.CONFIG) or cls(root).current():
                if other := other_worktree(folder, root):
                    raise DoneGateError(
                        f"The git worktree {other} has no {_state.CONFIG}, and the one in {root} "
                        "is about other files. Copy it there, or run `donegate init`."
                    )
                return cls(root)
        return cls(find(folder).parent)

    @property
    def folder(self) -> Path:
        return _state.folder_of(self.root)

    def current(self) -> str | None:
        """The id of the run that commands act on."""
        return (state_files.read(self.folder / "current") or {}).get("run")

    def make_current(self, run: str) -> None:
        state_files.write(self.folder / "current", {"run": run, "root": str(self.root)})

    def outcome(self, run: str | None = None) -> Outcome:
        """A run's, from its journal alone."""
        return recorded(self.journal(run)).outcome

    def journal(self, run: str | None = None) -> Path:
        """A run's journal; by default the current run's. Raises ``NoRun``."""
        run = run or self.current()
        if not (run and (self.folder / f"{run}.jsonl").exists()):
            raise NoRun(
                f"No baseline is on record for {self.root}, so nothing can be verified. Run "
                "`donegate begin` before the work, or `donegate check --base REF` after it."
            )
        return self.folder / f"{run}.jsonl"

    def load(self) -> Config:
        """The config as it is on disk now."""
        return load(self.root / _state.CONFIG)

    def config(self, run: str | None = None) -> Config:
        """The config that a run began with."""
        kept = self._kept(run)
        label = f"{_state.CONFIG} as the run began with it"
        return parse(kept["text"], self.root / _state.CONFIG, kept["sources"].get, label)

    def config_digest(self) -> str:
        return file_digest(self.root / _state.CONFIG)

    def is_test(self, path: str) -> bool:
        return looks_like_a_test(path)

    def edited_config(self, run: str | None = None) -> list[str]:
        """The files of a run's config that are no longer as it began with them."""
        kept = self._kept(run)
        edited = {_state.CONFIG: kept["text"], **kept["sources"]}
        for path, text in list(edited.items()):
            with suppress(OSError):
                if decode(b"".join(chunks(self.root / path))) == text:
                    del edited[path]
        return list(edited)

    def resume(self, run: str | None = None) -> Gate:
        run = run or self.current()
        return self.config(run).contract.resume(self.journal(run))

    def require_outside(self) -> None:
        if self.folder.is_relative_to(self.root):
            raise DoneGateError(
                f"Run state would be kept in {self.folder}, inside the workspace. "
                "Set DONEGATE_STATE_DIR to a folder outside it."
            )

    @contextmanager
    def new_run(self, config: Config) -> Iterator[Path]:
        """The journal for a run that begins now. If it fails to, nothing is left of it."""
        prune_daily()
        run = time.strftime("%Y%m%d-%H%M%S-", time.gmtime()) + os.urandom(3).hex()
        kept, journal = self.folder / f"{run}.json", self.folder / f"{run}.jsonl"
        with state_files.lock(self.folder):  # pruning leaves a folder alone once it sees this file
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
