"""The workspace's files at the start and now, each read once for a claim."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from donegate._code.syntax.parsing import LARGEST_SOURCE
from donegate._files.tree import chunks

if TYPE_CHECKING:
    from donegate._gate.context import Context


class Texts:
    """Get it as ``context.once(Texts)``. A file that is not there is empty."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.old, self.new = set(context.files(original=True)), set(context.files())
        self.changed = set(context.changes.paths)
        self._then: dict[str, bytes] = {}
        self._now: dict[str, bytes] = {}

    def then(self, path: str) -> bytes:
        """Raises ``DoneGateError`` for a changed file that nobody kept."""
        if path not in self._then:
            content = self._context.original(path) if path in self.changed else self.now(path)
            self._then[path] = content or b""
        return self._then[path]

    def now(self, path: str) -> bytes:
        if path not in self._now:
            self._now[path] = read_now(self._context, path)
        return self._now[path]


def read_now(context: Context, path: str) -> bytes:
    """Cut off just past what a parser takes."""
    content = bytearray()
    with suppress(OSError):
        for chunk in chunks(context.workspace / path):
            content += chunk
            if len(content) > LARGEST_SOURCE:
                break
    return bytes(content)
