"""``donegate init``: write a config for this project, and install stop hooks."""

from __future__ import annotations

import argparse
import os
import re
import shutil
import sys
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs

from donegate._code.runners.report import PASSED
from donegate._common.errors import DoneGateError
from donegate._common.text import listing
from donegate._files import state_files
from donegate._files.reading import read_text
from donegate._gate.verdict import Outcome
from donegate._turns.commands import outcome_so_far
from donegate._turns.store import CONFIG
from donegate.cli import _output
from donegate.cli._challengers import CHALLENGERS, command_of
from donegate.cli._detect import Detected, detect
from donegate.cli._hosts import HOSTS
from donegate.cli._install import DEADLINE, Settings
from donegate.cli._project import Project
from donegate.cli._suites.checks import checks
from donegate.cli._suites.folder import Way
from donegate.cli._suites.trial import Trial, best_of, sifted
from donegate.cli._template import JUDGES, challenge, missing_parsers, render
from donegate.config import load, loads

_LONGEST_CHALLENGE = 300  # seconds
_NO_CHALLENGE = (
    "  Nothing holds the work to the task. With `--challenge claude` (or codex, gemini) a second "
    "model does; that spends tokens."
)
_UNDER_WAY = (
    "A run is under way: it keeps its config, and takes these changes for the agent's. "
    "`donegate begin --force` starts afresh."
)
_NEXT = (
    f"Next: `donegate init --hook HOST` ({', '.join(HOSTS)}). "
    "By hand: `donegate begin`, the work, then `donegate claim`."
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--hook",
        action="append",
        default=[],
        choices=HOSTS,
        help="install the hooks for this agent; may be repeated",
    )
    parser.add_argument(
        "--challenge",
        choices=CHALLENGERS,
        help="have this agent test the work against the task; spends tokens, and sends it the code",
    )
    parser.add_argument("--command", help="the test command, in place of the detected one")
    parser.add_argument("--junit", metavar="FILE", help="the JUnit report that --command writes")
    parser.add_argument(
        "--no-run", action="store_true", help="write the command without trying it first"
    )
    parser.add_argument(
        "--timeout",
        type=_output.seconds,
        metavar="SECONDS",
        help=f"the hooks' deadline (default {DEADLINE})",
    )
    parser.add_argument("--force", action="store_true", help="replace an existing donegate.toml")
    _output.add_json(parser)


@attrs.define
class _Setup:
    """The config's text, and what to tell of it: ``lines`` say what it holds."""

    text: str
    lines: list[str]
    remarks: list[str] = attrs.Factory(list)
    suites: list[dict[str, Any]] = attrs.Factory(list)
    checks: list[dict[str, str]] = attrs.Factory(list)


def run(arguments: argparse.Namespace) -> int:
    if arguments.timeout and not arguments.hook:
        raise DoneGateError(
            f"--timeout is the hooks' deadline and needs --hook. The tests' is in {CONFIG}."
        )
    root = Path.cwd().resolve()
    path = root / CONFIG
    hosts = [HOSTS[name] for name in dict.fromkeys(arguments.hook)]
    settings = [Settings(root, host, arguments.timeout) for host in hosts]
    is_new = arguments.force or not os.path.lexists(path)
    setup = _new(root, arguments) if is_new else _existing(path, arguments)
    if arguments.challenge:
        _add_challenge(setup, root, arguments.challenge, arguments.timeout or _deadline(root))
    if is_written := bool(is_new or arguments.challenge):
        loads(setup.text, root=root)
        state_files.replace(path, setup.text.encode())
    lines = [*setup.lines, *setup.remarks]
    for host, merged in zip(hosts, settings, strict=True):
        backup = merged.save()
        lines += [f"The hooks for {host.title} are in {host.settings}.", host.advice]
        if backup:
            lines.append(f"Its comments could not be kept; they are in {backup}.")
    with suppress(DoneGateError):
        if (is_written or hosts) and outcome_so_far(Project(root)) is not Outcome.ACCEPTED:
            lines.append(_UNDER_WAY)
    lines.append("Next: start a new session of the agent in this folder." if hosts else _NEXT)
    data = {"config": str(path), "written": is_written, "hooks": [str(s.path) for s in settings]}
    found = {"suites": setup.suites, "checks": setup.checks, "remarks": setup.remarks}
    _output.show(arguments, data | found, lines)
    return _output.OK


def _existing(path: Path, arguments: argparse.Namespace) -> _Setup:
    if arguments.command or arguments.junit:
        raise DoneGateError(f"{path} exists. Edit it, or add --force to replace it.")
    return _Setup(load(path).text, [f"Kept the existing {path.name}; --force would replace it."])


def _new(root: Path, arguments: argparse.Namespace) -> _Setup:
    detected = _detected(root, arguments.command, arguments.junit)
    chosen, remarks = _chosen(detected, root, arguments)
    found = checks(detected.top)
    if arguments.no_run:
        found = [attrs.evolve(c, objection="with --no-run it was not tried") for c in found]
    found = sifted(found, detected.top)
    text = render(list(chosen), [check for check in found if not check.objection])
    setup = _Setup(text, [f"Wrote {CONFIG}."], [*detected.remarks, *remarks])
    for way, trial in chosen.items():
        setup.lines += [*_must_pass(way), f"    {trial.summary()}" if trial else "    Not run"]
        setup.suites.append({"command": way.command, **(trial.to_data() if trial else {})})
    for check in found:
        setup.checks.append({"command": check.way.command, "left_out": check.objection})
        if check.objection:
            what = f"`{check.way.command}` from {check.way.source}"
            setup.remarks.append(f"Left out {what}: {check.objection}")
        else:
            setup.lines += _must_pass(check.way)
    setup.lines.append(f"  The change is judged by: {', '.join(JUDGES)}")
    setup.remarks += missing_parsers(detected.languages)
    if outer := next((up for up in root.parents if (up / CONFIG).exists()), None):
        setup.remarks.append(f"In this folder it takes the place of the one in {outer}.")
    if not arguments.challenge:
        setup.lines.append(_NO_CHALLENGE)
    return setup


def _must_pass(way: Way) -> list[str]:
    return [f"  Must pass: {way.command}", way.source and f"    Read from {way.source}"]


def _add_challenge(setup: _Setup, root: Path, host: str, deadline: float) -> None:
    verifiers = tomllib.loads(setup.text).get("verifiers", ())
    commands = [table["command"] for table in verifiers if table["type"] == "TestsPass"]
    if not commands or any(table["type"] == "Challenge" for table in verifiers):
        raise DoneGateError(
            f"--challenge adds to [[verifiers]] that have a TestsPass and no Challenge, and those "
            f"of {CONFIG} are not such. Edit it, or add --force to replace it."
        )
    # The other half of the hook's time is for the tests, the challenger's among them.
    timeout = max(1, min(_LONGEST_CHALLENGE, int(deadline / 2)))
    setup.text += challenge(command_of(host, commands), timeout)
    setup.lines.append(f"  Challenged by: {host}, for up to {timeout} s. It is sent the code.")
    if not shutil.which(host):
        setup.remarks.append(f"`{host}` is not on the PATH. No work is accepted until it is.")


def _deadline(root: Path) -> float:
    """The shortest deadline of the hooks that are installed already."""
    settings = "\n".join(read_text(root, host.settings) or "" for host in HOSTS.values())
    return min(map(float, re.findall(r" hook \w+ --timeout (\d+)", settings)), default=DEADLINE)


def _detected(root: Path, command: str | None, junit: str | None) -> Detected:
    detected = detect(root, Way(command) if command else None)
    can_ask = all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout))
    if not detected.suites and can_ask:
        print("No tests were found. Which command runs them? ", end="", file=sys.stderr, flush=True)
        if command := sys.stdin.readline().strip():
            detected = attrs.evolve(detected, suites=[[Way(command)]])
    if not detected.suites:
        raise DoneGateError(
            f"Found no tests in {root} for Python, Node, Go, Rust, Maven or Gradle, so nothing was "
            "written: a contract must check something. "
            "Add a test, or name the command with --command."
            + "".join(f"\n{remark}" for remark in detected.remarks)
        )
    suites = [[attrs.evolve(w, junit=junit or w.junit) for w in ways] for ways in detected.suites]
    return attrs.evolve(detected, suites=suites)


def _chosen(
    detected: Detected, root: Path, arguments: argparse.Namespace
) -> tuple[dict[Way, Trial | None], list[str]]:
    """A way for each suite that works, with the run that showed it; and what to tell the user."""
    chosen: dict[Way, Trial | None] = {}
    remarks: list[str] = []
    problems = []
    for ways in detected.suites:
        if arguments.no_run:
            chosen[ways[0]] = None
        elif (trial := best_of(ways, root)).problem(is_chosen=bool(arguments.command)):
            problems.append(trial.explanation())
        else:
            chosen[trial.way.having_taken(trial.run.result.seconds)] = trial
            remarks += _about(trial)
    if not chosen:
        advice = "Name another command with --command, or add --no-run to write this one untried."
        raise DoneGateError(
            "\n".join(["Nothing was written.", *problems, *detected.remarks, advice])
        )
    ran = {path for trial in chosen.values() if trial for path in trial.run.report.test_files}
    others = [path for path in detected.python_tests if path not in ran]
    if 0 < len(others) < len(detected.python_tests):
        remarks.append(f"These look like tests, and did not run: {listing(others, 3)}.")
    remarks += [remark for way in chosen for remark in way.remarks]
    remarks += [f"Left out, so the gate will not run these tests: {text}" for text in problems]
    return chosen, list(dict.fromkeys(remarks))


def _about(trial: Trial) -> Iterator[str]:
    if trial.obstacle:
        yield trial.obstacle
    if failing := trial.failing:
        yield (
            f"Failing already ({len(failing)}): {listing(failing)}. No work is accepted until they "
            f'pass. If that is not the task, set known_failures = "baseline" in {CONFIG}.'
        )
    elif not trial.counts[PASSED]:
        yield "No test passed. No work is accepted until one does."
    if trial.run.result.seconds > DEADLINE / 4:
        yield (
            f"A claim may run these tests more than once, and a hook has {DEADLINE} s by default: "
            "give --timeout with --hook."
        )
