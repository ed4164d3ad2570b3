"""Baselines for runs that cannot go on with an earlier run's gate, and must not take a new one.

Frameworks do not show every ending, so a run that has not ended may be at work or long dead.
Sharing its gate would mix two runs' budgets and inputs. A gate of its own on the same baseline is
right in both cases.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from donegate._engine.contract import Contract
from donegate._engine.events import Event
from donegate._engine.gate import Gate
from donegate._engine.starting import fork_run

if TYPE_CHECKING:
    from donegate.integrations._session import Session


class Held:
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


UNACCEPTED = Held(10_000)
"""The last session to start in each place, from its start until it is accepted."""


def has_baseline(gate: Gate) -> bool:
    """Whether the run recorded anything at its start: files, or a database's rows, say."""
    return bool(gate.workspace or gate._state.stages[0].opened.baselines)


def fork(
    earlier: Gate,
    contract: Contract,
    *,
    inputs: Any,
    journal: Path | None,
    on_event: Callable[[Event], object] | None,
) -> Gate | None:
    """A new run on ``earlier``'s baseline, or None if it is better off with its own."""
    run = fork_run(earlier._run, contract.steps, inputs, journal, on_event)
    return Gate(run) if run else None
