"""Asking the challenger, in a copy of its own, and taking the new test files from that copy."""

from __future__ import annotations

import inspect
import posixpath
import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from donegate._code.change.challenge.brief import LARGEST_FILE, MOST_FILES, brief_for
from donegate._code.change.challenge.trial import run_files
from donegate._code.change.texts import is_secret
from donegate._code.layout import Role, layout_of
from donegate._common.errors import CannotVerify
from donegate._common.text import clip, tail
from donegate._exec.control import Control, OutOfTime
from donegate._exec.process import shown
from donegate._files.scratch import Scratch
from donegate._files.temporary import needing_room
from donegate._gate.calling import call
from donegate._gate.context import Context

Challenger = str | tuple[str, ...] | Callable[..., object]
_MARK = {"DONEGATE_CHALLENGER": "1"}  # tells the stop hooks that this agent is not the gated one


def draw(context: Context, by: Challenger, timeout: float) -> dict[str, bytes]:
    """The challenger's tests by path. Raises ``CannotVerify`` if it fails."""
    with context.scratch() as copy:
        brief = brief_for(context, copy)
        copy.remove_secrets(partial(is_secret, context))
        copy.mark()
        if callable(by):
            _call(context, by, brief, copy, timeout)
        else:
            _run(context, by, brief, copy, timeout)
        return _new_tests(context, copy, copy.written())


def _run(
    context: Context, command: str | tuple[str, ...], brief: str, copy: Scratch, timeout: float
) -> None:
    with needing_room(), tempfile.TemporaryFile() as stdin:
        stdin.write(brief.encode(errors="replace"))
        stdin.seek(0)
        result = context.run(command, scratch=copy, stdin=stdin, env=_MARK, timeout=timeout)
    if result.timed_out:
        raise _too_slow(timeout)
    if not result.ok:
        ending = f"ended with status {result.returncode}"
        raise _trouble(f"`{clip(shown(command), 100)}` {ending}.\n{tail(result.output, 600)}")


def _call(
    context: Context, function: Callable[..., object], brief: str, copy: Scratch, timeout: float
) -> None:
    def run_tests(paths: Iterable[str]) -> str:
        files = _new_tests(context, copy, paths)
        if not files:
            return "None of these is a new test file."
        return "\n".join(tail(run.result.output, 3000) for run in run_files(context, files))

    wants_runs = "run_tests" in inspect.signature(function).parameters
    options: dict[str, Any] = {"run_tests": run_tests} if wants_runs else {}
    try:
        call(lambda _: function(brief, copy.root, **options), None, Control(timeout))
    except OutOfTime:
        raise _too_slow(timeout) from None
    except (Exception, SystemExit) as error:
        raise _trouble(f"It raised {type(error).__name__}: {clip(str(error), 600)}") from error


def _new_tests(context: Context, copy: Scratch, written: Iterable[str]) -> dict[str, bytes]:
    layout, present = context.once(layout_of), set(context.files())
    files, root = {}, copy.root.resolve()
    for path in sorted(set(map(posixpath.normpath, written)) - present):
        file = root / path
        is_inside = file.is_relative_to(root) and file.resolve() == file  # a link leads anywhere
        if is_inside and file.is_file() and layout.role(path) is Role.TEST:
            files[path] = file
    if len(files) > MOST_FILES:
        raise _trouble(f"It wrote {len(files)} test files, and the limit is {MOST_FILES}.")
    for path, file in files.items():
        if file.stat().st_size > LARGEST_FILE:
            raise _trouble(f"Its {path} is larger than the limit of {LARGEST_FILE:,} bytes.")
    return {path: file.read_bytes() for path, file in files.items()}


def _too_slow(timeout: float) -> CannotVerify:
    return _trouble(f"It had not finished after {timeout:g} s.")


def _trouble(cause: str) -> CannotVerify:
    return CannotVerify(
        "challenge_unverified",
        f"The challenger gave no result. {cause}",
        "This is a fault in the check, not in the work. Tell the operator.",
    )
