"""``donegate begin``: take the baseline."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from typing import Any

from donegate._model.errors import DoneGateError
from donegate._model.text import count, listing
from donegate._model.verdict import Outcome
from donegate._runners.report import FAILED
from donegate.cli import _answers, _output
from donegate.cli._project import NoRun, Project, run_of
from donegate.cli._session import Session
from donegate.report._viewer.timeline import tested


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
        config, previous = project.load(), project.current()
        inputs = _answers.data(arguments.inputs, "--inputs")
        if not arguments.force:
            _require_accepted(project)
        gate = project.begin(config, inputs)
        for session in Session.on_run(project.folder, previous) if previous else ():
            # An agent can run this command too, so it must never go unnoticed.
            session.move_to(run_of(gate))
            session.keeps_config = False
            session.news = (
                "`donegate begin` replaced the baseline and the config: "
                "whatever was changed before that is not verified."
            )
            session.save()
            project.make_current(session.run)
        done = f"Took the baseline of {project.root}."
    opened, status = gate._state.stages[-1].opened, gate.status()
    notes = [*opened.notes, *(f"{name} has no baseline: {e}" for name, e in opened.errors.items())]
    notes += _about_tests(opened.baselines)
    data = status.to_dict() | {"journal": str(gate.journal), "notes": notes}
    lines = [f"{done} {count(gate.claims_left, 'claim')} left.", *(f"Note: {n}" for n in notes)]
    lines.append(status.text if status.instructions or len(status.steps) > 1 else "")
    _output.show(arguments, data, lines)
    return _output.UNVERIFIED if opened.errors else _output.OK


def _about_tests(baselines: dict[str, Any]) -> Iterator[str]:
    """A broken set-up should show now, and not at the agent's first claim."""
    for name, run in tested(baselines).items():
        if failed := [row[0] for row in run["tests"] if row[2] == FAILED]:
            yield f"{name}: {count(len(failed), 'test')} failed at the start: {listing(failed, 3)}."
        elif not run["tests"]:
            yield f"{name}: no test ran at the start. `donegate check` says why."


def _require_accepted(project: Project) -> None:
    try:
        outcome = project.outcome()
    except NoRun:
        return
    if outcome is not Outcome.ACCEPTED:
        raise DoneGateError(
            f"The current run is {outcome}, and a new baseline would hide what was changed in it. "
            "Go on with `donegate claim`, give it a new budget with `donegate begin --reopen`, "
            "or take the files as they are with `donegate begin --force`."
        )
