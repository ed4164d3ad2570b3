"""What goes wrong on the other side is `unverified`, names its cause, and leaves nothing behind."""

import asyncio
import os
import re
import subprocess
import sys
import time

import pytest

from donegate import CommandSucceeds, ContractError, FileCheck, Kind, StepContract, Workflow
from donegate._common.errors import CannotVerify
from donegate.remote import Remote
from donegate.sandbox import Sandbox
from donegate.testing import passing

CONTRACT = StepContract([CommandSucceeds("grep -q + calc.py")])
LINGERS = "sleep 600 & echo $! >pid.log; wait"


def unverified(verdict):
    [refusal] = verdict.refusals
    assert refusal.kind is Kind.UNVERIFIED
    return f"{refusal.code}: {refusal.message}"


def shell(line):
    return subprocess.check_output(["sh", "-c", line])


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(side):
    try:
        with open(f"/proc/{int((side.folder / 'pid.log').read_text())}/stat") as status:
            return ") Z " in status.read()
    except (ProcessLookupError, FileNotFoundError):
        return (side.folder / "pid.log").exists()


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("echo No route to host >&2; exit 255", "remote_unreachable: .* No route to host"),
        ('"$@" | head -c 150; exit', "remote_unreachable: .* connection was lost"),
        ("exit", "remote_unreachable: .* must pass on standard input"),
    ],
)
def test_a_run_goes_on_once_the_connection_is_mended(side, tmp_path, fault, said):
    (wire := tmp_path / "wire").write_text('echo Welcome; "$@"')
    gate = CONTRACT.begin(Remote(["sh", wire, *side.via()], "/app"))
    side.fix()
    assert gate.check().accepted
    wire.write_text(fault)
    assert re.match(said, unverified(gate.claim_done()))
    assert not gate.needs_work
    wire.write_text('"$@"')
    gate.resume()
    assert gate.claim_done().accepted
    wire.write_text(fault)
    with pytest.raises(CannotVerify):
        gate.ensure_done()


def test_a_function_may_strip_its_output_but_not_cut_it(side):
    remote, cut = side.remote("function"), [0]
    via = Remote(lambda line: remote.via(line).strip()[cut[0] :], remote.path)
    gate = StepContract([CommandSucceeds("true")]).begin(via)
    assert gate.check()
    cut[0] = 10
    assert "cut off" in unverified(gate.check())


def test_a_function_may_be_async_and_may_raise(side):
    blocking, faults = side.remote("function").via, []

    async def via(line):
        if faults:
            raise faults.pop()
        return await asyncio.to_thread(blocking, line)

    async def work():
        gate = await CONTRACT.abegin(Remote(via, "/app"))
        side.fix()
        faults.append(TimeoutError("the sandbox has expired"))
        assert "the sandbox has expired" in unverified(await gate.acheck())
        assert (await gate.acheck()).accepted

    asyncio.run(work())


def test_a_long_request_reaches_a_function_in_pieces(side):
    text = os.urandom(60_000).hex()
    command = CommandSucceeds(
        'test "$A" = "$B"; echo ${#A}', output_contains="120000", env={"A": text, "B": text[::-1]}
    )
    assert StepContract([command]).begin(Remote(shell, side.folder)).check().accepted


def test_a_missing_folder_is_no_deletion_of_its_files(side):
    gate = CONTRACT.begin(side.remote("ssh"))
    side.fix()
    side.folder.rename(away := side.folder.with_name("away"))
    assert unverified(gate.check()).startswith("workspace_missing")
    away.rename(side.folder)
    assert gate.check().accepted


@pytest.mark.parametrize("size", ["4096", "1000000"], ids=["before the tests", "while they run"])
def test_a_full_disk_is_named(side, size):
    fills = "def test_it(tmp_path):\n    (tmp_path / 'a').write_bytes(bytes(2_000_000))\n"
    side.write({"tests/test_calc.py": fills})
    small = ["--size", size, "--tmpfs", "/small", "--setenv", "TMPDIR", "/small"]
    gate = StepContract([CommandSucceeds(side.pytest)]).begin(side.remote("bubblewrap", *small))
    assert re.match("no_room: .* no space is left in /small", unverified(gate.check()))


def test_a_missing_program_is_named(side):
    via = side.via("coreutils")
    at = via.index("/tools/sort")
    with pytest.raises(CannotVerify, match="sort: not found"):
        CONTRACT.begin(Remote([*via[: at - 2], *via[at + 1 :]], "/app"))


def test_too_much_is_refused_before_it_travels(side):
    gate = StepContract([FileCheck("calc.py")]).begin(side.remote(max_mb=1))
    with open(side.folder / "dump.bin", "wb") as file:
        file.truncate(1 << 40)
    assert re.match("remote_too_large: .*dump.bin", unverified(gate.check()))
    (side.folder / "build").mkdir()
    (side.folder / "dump.bin").rename(side.folder / "build/dump.bin")
    assert gate.check().accepted


@pytest.mark.parametrize("kind", ["ssh", "coreutils", "function"])
def test_a_commands_time_limit_ends_its_processes(side, kind):
    gate = StepContract([CommandSucceeds(LINGERS, timeout=2)]).begin(side.remote(kind))
    assert gate.check().codes == ("command_timed_out",)
    eventually(lambda: has_ended(side))


def test_a_cancelled_call_ends_them_even_if_the_connection_stays(side):
    async def work():
        gate = await StepContract([CommandSucceeds(LINGERS)]).abegin(Remote(shell, side.folder))
        check = asyncio.create_task(gate.acheck())
        await asyncio.to_thread(eventually, (side.folder / "pid.log").exists)
        check.cancel()
        await asyncio.wait([check])

    asyncio.run(work())
    eventually(lambda: has_ended(side))


@pytest.mark.parametrize("kind", ["ssh", "shell"])
def test_nothing_outlives_a_killed_gate(side, kind):
    line = f"echo ${{PYTHONPATH%%:*}} >folder.log; {LINGERS}"
    remote = f"Remote({side.via(kind) if kind == 'ssh' else ['sh', '-c']}, {str(side.folder)!r})"
    code = "from donegate import *; from donegate.remote import Remote\n"
    code += f"StepContract([CommandSucceeds({line!r})]).begin({remote}).check()"
    with subprocess.Popen([sys.executable, "-c", code]) as gate:
        eventually((side.folder / "pid.log").exists)
        folder = os.path.dirname((side.folder / "folder.log").read_text())
        assert os.path.isdir(folder)
        gate.kill()
    eventually(lambda: has_ended(side) and not os.path.exists(folder))


def test_a_local_sandbox_is_not_silently_dropped(side):
    gate = StepContract([CommandSucceeds("true", sandbox=Sandbox())]).begin(side.remote())
    assert "sandbox= confines commands on this machine" in unverified(gate.check())


@pytest.mark.parametrize(
    ("via", "path", "said"),
    [
        ("ssh box", "/app", "via is a list"),
        ([], "/app", "a list"),
        (["ssh"], "~/a", "absolute"),
        (["ssh"], "/", "root"),
    ],
)
def test_bad_arguments_are_named(via, path, said):
    with pytest.raises(ContractError, match=said):
        Remote(via, path)


def test_a_connection_that_is_lost_while_the_next_step_opens(side, tmp_path):
    class CutsTheWire:
        def begin(self, context):
            wire.write_text("exit 255")
            context.run("true")

        def verify(self, context):
            return None

    (wire := tmp_path / "wire").write_text('"$@"')
    steps = [StepContract([passing()], name="a"), StepContract([CutsTheWire()], name="b")]
    gate = Workflow(steps).begin(Remote(["sh", wire, *side.via()], "/app"))
    assert unverified(gate.complete_step()).startswith("remote_unreachable")


def test_a_rollback_deletes_nothing_that_it_has_no_backup_of(side):
    side.write({".gitignore": "out/\n", "data": "a file"})
    steps = [StepContract([passing()], name=name) for name in "ab"]
    gate = Workflow(steps).begin(side.remote())
    (side.folder / "data").unlink()
    side.write({"data/seen": "", "data/out/results": "precious"})
    gate.restart(rollback=True)
    assert (side.folder / "data").read_text() == "a file"
    assert [p.read_text() for p in side.folder.glob("data.replaced-*/out/*")] == ["precious"]
