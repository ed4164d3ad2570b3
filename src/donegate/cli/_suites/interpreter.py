"""Which Python a project's tests run under."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from donegate._files.ignore import is_environment
from donegate.cli._suites.folder import Folder

_USUAL = (".venv", "venv", "env", ".env")
_MANAGERS = {  # by lock file: how to install, and how to ask for an environment kept elsewhere
    "uv.lock": ("uv sync", ""),
    "poetry.lock": ("poetry install", "poetry env info --executable"),
    "pdm.lock": ("pdm install", "pdm info --python"),
    "Pipfile.lock": ("pipenv install --dev", "pipenv --py"),
}


def own_interpreter(folder: Folder) -> str:
    """That of the project's environment; empty if it has none."""
    for up in folder.upwards():
        is_ours = up.is_relative_to(folder.root)
        if is_ours or (up / "uv.lock").exists():  # a uv workspace has one for all its members
            others = sorted(path.parent.name for path in up.glob("*/pyvenv.cfg"))
            for name in filter(None, (os.environ.get("UV_PROJECT_ENVIRONMENT"), *_USUAL, *others)):
                for program in ("bin/python", "Scripts/python.exe"):
                    if (python := up / name / program).exists():
                        # A relative path out of the project would lead nowhere from a copy of it.
                        is_inside = python.is_relative_to(folder.root)
                        return os.path.relpath(python, folder.path) if is_inside else str(python)
    question = _manager(folder)[1]
    answer = question and _output(question.split(), folder.path)
    return answer if os.path.isfile(answer) else ""


def interpreters_on_hand() -> list[str]:
    found = filter(None, map(on_the_path, ("python", "python3")))
    return list(dict.fromkeys([*found, sys.executable]))


def on_the_path(program: str) -> str:
    """How a hook can call a program that this shell finds; empty if it finds none."""
    if not (path := shutil.which(program)):
        return ""
    # An editor may start hooks without the Python environment that is activated in this shell.
    folder = Path(path).parent
    is_activated = is_environment(folder.parent) or "CONDA_PREFIX" in os.environ
    is_pythons = is_activated and shutil.which("python", path=folder)
    return os.path.abspath(path) if is_pythons else program


def setup_of(folder: Folder) -> str:
    return _manager(folder)[0]


def origin(python: str, module: str, folder: Folder) -> str:
    """The file from which ``python`` would import a module; empty if from none."""
    code = f"import importlib.util as u; print(u.find_spec({module!r}).origin or '')"
    program = str(folder.path / python) if os.path.dirname(python) else python
    return _output([program, "-c", code], folder.path)


def _manager(folder: Folder) -> tuple[str, str]:
    locks = (lock for up in folder.upwards() for lock in _MANAGERS if (up / lock).exists())
    is_poetry = "[tool.poetry" in (folder.read("pyproject.toml") or "")
    return _MANAGERS.get(next(locks, "poetry.lock" if is_poetry else ""), ("", ""))


def _output(command: list[str], cwd: Path) -> str:
    with suppress(OSError, subprocess.TimeoutExpired):
        done = subprocess.run(command, input=b"", capture_output=True, timeout=60, cwd=cwd)
        return os.fsdecode(done.stdout).strip()
    return ""
