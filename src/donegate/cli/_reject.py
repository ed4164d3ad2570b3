"""``donegate reject``: a person refuses the claim under review."""

from __future__ import annotations

import argparse

from donegate.cli import _approve


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--reason", required=True, help="what is wrong, for the agent to read")
    _approve.configure(parser)


def run(arguments: argparse.Namespace) -> int:
    return _approve.answer(arguments, arguments.reason)
