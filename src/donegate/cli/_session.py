"""What the hooks remember about one conversation. Like ``_state``, it imports nothing slow."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

from donegate._model.errors import DoneGateError
from donegate.cli import _state

PREFIX = "donegate: "  # starts all that the hooks say, so that they know their own words again


class Session:
    """The fields are the class attributes; a file holds those that were set."""

    run: str = ""
    phase: str = "working"  # "blocked" after a refused stop, "idle" after one that was allowed
    mark: dict[str, Any] | None = None  # the files when the turn began; None: the run's baseline
    unfinished: str = ""  # why work that was let go is not done
    news: str = ""  # for the person, at the next stop
    is_accepted: bool = False  # so the next turn needs a new baseline
    was_accepted: bool = False  # on an earlier baseline, so a person's edits may renew this one
    outside_edits: str = ""  # files that changed while the agent was not at work
    is_stalled: bool = False  # the last stop was refused only because the checks could not tell
    left_tasks: bool = False  # at the last stop, so later edits may be the agent's
    hears_prompts: bool = False  # without the prompt hook, "idle" may be out of date
    keeps_config: bool = False  # it was edited during a turn, so the edit does not count
    failed_config: str | None = None  # the digest of a config that gave no baseline

    def __init__(self, path: Path) -> None:
        self._path = path
        self.reload()

    @classmethod
    def of(cls, root: Path, host: str, name: str) -> Session:
        return cls(_state.folder_of(root) / "sessions" / f"{host}-{_state.short_digest(name)}.json")

    @classmethod
    def with_runs(cls, folder: Path) -> list[Session]:
        """A project's sessions that have a baseline, the last active first."""
        found = []
        for path in folder.glob("sessions/*.json"):
            with suppress(DoneGateError, OSError):
                found.append((path.stat().st_mtime_ns, cls(path)))
        return [session for _, session in sorted(found, key=lambda f: -f[0]) if session.run]

    @classmethod
    def on_run(cls, folder: Path, run: str) -> list[Session]:
        return [session for session in cls.with_runs(folder) if session.run == run]

    @property
    def path(self) -> Path:
        return self._path

    @property
    def has_work_pending(self) -> bool:
        return self.phase != "idle" or self.left_tasks or bool(self.unfinished)

    def reload(self) -> None:
        vars(self).update(_state.read(self._path) or {})

    def save(self) -> None:
        _state.write(self._path, {k: v for k, v in vars(self).items() if not k.startswith("_")})

    def move_to(self, run: str) -> None:
        """Leave the last run behind."""
        self.run, self.mark, self.unfinished, self.failed_config = run, None, "", None
        self.is_accepted, self.is_stalled, self.outside_edits = False, False, ""
        self.phase = "working" if self.phase == "blocked" else self.phase
