"""What a suite is, and how one is found."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from importlib import import_module
from typing import Any, Protocol

import attrs
from blake3 import blake3

from donegate._common.errors import DoneGateError
from donegate.loop import Model, Sampling

BUILT_IN = ("quixbugs", "plans", "tdd")


class BenchError(DoneGateError):
    """A benchmark cannot start, or its results cannot be read."""


def digest(data: Any) -> str:
    return blake3(json.dumps(data, sort_keys=True).encode()).hexdigest()


@attrs.frozen(slots=False)
class Task:
    """``data`` is JSON, and all that a worker needs. Statistics resample within ``stratum``."""

    id: str
    data: dict[str, Any]
    stratum: str = ""

    @cached_property
    def digest(self) -> str:
        return digest(self.data)


@attrs.frozen
class Trial:
    """One task under one condition. Those that differ only in condition share their seed."""

    task: Task
    condition: str
    repeat: int
    model: str
    sampling: Sampling
    options: dict[str, Any]
    rules: int = 1

    @property
    def id(self) -> str:
        """Unique in its run, and safe as a file's name."""
        name = re.sub(r"[^A-Za-z0-9_-]+", "_", f"{self.task.id[:80]}-{self.condition[:40]}")
        key = digest([self.model, self.task.id, self.condition])[:10]
        return f"{name}-{self.repeat}-{key}"


def _as_saved(details: dict[str, Any]) -> dict[str, Any]:
    """So that a result equals its saved self, and what cannot be saved fails in its own trial."""
    return dict(json.loads(json.dumps(details)))


@attrs.frozen
class Result:
    """How a trial came out. It holds no timings, so that a replay gives an equal one.

    ``refused`` says that the gate refused a claim on the final work, and ``why`` is the cause of
    a false success. ``details`` is JSON data.
    """

    accepted: bool = attrs.field(validator=attrs.validators.instance_of(bool))
    correct: bool = attrs.field(validator=attrs.validators.instance_of(bool))
    refused: bool = False
    ending: str = ""
    why: str = ""
    answer: str = ""
    details: dict[str, Any] = attrs.field(factory=dict, converter=_as_saved)

    @property
    def is_false_success(self) -> bool:
        return self.accepted and not self.correct

    @property
    def is_false_refusal(self) -> bool:
        return self.correct and self.refused and not self.accepted


class Suite(Protocol):
    """Usually a module. ``configure(parser)``, ``SCRIPTS`` and ``COMPARISONS`` are optional.

    So is ``RULES``, a number to raise with each change that makes results incomparable.
    """

    CONDITIONS: Mapping[str, str]

    def tasks(self, options: dict[str, Any], /) -> Iterable[Task]:
        """Called once, where the run is started."""

    def run(self, trial: Trial, model: Model, /) -> Result:
        """Called on any worker."""


@cache
def find_suite(name: str) -> Suite:
    """A built-in suite by its name, or any other as ``module`` or ``module:object``."""
    found: Suite = load(f"donegate.bench.{name}" if name in BUILT_IN else name, "suite")
    if missing := [part for part in ("CONDITIONS", "tasks", "run") if not hasattr(found, part)]:
        raise BenchError(f"{name} is not a suite: it lacks {', '.join(missing)}.")
    return found


def load(path: str, what: str) -> Any:
    module, _, name = path.partition(":")
    try:
        found = import_module(module)
        return getattr(found, name) if name else found
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        others = f" The built-in suites are {', '.join(BUILT_IN)}." if what == "suite" else ""
        raise BenchError(f"Cannot load the {what} {path!r}: {error}.{others}") from error
