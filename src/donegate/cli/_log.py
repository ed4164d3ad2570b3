"""``donegate log``: a run, event by event."""

from __future__ import annotations

import argparse
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import attrs

from donegate._common.text import count
from donegate.cli._journals import HELP, journal_at
from donegate.cli._output import OK, REFUSED
from donegate.report._viewer.display import Display
from donegate.report._viewer.recorded import Recorded, read_journal
from donegate.report._viewer.timeline import Entry, timeline

_COLOURS = {"good": "32", "bad": "31", "warn": "33", "plain": "1"}
_MARGIN = " " * 16
_MOST_LINES = 8  # of one refusal, without --full


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("journal", nargs="?", type=Path, metavar="JOURNAL", help=HELP)
    parser.add_argument("--full", action="store_true", help="print answers and refusals whole")
    parser.add_argument("--json", action="store_true", help="print the run as one JSON object")


def run(arguments: argparse.Namespace) -> int:
    recorded = read_journal(journal_at(arguments.journal))
    if arguments.json:
        events = [attrs.asdict(event, recurse=False) for event in recorded.events]
        chain = {"intact": not recorded.damage, "trusted": recorded.trusted}
        text = json.dumps({"outcome": recorded.outcome, "chain": chain, "events": events})
    else:
        text = "\n".join(_lines(recorded, arguments.full))
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except BrokenPipeError:  # as with `| head`; Python must not flush again at exit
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
