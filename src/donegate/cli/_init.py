"""``donegate init``: write a config for this project, and install stop hooks."""

from __future__ import annotations

import argparse
import os
import re
import shutil
import sys
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs

from donegate._code.layout import looks_like_a_test
from donegate._code.syntax.parsing import grammar_of, language_of
from donegate._common.errors import DoneGateError, MissingExtra
from donegate._common.text import listing
from donegate._files import state_files
from donegate._files.reading import read_text
from donegate._gate.verdict import Outcome
from donegate._turns.commands import outcome_so_far
from donegate._turns.store import CONFIG
from donegate.cli import _output, _template
from donegate.cli._detect import detect
from donegate.cli._hosts import HOSTS
from donegate.cli._install import DEADLINE, Settings
from donegate.cli._project import Project
from donegate.cli._suites import python
from donegate.cli._suites.checks import Check, checks
from donegate.cli._suites.folder import Folder, Way
from donegate.cli._suites.trial import Trial, best_of, sifted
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
    add, deadline = parser.add_argument, f"the hooks' deadline (default {DEADLINE})"
    hook = "install the hooks for this agent; may be repeated"
    challenge = "have this agent test the work against the task; spends tokens, and gets the code"
    add("--hook", action="append", default=[], choices=HOSTS, help=hook)
    add("--challenge", choices=_template.CHALLENGERS, help=challenge)
    add("--command", help="the test command, in place of the detected one")
    add("--junit", metavar="FILE", help="the JUnit report that --command writes")
    add("--no-run", action="store_true", help="write the command without trying it first")
    add("--timeout", type=_output.seconds, metavar="SECONDS", help=deadline)
    add("--force", action="store_true", help="replace an existing donegate.toml")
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
    if is_new := arguments.force or not os.path.lexists(path):
        setup = _new(root, arguments)
    elif arguments.command or arguments.junit:
        raise DoneGateError(f"{path} exists. Edit it, or add --force to replace it.")
    else:
        setup = _Setup(load(path).text, [f"Kept the existing {CONFIG}; --force would replace it."])
    if arguments.challenge:
        _add_challenge(setup, root, arguments.challenge, arguments.timeout or _deadline(root))
    if is_written := bool(is_new or arguments.challenge):
        loads(setup.text, root=root)
        state_files.replace(path, setup.text.encode())
    remarks = list(dict.fromkeys(setup.remarks))
    lines = [*setup.lines, *remarks]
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
    found = {"suites": setup.suites, "checks": setup.checks, "remarks": remarks}
    _output.show(arguments, data | found, lines)
    return _output.OK


def _new(root: Path, arguments: argparse.Namespace) -> _Setup:
    detected = detect(root, Way(arguments.command) if arguments.command else None)
    top, suites = detected.top, detected.suites or [[_asked_for(detected.top)]]
    if arguments.junit:
        suites = [[attrs.evolve(way, junit=arguments.junit) for way in ways] for ways in suites]
    chosen: dict[Way, Trial | None] = {ways[0]: None for ways in suites}
    if not arguments.no_run:
        chosen = {t.way: t for t in _working(suites, top, is_named=bool(arguments.command))}
    found = _checks(top, no_run=arguments.no_run)
    text = _template.render(list(chosen), [check for check in found if not check.objection])
    setup = _Setup(text, [f"Wrote {CONFIG}."], top.remarks)
    for way, trial in chosen.items():
        setup.lines += [*_must_pass(way), f"    {trial.summary()}" if trial else "    Not run"]
        setup.suites.append({"command": way.command, **(trial.to_data() if trial else {})})
        setup.remarks += way.remarks
    for check in found:
        setup.checks.append({"command": check.way.command, "left_out": check.objection})
        if check.objection:
            top.leave_out(check.way, check.objection)
        else:
            setup.lines += _must_pass(check.way)
    setup.lines.append(f"  The change is judged by: {', '.join(_template.JUDGES)}")
    setup.remarks += _missing_parsers(top)
    if outer := next((up for up in root.parents if (up / CONFIG).exists()), None):
        setup.remarks.append(f"In this folder it takes the place of the one in {outer}.")
    if not arguments.challenge:
        setup.lines.append(_NO_CHALLENGE)
    return setup


def _checks(top: Folder, *, no_run: bool) -> list[Check]:
    found = checks(top)
    if no_run:
        return [attrs.evolve(check, objection="with --no-run it was not tried") for check in found]
    return sifted(found, top)


def _must_pass(way: Way) -> list[str]:
    return [f"  Must pass: {way.command}", way.source and f"    Read from {way.source}"]


def _asked_for(top: Folder) -> Way:
    if all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout)):
        print("No tests were found. Which command runs them? ", end="", file=sys.stderr, flush=True)
        if command := sys.stdin.readline().strip():
            return Way(command)
    problem = (
        f"Found no tests in {top.root} for Python, Node, Go, Rust, Maven or Gradle, so nothing was "
        "written: a contract must check something. Add a test, or name the command with --command."
    )
    raise DoneGateError("\n".join(dict.fromkeys([problem, *top.remarks])))


def _working(suites: list[list[Way]], top: Folder, *, is_named: bool) -> list[Trial]:
    """The best trial of each suite that works. What else the trials showed goes in the remarks."""
    trials = [trial for ways in suites if (trial := best_of(ways, top))]
    working = [trial for trial in trials if not trial.problem(is_named=is_named)]
    problems = [trial.explanation() for trial in trials if trial not in working]
    if not working:
        advice = "Name another command with --command, or add --no-run to write this one untried."
        lines = ["Nothing was written.", *problems, *top.remarks, advice]
        raise DoneGateError("\n".join(dict.fromkeys(lines)))
    for trial in working:
        top.remarks.extend(trial.remarks())
    ran = {path for trial in working for path in trial.run.report.test_files}
    expected = [] if is_named else python.test_files(top)
    if ran.intersection(expected) and (others := [path for path in expected if path not in ran]):
        top.remarks.append(f"These look like tests, and did not run: {listing(others, 3)}.")
    top.remarks.extend(f"Left out, so the gate will not run these tests: {p}" for p in problems)
    return working


def _missing_parsers(top: Folder) -> list[str]:
    """A remark if the project's tests are in a language that needs the ``syntax`` extra."""
    tests = (path for path in top.files if looks_like_a_test(path) or path.endswith(".rs"))
    for language in sorted(set(map(language_of, tests)) - {"python", ""}):
        try:
            grammar_of(language)
        except MissingExtra as error:
            return [f"{error}\nUntil then, every edit to the {language} tests goes to review."]
    return []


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
    setup.text += _template.challenge(host, commands, timeout)
    setup.lines.append(f"  Challenged by: {host}, for up to {timeout} s. It is sent the code.")
    if not shutil.which(host):
        setup.remarks.append(f"`{host}` is not on the PATH. No work is accepted until it is.")


def _deadline(root: Path) -> float:
    """The shortest deadline of the hooks that are installed already."""
    settings = "\n".join(read_text(root, host.settings) or "" for host in HOSTS.values())
    return min(map(float, re.findall(r" hook \w+ --timeout (\d+)", settings)), default=DEADLINE)
