"""Reading a change for the code that needs a test."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import attrs

from donegate._code.change.tested.branches import ELSEWHERE
from donegate._code.change.tested.data_files import broken_data_files
from donegate._code.change.tested.faults import Fault, faults_for
from donegate._code.change.tested.functions import Change, by_mention, change_in, change_of
from donegate._code.change.tested.marks import watch_list
from donegate._code.change.tested.new_tests import edited_tests
from donegate._code.change.tested.spots import Spot, changed_spots, start_of
from donegate._code.change.tested.stubs import Declarations, gap_in
from donegate._code.layout import Role, layout_of
from donegate._code.syntax.definitions import TOP_LEVEL, Function
from donegate._code.syntax.parsing import BrokenSyntax, Unreadable, language_of
from donegate._files.patterns import matches

if TYPE_CHECKING:
    from donegate._gate.context import Context

_OTHER_LANGUAGES = (
    ".c .cc .cpp .h .hpp .cs .java .kt .scala .swift .rb .php .ex .pyx .vue .svelte .astro .dart "
    ".lua .zig .sh".split()
)
_HEAD = 4000  # characters, within which a file has its imports
_GO_GENERATED = r"(?m)^// Code generated .* DO NOT EDIT\.$"  # Go's own convention
_GO_SYSTEM = r"_(?:windows|darwin|linux|\w+bsd|plan9|solaris|js|wasm|arm|arm64|386|amd64)\.go$"


@attrs.frozen(kw_only=True, slots=False)
class Subjects:
    """What a change holds, with its tests set apart from the code that needs them."""

    new: list[Function]
    changed: dict[Function, Function | None]  # each as it was; a new callback was nothing
    starts: dict[Function, Spot]  # of all those but top-level code
    branches: dict[Function, list[Spot]]
    tests: list[Function]  # new or changed, with their helpers
    unreadable: Mapping[str, Unreadable]  # files with code of which nothing can be said
    unobserved: dict[str, str]  # other files and functions, and why
    data: list[str]  # the changed files of the product that are no code

    @cached_property
    def spots(self) -> list[Spot]:
        return [*self.starts.values(), *(s for spots in self.branches.values() for s in spots)]

    @cached_property
    def watch(self) -> dict[str, Any]:
        """The probes' settings, with which they tell which tests run the spots."""
        wishes = {"reach": watch_list(self.spots), "reads": self.data}
        return {name: wish for name, wish in wishes.items() if wish}

    def tests_naming(self, function: Function) -> list[Function]:
        return self._tests_by_word.get(function.short_name, [])

    def faults_for(self, function: Function) -> list[Fault]:
        return faults_for(function, self.tests_naming(function))

    def gaps(self) -> Iterator[tuple[Function, str]]:
        """New lines that raise "not implemented"."""
        for function in self.starts:
            old = self.changed.get(function)
            if gap := gap_in(function, old.text if old else ""):
                yield function, gap

    @cached_property
    def _tests_by_word(self) -> dict[str, list[Function]]:
        return by_mention(self.tests)


@attrs.frozen
class SubjectsOf:
    """For ``context.once``."""

    exempt: tuple[str, ...]

    def __call__(self, context: Context) -> Subjects:
        change, layout = context.once(change_of), context.once(layout_of)
        present = {*context.changes.paths} - {*context.changes.deleted}
        paths = {path for path in present if not matches(self.exempt, path)}
        tests = change_in(context, Role.TEST)
        unreadable, data = _broken_beside(context, tests, paths), []
        others = sorted(paths - unreadable.keys())
        tooling = layout.having(Role.TOOLING, among=others)
        unobserved = dict.fromkeys(tooling, "no test judges settings, pins or migrations")
        for path in layout.having(Role.SOURCE, among=others):
            if path in change.unreadable:
                unreadable[path] = change.unreadable[path]
            elif posixpath.splitext(path)[1] in _OTHER_LANGUAGES:
                unreadable[path] = Unreadable(f"{path} is in no language that donegate reads")
            elif not language_of(path):
                data.append(path)
        functions = {}
        for function, old in _with_code(change, paths):
            if _is_compiled(function):
                unobserved[str(function)] = "it is compiled in a way that takes no marks"
            else:
                functions[function] = old
        branches = changed_spots(functions, change.removed, change.other_names)
        # A callback belongs to the statement around it, which is no function: so it is never new.
        changed = {f: old for f, old in functions.items() if old or f.is_callback}
        return Subjects(
            new=[function for function in functions if function not in changed],
            changed=changed,
            starts={f: start_of(f) for f in functions if f.name != TOP_LEVEL},
            branches=branches,
            tests=[*edited_tests(tests), *_inline_tests(change)],
            unreadable=unreadable,
            unobserved=unobserved,
            data=data,
        )


def _broken_beside(context: Context, tests: Change, paths: set[str]) -> dict[str, Unreadable]:
    """Files that need no test must still parse. Only a new example or test may be meant so."""
    modified = paths.intersection(context.changes.modified)
    examples = tests.unreadable | change_in(context, Role.DOCS).unreadable
    errors = {path: error for path, error in examples.items() if path in modified}
    errors |= change_in(context, Role.TOOLING).unreadable
    python = {
        path: error
        for path, error in errors.items()
        if path in paths and path.endswith(".py") and isinstance(error, BrokenSyntax)
    }
    return {**python, **broken_data_files(context, modified)}


def _with_code(change: Change, paths: set[str]) -> Iterator[tuple[Function, Function | None]]:
    """All in those files that is new or changed and meant to have code, with its old version."""
    declarations = Declarations(change.sources.values())
    sources = {p: s for p, s in change.sources.items() if p in paths}
    sources = {p: s for p, s in sources.items() if not re.search(_GO_GENERATED, s.text)}
    for function, old in (dict.fromkeys(change.new) | change.changed).items():
        if function.path in sources and function not in declarations:
            yield function, old
    for path, source in sources.items():
        if language_of(path) not in ("go", "rust"):  # which have no code outside functions
            original = change.originals.get(path)
            yield source.top_level, original.top_level if original else None


def _inline_tests(change: Change) -> Iterator[Function]:
    old = {f.text for source in change.originals.values() for f in source.functions if f.is_test}
    for source in change.sources.values():
        yield from (f for f in source.functions if f.is_test and f.text not in old)


def excuse_of(function: Function) -> str:
    """Why it is no fault if no test runs the function, or ""."""
    if function.path.startswith("scripts/"):
        return "what lies in scripts/ needs no test"
    if function.language == "go":
        has_constraint = "//go:build " in function.source.text
        is_conditional = has_constraint or re.search(_GO_SYSTEM, function.path)
    else:
        is_a_fallback = any(parent.kind == "catch" for parent in function.parents)
        is_conditional = is_a_fallback or ELSEWHERE.search(function.around + function.decorators)
    return "it is defined only for some systems or versions" if is_conditional else ""


def _is_compiled(function: Function) -> bool:
    """Compilers such as Numba's read a function's bytecode, and Rust runs a `const fn` itself."""
    if function.language == "rust":
        return bool(re.match(r"(?:pub\S* )?const\b", function.signature))
    if function.language != "python" or function.name == TOP_LEVEL:
        return False
    is_decorated = re.search(r"jit\b|\.(?:compile|kernel)\b", function.decorators)
    return bool(is_decorated) or bool(
        re.search(r"(?:from|import) numba", function.source.text[:_HEAD])
    )
