"""A conversation's start, prompts and stops: which of them is a claim, and who hears what."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from donegate._common.errors import DoneGateError
from donegate._common.text import clip, listing
from donegate._files.tree import file_digest
from donegate._gate import hosting
from donegate._gate.gate import Gate
from donegate._gate.status import Status
from donegate._gate.verdict import Kind, Outcome, Verdict
from donegate._turns import baselines, edits, quiet, transcript
from donegate._turns.edits import START_AFRESH
from donegate._turns.policy import Next, next_for
from donegate._turns.quiet import GIVE_UP, PREFIX, STEP_DONE, Call, Reply
from donegate._turns.records import AT_REST, CLAIM_LOCK, SENT_BACK, Phase, Session, Stage
from donegate._turns.shared_run import SharedRun
from donegate._turns.store import CONFIG, Store

_NO_BASELINE = "UNVERIFIED: no baseline is on record, so the work is not verified."
_NOT_ITS_WORK = "Files changed, but this conversation used no tool. They are not verified yet."
_REVIEW = "To see what waits and to answer, run `{} review` in your own terminal."


class Turn:
    """One call from a host. ``deadline`` is by ``time.monotonic``.

    ``program`` calls donegate from a shell, and ``read_answer`` turns the text after
    ``STEP DONE:`` into that step's answer.
    """

    _shared: SharedRun  # while the records are locked

    def __init__(
        self,
        store: Store,
        session: Session,
        call: Call,
        deadline: float,
        program: str,
        read_answer: Callable[[str | None], Any],
    ) -> None:
        self._store, self._session, self._call = store, session, call
        self._deadline, self._program = deadline, program
        self._said = quiet.last_message(session, call)
        self._step = transcript.after_marker(STEP_DONE, self._said or "")
        self._answer = self._said if self._step is None else read_answer(self._step or None)
        self._notices: dict[str, str] = {}

    def reply(self) -> Reply:
        if self._call.moment == "stop":
            with self._store.lock(CLAIM_LOCK, self._deadline):  # two suites never run at once
                return self._stop()
        with self._locked():
            return self._open()

    @contextmanager
    def _locked(self) -> Iterator[SharedRun]:
        with SharedRun.locked(self._store, self._deadline, self._session) as self._shared:
            self._session.reload()
            self._shared.notices = self._notices
            yield self._shared
            self._session.transcript = self._call.transcript or self._session.transcript

    def _reply(self, *, block: str = "", context: str = "", is_urgent: bool = False) -> Reply:
        """It ``is_urgent`` if the agent stops with work that is not done."""
        told = "\n".join(
            f"{text}\n{remedy.format(self._program)}" if remedy else text
            for text, remedy in self._notices.items()
        )
        urgent = "\n".join(self._notices) if is_urgent else ""
        return Reply(*(text and PREFIX + text for text in (block, told, urgent, context)))

    def _ways_on(self, status: Status) -> str:
        """Each can be said as well as run, since a sandboxed shell cannot write the state."""
        text = (
            f'To give up, end your message with the line "{GIVE_UP}: the reason", or run: '
            f'{self._program} give-up --session {self._session.name} "the reason"'
        )
        if not status.is_last:
            text += (
                f'\nTo finish the open step, end your message with "{STEP_DONE}: its answer, if it '
                f"has one\", or run: {self._program} claim --step ['its answer, as JSON']"
            )
        return text

    def _open(self) -> Reply:
        """A conversation starts, or a prompt arrives."""
        shared, session, record = self._shared, self._session, self._shared.record
        is_new, is_prompt = not session.path.exists(), self._call.moment == "prompt"
        if is_prompt and not record.has_prompt_hook:
            self._note_prompt_hook()
        if is_new and record.run:
            self._take_up_the_run()
        if not record.run:
            self._first_baseline()
        elif is_prompt or (is_new and self._call.is_startup):
            # Any other start may come in mid-turn: another hook may have refused the last stop.
            edits.before_turn(shared, session)
        if is_new and record.run:
            baselines.tell_of_the_start(shared)
            if paths := listing(record.pending):
                remedy = _REVIEW if shared.gate.outcome is Outcome.NEEDS_REVIEW else START_AFRESH
                shared.tell(f"Going on with work that is not yet accepted: {paths}.", remedy)
        return self._prompt() if is_prompt else self._start(is_new)

    def _note_prompt_hook(self) -> None:
        """Until the first prompt was heard, a conversation counted as at work from its start."""
        record = self._shared.record
        record.has_prompt_hook = True
        for session in self._shared.sessions:
            if session.phase == Phase.WORKING and session.revision == record.judged_revision:
                session.on("rest")
                session.save()
        self._session.reload()

    def _take_up_the_run(self) -> None:
        shared = self._shared
        try:
            _ = shared.gate
        except DoneGateError as error:
            self._store.load()  # raises if no run could begin either: the fault may pass
            shared.tell(f"The last run cannot go on. {error}")
            if shared.record.pending:
                self._session.unfinished = str(error)
            shared.record.run = ""

    def _first_baseline(self) -> None:
        shared, session = self._shared, self._session
        config = file_digest(shared.root / CONFIG)
        if self._call.moment == "prompt" and session.failed_config == config:
            return  # do not make every prompt wait for the same hanging suite
        if self._call.is_mid_turn:
            return shared.tell(_NO_BASELINE)
        try:
            baselines.begin(shared, self._store.load())
        except (DoneGateError, OSError) as error:
            session.failed_config, session.unfinished = config, str(error)
            return shared.tell(f"{_NO_BASELINE}\n{error}")
        baselines.tell_of_the_start(shared)
        if session.unfinished or any(s.phase == Phase.INTERRUPTED for s in shared.sessions):
            shared.tell("A baseline is now on record. Earlier changes stay unverified.")
        session.failed_config, session.unfinished = None, ""
        session.revision = shared.record.revision
        session.on("look")

    def _start(self, is_new: bool) -> Reply:
        record = self._shared.record
        if is_new:
            self._session.revision = record.judged_revision
            if not record.has_prompt_hook:
                self._session.on("prompt")
        status = self._shared.gate.status() if record.run else None
        if status and (status.instructions or len(status.steps) > 1):
            return self._reply(context=f"{status.text}\n{self._ways_on(status)}")
        return self._reply()

    def _prompt(self) -> Reply:
        shared, session, record = self._shared, self._session, self._shared.record
        session.hear(quiet.masked(self._call.text, shared.root, record), record.revision)
        if record.run:
            is_shared = bool(shared.in_turn(beside=session))  # then its stop takes its own budget
            if next_for(shared.gate, may_be_at_work=is_shared) is Next.NEW_BUDGET:
                hosting.hand_over(shared.gate, spent=0)
        rejection, record.rejection = record.rejection, ""
        return self._reply(context=rejection)

    def _stop(self) -> Reply:
        session, call = self._session, self._call
        with self._locked() as shared:
            shared.tell(session.news)
            session.news, phase, record = "", session.phase, shared.record
            is_news = phase not in AT_REST or not call.is_retry
            if phase in (*AT_REST, Phase.INTERRUPTED) and not call.is_retry:
                session.new_budget()  # a new turn, unannounced
            if (reply := self._without_a_claim(is_news)) is not None:
                return reply
            gate, revision = shared.gate, record.revision
            # The only verdict that is not reached anew, unless it came from the agent's shell.
            is_waiting = gate.outcome is Outcome.NEEDS_REVIEW and record.stage != Stage.UNCONFIRMED
            verdict = gate.verdict if is_waiting and hosting.is_as_judged(gate) else None
            self._take_the_run()
        if verdict is None:
            verdict = self._claim(gate, shared.time_left)
        with self._locked():
            session.step, session.spent = gate.status().step, hosting.claims_spent(gate)
            is_stalled = _could_not_tell(verdict)
            # When the checks could not tell, the agent hears so once; it cannot mend them.
            if verdict.outcome is Outcome.OPEN and not (is_stalled and phase == Phase.STALLED):
                session.on("stall" if is_stalled else "refusal")
                session.said = quiet.signature(call.text or "")
                return self._reply(block=f"{verdict.feedback}\n{self._ways_on(gate.status())}")
            self._end_of_turn(gate, verdict, revision)
            return self._reply(is_urgent=is_news and not verdict.accepted)

    def _without_a_claim(self, is_news: bool) -> Reply | None:
        """The reply to a stop that claims nothing."""
        shared, session, record, call = self._shared, self._session, self._shared.record, self._call
        if not record.run:
            remedy = "A new session takes one, and so does `{} begin`."
            shared.tell(f"{_NO_BASELINE}\n{session.unfinished}".strip(), remedy)
            session.rest(call.leaves_tasks)
            return self._reply(is_urgent=not call.is_retry)
        if call.awaits_agents:
            shared.look_at_files()
            if session.phase in SENT_BACK or session.revision != record.revision:
                shared.tell("The work is not verified yet: a subagent is still at it.")
            session.on("wake")
            return self._reply()
        is_only_git = edits.before_claim(shared)
        said = transcript.after_marker(GIVE_UP, self._said or "")
        reason = session.gave_up if said is None else said or "It gave no reason."
        if reason is not None:
            self._give_up(quiet.masked(reason, shared.root, record))
        elif self._step is not None or not self._is_nothing_to_judge(is_only_git):
            return None
        session.revision = record.revision
        session.rest(call.leaves_tasks)
        return self._reply(is_urgent=is_news and reason is not None)

    def _is_nothing_to_judge(self, is_only_git: bool) -> bool:
        """If so, the person is told what there is to know."""
        shared, session, record = self._shared, self._session, self._shared.record
        began = record.judged_revision if session.revision < 0 else session.revision
        is_owed = session.phase in SENT_BACK or record.stage == Stage.UNCONFIRMED
        is_whole_turn = session.phase in (*AT_REST, Phase.WORKING) and not self._call.is_retry
        if is_only_git:
            shared.tell("\n".join(baselines.joined(shared.gate)))
            record.judged_revision = record.revision
        elif began == record.revision and not is_owed:
            if transcript.announces_a_change(self._said or ""):
                shared.tell("The agent speaks of a change, but no file changed in this turn.")
        elif is_whole_turn and transcript.shows_only_talk(self._call.transcript):
            # The files stay in question, so a transcript that misleads gets nothing accepted.
            if record.judged_revision != record.revision and not shared.in_turn(beside=session):
                shared.tell(_NOT_ITS_WORK)
        elif record.receipt:  # another conversation's stop got these files accepted
            shared.tell(record.receipt)
            session.prompts = ""
        else:
            return False
        return True

    def _give_up(self, reason: str) -> None:
        shared, session = self._shared, self._session
        shared.tell(f"NOT DONE: the agent gave up. {clip(reason, 1000)}", START_AFRESH)
        session.gave_up = None
        if shared.record.pending:
            shared.take_prompts(session)
        if shared.gate.outcome is Outcome.OPEN and not shared.in_turn(beside=session):
            shared.gate.give_up(reason)
            shared.make_current()

    def _take_the_run(self) -> None:
        """Give the run this conversation's budget and prompts, for its claim."""
        shared, session, record = self._shared, self._session, self._shared.record
        is_other_agent = record.last_claimant not in ("", session.name)
        spent = session.spent if session.step == shared.gate.status().step else 0
        hosting.hand_over(shared.gate, spent, is_other_agent=is_other_agent)
        hosting.excuse_no_change(shared.gate)
        shared.take_prompts(session)
        shared.make_current()
        record.last_claimant, record.stage = session.name, Stage.IN_USE
        session.on("claim")

    def _claim(self, gate: Gate, timeout: float | None) -> Verdict:
        answer, given = self._answer, hosting.state_of(gate).answer.value
        if given is not None and next_for(gate) is Next.NEW_BASELINE:
            answer = given  # these files passed with it, in `donegate claim`
        claim = gate.claim_done if self._step is None else gate.complete_step
        return claim(answer, timeout=timeout)

    def _end_of_turn(self, gate: Gate, verdict: Verdict, revision: int) -> None:
        """``revision`` was judged. Another conversation may have edited files since."""
        shared, session, record = self._shared, self._session, self._shared.record
        session.rest(self._call.leaves_tasks)
        shared.look_at_files()
        is_current = shared.gate.journal == gate.journal and hosting.is_as_judged(gate)
        record.judged_revision = session.revision = record.revision if is_current else revision
        if verdict.outcome is not Outcome.ACCEPTED:
            return shared.tell(*_why_not_done(verdict))
        shared.tell(receipt := _receipt(verdict))
        edited = self._store.edited_config(record.run)
        if own := [p for p in edited if p in record.agents_config and p in record.pending]:
            text = f"{listing(own)} changed during the work; the earlier version stays in force."
            shared.tell(text, START_AFRESH)
        if is_current:
            session.save()  # it is at rest, so it cannot have been quicker than the renewal
            baselines.renew(shared)
            record.receipt = receipt if record.stage == Stage.UNUSED else ""


def _receipt(accepted: Verdict) -> str:
    """For the person, as one line."""
    head, rest = accepted.feedback.partition("\n")[0], accepted.receipt
    if head.startswith("Accepted:"):  # it has named what was seen
        rest = "".join(rest.partition("Not checked:")[1:])
    return clip(" ".join(" ".join([head, *accepted.notes, rest]).split()), 1200)


def _could_not_tell(verdict: Verdict) -> bool:
    return not verdict.accepted and all(r.kind is not Kind.FIXABLE for r in verdict.refusals)


def _why_not_done(verdict: Verdict) -> tuple[str, str]:
    """A notice and its remedy, for when the agent stops without an accepted claim."""
    causes = "".join(
        f"\n- [{refusal.code}] {clip(' '.join(refusal.message.split()), 240)}"
        for refusal in verdict.refusals[:5]
    )
    if verdict.outcome is Outcome.NEEDS_REVIEW:
        return f"NOT DONE: the work needs your review.{causes}", _REVIEW
    if _could_not_tell(verdict):
        return f"UNVERIFIED: the checks could not tell, so the work is not verified.{causes}", ""
    why = "NOT DONE: the agent's claims ran out, and the work is not accepted."
    return why + causes, START_AFRESH
