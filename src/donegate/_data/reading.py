"""What the verifiers that read documents share."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any, ClassVar

import attrs

from donegate._common.arguments import as_flag, as_texts
from donegate._common.errors import ContractError
from donegate._data.amounts import as_decimal, as_mark
from donegate._data.documents import Documents
from donegate._data.faults import Fault
from donegate._data.paths import Location, as_file, as_path
from donegate._files.patterns import literal
from donegate._gate.built_in import BuiltIn
from donegate._gate.context import Context
from donegate._gate.verdict import Refusal


def checked_by(check: Callable[[Any, str], object]) -> Callable[[Any, Any, Any], None]:
    """An attrs validator, whose error names the verifier and the option."""

    def validate(verifier: Any, field: Any, value: Any) -> None:
        if value is not None or field.default is not None:
            check(value, f"{type(verifier).__name__}: {field.name}")

    return validate


def as_names(names: str | Iterable[str]) -> tuple[str, ...]:
    return as_texts(names, "A list of fields or paths")


def as_several(given: Iterable[str | Iterable[str]], what: str, noun: str) -> tuple[str, ...]:
    """The texts of a ``*paths`` parameter, any of which may be a list."""
    if not (texts := tuple(text for one in given for text in as_texts(one, what))):
        raise ContractError(f"{what} needs at least one {noun}")
    return texts


NO_TOLERANCE: Any = 0  # as a user would write it, which is what a signature shows


def as_tolerance(tolerance: Decimal | float | str) -> Decimal:
    return as_decimal(tolerance, "tolerance")


def as_workspace_file(file: str | os.PathLike[str] | None) -> str | None:
    return None if file is None else as_file(file, "file")


FLAG, MARK, PATH = checked_by(as_flag), checked_by(as_mark), checked_by(as_path)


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

    def _locations(self) -> Iterable[Location | None]:
        """Every path that it follows."""
        return ()

    def _documents(
        self, context: Context, names: Iterable[str] | None = None, *, strict: bool = False
    ) -> Documents:
        """``names`` are the fields that will be read: by default, those in its paths."""
        if names is None:
            names = (name for place in filter(None, self._locations()) for name in place.names)
        file, decimal, dayfirst = (getattr(self, n, None) for n in ("file", "decimal", "dayfirst"))
        return Documents(context, file, decimal, dayfirst, names=list(names), strict=strict)

    def _files(self) -> list[str]:
        named = (place.file for place in filter(None, self._locations()))
        return [file for file in (getattr(self, "file", None), *named) if file]

    @property
    def needs_workspace(self) -> bool:
        return bool(self._files())

    @property
    def watches(self) -> tuple[str, ...]:
        """So that a file counts even in a folder that git ignores."""
        return tuple(map(literal, self._files()))
