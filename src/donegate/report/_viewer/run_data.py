"""What the page shows of runs: a line of the overview for each, and its whole story."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Mapping
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import attrs
from blake3 import blake3

from donegate._common.errors import JournalError
from donegate._files.edits import MOST_EDITS
from donegate._files.tree import ABSENT
from donegate.report._viewer.changes import Diffs, diff_of
from donegate.report._viewer.display import Display
from donegate.report._viewer.recorded import Compared, Recorded, compare_tree
from donegate.report._viewer.timeline import Entry, timeline

_Data = dict[str, Any]


def runs_data(
    journals: Mapping[str, Recorded | JournalError], how_to_answer: Callable[[Recorded], str]
) -> tuple[list[_Data], list[_Data]]:
    """The overview's lines, newest first, and the story of each. The keys are the files' names."""
    display, lines, stories = Display(), list[_Data](), list[_Data]()
    latest: dict[str, str] = {}  # the id of each workspace's last run
    for file, run in sorted(journals.items(), key=lambda pair: -_began(pair[1])):
        line: _Data = {"id": blake3(os.fsencode(file)).hexdigest(6), "file": display.line(file)}
        if isinstance(run, JournalError):
            lines.append(line | {"outcome": "unreadable", "why": display.line(str(run), 500)})
            stories.append({})
            continue
        run_id = display.line(run.events[0].run_id)[:12] or line["id"]
        workspace = run.state.begun.workspace if run.state else None
        # A comparison reads a whole workspace, and later runs are expected to have changed it.
        is_latest = not workspace or latest.setdefault(workspace, run_id) == run_id
        now = _compared(run) if is_latest else None
        entries = timeline(run, display)
        name = display.line(Path(workspace).name if workspace else run.path.stem)
        stale = _why_stale(run, now) if is_latest else "later_run"
        lines.append(line | {"id": run_id, "name": name, "stale": stale} | _figures(run, entries))
        stories.append(_story(run, entries, now, display))
        if run.outcome == "needs_review":
            stories[-1]["how_to_answer"] = display.text(how_to_answer(run))
    return display.without_hidden(lines), display.without_hidden(stories)


def _began(run: Recorded | JournalError) -> float:
    return run.events[0].time if isinstance(run, Recorded) else 0


def _compared(run: Recorded) -> Compared | None:
    state = run.state
    if state is None or run.damage or state.lost_tree or not state.digest:
        return None
    root = state.begun.workspace
    return compare_tree(state, Path(root)) if root and os.path.isdir(root) else None


def _why_stale(run: Recorded, now: Compared | None) -> str:
    """Why the verdict on the last claim is no longer about the work as it stands."""
    if now and not now.is_same:
        return "files"
    return "calls" if run.state and run.state.has_called_since_claim else ""


def _figures(run: Recorded, entries: list[Entry]) -> _Data:
    refused = [entry for entry in entries if entry.type == "judged" and not entry.is_review]
    codes = Counter(c for e in refused for c in dict.fromkeys(r["code"] for r in e.refusals))
    return {
        "outcome": run.outcome,
        "began": _began(run),
        "seconds": entries[-1].seconds,
        "claims": sum(entry.type == "claimed" for entry in entries),
        "refusal": max(codes, key=codes.__getitem__, default=None),
    }


def _story(run: Recorded, entries: list[Entry], now: Compared | None, display: Display) -> _Data:
    state = run.state
    shown = [
        {key: value for key, value in attrs.asdict(entry, recurse=False).items() if value != []}
        | {"data": display.data(event.data, for_page=True)}
        for entry, event in zip(entries, run.events, strict=True)
    ]
    story = {
        "steps": [display.line(step["name"]) for step in state.begun.steps] if state else [],
        "task": display.text(state.task) if state else "",
        "chain": {"head": run.head, "damage": run.damage, "torn": run.is_torn},
        "entries": shown,
    }
    claims = [entry for entry in entries if entry.type == "judged" and entry.trusted]
    for earlier, later in pairwise(claims):
        before, after = ("".join(text for _, text in one.sections) for one in (earlier, later))
        shown[later.seq]["since"] = {"seq": earlier.seq, "answer": diff_of(before, after)}
    if state and not state.lost_tree:
        diffs = Diffs(state.begun, run.path, display)
        _add_changes([shown[claim.seq] for claim in claims], run, now, diffs)
        story["changes"] = diffs.cards
    return story


def _add_changes(claims: list[_Data], run: Recorded, now: Compared | None, diffs: Diffs) -> None:
    whole = {}  # the edits of each claim that names all of them
    for claim in reversed(claims):  # where the room runs out, the last claim matters most
        data = run.events[claim["seq"]].data
        edits, count = data.get("edits", {}), data.get("edited", 0)
        if "edits" in data and count == len(edits):
            whole[claim["seq"]] = edits
        elif "edits" not in data and claim is claims[-1] and now and now.is_same:
            # A journal of 0.1.0 names no edits, but the workspace is still as it was judged.
            edits = {path: now.tree.get(path, ABSENT) for path in islice(now.changed, MOST_EDITS)}
            count = len(now.changed)
        claim |= {"changes": diffs.of(edits), "changed": count}
    for claim in reversed(claims[1:]):
        if claim["seq"] in whole and (earlier := claim["since"]["seq"]) in whole:
            claim["since"]["changes"] = diffs.of(whole[claim["seq"]], whole[earlier])
