"""The one index of runs, for hooks and adapters alike: which run goes on under which name.

Hooks file a run under its workspace, and adapters under its thread. ``policy`` then says what the
next turn does with the run that it finds.
"""

from __future__ import annotations

import math
import threading
from collections import OrderedDict
from collections.abc import Hashable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

from donegate._files import state_files

RunT = TypeVar("RunT")


class Index(Generic[RunT]):
    """A record under each name: files in ``folder``, since a hook is a process for each call.

    Without a folder they are in memory. Nobody says when a run is no longer wanted, so only the
    ``most`` that were written last are held there.
    """

    def __init__(self, folder: Path | None = None, *, most: int = 50_000) -> None:
        self._folder, self._most = folder, most
        self._held: OrderedDict[Hashable, dict[str, Any]] = OrderedDict()
        self._locks: WeakValueDictionary[Hashable, threading.RLock] = WeakValueDictionary()
        self._changing = threading.RLock()

    def run_under(self, name: Hashable) -> RunT | None:
        return self.read(name).get("run")

    def read(self, name: Hashable) -> dict[str, Any]:
        record = (
            state_files.read(self._folder / str(name)) if self._folder else self._held.get(name)
        )
        return record or {}

    def write(self, name: Hashable, **record: Any) -> None:
        if self._folder:
            return state_files.write(self._folder / str(name), record)
        with self._changing:
            self._held[name] = record
            self._held.move_to_end(name)
            if len(self._held) > self._most:
                self._held.popitem(last=False)

    def remove(self, name: Hashable) -> None:
        if self._folder:
            return (self._folder / str(name)).unlink(missing_ok=True)
        with self._changing:
            self._held.pop(name, None)

    def names(self) -> list[Hashable]:
        """Those in memory."""
        with self._changing:
            return list(self._held)

    def lock(self, name: Hashable, deadline: float = math.inf) -> AbstractContextManager[object]:
        """``deadline``, by ``time.monotonic``, bounds the wait for another process."""
        if self._folder:
            return state_files.lock(self._folder, str(name), deadline)
        with self._changing:
            return self._locks.setdefault(name, threading.RLock())
