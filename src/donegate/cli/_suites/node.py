"""Ways to run JavaScript and TypeScript tests, under npm, pnpm and Yarn."""

from __future__ import annotations

import json
import re
import shutil
from collections.abc import Iterator
from typing import Any

from donegate._exec.scripts import Scripts
from donegate.cli._suites.folder import Folder, Way, with_variables
from donegate.cli._suites.recipes import INSTALLS

_STEMS = (
    "*.test *.tests *[._-]spec *Spec *[_-]test test[_-]* test tests "
    "**/test/**/* **/tests/**/* **/spec/**/* **/specs/**/* **/__tests__/**/*"
)
_TESTS = [
    f"{stem}.{suffix}"
    for stem in _STEMS.split()
    for suffix in ("js", "cjs", "mjs", "jsx", "ts", "cts", "mts", "tsx")
]
_SCRIPTS = ("test", "test:unit", "test:ci", "test:run", "unit")
_RUNNER = r"\b(_?mocha|vitest|jest|borp)\b|\s--test\b|\b(react-scripts|craco|tsdx|vp) test"
_WATCHES = r"--watch(?!\w*[= ]false)|vitest (watch|dev)|--ui\b|(jest|vitest).* (-u|--update\w*)\b"
_WATCH_OPTION = r" (--watch\w*(=true)?|--ui|-u|--update\w*)(?!\S)|(?<=vitest) (watch|dev|run)\b"
_LINTER = r"lint\b|\b(prettier|biome|xo|standard|tsd|tstyche|knip|attw)\b|--noEmit"
_BUILDS = r"build|compile|\btsc\b(?!.*--noEmit)"
# What installs, rewrites or uploads.
_CHORES = (
    rf"{INSTALLS}|(--|:|\bgts )fix\b|--write\b|\bprettier .*-w\b|\bgit (add|commit|push)\b"
    r"|(?<![\w/-])(install|publish|codecov|coveralls|gh-pages)(?![\w./-])"
)
_BETWEEN_STEPS = r"""(?:&&|;)(?=(?:[^"']|"[^"]*"|'[^']*')*$)"""  # outside quotes
_CACHES = r"\b(turbo|nx|wireit)\b"  # they may replay an old result, and run no test
EXECUTE = {"npm": "npx --no-install", "pnpm": "pnpm exec", "yarn": "yarn run"}


def suites(top: Folder) -> list[list[Way]]:
    if ways := top.from_root(_ways(top)):
        return [ways]
    return [folder.from_root(_ways(folder)) for folder in top.projects("package.json")]


def _ways(folder: Folder) -> Iterator[Way]:
    tests, package, scripts = folder.matching(*_TESTS), _package(folder), _scripts(folder)
    if not tests:
        return
    manager, setup = manager_of(folder), f"{_named_manager(folder)} install"
    is_workspace = package.get("workspaces") or folder.matching("/pnpm-workspace.yaml")
    members = folder.projects("package.json") if is_workspace else []
    tested = [_followed("npm test", member) for member in members if "test" in _scripts(member)]
    # The root's commands would run its members' scripts whole, with any chores in them.
    has_chores = any(re.search(_CHORES, text) for text in tested)
    has_members = bool(tested) and not has_chores
    scripted = list(_from_scripts(folder, manager, setup))
    runs_tests = [way for way, text in scripted if has_members or re.search(_RUNNER, text)]
    yield from runs_tests[:1]
    if has_members:
        yield Way(_in_each_member(manager, folder), "the workspace's packages", setup=setup)
    elif has_chores and not runs_tests:
        return  # each member is then a suite of its own
    if once := _without_watching(scripts.get("test", "")):
        yield Way(_outside_a_script(once, manager), "package.json", setup=setup)
    installed = {*_table(package, "devDependencies"), *_table(package, "dependencies")}
    for runner, arguments in (("vitest", " run"), ("jest", ""), ("mocha", "")):
        if runner in installed:
            yield Way(f"{EXECUTE[manager]} {runner}{arguments}", setup=setup)
    is_ours = package or not folder.projects("package.json")
    if is_ours and "node:test" in folder.text(tests):
        yield Way("node --test")
    # The first script may start a known runner from a program of its own.
    yield from (way for way, _ in scripted[:1])


def _from_scripts(folder: Folder, manager: str, setup: str) -> Iterator[tuple[Way, str]]:
    """Each script that may run the tests once, with all the lines that it leads to."""
    scripts = _scripts(folder)
    for name in (name for name in _SCRIPTS if name in scripts):
        call = f"{manager} test" if name == "test" else f"{manager} run {name}"
        text, kept = _followed(call, folder), list(_kept_steps(name, folder))
        if not kept or re.search(f"{_WATCHES}|{_CACHES}|no test specified", text):
            continue
        if kept != _steps(name, scripts):
            call = " && ".join(_outside_a_script(step, manager) for step in kept)
            text = _followed(" && ".join(kept), folder)
        if re.search(r"\b(react-scripts|craco|tsdx) test", text):
            call = with_variables({"CI": "true"}, call)  # or it would watch
        others = [step for step in kept if not _only_tests(_followed(step, folder))]
        build = " && ".join(_outside_a_script(step, manager) for step in others)
        yield Way(call, "package.json", setup=setup, build=build), text


def _steps(name: str, scripts: dict[str, str]) -> list[str]:
    lines = (scripts.get(f"{when}{name}", "") for when in ("pre", "", "post"))
    steps = (step.strip() for line in lines for step in re.split(_BETWEEN_STEPS, line))
    return [step for step in steps if step]


def _kept_steps(name: str, folder: Folder, callers: tuple[str, ...] = ()) -> Iterator[str]:
    """A script's steps but for chores, and for linters, which could keep the tests from running.

    A step that calls a script with a chore in it gives way to that script's other steps.
    """
    scripts = _scripts(folder)
    for step in _steps(name, scripts):
        text = _followed(step, folder)
        is_needed = re.search(f"{_RUNNER}|{_BUILDS}", text)
        called = re.fullmatch(r"(?:npm run|(?:pnpm|yarn)(?: run)?) (\S+)", step)
        if not (chore := re.search(_CHORES, text)):
            if is_needed or not re.search(_LINTER, text):
                yield step
        elif is_needed and called and called[1] in scripts.keys() - {name, *callers}:
            yield from _kept_steps(called[1], folder, (*callers, name))
        elif is_needed:
            folder.leave_out(Way(step, "package.json"), f'it says "{chore[0].strip()}"')


def _only_tests(text: str) -> bool:
    return bool(re.search(_RUNNER, text)) and not re.search(_BUILDS, text)


def _without_watching(script: str) -> str:
    """For a script that watches, the line that runs its tests once, with its other options."""
    once = re.sub(r"\bvitest(?!\S)", "vitest run", re.sub(_WATCH_OPTION, "", script))
    is_mended = not re.search(f"{_WATCHES}|{_CHORES}|[&|;]|(scripts|co|dx) test", once)
    return once if re.search(_WATCHES, script) and re.search(_RUNNER, once) and is_mended else ""


def _package(folder: Folder) -> dict[str, Any]:
    try:
        return dict(json.loads(folder.read("package.json") or "{}"))
    except (ValueError, TypeError, RecursionError) as error:
        folder.note_unread("package.json", error)
        return {}


def _table(package: dict[str, Any], key: str) -> dict[str, Any]:
    return table if isinstance(table := package.get(key), dict) else {}


def _scripts(folder: Folder) -> dict[str, str]:
    return {k: v for k, v in _table(_package(folder), "scripts").items() if isinstance(v, str)}


def manager_of(folder: Folder) -> str:
    """The project's package manager, or npm where that is not installed."""
    return named if shutil.which(named := _named_manager(folder)) else "npm"


def _named_manager(folder: Folder) -> str:
    named = str(_package(folder).get("packageManager")).partition("@")[0]
    locks = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "package-lock.json": "npm"}
    found = (locks[lock] for up in folder.upwards() for lock in locks if (up / lock).exists())
    return named if named in EXECUTE else next(found, "npm")


def _in_each_member(manager: str, folder: Folder) -> str:
    if manager == "pnpm":
        return "pnpm --recursive --no-bail run test"
    if manager == "yarn" and folder.matching("/.yarnrc.yml"):
        return "yarn workspaces foreach --all --exclude . run test"
    return "npm test --workspaces --if-present"  # Yarn 1 stops at a package without the script


def _followed(command: str, folder: Folder) -> str:
    return Scripts(command, folder.read, str(folder.path)).text


def _outside_a_script(step: str, manager: str) -> str:
    """Only a package's scripts have its installed programs on their PATH."""
    variables = re.match(r"(\w+=\S* +)*", step)
    start = variables.end() if variables else 0
    if re.match(r"(npm|npx|pnpm|yarn|node|cd|rm|cp|mkdir|make|sh|bash|echo) |\./", step[start:]):
        return step
    return f"{step[:start]}{EXECUTE[manager]} {step[start:]}"
