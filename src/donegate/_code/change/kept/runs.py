"""What only runs can show: that kept tests still run, and that additions prop up nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

import attrs

from donegate._code.change.kept.change import Change
from donegate._code.change.kept.edits import Edits
from donegate._code.change.kept.places import is_snapshot
from donegate._code.runners.report import FAILED, PASSED, SKIPPED, UNRUN, XFAILED, Case
from donegate._code.suite import matching
from donegate._code.suite.original import run_original
from donegate._common.text import clip
from donegate._files.patterns import matches
from donegate._files.variant import Variant

if TYPE_CHECKING:
    from donegate._code.suite.baseline import Baseline
    from donegate._code.suite.test_runs import TestRun
    from donegate._gate.context import Context


@attrs.frozen
class Runs:
    """The questions to the runs of one test command. ``own`` is the run that ``TestsPass`` made."""

    context: Context
    edits: Edits
    baseline: Baseline
    own: TestRun
    may_remove: tuple[str, ...]
    may_change: tuple[str, ...]

    def changes(self) -> list[Change]:
        return [*self._lost(), *self._propped_up(), *self._read_elsewhere()]

    def allows(self, change: Change) -> bool:
        """Whether the owner has said that this may change."""
        cases = [
            case
            for case in (self.baseline.cases if self.may_remove else ())
            for unit in self.edits.sources(case, "altered")
            if (unit.path, unit.label) == (change.path, change.test)
        ]
        if cases and all(map(self._may_go, cases)):
            return True
        return matches(self.may_change, change.path) or self._may_go(Case(change.path))

    def _may_go(self, case: Case) -> bool:
        return any(matching.is_named(name, self.may_remove) for name in (case.id, case.file))

    def _lost(self) -> Iterator[Change]:
        """Old tests that no longer run, though no edit of theirs is up for review."""
        edits, before, now = self.edits, self.baseline.cases, self.own.report.cases
        missing, set_aside = matching.compare(before, now, lambda _: True, lambda _: False)
        known = {case.id for case in before if not case.container}
        spare = [case for case in now if case.id not in known]
        unlisted = {case.file for case in before if case.container}
        moved = dict(edits.code.moved)
        # The baseline could not list these, so they are missed nowhere else.
        missing += [Case(old.label, old.path) for old in moved if old.path in unlisted]
        if unlisted and any(old.path in unlisted for old in moved):
            missing = [case for case in missing if not case.container]
        lost = defaultdict(list)
        for case in missing + set_aside:
            if self._may_go(case) or not edits.accounts_for(case):
                continue
            successors = (
                other
                for old in edits.sources(case, "moved")
                for new in [moved[old]]
                for other in spare
                if new.is_in(other.id, own=True)
                and (other.file == new.path or case.file != old.path)
                and (other.status in (PASSED, FAILED) or case.status in (SKIPPED, XFAILED))
            )
            if successor := next(successors, None):
                spare.remove(successor)
            elif not edits.sources(case, "altered"):
                lost[case.file or case.id.partition("::")[0]].append(case.id)
        for path, names in lost.items():
            yield Change(path, "", "has tests that no longer run", "\n".join(names))

    def _propped_up(self) -> Iterator[Change]:
        """Additions whose harm no syntax tree shows: the tests must pass without them too."""
        edits, now = self.edits, self.own.tests
        is_mended = any(
            case.status in (FAILED, UNRUN)
            and (now[case.id].status == PASSED if case.id in now else case.container)
            for case in self.baseline.cases
        )
        is_doubtful = edits.code.is_doubtful or (is_mended and edits.edited)
        # If a person reviews the test code in any case, a run could add nothing to that.
        if not (edits.grown or (is_doubtful and not edits.code.changes)):
            return
        run = run_original(self.context, self.own.command, self.baseline, self.may_change)
        failed = self._noticed(run)
        yield from (edits.whole(p) for p in edits.grown if failed or not self._are_cases(p))
        for case in failed if not (edits.changes or edits.grown) else ():
            yield Change(
                case.file,
                case.id,
                "fails without the additions to the tests",
                clip(case.message, 2000),
            )
        if failed and not edits.code.changes:
            paths = sorted(edits.edited.difference(edits.data))
            yield from (edits.whole(path, "has additions") for path in paths)

    def _read_elsewhere(self) -> Iterator[Change]:
        """Changed files outside the tests' folders that turn out to hold expectations.

        One that may be the tests' subject is put back, and any other is spoilt. If an old test
        then fails, it reads the file.
        """
        places, users = self.edits.places, set[str]()
        revert, spoil = [], {}
        for path, named_by in self.edits.elsewhere.items():
            is_named = path.rpartition("/")[2] in places.quoted
            is_subject = "/" not in path or places.source_quotes(path)
            if path in self.baseline.harness or (is_subject and not is_named):
                continue
            if path not in places.new and is_named and not is_subject:
                yield self.edits.whole(path)
            elif is_subject or self._are_cases(path):
                revert.append(path)
                users |= named_by
            elif path in places.new:
                spoil[path] = b"spoilt\n"
                users |= named_by
        old = [
            case for case in self.own.report.cases if case.file in users and case.status == PASSED
        ]
        if users:
            only = [case.id for case in old] if users <= self.own.report.test_files else []
            variant = Variant(write=spoil, revert=revert)
            run = self.context.run_tests(self.own.command, variant, only=only, control=False)
            yield from map(
                self.edits.whole, [*revert, *spoil] if self._noticed(run, old_only=True) else ()
            )

    def _noticed(self, run: TestRun, *, old_only: bool = False) -> list[Case]:
        """The tests that do worse in a variant than in the workspace."""
        now, then = self.own.tests, {case.id: case.status for case in self.baseline.cases}
        is_listed = not any(case.container for case in self.baseline.cases)
        worse = [
            case
            for case in run.report.cases
            if case.status not in (PASSED, now.get(case.id, Case("")).status)
            and (case.status == FAILED or then.get(case.id) == PASSED)
            and (case.container or case.id in then or not (old_only and is_listed))
        ]
        if not worse and (not run.report.cases or run.result.timed_out) and self.own.report.cases:
            worse = [Case("the test command", message=run.result.output[-1000:])]
        if worse:
            self.context.control(run)
        return worse

    def _are_cases(self, path: str) -> bool:
        """Whether a file has only grown, and by rows that a test would notice to be wrong."""
        wrong = self.edits.with_wrong_rows(path)
        if not wrong or is_snapshot(path):
            return wrong is not None
        variant = Variant(write={path: wrong.encode()})
        run = self.context.run_tests(self.own.command, variant, control=False)
        return bool(self._noticed(run))
