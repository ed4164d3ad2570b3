"""Temporary folders that do not outlive this process, however it ends."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from donegate._common import system
from donegate._common.errors import CannotVerify


@contextmanager
def needing_room() -> Iterator[None]:
    """Around the gate's own writes to the temporary folder."""
    try:
        yield
    except OSError as error:
        raise CannotVerify(
            "no_room",
            f"Cannot write to the temporary folder {tempfile.tempdir or ''}: "
            f"{error.strerror or error}.",
            "The operator must make room there, or set TMPDIR to another folder.",
        ) from error


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """A new private folder. Raises ``CannotVerify`` if there is no room for one."""
    with needing_room():
        folder = Path(tempfile.mkdtemp(prefix="donegate-")).resolve()
    owner, remover = os.getpid(), None
    try:
        with suppress(OSError):  # there is no shell
            remover = system.remover_of(folder)
        yield folder
    finally:
        if os.getpid() == owner:  # not in a forked child
            if remover:
                remover.communicate(b"\n")
            shutil.rmtree(folder, ignore_errors=True)
