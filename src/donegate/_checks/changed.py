"""Changed: these paths must change, and only those may."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import ClassVar

import attrs

from donegate._common.text import listing
from donegate._files.patterns import Patterns, as_patterns, select
from donegate._gate.built_in import BuiltIn
from donegate._gate.context import Context
from donegate._gate.verdict import Refusal


@attrs.frozen(init=False)
class Changed(BuiltIn):
    """Each pattern must match a file that was added, modified or deleted.

    ``only`` limits what else may change: more patterns, or ``True`` for nothing else.
    ``Changed()`` demands some change, anywhere.
    """

    needs_workspace: ClassVar[bool] = True
    read_only: ClassVar[bool] = True

    patterns: tuple[str, ...]
    only: tuple[str, ...] | bool
    name: str | None

    def __init__(
        self,
        *patterns: str | os.PathLike[str],
        only: Patterns | bool = False,
        name: str | None = None,
    ) -> None:
        limit = only if isinstance(only, bool) else as_patterns(only, "Changed: only") or True
        required = as_patterns(patterns if patterns or limit else "**", "Changed")
        self.__attrs_init__(required, limit, name)

    @property
    def watches(self) -> tuple[str, ...]:
        return self.patterns

    def verify(self, context: Context) -> Iterator[Refusal]:
        paths = context.changes.paths
        exceptions = tuple(pattern for pattern in self.patterns if pattern.startswith("!"))
        required = [pattern for pattern in self.patterns if pattern not in exceptions]
        if unchanged := [p for p in required if not select((p, *exceptions), paths)]:
            what = "Nothing" if unchanged == ["**"] else f"Nothing in {listing(unchanged)}"
            hint = "Make the change that the task asks for."
            message, details = f"{what} has changed.", {"patterns": unchanged}
            yield Refusal("not_changed", message, hint, details=details)
        if self.only:
            extra = () if self.only is True else self.only
            allowed = {*select(self.patterns, paths), *select(extra, paths)}
            if outside := [path for path in paths if path not in allowed]:
                scope = listing(self.patterns + extra, 10) or "nothing"
                message = f"Changed, but out of scope: {listing(outside, 10)}. In scope: {scope}."
                details = {"paths": outside}
                yield Refusal("out_of_scope", message, "Undo these changes.", details=details)
