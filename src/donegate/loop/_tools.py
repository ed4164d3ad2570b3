"""The agent's file tools, which stay inside the workspace, and the owner's own tools."""

from __future__ import annotations

import dataclasses
import inspect
import json
import os
from collections.abc import Callable, Coroutine, Iterable
from pathlib import Path
from typing import Any, get_type_hints

from donegate._common.errors import ContractError
from donegate._common.serial import plain
from donegate._common.text import clip, decode, scrub
from donegate._data.answers import AnswerType
from donegate._exec.control import Control
from donegate._gate.verdict import Refusal

LARGEST = 256 * 1024
_LOOPS_OWN = ("done", "claim_done", "complete_step", "restart")


class ToolError(Exception):
    """The agent asked for something that cannot be done. It reads the message."""


def inside(workspace: Path, path: str) -> str:
    """The workspace's own name for ``path``, with links and ``..`` resolved."""
    try:
        return Path(os.path.realpath(workspace / path)).relative_to(workspace.resolve()).as_posix()
    except (ValueError, OSError):
        raise ToolError(f"{path!r} is outside the workspace.") from None


def read(workspace: Path, path: str) -> str:
    """A file's text, or a folder's listing."""
    file = workspace / inside(workspace, path)
    try:
        if file.is_dir():
            return "\n".join(sorted(f"{p.name}/" if p.is_dir() else p.name for p in file.iterdir()))
        if not file.is_file():  # reading a pipe would wait for ever
            raise ToolError(f"There is no file {path}.")
        if file.stat().st_size > LARGEST:
            raise ToolError(f"{path} is too large to read: over {LARGEST // 1024} kB.")
        return decode(file.read_bytes())
    except OSError as error:
        raise ToolError(f"Cannot read {path}: {error.strerror}.") from error


def write(workspace: Path, path: str, content: str) -> str:
    """Replace a file, and give its name in the workspace."""
    name = inside(workspace, path)
    if ".git" in name.lower().split("/"):  # hooks and settings there run outside any sandbox
        raise ToolError("Files in .git cannot be written.")
    file = workspace / name
    try:
        if file.exists() and not file.is_file():
            raise ToolError(f"{path} is not a file.")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode(errors="replace"))
    except OSError as error:
        raise ToolError(f"Cannot write {path}: {error.strerror}.") from error
    return name


class OwnTool:
    """A plain function. The model sees its docstring, and its annotations check the arguments."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.name, self._function = getattr(function, "__name__", ""), function
        if not (callable(function) and self.name.isidentifier()) or self.name in _LOOPS_OWN:
            raise ContractError(
                f"Loop: tools must be named functions, other than {', '.join(_LOOPS_OWN)}, "
                f"not {function!r}"
            )
        hints, fields = get_type_hints(function), []
        for name, each in inspect.signature(function).parameters.items():
            if each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
                raise ContractError(f"Loop: the tool {self.name} cannot be given {each} by name")
            default: Any = {} if each.default is each.empty else {"default": None}
            fields.append((name, hints.get(name, Any), dataclasses.field(**default)))
        self._arguments = AnswerType(dataclasses.make_dataclass(self.name, fields, kw_only=True))
        self.declaration = {
            "name": self.name,
            "description": inspect.getdoc(function) or "",
            "parameters": self._arguments.schema.as_json_schema(),
        }

    def run(self, arguments: dict[str, Any]) -> Any:
        built = self._arguments.build(arguments)
        if isinstance(built, Refusal):
            raise ToolError(f"{self.name} was not run. {built.message}")
        given = {name: value for name, value in vars(built).items() if name in arguments}
        try:
            result = self._function(**given)
            return Control.for_call().complete(result) if isinstance(result, Coroutine) else result
        except ToolError:
            raise
        except Exception as error:
            raise ToolError(scrub(f"Error: {type(error).__name__}: {error}")) from error


def own_tools(functions: Iterable[Callable[..., Any]]) -> dict[str, OwnTool]:
    if isinstance(functions, str) or not isinstance(functions, Iterable):
        raise ContractError(f"Loop: tools must be a list of functions, not {functions!r}")
    return {tool.name: tool for tool in map(OwnTool, functions)}


def as_text(result: Any) -> str:
    text = result if isinstance(result, str) else json.dumps(plain(result), ensure_ascii=False)
    return clip(text, LARGEST)
