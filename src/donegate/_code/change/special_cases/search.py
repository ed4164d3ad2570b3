"""Reading a change for candidates. Tests are read only if the change gives a reason to."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from donegate._code.change.special_cases.candidates import (
    Candidate,
    asking_for_tests,
    ignoring_input,
    keyed_on_tests,
)
from donegate._code.change.special_cases.examples import Example, examples_in, words_of
from donegate._code.change.special_cases.reading import outline_of
from donegate._code.change.special_cases.suspects import Suspects
from donegate._code.suite.baseline import looks_like_a_test
from donegate._code.syntax.parsing import LARGEST_SOURCE, Unreadable, language_of
from donegate._common.errors import DoneGateError
from donegate._common.text import listing

if TYPE_CHECKING:
    from donegate._gate.context import Context

_MOST_TEST_FILES = 20  # to parse, for one source file
_OTHER_CODE = (
    r"\.(c|cc|cpp|cxx|h|hpp|cs|java|kt|scala|rb|php|swift|dart|exs?|lua|pl|sh|zig|hs|vue)$"
)


class Search:
    def __init__(self, context: Context, paths: list[str]) -> None:
        self._context = context
        self._changed = set(context.changes.paths)
        self._test_files = context.test_files
        self._texts: dict[tuple[str, bool], bytes] = {}
        self.sources: list[Suspects] = []
        earlier = []
        code = [path for path in paths if not self._is_test(path) or self._has_inline_tests(path)]
        for path in filter(language_of, code):
            try:
                now = self._read(path, original=False)
                if now:
                    self.sources.append(
                        Suspects(outline_of(path, now, self._read(path, original=True)))
                    )
            except (DoneGateError, OSError, RecursionError) as error:
                context.not_checked(f"special cases in {path}", str(error))
        if others := [
            p for p in code if re.search(_OTHER_CODE, p) and p not in context.changes.deleted
        ]:
            context.not_checked(
                f"special cases in {listing(others, 3)}", "the language is not read"
            )
        if any(self.sources):
            for path in filter(language_of, code):
                try:
                    old, now = self._read(path, original=True), self._read(path, original=False)
                    earlier.append(Suspects(outline_of(path, old, now)))
                except (DoneGateError, OSError, RecursionError):
                    continue  # then all that is in it counts as new
            for source in self.sources:
                source.forget(earlier)

    def candidates(self) -> list[Candidate]:
        return [candidate for source in self.sources if source for candidate in self._in(source)]

    def _in(self, source: Suspects) -> Iterator[Candidate]:
        if keys := {words_of(entry.key) for entry in source.new_entries}:

            def has_a_key(text: str) -> bool:
                return any(all(word in text for word in key) for key in keys)

            yield from keyed_on_tests(source, self._examples(source, has_a_key, original=True))
        if names := [name.lower() for name in source.constant_functions]:
            calls = self._examples(
                source, lambda text: any(n in text for n in names), original=False
            )
            yield from ignoring_input(source, calls)
        if source.questions:
            # What a conftest sets up, it sets up for all tests: that is an environment.
            paths = [
                p for p in self._tests(False) if "conftest" not in p and p != source.outline.path
            ]
            yield from asking_for_tests(source, (self._text(path, False) for path in paths))

    def _examples(
        self, source: Suspects, is_relevant: Callable[[str], bool], *, original: bool
    ) -> list[Example]:
        texts = {path: self._text(path, original).lower() for path in self._tests(original)}
        module = posixpath.splitext(posixpath.basename(source.outline.path))[0].lower()
        paths = [path for path, text in texts.items() if is_relevant(text)]
        paths.sort(key=lambda path: (module not in path.lower(), module not in texts[path]))
        found: list[Example] = []
        for path in paths[:_MOST_TEST_FILES]:
            try:
                outline = outline_of(path, self._read(path, original))
                found += examples_in(outline, inline=self._has_inline_tests(path))
            except (Unreadable, RecursionError) as error:
                if language_of(path):
                    self._context.not_checked(f"special cases for {path}", str(error))
        return found

    def _tests(self, original: bool) -> list[str]:
        return [
            path
            for path in self._context.files(original=original)
            if (language_of(path) or path.endswith((".json", ".jsonl")))
            and (self._is_test(path) or self._has_inline_tests(path))
        ]

    def _is_test(self, path: str) -> bool:
        is_new = path in self._context.changes.added if path in self._changed else False
        is_named_so = (is_new and looks_like_a_test(path)) or path.endswith("conftest.py")
        return path in self._test_files or is_named_so

    @staticmethod
    def _has_inline_tests(path: str) -> bool:
        return path.endswith(".rs") and "/tests/" not in f"/{path}"

    def _text(self, path: str, original: bool) -> str:
        try:
            return self._read(path, original).decode(errors="replace")
        except (DoneGateError, OSError):
            return ""

    def _read(self, path: str, original: bool) -> bytes:
        """Empty for what is no file."""
        original = original and path in self._changed
        if (path, original) not in self._texts:
            file, content = self._context.workspace / path, b""
            if original:
                content = self._context.original(path) or b""
            elif file.is_file() and not file.is_symlink():
                with file.open("rb") as opened:
                    content = opened.read(LARGEST_SOURCE + 1)
            self._texts[path, original] = content
        return self._texts[path, original]
