"""``donegate report``: summarise a benchmark's results, or a set of journals."""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from donegate.bench import BenchError, Results
from donegate.report import summarize, to_csv, to_table
from donegate.report._journals import journal_metrics, labelled
from donegate.report._tables import aligned, csv_of


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="+",
        type=Path,
        metavar="PATH",
        help="a benchmark's folder; or journals, and folders of them",
    )
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print JSON")
    form.add_argument("--csv", action="store_true", help="print CSV")


def run(arguments: argparse.Namespace) -> int:
    paths: list[Path] = [p.parent if p.name == "run.json" else p for p in arguments.paths]
    for path in paths:
        if not path.exists():
            raise BenchError(f"There is no {path}.")
    if not any((path / "run.json").exists() for path in paths):
        data = journal_metrics(paths)
        rows = list(labelled(data))
        table = "\n".join(aligned(rows))
        csv = csv_of({"metric": name, "value": value} for name, value in rows)
    elif len(paths) > 1:
        raise BenchError("Give one benchmark's folder at a time.")
    else:
        data = summarize(Results.load(paths[0]))
        table, csv = to_table(data), to_csv(data)
    text = csv.rstrip("\n") if arguments.csv else table
    print(json.dumps(data, indent=2) if arguments.json else text)
    return 0
