"""Which downstream servers to start: a JSON file, in the form that hosts use."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

from donegate._common.arguments import as_env, as_seconds
from donegate._common.errors import ContractError
from donegate._common.text import decode
from donegate.config._place import ConfigError, unknown

_KEYS = ("command", "args", "env", "cwd", "timeout", "start_timeout", "type")
_VARIABLE = r"\$\{(?:env:)?([A-Za-z_]\w*)(?::-([^}]*))?\}"


@attrs.frozen
class ServerSettings:
    """``timeout`` is for each call and ``start_timeout`` for the start, both in seconds."""

    name: str
    command: str
    args: list[str]
    env: dict[str, str] = attrs.field(repr=False)
    cwd: Path
    timeout: float
    start_timeout: float


def from_file(path: Path, root: Path) -> list[ServerSettings]:
    """The servers in ``{"mcpServers": {...}}``. Each starts in ``root``, unless it has a cwd."""
    try:
        data = json.loads(decode(path.read_bytes()))
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid JSON: {error}") from error
    if not (isinstance(data, dict) and "mcpServers" in data):
        raise ConfigError(f'{path} must hold an object with the key "mcpServers"')
    tables, where = data["mcpServers"], f"{path}, mcpServers"
    if not isinstance(tables, Mapping):
        raise ConfigError(f"{where}: expected servers by name, not {type(tables).__name__}")
    servers = []
    for name, table in tables.items():
        try:
            servers.append(_server(name, table, root))
        except ContractError as error:
            raise ConfigError(f"{where}.{name}: {error}") from error
    return servers


def _server(name: str, table: Any, root: Path) -> ServerSettings:
    if not re.fullmatch(r"[A-Za-z0-9]+(?:[_-][A-Za-z0-9]+)*", name):
        raise ContractError("a server's name is letters and digits, with single - or _ between")
    if not isinstance(table, Mapping):
        raise ContractError("expected a table with a command")
    if "url" in table or table.get("type", "stdio") != "stdio":
        raise ContractError("only servers that are started by a command (stdio) can be proxied")
    for key in table.keys() - _KEYS:
        raise ContractError(unknown("key", key, _KEYS))
    table = _expanded(table, root)
    command, args, cwd = table.get("command"), table.get("args", []), table.get("cwd", ".")
    if not (isinstance(command, str) and command.strip()):
        raise ContractError("command must name the server's program, with its arguments in args")
    if not (isinstance(args, list) and all(isinstance(argument, str) for argument in args)):
        raise ContractError("args must be a list of strings")
    if not (isinstance(cwd, str) and (root / cwd).is_dir()):
        raise ContractError(f"cwd must be a folder, and {cwd!r} is not")
    return ServerSettings(
        name,
        command,
        args,
        as_env(table.get("env"), "the server"),
        root / cwd,
        as_seconds(table.get("timeout", 300), "timeout"),
        as_seconds(table.get("start_timeout", 60), "start_timeout"),
    )


def _expanded(value: Any, root: Path) -> Any:
    """Fill in ``${NAME}`` and ``${NAME:-default}``, and Cursor's and VS Code's forms."""

    def variable(found: re.Match[str]) -> str:
        name, default = found.groups()
        known = {"workspaceFolder": str(root), "userHome": os.path.expanduser("~"), **os.environ}
        if name not in known and default is None:
            raise ContractError(f"the variable {name} is not set, and has no default")
        return known.get(name) or default or ""

    if isinstance(value, Mapping):
        return {key: _expanded(each, root) for key, each in value.items()}
    if isinstance(value, list):
        return [_expanded(each, root) for each in value]
    return re.sub(_VARIABLE, variable, value) if isinstance(value, str) else value
