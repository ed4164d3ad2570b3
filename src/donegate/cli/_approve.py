"""``donegate approve``: a person accepts the claim under review."""

from __future__ import annotations

import argparse
import getpass

from donegate._model.errors import DoneGateError
from donegate._model.verdict import Outcome
from donegate.cli import _output
from donegate.cli._project import Project
from donegate.cli._session import Session
from donegate.cli._watch import Watch

_IN_A_TURN = (
    "An approval was given while an agent was at work, so it does not count. "
    "The work still waits for your review."
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--by", metavar="NAME", help="who reviewed (default: your user name)")
    _output.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    return answer(arguments, rejection=None)


def answer(arguments: argparse.Namespace, rejection: str | None) -> int:
    try:
        by = getpass.getuser() if arguments.by is None else str(arguments.by)
    except (KeyError, OSError):
        raise DoneGateError("Say who reviewed the work, with --by NAME.") from None
    with Watch.locked(Project.find()) as watch:
        gate = watch.gate
        at_work = [session for session in Session.all(watch.root) if session.is_in_turn]
        if at_work and rejection is None and gate.outcome is Outcome.NEEDS_REVIEW:
            for session in at_work:  # an agent has a shell, and may be the one who asks
                session.tell(_IN_A_TURN)
            raise DoneGateError(
                "An approval does not count while an agent is at work here. "
                "A person can give it once every conversation has ended its turn."
            )
        verdict = gate.approve(by=by) if rejection is None else gate.reject(by=by, reason=rejection)
        if verdict.codes == ("nothing_to_review",):
            raise DoneGateError(verdict.refusals[0].message)
        if verdict.outcome is Outcome.ACCEPTED:
            watch.accept()
    return _output.show_verdict(arguments, verdict)
