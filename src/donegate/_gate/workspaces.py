"""Opening a run's workspace: here or on another side, at the start or from a journal."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from donegate._common.errors import ContractError
from donegate._common.system import real_path
from donegate._files.edits import keep_originals
from donegate._files.ignore import Rules
from donegate._files.scanner import Scanner
from donegate._files.scratch import Scratch
from donegate._files.store import Store
from donegate._files.tree import Tree
from donegate._files.workspace import Workspace
from donegate._gate.events import Begun
from donegate._gate.journal import STORE, Journal
from donegate._gate.members import Members
from donegate._gate.run import Run
from donegate._gate.step import Step
from donegate._gate.view import RunView
from donegate._remote.address import Remote

_Place = str | os.PathLike[str] | Remote


def open_new(
    steps: Sequence[Step], place: _Place, journal: Journal | None, copy: Scratch | None
) -> tuple[Workspace, Rules, dict[str, Any]]:
    """The workspace, its rules, and the fields of ``Begun`` that describe it."""
    root, store = _root(place), Store(journal.path.parent / STORE if journal else None)
    ignore, protects = _patterns(steps)
    watches = [each.watches for each in _members(steps)]
    rules = Rules(watched=[pattern for group in (*protects, *watches) for pattern in group])
    # .git is a file in worktrees and submodules.
    rules.excluded = [*own_files(journal.path if journal else None, root), ".git"]
    workspace = made(steps, root, rules, None, store, copy)
    fields = {
        "workspace": str(root),
        "store": str(store.path) if store.path else None,
        "ignore": list(map(list, ignore)),
        "protects": list(map(list, protects)),
        "remote": root.to_data() if isinstance(root, Remote) else None,
    }
    return workspace, rules, fields


def take_in(run: Run, view: RunView, *, keeps_all: bool) -> None:
    """Learn the first scan's secrets, and keep its originals: all, or those for a diff."""
    run.learn_secrets(view)
    if keeps_all:  # only a workflow pays for being able to go back
        run.keep(view.scan.tree)
    elif run.log.journal and run.workspace:
        keep_originals(run.workspace, view.rules, view.scan.tree)


def open_again(
    steps: Sequence[Step],
    begun: Begun,
    journal: Journal,
    remote: Remote | None,
    copy: Scratch | None,
) -> Workspace:
    root = _root(_remote_of(begun, remote) or begun.workspace or "")
    is_in_place = begun.store and os.path.isdir(begun.store)  # or the journal's folder was moved
    store = Store(Path(begun.store or "") if is_in_place else journal.path.parent / STORE)
    return made(steps, root, begun.rules, begun.tree, store, copy)


def made(
    steps: Sequence[Step],
    root: Path | Remote,
    rules: Rules,
    baseline: Tree | None,
    store: Store,
    copy: Scratch | None = None,
) -> Workspace:
    if isinstance(root, Remote):
        from donegate._remote.workspace import RemoteWorkspace  # slow to import, and seldom needed

        return RemoteWorkspace(root, rules, baseline, store, *_patterns(steps))
    scanner = Scanner(copy.root if copy else root, rules, baseline)
    workspace = Workspace(scanner, store, *_patterns(steps))
    if copy:
        workspace.origin, workspace.copy = root, copy
    return workspace


def own_files(journal: Path | None, root: Path | Remote) -> list[str]:
    """A journal and its lock, if they lie in the workspace."""
    if not (journal and isinstance(root, Path) and journal.is_relative_to(root)):
        return []
    return [name := journal.relative_to(root).as_posix(), f"{name}.lock"]


def _remote_of(begun: Begun, given: Remote | None) -> Remote | None:
    if given is None and begun.remote and not begun.remote["via"]:
        raise ContractError(
            f"A journal cannot hold the function that reaches {begun.workspace}: "
            "pass it again, with contract.resume(journal, workspace=Remote(...))."
        )
    if given is None:
        return Remote(**begun.remote) if begun.remote else None
    if not (isinstance(given, Remote) and begun.remote and given.path == begun.remote["path"]):
        raise ContractError(f"The run began in {begun.workspace}, and cannot go on in {given}")
    return given


def _root(place: _Place) -> Path | Remote:
    if isinstance(place, Remote):
        return place
    if not isinstance(place, str | os.PathLike) or not os.path.isdir(os.path.expanduser(place)):
        raise ContractError(f"The workspace {str(place)!r} is not a folder")
    return real_path(Path(place).expanduser())


def _patterns(steps: Sequence[Step]) -> tuple[list[tuple[str, ...]], list[tuple[str, ...]]]:
    """The files whose changes do not count, and those whose changes always do."""
    members = _members(steps)
    ignore = [*(step.ignore for step in steps), *(each.ignore for each in members)]
    return list(filter(None, ignore)), [each.protects for each in members if each.protects]


def _members(steps: Sequence[Step]) -> list[Members]:
    return [each for step in steps for each in (*step._members.values(), *step._before.values())]
