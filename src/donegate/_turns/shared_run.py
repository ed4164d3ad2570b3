"""The run that a workspace's conversations share, and the record of the agents' work in it."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from donegate._common.errors import DoneGateError
from donegate._files.tree import Tree, file_digest
from donegate._gate.gate import Gate
from donegate._gate.hosting import run_of, state_of, view_of
from donegate._turns.history import History
from donegate._turns.quiet import stamps
from donegate._turns.records import Session, Stage, WorkspaceRecord, collect_marks, joined_prompts
from donegate._turns.run_files import Files, baseline, loaded, workspace_of
from donegate._turns.store import Store


class SharedRun:
    """``deadline`` is by ``time.monotonic``. ``notices`` gathers word for the person."""

    def __init__(self, store: Store, deadline: float) -> None:
        self.store, self.root, self._deadline = store, store.root, deadline
        self.record = WorkspaceRecord(store)
        self.notices: dict[str, str] = {}  # each with its remedy, which no agent is to be told

    @classmethod
    @contextmanager
    def locked(
        cls, store: Store, deadline: float = math.inf, session: Session | None = None
    ) -> Iterator[SharedRun]:
        """The sole right to the records. Not held while a claim is judged."""
        with store.lock("workspace.lock", deadline):
            collect_marks(store)
            yield (shared := cls(store, deadline))
            shared.record.save()
            if session:  # last: its turn is over only once the work is on record
                session.save()

    @cached_property
    def gate(self) -> Gate:
        return self.store.resume(self.record.run or None)

    @cached_property
    def history(self) -> History:
        self.record.git = dict(self.record.git)  # which the history changes in place
        return History(self.root, self.record.git)

    @property
    def sessions(self) -> list[Session]:
        return Session.all(self.store)

    @property
    def anyone_may_have_worked(self) -> bool:
        return any(session.may_have_worked for session in self.sessions)

    @property
    def time_left(self) -> float | None:
        return max(self._deadline - time.monotonic(), 0.01) if self._deadline < math.inf else None

    def in_turn(self, beside: Session | None = None) -> list[Session]:
        return [s for s in self.sessions if s.is_in_turn and not (beside and s.name == beside.name)]

    def work(self) -> Tree:
        """The entry of each file that has changed since the baseline."""
        return Files(self.gate).work

    def tell(self, text: str, remedy: str = "") -> None:
        if text:
            self.notices[text] = remedy

    @contextmanager
    def or_else(self, consequence: str) -> Iterator[None]:
        """If the block fails, tell the person why and what follows from it, and go on."""
        try:
            yield
        except (DoneGateError, OSError) as error:
            self.tell(f"{consequence} {error}")

    def take_prompts(self, session: Session) -> None:
        """A conversation's prompts are the task of work that it did, whoever finishes that."""
        if session.prompts:
            self.gate.set_task(joined_prompts(self.gate.task, session.prompts))
            session.prompts = ""
            session.save()

    def make_current(self) -> None:
        """Until this is called, commands such as ``status`` go on showing the accepted run."""
        self.store.make_current(self.record.run)
        if self.record.stage == Stage.UNUSED:
            self.record.stage = Stage.IN_USE

    def look(self, *, is_agents_turn: bool) -> bool:
        """Take note of the files and of git. True if the files differ from the last look's."""
        record, earlier = self.record, self.record.snapshot
        is_edited = self.look_at_files()
        if record.stage == Stage.BY_HAND:
            record.stage = Stage.UNUSED
        if is_agents_turn and earlier and record.snapshot:
            record.pending = [*record.pending, *_rewritten(earlier, record.snapshot)]
        with self.or_else("What git did counts as the agent's work."):
            self.history.look(is_agents_turn=is_agents_turn, pending=record.pending)
        return is_edited

    def look_at_files(self) -> bool:
        record, earlier = self.record, self.record.snapshot
        now = self.take_snapshot()
        if earlier:
            is_edited = earlier["digest"] != now["digest"] or _rewritten(earlier, now)
        else:
            is_edited = self.work()
        if is_edited:
            record.revision, record.receipt = record.revision + 1, ""
        return bool(is_edited)

    def take_snapshot(self) -> dict[str, Any]:
        """The stamps come first, so a later edit outdates them.

        Files that tests loaded from skipped folders count too, on later baselines as well.
        """
        gate, record = self.gate, self.record
        reads = loaded(gate).union(record.snapshot["reads"] if record.snapshot else ())
        root, skipped = workspace_of(gate).root, view_of(gate).scan.skipped
        is_here = not state_of(gate).begun.remote  # a mirror's stamps do not show edits over there
        record.snapshot = {
            "stamps": stamps(root, skipped, [*reads, *self.history.files]) if is_here else None,
            "digest": Files(gate).digest,
            "reads": {path: file_digest(root / path) for path in reads},
            "secret_files": sorted(run_of(gate).secret_files),
        }
        return record.snapshot

    def note_work(self) -> None:
        """All that differs from the baseline is the agents', until it is accepted."""
        record, work = self.record, self.work()
        record.pending = [*work, *self.unscanned_work()]
        record.unaccepted = record.unaccepted | work
        if record.pending:
            self.make_current()

    def unscanned_work(self) -> set[str]:
        """The agents' edits in skipped folders, which no baseline can be made without."""
        start, reads = baseline(self.gate), (self.record.snapshot or {}).get("reads", ())
        return {path for path in self.record.pending if path in reads and path not in start}

    def accept(self) -> None:
        """The work is accepted, so none of it is in question any longer."""
        record = self.record
        record.unaccepted = {p: e for p, e in record.unaccepted.items() if p not in record.pending}
        record.pending, record.rejection, record.before_merge = [], "", None
        if record.stage == Stage.UNCONFIRMED:
            record.stage = Stage.IN_USE
        self.history.accept()


def _rewritten(earlier: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """The files in skipped folders that tests load, and that changed between two snapshots."""
    return [path for path, digest in earlier["reads"].items() if now["reads"][path] != digest]
