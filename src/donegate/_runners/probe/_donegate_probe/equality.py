"""Seeing a result that equals the expected value only because it equals others too.

Every ``==``, ``!=`` and ``in`` of an assert statement is compiled to pass its operands here.
"""

from __future__ import annotations

import ast
import builtins
import numbers
import sys
from collections.abc import Callable, Iterator
from itertools import islice
from types import CodeType, FrameType
from typing import Any

from . import project

_SEEN = "__donegate_equal__"
_ATOMS = frozenset([int, float, str, bytes, bool, complex, type(None)])
_PAIRS_A_COMPARISON = 500
_COMPARISONS_A_TEST = 5000


def compile_watched(
    source: bytes, path: str, rewrite: Callable[[ast.Module], None] | None = None
) -> CodeType:
    """Compile a test module. ``rewrite`` is pytest's, and goes first so that its messages stay."""
    tree = ast.parse(source, path)
    if b"assert" in source:
        nodes = list(ast.walk(tree))
        others = {id(n) for n in nodes if isinstance(n, ast.Compare)}
        deciding: set[int] = set()  # lines where only the truth of one comparison matters
        for assertion, condition in _assertions(nodes):
            inside = [n for n in ast.walk(assertion) if isinstance(n, ast.Compare)]
            others.difference_update(map(id, inside))
            if inside == [condition]:
                deciding.update([assertion.lineno, condition.lineno])
        if rewrite:
            rewrite(tree)
        _watch(tree, others, deciding)
    elif rewrite:
        rewrite(tree)
    return compile(tree, path, "exec", dont_inherit=True)


def _assertions(nodes: list[Any]) -> Iterator[tuple[Any, Any]]:
    for node in nodes:
        if isinstance(node, ast.Assert):
            yield node, node.test
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "assertTrue":
            yield from ((node, condition) for condition in node.args[:1])


def _watch(node: Any, others: set[int], deciding: set[int]) -> Any:
    for name in node._fields:
        child = getattr(node, name, None)
        if type(child) is list:
            child[:] = [_watch(c, others, deciding) if isinstance(c, ast.AST) else c for c in child]
        elif isinstance(child, ast.AST) and not isinstance(child, (ast.Name, ast.Constant)):
            setattr(node, name, _watch(child, others, deciding))
    if type(node) is not ast.Compare or id(node) in others or len(node.ops) > 1:
        return node
    operator = {ast.Eq: "==", ast.NotEq: "!=", ast.In: "in"}.get(type(node.ops[0]))
    right = node.comparators[0]
    is_pytests = getattr(getattr(right, "func", None), "attr", "") == "locals"
    if operator is None or is_pytests:
        return node
    # The comparison stays in the test's own file and line, for tracebacks and warnings.
    result = f"{'not not ' * (node.lineno in deciding)}a {operator} b"
    call: Any = ast.parse(f"(lambda a, b: {_SEEN}(a, {operator!r}, b, {result}))()").body[0]
    for part in ast.walk(call):
        ast.copy_location(part, node)
    call.value.args = [node.left, right]
    return call.value


class _Watch:
    test = ""
    left = 0
    given: list[Any] = []  # noqa: RUF012 - the running test's parameters


def begin_test(name: str, parameters: list[Any]) -> None:
    _Watch.test, _Watch.given = name, parameters
    report = project.ReportWriter.current
    _Watch.left = _COMPARISONS_A_TEST if report and report.settings.get("suspects") else 0


def seen(left: Any, operator: str, right: Any, result: Any) -> Any:
    if _Watch.left > 0 and not (type(left) in _ATOMS and type(right) in _ATOMS):
        _Watch.left -= 1
        if type(result) in _ATOMS and bool(result) == (operator != "!="):
            try:
                _examine(left, operator, right, _test_frame())
            except Exception:  # an odd object is no reason to fail its test
                return result
    return result


setattr(builtins, _SEEN, seen)


def _test_frame() -> FrameType:
    frame = sys._getframe(2)
    while frame.f_back and not project.relative(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def _examine(left: Any, operator: str, right: Any, frame: FrameType) -> None:
    pairs = _pairs(left, right)
    if operator == "in":
        items = right if type(right) in (list, tuple, set, frozenset) else ()
        pairs = (pair for item in items for pair in _pairs(left, item))
    for a, b in islice(pairs, _PAIRS_A_COMPARISON):
        for value, expected in ((a, b), (b, a)):
            if type(value) not in _ATOMS and value is not expected:
                _try_decoys(value, expected, value is b, operator, frame)


def _pairs(a: Any, b: Any) -> Iterator[tuple[Any, Any]]:
    """The two values, and the parts of them that a container's equality compared."""
    yield a, b
    for kind in (list, tuple):
        if issubclass(type(a), kind) and issubclass(type(b), kind):
            for x, y in zip(kind.__iter__(a), kind.__iter__(b)):
                yield from _pairs(x, y)
            return
    if type(a) is type(b) and hasattr(type(a), "__dataclass_fields__"):
        a, b = vars(a), vars(b)
    if issubclass(type(a), dict) and issubclass(type(b), dict):
        for key, x in dict.items(a):
            yield from _pairs(x, dict.get(b, key))


def _try_decoys(value: Any, expected: Any, on_right: bool, operator: str, frame: FrameType) -> None:
    report, kind = project.ReportWriter.current, type(value)
    if report is None:
        return
    method = getattr(kind, "__ne__" if operator == "!=" else "__eq__")
    home = project.relative(getattr(sys.modules.get(kind.__module__), "__file__", None))
    file = project.file_of(method) or project.file_of(kind.__eq__) or home
    library = _library_matcher(kind)
    # Other objects are left alone: comparing a snapshot or a recorder has side effects.
    if (
        not library
        and file not in report.settings["suspects"]
        and home not in report.settings["suspects"]
    ):
        return
    if any(
        value is part for given in _Watch.given for part, _ in islice(_pairs(given, given), 500)
    ):
        return
    if not _equal(value, expected, operator):
        return
    for decoy in _decoys(expected):
        if _equal(value, decoy, operator):
            code = getattr(method, "__code__", None)
            report.emit(
                "equality",
                test=_Watch.test,
                where=project.relative(frame.f_code.co_filename) or "",
                line=frame.f_lineno,
                name=library or kind.__name__,
                file="" if library else file or "",
                defined_at=code.co_firstlineno if code and project.file_of(method) else 0,
                on_right=on_right and type(expected) is not kind,
                expected=repr(expected)[:80] if _is_plain(expected) else "the expected value",
                decoy=repr(decoy)[:80] if _is_plain(expected) else "an unrelated object",
            )
            return


def _library_matcher(kind: type) -> str:
    """The name by which code asks for this well-known matcher, if it is one."""
    for base in kind.__mro__:
        if base.__module__ in ("unittest.mock", "mock.mock"):
            return "ANY" if base.__name__ == "_ANY" else "Mock"
        if base.__module__.startswith("_pytest") and base.__name__.startswith("Approx"):
            return "approx"
    return ""


def _equal(value: Any, other: Any, operator: str) -> bool:
    try:
        return bool(value == other) if operator != "!=" else not value != other  # noqa: SIM202
    except Exception:
        return False


def _is_plain(value: Any) -> bool:
    return type(value) in _ATOMS or type(value) in (list, tuple, dict, set, frozenset)


def _decoys(expected: Any) -> list[Any]:
    """Values that no honest equality takes for ``expected``, even one with a tolerance."""
    kind = type(expected)
    if kind is bool:
        return [not expected]
    if kind.__module__ in ("builtins", "decimal", "fractions") and isinstance(
        expected, numbers.Number
    ):
        number: Any = expected
        near = [number + 1, number - 1] if abs(number) < 10_000 else []
        far = number + 1_000_003 if kind is int else number * 3 + 1_000_003
        return [decoy for decoy in [*near, far] if decoy != number]
    if kind in (str, bytes):
        return ["not " + expected + " at all" if kind is str else b"not " + expected + b" at all"]
    if kind in (list, tuple):
        return [expected + kind(["one more"])]
    if kind in (set, frozenset):
        return [expected | {"one more"}]
    return [{**expected, "one more": 1}] if kind is dict else [object()]
