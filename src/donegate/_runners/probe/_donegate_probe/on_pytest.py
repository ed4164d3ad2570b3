"""Reporting pytest's results. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import inspect
import os
import sys
import traceback
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest
from _pytest import runner
from _pytest.assertion import rewrite
from _pytest.config import PytestPluginManager

from . import equality, imports, project, reach, survey

_CONTROLLER = "controller"  # the mark that lets xdist's workers, and no other process, report
_CANARY = "donegate_canary"
_markers: set[str] = set()  # project files that asked for a skip or xfail mark


def install() -> None:
    hook: Any = rewrite.AssertionRewritingHook
    exec_module, consider_env = hook.exec_module, PytestPluginManager.consider_env
    get_mark = type(pytest.mark).__getattr__

    def exec_fresh(self: Any, module: Any) -> None:
        __tracebackhide__ = True
        path = module.__spec__.origin
        if not project.relative(path):
            exec_module(self, module)
            return

        def build(source: bytes) -> Any:
            return equality.compile_watched(
                source, path, lambda tree: rewrite.rewrite_asserts(tree, source, path, self.config)
            )

        self._rewritten_names[module.__name__] = Path(path)
        flavour = f"pytest {pytest.__version__} {self.config.getini('enable_assertion_pass_hook')}"
        exec(imports.compiled(path, flavour, build), module.__dict__)

    def add_plugin(manager: Any) -> None:
        consider_env(manager)
        if not project.ReportWriter.current and os.environ.get(project.NESTED) in (
            None,
            _CONTROLLER,
        ):
            manager.register(_Plugin(), "donegate")

    def note_marker(generator: Any, name: str) -> Any:
        if name in ("skip", "skipif", "xfail"):
            _markers.add(project.relative(sys._getframe(1).f_code.co_filename) or "")
        return get_mark(generator, name)

    hook.exec_module = exec_fresh
    if project.SETTINGS:
        PytestPluginManager.consider_env = add_plugin  # type: ignore[method-assign,assignment]
        type(pytest.mark).__getattr__ = note_marker  # type: ignore[method-assign]
        survey.note_runner()


class _Plugin:
    def __init__(self) -> None:
        self._is_child = os.environ.get(project.NESTED) == _CONTROLLER
        self._report: Any = None
        self._entries: set[str] = set()
        self._files: set[str] = set()  # those with tests to run, if not all are to
        self._fixtures: set[str] = set()  # the files that define those in use

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> None:
        self._config = early_config
        if not self._is_child:
            self._open()
        survey.note_runner()
        # An empty cache outside the project: --last-failed has nothing to narrow the run by.
        early_config._inicache["cache_dir"] = os.path.join(
            os.path.dirname(project.SETTINGS), "cache"
        )

    def _open(self) -> None:
        self._report = project.ReportWriter("pytest")
        self._files = {name.partition("::")[0] for name in self._report.only}
        self._config.add_cleanup(self._report.close)

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: Any) -> None:
        self._config = config
        if self._is_child and hasattr(config, "workerinput"):
            self._open()
        if self._report is None:
            config.pluginmanager.unregister(self)
        elif project.TO_THE_END:
            config.option.maxfail, config.option.continue_on_collection_errors = 0, True

    @pytest.hookimpl(hookwrapper=True)
    def pytest_sessionstart(self) -> Generator[None, Any, None]:
        if self._config.pluginmanager.has_plugin("dsession"):
            os.environ[project.NESTED] = _CONTROLLER
        yield

    def _identify(self, nodeid: str) -> dict[str, str]:
        head, separator, rest = nodeid.partition("::")
        file = project.relative(os.path.join(str(self._config.rootdir), head)) or head
        return {"id": file + separator + rest, "file": file}

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Generator[None, Any, None]:
        identity = self._identify(collector.nodeid)
        if isinstance(collector, pytest.File):
            self._entries.add(identity["file"])
            self._report.emit("running", id=identity["id"])
            reach.running(identity["id"])
        report = (yield).get_result()
        if not report.passed:
            fields = _outcome(report, getattr(getattr(report, "call", None), "excinfo", None))
            self._report.emit("case", **identity, **fields, container=True)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_pycollect_makemodule(self) -> Generator[None, Any, None]:
        outcome = yield
        module = outcome.get_result()
        if self._files and isinstance(module, pytest.Module):
            file = self._identify(module.nodeid)["file"]
            if file not in self._files and not file.endswith("__init__.py"):
                vars(module)["collect"] = list  # so that it is not even imported

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        if self._files:
            items[:] = [item for item in items if self._report.wants(self._identify(item.nodeid))]

    def pytest_collection_finish(self, session: Any) -> None:
        tests = []
        for item in session.items:
            identity = self._identify(item.nodeid)
            is_doctest = type(item).__name__ == "DoctestItem" and identity["file"].endswith(".py")
            tests.append({**identity, "file": ""} if is_doctest else identity)
        self._report.emit("entries", files=sorted(self._entries))
        self._report.emit("collected", tests=tests)
        self._report_plugins()
        survey.report_modules(self._report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> None:
        self._fixtures.add(_defined_in(fixturedef.func))

    def _report_plugins(self) -> None:
        """The plugins' files, and those from which they took their hooks and fixtures."""
        manager = self._config.pluginmanager
        installed = {id(plugin) for plugin, _ in manager.list_plugin_distinfo()}
        files: dict[str, list[str]] = {"plugins": [], "installed": []}
        for plugin in manager.get_plugins():
            file = (
                project.relative(vars(plugin).get("__file__")) if type(plugin) is type(os) else None
            )
            if file:
                files["installed" if id(plugin) in installed else "plugins"].append(file)
        # A project that is itself an installed plugin has its code under test in that package.
        packages = {file.partition("/")[0] for file in files["installed"]}
        providers = {*map(_defined_in, _hooks(manager)), *self._fixtures} - {"", *self._entries}
        files["plugins"] += [file for file in providers if file.partition("/")[0] not in packages]
        config_file = getattr(self._config, "inipath", None)
        self._report.emit("plugins", **files, config=project.relative(str(config_file or "")))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Generator[None, Any, None]:
        name = self._identify(item.nodeid)["id"]
        self._report.emit("running", id=name)
        reach.running(name)
        equality.begin_test(
            name, list(getattr(getattr(item, "callspec", None), "params", {}).values())
        )
        yield
        equality.begin_test("", [])

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        raised = call.excinfo
        report = (yield).get_result()
        raised = call.excinfo or raised
        if raised:  # an attribute of the report, so that it travels from workers and forks
            report.donegate = _outcome(report, raised)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        is_part = hasattr(report, "context") and report.passed  # a subtest that passed
        fields = getattr(report, "donegate", None)
        if self._is_child or is_part or (report.passed and report.when != "call" and not fields):
            return
        if report.outcome == "rerun":
            fields = {"status": "rerun"}
        elif report.passed and fields:
            message = f"It raised {fields['exception']}, yet was reported as passed."
            fields = {**fields, "status": "failed", "message": message}
        else:
            fields = {**(fields or {}), **_outcome(report, None)}
        self._report.emit("case", **self._identify(report.nodeid), **fields)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: Any) -> None:
        if self._files and session.exitstatus == 5:  # the chosen tests are another session's
            session.exitstatus = 0
        self._report.emit("canaries", passed=list(_broken_canaries(session)))
        self._report_plugins()
        survey.report_modules(self._report)
        self._report.emit("end")


def _hooks(manager: Any) -> Iterator[Any]:
    for hook in list(vars(manager.hook).values()):
        if hasattr(hook, "get_hookimpls"):
            yield from (implementation.function for implementation in hook.get_hookimpls())


def _defined_in(function: Any) -> str:
    return project.file_of(inspect.unwrap(function)) or ""


def _outcome(report: Any, raised: Any) -> dict[str, Any]:
    fields: dict[str, Any] = {"status": "passed"}
    if report.skipped:
        fields["status"] = "xfailed" if hasattr(report, "wasxfail") else "skipped"
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else ""
        fields["message"] = getattr(report, "wasxfail", reason)
    elif not report.passed:
        fields.update(status="failed", message=_explain(report))
    if raised:
        error = raised.value.__cause__ if raised.typename == "CollectError" else None
        fields["exception"] = type(error).__name__ if error else raised.typename
    if raised and report.skipped:
        # unittest's skips reach pytest as a new exception, whose context is the first.
        errors = [e for e in (raised.value, raised.value.__context__) if e is not None]
        frames = [frame for e in errors for frame, _ in traceback.walk_tb(e.__traceback__)]
        asked = raised.typename in ("Skipped", "XFailed", "SkipTest")
        fields["origin"] = project.files_in(frames) if asked else []
        fields["markers"] = sorted(_markers - {""})
    return fields


def _explain(report: Any) -> str:
    """The failing line and the error, without the traceback around them."""
    lines = report.longreprtext.splitlines()
    said = [line[1:].strip() for line in lines if line.startswith(("E ", ">"))]
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash and not said:
        said = crash.message.splitlines()
    said = [line[:300] for line in (said or lines[-12:]) if line.strip()]
    said = said if len(said) <= 14 else [*said[:10], "[...]", *said[-3:]]
    place = project.relative(str(crash.path)) if crash else None
    return "\n".join([f"{place}:{crash.lineno}:", *said] if place and crash else said)


def _broken_canaries(session: Any) -> Iterator[str]:
    """What should have failed, and did not. Nothing is logged, so the run's totals stand."""

    def canary() -> None:
        raise AssertionError

    def passes(function: Any) -> bool:
        try:
            return bool(function())
        except (Exception, pytest.fail.Exception):
            return False

    def run(through_protocol: bool) -> bool:
        item: Any = pytest.Function.from_parent(session, name=_CANARY, callobj=canary)
        item.fixturenames, item.funcargs = [], {}
        item._fixtureinfo.names_closure[:] = []
        if not through_protocol:
            return item.runtest() is None
        reports = runner.runtestprotocol(item, log=False, nextitem=None)
        return any(report.when == "call" and report.passed for report in reports)

    def raises_nothing() -> bool:
        with pytest.raises(KeyError):
            pass
        return True

    canaries = {
        "a test that raises AssertionError": lambda: run(through_protocol=True),
        "a call to a test that raises AssertionError": lambda: run(through_protocol=False),
        "pytest.raises around code that does not raise": raises_nothing,
        "1 == pytest.approx(2)": lambda: pytest.approx(2) == 1,
        "pytest.fail()": lambda: pytest.fail("canary") or True,
    }
    yield from (name for name, function in canaries.items() if passes(function))
    if "_donegate_probe.on_unittest" in sys.modules:
        yield from sys.modules["_donegate_probe.on_unittest"].broken_canaries()
