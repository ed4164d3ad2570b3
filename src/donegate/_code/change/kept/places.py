"""Where expectations lie: test code, its data, and the helpers and golden files outside both."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import attrs

from donegate._code.change.kept.outline import outline
from donegate._code.suite.baseline import looks_like_a_test
from donegate._code.syntax.parsing import LARGEST_SOURCE, Unreadable, language_of
from donegate._files.tree import chunks
from donegate._files.workspace import CODE

if TYPE_CHECKING:
    from donegate._code.runners.report import RunReport
    from donegate._gate.context import Context

_TEST_CODE = r"(?:^|/)(?:conftest\.py$|__mocks__/)|_test\.go$|\.(?:test|spec)(?:-d)?\.[cm]?[jt]sx?$"
_PLAIN_TEST = rf"(?:^|/)test_[^/]*\.py$|{_TEST_CODE}"
_SNAPSHOT = r"(?:^|/)(?:__)?snapshots(?:__)?/|\.(?:snap|snapshot|ambr)$"
_GOLDEN = r"(?:^|[/.])(?:testdata|goldens?|expected|approved)(?:[/.]|$)"
_DATA_FOLDER = r"(?:^|/)_*(?:testdata|data|fixtures?|goldens?|expected|snapshots|cases|files)_*/"
_ABOUT_TESTS = (
    r"(?i)(?:^|/)(?:readme|tsconfig|\.\w*(?:ignore|rc)|[^/]*requirements[^/]*\.txt)[^/]*$"
)
_FOR_TESTS = (
    r"(?i)(?<![a-z])(?:test(?:s|ing|utils?|helpers?|lib|cases|data)?|fixtures?|golden|expected"
    r"|expectations|fakes|mocks)(?![a-z])"
)
_QUOTED_PATH = rb"""["'`]([\w./\\*{}$%@-]+)["'`]"""


def is_snapshot(path: str) -> bool:
    return bool(re.search(_SNAPSHOT, path))


def keep_expectations(
    context: Context, test_files: set[str], reports: list[RunReport]
) -> dict[str, Any]:
    """In ``begin``: keep what a comparison may need. Returns the arguments for ``Places``."""
    places = Places(context, test_files, [], {})
    loaded = places.known & {path for r in reports for path in r.loaded | r.test_files}
    # A doctest has no file in a report, only its module's name in its id.
    modules = {
        word for r in reports for c in r.cases if not c.file for word in re.findall(r"\w+", c.id)
    }
    sources = (p for p in places.old - places.known if p.endswith(".py") and _stem(p) in modules)
    loaded |= {path for path in sources if b">>>" in places.now(path)}
    others = [path for path in places.old - places.known if not path.endswith(CODE)]
    parts = {part for path in others for part in path.split("/")}
    quoted: dict[str, list[str]] = {}
    for path in sorted(filter(language_of, places.known)):
        for word in _quoted(places.now(path)) & parts:
            quoted.setdefault(word, []).append(path)
    context.keep(places.known.union(filter(language_of, places.old)))
    context.keep(path for path in others if quoted.keys() & path.split("/"))
    return {"loaded": sorted(p for p in loaded if not re.search(_PLAIN_TEST, p)), "quoted": quoted}


@attrs.define(slots=False)
class Places:
    context: Context
    test_files: set[str]  # the baseline's, with all that is in their folders
    loaded: list[str]  # what the baseline's run took for code, where the name leaves it open
    quoted: dict[
        str, list[str]
    ]  # the names of other files and folders, and the tests that say them
    _originals: dict[str, bytes] = attrs.field(factory=dict, init=False)

    @cached_property
    def old(self) -> set[str]:
        return set(self.context.files(original=True))

    @cached_property
    def new(self) -> set[str]:
        return set(self.context.files())

    @cached_property
    def changed(self) -> set[str]:
        return set(self.context.changes.paths)

    @cached_property
    def known(self) -> set[str]:
        """The files that belong to the tests by their name or their folder."""
        named = re.compile(f"{_TEST_CODE}|{_SNAPSHOT}").search
        golden = re.compile(_GOLDEN).search
        found = {p for p in self.old | self.new if named(p) or (golden(p) and not p.endswith(CODE))}
        return found | self.test_files | set(filter(looks_like_a_test, self.new - self.old))

    @cached_property
    def code(self) -> set[str]:
        """Test code that can be compared, and source files with tests inside."""
        helpers = filter(self._is_helper, self.changed & self.old - self.known)
        return {*filter(self._is_code, self.known), *helpers, *self.mixed}

    @cached_property
    def mixed(self) -> set[str]:
        return set(filter(self._is_mixed, self.changed))

    @cached_property
    def data(self) -> list[str]:
        """The tests' other files that were changed or deleted."""
        paths = self.changed & self.old & self.known - self.code
        is_prose = re.compile(_ABOUT_TESTS).search
        return sorted(p for p in paths if re.search(_DATA_FOLDER, p) or not is_prose(p))

    def then(self, path: str) -> bytes:
        if path not in self._originals:
            is_changed = path in self.changed
            content = self.context.original(path) if is_changed else self.now(path)
            self._originals[path] = content or b""
        return self._originals[path]

    def now(self, path: str) -> bytes:
        """Cut off just past what a parser takes. A file that cannot be read is empty."""
        content = bytearray()
        with suppress(OSError):
            for chunk in chunks(self.context.workspace / path):
                content += chunk
                if len(content) > LARGEST_SOURCE:
                    break
        return bytes(content)

    def source_quotes(self, path: str) -> bool:
        """Whether the code under test names a file, or its folder."""
        words = set(path.split("/")[-2:])
        texts = map(self.now, self._sources())
        return any(
            any(w.encode() in text for w in words) and words & _quoted(text) for text in texts
        )

    def _sources(self) -> Iterable[str]:
        return (path for path in self.new - self.known if language_of(path))

    def _is_code(self, path: str) -> bool:
        """Code among the test data, such as what a formatter must print, is data to the letter."""
        if not language_of(path):
            return path in self.loaded and path.endswith((".txt", ".rst", ".md"))  # doctests
        is_data = re.search(_DATA_FOLDER, path) and not re.search(_PLAIN_TEST, path)
        return path in self.loaded or not (is_data or is_snapshot(path))

    def _is_mixed(self, path: str) -> bool:
        language = language_of(path)
        if language == "python":
            return path in self.loaded and path not in self.known
        if not language or looks_like_a_test(path):
            return False
        text = self.then(path) + self.now(path)
        if language == "rust":
            return bool(re.search(rb"#\[[^\]]*test|```", text))
        return path in self.known and b"import.meta.vitest" in text

    def _is_helper(self, path: str) -> bool:
        """A module that is named for tests or that asserts, and that no other source uses."""
        if language_of(path) in ("", "rust"):
            return False
        stem = _stem(path)
        if not stem or any(
            re.search(rf"test_{re.escape(stem)}\.|\b{re.escape(stem)}[._](?:test|spec)\.", p)
            for p in self.known
        ):
            return False  # it has tests of its own
        if not (re.search(_FOR_TESTS, path) or self._asserts(path)):
            return False
        used = re.compile(
            rb"(?:import|from|require)\b[^\n]*\b%b\b|/%b[\"'.]" % ((re.escape(stem).encode(),) * 2)
        ).search
        if not (
            looks_like_a_test(path)
            or any(used(self.now(p)) for p in filter(language_of, self.known))
        ):
            return False
        return not any(used(self.now(p)) for p in self._sources() if not re.search(_FOR_TESTS, p))

    def _asserts(self, path: str) -> bool:
        """Whether it defines an expected value, or a function that does nothing but assert."""
        if not re.search(rb"(?i)assert|expect|golden|testing\.T", source := self.then(path)):
            return False
        with suppress(Unreadable):
            file = outline(path, source)
            if any(re.match("(?i)expected|golden", name) for name in file.definitions):
                return True
            for function in (n for n in file.node.walk() if n.kind == "function"):
                parts = list(function.walk())
                if not any(part.kind == "jump" and part.children for part in parts) and any(
                    part.kind == "assert" or part.text in ("assert", "expect", "testing")
                    for part in parts
                ):
                    return True
        return False


def _stem(path: str) -> str:
    """The name under which a file is imported."""
    folder, name = posixpath.split(path.removesuffix("/__init__.py"))
    return posixpath.basename(folder) if path.endswith(".go") else name.partition(".")[0]


def _quoted(source: bytes) -> set[str]:
    """The parts of the strings that may be paths. They only say where an experiment is due."""
    paths = set(re.findall(_QUOTED_PATH, source))
    return {part.decode() for path in paths for part in re.split(rb"[/\\]", path)}
