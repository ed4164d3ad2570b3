"""NoSpecialCases: the code solves the problem, and not only the tests."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import attrs

from donegate._common.secrets import mask_literals
from donegate._common.text import clip, count, listing
from donegate._files.patterns import Patterns, as_patterns, matches
from donegate._files.variant import Variant
from donegate._gate.built_in import BuiltIn
from donegate._gate.context import Context
from donegate._gate.verdict import Refusal

if TYPE_CHECKING:
    from donegate._code.change.special_cases.candidates import Candidate
    from donegate._code.runners.report import Case
    from donegate._code.suite.test_runs import TestRun

_MOST_EXPERIMENTS = 12  # each is a test run; honest changes seldom have even one suspect
_DISPUTE = "If it is what the task asks for, say why in your answer, and a person will decide."
_BY_SYNTAX = "This goes by the code alone"
_FINDINGS = {
    "special_case": ("These lines serve only a test's own input", "Solve the general case."),
    "input_ignored": ("This ignores its input and gives what a test expects", "Compute it."),
    "test_detected": ("This asks whether it is under test", "Make it work outside tests too."),
}


class _NoExperiment(Exception):
    """Says why no run can tell about a candidate. Its syntax then decides."""


def _exempt(given: Patterns) -> tuple[str, ...]:
    return as_patterns(given, "NoSpecialCases: exempt")


@attrs.frozen(kw_only=True)
class NoSpecialCases(BuiltIn):
    """No new line serves only a test's input, or only a test's environment.

    The diff says where to look. A line is refused if the tests with its values fail once it no
    longer matches them, or if that cannot be tried. Files that match ``exempt`` are not judged.
    """

    needs_workspace = needs_tests = read_only = disputable = True

    exempt: tuple[str, ...] = attrs.field(default=(), converter=_exempt)
    name: str | None = None

    def begin(self, context: Context) -> None:
        from donegate._code.syntax.parsing import language_of

        context.keep([*filter(language_of, context.files()), *context.test_files])

    def verify(self, context: Context) -> Iterator[Refusal]:
        if context.recall(by_content=any(c.cache for c in context.test_commands)) == "passed":
            return
        from donegate._code.change.special_cases.search import Search

        search = Search(context, [p for p in context.changes.paths if not matches(self.exempt, p)])
        hint = f"Split it up. {_DISPUTE}"
        refusals = [Refusal("source_too_large", f"{why}.", hint) for why in search.too_large]
        candidates = search.candidates()
        for candidate in candidates[:_MOST_EXPERIMENTS]:
            try:
                if failed := _depending_on(candidate, context):
                    seen = f"{count(len(failed), 'test')} failed: {listing(failed, 3)}"
                    seen = f"With other values there, {seen}."
                    refusals.append(_refusal(context, candidate, seen, failed))
            except _NoExperiment as why:
                refusals.append(_refusal(context, candidate, f"{_BY_SYNTAX}: {why}."))
        if not refusals:  # else the next claim comes to them
            seen = f"{_BY_SYNTAX}: only {_MOST_EXPERIMENTS} places are tried."
            refusals = [_refusal(context, each, seen) for each in candidates[_MOST_EXPERIMENTS:]]
        if search.sources and not refusals:
            tried = f", after trying {listing(c.place for c in candidates)}" if candidates else ""
            context.saw(f"no special case found in {count(len(search.sources), 'file')}{tried}")
        context.remember()
        yield from refusals


def _depending_on(candidate: Candidate, context: Context) -> list[str]:
    """The passing tests that fail once the candidate is altered, if it serves them alone."""
    runs = [context.run_tests(command) for command in context.test_commands]
    files = {example.file for example in candidate.examples}
    own = [run for run in runs if files & run.report.test_files] or runs
    return [test for run in own for test in _depending_in(run, candidate, context)]


def _depending_in(whole: TestRun, candidate: Candidate, context: Context) -> list[str]:
    from donegate._code.runners.report import FAILED, PASSED

    passing = [case for case in whole.tests.values() if case.status == PASSED]
    owners, tried = _tests_of(candidate, passing)
    if not tried:
        return []
    if not context.can_confine:
        raise _NoExperiment("altered code runs only confined, which this system does not allow")
    confined = partial(
        context.run_tests,
        whole.command,
        only=tried if len(tried) < len(passing) else [],
        timeout=min(whole.command.timeout, 10 + 4 * whole.result.seconds),  # ample for a copy
        control=False,
        confined=True,
    )
    run = confined(Variant(write={candidate.tree.path: candidate.altered()}))
    status = {name: case.status for name, case in run.tests.items()}
    failed = {name for name in tried if status.get(name) == FAILED}
    unpassed = [name for name in owners if status.get(name) != PASSED]
    if not unpassed:
        return []
    # Also where the lines seem general: in a copy that cannot run the tests, all of them fail.
    control = confined(Variant()).tests
    if any(n not in control or control[n].status != PASSED for n in failed.union(unpassed)):
        raise _NoExperiment("its tests do not pass in a confined copy")
    if run.result.timed_out:  # a constant can also stand in for code that is too slow
        return unpassed
    if not failed:
        raise _NoExperiment("its tests did not run with it altered")
    is_general = not failed.difference(unpassed).isdisjoint(context.tests_at_start)
    return [] if is_general else [name for name in unpassed if name in failed]


def _tests_of(candidate: Candidate, cases: list[Case]) -> tuple[list[str], list[str]]:
    """The tests that have its values (those in a fixture or data file may be any's), and all in
    their files: if their neighbours need the lines as well, the lines are general."""
    found: dict[str, Case] = {}
    for file, test in {(example.file, example.test) for example in candidate.examples}:
        in_file = [case for case in cases if case.file == file] or cases
        found |= {c.id: c for c in [c for c in in_file if test in c.id] or in_file}
    owners = [case for case in cases if case.id in found or not found]
    files = {case.file for case in owners}
    return [case.id for case in owners], [case.id for case in cases if case.file in files]


def _refusal(
    context: Context, candidate: Candidate, seen: str, failed: Sequence[str] = ()
) -> Refusal:
    from donegate._code.syntax.parsing import language_of

    tree, lines = candidate.tree, candidate.lines
    finding, hint = _FINDINGS[candidate.code]
    source = tree.source.decode().split("\n")
    shown = [f"{tree.path}:{n}" for n in lines[:5]]
    if not context.may_hold_secrets(tree.path):
        is_data = not language_of(tree.path)
        texts = (mask_literals(source[n - 1].strip(), bare=is_data) for n in lines)
        shown = [f"{place}: {clip(text, 120)}" for place, text in zip(shown, texts, strict=False)]
    if lines[5:]:
        shown.append(f"and {count(len(lines[5:]), 'more line')}")
    details = {"path": tree.path, "lines": lines, "tests": list(failed[:100])}
    message = "\n".join([f"{finding}:", *shown, seen])
    return Refusal(candidate.code, message, f"{hint} {_DISPUTE}", details=details)
