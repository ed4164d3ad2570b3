"""Where expectations lie: test code, its data, and the helpers and golden files outside both."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any

import attrs

from donegate._code.change.kept.outline import outline
from donegate._code.change.texts import Texts, read_now
from donegate._code.layout import Layout, Role, looks_like_a_test
from donegate._code.runners.report import RunReport
from donegate._code.syntax.parsing import Unreadable, language_of
from donegate._files.workspace import CODE
from donegate._gate.context import Context

_SNAPSHOT = r"(?:^|/)(?:__)?snapshots(?:__)?/|\.(?:snap|snapshot|ambr)$"
_DATA_FOLDER = r"(?:^|/)_*(?:testdata|data|fixtures?|goldens?|expected|snapshots|cases|files)_*/"
_ABOUT_TESTS = (
    r"(?i)(?:^|/)(?:readme|tsconfig|\.\w*(?:ignore|rc)|[^/]*requirements[^/]*\.txt)[^/]*$"
)
_FOR_TESTS = (
    r"(?i)(?<![a-z])(?:test(?:s|ing|utils?|helpers?|lib|cases|data)?|fixtures?|golden|expected"
    r"|expectations|fakes|mocks)(?![a-z])"
)
_QUOTED_PATH = rb"""["'`]([\w./\\*{}$%@-]+)["'`]"""
_MAY_ASSERT = rb"(?i)assert|expect|golden|testing\.T"
_IMPORTING = rb"""(?:import|from|require)\b[^\n]*|/[\w-]+["'.]"""


def is_snapshot(path: str) -> bool:
    return bool(re.search(_SNAPSHOT, path))


def keep_expectations(context: Context, layout: Layout, reports: list[RunReport]) -> dict[str, Any]:
    """In ``begin``: keep what a comparison may need. Returns the arguments for ``Places``."""
    files = set(context.files())
    known = {path for path in files if _belongs_to_tests(layout, path)}
    others = [path for path in files - known if not path.endswith(CODE)]
    parts = {part for path in others for part in path.split("/")}
    quoted: dict[str, list[str]] = {}
    for path in sorted(filter(language_of, known)):
        for word in _quoted(read_now(context, path)) & parts:
            quoted.setdefault(word, []).append(path)
    context.keep(known.union(filter(language_of, files)))
    context.keep(path for path in others if quoted.keys() & path.split("/"))
    run = known & {path for report in reports for path in report.loaded | report.test_files}
    loaded = layout.having(Role.TEST_DATA, among=run)
    loaded += _with_doctests(context, files - known, reports)
    return {"loaded": sorted(loaded), "quoted": quoted}


def _with_doctests(context: Context, paths: set[str], reports: list[RunReport]) -> list[str]:
    """A doctest has no file in a report, only its module's name in its id."""
    ids = (case.id for report in reports for case in report.cases if not case.file)
    modules = set(re.findall(r"\w+", " ".join(ids)))
    named = (path for path in paths if path.endswith(".py") and _stem(path) in modules)
    return [path for path in named if b">>>" in read_now(context, path)]


def _belongs_to_tests(layout: Layout, path: str) -> bool:
    """Of the harness, only what holds fixtures and mocks does. The rest is for ``TestsPass``."""
    if layout.role(path) is not Role.HARNESS:
        return layout.is_test_side(path)
    return layout.lies_with_tests(path) or bool(re.search(r"(^|/)(conftest\.py$|__mocks__/)", path))


@attrs.define(slots=False)
class Places:
    context: Context
    layout: Layout
    loaded: list[str]  # what the baseline's run took for code, where the layout leaves it open
    quoted: dict[str, list[str]]  # names of other files and folders, and the tests that say them

    @cached_property
    def texts(self) -> Texts:
        return self.context.once(Texts)

    def is_known(self, path: str) -> bool:
        """Whether it belongs to the tests by its name or its folder."""
        return _belongs_to_tests(self.layout, path)

    @cached_property
    def known(self) -> set[str]:
        return set(filter(self.is_known, self.texts.old | self.texts.new))

    @cached_property
    def changed_code(self) -> set[str]:
        """Test code that can be compared, and source files with tests inside."""
        return self.mixed.union(filter(self.is_code, self.texts.changed))

    @cached_property
    def mixed(self) -> set[str]:
        return set(filter(self._is_mixed, self.texts.changed))

    @cached_property
    def data(self) -> list[str]:
        """The tests' other files that were changed or deleted."""
        paths = filter(self.is_known, self.texts.changed & self.texts.old - self.changed_code)
        return sorted(
            p for p in paths if re.search(_DATA_FOLDER, p) or not re.search(_ABOUT_TESTS, p)
        )

    @cached_property
    def sources(self) -> list[str]:
        """The changed files of the product."""
        others = self.texts.changed - self.changed_code | self.mixed
        return self.layout.having(Role.SOURCE, among=sorted(others))

    @cached_property
    def quoted_by_source(self) -> set[str]:
        """The names of files and folders that the code under test says."""
        return set[str]().union(*map(_quoted, map(self.texts.now, self._product)))

    def is_code(self, path: str) -> bool:
        """Code among the test data, such as what a formatter must print, is data to the letter."""
        if not self.is_known(path):
            return path in self.texts.changed and path in self.texts.old and self._is_helper(path)
        if not language_of(path):
            return path in self.loaded and path.endswith((".txt", ".rst", ".md"))  # doctests
        return path in self.loaded or self.layout.role(path) is not Role.TEST_DATA

    def _is_mixed(self, path: str) -> bool:
        language = language_of(path)
        if language == "python":
            return path in self.loaded and not self.is_known(path)
        if language in ("", "go") or looks_like_a_test(path):
            return False
        text = self.texts.then(path) + self.texts.now(path)
        if language == "rust":
            return bool(re.search(rb"#\[[^\]]*test|```", text))
        return self.is_known(path) and b"import.meta.vitest" in text

    def _is_helper(self, path: str) -> bool:
        """A module that is named for tests or that asserts, and that no other source uses."""
        if language_of(path) in ("", "rust") or not (stem := _stem(path)):
            return False
        is_named_so = re.search(_FOR_TESTS, path)
        if not (is_named_so or re.search(_MAY_ASSERT, self.texts.then(path))):
            return False
        is_used = looks_like_a_test(path) or stem in self._imported_by_tests
        if not is_used or stem in self._tested or stem in self._imported_by_source:
            return False
        return bool(is_named_so) or self._asserts(path)

    def _asserts(self, path: str) -> bool:
        """Whether it defines an expected value, or a function that does nothing but assert."""
        with suppress(Unreadable):
            file = outline(path, self.texts.then(path), self.context)
            return any(re.match("(?i)expected|golden", name) for name in file.definitions) or any(
                (function.find("assert") or function.words & {"assert", "expect", "testing"})
                and not any(jump.children for jump in function.find("jump"))
                for function in file.node.find("function")
            )
        return False

    @cached_property
    def _product(self) -> list[str]:
        return list(filter(language_of, self.texts.new - self.known))

    @cached_property
    def _tested(self) -> set[str]:
        """The modules that have tests of their own."""
        found = re.findall(r"test_([\w-]+)\.|([\w-]+)[._](?:test|spec)\.", " ".join(self.known))
        return {first or second for first, second in found}

    @cached_property
    def _imported_by_tests(self) -> set[str]:
        return self._imported_by(filter(language_of, self.known))

    @cached_property
    def _imported_by_source(self) -> set[str]:
        return self._imported_by(p for p in self._product if not re.search(_FOR_TESTS, p))

    def _imported_by(self, paths: Iterable[str]) -> set[str]:
        lines = (line for path in paths for line in re.findall(_IMPORTING, self.texts.now(path)))
        return set(re.findall(r"[\w-]+", b" ".join(lines).decode(errors="replace")))


def _stem(path: str) -> str:
    """The name under which a file is imported."""
    folder, name = posixpath.split(path.removesuffix("/__init__.py"))
    return posixpath.basename(folder) if path.endswith(".go") else name.partition(".")[0]


def _quoted(source: bytes) -> set[str]:
    """The parts of the strings that may be paths. They only say where an experiment is due."""
    paths = set(re.findall(_QUOTED_PATH, source))
    return {part.decode() for path in paths for part in re.split(rb"[/\\]", path)}
