"""A step's rule for tools, and what is kept of their calls."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from donegate._common.errors import ContractError
from donegate._common.secrets import hidden, is_secret_field, mask_literals
from donegate._common.serial import plain, size_of
from donegate._common.text import listing
from donegate._gate import events
from donegate._gate.events import Call
from donegate._gate.limits import LARGEST, excerpt
from donegate._gate.verdict import Refusal

if TYPE_CHECKING:
    from donegate._gate.step import Step

_LONGEST_TEXT = 2000  # of each text in a call that is only asked about, and of an error
_LARGEST_KEPT = 32_000  # characters of an ended call's arguments, and of its result, in a journal
_TOO_LARGE = f"[larger than {LARGEST >> 20} MiB]"


def tool_name(tool: str) -> str:
    if not isinstance(tool, str):
        raise ContractError(f"A tool is named by text, not by {tool!r}")
    return excerpt(tool, 200)


def allows(step: Step, tool: str) -> bool:
    return step.allowed_tools is None or any(fnmatchcase(tool, p) for p in step.allowed_tools)


def not_allowed(tool: str, steps: Sequence[Step]) -> Refusal:
    """``steps`` are the open one and those after it."""
    step, name = steps[0], tool_name(tool)
    later = next((later.name for later in steps if allows(later, tool)), None)
    hint = f"This step allows: {listing(step.allowed_tools or (), 20) or 'no tools'}."
    return Refusal(
        "tool_not_allowed",
        f"{name} was not run: the step {step.name!r} does not allow it. The tool is not broken.",
        f"{hint} {name} is allowed in the step {later!r}." if later else hint,
        verifier="gate",
        details={"tool": name, "allowed": step.allowed_tools},
    )


def ended(
    step: Step, tool: str, arguments: Any, result: Any, error: object, *, ok: bool | None, id: str
) -> events.ToolReturned | events.ToolFailed:
    """The event for a call. Without ``ok``, the owner's test or the result's looks decide."""
    name = tool_name(tool)
    whole = [_plain(arguments), _plain(result)]
    if error is not None:
        ok = False
    elif tool in step.succeeded:
        ok = _passes(step.succeeded[tool], result)
    elif ok is None:
        ok = not _is_error(whole[1])
    kept = [_bounded(part) for part in whole]
    fits = _TOO_LARGE not in whole
    fields = {"step": step.name, "tool": name, "arguments": kept[0], "result": kept[1], "id": id}
    fields["is_whole"] = fits and kept == whole
    record: events.ToolReturned | events.ToolFailed
    if ok:
        record = events.ToolReturned(**fields)
    else:
        text = excerpt(recorded(result if error is None else error), _LONGEST_TEXT)
        record = events.ToolFailed(error=text, **fields)
    object.__setattr__(record, "call", Call(tool, whole[0], whole[1], ok, is_whole=fits))
    return record


def recorded(value: Any) -> Any:
    """Arguments or an error as a journal keeps them: JSON, with no secrets and no long texts."""
    if isinstance(value, BaseException):
        value = f"{type(value).__name__}: {value}"
    return _masked(value if isinstance(value, str) else _plain(value), _LONGEST_TEXT)


def _passes(test: Callable[[Any], object], result: Any) -> bool:
    """A result that the owner's test cannot even read is no evidence of success."""
    try:
        return bool(test(result))
    except Exception:
        return False


def _is_error(result: Any) -> bool:
    """The ordinary ways in which a tool returns an error."""
    if isinstance(result, str) and result.lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):
            result = json.loads(result)
    if isinstance(result, dict):
        return any(result.get(field) for field in ("error", "isError", "is_error"))
    return isinstance(result, str) and re.match(r"\s*(?:Error|ERROR|error)\b", result) is not None


def _plain(value: Any) -> Any:
    return _TOO_LARGE if size_of(value) > LARGEST else plain(value)


def _bounded(data: Any) -> Any:
    if size_of(data) > _LARGEST_KEPT and not isinstance(data, str):
        data = json.dumps(data, ensure_ascii=False)
    return _masked(data, _LARGEST_KEPT)


def _masked(data: Any, limit: int, name: str = "") -> Any:
    if name and data not in (None, "", True, False) and is_secret_field(name, str(data)[:limit]):
        return hidden(str(data))
    if isinstance(data, dict):
        return {key: _masked(value, limit, key) for key, value in data.items()}
    if isinstance(data, list):
        return [_masked(item, limit) for item in data]
    return mask_literals(excerpt(data, limit)) if isinstance(data, str) else data
