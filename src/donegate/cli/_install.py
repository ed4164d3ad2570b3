"""Adding the hooks to a host's settings, without losing what is there."""

from __future__ import annotations

import json
import math
import os
import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any

from donegate._common.errors import DoneGateError
from donegate._common.text import decode
from donegate._files import state_files
from donegate.cli._hosts import CURSOR, MOMENTS, Host

DEADLINE = 540
_MARGIN = 60  # seconds that the host waits beyond the hook's own deadline
_STRING_OR_COMMENT = r'(?s)("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/'


def launcher() -> str:
    """How to call this donegate from a shell in which no virtual environment is active."""
    script = Path(sys.executable).with_name("donegate")
    found = shutil.which("donegate")
    is_activated = found and Path(found).parent == script.parent and sys.prefix != sys.base_prefix
    if found and not is_activated and os.path.realpath(found) == os.path.realpath(script):
        return "donegate"
    # -P: a folder named donegate in the project must not stand in for the package.
    return shlex.join(
        [str(script)] if script.exists() else [sys.executable, "-P", "-m", "donegate"]
    )


def _is_another_machines(command: str) -> bool:
    """Whether a command starts with the full path of a program that is not here."""
    program = re.match(r"""["']((?:/|\w:\\).*?)["']|((?:/|\w:\\)\S*)""", command)
    return program is not None and not os.path.exists(program[1] or program[2])


class Settings:
    """A host's settings with the hooks merged in. Raises before anything is written."""

    def __init__(self, root: Path, host: Host, deadline: float | None) -> None:
        self.path = root / host.settings
        self._host = host
        self._deadline = deadline
        self._old = self.path.read_bytes() if self.path.exists() else b""
        text = decode(self._old)
        self._bare = re.sub(_STRING_OR_COMMENT, lambda m: m[1] or "\n" * m[0].count("\n"), text)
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
        self.path.parent.mkdir(exist_ok=True)
        state_files.replace(self.path, text.encode(errors="backslashreplace"))
        return backup

    def _merged(self, settings: Any) -> Any:
        if not isinstance(settings, dict):
            raise ValueError("it does not hold a JSON object")
        if self._host is CURSOR:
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
        groups = [entry.get("hooks") or [entry] for entry in entries if isinstance(entry, dict)]
        if not all(isinstance(group, list) for group in groups):
            raise ValueError(f"in hooks.{event}, an entry's hooks is not a list")
        ours = [
            hook
            for group in groups
            for hook in group
            if isinstance(hook, dict)
            and isinstance(hook.get("command"), str)
            and re.search(rf"donegate\S* hook {self._host.name}\b", hook["command"])
        ]
        deadline = self._deadline or DEADLINE
        fields: dict[str, Any] = {
            "command": f"{launcher()} hook {self._host.name} --timeout {deadline:g}",
            "timeout": math.ceil(deadline + _MARGIN) * self._host.time_unit,
        }
        if MOMENTS[event.lower()] == "end":  # hosts allow these only a moment
            del fields["timeout"]
        for hook in ours:
            program, found, rest = hook["command"].partition(f" hook {self._host.name}")
            if self._deadline:  # otherwise the user's edits stay
                hook.update(fields)
            elif _is_another_machines(program):
                hook["command"] = launcher() + found + rest
        if ours:
            return
        if self._host is not CURSOR:
            entries.append({"hooks": [{"type": "command", **fields}]})
        else:  # Cursor's own limit is five follow-ups, and the hook keeps a budget itself
            entries.append(fields | {"loop_limit": None} if event == "stop" else fields)
