"""Whose edits are whose. Only the agents' are judged: any others move the baseline."""

from __future__ import annotations

from contextlib import suppress

from donegate._common.errors import DoneGateError
from donegate._files.tree import ABSENT, file_digest
from donegate._gate.hosting import state_of
from donegate._gate.verdict import Outcome
from donegate._turns import baselines
from donegate._turns.policy import Next, next_for
from donegate._turns.records import Phase, Session, Stage
from donegate._turns.run_files import baseline
from donegate._turns.shared_run import SharedRun

START_AFRESH = "To take the files as they are for a new baseline, run `{} begin --force`."


def before_turn(shared: SharedRun, own: Session) -> None:
    """At a start or a prompt. What changed while no agent worked is not an agent's."""
    record, gate, is_new_conversation = shared.record, shared.gate, own.phase == Phase.NEW
    busy = [session for session in shared.sessions if session.may_have_worked]
    is_accepted = gate.outcome is Outcome.ACCEPTED
    is_agents_turn = bool(busy) or (record.stage == Stage.BY_HAND and not is_accepted)
    is_edited, work = shared.look(is_agents_turn=is_agents_turn), shared.work()
    if record.stage != Stage.UNCONFIRMED and next_for(gate) is Next.NEW_BASELINE:
        baselines.renew(shared, continued=not is_new_conversation)
    elif is_agents_turn:
        shared.note_work()
    elif is_edited or is_accepted or work.keys() - {*record.pending}:
        _take_persons_edits(shared)
    elif work or record.pending or gate.status().finished:
        pass  # the baseline is that of unfinished work
    elif is_new_conversation:  # which runs the tests only if some failed, or packages changed
        baselines.retake(shared)
    else:
        baselines.follow_head(shared)
    _close_turns(shared, [s for s in busy if s.is_gone and s.name != own.name])
    own.on("look")


def before_claim(shared: SharedRun) -> bool:
    """Move the baseline by other people's commits. True if nothing else has changed.

    Raises ``CannotVerify`` if a remote workspace cannot be read, so that the turn stays open:
    were it to end, the agent's unseen edits would later pass for the person's.
    """
    record = shared.record
    shared.look(is_agents_turn=True)
    is_moved = baselines.undo_aborted_merge(shared) | baselines.move(shared)
    shared.note_work()
    for path in shared.store.edited_config(record.run):
        digest = file_digest(shared.root / path)
        if digest != baseline(shared.gate).get(path, ABSENT)[1:]:
            record.agents_config = record.agents_config | {path: digest}
    return is_moved and not record.pending


def _take_persons_edits(shared: SharedRun) -> None:
    record, gate, history, work = shared.record, shared.gate, shared.history, shared.work()
    agents = {path for path, entry in work.items() if record.unaccepted.get(path) == entry}
    overwritten = work.keys() & set(record.pending) - agents
    if overwritten and history.head != history.record.get("head", ""):
        with suppress(DoneGateError):  # the person may have left the work for another branch
            overwritten &= history.uncommitted() | history.own_paths()
    agents |= overwritten
    if baselines.is_midway(gate) or shared.unscanned_work():
        shared.tell("Edits between turns count as the agent's for now.", START_AFRESH)
    elif agents:
        is_moved = baselines.move(shared, taken=work.keys() - agents)
        shared.note_work()
        if is_moved and gate.outcome is Outcome.NEEDS_REVIEW:  # or the review would be lost
            shared.gate.claim_done(state_of(gate).answer.value, timeout=shared.time_left)
    else:
        baselines.retake(shared)


def _close_turns(shared: SharedRun, gone: list[Session]) -> None:
    for session in gone:
        if shared.record.pending and session.revision != shared.record.revision:
            shared.take_prompts(session)
        session.on("rest")
        session.save()
