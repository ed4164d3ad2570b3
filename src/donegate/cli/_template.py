"""The text of the ``donegate.toml`` that ``init`` writes."""

from __future__ import annotations

import json
import shlex
from collections.abc import Sequence

from donegate._turns.store import CONFIG
from donegate.cli._suites.checks import Check
from donegate.cli._suites.folder import Way

JUDGES = {
    "TestsKept": "Tests may be added to. If they demand less or something else, a person decides.",
    "ChangeTested": "A test must run the new code, and notice when it is wrong.",
    "NoSpecialCases": "The code must solve the problem, and not only the tests.",
    "NoLooseEnds": "Nothing may still use a name that the change removed or renamed.",
}
_HEAD = """\
# What must hold before an agent may say "done". See docs/init.md in donegate.
version = 1
max_claims = 5  # how many claims may be refused before the run ends
ignore = {ignore}  # files whose changes do not matter
"""
_KNOWN_FAILURES = (
    '# known_failures = "baseline"  # tolerates tests that failed before the agent began\n'
)
_CLAUDE_SETTINGS = {
    "disableAllHooks": True,
    # Where the system allows, the tests too can write only in the copy.
    "sandbox": {
        "enabled": True,
        "autoAllowBashIfSandboxed": False,
        "allowUnsandboxedCommands": False,
    },
}
# How each host acts as a challenger: it gets the brief on standard input, and reads, writes and
# tests in its copy. A word with TEST is repeated for each test command that it may run.
CHALLENGERS = {
    "claude": [
        *("claude", "--print", "--no-session-persistence"),
        # No servers, and no settings whose rules would allow more than the ones given here.
        *("--restricted", "--strict-mcp-config", "--settings", json.dumps(_CLAUDE_SETTINGS)),
        *("--permission-mode", "dontAsk", "--tools", "Read,Glob,Grep,Write,Edit,Bash"),
        *("--allowedTools", "Edit(./**)", "Bash(TEST *)"),
    ],
    # Its sandbox holds every command to the copy, so they need not be listed.
    "codex": [
        *("codex", "exec", "--sandbox", "workspace-write", "--ignore-rules"),
        *("--disable", "hooks", "--skip-git-repo-check", "--ephemeral", "-"),
    ],
    # With nobody to ask, it denies every tool that is not approved here.
    "gemini": [
        *("gemini", "--skip-trust", "--approval-mode", "auto_edit"),
        *("--extensions", "none", "--allowed-mcp-server-names", "none"),
        "--allowed-tools=run_shell_command(TEST)",
        *("--prompt", "Do what the brief above says."),
    ],
}


def render(suites: Sequence[Way], checks: Sequence[Check]) -> str:
    ignored = ["/.claude/settings.local.json", *(path for way in suites for path in way.outputs)]
    text = _HEAD.format(ignore=_toml(ignored))
    for way in suites:
        keys = {"command": way.command, "junit": way.junit, "timeout": way.timeout}
        text += _table("TestsPass", "The tests run, and pass.", **keys) + _KNOWN_FAILURES
    for check in checks:
        keys = {"name": check.name, "command": check.way.command, "timeout": check.way.timeout}
        text += _table("CommandSucceeds", f"Read from {_toml(check.way.source)}.", **keys)
    for name, purpose in JUDGES.items():
        text += _table(name, purpose)
    frozen = [f"/{CONFIG}"]
    return text + _table("Frozen", "This file stays as it is.", patterns=frozen, allow_new=True)


def challenge(host: str, tests: Sequence[str | list[str]], timeout: int) -> str:
    """Hosts judge each part of a compound line by itself, so each part is allowed by itself."""
    lines = (line if isinstance(line, str) else shlex.join(line) for line in tests)
    parts = dict.fromkeys(part.strip("() ") for line in lines for part in line.split("&&"))
    by: list[str] = []
    for word in CHALLENGERS[host]:
        by += [word.replace("TEST", part) for part in parts] if "TEST" in word else [word]
    purpose = "A second model reads the task and the change, and may object with a failing test."
    return _table("Challenge", purpose, by=by, timeout=timeout)


def _table(kind: str, purpose: str, **keys: object) -> str:
    lines = (f"{key} = {_toml(value)}\n" for key, value in {"type": kind, **keys}.items() if value)
    return f"\n# {purpose}\n[[verifiers]]\n{''.join(lines)}"


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
