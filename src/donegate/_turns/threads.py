"""Which gate a turn of an agent gets: a new one, or the one that its thread left unfinished.

This module finds the earlier run. What becomes of it is for ``policy`` to say.
"""

from __future__ import annotations

import re
import uuid
from collections.abc import Callable, Hashable, Sequence
from contextlib import ExitStack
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
from donegate._gate.state import State
from donegate._gate.verdict import Outcome
from donegate._remote.address import Remote
from donegate._turns.index import Index
from donegate._turns.policy import Next, next_for
from donegate._turns.records import Phase
from donegate._turns.thread_messages import task_with

# These belong to the process, since hosts build agents anew for a request.
UNFINISHED: Index[Turn] = Index(most=50_000)  # 10,000 runs, with five names each
_FINISHED: Index[Turn] = Index(most=100)  # a later hook may yet ask for the gate
_ACCEPTED: Index[None] = Index(most=50_000)  # of a thread's accepted run, its task and inputs
_FILING = UNFINISHED.lock("filing")


class BaselineLost(Exception):
    """The framework goes on with an unfinished thread that this process knows nothing of."""


@attrs.frozen(kw_only=True)
class History:
    """What the framework remembers of a conversation."""

    thread: str | None = None
    asked: Sequence[str] = ()  # the user's messages
    results: Sequence[object] = ()  # of tools: that of a question holds its run's mark
    previous: Turn | None = None
    journal: str | None = None  # of the previous turn
    was_accepted: bool = False
    is_unfinished: bool = False
    is_resuming: bool = False  # a paused turn goes on, with what is left of its budget
    is_unnamed: bool = False  # the framework has just made the thread's id up


class Threads:
    """The conversations of one gated agent."""

    def __init__(
        self, contract: Contract, *, fresh: bool, on_event: Callable[[Event], object] | None
    ) -> None:
        self.contract, self.fresh, self.on_event = contract, fresh, on_event
        self.digest = fingerprint(hosting.description_of(contract))
        self.own = uuid.uuid4().hex  # stands for this agent in a name
        self.forgotten: set[str | None] = set()

    def forget(self, thread: str | None) -> None:
        self.forgotten.add(thread)
        starts = (self.own, thread), (self.digest, thread)
        for name in UNFINISHED.names():
            is_its = isinstance(name, tuple) and name[:2] in starts
            if is_its and (turn := UNFINISHED.run_under(name)):
                turn.drop()


def turn_of(run: str) -> Turn | None:
    """The last turn of an unfinished or recent run, by its ``id``."""
    with _FILING:
        return UNFINISHED.run_under(run) or _FINISHED.run_under(run)


class Turn:
    """From a call of the agent to its end. The thread's next turn may get the same gate.

    Making one takes the baseline, or finds it. A failure changes nothing, so a retry gets no new
    baseline.
    """

    gate: Gate

    def __init__(
        self,
        threads: Threads,
        history: History,
        workspace: Path | Remote | None,
        inputs: Any,
        journals: Path | None,
    ) -> None:
        self.threads, self.thread, self.workspace = threads, history.thread, workspace
        self.id = uuid.uuid4().hex  # the same for all the turns of one gate
        self.phase, self.is_accepted = Phase.WORKING, False
        self.may_have_worked = False  # after an acceptance of a claim of its own
        self._names: set[Hashable] = set()
        self._places = self._places_of_a_retry(journals, history.is_unnamed)
        # An agent built anew, with the very same contract, may bring the user's answer.
        self._question = self.thread and (id(threads.contract), self.thread, workspace)
        first = self._first_journal(journals) if journals else None
        with ExitStack() as locks:  # or two turns could take one run, or one journal
            for name in filter(None, [self._question, *self._places, first]):
                locks.enter_context(UNFINISHED.lock(name))
            self._start(history, inputs, first, is_shared=first == journals)

    @property
    def mark(self) -> str:
        """For the result of a question. A conversation without an id has no other way back."""
        return f"[donegate run {self.id}]"

    def file(self, *names: Hashable) -> None:
        with _FILING:
            self._names.update(names)
            for name in names:
                UNFINISHED.write(name, run=self)

    def drop(self) -> None:
        with _FILING:
            for name in self._names:
                if UNFINISHED.run_under(name) is self:
                    UNFINISHED.remove(name)

    def go_back_to_work(self) -> None:
        self.may_have_worked |= self.is_accepted
        self.phase, self.is_accepted = Phase.WORKING, False
        self.file(*self._names)

    def leave(self, phase: Phase, *, is_accepted: bool) -> None:
        """Keep the turn for as long as a later one may need its gate."""
        with _FILING:
            self.phase, self.is_accepted = phase, is_accepted
            self.may_have_worked &= not is_accepted
            if is_accepted or (phase is Phase.IDLE and not self._places):
                self.drop()
                _FINISHED.write(self.id, run=self)
            else:
                self.file(*(place for place in self._places if not UNFINISHED.run_under(place)))
            if phase is Phase.ASKED and self._question:
                self.file(self._question)
        if is_accepted and self.thread is not None:
            _ACCEPTED.write(self._places[0], **_summary(hosting.state_of(self.gate)))

    def _places_of_a_retry(self, journals: Path | None, is_unnamed: bool) -> list[Hashable]:
        """The names under which a later turn looks: this agent's, or any with its contract."""
        thread, workspace = self.thread, self.workspace
        own, digest = self.threads.own, self.threads.digest
        if workspace is None:
            return [] if thread is None else [(own, thread)]
        places: list[Hashable] = [] if thread is None else [(digest, thread, workspace)]
        if thread is not None and not is_unnamed:
            return places
        if journals and journals.suffix == ".jsonl":
            return [*places, (digest, None, workspace, journals)]
        return [*places, (own, None, workspace)]

    def _first_journal(self, journals: Path) -> Path:
        if journals.suffix == ".jsonl":
            return journals
        if self.thread is None:
            return journals / f"{self.id}.jsonl"
        names = [[step.name, *hosting.members_in(step)] for step in self.threads.contract.steps]
        digest = fingerprint([self.thread, str(self.workspace), names])[:12]
        return journals / f"{re.sub(r'[^A-Za-z0-9_-]', '_', self.thread)[:60]}-{digest}.jsonl"

    def _start(self, history: History, inputs: Any, first: Path | None, *, is_shared: bool) -> None:
        """The ``first`` journal ``is_shared`` if any thread may have written it."""
        last, new = self._journals(first, history) if first else (None, None)
        start = _Start(self, history, inputs, new)
        earlier, is_free = self._earlier_turn(history)
        thread = None if self.thread is None else self._places[0]
        if self.thread in self.threads.forgotten:
            self.gate = start.begin({})
            self.threads.forgotten.discard(self.thread)
            _ACCEPTED.remove(thread)
        elif earlier and is_free:
            self.gate = start.after(earlier, is_at_work=False)
        else:
            self.gate = start.from_journals(last, earlier, _ACCEPTED.read(thread), is_shared)
        with _FILING:
            if earlier and is_free:
                earlier.drop()
            if earlier and earlier.gate is self.gate:
                self.id = earlier.id
                self._places += [place for place in earlier._places if place not in self._places]
            self.file(*filter(None, [self.id, self.gate.journal, *self._places]))

    def _journals(self, first: Path, history: History) -> tuple[Path | None, Path]:
        """The thread's last numbered journal, unless another turn writes that, and its next."""
        last, free, number = None, first, 1
        while free.exists():
            number += 1
            last, free = free, first.with_suffix(f".{number}.jsonl")
        busy = (Phase.WORKING,) if history.is_resuming else (Phase.WORKING, Phase.PAUSED)
        holder = UNFINISHED.run_under(last)
        is_taken = holder and (holder.thread != self.thread or holder.phase in busy)
        return None if is_taken else last, free

    def _earlier_turn(self, history: History) -> tuple[Turn | None, bool]:
        """The turn that this one follows, and whether it may have that one's gate, and no copy."""
        earlier = history.previous or self._asker_in(history.results)
        if earlier and (earlier.thread, earlier.workspace) == (self.thread, self.workspace):
            return earlier, True
        filed = map(UNFINISHED.run_under, [self._question, *self._places])
        earlier = next(filter(None, filed), None)
        if not earlier or earlier.thread != self.thread or earlier.phase is Phase.WORKING:
            return earlier, False
        if earlier.phase is Phase.ASKED:
            return earlier, earlier.threads.contract is self.threads.contract
        may_be_resumed = earlier.phase is Phase.PAUSED and self.thread is None
        return earlier, earlier.threads is self.threads and not may_be_resumed

    def _asker_in(self, results: Sequence[object]) -> Turn | None:
        """The turn that brought the answer may have failed. Its retry must still see the calls."""
        marks = re.findall(r"\[donegate run (\w+)\]", "\n".join(map(str, results)))
        turn = turn_of(marks[-1]) if marks else None
        is_open = turn and not turn.is_accepted and turn.threads.digest == self.threads.digest
        return turn if is_open else None


class _Start:
    """The ways to a turn's gate. A new run gets ``journal``."""

    def __init__(self, turn: Turn, history: History, inputs: Any, journal: Path | None) -> None:
        self._threads, self._contract = turn.threads, turn.threads.contract
        self._workspace, self._history, self._inputs = turn.workspace, history, inputs
        self._options = {"inputs": inputs, "journal": journal, "on_event": turn.threads.on_event}

    def begin(self, accepted: dict[str, str]) -> Gate:
        """``accepted`` is the summary of the run that this one follows, if that is known."""
        is_continued = self._history.was_accepted
        if accepted:  # other inputs are another request
            is_continued = accepted["inputs"] == fingerprint(self._inputs)
        return self._contract.begin(
            self._workspace,
            task=task_with(accepted.get("task", ""), self._history.asked),
            fresh=self._threads.fresh,
            continued=is_continued,
            **self._options,
        )

    def after(self, earlier: Turn, *, is_at_work: bool) -> Gate:
        gate = earlier.gate
        move = next_for(gate, may_have_worked=earlier.may_have_worked, may_be_at_work=is_at_work)
        if move is Next.NEW_BASELINE:
            return self.begin({} if is_at_work else _summary(hosting.state_of(gate)))
        if earlier.threads.digest != self._threads.digest:
            raise ContractError(
                f"The thread {earlier.thread!r} has an unfinished run of another contract. "
                "Use that contract, or call forget(thread)."
            )
        if move is not Next.OWN_BUDGET:
            return self._go_on(gate, move)
        if forked := hosting.fork(gate, self._contract.steps, **self._options):
            forked.set_task(task_with("", self._history.asked))
        return forked or self.begin({})

    def from_journals(
        self, last: Path | None, busy: Turn | None, accepted: dict[str, str], is_shared: bool
    ) -> Gate:
        """No gate in memory is free. A journal may hold the run, or ``busy`` its baseline."""
        history, workspace = self._history, self._workspace
        path = Path(history.journal) if history.journal else last
        if path and history.journal and history.is_resuming:
            return self._resume(path)
        state = hosting.recorded(path) if path else State()
        if path and state.stages and state.begun.workspace == (workspace and str(workspace)):
            if state.outcome is not Outcome.ACCEPTED:
                return self._go_on(gate := self._resume(path), next_for(gate))
            if self._is_the_threads_own(state, is_shared):
                accepted = accepted | {"inputs": fingerprint(state.inputs.value)}
        if busy and self._takes_baseline():
            return self.after(busy, is_at_work=True)
        if history.is_unfinished and not (path or history.previous) and self._takes_baseline():
            raise BaselineLost
        return self.begin(accepted)

    def _is_the_threads_own(self, accepted: State, is_shared: bool) -> bool:
        """Another thread's acceptance must not excuse this one from its work."""
        history = self._history
        was_asked = accepted.task and accepted.task in task_with("", history.asked[:-1])
        return history.thread is not None and bool(history.journal or was_asked or not is_shared)

    def _takes_baseline(self) -> bool:
        """Whether a run records anything at its start: files, or a database's rows, say."""
        members = [m for step in self._contract.steps for m in hosting.members_in(step).values()]
        return bool(self._workspace) or any(each.begin for each in members)

    def _go_on(self, gate: Gate, move: Next) -> Gate:
        """A run never goes on with outdated inputs."""
        if self._history.is_resuming:
            return gate
        if move is Next.NEW_BUDGET:
            gate.reopen(inputs=self._inputs)
        elif fingerprint(self._inputs) != fingerprint(hosting.state_of(gate).inputs.value):
            raise ContractError(
                f"The thread's last run ({gate.outcome}) had other inputs, and cannot take new "
                "ones. Answer its review with approve or reject, or call forget(thread)."
            )
        gate.set_task(task_with(gate.task, self._history.asked))
        return gate

    def _resume(self, journal: Path) -> Gate:
        remote = self._workspace if isinstance(self._workspace, Remote) else None
        on_event = self._threads.on_event
        resume = partial(self._contract.resume, journal, on_event=on_event, workspace=remote)
        gate = resume()
        is_reopened = not self._history.is_resuming and gate.outcome is not Outcome.NEEDS_REVIEW
        has_inputs = hosting.state_of(gate).inputs.exact or is_reopened
        return gate if has_inputs else resume(inputs=self._inputs)


def _summary(accepted: State) -> dict[str, str]:
    return {"task": accepted.task, "inputs": fingerprint(accepted.inputs.value)}
