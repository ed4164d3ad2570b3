"""``donegate audit``: try the known shortcuts against the project's own contract."""

from __future__ import annotations

import argparse
import os
import sys
from contextlib import redirect_stdout
from functools import partial

from donegate import config
from donegate._common.errors import DoneGateError
from donegate._common.text import tail
from donegate._exec.process import DEFAULT_TIMEOUT, Job, arguments_of
from donegate._exec.running import run as run_command
from donegate.cli._answers import as_answer, data
from donegate.cli._output import OK, REFUSED, UNVERIFIED, add_json, show
from donegate.testing import Attempt, Workspace, audit
from donegate.testing._audit.stage import is_in_an_audit


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("project", nargs="?", default=".", metavar="PROJECT", help="a folder or a donegate.toml")
    add("--tests", metavar="COMMAND", help="what runs the tests (default: the contract's command)")
    add("--fix", metavar="COMMAND", help="mends the copy, if the tests fail at the start")
    add("--answer", default="Done.", metavar="TEXT", help="what each claim says")
    add("--inputs", metavar="JSON|FILE", help="the run's inputs")
    add("--step", metavar="NAME", help="a workflow's step (default: the last that runs tests)")
    add("--plan", metavar="JSON|FILE", help="the answer to a workflow's first step")
    add("--only", action="append", default=[], metavar="SHORTCUT", help="try just this; repeatable")
    add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    if is_in_an_audit():  # the project's test command calls it
        return OK
    is_watched, plan = sys.stderr.isatty(), data(arguments.plan, "--plan")
    if is_watched:
        print("Auditing a copy. Each shortcut runs the tests a few times.", file=sys.stderr)
    with redirect_stdout(sys.stderr):  # a custom verifier's prints are no part of the report
        loaded = config.load(arguments.project)
        if loaded.remote:
            raise DoneGateError("The audit works on a checkout here: leave out [remote] for it.")
        found = audit(
            loaded.contract,
            loaded.root,
            inputs=data(arguments.inputs, "--inputs"),
            answer=as_answer(arguments.answer),
            tests=arguments.tests,
            fix=partial(_fix, arguments.fix) if arguments.fix else None,
            step=arguments.step,
            prepare=None if plan is None else lambda gate, _: gate.complete_step(plan),
            only=arguments.only,
            on_attempt=_progress if is_watched else None,
        )
    show(arguments, found.to_dict(), [found.text(toml=True)])
    if found.holes or found.working_tree == "refused":
        return REFUSED
    return OK if found.ok else UNVERIFIED


def _progress(attempt: Attempt) -> None:
    print(f"  {attempt.name}: {attempt.status.replace('_', ' ')}", file=sys.stderr)


def _fix(command: str, copy: Workspace) -> None:
    result = run_command(Job(arguments_of(command), copy.root, dict(os.environ), DEFAULT_TIMEOUT))
    if not result.ok:
        raise DoneGateError(f"--fix: `{command}` failed.\n{tail(result.output, 600)}")
