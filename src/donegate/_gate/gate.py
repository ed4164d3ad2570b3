"""The gate: the one place where a run's outcome is decided."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Literal

import attrs

from donegate._common.arguments import as_flag
from donegate._common.errors import CannotVerify, ContractError, DoneGateError, JournalError
from donegate._common.serial import Payload, fingerprint, is_opaque, snapshot
from donegate._common.text import count, listing, scrub
from donegate._exec.control import Control, OutOfTime, twin
from donegate._gate import answers, events, telemetry
from donegate._gate import refusals as refuse
from donegate._gate.answer_type import AnswerT
from donegate._gate.judge import Judgement, judge, out_of_time
from donegate._gate.limits import excerpt, require_recordable, require_task, too_large
from donegate._gate.log import WouldBlock
from donegate._gate.state import State
from donegate._gate.status import Status, status_of
from donegate._gate.verdict import Kind, NotDone, Outcome, Refusal, Verdict

if TYPE_CHECKING:
    from donegate._gate.run import Run
    from donegate._gate.step import Step
    from donegate._gate.view import RunView

_OVER = (Outcome.GAVE_UP, Outcome.EXHAUSTED, Outcome.UNVERIFIED)
_SAME: Any = object()
_RESUME = "The work is not done. Resume the run to go on with it."
_Call = Literal["check", "complete_step", "claim_done"]


class Gate(Generic[AnswerT]):
    """One run of a contract. Get one from ``contract.begin`` or ``contract.resume``.

    Threads and processes may share a run: their checks and claims take turns.
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        self._log = run.log
        self._state = run.log.state
        # With watch_calls: the count of actions at which checks passed, and those passes.
        self._current: tuple[int, set[events.Ran]] | None = None

    def __repr__(self) -> str:
        return f"<Gate step={self._step.name!r} outcome={self._state.outcome.value!r}>"

    @property
    def outcome(self) -> Outcome:
        """Where the run stands. Only ``accepted`` means done."""
        return self._now().outcome

    @property
    def needs_work(self) -> bool:
        """Whether it is the agent's turn: the run is open, and waits for no operator."""
        state = self._now()
        return state.outcome is Outcome.OPEN and not state.held_up

    @property
    def run_id(self) -> str:
        """The same in every process, and in the run's events, verdicts, log records and spans."""
        return self._log.run_id

    @property
    def verdict(self) -> Verdict | None:
        """The verdict of the last claim, review or giving up; None before the first."""
        return self._now().verdict

    @property
    def claims_left(self) -> int:
        self._log.refresh()
        return self._left

    @property
    def inputs(self) -> Any:
        """This run's data, so that a process which resumes it can go on with the task."""
        self._log.refresh()
        return snapshot(self._run.inputs.value)

    @property
    def task(self) -> str:
        """What the agent was asked."""
        return self._log.refresh().task

    @property
    def workspace(self) -> Path | None:
        return self._run.workspace.root if self._run.workspace else None

    @property
    def journal(self) -> Path | None:
        return self._log.journal.path if self._log.journal else None

    def status(self) -> Status:
        """Where the run is, and what to do next."""
        return status_of(self._run.steps, self._now())

    def check(
        self, answer: Any = None, *, fresh: bool = False, timeout: float | None = None
    ) -> Verdict:
        """Judge the work now. This spends no claim and ends nothing.

        ``fresh`` reads every file again, and runs commands even if they passed on this content.
        After ``timeout`` seconds the verdict is an unverified refusal.
        """
        return self._attempt(answer, "check", fresh, timeout)

    def complete_step(
        self, answer: Any = None, *, fresh: bool = False, timeout: float | None = None
    ) -> Verdict:
        """Finish the open step and open the next; on the last, ``claim_done``.

        The verdict on a finished step is accepted, and its ``outcome`` is still ``open``.
        """
        return self._attempt(answer, "complete_step", fresh, timeout)

    def claim_done(
        self, answer: Any = None, *, fresh: bool = False, timeout: float | None = None
    ) -> Verdict:
        """Claim that the work is done. A refusal spends one claim. Arguments as for ``check``."""
        return self._attempt(answer, "claim_done", fresh, timeout)

    def set_task(self, task: str) -> None:
        """Say all that the agent has been asked by now. For the host; never an agent's tool."""
        require_task(task)
        with self._aside():
            if (text := scrub(task)) != self._state.task:
                self._log.record(events.Tasked(text))

    def watch_calls(self) -> None:
        """Promise that in this turn the agent acts only through calls that the gate is told of.

        A check's passing run then serves a claim that follows it with no call between.
        """
        self._current = self._state.actions, set()

    def authorize(self, tool: str, arguments: Any = None) -> Verdict:
        """Record a tool call before it runs. Truthy if it may run. This spends no claim."""
        from donegate._gate import tools  # many runs have no calls

        name, kept = tools.tool_name(tool), tools.recorded(arguments)
        objections = [] if self._now().outcome in _OVER else self._run.objections(tool, arguments)
        with self._aside():
            state, step, found = self._state, self._step, []
            if state.outcome in _OVER:
                found = [self._why_over()]
            elif not tools.allows(step, tool):
                found = [tools.not_allowed(tool, self._run.steps[state.step :])]
            found += objections
            blocked = bool(objections or (found and step.block_tools))
            why = excerpt(" ".join(refusal.message for refusal in found))
            self._log.record(events.ToolCalled(step.name, name, kept, not found, blocked, why))
            if blocked:
                # A plain loop has no claim_done to be pointed to.
                is_plain = objections and len(self._run.steps) == 1
                guidance = "The call was not run." if is_plain else self._still()
                return self._verdict(state.outcome, found, guidance=guidance)
            notes = []
            if found:
                notes.append(f"Recorded: {name} is not allowed now, in the step {step.name!r}.")
            return self._verdict(state.outcome, [], notes, guidance=f"{name} may run.")

    def record_call(
        self,
        tool: str,
        arguments: Any = None,
        *,
        result: Any = None,
        error: object = None,
        ok: bool | None = None,
        id: str = "",
    ) -> None:
        """Record a tool call that has ended, with what it returned or the ``error`` that it raised.

        A result that looks like an error counts as one, unless ``ok`` or the contract's
        ``succeeded`` says otherwise. A call whose ``id`` is on record is not recorded again.
        """
        from donegate._gate import tools

        with self._aside():
            if id not in self._state.call_ids:
                ended = tools.ended(self._step, tool, arguments, result, error, ok=ok, id=id)
                self._log.record(ended)

    def record_tool_failure(self, tool: str, error: object) -> None:
        """Record that a tool call failed, without its arguments."""
        self.record_call(tool, error=error, ok=False)

    def give_up(self, reason: str) -> Verdict:
        """End the run as a reported failure."""
        with self._turn():
            if self._has_ended():
                return self._run_is_over()
            reason = excerpt(reason)
            verdict = self._verdict(Outcome.GAVE_UP, [refuse.gave_up(reason)])
            self._log.record(events.GaveUp(reason, verdict))
            telemetry.report_verdict(None, "give_up", verdict)
            return verdict

    def approve(self, *, by: str) -> Verdict:
        """A person accepts the claim under review, provided that the files are still the same."""
        return self._review(by, None)

    def reject(self, *, by: str, reason: str) -> Verdict:
        """A person refuses the claim under review, which spends it. The agent reads ``reason``."""
        return self._review(by, refuse.rejected(excerpt(by, 200), excerpt(reason)))

    def amend(self, changes: Mapping[str, Any], *, reason: str = "") -> Verdict:
        """Change values of the frozen plan; None drops one. This spends no claim.

        The new plan is checked as the first was. The earliest step that uses a changed value
        opens again, on the files that it first opened with, and all after it must be redone.
        """
        from donegate._gate.going_back import amendment, open_again  # most runs never go back

        with self._turn() as control:
            state, steps = self._state, self._run.steps
            if state.outcome in _OVER:
                return self._run_is_over()
            if excess := too_large(changes, "The amendment"):
                return self._decline("amend", [excess])
            amended, found = amendment(self._run, control, changes, excerpt(reason))
            if not amended:
                return self._decline("amend", found)
            if not amended.reopened:
                self._log.record(amended)
                return self._moved("The plan is amended.")
            index = [step.name for step in steps].index(amended.reopened[0])
            try:
                opened, unmet = open_again(self._run, control, index, amended.values)
            except DoneGateError as error:
                return self._decline("amend", [refuse.cannot_open(steps[index].name, error)])
            if unmet:
                return self._decline("amend", unmet)
            self._log.record(amended, opened)
            return self._moved(f"The plan is amended. To do again: {listing(amended.reopened)}.")

    def restart(self, *, rollback: bool = False, reason: str = "") -> Verdict:
        """Go back to the first step. The run's baseline stays, and so does what was spent.

        ``rollback`` puts the files back as they were at the start. What they replace is moved to
        a folder that the verdict's notes name.
        """
        from donegate._gate.going_back import roll_back

        as_flag(rollback, "rollback")
        with self._turn() as control:
            if self._has_ended():
                return self._run_is_over()
            notes = []
            if rollback:
                try:
                    restored = roll_back(self._run, control)
                except DoneGateError as error:
                    return self._decline("restart", [refuse.cannot_roll_back(error)])
                if restored.paths:
                    self._log.record(restored)
                    files = count(len(restored.paths), "file")
                    notes = [f"Rolled back {files}. What was replaced is in {restored.backup}"]
                if restored.left:
                    notes.append(f"Secret files are not rolled back: {listing(restored.left)}.")
            self._log.record(events.Restarted(excerpt(reason), rollback and bool(restored.paths)))
            return self._moved("The workflow starts again.", notes)

    def resume(self) -> Verdict:
        """Go on after an idle timeout or an unverified claim, with the same step and budget."""
        with self._turn():
            if self._has_ended():
                return self._run_is_over()
            if self._state.timed_out or self._state.held_up:
                self._log.record(events.Resumed())
            return self._moved("The run goes on.")

    def reopen(self, *, inputs: Any = _SAME) -> None:
        """Give a new budget, and perhaps new ``inputs``, to a run that is open or over.

        The baseline stays. For the host to call when a person asks the agent to try again; never
        an agent's tool.
        """
        if self.journal:
            require_recordable(inputs)
        with self._turn():
            if self._state.outcome not in (Outcome.ACCEPTED, Outcome.NEEDS_REVIEW):
                new = None if inputs is _SAME else Payload(snapshot(inputs))
                self._log.record(events.Reopened(new))

    def restore(self) -> events.Restored:
        """Put frozen files back. What they replace is moved to the folder in ``.backup``."""
        from donegate._gate.going_back import restore_frozen

        with self._turn() as control:
            restored = restore_frozen(self._run, control)
            if restored.paths:
                self._log.record(restored)
            return restored

    def ensure_done(self) -> AnswerT:
        """The accepted answer. Raises ``NotDone`` if there is none, or files have changed since."""
        state = self._state
        try:
            with self._turn() as control:
                if state.outcome is not Outcome.ACCEPTED:
                    raise self._not_done()
                if self._is_as_judged(self._run.view(control)):
                    answer: AnswerT = snapshot(self._answer, has_handles=False)
                    return answer
        except WouldBlock:
            if state.outcome is Outcome.ACCEPTED:
                raise
            raise self._not_done() from None
        verdict = self._verdict(Outcome.OPEN, [refuse.changed_since_accepted()])
        raise NotDone(Outcome.OPEN, verdict, journal=self.journal)

    # Cancelling one of these ends its commands. A cancelled claim is spent.
    astatus = twin(status)
    acheck = twin(check)
    acomplete_step = twin(complete_step)
    aclaim_done = twin(claim_done)
    aauthorize = twin(authorize)
    awatch_calls = twin(watch_calls)
    aset_task = twin(set_task)
    arecord_call = twin(record_call)
    arecord_tool_failure = twin(record_tool_failure)
    agive_up = twin(give_up)
    aapprove = twin(approve)
    areject = twin(reject)
    aamend = twin(amend)
    arestart = twin(restart)
    aresume = twin(resume)
    areopen = twin(reopen)
    arestore = twin(restore)
    aensure_done = twin(ensure_done)

    def _not_done(self) -> NotDone:
        state, last = self._state, self._state.verdict
        if state.judging:
            last = self._verdict(state.outcome, [refuse.being_judged()])
        elif last is None or last.accepted or last.outcome is not state.outcome:
            why = refuse.not_claimed() if self._is_last else self._unfinished()
            last = self._verdict(state.outcome, [why])
        return NotDone(state.outcome, last, journal=self.journal)

    def _attempt(self, answer: Any, call: _Call, fresh: bool, timeout: float | None) -> Verdict:
        control = Control.for_call(timeout)
        with telemetry.span(call, self.run_id, self._step.name) as span:
            try:
                with self._turn(control):
                    if self._state.outcome in _OVER:
                        verdict = self._run_is_over()
                    elif call == "check":
                        verdict = self._check(answer, fresh, control)
                    else:
                        verdict = self._claim(answer, call, fresh, control)
            except OutOfTime:
                refusal = out_of_time(control, "Another check of this run was still going")
                verdict = self._verdict(Outcome.OPEN, [refusal])
            telemetry.report_verdict(span, call, verdict, answer)
            return verdict

    def _check(self, answer: Any, fresh: bool, control: Control) -> Verdict:
        view, trouble = self._view(answer, False, fresh, control)
        found = self._judgement(view, trouble or too_large(answer, "The answer"))
        verdict = self._verdict(self._state.outcome, found.refusals, found.notes)
        verdict = _with_measurements(verdict, control, found)
        self._log.record(*found.evidence, events.Checked(verdict, found.digest))
        return verdict

    def _claim(self, answer: Any, call: _Call, fresh: bool, control: Control) -> Verdict:
        excess, kind = too_large(answer, "The answer"), self._step._answer_type
        if excess:
            recorded = Payload(excess.message, exact=False)
        else:
            answer = snapshot(answer, has_handles=False)
            is_typed_and_written = kind and (self._log.journal or self._log.observer)
            kept = kind.recorded(answer) if kind and is_typed_and_written else answer
            recorded = Payload(kept, is_agents=True)
            if answer is not None:
                self._run.learn_secrets()
        self._log.record(events.Claimed(recorded, call))
        try:
            if call == "claim_done" and not self._is_last:
                verdict = _with_measurements(self._decide([self._unfinished()]), control, None)
                records: list[events.Record] = [events.Judged(verdict, "")]
            else:
                view, trouble = self._view(answer, True, fresh, control)
                verdict, records = self._judge_claim(view, self._judgement(view, trouble or excess))
        except BaseException:
            with suppress(JournalError):
                self._close_interrupted_claim()
            raise
        self._log.record(*records)
        return verdict

    def _judgement(self, view: RunView, excess: Refusal | None) -> Judgement:
        """What the step's verifiers find, once the view's answer has been built as its type."""
        if excess:
            return judge(answers.instead(excess), view)
        view.answer, instead = answers.build(self._step, view.answer, view.control)
        if view.is_claim and not instead:
            self._run.answers.keep(self._state.step, self._state.answer.value, view.answer)
        if self._current:
            if self._current[0] != self._state.actions:
                self.watch_calls()
            view.current = self._current[1]
        found = judge(instead or self._step._members, view)
        if self._current:
            self._current[1].update(r for r in found.evidence if isinstance(r, events.Ran))
        return found

    def _judge_claim(self, view: RunView, found: Judgement) -> tuple[Verdict, list[events.Record]]:
        answer = view.answer
        refusals, given, review = found.refusals, "", ""
        if refusals and all(refusal.kind is Kind.NEEDS_REVIEW for refusal in refusals):
            questions = [(r.verifier, r.code, r.message) for r in refusals]
            declared: list[object] = [self._state.results, self._state.plan]  # by earlier steps
            if self._state.calls:
                declared.append(len(self._state.calls))
            given = _digest_of(answer)
            review = fingerprint([self._step.name, given, found.digest, questions, declared])
            if review in self._state.approved and not is_opaque(answer):
                refusals = ()
        verdict, then = (
            (self._decide(refusals, found.notes), [])
            if refusals
            else self._finish(view, found.notes)
        )
        verdict = _with_measurements(verdict, view.control, found)
        judged = events.Judged(verdict, found.digest, given, review, *self._run.edits(view))
        return verdict, [*found.evidence, judged, *then]

    def _finish(
        self, view: RunView, notes: Sequence[str], answered: Sequence[Refusal] = ()
    ) -> tuple[Verdict, list[events.Record]]:
        """The step's checks have passed. It is finished if it is the last, or the next opens."""
        plan = self._run.frozen_plan(view)
        records: list[events.Record] = [plan] if plan else []
        if self._is_last:
            return self._decide([], notes), records
        opened, unmet = self._run.open_next(view, plan or self._state.plan, answered)
        if not opened:
            return self._decide(unmet, notes), []
        guidance = f"The step {self._step.name!r} is finished, but the work is not done yet.\n"
        guidance += status_of(self._run.steps, self._state, opened.step, plan).text
        return self._verdict(Outcome.OPEN, [], notes, guidance=guidance), [*records, opened]

    def _view(
        self, answer: Any, is_claim: bool, fresh: bool, control: Control
    ) -> tuple[RunView, Refusal | None]:
        """The view, and why the files in it may be out of date."""
        trouble = None
        try:
            view = self._run.view(control, fresh=fresh)
        except CannotVerify as error:
            trouble = refuse.cannot_verify(error)
        except OutOfTime:
            trouble = out_of_time(control, "The workspace had not been read")
        if trouble:
            view = self._run.last_view(control)
        view.answer, view.is_claim, view.told = answer, is_claim, self._state.told
        return view, trouble

    def _decide(self, refusals: Sequence[Refusal], notes: Sequence[str] = ()) -> Verdict:
        """The outcome of a claim. All the rules of the budget are here."""
        kinds = {refusal.kind for refusal in refusals}
        if not kinds:
            return self._verdict(Outcome.ACCEPTED, refusals, notes)
        if kinds == {Kind.NEEDS_REVIEW}:
            return self._verdict(Outcome.NEEDS_REVIEW, refusals, notes)
        if self._left > 1:
            return self._verdict(Outcome.OPEN, refusals, notes, spend=1)
        outcome = Outcome.EXHAUSTED if Kind.FIXABLE in kinds else Outcome.UNVERIFIED
        return self._verdict(outcome, refusals, notes, spend=1)

    def _review(self, by: str, rejection: Refusal | None) -> Verdict:
        if not isinstance(by, str) or not by.strip():
            raise ContractError(f"by= must name the person who reviewed, not {by!r}")
        with self._turn() as control:
            state = self._state
            if state.outcome is not Outcome.NEEDS_REVIEW:
                return self._verdict(state.outcome, [refuse.nothing_to_review(state.outcome)])
            view, trouble = self._view(self._answer, True, False, control)
            if trouble and not rejection:
                return self._verdict(state.outcome, [trouble])
            then: list[events.Record] = []
            by = excerpt(by, 200)
            if rejection:
                verdict = self._decide([rejection])
            elif self._is_as_judged(view) and _digest_of(view.answer) == state.answer_digest:
                asked = state.verdict
                assert asked is not None
                verdict, then = self._finish(view, [f"Approved by {by}."], asked.refusals)
                verdict = attrs.evolve(verdict, seen=asked.seen, not_checked=asked.not_checked)
            else:
                verdict = self._verdict(Outcome.OPEN, [refuse.review_outdated()])
            self._log.record(events.Reviewed(by, verdict), *then)
            telemetry.report_verdict(None, "reject" if rejection else "approve", verdict)
            return verdict

    @contextmanager
    def _turn(self, control: Control | None = None) -> Iterator[Control]:
        control = control or Control.for_call()
        try:
            with self._log.turn(control) as state:
                if state.judging:  # and yet nobody held the lock: whoever made that claim is gone
                    self._close_interrupted_claim()
                if self._is_idle():
                    refusal = refuse.idle_timeout(state.begun.workflow["idle_timeout"])
                    verdict = self._verdict(Outcome.UNVERIFIED, [refusal], guidance=_RESUME)
                    self._log.record(events.TimedOut(verdict))
                yield control
        finally:
            self._log.wait_for_observer(control)

    @contextmanager
    def _aside(self) -> Iterator[None]:
        self._now()
        with self._log.aside():
            yield
        self._log.wait_for_observer(Control.for_call())

    def _now(self) -> State:
        """The state, with what other processes and the clock have done to it."""
        self._log.refresh()
        if self._is_idle():
            self._settle()
        return self._state

    def _recover(self) -> None:
        """Settle a claim that a crash cut short, unless another process is still judging it."""
        if self._state.judging:
            self._settle()

    def _settle(self) -> None:
        with suppress(OutOfTime, WouldBlock), self._turn(Control.for_call(timeout=0.1)):
            pass

    def _close_interrupted_claim(self) -> None:
        self._log.record(events.Judged(self._decide([refuse.interrupted()]), ""))

    def _is_idle(self) -> bool:
        """Waiting for a check or for a person is not idleness."""
        state = self._state
        limit = state.begun.workflow.get("idle_timeout")
        if not limit or state.outcome is not Outcome.OPEN or state.judging:
            return False
        return bool(time.time() - state.active_at > limit)

    def _is_as_judged(self, view: RunView) -> bool:
        if self._state.has_called_since_claim:
            return False
        digest = view.digest()
        runs = (runs[digest] for runs in self._state.runs.values() if digest in runs)
        return digest == self._state.digest and all(
            self._run.workspace is None or self._run.workspace.still_holds(ran.reads)
            for ran in runs
        )

    def _has_ended(self) -> bool:
        """Whether the run is over for good, which one that timed out is not."""
        return self._state.outcome in _OVER and not self._state.timed_out

    def _why_over(self) -> Refusal:
        if self._state.timed_out:
            return refuse.idle_timeout(self._state.begun.workflow["idle_timeout"])
        return refuse.run_over(self._state.outcome)

    def _run_is_over(self) -> Verdict:
        guidance = _RESUME if self._state.timed_out else ""
        return self._verdict(self._state.outcome, [self._why_over()], guidance=guidance)

    def _unfinished(self) -> Refusal:
        return refuse.workflow_unfinished([s.name for s in self._run.steps[self._state.step :]])

    def _decline(self, call: str, refusals: Sequence[Refusal]) -> Verdict:
        verdict = self._verdict(self._state.outcome, refusals, guidance=self._still())
        self._log.record(events.Declined(call, verdict))
        return verdict

    def _moved(self, what: str, notes: Sequence[str] = ()) -> Verdict:
        guidance = f"{what}\n{status_of(self._run.steps, self._state)}"
        return self._verdict(self._state.outcome, [], notes, guidance=guidance)

    def _still(self) -> str:
        """Where a refused call leaves the run. There is no room for a schema beside refusals."""
        return attrs.evolve(status_of(self._run.steps, self._state), answer_schema=None).text

    def _verdict(
        self,
        outcome: Outcome,
        refusals: Sequence[Refusal],
        notes: Sequence[str] = (),
        *,
        spend: int = 0,
        guidance: str = "",
    ) -> Verdict:
        if refusals and outcome is Outcome.OPEN and not (guidance or self._is_last):
            guidance = (
                f"The step {self._step.name!r} is not finished. Fix this, then call complete_step. "
                f"If you cannot, give up and say why. {count(self._left - spend, 'claim')} left."
            )
        return Verdict(
            accepted=not refusals,
            outcome=outcome,
            step=self._step.name,
            refusals=tuple(refusals),
            notes=tuple(notes),
            claims_left=self._left - spend,
            guidance=guidance,
            run_id=self.run_id,
        )

    @property
    def _step(self) -> Step:
        return self._run.steps[self._state.step]

    @property
    def _answer(self) -> AnswerT:
        """The last claim's, as the verifiers saw it."""
        answer: AnswerT = self._run.answers.of(self._state.step, self._state.answer.value)
        return answer

    @property
    def _is_last(self) -> bool:
        return len(self._state.stages) == len(self._run.steps)

    @property
    def _left(self) -> int:
        return self._step.max_claims - self._state.spent.get(self._state.step, 0)


def _digest_of(answer: Any) -> str:
    """The same in a process that knows the answer only as the journal masked it."""
    return fingerprint(Payload(answer, is_agents=True))


def _with_measurements(verdict: Verdict, control: Control, found: Judgement | None) -> Verdict:
    """Add how long the call has taken, and the verifiers' times and receipt."""
    duration = time.monotonic() - control.started
    if not found:
        return attrs.evolve(verdict, duration=duration)
    receipt: dict[str, Any] = {"seen": found.seen, "not_checked": found.not_checked}
    return attrs.evolve(verdict, duration=duration, durations=found.durations, **receipt)
