"""The gate's own tools, as the MCP server offers them. A person's answers are never among them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from donegate._common.text import listing
from donegate._gate.contract import Contract
from donegate._gate.gate import Gate
from donegate._gate.workflow import Workflow
from donegate.integrations.tools import ToolResult, definitions, dispatch, has_plan


def gate_tools(contract: Contract) -> dict[str, dict[str, Any]]:
    """Each tool's description and parameters, by its name."""
    tools = {tool["name"]: tool for tool in definitions(contract)}
    schemas = [step.answer_schema for step in contract.steps]
    # Hosts keep the first list that they get, so it has every step's schema from the start.
    for name, wanted in (("complete_step", schemas[:-1] or schemas), ("claim_done", schemas[-1:])):
        if name in tools:
            tools[name]["parameters"]["properties"]["answer"] |= _any_of(wanted)
    tools["restore"] = _tool("Put frozen files back as they were. What they replace is kept.")
    for step in contract.steps:
        if step.answer_schema and has_plan(step):
            properties = tools["amend_plan"]["parameters"]["properties"]
            properties["changes"] = step.answer_schema | {"required": []}
    if isinstance(contract, Workflow) and contract.idle_timeout:
        tools["resume"] = _tool("Go on with a run that timed out.")
    return tools


def _tool(description: str) -> dict[str, Any]:
    parameters = {"type": "object", "properties": {}, "additionalProperties": False}
    return {"description": description, "parameters": parameters}


def _any_of(schemas: Sequence[dict[str, Any] | None]) -> dict[str, Any]:
    known = [schema for schema in schemas if schema]
    return {"anyOf": known} if len(known) > 1 else known[0] if known else {}


def call(gate: Gate, name: str, arguments: dict[str, Any]) -> ToolResult:
    """Carry out a call of one of ``gate_tools``."""
    if name == "restore":
        restored = gate.restore()
        said = f"Put back: {listing(restored.paths, 20)}. What it replaced is in {restored.backup}"
        return ToolResult(said if restored.paths else "No frozen file has changed.")
    if name == "resume":
        verdict = gate.resume()
        return ToolResult(verdict.feedback, verdict)
    return dispatch(gate, name, arguments)
