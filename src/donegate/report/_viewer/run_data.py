"""What the page shows of runs: a line of the overview for each, and its whole story."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import attrs
from blake3 import blake3

from donegate._common.errors import JournalError
from donegate._files.edits import MOST_EDITS
from donegate._files.tree import ABSENT
from donegate._gate.state import State
from donegate.report._viewer.changes import Diffs
from donegate.report._viewer.display import Display
from donegate.report._viewer.recorded import Compared, Recorded, compare_tree
from donegate.report._viewer.timeline import Entry, timeline

_Data = dict[str, Any]


def runs_data(journals: Mapping[str, Recorded | JournalError]) -> tuple[list[_Data], list[_Data]]:
    """The overview's lines, newest first, and the story of each. The keys are the files' names."""
    display, lines, stories = Display(), list[_Data](), list[_Data]()
    ids, workspaces = set[str](), set[str | None]()
    for file, run in sorted(journals.items(), key=lambda pair: -_began(pair[1])):
        of_file = blake3(os.fsencode(file)).hexdigest(6)
        if isinstance(run, JournalError):
            line = {"id": of_file, "outcome": "unreadable", "why": display.line(str(run), 500)}
            story = {}
        else:
            run_id = display.line(run.events[0].run_id)[:12] or of_file
            run_id += f"-{of_file}" * (run_id in ids)  # a copy of a journal
            ids.add(run_id)
            # A comparison reads a whole workspace, and later runs are expected to have changed it.
            workspace = run.state.begun.workspace if run.state else None
            now = _compared(run.state) if run.state and workspace not in workspaces else None
            workspaces.add(workspace)
            entries = timeline(run, display)
            name = display.line(Path(workspace).name if workspace else run.path.stem)
            line = {"id": run_id, "name": name, **_figures(run, entries)}
            story = _story(run, entries, now, display)
        lines.append(line | {"file": display.line(file)})
        stories.append(story)
    return lines, stories


def _began(run: Recorded | JournalError) -> float:
    return run.events[0].time if isinstance(run, Recorded) else 0


def _compared(state: State) -> Compared | None:
    root = Path(state.begun.workspace or "")
    is_there = state.begun.workspace and state.digest and not state.lost_tree and root.is_dir()
    return compare_tree(state, root) if is_there else None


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
        | {"data": display.data(event.data)}
        for entry, event in zip(entries, run.events, strict=True)
    ]
    story = {
        "steps": [display.line(step["name"]) for step in state.begun.steps] if state else [],
        "chain": {"head": run.head, "damage": run.damage, "torn": run.is_torn},
        "outdated": bool(now and not now.is_same),
        "entries": shown,
    }
    if not state or state.lost_tree:
        return story
    diffs = Diffs(state.begun, run.path, display)
    claims = [event for event in run.events if event.type == "judged"]
    for event in reversed(claims):  # where the room runs out, the last claim matters most
        edits, count = event.data.get("edits", {}), event.data.get("edited", 0)
        if "edits" not in event.data and event is claims[-1] and now and now.is_same:
            # A journal of 0.1.0 names no edits, but the workspace is still as it was judged.
            edits = {path: now.tree.get(path, ABSENT) for path in islice(now.changed, MOST_EDITS)}
            count = len(now.changed)
        shown[event.seq] |= {"changes": diffs.of(edits), "changed": count}
    return story | {"changes": diffs.cards}
