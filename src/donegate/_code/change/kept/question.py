"""The question to a person: each changed expectation before and after, with the source change."""

from __future__ import annotations

from contextlib import suppress
from difflib import SequenceMatcher, unified_diff
from itertools import takewhile
from typing import Any

import attrs

from donegate._code.change.kept.change import Change
from donegate._code.change.kept.places import Places
from donegate._code.syntax.parsing import LARGEST_SOURCE, language_of
from donegate._common.errors import DoneGateError
from donegate._common.text import clip, count

HINT = (
    "These edits can stay: a person reviews them. Say in your answer why the expectations changed."
)
_MOST_CHANGES = 200
_MOST_SOURCES = 30
_LONGEST_TEXT = 6000
_MOST_LINES = 3000  # to compare, which takes quadratic time


def summary(changes: list[Change]) -> str:
    lines = [f"{count(len(changes), 'change')} to what the tests demand:"]
    for change in changes[:8]:
        lines.append(f"{': '.join(filter(None, [change.path, change.test]))}: {change.what}")
        before, after = (text.splitlines() for text in _excerpts(change))
        edits = [line for line in unified_diff(before, after, n=0) if line[0] in "+-"][2:]
        lines += [
            f"  {line[0]} {clip(line[1:].strip(), 120)}" for line in edits[:4] * (len(changes) < 5)
        ]
    return "\n".join(lines + [f"and {len(changes) - 8} more"] * (len(changes) > 8))


def details(places: Places, changes: list[Change]) -> dict[str, Any]:
    shown = []
    for change in changes[:_MOST_CHANGES]:
        before, after = _excerpts(change)
        shown.append(attrs.asdict(attrs.evolve(change, before=before, after=after)))
    tests = (places.known | places.code) - places.mixed
    sources = []
    for path in sorted(filter(language_of, places.changed - tests))[:_MOST_SOURCES]:
        with suppress(OSError, DoneGateError):
            if len(places.now(path)) <= LARGEST_SOURCE:
                sources.append(
                    {"path": path, "diff": clip(places.context.diff(path), _LONGEST_TEXT)}
                )
    return {"changes": shown, "count": len(changes), "source": sources}


def _excerpts(change: Change) -> tuple[str, str]:
    """Of a long text, the lines around what differs."""
    if max(len(change.before), len(change.after)) <= _LONGEST_TEXT:
        return change.before, change.after
    old, new = change.before.splitlines(), change.after.splitlines()
    start = max(len(list(takewhile(bool, map(str.__eq__, old, new)))) - 3, 0)
    old, new = old[start : start + _MOST_LINES], new[start : start + _MOST_LINES]
    groups = list(SequenceMatcher(None, old, new).get_grouped_opcodes())
    before = "\n[...]\n".join("\n".join(old[group[0][1] : group[-1][2]]) for group in groups)
    after = "\n[...]\n".join("\n".join(new[group[0][3] : group[-1][4]]) for group in groups)
    return clip(before, _LONGEST_TEXT), clip(after, _LONGEST_TEXT)
