"""The agents that run hooks: where their settings are, and how their messages look."""

from __future__ import annotations

import os
import re
from typing import Any, NamedTuple

from donegate._files.state_files import short_digest
from donegate._turns import transcript
from donegate._turns.quiet import PREFIX, Call, Moment, Reply


class Host(NamedTuple):
    name: str
    title: str
    settings: str  # relative to the project
    events: tuple[str, ...]  # a start, a prompt, a stop, and then any others
    deadline: float  # in seconds, without --timeout: less than the host allows by default
    advice: str = ""
    timeouts: tuple[tuple[str, int], ...] = (("timeout", 1),)  # each setting, and a second in it
    windows_key: str = ""  # the setting for a command of Windows' own
    is_flat: bool = False  # its settings have a version, and list hooks with no group around them


_USUAL = ("SessionStart", "UserPromptSubmit", "Stop", "SessionEnd")
CLAUDE = Host("claude", "Claude Code", ".claude/settings.json", (*_USUAL, "StopFailure"), 540)
CODEX = Host(
    name="codex",
    title="Codex",
    settings=".codex/hooks.json",
    events=(*_USUAL, "Interrupt"),
    deadline=540,
    advice="Codex skips new hooks until you trust them: type /hooks there.",
    windows_key="commandWindows",
)
GEMINI = Host(
    name="gemini",
    title="Gemini CLI",
    settings=".gemini/settings.json",
    events=("SessionStart", "BeforeAgent", "AfterAgent", "SessionEnd"),
    deadline=45,
    advice="Gemini CLI runs a project's hooks only in a trusted folder.",
    timeouts=(("timeout", 1000),),
)
CURSOR = Host(
    name="cursor",
    title="Cursor",
    settings=".cursor/hooks.json",
    events=("sessionStart", "beforeSubmitPrompt", "stop", "sessionEnd", "afterAgentResponse"),
    deadline=45,
    is_flat=True,
)
COPILOT = Host(
    name="copilot",
    title="Copilot CLI and VS Code",
    settings=".github/hooks/donegate.json",
    events=("sessionStart", "userPromptSubmitted", "agentStop", "sessionEnd"),
    deadline=15,
    advice="Copilot CLI runs a project's hooks only in a trusted folder.",
    timeouts=(("timeoutSec", 1), ("timeout", 1)),
    windows_key="powershell",
    is_flat=True,
)
HOSTS = {host.name: host for host in (CLAUDE, CODEX, GEMINI, CURSOR, COPILOT)}

_IN_ORDER: tuple[Moment, ...] = ("start", "prompt", "stop", "end", "end")
MOMENTS: dict[str, Moment] = {
    event.lower(): moment
    for host in HOSTS.values()
    for event, moment in zip(host.events, _IN_ORDER, strict=False)
} | {"afteragentresponse": "message"}
# A message that names no event is known by the first of these fields that it has.
_TELLTALES: dict[str, Moment] = {
    **dict.fromkeys(("stop_hook_active", "loop_count", "status", "stop_reason"), "stop"),
    **{"prompt": "prompt", "source": "start", "reason": "end"},
}
_STATUSES: dict[str, Moment] = {"completed": "stop", "aborted": "end", "error": "end"}  # Cursor's
_TEXTS = {
    "prompt": ("prompt",),
    "message": ("text",),
    "stop": ("last_assistant_message", "prompt_response"),
}
_NEWER = "If the host is newer than this donegate, upgrade donegate"


class Message(NamedTuple):
    host: Host
    session: str  # its name in the store
    folders: list[str]
    call: Call


def understand(host: Host, sent: object) -> Message | None:
    """None for a subagent's, whose work is judged at the main agent's stop.

    Raises ``ValueError`` for what is no hook's message.
    """
    if not isinstance(sent, dict):
        raise ValueError("it is not a JSON object")
    fields = {re.sub("(?=[A-Z])", "_", key).lower(): value for key, value in sent.items()}
    for key in ("session_id", "conversation_id", "cwd"):
        if not isinstance(fields.get(key) or "", str):
            raise ValueError(f"its {key} is not text. {_NEWER}")
    event = (_text(fields, "hook_event_name") or "").lower()
    if event.startswith("subagent") or fields.get("agent_id"):
        return None
    host, call = _sender(host, fields), _call(fields, event)
    if host is COPILOT and call.moment == "stop" and call.text is None and call.transcript:
        said = transcript.last_message(call.transcript, is_lagging=_is_copilot_cli())
        call = call._replace(text=said)
    session = _text(fields, "conversation_id", "session_id") or ""
    return Message(host, f"{host.name}-{short_digest(session)}", _folders(fields), call)


def _text(fields: dict[str, Any], *keys: str) -> str | None:
    return next((fields[key] for key in keys if isinstance(fields.get(key), str)), None)


def _list(fields: dict[str, Any], key: str, kind: type) -> list[Any]:
    items = fields.get(key)
    return [item for item in items if isinstance(item, kind)] if isinstance(items, list) else []


def _sender(host: Host, fields: dict[str, Any]) -> Host:
    """Cursor, Copilot CLI and VS Code run Claude Code's hooks too."""
    if "cursor_version" in fields:
        return CURSOR
    is_copilots = "timestamp" in fields and "permission_mode" not in fields
    return COPILOT if host is CLAUDE and is_copilots else host


def _is_copilot_cli() -> bool:
    return "COPILOT_CLI" in os.environ


def _moment(fields: dict[str, Any], event: str) -> Moment:
    if event and event not in MOMENTS:
        raise ValueError(f"the event {event[:60]!r} is none of its own. {_NEWER}")
    moment = MOMENTS.get(event) or next((m for key, m in _TELLTALES.items() if key in fields), None)
    if moment is None:
        raise ValueError("it has no hook_event_name")
    if moment != "stop":
        return moment
    if (status := str(fields.get("status", "completed"))) not in _STATUSES:
        raise ValueError(f"its status {status[:60]!r} is not known. {_NEWER}")
    return _STATUSES[status]


def _call(fields: dict[str, Any], event: str) -> Call:
    moment, source = _moment(fields, event), _text(fields, "source") or "startup"
    text = _text(fields, *_TEXTS.get(moment, ()))
    # Hosts pass on refusals and tasks' results as prompts.
    is_automatic = moment == "prompt" and (text or "").startswith((PREFIX, "<task-notification"))
    running = [
        task.get("type")
        for task in _list(fields, "background_tasks", dict)
        if task.get("status", "running") in ("running", "pending")
    ]
    return Call(
        moment,
        text,
        is_startup=source in ("startup", "new"),
        is_mid_turn=is_automatic or source in ("compact", "system", "poll_event"),
        is_retry=bool(fields.get("stop_hook_active") or fields.get("loop_count")),
        leaves_tasks=bool(running) or event in ("interrupt", "stopfailure"),  # they list none
        awaits_agents="subagent" in running or "workflow" in running,
        repeats_itself="prompt_response" in fields,
        transcript=_text(fields, "transcript_path") or "",
    )


def _folders(fields: dict[str, Any]) -> list[str]:
    named = filter(None, [fields.get("cwd"), *_list(fields, "workspace_roots", str)])
    # On Windows, Cursor writes a root as the path of a URL: /c:/x.
    return [re.sub(r"^/(?=[a-zA-Z]:(?:/|$))", "", folder) for folder in named]


def phrase(host: Host, moment: str, reply: Reply) -> list[dict[str, Any]]:
    """A reply as the host wants it, a line each. Codex lets the agent stop at an unknown key."""
    if host is CURSOR:
        return [_for_cursor(moment, reply)]
    output: dict[str, Any] = {"decision": "block", "reason": reply.block} if reply.block else {}
    if host is COPILOT and reply.block:  # VS Code reads only this
        output["hookSpecificOutput"] = {"hookEventName": "Stop", **output}
    if reply.notice:
        output["systemMessage"] = reply.notice
    if reply.context:
        event = (CLAUDE if host is COPILOT else host).events[moment == "prompt"]
        output["hookSpecificOutput"] = {"hookEventName": event, "additionalContext": reply.context}
    if host is not COPILOT or not _is_copilot_cli():
        return [output]
    # Copilot CLI has keys of its own, and shows the person only lines of progress.
    output |= {"additionalContext": reply.context} if reply.context else {}
    return [{"type": "progress", "message": reply.notice}, output] if reply.notice else [output]


def _for_cursor(moment: str, reply: Reply) -> dict[str, Any]:
    if moment == "prompt":
        return {"continue": True}
    if moment == "start" and reply.context:
        return {"additional_context": reply.context}
    if reply.block:
        return {"followup_message": reply.block}
    if moment == "stop" and reply.urgent:  # a follow-up is all that Cursor shows the person
        lines = [reply.urgent, "Tell the user this, and change no file."]
        if reply.urgent != reply.notice:
            lines.insert(1, "What they can do is in Cursor's output for hooks.")
        return {"followup_message": "\n".join(lines)}
    return {}
