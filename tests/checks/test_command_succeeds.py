"""When an earlier pass of a command may serve a claim."""

import pytest
from support import python

from donegate import CommandSucceeds, StepContract


@pytest.mark.parametrize(
    ("cache", "is_watched", "has_call", "is_reused"),
    [
        (None, False, False, False),
        (None, True, False, True),
        (None, True, True, False),
        (True, False, True, True),
        (False, True, False, False),
    ],
)
def test_a_pass_serves_only_where_nothing_can_have_happened_or_the_owner_says_so(
    workspace, tmp_path_factory, cache, is_watched, has_call, is_reused
):
    outside = tmp_path_factory.mktemp("outside") / "table"
    outside.touch()
    check = CommandSucceeds(python(f"open({str(outside)!r})"), cache=cache)
    gate = StepContract([check]).begin(workspace)
    if is_watched:
        gate.watch_calls()
    assert gate.check()
    outside.unlink()
    if has_call:
        gate.record_call("drop_table", {})
    assert gate.claim_done().accepted is is_reused


def test_by_default_a_claim_runs_the_command_itself():
    assert CommandSucceeds("make lint").cache is None
