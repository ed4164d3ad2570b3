"""Tool calls that a model wrote into its text, where its server did not recognise them."""

from __future__ import annotations

import ast
import json
import re
import warnings
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from donegate._common.extras import needs_extra
from donegate.loop._model import Reply, ToolCall

TAKEN = "\0"  # stands in the text where a call was
BLOCK = (
    r"(?ms)(?:^|(?<=:))[ \t]*(`{3,})([^`\n]*)\n"
    r"(.*?)(?:^[ \t]*\1`*[ \t]*$|(?<=\S)\1[ \t]*$|(\Z))"
)
_NAME = ("name", "tool", "tool_name", "function", "action")
_ARGUMENTS = ("arguments", "parameters", "args", "input", "action_input")
_OBJECT = rf"""\{{\s*["']?(?:{"|".join(_NAME + _ARGUMENTS)})["']?\s*:"""
_TAG = r"<\|?(?:tool|function)_calls?\b|<function=|<invoke |\[TOOL_CALLS\]|<\|python_tag\|>"
_END = rf"</tool_call>|</function>|\n[ \t]*```|\n{_OBJECT}|\Z"
_BROKEN = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)
_UNREADABLE = (
    'Your tool call could not be read. Make it again, as JSON: {"name": ..., "arguments": '
    "{...}}, with \\n for a line break."
)


class Unusable(Exception):
    """A reply tried to act and failed, which is no claim of done. The model reads the message."""


def written_calls(reply: Reply, tools: Collection[str]) -> tuple[list[ToolCall], str]:
    """The calls in a reply's text, and the text without them. Raises if one cannot be read."""
    text, names = reply.text.replace("\r\n", "\n"), "|".join([*tools, "claim_done"])
    start = re.compile(
        rf"(?m){_OBJECT}|<function=(?P<tagged>\w+)>|^[ \t\[`]*(?P<called>{names})(?=\()"
    )
    # Source code may well hold a dict with a name, or call a function named done.
    quoted = [
        range(*block.span())
        for block in re.finditer(BLOCK, text)
        if re.search(r"[./]", block[2]) or not re.match(rf"\s*(?:[{{\[<]|(?:{names})\()", block[3])
    ]
    calls, rest, done, at = [], "", 0, 0
    while found := start.search(text, at):
        at = found.end()
        if any(found.start() in block for block in quoted):
            continue
        call, size = _call(found, tools, may_repair=not reply.truncated)
        if call:
            calls.append(call)
            rest, done = rest + text[done : found.start()] + TAKEN, found.start() + size
        at = max(at, found.start() + size)
    rest += text[done:]
    tags = [t for t in re.finditer(_TAG, text) if not any(t.start() in block for block in quoted)]
    if tags and not calls:
        raise Unusable(_UNREADABLE)
    return calls, rest


def _call(
    found: re.Match[str], tools: Collection[str], *, may_repair: bool
) -> tuple[ToolCall | None, int]:
    """The call that starts here and its length; None for JSON that is no call, as an answer."""
    text = found.string[found.start() :]
    body = re.split(_END, text, maxsplit=1)[0]
    if name := found["called"]:
        return _function_call(name, body)
    if name := found["tagged"]:
        pairs = re.findall(r"(?s)<parameter=(\w+)>\n?(.*?)\n?</parameter>", body)
        given = body[len(found[0]) :].strip()
        return _with(name, dict(pairs) or given or {}), len(body)
    data, size = _object(text, body[: body.rfind("}") + 1], may_repair=may_repair)
    if data is None:
        if re.search(rf"""["'](?:{"|".join(tools)}|arguments)["']""", body):
            raise Unusable(_UNREADABLE)
        return None, 0
    data = data["function"] if isinstance(data.get("function"), dict) else data
    name = next((data.pop(key) for key in _NAME if isinstance(data.get(key), str)), "")
    if not (name in (*tools, "claim_done") or "arguments" in data):
        return None, size
    return _with(name, next((data[key] or {} for key in _ARGUMENTS if key in data), data)), size


def _object(text: str, body: str, *, may_repair: bool) -> tuple[dict[str, Any] | None, int]:
    with suppress(*_BROKEN):
        return json.JSONDecoder(strict=False).raw_decode(text)
    for ending in ("", "}") if may_repair else ("",):
        with suppress(*_BROKEN):  # as with triple quotes, which json-repair misreads
            return dict(ast.literal_eval(_parsed(body + ending).body)), len(body)
    if not (body and may_repair):
        return None, 0
    with needs_extra("loop"):
        import json_repair

    with suppress(*_BROKEN):
        # A repair may guess wrongly where a string ends, and so cut a file short. It then drops
        # words, or makes keys of them.
        data = json_repair.loads(body)
        again = json.dumps(data, ensure_ascii=False)
        if isinstance(data, dict) and _words(again) == _words(body) and '": ""' not in again:
            keys = [k for v in (data, *data.values()) if isinstance(v, dict) for k in v]
            return (data, len(body)) if all(map(str.isidentifier, keys)) else (None, 0)
    return None, 0


def _function_call(name: str, body: str) -> tuple[ToolCall, int]:
    """As in ``read_file(path="a.py")``. It ends at the first bracket that completes it."""
    for end in list(re.finditer(r"\)(?=[\]`]*[ \t]*(?:\n|$))", body))[:200]:
        with suppress(*_BROKEN):
            call = _parsed(body[body.index(name) : end.end()]).body
            if isinstance(call, ast.Call) and not call.args:
                arguments = {str(k.arg): ast.literal_eval(k.value) for k in call.keywords}
                return _with(name, arguments), end.end()
    raise Unusable(_UNREADABLE)


def _with(name: str, arguments: Any) -> ToolCall:
    with suppress(*_BROKEN):
        arguments = json.loads(arguments if isinstance(arguments, str) else json.dumps(arguments))
        if name and isinstance(arguments, dict):
            return ToolCall(name, arguments)
    raise Unusable(_UNREADABLE)


def is_python(text: str) -> bool:
    with suppress(*_BROKEN):
        return bool(_parsed(text, mode="exec"))
    return False


def _parsed(text: str, mode: str = "eval") -> Any:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text, mode=mode)


def _words(text: str) -> str:
    return re.sub(r"\\.|\W", "", text)
