"""Where a remote workspace is, and how it is reached."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import attrs

from donegate._common.arguments import as_seconds
from donegate._common.errors import ContractError
from donegate._common.text import scrub
from donegate._exec.process import as_command, shown

_Function = Callable[[str], str | bytes | Awaitable[str | bytes]]


@attrs.frozen(init=False)
class Remote:
    """The folder ``path`` on another side, accepted wherever a workspace is.

    ``via`` is an argument list to which one shell line is appended, and which passes on standard
    input: ``["ssh", "box"]``, or ``["docker", "exec", "-i", "c1", "sh", "-c"]``. Or it is a
    function, sync or async, that runs a shell line over there and returns what it printed.

    ``name`` tells this side from others. Give one with a function that is made anew for each turn
    or process. ``timeout`` bounds each exchange beyond the time of its command, in seconds, and
    ``max_mb`` the files that are fetched, all together.
    """

    via: tuple[str, ...] | _Function = attrs.field(eq=False, repr=False)
    path: str
    name: str
    timeout: float = attrs.field(eq=False, repr=False)
    max_mb: int = attrs.field(eq=False, repr=False)
    is_lasting: bool = attrs.field(eq=False, repr=False)  # whether another process knows its name

    def __init__(
        self,
        via: Sequence[str | os.PathLike[str]] | _Function,
        path: str | os.PathLike[str],
        *,
        name: str | None = None,
        timeout: float = 120,
        max_mb: int = 1024,
    ) -> None:
        if isinstance(via, str) or not (callable(via) or isinstance(via, Sequence)):
            raise ContractError(
                f'Remote: via is a list such as ["ssh", "box"], or a function, not {via!r}'
            )
        folder = os.fspath(path) if isinstance(path, os.PathLike) else path
        if not isinstance(folder, str) or not folder.startswith("/") or "\0" in folder:
            raise ContractError(f"Remote: path must be absolute on the other side, not {path!r}")
        if not (folder := posixpath.normpath(folder).strip("/")):
            raise ContractError("Remote: path must be a project's folder, not the root")
        if name is not None and not (isinstance(name, str) and name.strip()):
            raise ContractError(f"Remote: name must be text, not {name!r}")
        if type(max_mb) is not int or max_mb < 1:
            raise ContractError(f"Remote: max_mb must be a whole number from 1 up, not {max_mb!r}")
        way: Any = via if callable(via) else as_command(via, "Remote")
        self.__attrs_init__(
            way,
            f"/{folder}",
            name or (_label(way) if callable(way) else shown(way)),
            as_seconds(timeout, "Remote: timeout"),
            max_mb,
            bool(name) or not callable(way),
        )

    def __str__(self) -> str:
        return scrub(f"{self.path} via {self.name}")

    def to_data(self) -> dict[str, Any]:
        """The arguments that make it again. A function has no place in them: ``via`` is None."""
        via = None if callable(self.via) else list(self.via)
        limits = {"timeout": self.timeout, "max_mb": self.max_mb}
        return {"via": via, "path": self.path, "name": self.name, **limits}


def _label(function: Any) -> str:
    # A bound method is a new object each time it is named, but its owner is not.
    owner = getattr(function, "__self__", function)
    return f"{getattr(function, '__name__', type(function).__name__)}@{os.getpid()}-{id(owner):x}"
