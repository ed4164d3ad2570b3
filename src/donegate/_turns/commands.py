"""What a person or an agent does to the shared run from outside a hook: from a shell, say."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from donegate._common.errors import CannotVerify, DoneGateError
from donegate._gate.gate import Gate
from donegate._gate.hosting import recorded
from donegate._gate.refusals import gave_up
from donegate._gate.verdict import Outcome, Verdict
from donegate._turns import baselines, edits
from donegate._turns.policy import Next, next_for
from donegate._turns.quiet import masked
from donegate._turns.records import CLAIM_LOCK, Session, Stage, WorkspaceRecord
from donegate._turns.shared_run import SharedRun
from donegate._turns.store import Config, Store

_REPLACED = (
    "`donegate begin` replaced the baseline and the config: "
    "whatever was changed before that is not verified."
)
_IN_A_TURN = (
    "An approval was given while an agent was at work, so it does not count. "
    "The work still waits for your review."
)
_PASSED = (Outcome.ACCEPTED, Outcome.NEEDS_REVIEW)


def begin(store: Store, config: Config, **options: Any) -> Gate:
    """Start afresh, for every conversation. ``options`` are those of ``contract.begin``."""
    with SharedRun.locked(store) as shared:
        had_run, sessions = bool(shared.record.run), shared.sessions
        baselines.begin(shared, config, expects_change=not shared.in_turn(), **options)
        if all(session.is_gone for session in sessions):
            shared.record.stage = Stage.BY_HAND
        for session in sessions:
            session.revision = shared.record.revision
            session.on("new baseline")
            # An agent can run this command too, so it must never go unnoticed.
            session.tell(_REPLACED if had_run and session.may_have_worked else "")
        return shared.gate


def outcome_so_far(store: Store) -> Outcome:
    """Of the work that a new baseline would take in. What a turn does is open until its stop."""
    outcome = recorded(store.journal()).outcome
    is_in_turn = any(session.is_in_turn for session in Session.all(store))
    if outcome is Outcome.ACCEPTED and (is_in_turn or is_unconfirmed(store)):
        return Outcome.OPEN
    return outcome


def is_unconfirmed(store: Store) -> bool:
    return WorkspaceRecord(store).stage == Stage.UNCONFIRMED


@contextmanager
def judging(store: Store, *, is_claim: bool = True, task: str | None = None) -> Iterator[Gate]:
    """The run under way, for a command that judges it. A ``task`` replaces the run's."""
    store.journal(WorkspaceRecord(store).run)  # raises if there is none
    with store.lock(CLAIM_LOCK):
        with SharedRun.locked(store) as shared:
            in_turn = shared.in_turn()
            if in_turn and task is not None:
                raise DoneGateError("An agent is at work here, and its task is its prompts.")
            _follow(shared, is_claim)
            gate = shared.gate
            for session in in_turn:
                shared.take_prompts(session)
            if task is not None:
                gate.set_task(task)
        yield gate
        with SharedRun.locked(store) as shared:
            if is_claim and in_turn and shared.gate.outcome in _PASSED:
                shared.record.stage = Stage.UNCONFIRMED
            elif is_claim and next_for(shared.gate) is Next.NEW_BASELINE:
                shared.accept()


def _follow(shared: SharedRun, is_claim: bool) -> None:
    """Bring the baseline up to date with git."""
    is_by_hand = shared.record.stage == Stage.BY_HAND
    if shared.gate.outcome not in (Outcome.OPEN, *_PASSED):
        pass  # a moved baseline would open the run again
    elif is_claim or is_by_hand or shared.anyone_may_have_worked:
        with suppress(CannotVerify):  # the verdict will say so
            edits.before_claim(shared)
    else:  # a person's check between turns makes none of their edits the agent's
        baselines.move(shared)
    if is_by_hand:
        shared.record.stage = Stage.BY_HAND
    shared.make_current()


def give_up(store: Store, reason: str, name: str | None) -> Verdict:
    """End the turn of the conversation with that name, and the run if no other is at work."""
    with SharedRun.locked(store) as shared:
        gate, sessions = shared.gate, shared.sessions
        reason = masked(reason, store.root, shared.record)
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


def answer_review(store: Store, by: str, rejection: str | None) -> Verdict:
    """Approve the claim that waits, or reject it with a reason."""
    with SharedRun.locked(store) as shared:
        gate, at_work = shared.gate, shared.in_turn()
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
