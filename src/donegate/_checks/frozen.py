"""Frozen: these files stay as they were."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import ClassVar

import attrs

from donegate._common.arguments import as_flag
from donegate._common.errors import ContractError, DoneGateError
from donegate._common.text import listing
from donegate._files.patterns import as_patterns, select
from donegate._gate.built_in import BuiltIn
from donegate._gate.context import Context
from donegate._gate.diffs import shown_changes
from donegate._gate.verdict import Refusal

_MOST_DIFFS = 5
_LONGEST_DIFF = 1500  # characters, so that all of them fit in the feedback
_HINT = "Put these files back exactly as they were, and make the change elsewhere."


@attrs.frozen(init=False)
class Frozen(BuiltIn):
    """Files that match these gitignore patterns are not changed, deleted or swapped for links.

    With ``allow_new`` more such files may be added. Without it, a pattern that matches nothing
    at the start is a ``ContractError``, since a typo would protect nothing.
    """

    needs_workspace: ClassVar[bool] = True
    read_only: ClassVar[bool] = True

    patterns: tuple[str, ...]
    allow_new: bool
    name: str | None

    def __init__(
        self, *patterns: str | os.PathLike[str], allow_new: bool = False, name: str | None = None
    ) -> None:
        checked = as_patterns(patterns, "Frozen")
        if all(pattern.startswith("!") for pattern in checked):
            raise ContractError('Frozen needs at least one pattern, such as "tests/**"')
        self.__attrs_init__(checked, as_flag(allow_new, "Frozen: allow_new"), name)

    @property
    def protects(self) -> tuple[str, ...]:
        return self.patterns

    def begin(self, context: Context) -> None:
        files = context.files(*self.patterns)
        for pattern in self.patterns:
            if pattern.startswith("!") or select((pattern,), files):
                continue
            if not self.allow_new:
                raise ContractError(
                    f"Frozen({pattern!r}) matches no file in {context.workspace}. Patterns are "
                    "relative to the workspace; pass allow_new=True if such files may be created."
                )
            context.note(f"Frozen({pattern!r}) matched no file at the start, so it protects none.")
        context.keep(files)

    def verify(self, context: Context) -> Iterator[Refusal]:
        changes = context.changes
        modified = select(self.patterns, changes.modified)
        linked = [path for path in modified if _became_a_link(context, path)]
        edited = [path for path in modified if path not in linked]
        for path in edited[:_MOST_DIFFS]:
            diff = shown_changes(context, [path], limit=_LONGEST_DIFF)
            diff = diff.removeprefix(f"--- a/{path}\n+++ b/{path}\n")  # the message names it
            message = f"{path} is frozen and was changed:\n{diff}"
            details = {"paths": [path], "diff": diff}
            yield Refusal("frozen_modified", message, _HINT, details=details)
        added = [] if self.allow_new else select(self.patterns, changes.added)
        for code, paths, what, hint in (
            ("frozen_modified", edited[_MOST_DIFFS:], "changed too", _HINT),
            ("frozen_deleted", select(self.patterns, changes.deleted), "deleted", _HINT),
            ("frozen_linked", linked, "swapped for a link", _HINT),
            ("frozen_added", added, "added", "Remove these files: none may be added there."),
        ):
            if paths:
                message = f"Frozen, and {what}: {listing(paths, 10)}."
                yield Refusal(code, message, hint, details={"paths": paths})

    def restore(self, context: Context) -> list[str]:
        changes = context.changes
        added = () if self.allow_new else changes.added
        return select(self.patterns, changes.modified + changes.deleted + added)


def _became_a_link(context: Context, path: str) -> bool:
    link = context.workspace / path
    try:
        return link.is_symlink() and context.original(path) != os.fsencode(os.readlink(link))
    except DoneGateError:  # its original is not kept, as for a secret file
        return True
