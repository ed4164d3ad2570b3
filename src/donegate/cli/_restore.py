"""``donegate restore``: put frozen files back."""

from __future__ import annotations

import argparse

from donegate._common.text import listing
from donegate._turns.commands import judging
from donegate.cli import _output
from donegate.cli._project import Project


def configure(parser: argparse.ArgumentParser) -> None:
    _output.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    with judging(Project.find(), is_claim=False) as gate:
        restored = gate.restore()
    lines = [
        f"Put back: {listing(restored.paths, 20)}.",
        f"What they replaced is in {restored.backup}",
    ]
    data = {"paths": list(restored.paths), "backup": restored.backup and str(restored.backup)}
    _output.show(arguments, data, lines if restored.paths else ["No frozen file has changed."])
    return _output.OK
