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

import attrs

from donegate._contract import Contract
from donegate._events import Event
from donegate._gate import Gate
from donegate._runs import _new_journal, _workspace
from donegate._scanner import Scanner
from donegate._scenes import Run
from donegate._serial import Payload, fingerprint
from donegate._state import Log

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
    """A new run, at its first step, on ``earlier``'s baseline.

    None if the run is better off with its own: a baseline may depend on the inputs, so where they
    differ and no file has changed, the old one could only mislead.
    """
    state, workspace = earlier._state, earlier._run.workspace
    recorded: Any = state.begun  # mypy does not see that events are attrs classes
    begun = attrs.evolve(recorded, inputs=Payload(inputs))
    if workspace:
        root = workspace.root
        if journal and journal.is_relative_to(root):
            name = journal.relative_to(root).as_posix()
            excluded = [*begun.rules.excluded, name, f"{name}.lock"]
            begun = attrs.evolve(begun, rules=attrs.evolve(begun.rules, excluded=excluded))
        scanner = Scanner(root, begun.rules, begun.tree)
        workspace = _workspace(contract.steps, scanner, workspace.store)
        made = state.stages[0].opened.outputs
        is_other_task = fingerprint(inputs) != fingerprint(state.begun.inputs.value)
        if is_other_task and not workspace.changes(begun.tree, scanner.scan().tree, made).paths:
            return None
    log = Log(_new_journal(journal) if journal else None, on_event)
    log.record(begun, state.stages[0].opened)
    return Gate(Run(contract.steps, log, workspace))
