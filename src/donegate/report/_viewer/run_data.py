"""What the page shows of one run."""

from __future__ import annotations

from difflib import unified_diff
from pathlib import Path
from typing import Any

import attrs
from blake3 import blake3

from donegate._engine.state import State
from donegate._files.tree import chunks
from donegate._model.text import decode
from donegate._verifiers.frozen import _masked
from donegate.report._viewer.display import Display
from donegate.report._viewer.recorded import Compared, Recorded, compare_tree
from donegate.report._viewer.timeline import timeline

_MOST_FILES = 100
_LARGEST_DIFFED = 256 * 1024


def run_data(recorded: Recorded) -> dict[str, Any]:
    display, state = Display(), recorded.state
    entries = [
        {key: value for key, value in attrs.asdict(entry, recurse=False).items() if value != []}
        | {"data": display.data(event.data)}
        for entry, event in zip(timeline(recorded, display), recorded.events, strict=True)
    ]
    workspace = state.begun.workspace if state else None
    return {
        "name": display.line(Path(workspace).name if workspace else recorded.path.stem),
        "file": display.line(recorded.path.name),
        "began": display.data(recorded.events[0].time),
        "outcome": recorded.outcome,
        "steps": [display.line(step["name"]) for step in state.begun.steps] if state else [],
        "chain": {"head": recorded.head, "damage": recorded.damage, "torn": recorded.is_torn},
        "files": _files(state, display) if state and workspace and state.digest else None,
        "entries": entries,
    }


def _files(state: State, display: Display) -> dict[str, Any] | None:
    """A journal holds digests, not content. So diffs exist only while the files are as judged."""
    root = Path(state.begun.workspace or "")
    if state.lost_tree or not root.is_dir():
        return None
    found = compare_tree(state, root)
    changed = found.changed if found.is_same else ()
    return {
        "same": found.is_same,
        "count": len(changed),
        "changes": [_change(path, state, found, display) for path in changed[:_MOST_FILES]],
    }


def _change(path: str, state: State, found: Compared, display: Display) -> dict[str, str]:
    begun = state.begun
    old, new = begun.tree.get(path), found.tree.get(path)
    status = "added" if old is None else "deleted" if new is None else "modified"
    change = {"path": display.line(path, 300), "status": status}
    if begun.rules.is_ignored(path) or Path(path).name.startswith(".env"):
        return change | {"why": "Not shown: such a file may hold secrets."}
    before = _content(Path(begun.store or "", "objects", old[1:65]), old) if old else ""
    after = _content(found.root / path, new) if new else ""
    if before is None or after is None:
        return change | {"why": "Not shown: its original was not kept, or it is not a small text."}
    lines = list(unified_diff(before.splitlines(), after.splitlines(), lineterm=""))[2:]
    if not lines:
        return change | {"why": "No line differs."}
    return change | {"diff": display.text("\n".join(map(_masked, lines)))}


def _content(file: Path, entry: str) -> str | None:
    try:
        if entry[0] not in "fx" or file.stat().st_size > _LARGEST_DIFFED:
            return None
        data = b"".join(chunks(file))
    except OSError:
        return None
    return decode(data) if blake3(data).hexdigest() == entry[1:] and b"\0" not in data else None
