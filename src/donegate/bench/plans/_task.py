"""A plan task: its rows, its limits and its stated rules. This is their one definition."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, TypeAlias

import attrs

from donegate._common.serial import fingerprint

Row: TypeAlias = Mapping[str, Any]

STRUCTURAL_LIMITS = {"most_operations": 16}
STRUCTURAL_RULES = {
    "format": 'Answer with one JSON object whose "plan" is a list of ids.',
    "length": "The plan has from 1 to {most_operations} ids.",
    "allowed": "Use only the allowed ids.",
    "once": "Use no id twice.",
}


@attrs.frozen(kw_only=True)
class PlanTask:
    """One drawn problem. ``ids`` are the allowed ones, in the order in which the prompt has them.

    ``wording`` maps each rule's name to its text, in which ``{name}`` stands for one of
    ``limits``. No number is written anywhere else.
    """

    id: str = ""
    template: str = ""
    setting: str = ""
    goal: str
    rows: tuple[Row, ...]
    ids: tuple[str, ...]
    limits: Mapping[str, Any]
    wording: Mapping[str, str]

    @property
    def stratum(self) -> str:
        return f"{self.template}/{self.setting}"

    def rule(self, name: str) -> str:
        """A rule as the prompt and every refusal state it."""
        return self.wording[name].format_map(self.limits)

    @property
    def prompt(self) -> str:
        rows = "\n".join(json.dumps(row) for row in self.rows)
        rules = "\n".join(f"- {self.rule(name)}" for name in self.wording)
        return f"{self.goal}\n\n{rows}\n\nAllowed ids: {', '.join(self.ids)}\n\nRules:\n{rules}"

    @property
    def payload(self) -> str:
        """A digest of the problem, whatever its name and the order of its rows."""
        rows = sorted(json.dumps(row, sort_keys=True) for row in self.rows)
        return fingerprint([self.template, rows, dict(self.limits), sorted(self.wording)])
