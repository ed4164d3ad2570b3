"""ChangeTested: a test runs the changed lines, and notices when they are wrong."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar

import attrs

from donegate._common.arguments import as_seconds
from donegate._files.patterns import Patterns, as_patterns
from donegate._gate.built_in import BuiltIn
from donegate._gate.context import Context
from donegate._gate.verdict import Refusal

if TYPE_CHECKING:
    from donegate._code.change.tested.subjects import Subjects


def _seconds(given: float) -> float:
    return as_seconds(given, "ChangeTested: seconds")


def _exempt(given: Patterns) -> tuple[str, ...]:
    return as_patterns(given, "exempt")


@attrs.frozen(kw_only=True)
class ChangeTested(BuiltIn):
    """A passing test runs each changed branch, and fails in a copy where a new function is broken.

    Those experiments get ``seconds`` in all. Where one cannot be made, a test that runs the
    function must at least assert something. ``exempt`` names files that need no test, besides docs
    and config. It reads the run of the contract's ``TestsPass``, in Python, JavaScript, TypeScript,
    Go and Rust.
    """

    needs_workspace: ClassVar[bool] = True
    needs_tests: ClassVar[bool] = True
    read_only: ClassVar[bool] = True
    disputable: ClassVar[bool] = True

    seconds: float = attrs.field(default=60, converter=_seconds)
    exempt: tuple[str, ...] = attrs.field(default=(), converter=_exempt)
    name: str | None = None

    # The imports wait, so that a contract can be built without loading any reader of source.

    def begin(self, context: Context) -> None:
        from donegate._code.change.tested.data_files import keep_data_files
        from donegate._code.change.tested.functions import keep_sources

        keep_sources(context)
        keep_data_files(context)

    def observes(self, context: Context) -> dict[str, Any]:
        return self._subjects(context).watch

    def verify(self, context: Context) -> Iterator[Refusal]:
        if context.is_claim and context.expects_change and not context.changes.paths:
            yield Refusal("nothing_changed", "No file has changed.", "Do the work, then say done.")
            return
        caches = [tests.cache for tests in context.test_commands]
        if False not in caches and context.recall(by_content=all(caches)) == "passed":
            return
        from donegate._code.change.tested.untested import Judgement

        yield from Judgement(context, self._subjects(context)).refusals(self.seconds)

    def _subjects(self, context: Context) -> Subjects:
        from donegate._code.change.tested.subjects import Subjects
        from donegate._code.syntax.parsing import once_per_claim

        return once_per_claim(context, self, lambda: Subjects(context, self.exempt))
