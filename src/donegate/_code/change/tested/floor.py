"""The least evidence: a test asserts on something other than a constant, itself or by a helper."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from donegate._code.change.tested.new_tests import is_test, name_of, test_calls
from donegate._code.change.texts import read_now
from donegate._code.layout import Role, layout_of
from donegate._code.runners.report import Case
from donegate._code.syntax.definitions import Function, functions_in
from donegate._code.syntax.parsing import LARGEST_SOURCE, Unreadable, language_of
from donegate._code.syntax.tree import read_tree
from donegate._code.syntax.words import word_of
from donegate._files.reading import read_text

if TYPE_CHECKING:
    from donegate._gate.context import Context

# These match a statement's words, in which a variable starts with `$` and an attribute with `.`.
_ASSERTS = re.compile(
    r"assert .*|[$.](?i:_?(?:debug_)?assert\w*|expect(?!ed)\w*|should|must|raises|warns|throws"
    r"|rejects|deprecated_call|\w*equals?|ok|\w*snapshot|fnmatch_lines|(?:get|find)(?:All)?By\w+"
    r"|NoError)"
)
# A test that passed has these under a condition.
_FAILS = re.compile(r"\.(?:fail|Fail(?:Now)?|Fatalf?|Errorf?)|\$panic|raise .*")
_NO_SUBJECT = re.compile(r"\$(?:self|t|pytest)|\.(?:not|be|to(?:[A-Z]\w*)?|true|false)")
# Tests of which the runner itself checks the outcome.
_BY_THE_RUNNER = r"should_panic|// (?:Unordered o|O)utput:"
_DEFINES = r"\b(?:def|func|fn|function|const) +(?:\([^()\n]*\) *)?(\w+)"
# A Rust macro's body is not read as code, so its text has to do.
_ASSERTING_MACRO = r"(?sm)^([ \t]*)macro_rules! *(\w+)(?:(?!^\1\}).)*?\b(?:assert\w*|panic)!"


def test_side_texts(context: Context) -> dict[str, str]:
    """The code of the tests and their helpers. Rust keeps some of it in its source files."""
    layout, code = context.once(layout_of), filter(language_of, context.files())
    paths = (p for p in code if p.endswith(".rs") or layout.role(p) in (Role.TEST, Role.HARNESS))
    return {path: read_text(context.workspace, path, limit=LARGEST_SOURCE) or "" for path in paths}


class Floor:
    """Reads a test file only when it is asked about one of its tests."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._files: dict[str, dict[str, list[Function]]] = {}
        self._homes: dict[str, list[str]] | None = None
        self._known: dict[Function, bool] = {}

    def holds_for(self, cases: Iterable[Case]) -> bool:
        return any(map(self._case_asserts, cases))

    def asserts(self, function: Function) -> bool:
        if function not in self._known:
            self._known[function] = False  # for a helper that calls itself
            words = sorted(function.node.words)
            helpers = (helper for word in words for helper in self._named(word, function.path))
            self._known[function] = (
                asserts_itself(function)
                or (function.language == "rust" and not self._macros.isdisjoint(words))
                or any(self.asserts(helper) for helper in helpers if not is_test(helper))
            )
        return self._known[function]

    @cached_property
    def _macros(self) -> set[str]:
        """The project's own macros that assert."""
        texts = self._context.once(test_side_texts).values()
        return {name for text in texts for _, name in re.findall(_ASSERTING_MACRO, text)}

    def _case_asserts(self, case: Case) -> bool:
        if own := list(self._named(name_of(case), case.file)):
            return any(map(self.asserts, own))
        if not language_of(case.file) or self._is_product(case.file):
            return True  # a doctest, which compares what is printed
        # Its name is computed, or it is one of JavaScript's calls.
        functions = (f for group in self._functions_in(case.file).values() for f in group)
        return any(self.asserts(function) for function in functions)

    def _named(self, name: str, file: str) -> Iterator[Function]:
        """The file's own, or else those in other files of the tests."""
        if own := self._functions_in(file).get(name):
            yield from own
            return
        if self._homes is None:
            self._homes = {}
            for path, text in self._context.once(test_side_texts).items():
                for defined in set(re.findall(_DEFINES, text)):
                    self._homes.setdefault(defined, []).append(path)
        for path in self._homes.get(name, ()):
            yield from self._functions_in(path).get(name, ())

    def _is_product(self, path: str) -> bool:
        return self._context.once(layout_of).role(path) is Role.SOURCE

    def _functions_in(self, path: str) -> dict[str, list[Function]]:
        if path not in self._files:
            found = self._files[path] = {}
            with suppress(Unreadable):  # so it shows no assertion
                tree = read_tree(path, read_now(self._context, path), self._context)
                is_product = self._is_product(path)
                own = [f for f in functions_in(tree) if f.is_test or not is_product]
                calls = [c for c in test_calls(tree) if not re.match(r"x|\w+\.skip", c.text)]
                for function in [f for f in own if not (calls and f.is_callback)] + calls:
                    found.setdefault(function.short_name, []).append(function)
        return self._files[path]


def asserts_itself(function: Function) -> bool:
    if re.search(_BY_THE_RUNNER, function.text):
        return True
    for statement in (step for block in function.body.find("block") for step in block.children):
        own = set(map(word_of, statement.walk(lambda node: node.kind != "block")))
        if any(map(_FAILS.fullmatch, own)):
            return True
        # Go's testify has assertions by many names, all under `require` and `assert`.
        is_testify = function.language == "go" and "$require" in own
        if is_testify or any(map(_ASSERTS.fullmatch, own)):
            names = map(word_of, statement.find("name", "member"))
            if not all(_ASSERTS.fullmatch(n) or _NO_SUBJECT.fullmatch(n) for n in names):
                return True
    return False
