"""AnyOf: one of several verifiers is enough."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import attrs

from donegate._common.errors import ContractError
from donegate._common.text import clip, scrub
from donegate._files.patterns import as_patterns
from donegate._gate.calling import crashed, describe, settings_of
from donegate._gate.context import Context
from donegate._gate.step import name_verifiers
from donegate._gate.verdict import Kind, Refusal
from donegate._gate.verifier import Verifier


@attrs.frozen(init=False)
class AnyOf:
    """At least one alternative passes. They are tried in order, until one does.

    Each has its own baseline. If none passes and one waits only for a person, so does the claim.
    """

    alternatives: tuple[Verifier, ...]
    name: str | None

    def __init__(self, *alternatives: Verifier | Iterable[Verifier], name: str | None = None):
        given: Any = alternatives
        if len(given) == 1 and isinstance(given[0], Iterable) and not isinstance(given[0], str):
            given = given[0]
        named = name_verifiers(given)
        if not named:
            raise ContractError("AnyOf needs at least one alternative")
        self.__attrs_init__(tuple(named.values()), name)

    @property
    def settings(self) -> dict[str, Any]:
        return {name: settings_of(verifier) for name, verifier in self._named.items()}

    @property
    def needs_workspace(self) -> bool:
        return any(self._each("needs_workspace"))

    @property
    def needs_plan(self) -> bool:
        return any(self._each("needs_plan"))

    @property
    def read_only(self) -> bool:
        return all(self._each("read_only"))

    @property
    def final(self) -> bool:
        return any(self._each("final"))

    @property
    def protects(self) -> tuple[str, ...]:
        return self._patterns("protects")

    @property
    def watches(self) -> tuple[str, ...]:
        return self._patterns("watches")

    @property
    def ignore(self) -> tuple[str, ...]:
        return self._patterns("ignore")

    @property
    def needs_tests(self) -> bool:
        return any(self._each("needs_tests"))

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
                return []
        refused = {name: refused[name] for name in named}
        return _waiting(context, refused) or [_none_passed(refused)]

    def restore(self, context: Context) -> Iterator[str]:
        for name, verifier in self._named.items():
            yield from context.restore(verifier, context.baseline["baselines"].get(name))

    @property
    def _named(self) -> dict[str, Verifier]:
        return name_verifiers(self.alternatives)

    def _each(self, attribute: str) -> list[Any]:
        return [getattr(verifier, attribute, ()) for verifier in self.alternatives]

    def _patterns(self, attribute: str) -> tuple[str, ...]:
        groups = [as_patterns(given, attribute) for given in self._each(attribute) if given]
        # A "!" takes back what stands before it, and must not take back another's patterns.
        groups.sort(key=lambda group: not any(pattern.startswith("!") for pattern in group))
        return tuple(pattern for group in groups for pattern in group)


def _waiting(context: Context, refused: Mapping[str, list[Refusal]]) -> list[Refusal]:
    """The refusals of the first alternative that only a person's approval keeps from passing."""
    for name, refusals in refused.items():
        if all(refusal.kind is Kind.NEEDS_REVIEW for refusal in refusals):
            for other in refused:
                if other != name:
                    context.note(
                        f"{other} did not pass: {clip(scrub(refused[other][0].message), 200)}"
                    )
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
