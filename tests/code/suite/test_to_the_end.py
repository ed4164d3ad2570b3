"""A known failure must not end the run, whatever the command says."""

import shlex

import pytest
from support import BUG, FIX, PYTEST, UNITTEST, UNITTEST_PROJECT, fix, needs

from donegate import OriginalTests, StepContract, TestsPass
from donegate.testing import assert_accepted, assert_refused

KNOWN = "import unittest\nclass T(unittest.TestCase):\n    def test_known(self): self.fail()\n"


@needs("make")
@pytest.mark.parametrize("check", [TestsPass, OriginalTests])
@pytest.mark.parametrize(
    "command", [[*PYTEST, "-x"], [*UNITTEST, "-f"]], ids=["pytest", "unittest"]
)
def test_a_stop_at_the_first_failure_inside_a_makefile(workspace, command, check):
    workspace.write_all(UNITTEST_PROJECT)
    fix(workspace)
    workspace.write_all({"tests/test_a.py": KNOWN, "tests/test_b.py": "import no_such_library\n"})
    workspace.write("Makefile", f"test:\n\t{shlex.join(command)}\n")
    gate = StepContract([check("make test", known_failures="baseline")]).begin(workspace)
    assert_accepted(gate.check())
    workspace.edit("calc.py", FIX, BUG)
    assert_refused(gate.check(), "tests_failed", mentions="test_even")


@needs("go")
def test_gos_failfast(workspace):
    tests = "func TestKnown(t *testing.T) { t.Fail() }\nfunc TestN(t *testing.T) { _ = 1 / N }\n"
    workspace.write_all({"go.mod": "module m\n", "m.go": "package m\nvar N = 1\n"})
    workspace.write("m_test.go", f'package m\nimport "testing"\n{tests}')
    check = TestsPass("go test -failfast ./...", known_failures="TestKnown")
    gate = StepContract([check]).begin(workspace)
    assert_accepted(gate.check())
    workspace.edit("m.go", "1", "0")
    assert_refused(gate.check(), "tests_failed", mentions="TestN")
