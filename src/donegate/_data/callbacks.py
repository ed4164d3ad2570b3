"""Calling the owner's functions, which ask for what they need by their parameters."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from donegate._common.errors import ContractError

if TYPE_CHECKING:
    from donegate._gate.context import Context

_BY_NAME = ("answer", "inputs")


def as_callback(function: Any, what: str) -> Callable[..., Any]:
    if not callable(function):
        raise ContractError(f"{what} must be a function, not {function!r}")
    if len([p for p in _required(function) if p.name not in _BY_NAME]) > 1:
        raise ContractError(f"{what} takes nothing, the context, or `answer` and `inputs`")
    return function  # type: ignore[no-any-return]


def call(function: Callable[..., Any], context: Context) -> Any:
    """Parameters named ``answer`` and ``inputs`` get those; any other gets the context."""
    given = {
        p: getattr(context, p.name) if p.name in _BY_NAME else context for p in _required(function)
    }
    keywords = {p.name: value for p, value in given.items() if p.kind is p.KEYWORD_ONLY}
    return function(*(value for p, value in given.items() if p.name not in keywords), **keywords)


def sees_the_answer(function: Callable[..., Any]) -> bool:
    return any(parameter.name != "inputs" for parameter in _required(function))


def _required(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # a built-in with no signature
        return []
    return [
        p
        for p in parameters
        if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    ]
