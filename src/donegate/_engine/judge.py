"""Calling verifiers: their baselines, their refusals, and what their commands wrote."""

from __future__ import annotations

import os
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs

from donegate._engine import events
from donegate._engine.context import Context, RunView, Trace
from donegate._engine.verifier import Verifier
from donegate._exec.control import Cancelled, Control, OutOfTime
from donegate._files.store import CannotKeep
from donegate._files.tree import Tree, difference
from donegate._model.errors import ContractError
from donegate._model.text import clip, listing, scrub, scrub_data
from donegate._model.verdict import Kind, Refusal

_MESSAGE_LIMIT = 4000


def take_baselines(step: int, verifiers: Mapping[str, Verifier], view: RunView) -> events.Opened:
    """Call each verifier's ``begin``. One that crashes is recorded, and can never pass."""
    import json

    baselines, errors, outputs = {}, {}, {}
    notes: list[str] = []
    planned: list[str] = []
    for name, verifier in verifiers.items():
        if not hasattr(verifier, "begin"):
            continue
        context = Context(view, name)
        try:
            baseline = _call(verifier.begin, context, view.control)
        except (ContractError, CannotKeep):
            raise
        except (Exception, SystemExit) as error:
            errors[name] = _describe(error)
            continue
        finally:
            planned += [name] * context._trace.planned
        try:
            baselines[name] = json.loads(json.dumps(baseline, allow_nan=False))
        except (TypeError, ValueError) as error:
            raise ContractError(f"{name}.begin() must return JSON data: {error}") from error
        notes += map(scrub, context._trace.notes)
    begun = (verifiers[name] for name in baselines | errors)
    if view.workspace and not all(getattr(verifier, "read_only", False) for verifier in begun):
        outputs = view.workspace.baseline_outputs(view.scan, view.workspace.scan())
    tree = difference(view.start, view.stages[-1].tree)
    return events.Opened(step, tree, baselines, errors, notes, outputs, planned)


class Judgement:
    """One pass over a step's verifiers. It finds refusals; the gate decides what they mean."""

    def __init__(self, verifiers: Mapping[str, Verifier], view: RunView) -> None:
        self._verifiers = verifiers
        self._view = view
        self._outputs = view.outputs  # as they were before
        self._results: dict[str, tuple[Trace, list[Refusal]]] = {}
        self._disturbed: set[str] = set()
        self._outdated: set[str] = set()  # verifiers that looked before a command wrote

        final = [name for name, verifier in verifiers.items() if getattr(verifier, "final", False)]
        self._evaluate_all([name for name in verifiers if name not in final])
        if view.is_claim and all(r.kind is Kind.NEEDS_REVIEW for r in self._found()):
            self._evaluate_all(final)
        self.refusals = tuple(self._found())
        if view.workspace and not os.access(view.workspace.root, os.R_OK | os.X_OK):
            self.refusals = (_signed(_no_workspace(view.workspace.root), "gate"),)
        notes = [note for trace, _ in self._results.values() for note in trace.notes]
        if final and not view.is_claim:
            notes.append(f"Only a claim of done runs {listing(final)}.")
        self.notes = tuple(dict.fromkeys([*view.stages[-1].opened.notes, *map(scrub, notes)]))
        self.digest = view.digest()

    def evidence(self) -> list[events.Record]:
        """What is worth remembering: the files that checks wrote, and how commands fared."""
        records: list[events.Record] = []
        if self._view.outputs is not self._outputs:
            records.append(events.Wrote(difference(self._outputs, self._view.outputs)))
        for name, (trace, refusals) in self._results.items():
            known = trace.recalled and self.digest in self._view.runs[name]
            if trace.reads is None or (known and not refusals):
                continue
            if not self._disturbed:
                notes = [scrub(note) for note in trace.notes]
                records.append(events.Ran(name, self.digest, not refusals, notes, trace.reads))
            elif self.digest in self._view.runs.get(name, ()) and refusals:
                records.append(events.Ran(name, self.digest, False, [], {}))
        return records

    def _evaluate_all(self, names: list[str]) -> None:
        for name in names:
            self._evaluate(name)
            if self._results[name][0].ran and self._settle():
                self._repeat_passes()
        if self._view.workspace and not all(map(self._is_accounted_for, names)) and self._settle():
            self._repeat_passes()
        for name in self._verifiers:
            if name in self._outdated:
                self._evaluate(name)

    def _repeat_passes(self) -> None:
        """What a check wrote may be input, so every command that passed must pass on that too."""
        view, fresh = self._view, self._view.fresh
        view.fresh = True  # the digest leaves that file out, so no remembered pass speaks for it
        for name, (trace, refusals) in list(self._results.items()):
            if (trace.ran or trace.recalled) and not (refusals or self._disturbed):
                self._evaluate(name)
                self._settle()
        view.fresh = fresh

    def _is_accounted_for(self, name: str) -> bool:
        """Whether another scan could not show anything that this verifier did."""
        trace, _ = self._results[name]
        read_only = trace.read_only or getattr(self._verifiers[name], "read_only", False)
        return trace.ran or trace.recalled or read_only

    def _evaluate(self, name: str) -> None:
        errors, control = self._view.stage_of(name).opened.errors, self._view.control
        self._outdated.discard(name)
        context = Context(self._view, name)
        try:
            control.checkpoint()
            if name in errors:
                refusals = [_crashed(name, f"could not take its baseline: {errors[name]}")]
            else:
                refusals = _refusals(
                    _call(self._verifiers[name].verify, context, control, drain=True)
                )
        except OutOfTime:
            context._trace.reads = None
            refusals = [out_of_time(control, f"{name} had not finished")]
        except (KeyboardInterrupt, Cancelled):
            raise
        except BaseException as error:  # also SystemExit, and pytest's skip and fail
            refusals = [_crashed(name, f"failed: {_describe(error)}")]
        self._results[name] = context._trace, [_signed(refusal, name) for refusal in refusals]

    def _settle(self) -> bool:
        """Scan again, and sort out what was written. True if a second run is called for."""
        view = self._view
        if not view.workspace:
            return False
        before, view.scan = view.scan, view.workspace.scan()
        usual: Tree = {}
        for stage in view.stages:
            usual |= stage.opened.outputs
        baseline = view.stages[-1].tree
        writes = view.workspace.writes(before, view.scan, baseline, view.outputs, usual)
        if writes.outputs:
            view.outputs = view.outputs | writes.outputs
        self._disturbed.update(writes.disturbed)
        if view.scan.tree != before.tree:
            for name, (trace, _) in self._results.items():
                if trace.looked and not (trace.ran or trace.recalled):
                    self._outdated.add(name)
        return writes.doubtful

    def _found(self) -> list[Refusal]:
        found = [
            r for name in self._verifiers if name in self._results for r in self._results[name][1]
        ]
        if self._disturbed:
            paths = sorted(self._disturbed)
            refusal = Refusal(
                "changed_during_check",
                f"These files were written to while the checks ran: {listing(paths)}. "
                "What was checked may not be what is there now.",
                "Finish editing first, and do not let the code or the tests write to source files. "
                "If these are outputs, the owner can name them in ignore=.",
                details={"paths": paths[:100]},
            )
            found.append(_signed(refusal, "gate"))
        return found


def out_of_time(control: Control, what: str) -> Refusal:
    return Refusal(
        "timeout",
        f"{what} when the time limit of {control.timeout:g} s ran out.",
        "Look for something that hangs. If the checks are only slow, the operator must allow "
        "more time.",
        kind=Kind.UNVERIFIED,
    )


def _no_workspace(root: Path) -> Refusal:
    message = f"The workspace {root} is gone, or cannot be read."
    return Refusal("workspace_missing", message, "Tell the operator.", kind=Kind.UNVERIFIED)


def _call(
    function: Callable[[Context], Any], context: Context, control: Control, *, drain: bool = False
) -> Any:
    """Call a verifier's method, whether it is a function or a generator, sync or async."""

    def call() -> Any:
        result = function(context)
        if isinstance(result, Awaitable | AsyncIterable):
            result = control.complete(_resolved(result))
        is_stream = isinstance(result, Iterable) and not isinstance(result, str | bytes | Mapping)
        return list(_with_return_value(result)) if drain and is_stream else result

    return control.call(call)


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


def _crashed(name: str, what: str) -> Refusal:
    hint = "This is a fault in the check, not in the work. Tell the operator."
    return Refusal("verifier_error", f"{name} {what}", hint, kind=Kind.UNVERIFIED)


def _describe(error: BaseException) -> str:
    import traceback

    text = "".join(traceback.format_exception_only(error)).strip()
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = "" if frame.filename == __file__ else f" (at {frame.filename}:{frame.lineno})"
    return clip(scrub(text), 1000) + place


def _signed(refusal: Refusal, name: str) -> Refusal:
    message, hint = scrub_data([refusal.message, refusal.hint])
    return attrs.evolve(
        refusal,
        message=clip(message, _MESSAGE_LIMIT),
        hint=hint,
        verifier=refusal.verifier or name,
        details=scrub_data(refusal.details),
    )
