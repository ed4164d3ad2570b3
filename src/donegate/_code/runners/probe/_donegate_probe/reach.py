"""Seeing which tests run the spots that the gate asks about. ``reach.py`` has the format.

Each spot is compiled with a look-up in a dictionary before it. No trace function is set, so
coverage tools and debuggers keep theirs, and all other code runs at full speed.
"""

from __future__ import annotations

import builtins
import marshal

from . import project
from .unmocked import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType
    from typing import Any

WATCHED: dict[str, list[Any]] = {}  # the spots, by file
_LOG = "_DONEGATE_REACH"
_APPEND = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)
# A function that was pickled may run in a process that has no probe. The second mark is for
# expressions, and slower: it finds the module `builtins` through a name that no code hides.
_MARK = "try: __donegate_reached__[{0!r}]\nexcept NameError: pass"
_BEFORE_VALUE = (
    "getattr(__build_class__.__self__, '__donegate_reached__', {{{0!r}: 0}})[{0!r}] or 0"
)
_LONGEST_TRIAL = 10  # seconds, as a broken loop may never end


class _Reached(dict):  # type: ignore[type-arg]
    """The keys that the running test has looked up. Only the first look-up runs Python code."""

    log = os.environ.get(_LOG, "")  # that of the test session which started this process
    is_on = False

    def __missing__(self, key: str) -> None:
        self[key] = None
        self.write(key)

    def write(self, line: str) -> None:
        try:
            file = os.open(project.SETTINGS + ".reached" + self.log, _APPEND, 0o600)
            os.write(file, line.encode(errors="replace") + b"\n")
            os.close(file)
        except Exception:
            return


_reached = _Reached()
_trials: dict[str, list[list[str]]] = {}  # by test: for each function, its faults still to try


def install() -> None:
    if not project.SETTINGS:
        return
    try:
        watched, trials = marshal.loads(project.read(project.SETTINGS + ".python"))
    except OSError:
        return
    WATCHED.update(watched)
    _reached.is_on = True
    builtins.__donegate_reached__ = _reached  # type: ignore[attr-defined]
    if hasattr(os, "register_at_fork"):  # a forked worker may run any test, or serve many
        os.register_at_fork(after_in_child=lambda: setattr(_reached, "log", ""))
        for faults, tests in trials:
            for test in tests:
                _trials.setdefault(test, []).append(faults)


def running(test: str, passes: Callable[[], bool] | None = None) -> None:
    """What is reached from now on, also in the processes that start, is this test's.

    ``passes`` runs the test, for its trials. It may also fail by raising.
    """
    if not _reached.is_on:
        return
    own = f"-{os.getpid()}"
    if _reached.log != own:
        _reached.log = os.environ[_LOG] = own
    _reached.clear()
    _reached.write(">" + test.replace("\n", " "))
    if passes is None:
        return
    failed = {
        next((fault for fault in faults if not _passes_with(fault, passes)), ""): faults
        for faults in _trials.get(test, ())
    }
    failed.pop("", None)
    if failed and _passes_with("", passes):
        for fault, faults in failed.items():
            _reached.write(fault)
            faults.clear()  # for the later tests too, which share the list


def _passes_with(fault: str, passes: Callable[[], bool]) -> bool:
    """In a fork, which has everything loaded and leaves nothing behind in this process."""
    import gc
    import signal

    child = os.fork()
    if child:
        return os.waitpid(child, 0)[1] == 0
    try:
        gc.disable()  # a collection would touch, and so copy, all of the parent's memory
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(_LONGEST_TRIAL)
        os.environ["_DONEGATE_FAULT"] = fault
        os._exit(0 if passes() else 1)
    finally:
        os._exit(1)


def compile_marked(source: bytes, path: str, file: str) -> CodeType:
    """Raises ``LookupError`` if a spot is not where the gate saw it, as before Python 3.8."""
    import ast

    spots: dict[Any, list[str]] = {}
    for *place, key in WATCHED[file]:
        spots.setdefault(tuple(place), []).append(key)

    def marks(node: Any, is_value: bool) -> list[Any]:
        keys = spots.pop((node.lineno, node.col_offset, is_value), ())
        found = [ast.parse((_BEFORE_VALUE if is_value else _MARK).format(k)).body[0] for k in keys]
        for part in (part for mark in found for part in ast.walk(mark)):
            ast.copy_location(part, node)  # on a line that runs anyway
        return found

    tree = ast.parse(source, path)
    for node in list(ast.walk(tree)):
        for field in ("body", "orelse", "finalbody"):
            part = getattr(node, field, None)
            if isinstance(part, ast.expr):
                for mark in marks(part, is_value=True):
                    mark.value.values[1] = getattr(node, field)
                    setattr(node, field, mark.value)
            elif part:
                is_docstring = field == "body" and isinstance(
                    getattr(part[0], "value", 0), ast.Constant
                )
                marked = [[*marks(statement, is_value=False), statement] for statement in part]
                if is_docstring and type(part[0]) is ast.Expr:  # which must stay first
                    marked[0].reverse()
                part[:] = [statement for group in marked for statement in group]
    if spots:
        raise LookupError(file)
    return compile(tree, path, "exec", dont_inherit=True)


def note_marked(file: str) -> None:
    _reached.write("+" + file)
