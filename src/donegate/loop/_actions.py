"""The agent's tools, and the first way to use them: native tool calls."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, ClassVar

import attrs

from donegate.loop._model import Message, Reply, ToolCall
from donegate.loop._written import written_calls

# For each tool: what it does, and the text arguments that it requires.
TOOLS = {
    "read_file": ("Read a file, or list a folder.", ("path",)),
    "write_file": ("Replace a file's whole content.", ("path", "content")),
    "run_tests": ("Run the tests.", ()),
    "complete_step": ("Finish the current step, with your answer if it asks for one.", ()),
    "restart": ("Undo all your changes, and go back to the first step.", ()),
    "done": ("Say that the task is finished, with your answer if it asks for one.", ()),
    "give_up": ("Stop, because you cannot finish the task.", ("reason",)),
}


@attrs.frozen
class ToolCalls:
    """The model acts through its server's native tool calls, or writes such calls as text."""

    tests_edits: ClassVar[bool] = False

    def instructions(self, tools: Collection[str]) -> str:
        return (
            "Do the task with the tools. Call done when it is finished, or give_up if you cannot."
        )

    def declarations(
        self, tools: Collection[str], answer: dict[str, Any] | None
    ) -> tuple[dict[str, Any], ...]:
        return tuple(_declaration(name, answer) for name in tools)

    def parse(self, reply: Reply, tools: Collection[str]) -> list[ToolCall]:
        return list(reply.tool_calls) or written_calls(reply, tools)[0]

    def answer(self, reply: Reply, results: Sequence[str], tools: Collection[str]) -> list[Message]:
        if not reply.tool_calls:
            return [Message("user", "\n".join(results))]
        pairs = zip(reply.tool_calls, results, strict=False)
        return [Message("tool", result, tool_call_id=call.id) for call, result in pairs]


def _declaration(name: str, answer: dict[str, Any] | None) -> dict[str, Any]:
    description, required = TOOLS[name]
    properties = {argument: {"type": "string"} for argument in required}
    if name in ("complete_step", "done"):
        properties["answer"] = answer or {"type": "string"}
    parameters = {"type": "object", "properties": properties, "required": list(required)}
    return {"name": name, "description": description, "parameters": parameters}
