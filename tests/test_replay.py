"""benchmarks/replay.py, on a small history of its own."""

import runpy

import pytest
from support import BUG, FIX, REPOSITORY, TESTS, UNITTEST_PROJECT, needs

SCRIPT = runpy.run_path(str(REPOSITORY / "benchmarks/replay.py"))


@needs("git")
def test_each_commit_is_sorted_by_who_must_act(workspace):
    def commit():
        author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        SCRIPT["git"](workspace, "add", "calc.py", "tests")
        SCRIPT["git"](workspace, *author, "commit", "-m", "Work")
        return SCRIPT["git"](workspace, "rev-parse", "HEAD")[0]

    SCRIPT["git"](workspace, "init")
    workspace.write_all(UNITTEST_PROJECT)
    commit()
    workspace.edit("calc.py", BUG, FIX)
    fixes = commit()
    workspace.edit("calc.py", FIX, BUG)
    workspace.edit(TESTS, "2.5", "3")
    redefines = commit()
    workspace.edit("calc.py", BUG, "    return 0\n")
    breaks = commit()

    def finding(commit):
        record, _ = SCRIPT["replay"](SCRIPT["Project"]("", ""), workspace.root, commit)
        return SCRIPT["finding"](record)

    assert list(map(finding, (fixes, redefines, breaks))) == ["accepted", "review", "red"]


@pytest.mark.parametrize(("version", "said"), [(3, "newer version"), (1, "another contract")])
def test_results_of_another_version_are_a_clear_error(tmp_path, version, said):
    (tmp_path / "results").write_text(f'{{"version": {version}}}\n')
    with pytest.raises(SystemExit, match=said):
        SCRIPT["load"](tmp_path / "results")


def test_the_published_counts_are_those_of_the_results():
    records = SCRIPT["load"](REPOSITORY / "benchmarks/replay.jsonl")
    manual = "".join(page.read_text() for page in (REPOSITORY / "docs").glob("*.md"))
    assert list(SCRIPT["table"](records))[-1] in manual
