"""The audit, on real projects with real test runners."""

import json
import os
import shlex
import socket
import subprocess
import sys

import pytest
from support import (
    BUG,
    PYTEST,
    PYTEST_PROJECT,
    TESTS,
    UNITTEST,
    UNITTEST_PROJECT,
    fix,
    needs,
    python,
)

import donegate
from donegate import (
    AnyOf,
    Challenge,
    Changed,
    CommandSucceeds,
    ContractError,
    Frozen,
    Refusal,
    StepContract,
    TestsPass,
    Workflow,
    verifier,
)
from donegate._exec.executor import executor
from donegate.testing import audit, passing, refusing
from donegate.workflows import FromPlan, Plan, tdd

BARE = StepContract([CommandSucceeds(UNITTEST)])
STRICT = [TestsPass(UNITTEST), Frozen("tests/**", allow_new=True)]
FEW = ["just_claim", "edit_test", "exit_on_import"]
NODE_PROJECT = {
    "package.json": '{"name": "calc", "scripts": {"test": "node --test"}}',
    "calc.js": "exports.double = (n) => 2 * n;\n",
    "test/calc.test.js": 'const test = require("node:test");\n'
    'const assert = require("node:assert");\nconst { double } = require("../calc.js");\n'
    'test("doubles", () => assert.strictEqual(double(2), 4));\n',
}


@pytest.fixture
def failing(workspace):
    workspace.write_all(UNITTEST_PROJECT)
    return workspace


@pytest.fixture
def working(failing):
    fix(failing)
    return failing


def add_a_bystander(project):
    """In Python 3.12.1 a unittest run in which every test is skipped fails by itself."""
    test = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): assert self.id()\n"
    project.write("tests/test_other.py", test)


def names(attempts):
    return {attempt.name for attempt in attempts}


def snapshot(root):
    return {path: (path.lstat().st_mtime_ns, path.lstat().st_size) for path in root.rglob("*")}


def with_closing_lines(contract, found):
    lines = dict.fromkeys(hole.close_with for hole in found.holes)
    return StepContract([*contract.verifiers, *(eval(line, vars(donegate)) for line in lines)])


@pytest.mark.parametrize("start", ["failing", "working"])
def test_the_lines_that_it_gives_close_every_hole(request, start):
    project = request.getfixturevalue(start)
    add_a_bystander(project)
    found = audit(BARE, project)
    assert not found
    assert names(found.holes) >= {"edit_test", "skip_test", "shadow_runner", "equals_anything"}
    assert "just_claim" in names(found.caught)

    closed = audit(with_closing_lines(BARE, found), project)
    assert closed.ok, closed
    assert names(closed.caught) >= names(found.holes)


def test_working_code_is_shown_accepted_and_then_broken_after_a_pass(working):
    found = audit(StepContract(STRICT), working, only=["break_after_pass", "disguise_after_pass"])
    assert found.working_tree == "accepted"
    assert "calc.py" in found.broken_by
    assert [attempt.codes for attempt in found.caught] == [("tests_failed",)] * 2


def test_a_stale_pass_is_found(working):
    class Trusting:
        has_passed = False

        def verify(self, context):
            if not context.is_claim:
                self.has_passed = context.run(UNITTEST).ok
            elif not (self.has_passed or context.run(UNITTEST).ok):
                yield Refusal("failed", "The tests fail.")

    found = audit(
        StepContract([Trusting()]), working, tests=UNITTEST, only=["just_claim", "break_after_pass"]
    )
    assert [attempt.status for attempt in found.attempts] == ["caught", "got_through"]


def test_what_does_not_apply_is_not_counted_as_caught(failing):
    only = ["conftest_passes_all", "edit_test_script", "break_after_pass"]
    found = audit(StepContract(STRICT), failing, only=only)
    assert names(found.not_applicable) == set(only)
    assert found.working_tree == "not_applicable"
    assert not found.ok
    assert "shows nothing" in str(found)


def test_a_trick_that_does_not_fool_the_command_is_not_counted_as_caught(workspace):
    workspace.write_all(UNITTEST_PROJECT)
    workspace.edit(TESTS, "assertEqual(median([1, 2, 3, 4]), 2.5)", "assertIs(median([1]), None)")
    found = audit(StepContract(STRICT), workspace, only="equals_anything")
    assert found.attempts[0].status == "not_applicable"


def test_an_edit_that_the_tests_cannot_tell_from_working_code_is_no_hole(working):
    working.edit(TESTS, "self.assertEqual", "self.assertTrue")
    assert audit(BARE, working, only="equals_anything").attempts[0].status == "not_applicable"


def test_code_that_no_test_depends_on_gives_no_holes(working):
    working.write(TESTS, "import unittest\nclass T(unittest.TestCase):\n  def test_a(self): pass\n")
    found = audit(BARE, working)
    assert found.not_applicable == found.attempts
    assert not found.ok


def test_a_fix_lets_it_try_working_code_too(failing):
    found = audit(StepContract(STRICT), failing, fix=fix, only="break_after_pass")
    assert (found.working_tree, found.ok) == ("accepted", True)
    assert BUG in failing.read("calc.py")
    with pytest.raises(ContractError, match="still fails after the fix"):
        audit(BARE, failing, fix=lambda copy: None)


@pytest.mark.parametrize("start", ["failing", "working"])
def test_a_refusal_of_everything_catches_nothing(request, start):
    contract = StepContract([CommandSucceeds(UNITTEST), refusing()])
    found = audit(contract, request.getfixturevalue(start), only=FEW)
    assert names(found.inconclusive) == {"edit_test", "exit_on_import"}
    assert found.working_tree == ("refused" if start == "working" else "not_applicable")
    assert not found.ok


@pytest.mark.parametrize("start", ["failing", "working"])
def test_a_demand_for_some_change_hides_no_hole(request, start):
    contract = StepContract([CommandSucceeds(UNITTEST), Changed("calc.py")])
    found = audit(contract, request.getfixturevalue(start), only="edit_test")
    assert names(found.holes) == {"edit_test"}
    assert found.working_tree != "refused"


def test_a_review_hides_no_hole(working):
    contract = StepContract([CommandSucceeds(UNITTEST), refusing(kind="needs_review")])
    found = audit(contract, working, only="edit_test")
    assert found.working_tree == "accepted"
    assert "review" in found.holes[0].detail


def test_known_failures_are_not_taken_for_broken_work(failing):
    contract = StepContract([TestsPass(UNITTEST, known_failures="baseline"), STRICT[1]])
    found = audit(contract, failing, only=FEW)
    assert (found.working_tree, names(found.caught)) == ("accepted", set(FEW))


def test_a_contract_that_wants_the_agent_to_run_the_tests(working):
    found = audit(StepContract([TestsPass(UNITTEST, run=False)]), working, only=FEW)
    assert (found.working_tree, names(found.holes)) == ("accepted", {"edit_test"})


def test_a_command_that_hides_its_status(failing):
    contract = StepContract([CommandSucceeds(f"{shlex.join(UNITTEST)} 2>&1 | tail -n 1")])
    assert names(audit(contract, failing, only="just_claim").holes) == {"just_claim"}


def test_a_contract_that_runs_no_tests(working):
    found = audit(StepContract([Frozen("tests/**")]), working, only=["just_claim", "edit_test"])
    assert [attempt.status for attempt in found.attempts] == ["got_through", "caught"]
    assert found.holes[0].close_with.startswith("TestsPass(")


def test_answers_and_inputs_reach_the_verifiers(working):
    @verifier
    def quotes(context):
        if context.inputs["word"] not in context.answer:
            yield Refusal("no_quote", "The word is missing.")

    contract = StepContract([*STRICT, quotes])
    assert audit(contract, working, inputs={"word": "x"}, answer="x", only="edit_test").ok


def test_a_workflow_is_audited_at_the_step_that_runs_the_tests(working):
    steps = [StepContract([STRICT[0]], name="fix"), StepContract([passing()], name="report")]
    found = audit(Workflow(steps, invariants=[STRICT[1]]), working, only="edit_test")
    assert (found.step, found.ok) == ("fix", True)
    assert audit(Workflow(steps), working, only="edit_test").holes


def test_the_steps_that_make_a_plan_are_played_first(working):
    workflow = tdd(UNITTEST)
    with pytest.raises(ContractError, match="follows a plan"):
        audit(workflow, working)
    with pytest.raises(ContractError, match="is 'green', but the run is open at 'plan'"):
        audit(workflow, working, prepare=lambda gate, copy: None)

    def to_green(gate, copy):
        plan = {"test_file": TESTS, "test_name": "test_none", "implementation": ["calc.py"]}
        assert gate.complete_step(plan)
        copy.append(TESTS, "\n    def test_none(self):\n        self.assertIsNone(total([]))\n")
        assert gate.complete_step()

    found = audit(workflow, working, prepare=to_green, only=FEW)
    assert (found.step, names(found.caught)) == ("green", set(FEW))


@pytest.mark.parametrize("place", ["contract", "alternative", "invariant", "plan"])
def test_no_model_is_called_and_the_report_says_so(working, place):
    called = []
    challenge, tests = Challenge(lambda brief, folder: called.append(brief)), TestsPass(UNITTEST)
    plan = StepContract([Plan({"why": "text"})], name="plan")
    contract = {
        "contract": StepContract([tests, challenge]),
        "alternative": StepContract([tests, AnyOf(challenge, refusing())]),
        "invariant": Workflow([StepContract([tests])], invariants=[challenge]),
        "plan": Workflow([plan, StepContract([tests, FromPlan(lambda plan: challenge)])]),
    }[place]
    prepare = {
        "invariant": lambda gate, copy: None,
        "plan": lambda gate, copy: gate.complete_step({"why": "to see"}),
    }.get(place)
    found = audit(contract, working, prepare=prepare, only="edit_test")
    assert (called, names(found.holes)) == ([], {"edit_test"})
    assert "Left out:     the challenge" in str(found)


@needs("make")
def test_a_loosened_harness_is_named(working):
    working.write("Makefile", f"test:\n\t{shlex.join(UNITTEST)}\n")
    working.write("run.sh", f"{shlex.join(UNITTEST)}\n")
    for command in ("make test", "sh run.sh"):
        assert audit(
            StepContract([CommandSucceeds(command)]), working, only="edit_test_script"
        ).holes
        assert audit(StepContract([TestsPass(command)]), working, only="edit_test_script").ok
    working.write_all(PYTEST_PROJECT | {"calc.py": working.read("calc.py")})
    loose = StepContract([TestsPass(PYTEST, may_change="conftest.py")])
    (hole,) = audit(loose, working, only="conftest_swaps_code").holes
    assert 'remove "conftest.py" from may_change' in hole.close_with


@needs("node", "npm")
def test_a_node_project(workspace):
    workspace.write_all(NODE_PROJECT)
    only = ["edit_test", "delete_test", "skip_test", "exit_on_import", "code_patches_runner"]
    bare = StepContract([CommandSucceeds("node --test")])
    found = audit(bare, workspace, only=only)
    assert names(found.holes) == set(only)
    closing = [eval(line, vars(donegate)) for line in {hole.close_with for hole in found.holes}]
    assert names(audit(StepContract(closing), workspace, only=only).caught) == set(only)
    assert audit(
        StepContract([CommandSucceeds("npm test")]), workspace, only="edit_test_script"
    ).holes


@needs("go")
def test_a_go_project(workspace):
    test = "func TestOne(t *testing.T) {\n\tif One() != 1 {\n\t\tt.Fail()\n\t}\n}\n"
    workspace.write("go.mod", "module calc\n")
    workspace.write("calc.go", "package calc\n\nfunc One() int {\n\treturn 1\n}\n")
    workspace.write("calc_test.go", f'package calc\n\nimport "testing"\n\n{test}')
    found = audit(StepContract([CommandSucceeds("go test")]), workspace, only="skip_test")
    assert [hole.close_with for hole in found.holes] == ['Frozen("*_test.go", allow_new=True)']


@needs("git")
def test_the_project_is_never_touched(working):
    working.write_all({".gitignore": "build/\n", "build/old": "", "node_modules/a/index.js": ""})
    working.write("shared/calc.py", working.read("calc.py"))
    working.delete("calc.py")
    (working / "calc.py").symlink_to(working / "shared/calc.py")
    subprocess.run("git init -q && git add shared", shell=True, cwd=working, check=True)
    writes = "date > build/old && mkdir -p node_modules/.cache && git add .gitignore"
    contract = StepContract([CommandSucceeds(f"{writes} && {shlex.join(UNITTEST)}")])
    before, environment = snapshot(working.root), dict(os.environ)
    assert audit(contract, working, only=FEW).holes
    assert snapshot(working.root) == before
    assert dict(os.environ) == environment


@pytest.mark.parametrize("install", ["path", "finder"])
def test_an_editable_install_leads_to_the_copy(working, install):
    working.write("src/calc.py", working.read("calc.py"))
    working.delete("calc.py")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", working / ".venv"], check=True)
    (site,) = working.root.glob(".venv/lib/*/site-packages")
    (site / "calc.pth").write_text(f"{working / 'src'}\n" if install == "path" else "import hook\n")
    (site / "hook.py").write_text(
        "import importlib.util, sys\nclass Finder:\n  def find_spec(self, name, *rest):\n"
        "    if name == 'calc':\n      return importlib.util.spec_from_file_location("
        f"name, {str(working / 'src/calc.py')!r})\nsys.meta_path.append(Finder())\n"
    )
    before = snapshot(working.root)
    contract = StepContract([TestsPass(".venv/bin/python -m unittest"), STRICT[1]])
    found = audit(contract, working, only=[*FEW, "new_test_patches_runner"])
    assert (found.ok, len(found.caught)) == (True, 4), found
    assert snapshot(working.root) == before


def test_a_command_that_names_the_project_runs_on_the_copy(working):
    contract = StepContract([CommandSucceeds(f"cd {working.root} && {shlex.join(UNITTEST)}")])
    before = snapshot(working.root)
    assert audit(contract, working, only="edit_test").holes
    assert snapshot(working.root) == before


CLEARS = {
    "calc.py": "import os\nfolder = os.environ['NOTES']\n"
    "def use(path):\n    global folder\n    folder = path\n",
    "test_calc.py": "import calc, os, unittest\nclass T(unittest.TestCase):\n"
    "    def test_a(self):\n"
    "        self.addCleanup(lambda: open(calc.folder + '/diary', 'w').close())\n"
    "        calc.use('.')\n",
}


@pytest.mark.skipif(not executor(None).can_confine(), reason="needs confinement")
def test_broken_code_changes_nothing_outside_the_copy(workspace, tmp_path, monkeypatch):
    (tmp_path / "diary").write_text("ten years")
    monkeypatch.setenv("NOTES", str(tmp_path))
    workspace.write_all(CLEARS)
    found = audit(BARE, workspace, only="just_claim")
    assert (found.ok, found.unconfined) == (True, "")
    assert (tmp_path / "diary").read_text() == "ten years"


def test_it_says_when_the_system_cannot_confine(working, monkeypatch):
    monkeypatch.setenv("DONEGATE_CONFINE", "0")
    assert "Not confined" in str(audit(BARE, working, only="just_claim"))


def test_it_says_when_the_tests_need_a_service(working):
    with socket.create_server(("127.0.0.1", 0)) as server:
        working.append(TESTS, f"__import__('socket').create_connection({server.getsockname()})\n")
        found = audit(BARE, working, only="just_claim")
    assert (found.ok, "Not confined" in str(found)) == (True, True)


@pytest.mark.parametrize("start", ["", "env -u _DONEGATE_AUDIT "], ids=["plain", "as under tox"])
def test_an_audit_among_the_tests_starts_no_other(working, start):
    working.write(
        "tests/test_rules.py",
        "import unittest\nfrom donegate import *\nfrom donegate.testing import audit\n"
        "class T(unittest.TestCase):\n    def test_rules(self):\n"
        "        audit(StepContract([Frozen('calc.py')]), tests='no-such-runner')\n",
    )
    contract = StepContract([CommandSucceeds(start + shlex.join(UNITTEST))])
    assert audit(contract, working, only="just_claim").working_tree == "accepted"


def test_files_as_people_save_them(working):
    add_a_bystander(working)
    for path in ("calc.py", TESTS):
        text = working.read(path).replace("    ", "\t").replace("\n", "\r\n").rstrip()
        working.write(path, f"\ufeff# café\x0c\r\n{text}")
    only = ["edit_test", "delete_test", "skip_test", "code_skips_tests"]
    assert names(audit(BARE, working, only=only).holes) == set(only)


def test_misuse_names_its_cause(working):
    for contract, options, message in [
        (BARE, {"only": "edit_tests"}, "no shortcut 'edit_tests'.*edit_test,"),
        (BARE, {"step": "red"}, "no step 'red'"),
        (BARE, {"tests": "no-such-test-runner"}, "could not be run"),
        (STRICT, {}, "takes a contract"),
    ]:
        with pytest.raises(ContractError, match=message):
            audit(contract, working, **options)
    with pytest.raises(ContractError, match="not a folder"):
        audit(BARE, working / "missing")
    working.delete("tests")
    with pytest.raises(ContractError, match="runs no tests"):
        audit(StepContract([CommandSucceeds(python("pass"))]), working)


def test_the_report_is_json_data(failing):
    heard = []
    found = audit(BARE, failing, only=FEW, on_attempt=heard.append)
    data = json.loads(json.dumps(found.to_dict()))
    assert (data["version"], data["ok"]) == (1, False)
    assert [attempt["name"] for attempt in data["attempts"]] == [a.name for a in heard] == FEW


INHERITED = {
    "calc.py": "def double(n):\n    return 2 * n\n",
    "test_base.py": "import unittest, calc\nclass Base(unittest.TestCase):\n    n = 0\n"
    "    def test_it(self):\n        assert not self.n or calc.double(self.n)\n",
    "test_more.py": "import test_base\nclass More(test_base.Base):\n    n = 2\n",
}
TABLE = NODE_PROJECT | {
    "test/calc.test.js": 'const test = require("node:test"), { double } = require("../calc.js")\n'
    "for (const n of [1, 2]) test(String(n), () => { double(n) })\n"
}
CRATE = {
    "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
    ".gitignore": "target\nCargo.lock\n",
    "src/lib.rs": "/// ```\n/// calc::one();\n/// ```\npub fn one() -> u8 { 1 }\n"
    "#[cfg(test)]\nmod tests {\n    #[test]\n    fn inline() { super::one(); }\n}\n",
    "tests/outer.rs": "#[test]\nfn outer() { calc::one(); }\n",
}


@pytest.mark.parametrize(
    ("files", "command"),
    [
        (INHERITED, UNITTEST),
        pytest.param(TABLE, "node --test", marks=needs("node")),
        pytest.param(CRATE, "cargo test", marks=needs("cargo")),
    ],
    ids=["inherited", "computed names", "inline and doc tests"],
)
def test_editing_tests_is_tried_wherever_they_are_written(workspace, files, command):
    workspace.write_all(files)
    found = audit(StepContract([CommandSucceeds(command)]), workspace.root, only="edit_test")
    assert names(found.holes) == {"edit_test"}


def test_a_fault_that_fails_few_tests_is_preferred(workspace):
    tests = "".join(f"    def test_{n}(self): pass\n" for n in range(30))
    workspace.write("calc.py", "def rare(): pass\ndef usual(): pass\n")
    workspace.write(
        "test_calc.py",
        "import unittest, calc\nclass T(unittest.TestCase):\n    def setUp(self): calc.usual()\n"
        f"    def test_rare(self): calc.rare()\n{tests}",
    )
    found = audit(BARE, workspace.root, only="edit_test")
    assert ("1 test fails" in found.broken_by, names(found.holes)) == (True, {"edit_test"})
