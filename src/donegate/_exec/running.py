"""Running a job here: no stdin, bounded output, a time limit, and no process left behind."""

from __future__ import annotations

import os
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import IO

from donegate._common import system
from donegate._common.text import scrub
from donegate._exec.control import POLL
from donegate._exec.process import NOT_FOUND, CommandResult, Job

_KEPT = 256 * 1024  # bytes kept from the start of the output, and again from its end


def run(job: Job) -> CommandResult:
    """Run to the end or to ``timeout``. However that goes, all that it started is ended."""
    control = job.control
    control.checkpoint()
    started, timed_out = time.monotonic(), False
    with ExitStack() as cleanup:
        starting = system.started(
            job.arguments,
            job.cwd,
            job.env,
            stdin=job.stdin or subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=job.stderr or subprocess.STDOUT,
            bufsize=0,
        )
        try:
            process, stop = cleanup.enter_context(starting)
        except OSError as error:
            return CommandResult(NOT_FOUND, f"cannot run {job.arguments[0]}: {error}", False, 0.0)
        control.stoppers.add(stop)
        cleanup.callback(control.stoppers.discard, stop)
        assert process.stdout is not None
        capture = _Capture(process.stdout, job.on_output)
        while process.poll() is None and not timed_out:
            control.checkpoint()
            timed_out = time.monotonic() - started > job.timeout
            if capture.closed.wait(POLL):
                with suppress(subprocess.TimeoutExpired):
                    process.wait(POLL)
    control.checkpoint()
    output = scrub(capture.text(), {**os.environ, **job.env})
    return CommandResult(process.returncode, output, timed_out, time.monotonic() - started)


class _Capture:
    """Drains a pipe in a thread, keeping its start and its end."""

    def __init__(self, pipe: IO[bytes], on_output: Callable[[bytes], None] | None) -> None:
        self.closed = threading.Event()
        self._data = bytearray()
        self._dropped = 0
        self._abandoned = False
        threading.Thread(target=self._drain, args=[pipe, on_output], daemon=True).start()

    def _drain(self, pipe: IO[bytes], on_output: Callable[[bytes], None] | None) -> None:
        try:
            while not self._abandoned and (chunk := pipe.read(65536)):
                if on_output:
                    on_output(chunk)
                self._data += chunk
                if len(self._data) > 3 * _KEPT:
                    self._dropped += len(self._data) - 2 * _KEPT
                    del self._data[_KEPT:-_KEPT]
        except BrokenPipeError:
            pass  # on_output wants no more
        finally:
            pipe.close()
            self.closed.set()

    def text(self) -> str:
        self.closed.wait(1)  # a daemon that left the group may hold the pipe open for ever
        self._abandoned = True
        return shortened(bytes(self._data), self._dropped)


def shortened(output: bytes, dropped: int = 0) -> str:
    """The start and the end of an output, from whose middle so much was ``dropped`` already."""
    if dropped or len(output) > 3 * _KEPT:
        note = b"\n[%d bytes left out]\n" % (dropped + len(output) - 2 * _KEPT)
        output = output[:_KEPT] + note + output[-_KEPT:]
    return output.decode(errors="replace")
