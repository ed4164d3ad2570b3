"""What every adapter takes, and what it gives back."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypedDict

import attrs

from donegate._common.arguments import as_flag, as_seconds
from donegate._common.errors import ContractError
from donegate._gate.events import Event
from donegate._gate.gate import Gate
from donegate._gate.members import takes
from donegate._gate.verdict import Outcome, Verdict
from donegate._remote.address import Remote

_GAVE_UP = "The agent gave up: "
_ENDINGS = {
    Outcome.EXHAUSTED: "Not done. The work did not pass its checks.",
    Outcome.NEEDS_REVIEW: "Not done yet. A person must review the work first.",
}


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
    """How one run of an agent ended. Truthy only when accepted; as text, words for the user."""

    verdict: Verdict
    journal: Path | None = None
    thread: str | None = None
    answer: Any = None
    """The accepted answer; None otherwise."""
    question: str | None = None
    """What the agent asked the user, if that is how the turn ended."""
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
        if self.accepted:
            return self.verdict.feedback
        if self.outcome is Outcome.GAVE_UP:  # the reason is the model's own
            return f"Not done. {self.verdict.refusals[0].message.removeprefix(_GAVE_UP)}"
        return self.question or _ENDINGS.get(self.outcome, "Not done. The work was not verified.")

    def __reduce__(self) -> tuple[Any, ...]:
        kept = ("verdict", "journal", "thread", "answer", "question")
        return partial(Report, **{name: getattr(self, name) for name in kept}), ()


_Path: TypeAlias = str | os.PathLike[str] | None


class Options(TypedDict, total=False):
    """The keyword options of every adapter. ``docs/frameworks.md`` describes them."""

    workspace: _Path | Remote | Callable[[RunInfo], _Path | Remote]
    inputs: Any
    journal: _Path | Callable[[RunInfo], _Path]
    tools: bool
    asks: bool
    fresh: bool
    timeout: float | None
    on_not_done: Literal["raise", "return"]
    on_end: Callable[[Report], object] | None
    on_event: Callable[[Event], object] | None


# The options that may be a function: its argument, and what else the option may be.
_FUNCTIONS: dict[str, tuple[str, str, tuple[type, ...]]] = {
    "workspace": ("RunInfo", "a path, a Remote or a function", (str, os.PathLike, Remote)),
    "inputs": ("RunInfo", "anything", (object,)),
    "journal": ("RunInfo", "a path or a function", (str, os.PathLike)),
    "on_end": ("Report", "a function", ()),
    "on_event": ("Event", "a function", ()),
}


def check_options(options: Mapping[str, Any]) -> None:
    """Raise for a slip now, rather than in the middle of the first run."""
    for name, value in options.items():
        if name not in (known := Options.__annotations__):
            raise ContractError(f"Unknown option {name!r}. The options are: {', '.join(known)}")
        if name in ("tools", "asks", "fresh"):
            as_flag(value, name)
        elif name == "timeout" and value is not None:
            as_seconds(value, name)
        elif name == "on_not_done" and value not in ("raise", "return"):
            raise ContractError(f'{name} must be "raise" or "return", not {value!r}')
        elif name in _FUNCTIONS and value is not None:
            argument, expected, kinds = _FUNCTIONS[name]
            if not (callable(value) or isinstance(value, kinds)):
                raise ContractError(f"{name} must be {expected}, not {value!r}")
            if inspect.iscoroutinefunction(value) and name != "on_event":
                raise ContractError(f"{name} must be a plain function, not an async one")
            if callable(value) and not takes(value, 1):
                raise ContractError(f"The {name} function must take one argument, the {argument}")
