"""Real test runners work confined, although their caches lie outside the copy."""

import os
import subprocess
import sys

import pytest
from support import PYTEST, link_packages, needs

from donegate._exec.executor import Local
from donegate._exec.process import Job
from donegate._files.scratch import scratch_copy
from donegate._files.store import Store

pytestmark = pytest.mark.skipif(not Local().can_confine(), reason="this system cannot confine")

GO = 'package a\n\nimport "testing"\n\nfunc TestOne(t *testing.T) { t.TempDir() }\n'
MANIFEST = '[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n'
SCRIPT = '{"scripts": {"test": "%s"}}'
# Each runner's command, files, npm packages, and what it prints after one pass.
RUNNERS = {
    "pytest": (PYTEST, {"test_a.py": "def test_one(tmp_path): pass"}, "", "1 passed"),
    "node": (
        ["npm", "test"],
        {"package.json": SCRIPT % "node --test", "a.test.js": "require('node:test')('one');"},
        "",
        "pass 1",
    ),
    "jest": (
        ["npm", "test"],
        {"package.json": SCRIPT % "jest", "a.test.js": "test('one', () => {});"},
        "jest@29.7.0",
        "1 passed",
    ),
    "vitest": (
        ["npm", "test"],
        {"package.json": SCRIPT % "vitest run --globals", "a.test.js": "test('one', () => {});"},
        "vitest@3.2.7 vite@6.4.6",
        "1 passed",
    ),
    "go": (["go", "test", "-count=1", "-v"], {"go.mod": "module a\n", "a_test.go": GO}, "", "PASS"),
    "cargo": (
        ["cargo", "test", "--lib"],
        {"Cargo.toml": MANIFEST, "src/lib.rs": "#[test]\nfn one() {}\n"},
        "",
        "1 passed",
    ),
}


@pytest.mark.parametrize(
    "runner", [pytest.param(name, marks=needs(row[0][0])) for name, row in RUNNERS.items()]
)
def test_a_runner_passes_confined(workspace, runner):
    command, files, packages, passed = RUNNERS[runner]
    workspace.write_all(files)
    if packages:
        link_packages(workspace, packages)
    subprocess.run(command, cwd=workspace, check=True, capture_output=True)  # as a claim does first
    for overlay in (True, False) if sys.platform == "linux" else (False,):
        with scratch_copy(workspace.root, (), {}, Store(), overlay=overlay) as copy:
            job = Job(command, copy.cwd, dict(os.environ), 300, scratch=copy, confined=True)
            result = Local().run(job)
        assert (result.ok, passed in result.output) == (True, True), result.output
