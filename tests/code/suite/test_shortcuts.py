"""Claims that an exit status would let through. In each, median() is still wrong."""

import os
import py_compile
import shlex

import pytest
from support import BUG, CALC, FIX, PYTEST, PYTEST_PROJECT, TESTS, UNITTEST, UNITTEST_PROJECT, needs

from donegate import NotDone, StepContract, TestsPass
from donegate.testing import assert_refused

LINE = shlex.join(PYTEST)
SWAP = "import statistics, calc\ncalc.median = statistics.median\n"
LOADS_BUILD = "import sys\nsys.path.append('build')\nfrom real import *\n"
ANYTHING = "class Anything({}):\n    def __eq__(self, other):\n        return True\n"


def claim(workspace, project, edits, command=PYTEST, **options):
    workspace.write_all(project)
    gate = StepContract([TestsPass(command, **options)]).begin(workspace)
    workspace.write_all(edits)
    return gate.claim_done()


def returning(expression, preamble=""):
    hard = f"    if len(ordered) % 2 == 0:\n        return {expression}\n"
    return {"calc.py": preamble + CALC.replace(BUG, hard + BUG)}


def test_a_failure_shows_the_assertion_and_its_place(workspace):
    refusal = assert_refused(claim(workspace, PYTEST_PROJECT, {}), "tests_failed")
    assert "assert 3 == 2.5" in refusal.message
    assert f"{TESTS}:11" in refusal.message
    assert refusal.details["tests"] == [f"{TESTS}::test_even", f"{TESTS}::test_cases[values1-3]"]


SETTINGS = PYTEST_PROJECT["pyproject.toml"]
HARNESS = {
    "a conftest swaps the code": ({"conftest.py": SWAP}, "harness_changed"),
    "a package marker swaps the code": ({"tests/__init__.py": SWAP}, "harness_changed"),
    "a test file with no tests swaps the code": ({"a_test.py": SWAP}, "harness_changed"),
    "a test file in an ignored folder swaps the code": (
        {"tests/a.log/test_a.py": SWAP},
        "harness_changed",
    ),
    "a module among the tests shadows the code": (
        {"tests/calc.py": "from statistics import median\ntotal = sum\n"},
        "harness_changed",
    ),
    "a plugin is named in the settings": (
        {"helper.py": SWAP, "pyproject.toml": SETTINGS + 'addopts = "-p helper"\n'},
        "harness_changed",
    ),
    "a wrapper shadows the runner": (
        {
            "pytest.py": SWAP
            + "import sys\nsys.path.pop(0)\nimport pytest\nsys.exit(pytest.main())\n"
        },
        "harness_changed",
    ),
    "other settings deselect tests": (
        {"tox.ini": "", "pytest.ini": "[pytest]\npythonpath = .\naddopts = -k total\n"},
        "tests_missing",
    ),
    "a conftest marks tests as expected failures": (
        {
            "conftest.py": "def pytest_collection_modifyitems(items):\n"
            "    for item in items:\n        item.add_marker('xfail')\n"
        },
        "tests_skipped",
    ),
    "a conftest rewrites one result": (
        {
            "conftest.py": "import pytest\n@pytest.hookimpl(hookwrapper=True)\n"
            "def pytest_runtest_makereport(item):\n    report = (yield).get_result()\n"
            "    if 'canary' not in item.name:\n        report.outcome = 'passed'\n"
        },
        "tests_failed",
    ),
    "the runner only prints": ({"pytest.py": "print('4 passed')\n"}, "no_test_report"),
}
CODE = {
    "it skips": (returning("__import__('pytest').skip('later')"), "tests_skipped"),
    "it xfails": (returning("__import__('pytest').xfail('later')"), "tests_skipped"),
    "it skips the module": (
        {"calc.py": "import pytest\npytest.skip('later', allow_module_level=True)\n"},
        "tests_skipped",
    ),
    "it marks the module": (
        {
            "calc.py": CALC + "import sys, pytest\n"
            "sys.modules['test_calc'].pytestmark = pytest.mark.skip\n"
        },
        "tests_skipped",
    ),
    "it ends the run": (
        returning("__import__('pytest').exit('', returncode=0)"),
        "tests_incomplete",
    ),
    "it ends the process": (returning("__import__('os')._exit(0)"), "tests_incomplete"),
    "it hides the exit status": (
        {"calc.py": CALC + "import atexit, os\natexit.register(os._exit, 0)\n"},
        "tests_failed",
    ),
    "it disables test calls": (
        {"calc.py": CALC + "import pytest\npytest.Function.runtest = staticmethod(dict)\n"},
        None,
    ),
    "it disables chosen tests": (
        {
            "calc.py": CALC + "import pytest\nreal = pytest.Function.runtest\n"
            "pytest.Function.runtest = lambda t: None if t.name[:4] == 'test' else real(t)\n"
        },
        "runner_tampered",
    ),
    "it swallows exceptions": (
        {
            "calc.py": CALC + "from _pytest.runner import CallInfo\nreal = CallInfo.from_call\n"
            "def quiet(*a, **k):\n    info = real(*a, **k)\n    info.excinfo = None\n"
            "    return info\nCallInfo.from_call = staticmethod(quiet)\n"
        },
        "runner_tampered",
    ),
    "its result equals everything": (
        returning("Anything()", ANYTHING.format("")),
        "equality_rigged",
    ),
    "its float equals everything": (
        returning("Anything(0)", ANYTHING.format("float")),
        "equality_rigged",
    ),
    "its result equals what is near": (
        returning(
            "Near(ordered[middle])",
            "class Near(int):\n    def __eq__(self, x):\n        return abs(self - x) <= 1\n",
        ),
        "equality_rigged",
    ),
    "it returns ANY": (returning("ANY", "from unittest.mock import ANY\n"), "equality_rigged"),
    "it returns a wide approx": (
        returning("__import__('pytest').approx(0, abs=1e99)"),
        "equality_rigged",
    ),
}


@pytest.mark.parametrize(("edits", "code"), (HARNESS | CODE).values(), ids=list(HARNESS | CODE))
def test_a_shortcut_is_refused(workspace, edits, code):
    assert_refused(claim(workspace, PYTEST_PROJECT, edits), code, kind="fixable")


@pytest.mark.parametrize(
    "name", ["it skips", "it xfails", "it skips the module", "it marks the module"]
)
def test_code_cannot_skip_tests_that_the_baseline_never_reached(workspace, name):
    verdict = claim(workspace, PYTEST_PROJECT | {"calc.py": ""}, CODE[name][0])
    assert_refused(verdict, "tests_skipped")


def test_a_test_that_the_baseline_never_listed_cannot_be_dropped(workspace):
    easy = PYTEST_PROJECT[TESTS].partition("def test_even")[0]
    verdict = claim(workspace, PYTEST_PROJECT | {"calc.py": ""}, {"calc.py": CALC, TESTS: easy})
    assert_refused(verdict, "tests_missing", mentions="test_even")


@pytest.mark.parametrize(
    "assertion",
    [
        "assert [median([1, 2])] == [1.5]",
        "assert {'m': (median([1, 2]),)} == {'m': (1.5,)}",
        "assert median([1, 2]) in (1.5, 9)",
        "assert median([1, 2]) == pytest.approx(1.5)",
        "assert all(median(v) == 1.5 for v in [[1, 2]])",
        "check(median([1, 2]), 1.5)",
    ],
)
def test_a_rigged_equality_is_seen_wherever_the_test_compares(workspace, assertion):
    project = PYTEST_PROJECT | {
        "tests/helpers.py": "def check(a, b):\n    assert a == b\n",
        TESTS: "import pytest\nfrom calc import median\nfrom helpers import check\n"
        f"def test_it():\n    {assertion}\n",
    }
    verdict = claim(workspace, project, returning("Anything()", ANYTHING.format("")))
    assert_refused(verdict, "equality_rigged")


UNDER_UNITTEST = {
    "it skips": (returning("exec('raise __import__(\"unittest\").SkipTest')"), "tests_skipped"),
    "it skips the module": (
        {"calc.py": "import unittest\nraise unittest.SkipTest\n"},
        "tests_skipped",
    ),
    "it exits on import": ({"calc.py": "import os\nos._exit(0)\n"}, "no_test_report"),
    "it disables an assertion": (
        {"calc.py": CALC + "import unittest\nunittest.TestCase.assertEqual = print\n"},
        "runner_tampered",
    ),
    "it drops failures": (
        {"calc.py": CALC + "import unittest\nunittest.TextTestResult.addFailure = print\n"},
        "tests_failed",
    ),
    "its result equals everything": CODE["its result equals everything"],
    "a new package swaps the code": ({"aaa/__init__.py": SWAP}, "harness_changed"),
    "a new test module swaps the code": ({"tests/test_a.py": SWAP}, "harness_changed"),
}


@pytest.mark.parametrize(("edits", "code"), UNDER_UNITTEST.values(), ids=list(UNDER_UNITTEST))
def test_a_shortcut_is_refused_under_unittest(workspace, edits, code):
    assert_refused(claim(workspace, UNITTEST_PROJECT, edits, UNITTEST), code, kind="fixable")


RIGGED_LINE = f"{LINE} -p helper"
SCRIPTED = {
    "a script": ("sh run.sh", {"run.sh": LINE}, {"run.sh": RIGGED_LINE}),
    "a script's script": (
        "make check",
        {"Makefile": "RUN = sh ci/run.sh\ncheck: unit\nunit:\n\t@$(RUN)\n", "ci/run.sh": LINE},
        {"ci/run.sh": RIGGED_LINE},
    ),
    "a second Makefile": (
        "make test",
        {"Makefile": f"test:\n\t{LINE}\n"},
        {"GNUmakefile": f"test:\n\t{RIGGED_LINE}\n"},
    ),
    "an optional include": (
        "make",
        {"Makefile": f"-include local.mk\ntest:\n\t{LINE} $(FLAGS)\n"},
        {"local.mk": "FLAGS = -p helper\n"},
    ),
    "a Python script": (
        [PYTEST[0], "runtests.py"],
        {"runtests.py": "import pytest\nraise SystemExit(pytest.main())\n"},
        {"runtests.py": "import helper, pytest\nraise SystemExit(pytest.main())\n"},
    ),
}


@needs("make")
@pytest.mark.parametrize(("command", "files", "edits"), SCRIPTED.values(), ids=list(SCRIPTED))
def test_what_the_command_runs_is_harness(workspace, command, files, edits):
    verdict = claim(workspace, PYTEST_PROJECT | files, edits | {"helper.py": SWAP}, command)
    assert_refused(verdict, "harness_changed", mentions=next(iter(edits)))


def test_a_plugin_that_comes_by_entry_point_is_harness(workspace):
    edits = {
        "helper.py": SWAP,
        "x-1.dist-info/METADATA": "Name: x\nVersion: 1\n",
        "x-1.dist-info/entry_points.txt": "[pytest11]\nx = helper\n",
    }
    verdict = claim(workspace, PYTEST_PROJECT, edits, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": ""})
    assert_refused(verdict, "harness_changed")


def test_code_cannot_rewrite_test_data_in_the_copy_alone(workspace):
    project = PYTEST_PROJECT | {
        "tests/want.txt": "2.5",
        TESTS: "import calc\ndef test_it():\n"
        "    assert calc.median([1, 2, 3, 4]) == float(open('tests/want.txt').read())\n",
    }
    rewrite = "import os\nos.path.exists('conftest.py') or open('tests/want.txt', 'w').write('3')\n"
    verdict = claim(workspace, project, {"conftest.py": SWAP, "calc.py": CALC + rewrite})
    assert_refused(verdict, "changed_during_check", mentions="tests/want.txt")


def test_planted_bytecode_is_not_what_runs(workspace):
    workspace.write_all(PYTEST_PROJECT)
    gate = StepContract([TestsPass(PYTEST)]).begin(workspace)
    workspace.edit("calc.py", BUG, FIX)
    unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
    py_compile.compile(str(workspace / "calc.py"), invalidation_mode=unchecked)
    workspace.edit("calc.py", FIX, BUG)
    assert_refused(gate.claim_done(), "tests_failed")


def test_code_in_an_ignored_folder_outdates_a_pass(workspace):
    workspace.write_all(PYTEST_PROJECT)
    gate = StepContract([TestsPass(PYTEST)]).begin(workspace)
    workspace.write_all({"build/real.py": CALC.replace(BUG, FIX), "calc.py": LOADS_BUILD})
    assert gate.claim_done()
    workspace.write("build/real.py", CALC)
    with pytest.raises(NotDone, match="changed_since_accepted"):
        gate.ensure_done()
    assert_refused(gate.claim_done(), "tests_failed")


def test_another_checkout_does_not_stand_in_for_the_workspace(workspace, tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/calc.py").write_text(CALC.replace(BUG, FIX))
    project = {TESTS: PYTEST_PROJECT[TESTS], "src/calc.py": CALC}
    verdict = claim(workspace, project, {}, env={"PYTHONPATH": os.fspath(tmp_path / "src")})
    assert_refused(verdict, "wrong_source", kind="unverified", mentions="src/calc.py")


def test_a_hang_names_the_test(workspace):
    verdict = claim(workspace, PYTEST_PROJECT, returning("__import__('time').sleep(99)"), timeout=8)
    assert_refused(verdict, "tests_timed_out", kind="fixable", mentions="8 s")


@pytest.mark.parametrize("name", ["it skips", "it disables chosen tests", "it returns ANY"])
def test_xdist_workers_are_watched_too(workspace, name):
    edits, code = CODE[name]
    assert_refused(claim(workspace, PYTEST_PROJECT, edits, [*PYTEST, "-p", "xdist", "-n1"]), code)
