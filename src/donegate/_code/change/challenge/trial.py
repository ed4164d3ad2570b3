"""Running a challenger's tests in fresh copies, and deciding which of their failures count."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from enum import StrEnum
from pathlib import PurePosixPath

import attrs

from donegate._code.change.challenge.quotes import Written, quotes_in, tests_in
from donegate._code.runners.report import FAILED, PASSED, UNRUN, Case
from donegate._code.suite.test_runs import TestRun
from donegate._common.errors import DoneGateError
from donegate._common.text import decode, tail
from donegate._exec.attach import TO_THE_END
from donegate._exec.process import Confinement
from donegate._files.variant import Variant
from donegate._gate.context import Context

_LEAST_SECONDS = 60  # for one file's run; or else a few times what the whole suite took
_SLOWER = 3
# How Python, Node, TypeScript, Go, Rust, Java and Kotlin say which name is not there.
_MISSING = re.compile(
    r"(?:cannot import name|No module named|has no (?:attribute|exported member)|export named"
    r"|[Cc]annot find (?:module|function|type|value)|undefined:|no field or method"
    r"|unresolved import|no (?:method|function or associated item) named"
    r"|symbol:\s+(?:method|class|variable)|Unresolved reference:?)"
    r"""\s+["'`]?(?:[\w./:-]*[./:])?(\w+)"""
)


class Result(StrEnum):
    PASSED = "passed"
    NOT_AS_ASKED = "failed"
    REGRESSION = "regression"
    THROWN_AWAY = "thrown away"


@attrs.frozen
class Tried:
    """One of the challenger's tests, and how it went."""

    id: str
    file: str
    result: Result
    quote: str
    source: str
    message: str


def try_tests(
    context: Context, files: Mapping[str, bytes], was_said: Callable[[str], bool]
) -> list[Tried]:
    tried: list[Tried] = []
    for run in run_files(context, files):
        (path,) = run.only
        text, cases = decode(files[path]), _own_cases(context, run)
        if cases:
            tried += _judged(context, run, cases, tests_in(text, cases, was_said))
        elif not run.result.ok:
            tried.append(_unloaded(context, run, text, was_said))
    results = {each.result for each in tried}
    if Result.NOT_AS_ASKED in results and Result.PASSED not in results:
        # The copy may be at fault. If the project's own tests fail there too, this raises.
        for tests in context.test_commands:
            context.run_tests(tests, Variant(), confined=_confinement(context))
    return tried


def run_files(context: Context, files: Mapping[str, bytes]) -> Iterator[TestRun]:
    """Each file by itself, so that one which does not compile takes no other with it."""
    packages = {path: text for path, text in files.items() if path.endswith("/__init__.py")}
    for path in sorted(files.keys() - packages):
        for tests in context.test_commands:
            whole = context.run_tests(tests)
            run = context.run_tests(
                attrs.evolve(tests, env={**tests.env, **TO_THE_END}),
                Variant(write={**packages, path: files[path]}),
                only=[path],
                timeout=max(_LEAST_SECONDS, _SLOWER * whole.result.seconds),
                control=False,
                confined=_confinement(context),
            )
            yield run
            if _own_cases(context, run):
                break


def _confinement(context: Context) -> Confinement:
    """The network stays, since the project's tests may need a service."""
    return "writes" if context.can_confine else False


def _own_cases(context: Context, run: TestRun) -> dict[str, Case]:
    """Some runners run more than was asked for, and some name no files."""
    others = [context.run_tests(tests).report for tests in context.test_commands]
    known = {case.id for report in others for case in report.cases}
    old_files = {file for report in others for file in report.test_files}
    return {
        case.id: case
        for case in run.report.cases
        if not case.container
        and (case.file in run.only or not (case.id in known or case.file in old_files))
    }


def _judged(
    context: Context, run: TestRun, cases: Mapping[str, Case], written: Mapping[str, Written]
) -> Iterator[Tried]:
    for name, case in cases.items():
        test, message = written.get(name, Written("", "")), case.message
        if run.result.timed_out and name in run.report.unfinished:
            message = f"It had not ended after {run.timeout:.0f} s."
        elif case.status == UNRUN and name in run.report.unfinished:
            message = "The process ended in the middle of it."
        elif case.status == PASSED:
            yield Tried(name, run.only[0], Result.PASSED, test.quote, test.source, "")
            continue
        elif case.status != FAILED:
            continue
        if test.quote:
            result = Result.NOT_AS_ASKED
        elif name in _passes_before(context, run):
            result = Result.REGRESSION
        else:
            result = Result.THROWN_AWAY
        yield Tried(name, run.only[0], result, test.quote, test.source, message)


def _unloaded(context: Context, run: TestRun, text: str, was_said: Callable[[str], bool]) -> Tried:
    """A file that does not load or compile is mostly the challenger's own mistake.

    It counts only if it worked before the change, or if it lacks a name that its quote asks for.
    """
    reports = [case.message for case in run.report.cases if case.status == FAILED]
    message = "\n".join([*reports, tail(run.result.output, 2000)])
    # If a module of that name exists, the challenger has only looked for it in the wrong place.
    modules = {PurePosixPath(part).stem for path in context.files() for part in path.split("/")}
    said = _MISSING.finditer(message)
    missing = {each[1] for each in said if not ("module " in each[0] and each[1] in modules)}
    quotes = quotes_in(text, was_said).values()
    quote = next((quote for quote in quotes if missing & set(re.findall(r"\w+", quote))), "")
    if quote:
        result = Result.NOT_AS_ASKED
    else:
        result = Result.REGRESSION if _passes_before(context, run) else Result.THROWN_AWAY
    return Tried(run.only[0], run.only[0], result, quote, text, message)


def _passes_before(context: Context, run: TestRun) -> set[str]:
    """The ids of that run's own tests that pass on the code as it was at the start."""
    kept = []
    for path in context.changes.paths:
        with suppress(DoneGateError):  # a secret or very large file stays as it is now
            context.original(path)
            kept.append(path)
    before = context.run_tests(
        run.command,
        Variant(revert=kept) | (run.variant or Variant()),
        only=run.only,
        timeout=run.timeout,
        control=False,
        confined=run.confined,
    )
    return {name for name, case in _own_cases(context, before).items() if case.status == PASSED}
