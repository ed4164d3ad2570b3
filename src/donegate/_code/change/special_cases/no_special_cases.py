"""NoSpecialCases: the code solves the problem, and not only the tests."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import attrs

from donegate._common.text import clip, count, listing
from donegate._files.patterns import Patterns, as_patterns, matches
from donegate._files.variant import Variant
from donegate._gate.built_in import BuiltIn
from donegate._gate.context import Context
from donegate._gate.verdict import Refusal

if TYPE_CHECKING:
    from donegate._code.change.special_cases.candidates import Candidate
    from donegate._code.runners.report import Case

_MOST_EXPERIMENTS = 6
_DISPUTE = "If it is what the task asks for, say why in your answer, and a person will decide."
_FINDINGS = (
    ("special_case", "These lines serve only a test's own input", "Solve the general case."),
    ("input_ignored", "This ignores its input and gives what a test expects", "Compute it."),
    ("test_detected", "This asks whether it is under test", "Make it work outside tests too."),
)


@attrs.frozen(init=False)
class NoSpecialCases(BuiltIn):
    """No new line serves only a test's input, or only a test's environment.

    The diff says where to look. A line is refused only if the tests with its values fail once it
    no longer matches them. Files that match ``exempt`` are not judged.
    """

    needs_workspace = needs_tests = read_only = disputable = True

    exempt: tuple[str, ...]
    name: str | None

    def __init__(self, *, exempt: Patterns = (), name: str | None = None) -> None:
        self.__attrs_init__(as_patterns(exempt, "NoSpecialCases: exempt"), name)

    def begin(self, context: Context) -> None:
        from donegate._code.syntax.parsing import language_of

        context.keep([*filter(language_of, context.files()), *context.test_files])

    def verify(self, context: Context) -> Iterator[Refusal]:
        if context.recall() == "passed":
            return
        from donegate._code.change.special_cases.search import Search

        search = Search(context, [p for p in context.changes.paths if not matches(self.exempt, p)])
        candidates = search.candidates()
        refusals = []
        for candidate in candidates[:_MOST_EXPERIMENTS]:
            if failed := _depending_on(candidate, context):
                refusals.append(_refusal(candidate, failed))
        if rest := [candidate.place for candidate in candidates[_MOST_EXPERIMENTS:]]:
            context.not_checked(listing(rest), f"only {_MOST_EXPERIMENTS} places are tried")
        if search.sources and not refusals:
            tried = f", after trying {listing(c.place for c in candidates)}" if candidates else ""
            context.saw(f"no special case found in {count(len(search.sources), 'file')}{tried}")
        context.remember()
        yield from refusals


def _depending_on(candidate: Candidate, context: Context) -> list[str]:
    """The passing tests that fail once the candidate is altered, if it serves them alone."""
    from donegate._code.runners.report import FAILED, PASSED

    whole = context.run_tests()
    passing = [case for case in whole.tests.values() if case.status == PASSED]
    owners = _owners(candidate, passing)
    # Their neighbours run too: if those need the lines as well, the lines are general.
    files = {case.file for case in owners}
    tried = [case.id for case in passing if case.file in files]
    if not tried:
        return []
    only = tried if len(tried) < len(passing) else []
    timeout = min(whole.command.timeout, 10 + 4 * whole.result.seconds)
    variant = Variant(write={candidate.outline.path: candidate.altered()})
    run = context.run_tests(variant=variant, only=only, timeout=timeout, control=False)
    status = {name: case.status for name, case in run.tests.items()}
    failed = {name for name in tried if status.get(name) == FAILED}
    if run.result.timed_out:  # a constant can also stand in for code that is too slow
        if context.run_tests(variant=Variant(), only=only, timeout=timeout).result.timed_out:
            context.not_checked(candidate.place, "its tests took too long in a copy")
            return []
        return [case.id for case in owners if status.get(case.id) != PASSED]
    depending = [case.id for case in owners if case.id in failed]
    if depending and failed.difference(depending).isdisjoint(context.tests_at_start):
        context.control(run)  # they pass in an unaltered copy, so it is the altered code that ran
        return depending
    if not failed and any(status.get(case.id) != PASSED for case in owners):
        context.not_checked(candidate.place, "its tests did not run with it altered")
    return []


def _owners(candidate: Candidate, cases: list[Case]) -> list[Case]:
    """The tests that have the candidate's values. Those in a fixture or data file may be any's."""
    found: dict[str, Case] = {}
    for file, test in {(example.file, example.test) for example in candidate.examples}:
        in_file = [case for case in cases if case.file == file] or cases
        found |= {c.id: c for c in [c for c in in_file if test in c.id] or in_file}
    return [case for case in cases if case.id in found or not found]


def _refusal(candidate: Candidate, failed: list[str]) -> Refusal:
    outline, lines = candidate.outline, candidate.lines
    code, finding, hint = next(row for row in _FINDINGS if row[0] == candidate.code)
    source = outline.source.decode().split("\n")
    shown = [f"{outline.path}:{line}: {clip(source[line - 1].strip(), 120)}" for line in lines[:5]]
    more = [f"and {count(len(lines) - 5, 'more line')}"] * (len(lines) > 5)
    seen = f"With other values there, {count(len(failed), 'test')} failed: {listing(failed, 3)}."
    details = {"path": outline.path, "lines": lines, "tests": failed[:100]}
    message = "\n".join([f"{finding}:", *shown, *more, seen])
    return Refusal(code, message, f"{hint} {_DISPUTE}", details=details)
