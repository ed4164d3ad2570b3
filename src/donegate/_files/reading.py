"""Reading files that the tests or the agent wrote: bounded, and never waiting on a FIFO."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from donegate._files.tree import chunks


def read_text(root: Path, path: str, *, limit: int = 1 << 20) -> str | None:
    """The text of a small file inside ``root``, or None."""
    try:
        if path.startswith(("/", "../")) or (root / path).stat().st_size > limit:
            return None
        return b"".join(chunks(root / path)).decode("utf-8-sig", "surrogateescape")
    except (OSError, ValueError):
        return None


def lines_of(path: Path, longest: int) -> Iterator[str]:
    """A file's lines, each cut to ``longest`` bytes. One that cannot be read has none."""
    line = bytearray()
    with suppress(OSError):
        for chunk in chunks(path):
            *whole, rest = chunk.split(b"\n")
            for end in whole:
                yield (line + end)[:longest].decode(errors="replace")
                line.clear()
            line += rest[: longest - len(line)]
    if line:
        yield line.decode(errors="replace")
