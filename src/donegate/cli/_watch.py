"""Keeping a workspace's baseline true to who changed what: agents, the person, or others by git.

Only what agents changed is judged. The rest moves the baseline. ``docs/hooks.md`` has the rules.
"""

from __future__ import annotations

import math
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

from blake3 import blake3

from donegate._engine import conversation
from donegate._engine.gate import Gate
from donegate._files.tree import ABSENT, file_digest
from donegate._model.errors import DoneGateError
from donegate._model.text import clip, count, listing
from donegate._model.verdict import Outcome
from donegate.cli import _run_files, _state
from donegate.cli._git import call
from donegate.cli._history import History
from donegate.cli._merge import merged, on_disk
from donegate.cli._project import Project, run_of
from donegate.cli._session import Ledger, Session
from donegate.config import Config

AFRESH = "To take the files as they are for a new baseline, run `donegate begin --force`."

_REPLACED = (
    "`donegate begin` replaced the baseline and the config: "
    "whatever was changed before that is not verified."
)
_JOINED = "Others' work joined the baseline"


class Watch:
    """One look at a workspace and what follows from it. ``notices`` are for the person."""

    def __init__(self, project: Project, deadline: float = math.inf) -> None:
        self.project, self.root = project, project.root
        self.ledger = Ledger.of(self.root)
        self.notices: list[str] = []
        self._deadline = deadline

    @classmethod
    @contextmanager
    def locked(cls, project: Project, deadline: float = math.inf) -> Iterator[Watch]:
        """The sole right to the ledger and the sessions. Not held while a claim is judged."""
        project.require_outside()
        with _state.lock(project.folder, "ledger.lock", deadline):
            watch = cls(project, deadline)
            yield watch
            if "_history" in vars(watch):
                watch.ledger.git = watch._history.record
            watch.ledger.save()

    @cached_property
    def gate(self) -> Gate:
        return self.project.resume(self.ledger.run or None)

    @property
    def joined(self) -> list[str]:
        """The run's notes on other people's commits."""
        return [n for n in self.gate._state.stages[0].opened.notes if n.startswith(_JOINED)]

    @cached_property
    def _history(self) -> History:
        return History(self.root, self.ledger.git)

    def begin(self, config: Config, inputs: Any = None, *, fresh: bool = False) -> Gate:
        """Start afresh: the files as they are count as nobody's work."""
        ledger = self.ledger
        self._history.record = {}
        self._history.look(is_agents_turn=False, pending=())
        self._start(config, inputs, fresh=fresh)
        ledger.pending, ledger.unaccepted, ledger.agents_config = [], {}, {}
        ledger.edition = ledger.judged = ledger.edition + 1
        ledger.is_by_hand = False
        self.project.make_current(ledger.run)
        return self.gate

    def show(self) -> None:
        """Commands such as ``status`` go on showing accepted work until there is more."""
        self.project.make_current(self.ledger.run)
        self.ledger.is_new = False

    def before_turn(self) -> None:
        """At a session's start or a prompt. What changed while no agent worked is not theirs."""
        ledger = self.ledger
        busy = [session for session in Session.all(self.root) if session.may_have_worked]
        is_accepted = self.gate.outcome is Outcome.ACCEPTED
        is_agents_turn = bool(busy) or (ledger.is_by_hand and not is_accepted)
        is_edited = self._look(is_agents_turn)
        if conversation.is_settled(self.gate, may_have_worked=True):
            self.accept()
            self.renew()
        elif is_agents_turn:
            self._note_work()
        elif is_edited or is_accepted or _run_files.work(self.gate).keys() - {*ledger.pending}:
            self._take_persons_edits()
        ledger.is_by_hand = False
        for session in (session for session in busy if session.is_gone):
            session.phase, session.left_tasks = "idle", False
            session.save()

    def before_claim(self) -> bool:
        """Move the baseline by other people's commits. True if nothing else has changed."""
        self._look(is_agents_turn=True)
        is_moved = self.move()
        self._note_work()
        self.ledger.is_by_hand = False
        start = _run_files.baseline(self.gate)
        for path in self.project.edited_config(self.ledger.run):
            if (digest := file_digest(self.root / path)) != start.get(path, ABSENT)[1:]:
                self.ledger.agents_config = self.ledger.agents_config | {path: digest}
        return is_moved and not self.ledger.pending

    def accept(self) -> None:
        """The work is accepted, so none of it is in question any longer."""
        ledger = self.ledger
        ledger.unaccepted = {p: e for p, e in ledger.unaccepted.items() if p not in ledger.pending}
        ledger.pending = []
        self._history.accept()

    def renew(self) -> None:
        """Accepted work is the next baseline. If there is none to be had, the old one goes on."""
        accepted, run = self.gate, self.ledger.run
        with self._or_else("The last baseline stays in force."):
            self._start(self._config(), accepted._state.inputs.value, continued=True)
            is_shared = any(session.may_have_worked for session in Session.all(self.root))
            if is_shared and not conversation.is_as_judged(accepted):  # an agent was quicker
                self.gate, self.ledger.run, self.ledger.mark = accepted, run, None
                self.show()

    def mark(self) -> bool:
        """Note the files as they are. True if they differ from the last look's."""
        ledger, earlier = self.ledger, self.ledger.mark
        ledger.mark = _run_files.mark(self.gate, earlier, self._history.files)
        if is_edited := _run_files.differs(self.gate, earlier, ledger.mark):
            ledger.edition, ledger.receipt = ledger.edition + 1, ""
        return is_edited

    def _look(self, is_agents_turn: bool) -> bool:
        ledger, earlier = self.ledger, self.ledger.mark
        is_edited = self.mark()
        if is_agents_turn and earlier and ledger.mark:
            ledger.pending = [*ledger.pending, *_run_files.rewritten(earlier, ledger.mark)]
        with self._or_else("What git did counts as the agent's work."):
            self._history.look(is_agents_turn=is_agents_turn, pending=ledger.pending)
        return is_edited

    def _note_work(self) -> None:
        ledger, work = self.ledger, _run_files.work(self.gate)
        ledger.pending = [*work, *self._unscanned()]
        ledger.unaccepted = ledger.unaccepted | work
        if ledger.pending:
            self.show()

    def _unscanned(self) -> set[str]:
        """The agents' edits in skipped folders, which no baseline can be made without."""
        start, reads = _run_files.baseline(self.gate), (self.ledger.mark or {}).get("reads", ())
        return {path for path in self.ledger.pending if path in reads and path not in start}

    def _take_persons_edits(self) -> None:
        ledger, work = self.ledger, _run_files.work(self.gate)
        agents = {path for path, entry in work.items() if ledger.unaccepted.get(path) == entry}
        overwritten = work.keys() & set(ledger.pending) - agents
        if overwritten and self._history.head != self._history.record.get("head", ""):
            with suppress(DoneGateError):  # the person may have left the work for another branch
                overwritten &= self._history.uncommitted() | self._history.own_paths()
        agents |= overwritten
        is_midway = self.gate.outcome is not Outcome.ACCEPTED and self.gate.status().finished
        if is_midway or self._unscanned():
            self.notices.append(f"Edits between turns count as the agent's for now.\n{AFRESH}")
        elif agents:
            self.move(taken=work.keys() - agents)
            self._note_work()
        else:
            with self._or_else("The last baseline stays in force."):
                self._start(self._config(), self.gate._state.inputs.value)
                ledger.pending, ledger.judged = [], ledger.edition
                self.notices += _run_files.about_tests(self.gate)

    def move(self, taken: Collection[str] = ()) -> bool:
        """Add other people's commits to the baseline, and the ``taken`` files as they are."""
        gate = self.gate
        with self._or_else("The baseline could not follow, so all changes count as the agent's."):
            commits, changes = self._history.joined()
            files = merged(self.root, [c for c in changes if c.path not in taken], self._original)
            files = {path: new for path, new in files.items() if new != self._original(path)}
            if not (files or taken):
                return False
            if gate.status().finished and gate.outcome is not Outcome.ACCEPTED:
                raise DoneGateError("A workflow's finished steps rest on it.")
            work = _run_files.work(gate).keys() - {*files, *taken}
            files |= {path: self._original(path) for path in work}
            files = {path: old for path, old in files.items() if old != on_disk(self.root / path)}
            names = [f"{commit.id[:7]} {clip(commit.subject, 50)}" for commit in commits]
            notes = [f"{_JOINED}, {count(len(names), 'commit')}: {listing(names)}."]
            notes = [*self.joined, *notes * bool(names)]
            config = self._config() if taken else self.project.config(self.ledger.run)
            self._start(config, gate._state.inputs.value, files, notes)
            conversation.hand_over(self.gate, conversation.claims_spent(gate))
            self.notices += _run_files.about_tests(self.gate)
            return True
        return False

    def _original(self, path: str) -> bytes | None:
        """A file's content at the baseline: kept by the run, or else in the baseline's commit."""
        with suppress(DoneGateError):
            return _run_files.original(self.gate, path)
        with suppress(DoneGateError):
            name = f"{self._history.record.get('head')}:./{path}"
            content = call(self.root, "cat-file", "--filters", name)
            if blake3(content).hexdigest() == _run_files.baseline(self.gate)[path][1:65]:
                return content
        raise DoneGateError(f"The original of {path} was not kept.")

    def _config(self) -> Config:
        """The config on disk, unless an agent has edited it: work does not choose its own rules."""
        ledger = self.ledger
        edits = {p: file_digest(self.root / p) for p in self.project.edited_config(ledger.run)}
        pending = {path: ledger.unaccepted.get(path, "")[1:] for path in ledger.pending}
        if edits and not edits.items() & {*ledger.agents_config.items(), *pending.items()}:
            with self._or_else("The last config stays in force."):
                return self.project.load()
        return self.project.config(ledger.run)

    def _start(
        self,
        config: Config,
        inputs: Any,
        files: dict[str, bytes | None] | None = None,
        notes: Sequence[str] = (),
        **options: bool,
    ) -> None:
        """Go on with a new run, whose baseline is the workspace with ``files`` replaced."""
        ledger, seconds = self.ledger, max(self._deadline - time.monotonic(), 0.01)
        timeout = seconds if seconds < math.inf else None
        with self.project.new_run(config) as journal:
            self.gate = conversation.begin(
                config.contract, self.root, inputs, journal, timeout, files or {}, notes, **options
            )
        self._history.take_baseline()
        with suppress(DoneGateError):  # git has the originals of what is committed
            unsaved = self._history.uncommitted() if self._history.head else None
            start = _run_files.baseline(self.gate)
            _run_files.keep(self.gate, start if unsaved is None else unsaved)
        ledger.run, ledger.receipt, ledger.is_new = run_of(self.gate), "", not files
        ledger.mark = _run_files.mark(self.gate, ledger.mark, self._history.files)
        if not files and _run_files.work(self.gate):  # edited since the baseline was taken
            ledger.mark = None

    @contextmanager
    def _or_else(self, consequence: str) -> Iterator[None]:
        try:
            yield
        except (DoneGateError, OSError) as error:
            self.notices.append(f"{consequence} {error}")


@contextmanager
def judging(project: Project, *, is_claim: bool = True) -> Iterator[Gate]:
    """The run under way, for a command that judges it."""
    project.journal(Ledger.of(project.root).run)  # raises if there is none
    with _state.lock(project.folder, "claim.lock"):
        with Watch.locked(project) as watch:
            is_by_hand, sessions = watch.ledger.is_by_hand, Session.all(project.root)
            if watch.gate.outcome not in (Outcome.OPEN, Outcome.ACCEPTED, Outcome.NEEDS_REVIEW):
                pass  # a moved baseline would open the run again
            elif is_claim or is_by_hand or any(session.may_have_worked for session in sessions):
                watch.before_claim()
            else:  # a person's check between turns makes none of their edits the agent's
                watch.move()
            watch.ledger.is_by_hand, gate = is_by_hand, watch.gate
            watch.show()
        yield gate
        with Watch.locked(project) as watch:
            if conversation.is_settled(watch.gate, may_have_worked=True):
                watch.accept()


def by_hand(project: Project, config: Config, inputs: Any = None, *, fresh: bool = False) -> Gate:
    """Start afresh, at a command."""
    with Watch.locked(project) as watch:
        had_run, sessions = bool(watch.ledger.run), Session.all(project.root)
        gate = watch.begin(config, inputs, fresh=fresh)
        watch.ledger.is_by_hand = all(session.is_gone for session in sessions)
        for session in sessions:
            session.edition = watch.ledger.edition
            session.phase = "working" if session.phase == "blocked" else session.phase
            # An agent can run this command too, so it must never go unnoticed.
            session.tell(_REPLACED if had_run and session.may_have_worked else "")
        return gate
