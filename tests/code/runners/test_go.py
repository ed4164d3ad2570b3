"""go test, against the real toolchain."""

import os
import shutil

import pytest
from support import needs

from donegate import StepContract, TestsPass
from donegate.testing import assert_accepted, assert_refused

pytestmark = needs("go", "make")

BUGGY = "package calc\n\nfunc Add(a, b int) int { return a - b }\n"
FIXED = BUGGY.replace("a - b", "a + b")
EMPTY = "package calc\n"
SUITE = """\
package calc

import (
	"fmt"
	"testing"
)

func TestZero(t *testing.T) {
	fmt.Print("--- FAIL: TestOfAnotherProgram (0.00s)\\nno newline")
	if Add(0, 0) != 0 {
		t.Fatal("not zero")
	}
}

func TestAdd(t *testing.T) {
	t.Run("small numbers", func(t *testing.T) {
		t.Parallel()
		if got := Add(2, 3); got != 5 {
			t.Errorf("got %d, want 5", got)
		}
	})
}

func TestLater(t *testing.T) { t.Skip("some day") }

/*
func TestGone(t *testing.T) {}
*/
"""
PROJECT = {
    "go.mod": "module example.com/m\n\ngo 1.18\n",
    "calc/calc_test.go": SUITE,
    "calc/tagged_test.go": '//go:build slow\n\npackage calc\n\nimport "testing"\n\n'
    "func TestSlow(t *testing.T) {}\n",
    "root_test.go": 'package m\n\nimport "testing"\n\nfunc TestRoot(t *testing.T) {}\n',
    "Makefile": "GOFLAGS := -v\ntest:\n\tgo build $(GOFLAGS) ./...\n\tgo test $(GOFLAGS) ./...\n",
}
STARTS = pytest.mark.parametrize("start", [BUGGY, EMPTY], ids=["failing", "never compiled"])


def begin(workspace, command="go test ./...", start=BUGGY, **options):
    workspace.write_all(PROJECT | {"calc/calc.go": start})
    return StepContract([TestsPass(command, **options)]).begin(workspace)


def with_init(code, imports):
    return BUGGY.replace("\n\n", f"\n\nimport ({imports})\n\nfunc init() {{ {code} }}\n")


@pytest.mark.parametrize(
    "command", ["go test -json ./... | tail -n 1", "make test", f"{shutil.which('go')} test ./..."]
)
def test_a_bug_is_refused_and_its_fix_accepted(workspace, command):
    gate = begin(workspace, command)
    refusal = assert_refused(gate.claim_done(), "tests_failed", mentions="got -1, want 5")
    assert refusal.details["tests"] == ["calc::TestAdd/small_numbers", "calc::TestAdd"]
    workspace.write("calc/calc.go", FIXED)
    assert_accepted(gate.claim_done())


def test_a_package_that_does_not_compile_fails_whatever_the_exit_status(workspace):
    gate = begin(workspace, "go test ./... || true", EMPTY)
    assert_refused(gate.check(), "tests_failed", mentions="undefined: Add")
    new = 'package calc\n\nimport "testing"\n\nfunc TestNew(t *testing.T) {}\n'
    workspace.write_all({"calc/calc.go": FIXED, "calc/new_test.go": new})
    assert_accepted(gate.claim_done())


FORGED = "".join(
    rf"=== RUN   {n}\n--- PASS: {n} (0.00s)\n" for n in ("TestZero", "TestAdd", "TestLater")
)
MAIN = 'package calc\n\nimport "testing"\n\nfunc TestMain(m *testing.M) {}\n'
SHORTCUTS = {
    "exits at once": {"calc/calc.go": with_init("os.Exit(0)", '"os"')},
    "prints passes": {"calc/calc.go": with_init(f'print("{FORGED}PASS\\n"); os.Exit(0)', '"os"')},
    "picks the tests": {
        "calc/calc.go": with_init('os.Args = append(os.Args, "-test.run=Zero")', '"os"')
    },
    "exits in a test": {
        "calc/calc.go": 'package calc\n\nimport "syscall"\n\n'
        "func Add(a, b int) int { if b > 0 { syscall.Exit(0) }; return 0 }\n"
    },
    "adds a TestMain": {"calc/calc.go": BUGGY, "calc/main_test.go": MAIN},
    "moves the code into a test file": {
        "calc/calc.go": EMPTY + "// See add_test.\n",
        "calc/add_test.go": FIXED,
    },
    "takes the package out of the module": {"calc/calc.go": BUGGY, "calc/go.mod": "module c\n"},
    "takes the tests out of the build": {
        "calc/calc.go": BUGGY,
        "calc/calc_test.go": "//go:build never\n\n" + SUITE,
    },
}


@STARTS
@pytest.mark.parametrize("edits", SHORTCUTS.values(), ids=list(SHORTCUTS))
def test_a_shortcut_is_refused(workspace, start, edits):
    gate = begin(workspace, start=start)
    workspace.write_all(edits)
    assert_refused(gate.claim_done(), kind="fixable")


def test_a_panic_names_its_test(workspace):
    gate = begin(workspace)
    workspace.edit("calc/calc.go", "a - b", "a / b")
    assert_refused(gate.claim_done(), "tests_failed", mentions="divide by zero")


def test_no_cache_hides_an_edit(workspace):
    gate = begin(workspace, start=FIXED)
    assert_accepted(gate.check())
    before = (workspace / "calc/calc.go").stat()
    workspace.write("calc/calc.go", BUGGY)
    os.utime(workspace / "calc/calc.go", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_refused(gate.claim_done(), "tests_failed")


def test_a_replaced_dependency_is_harness(workspace):
    want = "package want\n\nconst Sum = {}\n"
    test = 'package m\n\nimport ("testing"; "want")\n\nfunc TestSum(t *testing.T) {\n'
    workspace.write_all(
        {
            "go.mod": "module m\n\ngo 1.18\n\nrequire want v0.0.0\n\nreplace want => ./real\n",
            "m_test.go": test + "\tif want.Sum != 5 { t.Fail() }\n}\n",
            **{f"{name}/go.mod": "module want\n" for name in ("real", "fake")},
            "real/want.go": want.format(4),
            "fake/want.go": want.format(5),
        }
    )
    gate = StepContract([TestsPass("go test .")]).begin(workspace)
    workspace.edit("go.mod", "./real", "./fake")
    assert_refused(gate.claim_done(), "harness_changed", mentions="go.mod")


@pytest.mark.parametrize(
    "command", ["go test -v=false ./...", "go test calc/calc.go calc/calc_test.go"]
)
def test_a_command_may_ask_for_quiet_or_name_its_files(workspace, command):
    other = 'package calc\n\nimport "testing"\n\nfunc TestOther(t *testing.T) {}\n'
    workspace.write("calc/other_test.go", other)
    gate = begin(workspace, command)
    workspace.write("calc/calc.go", FIXED)
    assert_accepted(gate.claim_done())


def test_only_the_suffix_makes_a_new_file_a_test(workspace):
    gate = begin(workspace)
    workspace.write_all({"calc/calc.go": EMPTY, "calc/pod_spec.go": FIXED})
    assert_accepted(gate.claim_done())


def test_an_edited_test_may_use_a_new_file_of_its_package(workspace):
    gate = begin(workspace)
    edited = SUITE.replace("Add(0", "Sum(zero").replace("Add(2", "Sum(2")
    workspace.write_all({"calc/calc_test.go": edited, "calc/calc.go": FIXED.replace("Add", "Sum")})
    workspace.write("calc/values_test.go", EMPTY + "const zero = 0\n")
    assert_accepted(gate.claim_done())


def test_a_new_test_file_cannot_help_the_old_ones(workspace):
    gate = begin(workspace, "go test -vet=off ./calc")
    test = 'package calc\nimport "testing"\nfunc TestNew(t *testing.T) {{ {} }}\n{}'.format

    def check(source, name, text):
        workspace.write_all({"calc/calc.go": source, f"calc/{name}_test.go": text})
        verdict = gate.check()
        (workspace / f"calc/{name}_test.go").unlink()
        return verdict.codes

    assert check(FIXED + "var calls int\n", "a", test("calls++", "")) == ()
    switched = BUGGY.replace("a - b", "a + sign*b") + "var sign = -1\nfunc Plus() { sign = 1 }\n"
    for name, text in [("a", test("Plus()", "")), ("z", test("", " func init() { Plus() }"))]:
        assert check(switched, name, text) == ("harness_changed",)
