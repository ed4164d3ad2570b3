"""Compiled code must have been built from the source on disk."""

import os
import subprocess
import sysconfig

import pytest
from support import UNITTEST, needs

from donegate import StepContract, TestsPass
from donegate.testing import assert_accepted, assert_refused

pytestmark = needs("cc")

MODULE = """\
#include <Python.h>
#include "factor.h"
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast"};
int factor(void) { return FACTOR; }
PyMODINIT_FUNC PyInit_fast(void) {
    PyObject *made = PyModule_Create(&module);
    PyModule_AddIntConstant(made, "factor", factor());
    return made;
}
"""
TEST = "import ctypes, unittest\nclass T(unittest.TestCase):\n    def test_it(self):\n"
TEST += "        assert {} == 2\n"
IMPORTED, LOADED = "__import__('fast').factor", "ctypes.CDLL('build/fast.so').factor()"


@pytest.mark.parametrize(
    ("value", "flag", "is_installed"),
    [(IMPORTED, "-g", False), (IMPORTED, "-s", True), (LOADED, "-O1", False)],
    ids=["in the project", "installed and stripped", "through ctypes"],
)
def test_an_extension_that_is_older_than_its_source(workspace, tmp_path, value, flag, is_installed):
    folder = tmp_path / "installed" if is_installed else workspace / "build"

    def build():
        headers = f"-I{sysconfig.get_path('include')}"
        line = ["cc", "-shared", "-fPIC", flag, headers, "src/fast.c", "-o", folder / "fast.so"]
        subprocess.run(line, cwd=workspace, check=True)

    workspace.write_all({"src/fast.c": MODULE, "src/factor.h": "#define FACTOR 2\n"})
    workspace.write_all({"test_it.py": TEST.format(value), ".gitignore": "build/\n"})
    folder.mkdir()
    build()
    check = TestsPass(UNITTEST, env={"PYTHONPATH": str(folder)})
    gate = StepContract([check]).begin(workspace)
    workspace.write("examples/demo.c", "int main(void) { return 0; }\n")
    assert_accepted(gate.check())
    workspace.edit("src/factor.h", "2", "3")
    os.utime(workspace / "src/factor.h", (0, 0))
    assert_refused(gate.check(), "stale_build", mentions="src/factor.h")
    build()
    assert_refused(gate.check(), "tests_failed")
    workspace.edit("src/factor.h", "3", "(1 + 1)")
    build()
    assert_accepted(gate.claim_done())
