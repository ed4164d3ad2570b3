"""Every excess here is bounded, so that a sandbox which failed would harm nothing."""

import pickle
import socket
import sys
from pathlib import Path

import pytest
from support import PYTEST, PYTEST_PROJECT, TESTS, fix, needs, python, wait_for

from donegate import CommandSucceeds, ContractError, StepContract, TestsPass
from donegate.sandbox import Sandbox, SandboxUnavailable

pytestmark = needs("bwrap")
either = pytest.mark.parametrize("isolate", [True, False], ids=["bubblewrap", "limits only"])
SLEEPERS = """
import os, time
for _ in range({count}):
    if not os.fork():
        os.setsid()
        ballast = b"x" * ({mb} << 20)
        time.sleep(120)
        os._exit(0)
time.sleep({wait})
"""
THREADS = "import threading\nfor _ in range(100): threading.Timer(120, print).start()"


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


def survivors(mark):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [path] * (str(mark).encode() in path.read_bytes())
        except OSError:
            continue
    return found


@either
def test_a_command_writes_in_its_workspace_and_keeps_its_status(work, isolate):
    result = Sandbox(isolate=isolate).run("echo hi > made; echo said; exit 3", cwd=work)
    assert (result.returncode, result.output) == (3, "said\n")
    assert (work / "made").read_text() == "hi\n"


@either
def test_a_missing_program_is_no_success(work, isolate):
    result = Sandbox(isolate=isolate).run(["no-such-program"], cwd=work)
    assert not result.ok
    assert "no-such-program" in result.output


def test_nothing_beside_the_workspace_can_be_read_or_written(work):
    (work.parent / "private").write_text("mine")
    assert "No such file" in Sandbox().run("cat ../private", cwd=work).output
    assert "Read-only" in Sandbox().run("echo x > ../escaped", cwd=work).output
    assert not (work.parent / "escaped").exists()


def test_readable_paths_show_read_only_and_less_the_hidden(work):
    shared = work.parent / "shared"
    (shared / "answers").mkdir(parents=True)
    for path in ("open", "key", "answers/one"):
        (shared / path).write_text(f"<{path}>")
    (work.parent / "link").symlink_to(shared)
    sandbox = Sandbox(
        readable=[shared, work.parent / "link"], hidden=[shared / "answers", shared / "key"]
    )
    for folder in ("shared", "link"):
        output = sandbox.run(f"cd ../{folder}; cat open key answers/one", cwd=work).output
        assert "<open>" in output
        assert "<key>" not in output
        assert "<answers" not in output
    assert not sandbox.run("touch ../shared/new || touch ../shared/answers/new", cwd=work).ok


@pytest.mark.parametrize(
    "code",
    [
        "import tempfile; tempfile.mkstemp()",
        "import multiprocessing; multiprocessing.Lock()",
        "import getpass; getpass.getuser()",
        "import socket; socket.create_server(('localhost', 0))",
    ],
)
def test_what_honest_tests_do_works(work, code):
    result = Sandbox().run(python(code), cwd=work)
    assert result.ok, result.output


@either
def test_only_isolation_cuts_the_network(work, isolate):
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"import socket; socket.create_connection({server.getsockname()}, 30)"
        assert Sandbox(isolate=isolate).run(python(code), cwd=work).ok is not isolate


@either
def test_secrets_stay_outside(work, isolate, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "abc")
    monkeypatch.setenv("WANTED_TOKEN", "def")
    sandbox = Sandbox(isolate=isolate, pass_env="WANTED_TOKEN")
    command = "echo $SHOP_API_KEY/$WANTED_TOKEN/$GIVEN"
    assert sandbox.run(command, cwd=work, env={"GIVEN": "ghi"}).output == "/def/ghi\n"


@either
@pytest.mark.parametrize(
    ("limit", "code", "said"),
    [
        ({"cpu_seconds": 0.4}, "for _ in range(10**10): pass", "processor time"),
        ({"seconds": 0.5}, "import time; time.sleep(120)", "ran for over 0.5 s"),
        ({"memory_mb": 100}, "b'x' * (300 << 20)", "MemoryError"),
        ({"memory_mb": 100}, SLEEPERS.format(count=5, mb=40, wait=120), "100 MB of memory"),
        ({"processes": 10}, SLEEPERS.format(count=40, mb=0, wait=120), "over 10 processes"),
        ({"processes": 4}, THREADS, "over 64 threads"),
        ({"file_mb": 1}, "open('big', 'wb').write(bytes(3 << 20))", "File too large"),
    ],
    ids=["cpu", "time", "memory", "memory in all", "processes", "threads", "file size"],
)
def test_each_limit_ends_the_command_and_all_that_it_started(work, isolate, limit, code, said):
    result = Sandbox(isolate=isolate, **limit).run([*python(code), work], cwd=work)
    assert not result.ok
    assert said in result.output
    assert not survivors(work)


@either
def test_nothing_outlives_a_command_that_ends_well(work, isolate):
    command = [*python(SLEEPERS.format(count=3, mb=0, wait=0)), work]
    assert Sandbox(isolate=isolate).run(command, cwd=work).ok
    assert not survivors(work)


@either
def test_nothing_outlives_a_verifiers_own_timeout(work, isolate):
    command = [*python(SLEEPERS.format(count=3, mb=0, wait=120)), work]
    check = CommandSucceeds(command, timeout=1.5, sandbox=Sandbox(isolate=isolate))
    assert not StepContract([check]).begin(work).check()
    wait_for(lambda: not survivors(work))


def test_a_sandboxed_contract_refuses_accepts_and_resumes(workspace, tmp_path_factory):
    for path, text in PYTEST_PROJECT.items():
        workspace.write(path, text)
    journal = tmp_path_factory.mktemp("state") / "run.jsonl"
    contract = StepContract([TestsPass(PYTEST, sandbox=Sandbox())])
    assert contract.begin(workspace, journal=journal).claim_done().codes == ("tests_failed",)
    fix(workspace)
    workspace.write(TESTS.replace("test_calc", "conftest"), "")  # judged in a scratch copy too
    assert pickle.loads(pickle.dumps(contract)).resume(journal).claim_done()


def test_without_bubblewrap_nothing_runs_and_nothing_is_accepted(work, monkeypatch):
    monkeypatch.setenv("PATH", str(work))
    with pytest.raises(SandboxUnavailable, match="apt install bubblewrap"):
        Sandbox().check()
    check = CommandSucceeds([sys.executable, "-c", "open('ran', 'w')"], sandbox=Sandbox())
    assert StepContract([check]).begin(work).claim_done().codes == ("verifier_error",)
    assert not (work / "ran").exists()


def test_a_bubblewrap_that_cannot_start_is_quoted(work, monkeypatch):
    (work / "bwrap").write_text("#!/bin/sh\necho 'bwrap: No permissions'; exit 1\n")
    (work / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(work))
    with pytest.raises(SandboxUnavailable, match="No permissions"):
        Sandbox().check()


@pytest.mark.parametrize("value", [0, -1, "5", None, True, float("inf"), float("nan")])
def test_a_limit_is_a_positive_number(value):
    with pytest.raises(ContractError, match="memory_mb"):
        Sandbox(memory_mb=value)
