"""Reading a change for the code that needs a test."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from donegate._code.change.tested.branches import ELSEWHERE
from donegate._code.change.tested.data_files import broken_data_files
from donegate._code.change.tested.faults import Fault, faults_for
from donegate._code.change.tested.functions import Change, by_mention, change_in, change_of
from donegate._code.change.tested.marks import watch_list
from donegate._code.change.tested.new_tests import edited_tests
from donegate._code.change.tested.spots import changed_spots, start_of
from donegate._code.change.tested.stubs import Declarations
from donegate._code.layout import Role, layout_of
from donegate._code.syntax.definitions import TOP_LEVEL, Function, functions_in, top_level_of
from donegate._code.syntax.parsing import BrokenSyntax, Unreadable, language_of
from donegate._files.patterns import matches

if TYPE_CHECKING:
    from donegate._gate.context import Context

_OTHER_LANGUAGES = tuple(
    ".c .cc .cpp .h .hpp .cs .java .kt .scala .swift .rb .php .ex .pyx .vue .svelte .astro .dart "
    ".lua .zig .sh".split()
)
_HEAD = 4000  # characters, within which a file has its imports
_GO_GENERATED = r"(?m)^// Code generated .* DO NOT EDIT\.$"  # Go's own convention
_GO_SYSTEM = r"_(?:windows|darwin|linux|\w+bsd|plan9|solaris|js|wasm|arm|arm64|386|amd64)\.go$"


class Subjects:
    """What a change holds, with its tests set apart from the code that needs them."""

    def __init__(self, context: Context, exempt: tuple[str, ...]) -> None:
        change, tests = context.once(change_of), change_in(context, Role.TEST)
        present = {*context.changes.paths} - {*context.changes.deleted}
        paths = {path for path in present if not matches(exempt, path)}
        self.unreadable = _unreadable(context, tests, paths)
        others = sorted(paths - self.unreadable.keys())
        tooling = context.once(layout_of).having(Role.TOOLING, among=others)
        product = context.once(layout_of).having(Role.SOURCE, among=others)
        self.data = [path for path in product if not language_of(path)]
        # Other files and functions of which no run can tell, and why.
        self.unobserved = dict.fromkeys(tooling, "no test judges settings, pins or migrations")
        functions = dict(_with_code(change, paths))
        self.unmarked: list[Function] = []  # new ones that take no marks, and so are a doubt
        for function in list(filter(_is_compiled, functions)):
            if functions.pop(function) is None:
                self.unmarked.append(function)
            else:
                self.unobserved[str(function)] = "it is compiled in a way that takes no marks"
        # Each as it was. A callback belongs to the statement around it, so it is never new.
        self.changed = {f: old for f, old in functions.items() if old or f.is_callback}
        self.new = [function for function in functions if function not in self.changed]
        self.starts = {f: start_of(f) for f in functions if f.name != TOP_LEVEL}
        self.branches = changed_spots(functions, change.removed, change.other_names)
        self.spots = [*self.starts.values(), *(s for own in self.branches.values() for s in own)]
        self.tests = [*edited_tests(tests), *_inline_tests(change)]  # with their helpers
        self._tests_by_word = by_mention(self.tests)
        wishes = {"reach": watch_list(self.spots), "reads": self.data}  # the probes' settings
        self.watch: dict[str, Any] = {name: wish for name, wish in wishes.items() if wish}

    def tests_naming(self, function: Function) -> list[Function]:
        return self._tests_by_word.get(function.short_name, [])

    def faults_for(self, function: Function) -> list[Fault]:
        return faults_for(function, self.tests_naming(function))


def _unreadable(context: Context, tests: Change, paths: set[str]) -> dict[str, Unreadable]:
    """The files with code of which nothing can be said, and others that must parse and do not."""
    modified = paths.intersection(context.changes.modified)
    # Python that needs no test must still parse. Only a new example or test may be meant not to.
    examples = tests.unreadable | change_in(context, Role.DOCS).unreadable
    beside = {path: error for path, error in examples.items() if path in modified}
    beside |= change_in(context, Role.TOOLING).unreadable
    found: dict[str, Unreadable] = {
        p: error
        for p, error in beside.items()
        if p.endswith(".py") and isinstance(error, BrokenSyntax)
    }
    found |= context.once(change_of).unreadable
    for path in context.once(layout_of).having(Role.SOURCE, among=sorted(paths)):
        if path.endswith(_OTHER_LANGUAGES):
            found[path] = Unreadable(f"{path} is in no language that donegate reads")
    return {p: found[p] for p in found if p in paths} | broken_data_files(context, modified)


def _with_code(change: Change, paths: set[str]) -> Iterator[tuple[Function, Function | None]]:
    """All in those files that is new or changed and meant to have code, with its old version."""
    declarations = Declarations(change.sources.values())
    trees = {p: tree for p, tree in change.sources.items() if p in paths}
    trees = {p: tree for p, tree in trees.items() if not re.search(_GO_GENERATED, tree.code)}
    for function, old in (dict.fromkeys(change.new) | change.changed).items():
        if function.path in trees and function not in declarations:
            yield function, old
    deleted = (old for path, old in change.originals.items() if path not in change.sources)
    came_from = {statement: old for old in deleted for statement in old.root.children}
    for path, tree in trees.items():
        if language_of(path) not in ("go", "rust"):  # which have no code outside functions
            # A file that was moved is the deleted one with which it has most in common.
            shared = Counter(came_from[s] for s in tree.root.children if s in came_from)
            original = change.originals.get(path) or max(
                shared, key=shared.__getitem__, default=None
            )
            yield top_level_of(tree), top_level_of(original) if original else None


def _inline_tests(change: Change) -> list[Function]:
    then, now = (
        [f for path in side if path.endswith(".rs") for f in functions_in(side[path]) if f.is_test]
        for side in (change.originals, change.sources)
    )
    old = {test.text for test in then}
    return [test for test in now if test.text not in old]


def excuse_of(function: Function) -> str:
    """Why it is no fault if no test runs the function, or ""."""
    if function.path.startswith("scripts/"):
        return "what lies in scripts/ needs no test"
    if function.name == TOP_LEVEL and re.search(r"(?:^|/)settings(?:/\w+)?\.py$", function.path):
        return "settings need no test"
    if function.language == "go":
        has_constraint = "//go:build " in function.tree.code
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
    return bool(is_decorated or re.search(r"(?:from|import) numba", function.tree.code[:_HEAD]))
