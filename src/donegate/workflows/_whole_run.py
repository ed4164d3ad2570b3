"""Keeping a test command from stopping at a failure, which would hide the tests after it."""

from __future__ import annotations

import re
import shlex

from donegate._process import Command, as_command

_WORD = r"""(?:'[^']*'|"[^"]*"|[^\s;&|<>()#'"`\\])+(?=[\s;&|)]|$)"""
# Where a shell expects a program, or after "python -m" or "uv run".
_PROGRAM = rf"(?:(?:^|[;&|(\n])\s*(?:\w+={_WORD} +)*| -m +| run +)(?:[\w./-]*/)?"
_ARGUMENTS = rf"(?: +(?!--(?:\s|$)){_WORD})*"


def to_the_end(command: Command) -> str | tuple[str, ...]:
    """The command, with pytest, unittest and ``go test`` told to go on after a failure."""
    line = as_command(command, "command")
    text = line if isinstance(line, str) else shlex.join(line)
    edited = re.sub(
        rf"{_PROGRAM}py\.?test(?=[\s;&|)]|$){_ARGUMENTS}",
        r"\g<0> --maxfail=0 --continue-on-collection-errors",
        text,
    )
    edited = re.sub(
        rf"{_PROGRAM}(?:unittest|go +test){_ARGUMENTS}",
        lambda found: re.sub(r" (?:-f|--?failfast)(?!\S)", "", found[0]),
        edited,
    )
    return edited if isinstance(line, str) else tuple(shlex.split(edited))
