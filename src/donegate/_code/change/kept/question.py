"""The question to a person: the lines of each expectation that changed, and the source's diff."""

from __future__ import annotations

from collections.abc import Callable
from difflib import SequenceMatcher, unified_diff
from itertools import takewhile
from typing import Any

import attrs

from donegate._code.change.kept.change import Change
from donegate._code.change.kept.places import Places
from donegate._code.syntax.parsing import language_of
from donegate._common.secrets import mask_literals
from donegate._common.text import clip, count, scrub
from donegate._gate.diffs import shown_changes

HINT = (
    "These edits can stay: a person reviews them. Say in your answer why the expectations changed."
)
_MOST_CHANGES = 200
_MOST_SOURCES = 30
_LONGEST_TEXT = 6000
_MOST_LINES = 1000  # to compare, which takes quadratic time
_IN_MESSAGE = 8  # changes; with up to half as many, their first lines are there too
_FIRST_LINES = 4
_GAP = "\n[...]\n"


def ask(places: Places, changes: list[Change]) -> tuple[str, dict[str, Any]]:
    """A refusal's message and details."""
    shown = [_excerpt(places, change) for change in changes[:_MOST_CHANGES]]
    lines = [f"{count(len(changes), 'change')} to what the tests demand:"]
    for change in shown[:_IN_MESSAGE]:
        lines.append(f"{': '.join(filter(None, [change.path, change.test]))}: {change.what}")
        if 2 * len(changes) <= _IN_MESSAGE:
            lines += _first_lines(change)
    if changes[_IN_MESSAGE:]:
        lines.append(f"and {len(changes) - _IN_MESSAGE} more")
    listed = {change.path for change in changes} - places.mixed
    paths = sorted(set(places.sources) - listed, key=lambda path: (not language_of(path), path))
    sources = [
        {"path": path, "diff": shown_changes(places.context, [path], limit=_LONGEST_TEXT)}
        for path in paths[:_MOST_SOURCES]
    ]
    details = {"changes": [*map(attrs.asdict, shown)], "count": len(changes), "source": sources}
    return "\n".join(lines), details


def _first_lines(change: Change) -> list[str]:
    """A formatter may have aligned many lines anew, so those that differ in more come first."""
    edits = _edits(change, str)
    first = (_edits(change, lambda line: " ".join(line.split())) or edits)[:_FIRST_LINES]
    lines = [f"  {line[0]} {clip(line[1:].strip(), 120)}" for line in first]
    if len(edits) > len(first):
        lines.append(f"  and {count(len(edits) - len(first), 'more line')}")
    return lines


def _edits(change: Change, spelt: Callable[[str], str]) -> list[str]:
    sides = (map(spelt, text.splitlines()) for text in (change.before, change.after))
    old, new = (list(filter(None, lines)) for lines in sides)
    return [line for line in unified_diff(old, new, n=0) if line[0] in "+-"][2:]


def _excerpt(places: Places, change: Change) -> Change:
    """Only the lines that differ, each with one beside it, and with no secret."""
    if places.context.may_hold_secrets(change.path):
        return Change(change.path, change.test, f"{change.what} (it may hold secrets: not shown)")
    old, new = change.before.splitlines(), change.after.splitlines()
    start = max(len(list(takewhile(bool, map(str.__eq__, old, new)))) - 1, 0)
    is_cut = max(len(old), len(new)) > start + _MOST_LINES
    old, new = old[start : start + _MOST_LINES], new[start : start + _MOST_LINES]
    groups = list(SequenceMatcher(None, old, new).get_grouped_opcodes(1))
    before = ["\n".join(old[group[0][1] : group[-1][2]]) for group in groups]
    after = ["\n".join(new[group[0][3] : group[-1][4]]) for group in groups]

    def shown(parts: list[str]) -> str:
        text = scrub(_GAP.join([*parts, ""] if is_cut else parts))
        return clip(mask_literals(text, bare=not language_of(change.path)), _LONGEST_TEXT)

    return attrs.evolve(change, before=shown(before), after=shown(after))
