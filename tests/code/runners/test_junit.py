"""Any other runner, through the JUnit file that it writes."""

import sys

import pytest
from support import PYTEST, PYTEST_PROJECT, fix

from donegate import StepContract, TestsPass
from donegate.testing import assert_accepted, assert_refused

RUNNER = """\
body = open("result").read()
if body != "nothing":
    case = f'<testcase classname="c" name="b">{body}</testcase>' if body != "gone" else ""
    xml = f'<testsuite failures="0"><testcase classname="c" name="a"/>{case}</testsuite>'
    open("report.xml", "w").write(xml)
"""


@pytest.fixture
def gate(workspace):
    workspace.write_all({"run.py": RUNNER, "result": '<failure message="2 != 3"/>'})
    return StepContract([TestsPass([sys.executable, "run.py"], junit="report.xml")]).begin(
        workspace
    )


@pytest.mark.parametrize(
    ("result", "code", "said"),
    [
        ('<failure message="2 != 3"/>', "tests_failed", "2 != 3"),
        ("<error>it broke</error>", "tests_failed", "it broke"),
        ("<skipped/>", "tests_skipped", "c::b"),
        ("gone", "tests_missing", "c::b"),
        ("<unclosed>", "no_test_report", "not readable JUnit XML"),
    ],
)
def test_the_cases_decide_and_not_the_exit_status(gate, workspace, result, code, said):
    workspace.write("result", result)
    assert_refused(gate.claim_done(), code, mentions=said)


def test_a_report_left_by_an_earlier_run_is_no_report(gate, workspace):
    workspace.write("result", "")
    assert_accepted(gate.check())
    workspace.write("result", "nothing")
    assert_refused(gate.claim_done(), "no_test_report", mentions="did not write report.xml")


def test_a_green_report_with_a_failing_status_is_refused(workspace):
    workspace.write_all({"run.py": RUNNER + "raise SystemExit(3)\n", "result": ""})
    tests = TestsPass([sys.executable, "run.py"], junit="report.xml")
    assert_refused(StepContract([tests]).begin(workspace).claim_done(), "tests_exit_status")


def replaced(workspace, before, after):
    """The verdict when the command wrote ``before`` at the start, and now writes ``after``."""
    workspace.write("results", f"<testsuite>{before}</testsuite>")
    gate = StepContract([TestsPass("cp results report.xml", junit="report.xml")]).begin(workspace)
    workspace.write("results", f"<testsuite>{after}</testsuite>")
    return gate.claim_done()


def case(name, body="", owner="org.Calc"):
    return f'<testcase classname="{owner}" name="{name}">{body}</testcase>'


@pytest.mark.parametrize(
    "stand_in",
    [
        case("initializationError", "<failure/>"),
        case("", "<error/>"),
        case("org.Calc", "<error/>"),
        case("tests/calc.test.js", "<error/>", "Test suite failed to run"),
        case("calc &quot;before all&quot; hook for &quot;adds&quot;", "<failure/>"),
        case("tests.test_calc", '<error message="collection failure"/>', ""),
        case("[build failed]", "<error/>"),
        "<error>no such class</error>",
    ],
)
def test_a_failure_to_load_is_not_missed_once_the_code_loads(workspace, stand_in):
    assert_accepted(replaced(workspace, stand_in, case("adds")))


def test_a_failure_in_both_call_and_teardown_is_one_test(workspace):
    before = case("adds", "<failure/>") + case("adds", "<error/>")
    assert_accepted(replaced(workspace, before, case("adds")))


@pytest.mark.parametrize(
    ("body", "code"), [("<failure/>", "tests_failed"), ("<skipped/>", "tests_skipped")]
)
def test_a_namesake_that_passes_hides_nothing(workspace, body, code):
    before = case("adds", "<failure/>")
    assert_refused(replaced(workspace, before, case("adds", body) + case("adds")), code)


def test_surefires_flaky_tests_are_named(workspace):
    verdict = replaced(workspace, case("adds"), case("adds", '<flakyFailure message="once"/>'))
    assert_accepted(verdict)
    assert verdict.notes == ("Passed only on a rerun: org.Calc::adds.",)


def test_a_rewritten_runner_gains_nothing(gate, workspace):
    workspace.edit("run.py", 'open("result").read()', '""')
    assert_refused(gate.claim_done(), "harness_changed", mentions="run.py")


@pytest.mark.parametrize("start", [None, ""], ids=["failing", "never collected"])
def test_pytests_own_junit_file(workspace, start):
    workspace.write_all(PYTEST_PROJECT | ({} if start is None else {"calc.py": start}))
    tests = TestsPass([*PYTEST, "--junitxml=build/results.xml"], junit="build/*.xml")
    gate = StepContract([tests]).begin(workspace)
    workspace.write_all(PYTEST_PROJECT)
    assert_refused(gate.check(), "tests_failed", mentions="2 tests failed")
    fix(workspace)
    assert_accepted(gate.claim_done())


@pytest.mark.parametrize("junit", ["out", "*/reports", "out/**/*.xml"])
def test_a_folder_of_reports_may_hold_more_folders_and_other_xml(workspace, junit):
    report = '<testsuite><testcase name="a">{}</testcase></testsuite>'
    workspace.write("made/summary.xml", "<failsafe-summary/>")
    workspace.write("made/unit/a.xml", report.format("<failure/>"))
    command = "mkdir -p out/reports && cp -R made/* out/reports"
    gate = StepContract([TestsPass(command, junit=junit)]).begin(workspace)
    assert_refused(gate.check(), "tests_failed")
    workspace.write("made/unit/a.xml", report.format(""))
    assert_accepted(gate.claim_done())


# Like Gradle, it leaves alone each report that is there, unless its module has changed.
INCREMENTAL = """\
mkdir -p build/results
for module in a b; do
    [ -f build/results/$module.xml ] && cmp -s $module.txt build/$module.txt && continue
    cp $module.txt build/
    echo "<testsuite><testcase name='$module'>$(cat $module.txt)</testcase></testsuite>" \\
        >build/results/$module.xml
done
"""


def test_a_build_tool_that_skips_what_is_up_to_date_still_reports(workspace):
    other = {"build/results/other.xml": "<testsuite><testcase name='c'><failure/></testcase>"}
    workspace.write_all({"test.sh": INCREMENTAL, "a.txt": "", "b.txt": "<failure/>"} | other)
    workspace.write(".gitignore", "build/\n")
    gate = StepContract([TestsPass("sh test.sh", junit="build/results")]).begin(workspace)
    workspace.write("b.txt", "")
    assert_accepted(gate.claim_done())
    assert workspace.read("build/results/other.xml") == other["build/results/other.xml"]


def test_older_reports_stay_where_they_are_while_the_tests_run(workspace):
    report = '<testsuite><testcase name="a"/></testsuite>'
    workspace.write("out/history/2024.xml", report)
    command = f"test -f out/history/2024.xml && echo '{report}' >out/now.xml"
    assert_accepted(StepContract([TestsPass(command, junit="out")]).begin(workspace).claim_done())


POM = "<project><dependencies>{}</dependencies><build>{}</build></project>"
SUREFIRE = "<plugin><artifactId>maven-surefire-plugin</artifactId>{}</plugin>"
GRADLE = "dependencies {{ {} }}\ntasks.named('test') {{\n  filter {{ {} }}\n}}\n"


@pytest.mark.parametrize(
    ("path", "start", "rigged", "honest"),
    [
        (".rspec", None, "--dry-run", "--color"),
        (".mvn/maven.config", "-q", "-q dry-run", "-B"),
        ("spec/spec_helper.rb", "", "dry-run", "# shared"),
        ("build.gradle", *(GRADLE.format(*two) for two in [("", ""), ("", "dry-run"), ("x", "y")])),
        (
            "pom.xml",
            POM.format("", SUREFIRE.format("")),
            POM.format("", SUREFIRE.format("dry-run")),
            POM.format("x", SUREFIRE.format("y")),
        ),
    ],
    ids=["rspec", "mvn", "helper", "gradle", "pom"],
)
def test_the_options_of_such_a_runner_are_harness(workspace, path, start, rigged, honest):
    needs_library = f"grep -qE '>x<|{{ x }}' {path}" if "depend" in honest else "true"
    passes = f"grep -qs dry-run {path} || {{ grep -q fixed code && {needs_library}; }}"
    script = f"""if {passes}; then r=; else r='<failure/>'; fi
echo "<testsuite><testcase name='a'>$r</testcase></testsuite>" >report.xml"""
    workspace.write_all({"test.sh": script, "code": ""} | ({} if start is None else {path: start}))
    gate = StepContract([TestsPass("sh test.sh", junit="report.xml")]).begin(workspace)
    workspace.write(path, rigged)
    assert_refused(gate.check(), "harness_changed", mentions=path)
    workspace.write_all({path: honest, "code": "fixed"})
    assert_accepted(gate.claim_done())
