"""Fixtures that drive the command line and the hooks."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
from support import UNITTEST, UNITTEST_PROJECT

from donegate.cli import main


@pytest.fixture(autouse=True)
def state(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("state")
    monkeypatch.setenv("DONEGATE_STATE_DIR", str(folder))
    for name in ("CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR", "CURSOR_PROJECT_DIR", "COPILOT_CLI"):
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture
def cli(workspace, monkeypatch, capsys):
    """Runs a command in the workspace, in this process."""
    monkeypatch.chdir(workspace)

    def run(*words):
        code = main(words)
        out, err = capsys.readouterr()
        data = json.loads(out) if "--json" in words else None
        codes = [refusal["code"] for refusal in (data or {}).get("refusals", ())]
        return SimpleNamespace(code=code, out=out, err=err, data=data, codes=codes)

    return run


@pytest.fixture
def project(workspace):
    """A project with a bug, whose contract runs no command and so is quick."""
    workspace.write_all(UNITTEST_PROJECT)
    workspace.write(
        "donegate.toml",
        'max_claims = 3\nignore = ["*.log"]\n'
        '[[verifiers]]\ntype = "FileCheck"\npath = "calc.py"\ncontains = "~middle"\n'
        '[[verifiers]]\ntype = "Frozen"\npatterns = ["tests/**"]\nallow_new = true\n',
    )
    return workspace


@pytest.fixture
def tested_project(project):
    command = json.dumps(UNITTEST)
    project.append("donegate.toml", f'[[verifiers]]\ntype = "TestsPass"\ncommand = {command}\n')
    return project


@pytest.fixture
def git(workspace):
    def run(*words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *identity, *words], cwd=workspace, check=True, capture_output=True)

    run("init", "-q", "-b", "main")
    return run


class Clone:
    def __init__(self, root, name):
        self.root, self.name = root, name

    def __call__(self, line):
        run = subprocess.run(line, shell=True, cwd=self.root, capture_output=True, text=True)
        assert run.returncode == 0, run.stderr + run.stdout
        return run.stdout

    def sign_in(self):
        self(f"git config user.name {self.name} && git config user.email {self.name}@example.com")
        return self

    def push(self, edit):
        self(
            f"git pull -q && {edit} && git add -A && git commit -qm '{self.name} work' && git push"
        )

    def publish(self, folder):
        """Make a remote in the folder, and return a colleague's clone of it."""
        self(f"git clone -q --bare . {folder}/origin && git remote add origin {folder}/origin")
        self(f"git push -qu origin main && git clone -q {folder}/origin {folder}/theirs")
        return Clone(folder / "theirs", "colleague").sign_in()


@pytest.fixture
def clone(workspace):
    return Clone(workspace.root, "dev")


class Agent:
    """Plays a host: starts the hook as a process, with that host's messages."""

    def __init__(self, host, root, session="one", options=()):
        self.host, self.root, self.session, self.options = host, root, session, options
        self.retries = 0

    def start(self, source="startup"):
        if self.host == "cursor":
            return self.send("sessionStart", session_id=self.session, is_background_agent=False)
        return self.send("SessionStart", source=source)

    def prompt(self, text="Fix the median."):
        names = {"gemini": "BeforeAgent", "cursor": "beforeSubmitPrompt"}
        return self.send(names.get(self.host, "UserPromptSubmit"), prompt=text)

    def stop(self, **fields):
        active = self.retries > 0
        if self.host == "cursor":
            event, own = "stop", {"status": "completed", "loop_count": self.retries}
        elif self.host == "gemini":
            own = {"prompt": "Fix it.", "prompt_response": "Done.", "stop_hook_active": active}
            event = "AfterAgent"
        else:
            event, own = "Stop", {"last_assistant_message": "Done.", "stop_hook_active": active}
        reply = self.send(event, **own | fields)
        self.retries = self.retries + 1 if reply.followup else 0
        return reply

    def send(self, event, **fields):
        if self.host == "cursor":
            common = {"conversation_id": self.session, "workspace_roots": [str(self.root)]}
            common["cursor_version"] = "2.0"
        else:
            common = {"session_id": self.session, "cwd": str(self.root), "transcript_path": None}
        return self.raw(json.dumps({"hook_event_name": event} | common | fields).encode())

    def command(self, name=None):
        return [sys.executable, "-m", "donegate", "hook", name or self.host, *self.options]

    def raw(self, data, command=None):
        done = subprocess.run(
            command or self.command(),
            input=data,
            capture_output=True,
            cwd=os.path.dirname(sys.executable),
            timeout=120,
        )
        assert done.returncode == 0, done.stderr
        assert b"Traceback" not in done.stderr
        output, stderr = json.loads(done.stdout), done.stderr.decode()
        if self.host == "cursor":
            assert output.keys() <= {"followup_message", "continue", "additional_context"}
            followup, notice = output.get("followup_message", ""), stderr
        else:
            assert output.keys() <= {"decision", "reason", "systemMessage", "hookSpecificOutput"}
            assert output.get("decision") == ("block" if output.get("reason") else None)
            followup, notice = output.get("reason", ""), output.get("systemMessage", "")
        block = "" if "Tell the user this" in followup else followup
        return SimpleNamespace(
            output=output, block=block, followup=followup, notice=notice, stderr=stderr
        )


@pytest.fixture
def agent(workspace):
    return lambda host="claude", **options: Agent(host, workspace.root, **options)


@pytest.fixture(params=["claude", "codex", "gemini", "cursor"])
def host(request):
    return request.param
