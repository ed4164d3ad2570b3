"""Paths such as ``lines[*].amount``: reading one, and following it through a document."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import PurePath
from typing import Any, NamedTuple, TypeAlias

from donegate._common.errors import ContractError
from donegate._common.text import listing
from donegate._data.faults import shown
from donegate._data.tables import Row, Table
from donegate._data.values import MISSING, field, fields_of, is_list

Step: TypeAlias = str | int | slice
EVERY = slice(None)

_FILE = r"(?i)(?!\$)([^:\[]+\.(?:jsonl?|ndjson|toml|[ct]sv|txt|xls[xm]?|ods))"
_STEP = re.compile(
    r"""\[(?:(?P<every>\*)|(?P<index>-?\d+)|(?P<start>-?\d+)?:(?P<stop>-?\d+)?"""
    r"""|(?P<quote>["'])(?P<quoted>.+?)(?P=quote))\]|\.(?P<name>[^.\[\]*]+)"""
)


class Location(NamedTuple):
    """A parsed path. Its ``root`` is ``$``, ``inputs``, a file, or empty for "here"."""

    root: str
    steps: tuple[Step, ...]

    @property
    def file(self) -> str | None:
        return None if self.root in ("", "$", "inputs") else self.root

    @property
    def names(self) -> list[str]:
        return [step for step in self.steps if isinstance(step, str)]

    @property
    def rows(self) -> Location | None:
        """The path up to its last wildcard; None if it has none."""
        ends = [n for n, step in enumerate(self.steps, 1) if isinstance(step, slice)]
        return Location(self.root, self.steps[: ends[-1]]) if ends else None


class Found(NamedTuple):
    """A value, the way to it, and the record that holds it.

    Where the way ends early the value is ``MISSING``, and ``problem`` says what is there instead.
    """

    trail: tuple[str | int, ...]
    value: Any
    parent: Mapping[Any, Any] | None = None
    problem: str = ""

    @property
    def absence(self) -> str:
        if type(self.parent) is Row and not self.problem:
            return f"is missing: the columns are {listing(self.parent, 12)}"
        return self.problem or "is missing"


@lru_cache(maxsize=1024)
def locate(text: str, *, whole_file: bool = False) -> Location:
    """Parse a path. With ``whole_file``, a file's name needs no colon after it."""
    root, rest = "", text.strip()
    if named := re.match(_FILE + ("(?::|$)" if whole_file else ":"), rest):
        root, rest = as_file(named[1], repr(text)), rest[named.end() :]
    elif named := re.match(r"(\$|inputs)(?:\.(?=.)|(?=\[)|$)", rest):
        root, rest = named[1], rest[named.end() :]
    rest = rest if rest[:1] in ("", "[") else "." + rest
    steps: list[Step] = []
    while rest or not (root or steps):
        step = _STEP.match(rest)
        if not step:
            raise ContractError(
                f"{text!r} is not a path. Write it like total, lines[*].amount, "
                'lines[0]["Unit no."], inputs.total or ledger.csv:amount'
            )
        if step["name"] or step["quoted"]:
            steps.append(step["quoted"] or step["name"].strip())
        elif step["index"]:
            steps.append(int(step["index"]))
        else:
            steps.append(slice(*(int(n) if n else None for n in (step["start"], step["stop"]))))
        rest = rest[step.end() :]
    return Location(root, tuple(steps))


def as_path(text: str, what: str, *, whole_file: bool = False) -> str:
    if not isinstance(text, str):
        raise ContractError(f"{what} must be a path such as 'lines[*].amount', not {shown(text)}")
    try:
        locate(text, whole_file=whole_file)
    except ContractError as error:
        raise ContractError(f"{what}: {error}") from None
    return text


def as_file(path: str | os.PathLike[str], what: str) -> str:
    given = PurePath(path) if isinstance(path, str | os.PathLike) else PurePath()
    if not given.parts or given.is_absolute() or ".." in given.parts:
        raise ContractError(f"{what}: {path!r} is not a relative path inside the workspace")
    return given.as_posix()


def follow(start: Found, steps: tuple[Step, ...], strict: bool = False) -> Iterator[Found]:
    """Every value that the steps lead to, and every place where they lead nowhere.

    Unless ``strict``, a single record does for a list of one.
    """
    trail, value = start.trail, start.value
    if not steps or value is MISSING:
        yield start
        return
    step, rest = steps[0], steps[1:]
    if value is None:
        yield Found(trail, MISSING, start.parent)
    elif isinstance(step, str):
        if isinstance(value, Table):  # a column's name means that cell of every row
            yield from follow(start, (EVERY, *steps), strict)
        elif (record := fields_of(value)) is None:
            yield Found(trail, MISSING, None, f"is not an object with {step!r}")
        else:
            yield from follow(Found((*trail, step), field(record, step), record), rest, strict)
    elif not is_list(value):
        if step == EVERY and not strict and fields_of(value):
            yield from follow(start, rest)
        else:
            yield Found(trail, MISSING, None, "is not a list")
    elif isinstance(step, int):
        item = value[step] if -len(value) <= step < len(value) else MISSING
        yield from follow(Found((*trail, step), item, start.parent), rest, strict)
    else:
        is_data = step == EVERY and isinstance(value, Table)
        for n in value.data_rows() if is_data else range(len(value))[step]:
            yield from follow(Found((*trail, n), value[n], start.parent), rest, strict)


def leaves(start: Found) -> Iterator[Found]:
    """The values inside a record or a list, at any depth; any other value itself."""
    if is_list(start.value):
        inner = follow(start, (EVERY,))
    elif (record := fields_of(start.value)) is not None:
        inner = (Found((*start.trail, str(name)), value, record) for name, value in record.items())
    else:
        yield start
        return
    for item in inner:
        yield from leaves(item)


def spelled(trail: tuple[Any, ...]) -> str:
    """The path for a trail, as in ``lines[2].amount``."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in trail)
    return "".join(steps).removeprefix(".")
