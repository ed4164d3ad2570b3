"""``donegate approve``: a person accepts the claim under review."""

from __future__ import annotations

import argparse
import getpass

from donegate._model.errors import DoneGateError
from donegate._model.verdict import Verdict
from donegate.cli import _output
from donegate.cli._project import Project


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--by", metavar="NAME", help="who reviewed (default: your user name)")
    _output.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    return show_review(arguments, Project.find().resume().approve(by=reviewer(arguments)))


def reviewer(arguments: argparse.Namespace) -> str:
    try:
        return getpass.getuser() if arguments.by is None else str(arguments.by)
    except (KeyError, OSError):
        raise DoneGateError("Say who reviewed the work, with --by NAME.") from None


def show_review(arguments: argparse.Namespace, verdict: Verdict) -> int:
    if verdict.codes == ("nothing_to_review",):
        raise DoneGateError(verdict.refusals[0].message)
    return _output.show_verdict(arguments, verdict)
