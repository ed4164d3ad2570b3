"""A conversation's turns, translated into calls to the gate. ``docs/hooks.md`` has the rules."""

from __future__ import annotations

import time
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
from donegate.cli._project import Project, run_of
from donegate.cli._session import PREFIX, Session
from donegate.config import Config

_AFRESH = "`donegate begin --force` takes the files as they are for a new baseline."
_NOT_YOURS = (
    "The user may have changed these between turns: {}. "
    "Do not undo the user's edits; if they are the cause, give up and say so.\n"
)
_NO_BASELINE = "UNVERIFIED: no baseline is on record for this session, so the work is not verified."


class Turn:
    """One call of a hook."""

    def __init__(self, root: Path, session: Session, call: Call, deadline: float) -> None:
        self._project = Project(root)
        self._session = session
        self._call = call
        self._deadline = deadline
        self._notices: list[str] = []

    def reply(self) -> Reply:
        session = self._session
        # Cursor does not wait for the hook at the start before it calls the next.
        with _state.lock(session.path.parent, session.path.stem + ".lock", self._time_left):
            session.reload()
            reply = self._stop() if self._call.moment == "stop" else self._open()
            session.save()
        notice = "\n".join(filter(None, self._notices))
        return reply._replace(notice=notice and PREFIX + notice)

    @property
    def _time_left(self) -> float:
        return max(self._deadline - time.monotonic(), 0.01)

    def _open(self) -> Reply:
        """A session starts, or a prompt arrives."""
        session, is_prompt = self._session, self._call.moment == "prompt"
        if is_prompt and self._is_automatic_prompt():
            return Reply()
        is_first_prompt = is_prompt and not session.hears_prompts and bool(session.run)
        session.hears_prompts |= is_prompt
        gate = self._carry_on() if session.run else self._take_over() or self._first_baseline()
        if is_prompt:
            session.phase = "working"
        if gate is None:
            return Reply()
        self._project.make_current(session.run)
        if is_first_prompt and not session.outside_edits:
            self._point_out_edits(gate)
        status = gate.status()
        if is_prompt or not (status.instructions or len(status.steps) > 1):
            return Reply()
        return Reply(context=f"{PREFIX}{status.text}\n{_commands(gate)}")

    def _point_out_edits(self, gate: Gate) -> None:
        """The agent has not been at work, so any change is likely the person's."""
        if not self._session.unfinished and (edits := listing(conversation.changes(gate).paths)):
            self._session.outside_edits = edits
            self._notices.append(
                f"Changed since the baseline, and so judged as the agent's work: {edits}. {_AFRESH}"
            )

    def _is_automatic_prompt(self) -> bool:
        """Hosts pass on refusals and tasks' results as prompts. Those renew no budget."""
        text = self._call.text
        if self._session.phase == "blocked":
            return text is None or PREFIX in text or text.startswith("<task-notification")
        return bool(self._session.unfinished and text and text.startswith(PREFIX))

    def _carry_on(self) -> Gate:
        session, gate = self._session, self._project.resume(self._session.run)
        # Only a prompt shows that the agent was at rest: another hook may have refused its stop.
        is_prompt = self._call.moment == "prompt"
        is_between_turns = is_prompt and session.phase == "idle" and not session.left_tasks
        if conversation.is_settled(gate, may_have_worked=True):
            return self._renew(gate, reread=is_between_turns)
        if is_between_turns:
            now = _run_files.mark(gate, session.mark)
            is_edited = _run_files.differs(gate, session.mark, now)
            may_renew = is_edited and session.was_accepted and not session.unfinished
            if gate.outcome is Outcome.ACCEPTED or may_renew:
                self._notices.append("Files changed between turns, so they are the new baseline.")
                return self._renew(gate, reread=True)
            session.mark = now
            if not conversation.changes(gate):
                session.unfinished = ""
            if is_edited:
                self._point_out_edits(gate)
        if is_prompt:
            _new_budget(gate)
            session.is_stalled = False
        return gate

    def _take_over(self) -> Gate | None:
        """Go on with the project's current run, if a new baseline would hide work on it."""
        project, session = self._project, self._session
        try:
            run, is_by_hand = project.current() or "", project.is_begun_by_hand()
            if self._call.source != "startup" and not is_by_hand:
                # After an accepted stop, a session may be on a newer run than the current one.
                run = next((last.run for last in Session.with_runs(project.folder)), run)
            gate = project.resume(run)
        except DoneGateError:
            return None
        owners = Session.on_run(project.folder, run)
        pending = [o for o in owners if o.has_work_pending or not o.hears_prompts]
        if not (is_by_hand or pending) or conversation.is_settled(gate, may_have_worked=True):
            return None
        if is_by_hand and gate.outcome is Outcome.ACCEPTED:
            return None
        changed = conversation.changes(gate).paths
        if is_by_hand:
            session.move_to(run)
        elif self._call.source != "startup":  # the same conversation, under a new name
            session.move_to(run)
            session.mark, session.unfinished = pending[0].mark, pending[0].unfinished
            session.keeps_config = pending[0].keeps_config
        elif changed and gate.verdict is not None and conversation.is_as_judged(gate):
            session.move_to(run)
            session.mark, session.unfinished = (
                _run_files.mark(gate, session.mark),
                _why_not_done(gate.verdict),
            )
        else:
            if changed and any(owner.has_work_pending for owner in owners):
                self._notices.append(
                    f"The new baseline has changes that were never accepted: {listing(changed)}."
                )
            return None
        _new_budget(gate)
        if changed:
            self._notices.append(f"Going on with a run that is not yet accepted. {_AFRESH}")
        return gate

    def _first_baseline(self) -> Gate | None:
        session, call = self._session, self._call
        config = file_digest(self._project.root / _state.CONFIG)
        if call.moment == "prompt" and session.failed_config == config:
            return None  # do not make every prompt wait for the same hanging suite
        if call.source == "compact":  # in the middle of a turn
            self._notices.append(_NO_BASELINE)
            return None
        was_unverified = bool(session.unfinished)
        try:
            gate = self._begin(self._project.load())
        except (DoneGateError, OSError) as error:
            session.failed_config, session.unfinished = config, str(error)
            self._notices += [_NO_BASELINE, session.unfinished]
            return None
        if was_unverified:
            self._notices.append("A baseline is now on record. Earlier changes stay unverified.")
        return gate

    def _renew(self, gate: Gate, *, reread: bool) -> Gate:
        """Move to a new baseline. If there is none to be had, the old one goes on."""
        project, session = self._project, self._session
        session.was_accepted = True
        session.keeps_config |= not reread and bool(project.edited_config(session.run))
        try:
            config = project.config(session.run) if session.keeps_config else project.load()
            return self._begin(config, gate._state.inputs.value)
        except (DoneGateError, OSError) as error:
            self._notices.append(f"The last baseline and config stay in force. {error}")
            session.is_accepted, session.mark = False, _run_files.mark(gate, session.mark)
            return gate

    def _begin(self, config: Config, inputs: object = None) -> Gate:
        try:
            gate = self._project.start(config, inputs, timeout=self._time_left)
        except TimeoutError:
            raise DoneGateError(
                "Taking the baseline outlasted the hook's deadline: the tests hang, or need "
                "more time (`donegate init --hook NAME --timeout SECONDS`)."
            ) from None
        now = _run_files.mark(gate, self._session.mark)
        self._session.move_to(run_of(gate))
        self._session.mark = None if conversation.changes(gate) else now
        return gate

    def _stop(self) -> Reply:
        project, session = self._project, self._session
        self._notices.append(session.news)
        session.news, session.left_tasks = "", self._call.leaves_tasks
        if not session.run and project.is_begun_by_hand():
            session.move_to(project.current() or "")
            project.make_current(session.run)
        if not session.run:
            self._notices += [_NO_BASELINE, session.unfinished]
            self._notices.append("A new session takes one, and so does `donegate begin`.")
            session.phase = "idle"
            return Reply(is_urgent=not self._call.is_retry)
        gate = project.resume(session.run)
        now = _run_files.mark(gate, session.mark)
        if session.phase != "blocked" and not _run_files.differs(gate, session.mark, now):
            if session.unfinished and conversation.is_settled(
                gate, may_have_worked=True
            ):  # a person has approved it since
                session.unfinished, session.is_accepted = "", True
            if session.unfinished and gate.verdict is not None:
                why = _why_not_done(gate.verdict)
                self._notices.append(f"No file changed in this turn. {why}")
            session.phase, session.mark = "idle", now
            return Reply()
        project.make_current(session.run)
        if session.phase == "idle" and not self._call.is_retry:  # a new turn, unannounced
            _new_budget(gate)
        verdict, session.is_accepted = self._claim(gate), False
        if verdict.outcome is Outcome.ACCEPTED and verdict.accepted:
            return self._accept(gate, verdict)
        is_stalled = all(refusal.kind is not Kind.FIXABLE for refusal in verdict.refusals)
        # When the checks could not tell, the agent hears so once; it cannot mend them.
        if verdict.outcome is Outcome.OPEN and not (is_stalled and session.is_stalled):
            session.phase, session.is_stalled = "blocked", is_stalled
            session.unfinished = _why_not_done(verdict)
            caution = session.outside_edits and _NOT_YOURS.format(session.outside_edits)
            return Reply(block=f"{PREFIX}{verdict.feedback}\n{caution}{_commands(gate)}")
        is_news = session.phase != "idle" or not self._call.is_retry
        session.phase, session.is_stalled = "idle", False
        session.mark, session.unfinished = (
            _run_files.mark(gate, session.mark),
            _why_not_done(verdict),
        )
        self._notices.append(session.unfinished)
        return Reply(is_urgent=is_news)

    def _claim(self, gate: Gate) -> Verdict:
        """Stopping claims done, unless the agent has settled the run with a command of its own."""
        if (standing := conversation.standing_verdict(gate)) is not None:
            return standing
        return gate.claim_done(self._call.text, timeout=self._time_left)

    def _accept(self, gate: Gate, verdict: Verdict) -> Reply:
        session = self._session
        self._notices.append(verdict.feedback)
        if edited := self._project.edited_config(session.run):
            session.keeps_config = True
            self._notices.append(
                f"{listing(edited)} changed during the work. This session goes on under the "
                "earlier version; look at the change before you start another."
            )
        now = _run_files.mark(gate, session.mark)
        session.phase, session.unfinished = "idle", ""
        session.is_accepted, session.is_stalled = True, False
        if conversation.is_as_judged(
            gate
        ):  # or else the old mark stays, and the next stop is judged
            session.mark = now
            if not session.hears_prompts:  # so no later hook can take the next baseline
                self._renew(gate, reread=False)
        return Reply()


def _new_budget(gate: Gate) -> None:
    conversation.hand_over(gate, spent=0)


def _why_not_done(verdict: Verdict) -> str:
    """For the person, when the agent stops without an accepted claim."""
    causes = "".join(
        f"\n- [{refusal.code}] {clip(' '.join(refusal.message.split()), 240)}"
        for refusal in verdict.refusals[:5]
    )
    if verdict.accepted:
        return f"NOT DONE: nothing has been accepted since the step {verdict.step!r}."
    if verdict.outcome is Outcome.NEEDS_REVIEW:
        return f"NOT DONE: the work needs your review.{causes}\nRun `donegate approve` or `reject`."
    if all(refusal.kind is not Kind.FIXABLE for refusal in verdict.refusals):
        return f"UNVERIFIED: the checks could not tell, so the work is not verified.{causes}"
    return f"NOT DONE: the work was not accepted ({verdict.outcome}).{causes}\n{_AFRESH}"


def _commands(gate: Gate) -> str:
    """What the agent can do from its shell."""
    program = launcher()
    text = f'To give up, run: {program} give-up "the reason"'
    if not gate.status().is_last:
        text += f"\nTo finish the open step, run: {program} claim --step ['its answer, as JSON']"
    return text
