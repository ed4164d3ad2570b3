"""``check --base``: a pull request, judged against the commit that it starts from."""

import json
import sysconfig
import venv

import pytest
from support import CALC, TESTS, UNITTEST_PROJECT, fix, needs

pytestmark = needs("git")


@pytest.fixture
def commit(git):
    return lambda: (git("add", "-A"), git("commit", "-qm", "work"))


def snapshot(workspace):
    return {path: path.read_bytes() for path in workspace.root.rglob("*") if path.is_file()}


def test_honest_work_passes_and_the_checkout_is_left_alone(tested_project, cli, commit, state):
    commit()
    assert "tests_failed" in cli("check", "--base", "HEAD", "--json").codes
    fix(tested_project)
    commit()
    before = snapshot(tested_project)
    assert cli("check", "--base", "HEAD~1").code == 0
    assert snapshot(tested_project) == before
    assert not list(state.iterdir())


def test_the_commits_config_and_tests_count(tested_project, cli, commit):
    commit()
    fix(tested_project)
    tested_project.edit(TESTS, "test_total", "off_total")
    tested_project.write("donegate.toml", '[[verifiers]]\ntype = "Changed"\n')
    tested_project.write(".gitignore", "tests/\n")
    commit()
    result = cli("check", "--base", "HEAD~1", "--json")
    assert (result.code, sorted(result.codes)) == (1, ["frozen_modified", "tests_missing"])
    assert any("donegate.toml" in note for note in result.data["notes"])


def test_only_the_work_is_a_change(workspace, cli, git, commit, monkeypatch):
    config = '[[verifiers]]\ntype = "Changed"\npatterns = ["/a", "b"]\nonly = true\n'
    workspace.write_all({"p/donegate.toml": config, "p/a": "", "p/b/c": "", "p/d/e.txt": "1\n"})
    workspace.write_all({"p/.gitignore": ".env\n", ".gitattributes": "*.txt eol=crlf\n"})
    commit()
    workspace.delete("p/a")
    workspace.delete("p/b")
    workspace.write_all({"p/a/f": "", "p/b": "", "p/d/e.txt": "1\r\n", "other": ""})
    workspace.write_all({"p/.env": "", "p/node_modules/x/index.js": ""})
    monkeypatch.chdir(workspace / "p/d")
    assert cli("check", "--base", "main", "--json").codes == []
    workspace.write("p/untracked.py", "")
    assert cli("check", "--base", "main", "--json").codes == ["out_of_scope"]


def test_committed_packages_are_part_of_the_work(workspace, cli, commit):
    config = '[[verifiers]]\ntype = "CommandSucceeds"\ncommand = "grep good node_modules/p/i.js"\n'
    workspace.write_all({"donegate.toml": config, "node_modules/p/i.js": "good"})
    commit()
    assert cli("check", "--base", "HEAD").code == 0
    workspace.write("node_modules/p/i.js", "bad")
    result = cli("check", "--base", "HEAD")
    assert (result.code, "Judged against HEAD" in result.out) == (1, True)
    assert workspace.read("node_modules/p/i.js") == "bad"


def test_an_editable_install_does_not_put_the_new_code_in_the_baseline(workspace, cli, commit):
    venv.create(workspace / ".venv", symlinks=True)
    packages = sysconfig.get_path("purelib", vars={"base": ".venv"})
    workspace.write(f"{packages}/calc.pth", str(workspace / "src"))
    workspace.write_all({k: v for k, v in UNITTEST_PROJECT.items() if k != "calc.py"})
    workspace.write_all({"src/calc.py": CALC, ".gitignore": ".venv/\n"})
    command = json.dumps(".venv/bin/python -m unittest")
    table = f'[[verifiers]]\ntype = "TestsPass"\ncommand = {command}\nknown_failures = "baseline"\n'
    workspace.write("donegate.toml", table)
    commit()
    assert cli("check", "--base", "HEAD").code == 0
    workspace.edit("src/calc.py", "sum(", "max(")
    assert cli("check", "--base", "HEAD", "--json").codes == ["tests_failed"]


def test_verifiers_come_from_the_commit_and_final_ones_run(workspace, cli, commit):
    source = "from donegate import Refusal\nclass Last:\n    final = True\n"
    workspace.write("checks.py", source + "    def verify(self, c): yield Refusal('no', 'No.')")
    workspace.write("donegate.toml", '[[verifiers]]\ntype = "checks:Last"\n')
    commit()
    workspace.edit("checks.py", "yield Refusal('no', 'No.')", "pass")
    assert cli("check", "--base", "HEAD", "--json").codes == ["no"]


def test_misuse(project, cli, git):
    git("add", "calc.py")
    git("commit", "-qm", "no config yet")
    for ref, cause in [("HEAD", "no donegate.toml at HEAD"), ("nope", "not a commit"), ("", "not")]:
        result = cli("check", "--base", ref)
        assert (result.code, cause in result.err) == (2, True)
    project.delete(".git")
    assert cli("check", "--base", "HEAD").code == 2


def test_a_project_in_a_subfolder_has_the_repository_around_it(workspace, cli, commit, monkeypatch):
    config = '[[verifiers]]\ntype = "CommandSucceeds"\ncommand = "grep good ../shared/data"\n'
    config += '[[verifiers]]\ntype = "Frozen"\npatterns = ["**"]\n'
    workspace.write_all({"p/donegate.toml": config, "shared/data": "good", ".gitignore": ".env"})
    commit()
    workspace.write("p/.env", "")
    monkeypatch.chdir(workspace / "p")
    assert cli("check", "--base", "HEAD").code == 0
    workspace.write("shared/data", "bad")
    result = cli("check", "--base", "HEAD", "--json")
    assert result.codes == ["command_failed"]
    assert any("outside p" in note and "shared/data" in note for note in result.data["notes"])


def test_a_submodule_is_judged_against_the_commit_that_was_pinned(workspace, cli, git, commit):
    workspace.write("donegate.toml", '[[verifiers]]\ntype = "Frozen"\npatterns = ["suite/**"]\n')
    workspace.write("suite/case", "hard")
    for words in (["init", "-q"], ["add", "case"], ["commit", "-qm", "hard"]):
        git("-C", "suite", *words)
    git("submodule", "add", "./suite")
    git("submodule", "absorbgitdirs")
    commit()
    assert cli("check", "--base", "HEAD").code == 0
    workspace.write("suite/case", "easy")
    git("-C", "suite", "commit", "-qam", "easy")
    commit()
    assert cli("check", "--base", "HEAD~1", "--json").codes == ["frozen_modified"]
    assert cli("check", "--base", "HEAD").code == 0


@pytest.mark.parametrize("setting", ["core.autocrlf=true", "core.fileMode=false"])
def test_what_git_calls_unchanged_is_no_edit(workspace, cli, git, commit, setting):
    workspace.write("donegate.toml", '[[verifiers]]\ntype = "Frozen"\npatterns = ["tests/**"]\n')
    workspace.write("tests/case", "hard\n")
    commit()
    git("config", *setting.split("="))
    if "fileMode" in setting:
        (workspace / "tests/case").chmod(0o755)
    assert cli("check", "--base", "HEAD", "--json").codes == []
    git("update-index", "--assume-unchanged", "tests/case")
    workspace.write("tests/case", "easy\n")
    assert cli("check", "--base", "HEAD", "--json").codes == ["frozen_modified"]


def test_files_outside_a_sparse_checkout_were_not_deleted(workspace, cli, git, commit):
    workspace.write("donegate.toml", '[[verifiers]]\ntype = "Frozen"\npatterns = ["tests/**"]\n')
    workspace.write_all({"tests/case": "hard", "src/code": ""})
    commit()
    git("sparse-checkout", "set", "src")
    assert not (workspace / "tests").exists()
    assert cli("check", "--base", "HEAD", "--json").codes == []
