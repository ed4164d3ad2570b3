"""A step's rule for tools, and what is kept of their calls."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from donegate._common.errors import ContractError
from donegate._common.serial import plain, size_of
from donegate._common.text import is_secret_name, listing
from donegate._gate.limits import LARGEST, excerpt
from donegate._gate.verdict import Refusal

if TYPE_CHECKING:
    from donegate._gate.step import Step

_LONGEST_TEXT = 2000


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


def recorded(value: Any) -> Any:
    """Arguments or an error as a journal keeps them: JSON, with no secrets and no long texts."""
    if isinstance(value, BaseException):
        value = f"{type(value).__name__}: {value}"
    if not isinstance(value, str) and size_of(value) > LARGEST:
        return f"[larger than {LARGEST >> 20} MiB]"
    return _shortened(plain(value))


def _shortened(data: Any) -> Any:
    if isinstance(data, dict):
        return {k: "[secret]" if _is_secret(k) else _shortened(v) for k, v in data.items()}
    if isinstance(data, list):
        return [_shortened(item) for item in data]
    return excerpt(data, _LONGEST_TEXT) if isinstance(data, str) else data


def _is_secret(name: str) -> bool:
    # Unlike a variable named KEY, an argument named key is mostly a mapping's.
    return name.lower() == "authorization" or (name != "key" and is_secret_name(name))
