"""A Dask cluster as an executor of trials. Workers need donegate, and no shared disk."""

from __future__ import annotations

import operator
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, InvalidStateError
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from typing import Any

from donegate._common.extras import needs_extra
from donegate._version import __version__
from donegate.bench._suite import BUILT_IN, BenchError, find_suite


class ClusterLost(BenchError, BrokenExecutor):
    def __init__(self) -> None:
        super().__init__("The Dask scheduler is gone. The same command resumes the run.")


class DaskExecutor(Executor):
    """``threads`` is how many trials the cluster could run at once when it was joined."""

    def __init__(self, client: Any) -> None:
        self._client = client
        # Not pure: Dask would answer a repeated trial with an earlier run's record.
        self._executor = client.get_executor(pure=False)
        self._pending: set[Future[Any]] = set()
        self._closed = threading.Event()
        self.threads: int = sum(client.nthreads().values())
        threading.Thread(target=self._watch, daemon=True).start()

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        if self._client.status != "running":
            raise ClusterLost
        # As one opaque call: Dask searches arguments for tasks and keys of its own.
        future: Future[Any] = self._executor.submit(operator.call, partial(fn, *args, **kwargs))
        self._pending.add(future)
        future.add_done_callback(self._pending.discard)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._closed.set()

    def _watch(self) -> None:
        """Dask never settles a call that was on its way when the scheduler went."""
        while not self._closed.wait(1):
            for future in self._pending.copy() if self._client.status != "running" else ():
                with suppress(InvalidStateError):
                    future.set_exception(ClusterLost())


@contextmanager
def dask_executor(address: str, suite: str, *, timeout: float = 30) -> Iterator[DaskExecutor]:
    """Join the scheduler at ``address``, and see that its workers can run ``suite``."""
    with needs_extra("dask"):
        distributed = import_module("distributed")
    if not address.strip():  # Dask would start a cluster of its own
        raise BenchError("--dask needs a scheduler's address, such as tcp://127.0.0.1:8786.")
    try:
        client = distributed.Client(address, timeout=timeout, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BenchError(
            f"No Dask scheduler answers at {address}: {error}. Start one with: dask scheduler"
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=timeout)
        except TimeoutError as error:
            raise BenchError(
                f"The Dask cluster has no workers. Start one with: dask worker {address}"
            ) from error
        _prepare(client, suite)
        with DaskExecutor(client) as executor:
            yield executor


def _prepare(client: Any, suite: str) -> None:
    try:
        if file := _own_file(suite):
            client.upload_file(file)  # workers that join later get it too
        versions = client.run(_load, suite)
    except Exception as error:
        raise BenchError(
            f"A Dask worker cannot load the suite {suite}: {error!r}. "
            "Install donegate, and whatever the suite imports, on every worker."
        ) from error
    for worker, version in versions.items():
        if version != __version__:
            raise BenchError(f"The worker {worker} has donegate {version}, not {__version__}.")


def _own_file(suite: str) -> str | None:
    """The file of a user's suite that is one module. A package has to be installed."""
    name = suite.partition(":")[0]
    if name in BUILT_IN or "." in name:
        return None
    module = import_module(name)
    return None if hasattr(module, "__path__") else module.__file__


def _load(suite: str) -> str:
    find_suite.cache_clear()  # the worker may have served an earlier edition
    find_suite(suite)
    return __version__
