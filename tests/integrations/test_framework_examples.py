import runpy
import subprocess
import sys

import pytest
from support import REPOSITORY

FOLDER = REPOSITORY / "examples" / "integrations"


@pytest.mark.parametrize("example", sorted(FOLDER.glob("[a-z]*.py")), ids=lambda path: path.stem)
def test_each_example_is_refused_once_and_then_accepted(example, monkeypatch, capsys):
    monkeypatch.syspath_prepend(FOLDER)
    monkeypatch.setattr(sys, "argv", [example.name])
    sys.modules.pop("_project", None)  # each gets a project that still has its bug
    runpy.run_path(str(example), run_name="__main__")
    lines = capsys.readouterr().out.splitlines()
    assert [line for line in lines if "->" in line] == ["  -> tests_failed", "  -> accepted"]
    assert lines[-1] == "outcome: accepted"


def test_a_missing_framework_names_its_extra():
    program = """
import importlib, sys
from donegate import MissingExtra

same = "claude_agent_sdk langchain langgraph pydantic_ai smolagents".split()
for name in [*same, "agents", "langchain_core"]:
    sys.modules[name] = None
import donegate.integrations.tools
for name in [*same, "openai_agents"]:
    try:
        importlib.import_module(f"donegate.integrations.{name}")
    except MissingExtra as error:
        print(f"[{name.replace('_', '-')}]" in str(error))
"""
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ran.stdout.split() == ["True"] * 6, ran.stderr
