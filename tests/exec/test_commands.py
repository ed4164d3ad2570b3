"""Running commands: their verdicts, their limits, and the processes that they start."""

import asyncio
import os
import signal
import subprocess
import sys
import tracemalloc

import pytest
from support import is_running, python, wait_for

from donegate import CommandSucceeds, StepContract, verifier
from donegate.testing import assert_accepted, assert_refused


def check(workspace, command, **options):
    return StepContract([CommandSucceeds(command, **options)]).begin(workspace).check()


@pytest.mark.parametrize(
    ("command", "options", "code", "said"),
    [
        ("cat", {}, None, ""),  # there is no stdin to wait for
        ("echo oops >&2; exit 3", {}, "command_failed", "oops"),
        ("exit 3", {"exit_codes": [0, 3]}, None, ""),
        ("true", {"exit_codes": 1}, "command_failed", "not 1"),
        ("kill -9 $$", {}, "command_failed", "-9"),
        ("echo $WHO", {"output_contains": "me", "env": {"WHO": "me"}}, None, ""),
        ("echo fine", {"output_contains": "built"}, "command_output", "lacks 'built'"),
        ("echo warning", {"output_lacks": "warning"}, "command_output", "contains 'warning'"),
        ("no-such-program", {}, "command_missing", "no-such-program"),
        (["no-such-program"], {}, "command_missing", "no-such-program"),
        ("./build.sh", {}, "command_failed", "build.sh"),
        (["echo", "$HOME; exit 1"], {"output_contains": "$HOME; exit 1"}, None, ""),
        (
            "echo $A_TOKEN; false",
            {"env": {"A_TOKEN": "0123456789"}},
            "command_failed",
            "[$A_TOKEN]",
        ),
    ],
)
def test_verdicts(workspace, command, options, code, said):
    verdict = check(workspace, command, **options)
    assert_refused(verdict, code, mentions=said) if code else assert_accepted(verdict)


def test_a_gigabyte_of_output_is_searched_whole_and_kept_small(workspace):
    half = "head -c 500000000 /dev/zero"
    tracemalloc.start()
    verdict = check(workspace, f"{half}; echo warning; {half}", output_lacks="warning")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_refused(verdict, "command_output")
    assert peak < 50_000_000


def test_stale_bytecode_is_not_what_a_command_runs(workspace, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    workspace.write("app.py", "assert 1")
    subprocess.run(python("import app"), cwd=workspace, check=True)
    before = (workspace / "app.py").stat()
    workspace.write("app.py", "assert 0")
    os.utime(workspace / "app.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_refused(check(workspace, python("import app")), "command_failed")


@pytest.fixture
def child(tmp_path):
    """A command that starts a child and waits; and a function that gives the child's id."""
    file = tmp_path / "pid"

    def pid():
        wait_for(lambda: file.exists() and file.read_text().endswith("\n"))
        return int(file.read_text())

    return f"(trap '' TERM; exec sleep 300) & echo $! > {file}; wait", pid


def test_a_timeout_ends_the_whole_group(workspace, child):
    command, pid = child
    assert_refused(check(workspace, command, timeout=2), "command_timed_out", kind="fixable")
    wait_for(lambda: not is_running(pid()))


def test_the_callers_timeout_ends_the_whole_group(workspace, child):
    command, pid = child
    gate = StepContract([CommandSucceeds(command)]).begin(workspace)
    assert_refused(gate.claim_done(timeout=2), "timeout", kind="unverified")
    wait_for(lambda: not is_running(pid()))


def test_cancelling_ends_the_whole_group(workspace, child):
    command, pid = child

    async def main():
        gate = await StepContract([CommandSucceeds(command)]).abegin(workspace)
        task = asyncio.ensure_future(gate.acheck())
        await asyncio.to_thread(pid)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    wait_for(lambda: not is_running(pid()))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_group_ends_with_the_host(workspace, child, number):
    command, pid = child
    program = (
        "import signal, sys, donegate as d\nsignal.signal(2, signal.default_int_handler)\n"
        "relay = lambda output: print('running', flush=True)\n"
        "runs = d.verifier(lambda c: c.run(sys.argv[1], on_output=relay))\n"
        "d.StepContract([runs]).begin().check()"
    )
    arguments = [*python(program), f"echo; {command}"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(arguments, cwd=workspace, **pipes) as host:
        assert host.stdout.readline() == b"running\n"
        assert is_running(pid())
        host.send_signal(number)
    wait_for(lambda: not is_running(pid()))


def test_a_background_process_neither_blocks_the_verdict_nor_outlives_it(workspace, child):
    command, pid = child
    assert_accepted(check(workspace, command.removesuffix("; wait")))
    wait_for(lambda: not is_running(pid()))


def test_a_daemon_that_left_the_group_does_not_block_the_verdict(workspace, tmp_path):
    start = (
        "import subprocess\ndaemon = subprocess.Popen(['sleep', '300'], start_new_session=True)\n"
        "print(daemon.pid, file=open('{}', 'w'))"
    )
    try:
        assert_accepted(check(workspace, python(start.format(tmp_path / "pid"))))
    finally:
        os.kill(int((tmp_path / "pid").read_text()), signal.SIGKILL)


def test_any_verifier_may_run_commands_sync_or_async(workspace):
    async def asks(context):
        result = await context.arun([sys.executable, "-c", "print(6 * 7)"])
        context.note(f"{result.output.strip()} {context.run('exit 4').returncode}")

    assert StepContract([verifier(asks)]).begin(workspace).check().notes == ("42 4",)
