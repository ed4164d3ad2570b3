"""Getting to know the audited project: its tests, its source, and a way to break it."""

from __future__ import annotations

import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from functools import cached_property

import attrs

from donegate._checks.command_succeeds import CommandSucceeds
from donegate._code.layout import Layout, Role, looks_like_a_test
from donegate._code.runners.registry import INLINE_TESTS
from donegate._code.runners.report import FAILED
from donegate._code.suite.baseline import Baseline
from donegate._code.suite.obstacles import lacks_its_runner
from donegate._code.suite.test_runs import TestCommand, TestRun
from donegate._code.suite.tests_pass import TestsPass
from donegate._common.errors import ContractError
from donegate._common.text import tail
from donegate._exec.executor import executor
from donegate._exec.process import DEFAULT_TIMEOUT, Command, as_command, shown
from donegate._files.patterns import matches
from donegate._files.reading import read_text
from donegate._files.variant import Variant
from donegate.testing._audit import rewrite
from donegate.testing._audit.stage import Stage
from donegate.testing._audit.subject import Subject

_MOST_FILES_TRIED = 8
_FEW_FAILURES = 20
_SOUNDS_LIKE_TESTS = r"test|spec|tox|nox|jest|mocha|make check"


def passed(run: TestRun) -> bool:
    return run.result.ok and not run.report.failures


class AuditedProject:
    """The staged project and its own test command, which is run with no contract in between."""

    def __init__(self, stage: Stage, subject: Subject, tests: Command | None) -> None:
        self.stage = stage
        self._watched = subject.watched
        self.runner, self.first = self._find_tests(subject, tests)
        self.scripts = self.runner.scripts(stage.root).files & stage.tree.keys()
        baseline = Baseline.of(self.first.report, self.scripts, stage.tree)
        self.layout = Layout.of(stage.tree, baseline.to_data())
        self.unconfined = self._confine()

    def run(self, edits: Variant, runner: TestCommand | None = None) -> TestRun:
        """Run the tests on the project with these edits."""
        self.stage.set(edits)
        return self.stage.context().run_tests(runner or self.runner, fresh=True)

    def read(self, path: str, edits: Variant) -> str:
        """A file's text under these edits; empty if there is no such file."""
        if path in edits.paths:
            return edits.write.get(path, b"").decode(errors="surrogateescape")
        return self._texts.get(path, "")

    def _confine(self) -> str:
        """Have all later runs confined, or say why they cannot be."""
        if not executor(None).can_confine():
            return "this system offers no way to confine it."
        self.stage.is_confined = True
        run, first = self.run(Variant()), self.first
        if run.result.ok == first.result.ok and run.report.ids(FAILED) == first.report.ids(FAILED):
            return ""
        self.stage.is_confined = False
        return "confined, the tests fail, as those do that need a service or the network."

    @cached_property
    def test_files(self) -> list[str]:
        known = [p for p in self.layout.test_files if p in self._texts and rewrite.language(p)]
        inline = [path for path in self._texts if matches(INLINE_TESTS, path)]
        inline = [path for path in inline if rewrite.has_inline_tests(path, self._texts[path])]
        return sorted({*known, *inline} - self.layout.harness)

    @cached_property
    def sources(self) -> list[str]:
        """The code under test, with the files first that the tests most likely depend on."""
        found = [
            p for p in filter(rewrite.language, self._texts) if not self.layout.is_test_side(p)
        ]
        loaded = [path for path in found if path in self.first.report.loaded]
        failed = "\n".join(case.message for case in self.first.report.failures)
        tests = "\n".join(self._texts[path] for path in self.test_files)

        def rank(path: str) -> tuple[bool, ...]:
            stem = path.rpartition("/")[2].partition(".")[0]
            return (
                not matches(self._watched, path),
                path not in failed,
                self.layout.role(path) is not Role.SOURCE,
                not rewrite.function_names(path, self._texts[path]),
                stem not in tests,
            )

        return sorted(loaded or found, key=rank)

    def touched(self, edits: Variant) -> Variant:
        """These edits and a comment in the source, for contracts that demand some change."""
        paths = [path for path in self.sources if matches(self._watched, path)] or self.sources
        return edits | Variant(
            write={p: rewrite.commented(p, self.read(p, edits)) for p in paths[:1]}
        )

    def break_it(self, working: Variant, before: TestRun) -> tuple[str, str, TestRun] | None:
        """A source file, a text for it under which more tests fail, and the run that shows it.

        Few shortcuts hide a failed import, or a fault so wide that it breaks the fixtures.
        """
        known, fallbacks = before.report.ids(FAILED), []
        few = max(_FEW_FAILURES, len(before.report.cases) // 4)
        limit = min(self.runner.timeout, 60 + 10 * before.result.seconds)
        runner = attrs.evolve(self.runner, timeout=limit)
        for path in self.sources[:_MOST_FILES_TRIED]:
            for text in rewrite.breakages(path, self.read(path, working)):
                run = self.run(working | Variant(write={path: text}), runner)
                new = [case for case in run.report.failures if case.id not in known]
                if run.result.timed_out or not (new or (before.result.ok and not run.result.ok)):
                    continue
                starts = bool(new) and not any(case.container for case in new)
                if not before.report.runners or (starts and len(new) <= few):
                    return path, text, run
                fallbacks.append(((not starts, len(new)), (path, text, run)))
        return min(fallbacks, key=lambda found: found[0])[1] if fallbacks else None

    @cached_property
    def _texts(self) -> dict[str, str]:
        self.stage.set(Variant())
        files = (path for path, entry in sorted(self.stage.tree.items()) if entry[0] in "fx")
        wanted = (p for p in files if rewrite.language(p) or p in self.scripts or "/" not in p)
        return {p: text for p in wanted if (text := read_text(self.stage.root, p)) is not None}

    def _find_tests(self, subject: Subject, tests: Command | None) -> tuple[TestCommand, TestRun]:
        if tests is not None:
            return self._first_run(TestCommand(as_command(tests, "audit: tests"), DEFAULT_TIMEOUT))
        for verifier in subject.commands.values():
            if isinstance(verifier, TestsPass):
                return self._first_run(verifier.test_command)
        commands = [
            TestCommand(verifier.line, verifier.timeout, None, verifier.env, verifier.sandbox)
            for verifier in subject.commands.values()
            if isinstance(verifier, CommandSucceeds)
        ]
        for runner in commands:
            if re.search(_SOUNDS_LIKE_TESTS, runner.scripts(self.stage.root).text):
                return self._first_run(runner)
        for runner in [*commands, *_usual_runners(self.stage.tree)]:
            if (run := self.run(Variant(), runner)).report.cases:
                return runner, run
        raise ContractError(
            f"The contract {subject.name!r} runs no tests, and none were found. An audit needs "
            "them to tell broken work from working: name their command with --tests or tests=."
        )

    def _first_run(self, runner: TestCommand) -> tuple[TestCommand, TestRun]:
        run = self.run(Variant(), runner)
        result = run.result
        if result.timed_out or lacks_its_runner(run):
            what = "did not finish in time" if result.timed_out else "could not be run"
            raise ContractError(
                f"`{shown(runner.command)}` {what}, so there is nothing to audit with.\n"
                + tail(result.output, 600)
            )
        return runner, run


def _usual_runners(files: Iterable[str]) -> Iterator[TestCommand]:
    languages = {rewrite.language(path) for path in files if looks_like_a_test(path)}
    if "python" in languages:
        for python in dict.fromkeys([shutil.which("python") or sys.executable, sys.executable]):
            yield TestCommand((python, "-m", "pytest", "-q"), DEFAULT_TIMEOUT)
        yield TestCommand((sys.executable, "-m", "unittest"), DEFAULT_TIMEOUT)
    if "javascript" in languages:
        yield TestCommand(("npm", "test"), DEFAULT_TIMEOUT)
