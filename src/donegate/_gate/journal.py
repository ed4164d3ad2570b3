"""The journal file: JSON Lines, each chained to the one before by its BLAKE3 hash."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from blake3 import blake3

from donegate._common.errors import DoneGateError, JournalError
from donegate._exec.control import POLL
from donegate._files.store import Store
from donegate._files.stored_trees import load_tree, save_tree
from donegate._files.tree import Tree, chunks
from donegate._gate.events import Event

if TYPE_CHECKING:
    from filelock import BaseFileLock

FORMAT = 1
STORE = ".donegate"  # beside the journal, and shared by the journals of one folder
_LARGEST_TREE = 500  # files that a journal lists itself
_HASH = b',"hash":"'
_WRITE = os.O_WRONLY | getattr(os, "O_BINARY", 0)


class Journal:
    """One reader's and writer's place in a journal. Reading needs no lock; appending does."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).resolve()
        self.lock_path = self.path.with_name(self.path.name + ".lock")
        self._store = Store(self.path.with_name(STORE))
        self._count = 0
        self._run_id = ""
        self._head = ""  # the last event's hash
        self._size = 0  # bytes that have been read and found whole
        self._seen = blake3()  # over those bytes
        self._ends_line = True
        self._stamp: tuple[int, ...] = ()

    @cached_property
    def _lock(self) -> BaseFileLock:
        from filelock import FileLock  # slow to import

        return FileLock(self.lock_path, thread_local=False)

    @contextmanager
    def locked(self, waiting: Callable[[], None]) -> Iterator[None]:
        """``waiting`` is called while another holds the lock, and raises to stop the wait."""
        while True:
            try:
                self._lock.acquire(timeout=POLL, poll_interval=POLL / 4)
                break
            except TimeoutError:
                waiting()
            except OSError as error:
                raise JournalError(f"Cannot lock the journal {self.path}: {error}") from error
        try:
            yield
        finally:
            self._lock.release()

    def require_new(self) -> None:
        if os.path.lexists(self.path):
            raise JournalError(
                f"The journal {self.path} already exists. Go on with its run through "
                "contract.resume(journal), or name a new file: a new run takes a new baseline."
            )

    def read(self) -> list[Event]:
        """The events that this object has not yet read or written."""
        try:
            stamp = self._stat()
            if stamp == self._stamp:
                return []
            data = b"".join(chunks(self.path))
        except OSError as error:
            why = error.strerror or "it is not a regular file"
            raise JournalError(f"Cannot read the journal {self.path}: {why}") from error
        if blake3(memoryview(data)[: self._size]).digest() != self._seen.digest():
            raise self._damaged("events that were already read have been changed or removed")
        events: list[Event] = []
        head, size = self._head, self._size
        for raw in data[size:].splitlines(keepends=True):
            line = raw.removeprefix(b"\xef\xbb\xbf").strip()
            if line:
                if not raw.endswith((b"\n", b"\r")) and is_torn(line):
                    break
                event, head = self.parse(line, self._count + len(events), head)
                events.append(event)
            size += len(raw)
        self._advance(data[self._size : size], len(events), head)
        self._stamp = stamp
        return events

    def tree(self, begun: dict[str, Any]) -> Tree:
        """The tree of a ``begun`` event, which gives only its name."""
        for store in (self._store, Store(Path(begun["store"] or ""))):  # it may have been moved
            with suppress(DoneGateError):
                return load_tree(store, begun["tree"])
        raise JournalError(
            f"The list of files that the journal {self.path} began with is missing from "
            f"{self._store.path}, or damaged. Keep that folder with the journal."
        )

    def append(self, events: Sequence[Event]) -> None:
        """Write durably, over a torn last line if there is one. Call under the lock."""
        parts: list[bytes | memoryview] = [] if self._ends_line else [b"\n"]
        head = self._head
        for event in events:
            content = event.data
            if event.type == "begun" and len(content["tree"]) > _LARGEST_TREE:
                content = content | {"tree": save_tree(self._store, content["tree"])}
            fields = {"version": FORMAT, "seq": event.seq, "time": event.time, "type": event.type}
            fields |= {"run_id": event.run_id, "data": content, "prev": head}
            line = json.dumps(fields, separators=(",", ":"))
            body = memoryview(line.encode())[:-1]
            head = blake3(body).hexdigest()
            parts += body, _HASH, head.encode(), b'"}\n'
        data = b"".join(parts)
        # A run may have thousands of these. A write outlasts a killed process, and the next
        # claim's sync makes it outlast a power cut.
        is_about_calls = all(event.type.startswith("tool_") for event in events)
        try:
            if self._count:
                _write(os.open(self.path, _WRITE), self._size, data, syncs=not is_about_calls)
            else:
                self._create(data)
        except OSError as error:
            raise JournalError(f"Cannot write the journal {self.path}: {error.strerror}") from error
        self._advance(data, len(events), head)
        self._stamp = self._stat()

    def _create(self, data: bytes) -> None:
        """The journal appears whole or not at all, wherever the process is killed."""
        import tempfile

        descriptor, draft = tempfile.mkstemp(prefix=".donegate-", dir=self.path.parent)
        try:
            _write(descriptor, 0, data)
            try:
                os.link(draft, self.path)  # unlike a rename, this replaces nothing
            except OSError:  # it is taken, or the file system has no links
                self.require_new()
                os.rename(draft, self.path)
        finally:
            Path(draft).unlink(missing_ok=True)
        if os.name == "posix":
            folder = os.open(self.path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def _stat(self) -> tuple[int, ...]:
        status = self.path.stat()
        return status.st_size, status.st_ctime_ns, status.st_mtime_ns, status.st_ino

    def _advance(self, data: bytes, events: int, head: str) -> None:
        if data:
            self._seen.update(data)
            self._size += len(data)
            self._ends_line = data.endswith(b"\n")
        self._count += events
        self._head = head

    def parse(self, line: bytes, seq: int, previous: str) -> tuple[Event, str]:
        where = f"line {seq + 1}"
        try:
            fields: dict[str, Any] = json.loads(line)
            if fields["version"] > FORMAT:
                raise JournalError(
                    f"The journal {self.path} has format version {fields['version']}, newer than "
                    f"this donegate reads ({FORMAT}). Upgrade donegate."
                )
            if blake3(line.rpartition(_HASH)[0]).hexdigest() != fields["hash"]:
                raise self._damaged(f"{where} does not match its hash")
            if (fields["seq"], fields["prev"]) != (seq, previous):
                raise self._damaged(f"{where} does not follow the line before it")
            # Older journals name no run, so the first line's hash stands in for its id.
            self._run_id = self._run_id or fields.get("run_id") or fields["hash"][:32]
            event = Event(seq, fields["time"], fields["type"], fields["data"], self._run_id)
            return event, fields["hash"]
        except (ValueError, KeyError, TypeError, RecursionError):
            raise self._damaged(f"{where} is not a donegate event") from None

    def _damaged(self, why: str) -> JournalError:
        return JournalError(f"The journal {self.path} is damaged: {why}.")


def _write(descriptor: int, at: int, data: bytes, *, syncs: bool = True) -> None:
    """Replace all that follows an offset, and close the file."""
    try:
        os.ftruncate(descriptor, at)
        os.lseek(descriptor, at, os.SEEK_SET)
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(descriptor, rest) :]
        if syncs:
            os.fsync(descriptor)
    except OSError:
        with suppress(OSError):  # the caller sees an error, so no reader may see the event
            os.ftruncate(descriptor, at)
        raise
    finally:
        os.close(descriptor)


def is_torn(line: bytes) -> bool:
    """Whether an unterminated line was cut short, rather than written whole and then altered."""
    try:
        json.JSONDecoder().raw_decode(line.decode(errors="replace"))
    except (ValueError, RecursionError):
        return line[-75:-66] != _HASH or not line.endswith(b'"}')
    return False
