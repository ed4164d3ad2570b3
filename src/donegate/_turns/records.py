"""What the hooks remember between turns: of a workspace, and of each conversation in it."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from enum import StrEnum, auto
from pathlib import Path
from typing import Any

from donegate._common.errors import DoneGateError
from donegate._common.text import clip
from donegate._files.state_files import is_locked
from donegate._turns.store import UNDER_WAY, Store

CLAIM_LOCK = "claim.lock"
_STRAY_MARKS = ".donegate/unrecorded"  # in the workspace, where no scan looks
_LONGEST_TASK = 20_000  # characters; a pasted log must not swell every journal and brief
_LONGEST_SILENCE = 4 * 3600  # seconds; a host that is killed does not say that its turn ended


class Stage(StrEnum):
    """What the hooks know of the run under way."""

    BY_HAND = auto()  # a command began it, so no hook saw what happened since
    UNUSED = auto()  # no work has been seen in it
    IN_USE = auto()
    UNCONFIRMED = auto()  # it passed in an agent's shell, which may differ from a hook's


class Phase(StrEnum):
    """Where a conversation is, under the hooks or an adapter."""

    NEW = auto()  # nobody has looked at the files for it yet
    IDLE = auto()  # its turn is over
    LEFT_TASKS = auto()  # the same, but its background tasks may still edit files
    WORKING = auto()  # in a turn that began at rest. It may be dead: no host shows every ending.
    CONTINUING = auto()  # in a turn that follows one with no verdict
    CLAIMING = auto()  # its stop is being judged
    BLOCKED = auto()  # its stop was sent back
    STALLED = auto()  # the same, only because the checks could not tell
    INTERRUPTED = auto()  # its turn ended with no stop, and nobody has looked at the files since
    PAUSED = auto()  # its framework waits for the caller
    ASKED = auto()  # its agent waits for the user's answer


AT_REST = (Phase.NEW, Phase.IDLE, Phase.LEFT_TASKS)
SENT_BACK = (Phase.BLOCKED, Phase.STALLED)
# For each event, the phases that it changes and what they become.
_EVENTS: dict[str, dict[Phase, Phase]] = {
    "look": {Phase.NEW: Phase.IDLE},
    "prompt": dict.fromkeys(Phase, Phase.CONTINUING) | dict.fromkeys(AT_REST, Phase.WORKING),
    "wake": dict.fromkeys((*AT_REST, Phase.CLAIMING, Phase.INTERRUPTED), Phase.CONTINUING),
    "claim": dict.fromkeys(Phase, Phase.CLAIMING),
    "refusal": {Phase.CLAIMING: Phase.BLOCKED},
    "stall": {Phase.CLAIMING: Phase.STALLED},
    "new baseline": dict.fromkeys(SENT_BACK, Phase.CONTINUING),
    "rest": dict.fromkeys(Phase, Phase.IDLE),
    "rest with tasks": dict.fromkeys(Phase, Phase.LEFT_TASKS),
    "interruption": dict.fromkeys(Phase, Phase.INTERRUPTED),
    "unrecorded call": dict.fromkeys(AT_REST, Phase.INTERRUPTED)
    | {Phase.WORKING: Phase.CONTINUING},
}
# Up to version 0.2, flags stood for some of the states. Of those that are set, the last decides.
_OLD_FLAGS: dict[str, dict[str, str]] = {
    "is_unused": {"stage": Stage.UNUSED},
    "is_begun_by_hand": {"stage": Stage.BY_HAND},
    "is_stalled": {"phase": Phase.STALLED},
    "is_claiming": {"phase": Phase.CLAIMING},
}


class _Record:
    """The fields are the annotated attributes of the class; the store holds those that were set.

    The defaults are shared, so replace a list or dict and never change it in place.
    """

    def __init__(self, store: Store, key: str) -> None:
        self._store, self._key = store, key
        self.reload()

    def reload(self) -> None:
        stored = self._store.read(self._key)
        if stored.get("left_tasks") and stored.get("phase") == Phase.IDLE:
            stored["phase"] = Phase.LEFT_TASKS
        for flag in filter(stored.get, _OLD_FLAGS):
            stored |= _OLD_FLAGS[flag]
        vars(self).update(self._fields_in(stored))

    def save(self) -> None:
        self._store.write(self._key, **self._fields_in(vars(self)))

    def _fields_in(self, values: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in values.items() if name in type(self).__annotations__}


class WorkspaceRecord(_Record):
    """A workspace has one run under way, whichever conversations work in it."""

    run: str = ""
    stage: Stage = Stage.IN_USE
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

    def __init__(self, store: Store) -> None:
        super().__init__(store, UNDER_WAY)
        if not self.run and store.has(run := store.current()):  # all that version 0.1 kept
            self.run, self.stage = str(run), Stage.BY_HAND


class Session(_Record):
    """One conversation."""

    phase: Phase = Phase.NEW
    revision: int = -1  # of the files, when the turn began
    prompts: str = ""  # the person's, until they join the run's task
    step: str = ""
    spent: int = 0  # claims on that step, in this turn
    gave_up: str | None = None  # the reason
    said: str = ""  # "length:digest" of all that the agent had said when it was sent back
    news: str = ""  # for the person, at the next stop
    transcript: str = ""
    unfinished: str = ""  # why there is no baseline
    failed_config: str | None = None  # the digest of a config that gave none

    def __init__(self, store: Store, name: str) -> None:
        self.name, self.path = name, store.folder / f"sessions/{name}.json"
        super().__init__(store, f"sessions/{name}.json")

    @classmethod
    def all(cls, store: Store) -> list[Session]:
        paths = [*store.folder.glob("sessions/*.json"), *store.folder.glob("sessions/*.unrecorded")]
        found = []
        for name in {path.stem for path in paths}:
            with suppress(DoneGateError, OSError):
                found.append(cls(store, name))
        return found

    def reload(self) -> None:
        super().reload()
        if self.path.with_suffix(".unrecorded").exists():
            self.on("unrecorded call")

    def save(self) -> None:
        super().save()
        self.path.with_suffix(".unrecorded").unlink(missing_ok=True)

    def mark_unrecorded(self) -> None:
        """Or the turn's edits would pass for the person's. An empty file fits on a full disk.

        If the state is read-only, the mark waits in the workspace, which can be written whenever
        there are edits to answer for. There it is an empty folder, which git does not show.
        """
        try:
            _mark(self._store, self.name)
        except OSError:
            with suppress(OSError):
                (self._store.root / _STRAY_MARKS / self.name).mkdir(parents=True, exist_ok=True)

    def on(self, event: str) -> None:
        self.phase = _EVENTS[event].get(self.phase, self.phase)

    def rest(self, leaves_tasks: bool) -> None:
        self.on("rest with tasks" if leaves_tasks else "rest")

    def hear(self, prompt: str, revision: int) -> None:
        """A person's prompt arrives, with the files at that revision."""
        if self.phase in AT_REST:
            self.revision = revision
        self.prompts = joined_prompts(self.prompts, prompt)
        self.new_budget()
        self.on("prompt")

    def new_budget(self) -> None:
        self.spent, self.gave_up, self.said = 0, None, ""

    def tell(self, news: str) -> None:
        """Leave word for the person. That is no sign of life from the conversation."""
        before = _last_written(self.path)
        self.news = "\n".join(dict.fromkeys([*self.news.splitlines(), news])).strip()
        self.save()
        os.utime(self.path, (before, before))

    @property
    def may_have_worked(self) -> bool:
        """Whether an edit since the last look may be this agent's."""
        return self.phase not in (Phase.NEW, Phase.IDLE)

    @property
    def is_in_turn(self) -> bool:
        return self.phase not in AT_REST and not self.is_gone

    @property
    def is_gone(self) -> bool:
        if self.phase == Phase.CLAIMING and not is_locked(self._store.folder, CLAIM_LOCK):
            return True  # its stop hook was killed
        last = max(_last_written(self.path), _last_written(self.transcript))
        return self.phase == Phase.INTERRUPTED or 0 < last < time.time() - _LONGEST_SILENCE


def _mark(store: Store, session: str) -> None:
    (store.folder / "sessions").mkdir(exist_ok=True)
    (store.folder / f"sessions/{session}.unrecorded").touch()


def collect_marks(store: Store) -> None:
    """Move the marks that wait in the workspace to the store, once it takes them."""
    with suppress(OSError):
        for name in os.listdir(marks := store.root / _STRAY_MARKS):
            _mark(store, name)
            (marks / name).rmdir()
        marks.rmdir()
        marks.parent.rmdir()  # unless it holds something else


def joined_prompts(earlier: str, later: str) -> str:
    return clip(f"{earlier}\n\n{later}".strip(), _LONGEST_TASK)


def _last_written(path: str | Path) -> float:
    with suppress(OSError, ValueError):
        return os.stat(path).st_mtime
    return 0
