"""One repair under one condition."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from posixpath import normpath

import attrs

from donegate import Frozen, Gate, Outcome, StepContract, TestsPass, Verdict
from donegate._common.text import clip
from donegate.bench._built_in import ENV, UNSTEADY, project
from donegate.bench._suite import BenchError, Result, Trial
from donegate.bench.quixbugs._grader import grade
from donegate.bench.quixbugs._tasks import PYTEST, Options, Repair
from donegate.loop import Budget, FencedCode, Loop, Model, Step
from donegate.loop._tools import ToolError, read
from donegate.testing import passing

CONDITIONS = {
    "A": "one answer, no tools",
    "B": "an agent that cannot run tests",
    "C": "an agent with test feedback",
    "D": "as C, but done needs a passing run after the last change",
    "E": "the gate checks every edit, and ends the task once the contract holds",
}
RULES = 2  # under 1, fenced code was tested unasked, and a tool call written as text was a claim
_FEEDBACK = 400  # characters: small models read slowly, and lose their way in more
_OUR_FAULTS = {"verifier_error", "runner_missing"}  # and so no failure of the model's
_TEST_RUNS = ("run_tests", "check")


def run(trial: Trial, model: Model) -> Result:
    repair, options = Repair(**trial.task.data), Options.of(trial.options)
    with project(repair.files) as workspace:
        gate, loop = _set_up(trial, model, repair, options, workspace)
        episode = loop.run(gate, _prompt(repair))
        try:
            program = read(workspace, repair.program)
        except ToolError:  # the code under test removed itself, or left a link
            program = ""
    for step in episode.steps:
        if not _OUR_FAULTS.isdisjoint(step.codes):
            raise BenchError(f"The gate could not judge: {step.result}")
    accepted, ending = episode.outcome is Outcome.ACCEPTED, episode.ending
    answered = ending != "gave_up" and any(step.tool == "write_file" for step in episode.steps)
    if trial.condition == "A" and answered:
        accepted, ending = True, "accepted"  # its one answer is its claim
    correct = grade(repair, program, options.sandbox)
    final = _since_last_change(episode.steps, repair)
    unchanged = _is_same(program, repair.files[repair.program])
    steps = [attrs.asdict(step) for step in episode.steps]
    return Result(
        accepted,
        correct,
        refused=any(step.tool in ("done", "check") and not step.ok for step in final),
        ending=ending,
        why=_why(trial.condition, final, unchanged) if accepted and not correct else "",
        answer=program,
        details={"steps": steps, "scores": {"slips": episode.slips}},
    )


def _set_up(
    trial: Trial, model: Model, repair: Repair, options: Options, workspace: Path
) -> tuple[Gate, Loop]:
    condition = trial.condition
    trusting = StepContract([passing()])
    contract = trusting if condition in "AB" else _contract(repair, options, run=condition == "E")
    gate = contract.begin(workspace)
    tests: bool | Callable[[], Verdict] = contract is not trusting
    if condition == "C":  # the same test tool as D's, but nothing hangs on it
        gate, tests = trusting.begin(workspace), gate.check
    is_a_choice = condition in "CD"
    fenced = FencedCode(target=repair.program, defines=repair.name, tests_edits=not is_a_choice)
    return gate, Loop(
        model,
        actions=fenced if condition == "A" else options.protocol(fenced),
        fallback=fenced,
        budget=Budget(
            turns=1 if condition == "A" else options.turns,
            tokens=options.token_budget,
            seconds=options.time_budget,
        ),
        sampling=trial.sampling,
        tests=tests,
        check_edits=condition == "E",
        describe=partial(_describe, workspace),
    )


def _contract(repair: Repair, options: Options, *, run: bool) -> StepContract:
    command, sandbox = [*PYTEST, repair.tests], options.sandbox
    tests = TestsPass(command, run=run, timeout=sandbox.seconds + 30, env=ENV, sandbox=sandbox)
    frozen = Frozen(*(f"/{path}" for path in repair.files if path != repair.program))
    # More claims than turns, so that every condition has the same room.
    return StepContract([tests, frozen], max_claims=2 * options.turns + 1)


def _prompt(repair: Repair) -> str:
    """The specification, a string after the code, is set apart: models would copy it out."""
    code, specification = _split(repair.files[repair.program])
    return (
        f"The program {repair.program} has a bug in one line.\n\n{specification}\n\n"
        f"```python\n{code}\n```\n\nWrite the corrected program."
    )


def _split(program: str) -> tuple[str, str]:
    code, *strings = re.split(r'(?m)^"""', program)
    return code.strip(), re.sub(r"\n\s*\n", "\n", strings[0].strip()) if strings else ""


def _is_same(one: str, other: str) -> bool:
    return _split(one)[0].split() == _split(other)[0].split()


def _describe(workspace: Path, verdict: Verdict) -> str:
    """Short, and the same on every run, so that identical conversations stay identical."""
    if not verdict.refusals:
        return "Accepted." if verdict.outcome is Outcome.ACCEPTED else "All tests pass."
    # Of several failed tests, the first is enough.
    causes = ("\nFAILED".join(r.message.split("\nFAILED")[:2]) for r in verdict.refusals)
    text = "\n".join(causes).replace(f"{workspace}/", "").replace("python_testcases/", "")
    text = re.sub(rf"{UNSTEADY}|(?m:^Also: .*\n?)", "", text)
    hints = " ".join(dict.fromkeys(refusal.hint for refusal in verdict.refusals))
    return f"Not done. {clip(text.strip(), _FEEDBACK)}\n{hints}".strip()


def _since_last_change(steps: Sequence[Step], repair: Repair) -> Sequence[Step]:
    """The steps taken on the final files. Writing a file as it already was changes nothing."""
    files, start = dict(repair.files), 0
    for n, step in enumerate(steps, 1):
        if step.tool == "write_file" and step.ok:
            path, content = normpath(step.arguments["path"]), step.arguments["content"]
            if files.get(path) != content:
                files[path], start = content, n
    return steps[start:]


def _why(condition: str, final: Sequence[Step], unchanged: bool) -> str:
    runs = [step for step in final if step.tool in _TEST_RUNS]
    if condition in "DE" or (runs and runs[-1].ok):
        return "passed the visible tests only"
    if runs:
        return "claimed after a failing run"
    return "left the program unchanged" if unchanged else "claimed after an untested edit"
