"""``donegate claim``: say that the work, or a workflow's open step, is done."""

from __future__ import annotations

import argparse

from donegate._turns.commands import judging
from donegate.cli import _answers, _output
from donegate.cli._project import Project


def configure(parser: argparse.ArgumentParser) -> None:
    _answers.configure(parser)
    parser.add_argument("--step", action="store_true", help="finish a workflow's open step")


def run(arguments: argparse.Namespace) -> int:
    answer = _answers.answer(arguments)
    with judging(Project.find()) as gate:
        claim = gate.complete_step if arguments.step else gate.claim_done
        verdict = claim(answer, fresh=arguments.fresh, timeout=arguments.timeout)
    return _output.show_verdict(arguments, verdict)
