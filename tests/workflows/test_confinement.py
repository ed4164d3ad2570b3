"""TDD's runs on altered code harm nothing, or say that they could."""

import socket

import pytest
from support import PYTEST

from donegate._exec.executor import executor
from donegate.testing import assert_accepted
from donegate.workflows import tdd

PLAN = {"test_file": "test_new.py", "test_name": "test_half", "implementation": ["calc.py"]}
TEST = "from calc import half\n\ndef test_half():\n    assert half(4) == 2\n"
confined = pytest.mark.skipif(not executor(None, None).can_confine(), reason="needs confinement")


def red(workspace, old_test="def test_old(): pass\n", new_test=TEST):
    workspace.write_all({"calc.py": "", "test_old.py": old_test})
    gate = tdd(PYTEST).begin(workspace)
    assert_accepted(gate.complete_step(PLAN))
    workspace.write("test_new.py", new_test)
    verdict = gate.complete_step()
    assert_accepted(verdict)
    return " ".join(each.text for each in verdict.seen)


@confined
def test_a_run_with_the_gates_stubs_deletes_nothing_outside(workspace, tmp_path):
    (diary := tmp_path / "diary").touch()
    test = TEST.replace("    assert", f"    __import__('os').remove({str(diary)!r})\n    assert")
    assert "altered copy" not in red(workspace, new_test=test)
    assert diary.exists()


@confined
def test_tests_that_need_a_service_get_it_and_the_verdict_says_so(workspace):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"socket.create_connection({server.getsockname()!r}, 5).close()"
        said = red(workspace, old_test=f"import socket\n\ndef test_old():\n    {connect}\n")
    assert "could reach the network" in said


@confined
def test_a_first_test_gets_the_service_without_which_the_runner_does_not_start(workspace):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"socket.create_connection({server.getsockname()!r}, 5).close()"
        workspace.write("conftest.py", f"import socket\n{connect}\n")
        assert "could reach the network" in red(workspace, old_test="")


def test_without_confinement_the_verdict_says_so(workspace, monkeypatch):
    monkeypatch.setenv("DONEGATE_CONFINE", "0")
    assert "were not confined" in red(workspace)
