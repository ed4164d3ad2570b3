"""``donegate begin``: take the baseline."""

from __future__ import annotations

import argparse

from donegate._common.errors import DoneGateError
from donegate._common.text import count
from donegate._gate.verdict import Outcome
from donegate._turns import commands, run_files
from donegate.cli import _answers, _output
from donegate.cli._project import NoRun, Project


def configure(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--reopen",
        action="store_true",
        help="give the current run a new budget; its baseline stays",
    )
    choice.add_argument(
        "--force", action="store_true", help="take a new baseline though the run is not accepted"
    )
    parser.add_argument("--inputs", metavar="JSON|FILE", help="this run's data; - is stdin")
    _output.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    project = Project.find()
    if arguments.reopen:
        gate = project.resume()
        if arguments.inputs or gate.outcome in (Outcome.ACCEPTED, Outcome.NEEDS_REVIEW):
            why = "it keeps its inputs" if arguments.inputs else f"it is {gate.outcome}"
            raise DoneGateError(f"This does not reopen the run: {why}.")
        gate.reopen()
        done = "Reopened the run, on the same baseline."
    else:
        config, inputs = project.load(), _answers.data(arguments.inputs, "--inputs")
        if not arguments.force:
            _require_accepted(project)
        gate = commands.begin(project, config, inputs, fresh=arguments.force)
        done = f"Took the baseline of {project.root}."
    opened, status = gate._state.stages[-1].opened, gate.status()
    notes = [*opened.notes, *(f"{name} has no baseline: {e}" for name, e in opened.errors.items())]
    notes += run_files.about_tests(gate)
    data = status.to_dict() | {"journal": str(gate.journal), "notes": notes}
    lines = [f"{done} {count(gate.claims_left, 'claim')} left.", *(f"Note: {n}" for n in notes)]
    lines.append(status.text if status.instructions or len(status.steps) > 1 else "")
    _output.show(arguments, data, lines)
    return _output.UNVERIFIED if opened.errors else _output.OK


def _require_accepted(project: Project) -> None:
    try:
        outcome = commands.outcome_so_far(project)
    except NoRun:
        return
    if outcome is not Outcome.ACCEPTED:
        raise DoneGateError(
            f"The current run is {outcome}, and a new baseline would hide what was changed in it. "
            "Go on with `donegate claim`, give it a new budget with `donegate begin --reopen`, "
            "or take the files as they are with `donegate begin --force`."
        )
