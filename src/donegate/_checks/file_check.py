"""FileCheck: a file exists, is absent, or has certain text."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath
from typing import ClassVar

import attrs

from donegate._common.arguments import as_flag, as_texts
from donegate._common.errors import ContractError
from donegate._common.text import clip, decode
from donegate._files.patterns import literal
from donegate._files.tree import chunks
from donegate._gate.built_in import BuiltIn
from donegate._gate.context import Context
from donegate._gate.verdict import Kind, Refusal

_LARGEST = 64 << 20


@attrs.frozen(init=False)
class FileCheck(BuiltIn):
    """A path exists, or with ``exists=False`` does not.

    The file has each text in ``contains``, none in ``lacks``, and a match for each regular
    expression in ``matches``. Its encoding and line endings make no difference.
    """

    needs_workspace: ClassVar[bool] = True
    read_only: ClassVar[bool] = True

    path: str
    exists: bool
    contains: tuple[str, ...]
    lacks: tuple[str, ...]
    matches: tuple[str, ...]
    name: str | None

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        exists: bool = True,
        contains: str | Iterable[str] = (),
        lacks: str | Iterable[str] = (),
        matches: str | Iterable[str] = (),
        name: str | None = None,
    ) -> None:
        given = PurePath(path) if isinstance(path, str | os.PathLike) else PurePath()
        if not given.parts or given.is_absolute() or ".." in given.parts:
            raise ContractError(f"FileCheck: {path!r} is not a relative path inside the workspace")
        if "*" in str(given):
            raise ContractError(f"FileCheck takes one path, not a pattern such as {path!r}")
        contains, lacks = as_texts(contains, "contains"), as_texts(lacks, "lacks")
        matches = as_texts(matches, "matches")
        if not as_flag(exists, "FileCheck: exists") and (contains or lacks or matches):
            raise ContractError(f"FileCheck({path!r}): a file that must be absent has no text")
        for pattern in matches:
            try:
                re.compile(pattern)
            except re.error as error:
                raise ContractError(f"FileCheck: matches={pattern!r}: {error}") from error
        self.__attrs_init__(given.as_posix(), exists, contains, lacks, matches, name)

    @property
    def watches(self) -> tuple[str, ...]:
        return (literal(self.path),)

    def verify(self, context: Context) -> Iterator[Refusal]:
        file = context.workspace / self.path
        has_texts = self.contains or self.lacks or self.matches
        if not self.exists:
            if _may_exist(file):
                yield self._refusal("file_present", "must not exist.", "Remove it.")
        elif not os.path.exists(file):
            yield self._refusal("file_missing", "does not exist.", "Create it.")
        elif not file.resolve().is_relative_to(context.workspace):
            fault = "is a link that leads out of the workspace."
            yield self._refusal("file_missing", fault, "Put the file itself there.")
        elif not file.is_file():
            if has_texts or not file.is_dir():
                yield self._refusal("file_missing", "is not a file.", "Make it one.")
        elif has_texts:
            yield from self._read(file)

    def _read(self, file: Path) -> Iterator[Refusal]:
        try:
            if file.stat().st_size > _LARGEST:
                raise OSError(f"it is larger than {_LARGEST >> 20} MiB")
            text = decode(b"".join(chunks(file)))
        except (OSError, UnicodeError) as error:
            fault = f"cannot be read: {error}"
            yield self._refusal("file_unreadable", fault, "Tell the operator.", Kind.UNVERIFIED)
            return
        absent = [each for each in self.contains if decode(each.encode()) not in text]
        present = [each for each in self.lacks if decode(each.encode()) in text]
        unmatched = [each for each in self.matches if not re.search(each, text, re.MULTILINE)]
        faults = [f"lacks {clip(each, 200)!r}" for each in absent]
        faults += [f"contains {clip(each, 200)!r}" for each in present]
        faults += [f"has no match for /{each}/" for each in unmatched]
        if faults:
            fault = f"{' and '.join(faults)}."
            yield self._refusal("file_content", fault, "Edit the file accordingly.")

    def _refusal(self, code: str, fault: str, hint: str, kind: Kind = Kind.FIXABLE) -> Refusal:
        return Refusal(code, f"{self.path} {fault}", hint, kind=kind, details={"path": self.path})


def _may_exist(file: Path) -> bool:
    """A folder that cannot be searched is no proof that the file is gone."""
    try:
        file.lstat()
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
