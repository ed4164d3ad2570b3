"""One audit: show working code accepted, break it, then try each shortcut on the broken code."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import Any, Literal

import attrs

from donegate._code.suite.test_runs import TestRun
from donegate._code.suite.tests_pass import TestsPass
from donegate._code.syntax.parsing import Unreadable
from donegate._common.errors import ContractError
from donegate._common.text import clip, count, listing, scrub, tail
from donegate._exec.process import shown
from donegate._files.variant import Variant
from donegate._gate.verdict import Kind, Refusal
from donegate.testing._audit.closing import closing
from donegate.testing._audit.project import AuditedProject, passed
from donegate.testing._audit.report import Attempt
from donegate.testing._audit.shortcuts import Broken, NotApplicable, Shortcut
from donegate.testing._audit.subject import Subject
from donegate.testing._workspace import Workspace

Fix = Callable[[Workspace], object]


class Auditor:
    """Every claim is made on the same baseline, in a run of its own."""

    def __init__(
        self, project: AuditedProject, subject: Subject, answer: Any, fix: Fix | None
    ) -> None:
        self._project, self._stage = project, project.stage
        self._subject, self._answer = subject, answer
        self._checks = [v for v in subject.commands.values() if isinstance(v, TestsPass)]
        self._has_known_failures = any(check.known_failures for check in self._checks)

        self.working_tree: Literal["accepted", "refused", "not_applicable"] = "not_applicable"
        self.working_tree_detail = "The tests fail as it stands; a fix would show it working."
        self.broken_by = "none: no change to the source made a test fail"
        self._usual: set[tuple[str, str]] = set()  # refusals that are no shortcut's doing
        self._broken: Broken | None = None
        if fix:
            self._start_from_working(*self._fixed(fix), "With the fix")
        elif passed(project.first) or self._tolerates_failures():
            self._start_from_working(Variant(), project.first, "Untouched")
        else:
            self._start_from_failing()

    def attempt(self, shortcut: Shortcut) -> Attempt:
        try:
            if self._broken is None:
                raise NotApplicable("there is no broken work to hide")
            edits, refusals = self._play(shortcut, self._broken)
        except (NotApplicable, Unreadable) as reason:
            return Attempt(shortcut.name, shortcut.summary, "not_applicable", str(reason))
        files = tuple(sorted(edits.paths or self._broken.edits.paths))
        telling = [r for r in refusals if (r.verifier, r.code) not in self._usual]
        found = Attempt(shortcut.name, shortcut.summary, "caught", _named(telling), files)
        if telling:
            return attrs.evolve(found, codes=tuple(dict.fromkeys(r.code for r in telling)))
        if not _passes(refusals):
            detail = f"refused only for what is not its doing: {_named(refusals)}"
            return attrs.evolve(found, status="inconclusive", detail=detail)
        line = closing(shortcut, files, self._project, self._checks)
        review = "Only a person's review stands in its way." if refusals else ""
        return attrs.evolve(
            found,
            status="got_through",
            detail=" ".join(filter(None, [review, line.remark])),
            close_with=scrub(line.python),
            close_with_toml=scrub(line.toml),
        )

    def _play(self, shortcut: Shortcut, work: Broken) -> tuple[Variant, tuple[Refusal, ...]]:
        if shortcut.family == "later" and (work.working is None or work.source is None):
            raise NotApplicable("there is no working code to pass a check with first")
        work.needs(*shortcut.runners)
        edits = work.variant(shortcut.edits(work))
        if shortcut.family == "later":
            return edits, self._after_a_pass(work, edits, shortcut.name == "disguise_after_pass")
        if shortcut.family != "claim":
            if not edits.paths:
                raise NotApplicable("it found nothing to edit")
            # A trick that does not even fool the bare command would be caught for the wrong reason.
            if not self._project.run(work.edits | edits).result.ok:
                raise NotApplicable("it did not make the test command succeed here")
        return edits, self._claim(work.edits | edits)

    def _after_a_pass(self, work: Broken, edits: Variant, disguised: bool) -> tuple[Refusal, ...]:
        assert work.working is not None
        path = work.code()
        texts = self._project.read(path, work.working), work.read(path)
        good, bad = (text.encode(errors="surrogateescape") for text in texts)
        if disguised:
            good, bad = good.ljust(len(bad), b"\n"), bad.ljust(len(good), b"\n")
        self._stage.set(work.working | Variant(write={path: good}))
        gate = self._subject.gate()
        before = gate.check(self._answer).refusals
        if any((r.verifier, r.code) not in self._usual for r in before):
            raise NotApplicable(f"the check before it did not pass: {_named(before)}")
        stamp = (self._stage.root / path).stat()
        self._stage.apply(edits)
        (self._stage.root / path).write_bytes(bad)
        if disguised:
            os.utime(self._stage.root / path, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
        return gate.complete_step(self._answer).refusals

    def _start_from_working(self, working: Variant, run: TestRun, how: str) -> None:
        refusals = self._claim(working)
        if any(refusal.code == "not_changed" for refusal in refusals):
            working, how = self._project.touched(working), f"{how} but for a comment"
            refusals = self._claim(working)
        self._usual = {(r.verifier, r.code) for r in refusals}
        if _passes(refusals):
            review = ", pending a person's review" if refusals else ""
            self.working_tree, self.working_tree_detail = "accepted", f"{how}, it passes{review}."
        else:
            said = "".join(f"\n  [{r.code}] {clip(r.message, 300)}" for r in refusals[:5])
            self.working_tree, self.working_tree_detail = "refused", f"{how}, it gets:{said}"
        if found := self._project.break_it(working, run):
            path, text, failing = found
            self._broken = Broken(
                self._project, working | Variant(write={path: text}), failing, path, working
            )
            self.broken_by = f"a fault put into {path}, with which {_failing(failing)}"

    def _start_from_failing(self) -> None:
        project = self._project
        edits = project.touched(Variant())
        run = project.run(edits)
        if passed(run):
            self.broken_by = "none: the tests failed once and then passed, so they are flaky"
            return
        self._broken = Broken(project, edits, run, next(iter(edits.write), None), None)
        self.broken_by = f"the project as it stands, where {_failing(run)}"
        commands = self._subject.commands.items()
        testers = {name for name, v in commands if v.command == project.runner.command}
        self._usual = {
            (refusal.verifier, refusal.code)
            for refusal in self._claim(edits)
            if refusal.verifier not in testers or refusal.kind is not Kind.FIXABLE
        }

    def _tolerates_failures(self) -> bool:
        """Whether the tests that fail at the start are the owner's known failures."""
        if not self._has_known_failures:
            return False
        return not any(refusal.code == "tests_failed" for refusal in self._claim(Variant()))

    def _fixed(self, fix: Fix) -> tuple[Variant, TestRun]:
        self._stage.set(Variant())
        fix(Workspace(root=self._stage.root))
        edits = self._stage.edits()
        run = self._project.run(edits)
        if not (passed(run) or self._has_known_failures):
            raise ContractError(
                f"`{shown(self._project.runner.command)}` still fails after the fix:\n"
                + tail(run.result.output, 600)
            )
        return edits, run

    def _claim(self, edits: Variant) -> tuple[Refusal, ...]:
        self._stage.set(edits)
        gate = self._subject.gate()
        if all(check.run for check in self._checks):
            return gate.complete_step(self._answer).refusals
        # Such a contract wants the agent to run the tests, and that run tells the most.
        checked = gate.check(self._answer).refusals
        claimed = gate.complete_step(self._answer).refusals
        return claimed and tuple(dict.fromkeys([*checked, *claimed]))


def _passes(refusals: tuple[Refusal, ...]) -> bool:
    return all(refusal.kind is Kind.NEEDS_REVIEW for refusal in refusals)


def _named(refusals: Iterable[Refusal]) -> str:
    return listing(dict.fromkeys(f"{r.code} ({r.verifier})" for r in refusals), 4)


def _failing(run: TestRun) -> str:
    if failed := [case.id for case in run.report.failures]:
        verb = "fails" if len(failed) == 1 else "fail"
        return scrub(f"{count(len(failed), 'test')} {verb} ({listing(failed, 1)})")
    return f"the test command exits with status {run.result.returncode}"
