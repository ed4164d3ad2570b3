"""``donegate review``, ``approve`` and ``reject``: what waits for a person, and their answer."""

from __future__ import annotations

import getpass
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from textwrap import indent

from donegate._common.errors import DoneGateError
from donegate._common.secrets import mask_literals
from donegate._common.text import clip
from donegate._gate.diffs import shown_changes
from donegate._gate.gate import Gate
from donegate._gate.hosting import context_of, is_as_judged, state_of
from donegate._gate.limits import excerpt
from donegate._gate.verdict import Outcome, Verdict
from donegate._turns import commands
from donegate._turns.records import WorkspaceRecord
from donegate.cli._output import NEEDS_REVIEW, OK, add_json, show, show_verdict
from donegate.cli._project import Project

_LONGEST_WORDS = 1500  # characters of the task and of the agent's reason: half a screen each
_LONGEST_DIFF = 30_000


def _options(parser: ArgumentParser) -> None:
    parser.add_argument("--by", metavar="NAME", help="who reviewed (default: your user name)")
    add_json(parser)


def _reject_options(parser: ArgumentParser) -> None:
    parser.add_argument("--reason", required=True, help="what is wrong, for the agent to read")
    _options(parser)


def _answer(arguments: Namespace) -> int:
    """Reject the work if a reason is given, and otherwise approve it."""
    try:
        by = getpass.getuser() if arguments.by is None else str(arguments.by)
    except (KeyError, OSError):
        raise DoneGateError("Say who reviewed the work, with --by NAME.") from None
    rejection = getattr(arguments, "reason", None)
    return show_verdict(arguments, commands.answer_review(Project.find(), by, rejection))


def _review(arguments: Namespace) -> int:
    project = Project.find()
    gate = project.resume()
    if gate.outcome is not Outcome.NEEDS_REVIEW or (verdict := gate.verdict) is None:
        show(arguments, {"outcome": gate.outcome.value}, ["Nothing waits for a review."])
        return OK
    if WorkspaceRecord(project).run != project.current() or not is_as_judged(gate):
        print("Files have changed since the review was asked for. Checking again.", file=sys.stderr)
        said = state_of(gate).answer.value
        with commands.judging(project) as gate:
            verdict = gate.claim_done(said)
        if verdict.outcome is not Outcome.NEEDS_REVIEW:
            return show_verdict(arguments, verdict)
    lines = list(_shown(gate, verdict))
    can_ask = not arguments.json and all(s and s.isatty() for s in (sys.stdin, arguments.stdout))
    if not can_ask:
        lines.append("Answer with `donegate approve`, or `donegate reject --reason TEXT`.")
    show(arguments, verdict.to_dict() | {"task": gate.task}, lines)
    choice = _ask("Approve, reject, or leave it for later? [a/r/L] ").lower() if can_ask else ""
    if choice not in ("a", "approve", "r", "reject"):
        return NEEDS_REVIEW
    if project.resume().verdict != verdict:  # an agent has claimed other work meanwhile
        return _review(arguments)
    if choice.startswith("r"):
        arguments.reason = _ask("Why? The agent will read this: ")
    return _answer(arguments)


def _shown(gate: Gate, verdict: Verdict) -> Iterator[str]:
    """The task, the questions, the diff and the agent's reason, each of them once."""
    yield _quoted("Task", gate.task)
    for refusal in verdict.refusals:
        message = refusal.message
        if refusal.code == "disputed":  # the rest of it is shown below
            message = "The agent stands by its work, against what follows."
        yield f"[{refusal.code}] {indent(message, '  ').strip()}"
    context, asked = context_of(gate), str(verdict.to_dict()["refusals"])
    paths = sorted(context.changes.paths, key=lambda path: path not in asked)  # those named first
    yield indent(shown_changes(context, paths, limit=_LONGEST_DIFF), "  ")
    if (said := state_of(gate).answer.value) is not None:
        yield _quoted("The agent said", mask_literals(excerpt(said, _LONGEST_WORDS)))
    yield verdict.receipt


def _quoted(title: str, text: str) -> str:
    """The margin keeps an agent's words from posing as ours."""
    return text and f"{title}: {indent(clip(text, _LONGEST_WORDS), '  ').strip()}"


def _ask(question: str) -> str:
    print(question, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip()


COMMANDS = {
    "review": (_options, _review),
    "approve": (_options, _answer),
    "reject": (_reject_options, _answer),
}
