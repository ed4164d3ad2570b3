"""Adding the hooks to a host's settings, without losing what is there."""

from __future__ import annotations

import json
import math
import os
import re
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path, PurePath
from typing import Any

from donegate._common.errors import DoneGateError
from donegate._common.lax_json import strict_json
from donegate._common.system import IS_WINDOWS
from donegate._common.text import decode
from donegate._files import state_files
from donegate._turns.quiet import PREFIX
from donegate.cli._hosts import COPILOT, CURSOR, GEMINI, MOMENTS, Host

DEADLINE = 540
_MARGIN = 60  # seconds that the host waits beyond the hook's own deadline
_MISSING = (
    f"{PREFIX}nothing is verified, as the program that the hook names is not on this machine. "
    "Install donegate, then run: donegate init --hook "
)
_SAFETY_NET = r" \|\| echo '\{.*|; exit 0$"  # what ``_commands`` adds to a line


def launcher() -> str:
    """How to call this donegate from a shell in which no virtual environment is active."""
    script = Path(sysconfig.get_path("scripts"), "donegate.exe" if IS_WINDOWS else "donegate")
    found = shutil.which("donegate")
    is_activated = found and Path(found).parent == script.parent and sys.prefix != sys.base_prefix
    if found and not is_activated and os.path.realpath(found) == os.path.realpath(script):
        return "donegate"
    if script.exists():
        return _program(script)
    # -P: a folder named donegate in the project must not stand in for the package.
    return f"{_program(Path(sys.executable))} -P -m donegate"


def _program(path: PurePath) -> str:
    """On Windows a host may use cmd, PowerShell or Git Bash. All three read C:/"A b"/c.exe."""
    if not IS_WINDOWS:
        return shlex.quote(str(path))
    parts = path.as_posix().split("/")
    return "/".join(part if re.fullmatch(r"[\w.:-]*", part) else f'"{part}"' for part in parts)


def _commands(host: Host, line: str) -> dict[str, str]:
    """The settings that run a line, and that block nobody on a machine where it cannot run."""
    notice = _MISSING + host.name
    reply: dict[str, object] = {"systemMessage": notice}
    if host is CURSOR:
        reply = {"continue": True, "user_message": notice}
    elif host is COPILOT:
        reply |= {"type": "progress", "message": notice}
    for_sh = f"{line} || echo '{json.dumps(reply)}'"
    if host.windows_key:
        by_name = f"donegate{line[line.index(f' hook {host.name}') :]}"
        return {"command": for_sh, host.windows_key: line if IS_WINDOWS else by_name}
    if IS_WINDOWS:  # its PowerShell has no "||". Only Gemini CLI takes "not found" for a denial.
        return {"command": f"{line}; exit 0" if host is GEMINI else line}
    return {"command": for_sh}


def _is_another_machines(program: str) -> bool:
    """Whether a command starts with the full path of a program that is not here."""
    first = re.match(r"""(?:"[^"]*"|'[^']*'|\S)*""", program)
    path = re.sub("[\"']", "", first[0] if first else "")
    return bool(re.match(r"/|\w:", path)) and not os.path.exists(path)


class Settings:
    """A host's settings with the hooks merged in. Raises before anything is written."""

    def __init__(self, root: Path, host: Host, deadline: float | None) -> None:
        self.path = root / host.settings
        self._host = host
        self._deadline = deadline
        self._old = self.path.read_bytes() if self.path.exists() else b""
        text = decode(self._old)
        self._bare = strict_json(text)
        self._has_comments = self._bare != text
        try:
            self._before = json.loads((self._bare.strip() and self._bare) or "{}")
            self._after = self._merged(json.loads(json.dumps(self._before)))
        except (ValueError, RecursionError) as error:
            raise DoneGateError(
                f"Cannot add hooks to {self.path}: {error}. Nothing was changed."
            ) from error

    def save(self) -> Path | None:
        """Write the file. JSON cannot keep comments, so a file with some is copied first."""
        if self._after == self._before:
            return None
        backup = None
        if self._has_comments:
            names = (f"{self.path.name}.bak{n or ''}" for n in range(sys.maxsize))
            backup = next(p for p in map(self.path.with_name, names) if not os.path.lexists(p))
            shutil.copy2(self.path, backup)
        indent = re.search(r'^([ \t]+)"', self._bare, re.MULTILINE)
        text = json.dumps(self._after, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
        text = text.replace("\n", "\r\n") if b"\r\n" in self._old else text
        self.path.parent.mkdir(parents=True, exist_ok=True)
        state_files.replace(self.path, text.encode(errors="backslashreplace"))
        return backup

    def _merged(self, settings: Any) -> Any:
        if not isinstance(settings, dict):
            raise ValueError("it does not hold a JSON object")
        if self._host.is_flat:
            settings.setdefault("version", 1)
        hooks = settings.setdefault("hooks", {})
        if not isinstance(hooks, dict):
            raise ValueError("hooks is not an object")
        for event in self._host.events:
            if not isinstance(hooks.setdefault(event, []), list):
                raise ValueError(f"hooks.{event} is not a list")
            self._add(hooks[event], event)
        return settings

    def _add(self, entries: list[Any], event: str) -> None:
        host, deadline = self._host, self._deadline or DEADLINE
        line = f"{launcher()} hook {host.name} --timeout {deadline:g}"
        fields: dict[str, Any] = _commands(host, line)
        if MOMENTS[event.lower()] != "end":  # hosts allow those only a moment
            fields |= {key: math.ceil(deadline + _MARGIN) * unit for key, unit in host.timeouts}
        ours = self._ours(entries, event)
        for hook in ours:
            hook |= fields if self._deadline else self._mended(hook["command"])
        if ours:
            return
        if host is not CURSOR:
            fields = {"type": "command", **fields}
        elif event == "stop":  # Cursor's own limit is five follow-ups; the hook keeps a budget
            fields["loop_limit"] = None
        entries.append(fields if host.is_flat else {"hooks": [fields]})

    def _ours(self, entries: list[Any], event: str) -> list[dict[str, Any]]:
        groups = [entry.get("hooks") or [entry] for entry in entries if isinstance(entry, dict)]
        if not all(isinstance(group, list) for group in groups):
            raise ValueError(f"in hooks.{event}, an entry's hooks is not a list")
        hooks = [hook for group in groups for hook in group if isinstance(hook, dict)]
        pattern = rf"donegate\S* hook {self._host.name}\b"
        return [hook for hook in hooks if re.search(pattern, str(hook.get("command")))]

    def _mended(self, command: str) -> dict[str, str]:
        """The user's edits of a command stay, but not another machine's path."""
        program, words, rest = re.sub(_SAFETY_NET, "", command).partition(" hook ")
        program = launcher() if _is_another_machines(program) else program
        return _commands(self._host, program + words + rest)
