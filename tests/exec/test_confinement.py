"""A confined job changes nothing outside its copy, and reaches no service of the owner's."""

import os
import shutil
import socket
import subprocess
import sys

import pytest

from donegate._common.errors import CannotVerify
from donegate._exec import running
from donegate._exec.executor import Local, passes_trial
from donegate._exec.process import Job
from donegate._files.scratch import scratch_copy
from donegate._files.store import Store
from donegate.sandbox import Sandbox

needs_confinement = pytest.mark.skipif(
    not (os.environ.get("CI") and os.name == "posix") and not Local().can_confine(),
    reason="this system cannot confine",
)


@pytest.fixture(params=["overlay", "copy"])
def confined(request, tmp_path):
    """Runs Python source, confined, in a copy of tmp_path/work."""
    (work := tmp_path / "work").mkdir()
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/diary").write_text("ten years")
    (work / "link").symlink_to(tmp_path / "notes")
    with scratch_copy(work, (), {}, Store(), overlay=request.param == "overlay") as scratch:

        def run(source, confined=True, **options):
            arguments = [sys.executable, "-c", source]
            job = Job(
                arguments,
                scratch.cwd,
                dict(os.environ),
                60,
                scratch=scratch,
                confined=confined,
                **options,
            )
            return Local().run(job)

        run.root = scratch.root
        yield run


@needs_confinement
@pytest.mark.parametrize(
    "harm", ["os.remove(p)", "open(p, 'w')", "os.chmod(p, 0)", "os.rename(p, 'taken')"]
)
def test_files_outside_stay_as_they_are_also_through_a_link(confined, tmp_path, harm):
    diary = tmp_path / "notes/diary"
    mode = diary.stat().st_mode
    for path in (str(diary), "link/diary"):
        assert "tried" in confined(f"import os; p = {path!r}; print('tried'); {harm}").output
        assert (diary.read_text(), diary.stat().st_mode) == ("ten years", mode)


@needs_confinement
def test_it_writes_to_its_copy_its_temporary_folder_and_what_is_named(confined, tmp_path):
    (shared := tmp_path / "shared").mkdir()
    source = f"open('made', 'w'); open({str(shared / 'report')!r}, 'w'); open(os.devnull, 'w')"
    source = f"import os, tempfile; {source}; print(tempfile.mkstemp()[1])"
    result = confined(source, writable=[shared])
    assert result.ok, result.output
    assert (confined.root / "made").exists()
    assert (shared / "report").exists()
    assert not (tmp_path / "work/made").exists()
    assert not os.path.exists(result.output.strip())


@needs_confinement
@pytest.mark.parametrize("family", ["AF_INET", "AF_UNIX"])
def test_it_reaches_no_service_of_the_owners(confined, tmp_path_factory, family):
    with socket.socket(getattr(socket, family)) as server:
        path = str(tmp_path_factory.mktemp("s") / "s")
        server.bind(("127.0.0.1", 0) if family == "AF_INET" else path)
        server.listen()
        server.setblocking(False)
        address = server.getsockname()
        if family == "AF_UNIX":
            os.rename(path, address := f"{path}2")  # as ssh does with its own
        result = confined(f"import socket; socket.socket(socket.{family}).connect({address!r})")
        assert "Error" in result.output
        with pytest.raises(BlockingIOError):
            server.accept()


@needs_confinement
def test_with_only_its_writes_confined_it_reaches_a_service(confined, tmp_path):
    diary = tmp_path / "notes/diary"
    with socket.create_server(("127.0.0.1", 0)) as server:
        source = f"import os, socket; socket.create_connection({server.getsockname()!r})\n"
        result = confined(f"{source}print('connected'); os.remove({str(diary)!r})", "writes")
    assert ("connected" in result.output, diary.exists()) == (True, True)


@needs_confinement
def test_it_cannot_end_a_process_of_the_owners(confined):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as other:
        assert not confined(f"import os; os.kill({other.pid}, 9)").ok
        other.communicate(b"\n")
    assert other.returncode == 0


@needs_confinement
@pytest.mark.skipif(sys.platform != "linux", reason="macOS has one loopback for all")
def test_it_has_a_loopback_terminals_and_locks_of_its_own(confined):
    source = "import socket, os, multiprocessing; os.openpty(); multiprocessing.Lock()\n"
    source += (
        "s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname())"
    )
    result = confined(source)
    assert result.ok, result.output


@needs_confinement
@pytest.mark.skipif(sys.platform != "linux", reason="layers are Linux's")
def test_a_tools_cache_is_read_and_written_but_stays_as_it_was(confined, tmp_path, monkeypatch):
    monkeypatch.setenv("GOCACHE", str(cache := tmp_path / "notes"))
    source = f"p = {str(cache / 'diary')!r}; open(p, 'a').write('!'); print(open(p).read())"
    assert confined(source).output.strip() == "ten years!"
    assert (cache / "diary").read_text() == "ten years"


@needs_confinement
def test_the_commands_own_status_comes_back(confined):
    assert confined("raise SystemExit(3)").returncode == 3


def test_a_means_that_does_not_stop_the_trial_write_does_not_count():
    assert not passes_trial(running.run, os.environ)


def test_without_confinement_a_confined_job_is_not_run(tmp_path, monkeypatch):
    monkeypatch.setenv("DONEGATE_CONFINE", "0")
    job = Job([sys.executable, "-c", "open('ran', 'w')"], tmp_path, {}, 60, confined=True)
    assert not Local().can_confine()
    with pytest.raises(CannotVerify, match="confine"):
        Local().run(job)
    assert not (tmp_path / "ran").exists()


@needs_confinement
@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
@pytest.mark.parametrize("isolate", [True, False])
def test_a_job_in_a_sandbox_can_be_confined(isolate):
    assert Local(Sandbox(isolate=isolate)).can_confine()
