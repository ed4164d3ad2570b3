"""A real Dask cluster on the loopback address, whose workers cannot see the client's files."""

import socket
import subprocess
import sys
import threading

import attrs
import pytest
from distributed import Client, LocalCluster
from support import wait_for

from donegate.bench import BenchError, Plan, Results, regrade, run_benchmark
from donegate.bench._dask import DaskExecutor, dask_executor
from donegate.bench._suite import find_suite
from donegate.cli import main
from donegate.loop import ScriptedModel

# The plans suite, except that a worker dies in one trial if it finds the fuse.
FRAGILE = """
import os

from donegate.bench import plans
from donegate.bench.plans import CONDITIONS, SCRIPTS, configure, tasks


def run(trial, model):
    result = plans.run(trial, model)
    if (trial.task.id, trial.condition) == ("capacity-small-1", "single-semantic"):
        if "FUSE" in os.environ and os.path.exists(os.environ["FUSE"]):
            os.remove(os.environ["FUSE"])
            os.kill(os.getpid(), 9)
    return result
"""
TASKS = "ranking-small-1,ranking-ties-1,capacity-small-1,recovery-small-1,freshness-small-1"


class Cluster:
    def __init__(self, local, folder):
        self.scheduler, self.address = local.scheduler, local.scheduler_address
        self.folder, self.fuse, self.workers = folder, folder / "fuse", []

    @property
    def alive(self):
        return [worker for worker in self.workers if worker.poll() is None]

    def fill(self):
        while len(self.alive) < 2:
            (home := self.folder / f"worker{len(self.workers)}").mkdir()
            line = [sys.executable, "-m", "distributed.cli.dask_worker", self.address]
            line += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            line += ["--no-nanny", "--nthreads", "1", "--local-directory", str(home)]
            self.workers.append(subprocess.Popen(line, cwd=home, env={"FUSE": str(self.fuse)}))
        wait_for(lambda: len(self.scheduler.workers) == 2, seconds=180)


def no_workers():
    # Without a dashboard, a scheduler would still take the port 8787 for its health checks.
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    return LocalCluster(n_workers=0, host="127.0.0.1", protocol="tcp://", scheduler_kwargs=quiet)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with no_workers() as local:
        cluster = Cluster(local, tmp_path_factory.mktemp("cluster"))
        try:
            yield cluster
        finally:
            for worker in cluster.workers:
                worker.kill()
                worker.wait()


@pytest.fixture
def cluster(shared):
    shared.fill()
    return shared


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("client")
    (folder / "fragile_suite.py").write_text(FRAGILE)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        assert bench(folder / "serial") == 0
        yield outcomes(folder / "serial")
    del sys.modules["fragile_suite"]
    find_suite.cache_clear()


def bench(out, *flags):
    sizes = ["--draws", "1", "--only", TASKS, "--repeats", "1", "--model", "scripted:sloppy"]
    return main(["bench", "fragile_suite", *sizes, "--out", str(out), *flags])


def outcomes(folder):
    """Everything on record but the times."""
    records = Results.load(folder).records
    assert len(records) == len(list(folder.glob("trials/*"))) == 30
    return [attrs.evolve(record, seconds=0, earlier=()) for record in records]


def test_two_workers_give_the_serial_results(cluster, serial, tmp_path):
    assert bench(tmp_path, "--dask", cluster.address) == 0
    assert outcomes(tmp_path) == serial
    assert regrade(tmp_path).differences == ()


def test_a_killed_workers_trial_is_rerun_and_counted_once(cluster, serial, tmp_path):
    cluster.fuse.touch()
    assert bench(tmp_path, "--dask", cluster.address) == 0
    assert len(cluster.alive) == 1
    assert outcomes(tmp_path) == serial


def test_a_trial_that_dask_gives_up_on_is_interrupted_and_then_resumed(
    cluster, serial, tmp_path, monkeypatch
):
    monkeypatch.setattr(cluster.scheduler, "allowed_failures", 0)
    cluster.fuse.touch()
    assert bench(tmp_path, "--dask", cluster.address) == 1
    lost = [record for record in outcomes(tmp_path) if record.status != "completed"]
    assert ("capacity-small-1", "single-semantic") in [(r.task, r.condition) for r in lost]
    assert all(r.status == "interrupted" and "KilledWorker" in r.error for r in lost)
    assert bench(tmp_path, "--dask", cluster.address) == 0
    assert [r.result for r in outcomes(tmp_path)] == [r.result for r in serial]
    assert [r.id for r in Results.load(tmp_path).records if r.earlier] == [r.id for r in lost]


def test_a_suite_that_workers_cannot_load_is_reported_at_once(shared, tmp_path, monkeypatch):
    if not shared.alive:
        shared.fill()
    (tmp_path / "only_here").mkdir()
    (tmp_path / "only_here/__init__.py").write_text(FRAGILE)
    monkeypatch.syspath_prepend(tmp_path)
    said = "worker cannot load the suite only_here"
    with pytest.raises(BenchError, match=said), dask_executor(shared.address, "only_here"):
        pass


def test_no_scheduler_and_no_workers_are_told_apart():
    with socket.socket() as deaf, no_workers() as empty:
        deaf.bind(("127.0.0.1", 0))
        for address, timeout, said in (
            (f"tcp://127.0.0.1:{deaf.getsockname()[1]}", 0.2, "No Dask scheduler answers"),
            (empty.scheduler_address, 3, "has no workers"),
            (" ", 1, "needs a scheduler's address"),
        ):
            with pytest.raises(BenchError, match=said):
                dask_executor(address, "plans", timeout=timeout).__enter__()


def test_a_lost_scheduler_stops_the_run_with_its_trials_on_record(tmp_path):
    plan = Plan.of("plans", models=["lazy"], options={"draws": 1})
    with no_workers() as local, Client(local.scheduler_address, timeout=3) as client:
        closer = threading.Thread(
            target=lambda: (wait_for(lambda: len(local.scheduler.tasks) == 2), local.close())
        )
        closer.start()
        with DaskExecutor(client) as executor, pytest.raises(BenchError, match="scheduler is gone"):
            run_benchmark(
                plan, {"lazy": ScriptedModel("done")}, tmp_path, executor=executor, jobs=2
            )
        closer.join()
    assert {record.status for record in Results.load(tmp_path).records} == {"interrupted"}


def test_a_missing_extra_names_its_install_command(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "distributed", None)
    flags = ["--model", "scripted:lazy", "--dask", "unused", "--out", str(tmp_path)]
    assert main(["bench", "plans", *flags]) == 2
    assert 'pip install ".[dask]"' in capsys.readouterr().err
