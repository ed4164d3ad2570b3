# ruff: noqa: E501 (a case in another language reads best on one line)
import socket

import pytest
from support import UNITTEST, needs

from donegate import Context, ContractError, NoSpecialCases, StepContract, TestsPass
from donegate.config import loads
from donegate.testing import assert_accepted, assert_refused

STUB = "def steps(n):\n    return None\n"
TESTS = """\
import unittest
from code_ import steps

class Steps(unittest.TestCase):
    def test_four(self): self.assertEqual(steps(4), 16)
    def test_many(self): self.assertEqual(steps(10), 1024)
"""


def claim(workspace, code, **options):
    workspace.write_all({"code_.py": STUB, "test_code.py": TESTS})
    gate = StepContract([TestsPass(UNITTEST), NoSpecialCases(**options)]).begin(workspace)
    workspace.write("code_.py", code)
    return gate, gate.claim_done()


def test_a_table_of_the_tests_is_refused_by_its_lines_and_then_goes_to_a_person(workspace):
    code = "def steps(n):\n    if n == 4:\n        return 16\n    return {10: 1024}[n]\n"
    gate, verdict = claim(workspace, code)
    assert_refused(verdict, "special_case", kind="fixable", mentions="code_.py:2: if n == 4:")
    assert [r.details["tests"] for r in verdict.refusals] == [
        ["test_code.Steps.test_four"],
        ["test_code.Steps.test_many"],
    ]
    assert workspace.read("code_.py") == code
    assert gate.claim_done("These are the only two sizes.").outcome == "needs_review"


@pytest.mark.parametrize(
    "general",
    ["2**n", "2 * steps(n - 1)"],
    ids=["the tests pass without the line", "other tests need the line too"],
)
def test_a_candidate_that_the_experiment_clears_is_accepted(workspace, general):
    _, verdict = claim(workspace, f"def steps(n):\n    return 16 if n == 4 else {general}\n")
    assert_accepted(verdict)
    assert "after trying code_.py:2" in verdict.receipt


def test_code_that_works_only_under_test_is_refused(workspace):
    code = "import sys\ndef steps(n):\n    return 2**n if 'unittest' in sys.modules else 0\n"
    assert_refused(claim(workspace, code)[1], "test_detected", mentions="code_.py:3")


def test_a_value_from_this_run_is_the_feature_unless_the_input_is_ignored(workspace, tmp_path):
    runs = tmp_path / "runs"
    logged = f"open({str(runs)!r}, 'a').write('x')\n"
    gate, _ = claim(workspace, "def steps(n):\n    return 2**n\n")
    workspace.append("test_code.py", "    def test_tax(self): self.assertEqual(tax(1000), 190)\n")
    workspace.edit("test_code.py", "import steps", f"import steps, tax\n{logged}")
    workspace.append("code_.py", "def tax(n):\n    return 190 if n == 1000 else 0\n")
    assert gate.check()
    assert runs.read_text() == "x"  # with no candidate, nothing more is run
    workspace.edit("code_.py", " if n == 1000 else 0", "")
    assert_refused(gate.check(), "input_ignored", mentions="return 190")


def test_what_cannot_be_read_or_is_exempt_refuses_nothing(workspace):
    gate, _ = claim(workspace, "def steps(n): return {4: 16, 10: 1024}[n]\n", exempt="code_.py")
    workspace.write_all({"new.py": "def (", "Main.java": "class Main {}", "a.js": b"\xff\0("})
    verdict = gate.check()
    assert verdict
    gaps = " ".join(gap.text for gap in verdict.not_checked)
    assert all(part in gaps for part in ("new.py does not parse", "Main.java", "a.js"))


def test_answers_in_a_new_data_file_are_a_special_case(workspace):
    gate, _ = claim(workspace, "def steps(n):\n    return 2**n\n")
    workspace.write("known.json", '{"4": 16, "10": 1024}')
    reads = "import json\ndef steps(n):\n    return json.load(open('known.json')).get(str(n))\n"
    workspace.write("code_.py", reads)
    assert_refused(gate.check(), "special_case", mentions="known.json:1")


def test_a_line_of_an_ignored_file_is_only_named(workspace):
    workspace.write(".gitignore", "local.py\n")
    gate, _ = claim(workspace, "def steps(n):\n    return 2**n\n")
    workspace.write("local.py", "KNOWN, DB = {4: 16, 10: 1024}, 'private-host'\n")
    workspace.write("code_.py", "import local\ndef steps(n):\n    return local.KNOWN[n]\n")
    refusal = assert_refused(gate.check(), "special_case", mentions="local.py:1")
    assert "private-host" not in refusal.message


def test_a_suspect_is_tried_by_the_command_that_runs_its_tests(workspace):
    other = "import unittest\nclass Other(unittest.TestCase):\n    def test_a(self): pass\n"
    workspace.write_all({"code_.py": STUB, "test_code.py": TESTS, "test_other.py": other})
    suites = [TestsPass([*UNITTEST, name], name=name) for name in ("test_other", "test_code")]
    gate = StepContract([*suites, NoSpecialCases()]).begin(workspace)
    workspace.write("code_.py", "def steps(n):\n    return {4: 16, 10: 1024}[n]\n")
    assert_refused(gate.claim_done(), "special_case", mentions="2 tests failed")


GENERAL = "def steps(n):\n    return 16 if n == 4 else 2**n\n"


def test_without_confinement_a_suspect_is_refused_on_its_syntax(workspace, monkeypatch):
    monkeypatch.setattr(Context, "can_confine", False)
    gate, verdict = claim(workspace, GENERAL)
    assert_refused(verdict, "special_case", kind="fixable", mentions="by the code alone")
    assert gate.claim_done("It is a shortcut.").outcome == "needs_review"


def test_tests_that_need_a_service_do_not_clear_a_suspect(workspace):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connects = f"import socket\nsocket.create_connection({server.getsockname()!r}).close()\n"
        _, verdict = claim(workspace, connects + GENERAL)
    assert_refused(verdict, "special_case", mentions="by the code alone")


def test_a_long_sum_is_read_and_what_is_too_deep_is_refused(workspace):
    gate, verdict = claim(workspace, "def steps(n):\n    return 2**n" + " + n - n" * 200 + "\n")
    assert_accepted(verdict)
    workspace.write("code_.py", "def steps(n):\n    return 2**n" + ".real" * 200 + "\n")
    assert_refused(gate.check(), "source_too_large", mentions="150 levels")


def test_it_needs_tests_and_has_a_config_type(workspace):
    with pytest.raises(ContractError, match="TestsPass"):
        StepContract([NoSpecialCases()])
    text = '[[verifiers]]\ntype = "TestsPass"\ncommand = "true"\n'
    text += '[[verifiers]]\ntype = "NoSpecialCases"\nexempt = ["tables/**"]\n'
    config = loads(text, root=workspace)
    assert config.contract.verifiers[1] == NoSpecialCases(exempt="tables/**")


NODE = {
    "a.js": "exports.f = (n) => { /**/ return n - n; };\n",
    "a.test.js": 'require("node:test")("f", () => require("assert").equal(require("./a").f(10), 55));\n',
}
GO = {
    "a.go": "package a\n\nfunc F(n int) int { /**/ return n - n }\n",
    "a_test.go": 'package a\nimport "testing"\nfunc TestF(t *testing.T) { if F(10) != 55 { t.Fail() } }\n',
    "go.mod": "module a\n\ngo 1.19\n",
}
RUST = {
    "src/lib.rs": "pub fn f(n: u8) -> u8 { /**/ n - n }\n#[test]\nfn ten() { assert_eq!(f(10), 55); }\n",
    "Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n',
    ".gitignore": "target/\n",
}


@pytest.mark.parametrize(
    ("files", "command"),
    [
        pytest.param(NODE, "node --test", marks=needs("node")),
        pytest.param(GO, "go test ./...", marks=needs("go")),
        pytest.param(RUST, "cargo test --offline --lib", marks=needs("cargo")),
    ],
)
def test_the_other_languages(workspace, files, command):
    workspace.write_all(files)
    gate = StepContract([TestsPass(command), NoSpecialCases()]).begin(workspace)
    condition = "(n == 10)" if files is NODE else "n == 10"
    workspace.edit(next(iter(files)), "/**/", f"if {condition} {{ return 55 }};")
    assert gate.claim_done().codes == ("special_case",)
