"""``donegate status``: where the run stands. It runs no check."""

from __future__ import annotations

import argparse

import attrs

from donegate._common.text import count, listing
from donegate._gate.verdict import Outcome
from donegate._turns import conversation, run_files
from donegate.cli import _output
from donegate.cli._project import Project

_EXIT_CODES = {
    Outcome.ACCEPTED: _output.OK,
    Outcome.NEEDS_REVIEW: _output.NEEDS_REVIEW,
    Outcome.UNVERIFIED: _output.UNVERIFIED,
}


def configure(parser: argparse.ArgumentParser) -> None:
    _output.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    project = Project.find()
    gate = project.resume()
    status, verdict, changes = gate.status(), gate.verdict, run_files.changes(gate)
    is_outdated = status.outcome is Outcome.ACCEPTED and not conversation.is_settled(
        gate, may_have_worked=True
    )
    outcome = Outcome.OPEN if is_outdated else status.outcome
    edited = project.edited_config()
    data = status.to_dict() | {
        "outcome": outcome.value,
        "changed_since_accepted": is_outdated,
        "verdict": None if verdict is None or is_outdated else verdict.to_dict(),
        "changes": attrs.asdict(changes),
        "edited_config": edited,
        "workspace": str(project.root),
        "journal": str(gate.journal),
    }
    left = f", {count(gate.claims_left, 'claim')} left" * (outcome is Outcome.OPEN)
    lines = [
        f"Outcome: {outcome}{left}",
        f"Changed: {listing(changes.paths, 10) or 'nothing'}",
        f"Journal: {gate.journal}",
    ]
    if edited:
        lines.append(f"The run keeps the config that it began with, not the new {listing(edited)}.")
    if status.instructions or len(status.steps) > 1:
        lines.append(f"\n{status.text}")
    if is_outdated:
        lines.append("\nFiles have changed since the work was accepted. Claim done again.")
    elif verdict is not None:
        lines.append(f"\nThe last verdict:\n{verdict.feedback}")
    _output.show(arguments, data, lines)
    return _EXIT_CODES.get(outcome, _output.REFUSED)
