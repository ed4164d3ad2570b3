"""The owner's own tools: plain functions, declared by their signatures."""

from __future__ import annotations

import dataclasses
import inspect
import json
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, get_type_hints

from donegate._common.errors import ContractError
from donegate._common.serial import plain
from donegate._common.text import clip, scrub
from donegate._data.answers import AnswerType
from donegate._exec.control import Control
from donegate._gate.verdict import Refusal
from donegate.loop._files import LARGEST, ToolError

_LOOPS_OWN = ("done", "claim_done", "complete_step", "restart")


class OwnTool:
    """The docstring tells the model what it does, and the annotations what it takes."""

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
