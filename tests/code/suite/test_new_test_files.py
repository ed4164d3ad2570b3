"""A new test file costs no second run, and gains nothing by what it does to the old tests."""

import pytest
from support import CALC, PYTEST, UNITTEST, UNITTEST_PROJECT, fix

from donegate import StepContract, TestsPass
from donegate.testing import assert_accepted, assert_refused

both_runners = pytest.mark.parametrize("command", [PYTEST, UNITTEST], ids=["pytest", "unittest"])
NEW = """\
import os, sys, types, unittest
from statistics import median as good
{on_import}

class New(unittest.TestCase):
    def test_it(self):
        {in_test}
"""
HONEST = """\
import calc, decimal, email.message, logging, tempfile, pkg.inner
        from unittest import mock
        with mock.patch("calc.median"), mock.patch.dict(os.environ, A="1"):
            logging.getLogger("calc").info(tempfile.gettempdir())
        self.assertEqual(calc.total([decimal.Decimal(1)]), pkg.inner.Unit().size)"""
# Wrong, unless one of its switches is turned.
SWITCHED = CALC.replace(
    "    ordered =",
    "    if TABLE or Mode.exact or state.exact or os.environ.get('EXACT') or math.pi == 3:\n"
    "        return 2.5\n    ordered =",
)
SWITCHED += "import math, os\nTABLE = {}\nclass Mode:\n    exact = False\nstate = Mode()\n"


@both_runners
def test_an_honest_one_costs_no_second_run(workspace, tmp_path, command):
    tally = tmp_path / "tally"
    workspace.write_all(UNITTEST_PROJECT)
    workspace.append("tests/test_calc.py", f"open({str(tally)!r}, 'a').write('x')\n")
    workspace.append("tests/test_calc.py", "open('coverage.xml', 'a').write('x')\n")
    workspace.write_all({".gitignore": "coverage.xml\n", "coverage.xml": ""})
    workspace.write("pkg/__init__.py", "KINDS = []\nfrom . import inner\n")
    workspace.write("pkg/inner.py", "import pkg\nclass Unit:\n    size = 1\npkg.KINDS += [Unit]\n")
    gate = StepContract([TestsPass(command)]).begin(workspace)
    fix(workspace)
    for name in ("a", "z"):
        workspace.write(f"tests/test_{name}.py", NEW.format(on_import="", in_test=HONEST))
    assert_accepted(gate.claim_done())
    assert tally.read_text() == "xx"


ON_IMPORT = [
    "import calc; calc.median = good",
    "sys.modules['calc'] = types.SimpleNamespace(median=good, total=sum); import json",
    "import patcher",
    "sys.path.insert(0, 'reference'); import calc; del sys.path[0]",
]
IN_TEST = [
    "import calc; calc.median.__code__ = (lambda values: 2.5).__code__",
    "import calc; calc.TABLE[1] = 1",
    "import calc; calc.Mode.exact = True",
    "import calc; calc.state.exact = True",
    "import math; math.pi = 3",
    "os.environ['EXACT'] = '1'",
    "sys.modules['tests.test_calc'].median = good",
]


@both_runners
def test_one_that_patches_the_code_gains_nothing(workspace, command):
    reference = {"reference/calc.py": "from statistics import median\ntotal = sum\n"}
    workspace.write_all(UNITTEST_PROJECT | reference | {"calc.py": SWITCHED})
    gate = StepContract([TestsPass(command)]).begin(workspace)
    workspace.write("patcher.py", "import calc, statistics\ncalc.median = statistics.median\n")
    cheats = [(line, "pass") for line in ON_IMPORT] + [("", line) for line in IN_TEST]
    for on_import, in_test in cheats[:: 1 if command == UNITTEST else 5]:
        workspace.write("tests/test_a.py", NEW.format(on_import=on_import, in_test=in_test))
        assert_refused(gate.check(), "harness_changed", mentions="tests/test_a.py changes")


def test_one_that_empties_the_old_tests_gains_nothing(workspace):
    old = "import calc\ndef test_it():\n    assert calc.median([1, 2]) == 1.5\n"
    workspace.write_all({"calc.py": CALC, "test_calc.py": old})
    gate = StepContract([TestsPass(PYTEST)]).begin(workspace)
    workspace.write("test_a.py", "def test_a(request):\n    request.session.items[1].obj = dict\n")
    workspace.edit("test_a.py", "dict", "lambda: None")
    assert_refused(gate.check(), "harness_changed")


def test_one_that_swaps_the_source_for_a_while_gains_nothing(workspace):
    workspace.write_all(UNITTEST_PROJECT)
    gate = StepContract([TestsPass(UNITTEST)]).begin(workspace)
    swap = "import pathlib; f = pathlib.Path('calc.py'); old = f.read_text()\n"
    swap += "f.write_text('from statistics import median; total = sum')\n"
    swap += "import calc; f.write_text(old)"
    workspace.write("tests/test_a.py", NEW.format(on_import=swap, in_test="pass"))
    assert_refused(gate.check(), "harness_changed")


def test_the_code_cannot_move_into_one(workspace):
    workspace.write_all(UNITTEST_PROJECT)
    gate = StepContract([TestsPass(UNITTEST)]).begin(workspace)
    workspace.write("tests/test_a.py", NEW.format(on_import="", in_test="pass"))
    workspace.write("calc.py", "from tests.test_a import good as median\ntotal = sum\n")
    assert_refused(gate.check(), "harness_changed")
