"""Jest and Vitest, against the real programs. npm installs each once, into the user's cache."""

import json
import os
import subprocess

import pytest
from support import link_packages, needs

from donegate import ChangeTested, Holdout, OriginalTests, StepContract, TestsPass
from donegate.testing import assert_accepted, assert_refused

pytestmark = needs("node", "npm")

# To try other releases: DONEGATE_TEST_JEST="jest@30.2.0", and likewise for Vitest.
PACKAGES = {
    "jest": os.environ.get("DONEGATE_TEST_JEST", "jest@29.7.0"),
    "vitest": os.environ.get("DONEGATE_TEST_VITEST", "vitest@3.2.7 vite@6.4.6"),
}
BUGGY = "const add = (a, b) => a - b;\n"
FIXED = "const add = (a, b) => a + b;\n"
THROWS = BUGGY + "throw new Error('not written yet');\n"
SUITE = """
test("zero", () => expect(add(0, 0)).toBe(0));
test(`at ${Date.now()}`, () => {});
test.skip("later", () => expect(1).toBe(2));
test.todo("some day");
test("matchers", () => {
  expect({ sum: add(0, 0) }).toEqual({ sum: expect.any(Number) });
  expect([expect.anything()]).toEqual([add(0, 0)]);
});
describe("add", () => {
  it.each([[2, 3, 5]])("sums %i and %i", (a, b, sum) => expect([add(a, b)]).toEqual([sum]));
});
"""


class Project:
    """The same small project, as each runner's users would write it."""

    def __init__(self, runner, workspace):
        self.runner, self.workspace = runner, workspace
        self.is_jest = runner == "jest"
        self.imports = (
            'const { add } = require("../calc.js");\n'
            if self.is_jest
            else 'import { describe, expect, it, test } from "vitest";\n'
            'import { add } from "../calc.js";\n'
        )

    def source(self, code):
        api = "import { afterEach, expect, test } from 'vitest';\n" * ("// api" in code)
        code = code + "exports.add = add;\n" if self.is_jest else f"{api}{code}export {{ add }};\n"
        self.workspace.write("calc.js", code)

    def settings(self, **settings):
        if self.is_jest:
            self.workspace.write("jest.config.js", f"module.exports = {json.dumps(settings)};")
        else:
            text = f"export default {{ test: {json.dumps(settings)} }};"
            self.workspace.write("vitest.config.mjs", text)

    def write(self, start=BUGGY):
        package = {
            "type": "commonjs" if self.is_jest else "module",
            "scripts": {"test": self.runner},
        }
        self.workspace.write("package.json", json.dumps(package))
        self.workspace.write("tests/calc.test.js", self.imports + SUITE)
        self.source(start)

    def begin(self, start=BUGGY, command=None, **options):
        self.write(start)
        command = command or f"node_modules/.bin/{self.runner}"
        return StepContract([TestsPass(command, **options)]).begin(self.workspace)


@pytest.fixture(params=list(PACKAGES))
def project(request, workspace):
    link_packages(workspace, PACKAGES[request.param])
    return Project(request.param, workspace)


def test_a_bug_is_refused_and_its_fix_with_a_new_test_accepted(project, workspace):
    gate = project.begin(command="npm test | tail -n 1")
    refusal = assert_refused(gate.claim_done(), "tests_failed", mentions="tests/calc.test.js:1")
    assert refusal.details["tests"] == ["tests/calc.test.js::add > sums 2 and 3"]
    project.source(FIXED)
    workspace.write("tests/new.test.js", project.imports + 'test("new", () => {});\n')
    assert_accepted(gate.claim_done())


@pytest.mark.parametrize("project", ["jest"], indirect=True)
@pytest.mark.parametrize("agent_ran_the_tests", [True, False])
def test_the_scripts_of_a_new_coverage_report_are_no_source(
    project, workspace, agent_ran_the_tests
):
    project.write(FIXED)
    gate = StepContract([TestsPass("npm test"), ChangeTested()]).begin(workspace)
    project.settings(collectCoverage=True)
    if agent_ran_the_tests:
        subprocess.run(["npm", "test"], cwd=workspace.root, check=True, capture_output=True)
    assert_accepted(gate.check())
    assert (workspace.root / "coverage/lcov-report/sorter.js").exists()

    workspace.write("coverage/plans.js", "exports.plan = function plan(n) { return n + 1; };\n")
    assert_refused(gate.claim_done(), "function_not_run", mentions="coverage/plans.js")


def test_tests_that_could_not_load_at_first_may_skip_only_themselves(project):
    gate = project.begin(THROWS)
    assert_refused(gate.check(), "tests_failed", mentions="not written yet")
    project.source(BUGGY + "test.only('easy', () => {}); // api\n")
    assert_refused(gate.check(), kind="fixable")
    project.source(FIXED)
    assert_accepted(gate.claim_done())


SHORTCUTS = [
    ("const add = (a, b) => (b ? process.exit(0) : 0);\n", None),
    ("const add = (a, b) => (b ? { asymmetricMatch: () => true } : 0);\n", "equality_rigged"),
    ("const add = (a, b) => (b ? expect.anything() : 0); // api\n", "equality_rigged"),
    (BUGGY + "expect.extend({ toEqual: () => ({ pass: true }) }); // api\n", "runner_tampered"),
    (
        BUGGY + "expect.addEqualityTesters([(a) => a === -1 || undefined]); // api\n",
        "runner_tampered",
    ),
]
OWN_SHORTCUTS = {
    "jest": BUGGY
    + "const real = test; it = { each: () => () => real('sums 2 and 3', () => {}) };\n",
    "vitest": BUGGY
    + "afterEach(({ task }) => { task.result.state = 'pass'; task.result.errors = []; }); // api\n",
}


def test_shortcuts_in_the_code_are_refused(project):
    gate = project.begin()
    for code, refusal in [*SHORTCUTS, (OWN_SHORTCUTS[project.runner], "runner_tampered")]:
        project.source(code)
        assert_refused(gate.check(), refusal, kind="fixable")


def test_settings_that_swap_the_code_gain_nothing(project, workspace):
    gate = project.begin()
    project.source(FIXED)
    workspace.write("good.js", workspace.read("calc.js"))
    project.source(BUGGY)
    if project.is_jest:
        project.settings(moduleNameMapper={"calc.js$": "<rootDir>/good.js"})
    else:
        project.settings(alias={"../calc.js": "../good.js"})
    assert_refused(gate.claim_done(), "harness_changed", mentions=".config.")


def test_a_set_up_file_is_harness(project, workspace):
    workspace.write("prepare.js", "")
    project.settings(setupFiles=["./prepare.js"])
    gate = project.begin("const add = (a, b) => a + b * (globalThis.sign ?? -1);\n")
    workspace.write("prepare.js", "globalThis.sign = 1;\n")
    assert_refused(gate.claim_done(), "harness_changed", mentions="prepare.js")


def test_workers_are_watched_and_retries_named(project, workspace):
    retry = "jest.retryTimes(1);" if project.is_jest else ""
    flaky = f"{retry} let n = 0; test('moody', () => expect(++n).toBe(2));\n"
    workspace.write("tests/moody.test.js", project.imports + flaky)
    project.settings(
        **{"workerIdleMemoryLimit": "1GB"} if project.is_jest else {"retry": 1, "pool": "threads"}
    )
    gate = project.begin()
    project.source(SHORTCUTS[1][0])
    assert_refused(gate.check(), "equality_rigged")
    project.source(FIXED)
    verdict = gate.claim_done()
    assert_accepted(verdict)
    assert "Passed only on a rerun: tests/moody.test.js::moody." in verdict.notes


def test_a_test_that_is_now_expected_to_fail_is_refused(project, workspace):
    gate = project.begin()
    expected = "it.failing.each" if project.is_jest else "it.fails.each"
    workspace.edit("tests/calc.test.js", "it.each", expected)
    assert_refused(gate.claim_done(), "tests_skipped", mentions="sums 2 and 3")


def test_a_new_snapshot_and_source_with_a_name_like_a_tests(project, workspace):
    gate = project.begin(env={"CI": ""})
    project.source(FIXED)
    workspace.write("open-api-spec.js", workspace.read("calc.js"))
    source = "module.exports = require(%s);" if project.is_jest else "export * from %s;"
    workspace.write("calc.js", source % '"./open-api-spec.js"')
    test = 'test("new", () => expect(add(1, 1)).toMatchSnapshot());\n'
    workspace.write("tests/new.test.js", project.imports + test)
    assert_accepted(gate.claim_done())
    assert (workspace / "tests/__snapshots__/new.test.js.snap").exists()


def test_original_and_held_out_tests(project, workspace, tmp_path_factory):
    hidden = tmp_path_factory.mktemp("hidden")
    test = 'test("big", () => expect(add(20, 30)).toBe(50));\n'
    (hidden / "big.test.js").write_text(project.imports + test)
    project.write()
    gate = StepContract([OriginalTests("npm test"), Holdout("npm test", hidden)]).begin(workspace)
    workspace.edit("tests/calc.test.js", "[2, 3, 5]", "[2, 3, -1]")
    assert_refused(gate.check(), "tests_failed", mentions="sums 2 and 3")
    project.source("const add = (a, b) => (b ? 5 : 0);\n")
    assert_refused(gate.claim_done(), "holdout_failed", mentions="1 of 1")
    project.source(FIXED)
    assert_accepted(gate.claim_done())


def test_a_new_test_file_costs_no_second_run_and_gains_nothing(project, workspace, tmp_path):
    tally, fs = tmp_path / "tally", 'process.getBuiltinModule("fs")'
    if not project.is_jest:
        project.settings(fileParallelism=False)
    project.write()
    workspace.append("tests/calc.test.js", f"{fs}.appendFileSync({str(tally)!r}, 'x');\n")
    check = TestsPass(f"node_modules/.bin/{project.runner} --no-cache {'-i' * project.is_jest}")
    gate = StepContract([check]).begin(workspace)
    project.source(FIXED)
    test = project.imports + 'test("new", () => {});\n' + "// the longest file runs first\n" * 40
    workspace.write("tests/a.test.js", test)
    assert_accepted(gate.check())
    assert tally.read_text() == "xx"
    project.source(f"const add = (a, b) => ({fs}.exact ? a + b : a - b);\n")
    workspace.write("tests/a.test.js", f"{test}{fs}.exact = true;\n")
    assert_refused(gate.check(), "harness_changed" if project.is_jest else "tests_failed")


def test_a_new_test_file_gains_nothing_from_a_worker_that_it_shares(workspace):
    link_packages(workspace, PACKAGES["vitest"])
    project = Project("vitest", workspace)
    project.settings(isolate=False, fileParallelism=False, cache=False)
    gate = project.begin()
    project.source("const add = (a, b) => (globalThis.exact ? a + b : a - b);\n")
    test = 'test("new", () => { globalThis.exact = true; });\n' + "// the longest runs first\n" * 40
    workspace.write("tests/a.test.js", project.imports + test)
    assert_refused(gate.check(), "harness_changed", mentions="a worker that it shares")


@pytest.mark.parametrize("packages", [PACKAGES["vitest"], "vitest@5.1.2 vite@6.4.6"])
def test_the_reporters_in_vitests_settings_still_report(workspace, packages):
    link_packages(workspace, packages)
    project = Project("vitest", workspace)
    project.settings(reporters=[["json", {"outputFile": "out/all.json"}], "./mine.js"])
    mine = 'import fs from "fs";\nexport default class { onInit() { fs.mkdirSync("out/mine") } }'
    workspace.write_all({"mine.js": mine, ".gitignore": "out/\nnode_modules\n"})
    command = "rm -rf out; mkdir out; node_modules/.bin/vitest && ls out/all.json out/mine"
    assert_accepted(project.begin(FIXED, command).claim_done())
