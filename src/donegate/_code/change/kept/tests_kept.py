"""TestsKept: the tests still demand all that they did."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar

import attrs

from donegate._common.text import count
from donegate._gate.built_in import BuiltIn
from donegate._gate.context import Context
from donegate._gate.verdict import Kind, Refusal

if TYPE_CHECKING:
    from donegate._code.change.kept.edits import Edits


@attrs.frozen(kw_only=True)
class TestsKept(BuiltIn):
    """The tests still demand all that they did; if that may not be so, a person decides.

    Added tests, cases and assertions pass, and so do formatting, renames and moves. A changed or
    dropped test, fixture, helper, snapshot or golden file waits as ``needs_review``. It reads the
    run of the contract's ``TestsPass``, and honours its ``may_remove`` and ``may_change``.
    """

    __test__: ClassVar[bool] = False
    needs_workspace: ClassVar[bool] = True
    needs_tests: ClassVar[bool] = True
    read_only: ClassVar[bool] = True

    name: str | None = None

    def begin(self, context: Context) -> dict[str, Any]:
        from donegate._code.change.kept.places import keep_expectations

        reports = [context.run_tests(command).report for command in context.test_commands]
        return keep_expectations(context, context.test_files, reports)

    def test_edits(self, context: Context) -> Edits:
        """``TestsPass`` asks for these, and refuses nothing that they account for."""
        from donegate._code.change.kept.edits import Edits
        from donegate._code.change.kept.places import Places

        return Edits(Places(context, context.test_files, **context.baseline_of(self)))

    def verify(self, context: Context) -> Iterator[Refusal]:
        if not context.changes or context.recall() == "passed":
            return
        from donegate._code.change.kept import question
        from donegate._code.change.kept.runs import Runs
        from donegate._code.suite.baseline import Baseline

        context.remember()
        edits = self.test_edits(context)
        changes = edits.changes
        for owner in (v for v in context.verifiers if getattr(v, "provides_tests", False)):
            baseline = Baseline(**context.baseline_of(owner))
            own = context.run_tests(owner.test_command)
            runs = Runs(context, edits, baseline, own, owner.may_remove, owner.may_change)
            changes = [change for change in changes + runs.changes() if not runs.allows(change)]
        if changes := list(dict.fromkeys(changes)):
            yield Refusal(
                "tests_changed",
                question.summary(changes),
                question.HINT,
                kind=Kind.NEEDS_REVIEW,
                details=question.details(edits.places, changes),
            )
        elif paths := sorted(edits.edited):
            context.saw(
                f"no demand was lost in {count(len(paths), 'edited test file')}", paths=paths
            )
