"""Where run state lives, and how its small files are read and written.

A hook that finds nothing changed loads this module, so it imports nothing slow.
"""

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

from donegate._model.errors import DoneGateError

CONFIG = "donegate.toml"
FORMAT = 1


def home() -> Path:
    if chosen := os.environ.get("DONEGATE_STATE_DIR"):
        return Path(chosen).expanduser().resolve()
    base = os.environ.get("XDG_STATE_HOME", "")
    return (
        Path(base if os.path.isabs(base) else Path.home() / ".local/state") / "donegate"
    ).resolve()


def folder_of(root: Path) -> Path:
    """The folder that holds one project's runs."""
    return home() / f"{root.name[:40].lstrip('.')}-{short_digest(str(root))}"


def short_digest(text: str) -> str:
    return blake3(text.encode(errors="backslashreplace")).hexdigest()[:16]


def read(path: Path) -> dict[str, Any] | None:
    """A state file's fields, or None if there is no such file."""
    try:
        fields: dict[str, Any] = json.loads(path.read_bytes())
        is_newer = fields.pop("version") > FORMAT
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise damaged(path) from None
    if is_newer:
        raise DoneGateError(f"{path} was written by a newer donegate. Upgrade donegate.")
    return fields


def lock(
    folder: Path, name: str = "lock", deadline: float = math.inf
) -> AbstractContextManager[object]:
    """``deadline`` is by ``time.monotonic``."""
    from filelock import FileLock

    with _writing(folder):
        (folder / name).touch()
    return FileLock(folder / name, timeout=max(deadline - time.monotonic(), 0))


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


def damaged(path: Path) -> DoneGateError:
    return DoneGateError(f"The run state in {path} is damaged. Delete that file to start afresh.")


def write(path: Path, fields: dict[str, Any]) -> None:
    with _writing(path.parent):
        replace(path, json.dumps({"version": FORMAT} | fields).encode())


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
