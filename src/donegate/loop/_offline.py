"""Models that need no server: a script, a recorder, and the replay of a recording."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence

import attrs

from donegate._common.errors import ContractError
from donegate._common.text import clip
from donegate.loop._model import (
    ContextOverflow,
    Model,
    NotRecorded,
    Reply,
    Request,
    supports_tools,
)

Script = Reply | Sequence[str | Reply] | Callable[[Request], str | Reply]


class ScriptedModel:
    """Gives the script's nth reply on a conversation's nth turn, and then repeats the last.

    The script may also be a function of the request. It keeps no state, so one serves many runs.
    Where a reply is plain text, four characters count as a token.
    """

    def __init__(self, script: Script, *, tools: bool = False) -> None:
        if not script:
            raise ContractError("ScriptedModel needs at least one reply")
        self._script = [script] if isinstance(script, str | Reply) else script
        self._tools = tools

    def supports_tools(self) -> bool:
        replies = () if callable(self._script) else self._script
        return self._tools or any(isinstance(r, Reply) and r.tool_calls for r in replies)

    def complete(self, request: Request) -> Reply:
        if callable(self._script):
            reply = self._script(request)
        else:
            turn = sum(message.role == "assistant" for message in request.messages)
            reply = self._script[min(turn, len(self._script) - 1)]
        if isinstance(reply, Reply):
            return reply
        asked = sum(len(message.content) for message in request.messages)
        return Reply(reply, prompt_tokens=-(-asked // 4), output_tokens=-(-len(reply) // 4))


@attrs.frozen
class Call:
    """A request and its reply, or with ``overflow`` the reason why it had none.

    ``shared`` means that the reply was taken from an identical, earlier request.
    """

    request: Request
    reply: Reply
    shared: bool = False
    overflow: str = ""


class RecordingModel:
    """Keeps each call to ``model`` in ``calls``. ``known`` gives replies by ``Request.key``."""

    def __init__(self, model: Model, *, known: Mapping[str, Reply] | None = None) -> None:
        self.calls: list[Call] = []
        self._model = model
        self._known = known or {}

    def supports_tools(self) -> bool:
        return supports_tools(self._model)

    def complete(self, request: Request) -> Reply:
        known = self._known.get(request.key) if self._known else None
        try:
            reply = known or self._model.complete(request)
        except ContextOverflow as error:
            self.calls.append(Call(request, Reply(), overflow=str(error) or "context overflow"))
            raise
        self.calls.append(Call(request, reply, shared=known is not None))
        return reply


class ReplayModel:
    """Answers each request as it was answered in ``calls``. Raises ``NotRecorded`` for others."""

    def __init__(self, calls: Iterable[Call]) -> None:
        self._calls = {call.request.key: call for call in calls}

    def supports_tools(self) -> bool:
        return any(call.request.tools for call in self._calls.values())

    def complete(self, request: Request) -> Reply:
        call = self._calls.get(request.key)
        if call is None:
            last = clip(request.messages[-1].content, 300)
            raise NotRecorded(f"The recording has no reply to the request that ends: {last!r}")
        if call.overflow:
            raise ContextOverflow(call.overflow)
        return call.reply
