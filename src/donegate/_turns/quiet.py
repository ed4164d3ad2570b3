"""The calls that need no gate, because no file was touched. Most are, so this loads little."""

from __future__ import annotations

from pathlib import Path

from donegate._turns.records import Call, Session, WorkspaceRecord
from donegate._turns.snapshot import still_hold


def note_if_quiet(root: Path, folder: Path, session: Session, call: Call) -> bool:
    """Record the call and return True, or leave it to ``Turn``. ``folder`` holds the state."""
    if call.moment == "prompt" and call.is_mid_turn:  # it renews no budget
        session.wake()
        session.is_claiming = False
        session.save()
        return True
    record = WorkspaceRecord.of(folder)
    is_untouched = bool(record.snapshot and still_hold(root, record.snapshot["stamps"]))
    is_unchanged = is_untouched and session.revision == record.revision
    if call.moment == "end":
        if session.may_have_worked:
            is_over = is_unchanged and not call.leaves_tasks
            session.phase, session.left_tasks = "idle" if is_over else "interrupted", False
            session.save()
        return True
    has_run = (folder / f"{record.run}.jsonl").exists() and not record.is_begun_by_hand
    if not (is_untouched and has_run and session.path.exists()):
        return False
    is_at_rest = record.has_prompt_hook and record.is_unused and not session.is_first_turn
    if call.moment == "prompt" and session.phase == "idle" and is_at_rest:
        session.new_budget()
        session.phase, session.revision = "working", record.revision
    elif call.moment == "stop" and is_unchanged and session.phase != "blocked" and not session.news:
        session.left_tasks = call.leaves_tasks
        session.phase = "working" if call.awaits_agents else "idle"
    else:
        return False
    session.transcript = call.transcript
    session.save()
    return True
