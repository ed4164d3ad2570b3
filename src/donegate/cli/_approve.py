"""``donegate approve``: a person accepts the claim under review."""

from __future__ import annotations

import argparse
import getpass

from donegate._common.errors import DoneGateError
from donegate._turns import commands
from donegate.cli import _output
from donegate.cli._project import Project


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
    return _output.show_verdict(arguments, commands.answer_review(Project.find(), by, rejection))
