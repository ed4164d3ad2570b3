import sys

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

STARTS_A_PROCESS = {"subprocess.Popen", "os.fork", "os.posix_spawn", "os.system"}
FRAMEWORKS = {
    *("agents", "distributed", "langchain", "langchain_core", "langgraph", "mcp", "playwright"),
    *("claude_agent_sdk", "pydantic_ai", "smolagents"),
}


class Fast:
    """``--fast`` skips a test, or a whole module, when it starts a process or loads a framework.

    Python's audit events say when that is, so no list of slow tests has to be kept.
    """

    def __init__(self):
        self.is_testing = False
        self.reason = None
        sys.addaudithook(self.audit)

    def audit(self, event, arguments):
        if not self.is_testing:
            return
        if event in STARTS_A_PROCESS:
            self.reason = "starts a process"
        elif event == "import" and arguments[0].partition(".")[0] in FRAMEWORKS:
            self.reason = "loads a framework"
        elif not (self.reason and event == "tests.waiting"):  # for what will now never start
            return
        pytest.skip(self.reason, allow_module_level=True)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self):
        self.is_testing, self.reason = True, None
        try:
            return (yield)
        finally:
            self.is_testing = False

    pytest_runtest_setup = pytest_runtest_call = pytest_make_collect_report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item):
        report = yield
        if self.reason and not report.skipped and report.when != "teardown":
            # The skip was raised in another thread, or the code under test caught it.
            report.outcome, report.longrepr = "skipped", (str(item.path), 0, self.reason)
        return report


def pytest_addoption(parser):
    parser.addoption("--fast", action="store_true", help=Fast.__doc__.splitlines()[0])


def pytest_configure(config):
    if config.getoption("fast"):
        config.pluginmanager.register(Fast())


@pytest.fixture(autouse=True, scope="session")
def _plain_pytest():
    """The projects under test start pytest hundreds of times, and need none of our plugins."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
        yield
