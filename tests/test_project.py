"""The project as a new user meets it: installed, imported, and read about."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from support import REPOSITORY, needs, python

import donegate

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]
SOURCES = sorted((REPOSITORY / "src/donegate").rglob("*.py"))
CORE_PAGES = ["concepts", "verifiers", "custom-verifiers", "journal"]


def test_importing_is_silent_and_loads_only_the_core(tmp_path):
    code = (
        "import sys; before = set(sys.modules); from donegate import *\n"
        "names = {name.split('.')[0] for name in set(sys.modules) - before}\n"
        "print(*sorted(names - set(sys.stdlib_module_names)))"
    )
    env = os.environ | {"HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    done = subprocess.run(python(code), cwd=tmp_path, env=env, capture_output=True, text=True)
    assert {"donegate"} <= set(done.stdout.split()) <= {"attr", "attrs", "blake3", "donegate"}
    assert (done.stderr, list(tmp_path.iterdir())) == ("", [])


def test_a_public_package_can_be_reached_from_the_top():
    code = "import donegate; print(donegate.workflows.tdd('pytest').steps[0].name)"
    assert subprocess.check_output(python(code), text=True) == "plan\n"


def test_every_refusal_code_and_public_name_is_documented():
    manual = "\n".join(page.read_text() for page in PAGES)
    made = r'(?:\b\w*[Rr]efusal|\b_about|\bUnreadable)\(\s*"([a-z]+(?:_[a-z]+)*)"'
    codes = {code for path in SOURCES for code in re.findall(made, path.read_text())}
    codes.remove("todo_left")  # a docstring's example
    assert {"tests_failed", "frozen_modified", "run_over"} <= codes
    assert [code for code in sorted(codes) if f"`{code}`" not in manual] == []
    names = set(donegate.__all__) - {"__version__"}
    assert [name for name in sorted(names) if not re.search(rf"\b{name}\b", manual)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("name", CORE_PAGES)
def test_the_manuals_code_runs(name, workspace):
    blocks = re.findall(r"```python\n(.*?)```", (REPOSITORY / f"docs/{name}.md").read_text(), re.S)
    assert blocks
    for block in blocks:
        names = {}
        exec(block, names)
        for test in [value for key, value in names.items() if key.startswith("test_")]:
            test(workspace)


def test_the_readmes_refusal_is_what_the_example_prints():
    printed = subprocess.check_output(
        [sys.executable, REPOSITORY / "examples/own_loop.py"], text=True
    )
    refusal = re.search(r"```text\n(Not done.*?)```", PAGES[0].read_text(), re.S)[1]
    assert refusal in printed
    assert printed.endswith("Spaces now become hyphens.\n")


@needs("git")
@pytest.mark.skipif(not os.environ.get("CI"), reason="downloads packages; set CI=1 to run it")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_from_a_bare_install(source, tmp_path):
    def run(*command, cwd=tmp_path):
        return subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True).stdout

    copy = tmp_path / "checkout"
    shutil.copytree(REPOSITORY / "src", copy / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / name, copy)
    run(sys.executable, "-m", "venv", "env")
    if source == "wheel":
        run("env/bin/pip", "wheel", "--no-deps", copy)
        (target,) = tmp_path.glob("*.whl")
    else:
        commit = "git -c user.name=x -c user.email=x@example.com commit -qm all"
        run("sh", "-c", f"git init -q && git add -A && {commit}", cwd=copy)
        target = f"git+{copy.as_uri()}"
    run("env/bin/pip", "install", target)
    shutil.rmtree(copy)
    assert "pytest" not in run("env/bin/pip", "list")
    assert run("env/bin/donegate", "demo").endswith("Outcome: accepted\n")
