"""The agents that run hooks: where their settings are, and how their messages look."""

from __future__ import annotations

from typing import Any, NamedTuple


class Host(NamedTuple):
    name: str
    title: str
    settings: str  # relative to the project
    events: tuple[str, ...]  # a session starts; a prompt arrives; the agent stops; the session ends
    deadline: float  # in seconds, without --timeout: less than the host allows by default
    time_unit: int = 1  # of `timeout` in the settings, to the second
    advice: str = ""


_USUAL = ("SessionStart", "UserPromptSubmit", "Stop", "SessionEnd")
CURSOR = Host(
    "cursor",
    "Cursor",
    ".cursor/hooks.json",
    ("sessionStart", "beforeSubmitPrompt", "stop", "sessionEnd"),
    45,
)
HOSTS = {
    host.name: host
    for host in (
        Host("claude", "Claude Code", ".claude/settings.json", _USUAL, 540),
        Host(
            "codex",
            "Codex",
            ".codex/hooks.json",
            _USUAL,
            540,
            advice="Codex skips new hooks until you trust them: type /hooks there.",
        ),
        Host(
            "gemini",
            "Gemini CLI",
            ".gemini/settings.json",
            ("SessionStart", "BeforeAgent", "AfterAgent", "SessionEnd"),
            45,
            time_unit=1000,
            advice="Gemini CLI runs a project's hooks only in a trusted folder.",
        ),
        CURSOR,
    )
}
_MOMENTS = {
    event.lower(): moment
    for host in HOSTS.values()
    for event, moment in zip(host.events, ("start", "prompt", "stop", "end"), strict=True)
}

_NEWER = "If the host is newer than this donegate, upgrade donegate"
_PERSONS_COMMANDS = ("`donegate review`", "`donegate begin --force`")


class Call(NamedTuple):
    """A host's message, in the terms that all hosts share."""

    moment: str  # start, prompt, stop, end; empty for anything that is none of our business
    session: str
    folders: list[str]
    source: str  # why the session starts, or who sent the prompt
    text: str | None  # the prompt, or the agent's last message
    is_retry: bool  # a hook has already sent the agent back
    leaves_tasks: bool  # the agent stops while its background tasks go on
    awaits_agents: bool  # one of those is a subagent, whose result will wake it
    repeats_itself: bool  # its last message starts with all its earlier ones of the turn
    transcript: str


class Reply(NamedTuple):
    block: str = ""  # sends the agent back to work, with this text
    notice: str = ""  # for the person
    is_urgent: bool = False  # the notice is worth a turn, where a host can show it no other way
    context: str = ""  # for the agent, at the start of a session


def understand(message: dict[str, Any]) -> Call:
    """Raises ``ValueError`` for what is no hook's message."""

    def text(*keys: str) -> str | None:
        return next((message[key] for key in keys if isinstance(message.get(key), str)), None)

    if event := text("hook_event_name"):
        moment = _MOMENTS.get(event.lower(), "")
        if not (moment or event.lower().startswith("subagent")):
            raise ValueError(f"the event {event[:60]!r} is none of its own. {_NEWER}")
    elif message.keys() & {"stop_hook_active", "loop_count", "status"}:
        moment = "stop"
    elif text("source"):
        moment = "start"
    else:
        raise ValueError("it has no hook_event_name")
    for key in ("session_id", "conversation_id", "cwd"):
        if not isinstance(message.get(key) or "", str):
            raise ValueError(f"its {key} is not text. {_NEWER}")
    status = message.get("status", "completed") if moment == "stop" else "completed"
    if status in ("aborted", "error"):  # nobody says done
        moment = "end"
    elif status != "completed":
        raise ValueError(f"its status {str(status)[:60]!r} is not known. {_NEWER}")
    if message.get("agent_id"):  # a subagent's, whose work is judged when the main agent stops
        moment = ""
    tasks = message.get("background_tasks")
    tasks = [task for task in tasks if isinstance(task, dict)] if isinstance(tasks, list) else []
    kinds = [t.get("type") for t in tasks if t.get("status", "running") in ("running", "pending")]
    roots = message.get("workspace_roots")
    folders = [message.get("cwd"), *(roots if isinstance(roots, list) else ())]
    said = ("last_assistant_message", "prompt_response") if moment == "stop" else ("prompt",)
    return Call(
        moment,
        text("conversation_id", "session_id") or "",
        [folder for folder in folders if isinstance(folder, str) and folder],
        text("source") or "startup",
        text(*said),
        bool(message.get("stop_hook_active") or message.get("loop_count")),
        bool(kinds),
        "subagent" in kinds or "workflow" in kinds,
        "prompt_response" in message,
        text("transcript_path") or "",
    )


def phrase(host: Host, moment: str, reply: Reply) -> dict[str, Any]:
    """A reply as the host wants it. Codex lets the agent stop if it meets an unknown key."""
    if host is CURSOR:
        return _for_cursor(moment, reply)
    output: dict[str, Any] = {"decision": "block", "reason": reply.block} if reply.block else {}
    if reply.notice:
        output["systemMessage"] = reply.notice
    if reply.context and moment == "start":
        context = {"hookEventName": "SessionStart", "additionalContext": reply.context}
        output["hookSpecificOutput"] = context
    return output


def _for_cursor(moment: str, reply: Reply) -> dict[str, Any]:
    if moment == "prompt":
        return {"continue": True}
    if moment == "start":
        return {"additional_context": reply.context} if reply.context else {}
    if reply.block:
        return {"followup_message": reply.block}
    if moment == "stop" and reply.is_urgent:  # a follow-up is all that Cursor shows the person
        lines = reply.notice.splitlines()
        told = [line for line in lines if not any(each in line for each in _PERSONS_COMMANDS)]
        told += ["What they can do is in Cursor's output for hooks."] * (told != lines)
        return {"followup_message": "\n".join([*told, "Tell the user this, and change no file."])}
    return {}
