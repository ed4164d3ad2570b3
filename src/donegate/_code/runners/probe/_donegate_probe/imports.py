"""The source on disk is what runs: project modules never come from ``__pycache__``.

Python trusts bytecode whose source has the same size and modification second. Here compiled code
is cached under the hash of its source instead, outside the project.
"""

from __future__ import annotations

import _imp
import _io
import marshal
import sys
from importlib.machinery import SourceFileLoader
from importlib.util import MAGIC_NUMBER, find_spec, source_hash, spec_from_file_location

from . import project, reach
from .unmocked import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import CodeType, ModuleType
    from typing import Any

loaded: set[str] = set()  # project files, also those whose import failed
_get_code, _to_code = SourceFileLoader.get_code, SourceFileLoader.source_to_code


def install() -> None:
    SourceFileLoader.get_code = _get_fresh_code  # type: ignore[method-assign,assignment]
    sys.meta_path.insert(0, _Finder())
    reach.install()
    if project.SETTINGS and "unittest" in sys.modules:  # a .pth file imported it
        from . import on_unittest

        on_unittest.install()
    if project.ROOT != project.WORKSPACE:
        sys.path[:] = [_in_copy(entry) or entry for entry in sys.path]


def compiled(path: str, flavour: str, build: Callable[[bytes], CodeType]) -> CodeType:
    """Compile a project file with ``build``, or reuse the result for the very same source."""
    inner = project.relative(path) or path
    loaded.add(inner)
    source = project.read(path)
    if not project.CACHE:
        return build(source)
    name = source_hash(MAGIC_NUMBER + ascii([inner, flavour, sys.flags.optimize]).encode()).hex()
    cached, stamp = project.CACHE + os.sep + name, source_hash(source)
    try:
        data = project.read(cached)
        if data.startswith(stamp):
            found: CodeType = marshal.loads(data[len(stamp) :])
            _imp._fix_co_filename(found, path)  # type: ignore[attr-defined]
            return found
    except (OSError, EOFError, ValueError, TypeError):
        pass
    code = build(source)
    is_test = flavour.startswith("watched")
    if project.KEEPS_CODE and (is_test or not project.may_hold_secrets(inner, source)):
        try:
            partial = f"{cached}.{os.getpid()}.{id(code)}"
            with _io.FileIO(partial, "w") as file:
                file.write(stamp + marshal.dumps(code))
            os.replace(partial, cached)
        except OSError:
            pass
    return code


def _get_fresh_code(self: SourceFileLoader, name: str) -> CodeType | None:
    path = self.get_filename(name)
    inner = project.relative(path)
    if inner is None:
        return _get_code(self, name)
    may_be_a_test = project.SETTINGS and "test" in inner.lower()
    if may_be_a_test and project.NESTED not in os.environ:  # before unittest's session begins
        from . import leftovers

        if inner in project.settings().get("new_tests", ()):
            leftovers.turn_to(inner)
    is_plain = getattr(self.source_to_code, "__func__", None) is _to_code
    if type(self) is not SourceFileLoader or not is_plain:  # another tool may transform the code
        loaded.add(inner)
        return self.source_to_code(self.get_data(path), path)
    if inner in reach.WATCHED:
        flavour = f"reach {reach.WATCHED[inner]}"
        try:
            code = compiled(path, flavour, lambda source: _marked(source, path, inner))
            reach.note_marked(inner)
            return code
        except LookupError:  # the gate will look in a copy instead
            pass
    if may_be_a_test:
        return watched(path, "", None)
    return compiled(path, "plain", lambda source: self.source_to_code(source, path))


def _marked(source: bytes, path: str, inner: str) -> CodeType:
    """Python compiles a text that is three times as deep as any syntax tree that it compiles."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit * 4)
    try:
        return reach.compile_marked(source, path, inner)
    finally:
        sys.setrecursionlimit(limit)


def watched(path: str, flavour: str, rewrite: Callable[[Any, bytes], None] | None) -> CodeType:
    """Compile a test module. ``rewrite`` is the runner's own change to its syntax tree."""
    from . import equality

    def build(source: bytes) -> CodeType:
        from .rewriting import compile_test

        return compile_test(source, path, rewrite)

    return compiled(path, f"watched in place {equality.is_close()} {flavour}", build)


def _in_copy(path: str) -> str | None:
    """Where the scratch copy has a path that leads into the workspace."""
    inner = project.relative(path)
    if inner is None or project.under(os.path.abspath(path), project.ROOT) is not None:
        return None
    return os.path.join(project.ROOT, inner).rstrip(os.sep)


class _Finder:
    """Hooks the test runners as they load, and points editable installs at a scratch copy."""

    def __init__(self) -> None:
        self._busy: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        is_runner = name in ("pytest", "unittest")
        if path or name in self._busy or not (is_runner or project.ROOT != project.WORKSPACE):
            return None
        self._busy.add(name)
        try:
            spec = None if name in sys.modules else find_spec(name)
        finally:
            self._busy.discard(name)
        if spec and spec.origin and spec.has_location:
            moved = _in_copy(spec.origin)
            if moved and os.path.exists(moved):
                spec = spec_from_file_location(name, moved)
        if spec and is_runner and isinstance(spec.loader, SourceFileLoader):
            _hook_after_loading(spec.loader, name)
        return spec


def _hook_after_loading(loader: Any, runner: str) -> None:
    def exec_module(module: ModuleType) -> None:
        del loader.exec_module
        loader.exec_module(module)
        if runner == "unittest" and project.SETTINGS:
            from . import on_unittest

            on_unittest.install()
        elif runner == "pytest" and "_pytest.config" in sys.modules:
            from . import on_pytest

            on_pytest.install()

    loader.exec_module = exec_module
