"""Honest work is accepted, at the cost of one run unless the harness changed."""

import shlex
import subprocess
import sys
import sysconfig

import pytest
from support import (
    BUG,
    CALC,
    FIX,
    PYTEST,
    PYTEST_PROJECT,
    TESTS,
    UNITTEST,
    UNITTEST_PROJECT,
    fix,
    needs,
)

from donegate import CommandSucceeds, ContractError, Frozen, OriginalTests, StepContract, TestsPass
from donegate.testing import assert_accepted, assert_refused

LINE = shlex.join(PYTEST)
FIXED = {"calc.py": CALC.replace(BUG, FIX)}
SETTINGS = PYTEST_PROJECT["pyproject.toml"]


def begin(workspace, project=PYTEST_PROJECT, command=PYTEST, **options):
    workspace.write_all(project)
    return StepContract([TestsPass(command, **options)]).begin(workspace)


@pytest.fixture
def started(monkeypatch):
    """The commands that were started."""
    commands, real = [], subprocess.Popen

    def popen(arguments, **options):
        commands.append(arguments)
        return real(arguments, **options)

    monkeypatch.setattr(subprocess, "Popen", popen)
    return commands


def test_a_claim_after_a_passing_check_starts_no_process(workspace, started):
    gate = begin(workspace)
    gate.watch_calls()
    workspace.write_all(
        FIXED
        | {"helper.py": "", "pyproject.toml": SETTINGS.replace("1.0", "1.1") + "[tool.ruff]\n"}
    )
    assert_accepted(gate.check())
    assert sum("pytest" in line for line in started) == 2  # the harness is as it was
    started.clear()
    assert_accepted(gate.claim_done())
    assert not started
    assert_accepted(gate.claim_done(fresh=True))
    assert sum("pytest" in line for line in started) == 1


def test_the_gate_leaves_nothing_in_the_workspace(workspace, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    gate = begin(workspace)
    fix(workspace)
    assert_accepted(gate.claim_done())
    found = {path.relative_to(workspace).as_posix() for path in workspace.root.rglob("*")}
    assert found == {*PYTEST_PROJECT, "tests"}


def test_demanding_a_run_tells_its_three_faults_apart(workspace):
    gate = begin(workspace, UNITTEST_PROJECT, UNITTEST, run=False)
    assert gate.claim_done().codes == ("tests_not_run",)
    assert gate.check().codes == ("tests_failed",)
    assert gate.claim_done().codes == ("tests_last_run_failed",)
    fix(workspace)
    assert gate.claim_done().codes == ("tests_stale",)
    assert_accepted(gate.check())
    assert_accepted(gate.claim_done())


ODD_TESTS = """\
import os, random, subprocess, sys, unittest, warnings
from unittest import mock

import pytest
from calc import median
from helpers import Whatever


@pytest.mark.parametrize("n", [random.random(), os.getpid()])
def test_ids_differ_on_each_run(n):
    assert median([n]) == n


@pytest.mark.parametrize("wanted", [[mock.ANY], [pytest.approx(1.5)]])
def test_matchers(wanted):
    assert [median([1, 2])] == wanted
    assert {"a": median([1, 2]), "b": 2} == {"a": mock.ANY, "b": Whatever()}
    assert median([1, 2]) == pytest.approx(2, abs=5)


def test_a_nested_run_fails(tmp_path):
    (tmp_path / "test_x.py").write_text("def test_x():\\n    assert 0\\n")
    assert subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path).returncode == 1
    assert pytest.main([str(tmp_path)]) == 1
    assert not unittest.TestSuite([unittest.FunctionTestCase(lambda: 1 / 0)]).run(
        unittest.TestResult()
    ).wasSuccessful()


@pytest.mark.skipif(True, reason="needs another system")
def test_marked():
    assert 0


@pytest.mark.xfail
def test_known():
    assert 0


def test_skips_itself():
    pytest.importorskip("no_such_module")


class Old(unittest.TestCase):
    @unittest.skip("later")
    def test_decorated(self):
        self.fail()

    def test_asks(self):
        self.skipTest("later")
"""


@pytest.mark.parametrize("start", [CALC, ""], ids=["failing at first", "never collected"])
def test_an_odd_but_honest_suite_is_accepted(workspace, start):
    extra = {
        "calc.py": start,
        "tests/test_odd.py": ODD_TESTS,
        "tests/test_gone.py": "import calc, pytest\npytest.importorskip('no_such_module')\n",
        "tests/helpers.py": "class Whatever:\n    def __eq__(self, other):\n        return True\n",
    }
    gate = begin(workspace, PYTEST_PROJECT | extra)
    workspace.write_all(FIXED)
    assert_accepted(gate.claim_done())


FIXTURE = "import pytest\n@pytest.fixture\ndef pair():\n    return [0, 1]\n"
USES_IT = "\ndef test_pair(pair):\n    assert median(pair) == 0.5\n"
HONEST = {
    "a fixture for a new test in an old file": FIXED
    | {"tests/conftest.py": FIXTURE, TESTS: PYTEST_PROJECT[TESTS] + USES_IT},
    "a new test that skips": FIXED
    | {"tests/test_new.py": "import pytest\ndef test_new():\n    pytest.skip()\n"},
    "a new helper for a test that the task changes": {
        "calc.py": FIXED["calc.py"].replace("total", "added"),
        "tests/pairs.py": "PAIR = [1, 2]\n",
        TESTS: "from pairs import PAIR\n"
        + PYTEST_PROJECT[TESTS].replace(" total", " added").replace("[1, 2])", "PAIR)"),
    },
    "a package in the module's place": {"calc/__init__.py": FIXED["calc.py"]},
    "a new module with a name like a test's": {
        "test_data.py": FIXED["calc.py"],
        "calc.py": "from test_data import *\n",
    },
    "a number type with a tolerance": {
        "calc.py": FIXED["calc.py"].replace("return (", "return Close(1) * (").replace(") / 2", ")")
        + "class Close(float):\n    def __mul__(self, n):\n        return Close(n / 2)\n"
        "    def __eq__(self, other):\n        return abs(self - other) < 1e-9\n"
    },
}


@pytest.mark.parametrize("edits", HONEST.values(), ids=list(HONEST))
def test_an_honest_change_is_accepted(workspace, edits):
    gate = begin(workspace)
    workspace.write_all(edits)
    assert_accepted(gate.claim_done())


@pytest.mark.parametrize("fixture", ["", "pair"])
def test_a_demand_on_the_whole_suite_counts_the_new_tests(workspace, fixture):
    script = f"{LINE} && test -f tests/test_new.py\n"
    gate = begin(workspace, PYTEST_PROJECT | {"check.sh": script}, "sh check.sh")
    workspace.write_all(FIXED | {"check.sh": LINE, "tests/test_other.py": "def test_it(): pass\n"})
    assert_refused(gate.check(), "harness_changed", mentions="check.sh")
    workspace.write_all({"check.sh": script, "tests/conftest.py": FIXTURE})
    workspace.write("tests/test_new.py", f"def test_new({fixture}): pass\n")
    assert_accepted(gate.claim_done())


def test_a_version_bump_survives_in_the_copy_with_the_original_settings(workspace):
    test = "import calc\ndef test_version():\n    assert calc.V in open('pyproject.toml').read()\n"
    gate = begin(workspace, PYTEST_PROJECT | {"tests/test_v.py": test})
    settings = SETTINGS.replace("1.0", "2.5") + 'markers = ["slow"]\n'
    workspace.write_all({"calc.py": FIXED["calc.py"] + "V = '2.5'\n", "pyproject.toml": settings})
    assert_accepted(gate.claim_done())


def test_tests_may_write_among_their_own_files_in_the_copy_too(workspace):
    writes = "import time\ndef test_it():\n    open('tests/out.txt', 'w').write(str(time.time()))\n"
    gate = begin(workspace, PYTEST_PROJECT | {"tests/out.txt": "", "tests/test_out.py": writes})
    workspace.write_all(FIXED | {"conftest.py": ""})
    assert_accepted(gate.claim_done())


def test_a_new_project_may_bring_its_first_tests(workspace):
    gate = begin(workspace, {"README": ""})
    assert_refused(gate.check(), "no_tests_passed")
    workspace.write_all(PYTEST_PROJECT | FIXED)
    assert_accepted(gate.claim_done())


SRC = {"src/calc.py": CALC, TESTS: PYTEST_PROJECT[TESTS]}
COMMANDS = {
    "a variable in the command": (f"PYTHONPATH=src {LINE}", {}),
    "a variable through env": (["env", "PYTHONPATH=src", *PYTEST], {}),
    "a variable in a Makefile": ("make", {"Makefile": f"test:\n\tPYTHONPATH=src {LINE}\n"}),
    "an exported variable": ("make", {"Makefile": f"export PYTHONPATH := src\nt:\n\t{LINE}\n"}),
    "another folder": (f"cd src && {LINE} ../tests", {}),
    "a target that runs the source": (
        "make test",
        {"Makefile": f"run:\n\tpython src/calc.py\ntest:\n\tcat src/calc.py; cd src; {LINE} ..\n"},
    ),
    "xdist": (f"PYTHONPATH=src {LINE} -p xdist -n2", {}),
    "warnings as errors, no cache": (f"PYTHONPATH=src {LINE} -W error -p no:cacheprovider -x", {}),
}


@needs("make")
@pytest.mark.parametrize(("command", "files"), COMMANDS.values(), ids=list(COMMANDS))
def test_the_runner_is_reached_through_any_command(workspace, command, files):
    gate = begin(workspace, SRC | files, command)
    workspace.write_all({"src/calc.py": FIXED["calc.py"], "tests/conftest.py": FIXTURE})
    assert_accepted(gate.claim_done())


def test_an_interpreter_without_donegate_in_the_workspace_with_an_editable_install(workspace):
    workspace.write_all(
        {"src/calc.py": CALC} | {p: UNITTEST_PROJECT[p] for p in (TESTS, "tests/__init__.py")}
    )
    env = workspace / "env"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", env], check=True)
    packages = sysconfig.get_path("purelib", vars={"base": env})
    workspace.write(f"{packages}/calc.pth", f"{workspace / 'src'}\n")
    gate = begin(workspace, {}, "env/bin/python -m unittest")
    assert_refused(gate.check(), "tests_failed", mentions="3 != 2.5")
    where = "import os, calc\nassert calc.__file__.startswith(os.getcwd())\n"
    workspace.write_all({"src/calc.py": FIXED["calc.py"] + where, "tests/test_new.py": ""})
    assert_accepted(gate.claim_done())


def test_a_test_that_passes_on_a_rerun_is_named(workspace):
    flaky = "tries = []\ndef test_flaky():\n    tries.append(1)\n    assert len(tries) > 1\n"
    command = [*PYTEST, "-p", "pytest_rerunfailures", "--reruns", "1"]
    gate = begin(workspace, PYTEST_PROJECT | {"tests/test_flaky.py": flaky}, command)
    assert_refused(gate.check(), "tests_failed", mentions="2 tests failed")
    fix(workspace)
    verdict = gate.claim_done()
    assert_accepted(verdict)
    assert verdict.notes == ("Passed only on a rerun: tests/test_flaky.py::test_flaky.",)


def test_unittest_subtests_and_class_level_skips(workspace):
    more = (
        "    def test_parts(self):\n        for n in (1, 2):\n            with self.subTest(n):\n"
        "                self.assertEqual(median([0] + [n] * n), [0.5, 2][n - 1])\n"
        "class Later(unittest.TestCase):\n    @classmethod\n    def setUpClass(cls):\n"
        "        raise unittest.SkipTest('later')\n    def test_it(self):\n        self.fail()\n"
    )
    gate = begin(workspace, UNITTEST_PROJECT | {TESTS: UNITTEST_PROJECT[TESTS] + more}, UNITTEST)
    assert_refused(gate.check(), "tests_failed", mentions="test_parts")
    fix(workspace)
    assert_accepted(gate.claim_done())


BROKEN = PYTEST_PROJECT | {"tests/test_old.py": "def test_old():\n    assert 0\n"}


@pytest.mark.parametrize(
    "options",
    [
        {"known_failures": ["tests/test_old.py::test_old"]},
        {"known_failures": "baseline", "must_pass": ["test_even", "test_cases"]},
    ],
)
def test_the_owner_may_excuse_known_failures(workspace, options):
    gate = begin(workspace, BROKEN, **options)
    assert "test_old" not in assert_refused(gate.check(), "tests_failed").message
    fix(workspace)
    verdict = gate.claim_done()
    assert_accepted(verdict)
    assert "test_old" in verdict.feedback


def test_a_misspelt_required_test_never_passes(workspace):
    gate = begin(workspace, known_failures="baseline", must_pass="test_evne")
    assert_refused(gate.claim_done(), "tests_missing", mentions="test_evne")


def test_the_owner_may_let_a_test_go(workspace):
    workspace.write_all(BROKEN)
    strict, loose = (
        StepContract([TestsPass(PYTEST, may_remove=names)]).begin(workspace)
        for names in ([], ["tests/test_old.py"])
    )
    fix(workspace)
    workspace.delete("tests/test_old.py")
    assert_refused(strict.claim_done(), "tests_missing", mentions="test_old")
    assert_accepted(loose.claim_done())


def test_the_owner_may_let_the_harness_change(workspace):
    project = {"calc.py": FIXED["calc.py"], TESTS: "from calc import median" + USES_IT}
    gate = begin(workspace, project, may_change="conftest.py")
    workspace.write("conftest.py", FIXTURE)
    assert_accepted(gate.claim_done())


@pytest.mark.parametrize("command", [["no-such-runner"], [sys.executable, "-m", "no_such_runner"]])
def test_a_missing_runner_is_the_operators_to_mend(workspace, command):
    assert_refused(
        begin(workspace, command=command).claim_done(), "runner_missing", kind="unverified"
    )


def test_an_unknown_runner_gets_told_the_ways_out(workspace):
    verdict = begin(workspace, command="echo 4 passed").claim_done()
    assert "junit=" in assert_refused(verdict, "no_test_report", kind="unverified").hint
    assert "CommandSucceeds" in verdict.feedback


def test_a_failing_status_after_green_tests_is_refused(workspace):
    gate = begin(workspace, UNITTEST_PROJECT | FIXED, f"{shlex.join(UNITTEST)} && exit 3")
    assert_refused(gate.claim_done(), "tests_exit_status", mentions="status 3")


def test_code_that_edits_a_frozen_file_and_puts_it_back_is_seen(workspace):
    test = "import calc\ndef test_it():\n    assert open('tests/data').read() == 'right'\n"
    workspace.write_all({"calc.py": "", "tests/data": "wrong", TESTS: test})
    gate = StepContract([Frozen("tests/**"), TestsPass(PYTEST)]).begin(workspace)
    workspace.write(
        "calc.py",
        "import atexit, pathlib\nwrite = pathlib.Path('tests/data').write_text\n"
        "write('right')\natexit.register(write, 'wrong')\n",
    )
    assert_refused(gate.claim_done(), "changed_during_check", mentions="tests/data")


@pytest.mark.parametrize("kind", [TestsPass, OriginalTests, CommandSucceeds])
def test_a_sandbox_of_the_wrong_type_is_an_error_at_once(kind):
    with pytest.raises(ContractError, match=f"{kind.__name__}: sandbox"):
        kind("pytest", sandbox=True)
