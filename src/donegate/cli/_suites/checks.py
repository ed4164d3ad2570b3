"""The project's other checks: its linters, type checkers, builds and migration checks.

A recipe may install, deploy or reformat. So a tool that is known here is taken out of its recipe
and put in its checking mode. A task is a candidate whole only if it shows no such step.
"""

from __future__ import annotations

import os
import posixpath
import re
import shutil
from collections.abc import Iterator

import attrs

from donegate.cli._suites.folder import Folder, Way, in_folder
from donegate.cli._suites.interpreter import interpreters_on_hand, on_the_path, own_interpreter
from donegate.cli._suites.node import Package
from donegate.cli._suites.recipes import INTRUSIVE, Recipe, Step, recipes, without

# These run the project's own settings and plugins, which may write anywhere.
_BUNDLERS = ("vite build", "next build", "nuxt build", "astro build", "ng build")
# Each tool, by the words that start it, and the options that keep it from writing.
_TOOLS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("flake8", "pyflakes", "pycodestyle", "pylint", "lint-imports"), ()),
    **dict.fromkeys(("mypy", "pyright", "basedpyright", "ty check", "pyrefly check"), ()),
    **dict.fromkeys(("eslint", "oxlint", "stylelint", "xo", "standard", "next lint"), ()),
    **dict.fromkeys(("biome check", "biome ci", "biome lint", "svelte-check"), ()),
    **dict.fromkeys(("go vet", "staticcheck", "cargo clippy", *_BUNDLERS), ()),
    **dict.fromkeys(("alembic check", "flask db check", "manage.py check", "cargo check"), ()),
    **dict.fromkeys(("ruff format", "black", "prettier", "cargo fmt"), ("--check",)),
    **dict.fromkeys(("tsc", "vue-tsc"), ("--noEmit",)),
    # The settings of these two may turn fixing on.
    "ruff check": ("--no-fix-only", "--no-fix"),
    "golangci-lint run": ("--fix=false",),
    "isort": ("--check-only",),
    "manage.py makemigrations": ("--check", "--dry-run"),
}
# These write a program or fail on nothing, so another check stands for them: its name and its line.
_REPLACED = {
    "go build": ("go build", f"go build -o {os.devnull} ./..."),
    "cargo build": ("cargo check", "cargo check"),
    **dict.fromkeys(("gofmt", "go fmt"), ("gofmt", "! gofmt -l . | grep .")),
}
# Options that write, install, watch, or turn a failure into a success.
_UNFIT_WITH_VALUE = r"-o|--(output-(file|format)|outDir|cache-.*|fix-type|emit|.*-report|junit.*)"
_UNFIT = (
    r"-w|--(fix|write|apply|unsafe|allow-(dirty|staged)|watch|install|cache"
    r"|non-interactive|add-(noqa|ignore)|exit-zero|emit|suppress|prune|init|clean|createstub"
    r"|merge|remove|update).*"
)
_PLAIN_TASKS = r"lint|vet|types|(type|ts)[-_:]?check|check[-_:]types|build"
# These start other tasks, whose lines are not read here.
_DELEGATES = (
    r"\b(run-[sp]|npm-run-all|concurrently|turbo|nx|lerna|wireit|lint-staged|lefthook)\b"
    r"|\b(npm|pnpm|yarn) (.* )?(-r|-w|-ws|-F|--recursive|--filter|(--)?workspaces?)\b"
)
_MANIFESTS = ("pyproject.toml setup.py manage.py", "package.json", "go.mod", "Cargo.toml")


@attrs.frozen
class Check:
    """Of those with one ``name``, the first that passes is enough."""

    name: str
    way: Way
    is_known: bool = True  # or else only a confined run may show what it does
    objection: str = ""  # why it is not even tried


def checks(top: Folder) -> list[Check]:
    projects = {f.name: f for names in _MANIFESTS for f in top.outermost(*names.split())}
    found: dict[str, Check] = {}
    for folder in ({"": top} | projects).values():
        for check in _checks_in(folder):
            found.setdefault(check.way.command, check)
    return list(found.values())


def _checks_in(folder: Folder) -> Iterator[Check]:
    said = recipes(folder)
    # Django's own way to find a model that lacks its migration. It only reads.
    if folder.matching("/manage.py") and folder.matching("**/migrations/0*.py"):
        said.append(Recipe("manage.py", "manage.py makemigrations"))
    for recipe in said:
        tools = [c for step in recipe.steps() for c in _from_step(step, recipe.source, folder)]
        yield from tools
        if not tools and recipe.call and re.fullmatch(_PLAIN_TASKS, recipe.task):
            yield _whole(recipe, folder)


def _whole(recipe: Recipe, folder: Folder) -> Check:
    command = re.sub("^npm", Package(folder).manager, recipe.call)
    (way,) = folder.from_root([Way(command, recipe.source)])
    sign = re.search(rf"{INTRUSIVE}|{_DELEGATES}|\bwatch\b|\b(py)?test\b", recipe.text)
    objection = f'it may do more than check, since it says "{sign[0].strip()}"' if sign else ""
    return Check(way.command, way, is_known=False, objection=objection)


def _from_step(step: Step, source: str, folder: Folder) -> Iterator[Check]:
    if not (call := step.call_of([*_TOOLS, *_REPLACED])) or not folder.has_folder(step.cwd):
        return
    tool, named, given = call
    program, *subcommand = tool.split()
    start = _located(program, named, step.cwd, folder)
    if tool in _REPLACED:
        tool, line = _REPLACED[tool]
        lines = [in_folder(step.cwd, line)]
    else:
        arguments = list(without(given, _UNFIT, _UNFIT_WITH_VALUE))
        end = arguments.index("--") if "--" in arguments else len(arguments)
        arguments[end:end] = [option for option in _TOOLS[tool] if option not in arguments]
        words = [*(start or [program]), *subcommand, *arguments]
        env = {name: value for name, value in step.env.items() if name != "RUFF_OUTPUT_FORMAT"}
        lines = [folder.line(way, env=env, cwd=step.cwd) for way in _spellings(tool, words)]
    place = posixpath.normpath(posixpath.join(folder.name, step.cwd))
    name = tool if place == "." else f"{tool} in {place}"
    objection = "" if start else f"{program} is not installed"
    for way in folder.from_root(Way(line, source) for line in lines):
        yield Check(name, way, is_known=tool not in _BUNDLERS, objection=objection)


def _spellings(tool: str, words: list[str]) -> list[list[str]]:
    """flake8 would lint the virtual environment too, which in CI lies outside the project.

    The option replaces the project's own setting of that name, so the plain line is tried next.
    """
    environment = os.path.dirname(os.path.dirname(words[0]))
    lints_all = "." in words or all(word.startswith("-") for word in words[1:])
    if tool == "flake8" and lints_all and environment and not os.path.isabs(environment):
        return [[*words, f"--extend-exclude={environment}"], words]
    return [words]


def _located(program: str, named: str, cwd: str, folder: Folder) -> list[str]:
    """The words that start the project's own copy of a program, or else this machine's."""
    python = own_interpreter(folder)
    if program == "manage.py":
        return [python or interpreters_on_hand()[0], named]
    programs = os.path.dirname(python)
    if python and shutil.which(program, path=folder.path / programs):
        return [os.path.join(programs, program)]
    for up in (folder.path / cwd, *folder.upwards()):
        if (up / "node_modules/.bin" / program).exists():
            return [*Package(folder).execute.split(), program]
    return [found] if (found := on_the_path(program)) else []
