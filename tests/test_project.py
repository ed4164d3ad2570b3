"""The project as a new user meets it: installed, imported, and read about."""

import ast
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
MANUAL = "\n".join(page.read_text() for page in PAGES)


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


def refusal_codes():
    """The codes in the source: a word, then a message, given to a call or kept in a tuple."""
    nodes = [node for path in SOURCES for node in ast.walk(ast.parse(path.read_text()))]
    takes_a_code = set()
    for node in nodes:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            inside = [node, *node.body] if isinstance(node, ast.ClassDef) else [node]
            for part in inside:
                names = [a.arg for a in part.args.args] if isinstance(part, ast.FunctionDef) else []
                if "code" in names[:2] or ast.unparse(getattr(part, "target", [])) == "code":
                    takes_a_code.add(node.name)
    for node in nodes:
        match node:
            case ast.Call(_, [ast.Attribute(ast.Name("Outcome")), ast.Constant(str(code)), _, *_]):
                is_code = True
            case ast.Call(ast.Name("Refusal"), [ast.IfExp(body=ast.Constant(code)), *_]):
                is_code = True
            case ast.Assign(
                [ast.Tuple([ast.Name("code"), *_])], ast.Tuple([ast.Constant(code), *_])
            ):
                is_code = True
            case ast.Call(func, [ast.Constant(str(code)), _, *_]):
                is_code = ast.unparse(func).rpartition(".")[2] in takes_a_code
            case ast.Raise(ast.Call(_, [ast.Constant(str(code)), _])):
                is_code = "_" in code
            case ast.Tuple([ast.Constant(str(code)), *rest]) if "_" in code:
                is_code = any(re.match(r"f?['\"][A-Z]\w*,? ", ast.unparse(text)) for text in rest)
                is_code |= any(ast.unparse(text).endswith("HINT") for text in rest)
            case _:
                is_code = False
        if is_code and re.fullmatch(r"[a-z]+(_[a-z]+)*", code):
            yield code


def test_the_manual_lists_the_refusal_codes_of_the_source_and_no_others():
    rows = re.findall(r"(?m)^\| (`.*?) \|.*\b(?:fixable|unverified|needs_review)\b", MANUAL)
    listed = {code for row in rows for code in re.findall(r"`(\w+)`", row)} - {"kind"}
    assert set(refusal_codes()) <= listed
    texts = "".join(path.read_text() for path in SOURCES)
    assert [code for code in sorted(listed) if f'"{code}"' not in texts] == []


def test_every_public_name_is_documented():
    names = set(donegate.__all__) - {"__version__"}
    assert [name for name in sorted(names) if not re.search(rf"\b{name}\b", MANUAL)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def exists(path, anchor):
        target = page.parent / path if path else page
        if not (anchor and target.exists()):
            return target.exists()
        titles = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
        return anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]

    links = re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text())
    assert [link for link in links if not exists(*link)] == []


def complete_blocks():
    for page in PAGES:
        for n, block in enumerate(re.findall(r"(?s)```python\n(.*?)```", page.read_text()), 1):
            if not block.startswith("# fragment\n"):
                marks = [needs("bwrap")] if "Sandbox(" in block else []
                yield pytest.param(block, id=f"{page.relative_to(REPOSITORY)}-{n}", marks=marks)


@pytest.mark.parametrize("block", list(complete_blocks()))
def test_the_manuals_code_runs(block, workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    exec(block, names)
    for test in [value for key, value in names.items() if key.startswith("test_")]:
        test(workspace)


@pytest.mark.parametrize("page", ["README.md", "docs/quickstart.md"])
def test_the_first_example_prints_what_the_page_shows(page):
    text = (REPOSITORY / page).read_text()
    code, shown = (re.search(rf"(?s)```{kind}\n(.*?)```", text)[1] for kind in ("python", "text"))
    assert subprocess.check_output(python(code), text=True) == shown


def test_the_example_loop_ends_in_an_accepted_answer():
    example = [sys.executable, REPOSITORY / "examples/own_loop.py"]
    printed = subprocess.check_output(example, text=True)
    assert "[tests_failed]" in printed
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
