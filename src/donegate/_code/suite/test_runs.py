"""Every test run of the gate: in the workspace or in a variant, and none of them twice."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import attrs

from donegate._code.runners import run as runners
from donegate._code.runners.report import FAILED, PASSED, Case
from donegate._code.runners.run import TestCommand
from donegate._code.suite import run_cache
from donegate._common.errors import CannotVerify, ContractError
from donegate._common.text import clip, listing, tail
from donegate._exec.process import CommandResult
from donegate._files.scratch import Scratch
from donegate._files.temporary import needing_room
from donegate._files.tree import Tree
from donegate._files.variant import Variant
from donegate._files.workspace import Workspace
from donegate._gate.view import RunView


@attrs.frozen(kw_only=True)
class TestRun(runners.ReportedRun):
    """One run of a test command. ``result`` says how the command ended."""

    __test__ = False

    command: TestCommand
    variant: Variant | None = None
    only: tuple[str, ...] = ()
    timeout: float | None = None  # in place of the command's
    watch: Mapping[str, Any] = attrs.Factory(dict)
    written: frozenset[str] = frozenset()  # by the tests: in the copy, if they ran in one
    reverted: Tree = attrs.Factory(dict)  # what the variant's reverted paths became
    confined: bool = False
    is_remembered: bool = False  # an earlier check made it

    @property
    def tests(self) -> dict[str, Case]:
        """Each test's result, by id."""
        return {case.id: case for case in self.report.cases}

    @property
    def is_whole(self) -> bool:
        """Whether it is the whole suite, on the workspace as it is."""
        return not (self.variant or self.only)


@attrs.frozen
class TestRuns:
    """The runs of one check. Variants revert files to ``baseline``."""

    __test__ = False

    view: RunView
    baseline: Tree
    workspace: Workspace
    launch: Callable[..., CommandResult]
    observed: Callable[[TestCommand], dict[str, Any]]
    reuses_failures: bool

    def run(
        self,
        command: TestCommand,
        variant: Variant | None,
        only: tuple[str, ...],
        timeout: float | None,
        watch: Mapping[str, Any],
        fresh: bool = False,
        *,
        confined: bool = False,
    ) -> TestRun:
        paths = variant.revert if variant else ()
        reverted = {path: self.baseline[path] for path in paths if path in self.baseline}
        wanted: dict[str, Any] = {"command": command, "variant": variant, "reverted": reverted}
        wanted |= {"only": only, "timeout": timeout, "confined": confined}
        if confined and variant is None:
            raise ContractError("A confined test run needs a copy: give it a Variant")
        made: list[TestRun] = self.view.test_runs
        same = [run for run in made if all(getattr(run, k) == v for k, v in wanted.items())]
        if same and not fresh and watch.items() <= same[-1].watch.items():
            return same[-1]
        remembered = None
        if not (variant or only):
            watch = {**self.observed(command), **watch}
            if command.cache and not (fresh or self.view.fresh):
                failures = self.reuses_failures or self.view.reuses_failures
                tree, control = self.view.scan.tree, self.view.control
                known = self.workspace, tree, control
                remembered = run_cache.recall(*known, command, watch, failures)
        runs = attrs.evolve(self, launch=partial(self.launch, confined=confined))
        facts = remembered or runs._facts(command, variant, only, timeout, watch)
        made.append(TestRun(**facts | wanted, is_remembered=bool(remembered)))
        return made[-1]

    def control(self, run: TestRun) -> None:
        """A failure in a variant counts only if an unaltered copy does as the workspace does."""
        failed = {case.id for case in run.report.cases if case.status == FAILED}
        if not run.variant or (run.result.ok and not failed):
            return
        copy = self.run(run.command, Variant(), run.only, run.timeout, {}, confined=run.confined)
        if copy.result.ok and not any(case.status == FAILED for case in copy.report.cases):
            return
        whole = (
            r for r in reversed(self.view.test_runs) if r.is_whole and r.command == run.command
        )
        real = next(whole, None) or self.run(run.command, None, run.only, run.timeout, {})
        here, there = real.tests, copy.tests
        lost = [
            there[name]
            for name in sorted(failed & there.keys())
            if there[name].status == FAILED and (name not in here or here[name].status != FAILED)
        ]
        if lost:
            what = f"{listing(case.id for case in lost)}\n{clip(lost[0].message.strip(), 500)}"
        elif _has_passes(real) and not (failed or _has_passes(copy)):
            what = f"no test passed.\n{tail(copy.result.output, 500)}"
        elif real.result.ok and not (failed or copy.result.ok):
            what = f"the command failed.\n{tail(copy.result.output, 500)}"
        else:
            return
        raise CannotVerify(
            "copy_differs",
            "The gate had to run the tests in a copy of the workspace. Even with nothing "
            f"altered, they fail there and not in the workspace: {what}",
            "This is no fault in the work. Tell the operator: the tests may need a port, a service "
            "or files that a copy does not have.",
        )

    def _facts(
        self,
        command: TestCommand,
        variant: Variant | None,
        only: tuple[str, ...],
        timeout: float | None,
        watch: Mapping[str, Any],
    ) -> dict[str, Any]:
        if timeout is not None:
            command = attrs.evolve(command, timeout=timeout)
        settings = dict(watch) | ({"only": list(only)} if only else {})
        self.workspace.follow(self.view.control, pattern=command.junit or "")
        if variant:
            run, written = self._in_copy(command, variant, settings)
        else:
            before, root = self.view.scan, self.workspace.root
            run = self._launch(command, None, settings)
            # A script that sets PYTHONPATH or NODE_OPTIONS drops the probe. A copy of it need not.
            if not (run.report.runners or run.result.timed_out) and command.reattached(root, root):
                run, _ = self._in_copy(command, Variant(), settings)
            written = self.workspace.scan().written_since(before)
        report = run.report
        seen = report.loaded | report.entries | report.plugins | report.installed
        self.workspace.follow(self.view.control, seen | report.test_files)
        return attrs.asdict(run, recurse=False) | {"watch": watch, "written": frozenset(written)}

    def _in_copy(
        self, command: TestCommand, variant: Variant, settings: Mapping[str, Any]
    ) -> tuple[runners.ReportedRun, set[str]]:
        root, skipped = self.workspace.origin, self.view.scan.skipped
        # A daemon, such as Gradle's, would see the real files at an overlay's path.
        with self.workspace.scratch(
            skipped, self.baseline, for_tests=True, overlay=not command.junit
        ) as scratch:
            variant.apply(scratch)
            Variant(write=command.reattached(root, scratch.root)).apply(scratch)
            scratch.mark()
            return self._launch(command, scratch, settings), scratch.written()

    def _launch(
        self, command: TestCommand, scratch: Scratch | None, settings: Mapping[str, Any]
    ) -> runners.ReportedRun:
        def launch(env: dict[str, str], folder: Path) -> CommandResult:
            result = self.launch(
                command.command,
                timeout=command.timeout,
                env=env,
                scratch=scratch,
                sandbox=command.sandbox,
                writable=[folder],
            )
            with needing_room():  # on a full disk the probe's report is cut short
                (folder / "room").write_bytes(bytes(1 << 16))
            return result

        workspace, files = self.workspace, sorted(self.view.scan.tree)
        root = scratch.root if scratch else workspace.root
        return command.run(workspace.origin, root, files, settings, launch, workspace.environ)


def _has_passes(run: TestRun) -> bool:
    return any(case.status == PASSED for case in run.report.cases)
