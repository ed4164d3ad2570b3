"""A journal, read without its contract: the events, the chain, and the tree that was judged."""

from __future__ import annotations

import json
import os
from pathlib import Path

import attrs

from donegate._common.errors import JournalError
from donegate._files import secret_files
from donegate._files.scanner import Scanner
from donegate._files.store import Store
from donegate._files.tree import Tree, chunks
from donegate._files.workspace import Workspace
from donegate._gate.events import Event
from donegate._gate.journal import Journal, is_torn
from donegate._gate.log import Log
from donegate._gate.state import State

_LATEST = 1e11  # seconds; an altered line may give any time, or NaN


@attrs.frozen
class Recorded:
    """A journal's events. The first ``trusted`` of them are chained, up to the hash ``head``.

    ``damage`` says where the chain breaks, if it does. ``state`` is then that up to the break, if
    the run had begun by then. ``is_torn`` is true if a crash cut the last line short.
    """

    path: Path
    events: list[Event]
    trusted: int
    head: str
    damage: str
    is_torn: bool
    state: State | None

    @property
    def outcome(self) -> str:
        return self.state.outcome.value if self.state and not self.damage else "unknown"


def read_journal(path: str | os.PathLike[str]) -> Recorded:
    """Read what can be read. Raises ``JournalError`` for a file that is no journal, or a newer."""
    journal = Journal(path)
    try:
        data = b"".join(chunks(journal.path))
    except OSError as error:
        why = error.strerror or "it is not a regular file"
        raise JournalError(f"Cannot read the journal {journal.path}: {why}") from error
    events: list[Event] = []
    trusted, head, damage, has_torn_end = 0, "", "", False
    for raw in data.splitlines(keepends=True):
        line = raw.removeprefix(b"\xef\xbb\xbf").strip()
        if not line:
            continue
        if not raw.endswith((b"\n", b"\r")) and is_torn(line):
            has_torn_end = True
            break
        if not damage:
            try:
                event, head = journal.parse(line, trusted, head)
            except JournalError as error:
                _, is_damage, damage = str(error).rstrip(".").rpartition(" is damaged: ")
                if not is_damage:  # its format is newer
                    raise
        if damage:
            events += _unchained(line, len(events))
        else:
            events.append(event)
            trusted += 1
    if not events:
        why = "it is empty" if not data.strip() else "it holds no event"
        raise JournalError(f"{journal.path} is not a donegate journal: {why}.")
    state = _folded(events[:trusted], journal) if trusted else None
    return Recorded(journal.path, events, trusted, head, damage, has_torn_end, state)


def learn_secrets(run: Recorded) -> None:
    """Mask what the workspace's secret files hold: an input or a diff may have a copy of it."""
    if run.state and (begun := run.state.begun).workspace:
        edits = (path for one in run.events[: run.trusted] for path in one.data.get("edits", ()))
        paths = [*begun.secret_files, *begun.tree, *edits]
        secret_files.learn_secrets(Path(begun.workspace), begun.rules, paths)


def _unchained(line: bytes, seq: int) -> list[Event]:
    """What a line after the break claims to be, if it has the shape of an event."""
    try:
        fields = json.loads(line)
        time = float(fields["time"]) if abs(fields["time"]) < _LATEST else 0.0
        return [Event(seq, time, str(fields["type"]), dict(fields["data"]))]
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        return []


def _folded(events: list[Event], journal: Journal) -> State:
    log = Log(None, None)
    for event in events:
        log.replay(event, journal)
    if not hasattr(log.state, "begun"):
        raise JournalError(f"The journal {journal.path} holds no baseline: its run never began.")
    return log.state


@attrs.frozen
class Compared:
    """A folder against the content of a run's last claim. ``changed`` is since the baseline."""

    is_same: bool
    tree: Tree
    changed: tuple[str, ...]


def compare_tree(state: State, root: Path) -> Compared:
    """Digest ``root`` as the gate would. It runs no command and writes nothing."""
    if state.lost_tree:
        raise state.lost_tree
    begun = state.begun
    ignore, protects = map(tuple, begun.ignore), map(tuple, begun.protects)
    workspace = Workspace(Scanner(root, begun.rules, begun.tree), Store(), ignore, protects)
    tree = workspace.scan().tree
    digest = workspace.digest(begun.tree, tree, state.outputs)
    runs = (runs[digest] for runs in state.runs.values() if digest in runs)
    is_same = digest == state.digest and all(workspace.still_holds(ran.reads) for ran in runs)
    return Compared(is_same, tree, workspace.changes(begun.tree, tree, state.outputs).paths)
