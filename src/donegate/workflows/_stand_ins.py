"""Stubs that the gate writes, in a copy, for the names that a test imports before they exist."""

from __future__ import annotations

import ast
import posixpath
import sys
from collections.abc import Iterator

from donegate._code.syntax.parsing import Unreadable, parse_python
from donegate.workflows._test_plan import PlannedWork

# One stub can be called, caught as an exception, and asked for members as an enum is.
_STUBS = """

class _Unwritten(type):
    def __call__(cls, *args, **options):
        raise NotImplementedError(cls.__name__)

    def __getattr__(cls, name):
        if name.startswith(("_", "pytest")):
            raise AttributeError(name)
        return _Unwritten(cls.__name__ + "." + name, (Exception,), {{}})


for _name in {names!r}:
    if not hasattr(__import__("sys").modules[__name__], _name):
        globals()[_name] = _Unwritten(_name, (Exception,), {{"__test__": False}})
"""


def stand_ins(work: PlannedWork) -> dict[str, bytes]:
    """The project's modules that the test's file imports, each with whatever it lacks."""
    workspace, files = work.start.workspace, set(work.start.files())
    wanted: dict[str, list[str]] = {}
    for stems, names in _imports(work):
        if file := next(filter(None, (_module(stem, files, work) for stem in stems)), None):
            package = file.removesuffix("__init__.py")  # a stub must not hide one of its modules
            inside = {p[len(package) :].partition("/")[0] for p in files if p.startswith(package)}
            wanted.setdefault(file, []).extend(n for n in names if not {n, f"{n}.py"} & inside)
    return {
        file: ((workspace / file).read_bytes() if file in files else b"")
        + _STUBS.format(names=names).encode()
        for file, names in wanted.items()
    }


def _imports(work: PlannedWork) -> Iterator[tuple[list[str], list[str]]]:
    """For each import: where its module may lie, as paths less their suffix, and its names."""
    try:
        tree = parse_python(work.test_file, work.sources.text(work.test_file), work.start)
    except Unreadable:
        return
    planned = (path.split("/") for path in work.implementation)
    roots = sorted({"/".join(parts[:n]) for parts in planned for n in range(len(parts))}, key=len)

    def places(module: str) -> list[str]:
        is_standard = module.partition(".")[0] in sys.stdlib_module_names
        stems = [posixpath.join(root, *module.split(".")) for root in roots]
        return [stem for stem in stems if not is_standard or work.is_planned(f"{stem}.py")]

    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((places(alias.name), []) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module, names = node.module or "", [a.name for a in node.names if a.name != "*"]
            beside = posixpath.join(work.test_file, *[".."] * node.level, *module.split("."))
            yield [posixpath.normpath(beside)] if node.level else places(module), names


def _module(stem: str, files: set[str], work: PlannedWork) -> str | None:
    """The file of the code under test that is this module, or is planned to be."""
    module, package = f"{stem}.py", f"{stem}/__init__.py"
    if found := [file for file in (package, module) if file in files]:
        return None if work.is_test(found[0]) else found[0]
    if work.plans_within(stem):
        return package
    return module if work.is_planned(module) else None
