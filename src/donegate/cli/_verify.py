"""``donegate verify``: is the journal whole, and are these the files that were accepted?"""

from __future__ import annotations

import argparse
from pathlib import Path

from donegate._common.errors import DoneGateError
from donegate._common.text import count
from donegate.cli._journals import HELP, journal_at
from donegate.cli._output import OK, REFUSED, UNVERIFIED, add_json, show
from donegate.report._viewer.recorded import Recorded, compare_tree, read_journal

_SHORTEST_HEAD = 12
_TREES = {
    "accepted": (OK, "{root} is the tree that was accepted"),
    "changed": (REFUSED, "{root} is NOT the tree that was accepted"),
    "not_accepted": (REFUSED, "none was accepted"),
    "missing": (UNVERIFIED, "{root} is not here; name a copy of it with --workspace"),
    "no_workspace": (OK, "the run had no workspace"),
    "not_checked": (OK, "not checked"),
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("journal", nargs="?", type=Path, metavar="JOURNAL", help=HELP)
    tree = parser.add_mutually_exclusive_group()
    tree.add_argument(
        "--workspace",
        "--tree",
        type=Path,
        metavar="DIR",
        help="the folder to compare (default: the run's own)",
    )
    tree.add_argument("--chain-only", action="store_true", help="check the journal alone")
    parser.add_argument("--head", metavar="HASH", help="the hash that the last event must have")
    add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.head is not None and len(arguments.head) < _SHORTEST_HEAD:
        raise DoneGateError(f"--head needs at least {_SHORTEST_HEAD} characters of the hash.")
    if arguments.workspace and not arguments.workspace.is_dir():
        raise DoneGateError(f"--workspace: {arguments.workspace} is not a folder.")
    recorded = read_journal(journal_at(arguments.journal))
    damage = recorded.damage
    if not damage and not recorded.head.startswith((arguments.head or "").lower()):
        damage = f"it ends in {recorded.head}, not in {arguments.head}"
    skipped = damage or arguments.chain_only
    tree, root = ("not_checked", None) if skipped else _tree(recorded, arguments.workspace)
    status, words = _TREES[tree]
    status = REFUSED if damage else status
    outcome = "unknown" if damage else recorded.outcome
    chain = {"intact": not damage, "damage": damage, "torn": recorded.is_torn}
    result = {
        "ok": status == OK,
        "chain": chain | {"trusted": recorded.trusted, "head": recorded.head},
        "outcome": outcome,
        "tree": tree,
        "workspace": root and str(root),
    }
    whole = f"verified: {count(recorded.trusted, 'event')}, ending in {recorded.head}"
    torn = " (a last line that was cut short is left out)" if recorded.is_torn else ""
    lines = [
        f"Chain:   {f'BROKEN: {damage}' if damage else whole}{torn}",
        f"Outcome: {outcome}",
        f"Tree:    {words.format(root=root)}",
    ]
    show(arguments, result, lines)
    return status


def _tree(recorded: Recorded, given: Path | None) -> tuple[str, Path | None]:
    state = recorded.state
    if state is None or recorded.outcome != "accepted":
        return "not_accepted", None
    if state.begun.workspace is None:
        if given:
            raise DoneGateError(f"This run had no workspace to compare {given} with.")
        return "no_workspace", None
    root = (given or Path(state.begun.workspace)).resolve()
    if not root.is_dir():
        return "missing", root
    return "accepted" if compare_tree(state, root).is_same else "changed", root
