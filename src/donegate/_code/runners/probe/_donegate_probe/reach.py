"""Seeing which tests run the functions that the gate asks about. ``reach.py`` has the format.

Those functions are compiled with one more statement, a look-up in a dictionary. No trace function
is set, so coverage tools and debuggers keep theirs, and all other code runs at full speed.
"""

from __future__ import annotations

import builtins
import marshal
import os
import sys

from . import project

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

WATCHED: dict[str, dict[int, str]] = {}  # by file: a key for each line on which a function starts
_LOG = "_DONEGATE_REACH"
# A function that was pickled may run in a process that has no probe.
_MARK = "try: __donegate_reached__[{!r}]\nexcept NameError: pass"


class _Reached(dict):  # type: ignore[type-arg]
    """The keys that the running test has looked up. Only the first look-up runs Python code."""

    log = os.environ.get(_LOG, "")  # that of the test session which started this process
    is_on = False

    def __missing__(self, key: str) -> None:
        self[key] = None
        self.write(key)

    def write(self, line: str, calls: Any = (os.open, os.write, os.close)) -> None:
        """The calls are bound early, as tests replace them."""
        try:
            file = calls[0](_PATH + self.log, _APPEND, 0o600)
            calls[1](file, line.encode(errors="replace") + b"\n")
            calls[2](file)
        except Exception:
            return


_PATH, _APPEND = project.SETTINGS + ".reached", os.O_WRONLY | os.O_APPEND | os.O_CREAT
_reached = _Reached()


def install() -> None:
    if not project.SETTINGS:
        return
    try:
        with open(project.SETTINGS + ".python", "rb") as file:
            WATCHED.update(marshal.load(file))
    except OSError:
        return
    _reached.is_on = True
    builtins.__donegate_reached__ = _reached  # type: ignore[attr-defined]
    if hasattr(os, "register_at_fork"):  # a forked worker may run any test, or serve many
        os.register_at_fork(after_in_child=lambda: setattr(_reached, "log", ""))
    _watch_script()


def running(test: str) -> None:
    """What is reached from now on, also in the processes that start, is this test's."""
    if _reached.is_on:
        own = f"-{os.getpid()}"
        if _reached.log != own:
            _reached.log = os.environ[_LOG] = own
        _reached.clear()
        _reached.write(">" + test.replace("\n", " "))


def loading(file: str) -> str:
    """Note that a file's functions can be seen. Returns what sets its code apart in a cache."""
    _reached.write("+" + file)
    return f"reach {WATCHED[file]}"


def compile_marked(source: bytes, path: str, file: str) -> CodeType:
    import ast

    tree = ast.parse(source, path)
    waiting: list[Any] = [tree]
    while waiting:
        node = waiting.pop()
        if not isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            waiting += [n for n in ast.iter_child_nodes(node) if not isinstance(n, ast.expr)]
        elif node.lineno in WATCHED[file]:
            mark = ast.parse(_MARK.format(WATCHED[file][node.lineno])).body[0]
            at = int(ast.get_docstring(node, clean=False) is not None)
            for part in ast.walk(mark):  # on a line that runs anyway
                ast.copy_location(part, node.body[min(at, len(node.body) - 1)])
            node.body.insert(at, mark)
    return compile(tree, path, "exec", dont_inherit=True)


def _watch_script() -> None:
    """Python compiles ``python script.py`` out of our sight, so its calls are watched instead."""
    script = project.relative(getattr(sys, "argv", [""])[0])
    waiting = dict(WATCHED.get(script or "", {}))

    def on_call(frame: FrameType, event: str, _: object) -> None:
        code = frame.f_code
        is_candidate = event == "call" and code.co_firstlineno in waiting
        if is_candidate and code.co_flags & 1 and project.relative(code.co_filename) == script:
            _reached[waiting.pop(code.co_firstlineno)]  # the flag is one that only functions have
            if not waiting:
                sys.setprofile(None)

    if waiting and sys.getprofile() is None:
        sys.setprofile(on_call)
