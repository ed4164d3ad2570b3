"""A conversation's start, prompts and stops: which of them is a claim, and who hears what."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from donegate._common.errors import DoneGateError
from donegate._common.text import clip, listing
from donegate._files import state_files
from donegate._gate.gate import Gate
from donegate._gate.status import Status
from donegate._gate.verdict import Kind, Outcome, Verdict
from donegate._turns import conversation
from donegate._turns.records import Call, Notice, Session
from donegate._turns.shared_run import Project, SharedRun

_NO_BASELINE = "UNVERIFIED: no baseline is on record, so the work is not verified."


class Response(NamedTuple):
    refusal: Verdict | None = None  # sends the agent back to work
    status: Status | None = None  # where the run stands, with a refusal and at a start
    notices: tuple[Notice, ...] = ()
    is_urgent: bool = False  # the agent stops with work that is not done
    rejection: str = ""  # for the agent, at a prompt: why a person turned its work down


class Turn:
    """One call from a host. ``deadline`` is by ``time.monotonic``."""

    def __init__(self, project: Project, session: Session, call: Call, deadline: float) -> None:
        self._project = project
        self._session = session
        self._call = call
        self._deadline = deadline
        self._arrived = time.time()
        self._notices: list[Notice] = []

    def respond(self) -> Response:
        if self._call.moment == "stop":
            with SharedRun.claiming(self._project, self._deadline):
                response = self._stop()
        else:
            with self._locked() as shared:
                response = self._open(shared)
        notices = dict.fromkeys(notice for notice in self._notices if notice.text)
        return response._replace(notices=tuple(notices))

    @contextmanager
    def _locked(self) -> Iterator[SharedRun]:
        with SharedRun.locked(self._project, self._deadline) as shared:
            self._session.reload()
            shared.notices = self._notices
            yield shared
            self._session.transcript = self._call.transcript
            self._session.save()

    def _open(self, shared: SharedRun) -> Response:
        """A conversation starts, or a prompt arrives."""
        session, record = self._session, shared.record
        is_new, is_prompt = not session.path.exists(), self._call.moment == "prompt"
        if is_prompt and not record.has_prompt_hook:
            shared.note_prompt_hook()
            session.reload()
        if is_new and record.run:
            shared.drop_if_damaged()
        was_at_rest = session.phase == "idle"
        if not record.run:
            self._first_baseline(shared)
        elif is_prompt or (is_new and self._call.is_startup):
            # Any other start may come in mid-turn: another hook may have refused the last stop.
            shared.before_turn(is_new_conversation=session.is_first_turn)
            session.reload()
            session.is_first_turn = False
        if is_prompt:
            session.new_budget()
            session.revision = record.revision if was_at_rest else session.revision
        elif is_new:
            session.revision = record.judged_revision
        if is_prompt or (is_new and not record.has_prompt_hook):
            session.phase = "working"
        if not record.run:
            return Response()
        if is_new:
            self._notices += [*shared.about_tests(), _still_waiting(shared)]
        if not is_prompt:
            return Response(status=shared.gate.status())
        if not any(other.is_in_turn for other in shared.sessions if other.path != session.path):
            conversation.hand_over(shared.gate, spent=0)  # or else the stop does this
        rejection, record.rejection = record.rejection, ""
        return Response(rejection=rejection)

    def _first_baseline(self, shared: SharedRun) -> None:
        session, config = self._session, self._project.config_digest()
        if self._call.moment == "prompt" and session.failed_config == config:
            return  # do not make every prompt wait for the same hanging suite
        if self._call.is_mid_turn:
            self._notices.append(Notice(_NO_BASELINE))
            return
        try:
            shared.begin(self._project.load())
        except (DoneGateError, OSError) as error:
            session.failed_config, session.unfinished = config, str(error)
            self._notices.append(Notice(f"{_NO_BASELINE}\n{error}"))
            return
        self._notices += shared.about_tests()
        if session.unfinished:
            late = "A baseline is now on record. Earlier changes stay unverified."
            self._notices.append(Notice(late))
        session.failed_config, session.unfinished, session.is_first_turn = None, "", False
        session.revision = shared.record.revision

    def _stop(self) -> Response:
        session, call = self._session, self._call
        with self._locked() as shared:
            self._notices.append(Notice(session.news))
            session.news, session.left_tasks, session.is_claiming = "", call.leaves_tasks, False
            is_news = session.phase != "idle" or not call.is_retry
            if session.phase == "idle" and not call.is_retry:  # a new turn, unannounced
                session.new_budget()
            if (response := self._without_a_claim(shared)) is not None:
                return response
            gate, revision = shared.gate, shared.record.revision
            is_other_agent = shared.record.last_claimant not in ("", session.name)
            shared.record.last_claimant = session.name
            session.wake()
            session.is_claiming = True
            shared.make_current()
        verdict = self._claim(gate, is_other_agent)
        with self._locked() as shared:
            session.is_claiming = False
            session.step, session.spent = verdict.step, conversation.claims_spent(gate)
            is_stalled = all(refusal.kind is not Kind.FIXABLE for refusal in verdict.refusals)
            # When the checks could not tell, the agent hears so once; it cannot mend them.
            if verdict.outcome is Outcome.OPEN and not (is_stalled and session.is_stalled):
                session.phase, session.is_stalled = "blocked", is_stalled
                session.said = _signature(call.text or "")
                return Response(verdict, gate.status())
            session.phase, session.is_stalled, record = "idle", False, shared.record
            session.save()
            shared.take_snapshot()
            is_current = shared.gate.journal == gate.journal and conversation.is_as_judged(gate)
            session.revision = record.revision if is_current else revision
            record.judged_revision = session.revision
            if verdict.outcome is not Outcome.ACCEPTED:
                self._notices.append(_why_not_done(verdict))
                return Response(is_urgent=is_news)
            self._accept(shared, verdict, is_current)
            return Response()

    def _without_a_claim(self, shared: SharedRun) -> Response | None:
        """The response to a stop that claims nothing."""
        session, record = self._session, shared.record
        if not record.run:
            self._notices.append(Notice(f"{_NO_BASELINE}\n{session.unfinished}".strip(), "begin"))
            session.phase = "idle"
            return Response(is_urgent=not self._call.is_retry)
        if self._call.awaits_agents:
            shared.take_snapshot()
            session.wake()
            if session.phase == "blocked" or session.revision != record.revision:
                waits = "The work is not verified yet: a subagent is still at it."
                self._notices.append(Notice(waits))
            return Response()
        is_only_git = shared.before_claim()
        began = record.judged_revision if session.revision < 0 else session.revision
        is_unchanged = began == record.revision and session.phase != "blocked"
        is_urgent = False
        if is_only_git:
            self._notices += map(Notice, shared.joined)
            record.judged_revision = record.revision
        elif record.receipt or is_unchanged:  # another conversation's stop got these files accepted
            self._notices.append(Notice("" if is_unchanged else record.receipt))
        elif is_urgent := session.gave_up is not None:
            text = f"NOT DONE: the agent gave up. {session.gave_up}"
            self._notices.append(Notice(text, "start afresh"))
        else:
            return None
        session.phase, session.revision = "idle", record.revision
        return Response(is_urgent=is_urgent)

    def _claim(self, gate: Gate, is_other_agent: bool) -> Verdict:
        session, text = self._session, self._call.text
        spent = session.spent if session.step == gate.status().step else 0
        length = int(session.said.partition(":")[0] or 0)
        if self._call.repeats_itself and text and _signature(text[:length]) == session.said:
            text = text[length:].removeprefix("\n")
        timeout = max(self._deadline - time.monotonic(), 0.01)
        return conversation.claim(
            gate, text, spent, self._arrived, timeout, is_other_agent=is_other_agent
        )

    def _accept(self, shared: SharedRun, verdict: Verdict, is_current: bool) -> None:
        record, head = shared.record, verdict.feedback.partition("\n")[0]
        receipt = clip(" ".join(" ".join([head, *verdict.notes, verdict.receipt]).split()), 1200)
        self._notices.append(Notice(receipt))
        edited = self._project.edited_config(record.run)
        if own := [p for p in edited if p in record.agents_config and p in record.pending]:
            text = f"{listing(own)} changed during the work; the earlier version stays in force."
            self._notices.append(Notice(text, "start afresh"))
        if is_current:
            shared.accept()
            shared.renew()
            record.receipt = receipt if record.is_unused else ""


def _signature(text: str) -> str:
    return f"{len(text)}:{state_files.short_digest(text)}"


def _still_waiting(shared: SharedRun) -> Notice:
    paths = listing(shared.record.pending)
    text = paths and f"Going on with work that is not yet accepted: {paths}."
    return Notice(text, "review" if shared.gate.outcome is Outcome.NEEDS_REVIEW else "start afresh")


def _why_not_done(verdict: Verdict) -> Notice:
    """For the person, when the agent stops without an accepted claim."""
    causes = "".join(
        f"\n- [{refusal.code}] {clip(' '.join(refusal.message.split()), 240)}"
        for refusal in verdict.refusals[:5]
    )
    if verdict.outcome is Outcome.NEEDS_REVIEW:
        return Notice(f"NOT DONE: the work needs your review.{causes}", "review")
    if all(refusal.kind is not Kind.FIXABLE for refusal in verdict.refusals):
        why = "UNVERIFIED: the checks could not tell, so the work is not verified."
        return Notice(why + causes)
    why = "NOT DONE: the agent's claims ran out, and the work is not accepted."
    return Notice(why + causes, "start afresh")
