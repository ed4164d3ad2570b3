"""The agent's changes as a diff for a person or a model to read: bounded, and with no secret."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from donegate._common.errors import DoneGateError
from donegate._common.secrets import mask_literals
from donegate._common.text import clip, listing, scrub
from donegate._files.workspace import CODE

if TYPE_CHECKING:
    from donegate._gate.context import Context

_LARGEST_FILE = 256 << 10  # bytes; comparing lines takes time that grows with their square
_SETTINGS = (".sh", ".bash", ".toml", ".ini", ".cfg")  # code in which a value needs no quotes


def shown_changes(context: Context, paths: Iterable[str] | None = None, *, limit: int) -> str:
    """The diffs of these paths, or of all changed ones with code first, in ``limit`` characters."""
    if paths is None:
        paths = sorted(context.changes.paths, key=lambda path: not path.endswith(CODE))
    left, parts, room = list(paths), list[str](), limit
    while left and room > 0:
        parts.append(clip(_shown(context, left.pop(0)), max(room, 200)))
        room -= len(parts[-1]) + 1
    if left:
        parts.append(f"Also changed: {listing(left, 20)}.")
    return "\n".join(parts)


def _shown(context: Context, path: str) -> str:
    file = context.workspace / path
    if context.may_hold_secrets(path):
        return f"{path} changed. It may hold secrets, so it is not shown."
    try:
        if file.is_symlink():
            return f"{path} changed, or the file that it links to did."
        if file.exists() and file.stat().st_size > _LARGEST_FILE:
            return f"{path} changed. It is too large to show."
        diff = context.diff(path)
    except (OSError, UnicodeError, DoneGateError):
        return f"{path} changed. One of its versions cannot be read."
    if "\0" in diff:
        return f"{path} changed. It is binary, so it is not shown."
    if not diff:
        return f"{path} changed, but only in its line endings, encoding or executable bit."
    is_code = path.endswith(CODE) and not path.endswith(_SETTINGS)
    return mask_literals(scrub(diff), bare=not is_code)
