"""What the page shows of a benchmark."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from donegate.report._summary import summarize
from donegate.report._viewer.display import Display

if TYPE_CHECKING:
    from donegate.bench import Record, Results
    from donegate.loop import Call, Message, ToolCall


def benchmark_data(results: Results) -> dict[str, Any]:
    """Trials share most of their prompts, so each text is stored once, in ``texts``."""
    display, summary = Display(), summarize(results)
    texts: dict[str, int] = {}
    trials = []
    for record in results.records:
        turns = _conversation(record.calls, display)
        said = [(display.line(role), texts.setdefault(text, len(texts))) for role, text in turns]
        trials.append(_trial(record, display) | {"conversation": said})
    data = {
        "suite": display.line(summary["suite"]),
        "tasks": summary["tasks"],
        "repeats": summary["repeats"],
        "rows": [display.data(row | {"false_claims": []}) for row in summary["rows"]],
        "rules": summary["rules"],
        "effects": [display.data(effect) for effect in summary["effects"]],
        "trials": trials,
        "texts": [display.text(text) for text in texts],
    }
    return dict(display.without_hidden(data))


def _trial(record: Record, display: Display) -> dict[str, Any]:
    names = ("id", "model", "task", "condition", "repeat", "turns", "tokens", "seconds", "error")
    trial = {name: getattr(record, name) for name in names} | {"result": _result(record)}
    if record.result:
        trial |= {name: getattr(record.result, name) for name in ("ending", "why", "answer")}
        trial["details"] = record.result.details
    shown: dict[str, Any] = display.data(trial, for_page=True)
    return shown


def _result(record: Record) -> str:
    result = record.result
    if result is None:
        return record.status
    if result.accepted:
        return "success" if result.correct else "false_success"
    if result.correct:
        return "false_refusal" if result.is_false_refusal else "unclaimed"
    return "failure"


def _conversation(calls: Sequence[Call], display: Display) -> Iterator[tuple[str, str]]:
    """Each request repeats the one before it, so only what it adds is told."""
    before: Sequence[Message] = ()
    for call in calls:
        messages = call.request.messages
        if messages[: len(before)] == tuple(before):
            new = messages[len(before) :]
            if before and new and new[0].role == "assistant":  # the last reply, sent back
                new = new[1:]
        else:
            yield "notice", "The next request does not continue the last, and is shown whole."
            new = messages
        for message in new:
            yield message.role, _with_calls(message.content, message.tool_calls, display)
        before = messages
        if call.overflow:
            yield "notice", "This request overflowed the model's context."
            continue
        if call.reply.thinking:
            yield "thinking", call.reply.thinking
        yield "assistant", _with_calls(call.reply.text, call.reply.tool_calls, display)
        if call.reply.truncated:
            yield "notice", "That reply was cut off at its token limit."


def _with_calls(text: str, calls: Sequence[ToolCall], display: Display) -> str:
    lines = [f"→ {call.name} {display.text(call.arguments)}" for call in calls]
    return "\n".join(filter(None, [text, *lines]))
