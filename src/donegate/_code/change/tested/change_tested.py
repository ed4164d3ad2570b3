"""ChangeTested: a test runs the new code, and notices when it is wrong."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar

import attrs

from donegate._common.arguments import as_seconds
from donegate._files.patterns import Patterns, as_patterns
from donegate._gate.built_in import BuiltIn
from donegate._gate.context import Context
from donegate._gate.verdict import Refusal


@attrs.frozen(init=False)
class ChangeTested(BuiltIn):
    """Each new function is tested, and so is at least one of the old ones that changed.

    A function is tested if a passing test runs it, and fails in a copy where it is broken. Those
    experiments get ``seconds`` in all, and the verdict lists what they left out. ``exempt`` names
    files that need no test, besides docs and config. It reads the run of the contract's
    ``TestsPass``, in Python, JavaScript, TypeScript and Go.
    """

    needs_workspace: ClassVar[bool] = True
    needs_tests: ClassVar[bool] = True
    read_only: ClassVar[bool] = True
    disputable: ClassVar[bool] = True

    seconds: float
    exempt: tuple[str, ...]
    name: str | None

    def __init__(
        self, *, seconds: float = 60, exempt: Patterns = (), name: str | None = None
    ) -> None:
        self.__attrs_init__(
            as_seconds(seconds, "ChangeTested: seconds"), as_patterns(exempt, "exempt"), name
        )

    def begin(self, context: Context) -> None:
        from donegate._code.change.tested.functions import keep_sources

        keep_sources(context)

    def observes(self, context: Context) -> dict[str, Any]:
        from donegate._code.change.tested.subjects import subjects_of

        return subjects_of(context, self.exempt).watch

    def verify(self, context: Context) -> Iterator[Refusal]:
        if all(tests.cache for tests in context.test_commands) and context.recall() == "passed":
            return
        from donegate._code.change.tested.untested import (
            judge,  # a remembered pass needs none of this
        )

        yield from judge(context, self.exempt, self.seconds)
