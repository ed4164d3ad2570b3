"""The commands of a run: ``begin``, ``check``, ``claim``, ``give-up``, ``status`` and the like."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

import attrs

from donegate._common.errors import DoneGateError
from donegate._common.text import count, listing
from donegate._gate.hosting import state_of
from donegate._gate.verdict import Outcome
from donegate._turns import commands, run_files
from donegate._turns.policy import Next, next_for
from donegate._turns.store import NoRun
from donegate.cli import _answers, _output
from donegate.cli._output import OK, REFUSED, UNVERIFIED, add_json, seconds, show, show_verdict
from donegate.cli._project import Project


def _add_task(parser: ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--task", metavar="TEXT", help="what the agent was asked")
    source.add_argument("--task-file", metavar="FILE", help="the same from a file; - is stdin")
    add_json(parser)


def _task(arguments: Namespace) -> str | None:
    return _answers.read(arguments.task_file) if arguments.task_file else arguments.task


def _begin_options(parser: ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--reopen", action="store_true", help="a new budget on the same baseline")
    choice.add_argument("--force", action="store_true", help="a new baseline, whatever is pending")
    parser.add_argument("--inputs", metavar="JSON|FILE", help="this run's data; - is stdin")
    _add_task(parser)


def _begin(arguments: Namespace) -> int:
    project, task = Project.find(), _task(arguments)
    if arguments.reopen:
        gate = project.resume()
        if arguments.inputs or task is not None:
            raise DoneGateError("This does not reopen the run: it keeps its inputs and its task.")
        if next_for(gate) is not Next.NEW_BUDGET:
            raise DoneGateError(f"This does not reopen the run: it is {gate.outcome}.")
        gate.reopen()
        done = "Reopened the run, on the same baseline."
    else:
        config, inputs = project.load(), _answers.data(arguments.inputs, "--inputs")
        if not arguments.force:
            _require_accepted(project)
        gate = commands.begin(
            project, config, inputs=inputs, fresh=arguments.force, task=task or ""
        )
        done = f"Took the baseline of {project.root}."
    status, notes = gate.status(), run_files.about_the_start(gate)
    lines = [f"{done} {count(gate.claims_left, 'claim')} left.", *(f"Note: {n}" for n in notes)]
    if status.instructions or len(status.steps) > 1:
        lines.append(status.text)
    show(arguments, status.to_dict() | {"journal": str(gate.journal), "notes": notes}, lines)
    return UNVERIFIED if state_of(gate).stages[-1].opened.errors else OK


def _require_accepted(project: Project) -> None:
    with suppress(NoRun):
        if (outcome := commands.outcome_so_far(project)) is not Outcome.ACCEPTED:
            raise DoneGateError(
                f"The current run is {outcome}, and a new baseline would hide what was changed in "
                "it. Go on with `donegate claim`, give it a new budget with `donegate begin "
                "--reopen`, or take the files as they are with `donegate begin --force`."
            )


def _judging_options(parser: ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("answer", nargs="?", help="the agent's answer: text or JSON")
    source.add_argument("--answer", dest="answer_text", metavar="ANSWER", help="the same")
    source.add_argument("--answer-file", metavar="FILE", help="the same from a file; - is stdin")
    parser.add_argument("--fresh", action="store_true", help="reuse nothing, even with cache=true")
    parser.add_argument("--timeout", type=seconds, metavar="SECONDS", help="then it is unverified")
    _add_task(parser)


def _answer(arguments: Namespace) -> object:
    if arguments.answer_file == arguments.task_file == "-":
        raise DoneGateError("Standard input can hold the answer or the task, but not both.")
    if arguments.answer_file:
        return _answers.as_answer(_answers.read(arguments.answer_file))
    given = arguments.answer if arguments.answer_text is None else arguments.answer_text
    return _answers.as_answer(given)


def _check_options(parser: ArgumentParser) -> None:
    _judging_options(parser)
    parser.add_argument("--base", metavar="REF", help="take baseline and config from this commit")


def _check(arguments: Namespace) -> int:
    answer, task = _answer(arguments), _task(arguments)
    if arguments.base is None:
        with commands.judging(Project.find(), is_claim=False, task=task) as gate:
            verdict = gate.check(answer, fresh=arguments.fresh, timeout=arguments.timeout)
    else:
        from donegate.cli._base import judge

        verdict = judge(Path.cwd(), arguments.base, answer, arguments.timeout, task=task or "")
    return show_verdict(arguments, verdict)


def _claim_options(parser: ArgumentParser) -> None:
    _judging_options(parser)
    parser.add_argument("--step", action="store_true", help="finish a workflow's open step")


def _claim(arguments: Namespace) -> int:
    answer = _answer(arguments)
    with commands.judging(Project.find(), task=_task(arguments)) as gate:
        claim = gate.complete_step if arguments.step else gate.claim_done
        verdict = claim(answer, fresh=arguments.fresh, timeout=arguments.timeout)
    return show_verdict(arguments, verdict)


def _give_up_options(parser: ArgumentParser) -> None:
    parser.add_argument("reason", help="why the work cannot be done")
    parser.add_argument("--session", metavar="NAME", help="under hooks: the conversation that does")
    add_json(parser)


def _give_up(arguments: Namespace) -> int:
    verdict = commands.give_up(Project.find(), arguments.reason, arguments.session)
    return show_verdict(arguments, verdict)


def _status(arguments: Namespace) -> int:
    project = Project.find()
    gate = project.resume()
    status, changes, edited = gate.status(), run_files.Files(gate).changes, project.edited_config()
    is_outdated = status.outcome is Outcome.ACCEPTED and next_for(gate) is not Next.NEW_BASELINE
    outcome, verdict = status.outcome, gate.verdict
    if is_outdated or (outcome is Outcome.ACCEPTED and commands.is_unconfirmed(project)):
        outcome, verdict = Outcome.OPEN, None
    data = status.to_dict() | {
        "outcome": outcome.value,
        "changed_since_accepted": is_outdated,
        "verdict": None if verdict is None else verdict.to_dict(),
        "changes": attrs.asdict(changes),
        "edited_config": edited,
        "task": gate.task,
        "workspace": str(project.root),
        "journal": str(gate.journal),
    }
    left = f", {count(gate.claims_left, 'claim')} left" if outcome is Outcome.OPEN else ""
    lines = [
        f"Outcome: {outcome}{left}",
        f"Changed: {listing(changes.paths, 10) or 'nothing'}",
        f"Journal: {gate.journal}",
    ]
    if edited:
        lines.append(f"The run keeps the config that it began with, not the new {listing(edited)}.")
    if status.instructions or len(status.steps) > 1:
        lines.append(f"\n{status.text}")
    if is_outdated:
        lines.append("\nFiles have changed since the work was accepted. Claim done again.")
    elif outcome is not status.outcome:
        lines.append("\nA claim passed during an agent's turn. Its stop has yet to confirm that.")
    elif verdict is not None:
        lines.append(f"\nThe last verdict:\n{verdict.feedback}")
    show(arguments, data, lines)
    return _output.exit_code_of(outcome)


def _restore(arguments: Namespace) -> int:
    with commands.judging(Project.find(), is_claim=False) as gate:
        restored = gate.restore()
    paths, backup = list(restored.paths), restored.backup and str(restored.backup)
    lines = [f"Put back: {listing(paths, 20)}.\nWhat they replaced is in {backup}"] if paths else []
    if restored.left:
        lines.append(f"Not put back, as no secret file is stored: {listing(restored.left, 20)}.")
    data = {"paths": paths, "backup": backup, "left": list(restored.left)}
    show(arguments, data, lines or ["No frozen file has changed."])
    return REFUSED if restored.left else OK


def _keep(arguments: Namespace) -> int:
    from donegate._code.change.challenge.keeping import keep_tests

    paths = keep_tests(Project.find().journal())
    lines = [f"Kept: {listing(paths, 20)}.", "That is a change: `donegate claim` judges it."]
    show(arguments, {"paths": paths}, lines)
    return OK


COMMANDS = {
    "begin": (_begin_options, _begin),
    "check": (_check_options, _check),
    "claim": (_claim_options, _claim),
    "give-up": (_give_up_options, _give_up),
    "status": (add_json, _status),
    "restore": (add_json, _restore),
    "keep": (add_json, _keep),
}
