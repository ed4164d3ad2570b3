"""Keeping both sides of the agent's edits, so that a run's diffs outlast its workspace."""

from __future__ import annotations

from contextlib import suppress
from itertools import islice

from blake3 import blake3

from donegate._common.secrets import is_secret_file
from donegate._files import git
from donegate._files.ignore import Rules
from donegate._files.store import CannotKeep
from donegate._files.tree import Tree
from donegate._files.workspace import Workspace

LARGEST = 256 << 10  # bytes of a file that is compared line by line
MOST_EDITS = 200  # files of one claim
_MOST_COPIED = 2000  # files at a run's start; a larger tree leaves its originals to git


def may_hold_secrets(path: str, rules: Rules) -> bool:
    return is_secret_file(path) or rules.is_ignored(path)


def keep_originals(workspace: Workspace, rules: Rules, start: Tree) -> None:
    if len(start) <= _MOST_COPIED:
        _keep(workspace, rules, start)


def keep_edits(workspace: Workspace, rules: Rules, start: Tree, edits: Tree) -> Tree:
    """Keep what these entries name, and what they replace. Returns as many as may be shown."""
    shown = dict(islice(edits.items(), MOST_EDITS))
    _keep(workspace, rules, shown)
    if len(start) > _MOST_COPIED:
        replaced = {path: start[path] for path in shown if path in start}
        lacking = _lacking(workspace, rules, replaced)
        wanted = {entry[1:65] for entry in lacking.values()}
        with suppress(CannotKeep):
            for data in git.recent_contents(workspace.root, lacking) if lacking else ():
                if blake3(data).hexdigest() in wanted:
                    workspace.store.put(data)
    return shown


def _keep(workspace: Workspace, rules: Rules, entries: Tree) -> None:
    """No verdict rests on these copies, so a full disk only costs a diff."""
    with suppress(CannotKeep):
        workspace.store.keep(workspace.root, _lacking(workspace, rules, entries).items(), LARGEST)


def _lacking(workspace: Workspace, rules: Rules, entries: Tree) -> Tree:
    has = workspace.store.has
    return {
        p: entry for p, entry in entries.items() if not (has(entry) or may_hold_secrets(p, rules))
    }
