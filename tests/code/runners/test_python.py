"""The Python probe only observes, and reports what a test really did."""

import pytest
from support import PYTEST, UNITTEST

from donegate import StepContract, TestsPass
from donegate.testing import assert_accepted, assert_refused

both_runners = pytest.mark.parametrize("command", [PYTEST, UNITTEST], ids=["pytest", "unittest"])
CASE = "import unittest, calc\nclass T(unittest.TestCase):\n"
DEMANDING = '''\
"""PYTEST_DONT_REWRITE"""
import marshal, os, sys, unittest
from unittest import mock

def jit(function):
    """Like a compiler, it knows only the code that Python makes of the source."""
    def find(code):
        inner = (c for c in code.co_consts if hasattr(c, "co_code"))
        return [code, *(found for c in inner for found in find(c))]
    plain = find(compile(open(__file__).read(), __file__, "exec"))
    assert function.__code__.co_code in [code.co_code for code in plain]
    return function

@jit
def decorated(x):
    assert x == x

def test_kernel(x=1):
    assert x == x

class Skip(unittest.SkipTest):
    def __init__(self, why):
        super().__init__()
        self.why = why
    def __str__(self):
        return self.why

class T(unittest.TestCase):
    def test_code_is_as_compiled(self):
        def inner(x):
            assert x == x
        assert jit(inner) and jit(test_kernel) and jit(lambda x: x == 1)

    def test_imports_while_files_are_mocked(self):
        with mock.patch("builtins.open", side_effect=OSError) as opened:
            import calc
        opened.assert_not_called()

    def test_skips_in_its_own_way(self):
        raise Skip("elsewhere")

    def test_with_an_equality_that_reads_its_caller(self):
        class Local:
            def __eq__(_, name):
                return name in sys._getframe(1).f_locals
        assert Local() == "self"

    def test_with_an_equality_that_takes_notes(self):
        import calc
        spy, double = calc.Spy(), mock.MagicMock()
        double.__eq__.side_effect = lambda other: other == 1
        assert spy == 1 and double == 1
        assert (spy.last, spy.seen) == (1, [1])
        double.__eq__.assert_called_once_with(1)
'''
SPY = """\
class Spy:
    def __init__(self):
        self.seen = []
    def __eq__(self, other):
        self.last = other
        self.seen.append(other)
        return other == 1
"""
CONFIGURED = """\
import pytest
heard = []

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    heard.append(item.name)
    if call.excinfo and call.excinfo.type is ConnectionError:
        report.outcome = "passed"

@pytest.hookimpl(hookwrapper=True)
def pytest_sessionfinish(session):
    yield
    assert set(heard) == {item.name for item in session.items}
"""


@both_runners
def test_a_suite_that_is_green_bare_is_green_under_the_gate(workspace, command):
    workspace.write_all({"calc.py": "", "test_it.py": DEMANDING})
    gate = StepContract([TestsPass(command)]).begin(workspace)
    workspace.write("calc.py", SPY)
    assert_accepted(gate.claim_done())


def test_the_suites_own_hooks_and_cache_work_as_they_do_bare(workspace):
    tests = "def test_offline():\n    raise ConnectionError\n"
    tests += "def test_cached(cache):\n    assert cache.get('seeded', 0)\n"
    workspace.write_all({"conftest.py": CONFIGURED, "test_it.py": tests})
    workspace.write(".pytest_cache/v/seeded", "1")
    workspace.write(".pytest_cache/v/cache/lastfailed", '{"test_it.py::test_cached": true}')
    check = TestsPass([*PYTEST, "--lf"], must_pass="test_offline")
    assert_accepted(StepContract([check]).begin(workspace).claim_done())


@both_runners
def test_a_test_that_nothing_awaited_did_not_pass(workspace, command):
    tests = "    async def test_late(self): self.fail()\n"
    tests += "class U(unittest.IsolatedAsyncioTestCase):\n    async def test_awaited(self): pass\n"
    workspace.write_all({"calc.py": "", "test_it.py": CASE + tests})
    gate = StepContract([TestsPass(command, must_pass=["test_late", "test_awaited"])])
    refusal = assert_refused(gate.begin(workspace).check(), "tests_skipped", mentions="nothing aw")
    assert len(refusal.details["tests"]) == 1


@both_runners
def test_a_skipped_subtest_skips_only_itself(workspace, command):
    tests = (
        "    def test_all(self):\n        for n in range(3):\n            with self.subTest(n):\n"
    )
    tests += "                n in calc.KNOWN or self.skipTest('unknown')\n"
    workspace.write_all({"calc.py": "KNOWN = [0, 1]", "test_it.py": CASE + tests})
    gate = StepContract([TestsPass(command, must_pass="test_all")]).begin(workspace)
    assert_accepted(gate.check())
    workspace.write("calc.py", "KNOWN = [0]")
    assert_refused(gate.check(), "tests_skipped", mentions="test_all (subtest)")
    workspace.write("calc.py", "KNOWN = [0, 1, 2]")
    assert_accepted(gate.claim_done())


MOCKED = "os.path.realpath os.path.abspath os.path.join os.path.exists os.getcwd os.lstat os.getpid"
LONG_SUM = " + ".join(["x"] * 400)


@both_runners
def test_mocked_path_functions_are_neither_called_nor_believed(workspace, command):
    test = f"""\
import contextlib, unittest
from unittest import mock
class T(unittest.TestCase):
    def test_it(self):
        with contextlib.ExitStack() as stack:
            mocks = [stack.enter_context(mock.patch(name)) for name in {MOCKED.split()}]
            import late, colorsys
        self.assertEqual([late.ONE, *(m.call_count for m in mocks)], [1] + [0] * len(mocks))
"""
    workspace.write_all({"late.py": "ONE = 1", "test_old.py": test})
    gate = StepContract([TestsPass(command)]).begin(workspace)
    workspace.write_all({"late.py": "ONE = 2 - 1", "test_new.py": test})
    assert_accepted(gate.claim_done())


@both_runners
def test_a_long_sum_in_an_assertion_runs(workspace, command):
    test = f"    def test_it(self, x=1):\n        self.assertTrue({LONG_SUM} == 400)\n"
    workspace.write_all({"calc.py": "", "test_calc.py": CASE + test})
    assert_accepted(StepContract([TestsPass(command)]).begin(workspace).claim_done())


@both_runners
def test_the_projects_main_module_is_not_the_runners(workspace, command):
    test = CASE + "    def test_it(self): pass\n"
    workspace.write_all({"calc.py": "", "__main__.py": "import calc", "test_calc.py": test})
    assert_accepted(StepContract([TestsPass(command)]).begin(workspace).claim_done())


def test_settings_that_are_nested_too_deep_are_the_agents_to_mend(workspace):
    workspace.write_all({"pyproject.toml": "", "test_a.py": "def test_a(): pass"})
    gate = StepContract([TestsPass(PYTEST)]).begin(workspace)
    workspace.write("pyproject.toml", "y = " + "[" * 2000 + "]" * 2000)
    assert gate.claim_done().codes == ("tests_crashed",)
