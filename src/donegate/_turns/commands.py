"""What a person or an agent does to the shared run from outside a hook: from a shell, say."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from donegate._common.errors import CannotVerify, DoneGateError
from donegate._gate.gate import Gate
from donegate._gate.refusals import gave_up
from donegate._gate.verdict import Outcome, Verdict
from donegate._turns import conversation
from donegate._turns.records import Session, WorkspaceRecord
from donegate._turns.shared_run import Config, Project, SharedRun

_REPLACED = (
    "`donegate begin` replaced the baseline and the config: "
    "whatever was changed before that is not verified."
)
_IN_A_TURN = (
    "An approval was given while an agent was at work, so it does not count. "
    "The work still waits for your review."
)


def begin(project: Project, config: Config, inputs: Any = None, *, fresh: bool = False) -> Gate:
    """Start afresh, for every conversation."""
    with SharedRun.locked(project) as shared:
        had_run, sessions = bool(shared.record.run), shared.sessions
        shared.begin(config, inputs, fresh=fresh)
        shared.record.is_begun_by_hand = all(session.is_gone for session in sessions)
        for session in sessions:
            session.revision = shared.record.revision
            session.phase = "working" if session.phase == "blocked" else session.phase
            # An agent can run this command too, so it must never go unnoticed.
            session.tell(_REPLACED if had_run and session.may_have_worked else "")
        return shared.gate


def outcome_so_far(project: Project) -> Outcome:
    """Of the work that a new baseline would take in. In a turn, that is all up to this moment."""
    is_in_turn = any(session.is_in_turn for session in Session.all(project.folder))
    run = WorkspaceRecord.of(project.folder).run if is_in_turn else None
    outcome = conversation.recorded(project.journal(run)).outcome
    if is_in_turn and outcome is Outcome.ACCEPTED:
        return outcome if conversation.is_as_judged(project.resume(run)) else Outcome.OPEN
    return outcome


@contextmanager
def judging(project: Project, *, is_claim: bool = True) -> Iterator[Gate]:
    """The run under way, for a command that judges it."""
    project.journal(WorkspaceRecord.of(project.folder).run)  # raises if there is none
    with SharedRun.claiming(project):
        with SharedRun.locked(project) as shared:
            is_by_hand = shared.record.is_begun_by_hand
            if shared.gate.outcome not in (Outcome.OPEN, Outcome.ACCEPTED, Outcome.NEEDS_REVIEW):
                pass  # a moved baseline would open the run again
            elif is_claim or is_by_hand or any(s.may_have_worked for s in shared.sessions):
                with suppress(CannotVerify):  # the verdict will say so
                    shared.before_claim()
            else:  # a person's check between turns makes none of their edits the agent's
                shared.move_baseline()
            shared.record.is_begun_by_hand, gate = is_by_hand, shared.gate
            shared.make_current()
        yield gate
        with SharedRun.locked(project) as shared:
            if conversation.is_settled(shared.gate, may_have_worked=True):
                shared.accept()


def give_up(project: Project, reason: str, name: str | None) -> Verdict:
    """End the turn of the conversation with that name, and the run if no other is at work."""
    with SharedRun.locked(project) as shared:
        gate, sessions = shared.gate, shared.sessions
        own = [s for s in sessions if (s.name == name if name else s.is_in_turn)]
        if len(own) > 1 or (name and not own):
            raise DoneGateError("Say which conversation gives up: a refusal names its --session.")
        for session in own:
            session.gave_up = reason
            session.save()
        shared.make_current()
        is_shared = any(session.is_in_turn and session not in own for session in sessions)
    if own and (is_shared or gate.outcome is not Outcome.OPEN):
        refusals, step = (gave_up(reason),), gate.status().step
        return Verdict(accepted=False, outcome=Outcome.GAVE_UP, step=step, refusals=refusals)
    return gate.give_up(reason)


def answer_review(project: Project, by: str, rejection: str | None) -> Verdict:
    """Approve the claim that waits, or reject it with a reason."""
    with SharedRun.locked(project) as shared:
        gate = shared.gate
        at_work = [session for session in shared.sessions if session.is_in_turn]
        if at_work and rejection is None and gate.outcome is Outcome.NEEDS_REVIEW:
            for session in at_work:  # an agent has a shell, and may be the one who asks
                session.tell(_IN_A_TURN)
            raise DoneGateError(
                "An approval does not count while an agent is at work here. A person can give it "
                "once every conversation has ended its turn, or has been closed."
            )
        verdict = gate.approve(by=by) if rejection is None else gate.reject(by=by, reason=rejection)
        if verdict.codes == ("nothing_to_review",):
            raise DoneGateError(verdict.refusals[0].message)
        if verdict.outcome is Outcome.ACCEPTED:
            shared.accept()
        elif rejection is not None:
            shared.record.rejection = verdict.refusals[0].message
        return verdict
