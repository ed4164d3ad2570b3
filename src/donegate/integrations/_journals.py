"""Where a thread's journals go, and which of them its next run goes on with."""

from __future__ import annotations

import re
import threading
import uuid
import weakref
from collections.abc import Callable
from pathlib import Path

from donegate._common.serial import fingerprint
from donegate._gate.contract import Contract
from donegate._remote.address import Remote

# Who in this process writes each journal, or is about to, so that runs side by side in one
# thread, such as parallel subagents, never take each other's.
_USERS: weakref.WeakValueDictionary[Path, object] = weakref.WeakValueDictionary()
_LOCK = threading.Lock()


def first_of(
    place: Path, contract: Contract, thread: str | None, workspace: Path | Remote | None
) -> Path:
    """The file that ``place`` names, or else the thread's first journal in that folder."""
    if place.suffix == ".jsonl":
        return place
    if thread is None:
        return place / f"{uuid.uuid4().hex}.jsonl"
    names = [[step.name, *step._named] for step in contract.steps]
    digest = fingerprint([thread, str(workspace), names])[:12]
    return place / f"{re.sub(r'[^A-Za-z0-9_-]', '_', thread)[:60]}-{digest}.jsonl"


def reserve(
    first: Path, user: object, may_take_from: Callable[[object], bool]
) -> tuple[Path | None, Path]:
    """Of the numbered journals from ``first``: the last, unless it is in use, and the next."""
    with _LOCK:
        last, free, number = None, first, 1
        while free.exists() or free in _USERS:
            number += 1
            last, free = free, first.with_suffix(f".{number}.jsonl")
        _USERS[free] = user
        if last is None or ((holder := _USERS.get(last)) and not may_take_from(holder)):
            return None, free
        _USERS[last] = user
        return last, free


def use(journal: Path | None, user: object) -> None:
    if journal:
        with _LOCK:
            _USERS[journal] = user


def leave(user: object) -> None:
    """Give up every journal that this user holds."""
    with _LOCK:
        for path in [path for path, holder in _USERS.items() if holder is user]:
            del _USERS[path]
