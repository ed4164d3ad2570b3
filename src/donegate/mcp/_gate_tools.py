"""The gate's own tools, as the MCP server offers them. A person's answers are never among them."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from typing import Any

from donegate._common.text import listing
from donegate._gate.contract import Contract
from donegate._gate.gate import Gate
from donegate._gate.workflow import Workflow
from donegate.integrations.tools import ToolResult, adispatch, definitions

_REASON = {"type": "string", "description": "Why."}


class BadCall(Exception):
    """The arguments do not fit the tool's schema."""


def gate_tools(contract: Contract) -> dict[str, dict[str, Any]]:
    """Each tool's description and parameters, by its name."""
    tools = {tool["name"]: tool for tool in definitions(contract)}
    schemas = [step.answer_schema for step in contract.steps]
    # Hosts keep the first list that they get, so it has every step's schema from the start.
    for name, wanted in (("complete_step", schemas[:-1] or schemas), ("claim_done", schemas[-1:])):
        if name in tools:
            tools[name]["parameters"]["properties"]["answer"] |= _any_of(wanted)
    tools["restore"] = _tool("Put frozen files back as they were. What they replace is kept.")
    if not isinstance(contract, Workflow):
        return tools
    tools["restart"] = _tool(
        "Go back to the first step. Claims that were spent stay spent.",
        rollback={"type": "boolean", "description": "Also undo all changes to the files."},
        reason=_REASON,
    )
    for step in contract.steps:
        if step.answer_schema and any(hasattr(verifier, "freeze") for verifier in step.verifiers):
            tools["amend_plan"] = _tool(
                "Change values of the frozen plan. The steps that depend on them open again.",
                changes=step.answer_schema | {"required": []},
                reason=_REASON,
            )
            tools["amend_plan"]["parameters"]["required"] = ["changes"]
    if contract.idle_timeout:
        tools["resume"] = _tool("Go on with a run that timed out.")
    return tools


def _tool(description: str, **properties: dict[str, Any]) -> dict[str, Any]:
    parameters = {"type": "object", "properties": properties, "additionalProperties": False}
    return {"description": description, "parameters": parameters}


def _any_of(schemas: Sequence[dict[str, Any] | None]) -> dict[str, Any]:
    known = [schema for schema in schemas if schema]
    return {"anyOf": known} if len(known) > 1 else known[0] if known else {}


async def call(
    gate: Gate, name: str, tool: dict[str, Any], arguments: dict[str, Any]
) -> ToolResult:
    """Carry out a call of one of ``gate_tools``. Raises ``BadCall``."""
    if name not in ("restore", "restart", "amend_plan", "resume"):
        return await adispatch(gate, name, arguments)
    if unknown := arguments.keys() - tool["parameters"]["properties"].keys():
        raise BadCall(f"{name} takes no {listing(sorted(unknown))}.")
    if not isinstance(arguments.get("rollback", False), bool):
        raise BadCall("rollback must be true or false.")
    return await asyncio.to_thread(_steer, gate, name, arguments)


def _steer(gate: Gate, name: str, arguments: dict[str, Any]) -> ToolResult:
    reason = arguments.get("reason") or ""
    if name == "restore":
        restored = gate.restore()
        said = f"Put back: {listing(restored.paths, 20)}. What it replaced is in {restored.backup}"
        return ToolResult(said if restored.paths else "No frozen file has changed.")
    if name == "restart":
        verdict = gate.restart(rollback=arguments.get("rollback", False), reason=reason)
    elif name == "amend_plan":
        verdict = gate.amend(arguments.get("changes", {}), reason=reason)
    else:
        verdict = gate.resume()
    return ToolResult(verdict.feedback, verdict)
