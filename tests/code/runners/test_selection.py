"""Every runner can run just the tests that it is asked for."""

import os
import shlex
import subprocess

import pytest
from support import PYTEST, UNITTEST, link_packages, needs

from donegate import TestCommand
from donegate._exec.attach import attached
from donegate._exec.process import CommandResult

PYTHON = "import unittest\nclass T(unittest.TestCase):\n"
PYTHON += "    def test_a(self): pass\n    def test_ab(self): pass\n"
SCRIPT = 'describe("x (1)", () => { it("a", () => {}); it("ab", () => {}); });'
GO = 'package m\nimport "testing"\nfunc TestA(t *testing.T) { t.Run("x", func(*testing.T) {}) }\n'
GO += "func TestAb(t *testing.T) {}\n"
RUST = "/// ```\n/// ```\npub fn f() {}\n#[test] fn a() {}\n#[test] fn ab() {}\n"
JS = {"test/a.test.js": SCRIPT, "test/b.test.js": "throw 1;", "package.json": "{}"}
JS_ID = "test/a.test.js::x (1) > a"
NODE = JS | {"test/a.test.js": 'const { describe, it } = require("node:test");' + SCRIPT}
CARGO = {"Cargo.toml": '[package]\nname = "m"\nversion = "0.1.0"', "src/lib.rs": RUST}
RUNS = {  # the command, npm's packages, the files, the test asked for, those that come with it
    "pytest": (PYTEST, "", {"test_a.py": PYTHON, "test_b.py": "1 / 0"}, "test_a.py::T::test_a"),
    "unittest": (UNITTEST, "", {"test_a.py": PYTHON, "test_b.py": "1 / 0"}, "test_a.T.test_a"),
    "node": ("node --test", "", NODE, JS_ID, JS_ID + "b"),
    "jest": ("node_modules/.bin/jest", "jest@29.7.0", JS, JS_ID),
    "vitest": ("node_modules/.bin/vitest --globals", "vitest@3.2.7 vite@6.4.6", JS, JS_ID),
    "mocha": ("node_modules/.bin/mocha", "mocha@11.7.2 chai@4.5.0", JS, JS_ID),
    "go": ("go test", "", {"go.mod": "module m", "m_test.go": GO}, "TestA/x", "TestA"),
    "cargo": ("cargo test", "", CARGO, "src/lib.rs::a"),
}


def run(workspace, runner, watch, more=()):
    command, packages, files, *_ = RUNS[runner]
    command, root = command if isinstance(command, str) else shlex.join(command), workspace.root
    workspace.write_all(files := files | dict(more))
    if packages:
        link_packages(workspace, packages)

    def launch(env, _):
        line, env = attached(command, os.environ | env, root, root, None)
        output = subprocess.check_output(line, shell=True, cwd=root, env=env, text=True)
        return CommandResult(0, output, False, 0)

    return TestCommand(command, 60).run(root, root, list(files), watch, launch)[1]


@needs("node", "npm", "go", "cargo")
@pytest.mark.parametrize("runner", RUNS)
def test_only_the_chosen_tests_run(workspace, runner):
    ids = RUNS[runner][3:]
    report = run(workspace, runner, {"only": ids[:1]})
    assert {case.id: case.status for case in report.cases} == dict.fromkeys(ids, "passed")
    assert report.runners == {runner}
    assert not report.unfinished
    assert report.environment
    assert all(map(os.path.exists, report.environment))


@needs("node", "npm", "go")
@pytest.mark.parametrize("runner", [name for name in RUNS if name != "cargo"])
def test_a_file_may_be_chosen(workspace, runner):
    file = next(path for path in RUNS[runner][2] if "test" in path)
    other = 'package m\nimport "testing"\nfunc TestB(t *testing.T) { t.Fail() }'
    report = run(workspace, runner, {"only": [file]}, {"b_test.go": other})
    assert {(case.file, case.status) for case in report.cases} == {(file, "passed")}
    assert len(report.cases) >= 2


@needs("go")
@pytest.mark.parametrize("runner", ["pytest", "unittest", "go"])
def test_the_files_that_tests_read_are_told(workspace, runner):
    go = 'package m\nimport ("os"; "testing")\nfunc TestB(*testing.T) { os.ReadFile("t/a.html") }'
    python = "import pathlib\npathlib.Path('t/a.html').read_text()\nopen('a.html', 'w').close()"
    files = {"b_test.go": go, "test_b.py": python, "t/a.html": "", "t/b.html": ""}
    report = run(workspace, runner, {"reads": ["t/a.html", "t/b.html", "a.html"]}, files)
    assert report.read == {"t/a.html"}
