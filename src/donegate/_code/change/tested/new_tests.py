"""The tests that a change adds or alters, and why one of them proves nothing."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping

from donegate._code.change.tested.functions import ChangedFunctions
from donegate._code.change.tested.stubs import decorators_of
from donegate._code.runners.report import SKIPPED, XFAILED, Case
from donegate._code.suite.baseline import compiled_name
from donegate._code.syntax.definitions import FUNCTION_NODES, Function
from donegate._code.syntax.parsing import text_of, walk


def edited_tests(found: ChangedFunctions) -> Iterator[Function]:
    """With their helpers. In JavaScript a test is a call, which may lie deep in a ``describe``."""
    for function in (*found.new, *found.changed):
        if function.language in ("python", "go") or not function.is_callback:
            yield function
    for path, source in found.sources.items():
        if path.endswith((".py", ".go")):
            continue
        edited = [f for f in (*found.new, *found.changed) if f.path == path]
        before = "\n".join(found.changed[f].text for f in edited if f in found.changed)
        for call in (node for node in walk(source.root) if node.type == "call_expression"):
            arguments = call.named_children[-1].named_children
            if not (re.match(r"x?(?:it|test)\b(?!\.describe)", text_of(call)) and arguments[1:]):
                continue
            text, lines = text_of(call), (call.start_point.row + 1, call.end_point.row + 1)
            is_edited = any(f.line <= lines[1] and lines[0] <= f.end_line for f in edited)
            if is_edited and text not in before and FUNCTION_NODES & {a.type for a in arguments}:
                yield Function(path, text_of(arguments[0]), *lines, text, source.root, None, True)


def idle_tests(tests: Iterable[Function], cases: Iterable[Case]) -> dict[Function, str]:
    """The tests that did not run, each with what became of it."""
    idle, cases = {}, list(cases)
    for test in filter(_is_test, tests):
        built = compiled_name(test.path)  # what ran may be the compiler's output
        own = [c for c in cases if c.file == test.path] or [
            c for c in cases if built and posixpath.basename(c.file) == built
        ]
        if not test.is_callback:
            named = re.compile(rf"(?:^|[:.]){re.escape(test.short_name)}(?:$|[\[/])")
            # A test in a mixin runs under the name of another file.
            own = [c for c in cases if named.search(c.id)] or [c for c in own if c.container]
        elif own:
            own = [
                c for c in own if c.id.endswith((f"::{test.name[1:-1]}", f"> {test.name[1:-1]}"))
            ]
            if not own:
                continue  # its title is computed
        if not own:
            idle[test] = "was never collected"
        elif all(case.status in (SKIPPED, XFAILED) for case in own):
            idle[test] = "was skipped" if own[0].status == SKIPPED else "is expected to fail"
    return idle


def _is_test(function: Function) -> bool:
    start = {"python": "test", "go": "Test(?!Main)"}.get(function.language)
    if start is None:
        return function.is_callback
    return bool(re.match(start, function.short_name)) and "fixture" not in decorators_of(function)


def why_not_run(
    function: Function, tests: Iterable[Function], idle: Mapping[Function, str]
) -> Iterator[str]:
    """For a function that no test ran: why not, for each of the ``tests`` that name it."""
    module = posixpath.basename(function.path).partition(".")[0]
    names = f"{re.escape(function.short_name)}|{re.escape(module)}"
    for test in filter(_is_test, tests):
        text = text_of(test.node) if test.is_callback else test.text  # Jest mocks for a whole file
        mocks = re.search(rf"(?i)(?:mock|patch|spy|stub|setattr).*\b(?:{names})\b", text)
        what = "replaces it with a mock" if mocks else "names it, but does not run it"
        yield f"{test} {idle.get(test, what)}."
