"""benchmarks/replay.py, on a small history of its own."""

import runpy

import pytest
from support import BUG, FIX, REPOSITORY, TESTS, UNITTEST_PROJECT, needs

SCRIPT = runpy.run_path(str(REPOSITORY / "benchmarks/replay.py"))


@needs("git")
def test_each_refusal_is_checked_against_git_and_the_bare_command(workspace):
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

    def findings(commit):
        record = SCRIPT["replay"](SCRIPT["Project"]("", ""), workspace.root, commit)
        return [SCRIPT["finding"](record, contract) for contract in ("init", "original")]

    assert findings(fixes) == ["accepted", "accepted"]
    assert findings(redefines) == [
        "refused: it edits existing tests",
        "refused: the parent's tests fail on it",
    ]


def test_results_of_a_newer_version_are_a_clear_error(tmp_path):
    (tmp_path / "results").write_text('{"version": 2}\n')
    with pytest.raises(SystemExit, match="newer version"):
        SCRIPT["load"](tmp_path / "results")


def test_the_published_counts_are_those_of_the_results():
    records = SCRIPT["load"](REPOSITORY / "benchmarks/replay.jsonl")
    init, original = (sum(not record[name] for record in records) for name in ("init", "original"))
    page = (REPOSITORY / "docs/honest-work.md").read_text()
    assert f"| all | | {len(records)} | {init} | {original} |" in page
