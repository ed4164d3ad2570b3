"""One run of an agent under a gate: what all the adapters do alike."""

from __future__ import annotations

import json
from collections.abc import Collection
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import attrs

from donegate._common.errors import ContractError
from donegate._common.serial import fingerprint
from donegate._exec.control import twin
from donegate._gate import hosting
from donegate._gate.verdict import Kind, NotDone, Outcome, Refusal, Verdict
from donegate._remote.address import Remote
from donegate._turns.records import Phase
from donegate._turns.thread_messages import signed
from donegate._turns.threads import BaselineLost, History, Turn
from donegate.integrations._adapter import Adapter, not_done
from donegate.integrations._options import Report, RunInfo
from donegate.integrations.tools import dispatch

_OVER = (Outcome.GAVE_UP, Outcome.EXHAUSTED, Outcome.UNVERIFIED)
_AFTER_BLOCKED = "Mend that call, or do without it. If you cannot, give up and say why."
_BASELINE_LOST = (
    "The thread {!r} has an unfinished run whose baseline is not in this process. Pass journal= "
    "so that baselines outlast a process, or call forget(thread) to take the files as they are now."
)


class Session(Turn, AbstractContextManager[Any]):
    """A turn, and what the agent does in it. ``about`` is the rest of its ``RunInfo``.

    As a context manager, it is abandoned if the block is left before it has ended.
    """

    def __init__(self, adapter: Adapter, history: History, **about: Any) -> None:
        task = history.asked[-1] if history.asked else ""
        run = RunInfo(thread=history.thread, task=task, **about)
        given = map(adapter.options.get, ("workspace", "inputs", "journal"))
        place, inputs, journals = (value(run) if callable(value) else value for value in given)
        workspace = place if isinstance(place, Remote) else _as_path(place, "workspace")
        self.adapter = adapter
        self.report: Report | None = None
        self.question: str | None = None  # for the user; it ends the turn
        self.running: dict[object, tuple[str, Any]] = {}  # by id, each call's tool and arguments
        self.said: list[str] = []  # the gate's texts that stood for a tool's result
        self.is_answered_by_tool = False  # and the model's closing words would not pass
        self._is_about_to_ask = self._is_watching = False
        self._claimed: tuple[Any, ...] = ()  # the last claim's answer and its fingerprint
        self._handed_in: tuple[Any, ...] = ()  # the answer that was accepted in a tool call
        try:
            super().__init__(adapter, history, workspace, inputs, _as_path(journals, "journal"))
        except BaselineLost:
            why = _BASELINE_LOST.format(run.thread)
            raise not_done(never_began(adapter, run.thread, "baseline_lost", why)) from None
        self._earlier = self.gate.verdict

    def __exit__(self, *_: object) -> None:
        self.abandon()

    def go_back_to_work(self) -> None:
        """After a pause, or when a later hook or prompt sends an agent on that had ended."""
        self.report = self.question = None
        self._earlier, self._claimed, self._is_watching = self.gate.verdict, (), False
        super().go_back_to_work()

    @property
    def is_over(self) -> bool:
        """Whether the agent must stop, without success. A review asked for earlier stops nobody."""
        outcome = self.gate.outcome
        is_for_review = outcome is Outcome.NEEDS_REVIEW and self.gate.verdict is not self._earlier
        return is_for_review or outcome in _OVER or self.question is not None

    @property
    def last_words(self) -> str:
        """What the user is told of a turn that is over."""
        return str(Report(verdict=self._ending(""), question=self.question))

    def output(self, own: Any) -> Any:
        """What the caller of an ended turn gets, in the place of the agent's ``own`` output."""
        assert self.report is not None
        if not self.report:
            return self.question or self.report
        is_the_gates = self.is_answered_by_tool or self.adapter.answer_type is not None
        return self.report.answer if is_the_gates else own

    def briefing(self) -> str:
        """What the model must know before it starts: a workflow's open step."""
        return signed(self.gate.status().text) if self.adapter.is_workflow else ""

    def before_reply(self, *, sees_all_calls: bool) -> None:
        """Say whether the next reply can act only through calls that the adapter sees."""
        # Each watch_calls makes the gate forget its passes, as it must before an unseen action.
        if sees_all_calls != self._is_watching:
            self.gate.watch_calls()
        self._is_watching = self._is_watching or sees_all_calls

    def foresee(self, tools: Collection[str]) -> None:
        """Hear which tools a reply calls. Beside a question, none may run before the answer."""
        self._is_about_to_ask = "ask_user" in tools and "ask_user" in self.adapter.needed

    def blocked(self, tool: str, arguments: Any, id: object = None) -> str | None:
        """Ask about a call of the agent's own tool. Gives the model's text if it must not run.

        A call with an ``id`` is ``running`` until the adapter hears of its end and takes it out.
        """
        if self._is_about_to_ask or self.question:
            return self._say(f"{tool} was not run: wait for the user's answer.")
        verdict = self.gate.authorize(tool, arguments)
        if self.is_over:
            return self._say(f"{tool} was not run. {self._ending('').feedback}")
        if verdict and id:
            self.running[id] = tool, arguments
        if not self.adapter.is_workflow:  # the gate's advice names claim_done, which is not offered
            verdict = attrs.evolve(verdict, guidance=_AFTER_BLOCKED)
        return None if verdict else self._say(verdict.feedback)

    def call(self, tool: str, arguments: Any) -> str:
        """Carry out a call of one of the gate's tools."""
        result = dispatch(self.gate, tool, arguments, **self.adapter.claim_options)
        if result.question:
            self.question = result.question
            return self._say(f"{result.text} {self.mark}")
        if tool in ("complete_step", "claim_done") and result and self.gate.outcome == "accepted":
            self._handed_in, self.may_have_worked = (hosting.answer_of(self.gate),), True
        return self._say(result.text)

    def claim(self, answer: Any, *, is_step: bool = False) -> str | None:
        """Claim the agent's final answer. Gives the text to send it back with, or None to end.

        ``is_step`` offers the answer for a workflow's open step, whichever that is.
        """
        if self.is_over:
            return None
        gate, how = self.gate, self.adapter.claim_options
        # Text after an accepted last step need not repeat that step's answer.
        follows_step = self._handed_in and isinstance(answer, str) and gate.outcome == "accepted"
        is_closing = bool(follows_step) and not gate.check(answer, **how)
        claim = gate.complete_step if is_step else gate.claim_done
        verdict = claim(self._handed_in[0] if is_closing else answer, **how)
        self._claimed = answer, fingerprint(answer)
        self._handed_in, self.is_answered_by_tool = (), is_closing
        self.may_have_worked = verdict.outcome is Outcome.ACCEPTED
        return signed(verdict.feedback) if verdict.outcome is Outcome.OPEN else None

    acall = twin(call)
    aclaim = twin(claim)

    def finish(self, result: Any = None) -> Report:
        """End on the gate's word."""
        if self.is_over:
            return self.stop("", result)
        try:
            answer = self.gate.ensure_done()
        except NotDone as error:
            return self._end(error.verdict, result)
        assert self.gate.verdict is not None
        return self._end(self.gate.verdict, result, answer)

    def finish_with(self, answer: Any, why: str, result: Any = None) -> Report:
        """End where the agent cannot be sent back. A hook may have replaced the judged answer."""
        if not self._has_claimed(answer):
            self.claim(answer)
        return self.stop(why, result) if self.gate.outcome == "open" else self.finish(result)

    def stop(self, why: str, result: Any = None) -> Report:
        """End a run that was cut short. It judges nothing, so it is safe during a cancellation."""
        while self.running and not self.is_over:
            _, call = self.running.popitem()
            self.gate.record_call(*call, result=hosting.NO_ANSWER, error=hosting.NO_ANSWER)
        return self._end(self._ending(why), result)

    def abandon(self, why: str = "It failed, or its caller left.") -> None:
        """``stop``, unless the session has already ended."""
        if self.report is None:
            self.stop(why)

    def pause(self, result: Any = None) -> Report:
        """End for now: the framework waits for its caller, and will be resumed."""
        why = "The agent is paused: a tool call waits for the caller."
        return self._end(self._verdict(Outcome.OPEN, "paused", why), result)

    def _say(self, text: str) -> str:
        self.said.append(text)
        return text

    def _has_claimed(self, answer: Any) -> bool:
        if not self._claimed:
            return False
        old, as_judged = self._claimed
        is_same = answer is old or (type(answer) is type(old) and type(old) in (str, dict))
        return is_same and fingerprint(answer) == as_judged

    def _ending(self, why: str) -> Verdict:
        """The verdict on a turn that ends with no acceptance, and what was last wrong with it."""
        last = self.gate.verdict
        if self.question:
            return self._verdict(Outcome.OPEN, "paused", "The agent waits for the user's answer.")
        if self.is_over and last is not None:
            return last
        earlier = () if last is None or last.outcome is Outcome.GAVE_UP else last.refusals
        why = f"The agent stopped without an accepted answer. {why}"
        return self._verdict(Outcome.UNVERIFIED, "stopped_early", why, *earlier)

    def _verdict(self, outcome: Outcome, code: str, why: str, *earlier: Refusal) -> Verdict:
        return Verdict(
            accepted=False,
            outcome=outcome,
            step=self.gate.status().step,
            refusals=(Refusal(code, why, kind=Kind.UNVERIFIED, verifier="gate"), *earlier),
            claims_left=self.gate.claims_left,
            run_id=self.gate.run_id,
        )

    def _end(self, verdict: Verdict, result: Any, answer: Any = None) -> Report:
        self.report = Report(
            verdict=verdict,
            journal=self.gate.journal,
            thread=self.thread,
            answer=answer,
            question=self.question,
            gate=self.gate,
            result=result,
        )
        phase = Phase.PAUSED if "paused" in verdict.codes else Phase.IDLE
        self.leave(Phase.ASKED if self.question else phase, is_accepted=self.report.accepted)
        return self.adapter.call_on_end(self.report)


def asking_for(schema: dict[str, Any] | None) -> str:
    """What tells a model an answer's shape, where its framework has no structured output."""
    return f"Give your final answer as JSON that fits {json.dumps(schema)}" if schema else ""


def never_began(adapter: Adapter, thread: str | None, code: str, why: str) -> Report:
    """The report on a turn that has no gate."""
    step = adapter.contract.steps[0].name
    refusals = (Refusal(code, why, kind=Kind.UNVERIFIED, verifier="gate"),)
    verdict = Verdict(accepted=False, outcome=Outcome.UNVERIFIED, step=step, refusals=refusals)
    return adapter.call_on_end(Report(verdict=verdict, thread=thread))


def _as_path(value: Any, option: str) -> Path | None:
    try:
        return None if value is None else Path(value).expanduser().resolve()
    except TypeError:
        raise ContractError(f"The {option} function must give a path, not {value!r}") from None
