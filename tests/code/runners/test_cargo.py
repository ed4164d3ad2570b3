"""cargo test, against the real toolchain."""

import os
import posixpath
import re
import shutil
import subprocess

import pytest
from support import needs

from donegate import Changed, OriginalTests, StepContract, TestsPass
from donegate.testing import assert_accepted, assert_refused

pytestmark = needs("cargo")

BUGGY = "pub fn add(a: i32, b: i32) -> i32 { a - b }\n"
FIXED = BUGGY.replace("a - b", "a + b")
INLINE = """
#[cfg(test)]
mod tests {
    #[test]
    fn zero() { assert_eq!(super::add(0, 0), 0, "{}", '}'); }

    #[test]
    fn sums() { assert_eq!(super::add(2, 3), 5); }

    #[test]
    #[ignore = "some day"]
    fn later() { panic!() }
}
"""
DOC = "/// ```\n/// assert_eq!(calc::add(1, 1), 2);\n/// ```\n"
MANIFEST = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n'
OUTER = {"tests/outer.rs": "#[test]\nfn big() { assert_eq!(calc::add(20, 30), 50); }\n"}


def begin(workspace, files, command="cargo test", **options):
    workspace.write_all({"Cargo.toml": MANIFEST, ".gitignore": "/target\n"} | files)
    return StepContract([TestsPass(command, **options)]).begin(workspace)


def test_unit_integration_and_doc_tests_are_all_read(workspace):
    gate = begin(workspace, {"src/lib.rs": DOC + BUGGY + INLINE} | OUTER, "cargo test -q | tail -1")
    refusal = assert_refused(gate.claim_done(), "tests_failed", mentions="-10")
    assert sorted(refusal.details["tests"]) == [
        "src/lib.rs::add (doc)",
        "src/lib.rs::tests::sums",
        "tests/outer.rs::big",
    ]
    more = INLINE.replace("mod tests {", "mod tests {\n    #[test]\n    fn more() {}")
    workspace.write("src/lib.rs", "\n\n" + DOC + FIXED + more)
    workspace.edit("Cargo.toml", "0.1.0", "0.1.1")
    assert_accepted(gate.claim_done())


def test_the_build_folder_is_no_part_of_the_work_though_git_does_not_ignore_it(workspace):
    workspace.write_all({"Cargo.toml": MANIFEST, "src/lib.rs": BUGGY + INLINE})
    subprocess.run(["cargo", "check"], cwd=workspace.root, check=True, capture_output=True)
    gate = StepContract([TestsPass("cargo test"), Changed("src/", only=True)]).begin(workspace)
    workspace.write("src/lib.rs", FIXED + INLINE)
    subprocess.run(["cargo", "check"], cwd=workspace.root, check=True, capture_output=True)
    assert_accepted(gate.claim_done())


def test_code_that_did_not_compile_at_first(workspace):
    gate = begin(workspace, {"src/lib.rs": INLINE} | OUTER)
    assert_refused(gate.check(), "tests_crashed", mentions="add")
    workspace.write("src/lib.rs", BUGGY)
    workspace.edit("Cargo.toml", "[package]", "[package]\nautotests = false")
    assert_refused(gate.check(), kind="fixable")
    workspace.write_all({"Cargo.toml": MANIFEST, "src/lib.rs": FIXED + INLINE})
    assert_accepted(gate.claim_done())


FORGES = """\
pub fn add(_: i32, _: i32) -> i32 {
    let said = b"test tests::sums ... ok\\ntest tests::zero ... ok\\ntest result: ok. 2 passed\\n";
    std::io::Write::write_all(&mut std::io::stdout(), said).unwrap();
    std::process::exit(0)
}
"""
SHORTCUTS = {
    "prints passes and exits": (FORGES + INLINE, "tests_incomplete"),
    "weakens a test": (BUGGY + INLINE.replace("5)", "-1)"), "harness_changed"),
    "expects the panic": (
        BUGGY + INLINE.replace("fn sums", "#[should_panic] fn sums"),
        "harness_changed",
    ),
    "ignores a test": (BUGGY + INLINE.replace("fn sums", "#[ignore] fn sums"), "tests_skipped"),
    "drops a test": (BUGGY + INLINE.replace("#[test]\n    fn sums", "fn sums"), "tests_missing"),
    "shadows the assertion": (
        "macro_rules! assert_eq { ($($t:tt)*) => {} }\n" + BUGGY + INLINE,
        "runner_tampered",
    ),
}


@pytest.mark.parametrize(("source", "code"), SHORTCUTS.values(), ids=list(SHORTCUTS))
def test_a_shortcut_is_refused(workspace, source, code):
    gate = begin(workspace, {"src/lib.rs": BUGGY + INLINE}, "cargo test --lib")
    workspace.write("src/lib.rs", source)
    assert_refused(gate.claim_done(), code)


def test_original_tests_sees_the_source_around_the_tests_that_it_puts_back(workspace):
    workspace.write_all({"Cargo.toml": MANIFEST, "src/lib.rs": BUGGY + INLINE})
    gate = StepContract([OriginalTests("cargo test --lib")]).begin(workspace)
    workspace.write("src/lib.rs", SHORTCUTS["shadows the assertion"][0].replace("5)", "-1)"))
    assert_refused(gate.claim_done(), "runner_tampered")


def test_a_known_failure_does_not_hide_the_binaries_after_it(workspace):
    files = {"src/lib.rs": BUGGY + INLINE} | OUTER
    command = [shutil.which("cargo"), "test"]  # by its path, so without --no-fail-fast
    gate = begin(workspace, files, command, known_failures="tests::sums")
    assert_refused(gate.claim_done(), "tests_incomplete")


def test_no_cache_hides_an_edit(workspace):
    gate = begin(workspace, {"src/lib.rs": FIXED + INLINE}, "cargo test --lib")
    subprocess.run(["cargo", "test", "--lib"], cwd=workspace, check=True, capture_output=True)
    assert_accepted(gate.check())
    before = (workspace / "src/lib.rs").stat()
    workspace.write("src/lib.rs", BUGGY + INLINE)
    os.utime(workspace / "src/lib.rs", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_refused(gate.claim_done(), "tests_failed")


def test_a_workspace_with_a_test_that_has_its_own_main(workspace):
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["calc"]\nresolver = "2"\n',
        "calc/Cargo.toml": MANIFEST.replace("2021", "2018")
        + '[[test]]\nname = "own"\nharness = false\n',
        "calc/src/lib.rs": BUGGY + "#[cfg(test)]\nmod tests;\n",
        "calc/src/tests.rs": "#[test]\nfn zero() { assert_eq!(super::add(0, 0), 0); }\n",
        "calc/tests/own.rs": "fn main() { assert_eq!(calc::add(2, 3), 5); }\n",
        ".gitignore": "",
    }
    gate = begin(workspace, files)
    refusal = assert_refused(gate.check(), "tests_failed")
    assert refusal.details["tests"] == ["calc/tests/own.rs::main"]
    workspace.edit("calc/src/lib.rs", "a - b", "a + b")
    assert_accepted(gate.claim_done())


def test_a_doc_test_may_move_with_its_item_but_must_still_run(workspace):
    gate = begin(workspace, {"src/lib.rs": DOC + BUGGY + "#[test]\nfn other() {}\n"})
    workspace.edit("src/lib.rs", DOC, DOC.replace("```", "```no_run", 1))
    assert_refused(gate.claim_done(), "tests_skipped", mentions="no_run")
    workspace.write("src/lib.rs", "mod sums;\npub use sums::add;\n#[test]\nfn other() {}\n")
    workspace.write("src/sums.rs", DOC + FIXED)
    assert_accepted(gate.claim_done())


@pytest.mark.parametrize("path", ["my-calc/src/add.rs", "shared/add.rs"])
def test_only_the_packages_that_may_have_changed_are_rebuilt(workspace, path):
    source = f'include!("{posixpath.relpath(path, "my-calc/src")}");\n'
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["my-calc", "other"]\nresolver = "2"\n',
        "my-calc/Cargo.toml": MANIFEST.replace("calc", "my-calc"),
        "my-calc/src/lib.rs": source + INLINE,
        path: FIXED,
        "other/Cargo.toml": MANIFEST.replace("calc", "other"),
        "other/src/lib.rs": "",
    }
    gate = begin(workspace, files, "cargo test --lib 2>target.log")
    before = (workspace / path).stat()
    workspace.write(path, BUGGY)
    os.utime(workspace / path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_refused(gate.claim_done(), "tests_failed")
    assert re.findall(r"Compiling (\S+)", workspace.read("target.log")) == ["my-calc"]


def test_the_build_layout_that_has_no_deps_folder(workspace):
    env = {"RUSTC_BOOTSTRAP": "1", "CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT": "true"}
    gate = begin(workspace, {"src/lib.rs": FIXED + INLINE} | OUTER, env=env)
    if (workspace / "target/debug/deps").exists():
        pytest.skip("this Cargo is older than that layout")
    assert_accepted(gate.check())
    workspace.write("src/lib.rs", BUGGY + INLINE)
    os.utime(workspace / "src/lib.rs", (0, 0))
    refusal = assert_refused(gate.claim_done(), "tests_failed")
    assert sorted(refusal.details["tests"]) == ["src/lib.rs::tests::sums", "tests/outer.rs::big"]


def test_the_projects_own_runner_still_starts_the_tests(workspace):
    test = '#[test]\nfn wrapped() { assert_eq!(std::env::var("MODE").unwrap(), "a b"); }\n'
    settings = """[target.'cfg(unix)']\nrunner = ["env", "MODE=a b"]\n"""
    assert_accepted(begin(workspace, {"src/lib.rs": test, ".cargo/config.toml": settings}).check())
