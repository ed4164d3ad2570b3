"""The arguments of ``check`` and ``claim``, and data that is given on the command line."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from donegate._common.errors import DoneGateError
from donegate._common.text import clip, decode
from donegate.cli import _output


def configure(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("answer", nargs="?", help="the agent's answer: text or JSON")
    source.add_argument("--answer", dest="answer_text", metavar="ANSWER", help="the same")
    source.add_argument("--answer-file", metavar="FILE", help="the same from a file; - is stdin")
    parser.add_argument("--fresh", action="store_true", help="run commands that passed before too")
    parser.add_argument(
        "--timeout", type=_output.seconds, metavar="SECONDS", help="after this it is unverified"
    )
    _output.add_json(parser)


def answer(arguments: argparse.Namespace) -> Any:
    given = arguments.answer if arguments.answer_text is None else arguments.answer_text
    return as_answer(_read(arguments.answer_file) if arguments.answer_file else given)


def as_answer(text: str | None) -> Any:
    """A JSON object or list as data, and anything else as the text that it is."""
    if text and _looks_like_json(text):
        try:
            return _parse(text)
        except (ValueError, RecursionError):
            pass
    return text


def data(given: str | None, option: str) -> Any:
    """An option's JSON: an object or a list as it stands, or else in the file that it names."""
    if given is None:
        return None
    try:
        return _parse(given if _looks_like_json(given) else _read(given))
    except (ValueError, RecursionError) as error:
        raise DoneGateError(f"{option}: {clip(given, 200)} is not JSON: {error}") from error


def _looks_like_json(text: str) -> bool:
    return text.lstrip().startswith(("{", "["))


def _read(name: str) -> str:
    return decode(sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes())


def _parse(text: str) -> Any:
    """JSON, with a number as a ``Decimal`` where a float would lose digits."""
    from decimal import Decimal

    def number(digits: str) -> float | Decimal:
        exact = Decimal(digits)
        return float(digits) if Decimal(repr(float(digits))) == exact else exact

    return json.loads(text, parse_float=number)
