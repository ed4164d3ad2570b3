"""Reading a change for the functions that need a test."""

from __future__ import annotations

import ast
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import attrs

from donegate._code.change.tested.functions import changed_functions
from donegate._code.change.tested.marks import Fault, faults_for, watch_list
from donegate._code.change.tested.new_tests import edited_tests
from donegate._code.change.tested.stubs import decorators_of, gap_in, is_declaration
from donegate._code.suite.baseline import looks_like_a_test
from donegate._code.syntax.definitions import Function, Source
from donegate._code.syntax.parsing import language_of, text_of
from donegate._files.patterns import matches

if TYPE_CHECKING:
    from donegate._gate.context import Context

DOCS_AND_CONFIG = (
    *"/doc/ /docs/ /example/ examples/ _examples/ /bench/ /benchmark/ benchmarks/".split(),
    *"/setup.py conftest.py noxfile.py [gG]ulpfile.* Gruntfile.* *.config.* *.conf.* .*".split(),
    *"*.bench.* *.stories.* *.d.ts *.test-d.ts test-d/ *.tst.ts testdata/ __mocks__/".split(),
    *"**/migrations/[0-9]* **/migrations/versions/ **/alembic/versions/".split(),
    *"vendor/ _vendor/ /dist/ *.min.js *_pb2*.py".split(),
)
_OTHER_LANGUAGES = ".rs .c .cc .cpp .h .cs .java .kt .scala .swift .rb .php .ex .pyx .vue .svelte"
_LAMBDA = r"(?m)^\w+ *= *lambda\b.*"
_GO_GENERATED = r"(?m)^// Code generated .* DO NOT EDIT\.$"  # Go's own convention
_GO_SYSTEM = r"_(?:windows|darwin|linux|\w+bsd|plan9|solaris|js|wasm|arm|arm64|386|amd64)\.go$"
_PYTHON_SYSTEM = r"platform|version|os\.name|TYPE_CHECKING|(?i:\b_?(?:is_)?win|\bpy\d|pypy)"


@attrs.frozen
class Subjects:
    """What a change holds, with its tests set apart from the code that needs them."""

    new: list[Function]
    changed: list[Function]
    tests: list[Function]  # new or changed, with their helpers
    sources: Mapping[str, Source]
    left_out: dict[str, str]  # files and functions, and why nothing can be said of them
    gaps: dict[Function, str]  # new lines that raise "not implemented"
    adds_interface: bool  # a function or a parameter, without which new tests cannot even call it

    @property
    def watch(self) -> dict[str, Any]:
        """The probes' settings, with which they tell which tests run these functions."""
        watched = watch_list([*self.new, *self.changed], self.sources)
        return {"reach": watched} if watched else {}

    def tests_naming(self, function: Function) -> list[Function]:
        name = re.compile(rf"\b{re.escape(function.short_name)}\b")
        return [test for test in self.tests if name.search(test.text)]

    def faults_for(self, function: Function) -> list[Fault]:
        return faults_for(function, self.tests_naming(function))


def subjects_of(context: Context, exempt: tuple[str, ...]) -> Subjects:
    changes, test_files = context.changes, context.test_files
    # An old file in a folder called "test" may be a library for testing, so there its name decides.
    tests = {p for p in changes.paths if p in test_files or looks_like_a_test(p.split("/")[-1])}
    tests.update(filter(looks_like_a_test, changes.added))
    code = {p for p in changes.paths if not (p in tests or matches(DOCS_AND_CONFIG + exempt, p))}
    found, in_tests = changed_functions(context, code), changed_functions(context, tests)
    left_out = dict(found.unreadable)
    for path in sorted(set(changes.paths).difference(tests, changes.deleted)):
        if (suffix := posixpath.splitext(path)[1]) in _OTHER_LANGUAGES.split():
            left_out[path] = f"functions in {suffix} files are not observed"
        elif language_of(path) and path not in code:
            left_out[path] = "such files need no test"
    for path, source in found.sources.items():
        for line in re.findall(_LAMBDA, source.text) if path.endswith(".py") else ():
            if line.encode() not in (context.original(path) or b""):
                left_out[f"{line.split()[0]} ({path})"] = "a lambda is not observed"

    def needing_tests(functions: Iterable[Function]) -> Iterator[Function]:
        for function in functions:
            text = found.sources[function.path].text
            if _is_compiled(function, text):
                left_out[str(function)] = "it is compiled at run time, so it cannot be observed"
            elif not (
                is_declaration(function, found.sources.values()) or re.search(_GO_GENERATED, text)
            ):
                yield function

    # A callback belongs to the statement around it, which is no function: so it is never new.
    new = [function for function in found.new if not function.is_callback]
    changed = [*found.changed, *(function for function in found.new if function.is_callback)]
    new, changed = list(needing_tests(new)), list(needing_tests(changed))
    before = {function: old.text for function, old in found.changed.items()}
    gaps = {f: gap for f in (*new, *changed) if (gap := gap_in(f, before.get(f, "")))}
    adds = bool(new) or any(_parameters(f) != _parameters(old) for f, old in found.changed.items())
    return Subjects(new, changed, list(edited_tests(in_tests)), found.sources, left_out, gaps, adds)


def _parameters(function: Function) -> str:
    if function.language == "python":
        return ast.dump(function.node.args)
    return text_of(function.node.child_by_field_name("parameters"))


def excuse_of(function: Function, source: Source) -> str:
    """Why it is no fault if no test runs the function, or ""."""
    if function.path.startswith("scripts/"):
        return "what lies in scripts/ needs no test"
    is_conditional = False
    if function.language == "go":
        is_conditional = "//go:build " in source.text or bool(re.search(_GO_SYSTEM, function.path))
    elif function.language == "python":
        is_conditional = any(
            node.lineno < function.line <= (node.end_lineno or 0)
            for node in ast.walk(source.root)
            if isinstance(node, ast.ExceptHandler)
            or (isinstance(node, ast.If) and re.search(_PYTHON_SYSTEM, ast.unparse(node.test)))
        )
    return "it is defined only for some systems or versions" * is_conditional


def _is_compiled(function: Function, text: str) -> bool:
    """Compilers such as Numba's read a function's bytecode, and would stumble over a mark."""
    if function.language != "python":
        return False
    is_decorated = re.search(r"jit\b|\.(?:compile|kernel)\b", decorators_of(function))
    return bool(is_decorated or re.search(r"(?m)^\s*(?:from|import) numba\b", text))
