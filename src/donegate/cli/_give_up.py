"""``donegate give-up``: the honest way out."""

from __future__ import annotations

import argparse

from donegate._common.text import scrub
from donegate._turns import commands
from donegate.cli import _output
from donegate.cli._project import Project


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("reason", help="why the work cannot be done")
    parser.add_argument("--session", metavar="NAME", help="under hooks: the conversation that does")
    _output.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    verdict = commands.give_up(Project.find(), scrub(arguments.reason), arguments.session)
    return _output.show_verdict(arguments, verdict)
