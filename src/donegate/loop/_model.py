"""The ``Model`` protocol, and the records that pass through it."""

from __future__ import annotations

import json
from typing import Any, Protocol

import attrs
from blake3 import blake3

from donegate._common.errors import DoneGateError


class ModelUnavailable(DoneGateError):
    """The server is down, lacks the model or refuses the request. Never the model's failure."""


class ModelTimeout(ModelUnavailable):
    """No reply came within the time allowed."""


class ToolsRefused(ModelUnavailable):
    """The server called a request with tools a bad one. It may take the same without them."""


class ContextOverflow(DoneGateError):
    """The conversation no longer fits the model's context."""


class NotRecorded(DoneGateError):
    """A replay met a request that the recorded run never made."""


@attrs.frozen
class ToolCall:
    name: str
    arguments: dict[str, Any] = attrs.Factory(dict)
    id: str = ""


@attrs.frozen
class Message:
    """``role`` is ``system``, ``user``, ``assistant`` or ``tool``. ``reasoning`` is a reply's."""

    role: str
    content: str
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""
    reasoning: dict[str, Any] = attrs.field(factory=dict, eq=False)


@attrs.frozen(kw_only=True)
class Sampling:
    """How to draw a reply. ``max_tokens`` caps one reply; ``think=None`` is the model's default."""

    seed: int = 0
    temperature: float = attrs.field(default=0.0, converter=float)
    top_p: float = attrs.field(default=1.0, converter=float)
    max_tokens: int = 1024
    context_tokens: int = 4096
    think: bool | None = None


@attrs.frozen
class Request:
    """``tools`` are function declarations, and ``schema`` a JSON schema for the reply's text.

    ``timeout`` is the caller's patience in seconds, and no part of what is asked.
    """

    messages: tuple[Message, ...] = attrs.field(converter=tuple[Message, ...])
    sampling: Sampling = Sampling()
    tools: tuple[dict[str, Any], ...] = ()
    schema: dict[str, Any] | None = None
    timeout: float | None = attrs.field(default=None, eq=False, kw_only=True)

    @property
    def key(self) -> str:
        """A digest that identical requests share."""
        # Reasoning follows from the messages before it, and older recordings have none.
        without_reasoning = attrs.filters.exclude(attrs.fields(Message).reasoning)
        asked = attrs.asdict(self, filter=without_reasoning) | {"timeout": None}
        return blake3(json.dumps(asked, sort_keys=True).encode()).hexdigest()


@attrs.frozen
class Reply:
    """``truncated`` means that the reply reached its cap. Output tokens include thinking.

    A ``withheld`` reply was filtered, refused or broken off. ``reasoning`` holds the server's own
    fields, which it wants back with a tool call.
    """

    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    thinking: str = ""
    prompt_tokens: int = 0
    output_tokens: int = 0
    truncated: bool = False
    seconds: float = 0.0
    withheld: bool = False
    reasoning: dict[str, Any] = attrs.Factory(dict)

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.output_tokens


class Model(Protocol):
    """Anything that answers a request. Two more methods are optional.

    ``check()`` raises ``ModelUnavailable`` unless the model can be reached, and
    ``supports_tools()`` says whether it makes native tool calls.
    """

    def complete(self, request: Request, /) -> Reply:
        """Raises ``ModelUnavailable`` or ``ContextOverflow`` if there can be no reply."""


def supports_tools(model: Model) -> bool:
    return hasattr(model, "supports_tools") and bool(model.supports_tools())
