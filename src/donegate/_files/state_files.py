"""Small JSON files of run state, and locks on the folder that holds them."""

from __future__ import annotations

import json
import math
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from blake3 import blake3

from donegate._common.errors import DoneGateError

_FORMAT = 1


def short_digest(text: str) -> str:
    return blake3(text.encode(errors="backslashreplace")).hexdigest()[:16]


def read(path: Path) -> dict[str, Any] | None:
    """A state file's fields, or None if there is no such file."""
    try:
        fields: dict[str, Any] = json.loads(path.read_bytes())
        is_newer = fields.pop("version") > _FORMAT
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise DoneGateError(
            f"The run state in {path} is damaged. Delete that file to start afresh."
        ) from None
    if is_newer:
        raise DoneGateError(f"{path} was written by a newer donegate. Upgrade donegate.")
    return fields


def write(path: Path, fields: dict[str, Any]) -> None:
    with _writing(path.parent):
        replace(path, json.dumps({"version": _FORMAT} | fields).encode())


def lock(
    folder: Path, name: str = "lock", deadline: float = math.inf
) -> AbstractContextManager[object]:
    """``deadline`` is by ``time.monotonic``."""
    from filelock import FileLock  # slow to import, and a hook that finds no change needs no lock

    with _writing(folder):
        (folder / name).touch()
    return FileLock(folder / name, timeout=max(deadline - time.monotonic(), 0))


def is_locked(folder: Path, name: str) -> bool:
    try:
        with lock(folder, name, deadline=0):
            return False
    except TimeoutError:
        return True


def replace(path: Path, content: bytes) -> None:
    """Write a file so that a crash leaves the old content or the new. Keeps links and modes."""
    path = path.resolve()
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.touch(path.stat().st_mode & 0o777 if path.exists() else 0o666)
        partial.write_bytes(content)
        if path.exists():
            partial.chmod(path.stat().st_mode & 0o777)
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise DoneGateError(
            f"Cannot keep run state in {folder}: {error.strerror}. "
            "Set DONEGATE_STATE_DIR to a folder that can be written, outside the workspace."
        ) from error
