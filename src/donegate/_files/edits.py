"""Keeping both sides of the agent's edits, so that a run's diffs outlast its workspace."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from blake3 import blake3

from donegate._common.secrets import is_secret_file
from donegate._files import git
from donegate._files.ignore import Rules
from donegate._files.store import CannotKeep
from donegate._files.tree import ABSENT, Tree, has_content
from donegate._files.workspace import Workspace

LARGEST = 256 << 10  # bytes of a file that is compared line by line
MOST_EDITS = 200  # files of one claim
_MOST_COPIED = 2000  # files at a run's start; a larger tree leaves its originals to git


def may_hold_secrets(path: str, rules: Rules) -> bool:
    return is_secret_file(path) or rules.is_ignored(path)


def keep_originals(workspace: Workspace, rules: Rules, start: Tree) -> None:
    if len(start) <= _MOST_COPIED:
        _keep(workspace, rules, start.items())


def keep_edits(workspace: Workspace, rules: Rules, start: Tree, edits: Tree) -> Tree:
    """Keep what these entries name, and what they replace. Returns as many as may be shown."""
    shown = dict(islice(edits.items(), MOST_EDITS))
    _keep(workspace, rules, shown.items())
    store = workspace.store
    lacking = {
        path: start[path][1:65]
        for path in shown
        if start.get(path, ABSENT)[0] in "fx"
        and not (store.has(start[path]) or may_hold_secrets(path, rules))
    }
    if lacking and len(start) > _MOST_COPIED:
        wanted = set(lacking.values())
        with suppress(CannotKeep):
            for data in git.recent_contents(workspace.root, lacking):
                if blake3(data).hexdigest() in wanted:
                    store.put(data)
    return shown


def _keep(workspace: Workspace, rules: Rules, entries: Iterable[tuple[str, str]]) -> None:
    """No verdict rests on these copies, so a full disk only costs a diff."""
    root, store, small = workspace.root, workspace.store, []
    for path, entry in entries:
        if has_content(entry) and not (store.has(entry) or may_hold_secrets(path, rules)):
            with suppress(OSError):
                if (root / path).lstat().st_size <= LARGEST:
                    small.append((path, entry))
    with suppress(CannotKeep):
        store.keep(root, small)
