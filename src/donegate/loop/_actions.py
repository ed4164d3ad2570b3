"""The agent's tools, and two ways to use them: tool calls, or for small models code blocks."""

from __future__ import annotations

import json
import re
import textwrap
from collections.abc import Collection, Iterator, Sequence
from typing import Any, ClassVar

import attrs

from donegate.loop._model import Message, Reply, ToolCall
from donegate.loop._written import BLOCK, TAKEN, Unusable, is_python, written_calls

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
_COMMAND = (
    r"(?m)^[ \t*`#>]*(?:(?P<plain>TEST|RESTART)|(?P<claim>(?i:done)|NEXT)(?P<answer>:? *[{\[].*)?"
    r"|READ:? +`?(?P<path>\S+?)|(?i:(?:I )?give[ _]up)\b[*:. ]*(?P<reason>.*?))[ \t*`!]*\.?[ \t]*$"
)
_LINES = {
    "read_file": "READ path",
    "run_tests": "TEST",
    "complete_step": "NEXT (for complete_step; any JSON answer follows on the same line)",
    "restart": "RESTART (undoes all your changes)",
    "done": "DONE (for claim_done)",
    "give_up": "GIVE UP: reason",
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


@attrs.define
class _Blocks:
    """What a reply's code blocks hold, and the ``prose`` in which its commands stand."""

    prose: str
    files: dict[str, str] = attrs.Factory(dict)
    answer: dict[str, Any] = attrs.Factory(dict)
    problem: str = ""


@attrs.frozen(kw_only=True)
class FencedCode:
    """A code block replaces a file, and with ``tests_edits`` the tests then run unasked.

    A block goes to the path after its language, or else to ``target``. With ``defines``, only a
    block that defines that name goes to ``target``, since small models also print usage examples
    and rewritten tests. Other actions, such as ``READ path`` and ``DONE``, are lines.
    """

    target: str | None = None
    defines: str | None = None
    tests_edits: bool = True

    def instructions(self, tools: Collection[str]) -> str:
        if self.target:
            return (
                "You fix programs. Reply with the whole program in one code block, without "
                "explanation. When you are asked again and the program is right, reply DONE."
            ) + self._offer(tools)
        if "write_file" not in tools:
            return "Reply with your answer. If you cannot, reply GIVE UP: reason"
        return (
            "To write a file, give its whole content in a code block that opens with the language "
            "and the path, as in ```python src/app.py\nOther actions are lines of their own:\n"
        ) + "\n".join(line for tool, line in _LINES.items() if tool in tools)

    def declarations(
        self, tools: Collection[str], answer: dict[str, Any] | None
    ) -> tuple[dict[str, Any], ...]:
        """None, since its instructions describe the actions."""
        return ()

    def parse(self, reply: Reply, tools: Collection[str]) -> list[ToolCall]:
        """Writes come first, then calls written as text, then the commands in their order."""
        written, text = written_calls(reply, tools)
        if "```" not in text and self.defines and self._is_defined_in(text) and is_python(text):
            text = f"```\n{text}"  # the program without its fence
        blocks = _Blocks(prose=re.sub(BLOCK, "", text))
        for _, info, body, is_open in (block.groups() for block in re.finditer(BLOCK, text)):
            if written and TAKEN in body:
                continue
            if is_open is not None and reply.truncated:
                blocks.problem = "Nothing was saved: your reply was cut off. Keep it shorter."
            else:
                self._read_block(info, body.rstrip() + "\n", blocks, tools)
        files, answer = blocks.files, blocks.answer
        writes = [ToolCall("write_file", {"path": p, "content": c}) for p, c in files.items()]
        if calls := [*writes, *written, *_commands(blocks.prose, answer)]:
            return calls
        if blocks.problem:
            raise Unusable(blocks.problem)
        if answer and not self.target:
            return [ToolCall("complete_step" if "complete_step" in tools else "done", answer)]
        return []

    def _read_block(self, info: str, code: str, blocks: _Blocks, tools: Collection[str]) -> None:
        named = _path_in(info)
        if not named and re.fullmatch(_COMMAND, code.strip()):
            blocks.prose += f"\n{code}"
        elif not named and info.strip() == "json" and ".json" not in (self.target or ""):
            blocks.answer = _answer(code)
        elif "write_file" not in tools:
            return
        elif not (path := named or self.target):
            blocks.problem = "Nothing was saved: put the file's path after the block's language."
        elif path == self.target and not self._is_defined_in(code := textwrap.dedent(code)):
            blocks.problem = f"Nothing was saved: the code block must define {self.defines}."
        else:
            blocks.files[path] = code  # the last wins: a model may quote the old code first

    def answer(self, reply: Reply, results: Sequence[str], tools: Collection[str]) -> list[Message]:
        ask = "If the program is right, reply DONE. Otherwise write the corrected program."
        lines = [*results, ask + self._offer(tools)] if self.target else results
        return [Message("user", "\n".join(lines))]

    def _offer(self, tools: Collection[str]) -> str:
        is_a_choice = "run_tests" in tools and not self.tests_edits
        return " To run the tests, reply TEST." if is_a_choice else ""

    def _is_defined_in(self, code: str) -> bool:
        name = re.escape(self.defines or "")
        definition = rf"(?m)^(?:(?:\w+ )*(?:def|class|function) +{name}\b|{name} *=)"
        return self.defines is None or bool(re.search(definition, code))


def _path_in(info: str) -> str | None:
    """The path in a fence's ``python a/b.py``, ``python:a/b.py``, ``title="b.py"`` or ``b.py``."""
    words = re.findall(r"[^\s:=\"'{}]+", info)
    if not words or "(" in info:  # code that begins on the fence's own line
        return None
    if words[1:] or re.search(r"/|\.[A-Za-z]", words[0]):
        return str(words[-1])
    return None


def _commands(prose: str, answer: dict[str, Any]) -> Iterator[ToolCall]:
    for line in re.finditer(_COMMAND, prose):
        if line["plain"]:
            yield ToolCall("run_tests" if line["plain"] == "TEST" else "restart")
        elif line["path"]:
            yield ToolCall("read_file", {"path": line["path"]})
        elif line["claim"]:
            given = _answer(prose[line.start("answer") :]) if line["answer"] else answer
            yield ToolCall("complete_step" if line["claim"] == "NEXT" else "done", given)
        else:
            yield ToolCall("give_up", {"reason": line["reason"] or "no reason given"})


def _answer(text: str) -> dict[str, Any]:
    """What is not JSON goes to the gate as text, and the gate says what is wrong with it."""
    try:
        return {"answer": json.JSONDecoder().raw_decode(text.lstrip(": \n"))[0]}
    except (ValueError, RecursionError):
        return {"answer": text.strip()}
