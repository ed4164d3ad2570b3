"""Scans are cheap, and miss nothing: untidy files, coarse clocks and the copies that are kept."""

import mmap
import os
import shutil
import subprocess
import sys
import tracemalloc
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import needs

from donegate import Changed, Frozen, StepContract, verifier
from donegate._files import scanner as _scanner
from donegate._files import tree as _tree
from donegate._files.ignore import Rules
from donegate._files.scanner import Scanner
from donegate._files.tree import difference
from donegate.testing import Workspace, assert_accepted


def use_coarse_times(monkeypatch, grain):
    """The times of a coarse file system are simulated, by rounding what stat says."""
    is_settled = _scanner.is_settled

    def coarse(status):
        return SimpleNamespace(st_ctime_ns=status.st_ctime_ns // grain * grain)

    monkeypatch.setattr(_scanner, "is_settled", lambda s, now: is_settled(coarse(s), now))
    monkeypatch.setattr(_tree, "stamped", lambda s: (coarse(s).st_ctime_ns, s.st_size))


@pytest.mark.parametrize("grain", [1, 2_000_000_000], ids=["fine times", "two-second times"])
def test_an_edit_with_the_same_size_and_times_is_seen(workspace, monkeypatch, grain):
    use_coarse_times(monkeypatch, grain)
    workspace.write("a", "0")
    seen = []
    gate = StepContract([verifier(lambda c: seen.append(bool(c.changes)))]).begin(workspace)
    for turn in range(1, 41):
        workspace.write("a", str(turn % 2))
        os.utime(workspace / "a", ns=(0, 0))
        gate.check()
    assert seen == [True, False] * 20


def test_a_fresh_check_sees_a_write_that_moves_no_stamp(workspace, monkeypatch):
    workspace.write("a", "0")
    monkeypatch.setattr(_scanner, "is_settled", lambda *_: True)
    with (workspace / "a").open("r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        memory[0:1] = b"1"
        gate = StepContract([Frozen("a")]).begin(workspace)
        memory[0:1] = b"2"  # the page is dirty already, so the kernel does not notice
    assert gate.check(fresh=True).codes == gate.check().codes == ("frozen_modified",)


@pytest.mark.parametrize("grain", [1, 2_000_000_000], ids=["fine times", "two-second times"])
def test_a_file_that_is_added_within_a_tick_is_seen(workspace, monkeypatch, grain):
    use_coarse_times(monkeypatch, grain)
    seen = []
    gate = StepContract([verifier(lambda c: seen.append(len(c.changes.added)))]).begin(workspace)
    for turn in range(20):
        workspace.write(f"folder/{turn}", "")
        gate.check()
    assert seen == list(range(1, 21))


def test_a_new_file_is_seen_where_the_times_of_folders_stand_still(workspace, monkeypatch):
    """Such a file system is simulated: no stamp ever moves."""
    monkeypatch.setattr(_scanner, "is_settled", lambda *_: True)
    monkeypatch.setattr(_tree, "stamped", lambda status: status.st_ino)
    gate = StepContract([Changed()]).begin(workspace)
    workspace.write("new", "")
    assert_accepted(gate.check())


def test_a_system_that_cannot_open_folders_finds_the_same_tree(workspace, monkeypatch):
    workspace.write_all({"a": "1", "b/c": "2"})
    usual = Scanner(workspace.root, Rules()).scan().tree
    monkeypatch.setattr(os, "supports_fd", set())
    scanner = Scanner(workspace.root, Rules())
    assert scanner.scan().tree == usual
    workspace.write("b/c", "3")
    assert difference(usual, scanner.scan().tree).keys() == {"b/c"}


def clear(path):
    shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)


MAKERS = {
    "file": lambda path, n: path.write_text("x" * n),
    "folder": lambda path, n: path.mkdir(),
    "link": lambda path, n: path.symlink_to("ab"[n % 2]),
    "fifo": lambda path, n: os.mkfifo(path),
    "nothing": lambda path, n: None,
}
PLACES = st.sampled_from(["a", "b", "a/a", "a/b", "b/a", "a/b/c", "\udcff"])
TURNS = st.lists(st.lists(st.tuples(st.sampled_from(list(MAKERS)), PLACES), max_size=4), max_size=6)


@settings(max_examples=150)
@given(TURNS, st.booleans())
def test_a_repeated_scan_finds_what_a_first_one_would(turns, old):
    with (
        Workspace({}) as workspace,
        mock.patch.object(_scanner, "is_settled", return_value=old),
    ):
        scanner, size = Scanner(workspace.root, Rules()), 0
        for edits in turns:
            for maker, place in edits:
                size += 1  # so that no stamp depends on the clock
                with suppress(OSError):
                    path = workspace.root / place
                    path.parent.mkdir(parents=True, exist_ok=True)
                    clear(path)
                    MAKERS[maker](path, size)
                for parent in Path(place).parents:
                    if (workspace.root / parent).is_dir():
                        os.utime(workspace.root / parent, ns=(size, size))
            assert scanner.scan().tree == Scanner(workspace.root, Rules()).scan().tree


def test_a_file_that_vanishes_between_listing_and_reading_is_deleted(workspace, monkeypatch):
    workspace.write_all({"gone": "1", "stays": "1"})
    monkeypatch.setattr(_scanner, "is_settled", lambda *_: False)
    gate = StepContract([Frozen("gone", "stays")]).begin(workspace)
    read = _scanner.entry_of
    monkeypatch.setattr(_scanner, "entry_of", lambda *a: clear(workspace / "gone") or read(*a))
    (refusal,) = gate.check().refusals
    assert (refusal.code, refusal.details["paths"]) == ("frozen_deleted", ["gone"])


UNREADABLE = """\
import os, donegate
frozen = donegate.Frozen("file", "folder/**", allow_new=True)
gate = donegate.StepContract([frozen, donegate.FileCheck("folder/x", exists=False)]).begin(".")
for path in ("file", "folder"):
    mode = os.stat(path).st_mode
    os.chmod(path, 0)
    print(*gate.check().codes)
    os.chmod(path, mode)
print(gate.check().accepted)
"""


@needs("setpriv")
def test_what_becomes_unreadable_is_a_change_until_it_can_be_read_again(workspace):
    workspace.write_all({"file": "1", "folder/file": "2"})
    as_a_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (not os.geteuid())
    said = subprocess.check_output([*as_a_user, sys.executable, "-c", UNREADABLE], cwd=workspace)
    assert said.decode().splitlines() == ["frozen_modified", "frozen_deleted file_present", "True"]


RULES = st.sampled_from(
    "a a/ /a a/b b/ a/* a/** **/b *.x * !a !a/ !a/b/ !*/ !b a/**/b !*.x a/*/ **/a/b [ab] ** "
    r"?.x f.[xy] \a c\.x/ [!zz].x".split()
)
PATHS = [f"{folder}f.x" for folder in ("", "a/", "b/", "a/b/", "b/a/", "a/a/b/", "b/a/b/", "c.x/")]


@needs("git")
@settings(max_examples=60)
@example(["b/*", "!b/.gitkeep"], [], "b")
@given(st.lists(RULES, max_size=4), st.lists(RULES, max_size=2), st.sampled_from(["b", "b/a"]))
def test_a_subfolder_goes_by_its_repositorys_rules_unless_they_ignore_all(top, nested, inside):
    ignores = {".gitignore": "\n".join(top), "b/.gitignore": "\n".join(nested)}
    with Workspace(dict.fromkeys([*PATHS, "b/a/a/b/f.x"], "") | ignores) as workspace:
        root = workspace.root / inside
        (root / "any").mkdir()
        git = "git -c core.excludesFile="
        subprocess.run("git init -q --template=", shell=True, cwd=workspace, check=True)
        if not subprocess.call(f"{git} check-ignore -q {inside}/any", shell=True, cwd=workspace):
            subprocess.run("git init -q --template=", shell=True, cwd=root, check=True)
        listed = f"{git} ls-files -o --exclude-standard"
        visible = subprocess.check_output(listed, shell=True, cwd=root, text=True).split()
        shutil.rmtree(root / ".git", ignore_errors=True)
        scanner = Scanner(root, Rules())
        tree = scanner.scan().tree
        assert {path for path in tree if not scanner.rules.is_ignored(path)} == set(visible)


@needs("git")
def test_a_worktree_inside_the_workspace_counts_only_if_the_agent_made_it(workspace):
    def git(line):
        words = ["git", "-c", "user.name=x", "-c", "user.email=x@example.com", *line.split()]
        subprocess.run(words, cwd=workspace, check=True, capture_output=True)

    workspace.write("app.py", "1")
    for line in ("init", "add .", "commit -m start", "worktree add --detach trees/old"):
        git(line)
    gate = StepContract([Changed()]).begin(workspace)
    workspace.write("trees/old/app.py", "2")
    assert gate.check().codes == ("not_changed",)
    git("worktree add --detach trees/new")
    assert_accepted(gate.check())


def test_a_resumed_run_hashes_only_what_changed(workspace, tmp_path, monkeypatch):
    workspace.write_all({f"f{n}": "0" for n in range(300)})
    monkeypatch.setattr(_scanner, "is_settled", lambda *_: True)  # written long ago
    contract = StepContract([Changed("f7", only=True)])
    contract.begin(workspace, journal=tmp_path / "run.jsonl")
    workspace.write("f7", "edited")
    read, real = [], _scanner.entry_of
    monkeypatch.setattr(_scanner, "entry_of", lambda *a: read.append(Path(a[0]).name) or real(*a))
    assert_accepted(contract.resume(tmp_path / "run.jsonl").check())
    assert read == ["f7"]
    (memo,) = tmp_path.glob(".donegate/scan-*")
    memo.write_bytes(memo.read_bytes().replace(b"f7", b"f8"))
    assert_accepted(contract.resume(tmp_path / "run.jsonl").check())
    assert len(read) == 301


def test_a_large_file_is_hashed_without_being_held(workspace):
    with (workspace / "large").open("wb") as file:
        file.truncate(200 << 20)
    tracemalloc.start()
    gate = StepContract([Changed()]).begin(workspace)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 << 20
    with (workspace / "large").open("r+b") as file:
        file.seek(-1, os.SEEK_END)
        file.write(b"x")
    assert_accepted(gate.check())


def test_unchanged_contents_are_not_copied_again(workspace, tmp_path):
    workspace.write_all({"tests/a": "same", "tests/b": "same", "tests/c": "other"})
    kept = []
    for name in ("one", "two"):
        StepContract([Frozen("tests/**")]).begin(workspace, journal=tmp_path / name)
        kept.append({file.stat().st_ino for file in tmp_path.glob(".donegate/objects/*")})
    assert kept[0] == kept[1]
    assert len(kept[0]) == 2


def test_a_damaged_copy_is_made_anew_by_the_next_run(workspace, tmp_path):
    workspace.write("a", "before")
    contract = StepContract([Frozen("a")])
    contract.begin(workspace, journal=tmp_path / "one")
    (kept,) = tmp_path.glob(".donegate/objects/*")
    kept.write_text("beforx")
    gate = contract.begin(workspace, journal=tmp_path / "two")
    workspace.write("a", "after")
    gate.restore()
    assert (workspace / "a").read_text() == "before"
