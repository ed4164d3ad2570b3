"""Talking to a model server: bounded retries, and errors that say how to mend them."""

from __future__ import annotations

import json
import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

import attrs

from donegate._common.extras import needs_extra
from donegate._common.text import clip, scrub
from donegate.loop._model import (
    ContextOverflow,
    ModelTimeout,
    ModelUnavailable,
    Reply,
    Request,
    ToolsRefused,
)

UNREADABLE = "<tool_call>(unreadable)</tool_call>"  # for a call that the server kept to itself
_QUICK = 30.0  # seconds, for questions that load no model
_TRANSIENT = (408, 429, 500, 502, 503, 504)
_OVERFLOW = r"(?i)context[ _](?:length|size|window)|maximum model length|prompt (?:is )?too long"
# How Ollama and llama.cpp report, with status 500, that the model's own output is malformed.
_UNPARSED = (
    r"(?i)(?:error parsing|failed to parse) tool call|tool call parsing failed|XML syntax error"
    r"|failed to parse input at pos|produced output that does not match the expected"
)


class Refused(ModelUnavailable):
    """The server answered with an error status. ``complaint`` is the error in its JSON, if any."""

    def __init__(self, message: str, status: int = 0, complaint: str = "") -> None:
        super().__init__(message)
        self.status, self.complaint = status, complaint


class _UnparsedCall(Refused):
    """The model made a tool call that its server could not read."""


@attrs.define(slots=False, eq=False)
class Server:
    """``timeout`` is for one reply. A busy server is retried ``retries`` times, after ``backoff``
    seconds and then twice as long each time.
    """

    name: str
    base_url: str | None = attrs.field(default=None, kw_only=True, repr=False)
    api_key: str | None = attrs.field(default=None, kw_only=True, repr=False)
    timeout: float = attrs.field(default=1800, kw_only=True)
    retries: int = attrs.field(default=3, kw_only=True)
    backoff: float = attrs.field(default=0.5, kw_only=True)
    _url: str = attrs.field(init=False, repr=False)
    _start: str = attrs.field(init=False, repr=False)  # the command that starts such a server
    _fetch: str = attrs.field(init=False, repr=False)  # what to do if it lacks the model
    _tools: bool | None = attrs.field(default=None, init=False, repr=False)  # None until asked

    def complete(self, request: Request) -> Reply:
        started = time.monotonic()
        try:
            data = self._ask(request)
            try:
                reply = self._read(request, data)
            except (LookupError, TypeError, AttributeError, ValueError) as error:
                said = clip(str(data), 300)
                raise ModelUnavailable(f"The server sent no chat reply: {said}") from error
        except _UnparsedCall:
            reply = Reply(UNREADABLE)
        except Refused as error:
            if error.status == 404:
                raise ModelUnavailable(f"{error}. {self._fetch}") from error
            raise
        return attrs.evolve(reply, seconds=round(time.monotonic() - started, 3))

    def _ask(self, request: Request) -> Any:
        raise NotImplementedError

    def _read(self, request: Request, data: Any) -> Reply:
        raise NotImplementedError

    def _inquire(self, path: str, body: Any = None) -> dict[str, Any]:
        """Empty if the server does not say, as old versions and proxies do not."""
        try:
            return self._call(path, body, _QUICK)
        except Refused as error:
            if body and error.status == 404 and "model" in error.complaint.lower():
                raise ModelUnavailable(f"{error}. {self._fetch}") from error
            if error.status in (401, 403):
                raise
            return {}

    def _call(self, path: str, body: Any = None, timeout: float | None = None) -> dict[str, Any]:
        """POST ``body``, or GET without one. Only a busy server or a broken reply is retried."""
        patience = min(self.timeout, timeout or self.timeout)
        deadline = time.monotonic() + patience
        asked = 0.0  # seconds that the server told us to wait
        for attempt in range(self.retries + 1):
            if attempt:
                time.sleep(min(max(self.backoff * 2 ** (attempt - 1), asked), _left(deadline)))
            try:
                response = self._send(path, body, deadline, patience)
            except Refused as broken:
                problem = broken
                continue
            data = _json(response.text)
            if response.is_success and data is not None and not data.get("error"):
                return data
            problem, status = self._problem(path, response, data), response.status_code
            if status in (400, 422) and body and body.get("tools"):
                raise ToolsRefused(str(problem))
            if status not in _TRANSIENT and not response.is_success:
                break
            if (asked := _seconds(response.headers.get("Retry-After", ""))) > _left(deadline):
                raise Refused(f"{problem} It asks for a wait of {asked:.0f} s.", status)
        raise problem

    def _send(self, path: str, body: Any, deadline: float, patience: float) -> Any:
        with needs_extra("loop"):
            import httpx

        where = scrub(self._url)
        try:
            return httpx.request(
                "GET" if body is None else "POST",
                self._url + path,
                content=None if body is None else json.dumps(body),
                headers={"Content-Type": "application/json"}
                | ({"Authorization": f"Bearer {self.api_key}"} if self.api_key else {}),
                timeout=httpx.Timeout(_left(deadline), connect=10),
                # A proxy from the environment cannot reach this machine's own ports.
                trust_env=urlsplit(self._url).hostname not in ("localhost", "127.0.0.1", "::1"),
            )
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, ValueError) as error:
            raise ModelUnavailable(f"{where} is not a server's address: {error}") from error
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise ModelUnavailable(
                f"No server answers at {where} ({error}). Start it with: {self._start}"
            ) from error
        except httpx.TimeoutException as error:
            raise ModelTimeout(f"{where} gave no reply in {patience:g} s.") from error
        except httpx.HTTPError as error:
            raise Refused(f"The connection to {where} broke ({error}).") from error

    def _problem(self, path: str, response: Any, data: dict[str, Any] | None) -> Refused:
        """What the server objects to. Raises if the conversation is at fault, not the server."""
        status, error = response.status_code, (data or {}).get("error") or ""
        complaint = str(error.get("message", error) if isinstance(error, dict) else error)
        said = clip(scrub(complaint or " ".join(response.text.split())), 400)
        if status == 500 and re.search(_UNPARSED, complaint):
            raise _UnparsedCall(said)
        if re.search(_OVERFLOW, response.text):
            raise ContextOverflow(f"The conversation does not fit the model's context: {said}")
        return Refused(f"{scrub(self._url)}{path} answered {status}: {said}", status, complaint)


def ollama_url(host: str) -> str:
    """The address for ``OLLAMA_HOST`` as Ollama reads it: ``:1234``, ``::1``, ``box/path``."""
    scheme, _, rest = host.strip().strip("\"'").strip().rpartition("://")
    place, slash, path = rest.partition("/")
    if place.count(":") > 1 and not re.search(r"[\[@]", place):
        place = f"[{place}]"
    name, port = place.rsplit(":", 1) if re.search(r":[^\]@]*$", place) else (place, "")
    if not (port.isdecimal() and int(port) < 65536):
        port = {"http": "80", "https": "443"}.get(scheme, "11434")
    # A server that listens on every address is reached on this machine's own.
    name = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "[::]": "[::1]"}.get(name, name)
    return f"{scheme or 'http'}://{name}:{port}" + re.sub(r"(/v1|/api)?/*$", "", slash + path)


def _left(deadline: float) -> float:
    return max(deadline - time.monotonic(), 0.001)


def _seconds(retry_after: str) -> float:
    """The header holds seconds, or a date."""
    with suppress(ValueError):
        return float(retry_after)
    with suppress(ValueError):
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 0


def _json(text: str) -> dict[str, Any] | None:
    with suppress(ValueError):
        return data if isinstance(data := json.loads(text), dict) else None
    return None
