"""What the hooks remember: of a workspace, and of each conversation in it.

Like ``_state``, this imports nothing slow.
"""

from __future__ import annotations

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from donegate._model.errors import DoneGateError
from donegate.cli import _state

PREFIX = "donegate: "  # starts all that the hooks say, so that they know their own words again
_LONGEST_SILENCE = 4 * 3600  # seconds; a host that is killed does not say that its turn ended


class _Record:
    """The fields are the class attributes; a file holds those that were set.

    The defaults are shared, so replace a list or dict and never change it in place.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self.reload()

    @property
    def path(self) -> Path:
        return self._path

    def reload(self) -> None:
        vars(self).update(_state.read(self._path) or {})

    def save(self) -> None:
        _state.write(self._path, {k: v for k, v in vars(self).items() if not k.startswith("_")})


class Ledger(_Record):
    """A workspace has one run under way, whichever conversations work in it."""

    run: str = ""
    is_by_hand: bool = False  # it comes from `donegate begin`, so no hook saw what happened since
    is_new: bool = False  # nothing has been claimed in it
    mark: dict[str, Any] | None = None  # the files at the last look
    edition: int = 0  # goes up whenever a look finds other content
    judged: int = 0  # the last edition that got a verdict, or was the baseline
    receipt: str = ""  # if the baseline is accepted work
    pending: list[str] = []  # noqa: RUF012 - the paths of the agents' work on this baseline
    unaccepted: dict[str, str] = {}  # noqa: RUF012 - each such file's last entry, on any baseline
    agents_config: dict[str, str] = {}  # noqa: RUF012 - digests of config files that agents edited
    git: dict[str, Any] = {}  # noqa: RUF012 - see History
    hears_prompts: bool = False  # without the prompt hook, nobody knows when a turn starts

    @classmethod
    def of(cls, root: Path) -> Ledger:
        ledger = cls(_state.folder_of(root) / "ledger")
        if not ledger.run:  # version 0.1 kept no ledger
            run = (_state.read(ledger.path.with_name("current")) or {}).get("run")
            if ledger.path.with_name(f"{run}.jsonl").exists():
                ledger.run, ledger.is_by_hand = str(run), True
        return ledger


class Session(_Record):
    # idle: its stop was let through. working: from a prompt. blocked: its stop was refused.
    # interrupted: the conversation ended in mid-turn, and nobody has looked at the files since.
    phase: str = "idle"
    edition: int = -1  # of the files, when the turn began
    step: str = ""
    spent: int = 0  # claims on that step, in this turn
    gave_up: str | None = None  # the reason
    is_stalled: bool = False  # the last stop was refused only because the checks could not tell
    left_tasks: bool = False  # at the last stop, so later edits may be the agent's
    said: str = ""  # "length:digest" of all that the agent had said at its last stop
    news: str = ""  # for the person, at the next stop
    transcript: str = ""
    unfinished: str = ""  # why there is no baseline
    failed_config: str | None = None  # the digest of a config that gave none

    @classmethod
    def of(cls, root: Path, host: str, name: str) -> Session:
        return cls(_state.folder_of(root) / "sessions" / f"{host}-{_state.short_digest(name)}.json")

    @classmethod
    def all(cls, root: Path) -> list[Session]:
        found = []
        for path in _state.folder_of(root).glob("sessions/*.json"):
            with suppress(DoneGateError, OSError):
                found.append(cls(path))
        return found

    @property
    def name(self) -> str:
        return self._path.stem

    @property
    def may_have_worked(self) -> bool:
        """Whether an edit since the last look may be this agent's."""
        return self.phase != "idle" or self.left_tasks

    @property
    def is_in_turn(self) -> bool:
        return self.phase in ("working", "blocked") and not self.is_gone

    @property
    def is_gone(self) -> bool:
        last = max(_last_written(self._path), _last_written(self.transcript))
        return self.phase == "interrupted" or 0 < last < time.time() - _LONGEST_SILENCE

    def start_turn(self) -> None:
        self.spent, self.gave_up, self.is_stalled, self.said = 0, None, False, ""

    def tell(self, news: str) -> None:
        """Leave word for the person. That is no sign of life from the conversation."""
        before = self._path.stat()
        self.news = "\n".join(dict.fromkeys([*self.news.splitlines(), news])).strip()
        self.save()
        os.utime(self._path, ns=(before.st_atime_ns, before.st_mtime_ns))


def _last_written(path: str | Path) -> float:
    with suppress(OSError, ValueError):
        return os.stat(path).st_mtime
    return 0
