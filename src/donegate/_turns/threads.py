"""Which gate a turn of an agent gets: a new one, or the one that its thread left unfinished.

This module finds the earlier run. What becomes of it is for ``policy`` to say.
"""

from __future__ import annotations

import re
import threading
import uuid
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from enum import Enum, auto
from functools import partial
from pathlib import Path
from typing import Any

import attrs

from donegate._common.errors import ContractError
from donegate._common.serial import fingerprint
from donegate._gate import hosting
from donegate._gate.contract import Contract
from donegate._gate.events import Event
from donegate._gate.gate import Gate
from donegate._gate.verdict import Outcome
from donegate._remote.address import Remote
from donegate._turns.policy import Next, next_for
from donegate._turns.thread_messages import task_with

# Nobody says when a run is no longer wanted, so the oldest are dropped.
_MOST_NAMES = 50_000  # 10,000 unfinished runs, with five names each
_MOST_FINISHED = 100  # kept because a later hook may yet ask for the gate
_MARK = r"\[donegate run (\w+)\]"


class BaselineLost(Exception):
    """The framework goes on with an unfinished thread that this process knows nothing of."""


class Phase(Enum):
    AT_WORK = auto()  # or dead: frameworks do not show every ending
    PAUSED = auto()  # the framework waits for its caller
    ASKED = auto()  # the agent waits for the user's answer
    ENDED = auto()  # with no acceptance
    ACCEPTED = auto()


class Store:
    """The last turn under each name. There is one store: hosts build agents anew for a request."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.turns: dict[Hashable, Turn] = {}
        self.finished: deque[Turn] = deque(maxlen=_MOST_FINISHED)
        self.accepted: dict[Hashable, str] = {}  # the task, for threads whose work was accepted

    def find(self, turn_id: str) -> Turn | None:
        with self.lock:
            finished = (turn for turn in reversed(self.finished) if turn.id == turn_id)
            return self.turns.get(turn_id) or next(finished, None)

    def file(self, turn: Turn, *names: Hashable) -> None:
        with self.lock:
            turn.names.update(names)
            for name in names:
                _put(self.turns, name, turn)

    def drop(self, turn: Turn) -> None:
        with self.lock:
            for name in turn.names:
                if self.turns.get(name) is turn:
                    del self.turns[name]


STORE = Store()


class Turn:
    """From a call of the agent to its end. The thread's next turn may get the same gate."""

    gate: Gate

    def __init__(self, threads: Threads, thread: str | None, workspace: Path | Remote | None):
        self.threads, self.thread, self.workspace = threads, thread, workspace
        self.id = uuid.uuid4().hex  # the same for all the turns of one gate
        self.phase = Phase.AT_WORK
        self.names: set[Hashable] = set()
        self.places: list[Hashable] = []  # the names under which a retry looks for it
        self.may_have_worked = False  # after an acceptance of a claim of its own

    def go_back_to_work(self) -> None:
        self.may_have_worked |= self.phase is Phase.ACCEPTED
        self.phase = Phase.AT_WORK
        STORE.file(self, *self.names)

    def leave(self, phase: Phase) -> None:
        """Keep the turn for as long as a later one may need its gate."""
        with STORE.lock:
            self.phase = phase
            self.may_have_worked &= phase is not Phase.ACCEPTED
            if phase is Phase.ACCEPTED or (phase is Phase.ENDED and not self.places):
                STORE.drop(self)
                STORE.finished.append(self)
            else:
                STORE.file(self, *(place for place in self.places if place not in STORE.turns))
            if phase is Phase.ASKED and self.thread is not None:
                STORE.file(self, self.question_name)
            if phase is Phase.ACCEPTED and self.thread is not None:
                _put(STORE.accepted, self.places[0], self.gate.task)

    @property
    def mark(self) -> str:
        """For the result of a question. A conversation without an id has no other way back."""
        return f"[donegate run {self.id}]"

    @property
    def question_name(self) -> Hashable:
        """An agent built anew, with the very same contract, may bring the user's answer."""
        return id(self.threads.contract), self.thread, self.workspace

    def is_free_for(self, later: Turn) -> bool:
        """Whether a later turn of the same thread may have this one's gate, and not a copy."""
        if self.thread != later.thread or self.phase is Phase.AT_WORK:
            return False
        if self.phase is Phase.ASKED:
            return self.threads.contract is later.threads.contract
        may_be_resumed = self.phase is Phase.PAUSED and self.thread is None
        return self.threads is later.threads and not may_be_resumed


@attrs.frozen(kw_only=True)
class History:
    """What the framework remembers of a conversation."""

    asked: Sequence[str] = ()  # the user's messages
    previous: Turn | None = None
    journal: str | None = None  # of the previous turn
    was_accepted: bool = False
    is_unfinished: bool = False
    is_resuming: bool = False  # a paused turn goes on, with what is left of its budget
    is_unnamed: bool = False  # the framework has just made the thread's id up


@attrs.define
class _Start:
    """What one turn starts from."""

    turn: Turn
    history: History
    inputs: Any
    earlier: Turn | None = None
    is_earlier_free: bool = False
    last_journal: Path | None = None
    new_journal: Path | None = None


class Threads:
    """The conversations of one gated agent."""

    def __init__(
        self, contract: Contract, *, fresh: bool, on_event: Callable[[Event], object] | None
    ) -> None:
        self.contract, self._fresh, self._on_event = contract, fresh, on_event
        self.digest = fingerprint(hosting.description_of(contract))
        self._own = uuid.uuid4().hex  # stands for this agent in a name
        self._forgotten: set[str | None] = set()

    def start(self, turn: Turn, history: History, inputs: Any, journals: Path | None) -> None:
        """Give the turn its gate. A failure changes nothing, so a retry gets no new baseline."""
        start = _Start(turn, history, inputs)
        turn.places = self._places(turn, journals, history.is_unnamed)
        with STORE.lock:
            is_forgotten = turn.thread in self._forgotten
            if journals:
                self._reserve_journals(start, journals)
            if not is_forgotten:
                self._find_earlier(start)
            elif turn.thread is not None:
                STORE.accepted.pop(turn.places[0], None)
            taken = start.earlier if start.is_earlier_free else None
            if taken:  # so that no turn beside this one takes it too
                phase, taken.phase = taken.phase, Phase.AT_WORK
        try:
            turn.gate = self._begin(start) if is_forgotten else self._gate_for(start)
        except BaseException:
            STORE.drop(turn)
            if taken:
                taken.phase = phase
            raise
        with STORE.lock:
            STORE.drop(turn)  # the journals that it had reserved
            turn.names = {turn.gate.journal} if turn.gate.journal else set()
            if taken:
                STORE.drop(taken)
            if taken and taken.gate is turn.gate:
                turn.id = taken.id
                turn.places += [place for place in taken.places if place not in turn.places]
            STORE.file(turn, turn.id, *turn.names, *turn.places)
            self._forgotten.discard(turn.thread)

    def asker_in(self, results: Iterable[object]) -> Turn | None:
        """The unaccepted run that asked the user, by the mark in a conversation's tool results.

        The turn that brought the answer may have failed. Its retry must still see the run's calls.
        """
        marked = [found[1] for each in results if (found := re.search(_MARK, str(each)))]
        turn = STORE.find(marked[-1]) if marked else None
        is_open = turn and turn.phase is not Phase.ACCEPTED and turn.threads.digest == self.digest
        return turn if is_open else None

    def forget(self, thread: str | None) -> None:
        with STORE.lock:
            self._forgotten.add(thread)
            for name, turn in list(STORE.turns.items()):
                whose, where = name[:2] if isinstance(name, tuple) else (None, None)
                if whose in (self._own, self.digest) and thread in (where, turn.thread):
                    STORE.drop(turn)

    def _places(self, turn: Turn, journals: Path | None, is_unnamed: bool) -> list[Hashable]:
        """What makes a later turn a retry of this one: for this agent, or any of its contract."""
        thread, workspace = turn.thread, turn.workspace
        if workspace is None:
            return [] if thread is None else [(self._own, thread)]
        places: list[Hashable] = [] if thread is None else [(self.digest, thread, workspace)]
        if thread is not None and not is_unnamed:
            return places
        if journals and journals.suffix == ".jsonl":
            return [*places, (self.digest, None, workspace, journals)]
        return [*places, (self._own, None, workspace)]

    def _find_earlier(self, start: _Start) -> None:
        turn, previous = start.turn, start.history.previous
        if previous and (previous.thread, previous.workspace) == (turn.thread, turn.workspace):
            start.earlier, start.is_earlier_free = previous, True
            return
        names = [turn.question_name, *turn.places]
        start.earlier = next(filter(None, map(STORE.turns.get, names)), None)
        start.is_earlier_free = start.earlier is not None and start.earlier.is_free_for(turn)

    def _reserve_journals(self, start: _Start, journals: Path) -> None:
        """Take the thread's next numbered journal, and its last unless another turn writes that."""
        turn = start.turn
        first = journals if journals.suffix == ".jsonl" else journals / self._journal_name(turn)
        last, free, number = None, first, 1
        while free.exists() or free in STORE.turns:
            number += 1
            last, free = free, first.with_suffix(f".{number}.jsonl")
        STORE.file(turn, free)
        start.new_journal = free
        holder = STORE.turns.get(last)
        busy = (Phase.AT_WORK,) if start.history.is_resuming else (Phase.AT_WORK, Phase.PAUSED)
        if last and not (holder and (holder.thread != turn.thread or holder.phase in busy)):
            STORE.file(turn, last)
            start.last_journal = last

    def _journal_name(self, turn: Turn) -> str:
        if turn.thread is None:
            return f"{turn.id}.jsonl"
        names = [[step.name, *hosting.members_in(step)] for step in self.contract.steps]
        digest = fingerprint([turn.thread, str(turn.workspace), names])[:12]
        return f"{re.sub(r'[^A-Za-z0-9_-]', '_', turn.thread)[:60]}-{digest}.jsonl"

    def _gate_for(self, start: _Start) -> Gate:
        """Look for the run to go on with: in memory, then in the journals."""
        history, earlier = start.history, start.earlier
        path = Path(history.journal) if history.journal else start.last_journal
        if earlier and start.is_earlier_free:
            return self._after(earlier, start)
        if path and history.journal and history.is_resuming:
            return self._resume(path, start)
        recorded = _outcome_in(path, start.turn.workspace) if path else None
        if path and recorded not in (None, Outcome.ACCEPTED):
            gate = self._resume(path, start)
            return self._go_on(gate, next_for(gate), start)
        if earlier and hosting.has_baseline(earlier.gate):
            return self._after(earlier, start)
        if history.is_unfinished and not (path or history.previous) and self._takes_baseline(start):
            raise BaselineLost
        is_continued = recorded is Outcome.ACCEPTED and start.turn.thread is not None
        return self._begin(start, task="" if is_continued else None)

    def _takes_baseline(self, start: _Start) -> bool:
        members = [m for step in self.contract.steps for m in hosting.members_in(step).values()]
        return bool(start.turn.workspace) or any(each.begin for each in members)

    def _after(self, earlier: Turn, start: _Start) -> Gate:
        gate, is_at_work = earlier.gate, not start.is_earlier_free
        move = next_for(gate, may_have_worked=earlier.may_have_worked, may_be_at_work=is_at_work)
        if move is Next.NEW_BASELINE:
            return self._begin(start, task=None if is_at_work else gate.task)
        if earlier.threads.digest != self.digest:
            raise ContractError(
                f"The thread {earlier.thread!r} has an unfinished run of another contract. "
                "Use that contract, or call forget(thread)."
            )
        if move is not Next.OWN_BUDGET:
            return self._go_on(gate, move, start)
        if forked := hosting.fork(gate, self.contract.steps, **self._arguments(start)):
            forked.set_task(task_with("", start.history.asked))
        return forked or self._begin(start)

    def _go_on(self, gate: Gate, move: Next, start: _Start) -> Gate:
        """A run never goes on with outdated inputs."""
        if start.history.is_resuming:
            return gate
        if move is Next.NEW_BUDGET:
            gate.reopen(inputs=start.inputs)
        elif fingerprint(start.inputs) != fingerprint(hosting.state_of(gate).inputs.value):
            raise ContractError(
                f"The thread's last run ({gate.outcome}) had other inputs, and cannot take new "
                "ones. Answer its review with approve or reject, or call forget(thread)."
            )
        gate.set_task(task_with(gate.task, start.history.asked))
        return gate

    def _begin(self, start: _Start, task: str | None = None) -> Gate:
        """``task`` is that of the accepted work which this turn follows, if that is known."""
        turn, history = start.turn, start.history
        if task is None and turn.thread is not None:
            task = STORE.accepted.get(turn.places[0])
        return self.contract.begin(
            turn.workspace,
            task=task_with(task or "", history.asked),
            fresh=self._fresh,
            continued=task is not None or history.was_accepted,
            **self._arguments(start),
        )

    def _resume(self, journal: Path, start: _Start) -> Gate:
        workspace = start.turn.workspace
        remote = workspace if isinstance(workspace, Remote) else None
        resume = partial(self.contract.resume, journal, on_event=self._on_event, workspace=remote)
        gate = resume()
        is_reopened = not start.history.is_resuming and gate.outcome is not Outcome.NEEDS_REVIEW
        has_inputs = hosting.state_of(gate).inputs.exact or is_reopened
        return gate if has_inputs else resume(inputs=start.inputs)

    def _arguments(self, start: _Start) -> dict[str, Any]:
        return {"inputs": start.inputs, "journal": start.new_journal, "on_event": self._on_event}


def _outcome_in(journal: Path, workspace: Path | Remote | None) -> Outcome | None:
    """None unless the journal holds a run in this workspace."""
    state = hosting.recorded(journal)
    is_here = state.stages and state.begun.workspace == (str(workspace) if workspace else None)
    return state.outcome if is_here else None


def _put(table: dict[Hashable, Any], name: Hashable, value: Any) -> None:
    table.pop(name, None)  # so that the newest stands last
    table[name] = value
    if len(table) > _MOST_NAMES:
        del table[next(iter(table))]
