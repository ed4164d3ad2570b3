"""The run that a workspace's conversations share, with a baseline true to who changed what.

Only what agents changed is judged. The person's edits and other people's commits move the
baseline, which is to begin another run.
"""

from __future__ import annotations

import math
import time
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from blake3 import blake3

from donegate._code.layout import Layout, layout_of
from donegate._common.errors import DoneGateError
from donegate._common.text import clip, count, listing
from donegate._files.run_git import git_bytes
from donegate._files.temporary import temporary_folder
from donegate._files.tree import ABSENT, file_digest
from donegate._gate import hosting
from donegate._gate.gate import Gate
from donegate._gate.hosting import state_of
from donegate._gate.verdict import Outcome
from donegate._turns import run_files
from donegate._turns.history import Change, History
from donegate._turns.merge import Contents, merged, on_disk
from donegate._turns.policy import Next, next_for
from donegate._turns.records import (
    Notice,
    Phase,
    Session,
    Stage,
    WorkspaceRecord,
    collect_marks,
    joined_prompts,
)
from donegate._turns.store import Config, Store

_JOINED = "Others' work joined the baseline"


class SharedRun:
    """One look at a workspace and what follows from it. ``notices`` are for the person."""

    def __init__(self, store: Store, deadline: float) -> None:
        self.record = WorkspaceRecord.of(store.folder)
        self.notices: list[Notice] = []
        self._store, self._root, self._deadline = store, store.root, deadline

    @classmethod
    @contextmanager
    def locked(
        cls, store: Store, deadline: float = math.inf, session: Session | None = None
    ) -> Iterator[SharedRun]:
        """The sole right to the records. Not held while a claim is judged."""
        with store.lock("workspace.lock", deadline):
            collect_marks(store.root, store.folder)
            shared = cls(store, deadline)
            yield shared
            if "_history" in vars(shared):
                shared.record.git = shared._history.record
            shared.record.save()
            if session:  # last: its turn is over only once the work is on record
                session.save()

    @cached_property
    def gate(self) -> Gate:
        return self._store.resume(self.record.run or None)

    @cached_property
    def _history(self) -> History:
        return History(self._root, self.record.git)

    @cached_property
    def _layout(self) -> Layout:
        return layout_of(hosting.context_of(self.gate))

    def _is_test(self, path: str) -> bool:
        return self._layout.is_test_side(path)

    @property
    def sessions(self) -> list[Session]:
        return Session.all(self._store.folder)

    @property
    def joined(self) -> list[str]:
        """The run's notes on other people's commits."""
        return [n for n in state_of(self.gate).stages[0].opened.notes if n.startswith(_JOINED)]

    @property
    def time_left(self) -> float | None:
        return max(self._deadline - time.monotonic(), 0.01) if self._deadline < math.inf else None

    def tell_of_the_start(self) -> None:
        notes = run_files.about_the_start(self.gate)
        self.notices += [Notice(note) for note in notes if not note.startswith(_JOINED)]

    def note_prompt_hook(self) -> None:
        """Until the first prompt was heard, a conversation counted as at work from its start."""
        self.record.has_prompt_hook = True
        for session in self.sessions:
            if session.phase == Phase.WORKING and session.revision == self.record.judged_revision:
                session.on("rest")
                session.save()

    def take_prompts(self, session: Session) -> None:
        """A conversation's prompts are the task of work that it did, whoever finishes that."""
        if session.prompts:
            self.gate.set_task(joined_prompts(self.gate.task, session.prompts))
            session.prompts = ""
            session.save()

    def begin(self, config: Config, **options: Any) -> None:
        """Start afresh: the files as they are count as nobody's work."""
        record = self.record
        self._history.record = {}
        self._history.look(is_agents_turn=False, pending=())
        self._start(config, **options)
        record.pending, record.unaccepted, record.agents_config, record.rejection = [], {}, {}, ""
        record.revision = record.judged_revision = record.revision + 1
        self._store.make_current(record.run)

    def make_current(self) -> None:
        """Until this is called, commands such as ``status`` go on showing the accepted run."""
        self._store.make_current(self.record.run)
        if self.record.stage == Stage.UNUSED:
            self.record.stage = Stage.IN_USE

    def before_turn(self, own: Session) -> None:
        """At a start or a prompt. What changed while no agent worked is not an agent's."""
        record, is_new_conversation = self.record, own.phase == Phase.NEW
        busy = [session for session in self.sessions if session.may_have_worked]
        is_accepted = self.gate.outcome is Outcome.ACCEPTED
        is_agents_turn = bool(busy) or (record.stage == Stage.BY_HAND and not is_accepted)
        is_edited = self._look(is_agents_turn)
        work = run_files.work(self.gate)
        if record.stage != Stage.UNCONFIRMED and next_for(self.gate) is Next.NEW_BASELINE:
            self.accept()
            self.renew(continued=not is_new_conversation)
        elif is_agents_turn:
            self._note_work()
        elif is_edited or is_accepted or work.keys() - {*record.pending}:
            self._take_persons_edits()
        elif work or record.pending or self.gate.status().finished:
            pass  # the baseline is that of unfinished work
        elif is_new_conversation:  # which runs the tests only if some failed, or packages changed
            self._take_persons_edits()
        else:
            self._follow_head()
        self._close_turns([s for s in busy if s.is_gone and s.path != own.path])
        own.on("look")

    def _close_turns(self, gone: list[Session]) -> None:
        for session in gone:
            if self.record.pending and session.revision != self.record.revision:
                self.take_prompts(session)
            session.on("rest")
            session.save()

    def before_claim(self) -> bool:
        """Move the baseline by other people's commits. True if nothing else has changed.

        Raises ``CannotVerify`` if a remote workspace cannot be read, so that the turn stays open:
        were it to end, the agent's unseen edits would later pass for the person's.
        """
        self._look(is_agents_turn=True)
        is_moved = self._undo_aborted_merge() | self.move_baseline()
        self._note_work()
        start = run_files.baseline(self.gate)
        for path in self._store.edited_config(self.record.run):
            if (digest := file_digest(self._root / path)) != start.get(path, ABSENT)[1:]:
                self.record.agents_config = self.record.agents_config | {path: digest}
        return is_moved and not self.record.pending

    def accept(self) -> None:
        """The work is accepted, so none of it is in question any longer."""
        record = self.record
        record.unaccepted = {p: e for p, e in record.unaccepted.items() if p not in record.pending}
        record.pending, record.rejection, record.before_merge = [], "", None
        if record.stage == Stage.UNCONFIRMED:
            record.stage = Stage.IN_USE
        self._history.accept()

    def renew(self, *, continued: bool = True) -> None:
        """Accepted work is the next baseline. If there is none to be had, the old one goes on."""
        accepted, run = self.gate, self.record.run
        with self._or_else("The last baseline stays in force."):
            self._start(self._config(), inputs=state_of(accepted).inputs.value, continued=continued)
            is_shared = any(session.may_have_worked for session in self.sessions)
            if is_shared and not hosting.is_as_judged(accepted):  # an agent was quicker
                self.gate, self.record.run, self.record.snapshot = accepted, run, None
                self.make_current()

    def take_snapshot(self) -> bool:
        """Note the files as they are. True if they differ from the last look's."""
        record, earlier = self.record, self.record.snapshot
        now = self._snapshot()
        if earlier:
            is_edited = earlier["digest"] != now["digest"] or run_files.rewritten(earlier, now)
        else:
            is_edited = run_files.work(self.gate)
        if is_edited:
            record.revision, record.receipt = record.revision + 1, ""
        return bool(is_edited)

    def move_baseline(self, taken: Collection[str] = ()) -> bool:
        """Add other people's commits to the baseline, and the ``taken`` files as they are."""
        gate, record, history = self.gate, self.record, self._history
        with self._or_else("The baseline could not follow, so all changes count as the agent's."):
            if state_of(gate).begun.remote and not taken:
                return False  # the commits here are not those of the workspace
            commits, changes = history.joined(self._is_test)
            changes = [c for c in changes if c.path not in taken and c.source not in taken]
            if (files := self._moved_files(changes, taken)) is None:
                return False
            notes = self.joined
            if names := [f"{commit.id[:7]} {clip(commit.subject, 50)}" for commit in commits]:
                notes.append(f"{_JOINED}, {count(len(names), 'commit')}: {listing(names)}.")
            back = record.before_merge or {
                "run": record.run,
                "head": history.record.get("head", ""),
            }
            config = self._config() if taken else self._store.config(record.run)
            self._start(config, files=files, notes=notes, **self._carried())
            if commits and history.is_midway and not taken:
                record.before_merge = {"commit": commits[-1].id} | back
            hosting.hand_over(self.gate, hosting.claims_spent(gate))
            self.tell_of_the_start()
            return True
        return False

    def _moved_files(self, changes: list[Change], taken: Collection[str]) -> Contents | None:
        """Where the moved baseline differs from the workspace. None if it does not move."""
        if not (changes or taken):
            return None
        work = set(run_files.work(self.gate))
        files = merged(self._root, changes, self._original, self._is_test)
        modes = work & {c.path for c in changes if c.old == c.new}  # as in the workspace
        files = {p: new for p, new in files.items() if new != self._original(p) or p in modes}
        if not (files or taken):
            return None
        if self._is_midway:
            raise DoneGateError("A workflow's finished steps rest on it.")
        files |= self._originals(work - {*files, *taken})
        return {path: old for path, old in files.items() if old != on_disk(self._root / path)}

    def _undo_aborted_merge(self) -> bool:
        """What a merge or rebase brought in leaves the baseline again, if it was never finished."""
        record, history, gate = self.record, self._history, self.gate
        if not (back := record.before_merge) or history.is_midway:
            return False
        record.before_merge = None
        with self._or_else("The baseline still holds the aborted merge."):
            if history.lacks(back["commit"]):
                self.gate, record.run = self._store.resume(back["run"]), back["run"]
                history.record["head"] = back["head"]
                self._snapshot()
                self.gate.set_task(gate.task)
                hosting.hand_over(self.gate, hosting.claims_spent(gate))
                self.make_current()
                return True
        return False

    def _look(self, is_agents_turn: bool) -> bool:
        record, earlier = self.record, self.record.snapshot
        is_edited = self.take_snapshot()
        if record.stage == Stage.BY_HAND:
            record.stage = Stage.UNUSED
        if is_agents_turn and earlier and record.snapshot:
            record.pending = [*record.pending, *run_files.rewritten(earlier, record.snapshot)]
        with self._or_else("What git did counts as the agent's work."):
            self._history.look(is_agents_turn=is_agents_turn, pending=record.pending)
        return is_edited

    def _snapshot(self) -> run_files.Snapshot:
        record = self.record
        record.snapshot = run_files.snapshot(self.gate, record.snapshot, self._history.files)
        return record.snapshot

    def _note_work(self) -> None:
        record, work = self.record, run_files.work(self.gate)
        record.pending = [*work, *self._unscanned()]
        record.unaccepted = record.unaccepted | work
        if record.pending:
            self.make_current()

    def _unscanned(self) -> set[str]:
        """The agents' edits in skipped folders, which no baseline can be made without."""
        start, reads = run_files.baseline(self.gate), (self.record.snapshot or {}).get("reads", ())
        return {path for path in self.record.pending if path in reads and path not in start}

    def _take_persons_edits(self) -> None:
        record, gate, work = self.record, self.gate, run_files.work(self.gate)
        agents = {path for path, entry in work.items() if record.unaccepted.get(path) == entry}
        overwritten = work.keys() & set(record.pending) - agents
        if overwritten and self._history.head != self._history.record.get("head", ""):
            with suppress(DoneGateError):  # the person may have left the work for another branch
                overwritten &= self._history.uncommitted() | self._history.own_paths()
        agents |= overwritten
        if self._is_midway or self._unscanned():
            text = "Edits between turns count as the agent's for now."
            self.notices.append(Notice(text, "start afresh"))
        elif agents:
            is_moved = self.move_baseline(taken=work.keys() - agents)
            self._note_work()
            if is_moved and gate.outcome is Outcome.NEEDS_REVIEW:  # or the review would be lost
                self.gate.claim_done(state_of(gate).answer.value, timeout=self.time_left)
        else:
            with self._or_else("The last baseline stays in force."):
                self._start(self._config(), **self._carried())
                record.pending, record.judged_revision = [], record.revision
                self.tell_of_the_start()

    @property
    def _is_midway(self) -> bool:
        return bool(self.gate.status().finished) and self.gate.outcome is not Outcome.ACCEPTED

    def _carried(self) -> dict[str, Any]:
        """What a run on a moved baseline takes over. A task ends with its acceptance."""
        state = state_of(self.gate)
        is_done = state.outcome is Outcome.ACCEPTED and not self.record.pending
        return {
            "inputs": state.inputs.value,
            "task": "" if is_done else state.task,
            "expects_change": state.begun.expects_change and not is_done,
        }

    def _originals(self, paths: Collection[str]) -> Contents:
        """What undoes the work. A database or a build stays as it is: no original of it is kept."""
        start, workspace = run_files.baseline(self.gate), run_files.workspace_of(self.gate)

        def is_local_data(path: str) -> bool:
            holds_settings = "/." in f"/{path}"  # as hidden files do
            return workspace.is_local(path) and not (holds_settings or self._is_test(path))

        return {p: self._original(p) for p in paths if not (p in start and is_local_data(p))}

    def _original(self, path: str) -> bytes | None:
        """A file's content at the baseline: kept by the run, or else in the baseline's commit."""
        if not (entry := run_files.baseline(self.gate).get(path)):
            return None
        with suppress(DoneGateError):
            return b"".join(run_files.workspace_of(self.gate).store.content(path, entry))
        with suppress(DoneGateError):
            name = f"{self._history.record.get('head')}:./{path}"
            content = git_bytes(self._root, "cat-file", "--filters", name)
            if blake3(content).hexdigest() == entry[1:65]:
                return content
        raise DoneGateError(f"The original of {path} was not kept.")

    def _config(self) -> Config:
        """The config on disk, unless an agent has edited it: work does not choose its own rules."""
        record, store = self.record, self._store
        edits = {p: file_digest(self._root / p) for p in store.edited_config(record.run)}
        pending = {path: record.unaccepted.get(path, "")[1:] for path in record.pending}
        if edits and not edits.items() & {*record.agents_config.items(), *pending.items()}:
            with self._or_else("The last config stays in force."):
                return store.load()
        return store.config(record.run)

    def _start(self, config: Config, *, files: Contents | None = None, **options: Any) -> None:
        """Go on with a new run, whose baseline is the workspace with ``files`` replaced."""
        record = self.record
        with self._store.new_run(config) as journal:
            gate = self._begin(config, journal, files=files, **options)
            if files:
                self._control(gate, config, options)
        self.gate = gate
        self._follow_head()
        record.run, record.stage = journal.stem, Stage.IN_USE if files else Stage.UNUSED
        record.last_claimant, record.before_merge, record.receipt = "", None, ""
        self._snapshot()
        if not files and run_files.work(gate):  # edited since the baseline was taken
            record.snapshot = None

    def _begin(self, config: Config, journal: Path, **options: Any) -> Gate:
        contract, root = config.contract, config.workspace
        with warnings.catch_warnings():  # the person gets the baseline's notes as notices
            warnings.filterwarnings("ignore", "donegate: ")
            return hosting.begin(contract, root, journal=journal, timeout=self.time_left, **options)

    def _control(self, moved: Gate, config: Config, options: dict[str, Any]) -> None:
        """A moved baseline is taken in a copy. What fails only there must not count as known."""
        if not (new := run_files.failures(moved) - run_files.failures(self.gate)):
            return
        files = self._originals(run_files.work(self.gate))
        with temporary_folder() as folder:
            unmoved = self._begin(config, folder / "control.jsonl", files=files, **options)
            if lost := sorted(new & run_files.failures(unmoved)):
                raise DoneGateError(f"These tests fail in a copy alone: {listing(lost, 3)}.")

    def _follow_head(self) -> None:
        """The baseline stands on the commit that is checked out. Keep what git does not have."""
        history, start = self._history, run_files.baseline(self.gate)
        history.take_baseline()
        is_remote = state_of(self.gate).begun.remote
        with suppress(DoneGateError):
            paths = history.uncommitted() if history.head and not is_remote else start
            hosting.run_of(self.gate).keep({path: start[path] for path in paths if path in start})

    @contextmanager
    def _or_else(self, consequence: str) -> Iterator[None]:
        try:
            yield
        except (DoneGateError, OSError) as error:
            self.notices.append(Notice(f"{consequence} {error}"))
