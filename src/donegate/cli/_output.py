"""What the commands share: exit codes, common options, and printing for people or programs."""

from __future__ import annotations

import argparse
import json
import math
import sys
from collections.abc import Iterable
from typing import Any

from donegate._common.text import scrub
from donegate._gate.verdict import Kind, Outcome, Verdict

OK, REFUSED, MISUSE, UNVERIFIED, NEEDS_REVIEW = range(5)
_CODES = {Outcome.ACCEPTED: OK, Outcome.NEEDS_REVIEW: NEEDS_REVIEW, Outcome.UNVERIFIED: UNVERIFIED}


def exit_code_of(outcome: Outcome) -> int:
    return _CODES.get(outcome, REFUSED)


def exit_code(verdict: Verdict) -> int:
    if verdict.accepted:
        return OK
    if verdict.outcome is Outcome.UNVERIFIED:
        return UNVERIFIED
    kinds = {refusal.kind for refusal in verdict.refusals}
    if Kind.FIXABLE in kinds:
        return REFUSED
    return NEEDS_REVIEW if kinds == {Kind.NEEDS_REVIEW} else UNVERIFIED


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def seconds(text: str) -> float:
    """An argparse type."""
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def show(arguments: argparse.Namespace, data: dict[str, Any], lines: Iterable[str]) -> None:
    """Print ``data`` with ``--json``, and otherwise the lines that are not empty."""
    text = json.dumps(data) if arguments.json else scrub("\n".join(filter(None, lines)))
    if not arguments.json and "call complete_step" in text:  # the gate's words are Python's
        text += "\nHere, complete_step is: donegate claim --step [ANSWER]"
    write(arguments, text)


def write(arguments: argparse.Namespace, text: str) -> None:
    stream = getattr(arguments, "stdout", sys.stdout)
    encoding = getattr(stream, "encoding", None) or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def show_verdict(arguments: argparse.Namespace, verdict: Verdict) -> int:
    show(arguments, verdict.to_dict(), [verdict.feedback])
    return exit_code(verdict)
