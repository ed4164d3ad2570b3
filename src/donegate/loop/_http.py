"""Talking to a model server: bounded retries, and errors that say how to mend them."""

from __future__ import annotations

import json
import re
import time
from typing import Any
from urllib.parse import urlsplit

import attrs

from donegate._model.extras import needs_extra
from donegate._model.text import clip, scrub
from donegate.loop._model import ContextOverflow, ModelTimeout, ModelUnavailable, ToolsRefused

_TRANSIENT = (408, 429, 500, 502, 503, 504)
_OVERFLOW = r"(?i)context[ _](?:length|size|window)|maximum model length|prompt (?:is )?too long"


class Refused(ModelUnavailable):
    """The server answered with an error status. ``complaint`` is the error in its JSON, if any."""

    def __init__(self, message: str, status: int = 0, complaint: str = "") -> None:
        super().__init__(message)
        self.status, self.complaint = status, complaint


@attrs.frozen
class Server:
    """``start`` is the command that starts this kind of server."""

    url: str
    start: str
    timeout: float
    retries: int
    backoff: float
    api_key: str | None = attrs.field(default=None, repr=False)

    def call(self, path: str, body: Any = None, timeout: float | None = None) -> dict[str, Any]:
        """POST ``body``, or GET without one. Only a busy server or a broken reply is retried."""
        with needs_extra("bench"):
            import httpx

        patience = min(self.timeout, timeout or self.timeout)
        deadline, where = time.monotonic() + patience, scrub(self.url)
        for attempt in range(self.retries + 1):
            if attempt:
                time.sleep(max(0, min(self.backoff * 2 ** (attempt - 1), _left(deadline))))
            try:
                response = httpx.request(
                    "GET" if body is None else "POST",
                    self.url + path,
                    content=None if body is None else json.dumps(body),
                    headers={"Content-Type": "application/json"}
                    | ({"Authorization": f"Bearer {self.api_key}"} if self.api_key else {}),
                    timeout=httpx.Timeout(_left(deadline), connect=10),
                    # A proxy from the environment cannot reach this machine's own ports.
                    trust_env=urlsplit(self.url).hostname not in ("localhost", "127.0.0.1", "::1"),
                )
            except (httpx.InvalidURL, httpx.UnsupportedProtocol, ValueError) as error:
                raise ModelUnavailable(f"{where} is not a server's address: {error}") from error
            except (httpx.ConnectError, httpx.ConnectTimeout) as error:
                raise ModelUnavailable(
                    f"No server answers at {where} ({error}). Start it with: {self.start}"
                ) from error
            except httpx.TimeoutException as error:
                raise ModelTimeout(f"{where} gave no reply in {patience:g} s.") from error
            except httpx.HTTPError as error:
                problem = Refused(f"The connection to {where} broke ({error}).")
                continue
            data = _json(response.text)
            if response.is_success and data is not None and not data.get("error"):
                return data
            said = clip(scrub(_complaint(data) or " ".join(response.text.split())), 400)
            if re.search(_OVERFLOW, response.text):
                raise ContextOverflow(f"The conversation does not fit the model's context: {said}")
            status = response.status_code
            problem = Refused(f"{where}{path} answered {status}: {said}", status, _complaint(data))
            if status in (400, 422) and body and body.get("tools"):
                raise ToolsRefused(str(problem))
            if status not in _TRANSIENT and not response.is_success:
                break
        raise problem


def _left(deadline: float) -> float:
    return max(deadline - time.monotonic(), 0.001)


def _json(text: str) -> dict[str, Any] | None:
    try:
        data = json.loads(text)
    except ValueError:
        return None
    return data if isinstance(data, dict) else None


def _complaint(data: dict[str, Any] | None) -> str:
    error = (data or {}).get("error") or ""
    return str(error.get("message", error) if isinstance(error, dict) else error)
