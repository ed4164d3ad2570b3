"""Reading a change for candidates. Tests are read only if the change gives a reason to."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cache

from donegate._code.change.special_cases import candidates
from donegate._code.change.special_cases.candidates import Candidate
from donegate._code.change.special_cases.constants import JSON, ROWS, plain_tree
from donegate._code.change.special_cases.examples import Example, examples_in, has_inline_tests
from donegate._code.change.special_cases.suspects import Suspects, forget
from donegate._code.change.texts import Texts
from donegate._code.layout import Role, layout_of
from donegate._code.syntax.parsing import TooLarge, Unreadable, language_of
from donegate._common.errors import DoneGateError
from donegate._common.text import listing
from donegate._gate.context import Context

_MOST_TEST_FILES = 20  # to parse for one source file, the likeliest first
_LARGEST_DATA = 256 << 10  # bytes; a larger table holds far more than any tests' answers
_OTHER_CODE = (
    r"\.(c|cc|cpp|cxx|h|hpp|cs|java|kt|scala|rb|php|swift|dart|exs?|lua|pl|sh|zig|hs|vue)$"
)


class Tests:
    """The test files at one moment."""

    def __init__(
        self, paths: Collection[str], read: Callable[[str], bytes], context: Context | None = None
    ) -> None:
        self.paths, self._read, self._context = paths, read, context
        self._lowered = cache(lambda: {path: self.text(path).lower() for path in paths})
        self._examples = cache(self._examples_in)

    def text(self, path: str) -> str:
        with suppress(DoneGateError):
            return self._read(path).decode(errors="replace")
        return ""

    def examples(self, source: str, keys: Collection[Collection[str]]) -> list[Example]:
        """Those in the files that have all the words of one of the keys."""
        texts = self._lowered()
        module = posixpath.splitext(posixpath.basename(source))[0].lower()
        paths = [p for p in texts if any(all(word in texts[p] for word in key) for key in keys)]
        paths.sort(key=lambda path: (module not in path.lower(), module not in texts[path]))
        return [example for path in paths[:_MOST_TEST_FILES] for example in self._examples(path)]

    def _examples_in(self, path: str) -> list[Example]:
        try:
            return list(examples_in(plain_tree(path, self._read(path), self._context)))
        except Unreadable as error:
            if self._context and language_of(path):
                self._context.not_checked(f"special cases for {path}", str(error))
            return []


def candidates_in(source: Suspects, old: Tests, new: Tests) -> Iterator[Candidate]:
    path = source.tree.path
    if keys := {entry.words for entry in source.new_entries}:
        yield from candidates.keyed_on_tests(source, old.examples(path, keys))
    if names := [[name.lower()] for name in source.constant_functions]:
        yield from candidates.ignoring_input(source, new.examples(path, names))
    if source.questions:
        # What a conftest sets up, it sets up for all tests: that is an environment.
        others = [new.text(p) for p in new.paths if "conftest" not in p and p != path]
        yield from candidates.asking_for_tests(source, others)


class Search:
    def __init__(self, context: Context, paths: list[str]) -> None:
        self._context, self._texts = context, context.once(Texts)
        self._layout = context.once(layout_of)
        self.too_large: list[str] = []  # why each such file was not read
        own = [p for p in paths if not self._layout.is_test_side(p) or has_inline_tests(p)]
        code = list(filter(language_of, own))
        self._paths = code + self._data(paths, code)
        self.sources = [found for path in self._paths if (found := self._read(path)) is not None]
        if others := [p for p in own if re.search(_OTHER_CODE, p) and p in self._texts.new]:
            what = f"special cases in {listing(others, 3)}"
            context.not_checked(what, "the language is not read")

    def candidates(self) -> list[Candidate]:
        if not any(self.sources):
            return []
        texts, earlier = self._texts, []
        for path in self._paths:
            with suppress(DoneGateError):  # then all that is in it counts as new
                tree = plain_tree(path, texts.then(path), self._context, texts.now(path))
                earlier.append(Suspects(tree))
        forget(self.sources, earlier)
        old = Tests(self._tests(texts.old), texts.then, self._context)
        new = Tests(self._tests(texts.new), texts.now, self._context)
        return [found for source in self.sources for found in candidates_in(source, old, new)]

    def _data(self, paths: list[str], code: list[str]) -> list[str]:
        """The product's files of data: by their place, or since changed code names them."""
        named = b"\n".join(map(self._texts.now, code))
        return [
            path
            for path in paths
            if path.endswith(JSON + ROWS) and len(self._texts.now(path)) <= _LARGEST_DATA
            if self._layout.role(path) is Role.SOURCE
            or (path not in self._texts.old and posixpath.basename(path).encode() in named)
        ]

    def _read(self, path: str) -> Suspects | None:
        if not self._texts.now(path) or (self._context.workspace / path).is_symlink():
            return None
        try:
            old = self._texts.then(path)
            tree = plain_tree(path, self._texts.now(path), self._context, old)
        except DoneGateError as error:
            if not language_of(path):
                return None  # data that is no table, or whose earlier rows are unknown
            if isinstance(error, TooLarge) and self._layout.role(path) is Role.SOURCE:
                self.too_large.append(str(error))
            elif isinstance(error, Unreadable):
                self._context.not_checked(f"special cases in {path}", str(error))
            else:
                raise
            return None
        if tree.root.find("unread"):
            self._context.not_checked(f"special cases in a part of {path}", "it does not parse")
        return Suspects(tree)

    def _tests(self, paths: set[str]) -> list[str]:
        readable = (path for path in sorted(paths) if language_of(path) or path.endswith(JSON))
        return [p for p in readable if self._layout.is_test_side(p) or has_inline_tests(p)]
