"""The packages around the core, as a new user meets them: their names and imports."""

import importlib
import pkgutil
import re
import subprocess

import pytest
from support import REPOSITORY, python

PAGES = {
    "integrations": "frameworks",
    "loop": "loop",
    "bench": "benchmark",
    "report": "benchmark",
    "sandbox": "isolation",
}


def modules(package):
    top = importlib.import_module(f"donegate.{package}")
    inside = pkgutil.walk_packages(getattr(top, "__path__", []), f"{top.__name__}.")
    return [top.__name__, *(module.name for module in inside)]


@pytest.mark.parametrize("package", PAGES)
def test_every_public_name_is_in_the_packages_manual(package):
    pages = [p for name in PAGES[package].split() for p in REPOSITORY.glob(f"docs/{name}.md")]
    code = " ".join(re.findall(r"(?s)```.*?```|`[^`]+`", "".join(p.read_text() for p in pages)))
    public = [importlib.import_module(name) for name in modules(package) if "._" not in name]
    names = [(module.__name__, name) for module in public for name in module.__all__]
    assert names
    assert [pair for pair in names if not re.search(rf"\b{pair[1]}\b", code)] == []


def test_they_import_without_posix():
    names = [name for package in PAGES if package != "integrations" for name in modules(package)]
    program = f"""
import asyncio, importlib, multiprocessing, os, signal, subprocess, sys
sys.modules.update(dict.fromkeys(["fcntl", "grp", "pwd", "resource", "termios"]))
del os.fork, os.getuid, os.killpg, os.setsid, signal.SIGKILL
for name in {[*names, "donegate._exec.warden", "donegate.integrations._adapter"]}:
    importlib.import_module(name)
"""
    done = subprocess.run(python(program), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
