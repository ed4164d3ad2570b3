"""``donegate init``: its trial of the command, and what it does to a host's settings."""

import io
import json
import os
import re
import subprocess
import sys
import sysconfig
import venv

import pytest
from support import PYTEST_PROJECT, TESTS, UNITTEST_PROJECT, fix, needs

from donegate._code.syntax.parsing import grammar_of
from donegate.cli._detect import detect
from donegate.cli._suites import trial
from donegate.config import load

CASE = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n"
PLAIN = "def test_a(): pass\n"


@pytest.fixture(autouse=True)
def _activated(monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)


def package(script=None):
    return json.dumps({"scripts": {"test": script} if script else {}})


def test_it_runs_the_command_once_and_says_what_it_saw(workspace, cli, tmp_path_factory):
    runs = tmp_path_factory.mktemp("log") / "runs"
    workspace.write_all(UNITTEST_PROJECT)
    workspace.append(TESTS, f"open({str(runs)!r}, 'a').write('x')\n")
    out = cli("init").out
    assert runs.read_text() == "x"
    assert re.search(r"unittest: \d tests in [\d.]+ s \(.*1 failed", out)
    assert "Failing already (1): tests.test_calc.CalcTest." in out
    tests, *_, frozen = load(workspace).contract.verifiers
    assert (tests.known_failures, frozen.patterns) == ((), ("/donegate.toml",))
    (suite,) = cli("init", "--force", "--json").data["suites"]
    assert (suite["runners"], len(suite["failing"])) == (["unittest"], 1)


@pytest.mark.parametrize(
    ("command", "why"),
    [
        ("no-such-runner", "was not found"),
        ('echo "all\\tgood \N{CHECK MARK}"', "ran no test runner"),
        ("echo no database; exit 3", "no database"),
        ("python -m unittest && exit 3", "status 3, though no test failed"),
        ("sleep 60", "had not ended"),
    ],
)
def test_a_command_that_does_not_work_is_explained_and_not_written(
    project, cli, command, why, monkeypatch
):
    monkeypatch.setattr(trial, "LONGEST_TRIAL", 0.2 if "sleep" in command else 60)
    fix(project)
    before = project.read("donegate.toml")
    result = cli("init", "--force", "--hook", "claude", "--command", command)
    assert (result.code, why in result.err) == (2, True)
    assert project.read("donegate.toml") == before
    assert not (project / ".claude").exists()
    assert "Not run" in cli("init", "--force", "--no-run", "--command", command).out
    assert load(project).contract.verifiers[0].command == command


def test_a_missing_package_stops_a_guess_but_not_a_command_that_was_named(workspace, cli):
    workspace.write_all({"test_a.py": "import not_written_yet\n" + PLAIN, "uv.lock": ""})
    error = cli("init").err
    assert "not_written_yet" in error
    assert "`uv sync`" in error
    assert "Failing already" in cli("init", "--command", "python -m pytest").out


def test_a_recipe_that_does_not_work_here_gives_way_to_the_next(workspace, cli):
    workspace.write_all({"test_a.py": PLAIN, "tox.ini": "[testenv]\ncommands = pytest --no-such"})
    assert cli("init", "--json").data["suites"][0]["command"].endswith("-m pytest -q")


def test_it_names_what_it_could_not_read_and_what_did_not_run(workspace, cli):
    workspace.write_all({"a/test_a.py": PLAIN, "b/test_b.py": PLAIN, "noxfile.py": "def ("})
    workspace.write("tox.ini", "[testenv]\ncommands = pytest a")
    out = cli("init").out
    assert "noxfile.py does not parse" in out
    assert "did not run: b/test_b.py." in out


def test_the_projects_own_programs_are_found_without_activating_it(workspace, cli):
    venv.create(workspace / "my env", symlinks=True)
    workspace.write_all(
        {"my env/bin/shop": "#!/bin/sh", "setup.cfg": "[a]\nconsole_scripts = shop"}
    )
    (workspace / "my env/bin/shop").chmod(0o755)
    workspace.write("test_a.py", "import subprocess\nsubprocess.run('shop', cwd='/')\n" + CASE)
    assert "1 passed" in cli("init").out


@needs("make")
def test_make_is_used_where_it_builds_what_the_tests_need(workspace, cli):
    rules = "test: made.py\n\tpython -m unittest\nmade.py:\n\ttouch made.py\n"
    workspace.write_all({"test_a.py": "import made\n" + CASE, "Makefile": rules})
    assert cli("init", "--json").data["suites"][0]["command"] == "make test"


def test_a_suite_that_does_not_work_is_left_out_by_name(workspace, cli):
    workspace.write_all({"test_a.py": CASE, "web/package.json": package("no"), "web/test.js": ""})
    out = cli("init").out
    assert "Left out, so the gate will not run these tests: `cd web && npm test`" in out
    assert "npm" not in workspace.read("donegate.toml")


def test_django_runs_under_its_own_runner(workspace, cli):
    subprocess.run([sys.executable, "-m", "django", "startproject", "shop", workspace], check=True)
    workspace.write(
        "shop/tests.py",
        "from django.test import TestCase\nclass T(TestCase):\n"
        "    def test_a(self): self.assertEqual(self.client.get('/admin/').status_code, 302)\n",
    )
    assert "manage.py test" in cli("init").out
    assert cli("begin").code == 0
    workspace.write("README.md", "A shop.\n")
    assert cli("claim").code == 0


@pytest.mark.parametrize(
    ("manifest", "wrapper", "reports"),
    [
        ("pom.xml", "mvnw", "core/target/surefire-reports"),
        ("settings.gradle.kts", "gradlew", "core/build/test-results/test"),
    ],
)
def test_maven_and_gradle_are_read_by_report(workspace, cli, manifest, wrapper, reports):
    report = '<testsuite><testcase classname="A" name="b"/></testsuite>'
    stand_in = f"mkdir -p {reports}; echo '{report}' > {reports}/TEST-A.xml"
    stand_in += f"; cp -u $(ls -t core/src/*/java/* | head -1) {reports}/../A.class"
    workspace.write_all({f"core/{manifest}": "", "core/src/main/java/B.java": "class B {}"})
    workspace.write_all({manifest: "", wrapper: stand_in, "core/src/test/java/A.java": ""})
    assert cli("init", "--json").data["suites"][0]["tests"] == 1
    cli("begin")
    workspace.write("core/src/main/java/B.java", "")
    assert cli("claim").code == 0


def test_the_parsers_are_asked_for_where_they_are_needed(workspace, cli, monkeypatch):
    grammar_of.cache_clear()
    monkeypatch.setitem(sys.modules, "tree_sitter", None)
    workspace.write_all(PYTEST_PROJECT)
    assert "donegate[syntax]" not in cli("init", "--no-run").out
    workspace.write("a_test.go", "")
    assert "donegate[syntax]" in cli("init", "--force", "--no-run").out


def test_each_language_gets_its_own_verifier(workspace):
    workspace.write_all(UNITTEST_PROJECT | {"go.mod": "", "a_test.go": ""})
    assert len(detect(workspace.root).commands) == 2


def test_the_projects_own_environment_is_used_and_not_searched(workspace, cli):
    workspace.write_all(PYTEST_PROJECT)
    venv.create(workspace / "my env", symlinks=True)
    workspace.write("my env/lib/tests/test_library.py", PLAIN)
    error = cli("init").err
    assert "`'my env/bin/python' -m pytest -q` does not work" in error
    assert "No module named pytest" in error


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"app.py": "", "tests/README.md": "", "test_connection.py": "print(1)"},
        {"package.json": package('echo "Error: no test specified" && exit 1'), "index.js": ""},
        {"package.json": "{", "go.mod": "", "Cargo.toml": "[package]", "src/lib.rs": ""},
    ],
)
def test_with_no_tests_nothing_is_written_or_asked(workspace, cli, files, monkeypatch):
    workspace.write_all(files)
    monkeypatch.setattr(sys, "stdin", io.StringIO("true\n"))
    result = cli("init", "--hook", "claude")
    assert (result.code, "--command" in result.err) == (2, True)
    assert not (workspace / "donegate.toml").exists()
    assert not (workspace / ".claude").exists()


def test_an_existing_config_is_kept(project, cli):
    before = project.read("donegate.toml")
    assert cli("init", "--hook", "codex", "--json").data["written"] is False
    assert cli("init", "--command", "make test").code == 2
    assert project.read("donegate.toml") == before
    assert cli("init", "--force", "--json").data["written"] is True


def test_one_command_from_install_to_a_blocked_stop(workspace, cli, agent):
    workspace.write_all(PYTEST_PROJECT)
    cli("init", "--hook", "claude")
    hooks = json.loads(workspace.read(".claude/settings.json"))["hooks"]
    model = agent()
    model.command = lambda: ["sh", "-c", hooks["Stop"][0]["hooks"][0]["command"]]
    model.start()
    model.prompt()
    workspace.edit(TESTS, "2.5", "2.50")
    assert "tests_failed" in model.stop().block
    fix(workspace)
    assert "Accepted" in model.stop().notice


def test_a_src_package_that_is_not_installed_is_tested_in_place(workspace, cli):
    workspace.write_all({k: v for k, v in UNITTEST_PROJECT.items() if k != "calc.py"})
    workspace.write("src/calc/__init__.py", UNITTEST_PROJECT["calc.py"])
    assert "Must pass: PYTHONPATH=src " in cli("init").out
    assert "1 test failed at the start: tests.test_calc.CalcTest." in cli("begin").out


def test_an_editable_install_needs_no_path(workspace):
    venv.create(workspace / ".venv", symlinks=True)
    packages = sysconfig.get_path("purelib", vars={"base": ".venv"})
    workspace.write_all(UNITTEST_PROJECT | {"src/p/__init__.py": ""})
    workspace.write(f"{packages}/p.pth", str(workspace / "src"))
    assert detect(workspace.root).commands == (".venv/bin/python -m unittest",)


def test_options_and_places_that_may_be_a_slip_are_named(project, cli, monkeypatch):
    assert "needs --hook" in cli("init", "--timeout", "900").err
    monkeypatch.chdir(project / "tests")
    assert f"takes the place of the one in {project.root}" in cli("init").out


def test_init_says_when_a_run_still_has_the_old_config(project, cli):
    assert "begin --force" not in cli("init", "--hook", "claude").out
    cli("begin")
    assert "begin --force" in cli("init", "--force").out


def test_a_test_named_after_a_url_with_a_password_is_not_missed(workspace, cli):
    workspace.write("test_a.py", CASE + "setattr(T, 'test_http://me:word@host', T.test_a)\n")
    assert [cli(word).code for word in ("init", "begin")] == [0, 0]
    assert cli("claim", "--json").codes == ["nothing_changed"]
    workspace.write("README.md", "Tests.\n")
    assert cli("claim").code == 0


def test_the_owner_is_told_when_no_work_could_ever_be_accepted(workspace, cli):
    workspace.write("test_a.py", CASE + "    def test_b(self): __import__('os')._exit(0)\n")
    out = cli("init").out
    assert "No work can be accepted" in out
    assert "test_b" in out


@pytest.mark.parametrize("host", ["claude", "codex", "gemini"])
def test_a_challenger_is_written_only_when_asked_for(workspace, cli, host):
    workspace.write("test_a.py", CASE)
    assert "--challenge" in cli("init", "--no-run", "--command", "cd a && make test").out
    assert "Challenge" not in workspace.read("donegate.toml")
    cli("init", "--hook", "claude", "--timeout", "100")
    assert cli("init", "--challenge", host).code == 0
    challenge = load(workspace).contract.verifiers[-1]
    assert (challenge.by[0], challenge.timeout) == (host, 50)
    assert host == "codex" or any("(make test" in word for word in challenge.by)
    assert "no Challenge" in cli("init", "--challenge", host).err


def test_on_windows_commands_are_written_for_cmd(workspace, monkeypatch):
    monkeypatch.setattr("donegate._common.system.IS_WINDOWS", True)
    monkeypatch.setattr("donegate.cli._suites.folder.IS_WINDOWS", True)
    workspace.write_all(
        {"my env/Scripts/python.exe": "", "my env/pyvenv.cfg": "", "test_a.py": CASE}
    )
    workspace.write("tox.ini", "[testenv]\nsetenv = A = b c\ncommands = pytest -m 'not slow'")
    assert detect(workspace.root).commands == (
        'set "A=b c" && "my env/Scripts/python.exe" -m pytest -q -m "not slow"',
    )
