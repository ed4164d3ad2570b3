"""The harness as it was when the run began, with only what the declared test asks for added.

What was written with the test is the baseline of green. A hook, an autouse fixture or a patch made
on import could then turn the test green in the code's place, and nothing in the test would show it.
"""

from __future__ import annotations

import ast
import posixpath
import re
from collections.abc import Iterator
from functools import partial

import attrs

from donegate._code.runners.registry import SHARED_FILES, runner_of, with_original_settings
from donegate._code.suite.baseline import Baseline
from donegate._code.syntax.parsing import Unreadable, parse_python
from donegate._code.syntax.python_source import imports_in, names_in
from donegate._files.patterns import matches
from donegate._files.variant import Variant
from donegate._gate.context import Context
from donegate.workflows._test_plan import PlannedWork

# These run no code, so they are for green just what they were when the test failed.
_SETTINGS = r"\.?pytest\.(?:ini|toml)|pyproject\.toml|setup\.cfg|tox\.ini|\.coveragerc"
_DEFINITIONS = (
    *(ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef),
    *(ast.Import, ast.ImportFrom, ast.Assign, ast.AnnAssign),
)
_VALUE = r"(?:'[^'\\]*'|tmp_path|str\(tmp_path(?: / '[^'\\]*')*\)|raising=False)"
# Lines that set the environment or the folder to fixed values, and so cannot tell red from green.
_FIXED = (
    r"import (?:os|pytest)|@pytest\.fixture\(autouse=True\)|yield|os\.environ\['\w+'\] = '[^']*'"
    r"|def (?!pytest_)\w+\((?:(?:monkeypatch|tmp_path)(?:: [\w.]+)?(?:, )?)*\)(?: -> None)?:"
    rf"|(?:monkeypatch\.(?:setenv|delenv|chdir)|os\.environ\.setdefault)\((?:{_VALUE}(?:, )?)+\)"
    r'|"""[^"]*"""'
)
_MOST_FIXED_NODES = 300  # such lines are few, and a much deeper tree cannot be written as text
ADVICE = (
    "Hooks, autouse fixtures and code that runs on import do not count. What the test needs, "
    "it must import, ask for as a fixture, or do itself."
)


def bare_harness(work: PlannedWork, seen: Baseline) -> Variant:
    """``seen`` is from a run with the changes."""
    start, write, revert, modules = work.start, {}, [], []
    own = {work.test_file, *filter(work.is_planned, work.under_test(start.changes.paths))}
    if not work.baseline.reported:  # a command that could not start has no scripts to go back to
        own |= work.tests.test_command.scripts(start.origin, start.workspace).files
    for path in start.changes.paths:
        name = posixpath.basename(path)
        if path in own or re.fullmatch(_SETTINGS, name) or matches(work.tests.may_change, path):
            continue
        is_harness = work.is_harness(path) or path in (*seen.harness, *seen.installed)
        if name in SHARED_FILES:
            now = work.sources.text(path).encode(errors="surrogateescape")
            if (merged := with_original_settings(path, start.original(path), now)) is None:
                revert.append(path)
            elif merged is not now:
                write[path] = merged
        elif _shadows(path, work, seen):
            revert.append(path)
        elif path.endswith(".py"):
            if is_harness or work.is_test(path):
                modules.append(path)
        elif (is_harness or runner_of(path).is_test_file(path)) and not _is_named_mock(path, work):
            revert.append(path)
    return Variant(write=write, revert=revert) | Variant(write=dict(_pruned(modules, work)))


def _shadows(path: str, work: PlannedWork, seen: Baseline) -> bool:
    """Whether it is a new module under the name of a library, or of the code under test."""
    if path in work.sources.original or not path.endswith(".py"):
        return False
    root, name = posixpath.split(path.removesuffix(".py").removesuffix("/__init__"))
    others = (posixpath.join(other, name) for other in seen.roots if other != root)
    files = (file for stem in others for file in (f"{stem}.py", f"{stem}/__init__.py"))
    code = {*work.implementation, *work.sources.original}
    is_taken = any(file in code and not work.is_test(file) for file in files)
    return root in seen.roots and (is_taken or name in work.baseline.libraries)


def _is_named_mock(path: str, work: PlannedWork) -> bool:
    stem = re.escape(posixpath.basename(path).partition(".")[0])
    test = work.sources.text(work.test_file)
    return "__mocks__/" in path and bool(re.search(rf"[mM]ock\(.*\b{stem}\b", test))


@attrs.frozen(eq=False)
class _Statement:
    node: ast.stmt
    text: str  # as it is written, with its decorators


def _pruned(paths: list[str], work: PlannedWork) -> Iterator[tuple[str, str]]:
    """Each module as it was, and of its new definitions those that the test leads to."""
    text, context = work.sources.text, work.start
    own = [text(work.test_file)]
    while helpers := [p for p in paths if not _loads_unasked(p) and _is_imported(p, own)]:
        own += map(text, helpers)  # a module that the test imports is part of the test
        paths = [path for path in paths if path not in helpers]
    bodies = {path: _body(text(path), context) for path in paths}
    wanted = {"pytest_plugins"}.union(*(_fixtures_in(source, context) for source in own))
    if any(_is_imported(path, own) for path in paths):
        wanted.update(*map(names_in, own))
    asked = _asked_for(wanted, [one for body in bodies.values() for one in body])
    for path, body in bodies.items():
        if (bare := _with_only(asked, _body(text(path, original=True), context), body)) is not None:
            yield path, bare


def _asked_for(names: set[str], statements: list[_Statement]) -> set[_Statement]:
    """The definitions of these names, and of the names which those use."""
    waiting = {one for one in statements if isinstance(one.node, _DEFINITIONS)}
    asked: set[_Statement] = set()
    while more := {one for one in waiting - asked if names.intersection(_names_of(one.node))}:
        asked |= more
        names = names.union(*(names_in(one.text) for one in more))
    return asked


def _with_only(asked: set[_Statement], old: list[_Statement], now: list[_Statement]) -> str | None:
    """The old module with what may be added to it. None if that is what it is now."""
    known = {ast.dump(one.node) for one in old}
    new = [one for one in now if ast.dump(one.node) not in known]
    kept = [one for one in new if one in asked or _is_future(one.node) or _is_fixed(one.node)]
    if kept == new and known <= {ast.dump(one.node) for one in now}:
        return None
    return "\n".join(one.text for one in sorted(old + kept, key=lambda s: not _is_future(s.node)))


def _loads_unasked(path: str) -> bool:
    return posixpath.basename(path) in ("conftest.py", "__init__.py")


def _is_imported(path: str, sources: list[str]) -> bool:
    name = posixpath.basename(path.removesuffix(".py").removesuffix("/__init__"))
    return any(
        name in {module.rpartition(".")[2] for module in imports_in(source)}
        or (path.endswith("__init__.py") and bool(re.search(r"from \.+ import", source)))
        for source in sources
    )


def _fixtures_in(source: str, context: Context) -> Iterator[str]:
    """The names by which a test may ask for fixtures: its parameters, and in ``usefixtures``."""
    for node in (node for one in _body(source, context) for node in ast.walk(one.node)):
        if isinstance(node, ast.arg) and node.arg not in ("self", "cls"):
            yield node.arg
        elif isinstance(node, ast.Call) and "fixture" in ast.unparse(node.func):
            yield from names_in(ast.unparse(ast.Tuple(node.args)))


def _names_of(node: ast.AST) -> Iterator[str]:
    """What a statement defines. A fixture may have another name, and so may generated values."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield from ((alias.asname or alias.name).partition(".")[0] for alias in node.names)
    elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        yield node.name
    else:
        names = (part for part in ast.walk(node) if isinstance(part, ast.Name))
        yield from (name.id for name in names if isinstance(name.ctx, ast.Store))
    for decorator in getattr(node, "decorator_list", ()):
        yield from re.findall(r"\bname='(\w+)'", ast.unparse(decorator))
    if getattr(node, "name", "") in ("pytest_generate_tests", "pytest_addoption"):
        yield from re.findall(r"(?<=['-])\w+(?=[',])|(?<=, )\w+(?=')", ast.unparse(node))


def _is_fixed(node: ast.stmt) -> bool:
    if sum(1 for _ in ast.walk(node)) > _MOST_FIXED_NODES:
        return False
    return all(re.fullmatch(_FIXED, line.strip()) for line in ast.unparse(node).splitlines())


def _is_future(node: ast.stmt) -> bool:
    return isinstance(node, ast.ImportFrom) and node.module == "__future__"


def _body(source: str, context: Context) -> list[_Statement]:
    """A module's statements, less its docstring. One that does not parse has none."""
    try:
        tree = parse_python("", source, context)
    except Unreadable:
        return []
    text = partial(ast.get_source_segment, source)
    found = []
    for node in tree.body if ast.get_docstring(tree) is None else tree.body[1:]:
        decorators = "".join(f"@{text(one)}\n" for one in getattr(node, "decorator_list", ()))
        found.append(_Statement(node, f"{decorators}{text(node)}"))
    return found
