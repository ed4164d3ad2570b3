"""What operators see: the ``donegate`` logger, and OpenTelemetry spans.

Neither package is imported for a verdict's sake: a program that has not imported it has not set
it up either.
"""

from __future__ import annotations

import os
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from donegate._common.serial import plain
from donegate._common.text import scrub
from donegate._gate.limits import excerpt
from donegate._gate.verdict import HOPELESS, Kind, Refusal, Verdict
from donegate._version import __version__

if TYPE_CHECKING:
    from logging import Logger

    from opentelemetry.trace import Span, Tracer, TracerProvider

_NO_SPAN = nullcontext()
_SHORTEST_MASKED = 4  # masking an answer such as "a" would garble the traceback
_LONGEST_ANSWER = 4000
_QUOTED = re.compile(r"""(?m)(?:(?<=['"])|(?<=\.{3}))[^'"\n]+?(?=['"]|\.{3}|$)""")


def span(
    operation: str, run_id: str, step: str, verifier: str = ""
) -> AbstractContextManager[Span | None]:
    """A span under the current one, if the program has set a tracer provider."""
    trace = sys.modules.get("opentelemetry.trace")
    if trace is None or not hasattr(trace, "get_tracer_provider"):  # or it is being imported
        return _NO_SPAN
    provider = trace.get_tracer_provider()
    if type(provider) in (trace.ProxyTracerProvider, trace.NoOpTracerProvider):
        return _NO_SPAN
    attributes = {"donegate.run.id": run_id, "donegate.step.name": step}
    attributes |= {"donegate.verifier.name": verifier} if verifier else {}
    return _span(_tracer(provider), f"donegate.{operation} {verifier}".strip(), attributes)


@lru_cache(maxsize=1)
def _tracer(provider: TracerProvider) -> Tracer:
    return provider.get_tracer("donegate", __version__)


@contextmanager
def _span(tracer: Tracer, name: str, attributes: dict[str, str]) -> Iterator[Span]:
    with tracer.start_as_current_span(  # the SDK would record an exception's message unmasked
        name, attributes=attributes, record_exception=False, set_status_on_exception=False
    ) as current:
        try:
            yield current
        except BaseException as error:
            _fail(current, type(error).__qualname__)
            raise


def report_refusals(current: Span | None, refusals: Sequence[Refusal], duration: float) -> None:
    """A refusal is the gate at work. Only one that could not judge makes the span an error."""
    if current is None:
        return
    current.set_attribute("donegate.accepted", not refusals)
    current.set_attribute("donegate.refusal.codes", [refusal.code for refusal in refusals])
    current.set_attribute("donegate.duration", duration)
    if trouble := [refusal.code for refusal in refusals if refusal.kind is Kind.UNVERIFIED]:
        _fail(current, trouble[0])


def report_verdict(current: Span | None, call: str, verdict: Verdict, answer: Any = None) -> None:
    if current is not None:
        report_refusals(current, verdict.refusals, verdict.duration)
        current.set_attribute("donegate.outcome", verdict.outcome.value)
        current.set_attribute("donegate.claims_left", verdict.claims_left)
        if answer is not None and _shows_answers():
            current.set_attribute("donegate.answer", _shown(answer))
    if "logging" in sys.modules and _logger().isEnabledFor(sys.modules["logging"].INFO):
        facts = {"run_id": verdict.run_id, "outcome": verdict.outcome.value}
        _logger().info(
            "Run %s: %s in %r took %.3f s and left it %s. Refusals: %s",
            *(verdict.run_id, call, verdict.step, verdict.duration, verdict.outcome),
            ", ".join(verdict.codes) or "none",
            extra=facts | {"codes": verdict.codes, "duration": verdict.duration},
        )


def report_start(notes: Sequence[str]) -> None:
    """A set-up under which all work would be refused is told at once, logging set up or not."""
    for note in notes:
        if note.startswith(HOPELESS):
            warnings.warn(f"donegate: {note}", RuntimeWarning, stacklevel=4)


def log_crash(what: str, error: BaseException, run_id: str, answer: Any = None) -> None:
    """Log a traceback. One that quotes a secret or the answer is passed on as masked text."""
    import traceback

    text = "".join(traceback.format_exception(error))
    masked = scrub(text)
    values = set() if _shows_answers() else set(_texts(plain(answer)))
    values |= {repr(value)[1:-1] for value in values}
    # An error often quotes only a piece: the start of a long value, or a word that it looked up.
    pieces, whole = set(_QUOTED.findall(masked)), "\0".join(values)
    quoted = {part for part in values if part in masked} | {p for p in pieces if p in whole}
    for part in sorted(quoted, key=len, reverse=True):
        masked = masked.replace(part, "[answer]") if len(part) >= _SHORTEST_MASKED else masked
    shown = error if masked == text else Masked(masked)
    _logger().error("Run %s: %s crashed", run_id, what, exc_info=shown, extra={"run_id": run_id})


class Masked(Exception):
    """Stands for an exception in the log. Its message is that one's traceback, masked."""


def _texts(data: Any) -> Iterator[str]:
    if isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from _texts(item)
    elif not (data is None or isinstance(data, bool)):
        yield str(data)


def _shows_answers() -> bool:
    return os.environ.get("DONEGATE_SHOW_ANSWERS", "").lower() in ("1", "true")


def _shown(answer: Any) -> str:
    import json

    text = answer if isinstance(answer, str) else json.dumps(plain(answer), ensure_ascii=False)
    return excerpt(text, _LONGEST_ANSWER)


def _fail(current: Span, kind: str) -> None:
    from opentelemetry.trace import StatusCode

    current.set_attribute("error.type", kind)
    current.set_status(StatusCode.ERROR)


@cache
def _logger() -> Logger:
    import logging

    logger = logging.getLogger("donegate")
    logger.addHandler(logging.NullHandler())
    return logger
