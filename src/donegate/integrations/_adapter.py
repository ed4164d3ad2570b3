"""Which gate a run of an agent gets: a new one, or the one that its thread left unfinished.

This module finds the earlier run. What becomes of it is for ``conversation`` to say.
"""

from __future__ import annotations

import threading
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import attrs

from donegate._common.errors import ContractError
from donegate._common.serial import fingerprint
from donegate._exec.control import twin
from donegate._gate.contract import Contract, StepContract
from donegate._gate.gate import Gate
from donegate._gate.telemetry import log_crash
from donegate._gate.verdict import Outcome
from donegate._remote.address import Remote
from donegate._turns import conversation
from donegate.integrations import _journals as journals
from donegate.integrations._baselines import UNACCEPTED
from donegate.integrations._options import Options, Report, RunInfo, check_options
from donegate.integrations._session import Session, baseline_lost, not_done
from donegate.integrations.tools import definitions

_LOCK = threading.Lock()


@attrs.define(eq=False)
class _Start:
    """The options' values for one run, and what it goes on with, as they are found."""

    run: RunInfo
    workspace: Path | Remote | None = None
    inputs: Any = None
    journal: Path | None = None
    is_forgotten: bool = False
    retry_keys: list[Hashable] = attrs.Factory(list)
    earlier: Session | None = None
    gate: Gate | None = None


class Adapter:
    """One adapter's contract and options, and the runs that it has not seen accepted."""

    def __init__(self, contract: Contract, options: Options) -> None:
        check_options(options)
        self.tools = definitions(contract)
        self.is_workflow = not isinstance(contract, StepContract)
        if not options.get("tools"):
            needed = ("complete_step", "status", "claim_done")
            self.tools = [tool for tool in self.tools if tool["name"] in needed]
        if not self.is_workflow:  # the final answer is the claim; only a step's status asks for one
            self.tools = [tool for tool in self.tools if tool["name"] != "claim_done"]
        self.tool_names = {tool["name"] for tool in self.tools}
        self.contract = contract
        self.options = options
        self.claim_options: dict[str, Any] = {
            k: value for k, value in options.items() if k in ("fresh", "timeout")
        }
        last = contract.steps[-1]
        self.answer_schema = last.answer_schema if last.answer and not self.is_workflow else None
        self._unfinished: dict[tuple[str | None, Path | Remote | None], Session] = {}
        self._forgotten: set[str | None] = set()
        self._takes_baselines = any(
            hasattr(v, "begin") for s in contract.steps for v in s.verifiers
        )
        self._digest = fingerprint([[s._described() for s in contract.steps], contract._options()])

    def open(self, run: RunInfo, **how: Any) -> Session:
        """Start a session. ``how`` is as for ``_find``."""
        with self._starting(run) as start:
            self._find(start, **how)
            gate = start.gate or self.contract.begin(
                start.workspace, fresh=self.options.get("fresh", False), **self._arguments(start)
            )
            return self.track(Session(self, gate, run.thread, start.retry_keys))

    aopen = twin(open)

    def resume(self, paused: Session) -> Session:
        """Go on with exactly this run, and its budget."""
        self.withhold(paused)
        return self.track(Session(self, paused.gate, paused.thread, paused.retry_keys))

    def track(self, session: Session) -> Session:
        """Count a session as at work, and hold its baseline until it is accepted."""
        session.report = None
        journals.use(session.gate.journal, session)
        for place in session.retry_keys if conversation.has_baseline(session.gate) else ():
            UNACCEPTED.put(place, session)
        return session

    def release(self, session: Session) -> None:
        """Keep an ended session if the thread's next run needs its gate."""
        gate = session.gate
        is_needed = session.thread is not None and conversation.has_something_to_lose(gate)
        if session.report:
            UNACCEPTED.drop(lambda _, held: held.gate is gate)
        if not session.report and (gate.workspace or is_needed):
            self.keep(session)
        else:
            self.withhold(session)
            journals.leave(session)

    def withhold(self, session: Session) -> None:
        """Keep an ended session's gate from every run but the one that names it as previous."""
        with _LOCK:
            if self._unfinished.get(session.key) is session:
                del self._unfinished[session.key]

    def forget(self, thread: str | None = None) -> None:
        thread = None if thread is None else str(thread)
        with _LOCK:
            self._forgotten.add(thread)
            for key in [key for key in self._unfinished if key[0] == thread]:
                del self._unfinished[key]
        UNACCEPTED.drop(
            lambda place, held: (
                place[0] in (self, self._digest) and thread in (place[1], held.thread)
            )
        )

    def call_on_end(self, report: Report) -> None:
        if on_end := self.options.get("on_end"):
            try:
                on_end(report)
            except Exception as error:  # an observer has no say in the run
                log_crash("on_end", error, report.verdict.run_id, report.answer)

    def raise_unless_done(self, report: Report) -> Report:
        """Raise for a run that is not done, unless the caller chose to get the report."""
        if not report and self.options.get("on_not_done") != "return":
            raise not_done(report)
        return report

    def require_unused_names(self, names: Iterable[str]) -> None:
        if taken := sorted(self.tool_names.intersection(names)):
            raise ContractError(
                f"The agent has a tool named {taken[0]!r}, and so has the gate: rename the agent's"
            )

    @contextmanager
    def _starting(self, run: RunInfo) -> Iterator[_Start]:
        """A start that fails changes nothing, or a second try would get a new baseline."""
        start = _Start(run)
        try:
            yield start
        except BaseException:
            if start.earlier:
                start.earlier.adapter.keep(start.earlier)
            if start.is_forgotten:
                self._forgotten.add(run.thread)
            raise
        finally:
            journals.leave(start)

    def keep(self, session: Session) -> None:
        """Offer a session's gate to the next run of its thread and workspace."""
        with _LOCK:
            self._unfinished.setdefault(session.key, session)

    def _find(
        self,
        start: _Start,
        *,
        previous: Session | None = None,
        journal: str | None = None,
        is_unfinished: bool = False,
        is_resuming: bool = False,
        is_unnamed: bool = False,
    ) -> None:
        """Look for the run to go on with: in memory, then in the journals.

        An adapter passes what its framework remembers: the ``previous`` session, its ``journal``,
        or only that the thread ``is_unfinished``. A run that ``is_resuming`` keeps its budget.
        One that ``is_unnamed`` has a thread id that the framework has just made up.
        """
        run = start.run
        given, start.inputs = self._value("workspace", run), self._value("inputs", run)
        start.workspace = given if isinstance(given, Remote) else _as_path(given, "workspace")
        self._take_earlier(start, previous)
        last, place = None, _as_path(self._value("journal", run), "journal")
        start.retry_keys = self._retry_keys(start, place, is_unnamed)
        if place:
            first = journals.first_of(place, self.contract, run.thread, start.workspace)
            last, start.journal = journals.reserve(
                first,
                start,
                lambda holder: _has_finished_with_journal(holder, run.thread, is_resuming),
            )
        if start.is_forgotten:
            return
        path = Path(journal) if journal else last
        if start.earlier:
            start.gate = None if start.earlier.is_settled() else self._same_contract(start.earlier)
        elif path and (
            (journal and is_resuming) or conversation.is_left_open(path, start.workspace)
        ):
            start.gate = self._resume(path, start, is_resuming)
        elif origin := self._unaccepted_earlier(start):
            start.gate = conversation.fork(
                origin.gate, self.contract.steps, **self._arguments(start)
            )
            return
        elif (
            is_unfinished and (start.workspace or self._takes_baselines) and not (path or previous)
        ):
            verdict = baseline_lost(run.thread, self.contract.steps[0].name)
            self.call_on_end(report := Report(verdict=verdict, thread=run.thread))
            raise not_done(report)
        if start.gate and not is_resuming:
            conversation.go_on(start.gate, start.inputs)

    def _retry_keys(self, start: _Start, journal: Path | None, is_unnamed: bool) -> list[Hashable]:
        """What makes a later run a retry of this one: for this adapter, or any of its contract."""
        thread, workspace = start.run.thread, start.workspace
        if workspace is None:
            return [] if thread is None or is_unnamed else [(self, thread)]
        retry_keys: list[Hashable] = [] if thread is None else [(self._digest, thread, workspace)]
        if thread is None or is_unnamed:
            is_file = journal is not None and journal.suffix == ".jsonl"
            retry_keys.append(
                (self._digest, None, workspace, journal) if is_file else (self, None, workspace)
            )
        return retry_keys

    def _unaccepted_earlier(self, start: _Start) -> Session | None:
        """A run in the same place that is not accepted, and whose gate is not to be had."""
        held = filter(None, map(UNACCEPTED.get, start.retry_keys))
        return next((session for session in held if not session.is_settled()), None)

    def _take_earlier(self, start: _Start, previous: Session | None) -> None:
        thread = start.run.thread
        with _LOCK:
            start.is_forgotten = thread in self._forgotten
            self._forgotten.discard(thread)
            if not (previous and previous.key == (thread, start.workspace)):
                previous = self._unfinished.pop((thread, start.workspace), None)
        if previous:
            previous.adapter.withhold(previous)
            start.earlier = None if start.is_forgotten else previous

    def _resume(self, journal: Path, start: _Start, is_resuming: bool) -> Gate:
        remote = start.workspace if isinstance(start.workspace, Remote) else None
        on_event = self.options.get("on_event")
        resume = partial(self.contract.resume, journal, on_event=on_event, workspace=remote)
        gate = resume()
        is_reopened = not is_resuming and gate.outcome is not Outcome.NEEDS_REVIEW
        return gate if gate._state.inputs.exact or is_reopened else resume(inputs=start.inputs)

    def _same_contract(self, earlier: Session) -> Gate:
        old, new = ([s._described() for s in t.contract.steps] for t in (earlier.adapter, self))
        if old != new:
            raise ContractError(
                f"The thread {earlier.thread!r} has an unfinished run of another contract. "
                "Use that contract, or call forget(thread)."
            )
        return earlier.gate

    def _arguments(self, start: _Start) -> dict[str, Any]:
        on_event = self.options.get("on_event")
        return {"inputs": start.inputs, "journal": start.journal, "on_event": on_event}

    def _value(self, option: str, run: RunInfo) -> Any:
        value = self.options.get(option)
        return value(run) if callable(value) else value


def _as_path(value: Any, option: str) -> Path | None:
    try:
        return None if value is None else Path(value).expanduser().resolve()
    except TypeError:
        raise ContractError(f"The {option} function must give a path, not {value!r}") from None


def _has_finished_with_journal(holder: object, thread: str | None, is_resuming: bool) -> bool:
    """Whether a journal's user is this thread's ended run. A paused one waits to be resumed."""
    if not isinstance(holder, Session) or holder.report is None or holder.thread != thread:
        return False
    return is_resuming or holder.report.outcome is not Outcome.OPEN
