"""pytest and unittest. They share the probe in ``probe/_donegate_probe``.

``attach.py`` loads it into every command, since it also keeps stale bytecode from running.
"""

from __future__ import annotations

import marshal
import re
import tomllib
from typing import Any

from donegate._code.runners.report import Case
from donegate._code.runners.runner import Launch, TestRunner
from donegate._code.runners.settings import sections

_TOOLS = ("pytest", "coverage", "tox", "poe", "taskipy")
_TOOL_HEADER = rf"\s*\[+\s*tool\s*\.\s*(?:{'|'.join(_TOOLS)})\b(?!-)"


def _tools(text: str) -> list[Any]:
    tools = tomllib.loads(text).get("tool", {})
    return [tools.get(tool) for tool in _TOOLS]


class _Python(TestRunner):
    suffixes = (".py",)
    languages = ("python",)
    variables = r"VIRTUAL_ENV|CONDA|PY|UV_|DJANGO"

    def attach(self, launch: Launch) -> dict[str, str]:
        if marked := launch.marked(self.suffixes):
            # marshal, as Python has it loaded anyway; every version reads format 2
            wishes = marshal.dumps((marked, launch.watch.get("trials", ())), 2)
            launch.settings_file(".python").write_bytes(wishes)
        return {}

    def family(self, case: Case) -> str:
        # Generators for unittest have no brackets: they put a parameter into the method's name.
        name = self.without_parameters(case)
        return re.sub(r"(?<=_)(?=[a-f]*\d)[\da-f]{6,}(?=_|$)", "#", name) + "[" * (name != case.id)


class Unittest(_Python):
    name = "unittest"
    harness = ("tox.ini", "noxfile.py", ".coveragerc", "sitecustomize.py", "usercustomize.py")


class Pytest(_Python):
    name = "pytest"
    harness = (
        *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"),
        *("entry_points.txt", *Unittest.harness),
    )
    settings = (
        sections("pyproject.toml", _TOOL_HEADER, _tools),
        sections("setup.cfg", r"\[(?:tool:pytest|pytest|coverage:.*|tox:.*|testenv.*)\]"),
    )
