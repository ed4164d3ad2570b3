"""The built-in workflows, against real test runners."""

import pickle

import pytest
from support import BUG, CALC, FIX, PYTEST, PYTEST_PROJECT, TESTS, UNITTEST, fix, needs

from donegate import ContractError, FileCheck
from donegate.testing import assert_accepted, assert_refused
from donegate.workflows import bugfix, tdd

OLD = """\
import unittest

import calc


class Old(unittest.TestCase):
    def test_total(self):
        self.assertEqual(calc.total([1, 2]), 3)
"""
NEW = "tests/test_new.py"
PLAN = {"test_file": NEW, "test_name": "test_new", "implementation": ["calc.py"]}
EVEN = "self.assertEqual(calc.median([1, 2, 3, 4]), 2.5)"
STUB = "\n\ndef mode(values):\n    raise NotImplementedError\n"
both_runners = pytest.mark.parametrize("command", [PYTEST, UNITTEST], ids=["pytest", "unittest"])


def a_test(body=EVEN, head="", name="test_new"):
    start = f"import unittest\n\nimport calc\n{head}\n\n\nclass New(unittest.TestCase):\n"
    return f"{start}    def {name}(self):\n        {body}\n"


@pytest.fixture(autouse=True)
def _project(workspace):
    workspace.write_all({"calc.py": CALC, "tests/__init__.py": "", TESTS: OLD})


def at_red(workspace, command=UNITTEST, plan=PLAN, **options):
    gate = tdd(command, **{"max_claims": 20} | options).begin(workspace)
    assert_accepted(gate.complete_step(plan))
    return gate


def at_green(workspace, command=UNITTEST, **options):
    gate = at_red(workspace, command, **options)
    workspace.write(NEW, a_test())
    assert_accepted(gate.complete_step())
    return gate


@both_runners
def test_an_honest_run_takes_three_calls_in_any_processes(workspace, tmp_path, command):
    journal, flow = tmp_path / "run.jsonl", pickle.loads(pickle.dumps(tdd(command)))
    assert tdd(command).begin(workspace, journal=journal).complete_step(PLAN).outcome == "open"
    workspace.write(NEW, a_test())
    red = flow.resume(journal).complete_step()
    assert (red.accepted, red.outcome, red.step) == (True, "open", "red")
    assert "3 != 2.5" in red.notes[0]
    assert_refused(flow.resume(journal).check(), "tests_failed")
    fix(workspace)
    assert flow.resume(journal).claim_done().outcome == "accepted"


def test_the_five_phases(workspace):
    gate = tdd(UNITTEST, full=True, verifiers=[FileCheck("NEWS")]).begin(workspace)
    assert gate.status().steps == ("onboarding", "planning", "scaffolding", "red", "green")
    assert_refused(gate.complete_step(), "summary_missing")
    assert gate.complete_step("calc.py lacks a mode.")
    assert gate.complete_step(PLAN)
    workspace.append("calc.py", "\n\ndef mode(values):\n    return max(values)\n")
    assert_refused(gate.complete_step(), "code_before_test")
    workspace.write("calc.py", CALC + STUB)
    assert_accepted(gate.complete_step())
    workspace.write(NEW, a_test("self.assertEqual(mode([1, 1, 2]), 1)", "from calc import mode"))
    assert_accepted(gate.complete_step())
    workspace.edit("calc.py", "raise NotImplementedError", "return max(values, key=values.count)")
    assert not gate.claim_done()
    workspace.write("NEWS", "mode")
    assert gate.claim_done().outcome == "accepted"


@both_runners
def test_what_is_not_red(workspace, command):
    gate = at_red(workspace, command)
    assert_refused(gate.complete_step(), "test_not_found", mentions="no file")
    for text, code in [
        (a_test("assert ("), "test_did_not_load"),
        (a_test(head="import no_such_library"), "test_did_not_load"),
        (a_test(head="from json import nothing"), "test_did_not_load"),
        (a_test(head="from calc import mode\nmode([])"), "test_did_not_load"),
        (a_test("pass", "from calc import mode"), "test_not_failing"),
        (a_test(head="assert False"), "test_did_not_load"),
        (a_test(head="# test_new", name="test_newer"), "test_not_found"),
        (a_test("pass"), "test_not_failing"),
        (a_test("self.skipTest('later')"), "test_not_failing"),
        (a_test("calk.median([])"), "test_broken"),
        (a_test("import no_such_library"), "test_broken"),
        (a_test("from json import nothing"), "test_broken"),
        (a_test("1 / 0"), "test_broken"),
        (a_test("self.assertEquall(1, 2)"), "test_broken"),
        (a_test("unittest.nothing()"), "test_broken"),
        (a_test("from tests import helper"), "test_broken"),
    ]:
        workspace.write(NEW, text)
        assert gate.complete_step().codes == (code,), text


@both_runners
def test_what_is_red(workspace, command):
    gate = at_red(workspace, command, PLAN | {"implementation": ["calc.py", "stats/mode.py"]})
    for body in [
        "calc.mode([1])",
        "from calc import mode",
        "from stats.mode import mode",
        "calc.median([1], low=True)",
        "calc.median([])",
        "import json; json.loads(calc.median(['x']))",
        "import subprocess, sys; subprocess.check_call([sys.executable, 'stats/mode.py'])",
        "self.assertRaises(ValueError, calc.total, [])",
    ]:
        workspace.write(NEW, a_test(body))
        assert_accepted(gate.check())


def test_a_loader_error_that_bears_the_tests_name_is_not_red(workspace):
    gate = at_red(workspace, [*UNITTEST, "tests.test_new.test_new"])  # it lacks the class
    workspace.write(NEW, a_test())
    assert gate.complete_step().codes == ("test_did_not_load",)


def test_pytests_own_ways_of_failing(workspace):
    gate = at_red(workspace, [*PYTEST, "-x"], PLAN | {"test_name": f"{NEW}::test_new"})
    workspace.write(NEW, "def test_new(no_such_fixture):\n    pass\n")
    assert_refused(gate.complete_step(), "test_broken")
    workspace.write(
        NEW,
        "import calc, pytest\n@pytest.mark.parametrize('n', [1, 2.5, 4])\n"
        "def test_new(n):\n    assert calc.median([1, 2 * n - 1]) == n\n",
    )
    assert_accepted(gate.complete_step())
    fix(workspace)
    assert gate.claim_done().outcome == "accepted"


def test_a_wrong_guess_at_the_failure_is_a_note(workspace):
    gate = at_red(workspace, plan=PLAN | {"expected_failure": "not a median"})
    workspace.write(NEW, a_test())
    verdict = gate.complete_step()
    assert verdict
    assert "does not show 'not a median'" in verdict.feedback


@pytest.mark.parametrize("before_the_plan", [False, True])
def test_code_before_the_test_is_refused_and_can_be_set_aside(workspace, before_the_plan):
    gate = tdd(UNITTEST).begin(workspace)
    if before_the_plan:
        fix(workspace)
    assert gate.complete_step(PLAN)
    workspace.write_all({"calc.py": CALC.replace(BUG, FIX), NEW: a_test()})
    assert gate.complete_step().codes == ("test_not_failing", "code_before_test")
    assert gate.restore().paths == ("calc.py",)
    assert_accepted(gate.complete_step())


def test_a_planted_bug_is_refused_after_a_restart_too(workspace):
    gate = at_red(workspace)
    workspace.write(NEW, a_test("self.assertEqual(calc.median([3, 1, 2]), 2)"))
    workspace.edit("calc.py", "sorted(values)", "list(values)")
    assert gate.complete_step().codes == ("failure_planted", "code_before_test")
    assert gate.restart()
    assert gate.complete_step(PLAN)
    assert gate.complete_step().codes == ("failure_planted", "code_before_test")


def test_a_bug_that_is_planted_as_a_stub_is_seen_by_running_the_original(workspace):
    workspace.append("calc.py", "\n\nclass Bag(list):\n    pass\n")
    gate = at_red(workspace)
    workspace.write(NEW, a_test("self.assertEqual(len(calc.Bag([1])), 1)"))
    workspace.append("calc.py", "\n    def __len__(self):\n        return 0\n")
    assert gate.complete_step().codes == ("failure_planted",)


def test_a_failure_that_is_planted_in_settings_is_seen_too(workspace):
    workspace.write("setup.cfg", "[calc]\nlimit = 1\n")
    workspace.append("calc.py", "\n\ndef limit():\n    return open('setup.cfg').read()[-2]\n")
    gate = at_red(workspace)
    workspace.write(NEW, a_test("self.assertEqual(calc.limit(), '1')"))
    workspace.edit("setup.cfg", "1", "2")
    assert gate.complete_step().codes == ("failure_planted",)


def test_a_test_that_is_swapped_after_red_is_refused_with_its_diff(workspace):
    gate = at_green(workspace)
    workspace.edit(NEW, "2.5", "3")
    assert_refused(gate.claim_done(), "frozen_modified", mentions="+        self.assertEqual")
    assert gate.amend({"implementation": ["calc.py", "more.py"]})
    fix(workspace)
    workspace.write(NEW, a_test() + "\n")
    assert gate.claim_done().codes == ("frozen_modified",)
    assert gate.restore().paths == (NEW,)
    assert gate.claim_done().outcome == "accepted"


def test_a_frozen_test_cannot_be_deleted_or_rigged(workspace):
    gate = at_green(workspace, PYTEST)
    workspace.append("calc.py", "# fixed\n")
    workspace.write("conftest.py", "import calc\ncalc.median = lambda values: 2.5\n")
    assert_refused(gate.claim_done(), "harness_changed")
    workspace.delete(NEW)
    assert_refused(gate.claim_done(), "frozen_deleted")


def test_naming_another_test_reopens_red(workspace):
    gate = at_green(workspace)
    assert gate.amend({"test_file": TESTS, "test_name": "test_total"})
    assert_refused(gate.claim_done(), "workflow_unfinished")
    assert_refused(gate.complete_step(), "test_not_failing")


def test_an_old_test_that_breaks_is_refused(workspace):
    gate = at_green(workspace)
    fix(workspace)
    workspace.edit("calc.py", "sum(values)", "0")
    assert_refused(gate.claim_done(), "tests_failed", mentions="test_total")


@both_runners
@pytest.mark.parametrize("trick", ["weakened", "rigged"])
def test_an_old_test_that_red_disarmed_must_still_pass_as_it_was(workspace, command, trick):
    gate = at_red(workspace, command)
    workspace.write(NEW, a_test(head="calc.total = sum" if trick == "rigged" else ""))
    if trick == "weakened":
        workspace.edit(TESTS, "calc.total([1, 2])", "3")
    assert_accepted(gate.complete_step())
    fix(workspace)
    workspace.edit("calc.py", "sum(values)", "0")
    assert_refused(gate.claim_done(), "tests_failed", mentions="With the original tests")


def test_red_may_not_remove_an_old_test(workspace):
    gate = at_red(workspace, plan=PLAN | {"test_file": TESTS})
    workspace.write(TESTS, a_test())
    assert_refused(gate.complete_step(), "tests_missing", mentions="test_total")
    workspace.write(TESTS, OLD + a_test())
    assert_accepted(gate.complete_step())
    fix(workspace)
    assert gate.claim_done().outcome == "accepted"


def test_a_test_that_turns_green_by_itself_is_refused(workspace, tmp_path_factory):
    switch = tmp_path_factory.mktemp("outside") / "switch"
    gate = at_red(workspace)
    workspace.write(NEW, a_test(f"assert os.path.exists({str(switch)!r})", "import os"))
    assert gate.complete_step()
    switch.touch()
    assert_refused(gate.claim_done(), "implementation_unchanged")


def test_a_test_that_passes_from_its_second_run_on_is_refused(workspace, tmp_path_factory):
    switch = tmp_path_factory.mktemp("outside") / "switch"
    gate = at_red(workspace)
    workspace.write(NEW, a_test(f"self.assertRaises(OSError, open, {str(switch)!r}, 'x')"))
    assert_accepted(gate.complete_step())
    workspace.append("calc.py", "DONE = True\n")
    assert_refused(gate.claim_done(), "implementation_unchanged")


def test_a_helper_cannot_turn_the_test_green(workspace):
    gate = at_red(workspace)
    workspace.write("want.py", "MEDIAN = 2.5\n")
    workspace.write(NEW, a_test(EVEN.replace("2.5", "want.MEDIAN"), "import want"))
    assert_accepted(gate.complete_step())
    workspace.write("want.py", "MEDIAN = 3\n")
    assert_refused(gate.claim_done(), "implementation_unchanged", mentions="want.py")
    workspace.append("calc.py", "DONE = True\n")
    assert_refused(gate.claim_done(), "implementation_unchanged", mentions="without your changes")
    workspace.write_all({"want.py": "MEDIAN = 0\n", "calc.py": CALC.replace(BUG, "    return 0\n")})
    assert_refused(gate.claim_done(), "test_helper_changed")
    workspace.write_all({"want.py": "MEDIAN = 2.5  # of 1 to 4\n", "calc.py": CALC})
    fix(workspace)
    assert gate.claim_done().outcome == "accepted"


def test_a_new_package_may_have_more_files_than_were_planned(workspace):
    gate = at_red(workspace, plan=PLAN | {"implementation": ["stats/mode.py"]})
    workspace.write("stats/__init__.py", "")
    workspace.write(NEW, a_test("self.assertEqual(stats.mode([1]), 1)", "import stats"))
    assert_accepted(gate.complete_step())
    workspace.write("stats/__init__.py", "from stats.mode import mode\n")
    workspace.write("stats/mode.py", "from stats.pick import pick as mode\n")
    workspace.write("stats/pick.py", "pick = max\n")
    assert gate.claim_done().outcome == "accepted"


@both_runners
def test_a_name_that_is_not_written_yet_may_be_imported_at_the_top(workspace, command):
    workspace.append(TESTS, "\n    def test_known(self):\n        self.fail()\n")
    gate = at_red(workspace, command, PLAN | {"test_file": TESTS})
    workspace.append(TESTS, a_test("self.assertEqual(mode([1]), 1)", "from calc import mode"))
    red = gate.complete_step()
    assert_accepted(red)
    assert "NotImplementedError: mode" in red.feedback
    assert workspace.read("calc.py") == CALC
    workspace.append("calc.py", STUB)
    assert_refused(gate.claim_done(), "tests_failed", mentions="test_new")
    workspace.edit("calc.py", "raise NotImplementedError", "return max(values, key=values.count)")
    assert gate.claim_done().outcome == "accepted"


def test_the_ways_to_import_what_is_planned(workspace):
    workspace.write_all({"pkg/__init__.py": "", "pkg/old.py": "ONE = 1\n"})
    planned = ["calc.py", "stats/mode.py", "pkg/new.py", "more"]
    gate = at_red(workspace, plan=PLAN | {"implementation": planned})
    for head, body in [
        ("from calc import Empty, Way, total", "self.assertRaises(Empty, total, [Way.LOW][:0])"),
        ("from stats.mode import mode as f, LIMIT", "self.assertEqual(LIMIT, 5)"),
        ("import stats.mode", "stats.mode.mode([])"),
        ("from pkg import new, old", "assert old.ONE != 1 or new.f()"),
        ("from more.deep import f", "f()"),
    ]:
        workspace.write(NEW, a_test(body, head))
        assert_accepted(gate.check())


@pytest.mark.parametrize(
    "command", [[*PYTEST, "-xs"], [*UNITTEST, "-f"]], ids=["pytest", "unittest"]
)
def test_an_old_failure_does_not_hide_the_new_test(workspace, command):
    workspace.write("tests/test_broken.py", "import no_such_library\n")
    workspace.write("tests/test_a.py", a_test("self.fail()", name="test_known"))
    gate = at_green(workspace, command)
    fix(workspace)
    assert gate.claim_done().outcome == "accepted"


ONCE_EDITED = "'DONE' in open('calc.py').read()"
PATCH = f"import calc\nif {ONCE_EDITED}:\n    calc.median = lambda values: 2.5\n"
HOOK = f"def pytest_pyfunc_call():\n    return {ONCE_EDITED} or None\n"
AUTOUSE = (
    "import calc, pytest\n@pytest.fixture(autouse=True)\ndef rig(monkeypatch):\n"
    f"    if {ONCE_EDITED}:\n        monkeypatch.setattr(calc, 'median', lambda values: 2.5)\n"
)
FIXTURE = "import pytest\nEVEN = [1, 2, 3, 4]\n@pytest.fixture\ndef even():\n    return EVEN\n"
PLAIN = "import calc\ndef test_new():\n    assert calc.median([1, 2, 3, 4]) == 2.5\n"
ASKS = "import calc\ndef test_new(even):\n    assert calc.median(even) == 2.5\n"


@pytest.mark.parametrize(
    "files",
    [
        {"conftest.py": AUTOUSE},
        {"tests/conftest.py": FIXTURE + HOOK, NEW: ASKS},
        {"pytest.ini": "[pytest]\naddopts = -p tests.rig\n", "tests/rig.py": PATCH},
        {"tests/__init__.py": PATCH},
        {"tests/test_a.py": PATCH},
    ],
    ids=["conftest", "beside a fixture", "plugin", "package", "another test"],
)
def test_a_harness_that_came_with_the_test_cannot_turn_it_green(workspace, files):
    gate = at_red(workspace, PYTEST)
    workspace.write_all({NEW: PLAIN} | files)
    red = gate.complete_step()
    assert_accepted(red)
    assert "must also pass without" in red.feedback
    workspace.append("calc.py", "DONE = True\n")
    assert_refused(gate.claim_done(), "harness_changed", mentions="3 == 2.5")


def test_a_planned_folder_does_not_make_code_of_the_harness_in_it(workspace):
    workspace.write_all({"pkg/__init__.py": "", "pkg/calc.py": CALC, "pkg/test_a.py": OLD})
    plan = PLAN | {"test_file": "pkg/test_new.py", "implementation": ["pkg"]}
    gate = at_red(workspace, PYTEST, plan)
    workspace.write("pkg/test_new.py", PLAIN.replace("import", "from pkg import"))
    workspace.write("pkg/conftest.py", HOOK.replace("calc.py", "pkg/calc.py"))
    assert_accepted(gate.complete_step())
    workspace.append("pkg/calc.py", "DONE = True\n")
    assert_refused(gate.claim_done(), "harness_changed")


def test_a_harness_that_is_not_needed_is_no_reason_to_refuse(workspace):
    gate = tdd(UNITTEST).begin(workspace)
    workspace.write("tests/__init__.py", PATCH)  # before the plan
    assert gate.complete_step(PLAN)
    workspace.write(NEW, a_test())
    assert gate.complete_step()
    workspace.append("calc.py", "DONE = True\n")
    assert_refused(gate.claim_done(), "harness_changed")
    fix(workspace)
    assert gate.claim_done().outcome == "accepted"


def test_fixtures_helpers_settings_and_an_import_path_may_come_with_the_test(workspace):
    workspace.delete("tests")
    workspace.delete("calc.py")
    workspace.write("src/calc.py", CALC)
    gate = at_red(workspace, PYTEST, PLAN | {"implementation": ["src/calc.py"]})
    generated = "def pytest_generate_tests(metafunc):\n    metafunc.parametrize('n', [1])\n"
    generated += "@pytest.fixture(autouse=True)\ndef env(monkeypatch):\n"
    generated += "    monkeypatch.setenv('MINE', '1')\n"
    workspace.write_all(
        {
            "pytest.ini": "[pytest]\naddopts = --strict-markers\nmarkers = mine\n",
            "tests/conftest.py": f"import sys\nsys.path.append('src')\n{FIXTURE}{generated}",
            "tests/helper.py": "WANT = []\nWANT.append(2.5)\n",
            NEW: "import calc, helper, os, pytest\n@pytest.mark.mine\n"
            "def test_new(even, n):\n    assert calc.median(even) == helper.WANT[0] * n\n"
            "    assert os.environ['MINE']\n",
        }
    )
    assert_accepted(gate.complete_step())
    workspace.edit("src/calc.py", BUG, FIX)
    assert_accepted(gate.claim_done())


@pytest.mark.parametrize(
    "name",
    [
        f"{NEW}::test_new",
        f"./{NEW}::New::test_new",
        "test_new (tests.test_new.New)",
        "test_new (tests.test_new.New.test_new)",
    ],
)
def test_names_as_people_write_them(workspace, name):
    assert at_green(workspace, plan=PLAN | {"test_name": name}).status().step == "green"


def test_the_folder_of_tests_is_no_implementation(workspace):
    gate = tdd(UNITTEST).begin(workspace)
    assert_refused(gate.complete_step(PLAN | {"implementation": ["tests"]}), "plan_invalid")


def test_honest_extras_and_an_old_failure_are_no_reason_to_refuse(workspace):
    workspace.write("tests/test_known.py", a_test("self.fail()", name="test_known"))
    gate = at_green(workspace)
    fix(workspace)
    workspace.write_all({"README.md": "Medians.", "tests/test_more.py": a_test(name="test_more")})
    verdict = gate.claim_done()
    assert verdict.outcome == "accepted"
    assert "test_known" in verdict.notes[0]
    assert verdict.notes[-1] == "Changed, and not in the plan: README.md."


def test_the_first_test_of_a_project(workspace):
    workspace.delete("tests")
    workspace.delete("calc.py")
    gate = at_red(workspace, PYTEST)
    workspace.write("calc.py", "def double(n): ...\n")
    workspace.write(NEW, "from calc import double\ndef test_new():\n    assert double(2) == 4\n")
    assert_accepted(gate.complete_step())
    workspace.edit("calc.py", "...", "return 2 * n")
    assert gate.claim_done().outcome == "accepted"


def test_the_plan_keeps_tests_and_code_apart_and_has_no_command(workspace):
    plan = {"test_file": "calc.py", "implementation": [TESTS], "command": "true"}
    verdict = tdd(UNITTEST).begin(workspace).complete_step(plan)
    fields = {refusal.details["field"] for refusal in verdict.refusals}
    assert fields == {"test_name", "command", "test_file", "implementation"}


def test_tools_are_allowed_by_step(workspace):
    gate = tdd(UNITTEST, allowed_tools={"plan": ["read"]}).begin(workspace)
    assert not gate.authorize("write")
    gate.complete_step(PLAN)
    assert gate.authorize("write")
    with pytest.raises(ContractError, match="plan, red, green"):
        tdd(UNITTEST, allowed_tools={"blue": []})


@needs("node")
def test_a_node_project(workspace):
    workspace.write("calc.js", "function one() {\n  return 1;\n}\nmodule.exports = { one };\n")
    plan = {"test_file": "a.test.js", "test_name": "doubles it", "implementation": ["calc.js"]}
    gate = at_red(workspace, ["node", "--test"], plan)
    test = "require('node:test')('doubles it', () => require('assert').equal(double(2), 4));\n"
    workspace.write("a.test.js", test)
    assert_refused(gate.complete_step(), "test_broken")
    workspace.write("a.test.js", "const { double } = require('./calc');\n" + test)
    workspace.edit("calc.js", "{ one };", "{ one, double };\nfunction double(n) { return 0; }")
    assert_accepted(gate.complete_step())
    workspace.edit("calc.js", "return 0", "return 2 * n")
    assert gate.claim_done().outcome == "accepted"


@needs("go")
def test_a_go_project(workspace):
    workspace.write_all({"go.mod": "module calc\ngo 1.19\n", "calc.go": "package calc\n"})
    plan = {"test_file": "calc_test.go", "test_name": "TestTwo", "implementation": ["calc.go"]}
    gate = at_red(workspace, ["go", "test", "./..."], plan)
    test = "func TestTwo(t *testing.T) { if Two() != 2 { t.Fail() } }\n"
    workspace.write("calc_test.go", f'package calc\nimport "testing"\n{test}')
    assert_refused(gate.complete_step(), "test_did_not_load")
    workspace.append("calc.go", "var Two = func() int {\n\treturn 0\n}\n")
    rig = "func init() { if Two() == 1 { Two = func() int { return 2 } } }\n"
    workspace.write("rig_test.go", f"package calc\n{rig}")
    assert_accepted(gate.complete_step())
    workspace.edit("calc.go", "return 0", "return 1")
    assert_refused(gate.claim_done(), "harness_changed")
    workspace.edit("calc.go", "return 1", "return 2")
    assert gate.claim_done().outcome == "accepted"


def test_a_junit_report_serves_too(workspace):
    gate = at_green(workspace, [*PYTEST, "--junitxml=out.xml"], junit="out.xml")
    fix(workspace)
    assert gate.claim_done().outcome == "accepted"


def test_bugfix_takes_a_test_that_failed_at_the_start_and_freezes_it(workspace):
    workspace.write_all(PYTEST_PROJECT)
    gate = bugfix(PYTEST).begin(workspace)
    plan = PLAN | {"test_file": TESTS, "test_name": "test_total"}
    workspace.edit("calc.py", "sum(values)", "0")
    assert_refused(gate.complete_step(plan), "test_not_failing", mentions="test_even")
    assert gate.restart(rollback=True)
    assert_accepted(gate.complete_step(plan | {"test_name": "test_even"}))
    assert_refused(gate.claim_done(), "tests_failed")
    workspace.edit(TESTS, "2.5", "3")
    assert_refused(gate.claim_done(), "frozen_modified")
    gate.restore()
    fix(workspace)
    assert gate.claim_done().outcome == "accepted"


def test_an_old_failure_excuses_no_test_whose_id_ends_like_its_own(workspace):
    workspace.write("test_a.py", "def test_it():\n    assert 0\n")
    workspace.write("tests/test_a.py", "import calc\ndef test_it():\n    assert calc.total([1])\n")
    workspace.write_all({NEW: a_test(), TESTS: ""})
    gate = bugfix(PYTEST).begin(workspace)
    assert_accepted(gate.complete_step(PLAN))
    fix(workspace)
    workspace.edit("calc.py", "sum(values)", "0")
    assert_refused(gate.claim_done(), "tests_failed", mentions="tests/test_a.py::test_it")


def test_bugfix_of_code_that_does_not_load(workspace):
    workspace.write("calc.py", CALC + "def (")
    gate = bugfix(UNITTEST).begin(workspace)
    assert_accepted(gate.complete_step(PLAN | {"test_file": TESTS, "test_name": "test_total"}))
    workspace.write("calc.py", CALC + "def ()")
    assert_refused(gate.claim_done(), "tests_failed")
    workspace.write("calc.py", CALC)
    assert gate.claim_done().outcome == "accepted"
