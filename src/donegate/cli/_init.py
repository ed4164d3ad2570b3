"""``donegate init``: write a config for this project, and install stop hooks."""

from __future__ import annotations

import argparse
import os
import sys
from contextlib import suppress
from pathlib import Path

import attrs

from donegate._model.errors import DoneGateError
from donegate._model.verdict import Outcome
from donegate.cli import _output, _state
from donegate.cli._detect import Detected, detect
from donegate.cli._hosts import HOSTS
from donegate.cli._install import DEADLINE, Settings
from donegate.cli._project import Project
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
    if is_new:
        detected = _detected(root, arguments.command)
        detected = attrs.evolve(detected, remarks=(*detected.remarks, *missing_parsers(detected)))
        text = render(detected, junit=arguments.junit)
        loads(text, root=root)
        _state.replace(path, text.encode())
        lines = [f"Wrote {_state.CONFIG}."]
        lines += [f"  Must pass: {command}" for command in detected.commands]
        lines += [f"  The change is judged by: {', '.join(JUDGES)}", *detected.remarks]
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
    _output.show(arguments, data | {"remarks": list(detected.remarks) if is_new else []}, lines)
    return _output.OK


def _detected(root: Path, command: str | None) -> Detected:
    detected = detect(root)
    can_ask = all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout))
    if not (command or detected.commands) and can_ask:
        print("No tests were found. Which command runs them? ", end="", file=sys.stderr, flush=True)
        command = sys.stdin.readline().strip()
    if command:
        return attrs.evolve(detected, commands=(command,), remarks=())
    if not detected.commands:
        problem = (
            f"Found no tests in {root} for pytest, unittest, node --test, Vitest, Jest, go test or "
            "cargo test, so nothing was written: a contract must check something. "
            "Add a test, or name the command with --command."
        )
        raise DoneGateError(" ".join([problem, *detected.remarks]))
    return detected
