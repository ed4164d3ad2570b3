"""The workspace's files at the start and now, each read once for a claim."""

from __future__ import annotations

from contextlib import suppress
from functools import cache, partial

from donegate._code.syntax.parsing import LARGEST_SOURCE
from donegate._common.errors import CannotVerify
from donegate._common.secrets import is_secret_file, may_be_settings
from donegate._files.tree import chunks
from donegate._gate.context import Context


class Texts:
    """Get it as ``context.once(Texts)``. A file that is not there is empty.

    ``then`` raises ``DoneGateError`` for a changed file that nobody kept. One with secrets cannot
    be kept, and reads as it does now.
    """

    def __init__(self, context: Context) -> None:
        self.old, self.new = set(context.files(original=True)), set(context.files())
        self.changed = set(context.changes.paths)
        self.now, self._original = cache(partial(read_now, context)), cache(context.original)

    def then(self, path: str) -> bytes:
        if path in self.changed:
            with suppress(CannotVerify):
                return self._original(path) or b""
        return self.now(path)


def is_secret(context: Context, path: str) -> bool:
    """A secret file, or one of settings that git ignores."""
    return is_secret_file(path) or (may_be_settings(path) and context.may_hold_secrets(path))


def read_now(context: Context, path: str) -> bytes:
    """Cut off just past what a parser takes."""
    content = bytearray()
    with suppress(OSError):
        for chunk in chunks(context.workspace / path):
            content += chunk
            if len(content) > LARGEST_SOURCE:
                break
    return bytes(content)
