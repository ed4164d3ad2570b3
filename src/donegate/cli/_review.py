"""``donegate review``: show what waits for a person, and take the answer."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from difflib import ndiff
from textwrap import indent

from donegate._gate.verdict import Outcome, Refusal
from donegate._turns import conversation
from donegate._turns.commands import judging
from donegate._turns.records import WorkspaceRecord
from donegate.cli import _approve, _output
from donegate.cli._project import Project

_QUESTION = "Approve, reject, or leave it for later? [a/r/L] "


def configure(parser: argparse.ArgumentParser) -> None:
    _approve.configure(parser)


def run(arguments: argparse.Namespace) -> int:
    project = Project.find()
    gate = project.resume()
    verdict, said = gate.verdict, gate._state.answer.value
    is_waiting = gate.outcome is Outcome.NEEDS_REVIEW
    is_same_run = WorkspaceRecord.of(project.folder).run == project.current()
    if is_waiting and not (is_same_run and conversation.is_as_judged(gate)):
        print("Files have changed since the review was asked for. Checking again.", file=sys.stderr)
        with judging(project) as gate:
            verdict = gate.claim_done(said)
        if verdict.outcome is not Outcome.NEEDS_REVIEW:
            return _output.show_verdict(arguments, verdict)
    if verdict is None or not is_waiting:
        _output.show(arguments, {"outcome": gate.outcome.value}, ["Nothing waits for a review."])
        return _output.OK
    lines = [line for refusal in verdict.refusals for line in _shown(refusal)]
    lines += [f"\nThe agent said:\n{indent(said, '  ')}"] if isinstance(said, str) else []
    can_ask = not arguments.json and all(s and s.isatty() for s in (sys.stdin, arguments.stdout))
    how = "\nAnswer with `donegate approve`, or `donegate reject --reason TEXT`."
    _output.show(
        arguments,
        verdict.to_dict(),
        [*lines, verdict.receipt, "" if can_ask else how],
    )
    choice = _ask(f"\n{_QUESTION}").lower() if can_ask else ""
    if choice not in ("a", "approve", "r", "reject"):
        return _output.NEEDS_REVIEW
    if project.resume().verdict != verdict:  # an agent has claimed other work meanwhile
        return run(arguments)
    reason = _ask("Why? The agent will read this: ") if choice[0] == "r" else None
    return _approve.answer(arguments, reason)


def _shown(refusal: Refusal) -> Iterator[str]:
    changes = refusal.details.get("changes")
    if not (isinstance(changes, list) and all(isinstance(each, dict) for each in changes)):
        yield f"[{refusal.code}] {refusal.message}"
        return
    yield f"[{refusal.code}] {refusal.message.partition(chr(10))[0]}"
    for change in changes:
        name = "::".join(str(change[key]) for key in ("path", "test") if change.get(key))
        before, after = (str(change.get(key, "")).splitlines() for key in ("before", "after"))
        yield f"\n{name}: {change.get('what', 'changed')}"
        yield from (f"  {line}" for line in ndiff(before, after) if not line.startswith("?"))
    if (more := refusal.details.get("count", 0) - len(changes)) > 0:
        yield f"\n... and {more} more."
    for source in refusal.details.get("source", ()):
        yield f"\nThe change to {source['path']}:\n{indent(source['diff'].rstrip(), '  ')}"


def _ask(question: str) -> str:
    print(question, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip()
