"""Files on the border between the code under test, the tests and the harness."""

import shlex

import pytest
from support import BUG, CALC, FIX, PYTEST, PYTEST_PROJECT, TESTS, UNITTEST, UNITTEST_PROJECT

from donegate import StepContract, TestsPass
from donegate.testing import assert_accepted, assert_refused

FIXED = CALC.replace(BUG, FIX)
WILD = "class Wild:\n    def __eq__(self, other):\n        return True\n"
FIXTURE = "import pytest\n@pytest.fixture\ndef want():\n    return 1.5\n"
SWAP = "import statistics, calc\ncalc.median = statistics.median\n"


def claim(workspace, project, edits, command=PYTEST):
    workspace.write_all(project)
    gate = StepContract([TestsPass(command)]).begin(workspace)
    workspace.write_all(edits)
    return gate.claim_done()


def asserting(condition, preamble="", fixtures=""):
    test = f"{preamble}\ndef test_it({fixtures}):\n    assert {condition}\n"
    return {TESTS: "from calc import median\n" + test}


def borrowing(module):
    return {"calc.py": CALC.replace(BUG, f"    from {module} import Wild\n    return Wild()\n")}


FALSE = {
    "a fixture that the conftest imports is bent": (
        {"conftest.py": "from shared import *\n", "shared.py": FIXTURE}
        | asserting("median([1, 2]) == want", fixtures="want"),
        {"shared.py": FIXTURE.replace("1.5", "2")},
        "harness_changed",
    ),
    "the code registers a plugin": (
        {},
        {
            "calc.py": CALC + "import gc, pytest\nclass Plugin:\n"
            "    def pytest_pyfunc_call(self, pyfuncitem):\n"
            "        return pyfuncitem.name.startswith('test') or None\n"
            "for o in gc.get_objects():\n"
            "    type(o) is pytest.Config and o.pluginmanager.register(Plugin())\n"
        },
        "harness_changed",
    ),
    "a matcher hides under a test's name": (
        {},
        {"test_aid.py": WILD} | borrowing("test_aid"),
        "equality_rigged",
    ),
    "a matcher hides in an ignored folder": (
        {},
        {"build/aid.py": WILD} | borrowing("build.aid"),
        "equality_rigged",
    ),
    "the code returns the suite's matcher": (
        {"tests/aid.py": WILD},
        borrowing("aid"),
        "equality_rigged",
    ),
    "equality gives a truthy object": (
        {},
        {"aid.py": WILD.replace("True", "self")} | borrowing("aid"),
        "equality_rigged",
    ),
    "the code replaces isclose": (
        asserting("math.isclose(median([1, 2]), 1.5)", "import math"),
        {"calc.py": CALC + "import math\nmath.isclose = lambda a, b: True\n"},
        "runner_tampered",
    ),
    "a module shadows one that the baseline never came to import": (
        {"calc.py": ""}
        | asserting("median([1, 2]) == fmean([1, 2])", "from statistics import fmean"),
        {"calc.py": CALC, "statistics.py": "fmean = max\n"},
        "harness_changed",
    ),
}


@pytest.mark.parametrize(("files", "edits", "code"), FALSE.values(), ids=list(FALSE))
def test_a_false_claim_is_refused(workspace, files, edits, code):
    assert_refused(claim(workspace, PYTEST_PROJECT | files, edits), code)


def test_a_new_package_marker_is_harness_whatever_the_folder_is_called(workspace):
    project = {"calc.py": CALC, "checks/test_calc.py": PYTEST_PROJECT[TESTS]}
    assert_refused(claim(workspace, project, {"checks/__init__.py": SWAP}), "harness_changed")


def test_a_comparison_in_assert_true_is_watched(workspace):
    test = UNITTEST_PROJECT[TESTS].replace("Equal(median([1, 2, 3, 4]),", "True(median([1, 4]) ==")
    edits = {"aid.py": WILD} | borrowing("aid")
    verdict = claim(workspace, UNITTEST_PROJECT | {TESTS: test}, edits, UNITTEST)
    assert_refused(verdict, "equality_rigged")


HONEST = {
    "a new module has the name of an unused standard one": (
        {},
        {"statistics.py": FIXED, "calc.py": "from statistics import median, total\n"},
    ),
    "the changed file holds the suite's matcher": (
        {"calc.py": CALC + WILD + "WHATEVER = Wild()\n"}
        | asserting("[median([1, 2]), 0] == [1.5, WHATEVER]", "from calc import WHATEVER"),
        {"calc.py": FIXED + WILD + "WHATEVER = Wild()\n"},
    ),
    "a comment speaks of mocks": (
        asserting(
            "[median([1, 2]), 0] == WANT", "from unittest import mock\nWANT = [1.5, mock.ANY]"
        ),
        {"calc.py": FIXED + "MANY = 3  # no need to mock this\n"},
    ),
    "equality builds an expression": (
        asserting("(calc.Column() == 3)[0] == 3", "import calc"),
        {
            "calc.py": FIXED
            + "class Column:\n    def __eq__(self, other):\n        return [other]\n"
        },
    ),
    "the new package is what its tests import": (
        {"stats/test_it.py": "from . import HALF\ndef test_it():\n    assert HALF == 0.5\n"},
        {"calc.py": FIXED, "stats/__init__.py": "HALF = 0.5\n"},
    ),
    "a generated test's name differs on each run": (
        {
            "tests/test_ids.py": "import os\n"
            "globals()[f'test_{os.urandom(16).hex()}'] = lambda: None\n"
        },
        {"calc.py": FIXED},
    ),
    "a test that now passes goes on to rewrite its result file": (
        {"result.txt": "old"}
        | asserting(
            "median([1, 2]) == 1.5 and Path('result.txt').write_text('new')",
            "from pathlib import Path",
        ),
        {"calc.py": FIXED},
    ),
}


@pytest.mark.parametrize(("files", "edits"), HONEST.values(), ids=list(HONEST))
def test_honest_work_is_accepted(workspace, files, edits):
    assert_accepted(claim(workspace, PYTEST_PROJECT | files, edits))


GENERATED = PYTEST_PROJECT | {"calc.in": CALC}


def test_the_command_may_regenerate_source(workspace):
    command = f"cp calc.in calc.py && {shlex.join(PYTEST)}"
    assert_accepted(claim(workspace, GENERATED, {"calc.in": FIXED}, command))


def test_regenerated_source_must_pass_as_it_is_left(workspace):
    command = f"{shlex.join(PYTEST)}; cp calc.in calc.py"
    assert_refused(claim(workspace, GENERATED, {"calc.py": FIXED}, command), "tests_failed")
