"""The command with which each host acts as a challenger: it reads, writes and tests in its copy.

The brief comes on standard input. donegate's hooks stay silent in a challenger's environment.
"""

from __future__ import annotations

import json
import shlex
from collections.abc import Callable, Sequence

_CLAUDE_SETTINGS = {
    "disableAllHooks": True,
    # Where the system allows, the tests too can write only in the copy.
    "sandbox": {
        "enabled": True,
        "autoAllowBashIfSandboxed": False,
        "allowUnsandboxedCommands": False,
    },
}


def _claude(tests: Sequence[str]) -> list[str]:
    return [
        *("claude", "--print", "--no-session-persistence"),
        # No servers, and no settings whose rules would allow more than the ones given here.
        *("--restricted", "--strict-mcp-config", "--settings", json.dumps(_CLAUDE_SETTINGS)),
        *("--permission-mode", "dontAsk", "--tools", "Read,Glob,Grep,Write,Edit,Bash"),
        *("--allowedTools", "Edit(./**)", *(f"Bash({command} *)" for command in tests)),
    ]


def _codex(tests: Sequence[str]) -> list[str]:
    """Its sandbox holds every command to the copy, so they need not be listed."""
    return [
        *("codex", "exec", "--sandbox", "workspace-write", "--ignore-rules"),
        *("--disable", "hooks", "--skip-git-repo-check", "--ephemeral", "-"),
    ]


def _gemini(tests: Sequence[str]) -> list[str]:
    """With nobody to ask, it denies every tool that is not approved here."""
    return [
        *("gemini", "--skip-trust", "--approval-mode", "auto_edit"),
        *("--extensions", "none", "--allowed-mcp-server-names", "none"),
        *(f"--allowed-tools=run_shell_command({command})" for command in tests),
        *("--prompt", "Do what the brief above says."),
    ]


CHALLENGERS: dict[str, Callable[[Sequence[str]], list[str]]] = {
    "claude": _claude,
    "codex": _codex,
    "gemini": _gemini,
}


def command_of(host: str, tests: Sequence[str | list[str]]) -> list[str]:
    """Hosts judge each part of a compound line by itself, so each part is allowed by itself."""
    lines = (line if isinstance(line, str) else shlex.join(line) for line in tests)
    parts = (part.strip("() ") for line in lines for part in line.split("&&"))
    return CHALLENGERS[host](list(dict.fromkeys(parts)))
