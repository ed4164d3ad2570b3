"""Answers and other data that are given on the command line."""

from __future__ import annotations

import json
import sys
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

from donegate._common.errors import DoneGateError
from donegate._common.text import clip, decode


def as_answer(text: str | None) -> Any:
    """A JSON object or list as data, and anything else as the text that it is."""
    if text and _looks_like_json(text):
        with suppress(ValueError, RecursionError):
            return _parse(text)
    return text


def data(given: str | None, option: str) -> Any:
    """An option's JSON: an object or a list as it stands, or else in the file that it names."""
    if given is None:
        return None
    try:
        return _parse(given if _looks_like_json(given) else read(given))
    except (ValueError, RecursionError) as error:
        raise DoneGateError(f"{option}: {clip(given, 200)} is not JSON: {error}") from error


def _looks_like_json(text: str) -> bool:
    return text.lstrip().startswith(("{", "["))


def read(name: str) -> str:
    return decode(sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes())


def _parse(text: str) -> Any:
    """JSON, with a number as a ``Decimal`` where a float would lose digits."""

    def number(digits: str) -> float | Decimal:
        exact = Decimal(digits)
        return float(digits) if Decimal(repr(float(digits))) == exact else exact

    return json.loads(text, parse_float=number)
