"""Models behind a server: Ollama's own API, and the OpenAI-compatible one."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import attrs

from donegate._common.text import listing, scrub
from donegate._turns.thread_messages import is_withheld
from donegate.loop._http import UNREADABLE, Refused, Server, ollama_url
from donegate.loop._model import (
    ContextOverflow,
    Message,
    ModelUnavailable,
    Reply,
    Request,
    ToolCall,
    ToolsRefused,
)

_THINKING = ("thinking", "reasoning_content", "reasoning")
_REASONING = (*_THINKING, "reasoning_details")
# Settings that some models refuse. One that takes either of the last two keeps the temperature.
_DISPENSABLE = ("seed", "top_p", "temperature")
# Some templates open the tag themselves, so that the reply only closes it.
_INLINE_THINKING = r"(?s)\s*<think>(.*?)(?:</think>\s*|$)|(.*?)\n</think>\s*"
_SURELY_FITS = 1500  # tokens; below this, a low count is only a server that counts loosely
_TOKENS_OF_A_CALL = 20  # at the least


@attrs.define(slots=False, eq=False)
class Ollama(Server):
    """A model under Ollama, at ``base_url``, else ``$OLLAMA_HOST``, else the usual port."""

    def __attrs_post_init__(self) -> None:
        self._url = ollama_url(self.base_url or os.environ.get("OLLAMA_HOST", ""))
        ollama = f"OLLAMA_HOST={scrub(self._url)} ollama"
        self._start = f"{ollama} serve"
        self._fetch = f"Get the model with: {ollama} pull {self.name}"

    def check(self) -> None:
        self._tools = None
        self.supports_tools()

    def supports_tools(self) -> bool:
        """A server that does not say is offered tools, and may refuse them."""
        if self._tools is None:
            shown = self._inquire("/api/show", {"model": self.name})
            self._tools = "tools" in (shown.get("capabilities") or ["tools"])
        return self._tools

    def _ask(self, request: Request) -> Any:
        sampling = request.sampling
        names = {call.id: call.name for m in request.messages for call in m.tool_calls}
        body = {
            "model": self.name,
            "messages": [_for_ollama(message, names) for message in request.messages],
            "stream": False,
            # Otherwise Ollama makes room in silence, by dropping the start of the conversation.
            "truncate": False,
            "shift": False,
            "options": {
                "seed": sampling.seed,
                "temperature": sampling.temperature,
                "top_p": sampling.top_p,
                "num_predict": sampling.max_tokens,
                "num_ctx": sampling.context_tokens,
            },
            **_given(tools=_declared(request), format=request.schema, think=sampling.think),
        }
        return self._call("/api/chat", body, request.timeout)

    def _read(self, request: Request, data: Any) -> Reply:
        usage = data.get("prompt_eval_count"), data.get("eval_count")
        if usage[0] == request.sampling.context_tokens:  # old versions cut the prompt to fit
            raise ContextOverflow(f"The conversation fills the context of {usage[0]} tokens.")
        reply = _reply(request, data["message"], usage, data.get("done_reason"))
        # Ollama drops a call that it cannot read, or of an unknown tool, and reports no error. Only
        # the count of tokens shows it: a token of text has more than two bytes, on average.
        shown = len((reply.text + reply.thinking).encode(errors="replace"))
        is_short = reply.output_tokens > shown / 2 + _TOKENS_OF_A_CALL
        if request.tools and is_short and not (reply.tool_calls or reply.truncated):
            return attrs.evolve(reply, text=reply.text + UNREADABLE)
        return reply


@attrs.define(slots=False, eq=False)
class OpenAICompatible(Server):
    """A model behind ``/v1/chat/completions``: llama.cpp, vLLM, LM Studio and others.

    ``base_url`` defaults to ``$OPENAI_BASE_URL``, then to llama.cpp's usual port, and ``api_key``
    to ``$OPENAI_API_KEY``.
    """

    def __attrs_post_init__(self) -> None:
        url = (self.base_url or os.environ.get("OPENAI_BASE_URL") or "127.0.0.1:8080").rstrip("/")
        url = url if "://" in url else f"http://{url}"
        self._url = url if urlsplit(url).path else f"{url}/v1"
        self._start = (
            f"llama-server -m MODEL.gguf --alias {self.name} (or vllm serve, or ollama serve)"
        )
        self.api_key = self.api_key or os.environ.get("OPENAI_API_KEY")
        self._fetch = f"Serve it with: {self._start}. Under Ollama: ollama pull {self.name}"
        self._sizes: dict[str, int] = {}  # by request: its tokens and its reply's, together
        self._refused: frozenset[str] = frozenset()  # settings that the server does not take

    def check(self) -> None:
        """llama.cpp answers to any name, so a wrong one would label another model's results."""
        listed = self._models()
        names = [str(model.get("id")) for model in listed or ()]
        if listed is not None and _short(self.name) not in map(_short, names):
            problem = f"The server has no model {self.name}, only: {listing(names, 10)}"
            raise ModelUnavailable(f"{problem}. {self._fetch}")

    def supports_tools(self) -> bool:
        """Most servers refuse tools that they cannot use. llama.cpp may drop them in silence."""
        if self._tools is None:
            is_silent = any(model.get("owned_by") == "llamacpp" for model in self._models() or ())
            self._tools = not is_silent or self._tools_lengthen_the_prompt()
        return self._tools

    def _models(self) -> list[dict[str, Any]] | None:
        """None if the server gives no list. The first request will then tell what it has."""
        listed = self._inquire("/models").get("data")
        return [m for m in listed if isinstance(m, dict)] if isinstance(listed, list) else None

    def _tools_lengthen_the_prompt(self) -> bool:
        greeting = {"role": "user", "content": "Hi"}
        body = {"model": self.name, "messages": [greeting], "max_tokens": 1}
        tool = {"name": "done", "description": "Finish.", "parameters": {"type": "object"}}

        def size(**more: Any) -> int:
            usage = self._chat(body | more, None, self._refused).get("usage") or {}
            return usage.get("prompt_tokens") or 0

        plain = size()
        try:
            return size(tools=[{"type": "function", "function": tool}]) > plain
        except (Refused, ToolsRefused):  # without --jinja, it answers 500
            return False

    def _ask(self, request: Request) -> Any:
        sampling = request.sampling
        schema = {"type": "json_schema", "json_schema": {"name": "reply", "schema": request.schema}}
        body = {
            "model": self.name,
            "messages": [_for_openai(message) for message in request.messages],
            "seed": sampling.seed,
            "temperature": sampling.temperature,
            "top_p": sampling.top_p,
            "max_tokens": sampling.max_tokens,
            **_given(
                tools=_declared(request),
                response_format=schema if request.schema else None,
                reasoning_effort={True: "medium", False: "none", None: None}[sampling.think],
            ),
        }
        return self._chat(body, request.timeout, self._refused)

    def _read(self, request: Request, data: Any) -> Reply:
        choice, counts = data["choices"][0], data.get("usage") or {}
        usage = counts.get("prompt_tokens"), counts.get("completion_tokens")
        reply = _reply(request, choice["message"], usage, choice.get("finish_reason"))
        # A server may make room in silence, as Ollama does behind /v1.
        least = self._fewest_tokens(request)
        if least > _SURELY_FITS and 0 < reply.prompt_tokens < least:
            raise ContextOverflow(
                f"The server dropped part of the conversation: it read {reply.prompt_tokens} "
                f"tokens of at least {least}. Give it a larger context."
            )
        # A reply is read back in a few tokens less than it took, and without its thinking.
        kept = 0 if reply.thinking or reply.tool_calls else reply.output_tokens * 3 // 4
        self._sizes[request.key] = reply.prompt_tokens + kept
        return reply

    def _fewest_tokens(self, request: Request) -> int:
        """A prompt has at least a token a word, and is longer than the one that it continues."""
        messages = request.messages
        last = max((n for n, m in enumerate(messages) if m.role == "assistant"), default=0)
        before = self._sizes.get(attrs.evolve(request, messages=messages[:last]).key, 0)
        return max(_words(messages), before + _words(messages[last + 1 :]))

    def _chat(self, body: dict[str, Any], timeout: float | None, refused: frozenset[str]) -> Any:
        """A setting that the server refuses is left out, and for good if that helps."""
        sent = {name: value for name, value in body.items() if name not in refused}
        if "max_tokens" in refused:  # Ollama ignores its newer name, and OpenAI may insist on that
            sent["max_completion_tokens"] = body["max_tokens"]
        try:
            data = self._call("/chat/completions", sent, timeout)
        except (Refused, ToolsRefused) as error:
            signs = {"max_tokens": "max_completion_tokens"} | {name: name for name in _DISPENSABLE}
            named = [name for name, sign in signs.items() if name in sent and sign in str(error)]
            if not named:
                raise
            return self._chat(body, timeout, refused | {named[0]})
        self._refused = refused
        return data


def _words(messages: Sequence[Message]) -> int:
    return sum(len(message.content.split()) for message in messages)


def _short(name: str) -> str:
    return name.rpartition("/")[2].removesuffix(":latest").removesuffix(".gguf").lower()


def _given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _declared(request: Request) -> list[dict[str, Any]] | None:
    return [{"type": "function", "function": tool} for tool in request.tools] or None


def _for_ollama(message: Message, names: dict[str, str]) -> dict[str, Any]:
    calls = [{"function": {"name": c.name, "arguments": c.arguments}} for c in message.tool_calls]
    tool = names.get(message.tool_call_id) if message.role == "tool" else None
    return message.reasoning | _given(
        role=message.role, content=message.content, tool_calls=calls or None, tool_name=tool
    )


def _for_openai(message: Message) -> dict[str, Any]:
    reasoning = dict(message.reasoning)
    calls = [
        {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
            **_given(extra_content=reasoning.pop(call.id, None)),
        }
        for call in message.tool_calls
    ]
    return reasoning | _given(
        role=message.role,
        content=message.content,
        tool_calls=calls or None,
        tool_call_id=message.tool_call_id or None,
    )


def _reply(request: Request, message: Any, usage: tuple[Any, Any], reason: Any) -> Reply:
    prompt, output = (int(count or 0) for count in usage)
    room, truncated = request.sampling.context_tokens, reason == "length"
    # A server may have more room than was asked for. It had none left if it stopped before the cap.
    if truncated and output < request.sampling.max_tokens and prompt + output >= room:
        raise ContextOverflow(
            f"The conversation has {prompt + output} tokens; the context is {room}."
        )
    text = message.get("content") or ""
    thinking = next(filter(None, map(message.get, _THINKING)), "")
    if inline := re.match(_INLINE_THINKING, text):
        thinking, text = thinking + (inline[1] or inline[2] or "").strip(), text[inline.end() :]
    reply = Reply(text, (), thinking, prompt, output, truncated)
    if is_withheld(message, reason):
        return attrs.evolve(reply, text=message.get("refusal") or text, withheld=True)
    return _with_calls(reply, message, request)


def _with_calls(reply: Reply, message: Any, request: Request) -> Reply:
    """Add the tool calls. Once there has been one, servers such as DeepSeek want reasoning back."""
    reasoning = _given(**{name: message.get(name) for name in _REASONING})
    calls = []
    for n, call in enumerate(message.get("tool_calls") or ()):
        # Our own ids: a server's are random, and would make identical conversations differ.
        calls.append(_tool_call(call["function"], f"call{len(request.messages):03}{n:02}"))
        if signature := call.get("extra_content"):  # Gemini keeps its reasoning in the call
            reasoning[calls[-1].id] = signature
    if calls or any(earlier.tool_calls for earlier in request.messages):
        return attrs.evolve(reply, tool_calls=tuple(calls), reasoning=reasoning)
    return reply


def _tool_call(function: Any, call_id: str) -> ToolCall:
    arguments = function.get("arguments") or {}
    if isinstance(arguments, str):
        with suppress(ValueError):
            arguments = json.loads(arguments)
    if not isinstance(arguments, dict):  # the model's slip: the loop tells it so
        arguments = {"unreadable": arguments}
    return ToolCall(str(function.get("name") or ""), arguments, call_id)
