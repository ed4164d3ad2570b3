"""AnyOf: one of several verifiers is enough."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import attrs

from donegate._common.errors import ContractError
from donegate._common.text import clip, scrub
from donegate._gate.calling import crashed, describe, settings_of
from donegate._gate.context import Context
from donegate._gate.members import members_of
from donegate._gate.step import name_verifiers
from donegate._gate.verdict import Kind, Refusal
from donegate._gate.verifier import Verifier


def _combined(member: str, combine: Callable[[list[Any]], Any]) -> Any:
    """An optional member of a verifier, made from what the alternatives declare for it."""
    return property(
        lambda self: combine([getattr(members_of(each), member) for each in self.alternatives])
    )


def _joined(groups: list[tuple[str, ...]]) -> tuple[str, ...]:
    # A "!" takes back what stands before it, and must not take back another's patterns.
    groups.sort(key=lambda group: not any(pattern.startswith("!") for pattern in group))
    return tuple(pattern for group in groups for pattern in group)


@attrs.frozen(init=False)
class AnyOf:
    """At least one alternative passes. They are tried in order, until one does.

    Each has its own baseline. If none passes and one waits only for a person, so does the claim.
    """

    alternatives: tuple[Verifier, ...]
    name: str | None

    needs_workspace = _combined("needs_workspace", any)
    needs_tests = _combined("needs_tests", any)
    needs_plan = _combined("needs_plan", any)
    checks_task = _combined("checks_task", any)
    disputable = _combined("disputable", any)
    final = _combined("final", any)
    read_only = _combined("read_only", all)
    protects = _combined("protects", _joined)
    watches = _combined("watches", _joined)
    ignore = _combined("ignore", _joined)

    def __init__(self, *alternatives: Verifier | Iterable[Verifier], name: str | None = None):
        given: Any = alternatives
        if len(given) == 1 and isinstance(given[0], Iterable) and not isinstance(given[0], str):
            given = given[0]
        named = name_verifiers(given)
        if not named:
            raise ContractError("AnyOf needs at least one alternative")
        if guards := [name for name, each in named.items() if members_of(each).authorize]:
            raise ContractError(
                f"{guards[0]} stops tool calls before they run, when it is not yet known which "
                "alternative will pass. List it beside the AnyOf, and not in it."
            )
        self.__attrs_init__(tuple(named.values()), name)

    @property
    def settings(self) -> dict[str, Any]:
        return {name: settings_of(verifier) for name, verifier in self._named.items()}

    def begin(self, context: Context) -> dict[str, Any]:
        baselines, errors = {}, {}
        for name, verifier in self._named.items():
            try:
                baselines[name] = context.begin(verifier, name=name)
            except ContractError:
                raise
            except (Exception, SystemExit) as error:
                errors[name] = describe(error)
        return {"baselines": baselines, "errors": errors}

    def verify(self, context: Context) -> list[Refusal]:
        baselines, errors = context.baseline["baselines"], context.baseline["errors"]
        named, refused = self._named, {}
        # The one that passed last goes first, so that its remembered pass spares the others' runs.
        for name in sorted(named, key=lambda name: name != context.remembered):
            if name in errors:
                refused[name] = [crashed(name, f"could not take its baseline: {errors[name]}")]
            else:
                refused[name] = context.evaluate(named[name], baselines.get(name), name=name)
            if not refused[name]:
                if context.has_workspace:
                    context.remember(data=name)
                if self._alone_checks_task(context) and not members_of(named[name]).checks_task:
                    why = f"{name} passed in place of the verifier that checks it"
                    context.not_checked("whether the work does what the task asks", why)
                return []
        refused = {name: refused[name] for name in named}
        return _waiting(context, refused) or [_none_passed(refused)]

    def restore(self, context: Context) -> Iterator[str]:
        for name, verifier in self._named.items():
            yield from context.restore(verifier, context.baseline["baselines"].get(name))

    @property
    def _named(self) -> dict[str, Verifier]:
        return name_verifiers(self.alternatives)

    def _alone_checks_task(self, context: Context) -> bool:
        return self.checks_task and sum(members_of(v).checks_task for v in context.verifiers) == 1


def _waiting(context: Context, refused: Mapping[str, list[Refusal]]) -> list[Refusal]:
    """The refusals of the first alternative that only a person's approval keeps from passing."""
    for name, refusals in refused.items():
        if all(refusal.kind is Kind.NEEDS_REVIEW for refusal in refusals):
            for other, (first, *_) in refused.items():
                if other != name:
                    context.note(f"{other} did not pass: {clip(scrub(first.message), 200)}")
            return refusals
    return []


def _none_passed(refused: Mapping[str, list[Refusal]]) -> Refusal:
    room = 1500 // len(refused)
    lines = ["None of the alternatives passed."]
    for name, refusals in refused.items():
        causes = "\n".join(f"[{r.code}] {r.message} {r.hint}".strip() for r in refusals)
        lines.append(f"{name}: {clip(scrub(causes), room)}")
    is_fixable = any(r.kind is Kind.FIXABLE for refusals in refused.values() for r in refusals)
    return Refusal(
        "no_alternative_passed",
        "\n".join(lines),
        "Meeting any one of them is enough." if is_fixable else "Tell the operator.",
        kind=Kind.FIXABLE if is_fixable else Kind.UNVERIFIED,
        details={"alternatives": {name: [r.code for r in rs] for name, rs in refused.items()}},
    )
