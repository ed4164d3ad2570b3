"""Every test run of the gate: in the workspace or in a variant, and none of them twice."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

import attrs

from donegate._code.runners.report import FAILED, PASSED, Case, RunReport
from donegate._code.runners.run import ProbedCommand
from donegate._code.suite import run_cache
from donegate._common.errors import CannotVerify, ContractError
from donegate._common.text import clip, listing, tail
from donegate._exec.process import CommandResult, Confinement
from donegate._files.scratch import Scratch
from donegate._files.tree import Tree
from donegate._files.variant import Variant
from donegate._files.workspace import Workspace
from donegate._gate.commands import run_command
from donegate._gate.view import RunView, Trace


@attrs.frozen
class TestCommand(ProbedCommand):
    """How to run a project's tests."""

    __test__ = False

    def runs(
        self, view: RunView, tree: Tree, files: Workspace, trace: Trace, follows_tests: bool
    ) -> TestRuns:
        """The way in for the kernel, which knows nothing of test runners."""
        return TestRuns(view, tree, files, trace, follows_tests)


@attrs.frozen(kw_only=True)
class _Wanted:
    """A run that is asked for. Two of one check are the same run if all but ``watch`` agrees."""

    command: TestCommand
    variant: Variant | None = None
    reverted: Tree = attrs.Factory(dict)  # what the variant's reverted paths become
    only: tuple[str, ...] = ()
    timeout: float | None = None  # in place of the command's
    confined: Confinement = False
    watch: Mapping[str, Any] = attrs.Factory(dict)  # the probes' settings


@attrs.frozen
class TestRun(_Wanted):
    """One run of a test command. ``result`` says how the command ended."""

    __test__ = False

    result: CommandResult
    report: RunReport
    problem: str = ""  # why the JUnit file that was asked for gave no report
    written: frozenset[str] = frozenset()  # by the tests: in the copy, if they ran in one
    is_remembered: bool = False  # an earlier check made it

    @property
    def tests(self) -> dict[str, Case]:
        """Each test's result, by id."""
        return {case.id: case for case in self.report.cases}

    @property
    def is_whole(self) -> bool:
        """Whether it is the whole suite, on the workspace as it is."""
        return not (self.variant or self.only)

    def remember(self, view: RunView, tree: Tree) -> None:
        """Keep it for a later check. ``tree`` is the workspace as that will find it."""
        if self.is_whole and self.command.cache is not False and not self.is_remembered:
            record = run_cache.Record(self.result, self.report, self.written)
            run_cache.remember(view, tree, self.command, self.watch, record)


@attrs.frozen
class TestRuns:
    """The runs of one check. Variants revert files to ``baseline``."""

    __test__ = False

    view: RunView
    baseline: Tree
    workspace: Workspace
    trace: Trace  # of the verifier that asks
    follows_tests: bool  # whether ``TestsPass`` has had its say before the verifier that asks

    def run(
        self,
        command: TestCommand,
        variant: Variant | None,
        only: tuple[str, ...],
        timeout: float | None,
        watch: Mapping[str, Any],
        fresh: bool = False,
        *,
        confined: Confinement = False,
    ) -> TestRun:
        if confined and variant is None:
            raise ContractError("A confined test run needs a copy: give it a Variant")
        paths = variant.revert if variant else ()
        reverted = {path: self.baseline[path] for path in paths if path in self.baseline}
        asked: dict[str, Any] = {
            "command": command,
            "variant": variant,
            "reverted": reverted,
            "only": only,
            "timeout": timeout,
            "confined": confined,
        }
        made: list[TestRun] = self.view.test_runs
        same = [run for run in made if all(getattr(run, k) == v for k, v in asked.items())]
        if same and not fresh and watch.items() <= same[-1].watch.items():
            return same[-1]
        is_whole = not (variant or only)
        if is_whole and self._is_the_contracts(command):
            watch = {**self.view.watch, **watch}
        wanted = _Wanted(**asked, watch=watch)
        earlier = self._earlier(wanted) if is_whole and not (fresh or same) else None
        made.append(earlier or self._make(wanted))
        return made[-1]

    def control(self, run: TestRun) -> TestRun:
        """A failure in a variant counts only if an unaltered copy does as the workspace does.

        Tests that fail when they run alone are run again with their files, and then with the
        whole suite. Returns the run to believe.
        """
        if not run.variant or _is_green(run):
            return run
        copy = self.run(run.command, Variant(), run.only, run.timeout, {}, confined=run.confined)
        if _is_green(copy):
            return run
        whole = (r for r in self.view.test_runs[::-1] if r.is_whole and r.command == run.command)
        real = next(whole, None) or self.run(run.command, None, (), None, {})
        if not (difference := _difference(run, copy, real)):
            return run
        if not run.only:
            _no_evidence(
                f"Even with nothing altered, they fail only there: {difference}",
                "the tests may need a port, a service or files that a copy does not have",
            )
        tests = real.tests
        files = tuple(sorted({tests[name].file if name in tests else "" for name in run.only}))
        wider = () if "" in files else files
        # More tests need more time, and a busy machine twice as much.
        timeout = run.timeout and run.timeout + 2 * real.result.seconds
        again = self.run(run.command, run.variant, wider, timeout, run.watch, confined=run.confined)
        return self.control(again)

    def _is_the_contracts(self, command: TestCommand) -> bool:
        members = self.view.verifiers.values()
        return any(m.provides_tests and m.verifier.test_command == command for m in members)

    def _earlier(self, wanted: _Wanted) -> TestRun | None:
        """Tests depend on more than the files, so by default an earlier run is only a baseline."""
        view, command = self.view, wanted.command
        # TestsPass made no run, or this one would not be asked for: it has reused its pass.
        is_judged = self.follows_tests and self._is_the_contracts(command)
        is_baseline = view.baselines is not None
        if command.cache is False or view.fresh or not (command.cache or is_baseline or is_judged):
            return None
        if not (kept := run_cache.recall(view, command, wanted.watch)):
            return None
        run = _ended(wanted, kept.result, kept.report, written=kept.written, is_remembered=True)
        return run if is_judged or view.reuses_failures or _is_green(run) else None

    def _make(self, wanted: _Wanted) -> TestRun:
        self.workspace.follow(self.view.control, pattern=wanted.command.junit or "")
        if wanted.variant:
            run = self._in_copy(wanted)
        else:
            before = self.view.scan
            run = self._in_workspace(wanted)
            run = attrs.evolve(run, written=frozenset(self.workspace.scan().written_since(before)))
        self.workspace.follow(self.view.control, run.report.loaded | run.report.discovered)
        return run

    def _in_workspace(self, wanted: _Wanted) -> TestRun:
        """Where the command can give no whole report there, an unaltered copy stands in."""
        run, root = self._launch(wanted, None), self.workspace.root
        if run.result.timed_out:
            return run
        # A script that sets PYTHONPATH or NODE_OPTIONS drops the probe. A copy of it need not.
        if not run.report.runners and wanted.command.reattached(root, root):
            return self._in_copy(wanted)
        # Gradle and make skip the tests whose report is up to date. A copy has no old reports.
        if run.report.may_have_skipped:
            return max(run, self._in_copy(wanted), key=lambda one: len(one.report.cases))
        # A coverage tool may count ChangeTested's marks as code, and then miss its threshold.
        if run.report.marked and not (run.result.ok or run.report.failures):
            watch = {key: value for key, value in wanted.watch.items() if key != "reach"}
            plain = self._launch(attrs.evolve(wanted, watch=watch), None)
            if _is_green(plain):  # it stands whole: a status never vouches for another run's report
                self.trace.notes.append(
                    f"The test command first exited with status {run.result.returncode}, though no "
                    "test failed. It passed when it ran again with no lines watched."
                )
                return attrs.evolve(plain, watch=wanted.watch)
        return run

    def _in_copy(self, wanted: _Wanted) -> TestRun:
        command, root, variant = wanted.command, self.workspace.origin, wanted.variant or Variant()
        # A daemon, such as Gradle's, would see the real files at an overlay's path.
        with self.workspace.scratch(
            self.view.scan.skipped, self.baseline, for_tests=True, overlay=not command.junit
        ) as scratch:
            variant.apply(scratch)
            scripts, reports = command.reattached(root, scratch.root), command.reports(scratch.root)
            Variant(write=scripts, delete=reports).apply(scratch)
            scratch.mark()
            run = self._launch(wanted, scratch)
            if variant.paths and scratch.cwd != root:
                _require_the_copy(run.report, variant, root, scratch.cwd)
            return attrs.evolve(run, written=frozenset(scratch.written()))

    def _launch(self, wanted: _Wanted, scratch: Scratch | None) -> TestRun:
        command, workspace = wanted.command, self.workspace
        self.trace.ran = True

        def launch(env: dict[str, str], folder: Path) -> CommandResult:
            return run_command(
                self.view,
                command.command,
                timeout=wanted.timeout or command.timeout,
                env=env,
                scratch=scratch,
                sandbox=command.sandbox,
                writable=[folder],
                confined=wanted.confined,
            )

        root, files = scratch.root if scratch else workspace.root, sorted(self.view.scan.tree)
        settings = {**wanted.watch, "only": list(wanted.only)}
        found = command.run(workspace.origin, root, files, settings, launch, workspace.environ)
        return _ended(wanted, *found)


def _ended(wanted: _Wanted, result: CommandResult, report: RunReport, **more: Any) -> TestRun:
    return TestRun(result, report, report.problem, **attrs.asdict(wanted, recurse=False), **more)


def _is_green(run: TestRun) -> bool:
    return run.result.ok and not run.report.failures


def _difference(run: TestRun, copy: TestRun, real: TestRun) -> str:
    """What went wrong in the variant and in the unaltered copy, and not in the workspace."""
    failed, output = run.report.ids(FAILED), tail(copy.result.output, 500)
    if lost := sorted(failed & copy.report.ids(FAILED) - real.report.ids(FAILED)):
        return f"{listing(lost)}\n{clip(copy.tests[lost[0]].message.strip(), 500)}"
    if not failed and real.report.ids(PASSED) and not copy.report.ids(PASSED):
        return f"no test passed.\n{output}"
    if not failed and real.result.ok and not copy.result.ok:
        return f"the command failed.\n{output}"
    return ""


def _require_the_copy(report: RunReport, variant: Variant, workspace: Path, copy: Path) -> None:
    """A run that went back to the real tests, or to a file that was altered, shows nothing."""
    real = sorted(report.real & (variant.paths | report.test_files))
    strayed = (p for p in map(Path, report.folders) if not p.is_relative_to(copy))
    if real or any(folder.is_relative_to(workspace) for folder in strayed):
        _no_evidence(
            f"They loaded the workspace's own {listing(real) or 'files'} all the same.",
            "the command or a script must not name the workspace by a fixed path",
        )


def _no_evidence(what: str, advice: str) -> NoReturn:
    raise CannotVerify(
        "copy_differs",
        f"The gate had to run the tests in a copy of the workspace. {what}",
        f"This is no fault in the work. Tell the operator: {advice}.",
    )
