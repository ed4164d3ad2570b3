"""The original contents of files, kept by digest so that nothing is copied twice.

A file with secrets, such as ``.env``, is never written here. It stays in this process's memory.
"""

from __future__ import annotations

import atexit
import math
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import get_ident

from blake3 import blake3

from donegate._common.errors import CannotVerify, DoneGateError, JournalError
from donegate._common.secrets import is_secret_file
from donegate._files import git
from donegate._files.temporary import temporary_folder
from donegate._files.tree import chunks, file_digest, has_content

_LARGEST_SECRET = 32 << 20  # bytes; keys and settings are far smaller
_secrets: dict[str, bytes] = {}  # by digest


class CannotKeep(JournalError):
    """The store cannot be written. No verifier is to blame, so this is not its baseline's fault."""


class Store:
    """A private folder. Without a path it is this process's own, and goes when that ends."""

    def __init__(self, folder: Path | None = None) -> None:
        self.path = folder
        self.checkout: Path | None = None  # where git may have a secret file that was committed
        self.holds_secrets: Callable[[str], bool] = is_secret_file  # a workspace knows of more

    def folder(self, name: str) -> Path:
        base = self.path or _temporary(os.getpid())
        base.mkdir(mode=0o700, parents=True, exist_ok=True)
        (base / name).mkdir(exist_ok=True)
        return base / name

    def keep(
        self, root: Path, entries: Iterable[tuple[str, str]], largest: float = math.inf
    ) -> None:
        """Keep each file that still has its entry's content, and at most ``largest`` bytes.

        A damaged copy is made anew.
        """
        with self._writing():
            objects = self.folder("objects")
            for path, entry in entries:
                if entry[0] in "fx" and self.holds_secrets(path):
                    content = _content(f"{root}/{path}", entry, min(largest, _LARGEST_SECRET))
                    _hold(b"".join(content), entry[1:65])
                elif has_content(entry):
                    _save(f"{objects}/{entry[1:65]}", _content(f"{root}/{path}", entry, largest))

    def has(self, entry: str) -> bool:
        """Whether something is kept for an entry. It is checked only when it is read."""
        return os.path.exists(self._object(entry[1:65]))

    def put(self, data: bytes) -> str:
        """Keep some bytes, and return their digest."""
        digest = blake3(data).hexdigest()
        with self._writing():
            _save(f"{self.folder('objects')}/{digest}", [data])
        return digest

    def get(self, digest: str) -> bytes:
        """What ``put`` kept. This writes nothing, not even a folder."""
        kept = self._object(digest)
        with suppress(OSError):
            if blake3(data := b"".join(chunks(kept))).hexdigest() == digest:
                return data
        raise DoneGateError(f"{kept} is missing or damaged")

    def content(self, path: str, entry: str) -> Iterable[bytes]:
        """The kept content of a file, checked against its digest. Raises if there is none."""
        digest = entry[1:65]
        if file_digest(kept := self._object(digest)) == digest:
            return chunks(kept)
        if digest not in _secrets and not self.holds_secrets(path):
            raise DoneGateError(
                f"The original content of {path} is not in {os.path.dirname(kept)}: it was not "
                "kept (see context.keep), or the folder was damaged."
            )
        if digest not in _secrets and self.checkout:
            for version in git.recent_contents(self.checkout, [path]):
                _hold(version, digest)
        if digest not in _secrets:
            raise CannotVerify(
                "secret_not_kept",
                f"{path} has changed, and the gate cannot read or put back what it held: files "
                "with secrets are not stored.",
                "Put the file back as it was, or tell the operator why it had to change.",
            )
        return [_secrets[digest]]

    def _object(self, digest: str) -> str:
        return f"{self.path or _temporary(os.getpid())}/objects/{digest}"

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
    partial, hasher = Path(folder, f".{os.getpid()}-{get_ident()}"), blake3()
    try:
        with partial.open("wb") as copy:
            for chunk in content:
                hasher.update(chunk)
                copy.write(chunk)
        if hasher.hexdigest() == digest:
            partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _hold(data: bytes, digest: str) -> None:
    if blake3(data).hexdigest() == digest:
        _secrets[digest] = data


def _content(path: str, entry: str, largest: float) -> Iterator[bytes]:
    """Nothing of a file that is too large or cannot be read: its digest will then not match."""
    with suppress(OSError):
        if entry[0] == "l":
            yield os.fsencode(os.readlink(path))
        elif os.path.getsize(path) <= largest:
            yield from chunks(path)


@cache
def _temporary(pid: int) -> Path:
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(temporary_folder())
