"""Ways to run Python tests: pytest, unittest and Django's runner."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise

from donegate._common.system import command_line, quote
from donegate._files.patterns import select
from donegate.cli._suites import interpreter
from donegate.cli._suites.folder import Folder, Way, with_variables
from donegate.cli._suites.recipes import COMPUTED, INTRUSIVE, Recipe, recipes_for_tests, without

_TESTS = ("test_*.py", "*_test.py", "tests.py", "test.py", "tests_*.py", "*_tests.py")
_MANIFESTS = ("pyproject.toml", "setup.py", "manage.py", "pytest.ini", "requirements.txt")
_PYTEST_FILES = ("/pytest.ini", "/.pytest.ini", "/pytest.toml", "/.pytest.toml")
_SETTINGS = ("/pyproject.toml", "/setup.cfg", "/tox.ini", *_PYTEST_FILES)
_REQUIREMENTS = ("*requirements*.txt", "/requirements/*.txt", "/Pipfile")
_ONLY_FOR_PYTEST = r"(?m)^(import pytest|from pytest|(async )?def test)"
_HAS_PROGRAMS = r"(project|poetry)\.scripts|console_scripts|(?m:^scripts\b)"
# The words that start a runner in a recipe, and what Python is given for them. {} is the script.
_RUNNERS = {
    **dict.fromkeys(("pytest", "py.test"), "-m pytest -q"),
    **dict.fromkeys(("django test", "django-admin test"), "-m django test"),
    **dict.fromkeys(("runtests.py", "run_tests.py", "runtest.py", "tests.py", "test.py"), "{}"),
    "-m unittest": "-m unittest",
    "manage.py test": "{} test",
}
# Options about reports, speed or stopping early. All others may decide which tests run, and how.
_DROPPED_WITH_VALUE = (
    r"-n|--(cov(-report|-config|-context|-fail-under)?|junit-?xml|junit-prefix|html|numprocesses"
    r"|dist|basetemp|durations|color|tb|maxfail|verbosity|testrunner|reruns|splits|group"
    r"|report-log|parallel)"
)
_DROPPED = (
    r"-[vqsxl]+|-r\w+|-n\w+|-v\d|--(cov.*|no-cov.*|verbose|quiet|exitfirst|failfast"
    r"|lf|last-failed|ff|showlocals|self-contained-html|snapshot-update)"
)
_NO_PATH_FOLLOWS = ("-k", "-m", "-p", "-o", "-W", "--pyargs", "--ignore", "--ignore-glob")


def suites(top: Folder) -> list[list[Way]]:
    """One suite; or, where the top only gathers projects as a uv workspace does, one for each."""
    inner = [folder for folder in top.projects(*_MANIFESTS) if _tests(folder)]
    homes = {path.rpartition("/")[0] for path in top.matching(*_MANIFESTS)}
    inside = tuple(f"{home}/" for home in homes if not home.startswith("test"))
    has_its_own = any(not path.startswith(inside) for path in _tests(top))
    is_configured = top.matching(*_PYTEST_FILES, "/manage.py", "/conftest.py") or re.search(
        r"\[(tool[.:])?pytest|\[testenv|\[tool\.tox", top.text(top.matching(*_SETTINGS))
    )
    folders = inner if inner and not (has_its_own or is_configured) else [top]
    return [folder.from_root(_ways(folder)) for folder in folders]


def _tests(folder: Folder) -> list[str]:
    tests = folder.matching(*_TESTS)
    # A script can be named like a test and be none.
    return tests if re.search(r"def test|TestCase", folder.text(tests)) else []


def test_files(folder: Folder) -> list[str]:
    named = folder.matching(*_TESTS[:3])
    return [path for path in named if "def test" in (folder.read(path) or "")]


def _ways(folder: Folder) -> Iterator[Way]:
    if not folder.matching("*.py"):
        return
    own, setup = interpreter.own_interpreter(folder), interpreter.setup_of(folder)
    pythons = [own] if own else interpreter.interpreters_on_hand()
    with_pytest = (p for p in pythons if pythons[1:] and interpreter.origin(p, "pytest", folder))
    for_pytest = next(with_pytest, pythons[0])
    needs_src = cache(lambda python: _needs_src(python, folder))

    def way(command: str, python: str, source: str = "") -> Way:
        start = _activation(python, folder)
        if "PYTHONPATH=" not in command and needs_src(python):
            start += with_variables({"PYTHONPATH": "src"}, "")
        program = re.escape(command_line([python]))
        command = re.sub(rf"(?<!\S){program} ", lambda found: start + found[0], command)
        return Way(command, source, remarks=(*_remarks(python, "" if own else setup),), setup=setup)

    said = [r for r in recipes_for_tests(folder) if _command_from(r, folder, for_pytest)]
    for recipe in said[:1]:
        is_pytest = " -m pytest" in _command_from(recipe, folder, for_pytest)
        python = for_pytest if is_pytest else pythons[0]
        yield way(_command_from(recipe, folder, python), python, recipe.source)
    for arguments in _conventions(folder):
        python = for_pytest if "pytest" in arguments else pythons[0]
        yield way(f"{command_line([python])} {arguments}", python)
    for recipe in said:  # its other steps may build what the tests need
        if recipe.call and not re.search(INTRUSIVE, recipe.text):
            yield Way(recipe.call, recipe.source, build=recipe.call)


def _remarks(python: str, setup_needed: str) -> Iterator[str]:
    if setup_needed:
        yield f"The project has no environment yet: `{setup_needed}`, then `init --force`."
    if os.path.isabs(python):
        yield "That Python is this machine's. For others, change the command."


def _command_from(recipe: Recipe, folder: Folder, python: str) -> str:
    """A recipe's test lines, fit to run here. Empty if it runs no tests that are in this folder.

    The recipe itself is not run: it may install packages or rewrite files, and tox and nox would
    test a built copy in an environment of their own.
    """
    lines = []
    for step in recipe.steps():
        if not (call := step.call_of(_RUNNERS)):
            continue
        here = step.cwd if folder.has_folder(step.cwd) else "."
        if here != step.cwd and not recipe.source.endswith(("ini", "toml")):
            continue  # another project's checkout; tox only steps aside from the source
        runner, script, given = call
        start = [word.format(posixpath.normpath(script)) for word in _RUNNERS[runner].split()]
        words = [*start, *_arguments(given)]
        if all((folder.path / here / path).exists() for path in _paths(words)):
            lines.append(folder.line([python, *words], env=step.env, cwd=here))
    return " && ".join(dict.fromkeys(lines))


def _arguments(given: list[str]) -> list[str]:
    """An option whose value only the recipe could compute goes with that value."""
    words = []
    for word, following in pairwise([*given, ""]):
        may_take_value = re.fullmatch(r"-(?!-doctest|-strict)[^=]*", word)
        if not (may_take_value and re.search(COMPUTED, following) and following[0] != "-"):
            words.append(word.removeprefix("./") or ".")
    return list(without(words, _DROPPED, _DROPPED_WITH_VALUE))


def _paths(arguments: list[str]) -> Iterator[str]:
    for before, word in pairwise(["", *arguments]):
        if before not in _NO_PATH_FOLLOWS and re.fullmatch(r"(?!-)[^*]*(/[^*]*|\.py(::.*)?)", word):
            yield word.partition("::")[0]


def _conventions(folder: Folder) -> Iterator[str]:
    """What to give ``python``, by the look of the files."""
    tests, settings = _tests(folder), folder.text(folder.matching(*_SETTINGS, *_REQUIREMENTS))
    if not (tests or re.search(r"python_files|--doctest-(modules|glob)", settings)):
        return
    text = folder.text(tests)
    needs_pytest = "TestCase" not in text or re.search(_ONLY_FOR_PYTEST, text)
    has_pytest = "pytest" in settings or folder.matching("conftest.py", *_PYTEST_FILES)
    if not (needs_pytest or (has_pytest and re.search(r"(?i)pytest.django|DJANGO_SETT", settings))):
        own = [f"{path} test" for path in folder.matching("/manage.py")]
        own += folder.matching("/runtests.py", "/run_tests.py", "/tests/runtests.py")
        yield from own
        if "django.test" in text:
            if own:
                return  # any other runner would run them without their settings and database
            for path in folder.matching("/test*/*settings.py", "/test_settings.py"):
                module = path.removesuffix(".py").replace("/", ".")
                yield f"-m django test --settings={quote(module)}"
    unittest = [] if needs_pytest else _under_unittest(folder, tests)
    pytest = _under_pytest(tests, settings)
    yield from [*pytest, *unittest] if has_pytest else [*unittest, *pytest]


def _under_pytest(tests: list[str], settings: str) -> list[str]:
    line = "-m pytest -q"
    if tests and not (select(_TESTS[:2], tests) or "python_files" in settings):
        odd = [pattern for pattern in _TESTS[2:] if select((pattern,), tests)]
        line += f" -o python_files={quote(' '.join(odd))}"
    names = {path.rpartition("/")[2] for path in tests}
    # By default, two files of one name cannot both be imported.
    return [line, f"{line} --import-mode=importlib"] if len(names) < len(tests) else [line]


def _under_unittest(folder: Folder, tests: list[str]) -> list[str]:
    """The line with which unittest finds all of ``tests``, if there is one."""
    if select(("test*.py",), tests) == tests:
        pattern = ""
    elif select(("*_test.py",), tests) == tests:
        pattern = f" -p {quote('*_test.py')}"
    else:
        return []
    known, starts = set(folder.files), set()
    for path in tests:
        parent = path.rpartition("/")[0]
        while parent and f"{parent}/__init__.py" in known:
            parent = parent.rpartition("/")[0]
        starts.add(parent)
    if len(starts) > 1:
        return []
    start = f" -s {quote(parent)}" if (parent := starts.pop()) else ""
    return [f"-m unittest discover{start}{pattern}" if start or pattern else "-m unittest"]


def _activation(python: str, folder: Folder) -> str:
    """Tests that start the project's own programs look for them on the PATH."""
    manifests = folder.text(folder.matching(*_SETTINGS, "/setup.py"))
    if "/" not in python or os.name != "posix" or not re.search(_HAS_PROGRAMS, manifests):
        return ""
    tests = folder.text([*_tests(folder), *folder.matching("conftest.py", "/tests/*.py")])
    if not re.search(r"subprocess|os\.system|import sh\b", tests):
        return ""
    programs = quote(os.path.dirname(python))
    return f"PATH={programs if os.path.isabs(python) else f'$PWD/{programs}'}:$PATH "


def _needs_src(python: str, folder: Folder) -> bool:
    """Whether ``python`` would import a copy of the package in ``src``, or none."""
    packages = [path.split("/")[1] for path in folder.matching("/src/*/__init__.py")]
    packages = [name for name in packages if name not in ("test", "tests")]
    is_set = re.search(r"(?m)^\s*pythonpath\b", folder.text(folder.matching(*_SETTINGS)))
    if not packages or is_set:
        return False
    found = interpreter.origin(python, packages[0], folder)
    return not (found and (folder.path / found).resolve().is_relative_to(folder.path / "src"))
