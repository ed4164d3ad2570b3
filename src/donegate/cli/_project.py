"""The project that a command means, with the configs of its runs."""

from __future__ import annotations

import os
from pathlib import Path

from donegate._common.errors import DoneGateError
from donegate._turns.store import CONFIG, Store, other_worktree
from donegate.config import Config, find, load
from donegate.config._file import parse


class Project(Store):
    @classmethod
    def find(cls, start: str | os.PathLike[str] = ".") -> Project:
        """The nearest folder with a config or a run: deleting the file does not end the run."""
        folder = Path(start).resolve()
        for root in (folder, *folder.parents):
            if os.path.lexists(root / CONFIG) or cls(root).current():
                if other := other_worktree(folder, root):
                    raise DoneGateError(
                        f"The git worktree {other} has no {CONFIG}, and the one in {root} "
                        "is about other files. Copy it there, or run `donegate init`."
                    )
                return cls(root)
        return cls(find(folder).parent)

    def load(self) -> Config:
        return load(self.root / CONFIG)

    def config(self, run: str | None = None) -> Config:
        kept, label = self._kept(run), f"{CONFIG} as the run began with it"
        return parse(kept["text"], self.root / CONFIG, kept["sources"].get, label)
