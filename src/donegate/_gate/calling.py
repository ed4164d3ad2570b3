"""Calling one verifier: sync or async, function or generator, and whatever it raises."""

from __future__ import annotations

from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from functools import partial
from inspect import isasyncgenfunction, iscoroutinefunction
from typing import Any

from donegate._common.errors import CannotVerify
from donegate._common.serial import plain
from donegate._common.text import clip, scrub, scrub_data
from donegate._exec.control import Cancelled, Control, OutOfTime, running_loop
from donegate._gate.refusals import cannot_verify, no_answer
from donegate._gate.telemetry import log_crash
from donegate._gate.verdict import Kind, Refusal

# Inside a verifier: the call to the gate that is waiting for it.
verifying: ContextVar[Control | None] = ContextVar("donegate_verifying", default=None)


def settings_of(verifier: Any) -> Any:
    settings = getattr(verifier, "settings", {})
    return recordable(settings() if callable(settings) else settings)


def recordable(setting: Any) -> Any:
    """A setting as the journal holds it. A process that resumes the run must get the same."""
    return scrub_data(plain(setting), partial(scrub, from_files=False))


def refusals_of(
    name: str, verify: Callable[[Any], Any], context: Any, control: Control
) -> list[Refusal]:
    """What a verifier refuses. If it crashes, that is a refusal too."""
    try:
        return _refusals(call(verify, context, control, drain=True))
    except (KeyboardInterrupt, Cancelled, OutOfTime):
        raise
    except CannotVerify as error:
        return [cannot_verify(error)]
    except BaseException as error:  # also SystemExit, and pytest's skip and fail
        if context._trace.read_answer and context.answer is None and _is_about_none(error):
            return [no_answer()]
        log_crash(name, error, context._view.run_id, context.answer)
        return [crashed(name, f"failed: {describe(error)}")]


def call(
    function: Callable[[Any], Any], context: object, control: Control, *, drain: bool = False
) -> Any:
    """Call a verifier's method, whether it is a function or a generator, sync or async."""

    def resolve() -> Any:
        result = function(context)
        if isinstance(result, Awaitable | AsyncIterable):
            result = control.complete(_resolved(result))
        is_stream = isinstance(result, Iterable) and not isinstance(result, str | bytes | Mapping)
        return list(_with_return_value(result)) if drain and is_stream else result

    outer = verifying.set(control)
    try:
        is_loop_free = control.loop and control.loop is not running_loop()
        if is_loop_free and (iscoroutinefunction(function) or isasyncgenfunction(function)):
            return resolve()  # it runs on the caller's event loop, and needs no thread of its own
        return control.call(resolve)
    finally:
        verifying.reset(outer)


def _is_about_none(error: BaseException) -> bool:
    return isinstance(error, TypeError | AttributeError) and "NoneType" in str(error)


def _with_return_value(stream: Any) -> Iterator[Any]:
    """What a generator returns counts as it would from a function: False is not a pass."""
    last = yield from stream
    if last is not None and last is not True:
        yield from last if isinstance(last, list | tuple) else [last]


async def _resolved(result: Any) -> Any:
    if isinstance(result, Awaitable):
        result = await result
    return [item async for item in result] if isinstance(result, AsyncIterable) else result


def _refusals(result: Any) -> list[Refusal]:
    if result is None or result is True:
        return []
    found = result if isinstance(result, list) else [result]
    for item in found:
        if not isinstance(item, Refusal):
            raise TypeError(
                f"it gave {clip(repr(item), 200)}; a verifier yields a Refusal(code, message) "
                "for each fault, and nothing when all is well"
            )
    return found


def crashed(name: str, what: str) -> Refusal:
    hint = "This is a fault in the check, not in the work. Tell the operator."
    return Refusal("verifier_error", f"{name} {what}", hint, kind=Kind.UNVERIFIED)


def describe(error: BaseException) -> str:
    import traceback

    text = "".join(traceback.format_exception_only(error)).strip()
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = "" if frame.filename == __file__ else f" (at {frame.filename}:{frame.lineno})"
    return clip(scrub(text), 1000) + place
