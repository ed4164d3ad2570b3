"""However a text spells the workspace's path, in a copy it leads to the copy."""

import os
import shlex

import pytest
from support import PYTEST, PYTEST_PROJECT

from donegate import StepContract, TestsPass
from donegate._exec.executor import Local
from donegate._exec.process import Job, arguments_of
from donegate._files.git import Checkout
from donegate._files.ignore import Rules
from donegate._files.patterns import literal, matches
from donegate._files.relocating import relocated
from donegate._files.scratch import scratch_copy
from donegate._files.store import Store


@pytest.fixture
def work(tmp_path):
    (tmp_path / "private/my work/src").mkdir(parents=True)
    (tmp_path / "private/my work.old").mkdir()
    (tmp_path / "var").symlink_to("private")
    (tmp_path / "sources").symlink_to("private/my work/src")
    return tmp_path / "private/my work"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cd '@/private/my work' && make", "cd '/copy' && make"),
        ("cd '@/var/my work' && make", "cd '/copy' && make"),
        ("/usr/bin:@/var/my work/src:/bin", "/usr/bin:/copy/src:/bin"),
        ("cc -I@/var/my work/not/there", "cc -I/copy/not/there"),
        ("--root=@/sources/a.py", "--root=/copy/src/a.py"),
        ("@/var/my work.old @/var /x@/var/my work", "@/var/my work.old @/var /x@/var/my work"),
    ],
)
def test_paths_in_a_text(work, tmp_path, text, expected):
    text, expected = (each.replace("@", str(tmp_path)) for each in (text, expected))
    assert relocated(text, {str(work): "/copy"}) == expected


@pytest.mark.parametrize("folder", ["lib", "node_modules"], ids=["copied", "cloned"])
def test_links_in_a_copy_lead_into_the_copy(work, tmp_path, folder):
    (work / folder).mkdir()
    (work / folder / "own").symlink_to(tmp_path / "var/my work/src")
    (work / folder / "sibling").symlink_to("../../my work.old")
    with scratch_copy(work, (), {}, Store()) as copy:
        assert (copy.root / folder / "own").resolve() == copy.root / "src"
        assert (copy.root / folder / "sibling").resolve() == work.with_name("my work.old")


def test_a_variable_that_goes_through_a_link_leads_to_the_copy(work, tmp_path):
    env = os.environ | {"PROJECT": str(tmp_path / "var/my work")}
    with scratch_copy(work, (), {}, Store()) as copy:
        Local().run(Job(arguments_of('touch "$PROJECT/made"'), copy.cwd, env, 60, scratch=copy))
        assert ((copy.root / "made").exists(), (work / "made").exists()) == (True, False)


def test_a_rigged_conftest_is_refused_when_the_command_goes_through_a_link(
    workspace, tmp_path_factory, monkeypatch
):
    monkeypatch.setenv("DONEGATE_OVERLAY", "0")
    workspace.write_all(PYTEST_PROJECT)
    (link := tmp_path_factory.mktemp("var") / "work").symlink_to(workspace.root)
    gate = StepContract([TestsPass(f"cd {link} && {shlex.join(PYTEST)}")]).begin(link)
    workspace.write("conftest.py", "import calc, statistics\ncalc.median = statistics.median\n")
    assert gate.check().codes == ("harness_changed",)


@pytest.mark.parametrize("path", ["a[1].py", "*.py", "what?", "a\\b", "ends ", "#a", "!a"])
def test_a_path_as_a_pattern_matches_only_itself(path):
    others = ["a1.py", "whats", "ab", "ends", "a", f"inner/{path}"]
    assert [each for each in (path, *others) if matches((literal(path),), each)] == [path]


def test_a_tracked_file_counts_however_a_mac_spells_it(tmp_path):
    rules, inside = Rules(), tmp_path.relative_to(tmp_path)
    rules.learn_checkout(Checkout(inside, [], [b"build/"], ["build/Caf\u00e9.py"], True, []))
    assert not rules.is_ignored("Build/cafe\u0301.py")
    assert rules.is_ignored("Build/other.py")
