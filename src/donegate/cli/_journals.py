"""``donegate log`` and ``donegate verify``: a journal event by event, and whether it is whole."""

from __future__ import annotations

import json
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

import attrs

from donegate._common.errors import DoneGateError
from donegate._common.text import count
from donegate.cli._output import OK, REFUSED, UNVERIFIED, add_json, show, write
from donegate.cli._project import Project
from donegate.report._viewer.display import Display
from donegate.report._viewer.recorded import Recorded, compare_tree, read_journal
from donegate.report._viewer.timeline import Entry, timeline

HELP = "a journal, or a project's folder for its current run (default: this project)"
_COLOURS = {"good": "32", "bad": "31", "warn": "33", "plain": "1"}
_MARGIN = " " * 16
_MOST_LINES = 8  # of one refusal, without --full
_SHORTEST_HEAD = 12
_TREES = {
    "accepted": (OK, "{root} is the tree that was accepted"),
    "changed": (REFUSED, "{root} is NOT the tree that was accepted"),
    "not_accepted": (REFUSED, "none was accepted"),
    "missing": (UNVERIFIED, "{root} is not here; name a copy of it with --workspace"),
    "no_workspace": (OK, "the run had no workspace"),
    "not_checked": (OK, "not checked"),
}


def journal_at(place: Path | None) -> Path:
    if place is not None and not place.is_dir():
        return place
    return Project.find(place or ".").journal()


def _log_options(parser: ArgumentParser) -> None:
    parser.add_argument("journal", nargs="?", type=Path, metavar="JOURNAL", help=HELP)
    parser.add_argument("--full", action="store_true", help="print answers and refusals whole")
    add_json(parser)


def _log(arguments: Namespace) -> int:
    recorded = read_journal(journal_at(arguments.journal))
    events = [attrs.asdict(event, recurse=False) for event in recorded.events]
    chain = {"intact": not recorded.damage, "trusted": recorded.trusted}
    data = {"outcome": recorded.outcome, "chain": chain, "events": events}
    text = json.dumps(data) if arguments.json else "\n".join(_lines(recorded, arguments.full))
    try:
        write(arguments, text)
    except BrokenPipeError:  # as with `| head`, where the status must still tell of the chain
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return REFUSED if recorded.damage else OK


def _lines(recorded: Recorded, full: bool) -> Iterator[str]:
    display, step = Display(), None
    yield display.line(str(recorded.path), 500)
    for entry in timeline(recorded, display):
        if entry.seq == recorded.trusted:
            yield _painted(f"\nThe chain breaks: {recorded.damage}. The rest may be forged.", "bad")
        if entry.step != step:
            step = entry.step
            yield f"\nStep: {step}"
        summary = "" if entry.refusals else entry.summary
        title = _painted(entry.title, entry.tone)
        yield f"{entry.seq:>5} {entry.seconds:>7.1f}s  {title}  {summary}".rstrip()
        # The margin keeps an agent's text from posing as an event.
        yield from (f"{_MARGIN}| {line}".rstrip() for line in _details(entry, full))
    chain = f"broken: {recorded.damage}" if recorded.damage else "verified"
    torn = " A last line that was cut short is left out." if recorded.is_torn else ""
    events = count(len(recorded.events), "event")
    yield f"\nOutcome: {recorded.outcome}. {events}; chain {chain}.{torn}"


def _details(entry: Entry, full: bool) -> Iterator[str]:
    if full and entry.type != "judged":  # its claim has just shown the answer
        for title, text in entry.sections:
            yield f"{title}:"
            yield from (f"  {line}" for line in text.splitlines())
        yield from (f"{status:8}{test}" for test, status in entry.tests)
    for refusal in entry.refusals:
        text = f"[{refusal['code']}] {refusal['message']}\n{refusal.get('diff', '')}"
        first, *rest = text.splitlines()
        yield first
        yield from (f"  {line}" for line in (rest if full else rest[:_MOST_LINES]))
        if full and refusal["hint"]:
            yield from (f"  {line}" for line in f"Next: {refusal['hint']}".splitlines())
        elif not full and rest[_MOST_LINES:]:
            yield f"  ({count(len(rest) - _MOST_LINES, 'more line')}: see --full)"
    for title, receipt in (("Seen", entry.seen), ("Not checked", entry.not_checked)):
        for each in receipt if full else ():
            yield from f"{title}: {each['text']}".splitlines()
    for note in entry.notes:
        yield from f"Note: {note}".splitlines()


def _painted(text: str, tone: str) -> str:
    if not sys.stdout.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return text
    return f"\x1b[{_COLOURS[tone]}m{text}\x1b[0m"


def _verify_options(parser: ArgumentParser) -> None:
    parser.add_argument("journal", nargs="?", type=Path, metavar="JOURNAL", help=HELP)
    tree = parser.add_mutually_exclusive_group()
    tree.add_argument("--workspace", "--tree", type=Path, metavar="DIR", help="a copy to compare")
    tree.add_argument("--chain-only", action="store_true", help="check the journal alone")
    parser.add_argument("--head", metavar="HASH", help="the hash that the last event must have")
    add_json(parser)


def _verify(arguments: Namespace) -> int:
    if arguments.head is not None and len(arguments.head) < _SHORTEST_HEAD:
        raise DoneGateError(f"--head needs at least {_SHORTEST_HEAD} characters of the hash.")
    if arguments.workspace and not arguments.workspace.is_dir():
        raise DoneGateError(f"--workspace: {arguments.workspace} is not a folder.")
    recorded = read_journal(journal_at(arguments.journal))
    damage = recorded.damage
    if not damage and not recorded.head.startswith((arguments.head or "").lower()):
        damage = f"it ends in {recorded.head}, not in {arguments.head}"
    skipped = damage or arguments.chain_only
    tree, root = ("not_checked", None) if skipped else _tree(recorded, arguments.workspace)
    status, words = _TREES[tree]
    status = REFUSED if damage else status
    outcome = "unknown" if damage else recorded.outcome
    chain = {"intact": not damage, "damage": damage, "torn": recorded.is_torn}
    result = {
        "ok": status == OK,
        "chain": chain | {"trusted": recorded.trusted, "head": recorded.head},
        "outcome": outcome,
        "tree": tree,
        "workspace": root and str(root),
    }
    whole = f"verified: {count(recorded.trusted, 'event')}, ending in {recorded.head}"
    torn = " (a last line that was cut short is left out)" if recorded.is_torn else ""
    lines = [
        f"Chain:   {f'BROKEN: {damage}' if damage else whole}{torn}",
        f"Outcome: {outcome}",
        f"Tree:    {words.format(root=root)}",
    ]
    show(arguments, result, lines)
    return status


def _tree(recorded: Recorded, given: Path | None) -> tuple[str, Path | None]:
    state = recorded.state
    if state is None or recorded.outcome != "accepted":
        return "not_accepted", None
    if state.begun.workspace is None:
        if given:
            raise DoneGateError(f"This run had no workspace to compare {given} with.")
        return "no_workspace", None
    root = (given or Path(state.begun.workspace)).resolve()
    if not root.is_dir():
        return "missing", root
    return "accepted" if compare_tree(state, root).is_same else "changed", root


COMMANDS = {"log": (_log_options, _log), "verify": (_verify_options, _verify)}
