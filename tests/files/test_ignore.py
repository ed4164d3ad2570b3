"""What is skipped agrees with git as it stood at the baseline."""

import os
import re
import shutil
import subprocess
from itertools import product

import pytest
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

from donegate._files.ignore import Rules
from donegate._files.scanner import Scanner

NAMES = ["a", "b", "B", "a.b", "é", "1", "a b", "b ", "#a", "!a", "]", "-", "*"]
FOLDERS = ["".join(f"{n}/" for n in ns) for size in range(3) for ns in product("ab", repeat=size)]
FOLDERS += [f"{parent}{name}/" for parent in ("", "a/") for name in NAMES[2:]]
FILES = [f"{folder}{name}" for folder in FOLDERS for name in ("c", "b.c")]
PIECES = [*NAMES, *"/ / / * * ** **/ /** ? c . ! # [ \\ ^".split(), " ", "\\ ", "\t"]
PIECES += "[ab] [!a] [^a] [a-c] [c-a] []a] [a-] [[:upper:]] [![:digit:]] [[:no:]] [\\]] [/]".split()
lines = st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join)
# Git's manual makes the stars of "/a**" ordinary ones, but some versions let them cross folders.
lines = lines.filter(lambda line: not re.match(r"[^*?[\\]*[^*?[\\/]\*\*+\s*(/|$)", line))
rules = st.lists(st.tuples(st.sampled_from(["", "", "!"]), lines).map("".join), max_size=4)
PLACES = ("home/git/ignore", "top/.git/info/exclude", "top/.gitignore", "top/a/.gitignore")


def git(root, *arguments, given=()):
    text = b"".join(os.fsencode(path) + b"\0" for path in given)
    done = subprocess.run(["git", *arguments], cwd=root, input=text, capture_output=True)
    assert done.returncode in (0, 1), done.stderr
    return set(os.fsdecode(done.stdout).split("\0")[:-1])


@pytest.fixture
def top(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    for path in (*(f"top/{file}" for file in FILES), *PLACES):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).touch()
    git(tmp_path / "top", "init", "-q")
    return tmp_path / "top"


@given(
    texts=st.tuples(rules, rules, rules, rules),
    tracked=st.lists(st.sampled_from(FILES[:14]), max_size=2),
    start=st.sampled_from(["", "", "a/"]),
    ending=st.sampled_from(["\n", "\r\n"]),
)
@example(([], [], ["!/", "b/"], []), ["a/b/c"], "", "\n")
@example((["b"], ["!/b"], ["a/**/", "!a/a/"], []), ["b/c"], "", "\n")
@settings(
    max_examples=int(os.environ.get("EXAMPLES", 80)),
    derandomize=True,
    phases=[Phase.explicit, Phase.generate],  # each example costs three runs of git
    report_multiple_bugs=False,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
def test_skipped_folders_are_those_that_git_ignores(top, texts, tracked, start, ending):
    for place, text in zip(PLACES, texts, strict=True):
        (top.parent / place).write_bytes(("\ufeff" + ending.join(text)).encode())
    (top / ".git/index").unlink(missing_ok=True)
    git(top, "update-index", "--add", "--", *tracked)
    # With no slash, git looks on the disk for what is a folder; with "./", it sees no magic.
    asked = [f"./{path.rstrip('/')}" for path in (*FOLDERS[1:], *FILES, "a/unheard-of")]
    ignored = {path[2:] for path in git(top, "check-ignore", "-z", "--stdin", given=asked)}
    if start and git(top, "check-ignore", "-z", "--stdin", "--no-index", given=asked[:1]):
        return  # a workspace that its repository ignores is no part of it
    scanner = Scanner(top / start, Rules())
    tree = scanner.scan().tree
    if start and not scanner.rules.outer:
        return
    for path in (file for file in FILES if file.startswith(start) and "*" not in file):
        inner = path.removeprefix(start)
        assert scanner.rules.is_ignored(inner) == (path in ignored), path
        assert (inner in tree) == (path.rpartition("/")[0] not in ignored), path


def test_the_users_own_rules_and_case_setting_count_as_they_were(top, tmp_path):
    (tmp_path / "mine").write_text("A.B/\n")
    git(top, "config", "core.excludesFile", str(tmp_path / "mine"))
    git(top, "config", "core.ignoreCase", "true")
    scanner = Scanner(top, Rules())
    skipped = {".git", "a.b", "a/a.b"}
    assert set(scanner.scan().skipped) == skipped
    (tmp_path / "mine").write_text("*\n")
    assert set(Scanner(top, scanner.rules, {}).scan().skipped) == skipped


def test_a_tracked_fixture_in_node_modules_counts(top):
    for name in ("fixture", "installed"):
        shutil.copytree(top / "b/b", top / "node_modules" / name)
    git(top, "add", "node_modules/fixture")
    tree = Scanner(top, Rules()).scan().tree
    assert {path.split("/")[1] for path in tree if "node_modules" in path} == {"fixture"}
