"""Expected values, which an owner gives as they are, by a path, or by a function."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any

from donegate._common.errors import ContractError
from donegate._data.callbacks import as_callback, call, sees_the_answer
from donegate._data.documents import Document, Documents
from donegate._data.paths import as_path, locate
from donegate._data.polling import drained
from donegate._data.records import values_at
from donegate._data.values import fields_of, is_list
from donegate._gate.context import Context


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
    if not isinstance(given, str):
        value = _returned_by(given, context) if callable(given) else given
        return documents.wrap(value, "the expected values", is_owners=True), value
    location = locate(given, whole_file=True)
    document, found = documents.find(location)
    values = values_at(document, found)
    return document, values[0] if len(values) == 1 and not location.rows else values


def is_from_the_answer(given: Any) -> bool:
    if isinstance(given, str):
        return locate(given, whole_file=True).root in ("", "$")
    return callable(given) and sees_the_answer(given)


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
