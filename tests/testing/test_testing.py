"""The helpers that users test their own rules with."""

import pytest

from donegate import FileCheck, StepContract
from donegate.testing import (
    ScriptedAgent,
    Workspace,
    assert_accepted,
    assert_refused,
    passing,
    refusing,
)


def test_a_scripted_agent_hears_the_refusals_and_stops_with_the_run(workspace):
    gate = StepContract([FileCheck("done.txt")]).begin(workspace)
    agent = ScriptedAgent("Done!", lambda: workspace.write("done.txt", ""), "never said")
    assert [verdict.accepted for verdict in agent.run(gate)] == [False, True]
    assert "done.txt does not exist" in agent.heard[0]
    assert agent.work() == "never said"
    with pytest.raises(AssertionError, match="no turn left"):
        agent.work()


def test_failure_messages_show_the_verdict():
    refused, accepted = (StepContract([v]).begin().claim_done() for v in (refusing("a"), passing()))
    with pytest.raises(AssertionError, match=r"a \(fixable, from Stub\):\n +A stub refused"):
        assert_accepted(refused)
    with pytest.raises(AssertionError, match=r"(?s)with code 'b', but .* refused.*a \(fixable"):
        assert_refused(refused, "b")
    with pytest.raises(AssertionError, match="of kind 'unverified' that mentions 'x'"):
        assert_refused(refused, kind="unverified", mentions="x")
    with pytest.raises(AssertionError, match="was accepted"):
        assert_refused(accepted)
    with pytest.raises(TypeError, match="Verdict"):
        assert_accepted(True)


def test_a_workspace_refuses_an_edit_that_misses_and_goes_with_its_block():
    with Workspace({"a/b.txt": "one"}) as workspace, pytest.raises(ValueError, match="'two'"):
        workspace.edit("a/b.txt", "two", "three")
    assert not workspace.root.exists()


def test_a_scripted_agent_makes_the_calls_that_the_gate_allows():
    class Refunded:
        def verify(self, context):
            assert [(call.result, call.ok) for call in context.calls] == [
                (None, False),
                ("refunded W1", True),
            ]

    call, sent = ScriptedAgent.call, []
    agent = ScriptedAgent(
        call("refund", {"order": "W1"}, error=TimeoutError()),
        "Refunded.",
        call("mail", result=lambda: sent.append("mail")),
        call("refund", {"order": "W1"}, result=lambda order: f"refunded {order}"),
        "Now it is.",
    )
    gate = StepContract([Refunded()], allowed_tools=["refund"]).begin()
    assert [verdict.accepted for verdict in agent.run(gate)] == [False, True]
    assert ([verdict.codes for verdict in agent.stopped], sent) == ([("tool_not_allowed",)], [])
