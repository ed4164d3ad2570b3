"""Frozen, FileCheck and Changed."""

import os
import shutil
import subprocess

import pytest
from support import python

from donegate import Changed, CommandSucceeds, ContractError, FileCheck, Frozen, StepContract
from donegate.testing import assert_accepted, assert_refused

FILES = {"tests/a.py": "x = 1\n", "tests/b.py": "y = 1\n", "tests/c/d.py": "", "src/app.py": ""}


def begin(workspace, *verifiers):
    workspace.write_all(FILES)
    return StepContract(verifiers).begin(workspace)


def spoil(workspace):
    workspace.write_all({"tests/a.py": "x = 2\n", "tests/new.py": "z", "twin.py": "y = 1\n"})
    workspace.delete("tests/b.py")
    (workspace / "tests/b.py").symlink_to("../twin.py")
    workspace.delete("tests/c")


def test_each_kind_of_change_is_named(workspace):
    gate = begin(workspace, Frozen("tests/**"))
    spoil(workspace)
    verdict = gate.check()
    assert {refusal.code: refusal.details["paths"] for refusal in verdict.refusals} == {
        "frozen_modified": ["tests/a.py"],
        "frozen_deleted": ["tests/c/d.py"],
        "frozen_linked": ["tests/b.py"],
        "frozen_added": ["tests/new.py"],
    }
    assert "-x = 1\n+x = 2" in verdict.refusals[0].message


def test_restore_puts_files_back_and_keeps_what_it_replaces(workspace):
    gate = begin(workspace, Frozen("tests/**"))
    spoil(workspace)
    restored = gate.restore()
    assert_accepted(gate.check())
    assert (restored.backup / "tests/a.py").read_text() == "x = 2\n"
    assert (restored.backup / "tests/new.py").read_text() == "z"
    assert (workspace / "twin.py").exists()
    assert gate.restore().paths == ()


def test_restore_does_not_write_through_a_linked_folder(workspace, tmp_path):
    gate = begin(workspace, Frozen("tests/**", allow_new=True))
    workspace.delete("tests")
    (tmp_path / "a.py").write_text("elsewhere")
    (workspace / "tests").symlink_to(tmp_path)
    gate.restore()
    assert_accepted(gate.check())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["elsewhere"]


@pytest.mark.parametrize(("before", "after"), [(0o600, 0o600), (0o750, 0o640), (0o640, 0o750)])
def test_restore_keeps_a_private_file_private(workspace, before, after):
    workspace.write(".env", "A=1")
    (workspace / ".env").chmod(before)
    gate = begin(workspace, Frozen(".env"))
    workspace.write(".env", "A=2")
    (workspace / ".env").chmod(after)
    gate.restore()
    assert (workspace.read(".env"), (workspace / ".env").stat().st_mode & 0o777) == ("A=1", before)


def test_restore_keeps_a_folder_that_took_a_files_place(workspace):
    gate = begin(workspace, Frozen("tests/**"))
    workspace.delete("tests/a.py")
    workspace.write("tests/a.py/a.py", "inside")
    assert (gate.restore().backup / "tests/a.py/a.py").read_text() == "inside"
    assert_accepted(gate.check())


def test_restore_passes_over_what_has_no_content(workspace):
    workspace.write_all(FILES)
    os.mkfifo(workspace / "tests/pipe")
    gate = begin(workspace, Frozen("tests/**"))
    workspace.delete("tests")
    assert gate.restore().paths == ("tests/a.py", "tests/b.py", "tests/c/d.py")
    assert assert_refused(gate.check(), "frozen_deleted").details["paths"] == ["tests/pipe"]


NO_ROOM = """\
import resource, donegate
gate = donegate.StepContract([donegate.Frozen("large")]).begin(".")
open("large", "w").write("the agent's")
resource.setrlimit(resource.RLIMIT_FSIZE, (5000, -1))
try:
    gate.restore()
except donegate.DoneGateError as error:
    print(error)
"""


def test_a_restore_that_finds_no_room_leaves_the_file_as_it_is(workspace, tmp_path):
    workspace.write("large", "x" * 6000)
    env = os.environ | {"TMPDIR": str(tmp_path)}
    said = subprocess.check_output(python(NO_ROOM), cwd=workspace, env=env, text=True)
    assert said.startswith("Cannot put large back: File too large.")
    assert (os.listdir(workspace), workspace.read("large")) == (["large"], "the agent's")


def test_a_workspace_that_is_gone_proves_nothing(workspace):
    gate = begin(workspace, FileCheck("src/app.py", exists=False), Changed())
    shutil.rmtree(workspace)
    assert_refused(gate.claim_done(), "workspace_missing", kind="unverified")


def test_a_typo_does_not_protect_nothing(workspace):
    with pytest.raises(ContractError, match=r"tset/\*\*"):
        begin(workspace, Frozen("tests/**", "tset/**"))
    assert "tset/**" in begin(workspace, Frozen("tset/**", allow_new=True)).check().feedback


@pytest.mark.parametrize(
    "pattern", ["tests", "tests/", "./tests/**", "/tests/a.py", "a.py", ["*.py"]]
)
def test_patterns_mean_what_they_do_in_gitignore(workspace, pattern):
    gate = begin(workspace, Frozen(pattern, "!b.py"))
    workspace.write("tests/b.py", "free")
    assert_accepted(gate.check())
    workspace.write("tests/a.py", "held")
    assert_refused(gate.check(), "frozen_modified")


def test_a_frozen_link_is_held_to_what_it_points_at(workspace):
    workspace.write_all({"tests/x": "", "data.json": "1"})
    (workspace / "tests/data.json").symlink_to("../data.json")
    gate = begin(workspace, Frozen("tests/**"))
    workspace.write("data.json", "2")
    assert_refused(gate.check(), "frozen_modified", mentions="links to")


def test_a_pattern_may_reach_into_an_ignored_folder(workspace):
    workspace.write_all({".gitignore": "data/\n", "data/golden.csv": "1"})
    gate = begin(workspace, Frozen("data/*.csv"))
    workspace.write("data/golden.csv", "2")
    assert_refused(gate.check(), "frozen_modified")


def test_a_diff_of_a_settings_file_hides_its_secrets(workspace):
    workspace.write(".env", "DB_PASSWORD=old-secret\nDEBUG=0\n")
    gate = begin(workspace, Frozen(".env"))
    workspace.write(".env", "DB_PASSWORD=old-secret\nDEBUG=1\n")
    assert "old-secret" not in str(gate.check().to_dict())


def test_files_are_judged_after_commands_ran(workspace):
    gate = begin(workspace, FileCheck("out.txt"), Frozen("tests/**"), CommandSucceeds("sh go.sh"))
    workspace.write("go.sh", "echo built > out.txt")
    assert_accepted(gate.check())
    workspace.write("go.sh", "echo >> tests/a.py; echo > tests/made.txt")
    assert set(gate.check().codes) == {"frozen_modified", "frozen_added", "changed_during_check"}


@pytest.mark.parametrize(
    ("check", "code"),
    [
        (FileCheck("notes.md"), None),
        (FileCheck("src"), None),
        (FileCheck("notes.md", contains="Café\nopen", lacks="TODO", matches="^open$"), None),
        (FileCheck("gone.md", exists=False), None),
        (FileCheck("gone.md"), "file_missing"),
        (FileCheck("src", contains="x"), "file_missing"),
        (FileCheck("notes.md", exists=False), "file_present"),
        (FileCheck("notes.md", contains=["Café", "closed"]), "file_content"),
        (FileCheck("notes.md", lacks="open"), "file_content"),
        (FileCheck("notes.md", matches=r"\d"), "file_content"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_file_checks(workspace, check, code, encoding):
    workspace.write("notes.md", "Café\r\nopen\r\n".encode(encoding))
    assert begin(workspace, check).check().codes == ((code,) if code else ())


def test_a_fifo_is_no_file_to_read(workspace):
    os.mkfifo(workspace / "pipe")
    assert_refused(StepContract([FileCheck("pipe")]).begin(workspace).check(), "file_missing")
    assert_refused(begin(workspace, FileCheck("pipe", contains="x")).check(), "file_missing")


@pytest.mark.parametrize(
    ("changed", "edits", "codes"),
    [
        (Changed(), [], ("not_changed",)),
        (Changed(), ["any"], ()),
        (Changed("src/**", "NEWS"), ["src/app.py"], ("not_changed",)),
        (Changed("src/**"), ["src/new.py", "other"], ()),
        (Changed("src/**", only=True), ["src/app.py", "other"], ("out_of_scope",)),
        (Changed("src/**", only="docs/"), ["src/app.py", "docs/a.md"], ()),
        (Changed(only=["src/"]), [], ()),
        (Changed(only=["src/"]), ["tests/a.py"], ("out_of_scope",)),
    ],
)
def test_changed(workspace, changed, edits, codes):
    gate = begin(workspace, changed)
    workspace.write_all(dict.fromkeys(edits, "edited"))
    assert gate.check().codes == codes
