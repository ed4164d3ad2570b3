"""The run that a workspace's conversations share, with a baseline true to who changed what.

Only what agents changed is judged. The person's edits and other people's commits move the
baseline. ``docs/hooks.md`` has the rules.
"""

from __future__ import annotations

import math
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from blake3 import blake3

from donegate._common.errors import DoneGateError
from donegate._common.text import clip, count, listing
from donegate._files import state_files
from donegate._files.run_git import git_bytes
from donegate._files.temporary import temporary_folder
from donegate._files.tree import ABSENT, file_digest
from donegate._gate.contract import Contract
from donegate._gate.gate import Gate
from donegate._gate.verdict import Outcome
from donegate._remote.address import Remote
from donegate._turns import conversation, run_files, snapshot
from donegate._turns.history import History
from donegate._turns.merge import merged, on_disk
from donegate._turns.records import CLAIM_LOCK, Notice, Session, WorkspaceRecord

_JOINED = "Others' work joined the baseline"


class Config(Protocol):
    @property
    def contract(self) -> Contract: ...
    @property
    def workspace(self) -> Path | Remote: ...


class Project(Protocol):
    """A workspace, its contract and the store of its runs. ``cli/_project.py`` has the details."""

    @property
    def root(self) -> Path: ...
    @property
    def folder(self) -> Path: ...
    def require_outside(self) -> None: ...
    def is_test(self, path: str) -> bool: ...
    def load(self) -> Config: ...
    def config(self, run: str) -> Config: ...
    def config_digest(self) -> str: ...
    def edited_config(self, run: str) -> list[str]: ...
    def journal(self, run: str | None) -> Path: ...
    def resume(self, run: str | None) -> Gate: ...
    def new_run(self, config: Any) -> AbstractContextManager[Path]: ...
    def make_current(self, run: str) -> None: ...


class SharedRun:
    """One look at a workspace and what follows from it. ``notices`` are for the person."""

    def __init__(self, project: Project, deadline: float) -> None:
        self.record = WorkspaceRecord.of(project.folder)
        self.notices: list[Notice] = []
        self._project, self._root = project, project.root
        self._deadline = deadline

    @classmethod
    @contextmanager
    def locked(cls, project: Project, deadline: float = math.inf) -> Iterator[SharedRun]:
        """The sole right to the records. Not held while a claim is judged."""
        project.require_outside()
        with state_files.lock(project.folder, "workspace.lock", deadline):
            shared = cls(project, deadline)
            yield shared
            if "_history" in vars(shared):
                shared.record.git = shared._history.record
            shared.record.save()

    @staticmethod
    def claiming(project: Project, deadline: float = math.inf) -> AbstractContextManager[object]:
        """The sole right to judge, so that two suites never run at once."""
        project.require_outside()
        return state_files.lock(project.folder, CLAIM_LOCK, deadline)

    @cached_property
    def gate(self) -> Gate:
        return self._project.resume(self.record.run or None)

    @property
    def sessions(self) -> list[Session]:
        return Session.all(self._project.folder)

    @property
    def joined(self) -> list[str]:
        """The run's notes on other people's commits."""
        return [n for n in self.gate._state.stages[0].opened.notes if n.startswith(_JOINED)]

    @cached_property
    def _history(self) -> History:
        return History(self._root, self.record.git, self._project.is_test)

    def about_tests(self) -> list[Notice]:
        return [Notice(text) for text in run_files.about_tests(self.gate)]

    def note_prompt_hook(self) -> None:
        """Until the first prompt was heard, a conversation counted as at work from its start."""
        self.record.has_prompt_hook = True
        for session in self.sessions:
            if session.phase == "working" and session.revision == self.record.judged_revision:
                session.phase = "idle"
                session.save()

    def drop_if_damaged(self) -> None:
        try:
            _ = self.gate
        except DoneGateError as error:
            self.notices.append(Notice(f"The last run cannot go on. {error}"))
            self.record.run = ""

    def begin(self, config: Config, inputs: Any = None, *, fresh: bool = False) -> None:
        """Start afresh: the files as they are count as nobody's work."""
        record = self.record
        self._history.record = {}
        self._history.look(is_agents_turn=False, pending=())
        self._start(config, inputs, fresh=fresh)
        record.pending, record.unaccepted, record.agents_config = [], {}, {}
        record.revision = record.judged_revision = record.revision + 1
        record.is_begun_by_hand, record.rejection = False, ""
        self._project.make_current(record.run)

    def make_current(self) -> None:
        """Until this is called, commands such as ``status`` go on showing the accepted run."""
        self._project.make_current(self.record.run)
        self.record.is_unused = False

    def before_turn(self, *, is_new_conversation: bool) -> None:
        """At a start or a prompt. What changed while no agent worked is not an agent's."""
        record = self.record
        busy = [session for session in self.sessions if session.may_have_worked]
        is_accepted = self.gate.outcome is Outcome.ACCEPTED
        is_agents_turn = bool(busy) or (record.is_begun_by_hand and not is_accepted)
        is_edited = self._look(is_agents_turn)
        work = run_files.work(self.gate)
        if conversation.is_settled(self.gate, may_have_worked=True):
            self.accept()
            self.renew(continued=not is_new_conversation)
        elif is_agents_turn:
            self._note_work()
        elif is_edited or is_accepted or work.keys() - {*record.pending}:
            self._take_persons_edits()
        elif not (work or record.pending or self.gate.status().finished):
            # A green run is remembered, so this runs the tests only if some failed, or if the
            # packages have changed since.
            self._take_persons_edits() if is_new_conversation else self._follow_head()
        record.is_begun_by_hand = False
        for session in (session for session in busy if session.is_gone):
            session.phase, session.left_tasks = "idle", False
            session.save()

    def before_claim(self) -> bool:
        """Move the baseline by other people's commits. True if nothing else has changed.

        Raises ``CannotVerify`` if a remote workspace cannot be read, so that the turn stays open:
        were it to end, the agent's unseen edits would later pass for the person's.
        """
        self._look(is_agents_turn=True)
        is_moved = self._undo_aborted_merge() | self.move_baseline()
        self._note_work()
        self.record.is_begun_by_hand = False
        start = run_files.baseline(self.gate)
        for path in self._project.edited_config(self.record.run):
            if (digest := file_digest(self._root / path)) != start.get(path, ABSENT)[1:]:
                self.record.agents_config = self.record.agents_config | {path: digest}
        return is_moved and not self.record.pending

    def accept(self) -> None:
        """The work is accepted, so none of it is in question any longer."""
        record = self.record
        record.unaccepted = {p: e for p, e in record.unaccepted.items() if p not in record.pending}
        record.pending, record.rejection, record.before_merge = [], "", None
        self._history.accept()

    def renew(self, *, continued: bool = True) -> None:
        """Accepted work is the next baseline. If there is none to be had, the old one goes on."""
        accepted, run = self.gate, self.record.run
        with self._or_else("The last baseline stays in force."):
            self._start(self._config(), accepted._state.inputs.value, continued=continued)
            is_shared = any(session.may_have_worked for session in self.sessions)
            if is_shared and not conversation.is_as_judged(accepted):  # an agent was quicker
                self.gate, self.record.run, self.record.snapshot = accepted, run, None
                self.make_current()

    def take_snapshot(self) -> bool:
        """Note the files as they are. True if they differ from the last look's."""
        record, earlier = self.record, self.record.snapshot
        record.snapshot = now = snapshot.take(self.gate, earlier, self._history.files)
        is_edited = snapshot.differ(earlier, now) if earlier else bool(run_files.work(self.gate))
        if is_edited:
            record.revision, record.receipt = record.revision + 1, ""
        return is_edited

    def move_baseline(self, taken: Collection[str] = ()) -> bool:
        """Add other people's commits to the baseline, and the ``taken`` files as they are."""
        gate, root = self.gate, self._root
        with self._or_else("The baseline could not follow, so all changes count as the agent's."):
            if gate._state.begun.remote and not taken:
                return False  # the commits here are not those of the workspace
            commits, changes = self._history.joined()
            changes = [c for c in changes if c.path not in taken and c.source not in taken]
            if not (changes or taken):
                return False
            files = merged(root, changes, self._original, self._project.is_test)
            work = set(run_files.work(gate))
            modes = work & {c.path for c in changes if c.old == c.new}  # as in the workspace
            files = {p: new for p, new in files.items() if new != self._original(p) or p in modes}
            if not (files or taken):
                return False
            if gate.status().finished and gate.outcome is not Outcome.ACCEPTED:
                raise DoneGateError("A workflow's finished steps rest on it.")
            files |= self._originals(work - {*files, *taken})
            files = {path: old for path, old in files.items() if old != on_disk(root / path)}
            names = [f"{commit.id[:7]} {clip(commit.subject, 50)}" for commit in commits]
            notes = [f"{_JOINED}, {count(len(names), 'commit')}: {listing(names)}."]
            notes = [*self.joined, *notes * bool(names)]
            config = self._config() if taken else self._project.config(self.record.run)
            record, history = self.record, self._history
            back = record.before_merge or {
                "run": record.run,
                "head": history.record.get("head", ""),
            }
            self._start(config, gate._state.inputs.value, files, notes)
            if commits and history.is_midway and not taken:
                record.before_merge = {"commit": commits[-1].id} | back
            conversation.hand_over(self.gate, conversation.claims_spent(gate))
            self.notices += self.about_tests()
            return True
        return False

    def _undo_aborted_merge(self) -> bool:
        """What a merge or rebase brought in leaves the baseline again, if it was never finished."""
        record, history, spent = self.record, self._history, conversation.claims_spent(self.gate)
        if not (back := record.before_merge) or history.is_midway:
            return False
        record.before_merge = None
        with self._or_else("The baseline still holds the aborted merge."):
            if history.lacks(back["commit"]):
                self.gate, record.run = self._project.resume(back["run"]), back["run"]
                history.record["head"] = back["head"]
                record.snapshot = snapshot.take(self.gate, record.snapshot, history.files)
                conversation.hand_over(self.gate, spent)
                self.make_current()
                return True
        return False

    def _look(self, is_agents_turn: bool) -> bool:
        record, earlier = self.record, self.record.snapshot
        is_edited = self.take_snapshot()
        if is_agents_turn and earlier and record.snapshot:
            record.pending = [*record.pending, *snapshot.rewritten(earlier, record.snapshot)]
        with self._or_else("What git did counts as the agent's work."):
            self._history.look(is_agents_turn=is_agents_turn, pending=record.pending)
        return is_edited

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
        if (gate.outcome is not Outcome.ACCEPTED and gate.status().finished) or self._unscanned():
            text = "Edits between turns count as the agent's for now."
            self.notices.append(Notice(text, "start afresh"))
        elif agents:
            is_moved = self.move_baseline(taken=work.keys() - agents)
            self._note_work()
            if is_moved and gate.outcome is Outcome.NEEDS_REVIEW:  # or the review would be lost
                self.gate.claim_done(gate._state.answer.value, timeout=self._time_left)
        else:
            with self._or_else("The last baseline stays in force."):
                self._start(self._config(), gate._state.inputs.value)
                record.pending, record.judged_revision = [], record.revision
                self.notices += self.about_tests()

    def _originals(self, paths: Collection[str]) -> dict[str, bytes | None]:
        """What undoes the work. Local data stays as it is: no original of it is kept."""
        gate, is_test = self.gate, self._project.is_test
        start = run_files.baseline(gate)
        data = {p for p in paths if p in start and run_files.is_local(gate, p) and not is_test(p)}
        return {path: self._original(path) for path in paths if path not in data}

    def _original(self, path: str) -> bytes | None:
        """A file's content at the baseline: kept by the run, or else in the baseline's commit."""
        with suppress(DoneGateError):
            return run_files.original(self.gate, path)
        with suppress(DoneGateError):
            name = f"{self._history.record.get('head')}:./{path}"
            content = git_bytes(self._root, "cat-file", "--filters", name)
            if blake3(content).hexdigest() == run_files.baseline(self.gate)[path][1:65]:
                return content
        raise DoneGateError(f"The original of {path} was not kept.")

    def _config(self) -> Config:
        """The config on disk, unless an agent has edited it: work does not choose its own rules."""
        record, project = self.record, self._project
        edits = {p: file_digest(self._root / p) for p in project.edited_config(record.run)}
        pending = {path: record.unaccepted.get(path, "")[1:] for path in record.pending}
        if edits and not edits.items() & {*record.agents_config.items(), *pending.items()}:
            with self._or_else("The last config stays in force."):
                return project.load()
        return project.config(record.run)

    def _start(
        self,
        config: Config,
        inputs: Any,
        files: dict[str, bytes | None] | None = None,
        notes: Sequence[str] = (),
        **options: bool,
    ) -> None:
        """Go on with a new run, whose baseline is the workspace with ``files`` replaced."""
        record, contract = self.record, config.contract
        with self._project.new_run(config) as journal:
            gate = conversation.begin(
                contract,
                config.workspace,
                inputs,
                journal,
                self._time_left,
                files or {},
                notes,
                **options,
            )
            if files:
                self._control(gate, config, inputs)
        self.gate = gate
        self._follow_head()
        record.last_claimant, record.before_merge = "", None
        record.run, record.receipt, record.is_unused = journal.stem, "", not files
        record.snapshot = snapshot.take(self.gate, record.snapshot, self._history.files)
        if not files and run_files.work(self.gate):  # edited since the baseline was taken
            record.snapshot = None

    def _control(self, moved: Gate, config: Config, inputs: Any) -> None:
        """A moved baseline is taken in a copy. What fails only there must not count as known."""
        if not (new := run_files.failures(moved) - run_files.failures(self.gate)):
            return
        files = self._originals(run_files.work(self.gate))
        with temporary_folder() as folder:
            place = config.contract, config.workspace, inputs, folder / "control.jsonl"
            unmoved = conversation.begin(*place, self._time_left, files, ())
            if lost := sorted(new & run_files.failures(unmoved)):
                raise DoneGateError(f"These tests fail in a copy alone: {listing(lost, 3)}.")

    def _follow_head(self) -> None:
        """The baseline stands on the commit that is checked out. Keep what git does not have."""
        history, start = self._history, run_files.baseline(self.gate)
        history.take_baseline()
        is_remote = self.gate._state.begun.remote
        with suppress(DoneGateError):
            paths = history.uncommitted() if history.head and not is_remote else start
            self.gate._run.keep({path: start[path] for path in paths if path in start})

    @property
    def _time_left(self) -> float | None:
        return max(self._deadline - time.monotonic(), 0.01) if self._deadline < math.inf else None

    @contextmanager
    def _or_else(self, consequence: str) -> Iterator[None]:
        try:
            yield
        except (DoneGateError, OSError) as error:
            self.notices.append(Notice(f"{consequence} {error}"))
