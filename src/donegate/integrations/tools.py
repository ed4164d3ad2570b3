"""The gate's tools as plain JSON Schema, with a dispatcher. Needs no extra."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import attrs

from donegate._common.errors import ContractError
from donegate._common.text import clip, scrub
from donegate._exec.control import twin
from donegate._gate.contract import Contract, StepContract
from donegate._gate.gate import Gate
from donegate._gate.hosting import members_in, state_of
from donegate._gate.verdict import Refusal, Verdict

__all__ = ["ToolResult", "adispatch", "definitions", "dispatch"]

_REASON = {"type": "string", "description": "Why."}
# Each tool's description and parameters.
_TOOLS: dict[str, tuple[str, dict[str, dict[str, str]]]] = {
    "check": (
        "Run the checks that decide whether the work is done. This ends nothing and is free.",
        {"answer": {"description": "The answer to try, if the task asks for one."}},
    ),
    "claim_done": (
        "Say that the work is done. It is checked, and only a few claims may be refused.",
        {"answer": {"description": "The final answer, or a summary of the work."}},
    ),
    "give_up": (
        "End the task as not done. Use this instead of reporting a success that is not real.",
        {"reason": _REASON | {"description": "What you tried, and what stands in the way."}},
    ),
    "ask_user": (
        "Ask the user a question, or for consent. This ends your turn, so call it on its own.",
        {"question": {"type": "string", "description": "Your whole message to the user."}},
    ),
    "complete_step": (
        "Finish the current step of the workflow. It is checked, and the next step opens.",
        {"answer": {"description": "What the step asks for, such as its plan."}},
    ),
    "status": ("Show the current step of the workflow, and what to do next.", {}),
    "restart": (
        "Go back to the first step. Claims that were spent stay spent.",
        {
            "rollback": {"type": "boolean", "description": "Also undo all changes to the files."},
            "reason": _REASON,
        },
    ),
    "amend_plan": (
        "Change values of the frozen plan. The steps that depend on them open again.",
        {
            "changes": {"type": "object", "description": "The plan's keys, with their new values."},
            "reason": _REASON,
        },
    ),
}
_FOR_WORKFLOWS = ("complete_step", "status", "restart", "amend_plan")
_REQUIRED = {"give_up": ["reason"], "ask_user": ["question"], "amend_plan": ["changes"]}
_TYPES: dict[str, type] = {"string": str, "boolean": bool, "object": Mapping}


@attrs.frozen
class ToolResult:
    """``text`` is for the model. ``verdict`` is None for the tools that judge nothing.

    A passing check is an accepted verdict too: only ``gate.outcome`` says that the run is done.
    """

    text: str
    verdict: Verdict | None = None
    question: str | None = None
    """From ``ask_user``: end the turn, and show this to the user."""

    def __str__(self) -> str:
        return self.text

    def __bool__(self) -> bool:
        return self.verdict is None or self.verdict.accepted


def definitions(
    contract: Contract, *, answer_schema: Mapping[str, Any] | None = None, asks: bool = False
) -> list[dict[str, Any]]:
    """Each tool's ``name``, ``description`` and ``parameters``, as new JSON data.

    Every contract has ``check``, ``claim_done`` and ``give_up``. A workflow adds ``complete_step``,
    ``status``, ``restart`` and, if it has a plan, ``amend_plan``. ``answer_schema`` tells the
    model an answer's shape; by default it is that of the contract's ``answer`` type. ``asks`` adds
    ``ask_user``.
    """
    if not isinstance(contract, Contract):
        raise ContractError(f"Expected a StepContract or a Workflow, not {contract!r}")
    names = ["check", "claim_done", "give_up"]
    if asks:
        names.append("ask_user")
    if not isinstance(contract, StepContract):
        names += ["complete_step", "status", "restart"]
        if any(map(has_plan, contract.steps)):
            names.append("amend_plan")
    if answer_schema is None and isinstance(contract, StepContract) and contract.answer:
        answer_schema = contract.answer_schema
    shapes = {"answer": dict(answer_schema or {})}
    # A reference is looked up from the top of the parameters.
    shared = {"$defs": shapes["answer"].pop("$defs")} if "$defs" in shapes["answer"] else {}
    tools = [
        {
            "name": name,
            "description": _TOOLS[name][0],
            "parameters": {
                "type": "object",
                "properties": {k: {**v, **shapes.get(k, {})} for k, v in _TOOLS[name][1].items()},
                "required": _REQUIRED.get(name, []),
                "additionalProperties": False,
                **(shared if "answer" in _TOOLS[name][1] else {}),
            },
        }
        for name in names
    ]
    copied: list[dict[str, Any]] = json.loads(json.dumps(tools))
    return copied


def has_plan(step: StepContract) -> bool:
    return any(members.freeze for members in members_in(step).values())


def names_for(gate: Gate) -> set[str]:
    """The names that may be those of the gate's tools in this run."""
    return set(_TOOLS) if state_of(gate).begun.workflow else set(_TOOLS) - set(_FOR_WORKFLOWS)


def dispatch(
    gate: Gate,
    name: str,
    arguments: Mapping[str, Any] | str | None = None,
    *,
    fresh: bool = False,
    timeout: float | None = None,
) -> ToolResult:
    """Carry out a model's call of a gate tool. ``arguments`` is a mapping, or JSON text.

    An unknown name or malformed arguments give a refusal, and spend no claim. ``fresh`` and
    ``timeout`` are those of a check or a claim.
    """
    given = _parsed(name, arguments)
    if isinstance(given, Refusal):
        verdict = Verdict(
            accepted=False,
            outcome=gate.outcome,
            step=gate.status().step,
            refusals=(given,),
            claims_left=gate.claims_left,
        )
        return ToolResult(f"{given.message} {given.hint}", verdict)
    if name == "status":
        return ToolResult(gate.status().text)
    if name == "ask_user":
        return ToolResult("The question goes to the user.", question=given["question"])
    if "answer" in _TOOLS[name][1]:
        given |= {"fresh": fresh, "timeout": timeout}
    verdict = getattr(gate, name.removesuffix("_plan"))(**given)
    return ToolResult(verdict.feedback, verdict)


adispatch = twin(dispatch)


def _parsed(name: str, arguments: Any) -> dict[str, Any] | Refusal:
    if not isinstance(name, str) or name not in _TOOLS:
        hint = "Call a tool that is listed."
        return _refusal("unknown_tool", f"There is no tool {name!r}.", hint)
    parameters = _TOOLS[name][1]
    hint = f"Call {name} again. Its arguments: {', '.join(parameters) or 'none'}."
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments.strip() or "{}")
        except (ValueError, RecursionError) as error:
            return _refusal("bad_arguments", f"The arguments are not JSON: {error}.", hint)
    if not isinstance(arguments, Mapping | None):
        return _refusal("bad_arguments", "The arguments must be a JSON object.", hint)
    given = {key: value for key, value in (arguments or {}).items() if value is not None}
    problems = [f"{name} takes no {key!r}." for key in given if key not in parameters]
    for key, schema in parameters.items():
        kind = _TYPES.get(schema.get("type", ""), object)
        if key in _REQUIRED.get(name, ()) and not str(given.get(key, "")).strip():
            problems.append(f"{name} needs {key!r}.")
        elif key in given and not isinstance(given[key], kind):
            problems.append(f"{key!r} must be a JSON {schema['type']}.")
    return _refusal("bad_arguments", " ".join(problems), hint) if problems else given


def _refusal(code: str, message: str, hint: str) -> Refusal:
    return Refusal(code, clip(scrub(message), 500), hint, verifier="gate")
