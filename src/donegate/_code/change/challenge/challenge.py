"""Challenge: a second model reads the task and the change, and may object, but only with a test."""

from __future__ import annotations

from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any, ClassVar

import attrs

from donegate._code.change.challenge.drawing import Challenger, draw
from donegate._code.change.challenge.quotes import words_of
from donegate._code.change.challenge.trial import Result, Tried, try_tests
from donegate._code.change.texts import is_secret
from donegate._code.layout import layout_of
from donegate._common.arguments import as_seconds
from donegate._common.errors import DoneGateError
from donegate._common.serial import fingerprint
from donegate._common.text import clip, count, decode
from donegate._exec.process import Command, as_command
from donegate._gate.built_in import BuiltIn
from donegate._gate.context import Context
from donegate._gate.verdict import Refusal

_DOCUMENTS = ("*.md", "*.mdx", "*.rst", "*.adoc", "*.txt", "README*")
_LARGEST_ORIGINAL = 1 << 20  # bytes; a larger file is data, and costly to copy
_MOST_SHOWN = 3  # failing tests; more would leave no room for the source of any
_COUNTING = (Result.NOT_AS_ASKED, Result.REGRESSION)


def _challenger(by: Command | Callable[..., object]) -> Challenger:
    return by if callable(by) else as_command(by, "Challenge")


def _seconds(timeout: float) -> float:
    return as_seconds(timeout, "Challenge: timeout")


@attrs.frozen
class Challenge(BuiltIn):
    """The work passes the tests that a second model writes for the task.

    ``by`` is a command, which runs in a throw-away copy with the brief on its standard input, or a
    function ``by(brief, folder)``. It has ``timeout`` seconds. A failing test counts only if it
    quotes the task, or passed before the change.
    """

    needs_workspace: ClassVar[bool] = True
    needs_tests: ClassVar[bool] = True
    checks_task: ClassVar[bool] = True
    final: ClassVar[bool] = True
    disputable: ClassVar[bool] = True

    by: Challenger = attrs.field(converter=_challenger)
    timeout: float = attrs.field(default=300, converter=_seconds, kw_only=True)
    name: str | None = attrs.field(default=None, kw_only=True)

    def begin(self, context: Context) -> None:
        """Any file may change, and its original is needed to tell a regression."""
        small = []
        for path in context.files():
            with suppress(OSError):
                if (context.workspace / path).lstat().st_size <= _LARGEST_ORIGINAL:
                    small.append(path)
        context.keep(path for path in small if not is_secret(context, path))

    def verify(self, context: Context) -> Iterator[Refusal]:
        if not (context.is_claim and _has_work(context)):
            return
        # Claiming again must not draw new tests, or the agent could claim until it is lucky.
        task, drawn = fingerprint(context.task), context.remembered
        if drawn and drawn["task"] == task:
            files = files_of(drawn)
        else:
            files = draw(context, self.by, self.timeout)
        # Base 64, so that the journal's masking cannot alter a test.
        drawn = {"task": task, "tests": {p: b64encode(text).decode() for p, text in files.items()}}
        context.remember(data=drawn)
        tried = try_tests(context, files, _speaker(context))
        failing = {each.file for each in tried if each.result is not Result.PASSED}
        passing = sorted({each.file for each in tried} - failing)
        context.remember(data=drawn | {"passing": passing})
        _write_receipt(context, tried)
        # The cases of one parametrized test make one objection.
        objections = {each.source or each.id: each for each in tried if each.result in _COUNTING}
        for each in list(objections.values())[:_MOST_SHOWN]:
            yield _refusal(context, each)


def _has_work(context: Context) -> bool:
    """Whether there is anything to challenge. New tests that no task asked for break nothing."""
    paths = context.changes.paths
    if not paths:
        return context.expects_change
    return bool(context.task) or not all(map(context.once(layout_of).is_new_test, paths))


def files_of(drawn: Any) -> dict[str, bytes]:
    return {path: b64decode(text) for path, text in drawn["tests"].items()}


def _speaker(context: Context) -> Callable[[str], bool]:
    """Tells whether words stand in the task, or in a document as it was at the start."""
    task = words_of(context.task)

    @cache
    def documents() -> list[str]:
        found = []
        for path in context.files(*_DOCUMENTS, original=True):
            with suppress(DoneGateError, UnicodeError):
                found.append(words_of(decode(context.original(path) or b"")))
        return found

    def was_said(quote: str) -> bool:
        words = words_of(quote)
        return words in task or any(words in document for document in documents())

    return was_said


def _refusal(context: Context, test: Tried) -> Refusal:
    if test.result is Result.REGRESSION:
        cause = "It passed before the change."
    else:
        cause = f'It was asked: "{clip(test.quote, 300)}"'
    return Refusal(
        "challenge_failed",
        f"A second model's test fails: {test.id}. {cause}\n{clip(test.source, 1500)}",
        f"Change the code so that it passes. It fails with:\n{clip(test.message.strip(), 700)}\n",
        # An agent that has changed the code has tried again, and does not dispute the test.
        details={"test": test.id, "quote": test.quote, "content": context.digest},
    )


def _write_receipt(context: Context, tried: list[Tried]) -> None:
    counted = [each for each in tried if each.result is not Result.THROWN_AWAY]
    if not counted:
        context.saw("the challenger left no test that counts or passes", caveat=True)
    elif not any(each.quote for each in counted):
        context.not_checked("whether the work does what the task asks", "no test quotes it")
    for quote in dict.fromkeys(each.quote for each in counted):
        results = {each.id: each.result for each in counted if each.quote == quote}
        tally = Counter(result is Result.PASSED for result in results.values())
        parts = [f"{count(tally[True], 'challenge test')} passed"] if tally[True] else []
        parts += [f"{count(tally[False], 'challenge test')} failed"] if tally[False] else []
        subject = f'for "{clip(quote, 80)}"' if quote else "with no quote"
        context.saw(f"{' and '.join(parts)} {subject}", quote=quote, tests=results)
    if dropped := [each.id for each in tried if each.result is Result.THROWN_AWAY]:
        context.saw(f"{count(len(dropped), 'failing challenge test')} thrown away", tests=dropped)
