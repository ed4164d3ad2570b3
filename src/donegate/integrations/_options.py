"""What every adapter takes, and what it gives back."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypedDict

import attrs

from donegate._common.arguments import as_seconds
from donegate._common.errors import ContractError
from donegate._gate.events import Event
from donegate._gate.gate import Gate
from donegate._gate.step import _takes_context
from donegate._gate.verdict import Outcome, Verdict
from donegate._remote.address import Remote


@attrs.frozen(kw_only=True)
class RunInfo:
    """What a ``workspace``, ``inputs`` or ``journal`` function knows of the run that starts."""

    thread: str | None = None
    """The framework's id of the conversation, if it has one."""
    task: str = ""
    """The text of the user's last message."""
    context: Any = None
    """The caller's own data: ``context``, ``deps`` or ``additional_args``."""
    state: Mapping[str, Any] = attrs.field(factory=dict)
    """The graph's state, in LangChain and LangGraph."""
    config: Mapping[str, Any] = attrs.field(factory=dict)
    """The call's config, in LangChain and LangGraph."""


@attrs.frozen(kw_only=True)
class Report:
    """How one run of an agent ended. Truthy only when accepted; as text, the verdict's feedback."""

    verdict: Verdict
    journal: Path | None = None
    thread: str | None = None
    answer: Any = None
    """The accepted answer; None otherwise."""
    gate: Gate | None = attrs.field(default=None, eq=False, repr=False)
    """For ``approve`` and ``restore``. None once the report has been pickled or copied."""
    result: Any = attrs.field(default=None, eq=False, repr=False)
    """The framework's result object, where it made one. None once pickled or copied."""

    @property
    def outcome(self) -> Outcome:
        return self.verdict.outcome

    @property
    def accepted(self) -> bool:
        return self.outcome is Outcome.ACCEPTED

    def __bool__(self) -> bool:
        return self.accepted

    def __str__(self) -> str:
        return self.verdict.feedback

    def __reduce__(self) -> tuple[Any, ...]:
        from functools import partial

        kept = ("verdict", "journal", "thread", "answer")
        return partial(Report, **{name: getattr(self, name) for name in kept}), ()


_Path: TypeAlias = str | os.PathLike[str] | None


class Options(TypedDict, total=False):
    """The keyword options of every adapter. ``docs/integrations/README.md`` describes them."""

    workspace: _Path | Remote | Callable[[RunInfo], _Path | Remote]
    inputs: Any
    journal: _Path | Callable[[RunInfo], _Path]
    tools: bool
    fresh: bool
    timeout: float | None
    on_not_done: Literal["raise", "return"]
    on_end: Callable[[Report], object] | None
    on_event: Callable[[Event], object] | None


def check_options(options: Mapping[str, Any]) -> None:
    """Raise for a slip now, rather than in the middle of the first run."""
    kinds: dict[str, tuple[str, Callable[[Any], bool]]] = {
        "workspace": ("a path, a Remote or a function of the run", _is_workspace),
        "inputs": ("anything", lambda _: True),
        "journal": ("a path or a function of the run", _is_place),
        "tools": ("True or False", lambda value: isinstance(value, bool)),
        "fresh": ("True or False", lambda value: isinstance(value, bool)),
        "timeout": ("seconds", lambda value: value is None or as_seconds(value, "timeout") > 0),
        "on_not_done": ('"raise" or "return"', lambda value: value in ("raise", "return")),
        "on_end": ("a function", lambda value: value is None or callable(value)),
        "on_event": ("a function", lambda value: value is None or callable(value)),
    }
    for name, value in options.items():
        if name not in kinds:
            raise ContractError(f"Unknown option {name!r}. The options are: {', '.join(kinds)}")
        expected, is_valid = kinds[name]
        if not is_valid(value):
            raise ContractError(f"{name} must be {expected}, not {value!r}")
        if _is_async(value) and name != "on_event":
            raise ContractError(f"{name} must be a plain function, not an async one")
        if callable(value) and not _takes_context(value):
            given = {"on_end": "Report", "on_event": "Event"}.get(name, "RunInfo")
            raise ContractError(f"The {name} function must take one argument, the {given}")


def _is_place(value: Any) -> bool:
    return value is None or isinstance(value, str | os.PathLike) or callable(value)


def _is_workspace(value: Any) -> bool:
    return isinstance(value, Remote) or _is_place(value)


def _is_async(value: Any) -> bool:
    import inspect

    return inspect.iscoroutinefunction(value)
