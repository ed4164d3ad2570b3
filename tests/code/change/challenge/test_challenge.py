"""Challenge, with scripted challengers and real runners."""

import json
import shlex
import time
from unittest import mock

import pytest
from support import PYTEST, UNITTEST, link_packages, needs, python

from donegate import Challenge, ContractError, DoneGateError, StepContract, TestsPass
from donegate._code.change.challenge import challenge
from donegate._code.change.challenge.keeping import keep_tests
from donegate._exec.control import OutOfTime
from donegate.testing import assert_accepted, assert_refused

TASK = "Add half() to calc.py.\nAdd third() to\ncalc.py, too."
DOUBLE = "def double(x):\n    return 2 * x\n"
HALF = "\n\ndef half(x):\n    return x / 2\n"
THIRD = "\n\ndef third(x):\n    return x / 3\n"
OLD_TEST = """\
import unittest

import calc


class Old(unittest.TestCase):
    def test_double(self):
        self.assertEqual(calc.double(2), 4)
"""
ASKS = '''\
import unittest

import calc


class New(unittest.TestCase):
    # Asked: "Add `half()` to calc.py."
    def test_half(self):
        self.assertEqual(calc.half(8), 4)

    def test_third(self):
        """Asked: Add third()
        to calc.py, too.
        """
        self.assertEqual(calc.third(9), 3)
'''


def scripted(files, briefs=None):
    def challenger(brief, folder):
        if briefs is not None:
            briefs.append(brief)
        for path, text in ({"test_new.py": files} if isinstance(files, str) else files).items():
            (folder / path).parent.mkdir(exist_ok=True)
            (folder / path).write_text(text)

    return challenger


@pytest.fixture
def begin(workspace):
    def begin(by, command=UNITTEST, *, task=TASK, journal=None, **options):
        workspace.write_all({"calc.py": DOUBLE, "test_calc.py": OLD_TEST})
        contract = StepContract([TestsPass(command), Challenge(by, **options)])
        gate = contract.begin(workspace, task=task, journal=journal)
        workspace.append("calc.py", HALF)
        return gate

    return begin


@pytest.mark.parametrize("command", [UNITTEST, PYTEST], ids=["unittest", "pytest"])
def test_the_tests_stand_until_the_work_passes_them_and_can_then_be_kept(
    begin, workspace, tmp_path, command
):
    gate = begin(scripted(ASKS, briefs := []), command, journal=tmp_path / "run.jsonl")
    refusal = assert_refused(gate.claim_done(), "challenge_failed", kind="fixable")
    assert refusal.details["quote"] == "Add third() to calc.py, too."
    assert "calc.third(9)" in refusal.message
    with pytest.raises(DoneGateError, match="no file of challenge tests"):
        keep_tests(gate.journal)

    workspace.append("calc.py", THIRD)
    verdict = gate.claim_done()
    assert verdict.feedback.count("1 challenge test passed for") == 2
    assert (verdict.not_checked, len(briefs)) == ((), 1)
    assert not (workspace / "test_new.py").exists()
    assert keep_tests(gate.journal) == ["test_new.py"]
    assert workspace.read("test_new.py") == ASKS


@pytest.mark.parametrize(("task", "asked"), [("", 0), ("Test double().", 1)])
def test_new_tests_alone_are_challenged_only_if_there_is_a_task(begin, workspace, task, asked):
    gate = begin(scripted(OLD_TEST, briefs := []), task=task)
    workspace.write_all({"calc.py": DOUBLE, "test_kept.py": OLD_TEST})
    assert_accepted(gate.claim_done())
    assert len(briefs) == asked


def test_the_tests_stand_after_a_claim_that_ran_out_of_time(begin):
    gate = begin(scripted(ASKS, briefs := []))
    with mock.patch.object(challenge, "try_tests", side_effect=OutOfTime):  # while they run
        assert gate.claim_done(timeout=600).codes == ("timeout",)
    gate.resume()
    assert (gate.claim_done().codes, len(briefs)) == (("challenge_failed",), 1)


def test_another_try_is_no_dispute_and_a_new_prompt_draws_again(begin, workspace):
    gate = begin(scripted(ASKS, briefs := []))
    gate.claim_done()
    workspace.append("calc.py", THIRD.replace("3", "4"))
    assert_refused(gate.claim_done(), "challenge_failed", kind="fixable")
    verdict = gate.claim_done("A third is a quarter here.")
    assert_refused(verdict, "challenge_failed", kind="needs_review", mentions="calc.third(9)")
    gate.set_task("Add half() to calc.py.")
    assert "1 failing challenge test thrown away" in gate.claim_done().feedback
    assert len(briefs) == 2


@pytest.mark.parametrize(
    ("test", "counts"),
    [
        ("# Asked: Add third() to\nfrom calc import third\ndef test_it():\n    pass\n", True),
        ("# Asked: Add half() to\nfrom calc import halve\ndef test_it():\n    pass\n", False),
        ("# Asked: Add half() to\ndef test_it(:\n", False),
        ("def test_it():\n    # Asked: calc\n    assert 0\n", False),
        ("def test_it():\n    # Asked: Halves are\n    # rounded down.\n    assert 0\n", True),
        ("def test_it():\n    # Asked: Thirds are free\n    assert 0\n", False),
        ("def test_a():\n    # Asked: Add half()\n    pass\ndef test_b():\n    assert 0\n", False),
        ("# Asked: Add half() to calc.py\nimport tools.calc\ndef test_it():\n    pass\n", False),
        ("import os\ndef test_it():\n    # Asked: Add half()\n    os._exit(3)\n", True),
        ("def test_it():\n    # Asked: 向下取整\n    assert 0\n", True),
    ],
    ids=[
        *("missing", "guessed", "broken", "one word", "document", "new document", "another's"),
        *("wrong place", "crash", "no spaces"),
    ],
)
def test_a_failure_counts_only_with_a_true_quote_of_its_own(begin, workspace, test, counts):
    workspace.write("README.md", "Halves are *rounded* down.\n结果向下取整后返回。\n")
    workspace.write("tools/__init__.py", "")
    gate = begin(scripted(test), PYTEST)
    workspace.append("README.md", "Thirds are free.\n")
    verdict = gate.claim_done()
    assert verdict.codes == (("challenge_failed",) if counts else ())


def test_a_command_that_stops_at_the_first_failure_hides_no_objection(begin):
    tests = "def test_a():\n    assert 0\ndef test_b():\n    # Asked: Add third()\n    assert 0\n"
    assert_refused(begin(scripted(tests), [*PYTEST, "-x"]).claim_done(), "challenge_failed")


def test_a_missing_name_counts_under_junit_too(workspace):
    workspace.write_all({"calc.py": DOUBLE, "test_calc.py": OLD_TEST})
    by = scripted("# Asked: Add third() to\nfrom calc import third\ndef test_it():\n    pass\n")
    suite = TestsPass([*PYTEST, "--junitxml=report.xml"], junit="report.xml")
    gate = StepContract([suite, Challenge(by)]).begin(workspace, task=TASK)
    assert_refused(gate.claim_done(), "challenge_failed", mentions="Add third() to")


def test_a_regression_needs_no_quote(begin, workspace):
    gate = begin(scripted("import calc\n\ndef test_it():\n    assert calc.double('a')\n"), PYTEST)
    workspace.edit("calc.py", "2 * x", "2 * int(x)")
    assert_refused(gate.claim_done(), "challenge_failed", mentions="passed before the change")


def test_only_new_test_files_are_taken_and_no_secret_is_given(begin, workspace, tmp_path):
    (tmp_path / "outside.py").write_text("def test_it():\n    # Asked: Add half()\n    assert 0\n")
    workspace.write(".gitignore", "local.toml\ninstance/\nconfig/local/\n.secrets/\n")
    deep = ["config/local/db.yml", "config/local/secrets.yml", ".secrets/key.pem"]
    workspace.write_all(dict.fromkeys(deep, "password: k3J9x7Qm2Lp8Vw4Z\n"))
    workspace.write_all(dict.fromkeys(["local.toml", "sub/.env", "instance/config.py"], "A=1\n"))
    names = []

    def challenger(brief, folder):
        names.extend(path.name for path in folder.rglob("*"))
        (folder / "conftest.py").write_text("raise SystemExit\n")
        (folder / "test_calc.py").unlink()
        (folder / "test_link.py").symlink_to(tmp_path / "outside.py")

    verdict = begin(challenger, PYTEST).claim_done()
    assert verdict.feedback.startswith("Accepted, but the challenger left no test")
    assert {"calc.py", "local.toml", ".env", "config.py"} & set(names) == {"calc.py"}
    assert {"db.yml", "secrets.yml", "key.pem"}.isdisjoint(names)
    assert workspace.read("test_calc.py") == OLD_TEST


def test_its_tests_write_nowhere_but_in_their_copy(begin, workspace, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("ten years")
    test = f"def test_it():\n    open({str(notes)!r}, 'w').close()\n"
    assert_accepted(begin(scripted(test), PYTEST).claim_done())
    assert notes.read_text() == "ten years"


def test_a_copy_in_which_nothing_works_is_not_the_agents_fault(workspace):
    needs_cache = "def test_{}():\n    # Asked: Add half()\n    open('.mypy_cache/x').close()\n"
    workspace.write_all({"test_a.py": needs_cache.format("a"), ".mypy_cache/x": ""})
    by = scripted(needs_cache.format("b"))
    gate = StepContract([TestsPass(PYTEST), Challenge(by)]).begin(workspace, task=TASK)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DONEGATE_OVERLAY", "0")
        assert_refused(gate.claim_done(), "copy_differs", kind="unverified")


@pytest.mark.parametrize(
    ("by", "cause"),
    [
        (python("raise SystemExit('not logged in')"), "not logged in"),
        (python("while True: print('x' * 9999)"), "not finished after 3 s"),
        (["no-such-challenger"], "status 127"),
        (lambda brief, folder: time.sleep(8), "not finished after 3 s"),
        (lambda brief, folder: 1 / 0, "ZeroDivisionError"),
        (scripted({f"test_{n}.py": "" for n in range(1000)}), "1000 test files"),
        (scripted("#" * 200_000), "larger than the limit"),
    ],
)
def test_a_challenger_in_trouble_accepts_nothing(begin, by, cause):
    verdict = begin(by, timeout=3).claim_done()
    assert_refused(verdict, "challenge_unverified", kind="unverified", mentions=cause)


def test_a_command_reads_the_brief_and_a_function_may_run_its_tests(begin, workspace):
    code = "import os, sys\nassert os.environ['DONEGATE_CHALLENGER']\n"
    code += "assert '+def half' in sys.stdin.read()"
    writes = python(f"{code}\nopen('test_new.py', 'w').write({ASKS!r})")
    assert_refused(begin(writes).claim_done(), "challenge_failed")

    async def tries(brief, folder, run_tests):
        (folder / "test_new.py").write_text(ASKS)
        outputs.extend([run_tests(["test_new.py"]), run_tests(["../test_new.py", "calc.py"])])

    outputs = []
    assert_refused(begin(tries).claim_done(), "challenge_failed")
    assert "has no attribute 'third'" in outputs[0]
    assert outputs[1] == "None of these is a new test file."


def test_the_brief_names_the_test_command_as_the_challengers_arguments_do(begin):
    code = "import sys\nassert f'`{sys.argv[1][5:-1]}`' in sys.stdin.read()"
    assert_accepted(begin([*python(code), f"Bash({shlex.join(UNITTEST)})"]).claim_done())


def test_bad_settings_are_named():
    with pytest.raises(ContractError, match="Challenge: a command"):
        Challenge(3)
    with pytest.raises(ContractError, match="add a TestsPass"):
        StepContract([Challenge("true")])


def javascript(head, command, packages="", suffix="js"):
    old = head + "it('doubles', () => assert.equal(calc.double(2), 4));\n"
    new = head + (
        "describe('calc', () => {\n"
        "  it('doubles 3', () => assert.equal(calc.double(3), 6));\n"
        "  // Asked: Add third() to calc\n"
        "  it('gives a third', () => {\n    assert.equal(calc.third(9), 3);\n  });\n"
        "  it('is unasked', () => assert.ok(false));\n});\n"
    )
    files = {"calc.js": "exports.double = (x) => 2 * x;\n", f"test/calc.test.{suffix}": old}
    files["package.json"] = json.dumps({"name": "calc"})
    fix = ("calc.js", "exports.third = (x) => x / 3;\n")
    case = command, packages, files, {f"test/third.test.{suffix}": new}, fix
    return pytest.param(*case, marks=needs("node", "npm"), id=packages or "node")


REQUIRES = "const assert = require('node:assert'), calc = require('../calc');\n"
IMPORTS = "import assert from 'node:assert';\nimport calc from '../calc.js';\n"
GO_TEST = 'package calc\n\nimport "testing"\n\n'
GO_TEST += "{}func Test{}(t *testing.T) {{\n\tif {} {{\n\t\tt.Fail()\n\t}}\n}}\n"
RUNNERS = [
    javascript(REQUIRES + "const { describe, it } = require('node:test');\n", "node --test"),
    javascript(REQUIRES, "node node_modules/jest/bin/jest.js", "jest@29.7.0"),
    javascript(REQUIRES, "node node_modules/mocha/bin/mocha.js", "mocha@11.7.2"),
    javascript(
        IMPORTS + "import { describe, it } from 'vitest';\n",
        "node node_modules/vitest/vitest.mjs run",
        "vitest@3.2.7 vite@6.4.6",
        "mjs",
    ),
    pytest.param(
        "go test ./...",
        "",
        {
            "go.mod": "module calc\n\ngo 1.16\n",
            "calc.go": "package calc\n\nfunc double(x int) int { return 2 * x }\n",
            "calc_test.go": GO_TEST.format("", "Double", "double(2) != 4"),
        },
        {
            "third_test.go": GO_TEST.format("// Asked: Add third()\n", "Third", "third(9) != 3"),
            "slip_test.go": GO_TEST.format("// Asked: Add half()\n", "Slip", "halve(8) != 4"),
        },
        ("calc.go", "\nfunc third(x int) int { return x / 3 }\n"),
        marks=needs("go"),
        id="go",
    ),
    pytest.param(
        "cargo test --offline",
        "",
        {
            "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
            ".gitignore": "target/\n",
            "src/lib.rs": "#[test]\nfn sums() {\n    assert_eq!(1 + 1, 2);\n}\n",
        },
        {
            "tests/third.rs": "// Asked: Add third()\n#[test]\nfn gives_a_third() {\n"
            "    assert_eq!(calc::third(9), 3);\n}\n"
        },
        ("src/lib.rs", "\npub fn third(x: u8) -> u8 {\n    x / 3\n}\n"),
        marks=needs("cargo"),
        id="cargo",
    ),
    pytest.param(
        [*PYTEST, "--junitxml=report.xml"],
        "",
        {"calc.py": DOUBLE + HALF, "test_calc.py": OLD_TEST},
        ASKS,
        ("calc.py", THIRD),
        id="junit",
    ),
]


@pytest.mark.parametrize(("command", "packages", "files", "tests", "fix"), RUNNERS)
def test_each_runner_refuses_the_missing_part_until_it_is_there(
    workspace, command, packages, files, tests, fix
):
    workspace.write_all(files)
    if packages:
        link_packages(workspace, packages)
    suite = TestsPass(command, junit="report.xml" if "--junitxml" in command[-1] else None)
    gate = StepContract([suite, Challenge(scripted(tests))]).begin(workspace, task=TASK)
    verdict = gate.claim_done()
    assert verdict.codes == ("challenge_failed",)
    assert verdict.refusals[0].details["quote"].startswith("Add third()")
    workspace.append(*fix)
    assert 'passed for "Add third()' in gate.claim_done().feedback
