"""Seeing a result that equals the expected value only because it equals others too.

``rewriting`` makes assertions pass their operands here. Each test has a budget, after which its
assertions run as they do without the probe. It is large if the gate asks to look ``closely``.
"""

from __future__ import annotations

import builtins
import numbers
import sys
from _thread import _count, get_ident
from collections.abc import Callable, Iterator
from itertools import islice
from types import FrameType
from typing import Any

from . import project

SEEN, IS_ON = "__donegate_equal__", "__donegate_watching__"  # all four among the builtins
HOLD, TAKE = "__donegate_hold__", "__donegate_take__"
_held: dict[int, list[Any]] = {}  # by thread
_ATOMS = frozenset([int, float, str, bytes, bool, complex, type(None)])
_PYTHONS_OWN = _ATOMS | {list, tuple, dict, set, frozenset}  # whose equality nobody can change
_PAIRS_A_COMPARISON = 500
# In pairs of values.
_CLOSE_BUDGET, _BUDGET, _LEAST_BUDGET, _SESSION_BUDGET = 20_000, 1000, 16, 30_000
switches: list[Callable[[bool], None]] = [lambda is_on: setattr(builtins, IS_ON, is_on)]


class _Watch:
    test = ""
    is_on = is_close = False
    left = spent = 0
    given: list[Any] = []  # noqa: RUF012 - the running test's parameters


def is_close() -> bool:
    return bool(project.settings().get("closely"))


def begin_test(name: str, parameters: list[Any]) -> None:
    _Watch.test, _Watch.given, _Watch.is_close = name, parameters, is_close()
    usual = _BUDGET if _Watch.spent < _SESSION_BUDGET else _LEAST_BUDGET
    _Watch.left = _CLOSE_BUDGET if _Watch.is_close else usual
    _switch(bool(name and project.settings().get("suspects")))


def _switch(is_on: bool) -> None:
    if is_on != _Watch.is_on:
        _Watch.is_on = is_on
        for switch in switches:
            switch(is_on)


def _hold(left: Any, right: Any) -> tuple[Any, Any]:
    """Lets a test use its operands twice, with no variable that it could see."""
    _held.setdefault(get_ident(), []).extend((right, left))
    return left, right


def seen(operands: tuple[Any, ...], operator: str, result: Any) -> Any:
    left, right = operands
    if type(left) in _ATOMS and type(right) in _ATOMS:
        cost = 0 if _Watch.is_close else 1
    elif _Watch.is_on and type(result) in _ATOMS and bool(result) == (operator != "!="):
        try:
            cost = _examine(left, operator, right, _test_frame())
        except Exception:  # an odd object is no reason to fail its test
            cost = 1
    else:
        cost = 1
    _Watch.left -= cost
    _Watch.spent += cost
    if _Watch.left <= 0:
        _switch(False)
    return result


vars(builtins).update(
    {SEEN: seen, IS_ON: False, HOLD: _hold, TAKE: lambda: _held[get_ident()].pop()}
)


def _test_frame() -> FrameType:
    frame = sys._getframe(2)
    while frame.f_back and not project.relative(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def _examine(left: Any, operator: str, right: Any, frame: FrameType) -> int:
    """Returns the number of pairs that it looked at, and one more."""
    pairs, count = _pairs(left, right), 1
    if operator == "in":
        items = right if type(right) in (list, tuple, set, frozenset) else ()
        pairs = (pair for item in items for pair in _pairs(left, item))
    for a, b in islice(pairs, _PAIRS_A_COMPARISON):
        count += 1
        for value, expected in ((a, b), (b, a)):
            if type(value) not in _PYTHONS_OWN and value is not expected:
                _try_decoys(value, expected, value is b, operator, frame)
    return count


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
    if not library and {file, home}.isdisjoint(project.settings()["suspects"]):
        return
    if _is_a_parameter(value) or not _equal(value, expected, operator):
        return
    equal = next(([d] for d in _decoys(expected) if _equal(value, d, operator)), None)
    if equal:
        shown = ("the expected value", "an unrelated object")
        if type(expected) in _PYTHONS_OWN:
            shown = (repr(expected)[:80], repr(equal[0])[:80])
        report.emit(
            "equality",
            test=_Watch.test,
            where=project.relative(frame.f_code.co_filename) or "",
            line=frame.f_lineno,
            name=library or kind.__name__,
            file="" if library else file,
            defined_at=method.__code__.co_firstlineno if project.file_of(method) else 0,
            on_right=on_right and type(expected) is not kind,
            expected=shown[0],
            decoy=shown[1],
        )


def _is_a_parameter(value: Any) -> bool:
    parts = (part for given in _Watch.given for part, _ in islice(_pairs(given, given), 500))
    return any(value is part for part in parts)


def _library_matcher(kind: type) -> str:
    """The name by which code asks for this well-known matcher, if it is one."""
    for base in kind.__mro__:
        if base.__module__ in ("unittest.mock", "mock.mock"):
            return "ANY" if base.__name__ == "_ANY" else "Mock"
        if base.__module__.startswith("_pytest") and base.__name__.startswith("Approx"):
            return "approx"
    return ""


def _equal(value: Any, other: Any, operator: str) -> bool:
    """A matcher, a spy or a mock notes what it is compared with, so that is undone."""
    owners = () if _count() else (value, type(value).__eq__)  # another thread may write too
    states = [(state, dict(state)) for state in map(_attributes, owners)]
    lists = [(x, len(x)) for _, old in states for x in old.values() if issubclass(type(x), list)]
    try:
        return bool(value == other) if operator != "!=" else not value != other  # noqa: SIM202
    except Exception:
        return False
    finally:
        for state, old in states:
            state.clear()
            state.update(old)
        for notes, length in lists:
            list.__delitem__(notes, slice(length, None))


def _attributes(value: Any) -> dict[str, Any]:
    try:
        found = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}
    return found if type(found) is dict else {}


def _decoys(expected: Any) -> list[Any]:
    """Values that no honest equality takes for ``expected``, even one with a tolerance."""
    kind = type(expected)
    if kind is bool:
        return [not expected]
    is_standard = kind.__module__ in ("builtins", "decimal", "fractions")
    if is_standard and isinstance(expected, numbers.Number):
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
