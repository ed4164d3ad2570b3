"""The agent's file tools, which stay inside the workspace."""

from __future__ import annotations

import os
from pathlib import Path

from donegate._common.text import decode

LARGEST = 256 * 1024


class ToolError(Exception):
    """The agent asked for something that cannot be done. It reads the message."""


def inside(workspace: Path, path: str) -> str:
    """The workspace's own name for ``path``, with links and ``..`` resolved."""
    try:
        return Path(os.path.realpath(workspace / path)).relative_to(workspace.resolve()).as_posix()
    except (ValueError, OSError):
        raise ToolError(f"{path!r} is outside the workspace.") from None


def read(workspace: Path, path: str) -> str:
    """A file's text, or a folder's listing."""
    file = workspace / inside(workspace, path)
    try:
        if file.is_dir():
            return "\n".join(sorted(f"{p.name}/" if p.is_dir() else p.name for p in file.iterdir()))
        if not file.is_file():  # reading a pipe would wait for ever
            raise ToolError(f"There is no file {path}.")
        if file.stat().st_size > LARGEST:
            raise ToolError(f"{path} is too large to read: over {LARGEST // 1024} kB.")
        return decode(file.read_bytes())
    except OSError as error:
        raise ToolError(f"Cannot read {path}: {error.strerror}.") from error


def write(workspace: Path, path: str, content: str) -> str:
    """Replace a file, and give its name in the workspace."""
    name = inside(workspace, path)
    if ".git" in name.lower().split("/"):  # hooks and settings there run outside any sandbox
        raise ToolError("Files in .git cannot be written.")
    file = workspace / name
    try:
        if file.exists() and not file.is_file():
            raise ToolError(f"{path} is not a file.")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode(errors="replace"))
    except OSError as error:
        raise ToolError(f"Cannot write {path}: {error.strerror}.") from error
    return name
