"""What is remembered between turns: of a workspace, and of each conversation in it."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from donegate._common.errors import DoneGateError
from donegate._files import state_files

CLAIM_LOCK = "claim.lock"
_LONGEST_SILENCE = 4 * 3600  # seconds; a host that is killed does not say that its turn ended


class Call(NamedTuple):
    """What a host reports, in terms that all hosts share."""

    moment: Literal["start", "prompt", "stop", "end"]
    text: str | None = None  # the prompt, or the agent's last message
    is_startup: bool = False  # a start of a new conversation, as against a resumed one
    is_mid_turn: bool = False  # a start after compaction, or a prompt that no person sent
    is_retry: bool = False  # a hook has already sent the agent back
    leaves_tasks: bool = False  # the agent stops while its background tasks go on
    awaits_agents: bool = False  # one of those is a subagent, whose result will wake it
    repeats_itself: bool = False  # its last message starts with all its earlier ones of the turn
    transcript: str = ""  # a file that the host writes to while the conversation lives


class Notice(NamedTuple):
    """Word for the person. ``remedy`` is what they can do, which no agent is to be told."""

    text: str
    remedy: Literal["", "review", "begin", "start afresh"] = ""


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
        fields = state_files.read(self._path) or {}
        vars(self).update({k: v for k, v in fields.items() if k in type(self).__annotations__})

    def save(self) -> None:
        fields = {k: v for k, v in vars(self).items() if not k.startswith("_")}
        state_files.write(self._path, fields)


class WorkspaceRecord(_Record):
    """A workspace has one run under way, whichever conversations work in it."""

    run: str = ""
    is_begun_by_hand: bool = False  # by a command, so no hook saw what happened since
    is_unused: bool = False  # no work has been seen in the run
    has_prompt_hook: bool = False  # without one, nobody knows when a turn starts
    snapshot: dict[str, Any] | None = None  # the files at the last look
    revision: int = 0  # goes up whenever a look finds other content
    judged_revision: int = 0  # the last that got a verdict, or was the baseline
    last_claimant: str = ""  # the conversation whose stop was judged last
    rejection: str = ""  # a reviewer's words, until an agent has heard them
    receipt: str = ""  # if the baseline is accepted work
    pending: list[str] = []  # noqa: RUF012 - the paths of the agents' work on this baseline
    unaccepted: dict[str, str] = {}  # noqa: RUF012 - each such file's last entry, on any baseline
    agents_config: dict[str, str] = {}  # noqa: RUF012 - digests of config files that agents edited
    # If the baseline took in an unfinished merge: its commit, and the run and head from before.
    before_merge: dict[str, str] | None = None
    git: dict[str, Any] = {}  # noqa: RUF012 - see History

    FILE = "workspace"

    @classmethod
    def of(cls, folder: Path) -> WorkspaceRecord:
        record = cls(folder / cls.FILE)
        if not record.run:  # version 0.1 kept only the name of the current run
            run = (state_files.read(folder / "current") or {}).get("run")
            if (folder / f"{run}.jsonl").exists():
                record.run, record.is_begun_by_hand = str(run), True
        return record


class Session(_Record):
    """One conversation."""

    # idle: its stop was let through. working: from a prompt. blocked: its stop was refused.
    # interrupted: the turn ended with no stop, and nobody has looked at the files since.
    phase: Literal["idle", "working", "blocked", "interrupted"] = "idle"
    is_first_turn: bool = True  # it has not yet been seen at rest
    revision: int = -1  # of the files, when the turn began
    step: str = ""
    spent: int = 0  # claims on that step, in this turn
    gave_up: str | None = None  # the reason
    is_stalled: bool = False  # the last stop was refused only because the checks could not tell
    is_claiming: bool = False  # its stop is being judged
    left_tasks: bool = False  # at the last stop, so later edits may be the agent's
    said: str = ""  # "length:digest" of all that the agent had said at its last stop
    news: str = ""  # for the person, at the next stop
    transcript: str = ""
    unfinished: str = ""  # why there is no baseline
    failed_config: str | None = None  # the digest of a config that gave none

    @classmethod
    def of(cls, folder: Path, host: str, name: str) -> Session:
        return cls(folder / "sessions" / f"{host}-{state_files.short_digest(name)}.json")

    @classmethod
    def all(cls, folder: Path) -> list[Session]:
        found = []
        for path in folder.glob("sessions/*.json"):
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
        if self.is_claiming and not state_files.is_locked(self._path.parents[1], CLAIM_LOCK):
            return True  # its stop hook was killed
        last = max(_last_written(self._path), _last_written(self.transcript))
        return self.phase == "interrupted" or 0 < last < time.time() - _LONGEST_SILENCE

    def new_budget(self) -> None:
        self.spent, self.gave_up, self.is_stalled, self.said = 0, None, False, ""
        self.is_claiming = False

    def wake(self) -> None:
        self.phase = "working" if self.phase in ("idle", "interrupted") else self.phase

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
