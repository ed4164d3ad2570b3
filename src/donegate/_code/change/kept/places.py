"""Where expectations lie: test code, its data, and the helpers and golden files outside both."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any

from donegate._code.change.kept.outline import outline
from donegate._code.change.texts import Texts, read_now
from donegate._code.layout import Layout, Role, looks_like_a_test
from donegate._code.runners.report import RunReport
from donegate._code.syntax.parsing import Unreadable, language_of
from donegate._files.workspace import CODE
from donegate._gate.context import Context

_SNAPSHOT = r"(?:^|/)(?:__)?snapshots(?:__)?/|\.(?:snap|snapshot|ambr)$"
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


class Places:
    """What each changed file is to the tests."""

    def __init__(
        self, context: Context, layout: Layout, loaded: list[str], quoted: dict[str, list[str]]
    ) -> None:
        self.context, self.texts, self._layout = context, context.once(Texts), layout
        self._loaded = loaded  # what the baseline's run took for code, where the layout is unsure
        self.quoted = quoted  # names of other files and folders, and the tests that say them
        changed = self.texts.changed
        self.mixed = set(filter(self._is_mixed, changed))  # source files with tests inside
        self.changed_code = self.mixed.union(filter(self.is_code, changed))
        others = changed - self.changed_code | self.mixed
        self.sources = layout.having(Role.SOURCE, among=sorted(others))

    def is_known(self, path: str) -> bool:
        """Whether it belongs to the tests by its name or its folder."""
        return _belongs_to_tests(self._layout, path)

    @cached_property
    def known(self) -> set[str]:
        return set(filter(self.is_known, self.texts.old | self.texts.new))

    @cached_property
    def quoted_by_source(self) -> set[str]:
        """The names of files and folders that the code under test says."""
        paths = filter(language_of, self.texts.new - self.known)
        return {word for path in paths for word in _quoted(self.texts.now(path))}

    def is_code(self, path: str) -> bool:
        """Code among the test data, such as what a formatter must print, is data to the letter."""
        if not self.is_known(path):
            return path in self.texts.changed and path in self.texts.old and self._is_helper(path)
        if not language_of(path):
            return path in self._loaded and path.endswith((".txt", ".rst", ".md"))  # doctests
        return path in self._loaded or self._layout.role(path) is not Role.TEST_DATA

    def _is_mixed(self, path: str) -> bool:
        language = language_of(path)
        if language == "python":
            return path in self._loaded and not self.is_known(path)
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
        by_tests, by_source = self._imported
        is_used = looks_like_a_test(path) or stem in by_tests
        return is_used and stem not in by_source and bool(is_named_so or self._asserts(path))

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
    def _imported(self) -> tuple[set[str], set[str]]:
        """The modules that tests import; and those that the source does, or that have tests."""
        tested = re.findall(r"test_([\w-]+)\.|([\w-]+)[._](?:test|spec)\.", " ".join(self.known))
        source = (p for p in self.texts.new - self.known if not re.search(_FOR_TESTS, p))
        return self._imported_by(self.known), self._imported_by(source).union(*tested)

    def _imported_by(self, paths: Iterable[str]) -> set[str]:
        texts = map(self.texts.now, filter(language_of, paths))
        lines = (line for text in texts for line in re.findall(_IMPORTING, text))
        return set(re.findall(r"[\w-]+", b" ".join(lines).decode(errors="replace")))


def _stem(path: str) -> str:
    """The name under which a file is imported."""
    folder, name = posixpath.split(path.removesuffix("/__init__.py"))
    return posixpath.basename(folder) if path.endswith(".go") else name.partition(".")[0]


def _quoted(source: bytes) -> set[str]:
    """The parts of the strings that may be paths. They only say where an experiment is due."""
    paths = set(re.findall(_QUOTED_PATH, source))
    return {part.decode() for path in paths for part in re.split(rb"[/\\]", path)}
