"""Which passing tests ran each spot, in the run that ``TestsPass`` made."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

import attrs

from donegate._code.change.tested.floor import test_side_texts
from donegate._code.change.tested.marks import WRITTEN, edited_files
from donegate._code.change.tested.spots import Spot
from donegate._code.change.tested.subjects import Subjects
from donegate._code.runners.registry import RUNNERS
from donegate._code.runners.report import PASSED
from donegate._code.syntax.parsing import language_of
from donegate._common.errors import CannotVerify
from donegate._common.text import tail
from donegate._files.variant import Variant

if TYPE_CHECKING:
    from donegate._code.suite.test_runs import TestRun
    from donegate._gate.context import Context

# Ways in which a test may run code where no probe loads it.
_STARTS_PROGRAMS = (
    r"\b(?:subprocess|runpy|pexpect|pytester|os\.system|child_process|execa|env_clear)\b"
    r"|(?<![\w.])exec\(|\.Env = \[\]"
)


@attrs.frozen
class Reach:
    tests: tuple[str, ...] = ()  # that passed; those likeliest to be about the change first
    is_shared: bool = False  # it ran outside any test, as at import, so any may depend on it
    is_exact: bool = False  # the probe told tests apart, and not only their files or packages

    def __bool__(self) -> bool:
        return bool(self.tests) or self.is_shared


class Coverage:
    def __init__(self, context: Context, run: TestRun, subjects: Subjects) -> None:
        self.run, self.cases = run, run.tests
        self._context, self._subjects = context, subjects
        old, changed = context.tests_at_start, set(context.changes.paths)
        passed = [c for c in self.cases.values() if c.status == PASSED and not c.container]
        passed.sort(key=lambda case: (case.id in old, case.file not in changed))
        self.passed = {case.id: rank for rank, case in enumerate(passed)}
        self.new = {case.id for case in passed if case.id not in old}
        self.near = self.new | {case.id for case in passed if case.file in changed}
        self.groups: defaultdict[str, set[str]] = defaultdict(set)  # by what a probe calls them
        for case in passed:
            for name in (case.id, case.file, (posixpath.dirname(case.file) or ".") + "/"):
                self.groups[name].add(case.id)
        self._runners = runners_in(run)
        self._reaches: dict[frozenset[str], Reach] = {}

    def reach(self, spot: Spot) -> Reach:
        names = frozenset(self._runners.get(spot.key, ()))
        if names not in self._reaches:
            tests = self.in_order({t for name in names - {""} for t in self.groups.get(name, ())})
            # Python imports a test file, and all that it needs, once for all tests.
            others = names - self.cases.keys()
            is_shared = any(not n or n.endswith(".py") or n not in self.groups for n in others)
            self._reaches[names] = Reach(tests, is_shared and bool(self.passed), not others)
        return self._reaches[names]

    def failing_in(self, spot: Spot) -> list[str]:
        return sorted(self.cases.keys() & self._runners.get(spot.key, set()))

    def in_order(self, tests: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted(tests, key=self.passed.__getitem__))

    def observes(self, path: str) -> bool:
        runners = {runner.name for runner in RUNNERS if language_of(path) in runner.languages}
        return bool(runners & self.run.report.runners) or path in self.run.report.marked

    def look_again(self, unseen: Collection[Spot]) -> None:
        """With the marks on disk, in a copy: for code that is compiled first or has no probe."""
        unseen = [spot for spot in unseen if self.observes(spot.function.path)]
        paths = {s.function.path for s in unseen if not (s.only_fails or s.is_elsewhere)}
        if not (tests := paths and self._may_run_unseen(paths)):
            return
        files = edited_files(unseen, {})
        run = self._context.run_tests(
            self.run.command,
            Variant(write=files),
            only=tests if len(tests) < len(self.passed) else (),
            watch={"reach": {path: [] for path in files}},
            control=False,
        )
        if run.result.timed_out or not any(case.status == PASSED for case in run.report.cases):
            raise CannotVerify(
                "copy_differs",
                "To see which lines the tests run, the gate ran them in a copy of the workspace. "
                f"None passed there.\n{tail(run.result.output, 500)}",
                "This is no fault in the work. Tell the operator.",
            )
        for key, names in runners_in(run).items():
            self._runners[key] = self._runners.get(key, set()) | names

    def _may_run_unseen(self, paths: set[str]) -> set[str]:
        report = self.run.report
        unmarked = paths - report.marked
        # The kinds of file that the runner would have listed, if a test had loaded them.
        # Not JavaScript or TypeScript: beside some sources, tests may load a build of others.
        kinds = {posixpath.splitext(p)[1] for p in report.loaded - report.test_files}
        listed = {".py", *(kinds & {".go", ".rs"})}
        if any(p in report.loaded or posixpath.splitext(p)[1] not in listed for p in unmarked):
            return set(self.passed)
        texts = self._context.once(test_side_texts)
        files = {path for path, text in texts.items() if re.search(_STARTS_PROGRAMS, text)}
        tests = {test for file in files for test in self.groups.get(file, ())}
        if files - report.test_files:  # a helper, which any test may call
            return set(self.passed) if unmarked else tests | self.near
        return tests


def runners_in(run: TestRun) -> dict[str, set[str]]:
    """By key, what was running when the spot did. "" stands for no test in particular."""
    written = run.written if run.variant else ()
    without_probe = {path.rpartition(WRITTEN)[2]: {""} for path in written if WRITTEN in path}
    return without_probe | run.report.reached
