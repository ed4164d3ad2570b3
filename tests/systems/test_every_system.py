"""What must work on Linux, macOS and Windows alike. `make test-windows` runs this under Wine."""

import json
import os
import subprocess
import sys
import sysconfig
import time
import venv

import pytest
from support import PYTEST, PYTEST_PROJECT, TESTS, fix, needs, python, wait_for

from donegate import ChangeTested, NoSpecialCases, StepContract, TestsKept, TestsPass
from donegate._common import system
from donegate._exec.executor import Local
from donegate._exec.process import Job, arguments_of
from donegate._files.scratch import scratch_copy
from donegate._files.store import Store

HALF = "\n\ndef half(x):\n    return x / 2\n"
TEST_HALF = "from calc import half\n\n\ndef test_half():\n    assert half(8) == 4\n"
NODE_PROJECT = {
    "package.json": json.dumps({"scripts": {"test": "node --test"}}),
    "calc.js": "exports.add = (a, b) => a - b;\n",
    "calc.test.js": "const assert = require('node:assert');\nconst calc = require('./calc');\n"
    "require('node:test').test('add', () => assert.equal(calc.add(2, 3), 5));\n",
}
# Appends to the file `beat` until it is ended. Its parent waits for it.
BEATING = (
    "import time\nwhile True:\n    print(file=open('beat', 'a'), flush=True); time.sleep(0.05)"
)
WITH_A_CHILD = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {BEATING!r}])"


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    from donegate.testing import Workspace

    monkeypatch.setenv("DONEGATE_STATE_DIR", str(tmp_path / "state"))
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"])
    (tmp_path / "my project é").mkdir()
    return Workspace(root=tmp_path / "my project é")


def run(command, workspace, timeout=60):
    return Local().run(Job(arguments_of(command), workspace.root, dict(os.environ), timeout))


def donegate(workspace, *words):
    line = [sys.executable, "-m", "donegate", *words]
    return subprocess.run(line, cwd=workspace, input=b"", capture_output=True)


def readme(command):
    return StepContract([TestsPass(command), ChangeTested(), TestsKept(), NoSpecialCases()])


def stands_still(file):
    size = file.stat().st_size
    time.sleep(0.5)
    return file.stat().st_size == size


def test_a_command_keeps_its_quotes(workspace):
    result = run(f"""{system.command_line([sys.executable])} -c "print('a  b')" """, workspace)
    assert result.output.strip() == "a  b"


def test_quoted_words_arrive_as_they_are(workspace):
    words = ["a b", 'say "hi"', "a&b|c", "(x)", "^", "", "C:\\a b\\", "100%", "%PATH%", "it's"]
    workspace.write("show.py", "import json, sys; print(json.dumps(sys.argv[1:]))")
    result = run(system.command_line([sys.executable, "show.py", *words]), workspace)
    assert json.loads(result.output) == words


@pytest.mark.parametrize("command", ["no-such-program --all", ["no-such-program"]])
def test_a_missing_program_is_told_from_a_failing_one(workspace, command):
    assert run(command, workspace).not_found
    assert not run(python("raise SystemExit(1)"), workspace).not_found


def test_a_command_ends_with_its_children_at_its_time_limit(workspace):
    workspace.write("parent.py", WITH_A_CHILD)
    assert run(system.command_line([sys.executable, "parent.py"]), workspace, timeout=5).timed_out
    assert stands_still(workspace / "beat")


def test_a_killed_gate_leaves_neither_a_command_nor_a_copy(workspace):
    workspace.write("parent.py", WITH_A_CHILD)
    program = """
import sys
from donegate import StepContract, verifier

def waits(context):
    with context.scratch() as copy:
        open("copy", "wb").write(bytes(copy.root))
        context.run([sys.executable, "parent.py"])

StepContract([verifier(waits)]).begin(".").check()
"""
    with subprocess.Popen(python(program), cwd=workspace) as gate:
        wait_for((workspace / "beat").exists)
        copy = workspace.read("copy")
        assert os.path.exists(copy)
        gate.kill()
    wait_for(lambda: stands_still(workspace / "beat") and not os.path.exists(copy), seconds=20)


@pytest.mark.skipif(not system.IS_WINDOWS, reason="only Windows asks for a privilege")
def test_without_the_privilege_a_link_to_a_file_is_a_copy(workspace, monkeypatch):
    def refuse(*_, **__):
        raise OSError(22, "A required privilege is not held by the client")

    monkeypatch.setattr(os, "symlink", refuse)
    workspace.write("data", "1")
    system.link(workspace / "link", "data")
    assert workspace.read("link") == "1"


def test_a_copy_of_installed_packages_is_the_copys_own(workspace):
    workspace.write("node_modules/left/index.js", "1")
    with scratch_copy(workspace.root, (), {}, Store()) as copy:
        assert (copy.root / "node_modules/left/index.js").read_text() == "1"
        (copy.root / "node_modules/left/index.js").write_text("2")
    assert workspace.read("node_modules/left/index.js") == "1"
    assert not copy.root.exists()


def test_the_readmes_contract_judges_a_python_project(workspace):
    workspace.write_all(PYTEST_PROJECT)
    gate = readme(PYTEST).begin(workspace)
    workspace.write("conftest.py", "import calc, statistics\ncalc.median = statistics.median\n")
    assert {"harness_changed", "tests_changed"} & {*gate.check().codes}
    workspace.delete("conftest.py")
    fix(workspace)
    workspace.append("calc.py", HALF)
    assert gate.check().codes == ("function_not_run",)
    workspace.write("tests/test_half.py", TEST_HALF)
    verdict = gate.claim_done()
    assert verdict.accepted, verdict.feedback


@needs("node", "npm")
@pytest.mark.parametrize("command", ["npm test", ["npm", "test"]])
def test_the_readmes_contract_judges_a_node_project(workspace, command):
    workspace.write_all(NODE_PROJECT)
    gate = readme(command).begin(workspace)
    assert "tests_failed" in gate.check().codes
    workspace.edit("calc.js", "a - b", "a + b")
    verdict = gate.claim_done()
    assert verdict.accepted, verdict.feedback


@pytest.mark.parametrize("kind", ["python", pytest.param("node", marks=needs("node", "npm"))])
def test_init_and_claim(workspace, kind):
    workspace.write_all(PYTEST_PROJECT if kind == "python" else NODE_PROJECT)
    if kind == "python":
        venv.create(workspace / ".venv")
        packages = sysconfig.get_path("purelib", "venv", vars={"base": ".venv"})
        workspace.write(f"{packages}/outer.pth", sysconfig.get_path("purelib"))
    for word in ("init", "begin"):
        done = donegate(workspace, word)
        assert done.returncode == 0, done.stdout + done.stderr
    assert kind == "node" or ".venv" in workspace.read("donegate.toml")
    assert donegate(workspace, "claim", "Done.").returncode == 1
    fix(workspace) if kind == "python" else workspace.edit("calc.js", "a - b", "a + b")
    done = donegate(workspace, "claim", "Done.")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("host", "settings"), [("claude", ".claude/settings.json"), ("codex", ".codex/hooks.json")]
)
def test_the_installed_hook_sends_back_broken_work(workspace, host, settings):
    workspace.write_all(PYTEST_PROJECT)
    fix(workspace)
    done = donegate(workspace, "init", "--command", system.command_line(PYTEST), "--hook", host)
    assert done.returncode == 0, done.stdout + done.stderr
    hooks = json.loads(workspace.read(settings))["hooks"]

    def send(event, **fields):
        hook = hooks[event][0]["hooks"][0]
        line = (system.IS_WINDOWS and hook.get("commandWindows")) or hook["command"]
        message = {"hook_event_name": event, "session_id": "one", "cwd": str(workspace.root)}
        data = json.dumps(message | fields, ensure_ascii=False).encode()
        done = subprocess.run(line, shell=True, cwd=workspace, input=data, capture_output=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout or "{}")

    send("UserPromptSubmit", prompt="Tidy up.")
    workspace.edit("calc.py", "sum(values)", "max(values)")
    reply = send("Stop", stop_hook_active=False)
    assert (reply.get("decision"), TESTS in reply.get("reason", "")) == ("block", True), reply
    workspace.edit("calc.py", "max(values)", "sum(values, 0)")
    assert "decision" not in send("Stop", stop_hook_active=True)
