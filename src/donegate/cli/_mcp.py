"""``donegate mcp``: serve a run to an agent, in front of its other MCP servers."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path

import attrs

from donegate._common.errors import DoneGateError
from donegate._common.extras import needs_extra
from donegate._gate.gate import Gate
from donegate._gate.verdict import NotDone, Outcome
from donegate._turns import commands
from donegate._turns.records import WorkspaceRecord
from donegate._turns.thread_messages import task_with
from donegate.cli import _output
from donegate.cli._project import Project
from donegate.config import Config, load, loads
from donegate.mcp import _settings as settings


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--workspace", type=Path, default=Path(), metavar="DIR", help="the project (default: here)"
    )
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--config", type=Path, metavar="FILE", help="a config file (default: the donegate.toml)"
    )
    for name in ("tdd", "bugfix"):
        source.add_argument(
            f"--{name}", metavar="COMMAND", help=f"serve {name} with this test command, and no file"
        )
    parser.add_argument("--task", default="", metavar="TEXT", help="what the agent was asked")
    parser.add_argument(
        "--servers", type=Path, metavar="FILE", help='downstream servers: {"mcpServers": {...}}'
    )
    parser.add_argument(
        "--journal", type=Path, metavar="FILE", help="keep the run here; go on with it if it exists"
    )


def run(arguments: argparse.Namespace) -> int:
    import asyncio

    with needs_extra("mcp"):
        from donegate.mcp._server import serve

    with redirect_stdout(sys.stderr):  # users' modules may print, and the output is the protocol's
        config, start = _choose(arguments)
    servers = settings.from_file(arguments.servers, config.root) if arguments.servers else []

    def open_gate() -> Gate:
        with redirect_stdout(sys.stderr):
            gate = start()
        gate.set_task(task_with(gate.task, [arguments.task]))
        print(f"donegate: the run's journal is {gate.journal}", file=sys.stderr)
        return gate

    outcome = Outcome.ACCEPTED
    try:
        asyncio.run(serve(config.contract, open_gate, servers)).ensure_done()
    except NotDone as error:  # also if an edit or a call came after the acceptance
        outcome = error.outcome
    print(f"donegate: the outcome is {outcome}", file=sys.stderr)
    return _output.exit_code_of(outcome)


def _choose(arguments: argparse.Namespace) -> tuple[Config, Callable[[], Gate]]:
    """The config, and how to get its run. Reconnecting must not give an agent a new baseline."""
    folder = arguments.workspace.expanduser().resolve()
    if not folder.is_dir():
        raise DoneGateError(f"The workspace {folder} is not a folder.")
    if journal := arguments.journal:
        config = _config(arguments, folder)
        if journal.exists():
            return config, lambda: config.contract.resume(journal)
        return config, lambda: config.contract.begin(config.workspace, journal=journal)
    is_given = any(v is not None for v in (arguments.config, arguments.tdd, arguments.bugfix))
    given = _config(arguments, folder) if is_given else None
    project = Project(given.root) if given else Project.find(folder)
    run = WorkspaceRecord(project).run
    if run and (gate := project.resume(run)).outcome is not Outcome.ACCEPTED:
        began = project.config(run)
        if given and given.text != began.text:
            raise DoneGateError(
                f"{project.root} has a run that is not accepted, under another config. "
                "Give --journal for a separate run, or start afresh with `donegate begin --force`."
            )
        project.make_current(run)
        return began, lambda: gate
    config = given or project.load()
    return config, lambda: commands.begin(project, config)


def _config(arguments: argparse.Namespace, folder: Path) -> Config:
    for name in ("tdd", "bugfix"):
        if (command := getattr(arguments, name)) is not None:
            quoted = json.dumps(command, ensure_ascii=False)  # which is a TOML string too
            return loads(f'[workflow]\ntype = "{name}"\ncommand = {quoted}\n', root=folder)
    if arguments.config is None:
        return load(folder)
    config = load(arguments.config)
    if arguments.workspace != Path() and folder != config.root:
        return attrs.evolve(config, root=folder)
    return config
