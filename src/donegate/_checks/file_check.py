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
        texts = (
            as_texts(contains, "contains"),
            as_texts(lacks, "lacks"),
            as_texts(matches, "matches"),
        )
        if any(texts) and not exists:
            raise ContractError(f"FileCheck({path!r}): a file that must be absent has no text")
        for pattern in texts[2]:
            try:
                re.compile(pattern)
            except re.error as error:
                raise ContractError(f"FileCheck: matches={pattern!r}: {error}") from error
        self.__attrs_init__(given.as_posix(), as_flag(exists, "FileCheck: exists"), *texts, name)

    @property
    def watches(self) -> tuple[str, ...]:
        return ("/" + self.path.replace("[", r"\["),)

    def verify(self, context: Context) -> Iterator[Refusal]:
        file, details = context.workspace / self.path, {"path": self.path}
        if not self.exists:
            if _may_exist(file):
                yield Refusal(
                    "file_present", f"{self.path} must not exist.", "Remove it.", details=details
                )
        elif not os.path.exists(file):
            yield Refusal(
                "file_missing", f"{self.path} does not exist.", "Create it.", details=details
            )
        elif not file.resolve().is_relative_to(context.workspace):
            message = f"{self.path} is a link that leads out of the workspace."
            yield Refusal("file_missing", message, "Put the file itself there.", details=details)
        elif self.contains or self.lacks or self.matches or not (file.is_file() or file.is_dir()):
            yield from self._read(file)

    def _read(self, file: Path) -> Iterator[Refusal]:
        details = {"path": self.path}
        if not file.is_file():
            yield Refusal(
                "file_missing", f"{self.path} is not a file.", "Make it one.", details=details
            )
            return
        try:
            if file.stat().st_size > _LARGEST:
                raise OSError(f"it is larger than {_LARGEST >> 20} MiB")
            text = decode(b"".join(chunks(file)))
        except (OSError, UnicodeError) as error:
            message = f"{self.path} cannot be read: {error}"
            yield Refusal(
                "file_unreadable",
                message,
                "Tell the operator.",
                kind=Kind.UNVERIFIED,
                details=details,
            )
            return
        faults = [
            f"lacks {clip(t, 200)!r}" for t in self.contains if decode(t.encode()) not in text
        ]
        faults += [f"contains {clip(t, 200)!r}" for t in self.lacks if decode(t.encode()) in text]
        faults += [
            f"has no match for /{p}/" for p in self.matches if not re.search(p, text, re.MULTILINE)
        ]
        if faults:
            message = f"{self.path} {' and '.join(faults)}."
            yield Refusal("file_content", message, "Edit the file accordingly.", details=details)


def _may_exist(file: Path) -> bool:
    """A folder that cannot be searched is no proof that the file is gone."""
    try:
        file.lstat()
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
