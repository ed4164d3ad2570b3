"""TestsKept: the tests still demand all that they did."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar

import attrs

from donegate._common.text import count, listing
from donegate._gate.built_in import BuiltIn
from donegate._gate.context import Context
from donegate._gate.members import members_of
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
        from donegate._code.layout import layout_of

        reports = [context.run_tests(command).report for command in context.test_commands]
        return keep_expectations(context, layout_of(context), reports)

    def test_edits(self, context: Context) -> Edits:
        """``TestsPass`` asks for these, and refuses nothing that they account for."""
        return context.once(self._edits)

    def _edits(self, context: Context) -> Edits:
        from donegate._code.change.kept.edits import Edits
        from donegate._code.change.kept.places import Places
        from donegate._code.layout import layout_of

        return Edits(Places(context, context.once(layout_of), **context.baseline_of(self)))

    def verify(self, context: Context) -> Iterator[Refusal]:
        if (
            not context.changes
            or context.recall(by_content=any(c.cache for c in context.test_commands)) == "passed"
        ):
            return
        from donegate._code.change.kept import question
        from donegate._code.change.kept.runs import Runs
        from donegate._code.suite.baseline import Baseline

        context.remember()
        edits = self.test_edits(context)
        changes = edits.changes
        for owner in (v for v in context.verifiers if members_of(v).provides_tests):
            baseline = Baseline(**context.baseline_of(owner))
            own = context.run_tests(owner.test_command)
            runs = Runs(context, edits, baseline, own, owner.may_remove, owner.may_change)
            changes = [change for change in changes + runs.changes() if not runs.allows(change)]
        if changes := list(dict.fromkeys(changes)):
            message, details = question.ask(edits.places, changes)
            kind = Kind.NEEDS_REVIEW
            yield Refusal("tests_changed", message, question.HINT, kind=kind, details=details)
        else:
            _say_what_was_seen(context, edits)


def _say_what_was_seen(context: Context, edits: Edits) -> None:
    if paths := sorted(edits.edited):
        context.saw(f"no demand was lost in {count(len(paths), 'edited test file')}", paths=paths)
    followed = sorted(edits.code.followed)
    if names := {f"{e.old} to {e.new}" for e in followed if e.kind == "name"}:
        context.saw(f"the tests follow the code's renaming of {listing(sorted(names))}")
    if names := {e.new for e in followed if e.kind == "place"}:
        context.saw(f"the tests follow the code's move of {listing(sorted(names))}")
    if names := {e.new for e in followed if e.kind == "argument"}:
        context.saw(f"the tests pass a new required argument to {listing(sorted(names))}")
    values = [
        f"{e.test or e.path} from {e.old!r} to {e.new!r}" for e in followed if e.kind == "value"
    ]
    if values:  # each is named, since a number can stand in the task by chance
        said = f"tests changed with the code, to values in the task: {', '.join(values)}"
        context.saw(said, caveat=True)
