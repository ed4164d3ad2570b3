"""What an agent said and did in a turn, from its last message and its host's transcript.

No host promises its transcript's format, so one that is not understood shows nothing.
"""

from __future__ import annotations

import json
import os
import re
import time
from contextlib import suppress
from typing import Any

# A marker starts a line or a sentence, perhaps in Markdown.
_MARKER = r"(?ms)(?:^|[.!] )[ \t>#*_`-]*{}[*_`]*(?::[*_`]*(.*)|\.?[*_`]*[ \t]*$)"
_CHANGED = "fixed|added|changed|updated|implemented|removed|renamed|refactored|replaced|patched"
_ANNOUNCEMENT = (
    rf"(?im)(?:\bI(?:.ve| have)? (?:now |just |also )?|^[ *-]*|\b(?:is|are) now )(?:{_CHANGED})\b"
)
_TOOL_CALL = (
    rb'"type": ?"(?:\w*tool_use|tool_result|\w+_call|\w+_call_output|tool\.\w+)"'
    rb'|"toolCalls": ?\[ ?\{|"functionResponse"'
)
_SPEAKERS = {
    **dict.fromkeys(("user", "user.message"), "person "),
    **dict.fromkeys(("assistant", "assistant.message", "gemini"), "agent "),
}
_TAIL = 1 << 20  # bytes; a turn with no tool call is short
_FLUSH = 2  # seconds at most; Copilot CLI writes its transcript some 0.1 s behind its hooks


def after_marker(marker: str, message: str) -> str | None:
    """All that follows ``MARKER:`` in the message, less a code fence. None if it has no marker."""
    found = re.search(_MARKER.format(marker), message)
    return found and re.sub(r"^```\w*|```$", "", (found[1] or "").strip()).strip()


def announces_a_change(message: str) -> bool:
    """A guess at English prose: good for a word to the person, and never for a refusal."""
    return re.search(_ANNOUNCEMENT, message) is not None


def shows_only_talk(path: str) -> bool:
    """Whether the last turn is a prompt and an answer, with no tool call."""
    events = "".join(
        "tool " if re.search(_TOOL_CALL, line) else _SPEAKERS.get(_kind(_entry(line)), "")
        for line in _tail(path)
    )
    # A "prompt" right after a tool call is the host's own, in mid-turn: a summary, say.
    return re.search(r"(?:^|agent )(?:person )+(?:agent )+$", events) is not None


def last_message(path: str, *, is_lagging: bool) -> str | None:
    """From the transcript of Copilot, whose stop holds no text."""
    deadline = time.monotonic() + (_FLUSH if is_lagging else 0)
    while not _ends_in_a_stop(lines := _tail(path)) and time.monotonic() < deadline:
        time.sleep(0.02)
    for entry in map(_entry, reversed(lines)):
        if _kind(entry) in _SPEAKERS:
            match entry:
                case {"type": "assistant.message", "data": {"content": str(text)}}:
                    return text
            break
    return None


def _ends_in_a_stop(lines: list[bytes]) -> bool:
    return bool(lines) and b'"hook.start"' in lines[-1] and b'"agentStop"' in lines[-1]


def _tail(path: str) -> list[bytes]:
    if not os.path.isfile(path):
        return []
    with suppress(OSError), open(path, "rb") as file:
        start = max(file.seek(0, 2) - _TAIL, 0)
        file.seek(start)
        lines = file.read(_TAIL).splitlines()
        return [b'{"type": "tool_use"}', *lines] if start else lines  # the rest may hold one
    return []


def _entry(line: bytes) -> dict[str, Any]:
    with suppress(ValueError, TypeError, RecursionError):
        return dict(json.loads(line))
    return {}


def _kind(entry: dict[str, Any]) -> str:
    payload = entry.get("payload")  # Codex wraps its messages
    return str(payload.get("role") if isinstance(payload, dict) else entry.get("type"))
