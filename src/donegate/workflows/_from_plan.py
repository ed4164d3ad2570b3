"""FromPlan: a verifier that is built from the frozen plan."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, ClassVar

import attrs

from donegate._common.errors import ContractError
from donegate._gate.built_in import BuiltIn
from donegate._gate.context import Context
from donegate._gate.members import members_of
from donegate._gate.step import name_verifiers
from donegate._gate.verdict import Refusal
from donegate._gate.verifier import Verifier

_INTERPRETER = r"(?:\w{0,2}sh|python[\d.]*|node|perl|ruby)(?:\.exe)?"


@attrs.frozen
class FromPlan(BuiltIn):
    """Calls ``build(plan)`` for the verifier to use: ``FromPlan(lambda p: Frozen(p["test"]))``.

    A command built this way must be a list of arguments, in which a value of the plan is neither
    the program, an option nor a script. Anything else is a ``verifier_error``, and is not run.
    """

    needs_plan: ClassVar[bool] = True
    read_only: ClassVar[bool] = True  # the verifier that it builds speaks for itself

    build: Callable[[dict[str, Any]], Verifier]
    name: str | None = attrs.field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        if not callable(self.build):
            raise ContractError(f"FromPlan takes a function of the plan, not {self.build!r}")

    def begin(self, context: Context) -> Any:
        return context.begin(self._built(context))

    def verify(self, context: Context) -> list[Refusal]:
        built = self._built(context)
        if members_of(built).final and not context.is_claim:
            return []
        return context.evaluate(built, context.baseline)

    def restore(self, context: Context) -> list[str]:
        return context.restore(self._built(context), context.baseline)

    def _built(self, context: Context) -> Verifier:
        (built,) = name_verifiers([self.build(context.plan)]).values()
        command = getattr(built, "command", None)
        if isinstance(command, str):
            raise TypeError("a command from a plan must be a list of arguments, not shell text")
        if isinstance(command, Sequence) and command:
            lists = (v if isinstance(v, list) else [v] for v in context.plan.values())
            for text in (value for values in lists for value in values if isinstance(value, str)):
                if _steers(text, [str(argument) for argument in command]):
                    raise TypeError(f"the plan's {text!r} would be a program, option or script")
        return built


def _steers(text: str, arguments: list[str]) -> bool:
    """Whether a value of the plan decides what a command does, and not only what it works on."""
    names = [os.path.basename(argument) for argument in arguments]
    if text in (arguments[0], names[0]) or (text.startswith("-") and text in arguments):
        return True
    # The interpreter need not come first: `env`, `timeout` or `uv run` may start it.
    start = next((n for n, name in enumerate(names) if re.fullmatch(_INTERPRETER, name)), None)
    pairs = pairwise(arguments[start:]) if start is not None else ()
    scripts = (script for option, script in pairs if re.fullmatch(r"-[a-z]?[ce]|--eval", option))
    return any(re.search(rf"(?<!\w){re.escape(text)}(?!\w)", script) for script in scripts)
