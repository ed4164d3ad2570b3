"""GroundedCall: a call is stopped before it is sent if it holds a value that came from nowhere."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import attrs

from donegate._calls.called import CANNOT_UNDO, as_tool, by_name, is_among
from donegate._common.text import listing
from donegate._data.faults import bulleted, shown
from donegate._data.grounded import meanings
from donegate._data.paths import Found, as_path, follow, leaves, locate, spelled
from donegate._data.reading import Reading, as_several
from donegate._data.results import LOOK_AGAIN, result_text, text_of
from donegate._data.source import Source
from donegate._data.values import is_blank, require_shallow
from donegate._gate.context import Context
from donegate._gate.events import Call
from donegate._gate.verdict import Kind, Refusal

_HINT = (
    "Do not guess it. Look it up with a tool, even if you did so in an earlier turn, or ask the "
    "user. The tool is not broken."
)
_source = partial(Source, decimal=None, dayfirst=None, is_literal=True)


@attrs.frozen(init=False)
class GroundedCall(Reading):
    """``gate.authorize`` stops a call of ``tool`` unless the values of ``arguments`` were given.

    Each must stand, whole and in any letter case, in the task, the inputs or an earlier successful
    result. An argument may be a path such as ``to[*].email``. One that is left out is not checked.
    """

    tool: str
    arguments: tuple[str, ...]
    name: str | None

    def __init__(self, tool: str, *arguments: str | Iterable[str], name: str | None = None) -> None:
        texts = as_several(arguments, "GroundedCall", "argument")
        paths = tuple(as_path(text, "GroundedCall") for text in texts)
        self.__attrs_init__(as_tool(tool, "GroundedCall: tool"), paths, name)

    def authorize(self, context: Context, tool: str, arguments: Any) -> Iterator[Refusal]:
        if not is_among(tool, [self.tool]):
            return
        if (named := by_name(arguments)) is None:
            message = f"{tool} was not run: its arguments are no object, so they cannot be checked."
            yield Refusal("argument_guessed", message, "Give each argument by its name.")
            return
        require_shallow(named, "The arguments")
        known = self._known(context)
        guessed = [item for item in self._values(named) if not known.has(item.value)]
        if not guessed:
            return
        what = listing(map(_named, guessed))
        details = {"tool": tool, "arguments": [spelled(item.trail) for item in guessed[:100]]}
        if known.is_whole:
            message = f"{tool} was not run: neither the task nor any result gave you {what}."
            yield Refusal("argument_guessed", message, _HINT, details=details)
        else:
            message = f"{tool} was not run: it is not known whether you were given {what}."
            kind = Kind.UNVERIFIED
            yield Refusal("call_not_kept", message, LOOK_AGAIN, kind=kind, details=details)

    def _values(self, arguments: Any) -> Iterator[Found]:
        for path in self.arguments:
            steps = locate(f"$.{path}" if path.startswith("inputs") else path).steps
            for found in follow(Found((), arguments), steps):
                # Where the path meets another form than it names, all of that argument is checked.
                item = next(follow(Found((), arguments), found.trail)) if found.problem else found
                inner = (one for one in leaves(item) if not is_blank(one.value))
                yield from (one for one in inner if not isinstance(one.value, bool))

    def _known(self, context: Context) -> _Known:
        """Reads what is new since the last time, and notes each call that ran on a guess."""
        known: _Known = context.memo.setdefault("known", _Known())
        with known.lock:  # a framework may ask about several calls at once
            known.add_start(context.task, context.inputs)
            for call in context.calls[known.calls_read :]:
                is_certain = call.is_whole and known.is_whole
                if call.ok and is_certain and is_among(call.tool, [self.tool]):
                    values = self._values(by_name(call.arguments) or {})
                    known.guesses += [(call.tool, v) for v in values if not known.has(v.value)]
                known.add_result(call)
        return known

    def _refusals(self, context: Context) -> Iterator[Refusal]:
        """A host that does not ask ``gate.authorize`` stops nothing, so a claim looks back."""
        if guesses := self._known(context).guesses:
            lines = [f"{tool}: {_named(item)}" for tool, item in guesses[:8]]
            head = "A call was sent with a value that neither the task nor an earlier result gave:"
            message = f"{head}\n{bulleted(lines, total=len(guesses))}"
            yield Refusal("guess_sent", message, CANNOT_UNDO, kind=Kind.NEEDS_REVIEW)
        made = [call for call in context.calls if call.ok and is_among(call.tool, [self.tool])]
        if made and not any(any(self._values(by_name(call.arguments) or {})) for call in made):
            context.not_checked(self.tool, f"no call had {listing(self.arguments)}")  # misspelt?


class _Known:
    """All that the agent was given, indexed so that a call costs no more in a long run."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.is_whole = True
        self.calls_read = 0
        self.guesses: list[tuple[str, Found]] = []
        self._sources: list[Source] = []
        self._latest: dict[str, Source] = {}  # the last source that has each word
        self._task, self._inputs = "", None

    def add_start(self, task: str, inputs: Any) -> None:
        """Each turn may bring more of the task, and new inputs."""
        if task != self._task:
            self._add(text_of(task.removeprefix(self._task + "\n")))
        if inputs is not self._inputs:
            self._add(text_of(inputs))
        self._task, self._inputs = task, inputs

    def add_result(self, call: Call) -> None:
        self.calls_read += 1
        if call.ok:
            self._add(result_text(call))
            self.is_whole &= call.is_whole

    def _add(self, text: str) -> None:
        self._sources.append(source := _source(text))
        self._latest.update(dict.fromkeys(_words(text), source))

    def has(self, value: Any) -> bool:
        words = islice(_words(str(value)), 8)
        likely = dict.fromkeys(self._latest[word] for word in words if word in self._latest)
        if any(_stands(value, source) for source in likely):
            return True
        if _stands(value, _source("\n".join(source.text for source in self._sources))):
            return True
        # One argument may hold several addresses.
        parts = re.split(r"\s*[,;]\s*", value.strip()) if isinstance(value, str) else []
        return len(parts) > 1 and all("@" in part and self.has(part) for part in parts)


def _named(item: Found) -> str:
    return f"{spelled(item.trail)} ({shown(item.value)})"


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _stands(value: Any, source: Source) -> bool:
    """A figure that the source may or may not mean counts too: only what was seen may refuse."""
    return bool(source.find(meanings(value, source, lambda: ".")))
