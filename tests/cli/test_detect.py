# ruff: noqa: E501 (a project's file reads best on one line)
"""The commands that ``init`` would try first. No test is run here."""

import json
import os

import pytest

from donegate.cli._detect import detect

PY = ".venv/bin/python"
PYTEST = f"{PY} -m pytest -q"
CASE = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n"
DJANGO = "from django.test import TestCase\n"
PLAIN = "def test_a(): pass\n"
ENVIRONMENT = {PY: "", ".venv/pyvenv.cfg": ""}
CI = ".github/workflows/ci.yml"


def commands(workspace, files):
    workspace.write_all(ENVIRONMENT | files)
    return list(detect(workspace.root).commands)


def package(test=None, scripts=(), **more):
    return json.dumps({"scripts": ({"test": test} if test else {}) | dict(scripts), **more})


def workflow(step, on="push"):
    return (
        f"on: [{on}]\njobs:\n  test:\n    steps:\n      - run: pip install pytest\n      - {step}\n"
    )


def program(folder, name, text=""):
    (folder / name).write_text(f"#!/bin/sh\n{text}\n")
    (folder / name).chmod(0o755)


@pytest.fixture
def programs(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("bin")
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    return folder


RECIPES = [
    ("noxfile.py", "@nox.session(name='tests')\ndef everything(s):\n    s.run('pytest', '-m', 'fast')", f"{PYTEST} -m fast"),
    ("pyproject.toml", "[tool.hatch.envs.test.scripts]\nrun = 'pytest -m fast {args}'", f"{PYTEST} -m fast"),
    ("tox.ini", "[testenv]\nchangedir = .tox\ncommands = pytest --doctest-modules {envsitepackagesdir}/pkg {toxinidir}/tests {posargs}", f"{PYTEST} --doctest-modules pkg tests"),
    ("tox.ini", "[testenv]\nsetenv =\n  SLOW = 1\n  COVERAGE_FILE = x\ncommands =\n  lint: ruff .\n  {envpython} -m coverage run -m pytest --cov pkg -n auto \\\n    {posargs:tests}\n  coverage report", f"SLOW=1 {PYTEST} tests"),
    ("tox.ini", "[testenv]\nchangedir = tests\ncommands = python -m unittest -v", f"(cd tests && ../{PY} -m unittest)"),
    ("tox.ini", "[testenv]\ncommands = django-admin test --parallel 4 --settings=tests.settings", f"{PY} -m django test --settings=tests.settings"),
    ("pyproject.toml", '[tool.tox.env_run_base]\ncommands = [["pytest", "--basetemp={env_tmp_dir}", {replace = "posargs", default = ["tests"]}]]', f"{PYTEST} tests"),
    ("pyproject.toml", '[tool.poe.tasks]\ntest = "pytest ${PWD}/tests -x"', f"{PYTEST} tests"),
    ("noxfile.py", 'def tests(session):\n    session.run("pytest", f"--cov-report={x}", "--rootdir", y, "-m", "not slow", *session.posargs, env={"A": "é"})', f"A='é' {PYTEST} -m 'not slow'"),
    ("Makefile", "export MODE = dev\nRUN = uv run --with pytest\ntest: lint\n\t@$(RUN) pytest tests $(ARGS) # all\n\t$(PYTHON) -m pytest pkg\nlint:\n\truff --fix", f"MODE=dev {PYTEST} tests && MODE=dev {PYTEST} pkg"),
    ("justfile", "test *args:\n    poetry run pytest tests {{args}}\n", f"{PYTEST} tests"),
    ("scripts/test", "#!/bin/sh\nexport A=b\n${PREFIX}coverage run -m pytest tests $@ 2>&1 | tee log", f"A=b {PYTEST} tests"),
    (CI, workflow("run: pytest --splits ${{ matrix.n }} tests --junitxml out/a.xml\n        env: {A: on, KEY: '${{ secrets.KEY }}', DB_URL: 'postgres://db', DB: 'postgres://db'}"), f"A=on {PYTEST} tests"),
    (CI, workflow("run: pytest tests", on="schedule"), PYTEST),
    (CI, workflow("run: pytest tests\n        working-directory: downstream"), PYTEST),
    (CI, workflow("run: pytest gone/tests"), PYTEST),
    (".gitlab-ci.yml", "test:\n  script:\n    - pytest -k 'not live' tests", f"{PYTEST} -k 'not live' tests"),
]  # fmt: skip
TESTED = {"tests/test_a.py": PLAIN, "pkg/__init__.py": ""}


@pytest.mark.parametrize(("path", "text", "command"), RECIPES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_recipe_gives_its_test_lines(workspace, path, text, command, encoding):
    saved = text if encoding == "utf-8" else text.replace("\n", "\r\n")
    assert commands(workspace, TESTED | {path: saved.encode(encoding)}) == [command]


@pytest.mark.parametrize(
    "text", ["", "[", "\0", "a: b", "on: push\njobs: [1]", "tool = 3", "[" * 5000]
)
def test_a_malformed_recipe_gives_no_hint(workspace, text):
    files = dict.fromkeys([*(path for path, _, _ in RECIPES), "package.json"], text)
    assert commands(workspace, TESTED | files) == [PYTEST]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"pkg/a_test.py": PLAIN}, [PYTEST]),
        ({"test.py": PLAIN}, [f"{PYTEST} -o python_files=test.py"]),
        ({"a/tests/test_a.py": CASE, "b/tests/test_b.py": CASE}, [PYTEST]),
        ({"test/test_a.py": CASE}, [f"{PY} -m unittest discover -s test"]),
        ({"a_test.py": CASE, "spec/api.md": ""}, [f"{PY} -m unittest discover -p '*_test.py'"]),
        ({"manage.py": "", "a/tests.py": DJANGO}, [f"{PY} manage.py test"]),
        ({"site/manage.py": "", "site/a/tests.py": DJANGO}, [f"cd site && ../{PY} manage.py test"]),
        ({"manage.py": "", "a/test_a.py": DJANGO, "requirements.txt": "pytest-django"}, [PYTEST]),
        ({"tests/settings.py": "", "tests/test_a.py": DJANGO}, [f"{PY} -m django test --settings=tests.settings"]),
        (
            {f"{name}/{file}": PLAIN for name in ("libs/a", "libs/b", "examples/c") for file in ("pyproject.toml", "test_a.py")},
            [f"cd libs/a && ../../{PYTEST}", f"cd libs/b && ../../{PYTEST}"],
        ),
        ({"src/a.test.mjs": "import 'node:test'"}, ["node --test"]),
        ({"go.mod": "", "a_test.go": "", "b/go.mod": "", "b/b_test.go": ""}, ["go test ./...", "cd b && go test ./..."]),
        ({"Cargo.toml": "[package]", "src/lib.rs": "#[test]\nfn a() {}"}, ["cargo test"]),
        ({"Cargo.toml": "[package]", "src/lib.rs": "#[test]", CI: workflow("run: cargo test -v --features 'a b'")}, ["cargo test --features 'a b'"]),
        ({"go.mod": "", "a_test.go": "", "Makefile": "test:\n\tgo test -v -short -tags=unit ./...\n"}, ["go test -short -tags=unit ./..."]),
        ({"go.mod": "", "a_test.go": "", CI: workflow("run: go test -tags integration ./...")}, ["go test ./..."]),
        ({"pytest.ini": "[pytest]\naddopts = --doctest-modules", "calc.py": ""}, [PYTEST]),
        ({"package.json": package("mocha spec"), "spec/calcSpec.js": ""}, ["npm test"]),
        ({"Cargo.toml": "[workspace]", "tests/a.rs": "#[test]", CI: workflow("run: cargo test --all-features")}, ["cargo test --workspace --all-features"]),
        ({"pom.xml": "", "src/test/java/A.java": ""}, ["mvn -B --fail-at-end test"]),
    ],
)  # fmt: skip
def test_without_a_recipe_the_files_decide(workspace, files, expected):
    assert commands(workspace, files) == expected


MEMBER = {"packages/a/package.json": package("vitest run"), "packages/a/a.test.ts": ""}


@pytest.mark.parametrize(
    ("root", "more", "command"),
    [
        (package("mocha"), {}, "npm test"),
        (package("run-s test:*", {"test:a": "mocha a"}, devDependencies={"mocha": "1"}), {}, "npm test"),
        (package("vitest"), {"pnpm-lock.yaml": ""}, "pnpm test"),
        (package("jest", packageManager="yarn@4.1.0"), {}, "yarn test"),
        (package(devDependencies={"vitest": "3"}), {}, "npx --no-install vitest run"),
        (package("TZ=UTC jest --watchAll -c conf.js"), {}, "TZ=UTC npx --no-install jest -c conf.js"),
        (package("vitest watch --dir src"), {}, "npx --no-install vitest run --dir src"),
        (package("jest --watch", devDependencies={"jest": "29"}), {}, "npx --no-install jest"),
        (package("jest -u", {"test:ci": "jest"}), {}, "npm run test:ci"),
        (package("react-scripts test"), {}, "CI=true npm test"),
        (package("xo && TZ=UTC mocha", {"pretest": "npm run build", "build": "eslint . && tsc"}), {}, "npm run build && TZ=UTC npx --no-install mocha"),
        (package("turbo test"), MEMBER | {"pnpm-workspace.yaml": "", "pnpm-lock.yaml": ""}, "pnpm --recursive --no-bail run test"),
        (package(workspaces=["packages/*"]), MEMBER | {"yarn.lock": ""}, "npm test --workspaces --if-present"),
        (package(workspaces=["packages/*"]), MEMBER | {"yarn.lock": "", ".yarnrc.yml": ""}, "yarn workspaces foreach --all --exclude . run test"),
        (package(), MEMBER, "cd packages/a && npm test"),
    ],
)  # fmt: skip
def test_a_packages_scripts_and_manager(workspace, programs, root, more, command):
    program(programs, "pnpm")
    program(programs, "yarn")
    assert commands(workspace, {"package.json": root, "test/a.js": ""} | more) == [command]


def test_a_member_of_a_uv_workspace_uses_the_workspaces_python(workspace):
    workspace.write_all(ENVIRONMENT | {"uv.lock": "", "libs/a/test_a.py": PLAIN})
    assert detect(workspace / "libs/a").commands == (f"{workspace.root}/{PYTEST}",)


def test_poetry_is_asked_for_an_environment_that_lies_elsewhere(workspace, programs):
    (environment := programs / "elsewhere").mkdir()
    program(environment, "python")
    program(programs, "poetry", f"echo {environment}/python")
    workspace.write_all({"poetry.lock": "", "test_a.py": PLAIN})
    assert detect(workspace.root).commands == (f"{environment}/python -m pytest -q",)
