"""Ways to run JavaScript and TypeScript tests, under npm, pnpm and Yarn."""

from __future__ import annotations

import json
import re
import shutil
from collections.abc import Iterator
from typing import Any

from donegate._exec.scripts import Scripts
from donegate.cli._suites.folder import Folder, Way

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
_CACHES = r"\b(turbo|nx|wireit)\b"  # they may replay an old result, and run no test
_EXECUTE = {"npm": "npx --no-install", "pnpm": "pnpm exec", "yarn": "yarn run"}


def suites(top: Folder) -> list[list[Way]]:
    if ways := top.from_root(_ways(top)):
        return [ways]
    return [folder.from_root(_ways(folder)) for folder in top.projects("package.json")]


def _ways(folder: Folder) -> Iterator[Way]:
    tests, package = folder.matching(*_TESTS), _package(folder)
    if not tests:
        return
    manager = _manager(folder, package)
    setup = f"{manager} install"
    manager = manager if shutil.which(manager) else "npm"
    scripts = {k: v for k, v in _table(package, "scripts").items() if isinstance(v, str)}
    is_workspace = package.get("workspaces") or folder.matching("/pnpm-workspace.yaml")
    members = is_workspace and [
        member for member in folder.projects("package.json") if "test" in _scripts(member)
    ]
    unknown = []
    for name in (name for name in _SCRIPTS if name in scripts):
        call = f"{manager} {'run ' * (name != 'test')}{name}"
        text = _followed(call, folder)
        if re.search(f"{_WATCHES}|{_CACHES}|no test specified", text):
            continue
        steps = [scripts.get(f"{when}{name}", "") for when in ("pre", "", "post")]
        steps = [step.strip() for step in " && ".join(filter(None, steps)).split("&&")]
        linters = [step for step in steps if _only_lints(_followed(step, folder))]
        remarks: tuple[str, ...] = ()
        if linters and len(linters) < len(steps):
            call = " && ".join(_outside_a_script(s, manager) for s in steps if s not in linters)
            remarks = (f"`{' && '.join(linters)}` runs no test, and is left out.",)
        if re.search(r"\b(react-scripts|craco|tsdx) test", text):
            call = f"CI=true {call}"  # or it would watch
        way = Way(call, "package.json", None, remarks, setup)
        if members or re.search(_RUNNER, text):
            yield way
            break
        unknown.append(way)
    if members:
        yield Way(_in_each_member(manager, folder), "the workspace's packages", setup=setup)
    if re.search(_WATCHES, script := scripts.get("test", "")):  # its other options still hold
        once = re.sub(r"\bvitest(?!\S)", "vitest run", re.sub(_WATCH_OPTION, "", script))
        if re.search(_RUNNER, once) and not re.search(
            f"{_WATCHES}|[&|;]|(scripts|co|dx) test", once
        ):
            yield Way(_outside_a_script(once, manager), "package.json", setup=setup)
    installed = {*_table(package, "devDependencies"), *_table(package, "dependencies")}
    for runner, arguments in (("vitest", " run"), ("jest", ""), ("mocha", "")):
        if runner in installed:
            yield Way(f"{_EXECUTE[manager]} {runner}{arguments}", setup=setup)
    is_ours = package or not folder.projects("package.json")
    if is_ours and "node:test" in folder.text(tests):
        yield Way("node --test")
    yield from unknown[:1]  # it may start a known runner from a program of its own


def _package(folder: Folder) -> dict[str, Any]:
    try:
        return dict(json.loads(folder.read("package.json") or "{}"))
    except (ValueError, TypeError, RecursionError) as error:
        folder.note_unread("package.json", error)
        return {}


def _table(package: dict[str, Any], key: str) -> dict[str, Any]:
    return table if isinstance(table := package.get(key), dict) else {}


def _scripts(folder: Folder) -> dict[str, Any]:
    return _table(_package(folder), "scripts")


def _manager(folder: Folder, package: dict[str, Any]) -> str:
    named = str(package.get("packageManager")).partition("@")[0]
    locks = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "package-lock.json": "npm"}
    found = (locks[lock] for up in folder.upwards() for lock in locks if (up / lock).exists())
    return named if named in _EXECUTE else next(found, "npm")


def _in_each_member(manager: str, folder: Folder) -> str:
    if manager == "pnpm":
        return "pnpm --recursive --no-bail run test"
    if manager == "yarn" and folder.matching("/.yarnrc.yml"):
        return "yarn workspaces foreach --all --exclude . run test"
    return "npm test --workspaces --if-present"  # Yarn 1 stops at a package without the script


def _followed(command: str, folder: Folder) -> str:
    return Scripts(command, folder.read, str(folder.path)).text


def _only_lints(text: str) -> bool:
    builds = re.search(r"build|compile|\btsc\b(?!.*--noEmit)", text)
    return bool(re.search(_LINTER, text)) and not (builds or re.search(_RUNNER, text))


def _outside_a_script(step: str, manager: str) -> str:
    """Only a package's scripts have its installed programs on their PATH."""
    variables = re.match(r"(\w+=\S* +)*", step)
    start = variables.end() if variables else 0
    if re.match(r"(npm|npx|pnpm|yarn|node|cd|rm|cp|mkdir|make|sh|bash|echo) |\./", step[start:]):
        return step
    return f"{step[:start]}{_EXECUTE[manager]} {step[start:]}"
