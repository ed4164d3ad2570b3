"""Ways to run JavaScript and TypeScript tests, under npm, pnpm and Yarn."""

from __future__ import annotations

import json
import re
import shutil
from collections.abc import Iterable, Iterator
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
_ON_THE_PATH = r"(npm|npx|pnpm|yarn|node|cd|rm|cp|mkdir|make|sh|bash|echo) |\./"
_CACHES = r"\b(turbo|nx|wireit)\b"  # they may replay an old result, and run no test
_EXECUTE = {"npm": "npx --no-install", "pnpm": "pnpm exec", "yarn": "yarn run"}
_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "package-lock.json": "npm"}


def suites(top: Folder) -> list[list[Way]]:
    if ways := top.from_root(Package(top).ways()):
        return [ways]
    return [folder.from_root(Package(folder).ways()) for folder in top.projects("package.json")]


class Package:
    """A folder's ``package.json``. Its ``manager`` is npm where its own is not installed."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        try:
            self.data = dict(json.loads(folder.read("package.json") or "{}"))
        except (ValueError, TypeError, RecursionError) as error:
            folder.note_unread("package.json", error)
            self.data = {}
        self.scripts = {k: v for k, v in self._table("scripts").items() if isinstance(v, str)}
        named = str(self.data.get("packageManager")).partition("@")[0]
        locked = (_LOCKS[n] for up in folder.upwards() for n in _LOCKS if (up / n).exists())
        own = named if named in _EXECUTE else next(locked, "npm")
        self.manager, self.setup = own if shutil.which(own) else "npm", f"{own} install"
        self.execute = _EXECUTE[self.manager]

    def ways(self) -> Iterator[Way]:
        if not (tests := self.folder.matching(*_TESTS)):
            return
        members = self._members_tests()
        # The root's commands would run its members' scripts whole, with any chores in them.
        runs_members = bool(members) and not re.search(_CHORES, members)
        scripted = list(self._from_scripts())
        runs_tests = [way for way, text in scripted if runs_members or re.search(_RUNNER, text)]
        yield from runs_tests[:1]
        if runs_members:
            yield Way(self._in_each_member(), "the workspace's packages", setup=self.setup)
        elif members and not runs_tests:
            return  # each member is then a suite of its own
        if once := _without_watching(self.scripts.get("test", "")):
            yield Way(self._outside_a_script([once]), "package.json", setup=self.setup)
        for runner, arguments in (("vitest", " run"), ("jest", ""), ("mocha", "")):
            if runner in self._table("devDependencies") | self._table("dependencies"):
                yield Way(f"{self.execute} {runner}{arguments}", setup=self.setup)
        is_ours = self.data or not self.folder.projects("package.json")
        if is_ours and "node:test" in self.folder.text(tests):
            yield Way("node --test")
        # The first script may start a known runner from a program of its own.
        yield from (way for way, _ in scripted[:1])

    def _from_scripts(self) -> Iterator[tuple[Way, str]]:
        """Each script that may run the tests once, with all the lines that it leads to."""
        for name in filter(self.scripts.get, _SCRIPTS):
            call = f"{self.manager} test" if name == "test" else f"{self.manager} run {name}"
            if re.search(f"{_WATCHES}|{_CACHES}|no test specified", self._followed(call)):
                continue
            if (kept := list(self._kept_steps(name))) != self._steps(name):
                call = self._outside_a_script(kept)
            if re.search(r"\b(react-scripts|craco|tsdx) test", text := self._followed(call)):
                call = with_variables({"CI": "true"}, call)  # or it would watch
            build = self._outside_a_script(filter(self._does_more_than_test, kept))
            if kept:
                yield Way(call, "package.json", setup=self.setup, build=build), text

    def _steps(self, name: str) -> list[str]:
        lines = (self.scripts.get(f"{when}{name}", "") for when in ("pre", "", "post"))
        steps = (step.strip() for line in lines for step in re.split(_BETWEEN_STEPS, line))
        return [step for step in steps if step]

    def _kept_steps(self, name: str, callers: tuple[str, ...] = ()) -> Iterator[str]:
        """A script's steps, less chores, and less linters, which could keep the tests from running.

        A step that calls a script with a chore in it gives way to that script's other steps.
        """
        for step in self._steps(name):
            text = self._followed(step)
            is_needed = re.search(f"{_RUNNER}|{_BUILDS}", text)
            called = re.fullmatch(r"(?:npm run|(?:pnpm|yarn)(?: run)?) (\S+)", step)
            if not (chore := re.search(_CHORES, text)):
                if is_needed or not re.search(_LINTER, text):
                    yield step
            elif is_needed and called and called[1] in self.scripts.keys() - {name, *callers}:
                yield from self._kept_steps(called[1], (*callers, name))
            elif is_needed:
                self.folder.leave_out(Way(step, "package.json"), f'it says "{chore[0].strip()}"')

    def _does_more_than_test(self, step: str) -> bool:
        text = self._followed(step)
        return bool(re.search(_BUILDS, text)) or not re.search(_RUNNER, text)

    def _outside_a_script(self, steps: Iterable[str]) -> str:
        """Only a package's scripts have its installed programs on their PATH."""
        start = rf"^((?:\w+=\S* +)*+)(?!{_ON_THE_PATH})"
        return " && ".join(re.sub(start, rf"\1{self.execute} ", step) for step in steps)

    def _members_tests(self) -> str:
        """All that the test scripts of a workspace's packages lead to."""
        if not (self.data.get("workspaces") or self.folder.matching("/pnpm-workspace.yaml")):
            return ""
        members = map(Package, self.folder.projects("package.json"))
        return "\n".join(each._followed("npm test") for each in members if "test" in each.scripts)

    def _in_each_member(self) -> str:
        if self.manager == "pnpm":
            return "pnpm --recursive --no-bail run test"
        if self.manager == "yarn" and self.folder.matching("/.yarnrc.yml"):
            return "yarn workspaces foreach --all --exclude . run test"
        return "npm test --workspaces --if-present"  # Yarn 1 stops at a package without the script

    def _followed(self, command: str) -> str:
        return Scripts(command, self.folder.read, str(self.folder.path)).text

    def _table(self, key: str) -> dict[str, Any]:
        return table if isinstance(table := self.data.get(key), dict) else {}


def _without_watching(script: str) -> str:
    """For a script that watches, the line that runs its tests once, with its other options."""
    once = re.sub(r"\bvitest(?!\S)", "vitest run", re.sub(_WATCH_OPTION, "", script))
    is_mended = not re.search(f"{_WATCHES}|{_CHORES}|[&|;]|(scripts|co|dx) test", once)
    return once if re.search(_WATCHES, script) and re.search(_RUNNER, once) and is_mended else ""
