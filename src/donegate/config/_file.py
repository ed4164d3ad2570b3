"""Finding and reading a ``donegate.toml``."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

from donegate._common.text import decode
from donegate._files.tree import chunks
from donegate._gate.contract import Contract, StepContract
from donegate._gate.workflow import Workflow
from donegate._remote.address import Remote
from donegate.config._build import Builder
from donegate.config._imports import Reader, on_disk
from donegate.config._place import ConfigError, Place, unknown
from donegate.config._values import structured

NAME = "donegate.toml"
FORMAT = 1
_COMMON = ("version", "remote")
_SHAPES = ("verifiers", "steps", "workflow")
_Path = str | os.PathLike[str]


@attrs.frozen(kw_only=True)
class Config:
    """A file's ``contract``, and its ``root``: the folder that the contract is about.

    ``sources`` holds the project's modules that the file names, by path.
    """

    contract: Contract
    root: Path
    text: str = attrs.field(repr=False)
    sources: Mapping[str, str] = attrs.field(repr=False, hash=False)
    path: Path
    remote: Remote | None = None

    @property
    def workspace(self) -> Path | Remote:
        """What a run begins with: the ``[remote]`` workspace if the file names one, or ``root``."""
        return self.remote or self.root


def find(start: _Path = ".") -> Path:
    """The nearest ``donegate.toml``, in ``start`` or above it. Raises ``ConfigError``."""
    folder = Path(start).expanduser().resolve()
    for parent in (folder, *folder.parents):
        if os.path.lexists(parent / NAME):
            return parent / NAME
    raise ConfigError(f"There is no {NAME} in {folder} or above it. `donegate init` writes one.")


def load(path: _Path = ".") -> Config:
    """Read a config file, or the nearest one to a folder. Raises ``ConfigError``.

    This imports the modules that the file names, so load only files that you trust.
    """
    given = Path(path).expanduser()
    file = find(given) if given.is_dir() else given.parent.resolve() / given.name
    try:
        text = decode(b"".join(chunks(file)))
    except OSError as error:
        raise ConfigError(f"Cannot read {file}: {error.strerror or error}") from error
    return parse(text, file, on_disk(file.parent))


def loads(text: str, *, root: _Path = ".") -> Config:
    """``load``, for the text of a file that would lie in ``root``."""
    folder = Path(root).expanduser().resolve()
    return parse(decode(text.encode()), folder / NAME, on_disk(folder))


def parse(text: str, file: Path, read: Reader, label: str = "") -> Config:
    """``read`` gives the project's modules. ``label`` stands for the file in errors."""
    place = Place(label or str(file), text)
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise place.error(f"not valid TOML: {error}{_culprit(text, str(error))}") from error
    version = structured(table.get("version", FORMAT), int, place / "version")
    if version != FORMAT:
        advice = "Upgrade donegate." if version > FORMAT else f"Write version = {FORMAT}."
        raise (place / "version").error(
            f"this donegate reads format version {FORMAT}, not {version}. {advice}"
        )
    builder = Builder(file.parent, read)
    return Config(
        contract=_contract(table, builder, place),
        root=file.parent,
        path=file,
        text=text,
        sources=builder.importer.sources,
        remote=_remote(table["remote"], builder, place / "remote") if "remote" in table else None,
    )


def _remote(table: Any, builder: Builder, place: Place) -> Any:
    if not (isinstance(table, dict) and {"via", "path"} <= table.keys()):
        raise place.error('expected a table with via and path, such as via = ["ssh", "box"]')
    return builder.call(Remote, table, place)


def _culprit(text: str, message: str) -> str:
    """The character that tomllib stopped at, if the eye would pass over it."""
    found = re.search(r"at line (\d+), column (\d+)", message)
    if not found:
        return ""
    line = text.split("\n")[int(found[1]) - 1]
    character = line[int(found[2]) - 1 :][:1]
    if not character.isascii():
        return f". The character there is {character!r} (U+{ord(character):04X})."
    if "\\" in line and re.search(r"hex value|Unescaped '\\'", message):
        return ". Write text with backslashes in 'single quotes'."
    return ""


def _contract(table: dict[str, Any], builder: Builder, place: Place) -> Contract:
    shapes = [shape for shape in _SHAPES if shape in table]
    if len(shapes) > 1:
        raise (place / shapes[1]).error(f"a file has {shapes[0]} or {shapes[1]}, not both")
    if shapes == ["workflow"]:
        for key in table.keys() - {"workflow", *_COMMON}:
            message = unknown("key", key, ["workflow", *_COMMON])
            raise (place / key).error(f"{message} A workflow's settings go under [workflow].")
        return builder.workflow(table["workflow"], place / "workflow")
    if not table.keys() - set(_COMMON):
        raise place.error("there are no [[verifiers]], [[steps]] or [workflow]: nothing is checked")
    if shapes and not isinstance(table[shapes[0]], list):
        raise (place / shapes[0]).error(f"expected a list: start each with [[{shapes[0]}]]")
    make = Workflow if shapes == ["steps"] else StepContract
    others = tuple(shape for shape in _SHAPES[1:] if not shapes)
    contract: Contract = builder.call(make, table, place, also=_COMMON + others)
    return contract
