"""A conversation's turns, translated into calls to the gate. ``docs/hooks.md`` has the rules."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from donegate._engine import conversation
from donegate._engine.gate import Gate
from donegate._files.tree import file_digest
from donegate._model.errors import DoneGateError
from donegate._model.text import clip, listing
from donegate._model.verdict import Kind, Outcome, Verdict
from donegate.cli import _run_files, _state
from donegate.cli._hosts import Call, Reply
from donegate.cli._install import launcher
from donegate.cli._project import Project
from donegate.cli._session import PREFIX, Session
from donegate.cli._watch import AFRESH, Watch

_NO_BASELINE = "UNVERIFIED: no baseline is on record, so the work is not verified."
_REVIEW = "To see what waits and to answer, run `donegate review` in your own terminal."


class Turn:
    """One call of a hook."""

    def __init__(self, root: Path, session: Session, call: Call, deadline: float) -> None:
        self._project = Project(root)
        self._session = session
        self._call = call
        self._deadline = deadline
        self._arrived = time.time()
        self._notices: list[str] = []

    def reply(self) -> Reply:
        self._project.require_outside()
        if self._call.moment == "stop":
            with _state.lock(self._project.folder, "claim.lock", self._deadline):
                reply = self._stop()
        else:
            with self._watching() as watch:
                reply = self._open(watch)
        notice = "\n".join(dict.fromkeys(filter(None, self._notices)))
        return reply._replace(notice=notice and PREFIX + notice)

    @contextmanager
    def _watching(self) -> Iterator[Watch]:
        with Watch.locked(self._project, self._deadline) as watch:
            self._session.reload()
            watch.notices = self._notices
            yield watch
            self._session.transcript = self._call.transcript
            self._session.save()

    def _open(self, watch: Watch) -> Reply:
        """A session starts, or a prompt arrives."""
        session, call, ledger = self._session, self._call, watch.ledger
        is_new, is_prompt = not session.path.exists(), call.moment == "prompt"
        if is_prompt and not ledger.hears_prompts:  # until now, a session worked from its start
            ledger.hears_prompts = True
            for started in Session.all(watch.root):
                if started.phase == "working" and started.edition == ledger.judged:
                    started.phase = "idle"
                    started.save()
            session.reload()
        if is_new and ledger.run:
            try:
                _ = watch.gate
            except DoneGateError as error:
                self._notices.append(f"The last run cannot go on. {error}")
                ledger.run = ""
        is_resting = session.phase == "idle"
        if not ledger.run:
            self._first_baseline(watch)
        elif is_prompt or (is_new and call.source == "startup"):
            # Any other start may come in mid-turn: another hook may have refused the last stop.
            watch.before_turn()
            session.reload()
        if is_prompt:
            session.start_turn()
            session.edition = ledger.edition if is_resting else session.edition
        elif is_new:
            session.edition = ledger.judged
        if is_prompt or (is_new and not ledger.hears_prompts):
            session.phase = "working"
        if not ledger.run:
            return Reply()
        gate = watch.gate
        if is_prompt:
            others = (other for other in Session.all(watch.root) if other.path != session.path)
            if not any(other.is_in_turn for other in others):  # or else the stop does this
                conversation.hand_over(gate, spent=0)
            return Reply()
        if is_new:
            self._notices += [*_run_files.about_tests(gate), _still_waiting(gate, ledger.pending)]
        status = gate.status()
        if status.instructions or len(status.steps) > 1:
            return Reply(context=f"{PREFIX}{status.text}\n{self._commands(gate)}")
        return Reply()

    def _first_baseline(self, watch: Watch) -> None:
        session, config = self._session, file_digest(watch.root / _state.CONFIG)
        if self._call.moment == "prompt" and session.failed_config == config:
            return  # do not make every prompt wait for the same hanging suite
        if self._call.source == "compact":  # in the middle of a turn
            self._notices.append(_NO_BASELINE)
            return
        try:
            self._notices += _run_files.about_tests(watch.begin(self._project.load()))
        except (DoneGateError, OSError) as error:
            session.failed_config, session.unfinished = config, str(error)
            self._notices += [_NO_BASELINE, session.unfinished]
            return
        if session.unfinished:
            self._notices.append("A baseline is now on record. Earlier changes stay unverified.")
        session.failed_config, session.unfinished = None, ""
        session.edition = watch.ledger.edition

    def _stop(self) -> Reply:
        session, call = self._session, self._call
        with self._watching() as watch:
            self._notices.append(session.news)
            session.news, session.left_tasks = "", call.leaves_tasks
            is_news = session.phase != "idle" or not call.is_retry
            if session.phase == "idle" and not call.is_retry:  # a new turn, unannounced
                session.start_turn()
            if (reply := self._without_a_claim(watch)) is not None:
                return reply
            gate, edition = watch.gate, watch.ledger.edition
            session.phase = "working" if session.phase == "idle" else session.phase
            watch.show()
        verdict = self._claim(gate)
        with self._watching() as watch:
            session.step, session.spent = verdict.step, conversation.claims_spent(gate)
            is_stalled = all(refusal.kind is not Kind.FIXABLE for refusal in verdict.refusals)
            # When the checks could not tell, the agent hears so once; it cannot mend them.
            if verdict.outcome is Outcome.OPEN and not (is_stalled and session.is_stalled):
                session.phase, session.is_stalled = "blocked", is_stalled
                session.said = _signature(call.text or "")
                return Reply(block=f"{PREFIX}{verdict.feedback}\n{self._commands(gate)}")
            session.phase, session.is_stalled, ledger = "idle", False, watch.ledger
            session.save()
            watch.mark()
            is_current = watch.gate.journal == gate.journal and conversation.is_as_judged(gate)
            session.edition = ledger.judged = ledger.edition if is_current else edition
            if verdict.outcome is not Outcome.ACCEPTED:
                self._notices.append(_why_not_done(verdict))
                return Reply(is_urgent=is_news)
            self._accept(watch, verdict, is_current)
            return Reply()

    def _without_a_claim(self, watch: Watch) -> Reply | None:
        """The reply to a stop that claims nothing."""
        session, ledger = self._session, watch.ledger
        if not ledger.run:
            self._notices += [_NO_BASELINE, session.unfinished]
            self._notices.append("A new session takes one, and so does `donegate begin`.")
            session.phase = "idle"
            return Reply(is_urgent=not self._call.is_retry)
        if self._call.awaits_agents:
            watch.mark()
            session.phase = "working" if session.phase == "idle" else session.phase
            if session.phase == "blocked" or session.edition != ledger.edition:
                self._notices.append("The work is not verified yet: a subagent is still at it.")
            return Reply()
        is_only_git = watch.before_claim()
        began = ledger.judged if session.edition < 0 else session.edition
        is_unchanged = began == ledger.edition and session.phase != "blocked"
        is_urgent = False
        if is_only_git:
            self._notices += watch.joined
            ledger.judged = ledger.edition
        elif ledger.receipt or is_unchanged:  # another conversation's stop got these files accepted
            self._notices.append("" if is_unchanged else ledger.receipt)
        elif is_urgent := session.gave_up is not None:
            self._notices.append(f"NOT DONE: the agent gave up. {session.gave_up}\n{AFRESH}")
        else:
            return None
        session.phase, session.edition = "idle", ledger.edition
        return Reply(is_urgent=is_urgent)

    def _claim(self, gate: Gate) -> Verdict:
        session, text = self._session, self._call.text
        spent = session.spent if session.step == gate.status().step else 0
        length = int(session.said.partition(":")[0] or 0)
        if self._call.repeats_itself and text and _signature(text[:length]) == session.said:
            text = text[length:].removeprefix("\n")
        timeout = max(self._deadline - time.monotonic(), 0.01)
        return conversation.claim(gate, text, spent, self._arrived, timeout)

    def _accept(self, watch: Watch, verdict: Verdict, is_current: bool) -> None:
        head = verdict.feedback.partition("\n")[0]
        receipt = " ".join(" ".join([head, *verdict.notes, verdict.receipt]).split())
        self._notices.append(receipt := clip(receipt, 1200))
        edited = self._project.edited_config(watch.ledger.run)
        if own := [
            p for p in edited if p in watch.ledger.agents_config and p in watch.ledger.pending
        ]:
            self._notices.append(
                f"{listing(own)} changed during the work, and the earlier version stays in force.\n"
                "If you want the change, run `donegate begin --force`."
            )
        if is_current:
            watch.accept()
            watch.renew()
            watch.ledger.receipt = receipt if watch.ledger.is_new else ""

    def _commands(self, gate: Gate) -> str:
        """What the agent can do from its shell."""
        program = launcher()
        text = f'To give up, run: {program} give-up --session {self._session.name} "the reason"'
        if not gate.status().is_last:
            text += (
                f"\nTo finish the open step, run: {program} claim --step ['its answer, as JSON']"
            )
        return text


def _signature(text: str) -> str:
    return f"{len(text)}:{_state.short_digest(text)}"


def _still_waiting(gate: Gate, pending: list[str]) -> str:
    if not pending:
        return ""
    way = _REVIEW if gate.outcome is Outcome.NEEDS_REVIEW else AFRESH
    return f"Going on with work that is not yet accepted: {listing(pending)}.\n{way}"


def _why_not_done(verdict: Verdict) -> str:
    """For the person, when the agent stops without an accepted claim."""
    causes = "".join(
        f"\n- [{refusal.code}] {clip(' '.join(refusal.message.split()), 240)}"
        for refusal in verdict.refusals[:5]
    )
    if verdict.outcome is Outcome.NEEDS_REVIEW:
        return f"NOT DONE: the work needs your review.{causes}\n{_REVIEW}"
    if all(refusal.kind is not Kind.FIXABLE for refusal in verdict.refusals):
        return f"UNVERIFIED: the checks could not tell, so the work is not verified.{causes}"
    return f"NOT DONE: the agent's claims ran out, and the work is not accepted.{causes}\n{AFRESH}"
