"""Reading a call's tool and arguments."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from donegate._common.errors import ContractError
from donegate._data.values import fields_of


def as_tool(tool: str, what: str) -> str:
    if not isinstance(tool, str) or not tool.strip():
        raise ContractError(f"{what} must be the name of a tool, not {tool!r}")
    return tool


def is_among(tool: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(tool, pattern) for pattern in patterns)


def by_name(arguments: Any) -> Mapping[Any, Any] | None:
    """The arguments, which most models give as JSON text. None if they have no names."""
    if arguments is None:
        return {}
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
    return fields_of(arguments)
