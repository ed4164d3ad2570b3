"""Temporary folders that do not outlive this process, however it ends."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from donegate._common.errors import CannotVerify

# A killed process runs no clean-up, but its pipes close, and a shell waits for that. It tries
# twice, since a command that is being ended at the same moment may still write.
_REMOVER = """
remove() { rm -rf "$1" || { chmod -R u+rwx "$1"; rm -rf "$1"; }; }
exec 3<&0; trap '' HUP INT TERM
{ read _ <&3; remove "$1" || { sleep 1; remove "$1"; }; } &
"""


@contextmanager
def needing_room() -> Iterator[None]:
    """Around the gate's own writes to the temporary folder."""
    try:
        yield
    except OSError as error:
        import tempfile

        raise CannotVerify(
            "no_room",
            f"Cannot write to the temporary folder {tempfile.tempdir or ''}: "
            f"{error.strerror or error}.",
            "The operator must make room there, or set TMPDIR to another folder.",
        ) from error


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """A new private folder. Raises ``CannotVerify`` if there is no room for one."""
    import shutil
    import subprocess
    import tempfile

    with needing_room():
        folder = Path(tempfile.mkdtemp(prefix="donegate-")).resolve()
    owner, remover = os.getpid(), None
    try:
        with suppress(OSError):  # no POSIX shell
            remover = subprocess.Popen(
                ["/bin/sh", "-c", _REMOVER, "donegate", folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env={"PATH": os.defpath + os.pathsep + os.environ.get("PATH", "")},
                start_new_session=True,
            )
            remover.wait()  # for the shell that left the waiting one behind
        yield folder
    finally:
        if os.getpid() == owner:  # not in a forked child
            if remover:
                remover.communicate(b"\n")
            shutil.rmtree(folder, ignore_errors=True)
