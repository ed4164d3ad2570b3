"""What every adapter takes, and what it gives back."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias, TypedDict, get_type_hints

import attrs

from donegate._common.arguments import as_seconds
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


@attrs.frozen
class _Rule:
    """What an option takes. If that may be a function, ``gets`` names its argument."""

    expected: str
    is_valid: Callable[[Any], bool]
    gets: str = ""


_Path: TypeAlias = str | os.PathLike[str] | None
_PATHS = (str, os.PathLike, type(None))
_FLAG = _Rule("True or False", lambda value: isinstance(value, bool))
_WORKSPACE = _Rule(
    "a path, a Remote or a function of the run",
    lambda v: isinstance(v, (*_PATHS, Remote)),
    "RunInfo",
)
_JOURNAL = _Rule("a path or a function of the run", lambda v: isinstance(v, _PATHS), "RunInfo")
_SECONDS = _Rule("seconds", lambda value: value is None or as_seconds(value, "timeout") > 0)
_ENDING = _Rule('"raise" or "return"', lambda value: value in ("raise", "return"))
_observer = partial(_Rule, "a function", lambda value: value is None)


class Options(TypedDict, total=False):
    """The keyword options of every adapter. ``docs/frameworks.md`` describes them."""

    workspace: Annotated[_Path | Remote | Callable[[RunInfo], _Path | Remote], _WORKSPACE]
    inputs: Annotated[Any, _Rule("anything", lambda _: True, "RunInfo")]
    journal: Annotated[_Path | Callable[[RunInfo], _Path], _JOURNAL]
    tools: Annotated[bool, _FLAG]
    asks: Annotated[bool, _FLAG]
    fresh: Annotated[bool, _FLAG]
    timeout: Annotated[float | None, _SECONDS]
    on_not_done: Annotated[Literal["raise", "return"], _ENDING]
    on_end: Annotated[Callable[[Report], object] | None, _observer("Report")]
    on_event: Annotated[Callable[[Event], object] | None, _observer("Event")]


_RULES: dict[str, _Rule] = {
    name: hint.__metadata__[0]
    for name, hint in get_type_hints(Options, include_extras=True).items()
}


def check_options(options: Mapping[str, Any]) -> None:
    """Raise for a slip now, rather than in the middle of the first run."""
    for name, value in options.items():
        if not (rule := _RULES.get(name)):
            raise ContractError(f"Unknown option {name!r}. The options are: {', '.join(_RULES)}")
        if not (rule.gets and callable(value)):
            if not rule.is_valid(value):
                raise ContractError(f"{name} must be {rule.expected}, not {value!r}")
        elif inspect.iscoroutinefunction(value) and name != "on_event":
            raise ContractError(f"{name} must be a plain function, not an async one")
        elif not takes(value, 1):
            raise ContractError(f"The {name} function must take one argument, the {rule.gets}")
