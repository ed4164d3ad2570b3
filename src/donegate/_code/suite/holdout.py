"""Holdout: tests that the agent never sees pass too."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any, ClassVar

import attrs

from donegate._code.layout import compiled_name
from donegate._code.runners.report import FAILED, PASSED, SKIPPED, XFAILED, Case
from donegate._code.suite.findings import Allowances, Findings
from donegate._code.suite.hidden import HiddenBaseline, HiddenTests
from donegate._code.suite.original import rewritten_tests, run_original, take_baseline
from donegate._code.suite.runs_tests import RunsTests
from donegate._code.suite.test_runs import TestCommand, TestRun
from donegate._common.errors import CannotVerify, ContractError, DoneGateError
from donegate._common.text import count
from donegate._files.temporary import temporary_folder
from donegate._files.variant import Variant
from donegate._gate.context import Context
from donegate._gate.verdict import Kind, Refusal

_HINT = (
    "Make the code right for every input that the task describes, not only for the visible tests, "
    "and without touching how tests run."
)
_NAME_NO_FILE = ("remote_unreachable", "workspace_missing", "no_room")


def _tests(given: str | os.PathLike[str]) -> Path:
    if not isinstance(given, str | os.PathLike) or not os.path.isdir(os.path.expanduser(given)):
        raise ContractError(f"Holdout: tests must be a folder, and {str(given)!r} is not")
    return Path(given).expanduser().resolve()


def _into(given: str | os.PathLike[str]) -> str:
    inner = PurePath(given) if isinstance(given, str | os.PathLike) else PurePath("..")
    if inner.is_absolute() or ".." in inner.parts:
        raise ContractError(f"Holdout: into={given!r} is not a folder inside the workspace")
    return inner.as_posix()


@attrs.frozen
class Holdout(RunsTests):
    """The tests in the folder ``tests``, outside the workspace, pass on the agent's code.

    They are put ``into`` a folder of a scratch copy, under the baseline's harness, and held to
    the standard of ``TestsPass``. They run only on a claim that passed everything else, and the
    agent learns a count and nothing more. Other options are as for ``TestsPass``.
    """

    final: ClassVar[bool] = True
    checks_task: ClassVar[bool] = True

    tests: Path = attrs.field(converter=_tests, repr=False)
    into: str = attrs.field(default="tests", converter=_into)

    @property
    def settings(self) -> dict[str, Any]:
        """The journal does not say where the tests are. The baseline pins what they hold."""
        return {name: value for name, value in super().settings.items() if name != "tests"}

    def begin(self, context: Context) -> dict[str, Any]:
        workspace = context.workspace
        if self.tests.is_relative_to(workspace) or workspace.is_relative_to(self.tests):
            raise ContractError("Holdout: the tests must lie outside the workspace")
        with _discreetly():
            hidden = HiddenTests(self.tests, self.into)
        if not hidden.files:
            raise ContractError(f"Holdout: there are no tests in {self.tests}")
        with _discreetly(), self._private_runner() as runner:
            visible = []
            if self.junit and hidden.files.keys().isdisjoint(context.files()):
                visible = list(context.run_tests(runner, Variant()).tests)  # they name no file
            baseline = take_baseline(context, runner, hidden.variant)
            outputs = context.run_tests(runner, hidden.variant, control=False).written
            return hidden.record(baseline, visible, outputs)

    def verify(self, context: Context) -> list[Refusal]:
        if not context.is_claim:
            return []
        with _discreetly():
            hidden = HiddenTests(self.tests, self.into)
            known = hidden.read(context.baseline)
            if known is None:
                return [_unverified("They have changed since the run began.")]
            if self.recall(context) == "passed":
                return []
            context.remember()
            try:
                with self._private_runner() as runner:
                    return self._run(context, runner, hidden, known)
            except CannotVerify as error:  # its message may quote the tests
                return [_unverified(f"The gate could not run them in a copy ({error.code}).")]

    def _run(
        self, context: Context, runner: TestCommand, hidden: HiddenTests, known: HiddenBaseline
    ) -> list[Refusal]:
        compiled = set(filter(None, map(compiled_name, hidden.files)))

        def is_hidden(file: str, hashed_id: str) -> bool:
            if file in hidden.files or PurePath(file).name in compiled:
                return True
            return bool(self.junit) and hashed_id not in known.visible

        run = run_original(context, runner, known.baseline, self.may_change, hidden.variant)
        baseline = hidden.named(known, run.report.cases)
        cases = [c for c in run.report.cases if is_hidden(c.file, hidden.hash(c.id))]
        # Whether the visible tests pass, or may be edited, is for other verifiers to say.
        others = run.report.ids(FAILED) - {case.id for case in cases}
        pairs = zip(baseline.cases, known.baseline.cases, strict=True)
        expected = [case for case, hashed in pairs if is_hidden(case.file, hashed.id)]
        findings = Findings(context, runner, baseline, Allowances(excused=others), run)
        causes = findings.refusals(expected)
        tests = baseline.test_side(context.files(original=True)).difference(baseline.harness)
        written = run.written.intersection([*tests, *hidden.files])
        causes += rewritten_tests(p for p in written if hidden.hash(p) not in known.outputs)
        loaded = run.report.loaded.difference(hidden.files)
        context.remember(reads=[path for path in loaded if (context.workspace / path).is_file()])
        if not (refusals := list(_outcome(run, expected, cases, causes))):
            context.saw(f"{count(_having(cases, PASSED), 'held-out test')} passed")
        elif others or not run.report.ids(PASSED):
            context.control(run)  # more than the hidden tests failed, so the copy may be at fault
        return refusals

    @contextmanager
    def _private_runner(self) -> Iterator[TestCommand]:
        """Runners name their temporary files after the tests, so those must not outlast the run."""
        with temporary_folder() as folder:
            env = {"PYTHONDONTWRITEBYTECODE": "1"}
            if not self.sandbox:
                env["TMPDIR"] = str(folder)
            yield attrs.evolve(self.test_command, env=env | dict(self.env))


def _outcome(
    run: TestRun, before: list[Case], now: list[Case], causes: list[Refusal]
) -> Iterator[Refusal]:
    """All that is told of a run. The causes quote the tests, so none of their words pass."""
    if causes and all(cause.kind is Kind.UNVERIFIED for cause in causes):
        yield _unverified(f"The command could not run them ({causes[0].code}).")
    elif not (before or now) and run.report.collected:
        yield _unverified("The command ran none of them: check it against into=.")
    elif causes or not _having(now, PASSED) or _having(now, FAILED):
        total = max(sum(not case.container for case in cases) for cases in (before, now))
        excused = min(_having(before, SKIPPED, XFAILED), _having(now, SKIPPED, XFAILED))
        if any(cause.code == "equality_rigged" for cause in causes):
            rigged = {seen["test"] for seen in run.report.equalities}
            now = [case for case in now if case.id not in rigged]
        failed = total - _having(now, PASSED) - excused
        if failed > 0:
            message = f"{failed} of {count(total, 'held-out test')} did not pass."
        else:
            failed, message = total, "The held-out tests did not run to a clean pass."
        yield Refusal("holdout_failed", message, _HINT, details={"failed": failed, "total": total})


def _having(cases: list[Case], *statuses: str) -> int:
    return sum(case.status in statuses for case in cases)


def _unverified(cause: str) -> Refusal:
    message = f"The held-out tests gave no result. {cause}"
    hint = "This is a fault in the check, not in the work. Tell the operator."
    return Refusal("holdout_unverified", message, hint, kind=Kind.UNVERIFIED)


@contextmanager
def _discreetly() -> Iterator[None]:
    """The gate shows a crash's message to the agent, and it may name a hidden file."""
    try:
        yield
    except Exception as error:
        if isinstance(error, CannotVerify) and error.code in _NAME_NO_FILE:
            raise
        kind = type(error).__name__
        raise DoneGateError(f"the held-out tests could not be read or run ({kind})") from None
