# ruff: noqa: E501 (a project's file reads best on one line)
"""The linters, type checkers, builds and migration checks that ``init`` takes up."""

import json
import os
import sys
import tempfile
import tomllib

import pytest
from support import needs

from donegate._exec.executor import executor
from donegate.cli._detect import detect
from donegate.cli._suites.checks import checks

CASE = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n"
CI = ".github/workflows/ci.yml"
IN_VENV = ("ruff", "black", "isort", "flake8", "mypy", "alembic", "python")
IN_NODE = ("eslint", "tsc", "vite", "prettier", "biome")
confined = pytest.mark.skipif(not executor(None).can_confine(), reason="needs confinement")


@pytest.fixture(autouse=True)
def _activated(monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)


def workflow(*steps):
    return "on: [push]\njobs:\n  ci:\n    steps:\n" + "".join(f"      - {s}\n" for s in steps)


def scripts(**named):
    return json.dumps({"scripts": named})


def written(workspace):
    tables = tomllib.loads(workspace.read("donegate.toml"))["verifiers"]
    return [table["command"] for table in tables if table["type"] == "CommandSucceeds"]


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("tox.ini", "[testenv:style]\ncommands =\n  flake8 api {posargs}\n  black api", ["flake8 api", "black api --check"]),
        ("tox.ini", "[testenv]\ncommands =\n  pytest\n  lint: mypy --install-types --non-interactive api", ["mypy api"]),
        ("pyproject.toml", '[tool.tox.env.type]\ncommands = [["mypy", "api"]]', ["mypy api"]),
        ("pyproject.toml", "[tool.hatch.envs.lint.scripts]\nall = ['ruff check {args:.}', 'isort .']", ["ruff check . --no-fix-only --no-fix", "isort . --check-only"]),
        ("noxfile.py", "def lint(s):\n    s.install('ruff')\n    s.run('ruff', 'check', '--fix', '--unsafe-fixes')", ["ruff check --no-fix-only --no-fix"]),
        ("Makefile", "SRC = api\nlint:\n\tuv sync\n\tuv run --with black ruff format $(SRC)\n\t$(PYTHON) -m mypy $(SRC)\ndeploy:\n\tflake8 x", ["ruff format api --check", "mypy api"]),
        ("justfile", "typecheck:\n    poetry run mypy api\n", ["mypy api"]),
        (".pre-commit-config.yaml", "repos:\n- hooks:\n  - {id: ruff, args: [--fix]}\n  - id: check-yaml", ["ruff check . --no-fix-only --no-fix"]),
        (CI, workflow("run: pip install ruff mypy", "run: ruff --version", "run: alembic upgrade head && alembic check"), ["alembic check"]),
        (CI, workflow("run: ruff check --output-format github --exit-zero ."), ["ruff check . --no-fix-only --no-fix"]),
        (CI, workflow("run: flake8 . --max-line-length 99"), ["flake8 . --max-line-length 99 --extend-exclude=.venv", "flake8 . --max-line-length 99"]),
        (CI, workflow("run: RUFF_OUTPUT_FORMAT=github ruff check"), ["ruff check --no-fix-only --no-fix"]),
        (CI, workflow("uses: astral-sh/ruff-action@v3"), ["ruff check --no-fix-only --no-fix"]),
        (CI, workflow("run: python manage.py migrate && python manage.py makemigrations"), ["python manage.py makemigrations --check --dry-run"]),
        ("package.json", scripts(lint="eslint --cache --fix src", format="prettier -w .", dev="vite"), ["eslint src", "prettier . --check"]),
        ("package.json", scripts(build="tsc -b && vite build --outDir out && gh-pages -d out"), ["tsc -b --noEmit", "vite build"]),
        ("package.json", scripts(check="biome check --write ."), ["biome check ."]),
        ("Makefile", "lint:\n\tgo run honnef.co/go/tools/cmd/staticcheck@latest ./...\n\tgo vet ./...\nbuild:\n\tgo build -o app .", ["go vet ./...", f"go build -o {os.devnull} ./..."]),
        (CI, workflow("run: cargo fmt --all && cargo clippy --fix --allow-dirty -- -W clippy::all", "run: cargo publish"), ["cargo fmt --all --check", "cargo clippy -- -W clippy::all"]),
    ],
)  # fmt: skip
def test_each_tool_is_taken_out_of_its_recipe_in_its_checking_mode(workspace, path, text, expected):
    for program in (
        *(f".venv/bin/{p}" for p in IN_VENV),
        *(f"node_modules/.bin/{p}" for p in IN_NODE),
    ):
        workspace.write(program, "")
        (workspace / program).chmod(0o755)
    workspace.write_all({".venv/pyvenv.cfg": "", path: text})
    found = [check.way.command for check in checks(detect(workspace.root).top)]
    assert [
        c.removeprefix(".venv/bin/").removeprefix("npx --no-install ") for c in found
    ] == expected


@pytest.mark.parametrize(
    ("path", "text", "sign"),
    [
        ("Makefile", "GO ?= go\nlint:\n\thash golint || $(GO) get -u golang.org/x/lint/golint\n\tgolint", "go get"),
        ("Makefile", "lint:\n\tpre-commit run --all-files", "pre-commit"),
        ("Makefile", "build:\n\tgo mod tidy", "go mod tidy"),
        ("Makefile", "build: node_modules\n\twebpack\nnode_modules:\n\tnpm ci", "npm ci"),
        ("Makefile", "build:\n\tyarn\n\twebpack", "yarn"),
        ("package.json", scripts(lint="gts fix"), "fix"),
        ("package.json", scripts(lint="dprint fmt"), "fmt"),
        ("package.json", scripts(lint="turbo run lint"), "turbo"),
        ("package.json", scripts(lint="pnpm -r lint"), "pnpm -r"),
        ("package.json", scripts(build="automd && unbuild"), "automd"),
    ],
)  # fmt: skip
def test_a_task_that_only_sometimes_installs_or_rewrites_is_not_even_tried(
    workspace, path, text, sign
):
    workspace.write(path, text)
    (check,) = checks(detect(workspace.root).top)
    assert f'it says "{sign}"' in check.objection


@pytest.mark.parametrize(
    "chore", [{"pretest": "npm install"}, {"pretest": "gts fix"}, {"posttest": "codecov"}]
)
def test_the_test_command_leaves_out_the_chores_around_it(workspace, chore):
    workspace.write_all({"a.test.js": "", "package.json": scripts(test="node --test", **chore)})
    assert detect(workspace.root).commands == ("node --test",)


@pytest.mark.parametrize(
    ("named", "command"),
    [
        ({"test": "npm ci && eslint --fix . && jest"}, "jest"),
        ({"test": "npm ci; jest -t 'a; b'"}, "jest -t 'a; b'"),
        ({"test": "jest", "pretest": "npm run build", "build": "npm ci && tsc"}, "tsc && jest"),
        ({"test": "npm run build && jest", "build": "tsc", "prebuild": "prettier -w ."}, "tsc && jest"),
        ({"test": "npm run unit", "unit": "eslint --fix . && jest && npm run unit"}, "jest"),
        ({"test": "run-s lint:fix build && jest"}, "jest"),
        ({"test": "make build && jest"}, "jest"),
        ({"test": "make check"}, "jest"),
    ],
)  # fmt: skip
def test_a_chore_is_left_out_wherever_the_test_script_leads_to_it(workspace, named, command):
    rules = "check: build\n\tjest\nbuild: node_modules\n\ttsc\nnode_modules:\n\tnpm install\n"
    package = json.dumps({"scripts": named, "devDependencies": {"jest": "29"}})
    workspace.write_all({"a.test.js": "", "package.json": package, "Makefile": rules})
    (found,) = detect(workspace.root).commands
    assert found.replace("npx --no-install ", "") == command


def test_a_workspace_whose_member_has_a_chore_is_tested_member_by_member(workspace):
    root = json.dumps({"workspaces": ["a"], "scripts": {"test": "npm test --workspaces"}})
    member = scripts(pretest="npm install", test="node --test")
    workspace.write_all({"package.json": root, "a/package.json": member, "a/a.test.js": ""})
    assert detect(workspace.root).commands == ("cd a && node --test",)


BUILDS = [
    ("echo built > out.txt", ""),
    ("echo built > calc.js", "it rewrites calc.js"),
    ("echo built > ../beside.txt", "it writes outside the project"),
    ("echo built > $OUTSIDE/a.txt", "it writes outside the project"),
]


@pytest.fixture
def outside(monkeypatch):
    """Not under /tmp, where a confined command may write to a layer that is then dropped."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        monkeypatch.setenv("OUTSIDE", folder)
        yield folder


@needs("node", "npm")
@confined
@pytest.mark.parametrize(("build", "harm"), BUILDS)
def test_a_build_is_tried_where_it_can_do_no_harm(workspace, cli, outside, build, harm):
    package = scripts(build="vite build", test="vite build && node --test")
    workspace.write_all({"package.json": package, "calc.js": "", ".gitignore": "out.txt"})
    workspace.write("a.test.js", "require('node:test')('a', () => {})")
    workspace.write("node_modules/.bin/vite", f"#!/bin/sh\n{build}\n")
    (workspace / "node_modules/.bin/vite").chmod(0o755)
    found = cli("init", "--json").data
    assert found["suites"][0]["command"] == ("node --test" if harm else "npm test")
    assert found["checks"][0]["left_out"] == harm
    assert (f"Left out `npm test` from package.json: {harm}" in found["remarks"]) == bool(harm)
    assert (workspace.read("calc.js"), os.listdir(outside)) == ("", [])
    assert not (workspace / "../beside.txt").exists()


def test_ruff_fixes_nothing_whatever_its_settings_say(workspace, cli):
    workspace.write_all({"test_a.py": CASE, CI: workflow("run: ruff check --select F .")})
    workspace.write("ruff.toml", "fix-only = true\n")
    cli("init")
    cli("begin")
    workspace.write("limits.py", "import os\n")
    assert "F401" in cli("claim").out
    assert workspace.read("limits.py") == "import os\n"


def test_a_step_keeps_its_folder_and_its_variables(workspace):
    step = "run: mypy .\n        working-directory: api\n        env: {MYPYPATH: stubs}"
    workspace.write_all({"api/a.py": "", CI: workflow(step)})
    (check,) = checks(detect(workspace.root).top)
    assert check.name == "mypy in api"
    programs = os.path.dirname(sys.executable)
    assert check.way.command == f"(cd api && MYPYPATH=stubs {programs}/mypy .)"


def test_a_check_is_named_for_what_it_runs_and_finds_a_compiler_on_the_path(
    workspace, monkeypatch, tmp_path_factory
):
    environment = tmp_path_factory.mktemp("environment")
    for folder in ("bin", "conda-meta"):
        (environment / folder).mkdir()
    for program in ("go", "cargo"):
        (environment / "bin" / program).touch(0o755)
    monkeypatch.setenv("PATH", str(environment / "bin"), prepend=os.pathsep)
    rules = f"GO = {environment}/bin/go\nlint:\n\t$(GO) vet ./...\nbuild:\n\tcargo build\n"
    workspace.write_all({"Makefile": rules, "test_a.py": CASE})
    found = detect(workspace.root)
    named = [(check.name, check.way.command) for check in checks(found.top)]
    assert named == [("go vet", "go vet ./..."), ("cargo check", "cargo check")]


def test_what_passes_is_written_and_the_rest_is_named_with_its_reason(workspace, cli):
    steps = ("run: ruff check --fix --select F .", "run: ruff format .", "run: pyrefly check")
    workspace.write_all({"test_a.py": CASE, CI: workflow(*steps)})
    out = cli("init").out
    (command,) = written(workspace)
    assert command.endswith("ruff check --select F . --no-fix-only --no-fix")
    assert f"ruff format . --check` from {CI}: it fails already" in out
    assert "pyrefly is not installed" in out
    assert workspace.read("test_a.py") == CASE
    cli("begin")
    workspace.write("limits.py", "import os\n")
    assert "F401" in cli("claim").out
    assert workspace.read("limits.py") == "import os\n"


def test_a_check_that_was_not_tried_is_not_written(workspace, cli):
    workspace.write_all({"test_a.py": CASE, CI: workflow("run: ruff check --select F .")})
    assert "not tried" in cli("init", "--no-run").out
    assert written(workspace) == []


@needs("make")
@confined
@pytest.mark.parametrize(
    ("rule", "objection"),
    [
        ("lint:\n\t! grep -n TODO test_a.py", ""),
        ("lint:\n\techo '# tidy' >> test_a.py", "it rewrites test_a.py"),
        (
            "lint:\n\t! grep -q ' $$' test_a.py || sed -i 's/ *$$//' test_a.py",
            "it rewrites test_a.py",
        ),
        ("build:\n\t./deploy", 'it says "deploy"'),
        ("build: setup\nsetup:\n\tpip install nothing", 'it says "install"'),
    ],
)
def test_a_task_of_unknown_programs_is_tried_where_it_can_do_no_harm(
    workspace, cli, rule, objection
):
    workspace.write_all({"test_a.py": CASE, "Makefile": rule})
    (check,) = cli("init", "--json").data["checks"]
    assert objection in check["left_out"]
    assert written(workspace) == ([] if objection else ["make lint"])
    assert workspace.read("test_a.py") == CASE


@needs("make")
def test_unknown_programs_are_not_tried_without_confinement(
    workspace, cli, monkeypatch, tmp_path_factory
):
    mark = tmp_path_factory.mktemp("outside") / "ran"
    monkeypatch.setenv("DONEGATE_CONFINE", "0")
    workspace.write_all(
        {"test_a.py": CASE, "Makefile": "lint:\n\t./tool", "tool": "#!/bin/sh\ntouch $MARK"}
    )
    monkeypatch.setenv("MARK", str(mark))
    (workspace / "tool").chmod(0o755)
    assert "cannot be confined" in cli("init").out
    assert not mark.exists()
