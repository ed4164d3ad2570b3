"""A git worktree inside the project holds other files than the project's."""

import pytest
from support import UNITTEST_PROJECT, fix, needs

from donegate.cli._detect import detect

pytestmark = needs("git")


@pytest.fixture
def worktree(project, git):
    fix(project)
    git("add", "calc.py", "tests")
    git("commit", "-qm", "start")
    return lambda path: git("worktree", "add", "-q", path) or project / path


def test_a_stop_in_another_worktree_is_not_accepted(project, worktree, agent, cli):
    model = agent()
    model.start()
    model.root = worktree(".claude/worktrees/task")
    (model.root / "calc.py").write_text("broken")
    notice = model.stop().notice
    assert ("UNVERIFIED" in notice, str(model.root) in notice) == (True, True)
    assert cli("status").code == 1


def test_a_session_that_began_in_a_worktree_is_judged_there(project, worktree, agent):
    model = agent()
    model.root = worktree("task")
    project.write("task/donegate.toml", project.read("donegate.toml"))
    model.start()
    project.write("task/calc.py", "broken")
    assert "file_content" in model.stop().block


def test_a_stop_in_another_repository_within_the_project_is_judged(project, git, agent):
    model = agent()
    model.start()
    git("init", "-q", "vendor")
    model.root = project / "vendor"
    project.append("calc.py", "# work\n")
    assert "file_content" in model.stop().block


def test_commands_in_a_worktree_do_not_judge_the_checkout_around_it(worktree, cli, monkeypatch):
    cli("begin")
    monkeypatch.chdir(worktree("task"))
    result = cli("claim")
    assert (result.code, "git worktree" in result.err) == (2, True)


def test_other_checkouts_do_not_choose_the_test_command(project, worktree, git):
    worktree("task")
    git("init", "-q", "vendor")
    project.write_all({f"vendor/{path}": text for path, text in UNITTEST_PROJECT.items()})
    found = detect(project.root)
    assert found.commands[0].endswith(" -m unittest")
