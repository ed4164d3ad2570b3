"""The plans suite: how a model gets from a task to an answer, alone or through staged roles."""

from __future__ import annotations

import argparse
import json
import re
from collections.abc import Iterator
from typing import Any

import attrs

from donegate._gate.contract import StepContract
from donegate.bench._built_in import Options, setting
from donegate.bench._suite import BenchError, Result, Task, Trial
from donegate.bench.plans._bank import SPLITS, draw_bank
from donegate.bench.plans._grader import broken_rules
from donegate.bench.plans._task import STRUCTURAL_RULES, PlanTask
from donegate.bench.plans._verifiers import PlanCheck
from donegate.loop import ContextOverflow, Message, Model, Request

_ROLES = {"single": "one role", "staged": "analyst, planner and reviewer"}
_CHECKS = {
    "optional": "the model may ask for the structural check",
    "required": "done needs the structural check",
    "semantic": "done needs a check of every rule",
}
CONDITIONS = {
    f"{roles}-{check}": f"{_ROLES[roles]}; {_CHECKS[check]}"
    for roles in _ROLES
    for check in _CHECKS
}
COMPARISONS = {
    **{
        f"{treated} - {control}": [(f"{roles}-{treated}", f"{roles}-{control}") for roles in _ROLES]
        for treated, control in (("required", "optional"), ("semantic", "required"))
    },
    "staged - single": [(f"staged-{check}", f"single-{check}") for check in _CHECKS],
}
# The same words whether the check is required or not, so that the two differ only after a refusal.
_ANSWER = (
    'Reply with JSON only, as in {"plan": ["id", "id"]}. '
    'Add "check": true to have the plan checked before you commit to it.'
)
_SINGLE = f"You solve planning tasks. {_ANSWER}"
_ANALYST = "You are the analyst. In a few short lines, say which rows matter and why. Give no plan."
_PLANNER = 'You are the planner. Use the notes. Reply with JSON only, as in {"plan": ["id", "id"]}.'
_REVIEWER = f"You are the reviewer. Give the final plan: the draft, corrected if need be. {_ANSWER}"
_REVISE = "Go through the rules again, and give your plan once more, corrected if need be."
DRAFTS = 2  # calls before the reviewer's


@attrs.frozen(kw_only=True)
class _Options(Options):
    turns: int = 4
    draws: int = setting(5, "tasks for each template and setting", metavar="N", type=int)
    split: str = setting(SPLITS[0], "tune prompts on development tasks only", choices=SPLITS)
    token_budget: int = setting(16_192, "all the tokens for one trial", metavar="N", type=int)
    match_tokens: bool = setting(
        False, "let one role revise in the calls that staged roles draft in", action="store_true"
    )


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(repeats=3, temperature=0.2, top_p=0.9, max_tokens=192)
    _Options.configure(parser)


def tasks(options: dict[str, Any]) -> Iterator[Task]:
    chosen = _Options.of(options)
    if chosen.turns <= DRAFTS:
        raise BenchError(f"--turns must be {DRAFTS + 1} or more, not {chosen.turns}.")
    for task in draw_bank(draws=chosen.draws, seed=chosen.seed, split=chosen.split):
        yield Task(task.id, json.loads(json.dumps(attrs.asdict(task))), task.stratum)


def run(trial: Trial, model: Model) -> Result:
    attempt = _Attempt(trial, model)
    try:
        ending = attempt.play()
    except _OutOfTokens:
        ending = "out_of_tokens"
    except ContextOverflow:
        ending = "context_overflow"
    accepted, broken = ending == "accepted", broken_rules(attempt.task, attempt.plan)
    why = "malformed plan" if STRUCTURAL_RULES.keys() & broken else "well formed, but wrong"
    return Result(
        accepted,
        correct=not broken,
        refused=attempt.is_refused,
        ending=ending,
        why=why if accepted and broken else "",
        answer=json.dumps(attempt.plan),
        details={"broken": broken, "checks": attempt.checks, "refusals": attempt.refusals},
    )


class _OutOfTokens(Exception):
    pass


class _Attempt:
    """One trial. ``plan`` is the last one offered, whatever JSON value it was."""

    def __init__(self, trial: Trial, model: Model) -> None:
        self.task, self.options = PlanTask(**trial.task.data), _Options.of(trial.options)
        self.model, self.sampling = model, trial.sampling
        self.roles, _, self.check = trial.condition.partition("-")
        self.calls_left, self.tokens_left = self.options.turns, self.options.token_budget
        self.plan: Any = None
        self.is_refused, self.checks, self.refusals = False, 0, 0

    def play(self) -> str:
        """How the trial ends."""
        verifier = PlanCheck(self.task, semantic=self.check == "semantic")
        gate = StepContract([verifier], max_claims=self.options.turns).begin()
        messages = self.draft()
        while self.calls_left > 0:
            text = self.ask(*messages)
            answer = read_answer(text)
            self.plan, self.is_refused = answer.get("plan"), False
            if answer.get("check") is True and self.calls_left:  # the last reply is always final
                verdict = gate.check(self.plan)
                self.checks += 1
            elif self.check == "optional" or (verdict := gate.claim_done(self.plan)).accepted:
                return "accepted"
            else:
                self.is_refused = True
                self.refusals += 1
            # Not verdict.feedback, which counts claims: here the limit is on calls.
            causes = [f"{r.message} The rule: {r.hint}" for r in verdict.refusals]
            advice = "\n".join([*(causes or ["The check passes."]), "Give your plan, as JSON."])
            messages += [Message("assistant", text), Message("user", advice)]
        return "out_of_calls"

    def draft(self) -> list[Message]:
        """Make the calls that come before the first answer, and return the conversation so far."""
        brief = self.task.prompt
        if self.roles == "staged":
            for role, label in ((_ANALYST, "Notes"), (_PLANNER, "Draft")):
                said = self.ask(Message("system", role), Message("user", brief))
                brief += f"\n\n{label}:\n{said}"
            return [Message("system", _REVIEWER), Message("user", brief)]
        messages = [Message("system", _SINGLE), Message("user", brief)]
        for _ in range(DRAFTS if self.options.match_tokens else 0):
            messages += [Message("assistant", self.ask(*messages)), Message("user", _REVISE)]
        return messages

    def ask(self, *messages: Message) -> str:
        if self.tokens_left < 1:
            raise _OutOfTokens
        cap = min(self.sampling.max_tokens, self.tokens_left)
        reply = self.model.complete(Request(messages, attrs.evolve(self.sampling, max_tokens=cap)))
        self.calls_left -= 1
        self.tokens_left -= reply.tokens
        if self.tokens_left < 0:  # a prompt's size is only known afterwards
            raise _OutOfTokens
        return reply.text


def read_answer(text: str) -> dict[str, Any]:
    """The last JSON object with a plan in it, whatever prose or fences surround it."""
    found: dict[str, Any] = {}
    decoder, end = json.JSONDecoder(parse_constant=str), 0
    for brace in re.finditer(r'\{\s*"', text):
        if brace.start() < end:
            continue
        try:
            value, stop = decoder.raw_decode(text, brace.start())
        except (ValueError, RecursionError):
            continue
        if "plan" in value:
            found, end = value, stop
    return found
