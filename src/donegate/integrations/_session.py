"""One run of an agent under a gate: what all the adapters do alike."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Hashable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any, Protocol

from donegate._common.serial import fingerprint
from donegate._exec.control import twin
from donegate._gate.contract import Contract
from donegate._gate.gate import Gate
from donegate._gate.verdict import Kind, NotDone, Outcome, Refusal, Verdict
from donegate._remote.address import Remote
from donegate._turns import conversation
from donegate.integrations._options import Report
from donegate.integrations.tools import dispatch

_OVER = (Outcome.GAVE_UP, Outcome.EXHAUSTED, Outcome.UNVERIFIED)


class SessionOwner(Protocol):
    """What a session, and those who hold it, need of the ``Adapter`` that opened it."""

    contract: Contract
    is_workflow: bool
    tools: list[dict[str, Any]]
    tool_names: set[str]
    claim_options: dict[str, Any]  # the options of each check and claim
    answer_schema: dict[str, Any] | None  # of a plain contract's answer type

    def track(self, session: Session) -> Session: ...
    def release(self, session: Session) -> None: ...
    def keep(self, session: Session) -> None: ...
    def withhold(self, session: Session) -> None: ...
    def call_on_end(self, report: Report) -> None: ...
    def raise_unless_done(self, report: Report) -> Report: ...
    def require_unused_names(self, names: Iterable[str]) -> None: ...


class Session:
    """Lasts from a call of the agent to its end. A thread's next session may get the same gate."""

    def __init__(
        self,
        adapter: SessionOwner,
        gate: Gate,
        thread: str | None,
        retry_keys: Sequence[Hashable] = (),
    ) -> None:
        self.adapter = adapter
        self.gate = gate
        self.thread = thread
        self.retry_keys = retry_keys  # where a later run would be a retry of this one
        self.report: Report | None = None
        self._earlier = gate.verdict
        self._claimed: tuple[Any, ...] = ()  # the last claim's answer and its fingerprint
        self._handed_in: tuple[Any, ...] = ()  # the answer that was accepted in a tool call
        self._was_accepted = False  # on a claim of this session's
        self.is_answered_by_tool = False  # and the model's closing words would not pass

    @property
    def gives_output(self) -> bool:
        """Whether the gate's answer, and not what the model last said, is the agent's output."""
        return self.is_answered_by_tool or self.adapter.contract.steps[-1].answer is not None

    @property
    def key(self) -> tuple[str | None, Path | Remote | None]:
        """The conversation, and the workspace as it was given: not a remote one's local mirror."""
        workspace = self.gate._run.workspace
        return self.thread, workspace.place if workspace else None

    @property
    def is_over(self) -> bool:
        """Whether the agent must stop, without success. A review asked for earlier stops nobody."""
        outcome = self.gate.outcome
        if outcome is Outcome.NEEDS_REVIEW:
            return self.gate.verdict is not self._earlier
        return outcome in _OVER

    def is_settled(self) -> bool:
        """Whether the run is accepted after all, so that the thread's next is a new one.

        A reviewer or another process may have accepted it. If this session's own claim did, the
        agent may have worked on since.
        """
        may_have_worked = self._was_accepted and not self.report
        return conversation.is_settled(self.gate, may_have_worked=may_have_worked)

    @property
    def last_feedback(self) -> str:
        return self.gate.verdict.feedback if self.gate.verdict is not None else ""

    def briefing(self) -> str:
        """What the model must know before it starts: a workflow's open step."""
        return dispatch(self.gate, "status").text if self.adapter.is_workflow else ""

    def blocked(self, tool: str, arguments: Any) -> str | None:
        """Record a call of any tool. Gives the text for the model if it must not be executed."""
        if tool in self.adapter.tool_names:
            return None
        verdict = self.gate.authorize(tool, arguments)
        if self.is_over:
            return f"{tool} was not run. {self.last_feedback}"
        return None if verdict else verdict.feedback

    @contextmanager
    def recording_failure(self, tool: str, *, signals: tuple[type, ...] = ()) -> Iterator[None]:
        """Record a tool's failure. ``signals`` are the framework's exceptions that are none."""
        try:
            yield
        except Exception as error:
            if not isinstance(error, signals):
                self.gate.record_tool_failure(tool, error)
            raise

    @asynccontextmanager
    async def arecording_failure(
        self, tool: str, *, signals: tuple[type, ...] = ()
    ) -> AsyncIterator[None]:
        try:
            yield
        except Exception as error:
            if not isinstance(error, signals):
                await self.gate.arecord_tool_failure(tool, error)
            raise

    def call(self, tool: str, arguments: Any) -> str:
        result = dispatch(self.gate, tool, arguments, **self.adapter.claim_options)
        if tool in ("complete_step", "claim_done") and result and self.gate.outcome == "accepted":
            self._handed_in, self._was_accepted = (self.gate._answer,), True
        return result.text

    def claim(self, answer: Any, *, is_step: bool = False) -> str | None:
        """Claim the agent's final answer. Gives the text to send it back with, or None to end.

        ``is_step`` offers the answer for a workflow's open step, whichever that is.
        """
        if self.is_over:
            return None
        how = self.adapter.claim_options
        is_closing = self._may_be_closing(answer) and not self.gate.check(answer, **how)
        claim = self.gate.complete_step if is_step else self.gate.claim_done
        verdict = claim(self._handed_in[0] if is_closing else answer, **how)
        self._claimed = answer, fingerprint(answer)
        self._handed_in, self.is_answered_by_tool = (), is_closing
        self._was_accepted = verdict.outcome is Outcome.ACCEPTED
        return verdict.feedback if verdict.outcome is Outcome.OPEN else None

    acall = twin(call)
    aclaim = twin(claim)

    def has_claimed(self, answer: Any) -> bool:
        """Whether this is the answer that was last judged: no hook has replaced or edited it."""
        if not self._claimed:
            return False
        old, as_judged = self._claimed
        is_same = answer is old or type(answer) is type(old) is str
        return is_same and fingerprint(answer) == as_judged

    def finish(self, result: Any = None) -> Report:
        """End on the gate's word."""
        try:
            answer = self.gate.ensure_done()
        except NotDone as error:
            return self._end(error.verdict, result)
        assert self.gate.verdict is not None
        return self._end(self.gate.verdict, result, answer)

    def stop(self, why: str, result: Any = None) -> Report:
        """End a run that was cut short. It never waits, so it is safe during a cancellation."""
        if self.is_over and self.gate.verdict is not None:
            return self._end(self.gate.verdict, result)
        return self._end(stopped_early(why, self.gate.status().step, self.gate), result)

    def abandon(self, why: str = "It failed, or its caller left.") -> None:
        """``stop``, unless the session has already ended."""
        if self.report is None:
            self.stop(why)

    def pause(self, result: Any = None) -> Report:
        """End for now: the framework waits for its caller, and will be resumed."""
        message = "The agent is paused: a tool call waits for the caller."
        verdict = Verdict(
            accepted=False,
            outcome=Outcome.OPEN,
            step=self.gate.status().step,
            refusals=(Refusal("paused", message, kind=Kind.UNVERIFIED, verifier="gate"),),
            claims_left=self.gate.claims_left,
            run_id=self.gate.run_id,
        )
        return self._end(verdict, result)

    def _may_be_closing(self, answer: Any) -> bool:
        """Text after an accepted last step need not repeat that step's answer."""
        return bool(self._handed_in) and isinstance(answer, str) and self.gate.outcome == "accepted"

    def _end(self, verdict: Verdict, result: Any, answer: Any = None) -> Report:
        self.report = Report(
            verdict=verdict,
            journal=self.gate.journal,
            thread=self.thread,
            answer=answer,
            gate=self.gate,
            result=result,
        )
        self.adapter.release(self)
        self.adapter.call_on_end(self.report)
        return self.report


def asking_for(schema: dict[str, Any] | None) -> str:
    """What tells a model an answer's shape, where its framework has no structured output."""
    return f"Give your final answer as JSON that fits {json.dumps(schema)}" if schema else ""


def stopped_early(why: str, step: str, gate: Gate | None = None) -> Verdict:
    """The verdict on a run that the framework ended, with what was last wrong with its work."""
    message = f"The agent stopped without an accepted answer. {why}"
    refusal = Refusal("stopped_early", message, kind=Kind.UNVERIFIED, verifier="gate")
    last = gate.verdict if gate else None
    return Verdict(
        accepted=False,
        outcome=Outcome.UNVERIFIED,
        step=step,
        refusals=(refusal, *(last.refusals if last is not None else ())),
        claims_left=gate.claims_left if gate else 0,
        run_id=gate.run_id if gate else "",
    )


def baseline_lost(thread: str | None, step: str) -> Verdict:
    """The verdict on a thread that goes on in a process that never saw its baseline."""
    refusal = Refusal(
        "baseline_lost",
        f"The thread {thread!r} has an unfinished run whose baseline is not in this process.",
        "Pass journal= so that baselines outlast a process, or call forget(thread) to take the "
        "files as they are now.",
        kind=Kind.UNVERIFIED,
        verifier="gate",
    )
    return Verdict(
        accepted=False, outcome=Outcome.UNVERIFIED, step=step, refusals=(refusal,), claims_left=0
    )


def not_done(report: Report) -> NotDone:
    """The exception for a report, which it carries as ``report``."""
    return NotDone(report.outcome, report.verdict, report=report, journal=report.journal)
