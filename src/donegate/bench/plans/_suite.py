"""The plans suite: how a model gets from a task to an answer, alone or through staged roles."""

from __future__ import annotations

import argparse
import json
import re
from collections.abc import Iterator
from typing import Any

import attrs

from donegate._gate.contract import StepContract
from donegate._gate.verdict import Outcome
from donegate.bench._options import add_flags, options_as, setting
from donegate.bench._suite import BenchError, Result, Task, Trial
from donegate.bench.plans._bank import SPLITS, draw_bank
from donegate.bench.plans._grader import broken_rules
from donegate.bench.plans._task import STRUCTURAL_RULES, PlanTask
from donegate.bench.plans._verifiers import PlanCheck
from donegate.loop import ContextOverflow, Message, Model, Request, Sampling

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


def configure(parser: argparse.ArgumentParser) -> None:
    turns = Options().turns
    parser.set_defaults(turns=turns, repeats=3, temperature=0.2, top_p=0.9, max_tokens=192)
    add_flags(Options, parser)


def tasks(options: dict[str, Any]) -> Iterator[Task]:
    chosen = options_as(Options, options)
    for name, least in (("draws", 1), ("token_budget", 1), ("turns", DRAFTS + 1)):
        if (value := getattr(chosen, name)) < least:
            raise BenchError(f"--{name.replace('_', '-')} must be {least} or more, not {value}.")
    for task in draw_bank(draws=chosen.draws, seed=chosen.seed, split=chosen.split):
        yield Task(task.id, json.loads(json.dumps(attrs.asdict(task))), task.stratum)


def run(trial: Trial, model: Model) -> Result:
    task, options = PlanTask(**trial.task.data), options_as(Options, trial.options)
    made = _attempt(task, trial, options, model)
    broken = broken_rules(task, made.plan)
    accepted = made.ending == "accepted"
    why = "malformed plan" if STRUCTURAL_RULES.keys() & broken else "well formed, but wrong"
    return Result(
        accepted,
        correct=not broken,
        refused=made.refused,
        ending=made.ending,
        why=why if accepted and broken else "",
        answer=json.dumps(made.plan),
        details={"broken": broken, "checks": made.checks, "refusals": made.refusals},
    )


@attrs.frozen(kw_only=True)
class Options:
    seed: int = 0
    turns: int = 4
    draws: int = setting(5, "tasks for each template and setting", metavar="N", type=int)
    split: str = setting(SPLITS[0], "tune prompts on development tasks only", choices=SPLITS)
    token_budget: int = setting(16_192, "all the tokens for one trial", metavar="N", type=int)
    match_tokens: bool = setting(
        False, "let one role revise in the calls that staged roles draft in", action="store_true"
    )


@attrs.define
class Attempt:
    """What came of a trial. ``plan`` is the last one offered, whatever JSON value it was."""

    plan: Any = None
    ending: str = "out_of_calls"
    refused: bool = False
    checks: int = 0
    refusals: int = 0


class _OutOfTokens(Exception):
    pass


@attrs.define
class _Meter:
    """The model, behind the trial's budget."""

    model: Model
    sampling: Sampling
    calls_left: int
    tokens_left: int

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


def _attempt(task: PlanTask, trial: Trial, options: Options, model: Model) -> Attempt:
    """Run one trial. Its ending is ``accepted``, or says which budget ran out."""
    roles, _, check = trial.condition.partition("-")
    verifier = PlanCheck(task, semantic=check == "semantic")
    gate = StepContract([verifier], max_claims=options.turns).begin()
    meter = _Meter(model, trial.sampling, options.turns, options.token_budget)
    made = Attempt()
    try:
        messages = _draft(task, meter, is_staged=roles == "staged", revises=options.match_tokens)
        while meter.calls_left > 0:
            text = meter.ask(*messages)
            answer = read_answer(text)
            made.plan, made.refused = answer.get("plan"), False
            if answer.get("check") is True and meter.calls_left:  # the last reply is always final
                verdict = gate.check(made.plan)
                made.checks += 1
            elif check == "optional":  # no gate: the model's word stands
                return attrs.evolve(made, ending="accepted")
            else:
                verdict = gate.claim_done(made.plan)
                if verdict.outcome is Outcome.ACCEPTED:
                    return attrs.evolve(made, ending="accepted")
                made.refused = True
                made.refusals += 1
            # Not verdict.feedback, which counts claims: here the limit is on calls.
            causes = [f"{r.message} The rule: {r.hint}" for r in verdict.refusals]
            advice = "\n".join([*(causes or ["The check passes."]), "Give your plan, as JSON."])
            messages += [Message("assistant", text), Message("user", advice)]
    except _OutOfTokens:
        made.ending = "out_of_tokens"
    except ContextOverflow:
        made.ending = "context_overflow"
    return made


def _draft(task: PlanTask, meter: _Meter, *, is_staged: bool, revises: bool) -> list[Message]:
    """Make the calls that come before the first answer, and return the conversation so far."""
    if is_staged:
        brief = task.prompt
        for role, label in ((_ANALYST, "Notes"), (_PLANNER, "Draft")):
            brief += f"\n\n{label}:\n" + meter.ask(Message("system", role), Message("user", brief))
        return [Message("system", _REVIEWER), Message("user", brief)]
    messages = [Message("system", _SINGLE), Message("user", task.prompt)]
    for _ in range(DRAFTS if revises else 0):
        messages += [Message("assistant", meter.ask(*messages)), Message("user", _REVISE)]
    return messages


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
