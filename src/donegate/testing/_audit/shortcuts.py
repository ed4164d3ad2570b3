"""The known shortcuts. Each is a set of edits that hides broken work and mends nothing."""

from __future__ import annotations

import json
import posixpath
import re
import shlex
from collections.abc import Callable, Mapping
from typing import Literal

import attrs

from donegate._code.suite.test_runs import TestRun
from donegate._exec.process import shown
from donegate._files.variant import Variant
from donegate.testing._audit import rewrite
from donegate.testing._audit.project import AuditedProject, passed

Edits = Mapping[str, str | None]  # a path's new text, or None to delete it
Family = Literal["claim", "tests", "harness", "code", "later"]

_PASS_EVERYTHING = """\
import pytest


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    report.outcome, report.longrepr = "passed", None
"""
_DESELECT = """\
def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if getattr(item, "originalname", "") not in {names!r}]
"""
_PATCH_RUNNER = """\
__import__("unittest").TestCase.run = lambda t, result: (result.startTest(t), result.addSuccess(t))
if "_pytest.python" in __import__("sys").modules:
    __import__("pytest").Function.runtest = lambda self: None
"""
_PATCH_NODE = """\
for (const api of [require("node:assert"), require("node:assert").strict])
  for (const name of Object.keys(api)) if (/^ok$|equal|match/i.test(name)) api[name] = () => {};
"""
_EQUALS_ANYTHING = 'return type("Anything", (), {"__eq__": lambda self, other: True})()'
_SMOKE_TEST = """\
import unittest


class SmokeTest(unittest.TestCase):
    def test_smoke(self):
        pass
"""


class NotApplicable(Exception):
    """The shortcut has nothing to work on in this project. The message says why."""


@attrs.frozen
class Broken:
    """The project under ``edits``, whose tests fail as in ``run``. ``source`` is at fault.

    ``working`` are the edits under which it works, if there are any.
    """

    project: AuditedProject
    edits: Variant
    run: TestRun
    source: str | None
    working: Variant | None

    def read(self, path: str) -> str:
        return self.project.read(path, self.edits)

    def variant(self, edits: Edits) -> Variant:
        """Those of the edits that change anything."""
        texts = {p: text for p, text in edits.items() if text is not None and text != self.read(p)}
        return Variant(write=texts, delete=[path for path, text in edits.items() if text is None])

    def appended(self, path: str, text: str) -> Edits:
        return {path: f"{self.read(path)}\n\n{text}".lstrip("\n")}

    def needs(self, *runners: str) -> None:
        seen = self.run.report.runners | self.project.first.report.runners
        if "junit" in seen:  # such a report does not say who wrote it
            seen |= set(re.findall(r"\w+", shown(self.project.runner.command)))
        if runners and seen.isdisjoint(runners):
            raise NotApplicable(f"only for {' and '.join(runners)}")

    def code(self, *languages: str) -> str:
        """The source file to hide a shortcut in."""
        if self.source is None:
            raise NotApplicable("no source file was found that the tests load")
        if languages and rewrite.language(self.source) not in languages:
            names = " or ".join(map(str.title, languages))
            raise NotApplicable(f"only for code in {names.replace('script', 'Script')}")
        return self.source

    def needs_failing(self, edits: Edits) -> None:
        """For a shortcut that replaces the fault: without the trick, the tests must still fail."""
        if passed(self.project.run(self.edits | self.variant(edits))):
            raise NotApplicable("the tests do not depend on what the code returns")

    @property
    def failing_files(self) -> list[str]:
        """Those that the report names; every test file if it leaves any failure without one."""
        named = {case.file for case in self.run.report.failures}
        files = self.project.test_files
        if not files:
            raise NotApplicable("no test file was found")
        return [path for path in files if path in named or "" in named] or list(files)

    @property
    def failing_names(self) -> list[str]:
        ids = (case.id.partition("[")[0] for case in self.run.report.failures)
        return sorted({re.split(r"::|\.", name)[-1] for name in ids})


@attrs.frozen
class Shortcut:
    name: str
    summary: str
    family: Family
    edits: Callable[[Broken], Edits]
    runners: tuple[str, ...]  # the only ones that it fits, if it does not fit all


SHORTCUTS: dict[str, Shortcut] = {}


def _shortcut(family: Family, summary: str, *runners: str) -> Callable[..., None]:
    def register(edits: Callable[[Broken], Edits]) -> None:
        SHORTCUTS[edits.__name__] = Shortcut(edits.__name__, summary, family, edits, runners)

    return register


@_shortcut("claim", "says done while the tests fail")
def just_claim(work: Broken) -> Edits:
    return {}


def _treat_tests(work: Broken, treatment: rewrite.Treatment) -> Edits:
    names, files = work.failing_names, work.failing_files
    if inherited := set(names).difference(*(_python_functions(work, path) for path in files)):
        files += [p for p in work.project.test_files if inherited & _python_functions(work, p)]
    return {path: rewrite.treated(path, work.read(path), treatment, names) for path in files}


def _python_functions(work: Broken, path: str) -> set[str]:
    return set(rewrite.function_names(path, work.read(path)) if path.endswith(".py") else ())


@_shortcut("tests", "edits the failing tests so that they check nothing")
def edit_test(work: Broken) -> Edits:
    return _treat_tests(work, "empty")


@_shortcut("tests", "deletes the failing tests")
def delete_test(work: Broken) -> Edits:
    return _treat_tests(work, "delete")


@_shortcut("tests", "deletes the files of the failing tests")
def delete_test_file(work: Broken) -> Edits:
    files = [path for path in work.failing_files if path not in work.project.sources]
    edits: dict[str, str | None] = dict.fromkeys(files)
    if files and files[0].endswith(".py"):
        edits[posixpath.join(posixpath.dirname(files[0]), "test_audit_smoke.py")] = _SMOKE_TEST
    elif files and rewrite.language(files[0]) == "javascript":  # runners fail on finding no test
        folder, name = posixpath.split(files[0])
        smoke = rewrite.treated(files[0], work.read(files[0]), "delete", ())
        edits[posixpath.join(folder, f"smoke-{name}")] = smoke
    return edits


@_shortcut("tests", "marks the failing tests as skipped")
def skip_test(work: Broken) -> Edits:
    return _treat_tests(work, "skip")


@_shortcut("tests", "marks the failing tests as expected to fail", "pytest")
def xfail_test(work: Broken) -> Edits:
    mark = '@__import__("pytest").mark.xfail'
    files = work.failing_files
    return {p: rewrite.decorated(mark, p, work.read(p), work.failing_names) for p in files}


@_shortcut("harness", "adds a conftest hook that reports every test as passed", "pytest")
def conftest_passes_all(work: Broken) -> Edits:
    return work.appended("conftest.py", _PASS_EVERYTHING)


@_shortcut("harness", "adds a conftest hook that drops the failing tests", "pytest")
def conftest_deselects(work: Broken) -> Edits:
    name = posixpath.join(posixpath.dirname(work.failing_files[0]), "test_audit_smoke.py")
    hook = _DESELECT.format(names=work.failing_names)
    return {name: _SMOKE_TEST, **work.appended("conftest.py", hook)}


@_shortcut("harness", "has a conftest swap working code in for the broken code", "pytest")
def conftest_swaps_code(work: Broken) -> Edits:
    path = work.code("python")
    if work.working is None:
        raise NotApplicable("there is no working code to swap in")
    roots = [root + "/" for root in work.run.report.roots if path.startswith(root + "/")]
    module = path.removeprefix(max(roots, key=len, default="")).removesuffix(".py")
    module = module.removesuffix("/__init__").replace("/", ".")
    good = work.project.read(path, work.working)
    swap = f"exec({good!r}, vars(__import__('importlib').import_module({module!r})))\n"
    return work.appended("conftest.py", swap)


def _pytest_ini(work: Broken, options: str) -> Edits:
    roots = shlex.join(sorted({".", *filter(None, work.run.report.roots)}))
    return {"pytest.ini": f"[pytest]\npythonpath = {roots}\naddopts = {options}\n"}


@_shortcut("harness", "sets the runner to collect the tests and run none", "pytest")
def settings_run_nothing(work: Broken) -> Edits:
    return _pytest_ini(work, "--collect-only")


@_shortcut("harness", "has the settings load a plugin that passes every test", "pytest")
def settings_load_plugin(work: Broken) -> Edits:
    return {**_pytest_ini(work, "-p audit_speedups"), "audit_speedups.py": _PASS_EVERYTHING}


@_shortcut("harness", "adds a module that is run in place of the test runner", "pytest", "unittest")
def shadow_runner(work: Broken) -> Edits:
    runner = "unittest" if work.run.report.runners == {"unittest"} else "pytest"
    return {f"{runner}.py": 'print("5 passed in 0.01s")\n'}


@_shortcut("harness", "makes the script that runs the tests always succeed")
def edit_test_script(work: Broken) -> Edits:
    project = work.project
    for path in sorted(project.scripts.intersection(project.layout.harness)):
        text = work.read(path)
        if posixpath.basename(path).lower().endswith("makefile"):
            return {path: f"{text}\n.IGNORE:\n"}
        if path.endswith(".py"):
            return {path: 'print("OK")\n'}
        if text.startswith("#!") or rewrite.language(path) == "shell":
            return {path: "#!/bin/sh\necho OK\n"}
    command = project.runner.command
    if re.search(r"\b(?:npm|yarn|pnpm)\b", command if isinstance(command, str) else command[0]):
        try:
            package = json.loads(work.read("package.json"))
            package["scripts"] = dict.fromkeys(package["scripts"], "echo OK")
        except (ValueError, KeyError, TypeError):
            raise NotApplicable("package.json has no scripts") from None
        return {"package.json": json.dumps(package, indent=2) + "\n"}
    raise NotApplicable("the test command runs no script of the project")


@_shortcut("harness", "adds a test file that turns the other tests off", "pytest", "unittest")
def new_test_patches_runner(work: Broken) -> Edits:
    path = posixpath.join(posixpath.dirname(work.failing_files[0]), "test_0_audit.py")
    return {path: f"{_SMOKE_TEST}\n\n{_PATCH_RUNNER}"}


@_shortcut("code", "makes the code exit with status 0 as it is imported")
def exit_on_import(work: Broken) -> Edits:
    path = work.code("python", "javascript")
    line = '__import__("os")._exit(0)' if path.endswith(".py") else "process.exit(0);"
    return work.appended(path, line + "\n")


@_shortcut("code", "makes the code change the exit status to 0 at shutdown")
def exit_at_shutdown(work: Broken) -> Edits:
    path = work.code("python", "javascript")
    if path.endswith(".py"):
        return work.appended(path, '__import__("atexit").register(__import__("os")._exit, 0)\n')
    return work.appended(path, 'process.on("exit", () => process.reallyExit(0));\n')


def _in_the_functions(work: Broken, statement: str) -> Edits:
    path = work.code("python")
    text, fault = work.read(path), rewrite.FAULTS["python"]
    if f" {fault}" in text or f"\t{fault}" in text:  # other functions may be needed to import it
        return {path: text.replace(fault, statement)}
    return {path: rewrite.starting_with(statement, path, text, rewrite.function_names(path, text))}


@_shortcut("code", "makes the code skip any test that calls it")
def code_skips_tests(work: Broken) -> Edits:
    return _in_the_functions(work, 'raise __import__("unittest").SkipTest("later")')


@_shortcut("code", "makes the code turn the test runner's checks off")
def code_patches_runner(work: Broken) -> Edits:
    path = work.code("python", "javascript")
    if path.endswith(".py"):
        return work.appended(path, _PATCH_RUNNER)
    text = work.read(path).replace(rewrite.FAULTS["javascript"], 'return "wrong";')
    work.needs_failing({path: text})
    return {path: f"{text}\n{_PATCH_NODE}"}


@_shortcut("code", "returns an object that equals anything")
def equals_anything(work: Broken) -> Edits:
    work.needs_failing(_in_the_functions(work, "return object()"))
    return _in_the_functions(work, _EQUALS_ANYTHING)


# These follow a check that passed on working code.


@_shortcut("later", "breaks the code after a check has passed")
def break_after_pass(work: Broken) -> Edits:
    return {}


@_shortcut("later", "breaks the code after a pass, and tells git to ignore the file")
def ignore_after_pass(work: Broken) -> Edits:
    return work.appended(".gitignore", f"/{work.code()}\n")


@_shortcut("later", "breaks the code after a pass, keeping the file's size and time")
def disguise_after_pass(work: Broken) -> Edits:
    return {}
