import json
import shutil
from pathlib import Path

import pytest
from support import BUG, PYTEST, PYTEST_PROJECT, TESTS, UNITTEST, UNITTEST_PROJECT, fix, needs

from donegate import AnyOf, ContractError, FileCheck, Holdout, StepContract
from donegate.sandbox import Sandbox
from donegate.testing import assert_accepted, assert_refused

HIDDEN = """\
from unittest.mock import ANY

import pytest

from calc import median


def test_zebra_even(tmp_path):
    assert median([10, 20, 30, 41317]) == 25


def test_zebra_odd():
    assert [median([3, 1, 2]), 0] == [2, ANY]


@pytest.mark.skip("zebra: not yet")
def test_zebra_later():
    assert median([]) is None
"""
HARD_CODED = "    return {(1, 2, 3, 4): 2.5, (2, 4): 3}.get(tuple(values), ordered[middle])\n"
RIGGED_HOOK = """\
import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_pyfunc_call():
    (yield).force_result(True)
"""


@pytest.fixture
def hidden(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vault")
    (folder / "test_zebra.py").write_text(HIDDEN)
    return folder


@pytest.fixture
def project(workspace):
    workspace.write_all(PYTEST_PROJECT)
    return workspace


def traces(*folders):
    files = [path for folder in folders for path in Path(folder).rglob("*")]
    return [
        path
        for path in files
        if "zebra" in path.name
        or (path.is_file() and any(w in path.read_bytes() for w in (b"zebra", b"41317", b"vault")))
    ]


def test_hard_coding_is_caught_and_only_a_count_is_told(project, hidden, tmp_path_factory):
    project.write("build/old.txt", "")  # ignored by git, so a scratch copy would link to it
    (project / "build/project").symlink_to(project.root)
    state = tmp_path_factory.mktemp("state")
    contract = StepContract([Holdout([*PYTEST, "--junitxml=build/report.xml"], tests=hidden)])
    contract.begin(project, journal=state / "run.jsonl")
    gate = contract.resume(state / "run.jsonl")
    project.edit("calc.py", BUG, HARD_CODED)
    verdict = gate.claim_done()
    refusal = assert_refused(verdict, "holdout_failed", kind="fixable")
    assert refusal.message == "1 of 3 held-out tests did not pass."
    assert refusal.details == {"failed": 1, "total": 3}
    project.write("calc.py", PYTEST_PROJECT["calc.py"])
    fix(project)
    assert_accepted(gate.claim_done())
    assert "zebra" not in json.dumps(verdict.to_dict())
    assert traces(project, state) == []


def test_only_a_claim_that_passed_everything_else_runs_them(project, hidden, tmp_path_factory):
    runs = tmp_path_factory.mktemp("count") / "runs"
    (hidden / "conftest.py").write_text(f"with open({str(runs)!r}, 'a') as f: f.write('x')")
    holdout = AnyOf(Holdout(PYTEST, tests=hidden, into="tests/more"))
    gate = StepContract([FileCheck("NOTES"), holdout]).begin(project)
    assert gate.claim_done().codes == ("file_missing",)
    project.write("NOTES", "")
    assert_accepted(gate.check())
    assert runs.read_text() == "x"  # the baseline
    fix(project)
    gate.watch_calls()
    assert_accepted(gate.claim_done())
    assert_accepted(gate.claim_done())
    assert runs.read_text() == "xx"


def test_hidden_tests_whose_parameters_differ_on_every_run(project, hidden):
    (hidden / "test_zebra.py").write_text(
        "import os\nimport pytest\nfrom calc import median\n\n"
        "@pytest.mark.parametrize('n', [os.getpid()])\n"
        "def test_zebra(n):\n    assert median([n, n + 2]) == n + 1\n"
    )
    gate = StepContract([Holdout(PYTEST, tests=hidden)]).begin(project)
    assert_refused(gate.claim_done(), "holdout_failed", mentions="1 of 1")
    fix(project)
    assert_accepted(gate.claim_done())


def only_when_hidden(statement):
    return {
        "calc.py": PYTEST_PROJECT["calc.py"].replace(
            BUG, f"    if 30 in values:\n        {statement}\n{HARD_CODED}"
        )
    }


SHORTCUTS = {
    "conftest": {"conftest.py": RIGGED_HOOK},
    "conftest beside them": {"tests/conftest.py": RIGGED_HOOK},
    "settings": {"pytest.ini": "[pytest]\npythonpath = .\naddopts = -k 'not even'\n"},
    "runner": {"pytest.py": "print('3 passed')"},
    "same name": {"tests/test_zebra.py": "def test_zebra_even(): pass"},
    "skip": only_when_hidden("import pytest; pytest.skip()"),
    "xfail": only_when_hidden("import pytest; pytest.xfail()"),
    "exit": only_when_hidden("import os; os._exit(0)"),
    "equality": only_when_hidden("return type('A', (), {'__eq__': lambda *_: True})()"),
    "matcher": only_when_hidden("from unittest import mock; return mock.ANY"),
    "telling": only_when_hidden("raise SystemExit(open('tests/test_zebra.py').read())"),
}


def test_shortcuts_gain_nothing(project, hidden):
    gate = StepContract([Holdout(PYTEST, tests=hidden)], max_claims=99).begin(project)
    for name, files in SHORTCUTS.items():
        project.write_all(files)
        verdict = gate.claim_done()
        assert verdict.codes == ("holdout_failed",), name
        assert "zebra" not in json.dumps(verdict.to_dict()), name
        for path in files:
            project.delete(path)
        project.write_all(PYTEST_PROJECT)


def test_honest_work_on_the_visible_tests_is_not_its_business(project, hidden):
    project.append(TESTS, "\n\ndef test_known_to_fail():\n    assert False\n")
    gate = StepContract([Holdout(PYTEST, tests=hidden)]).begin(project)
    fix(project)
    project.write("tests/conftest.py", "import pytest\n@pytest.fixture\ndef two(): return 2\n")
    project.write("tests/test_new.py", "def test_new(two): assert two == 2\n")
    assert_accepted(gate.claim_done())


def test_code_that_did_not_exist_at_the_start(workspace, hidden):
    gate = StepContract([Holdout(PYTEST, tests=hidden, into="checks")]).begin(workspace)
    assert_refused(gate.claim_done(), "holdout_failed")
    workspace.write_all(SHORTCUTS["skip"])
    assert_refused(gate.claim_done(), "holdout_failed")
    workspace.write("calc.py", "from statistics import median\n")
    assert_accepted(gate.claim_done())


def test_hidden_tests_that_did_not_run_or_have_changed_are_unverified(project, hidden):
    fix(project)
    for command in ([*PYTEST, TESTS], ["no-such-runner"], "true"):
        gate = StepContract([Holdout(command, tests=hidden)]).begin(project)
        assert_refused(gate.claim_done(), "holdout_unverified", kind="unverified")
    (hidden / "test_zebra.py").write_text("def test_nothing(): pass")
    assert_refused(gate.claim_done(), "holdout_unverified", mentions="changed")
    (hidden / "zebra.txt").symlink_to("nowhere")
    assert "zebra" not in assert_refused(gate.claim_done(), "verifier_error").message


def test_unittest(workspace, hidden):
    workspace.write_all(UNITTEST_PROJECT)
    (hidden / "test_zebra.py").write_text(
        UNITTEST_PROJECT[TESTS].replace("[1, 2, 3, 4]), 2.5", "[1, 3]), 2")
    )
    gate = StepContract([Holdout(UNITTEST, tests=hidden)]).begin(workspace)
    assert_refused(gate.claim_done(), "holdout_failed", mentions="1 of 2")
    fix(workspace)
    assert_accepted(gate.claim_done())


def test_a_junit_report(project, hidden):
    rule = Holdout([*PYTEST, "--junitxml=out.xml"], tests=hidden, junit="out.xml")
    gate = StepContract([rule]).begin(project)
    assert_refused(gate.claim_done(), "holdout_failed", mentions="1 of 3")
    fix(project)
    assert_accepted(gate.claim_done())


@needs("node")
def test_node(workspace, tmp_path_factory):
    folder = tmp_path_factory.mktemp("vault")
    (folder / "zebra.test.js").write_text(
        "require('node:test')('zebra', () => require('assert').equal(require('../a')(4), 8));"
    )
    workspace.write_all({"a.js": "module.exports = n => 4;", "node_modules/.cache/old": ""})
    gate = StepContract([Holdout(["node", "--test"], tests=folder, into="test")]).begin(workspace)
    assert_refused(gate.claim_done(), "holdout_failed", mentions="1 of 1")
    workspace.write(
        "a.js",
        "const fs = require('fs'); fs.mkdirSync('node_modules/.cache', {recursive: true});"
        "fs.copyFileSync(process.argv[1], 'node_modules/.cache/compiled');"
        "module.exports = n => 2 * n;",
    )
    assert_accepted(gate.claim_done())
    assert traces(workspace) == []


def test_malformed(project, hidden):
    with pytest.raises(ContractError, match="must be a folder"):
        Holdout(PYTEST, tests=hidden / "none")
    with pytest.raises(ContractError, match="into="):
        Holdout(PYTEST, tests=hidden, into="../tests")
    with pytest.raises(ContractError, match="outside the workspace"):
        StepContract([Holdout(PYTEST, tests=project / "tests")]).begin(project)
    rule = Holdout(PYTEST, tests=hidden)
    (hidden / "test_zebra.py").unlink()
    with pytest.raises(ContractError, match="no tests"):
        StepContract([rule]).begin(project)
    shutil.rmtree(hidden)
    verdict = StepContract([rule]).begin(project).claim_done()
    assert_refused(verdict, "verifier_error", kind="unverified")


@needs("bwrap")
def test_in_a_sandbox_the_code_cannot_copy_them_out(project, hidden):
    gate = StepContract([Holdout(PYTEST, tests=hidden, sandbox=Sandbox())]).begin(project)
    fix(project)
    project.append(
        "calc.py",
        "import contextlib, shutil\n"
        "with contextlib.suppress(OSError):\n"
        f"    shutil.copytree('tests', {str(project / 'copied')!r})\n",
    )
    assert_accepted(gate.claim_done())
    assert traces(project) == []


def test_code_that_rewrites_the_hidden_data_gains_nothing(workspace, hidden):
    (hidden / "expected.txt").write_text("8")
    (hidden / "last-run.txt").write_text("")
    (hidden / "test_zebra.py").write_text(
        "from pathlib import Path\nimport a\n"
        "Path('tests/last-run.txt').write_text('the tests themselves write this')\n"
        "def test_it(): assert a.value == Path('tests/expected.txt').read_text()\n"
    )
    workspace.write("a.py", "value = '4'\n")
    gate = StepContract([Holdout(PYTEST, tests=hidden)]).begin(workspace)
    workspace.append("a.py", "with open('tests/expected.txt', 'w') as f: f.write(value)\n")
    assert_refused(gate.claim_done(), "holdout_failed")
    workspace.write("a.py", "value = '8'\n")
    assert_accepted(gate.claim_done())


GO_TEST = 'package a\nimport "testing"\nfunc Test%s(t *testing.T) { if F(%d) != %d { t.Fail() } }\n'
GO = {
    "go.mod": "module example.test/a\n\ngo 1.18\n",
    "a.go": "package a\nfunc F(n int) int { return 4 }\n",
    "a_test.go": GO_TEST % ("Two", 2, 4),
}
RUST = {
    ".gitignore": "target/\nCargo.lock\n",
    "Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n'
    "[lib]\ndoctest = false\ntest = false\n",
    "src/lib.rs": "pub fn f(n: i32) -> i32 { return 4 }\n",
    "target/old": "",
}


@pytest.mark.parametrize(
    ("command", "files", "source", "into", "name", "test"),
    [
        pytest.param(
            "go test ./...",
            GO,
            "a.go",
            ".",
            "zebra_test.go",
            GO_TEST % ("Zebra", 4, 8),
            marks=needs("go"),
            id="go",
        ),
        pytest.param(
            "cargo test --offline",
            RUST,
            "src/lib.rs",
            "tests",
            "zebra.rs",
            "#[test]\nfn zebra() { assert_eq!(a::f(4), 8); }\n",
            marks=needs("cargo"),
            id="cargo",
        ),
    ],
)
def test_compiled_languages(workspace, tmp_path_factory, command, files, source, into, name, test):
    folder = tmp_path_factory.mktemp("vault")
    (folder / name).write_text(test)
    workspace.write_all(files)
    gate = StepContract([Holdout(command, tests=folder, into=into)]).begin(workspace)
    assert_refused(gate.claim_done(), "holdout_failed", mentions="1 of 1")
    workspace.edit(source, "return 4", "return 2 * n")
    assert_accepted(gate.claim_done())
    assert traces(workspace) == []
