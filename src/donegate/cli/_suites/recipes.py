"""The shell lines with which a project says that it runs its tests."""

from __future__ import annotations

import ast
import configparser
import posixpath
import re
import shlex
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import attrs
import yaml

from donegate._exec.scripts import Scripts
from donegate.cli._suites.folder import Folder

_TASKS = ("test", "tests", "pytest", "unit", "unittest", "test-unit", "check")
_TABLES = (
    *("poe.tasks.test", "taskipy.tasks.test", "pdm.scripts.test"),
    *("hatch.envs.default.scripts.test", "hatch.envs.test.scripts.test"),
    "hatch.envs.test.scripts.run",
)
_MALFORMED = (ValueError, SyntaxError, RecursionError, configparser.Error, yaml.YAMLError)


@attrs.frozen
class Recipe:
    source: str
    text: str
    env: dict[str, Any] = attrs.Factory(dict)
    cwd: str = ""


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
        (_github, ["/.github/workflows/*.yml", "/.github/workflows/*.yaml"]),
        (_gitlab, ["/.gitlab-ci.yml"]),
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


def _tox_ini(path: str, text: str) -> Iterator[Recipe]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(text)
    section = {key.replace("_", ""): value for key, value in parser["testenv"].items()}
    env = re.findall(r"(?m)^(\w+) *= *(.*)", section.get("setenv", ""))
    # `py311: command` is for some environments only, and `!lint: command` for all the others.
    lines = re.sub(r"(?m)^![\w!-]+: ", "", section["commands"])
    lines = re.sub(r"(?m)^[\w!{},.-]+: .*", "", lines).strip() or re.sub(r"(?m)^\S+: ", "", lines)
    yield _from_tox(path, lines, dict(env), section.get("changedir", ""))


def _from_tox(path: str, text: str, env: dict[str, Any], cwd: str) -> Recipe:
    def filled(text: Any) -> str:
        text = re.sub(r"\{env_?python\}", "python", str(text))
        text = re.sub(r"\{(tox_?root|toxinidir|env_?site_?packages_?dir)\}", ".", text)
        return re.sub(r"\{posargs:?([^{}]*)\}|\[\]", lambda m: m[1] or "", text)

    return Recipe(path, filled(text), {k: filled(v) for k, v in env.items()}, filled(cwd))


def _toml(path: str, text: str) -> Iterator[Recipe]:
    data = tomllib.loads(text)
    tox = data if path == "tox.toml" else _at(data, "tool.tox")
    if "legacy_tox_ini" in tox:
        yield from _tox_ini(path, tox["legacy_tox_ini"])
    if base := tox.get("env_run_base"):
        lines = (
            [word for part in line for word in _tox_words(part)]
            for line in base.get("commands", ())
        )
        commands = "\n".join(map(shlex.join, lines))
        yield _from_tox(path, commands, base.get("set_env", {}), base.get("change_dir", ""))
    for table in _TABLES:
        task = _at(data, f"tool.{table}")
        task = task if isinstance(task, dict) else {"cmd": task}
        if isinstance(line := task.get("cmd") or task.get("shell"), str):
            yield Recipe(path, re.sub(r"\{args:?([^{}]*)\}", r"\1", line), task.get("env", {}))


def _tox_words(part: Any) -> list[str]:
    return part.get("default", []) if isinstance(part, dict) else [part]


def _at(data: Any, keys: str) -> Any:
    for key in keys.split("."):
        data = data.get(key) or {}
    return data


def _nox(path: str, text: str) -> Iterator[Recipe]:
    for session in ast.parse(text).body:
        if isinstance(session, ast.FunctionDef) and _nox_name(session) in _TASKS:
            lines = []
            env: dict[str, Any] = {}
            for call in ast.walk(session):
                if isinstance(call, ast.Call) and getattr(call.func, "attr", "") == "run":
                    lines.append(shlex.join(filter(None, map(_nox_word, call.args))))
                    for keyword in call.keywords:
                        with suppress(ValueError):
                            env |= ast.literal_eval(keyword.value) if keyword.arg == "env" else {}
            yield Recipe(path, "\n".join(lines), env)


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
    for goal in _TASKS:
        if re.search(rf"(?m)^{goal} *:(?!=)", text):
            yield Recipe(path, f"make {goal}", env)
            return


def _just(path: str, text: str) -> Iterator[Recipe]:
    for body in re.findall(r"(?m)^@?tests?(?: [^:\n]*)?:.*((?:\n[ \t]+.*)+)", text):
        yield Recipe(path, re.sub(r"\{\{.*?\}\}", "$ARGUMENT", body))


def _script(path: str, text: str) -> Iterator[Recipe]:
    yield Recipe(path, text)


def _github(path: str, text: str) -> Iterator[Recipe]:
    workflow = yaml.load(text, yaml.BaseLoader)  # every value as text: `on` is no boolean
    events = [workflow["on"]] if isinstance(workflow["on"], str) else workflow["on"]
    if {"push", "pull_request", "workflow_call"}.isdisjoint(events):
        return  # a nightly or a release, which may test against live systems
    for _, job in sorted(workflow["jobs"].items(), key=lambda job: job[0] not in _TASKS):
        cwd = _at(job, "defaults.run").get("working-directory", "")
        steps = [step for step in job.get("steps", ()) if "run" in step and "if" not in step]
        steps += [step for step in job.get("steps", ()) if "run" in step and "if" in step]
        for step in steps:
            env = {**_at(workflow, "env"), **_at(job, "env"), **_at(step, "env")}
            line = re.sub(r"\$\{\{.*?\}\}", "$EXPRESSION", step["run"])
            yield Recipe(path, line, env, posixpath.normpath(step.get("working-directory", cwd)))


def _gitlab(path: str, text: str) -> Iterator[Recipe]:
    pipeline = yaml.load(text, yaml.BaseLoader)
    for _, job in sorted(pipeline.items(), key=lambda job: job[0] not in _TASKS):
        if isinstance(job, dict) and (script := job.get("script")):
            lines = [script] if isinstance(script, str) else script
            env = {**_at(pipeline, "variables"), **_at(job, "variables")}
            yield Recipe(path, "\n".join(line for line in lines if isinstance(line, str)), env)
