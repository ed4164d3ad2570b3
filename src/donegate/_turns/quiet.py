"""The calls that need no gate, because no file was touched. Most are, so this loads little."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from donegate._common import secrets
from donegate._common.text import scrub
from donegate._files import state_files
from donegate._files.tree import chunks
from donegate._turns.records import SENT_BACK, Call, Phase, Session, Stage, WorkspaceRecord
from donegate._turns.run_files import still_hold
from donegate._turns.transcript import after_marker, announces_a_change

GIVE_UP, STEP_DONE = "GIVE UP", "STEP DONE"  # for an agent whose shell cannot write the state


def note_if_quiet(root: Path, folder: Path, session: Session, call: Call) -> bool:
    """Record the call and return True, or leave it to ``Turn``. ``folder`` holds the state."""
    record, message = WorkspaceRecord.of(folder), session.path.with_suffix(".message")
    if call.moment == "message":  # a file of its own, as it may come while the stop is judged
        state_files.write(message, {"text": masked(call.text or "", root, record)})
        return True
    if call.moment == "prompt":
        message.unlink(missing_ok=True)
    if call.moment == "prompt" and call.is_mid_turn:  # it renews no budget, and is no task
        session.on("wake")
    elif call.moment == "end":
        if not session.may_have_worked:
            return True
        is_over = session.revision == record.revision and _is_untouched(root, record)
        session.on("rest" if is_over and not call.leaves_tasks else "interruption")
    elif not (_needs_no_run(record, session, call) and _is_untouched(root, record)):
        return False
    elif call.moment == "prompt":
        session.hear(masked(call.text or "", root, record), record.revision)
    elif call.awaits_agents:
        session.on("wake")
    else:
        session.rest(call)
    session.transcript = call.transcript or session.transcript
    session.save()
    return True


def _is_untouched(root: Path, record: WorkspaceRecord) -> bool:
    has_run = record.path.with_name(f"{record.run}.jsonl").exists()
    return bool(has_run and record.snapshot and still_hold(root, record.snapshot["stamps"]))


def _needs_no_run(record: WorkspaceRecord, session: Session, call: Call) -> bool:
    """Provided that no file was touched since the last look."""
    if call.moment == "prompt":
        is_at_rest = record.stage == Stage.UNUSED and session.phase == Phase.IDLE
        return is_at_rest and record.has_prompt_hook
    if call.moment != "stop" or session.revision != record.revision:
        return False
    if record.stage in (Stage.BY_HAND, Stage.UNCONFIRMED) or session.phase in SENT_BACK:
        return False
    said = last_message(session, call) or ""
    has_marker = any(after_marker(marker, said) is not None for marker in (GIVE_UP, STEP_DONE))
    return not (session.news or session.gave_up or has_marker or announces_a_change(said))


def last_message(session: Session, call: Call) -> str | None:
    if call.text is None:
        return (state_files.read(session.path.with_suffix(".message")) or {}).get("text")
    length = int(session.said.partition(":")[0] or 0)
    if call.repeats_itself and signature(call.text[:length]) == session.said:
        return call.text[length:].removeprefix("\n")
    return call.text


def signature(text: str) -> str:
    return f"{len(text)}:{state_files.short_digest(text)}"


def masked(text: str, root: Path, record: WorkspaceRecord) -> str:
    """A person's or an agent's words, fit to be stored though no gate has read the secret files."""
    for path in (record.snapshot or {}).get("secret_files", [".env"]):
        with suppress(OSError):
            secrets.learn(next(chunks(root / path), b"").decode(errors="replace"))
    return secrets.mask_literals(scrub(text))
