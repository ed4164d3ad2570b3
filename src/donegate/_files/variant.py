"""A variant: the workspace with some files replaced."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import attrs

from donegate._common.errors import ContractError

if TYPE_CHECKING:
    from donegate._files.scratch import Scratch


def _contents(given: Mapping[str, str | bytes]) -> dict[str, bytes]:
    if not (isinstance(given, Mapping) and all(isinstance(c, str | bytes) for c in given.values())):
        raise ContractError("Variant: write maps each path to its text or bytes")
    return {
        path: content.encode(errors="surrogateescape") if isinstance(content, str) else content
        for path, content in given.items()
    }


def _paths(given: Iterable[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(sorted(set(given)))


@attrs.frozen(kw_only=True)
class Variant:
    """The workspace with some files replaced. ``Variant()`` is an unaltered copy.

    ``revert`` puts paths back as they were at the baseline, which needs them kept, and ``delete``
    removes them. ``write`` comes last, and those of its paths in ``executable`` become programs.
    """

    write: dict[str, bytes] = attrs.field(factory=dict, converter=_contents, repr=False)
    revert: tuple[str, ...] = attrs.field(default=(), converter=_paths)
    delete: tuple[str, ...] = attrs.field(default=(), converter=_paths)
    executable: tuple[str, ...] = attrs.field(default=(), converter=_paths)

    @property
    def paths(self) -> set[str]:
        return {*self.write, *self.revert, *self.delete}

    def __or__(self, other: Variant) -> Variant:
        """Both variants' changes. Where they name the same path, ``other`` wins."""
        taken = other.paths
        return Variant(
            write={p: content for p, content in self.write.items() if p not in taken} | other.write,
            revert={*self.revert}.difference(taken).union(other.revert),
            delete={*self.delete}.difference(taken).union(other.delete),
            executable={*self.executable}.difference(taken).union(other.executable),
        )

    def apply(self, scratch: Scratch) -> None:
        for path in self.revert:
            scratch.revert(path)
        for path in self.delete:
            scratch.delete(path)
        for path, content in self.write.items():
            scratch.write(path, content)
        for path in self.executable:
            (scratch.root / path).chmod(0o755)
