"""Sessions that are kept for the whole process."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from typing import Any

from donegate.integrations._session import Session


class SessionTable:
    """Sessions for the whole process, since many hosts build their agent anew for each request.

    Nobody says when one is no longer wanted, so the oldest are dropped.
    """

    def __init__(self, most: int) -> None:
        self._most = most
        self._sessions: dict[Hashable, Session] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Session | None:
        return self._sessions.get(key)

    def put(self, key: Hashable, session: Session | None) -> None:
        with self._lock:
            self._sessions.pop(key, None)
            if session:
                self._sessions[key] = session
            if len(self._sessions) > self._most:
                del self._sessions[next(iter(self._sessions))]

    def drop(self, is_unwanted: Callable[[Any, Session], bool]) -> None:
        with self._lock:
            for key in [key for key, held in self._sessions.items() if is_unwanted(key, held)]:
                del self._sessions[key]


UNACCEPTED = SessionTable(10_000)
"""The last session to start in each place, from its start until it is accepted."""
