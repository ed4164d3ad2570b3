"""pytest and unittest. They share the probe in ``probe/_donegate_probe``.

``attach.py`` loads it into every command, since it also keeps stale bytecode from running.
"""

from __future__ import annotations

import re
import tomllib
from collections.abc import Mapping
from typing import Any, ClassVar

from donegate._runners.report import Case
from donegate._runners.runner import TestRunner
from donegate._runners.settings import Settings, sections

_TOOLS = ("pytest", "coverage", "tox", "poe", "taskipy")


def _tools(text: str) -> list[Any]:
    tools = tomllib.loads(text).get("tool", {})
    return [tools.get(tool) for tool in _TOOLS]


class _Python(TestRunner):
    suffixes = (".py",)

    def family(self, case: Case) -> str:
        # Generators for unittest have no brackets: they put a parameter into the method's name.
        name, bracket, _ = case.id.partition("[")
        return re.sub(r"(?<=_)(?=[a-f]*\d)[\da-f]{6,}(?=_|$)", "#", name) + bracket


class Unittest(_Python):
    name = "unittest"
    harness = ("tox.ini", "noxfile.py", ".coveragerc", "sitecustomize.py", "usercustomize.py")


class Pytest(_Python):
    name = "pytest"
    harness = (
        *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"),
        *("entry_points.txt", *Unittest.harness),
    )
    settings: ClassVar[Mapping[str, Settings]] = {
        "pyproject.toml": sections(rf"\s*\[+\s*tool\s*\.\s*(?:{'|'.join(_TOOLS)})\b(?!-)", _tools),
        "setup.cfg": sections(r"\[(?:tool:pytest|pytest|coverage:.*|tox:.*|testenv.*)\]"),
    }
