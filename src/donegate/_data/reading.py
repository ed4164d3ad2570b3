"""What the verifiers that read documents share."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any, ClassVar

import attrs

from donegate._common.arguments import as_flag
from donegate._data.faults import Fault
from donegate._gate.built_in import BuiltIn
from donegate._gate.context import Context
from donegate._gate.verdict import Refusal


def as_dayfirst(value: bool | None, what: str) -> bool | None:
    return None if value is None else as_flag(value, f"{what}: dayfirst")


class Reading(BuiltIn):
    """The base of a verifier that reads the answer, and perhaps files of the workspace."""

    __slots__ = ()

    read_only: ClassVar[bool] = True

    @property
    def settings(self) -> dict[str, Any]:
        """``reveal`` only words a refusal, so a run may be resumed with or without it."""
        return {k: v for k, v in super().settings.items() if k != "reveal" and k[0] != "_"}

    def verify(self, context: Context) -> Any:
        try:
            return self._worded(self._refusals(context))
        except Fault as fault:
            return self._worded([fault.refusal()])

    def _worded(self, refusals: Iterable[Refusal]) -> list[Refusal]:
        if not getattr(self, "reveal", False):
            return list(refusals)
        return [attrs.evolve(r, message=r.details.get("revealed", r.message)) for r in refusals]

    def _refusals(self, context: Context) -> Iterable[Refusal]:
        raise NotImplementedError

    def _files(self) -> Iterable[str | None]:
        raise NotImplementedError

    @property
    def needs_workspace(self) -> bool:
        return any(self._files())

    @property
    def watches(self) -> tuple[str, ...]:
        """So that a file counts even in a folder that git ignores."""
        return tuple("/" + re.sub(r"[\[*?]", r"\\\g<0>", file) for file in self._files() if file)
