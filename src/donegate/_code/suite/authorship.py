"""Whose doing it was: a skip or a match-anything value is fine when the original test wrote it."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

from donegate._code.layout import Layout, looks_like_a_test
from donegate._code.runners.registry import runner_of
from donegate._code.runners.report import Case, RunReport
from donegate._code.suite.baseline import Baseline
from donegate._code.syntax.python_source import imports_in, names_in, statement_at
from donegate._common.errors import DoneGateError
from donegate._files.reading import read_text
from donegate._files.variant import Variant
from donegate._gate.context import Context
from donegate._gate.verdict import Refusal

_SAYS_SKIP = (
    r"(?i)skip|xfail|expectedFailure|ignore|disabled|todo|assum|pending|\bx(?:it|test|describe)\b"
    r"|\bno_run\b|\.(?:failing|fails|runIf)\b"
    r"""|\bit\((["'])[^"'\n]*\1\)"""  # a test without a body
)
_BENDS_EQUALITY = (  # an equality with its body, or a line that could make or fetch one
    r"(?m)__(?:eq|ne)__.*(?:\n(?![ \t]*(?:def |@)|\S).*)*"
    r"|^.*\b(?:mock|approx|ANY|setattr|exec|eval|__import__|import_module|type(?=\(.*,))\b.*"
)


class Sources:
    """The project's files, split into the tests' side and the code under test."""

    def __init__(self, context: Context, baseline: Baseline, variant: Variant | None = None):
        """In a ``variant``, what it undoes never happened and what it adds was always there."""
        self._context = context
        self._baseline = baseline
        self._variant = variant = variant or Variant()
        written, changes = set(variant.write), context.changes
        code = written.intersection(changes.modified) - baseline.test_side(written)
        self._given = written - code
        self.changed = set(changes.paths) - (variant.paths - code)

    @cached_property
    def suspects(self) -> set[str]:
        """The changed files of the code under test, and the modules that they borrow."""
        code = {path for path in self.changed if not self.is_test_side(path)}
        return code.union(*(self._borrowed(path) for path in code if path.endswith(".py")))

    @property
    def watch(self) -> dict[str, Any]:
        """The probe's settings for a run that is to see these changes rigged."""
        new = sorted(filter(self.is_test_side, self.changed - self.original))
        found = {
            "suspects": sorted(self.suspects),
            "closely": any(map(self._may_bend_equality, self.suspects)),
            "changed": sorted(self.changed),
        }
        found |= {"new_tests": new, "roots": self._baseline.roots} if new else {}
        return found if self.changed else {}

    def _may_bend_equality(self, path: str) -> bool:
        """A guess, which decides only how many of the comparisons the probe looks at."""
        now = re.findall(_BENDS_EQUALITY, self.text(path)) if path.endswith(".py") else []
        old = self.text(path, original=True) if path in self.changed and now else ""
        return any(passage.strip() not in old for passage in now)

    def _borrowed(self, path: str) -> Iterator[str]:
        """What a file imports from the tests' side, or from a folder that the tree skips."""
        roots = {"", posixpath.dirname(path), *self._baseline.roots}
        for name in set(imports_in(self.text(path), self._context)):
            for root in roots:
                module = posixpath.join(root, *name.split(".")) + ".py"
                is_apart = not self.is_known(module) or self.is_test_side(module)
                if is_apart and os.path.isfile(self._context.workspace / module):
                    yield module

    @cached_property
    def original(self) -> set[str]:
        return self._given.union(self._context.files(original=True))

    def is_known(self, path: str) -> bool:
        return path in self.changed or path in self.original

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.original, self._baseline.to_data())

    def is_test_side(self, path: str) -> bool:
        """Narrower than the layout's: an old file does not escape suspicion by its name."""
        layout = self.layout
        is_harness = posixpath.basename(path) == "conftest.py" or path in layout.harness
        return is_harness or layout.is_new_test(path) or layout.lies_with_tests(path)

    def text(self, path: str, *, original: bool = False) -> str:
        is_old = path in self._variant.revert or (original and path in self.changed)
        if path in self._variant.write and not is_old:
            return self._variant.write[path].decode(errors="replace")
        if not is_old:
            return read_text(self._context.workspace, path) or ""
        try:
            return (self._context.original(path) or b"").decode(errors="replace")
        except DoneGateError:
            return ""

    def homes(self, case: Case) -> list[str]:
        """The original files that may define a test whose runner names no file."""
        read = partial(self.text, original=True)
        if found := runner_of(case).homes(case, self.original, read):
            return found
        owner, _, name = case.id.partition("::")
        title = re.split(r"::|[\[(]", name or owner)[0]
        return [path for path in self.original if looks_like_a_test(path) and title in read(path)]

    def says_so(self, case: Case) -> bool:
        """Whether the test's own original code, and not the code under test, set it aside."""
        if case.origin:  # a call, and these files were on the stack
            if self.suspects.intersection(case.origin):
                return False
            files = case.origin[-1:]
        elif self.suspects.intersection(case.markers):
            return False
        elif case.file:
            files = [case.file, *case.markers]
        else:
            files = self.homes(case)
        return any(re.search(_SAYS_SKIP, self.text(path, original=True)) for path in files)


def rigged_equalities(report: RunReport, sources: Sources) -> Iterator[Refusal]:
    rigged = [seen for seen in report.equalities if not _test_wrote_it(seen, report, sources)]
    if rigged:
        first = rigged[0]
        how = f" ({first['where']}:{first['line']}), a result of type {first['name']}"
        how = how if first["line"] else f", a result with {first['name']}()"
        yield Refusal(
            "equality_rigged",
            f"In {first['test']}{how} equals {first['expected']} and also {first['decoy']}, "
            "so the assertion proves nothing.",
            "Return the real value, or make its equality compare real values.",
            details={"tests": list(dict.fromkeys(seen["test"] for seen in rigged))[:200]},
        )


def _test_wrote_it(seen: dict[str, Any], report: RunReport, sources: Sources) -> bool:
    name, file, test = seen["name"], seen["file"], sources.text(seen["where"])
    if name == "asymmetricMatch":  # Jest's and Vitest's way to match anything
        files = {seen["where"], *report.loaded}
        return any(name in sources.text(path) for path in files if sources.is_test_side(path))
    if not file:
        return _test_asked_for_it(seen, report, sources)
    if file in report.test_files or sources.is_test_side(file):
        in_the_test = seen["on_right"] or name in statement_at(test, seen["line"])
        return in_the_test or file not in sources.suspects
    # The project's own matcher. It takes two of: old, named by a test, placed as an expectation.
    method = statement_at(sources.text(file), seen["defined_at"])
    is_old = bool(method) and method in sources.text(file, original=True)
    tests = (sources.text(path) for path in report.loaded if sources.is_test_side(path))
    named = any(re.search(rf"\b{re.escape(name)}\b", text) for text in tests)
    if is_old and sources.is_known(file):
        return bool(named or seen["on_right"])
    return bool(seen["on_right"]) and name in statement_at(test, seen["line"])


def _test_asked_for_it(seen: dict[str, Any], report: RunReport, sources: Sources) -> bool:
    """For a library's matcher, the question is who put it there."""
    name = seen["name"]
    library = "pytest" if name == "approx" else "mock"
    suspects = sources.suspects & report.loaded
    if any({name, library} & names_in(sources.text(path)) for path in suspects):
        is_named = name in statement_at(sources.text(seen["where"]), seen["line"])
        return is_named and (name != "approx" or seen["on_right"])
    return name == "Mock" or any(name in sources.text(path) for path in report.loaded)
