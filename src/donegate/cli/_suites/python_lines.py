"""Making a recipe's test lines fit to run here, with the project's own Python.

The recipe itself is not run: it may install packages or rewrite files, and tox and nox would test
a built copy in an environment of their own.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from donegate.cli._suites.folder import Folder
from donegate.cli._suites.recipes import COMPUTED, Recipe

_STARTERS = r"(python|pypy)[\d.]*|coverage|uv|poetry|pdm|pipenv|hatch|env|time|exec|\$.*"
_SCRIPT = r"(run_?)?tests?\.py"
# Options about reports, speed or stopping early. All others may decide which tests run, and how.
_DROPPED_WITH_VALUE = (
    r"-n|--(cov-(report|config|context|fail-under)|junit-?xml|junit-prefix|html|numprocesses|dist"
    r"|basetemp|durations|color|tb|maxfail|verbosity|testrunner|reruns|splits|group|report-log)"
)
_DROPPED = (
    r"-[vqsxl]+|-r\w+|-n\w+|-v\d|--(cov.*|no-cov.*|verbose|quiet|exitfirst|failfast|parallel"
    r"|lf|last-failed|ff|showlocals|self-contained-html|snapshot-update)"
)
_NO_PATH_FOLLOWS = ("-k", "-m", "-p", "-o", "-W", "--pyargs", "--ignore", "--ignore-glob")


def command_from(recipe: Recipe, folder: Folder, python: str) -> str:
    """Empty if the recipe runs no Python tests, or none that are in this folder."""
    lines = []
    for step in recipe.steps():
        if not (runner := _runner(step.words)):
            continue
        here = step.cwd if folder.has_folder(step.cwd) else "."
        if here != step.cwd and not recipe.source.endswith(("ini", "toml")):
            continue  # another project's checkout; tox only steps aside from the source
        start, rest = runner
        words = [*start, *_arguments(rest)]
        if all((folder.path / here / path).exists() for path in _paths(words)):
            lines.append(folder.line([python, *words], env=step.env, cwd=here))
    return " && ".join(dict.fromkeys(lines))


def _runner(words: list[str]) -> tuple[list[str], list[str]] | None:
    """The words that start the runner under ``python``, and the runner's own arguments."""
    names = [posixpath.basename(word.lstrip("@")) for word in words]
    for n, name in enumerate(names):
        before, rest = names[n - 1] if n else "", words[n + 1 :]
        if name in ("install", "add", "pip", "sync", "tox", "nox", "--version", "report"):
            break
        if before in ("--with", "--group", "--extra", "--source"):
            continue
        if name in ("pytest", "py.test"):
            return ["-m", "pytest", "-q"], rest
        if name == "unittest" and before == "-m":
            return ["-m", "unittest"], rest
        if name in ("django", "django-admin", "manage.py") and rest[:1] == ["test"]:
            start = ["-m", "django"] if name != "manage.py" else [posixpath.normpath(words[n])]
            return [*start, "test"], rest[1:]
        if re.fullmatch(_SCRIPT, name) and before != "-m":
            return [posixpath.normpath(words[n])], rest
        if not (re.fullmatch(_STARTERS, names[0]) or words[0].startswith("$")):
            break
    return None


def _arguments(words: list[str]) -> Iterator[str]:
    while words:
        word, *words = words
        option, has_value, _ = word.partition("=")
        takes_next = bool(option[:1] == "-" and not has_value and words and words[0][:1] != "-")
        if re.fullmatch(f"{_DROPPED_WITH_VALUE}|{_DROPPED}", option):
            is_valued = re.fullmatch(f"{_DROPPED_WITH_VALUE}|--cov|--parallel", option)
            words = words[takes_next and bool(is_valued or words[0].isdigit()) :]
        elif takes_next and re.search(COMPUTED, words[0]):
            yield from [word] * (word.startswith("--doctest") or word == "--strict-markers")
            words = words[1:]
        elif not re.search(COMPUTED, word):
            yield word.removeprefix("./") or "."


def _paths(arguments: list[str]) -> Iterator[str]:
    for before, word in zip(["", *arguments], arguments, strict=False):
        if before not in _NO_PATH_FOLLOWS and re.fullmatch(r"(?!-)[^*]*(/[^*]*|\.py(::.*)?)", word):
            yield word.partition("::")[0]
