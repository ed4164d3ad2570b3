"""What a claim costs with each test runner, as a ratio to the bare command within one run.

python benchmarks/runners.py [--tries 3] [NAME ...]

Each project has ten modules and 500 tests, which wait for 5 s in all and run one at a time. One
module is edited before every run of either side, so that both have something to compile. npm
installs Jest and Vitest. It exits with 1 if the target is missed.
"""

import argparse
import compileall
import itertools
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from speed import SCRATCH, best, project, run

import donegate
from donegate import StepContract, TestsPass

TARGET = 1.1
MODULES, TESTS = range(10), range(50)


class Suite(NamedTuple):
    """In the texts, ``{m}`` is a module's number and ``{n}`` a test's or an edit's."""

    command: str
    files: dict[str, str]  # the first is the one to edit; {tests} stands for a module's tests
    test: str
    edit: str
    packages: str = ""  # for npm


def javascript(command: str, imports: str, check: str, packages: str = "") -> Suite:
    is_jest = "jest" in command
    export = "exports.double =" if is_jest else "export const double ="
    subject = "const { double } = require(%s);" if is_jest else "import { double } from %s;"
    files = {
        "calc{m}.js": f"{export} (n) => 2 * n;\n",
        "test/calc{m}.test.js": imports + subject % '"../calc{m}.js"' + "\n{tests}",
        "package.json": "{}" if is_jest else '{"type": "module"}',
    }
    wait = "await new Promise((done) => setTimeout(done, 10));"
    test = f'test("case {{n}}", async () => {{ {wait} {check}; }});\n'
    return Suite(command, files, test, "const edit{n} = {n};\n", packages)


def rust(files: dict[str, str]) -> Suite:
    wait = "std::thread::sleep(std::time::Duration::from_millis(10));"
    test = f"#[test]\nfn case_{{n}}() {{ {wait} assert_eq!(double(2), 4); }}\n"
    return Suite("cargo test -- --test-threads=1", files, test, "pub fn edit{n}() {}\n")


EXPECT = "expect([double(2)]).toEqual([4])"
CRATE = '[package]\nname = "calc%s"\nversion = "0.1.0"\nedition = "2021"\n'
RUST = "pub fn double(n: i32) -> i32 { 2 * n }\n{tests}"
SUITES = {
    "unittest": Suite(
        f"'{sys.executable}' -m unittest",
        {
            "calc{m}.py": "double = lambda n: 2 * n\n",
            "test_calc{m}.py": "import time, unittest\nfrom calc{m} import double\n"
            "class Test(unittest.TestCase):\n{tests}",
        },
        "    def test_{n}(self): time.sleep(0.01); self.assertEqual([double(2)], [4])\n",
        "edit{n} = {n}\n",
    ),
    "node": javascript(
        "node --test --test-concurrency=1",
        'import test from "node:test";\nimport assert from "node:assert";\n',
        "assert.deepStrictEqual([double(2)], [4])",
    ),
    "vitest": javascript(
        "node_modules/.bin/vitest run --no-file-parallelism",
        'import { expect, test } from "vitest";\n',
        EXPECT,
        "vitest@3.2.4 vite@6.3.5",
    ),
    "jest": javascript("node_modules/.bin/jest --runInBand", "", EXPECT, "jest@29.7.0"),
    "go": Suite(
        "go test -p 1 -count=1 ./...",
        {
            "calc{m}/calc.go": "package calc\nfunc Double(n int) int { return 2 * n }\n",
            "calc{m}/calc_test.go": 'package calc\nimport ("testing"; "time")\n{tests}',
            "go.mod": "module example.com/calc\ngo 1.18\n",
        },
        "func TestCase{n}(t *testing.T) {\n"
        "time.Sleep(10 * time.Millisecond); if Double(2) != 4 { t.Fail() } }\n",
        "func Edit{n}() {}\n",
    ),
    "cargo": rust(
        {
            "src/calc{m}.rs": RUST,
            "src/lib.rs": "".join(f"pub mod calc{m};\n" for m in MODULES),
            "Cargo.toml": CRATE % "",
        }
    ),
    "cargo-workspace": rust(
        {
            "crates/calc{m}/src/lib.rs": RUST,
            "crates/calc{m}/Cargo.toml": CRATE % "{m}",
            "Cargo.toml": '[workspace]\nmembers = ["crates/*"]\nresolver = "2"\n',
        }
    ),
}


def measure(suite: Suite, tries: int) -> list[float]:
    """The seconds that a claim takes, and those of the bare command."""
    tests = "".join(suite.test.replace("{n}", str(n)) for n in TESTS)
    files = {
        path.replace("{m}", str(m)): text.replace("{m}", str(m)).replace("{tests}", tests)
        for path, text in suite.files.items()
        for m in MODULES
    }
    workspace = project(files | {".gitignore": "node_modules/\ntarget/\n"})
    if suite.packages:
        run(f"npm install --no-audit --no-fund --loglevel=error {suite.packages}", workspace)
    edits = itertools.count()

    def after_an_edit(job: Callable[[], object]) -> Callable[[], None]:
        def timed() -> None:
            workspace.append(next(iter(files)), suite.edit.replace("{n}", str(next(edits))))
            assert job()

        return timed

    def bare() -> bytes:
        return run(suite.command, workspace, stderr=subprocess.STDOUT)

    bare()  # the first build, as begin() makes the gate's
    gate = StepContract([TestsPass(suite.command)]).begin(workspace)
    return best(after_an_edit(gate.claim_done), after_an_edit(bare), tries=tries)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(SUITES)}; by default all")
    parser.add_argument("--tries", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(SUITES):
        parser.error(f"no such runner: {', '.join(sorted(unknown))}")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # both sides get their usual caches
    compileall.compile_dir(Path(donegate.__file__).parent, quiet=1)
    missed = False
    for name in arguments.names or SUITES:
        claim, bare = measure(SUITES[name], arguments.tries)
        missed |= claim / bare > TARGET
        mark = "MISSED" if claim / bare > TARGET else "ok"
        print(f"{name:16}{claim / bare:6.2f} x {bare:4.1f} s   target {TARGET} {mark}", flush=True)
    return int(missed)


if __name__ == "__main__":
    with SCRATCH:
        sys.exit(main())
