"""``donegate check``: judge the work, and spend no claim."""

from __future__ import annotations

import argparse
from pathlib import Path

from donegate._turns.commands import judging
from donegate.cli import _answers, _output
from donegate.cli._project import Project


def configure(parser: argparse.ArgumentParser) -> None:
    _answers.configure(parser)
    parser.add_argument(
        "--base", metavar="REF", help="take baseline and config from this git commit; needs no run"
    )


def run(arguments: argparse.Namespace) -> int:
    answer = _answers.answer(arguments)
    if arguments.base is None:
        with judging(Project.find(), is_claim=False) as gate:
            verdict = gate.check(answer, fresh=arguments.fresh, timeout=arguments.timeout)
    else:
        from donegate.cli._base import judge

        verdict = judge(Path.cwd(), arguments.base, answer, arguments.timeout)
    return _output.show_verdict(arguments, verdict)
