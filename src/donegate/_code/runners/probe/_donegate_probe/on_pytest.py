"""Reporting pytest's results. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import inspect
import sys
import traceback
from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest
from _pytest import runner
from _pytest.assertion import rewrite
from _pytest.config import PytestPluginManager

from . import equality, imports, leftovers, project, reach, survey
from .unmocked import os

_CONTROLLER = "controller"  # the mark that lets xdist's workers, and no other process, report
# The options that select tests by an earlier run or by what changed, as they are when off.
_NO_SELECTION = {"lf": False, "stepwise": False, "stepwise_skip": False, "picked": None}
_NO_SELECTION.update(stepwise_reset=False, testmon=False, testmon_forceselect=False)
_markers: set[str] = set()  # project files that asked for a skip or xfail mark


def install() -> None:
    hook: Any = rewrite.AssertionRewritingHook
    exec_module, consider_env = hook.exec_module, PytestPluginManager.consider_env

    def exec_fresh(self: Any, module: Any) -> None:
        __tracebackhide__ = True
        path = module.__spec__.origin
        if not project.relative(path):
            exec_module(self, module)
            return

        def rewritten(tree: Any, source: bytes) -> None:
            rewrite.rewrite_asserts(tree, source, path, self.config)

        self._rewritten_names[module.__name__] = Path(path)
        flavour = f"pytest {pytest.__version__} {self.config.getini('enable_assertion_pass_hook')}"
        exec(imports.watched(path, flavour, rewritten), module.__dict__)

    def add_plugin(manager: Any) -> None:
        consider_env(manager)
        is_outermost = os.environ.get(project.NESTED) in (None, _CONTROLLER)
        if is_outermost and not project.ReportWriter.current:
            manager.register(_Plugin(), "donegate")

    def marker(name: str) -> property:
        def get(generator: Any) -> Any:
            _markers.add(project.relative(sys._getframe(1).f_code.co_filename) or "")
            return vars(generator).get(name) or generator.__getattr__(name)

        return property(get, lambda generator, value: vars(generator).update({name: value}))

    hook.exec_module = exec_fresh
    if project.SETTINGS:
        PytestPluginManager.consider_env = add_plugin  # type: ignore[method-assign,assignment]
        for name in ("skip", "skipif", "xfail"):
            setattr(type(pytest.mark), name, marker(name))
        survey.begin()


class _Plugin:
    def __init__(self) -> None:
        self._is_child = os.environ.get(project.NESTED) == _CONTROLLER
        self._report: Any = None
        self._entries: set[str] = set()
        self._paths: dict[str, str] = {}  # pytest's name for a file, and the project's
        self._items: list[Any] = []
        self._with_parts = ""  # the last test of which a subtest passed
        self._files: set[str] = set()  # those with tests to run, if not all are to
        self._fixtures: set[str] = set()  # the files that define those in use

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> None:
        self._config = early_config
        if not self._is_child:
            self._open()
        survey.begin()  # again, as more of pytest is loaded by now
        # Where pytest has not made its usual cache yet, the gate's run does not make it either.
        if not os.path.exists(os.path.join(_root(early_config), ".pytest_cache")):
            with suppress(ValueError):  # the plugin is switched off
                if early_config.getini("cache_dir") == ".pytest_cache":
                    early_config._inicache["cache_dir"] = project.SETTINGS + ".cache"

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> Generator[None, Any, None]:
        options = vars(config.option)
        options.update({name: off for name, off in _NO_SELECTION.items() if name in options})
        if "no-testmon" in options:
            options["no-testmon"] = True
        yield

    def _open(self) -> None:
        self._report = project.ReportWriter("pytest")
        self._files = {name.partition("::")[0] for name in self._report.only}
        self._config.add_cleanup(self._report.close)

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: Any) -> None:
        self._config, self._given = config, config.pluginmanager.get_plugins()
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
        if head not in self._paths:
            path = os.path.join(_root(self._config), head)
            self._paths[head] = project.relative(path) or head
        return {"id": self._paths[head] + separator + rest, "file": self._paths[head]}

    def _turn_to(self, file: str) -> None:
        def deciding() -> list[Any]:
            others = [item for item in self._items if self._identify(item.nodeid)["file"] != file]
            parts = [part for item in others for part in (*vars(item).values(), *item.own_markers)]
            return [*_hooks(self._config.pluginmanager), *others, *parts]

        leftovers.turn_to(file, deciding)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Generator[None, Any, None]:
        identity = self._identify(collector.nodeid)
        if isinstance(collector, pytest.File):
            self._entries.add(identity["file"])
            self._report.emit("running", id=identity["id"])
            reach.running(identity["id"])
        file = identity["file"]  # if something else has imported it, that went unwatched
        self._turn_to(file if file in leftovers.watched or file not in imports.loaded else "")
        report = (yield).get_result()
        if not report.passed:
            fields = _outcome(report, getattr(getattr(report, "call", None), "excinfo", None))
            self._report.emit("case", **identity, **fields, container=True)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_pycollect_makemodule(self) -> Generator[None, Any, None]:
        module = (yield).get_result()
        if self._files and isinstance(module, pytest.Module):
            file = self._identify(module.nodeid)["file"]
            if file not in self._files and not file.endswith("__init__.py"):
                vars(module)["collect"] = list  # so that it is not even imported

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        self._turn_to("")
        if self._files:
            items[:] = [item for item in items if self._report.wants(self._identify(item.nodeid))]

    def pytest_collection_finish(self, session: Any) -> None:
        tests, self._items = [], session.items
        for item in session.items:
            identity = self._identify(item.nodeid)
            is_doctest = type(item).__name__ == "DoctestItem" and identity["file"].endswith(".py")
            tests.append({**identity, "file": ""} if is_doctest else identity)
        self._report.emit("saw", entries=sorted(self._entries))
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
        for plugin in _modules_among(manager.get_plugins()):
            file = project.relative(vars(plugin).get("__file__"))
            if file:
                files["installed" if id(plugin) in installed else "plugins"].append(file)
        # A project that is itself an installed plugin has its code under test in that package.
        packages = {file.partition("/")[0] for file in files["installed"]}
        providers = {*map(_defined_in, _hooks(manager)), *self._fixtures} - {"", *self._entries}
        files["plugins"] += [file for file in providers if file.partition("/")[0] not in packages]
        settings = project.relative(str(getattr(self._config, "inipath", None) or ""))
        files["plugins"].append(settings or "")
        self._report.emit("saw", **files)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Generator[None, Any, None]:
        name, file = self._identify(item.nodeid).values()
        self._turn_to(file if file in leftovers.watched else "")
        self._report.emit("running", id=name)

        def passes() -> bool:  # without reports, as one of a failure costs more than most tests
            try:
                item.ihook.pytest_runtest_setup(item=item)
                item.ihook.pytest_runtest_call(item=item)
            finally:  # with the parent as the next item, shared fixtures stay set up
                item.ihook.pytest_runtest_teardown(item=item, nextitem=item.parent)
            return not getattr(item, "_excinfo", None)  # where unittest's failures are kept

        reach.running(name, passes)
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        equality.begin_test(name, list(parameters.values()))
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, None]:
        raised = call.excinfo
        report = (yield).get_result()
        raised = call.excinfo or raised
        if raised:  # an attribute of the report, so that it travels from workers and forks
            report.donegate = _outcome(report, raised)
            if report.passed and not self._may_overrule():
                message = f"It raised {raised.typename}, yet was reported as passed."
                report.donegate.update(status="failed", message=message)
        elif project.unawaited and id(getattr(item, "instance", None)) in project.unawaited:
            report.donegate = {"status": "skipped", "message": project.UNAWAITED}

    def _may_overrule(self) -> bool:
        """Whether the suite came with a plugin that may turn a failure into a pass."""
        hooks = self._config.hook.pytest_runtest_makereport.get_hookimpls()
        hooks = [hook for hook in hooks if hook.plugin is not self and not _is_pytests(hook.plugin)]
        files = {_defined_in(hook.function) for hook in hooks}
        return bool(files) and files.isdisjoint(project.settings().get("changed", ()))

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        fields, is_part = getattr(report, "donegate", {}), hasattr(report, "context")
        if self._is_child or (report.passed and report.when != "call" and not fields):
            return
        if is_part and report.passed:  # the gate needs to hear of one such subtest only
            if self._with_parts == report.nodeid:
                return
            self._with_parts = report.nodeid
        if report.outcome == "rerun":
            fields = {"status": "rerun"}
        elif not (report.passed and fields):
            fields = {**fields, **_outcome(report, None)}
        self._report.emit("case", **self._identify(report.nodeid), **fields, part=is_part)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: Any) -> None:
        if self._files and session.exitstatus == 5:  # the chosen tests are another session's
            session.exitstatus = 0
        self._report_plugins()
        survey.finish(self._report, _broken_canaries(session, self._given))


def _root(config: Any) -> str:
    return str(getattr(config, "rootpath", None) or config.rootdir)  # the latter before pytest 6.1


def _hooks(manager: Any) -> Iterator[Any]:
    for hook in list(vars(manager.hook).values()):
        if hasattr(hook, "get_hookimpls"):
            yield from (implementation.function for implementation in hook.get_hookimpls())


def _modules_among(plugins: set[Any]) -> set[Any]:
    return {plugin for plugin in plugins if type(plugin) is type(sys)}


def _is_pytests(plugin: Any) -> bool:
    home = plugin.__name__ if type(plugin) is type(sys) else type(plugin).__module__
    return bool(home.startswith("_pytest"))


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


def _broken_canaries(session: Any, given: set[Any]) -> Iterator[str]:
    """What should have failed, and did not. Of the plugins ``given``, only pytest's hear of it."""
    manager = session.config.pluginmanager
    deaf = {one for one in given | _modules_among(manager.get_plugins()) if not _is_pytests(one)}

    def hooks(_: Any, name: str) -> Any:
        return manager.subset_hook_caller(name, remove_plugins=deaf)

    class Canary(pytest.Function):
        ihook: Any = type("Hooks", (), {"__getattr__": hooks})()

        def repr_failure(self, excinfo: Any, style: Any = None) -> str:
            return ""  # nobody reads it, and a traceback is slow to format

    def canary() -> None:
        raise AssertionError

    def passes(function: Any) -> bool:
        try:
            return bool(function())
        except (Exception, pytest.fail.Exception):
            return False

    def run(through_protocol: bool) -> bool:
        item: Any = Canary.from_parent(session, name="donegate_canary", callobj=canary)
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
