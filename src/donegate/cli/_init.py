"""``donegate init``: write a config for this project, and install stop hooks."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs

from donegate._code.runners.report import PASSED
from donegate._common.errors import DoneGateError
from donegate._common.text import listing
from donegate._files import state_files
from donegate._gate.verdict import Outcome
from donegate.cli import _output, _state
from donegate.cli._detect import Detected, detect
from donegate.cli._hosts import HOSTS
from donegate.cli._install import DEADLINE, Settings
from donegate.cli._project import Project
from donegate.cli._suites.folder import Way
from donegate.cli._suites.trial import Trial, best_of
from donegate.cli._template import JUDGES, missing_parsers, render
from donegate.config import load, loads


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--hook",
        action="append",
        default=[],
        choices=HOSTS,
        help="install the hooks for this agent; may be repeated",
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


def run(arguments: argparse.Namespace) -> int:
    if arguments.timeout and not arguments.hook:
        raise DoneGateError(
            f"--timeout is the hooks' deadline and needs --hook. The tests' is in {_state.CONFIG}."
        )
    root = Path.cwd().resolve()
    path = root / _state.CONFIG
    hosts = [HOSTS[name] for name in dict.fromkeys(arguments.hook)]
    settings = [Settings(root, host, arguments.timeout) for host in hosts]
    is_new = arguments.force or not os.path.lexists(path)
    suites: list[dict[str, Any]] = []
    remarks: list[str] = []
    if is_new:
        detected = _detected(root, arguments.command, arguments.junit)
        chosen, remarks = _chosen(detected, root, arguments)
        remarks += missing_parsers(detected.languages)
        text = render(chosen)
        loads(text, root=root)
        state_files.replace(path, text.encode())
        lines = [f"Wrote {_state.CONFIG}."]
        for way, trial in chosen.items():
            lines += [f"  Must pass: {way.command}", way.source and f"    Read from {way.source}"]
            lines += [f"    {trial.summary()}" if trial else "    Not run"]
            suites.append({"command": way.command, **(trial.to_data() if trial else {})})
        lines += [f"  The change is judged by: {', '.join(JUDGES)}", *remarks]
        if outer := next((up for up in root.parents if (up / _state.CONFIG).exists()), None):
            lines.append(f"In this folder it takes the place of the one in {outer}.")
    elif arguments.command or arguments.junit:
        raise DoneGateError(f"{path} exists. Edit it, or add --force to replace it.")
    else:
        load(path)
        lines = [f"Kept the existing {_state.CONFIG}; --force would replace it."]
    for host, merged in zip(hosts, settings, strict=True):
        backup = merged.save()
        lines += [f"The hooks for {host.title} are in {host.settings}.", host.advice]
        lines += [f"Its comments could not be kept; they are in {backup}."] if backup else []
    with suppress(DoneGateError):
        if (is_new or hosts) and Project(root).outcome() is not Outcome.ACCEPTED:
            lines.append(
                "A run is under way: it keeps its config, and takes these changes for the agent's. "
                "`donegate begin --force` starts afresh."
            )
    if hosts:
        lines.append("Next: start a new session of the agent in this folder.")
    else:
        lines.append(
            "Next: `donegate init --hook claude` (or codex, gemini, cursor). "
            "By hand: `donegate begin`, the work, then `donegate claim`."
        )
    data = {"config": str(path), "written": is_new, "hooks": [str(s.path) for s in settings]}
    _output.show(arguments, data | {"suites": suites, "remarks": remarks}, lines)
    return _output.OK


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
    remarks = list(detected.remarks)
    problems = []
    for ways in detected.suites:
        if arguments.no_run:
            chosen[ways[0]] = None
        elif (trial := best_of(ways, root)).problem(is_chosen=bool(arguments.command)):
            problems.append(trial.explanation())
        else:
            chosen[trial.timed] = trial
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
    if failing := trial.failing:
        yield (
            f"Failing already ({len(failing)}): {listing(failing)}. No work is accepted until they "
            f'pass. If that is not the task, set known_failures = "baseline" in {_state.CONFIG}.'
        )
    elif not trial.counts[PASSED]:
        yield "No test passed. No work is accepted until one does."
    if trial.run.result.seconds > DEADLINE / 4:
        yield (
            f"A claim may run these tests more than once, and a hook has {DEADLINE} s by default: "
            "give --timeout with --hook."
        )
