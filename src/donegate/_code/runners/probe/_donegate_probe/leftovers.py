"""Whether a new test file changes anything that the old tests could notice.

The state of the process is noted when the runner turns to a new file, to import it or to run its
tests, and compared when it turns to an old one. A difference refuses nothing: it makes the gate
run the old tests without the new file. So when in doubt, this reports one.
"""

from __future__ import annotations

import _thread
import gc
import sys
from operator import is_
from types import FunctionType, ModuleType

from . import project
from .project import namespace
from .unmocked import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

watched: set[str] = set()
found: dict[str, str] = {}  # for each new file that changed something, what that was
_MOST_OBJECTS = 200_000
_MOST_FILES = 30  # each costs a look at the whole process, so for more a second run is cheaper
_ATOMS = frozenset([int, float, str, bytes, bool, complex, type(None), type(len)])
# What Python and the runners write in the course of any test.
_BOOKKEEPING = frozenset(
    "__warningregistry__ __slotnames__ __annotations__ __builtins__ __loader__ __spec__ _abc_impl "
    "_classSetupFailed _class_cleanups tearDown_exceptions __donegate_watching__".split()
)
_BUSY = ("_pytest", "pluggy", "logging", "typing", "_io", "_donegate_probe", "coverage")
_STREAMS = ("stdin", "stdout", "stderr", "last_type", "last_value", "last_traceback", "last_exc")
_DECIMAL = (28, "ROUND_HALF_EVEN")  # until the module is imported
_turn: _Turn | None = None


def turn_to(file: str, runner: Callable[[], list[Any]] = list) -> None:
    """``runner`` lists those of the runner's objects that decide how the old tests go."""
    global _turn
    if _turn and _turn.file == file:
        return
    turn, _turn = _turn, None
    if turn:
        turn.end()
    new = project.settings().get("new_tests", ())
    if file in new and len(new) <= _MOST_FILES and not found:
        watched.add(file)
        found[file] = "something that could not be watched"
        _turn = _Turn(file, runner)


def finish() -> None:
    """What the last tests leave behind, no old test can notice."""
    global _turn
    if _turn:
        _turn.end(compare=False)
    _turn = None


class _Turn:
    def __init__(self, file: str, runner: Callable[[], list[Any]]) -> None:
        self.file, self._runner = file, runner
        self._modules: dict[str, Any] = {}
        self._names: list[tuple[str, Any, dict[str, Any], bool]] = []
        self._parts: dict[int, tuple[str, Any, list[Any]]] = {}
        self._importing: list[str] = []
        self._imported: set[str] = set()
        self._signs: list[str] = []
        self._path = set(map(_normal, sys.path))
        self._before = self._process(), self._hooks()
        self._note(list(sys.modules))
        # A module that the new file is the first to import is noted once its import is over.
        # Python takes this lock around each import, so the hook adds no frame to any stack.
        self._lock: Any = sys.modules["_frozen_importlib"]._ModuleLockManager
        enter, leave = self._real = self._lock.__enter__, self._lock.__exit__
        self._lock.__enter__ = lambda lock: enter(self._enter(lock))
        self._lock.__exit__ = lambda lock, *how: self._leave(lock._name, leave(lock, *how))

    def end(self, compare: bool = True) -> None:
        self._lock.__enter__, self._lock.__exit__ = self._real
        try:
            sign = next(self._differences(), "") if compare else ""
        except Exception:  # an odd object is no reason to fail a test
            return
        if sign:
            found[self.file] = sign
        else:
            del found[self.file]

    def _enter(self, lock: Any) -> Any:
        if not any(map(_is_library, self._importing)):
            self._signs += self._planted()
        self._importing.append(lock._name)
        return lock

    def _leave(self, name: str, _unlocked: None) -> None:
        self._importing.remove(name)
        if any(map(_is_library, self._importing)):
            return
        # A library may register modules of its own making.
        self._imported.update(list(sys.modules) if _is_library(name) else [name])
        packages = tuple(f"{other}." for other in self._importing)
        new = self._imported.difference(self._modules, self._importing)
        self._note([other for other in new if not other.startswith(packages)])

    def _planted(self) -> list[str]:
        """The modules that came by no import, other than the new file and its packages."""
        new = set(sys.modules).difference(self._modules, self._imported, self._importing)
        own = [namespace(name).get("__name__") for name in new if _file(name) == self.file]
        packages = (name for name in new if not any(f"{o}.".startswith(f"{name}.") for o in own))
        return [f"sys.modules[{name!r}]" for name in packages]

    def _note(self, modules: list[str]) -> None:
        try:
            for name in filter(sys.modules.__contains__, modules):
                self._modules[name] = sys.modules[name]
                if not name.startswith("_donegate_probe") and _file(name) != self.file:
                    self._note_module(name)
        except Exception:
            self._signs.append("more than could be watched")

    def _note_module(self, module: str) -> None:
        """All that a project module holds, however deep. Of a library, its names and classes."""
        names, file = namespace(module), _file(module)
        self._names.append((module, names, dict(names), bool(file) or module == "builtins"))
        if file and "." not in module:
            home = names["__file__"].rpartition(os.sep + module)[0]
            if module in self._imported and not self._is_usual(home):
                self._signs.append(f"where {module} is imported from")
        for name, value in list(names.items()):
            if file and name not in _BOOKKEEPING:
                self._note_object(f"{module}.{name}", value)
            elif _is_class_of(module, value) and value.__name__ != "_ModuleLockManager":
                self._names.append((f"{module}.{name}", vars(value), vars(value).copy(), False))

    def _note_object(self, place: str, start: Any) -> None:
        waiting = [start]
        while waiting:
            value = waiting.pop()
            kind = type(value)
            if kind in _ATOMS or id(value) in self._parts or issubclass(kind, ModuleType):
                continue
            if len(self._parts) > _MOST_OBJECTS:
                raise OverflowError
            parts = _parts(value)
            self._parts[id(value)] = place, value, parts
            waiting += parts

    def _is_usual(self, entry: Any) -> bool:
        """Whether the old tests had this folder on the import path, or it holds the new file."""
        inner = project.relative(_normal(entry))
        is_around = inner is not None and (inner == "" or self.file.startswith(inner + "/"))
        return _normal(entry) in self._path or is_around or inner in project.settings()["roots"]

    def _process(self) -> dict[str, Any]:
        environ = {k: v for k, v in os.environ.items() if not k.startswith(("PYTEST_", "_DONEG"))}
        decimal = namespace("decimal").get("getcontext", lambda: None)()
        return {
            "the environment": environ,
            "the working folder": os.getcwd(),
            "the running threads": _thread._count(),
            "decimal's context": (decimal.prec, decimal.rounding) if decimal else _DECIMAL,
        }

    def _hooks(self) -> list[Any]:
        hooks = [sys.gettrace(), sys.getprofile(), *sys.meta_path, *sys.path_hooks, *gc.callbacks]
        return hooks + self._runner()

    def _differences(self) -> Iterator[str]:
        yield from self._signs + self._planted()
        yield from (what for what, now in self._process().items() if now != self._before[0][what])
        if not _same(self._hooks(), self._before[1]):
            yield "the hooks of Python or the runner, or the runner's list of tests"
        if not all(map(self._is_usual, sys.path)):
            yield "sys.path"
        for name, module in self._modules.items():
            if sys.modules.get(name) is not module:
                yield f"sys.modules[{name!r}]"
        for place, names, before, is_strict in self._names:
            if not _same(names.values(), before.values()):
                for name in sorted({*names, *before}, key=str):
                    if _matters(place, name, before.get(name), names.get(name), is_strict):
                        yield f"{place}.{name}"
        for place, value, parts in self._parts.values():
            if not _same(_parts(value), parts):
                yield place


def _matters(place: str, name: Any, old: Any, new: Any, is_strict: bool) -> bool:
    is_submodule = new is sys.modules.get(f"{place}.{name}", _matters)
    if old is new or is_submodule or name in _BOOKKEEPING:
        return False
    if is_strict or project.file_of(new):
        return True
    # Libraries fill their caches and count things as they are used, and the probe hooks them.
    is_ours = project.PROBE in "".join(_code_file(value) for value in (old, new))
    is_public = not str(name).startswith("_") and name not in _STREAMS
    return old is not None and not is_ours and (callable(old) or is_public)


def _is_class_of(module: str, value: Any) -> bool:
    return issubclass(type(value), type) and vars(value).get("__module__") == module


def _code_file(value: Any) -> str:
    return str(value.__code__.co_filename) if type(value) is FunctionType else ""


def _parts(value: Any) -> list[Any]:
    """The objects that this one holds. None for the code of libraries and the runner's objects."""
    kind = type(value)
    if kind is FunctionType:
        own = [value.__code__, value.__defaults__, value.__kwdefaults__, value.__dict__]
        is_wrapper = "__wrapped__" in value.__dict__
        return [*own, value.__closure__] if project.file_of(value) or is_wrapper else []
    if issubclass(kind, type):
        if not _file(str(vars(value).get("__module__"))):
            return []
        return [value.__bases__, *(v for k, v in vars(value).items() if k not in _BOOKKEEPING)]
    if kind is bytearray:
        return list(value)
    if str(kind.__module__).startswith(_BUSY) or kind.__name__ in ("frame", "code", "_Environ"):
        return []
    if kind.__dictoffset__:  # Python makes the dictionary on first use, which is no change
        object.__getattribute__(value, "__dict__")
    return gc.get_referents(value)


def _same(now: Any, before: Any) -> bool:
    return len(now) == len(before) and all(map(is_, now, before))


def _file(module: str) -> str | None:
    return project.relative(namespace(module).get("__file__"))


def _is_library(module: str) -> bool:
    return "__spec__" in namespace(module) and not _file(module)


def _normal(entry: Any) -> str:
    return os.path.abspath(str(entry))
