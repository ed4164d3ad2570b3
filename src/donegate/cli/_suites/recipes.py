"""The shell lines with which a project says that it runs its tests and its other checks."""

from __future__ import annotations

import ast
import configparser
import json
import posixpath
import re
import shlex
import tomllib
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any

import attrs
import yaml

from donegate._exec.scripts import Scripts, simple_commands
from donegate.cli._suites.folder import Folder

_TESTS = ("test", "tests", "pytest", "unit", "unittest", "test-unit", "check")
_OTHER_TASKS = (
    r"lint|type|check|vet|fmt|format|style|build|mypy|flake8|ruff|verify|migrat|^(ci|qa)$"
)
_TASK_TABLES = ("poe.tasks", "taskipy.tasks", "pdm.scripts")
_HOOKS = {"ruff": "ruff check", "ruff-check": "ruff check", "ruff-format": "ruff format"}
_ACTIONS = {
    "golangci-lint-action": "golangci-lint run",
    "ruff-action": "ruff check",
    "black": "black .",
}
_MALFORMED = (ValueError, SyntaxError, RecursionError, configparser.Error, yaml.YAMLError)
INSTALLS = (
    r"\b(npm|pnpm|yarn|bun|bower|cargo|rustup \w+) (i|ci|install|add|update|upgrade)\b"
    r"|\bgo (get|mod (tidy|vendor))\b|\byarn *(?m:$|[&;]|--frozen|--immutable)"
)
# A recipe that may do any of this is not for the gate to run whole at every claim. A trial does
# not show it: a recipe may install only what is missing, and rewrite only what is out of date.
INTRUSIVE = (
    rf"(?i){INSTALLS}|install|sync|\b(tox|nox|curl|wget|pre-commit)\b"
    r"|\b(uvx?|pipx|poetry|dlx|go run) "
    r"|docker|compose|deploy|publish|release|upload|\b(ssh|scp|git|kubectl|migrate)\b"
    r"|--write|in-?place|format|black|isort|\b(rm|mv|(auto)?fix|fmt|generate|codegen|automd)\b"
)
COMPUTED = r"[${}`]"
# These start a program that stands later in the line, unless a word such as "install" comes first.
_LAUNCHERS = (
    r"(python|pypy)[\d.]*|coverage|uvx?|poetry|pdm|pipenv|hatch|npx|pnpm|yarn|cross-env|time|exec"
)
_NO_LAUNCH = ("install", "add", "remove", "pip", "sync", "tox", "nox", "pre-commit", "report")
_PACKAGE_FOLLOWS = ("--with", "--group", "--only-group", "--extra", "--from", "--source")
# What CI sets for its own machine: installers, colours, and where its services are.
_NOT_HERE = r"(?i)^(PIP|UV|POETRY|TOX|COV|PYTHON(?!PATH)|CI$|PATH$)|COLOR|HOST|PORT$|UR[LI]|VERSION"


@attrs.frozen
class Step:
    """One program that a recipe starts, with those of its variables that hold on any machine."""

    words: list[str]
    env: dict[str, str]
    cwd: str

    def call_of(self, commands: Collection[str]) -> tuple[str, str, list[str]] | None:
        """Which of the commands it runs, the word that names that program, and its arguments."""
        names = [posixpath.basename(word.lstrip("@")) for word in self.words]
        is_launcher = re.fullmatch(_LAUNCHERS, names[0]) or self.words[0].lstrip("@")[:1] == "$"
        for n, name in enumerate(names if is_launcher else names[:1]):
            if name in _NO_LAUNCH or "--version" in names or "--help" in names:
                break
            for command in () if n and names[n - 1] in _PACKAGE_FOLLOWS else commands:
                end = n + len(command.split())
                if names[n:end] == command.split():
                    return command, self.words[n], self.words[end:]
        return None


def without(arguments: list[str], flags: str, with_value: str) -> Iterator[str]:
    """Less the options that match either pattern, and what only the recipe could compute."""
    for before, word in pairwise(["", *arguments]):
        # A number is the value of any option, as in `-v 2`.
        owner = f"{flags}|{with_value}" if word.isdigit() else with_value
        is_value = re.fullmatch(owner, before) and "=" not in before and not word.startswith("-")
        is_option = re.fullmatch(f"{flags}|{with_value}", word.partition("=")[0])
        if not (is_option or is_value or re.search(COMPUTED, word)):
            yield word


@attrs.frozen
class Recipe:
    source: str
    text: str
    env: dict[str, Any] = attrs.Factory(dict)
    cwd: str = ""
    task: str = "test"  # its name. A step of CI has none, and may be the one that runs the tests
    call: str = ""  # the command that runs all of it, where one does so without installing

    def steps(self) -> Iterator[Step]:
        env, cwd = dict(self.env), self.cwd
        text = re.sub(r"\$[({]?(PWD|CURDIR|GITHUB_WORKSPACE|CI_PROJECT_DIR)\b[)}]?", ".", self.text)
        text = re.sub(r"\$[({]\w+[)}]", "$VARIABLE/", re.sub(r"(?m)\s#.*|\s\d?>.*", "", text))
        for words in simple_commands(text):
            own = {}
            while words and (words[0] in ("export", "env") or re.match(r"\w+=", words[0])):
                name, _, own[name] = words.pop(0).partition("=")
            if not words:
                env |= own
            elif words[0] == "cd" and words[1:]:
                cwd = words[1]
            else:
                portable = {k: str(v) for k, v in (env | own).items() if _is_portable(k, v)}
                yield Step(words, portable, posixpath.normpath(cwd))


def _is_portable(name: str, value: Any) -> bool:
    is_local = re.search(_NOT_HERE, name) or re.search(rf"{COMPUTED}|^/|://", str(value))
    return bool(value and re.fullmatch(r"\w+", name) and not is_local)


def recipes_for_tests(folder: Folder) -> list[Recipe]:
    return [r for r in recipes(folder) if r.task in _TESTS and r.source != "package.json"]


def recipes(folder: Folder) -> list[Recipe]:
    """Those for developers come first: a CI job may need more than their machines have."""
    found: list[Recipe] = []
    for reader, patterns in (
        (_tox_ini, ["/tox.ini", "/setup.cfg"]),
        (_toml, ["/tox.toml", "/pyproject.toml"]),
        (_nox, ["/noxfile.py"]),
        (_make, ["/GNUmakefile", "/[Mm]akefile"]),
        (_just, ["/[Jj]ustfile", "/.justfile"]),
        (_script, ["/script*/test", "/script*/test.sh", "/test.sh", "/run*tests.sh"]),
        (_script, ["/script*/lint", "/script*/lint.sh", "/script*/check", "/script*/check.sh"]),
        (_package, ["/package.json"]),
        (_github, ["/.github/workflows/*.yml", "/.github/workflows/*.yaml"]),
        (_gitlab, ["/.gitlab-ci.yml"]),
        (_pre_commit, ["/.pre-commit-config.yaml"]),
    ):
        paths = folder.matching(*patterns)
        for path in sorted(paths, key=lambda p: not re.search(r"/(tests?|ci|unit\w*)\.", p)):
            try:
                for recipe in reader(path, folder.read(path) or ""):
                    followed = Scripts(recipe.text, folder.read, str(folder.path)).text
                    found.append(attrs.evolve(recipe, text=followed, env=dict(recipe.env)))
            except _MALFORMED as error:
                folder.note_unread(path, error)
            except (TypeError, AttributeError, LookupError):
                continue  # it has no such section, or one of a shape that we do not know
    return found


def _wanted(tasks: Collection[str]) -> list[str]:
    """The names of the tasks that may run tests, the likeliest first; then of those that check."""
    others = [name for name in tasks if name not in _TESTS and re.search(_OTHER_TASKS, name)]
    return [name for name in _TESTS if name in tasks] + sorted(others, key=lambda n: "build" in n)


def _tox_ini(path: str, text: str) -> Iterator[Recipe]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(text)
    for name in sorted(name for name in parser.sections() if name.startswith("testenv")):
        section = {key.replace("_", ""): value for key, value in parser[name].items()}
        env = dict(re.findall(r"(?m)^(\w+) *= *(.*)", section.get("setenv", "")))
        commands, cwd = section.get("commands", ""), section.get("changedir", "")
        every_line = re.sub(r"(?m)^\S+: ", "", commands)
        if name == "testenv":
            # `py311: command` is for some environments only, and `!lint: command` for all others.
            usual = re.sub(r"(?m)^[\w!{},.-]+: .*", "", re.sub(r"(?m)^![\w!-]+: ", "", commands))
            yield _from_tox(path, usual.strip() or every_line, env, cwd, task="test")
        yield _from_tox(path, every_line, env, cwd, task=name)


def _from_tox(path: str, text: str, env: dict[str, Any], cwd: str, *, task: str) -> Recipe:
    def filled(text: Any) -> str:
        text = re.sub(r"\{env_?python\}", "python", str(text))
        text = re.sub(r"\{(tox_?root|toxinidir|env_?site_?packages_?dir)\}", ".", text)
        return re.sub(r"\{posargs:?([^{}]*)\}|\[\]", lambda m: m[1] or "", text)

    return Recipe(path, filled(text), {k: filled(v) for k, v in env.items()}, filled(cwd), task)


def _toml(path: str, text: str) -> Iterator[Recipe]:
    data = tomllib.loads(text)
    tox = data if path == "tox.toml" else _at(data, "tool.tox")
    if "legacy_tox_ini" in tox:
        yield from _tox_ini(path, tox["legacy_tox_ini"])
    for name, table in {"test": _at(tox, "env_run_base"), **_renamed(_at(tox, "env"))}.items():
        lines = table.get("commands", ())
        commands = "\n".join(shlex.join(w for part in x for w in _tox_words(part)) for x in lines)
        env, cwd = table.get("set_env", {}), table.get("change_dir", "")
        yield _from_tox(path, commands, env, cwd, task=name)
    tables = [_at(data, f"tool.{table}") for table in _TASK_TABLES]
    for name, environment in _at(data, "tool.hatch.envs").items():
        scripts = _at(environment, "scripts")
        if name == "test":
            scripts = {"test": scripts.get("run"), **scripts}
        tables.append(scripts if name in ("default", "test") else _renamed(scripts))
    for name, given in (item for table in tables for item in table.items()):
        task = given if isinstance(given, dict) else {"cmd": given}
        line = task.get("cmd") or task.get("shell") or ""
        line = line if isinstance(line, str) else "\n".join(map(str, line))
        yield Recipe(
            path, re.sub(r"\{args:?([^{}]*)\}", r"\1", line), task.get("env", {}), task=name
        )


def _renamed(tasks: dict[str, Any]) -> dict[str, Any]:
    """A "test" of some special environment, such as one for integration, is not the usual one."""
    return {f"other:{name}": task for name, task in tasks.items()}


def _tox_words(part: Any) -> list[str]:
    return part.get("default", []) if isinstance(part, dict) else [part]


def _at(data: Any, keys: str) -> Any:
    for key in keys.split("."):
        data = data.get(key) or {}
    return data


def _nox(path: str, text: str) -> Iterator[Recipe]:
    for session in ast.parse(text).body:
        if isinstance(session, ast.FunctionDef):
            lines = []
            env: dict[str, Any] = {}
            for call in ast.walk(session):
                if isinstance(call, ast.Call) and getattr(call.func, "attr", "") == "run":
                    lines.append(shlex.join(filter(None, map(_nox_word, call.args))))
                    for keyword in call.keywords:
                        with suppress(ValueError):
                            env |= ast.literal_eval(keyword.value) if keyword.arg == "env" else {}
            yield Recipe(path, "\n".join(lines), env, task=_nox_name(session))


def _nox_name(session: ast.FunctionDef) -> str:
    keywords = (k for call in session.decorator_list for k in getattr(call, "keywords", ()))
    return next((_nox_word(k.value) for k in keywords if k.arg == "name"), session.name)


def _nox_word(node: ast.expr) -> str:
    """What is computed becomes a variable, as it would be in a shell."""
    if isinstance(node, ast.Constant):
        return str(node.value)
    if isinstance(node, ast.JoinedStr):
        return "".join(map(_nox_word, node.values))
    return "" if isinstance(node, ast.Starred) else "$COMPUTED"


def _make(path: str, text: str) -> Iterator[Recipe]:
    env = dict(re.findall(r"(?m)^export +(\w+) *[:?]?= *(.*)", text))
    for goal in _wanted(re.findall(r"(?m)^([\w-]+) *:(?!=)", text)):
        yield Recipe(path, f"make {goal}", env, task=goal, call=f"make {goal}")


def _just(path: str, text: str) -> Iterator[Recipe]:
    bodies = dict(re.findall(r"(?m)^@?([\w-]+)(?: [^:\n]*)?:.*((?:\n[ \t]+.*)+)", text))
    for name in _wanted(bodies):
        yield Recipe(path, re.sub(r"\{\{.*?\}\}", "$ARGUMENT", bodies[name]), task=name)


def _script(path: str, text: str) -> Iterator[Recipe]:
    yield Recipe(path, text, task="test" if "test" in path else "lint")


def _package(path: str, text: str) -> Iterator[Recipe]:
    for name in _wanted(json.loads(text or "{}")["scripts"]):
        call = f"npm run {shlex.quote(name)}"
        yield Recipe(path, call, task=name, call=call)


def _pre_commit(path: str, text: str) -> Iterator[Recipe]:
    """A hook from another repository is taken for the program of its name, on the whole folder."""
    for repository in yaml.load(text, yaml.BaseLoader)["repos"]:
        for hook in repository["hooks"]:
            program = hook.get("entry") or _HOOKS.get(hook["id"], hook["id"])
            files = [] if hook.get("pass_filenames") == "false" else ["."]
            yield Recipe(path, f"{program} {shlex.join([*hook.get('args', ()), *files])}", task="")


def _github(path: str, text: str) -> Iterator[Recipe]:
    workflow = yaml.load(text, yaml.BaseLoader)  # every value as text: `on` is no boolean
    events = [workflow["on"]] if isinstance(workflow["on"], str) else workflow["on"]
    if {"push", "pull_request", "workflow_call"}.isdisjoint(events):
        return  # a nightly or a release, which may test against live systems
    for _, job in sorted(workflow["jobs"].items(), key=lambda job: job[0] not in _TESTS):
        cwd = _at(job, "defaults.run").get("working-directory", "")
        for step in sorted(job.get("steps", ()), key=lambda step: ("uses" in step, "if" in step)):
            action = step.get("uses", "").partition("@")[0].rpartition("/")[2]
            if line := step.get("run") or _ACTIONS.get(action):
                env = {**_at(workflow, "env"), **_at(job, "env"), **_at(step, "env")}
                line = re.sub(r"\$\{\{.*?\}\}", "$EXPRESSION", line)
                yield Recipe(path, line, env, step.get("working-directory", cwd))


def _gitlab(path: str, text: str) -> Iterator[Recipe]:
    pipeline = yaml.load(text, yaml.BaseLoader)
    for _, job in sorted(pipeline.items(), key=lambda job: job[0] not in _TESTS):
        if isinstance(job, dict) and (script := job.get("script")):
            lines = [script] if isinstance(script, str) else script
            env = {**_at(pipeline, "variables"), **_at(job, "variables")}
            yield Recipe(path, "\n".join(line for line in lines if isinstance(line, str)), env)
