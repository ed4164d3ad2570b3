"""``donegate give-up``: the honest way out."""

from __future__ import annotations

import argparse

from donegate._engine.refusals import gave_up
from donegate._model.errors import DoneGateError
from donegate._model.text import scrub
from donegate._model.verdict import Outcome, Verdict
from donegate.cli import _output
from donegate.cli._project import Project
from donegate.cli._session import Session
from donegate.cli._watch import Watch


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("reason", help="why the work cannot be done")
    parser.add_argument("--session", metavar="NAME", help="under hooks: the conversation that does")
    _output.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    reason, name = scrub(arguments.reason), arguments.session
    with Watch.locked(Project.find()) as watch:
        gate, sessions = watch.gate, Session.all(watch.root)
        own = [s for s in sessions if (s.name == name if name else s.is_in_turn)]
        if len(own) > 1 or (name and not own):
            raise DoneGateError("Say which conversation gives up: a refusal names its --session.")
        for session in own:
            session.gave_up = reason
            session.save()
        watch.show()
        is_shared = any(session.is_in_turn and session not in own for session in sessions)
    if own and (is_shared or gate.outcome is not Outcome.OPEN):  # the run is others' too
        refusals, step = (gave_up(reason),), gate.status().step
        verdict = Verdict(accepted=False, outcome=Outcome.GAVE_UP, step=step, refusals=refusals)
        return _output.show_verdict(arguments, verdict)
    return _output.show_verdict(arguments, gate.give_up(reason))
