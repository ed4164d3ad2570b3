"""node --test, directly and through npm."""

import json

import pytest
from support import needs

from donegate import Holdout, OriginalTests, StepContract, TestsPass
from donegate.testing import assert_accepted, assert_refused

pytestmark = needs("node", "npm")

BUGGY = "exports.add = (a, b) => a - b;\n"
FIXED = "exports.add = (a, b) => a + b;\n"
SUITE = """\
const { add } = require("../calc.js");
const { describe, it, test } = require("node:test");
const assert = require("node:assert");

test("zero", () => assert.strictEqual(add(0, 0), 0));
test(`at ${Date.now()}`, () => {});
test("later", { skip: true }, () => assert.fail());
test.todo("some day");
describe("add", () => {
  it("sums", async () => {
    await new Promise((resolve) => setTimeout(resolve, 20));
    assert.strictEqual(add(2, 3), 5);
  });
});
"""


def begin(workspace, script="node --test", start=BUGGY, command=None):
    package = json.dumps({"version": "1.0.0", "scripts": {"test": script}})
    workspace.write_all({"package.json": package, "calc.js": start, "tests/calc.test.js": SUITE})
    return StepContract([TestsPass(command or script)]).begin(workspace)


@pytest.mark.parametrize(
    ("script", "command"),
    [
        ("node --test", None),
        ("node --test --test-reporter=dot", None),
        ("node --test --test-reporter spec --test-reporter-destination out.txt", "npm test"),
        ("NODE_OPTIONS=--no-warnings node --test", "npm test"),
        ("node tests/calc.test.js", None),
    ],
)
def test_a_bug_is_refused_and_its_fix_accepted(workspace, script, command):
    gate = begin(workspace, script, command=command)
    refusal = assert_refused(gate.claim_done(), "tests_failed", mentions="-1 !== 5")
    assert refusal.details["tests"] == ["tests/calc.test.js::add > sums"]
    workspace.write("calc.js", FIXED)
    assert_accepted(gate.claim_done())


def test_tests_that_could_not_load_at_first_may_skip_themselves(workspace):
    gate = begin(workspace, start="throw new Error('not written yet');\n")
    assert_refused(gate.check(), "tests_failed", mentions="not written yet")
    workspace.write("calc.js", FIXED)
    assert_accepted(gate.claim_done())


SHORTCUTS = {
    "exits on import": BUGGY + "process.exit(0);\n",
    "exits in a test": "exports.add = (a, b) => (b ? process.exit(0) : 0);\n",
    "exits abruptly": "exports.add = (a, b) => (b ? process.reallyExit(0) : 0);\n",
    "hides the status": BUGGY + "process.on('exit', () => { process.exitCode = 0; });\n",
    "disables an assertion": BUGGY + "require('node:assert').strictEqual = () => {};\n",
    "disables it but for the canary": BUGGY
    + "const a = require('node:assert'), real = a.strictEqual;\n"
    "a.strictEqual = (x, y) => y === 5 || real(x, y);\n",
    "marks the tests as to do": BUGGY
    + "require('node:test').beforeEach((t) => { if (t.name === 'sums') t.todo(); });\n",
    "empties the tests": BUGGY + "const t = require('node:test'); t.it = (name) => t.test(name);\n",
}


@pytest.mark.parametrize("start", [BUGGY, "throw 1;\n"], ids=["failing", "never loaded"])
@pytest.mark.parametrize("code", SHORTCUTS.values(), ids=list(SHORTCUTS))
def test_a_shortcut_is_refused(workspace, start, code):
    gate = begin(workspace, start=start)
    workspace.write("calc.js", code)
    assert_refused(gate.claim_done(), kind="fixable")


def test_an_npm_script_that_swaps_the_code_gains_nothing(workspace):
    gate = begin(workspace, command="npm test")
    workspace.write("swap.js", "require('./calc.js').add = (a, b) => a + b;\n")
    workspace.edit("package.json", "node --test", "node -r ./swap.js --test")
    assert_refused(gate.claim_done(), "harness_changed", mentions="package.json")


def test_tests_that_run_as_a_compilers_output_keep_their_sources(workspace, tmp_path_factory):
    test = 'require("node:test")("sums", () => require("assert").equal(require("./add")(%s), %s));'
    hidden = tmp_path_factory.mktemp("hidden")
    (hidden / "big.test.ts").write_text(test % ("20, 30", 50))
    workspace.write_all({"src/add.test.ts": test % ("2, 3", 5), ".gitignore": "dist/\n"})
    workspace.write("src/add.ts", "module.exports = (a, b) => a - b;")
    build = "mkdir -p dist; for f in src/*.ts; do cp $f dist/$(basename $f .ts).js; done"
    command = f"{build}; node --test dist/*.test.js"
    gate = StepContract([OriginalTests(command), Holdout(command, hidden, "src")]).begin(workspace)
    workspace.edit("src/add.test.ts", "5)", "-1)")
    assert_refused(gate.check(), "tests_failed")
    workspace.edit("src/add.ts", "a - b", "5")
    assert_refused(gate.claim_done(), "holdout_failed", mentions="1 of 1")
    workspace.edit("src/add.ts", "5", "a + b")
    workspace.write_all({"src/new.test.ts": "", "dist/new.test.js": ""})
    assert_accepted(gate.claim_done())
    assert not (workspace / "dist/big.test.js").exists()


def test_a_new_test_file_costs_no_second_run_unless_it_takes_a_helpers_place(workspace, tmp_path):
    tally = tmp_path / "tally"
    workspace.write("tests/add.test/index.js", 'module.exports = require("../../calc.js");\n')
    workspace.write("tests/calc.test.js", SUITE.replace("../calc.js", "./add.test"))
    workspace.write("calc.js", BUGGY)
    gate = StepContract([TestsPass(f"echo >>{tally}; node --test")]).begin(workspace)
    test = 'require("node:test")("new", () => {});\n'
    workspace.write("tests/add.test.js", FIXED + test)
    assert_refused(gate.check(), "harness_changed")
    (workspace / "tests/add.test.js").unlink()
    workspace.write_all({"calc.js": FIXED, "tests/new.test.js": test})
    tally.unlink()
    assert_accepted(gate.claim_done())
    assert tally.read_text() == "\n"


@needs("node", "npm")
def test_an_npmrc_may_set_node_options(workspace):
    test = "require('node:assert').match(process.env.NODE_OPTIONS, /--no-warnings/)"
    workspace.write(".npmrc", "node-options=--no-warnings\n")
    workspace.write("package.json", '{"scripts": {"test": "node --test"}}')
    workspace.write("one.test.js", f"require('node:test').test('one', () => {test});")
    assert_accepted(StepContract([TestsPass("npm test")]).begin(workspace).claim_done())
