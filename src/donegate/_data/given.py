"""What an owner gives: values, a path to them, or a function that asks for what it needs."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Iterator, KeysView, ValuesView
from typing import Any

from donegate._common.errors import ContractError
from donegate._data.documents import Document, Documents
from donegate._data.paths import Location, as_path, locate
from donegate._data.values import fields_of, is_list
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


def drained(result: Any) -> Any:
    """A cursor, a generator or a set as a list."""
    if isinstance(result, set | frozenset):
        return sorted(result, key=repr)  # the same in every process
    is_stream = isinstance(result, Iterator | range | KeysView | ValuesView)
    return list(result) if is_stream else result


def as_given(given: Any, what: str) -> Any:
    given = drained(given)
    if isinstance(given, str):
        as_path(given, what, whole_file=True)
    elif callable(given):
        as_callback(given, what)
    elif given is not None and not (given if is_list(given) else fields_of(given)):
        raise ContractError(f"{what} must name some values, and {given!r} does not")
    return given


def resolve(given: Any, documents: Documents, context: Context) -> tuple[Document, Any]:
    """What a path leads to or a function returns; records as they are."""
    if not (location := location_of(given)):
        value = _returned_by(given, context) if callable(given) else given
        return documents.wrap(value, "the expected values", is_owners=True), value
    document, found = documents.find(location)
    values = document.values(found)
    return document, values[0] if len(values) == 1 and not location.rows else values


def location_of(given: Any) -> Location | None:
    return locate(given, whole_file=True) if isinstance(given, str) else None


def is_from_the_answer(given: Any) -> bool:
    if location := location_of(given):
        return location.root in ("", "$")
    return callable(given) and any(p.name != "inputs" for p in _required(given))


def _returned_by(function: Callable[..., Any], context: Context) -> Any:
    usage = "The function must return the expected values. It is no predicate, and gets no record"
    try:
        value = drained(call(function, context))
    except (TypeError, AttributeError) as error:
        if "Context" in str(error):  # it took the context for the record
            raise TypeError(f"{usage}: {error}") from error
        raise
    if isinstance(value, bool | Awaitable | Context):
        raise TypeError(f"{usage}: it gave {type(value).__name__}")
    return value
