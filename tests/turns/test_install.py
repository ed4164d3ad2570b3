"""The hooks in each host's settings."""

import json
import os
import subprocess
import sysconfig
from pathlib import PureWindowsPath

import pytest
from support import UNITTEST_PROJECT

from donegate.cli import _install
from donegate.cli._hosts import HOSTS


def hooks_of(project, name):
    hooks = json.loads(project.read(HOSTS[name].settings))["hooks"]
    return {event: entries[-1].get("hooks", entries)[-1] for event, entries in hooks.items()}


@pytest.mark.parametrize("name", HOSTS)
def test_hooks_are_merged_once_and_nothing_is_lost(project, cli, name):
    path, stop = HOSTS[name].settings, HOSTS[name].events[2]
    theirs = {"command": "lint"} if HOSTS[name].is_flat else {"hooks": [{"command": "lint"}]}
    old = {"docs": "https://example.com/*é*/", "hooks": {stop: [theirs], "Other": [theirs]}}
    project.write(path, "\ufeff" + json.dumps(old, indent=4).replace("\n", "\r\n"))
    (project / path).chmod(0o600)
    cli("init", "--hook", name)
    once = project.read(path)
    cli("init", "--hook", name)
    assert project.read(path) == once
    assert (project / path).stat().st_mode & 0o777 == 0o600
    cli("init", "--hook", name, "--timeout", "40")
    new = json.loads(project.read(path))
    assert (new["docs"], new["hooks"]["Other"]) == (old["docs"], [theirs])
    assert new["hooks"][stop][:-1] == [theirs]
    ours = hooks_of(project, name)[stop]
    assert f"hook {name} --timeout 40 || " in ours["command"]
    assert ours["timeout"] == (100_000 if name == "gemini" else 100)
    assert new["hooks"].keys() == {"Other", *HOSTS[name].events}


@pytest.mark.parametrize(
    "text",
    [
        "{oops",
        "[]",
        '{"hooks": []}',
        '{"hooks": {"Stop": {}}}',
        '{"hooks": {"Stop": [{"hooks": 3}]}}',
    ],
)
def test_settings_that_cannot_be_merged_are_left_alone(workspace, cli, text):
    workspace.write_all(UNITTEST_PROJECT | {".claude/settings.json": text})
    result = cli("init", "--hook", "claude")
    assert (result.code, "settings.json" in result.err) == (2, True)
    assert workspace.read(".claude/settings.json") == text
    assert not (workspace / "donegate.toml").exists()


def test_comments_in_settings_are_kept_in_a_copy(project, cli):
    text = '{\n  // mine\n  "theme": "dark" /* too */\n}\n'
    project.write(".gemini/settings.json", text)
    assert "settings.json.bak" in cli("init", "--hook", "gemini").out
    assert project.read(".gemini/settings.json.bak") == text
    assert json.loads(project.read(".gemini/settings.json"))["theme"] == "dark"


@pytest.mark.parametrize("name", HOSTS)
def test_a_colleague_who_lacks_the_program_is_told_and_not_blocked(project, cli, name):
    cli("init", "--hook", name)
    command = hooks_of(project, name)[HOSTS[name].events[1]]["command"]
    command = command.replace(sysconfig.get_path("scripts"), "/home/other/bin")
    done = subprocess.run(["/bin/sh", "-c", command], capture_output=True, env={"PATH": os.defpath})
    reply = json.loads(done.stdout)
    assert (done.returncode, "decision" in reply, reply.get("continue", True)) == (0, False, True)
    assert "nothing is verified, as the program" in str(reply)


@pytest.mark.parametrize(
    ("old", "is_kept"),
    [
        ("uv run donegate", True),
        ("/home/other/.venv/bin/donegate", False),
        ("'/home/an other/bin/donegate'", False),
        ('C:/"An Other"/Scripts/donegate.exe', False),
    ],
)
def test_older_settings_keep_the_users_edits_and_lose_another_machines_path(
    project, cli, old, is_kept
):
    hook = {"type": "command", "command": f"{old} hook claude --timeout 7", "timeout": 9}
    project.write(".claude/settings.json", json.dumps({"hooks": {"Stop": [{"hooks": [hook]}]}}))
    cli("init", "--hook", "claude")
    new = hooks_of(project, "claude")["Stop"]
    program = old if is_kept else _install.launcher()
    assert new["command"].startswith(f"{program} hook claude --timeout 7 || echo")
    assert new["timeout"] == 9


def test_on_windows_the_line_is_one_that_every_shell_there_reads(project, cli, monkeypatch):
    monkeypatch.setattr(_install, "IS_WINDOWS", True)
    program = _install._program(PureWindowsPath(r"C:\Users\Jo Do\Scripts\donegate.exe"))
    assert program == 'C:/Users/"Jo Do"/Scripts/donegate.exe'
    monkeypatch.setattr(_install, "launcher", lambda: program)
    for name, key, ending in [
        ("claude", "command", ""),
        ("codex", "commandWindows", ""),
        ("copilot", "powershell", ""),
        ("gemini", "command", "; exit 0"),
    ]:
        cli("init", "--hook", name)
        line = hooks_of(project, name)[HOSTS[name].events[2]][key]
        assert line == f"{program} hook {name} --timeout 540{ending}"


def test_the_command_works_with_no_shell_too(project, agent):
    model = agent(options=["--timeout", "60", "||", "echo", "{}"])
    assert model.start().output == {}
