"""The original contents of files, kept by digest so that nothing is copied twice."""

from __future__ import annotations

import atexit
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import get_ident

from blake3 import blake3

from donegate._common.errors import DoneGateError, JournalError
from donegate._files.temporary import temporary_folder
from donegate._files.tree import chunks, file_digest, has_content


class CannotKeep(JournalError):
    """The store cannot be written. No verifier is to blame, so this is not its baseline's fault."""


class Store:
    """A private folder. Without a path it is this process's own, and goes when that ends."""

    def __init__(self, folder: Path | None = None) -> None:
        self.path = folder

    def folder(self, name: str) -> Path:
        base = self.path or _temporary(os.getpid())
        base.mkdir(mode=0o700, parents=True, exist_ok=True)
        (base / name).mkdir(exist_ok=True)
        return base / name

    def keep(self, root: Path, entries: Iterable[tuple[str, str]]) -> None:
        """Keep each file that still has its entry's content. A damaged copy is made anew."""
        with self._writing():
            objects = self.folder("objects")
            for path, entry in entries:
                if has_content(entry):
                    _save(f"{objects}/{entry[1:65]}", _content(f"{root}/{path}", entry))

    def has(self, entry: str) -> bool:
        """Whether something is kept for an entry. It is checked only when it is read."""
        return os.path.exists(f"{self.path or _temporary(os.getpid())}/objects/{entry[1:65]}")

    def put(self, data: bytes) -> str:
        """Keep some bytes, and return their digest."""
        digest = blake3(data).hexdigest()
        with self._writing():
            _save(f"{self.folder('objects')}/{digest}", [data])
        return digest

    def get(self, digest: str) -> bytes:
        """What ``put`` kept. This writes nothing, not even a folder."""
        kept = f"{self.path or _temporary(os.getpid())}/objects/{digest}"
        with suppress(OSError):
            if blake3(data := b"".join(chunks(kept))).hexdigest() == digest:
                return data
        raise DoneGateError(f"{kept} is missing or damaged")

    def find(self, path: str, entry: str) -> Path:
        """The kept file with this entry's content, checked against its digest."""
        kept = self.folder("objects") / entry[1:65]
        if file_digest(kept) != entry[1:65]:
            raise DoneGateError(
                f"The original content of {path} is not in {kept.parent}: it was not kept "
                "(see context.keep), or the folder was damaged."
            )
        return kept

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            place = self.path or "the temporary folder"
            raise CannotKeep(f"Cannot keep original files in {place}: {error.strerror}") from error


def _save(target: str, content: Iterable[bytes]) -> None:
    """Write a file that is named by its digest, unless it is there or the content has another."""
    folder, _, digest = target.rpartition("/")
    if file_digest(target) == digest:
        return
    partial, hasher, is_whole = f"{folder}/.{os.getpid()}-{get_ident()}", blake3(), False
    try:
        with open(partial, "wb") as copy:
            for chunk in content:
                hasher.update(chunk)
                copy.write(chunk)
        is_whole = hasher.hexdigest() == digest
    finally:
        os.replace(partial, target) if is_whole else Path(partial).unlink(missing_ok=True)


def _content(path: str, entry: str) -> Iterator[bytes]:
    try:
        yield from [os.fsencode(os.readlink(path))] if entry[0] == "l" else chunks(path)
    except OSError:
        return  # the digest will not match, so nothing is kept


@cache
def _temporary(pid: int) -> Path:
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(temporary_folder())
