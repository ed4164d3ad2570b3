"""Checks of the arguments that users pass. ``what`` names the argument in the error."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import TypeVar

from donegate._common.errors import ContractError

_T = TypeVar("_T")


def as_seconds(value: float, what: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < math.inf:
        raise ContractError(f"{what} must be a positive number of seconds, not {value!r}")
    return value


def as_texts(given: str | Iterable[str], what: str) -> tuple[str, ...]:
    """Check one non-empty string or several."""
    texts = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    for text in texts:
        if not isinstance(text, str) or not text:
            raise ContractError(f"{what} takes non-empty strings, not {text!r}")
    return texts


def as_env(env: Mapping[str, str] | None, what: str) -> dict[str, str]:
    if env is None:
        return {}
    if not isinstance(env, Mapping) or not all(
        isinstance(s, str) for pair in env.items() for s in pair
    ):
        raise ContractError(f"{what}: env must map names to strings")
    return dict(env)


def as_sandbox(sandbox: _T, what: str) -> _T:
    if sandbox is not None and (isinstance(sandbox, type) or not hasattr(sandbox, "wrap")):
        raise ContractError(f"{what}: sandbox must be an object like Sandbox(), not {sandbox!r}")
    return sandbox


def as_flag(value: bool, what: str) -> bool:
    if not isinstance(value, bool):
        raise ContractError(f"{what} must be True or False, not {value!r}")
    return value
