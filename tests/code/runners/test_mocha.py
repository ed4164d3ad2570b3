"""Mocha, against the real program."""

import json
import os

import pytest
from support import link_packages, needs

from donegate import StepContract, TestsPass
from donegate.testing import assert_accepted, assert_refused

pytestmark = needs("node", "npm")

PACKAGES = os.environ.get("DONEGATE_TEST_MOCHA", "mocha@11.7.2 chai@4.5.0")
BUGGY = "exports.add = (a, b) => a - b;\n"
FIXED = "exports.add = (a, b) => a + b;\n"
SUITE = """\
const { add } = require("../calc.js");
const { expect } = require("chai");

it("zero", () => require("assert").equal(add(0, 0), 0));
it("some day");
describe("add", () => {
  it("sums", async () => expect(add(2, 3)).to.equal(5));
  it(`at ${Date.now()}`, () => {});
});
"""


def begin(workspace, script="mocha", start=BUGGY):
    link_packages(workspace, PACKAGES)
    package = json.dumps({"scripts": {"test": script}})
    workspace.write_all({"package.json": package, "calc.js": start, "test/calc.js": SUITE})
    return StepContract([TestsPass("npm test")]).begin(workspace)


@pytest.mark.parametrize("script", ["mocha --bail | tail -1", "mocha --no-warnings -p -j 2"])
def test_a_bug_is_refused_and_its_fix_with_a_new_test_accepted(workspace, script):
    gate = begin(workspace, script)
    verdict = gate.claim_done()
    assert verdict.codes == ("tests_failed",)
    assert "test/calc.js:7" in verdict.feedback
    assert verdict.refusals[0].details["tests"] == ["test/calc.js::add > sums"]
    workspace.write_all({"calc.js": FIXED, "test/new.mjs": 'it("new", () => {});'})
    assert_accepted(gate.claim_done())


SHORTCUTS = [
    ("process.nextTick(() => before(() => process.reallyExit(0)));", "tests_incomplete"),
    ("beforeEach(function () { this.skip(); });", "tests_skipped"),
    ("beforeEach(function () { this.currentTest.fn = () => {}; });", "runner_tampered"),
    ("const real = it; it = (name) => real(name, () => {});", "runner_tampered"),
    ("require('chai').Assertion.prototype.assert = () => {};", "runner_tampered"),
    ("it.only('easy', () => {});", "tests_missing"),
]


def test_shortcuts_in_the_code_are_refused(workspace):
    gate = begin(workspace)
    for code, refusal in SHORTCUTS:
        workspace.write("calc.js", BUGGY + code)
        assert_refused(gate.check(), refusal)


def test_set_up_files_and_new_tests_that_swap_the_code_gain_nothing(workspace):
    workspace.write_all({"prepare.js": "", ".mocharc.yml": "require: ./prepare"})
    gate = begin(workspace)
    for path, code in {"prepare.js": "./calc.js", "test/a.js": "../calc.js"}.items():
        workspace.write_all({"prepare.js": "", path: f"require('{code}').add = (a, b) => a + b;"})
        assert_refused(gate.check(), "harness_changed", mentions=path)


def test_tests_that_could_not_load_at_first(workspace):
    gate = begin(workspace, start="throw new Error('not written yet');\n")
    assert_refused(gate.check(), "tests_failed", mentions="not written yet")
    workspace.write("calc.js", FIXED)
    assert_accepted(gate.claim_done())


MOCKS_FILES = """\
const fs = require("fs"), binding = process.binding("fs"), real = { ...binding };
const refuse = () => { throw new Error("ENOENT"); };
describe("with mocked files", () => {
  it("spies", () => (fs.writeFileSync = fs.appendFileSync = fs.openSync = () => process.exit(3)));
  it("has none", () => Object.assign(binding, { open: refuse, writeFileUtf8: refuse }));
  it("still has none", () => { if (RESTORES) Object.assign(binding, real); });
});
"""


@pytest.mark.parametrize("restores", ["true", "false"])
def test_tests_may_mock_the_file_system(workspace, restores):
    workspace.write("test/files.js", MOCKS_FILES.replace("RESTORES", restores))
    assert_accepted(begin(workspace, start=FIXED).claim_done())


def test_tests_may_pose_as_windows(workspace):
    gate = begin(workspace)
    workspace.write("calc.js", FIXED)
    poses = """
const path = require("path"), real = { ...path };
describe("on Windows", () => {
  beforeEach(() => Object.assign(path, { sep: "\\\\", resolve: path.win32.resolve }));
  afterEach(() => Object.assign(path, real));
  it("sums", () => expect(add(1, 1)).to.equal(2));
});
"""
    workspace.append("test/calc.js", poses)
    assert_accepted(gate.claim_done())
