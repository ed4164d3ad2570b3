"""A host's calls, and the answer to those that need no gate because no file was touched.

Most calls are of that kind, so this module loads little.
"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from blake3 import blake3

from donegate._common import secrets
from donegate._common.text import decode, scrub
from donegate._files import state_files
from donegate._files.stamps import Stamps, walk
from donegate._files.tree import chunks, file_digest
from donegate._turns.records import SENT_BACK, Phase, Session, Stage, WorkspaceRecord
from donegate._turns.store import Store
from donegate._turns.transcript import after_marker, announces_a_change

PREFIX = "donegate: "  # starts all that the hooks say, so that they know their own words again
GIVE_UP, STEP_DONE = "GIVE UP", "STEP DONE"  # for an agent whose shell cannot write the state

Moment = Literal["start", "prompt", "message", "stop", "end"]


class Call(NamedTuple):
    """What a host reports, in terms that all hosts share."""

    moment: Moment
    text: str | None = None  # the prompt, or the agent's last message
    is_startup: bool = False  # a start of a new conversation, as against a resumed one
    is_mid_turn: bool = False  # a start after compaction, or a prompt that no person sent
    is_retry: bool = False  # a hook has already sent the agent back
    leaves_tasks: bool = False  # the agent stops while its background tasks go on
    awaits_agents: bool = False  # one of those is a subagent, whose result will wake it
    repeats_itself: bool = False  # its last message starts with all its earlier ones of the turn
    transcript: str = ""  # a file that the host writes to while the conversation lives


class Reply(NamedTuple):
    block: str = ""  # sends the agent back to work, with this text
    notice: str = ""  # for the person
    urgent: str = ""  # what of it is worth a turn, where only the agent can pass it on
    context: str = ""  # for the agent, at a start or a prompt


def note_if_quiet(store: Store, session: Session, call: Call) -> bool:
    """Record the call and return True, or leave it to ``Turn``."""
    record, message = WorkspaceRecord(store), session.path.with_suffix(".message")
    if call.moment == "message":  # a file of its own, as it may come while the stop is judged
        state_files.write(message, {"text": masked(call.text, store.root, record)})
        return True
    if call.moment == "prompt":
        message.unlink(missing_ok=True)
    if call.moment == "prompt" and call.is_mid_turn:  # it renews no budget, and is no task
        session.on("wake")
    elif call.moment == "end":
        if not session.may_have_worked:
            return True
        is_over = session.revision == record.revision and _is_untouched(store, record)
        session.on("rest" if is_over and not call.leaves_tasks else "interruption")
    elif not (_needs_no_run(record, session, call) and _is_untouched(store, record)):
        return False
    elif call.moment == "prompt":
        session.hear(masked(call.text, store.root, record), record.revision)
    elif call.awaits_agents:
        session.on("wake")
    else:
        session.rest(call.leaves_tasks)
    session.transcript = call.transcript or session.transcript
    session.save()
    return True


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


def _is_untouched(store: Store, record: WorkspaceRecord) -> bool:
    taken = record.snapshot and record.snapshot["stamps"]
    return bool(store.has(record.run) and taken and still_hold(store.root, taken))


def stamps(root: Path, skipped: Iterable[str], extra: Iterable[str]) -> dict[str, Any]:
    """Stamp every file outside the ``skipped`` folders, and the ``extra`` files and folders.

    Stamps err one way only: in doubt they say "touched", and the files' content then decides.
    """
    skipped, extra = sorted(skipped), sorted(extra)
    more = [path for start in extra for path in walk(root, start=start)]
    found = Stamps(root, sorted([*walk(root, set(skipped)), *more]))
    digest = blake3(ascii(found.stamps).encode()).hexdigest()
    return {"skipped": skipped, "extra": extra, "digest": digest, "recent": found.recent}


def still_hold(root: Path, taken: dict[str, Any]) -> bool:
    return stamps(root, taken["skipped"], taken["extra"])["digest"] == taken["digest"] and all(
        file_digest(root / path) == digest for path, digest in taken["recent"].items()
    )


def last_message(session: Session, call: Call) -> str | None:
    if call.text is None:
        return (state_files.read(session.path.with_suffix(".message")) or {}).get("text")
    length = int(session.said.partition(":")[0] or 0)
    if call.repeats_itself and signature(call.text[:length]) == session.said:
        return call.text[length:].removeprefix("\n")
    return call.text


def signature(text: str) -> str:
    return f"{len(text)}:{state_files.short_digest(text)}"


def masked(text: str | None, root: Path, record: WorkspaceRecord) -> str:
    """A person's or an agent's words, fit to be stored though no gate has read the secret files."""
    for path in (record.snapshot or {}).get("secret_files", [".env"]):
        with suppress(OSError, UnicodeError):
            secrets.learn(decode(next(chunks(root / path), b"")), path)
    return secrets.mask_literals(scrub(text or ""))
