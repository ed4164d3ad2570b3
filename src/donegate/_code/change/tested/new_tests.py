"""The tests that a change adds or alters, and why one of them proves nothing."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from donegate._code.change.tested.functions import Change
from donegate._code.layout import compiled_name
from donegate._code.runners.report import SKIPPED, XFAILED, Case
from donegate._code.syntax.definitions import Function
from donegate._code.syntax.nodes import Tree
from donegate._code.syntax.parsing import language_of

XFAILS = "is expected to fail"
_TEST_NAMES = {"python": "test", "go": "Test(?!Main)", "rust": ""}


def edited_tests(change: Change) -> Iterator[Function]:
    """With their helpers."""
    for function in (*change.new, *change.changed):
        if function.language in _TEST_NAMES or not function.is_callback:
            yield function
    for path, tree in change.sources.items():
        original = change.originals.get(path)
        old = {test.words() for test in test_calls(original)} if original else set()
        yield from (test for test in test_calls(tree) if test.words() not in old)


def test_calls(tree: Tree) -> Iterator[Function]:
    """In JavaScript a test is a call, which may lie deep in a ``describe``."""
    for call in () if language_of(tree.path) in _TEST_NAMES else tree.root.find("call"):
        bodies = [part.children[2] for part in call.children[2:] if part.kind == "function"]
        if bodies and re.match(r"x?(?:it|test)\b(?!\.describe)", tree.text(call.children[0])):
            yield Function(tree, tree.text(call.children[1]), call, bodies[0], is_callback=True)


def name_of(case: Case) -> str:
    """That of the function behind a test, in a language where a test is one."""
    name = case.id.partition("[")[0].rpartition("::")[2]
    return name.partition("/")[0].rpartition(".")[2]


def idle_tests(tests: Iterable[Function], cases: Iterable[Case]) -> dict[Function, str]:
    """The tests that did not run, each with what became of it."""
    idle: dict[Function, str] = {}
    groups: defaultdict[str, list[Case]] = defaultdict(list)
    for case in cases:
        title = case.id.partition("::")[2].rpartition(" > ")[2]
        for key in {
            case.file,
            posixpath.basename(case.file),
            name_of(case),
            f"{case.file} {title}",
        }:
            groups[key].append(case)
    for test in filter(is_test, tests):
        built = compiled_name(test.path)  # what ran may be the compiler's output
        own = groups[test.path] or (groups[built] if built else [])
        if not test.is_callback:  # a test in a mixin runs under the name of another file
            own = groups[test.short_name] or [case for case in own if case.container]
        elif own and not (own := groups[f"{own[0].file} {test.name[1:-1]}"]):
            continue  # its title is computed
        if not own:
            idle[test] = "was never collected"
        elif all(case.status in (SKIPPED, XFAILED) for case in own):
            idle[test] = "was skipped" if own[0].status == SKIPPED else XFAILS
    return idle


def is_test(function: Function) -> bool:
    if function.language == "rust":
        return bool(re.search(r"#\[(?:\w+::)?test\b", function.decorators))
    if function.language not in _TEST_NAMES:
        return function.is_callback
    is_named_so = re.match(_TEST_NAMES[function.language], function.short_name)
    return bool(is_named_so) and "fixture" not in function.decorators


def why_not_run(
    function: Function, tests: Iterable[Function], idle: Mapping[Function, str]
) -> Iterator[str]:
    """For a function that no test ran: why not, for each of the ``tests`` that name it."""
    module = posixpath.basename(function.path).partition(".")[0]
    names = f"{re.escape(function.short_name)}|{re.escape(module)}"
    for test in filter(is_test, tests):
        text = test.tree.code if test.is_callback else test.text  # Jest mocks for a whole file
        mocks = re.search(rf"(?i)(?:mock|patch|spy|stub|setattr).*\b(?:{names})\b", text)
        what = "replaces it with a mock" if mocks else "names it, but does not run it"
        yield f"{test} {idle.get(test, what)}."
