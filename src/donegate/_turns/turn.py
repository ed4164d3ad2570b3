"""A conversation's start, prompts and stops: which of them is a claim, and who hears what."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from donegate._common.errors import DoneGateError
from donegate._common.text import clip, listing
from donegate._files.tree import file_digest
from donegate._gate import hosting
from donegate._gate.gate import Gate
from donegate._gate.status import Status
from donegate._gate.verdict import Kind, Outcome, Verdict
from donegate._turns import quiet, transcript
from donegate._turns.policy import Next, next_for
from donegate._turns.records import (
    AT_REST,
    CLAIM_LOCK,
    SENT_BACK,
    Call,
    Notice,
    Phase,
    Remedy,
    Session,
    Stage,
)
from donegate._turns.shared_run import SharedRun
from donegate._turns.store import CONFIG, Store

_NO_BASELINE = "UNVERIFIED: no baseline is on record, so the work is not verified."
_LATE_BASELINE = "A baseline is now on record. Earlier changes stay unverified."
_SUBAGENT = "The work is not verified yet: a subagent is still at it."
_ONLY_WORDS = "The agent speaks of a change, but no file changed in this turn."
_NOT_ITS_WORK = "Files changed, but this conversation used no tool. They are not verified yet."


class Response(NamedTuple):
    sent_back: Verdict | None = None  # a refusal, or a finished step that is not the last
    status: Status | None = None  # where the run stands, with such a verdict and at a start
    is_urgent: bool = False  # the agent stops with work that is not done
    rejection: str = ""  # for the agent, at a prompt: why a person turned its work down


class Turn:
    """One call from a host. ``deadline`` is by ``time.monotonic``. ``notices`` are for the person.

    ``read_answer`` turns the text after ``STEP DONE:`` into that step's answer.
    """

    def __init__(
        self,
        store: Store,
        session: Session,
        call: Call,
        deadline: float,
        read_answer: Callable[[str | None], Any],
    ) -> None:
        self._store, self._session, self._call = store, session, call
        self._deadline = deadline
        self._said = quiet.last_message(session, call)
        self._step = transcript.after_marker(quiet.STEP_DONE, self._said or "")
        self._answer = self._said if self._step is None else read_answer(self._step or None)
        self.notices: list[Notice] = []

    def respond(self) -> Response:
        if self._call.moment == "stop":
            with self._store.lock(CLAIM_LOCK, self._deadline):  # two suites never run at once
                return self._stop()
        with self._locked() as shared:
            return self._open(shared)

    @contextmanager
    def _locked(self) -> Iterator[SharedRun]:
        with SharedRun.locked(self._store, self._deadline, self._session) as shared:
            self._session.reload()
            shared.notices = self.notices
            yield shared
            self._session.transcript = self._call.transcript or self._session.transcript

    def _tell(self, text: str, remedy: Remedy = "") -> None:
        self.notices.append(Notice(text, remedy))

    def _open(self, shared: SharedRun) -> Response:
        """A conversation starts, or a prompt arrives."""
        session, record, call = self._session, shared.record, self._call
        is_new, is_prompt = not session.path.exists(), call.moment == "prompt"
        if is_prompt and not record.has_prompt_hook:
            shared.note_prompt_hook()
            session.reload()
        if is_new and record.run:
            self._take_up_the_run(shared)
        if not record.run:
            self._first_baseline(shared)
        elif is_prompt or (is_new and call.is_startup):
            # Any other start may come in mid-turn: another hook may have refused the last stop.
            shared.before_turn(session)
        if is_new and record.run:
            shared.tell_of_the_start()
            self.notices += _still_waiting(shared)
        if is_prompt:
            return self._prompt(shared)
        if is_new:
            session.revision = record.judged_revision
            if not record.has_prompt_hook:
                session.on("prompt")
        return Response(status=shared.gate.status() if record.run else None)

    def _take_up_the_run(self, shared: SharedRun) -> None:
        try:
            _ = shared.gate
        except DoneGateError as error:
            self._store.load()  # raises if no run could begin either: the fault may pass
            self._tell(f"The last run cannot go on. {error}")
            if shared.record.pending:
                self._session.unfinished = str(error)
            shared.record.run = ""

    def _prompt(self, shared: SharedRun) -> Response:
        session, record = self._session, shared.record
        session.hear(quiet.masked(self._call.text or "", self._store.root, record), record.revision)
        if record.run:
            is_shared = bool(self._others_in_turn(shared))  # then its stop takes its own budget
            if next_for(shared.gate, may_be_at_work=is_shared) is Next.NEW_BUDGET:
                hosting.hand_over(shared.gate, spent=0)
        rejection, record.rejection = record.rejection, ""
        return Response(rejection=rejection)

    def _first_baseline(self, shared: SharedRun) -> None:
        session, config = self._session, file_digest(self._store.root / CONFIG)
        if self._call.moment == "prompt" and session.failed_config == config:
            return  # do not make every prompt wait for the same hanging suite
        if self._call.is_mid_turn:
            return self._tell(_NO_BASELINE)
        try:
            shared.begin(self._store.load())
        except (DoneGateError, OSError) as error:
            session.failed_config, session.unfinished = config, str(error)
            return self._tell(f"{_NO_BASELINE}\n{error}")
        shared.tell_of_the_start()
        if session.unfinished or any(s.phase == Phase.INTERRUPTED for s in shared.sessions):
            self._tell(_LATE_BASELINE)
        session.failed_config, session.unfinished = None, ""
        session.revision = shared.record.revision
        session.on("look")

    def _stop(self) -> Response:
        session, call = self._session, self._call
        with self._locked() as shared:
            self._tell(session.news)
            session.news, phase, record = "", session.phase, shared.record
            is_news = phase not in AT_REST or not call.is_retry
            if phase in (*AT_REST, Phase.INTERRUPTED) and not call.is_retry:
                session.new_budget()  # a new turn, unannounced
            if (response := self._without_a_claim(shared, is_news)) is not None:
                return response
            gate, revision = shared.gate, record.revision
            waiting = self._review_that_waits(shared)
            is_other_agent = record.last_claimant not in ("", session.name)
            spent = session.spent if session.step == gate.status().step else 0
            hosting.hand_over(gate, spent, is_other_agent=is_other_agent)
            shared.take_prompts(session)
            shared.make_current()
            record.last_claimant, record.stage = session.name, Stage.IN_USE
            session.on("claim")
        verdict = self._claim(gate, shared.time_left) if waiting is None else waiting
        with self._locked() as shared:
            session.step, session.spent = gate.status().step, hosting.claims_spent(gate)
            is_stalled = _could_not_tell(verdict)
            # When the checks could not tell, the agent hears so once; it cannot mend them.
            if verdict.outcome is Outcome.OPEN and not (is_stalled and phase == Phase.STALLED):
                session.on("stall" if is_stalled else "refusal")
                session.said = quiet.signature(call.text or "")
                return Response(verdict, gate.status())
            self._end_of_turn(shared, gate, verdict, revision)
            return Response(is_urgent=is_news and not verdict.accepted)

    def _without_a_claim(self, shared: SharedRun, is_news: bool) -> Response | None:
        """The response to a stop that claims nothing."""
        session, record, call = self._session, shared.record, self._call
        if not record.run:
            self._tell(f"{_NO_BASELINE}\n{session.unfinished}".strip(), "begin")
            session.rest(call)
            return Response(is_urgent=not call.is_retry)
        if call.awaits_agents:
            shared.take_snapshot()
            if session.phase in SENT_BACK or session.revision != record.revision:
                self._tell(_SUBAGENT)
            session.on("wake")
            return Response()
        is_only_git = shared.before_claim()
        said = transcript.after_marker(quiet.GIVE_UP, self._said or "")
        reason = session.gave_up if said is None else said or "It gave no reason."
        if reason is not None:
            self._give_up(shared, quiet.masked(reason, self._store.root, record))
        elif self._step is not None or not self._is_nothing_to_judge(shared, is_only_git):
            return None
        session.revision = record.revision
        session.rest(call)
        return Response(is_urgent=is_news and reason is not None)

    def _is_nothing_to_judge(self, shared: SharedRun, is_only_git: bool) -> bool:
        """If so, the person is told what there is to know."""
        session, record = self._session, shared.record
        began = record.judged_revision if session.revision < 0 else session.revision
        is_owed = session.phase in SENT_BACK or record.stage == Stage.UNCONFIRMED
        if is_only_git:
            self.notices += map(Notice, shared.joined)
            record.judged_revision = record.revision
        elif began == record.revision and not is_owed:
            if transcript.announces_a_change(self._said or ""):
                self._tell(_ONLY_WORDS)
        elif self._has_only_talked():
            if record.judged_revision != record.revision and not self._others_in_turn(shared):
                self._tell(_NOT_ITS_WORK)
        elif record.receipt:  # another conversation's stop got these files accepted
            self._tell(record.receipt)
            session.prompts = ""
        else:
            return False
        return True

    def _has_only_talked(self) -> bool:
        """The files stay in question, so a transcript that misleads gets nothing accepted."""
        is_whole_turn = self._session.phase in (*AT_REST, Phase.WORKING) and not self._call.is_retry
        return is_whole_turn and transcript.shows_only_talk(self._call.transcript)

    def _others_in_turn(self, shared: SharedRun) -> list[Session]:
        return [s for s in shared.sessions if s.is_in_turn and s.path != self._session.path]

    def _give_up(self, shared: SharedRun, reason: str) -> None:
        self._tell(f"NOT DONE: the agent gave up. {clip(reason, 1000)}", "start afresh")
        self._session.gave_up = None
        if shared.record.pending:
            shared.take_prompts(self._session)
        if shared.gate.outcome is Outcome.OPEN and not self._others_in_turn(shared):
            shared.gate.give_up(reason)
            shared.make_current()

    def _review_that_waits(self, shared: SharedRun) -> Verdict | None:
        """The only verdict that is not reached anew. One from the agent's shell does not count."""
        gate = shared.gate
        is_waiting = gate.outcome is Outcome.NEEDS_REVIEW and hosting.is_as_judged(gate)
        return gate.verdict if is_waiting and shared.record.stage != Stage.UNCONFIRMED else None

    def _claim(self, gate: Gate, timeout: float | None) -> Verdict:
        answer, given = self._answer, hosting.state_of(gate).answer.value
        if given is not None and next_for(gate) is Next.NEW_BASELINE:
            answer = given  # these files passed with it, in `donegate claim`
        claim = gate.claim_done if self._step is None else gate.complete_step
        return claim(answer, timeout=timeout)

    def _end_of_turn(self, shared: SharedRun, gate: Gate, verdict: Verdict, revision: int) -> None:
        """``revision`` was judged. Another conversation may have edited files since."""
        session, record = self._session, shared.record
        session.rest(self._call)
        shared.take_snapshot()
        is_current = shared.gate.journal == gate.journal and hosting.is_as_judged(gate)
        record.judged_revision = session.revision = record.revision if is_current else revision
        if verdict.outcome is not Outcome.ACCEPTED:
            return self.notices.append(_why_not_done(verdict))
        self._tell(receipt := _receipt(verdict))
        edited = self._store.edited_config(record.run)
        if own := [p for p in edited if p in record.agents_config and p in record.pending]:
            text = f"{listing(own)} changed during the work; the earlier version stays in force."
            self._tell(text, "start afresh")
        if is_current:
            session.save()  # it is at rest, so it cannot have been quicker than the renewal
            shared.accept()
            shared.renew()
            record.receipt = receipt if record.stage == Stage.UNUSED else ""


def _receipt(accepted: Verdict) -> str:
    """For the person, as one line."""
    head, rest = accepted.feedback.partition("\n")[0], accepted.receipt
    if head.startswith("Accepted:"):  # it has named what was seen
        rest = "".join(rest.partition("Not checked:")[1:])
    return clip(" ".join(" ".join([head, *accepted.notes, rest]).split()), 1200)


def _could_not_tell(verdict: Verdict) -> bool:
    return not verdict.accepted and all(r.kind is not Kind.FIXABLE for r in verdict.refusals)


def _still_waiting(shared: SharedRun) -> Iterator[Notice]:
    if paths := listing(shared.record.pending):
        text = f"Going on with work that is not yet accepted: {paths}."
        is_review = shared.gate.outcome is Outcome.NEEDS_REVIEW
        yield Notice(text, "review" if is_review else "start afresh")


def _why_not_done(verdict: Verdict) -> Notice:
    """For the person, when the agent stops without an accepted claim."""
    causes = "".join(
        f"\n- [{refusal.code}] {clip(' '.join(refusal.message.split()), 240)}"
        for refusal in verdict.refusals[:5]
    )
    if verdict.outcome is Outcome.NEEDS_REVIEW:
        return Notice(f"NOT DONE: the work needs your review.{causes}", "review")
    if _could_not_tell(verdict):
        why = "UNVERIFIED: the checks could not tell, so the work is not verified."
        return Notice(why + causes)
    why = "NOT DONE: the agent's claims ran out, and the work is not accepted."
    return Notice(why + causes, "start afresh")
