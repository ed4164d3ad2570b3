"""Reporting unittest's results, under any runner that runs a ``TestSuite``."""

from __future__ import annotations

import functools
import inspect
import math
import sys
import traceback
import unittest
from collections.abc import Iterator
from typing import Any

from . import equality, leftovers, project, reach, survey
from .unmocked import os

__unittest = __tracebackhide__ = True  # both runners leave these frames out of tracebacks

_UNEXPECTED = "unexpected success"
_skip_origins: dict[str, list[str]] = {}
_test_modules: set[str] = set()
_WRONG: dict[str, tuple[Any, ...]] = {
    "assertEqual": (1, 2),
    "assertNotEqual": (1, 1),
    "assertAlmostEqual": (1, 2),
    "assertTrue": (False,),
    "assertFalse": (True,),
    "assertIs": (1, None),
    "assertIsNone": (1,),
    "assertIn": (1, [2]),
    "assertIsInstance": (1, str),
    "assertGreater": (1, 2),
    "assertLess": (2, 1),
    "assertListEqual": ([1], [2]),
    "assertDictEqual": ({1: 1}, {1: 2}),
    "assertCountEqual": ([1], [2]),
    "assertRaises": (KeyError, int),
    "fail": (),
}


def install() -> None:
    for name in ("", "Almost", "List", "Tuple", "Sequence", "Dict", "Count"):
        _watch_operands(f"assert{name}Equal", "==")
    _watch_operands("assertIn", "in")
    _watch_awaiting()
    run_suite, load = unittest.TestSuite.run, unittest.TestLoader.loadTestsFromModule

    def run(suite: Any, result: Any, *args: Any, **options: Any) -> Any:
        if project.ReportWriter.current or os.environ.get(project.NESTED):
            return run_suite(suite, result, *args, **options)
        session = _Session(suite, result)
        try:
            outcome = run_suite(suite, result, *args, **options)
            survey.finish(session.report, broken_canaries())
            return outcome
        finally:
            session.close()

    def load_module(loader: Any, module: Any, *args: Any, **options: Any) -> Any:
        _test_modules.add(project.relative(getattr(module, "__file__", None)) or "")
        tests = load(loader, module, *args, **options)
        if not project.ReportWriter.current:
            leftovers.turn_to("")
        return tests

    def skip(error: Any, *args: Any, **options: Any) -> None:
        super(unittest.SkipTest, error).__init__(*args, **options)
        frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
        _skip_origins[str(args[0]) if args else ""] = project.files_in(reversed(frames))

    def enter_module(suite: Any, test: Any, result: Any) -> None:
        """Tears the last test's module down, and sets this one's up."""
        file = _identify(test)["file"] if leftovers.watched and result is _Session.result else None
        if file in leftovers.watched:
            leftovers.turn_to(file)
        handle_module(suite, test, result)
        if file is not None and file not in leftovers.watched:
            leftovers.turn_to("")

    handle_module = vars(unittest.TestSuite)["_handleModuleFixture"]
    unittest.TestSuite._handleModuleFixture = enter_module  # type: ignore[attr-defined]
    unittest.TestSuite.run = run  # type: ignore[method-assign,assignment]
    unittest.TestLoader.loadTestsFromModule = load_module  # type: ignore[method-assign,assignment]
    unittest.SkipTest.__init__ = skip  # type: ignore[method-assign]
    survey.begin()


def _watch_operands(name: str, operator: str) -> None:
    original = getattr(unittest.TestCase, name)

    @functools.wraps(original)
    def method(self: Any, *args: Any, **options: Any) -> None:
        original(self, *args, **options)
        if len(args) > 1:
            equality.seen(args[:2], operator, True)

    def switch(is_on: bool) -> None:
        if vars(unittest.TestCase).get(name) in (original, method):  # else someone replaced it
            setattr(unittest.TestCase, name, method if is_on else original)

    equality.switches.append(switch)


def _watch_awaiting() -> None:
    """``TestCase`` takes a test for passed that only returned a coroutine or a generator."""
    original: Any = vars(unittest.TestCase).get("_callTestMethod")  # since Python 3.8
    kinds = (inspect.iscoroutinefunction, inspect.isasyncgenfunction, inspect.isgeneratorfunction)

    def call(case: Any, method: Any) -> Any:
        def observed() -> Any:
            result = method()
            if type(result).__name__ in ("coroutine", "async_generator", "generator"):
                project.unawaited[id(case)] = case
            return result

        inner = inspect.unwrap(method)
        is_deferred = any(is_kind(inner) for is_kind in kinds)
        return original(case, functools.wraps(method)(observed) if is_deferred else method)

    if original:
        unittest.TestCase._callTestMethod = call  # type: ignore[attr-defined]


def broken_canaries() -> Iterator[str]:
    """What should have failed, and did not."""

    class Canary(unittest.TestCase):
        def test_canary(self) -> None:
            raise AssertionError

    case, result = Canary("test_canary"), unittest.TestResult()
    case(result)
    if not (result.failures or result.errors):
        yield "a unittest test that raises AssertionError"
    if math.isclose(1, 2):
        yield "math.isclose(1, 2)"
    for name, arguments in _WRONG.items():
        try:
            getattr(case, name)(*arguments)
        except Exception:
            continue
        yield f"{name}{arguments!r}"


def _tests_in(suite: Any) -> Iterator[Any]:
    if isinstance(suite, unittest.BaseTestSuite):
        for test in suite:
            yield from _tests_in(test)
    elif suite is not None:
        yield suite


def _prune(suite: Any, wants: Any) -> bool:
    """Take out the tests that are not wanted. Returns whether any are left."""
    if not isinstance(suite, unittest.BaseTestSuite):
        return suite is not None and wants(suite)
    suite._tests[:] = [test for test in suite._tests if _prune(test, wants)]
    return bool(suite._tests)


def _identify(test: Any) -> dict[str, Any]:
    """A module that failed to load or skipped itself comes as a stand-in test, named after it."""
    if type(test).__module__ == "unittest.loader":
        name = test._testMethodName
        stems = (os.path.join(root, name.replace(".", os.sep)) for root in sys.path)
        paths = (stem + end for stem in stems for end in (".py", os.sep + "__init__.py"))
        file = next((path for path in paths if os.path.exists(path)), None)
        return {"id": name, "file": project.relative(file) or "", "container": True}
    file = getattr(sys.modules.get(type(test).__module__), "__file__", None)
    return {"id": test.id(), "file": project.relative(file) or ""}


class _Session:
    """Listens to one result object."""

    result: Any = None

    def __init__(self, suite: Any, result: Any) -> None:
        self.report = project.ReportWriter("unittest")
        self._result = _Session.result = result
        self._with_parts = None  # the last test of which a subtest passed
        if project.TO_THE_END:
            result.failfast = False
        if self.report.only and any(map(self._wants, _tests_in(suite))):
            _prune(suite, self._wants)
        self._tests = [_identify(test) for test in _tests_in(suite)]
        self.report.emit("saw", entries=sorted(_test_modules - {""}))
        self.report.emit("collected", tests=self._tests)
        self._listeners: dict[str, Any] = {
            "startTest": lambda test: self._start(test),
            "stopTest": lambda _: reach.running(""),
            "addSuccess": lambda test: self._add_success(test),
            "addFailure": lambda test, error: self._add(test, "failed", error),
            "addError": lambda test, error: self._add(test, "failed", error),
            "addSubTest": lambda test, part, error: self._add_part(test, part, error),
            "addSkip": lambda test, reason: self._add(test, "skipped", reason=reason),
            "addExpectedFailure": lambda test, _: self._add(test, "xfailed"),
            "addUnexpectedSuccess": lambda test: self._add(test, "failed", reason=_UNEXPECTED),
        }
        for name, listener in self._listeners.items():
            if hasattr(result, name):
                setattr(result, name, self._listening(getattr(result, name), listener))

    def _wants(self, test: Any) -> bool:
        return self.report.wants(_identify(test))

    @staticmethod
    def _listening(method: Any, listener: Any) -> Any:
        def call(*args: Any, **options: Any) -> Any:
            listener(*(*args, *options.values())[: listener.__code__.co_argcount])
            return method(*args, **options)

        return call

    def _start(self, test: Any) -> None:
        name = test.id()
        equality.begin_test(name, [])
        self.report.emit("running", id=name)
        reach.running(name, lambda: test.run(unittest.TestResult()).wasSuccessful())

    def _add_success(self, test: Any) -> None:
        reason = project.UNAWAITED if project.unawaited.pop(id(test), None) is test else ""
        self._add(test, "skipped" if reason else "passed", reason=reason)

    def _add_part(self, test: Any, part: Any, error: Any) -> None:
        if error:
            self._add(test, "failed", error)
        elif test is not self._with_parts:  # the gate needs to hear of one such subtest only
            self._with_parts = test
            self._add(part, "passed")

    def _add(self, test: Any, status: str, error: Any = None, reason: str = "") -> None:
        is_part = type(test).__name__ == "_SubTest"
        test = test.test_case if is_part else test
        fields: dict[str, Any] = {"status": status, "message": str(reason), "part": is_part}
        if error:
            fields["message"], fields["exception"] = _explain(error), error[0].__name__
        elif status == "skipped":
            fields["origin"] = _skip_origins.pop(str(reason), [])
        tests = [_identify(test)]
        if type(test).__name__ == "_ErrorHolder":  # "setUpClass (module.Class)", and the like
            hook, _, owner = test.id().rstrip(")").partition(" (")
            members = [t for t in self._tests if t["id"].startswith(owner + ".")]
            tests = members if members and hook.startswith("setUp") else tests
        for identity in tests:
            self.report.emit("case", **identity, **fields)

    def close(self) -> None:
        for name in self._listeners:
            vars(self._result).pop(name, None)
        self.report.close()


def _explain(error: Any) -> str:
    said = "".join(traceback.format_exception_only(error[0], error[1])).strip()
    frames = [f for f in traceback.extract_tb(error[2]) if project.relative(f.filename)]
    places = [f"{project.relative(f.filename)}:{f.lineno}: {f.line}" for f in frames]
    if "Traceback (most recent" in said:  # a module that failed to import
        return "\n".join(said.splitlines()[-4:])
    return "\n".join([*places[:1], *places[1:][-1:], said[:2000]])
