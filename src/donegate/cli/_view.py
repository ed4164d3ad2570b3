"""``donegate view``: runs or a benchmark as one HTML file."""

from __future__ import annotations

import argparse
import os
import sys
from contextlib import suppress
from pathlib import Path

from donegate._common.errors import DoneGateError, JournalError
from donegate._common.system import quote
from donegate._common.text import scrub
from donegate._files import state_files
from donegate._files.tree import CACHES
from donegate._turns.store import home
from donegate.cli._journals import journal_at
from donegate.cli._output import OK
from donegate.cli._project import Project
from donegate.report._viewer.page import page
from donegate.report._viewer.recorded import Recorded, read_journal
from donegate.report._viewer.run_data import runs_data


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        nargs="?",
        type=Path,
        metavar="JOURNAL|DIR",
        help="a journal, a benchmark's results, a folder of journals, or a project (the default)",
    )
    parser.add_argument(
        "-o",
        "--out",
        "--output",
        type=Path,
        metavar="FILE",
        help="where to write; - for standard output (default: beside the source)",
    )
    parser.add_argument("--open", action="store_true", help="open the page in a browser")


def run(arguments: argparse.Namespace) -> int:
    source = arguments.source
    is_folder = source is not None and source.is_dir()
    if is_folder and (source / "run.json").is_file() and not (source / "donegate.toml").exists():
        from donegate.bench import Results
        from donegate.report._viewer.benchmark_data import benchmark_data

        data = benchmark_data(Results.load(source))
        html, default = page("benchmark", data["suite"], data), source / "index.html"
    else:
        many = _journals_in(source) if is_folder else {}
        if many:
            journals, default = many, source / "index.html"
        else:
            one = read_journal(journal_at(source))
            journals, default = {one.path.name: one}, one.path.with_suffix(".html")
        lines, stories = runs_data(journals, _how_to_answer)
        title = source.resolve().name if many else lines[0]["name"]
        html = page("run", scrub(title), {"is_folder": bool(many), "runs": lines}, stories)
        runs = [run for run in journals.values() if isinstance(run, Recorded)]
        default = _out_of_the_way(default.resolve(), runs)
    if arguments.out == Path("-"):
        sys.stdout.buffer.write(html.encode())
        return OK
    target = (arguments.out or default).resolve()
    _write(target, html, is_named=arguments.out is not None)
    print(scrub(str(target)))
    if arguments.open:
        import webbrowser

        webbrowser.open(target.as_uri())
    return OK


def _how_to_answer(run: Recorded) -> str:
    """The commands for a project's current run, and the calls for any other."""
    with suppress(DoneGateError, OSError):
        root = (state_files.read(run.path.with_name("current")) or {}).get("root")
        if root and Project(Path(root)).journal().resolve() == run.path:
            there = f"cd {quote(root)} && donegate"
            return f'{there} approve\n{there} reject --reason "..."'
    gate = f"contract.resume({str(run.path)!r})"
    return f'{gate}.approve(by="me")\n{gate}.reject(by="me", reason="...")'


def _journals_in(folder: Path) -> dict[str, Recorded | JournalError]:
    """By their paths in a folder; none if it is a project's, whose ``.jsonl`` files are data."""
    if (folder / "donegate.toml").exists():
        return {}
    found: dict[str, Recorded | JournalError] = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(set(folders) - {*CACHES, ".git", "node_modules"})
        for path in (Path(parent, name) for name in sorted(files) if name.endswith(".jsonl")):
            name = path.relative_to(folder).as_posix()
            try:
                found[name] = read_journal(path)
            except JournalError as error:
                found[name] = error
    if any(isinstance(run, Recorded) for run in found.values()):
        return found
    with suppress(DoneGateError):
        if Project.find(folder).current():
            return {}
    if found:
        return found
    raise DoneGateError(
        f"There are no runs in {folder} or its subfolders. The command line and hooks keep theirs "
        f"in {home()}. In Python, a run is kept only if it is begun with journal=PATH.jsonl."
    )


def _out_of_the_way(target: Path, runs: list[Recorded]) -> Path:
    """A new file in a workspace would outdate its acceptance, except in the gate's own folder."""
    roots = (str(recorded.events[0].data.get("workspace") or "") for recorded in runs)
    if any(root and target.is_relative_to(root) for root in roots):
        return target.parent / ".donegate" / target.name
    return target


def _write(target: Path, html: str, *, is_named: bool) -> None:
    """Replace an earlier page, or an HTML file that was asked for by name, and nothing else."""
    with suppress(FileNotFoundError), target.open("rb") as file:
        start = file.read(2000)
        is_ours = b'<meta name="generator" content="donegate">' in start
        if start and not (is_ours or (is_named and target.suffix in (".html", ".htm"))):
            raise DoneGateError(f"{target} exists and is no donegate page. Name another with -o.")
    target.parent.mkdir(parents=True, exist_ok=True)
    # As private as the journal, since it holds the same things.
    with open(target, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as out:
        out.write(html.encode())
