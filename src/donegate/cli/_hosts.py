"""The agents that run hooks: where their settings are, and how their messages look."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

from donegate._turns.records import Call

PREFIX = "donegate: "  # starts all that the hooks say, so that they know their own words again


class Host(NamedTuple):
    name: str
    title: str
    settings: str  # relative to the project
    events: tuple[str, ...]  # a start, a prompt, a stop, and then all that end a turn with no stop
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
        Host("claude", "Claude Code", ".claude/settings.json", (*_USUAL, "StopFailure"), 540),
        Host(
            "codex",
            "Codex",
            ".codex/hooks.json",
            (*_USUAL, "Interrupt"),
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
_FIRST_MOMENTS: tuple[Literal["start", "prompt", "stop"], ...] = ("start", "prompt", "stop")
MOMENTS: dict[str, Literal["start", "prompt", "stop", "end"]] = {
    event.lower(): _FIRST_MOMENTS[n] if n < len(_FIRST_MOMENTS) else "end"
    for host in HOSTS.values()
    for n, event in enumerate(host.events)
}

_NEWER = "If the host is newer than this donegate, upgrade donegate"


class Message(NamedTuple):
    session: str
    folders: list[str]
    call: Call


class Reply(NamedTuple):
    block: str = ""  # sends the agent back to work, with this text
    notice: str = ""  # for the person
    urgent: str = ""  # what of it is worth a turn, where only the agent can pass it on
    context: str = ""  # for the agent, at a start or a prompt


def understand(message: dict[str, Any]) -> Message | None:
    """None for a subagent's, whose work is judged at the main agent's stop.

    Raises ``ValueError`` for what is no hook's message.
    """

    def text(*keys: str) -> str | None:
        return next((message[key] for key in keys if isinstance(message.get(key), str)), None)

    if event := text("hook_event_name"):
        if event.lower().startswith("subagent"):
            return None
        if not (moment := MOMENTS.get(event.lower())):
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
    if message.get("agent_id"):
        return None
    tasks = message.get("background_tasks")
    tasks = [task for task in tasks if isinstance(task, dict)] if isinstance(tasks, list) else []
    kinds = [t.get("type") for t in tasks if t.get("status", "running") in ("running", "pending")]
    roots = message.get("workspace_roots")
    folders = [message.get("cwd"), *(roots if isinstance(roots, list) else ())]
    said = text("last_assistant_message", "prompt_response") if moment == "stop" else text("prompt")
    source = text("source") or "startup"
    # Hosts pass on refusals and tasks' results as prompts.
    is_automatic = moment == "prompt" and (said or "").startswith((PREFIX, "<task-notification"))
    call = Call(
        moment,
        said,
        is_startup=source == "startup",
        is_mid_turn=is_automatic or source in ("compact", "system", "poll_event"),
        is_retry=bool(message.get("stop_hook_active") or message.get("loop_count")),
        leaves_tasks=bool(kinds) or event in ("Interrupt", "StopFailure"),  # they list none
        awaits_agents="subagent" in kinds or "workflow" in kinds,
        repeats_itself="prompt_response" in message,
        transcript=text("transcript_path") or "",
    )
    named = [folder for folder in folders if isinstance(folder, str) and folder]
    return Message(text("conversation_id", "session_id") or "", named, call)


def phrase(host: Host, moment: str, reply: Reply) -> dict[str, Any]:
    """A reply as the host wants it. Codex lets the agent stop if it meets an unknown key."""
    if host is CURSOR:
        return _for_cursor(moment, reply)
    output: dict[str, Any] = {"decision": "block", "reason": reply.block} if reply.block else {}
    if reply.notice:
        output["systemMessage"] = reply.notice
    if reply.context:
        event = host.events[moment == "prompt"]
        output["hookSpecificOutput"] = {"hookEventName": event, "additionalContext": reply.context}
    return output


def _for_cursor(moment: str, reply: Reply) -> dict[str, Any]:
    if moment == "prompt":
        return {"continue": True}
    if moment == "start":
        return {"additional_context": reply.context} if reply.context else {}
    if reply.block:
        return {"followup_message": reply.block}
    if moment == "stop" and reply.urgent:  # a follow-up is all that Cursor shows the person
        more = "What they can do is in Cursor's output for hooks.\n" * (
            reply.urgent != reply.notice
        )
        return {
            "followup_message": f"{reply.urgent}\n{more}Tell the user this, and change no file."
        }
    return {}
