"""Reading a change for what needs a test, what is a stub, and which new tests prove nothing."""

from __future__ import annotations

import ast
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import attrs

from donegate._evidence.baseline import looks_like_a_test
from donegate._evidence.definitions import Function, Source
from donegate._evidence.functions import ChangedFunctions, changed_functions
from donegate._evidence.marks import watch_list
from donegate._evidence.syntax import text_of, walk
from donegate._files.patterns import matches
from donegate._runners.report import SKIPPED, XFAILED, Case

if TYPE_CHECKING:
    from donegate._engine.context import Context

DOCS_AND_CONFIG = (
    *("/doc/", "/docs/", "/example/", "/examples/", "/benchmarks/", "/bench/", ".*", "vendor/"),
    *("/setup.py", "conftest.py", "noxfile.py", "*.config.*", "*.conf.*", "*.d.ts", "*.stories.*"),
    *("**/migrations/[0-9]*", "testdata/", "__mocks__/", "*.min.js"),
)
_OTHER_LANGUAGES = ".rs .c .cc .cpp .h .cs .java .kt .scala .swift .rb .php .ex .pyx .vue .svelte"
_GO_GENERATED = r"(?m)^// Code generated .* DO NOT EDIT\.$"  # Go's own convention
_UNWRITTEN = r"(?i)not.?(?:yet.?)?implemented|unimplemented|\btodo\b"


@attrs.frozen
class Subjects:
    """What a change holds, with its tests set apart from the code that needs them."""

    new: list[Function]
    changed: list[Function]
    tests: list[Function]  # new or changed, with their helpers
    sources: Mapping[str, Source]
    left_out: dict[str, str]  # files and functions, and why nothing can be said of them

    @property
    def watch(self) -> dict[str, Any]:
        """The probes' settings, with which they tell which tests run these functions."""
        watched = watch_list([*self.new, *self.changed], self.sources)
        return {"reach": watched} if watched else {}


def subjects_of(context: Context, exempt: tuple[str, ...]) -> Subjects:
    changes, test_files = context.changes, context.test_files
    tests = {p for p in changes.paths if p in test_files} | {
        *filter(looks_like_a_test, changes.added)
    }
    code = {p for p in changes.paths if not (p in tests or matches(DOCS_AND_CONFIG + exempt, p))}
    found, in_tests = changed_functions(context, code), changed_functions(context, tests)
    left_out = dict(found.unreadable)
    for path in sorted(code.difference(changes.deleted)):
        if (suffix := posixpath.splitext(path)[1]) in _OTHER_LANGUAGES.split():
            left_out[path] = f"functions in {suffix} files are not observed"

    def needing_tests(functions: Iterable[Function]) -> Iterator[Function]:
        for function in functions:
            text = found.sources[function.path].text
            if _is_compiled(function, text):
                left_out[str(function)] = "it is compiled at run time, so it cannot be observed"
            elif not (_is_declaration(function, found) or re.search(_GO_GENERATED, text)):
                yield function

    # A callback belongs to the statement around it, which is no function: so it is never new.
    new = [function for function in found.new if not function.is_callback]
    changed = [*found.changed, *(function for function in found.new if function.is_callback)]
    new, changed = list(needing_tests(new)), list(needing_tests(changed))
    return Subjects(new, changed, [*in_tests.new, *in_tests.changed], found.sources, left_out)


def body_kind(function: Function) -> str:
    """ "empty", "unwritten" if all that it does is to say that it is not implemented, or ""."""
    if function.language == "python":
        body = function.node.body
        acts = [
            s
            for s in body
            if not isinstance(getattr(s, "value", None), ast.Constant)
            or not isinstance(s, ast.Expr)
        ]
        acts = [statement for statement in acts if not isinstance(statement, ast.Pass)]
        only_raises = len(acts) == 1 and isinstance(acts[0], ast.Raise)
        text = ast.unparse(acts[0]) if only_raises else ""
    else:
        body = function.node.child_by_field_name("body")
        if body.type not in ("statement_block", "block"):
            return ""
        holder = next((n for n in body.named_children if n.type == "statement_list"), body)
        acts = [node for node in holder.named_children if node.type != "comment"]
        first = text_of(next(n for n in walk(acts[0]) if not n.children)) if len(acts) == 1 else ""
        text = text_of(acts[0]) if first in ("throw", "panic") else ""
    return "unwritten" if re.search(_UNWRITTEN, text) else "" if acts else "empty"


def is_method(function: Function) -> bool:
    return function.name != function.short_name


def _is_declaration(function: Function, found: ChangedFunctions) -> bool:
    """An abstract method, an overload, or a method that is left for a subclass to write."""
    node = function.node
    if function.language == "python":
        if any(re.search(r"abstract|overload", ast.unparse(d)) for d in node.decorator_list):
            return True
    elif text_of(node.child_by_field_name("name")) == "constructor":
        return body_kind(function) == "empty"  # TypeScript declares fields with one
    if not (is_method(function) and body_kind(function)):
        return False
    header = [*function.owner.bases, *function.owner.keywords] if function.owner else []
    others = (f for source in found.sources.values() for f in source.functions)
    return any(re.search(r"\b(?:Protocol|ABC|ABCMeta)\b", ast.unparse(n)) for n in header) or any(
        other.short_name == function.short_name and not body_kind(other) for other in others
    )


def _is_compiled(function: Function, text: str) -> bool:
    """Compilers such as Numba's read a function's bytecode, and would stumble over a mark."""
    if function.language != "python":
        return False
    decorators = " ".join(map(ast.unparse, function.node.decorator_list))
    is_decorated = re.search(r"jit\b|\.(?:compile|kernel)\b", decorators)
    return bool(is_decorated or re.search(r"(?m)^\s*(?:from|import) numba\b", text))


def idle_tests(tests: Iterable[Function], cases: Iterable[Case]) -> dict[Function, str]:
    """The tests that did not run, each with what became of it."""
    idle, cases = {}, list(cases)
    for test in filter(_is_test, tests):
        own = [case for case in cases if case.file == test.path]
        if not test.is_callback:
            named = re.compile(rf"(?:^|[:.]){re.escape(test.short_name)}(?:$|[\[/])")
            # A test in a mixin runs under the name of another file.
            own = [c for c in own if c.container] or [c for c in cases if named.search(c.id)]
        elif own:
            own = [
                case
                for case in own
                if case.id.rpartition(" > ")[2].rpartition("::")[2] in test.text
            ]
            if not own:
                continue  # its title is computed
        if not own:
            idle[test] = "was never collected"
        elif all(case.status in (SKIPPED, XFAILED) for case in own):
            idle[test] = "was skipped" if own[0].status == SKIPPED else "is expected to fail"
    return idle


def _is_test(function: Function) -> bool:
    if function.is_callback:
        return bool(re.match(r"(?:x?test|x?it|describe|suite|skip|todo)\(", function.name))
    is_fixture = "fixture" in " ".join(
        map(ast.unparse, getattr(function.node, "decorator_list", []))
    )
    is_named = re.match(
        "test" if function.language == "python" else "Test(?!Main)", function.short_name
    )
    return bool(is_named) and not is_fixture


def tests_meant_for(
    function: Function, tests: Iterable[Function], idle: Mapping[Function, str]
) -> Iterator[str]:
    """For a function that no test ran: why not, for each of ``tests`` that names it."""
    name = re.escape(function.short_name)
    for test in tests:
        if re.search(rf"\b{name}\b", test.text) and (test in idle or _is_test(test)):
            mocks = re.search(rf"(?i)(?:mock|patch|spy|stub|setattr).*\b{name}\b", test.text)
            what = "replaces it with a mock" if mocks else "names it, but does not run it"
            yield f"{test} {idle.get(test, what)}."
