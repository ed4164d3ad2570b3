"""What only runs can show: that kept tests still run, and that additions prop up nothing."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

import attrs

from donegate._code.change.kept.change import Change, Spare
from donegate._code.change.kept.edits import Edits
from donegate._code.change.kept.outline import Unit
from donegate._code.change.kept.places import is_snapshot
from donegate._code.change.kept.source_change import whole_word
from donegate._code.runners.report import FAILED, PASSED, SKIPPED, UNRUN, XFAILED, Case
from donegate._code.suite import matching
from donegate._code.suite.baseline import Baseline
from donegate._code.suite.original import run_original, run_put_back
from donegate._code.suite.test_runs import TestRun
from donegate._common.errors import CannotVerify
from donegate._common.text import clip, decode
from donegate._files.patterns import matches
from donegate._files.variant import Variant
from donegate._gate.context import Context

_UNTRIED = "changed, and no confined run could show that this is harmless"


class _NoEvidence(Exception):
    """No confined run can be made here, or the old tests cannot run on the new code at all."""


@attrs.frozen(slots=False)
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
        cases = self._old_cases.get((change.path, change.test))
        if cases and all(map(self._may_go, cases)):
            return True
        return matches(self.may_change, change.path) or self._may_go(Case(change.path))

    @cached_property
    def _old_cases(self) -> dict[tuple[str, str], list[Case]]:
        found = defaultdict(list)
        for case in self.baseline.cases if self.may_remove else ():
            for unit in self.edits.sources(case):
                if unit not in self.edits.code.kept:
                    found[unit.path, unit.label].append(case)
        return found

    def _may_go(self, case: Case) -> bool:
        return any(matching.is_named(name, self.may_remove) for name in (case.id, case.file))

    def _lost(self) -> Iterator[Change]:
        """Old tests that no longer run, though no edit of theirs is up for review."""
        edits, lost = self.edits, defaultdict(list)
        known = {case.id for case in self.baseline.cases if not case.container}
        cases = dict(enumerate(case for case in self.own.report.cases if case.id not in known))
        spare = Spare(cases, lambda n: re.findall(r"\w+", cases[n].id))
        for case in self._missing():
            if self._may_go(case) or not edits.accounts_for(case):
                continue
            sources = edits.sources(case)
            successors = (
                n
                for old in sources
                if sources[old] == "moved"
                for n in spare.under_rarest(edits.code.kept[old].title_words)
                if _succeeds(cases[n], case, old, edits.code.kept[old])
            )
            if (successor := next(successors, None)) is not None:
                spare.take(successor)
            elif "altered" not in sources.values():
                lost[case.file or case.id.partition("::")[0]].append(case.id)
        for path, names in lost.items():
            yield Change(path, "", "has tests that no longer run", "\n".join(names))

    def _missing(self) -> list[Case]:
        before, now = self.baseline.cases, self.own.report.cases
        missing, set_aside = matching.compare(before, now, lambda _: True, lambda _: False)
        # The baseline could not list the tests of these files, so they are missed nowhere else.
        unlisted = {case.file for case in before if case.container}
        moved = [Case(u.label, u.path) for u in self.edits.code.moved if u.path in unlisted]
        if moved:
            missing = [case for case in missing if not case.container] + moved
        return missing + set_aside

    def _propped_up(self) -> Iterator[Change]:
        """Additions whose harm no syntax tree shows: the tests must pass without them too."""
        edits = self.edits
        is_doubtful = edits.code.is_doubtful or (edits.edited and self._is_any_mended())
        # If a person reviews the test code in any case, a run could add nothing to that.
        is_reviewed = not all(map(self.allows, edits.code.changes))
        if not (edits.grown or (is_doubtful and not is_reviewed)):
            return
        try:
            failed = [c for c in self._noticed(self._run_original()) if not self._may_fail(c)]
        except _NoEvidence:
            code = [] if is_reviewed else sorted(edits.places.changed_code)
            yield from (edits.whole(path, _UNTRIED) for path in edits.grown + code)
            return
        yield from (edits.whole(p) for p in edits.grown if failed or not self._are_cases(p))
        if not edits.grown and all(map(self.allows, edits.changes)):  # nothing else explains them
            what = "fails without the additions to the tests"
            yield from (Change(c.file, c.id, what, clip(c.message, 2000)) for c in failed)
        if failed and not is_reviewed:
            yield from (edits.whole(path, "has additions") for path in sorted(edits.code.edited))

    def _may_fail(self, case: Case) -> bool:
        """A test that the owner lets go may need what went with it, and so may its file."""
        is_cut = case.container and any(c.path == case.file for c in self.edits.code.changes)
        return (is_cut and bool(self.may_remove)) or self._may_go(case)

    def _is_any_mended(self) -> bool:
        now = self.own.tests
        failing = (case for case in self.baseline.cases if case.status in (FAILED, UNRUN))
        return any(now[c.id].status == PASSED if c.id in now else c.container for c in failing)

    def _run_original(self) -> TestRun:
        """The tests as they were, but with the names and values in which they follow the source."""
        edits, texts = self.edits, dict[str, str]()
        stranded = self._stranded()
        if stranded and edits.code.has_additions:
            raise _NoEvidence
        for edit in sorted(e for e in edits.code.followed if e.path not in stranded):
            text = texts.get(edit.path) or decode(edits.places.texts.then(edit.path))
            texts[edit.path] = edit.new.join(re.split(whole_word(edit.old), text))
        now = {path: edits.places.texts.now(path) for path in stranded & edits.places.texts.new}
        variant = Variant(write=now | texts, delete=stranded - now.keys())
        given = (self.context, self.own.command, self.baseline, self.may_change, variant)
        # Leaving out new tests is like selecting tests. New set-up may be what keeps them harmless.
        if not (texts or edits.code.has_set_up) and all(map(is_snapshot, edits.grown)):
            return run_put_back(*given)
        if not self.context.can_confine:
            raise _NoEvidence
        return run_original(*given, confined=True)

    def _stranded(self) -> set[str]:
        """The files that stay as they are now: their old text would miss code that has moved."""
        code, places = self.edits.code, self.edits.places
        found = {edit.path for edit in code.followed if edit.kind == "place"}
        for old in code.moved:
            new = code.kept[old]
            if old.path in found or (old.path in places.mixed and old.path != new.path):
                found |= {old.path, new.path}
        return found

    def _read_elsewhere(self) -> Iterator[Change]:
        """Changed files outside the tests' folders that turn out to hold expectations.

        One that may be the tests' subject is put back, and any other is spoilt. If an old test
        then fails, it reads the file.
        """
        places, revert, spoil = self.edits.places, [], {}
        for path in self.edits.elsewhere:
            is_named = path.rpartition("/")[2] in places.quoted
            is_subject = "/" not in path or places.quoted_by_source & {*path.split("/")[-2:]}
            if path in self.baseline.harness or (is_subject and not is_named):
                continue
            if path not in places.texts.new and is_named and not is_subject:
                yield self.edits.whole(path)
            elif is_subject or self._are_cases(path):
                revert.append(path)
            elif path in places.texts.new:
                spoil[path] = b"spoilt\n"
        if revert or spoil:
            yield from self._if_noticed(Variant(write=spoil, revert=revert))

    def _if_noticed(self, variant: Variant) -> list[Change]:
        users = set[str]().union(*(self.edits.elsewhere[path] for path in variant.paths))
        old = [c.id for c in self.own.report.cases if c.file in users and c.status == PASSED]
        try:
            run = self._run_altered(variant, old if users <= self.own.report.test_files else [])
            paths = variant.paths if self._noticed(run, old_only=True) else ()
            return [self.edits.whole(path) for path in sorted(paths)]
        except _NoEvidence:
            return [self.edits.whole(path, _UNTRIED) for path in sorted(variant.paths)]

    def _run_altered(self, variant: Variant, only: list[str]) -> TestRun:
        if not self.context.can_confine:
            raise _NoEvidence
        command = self.own.command
        return self.context.run_tests(command, variant, only=only, control=False, confined=True)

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
        try:
            if worse:
                self.context.control(run)
        except CannotVerify as error:
            if run.confined and error.code == "copy_differs":
                raise _NoEvidence from error
            raise
        return worse

    def _are_cases(self, path: str) -> bool:
        """Whether a file has only grown, and by rows that a test would notice to be wrong."""
        wrong = self.edits.with_wrong_rows(path)
        if not wrong or is_snapshot(path):
            return wrong is not None
        try:
            worse = self._noticed(self._run_altered(Variant(write={path: wrong}), []))
        except _NoEvidence:
            return False
        return any(case.status == FAILED for case in worse)


def _succeeds(other: Case, case: Case, old: Unit, new: Unit) -> bool:
    """Whether ``other`` is the old case under a new id, and runs as much as that did."""
    is_there = new.is_in(other.id, own=True) and (other.file == new.path or case.file != old.path)
    return is_there and (other.status in (PASSED, FAILED) or case.status in (SKIPPED, XFAILED))
