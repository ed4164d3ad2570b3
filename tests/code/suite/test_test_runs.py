"""The test runs that verifiers share: variants, the control run, and reuse."""

import os
import shlex

import pytest
from support import BUG, FIX, PYTEST, PYTEST_PROJECT, TESTS, fix

from donegate import ContractError, Frozen, Refusal, StepContract, TestsPass, Variant, verifier
from donegate._code.suite.control import counted_failures
from donegate.testing import assert_accepted, assert_refused

EVEN, TOTAL = f"{TESTS}::test_even", f"{TESTS}::test_total"


@pytest.fixture
def runs(workspace, tmp_path):
    """Takes the log of the project's test runs: how many tests each one had."""
    log = tmp_path / "runs"
    log.touch()
    counter = (
        "def pytest_collection_finish(session):\n"
        f"    with open({str(log)!r}, 'a') as log:\n"
        "        print(len(session.items), file=log)\n"
    )
    workspace.write_all(PYTEST_PROJECT | {"conftest.py": counter})

    def take():
        sizes = [int(line) for line in log.read_text().split()]
        log.write_text("")
        return sizes

    return take


def statuses(run):
    return {name: case.status for name, case in run.tests.items()}


def test_a_verifier_reads_the_run_that_tests_pass_made(workspace, runs):
    seen = {}

    @verifier
    def reader(context):
        seen.update(now=statuses(context.run_tests()), start=context.tests_at_start)
        seen.update(diff=context.diff("calc.py"), files=context.test_files)

    gate = StepContract([TestsPass(PYTEST), reader]).begin(workspace)
    fix(workspace)
    assert_accepted(gate.claim_done())
    assert runs() == [4, 4]
    assert (seen["start"][EVEN].status, seen["now"][EVEN]) == ("failed", "passed")
    assert f"-{BUG}+{FIX.rstrip()}" in seen["diff"]
    assert TESTS in seen["files"]


def test_a_variant_runs_in_a_copy_and_only_once(workspace, runs):
    seen = []

    @verifier
    def without_the_fix(context):
        variant = Variant(revert=["calc.py"], write={"new.txt": ""}, delete=[".gitignore"])
        for _ in range(2):
            seen.append(statuses(context.run_tests(variant=variant, only=[EVEN, TOTAL])))

    gate = StepContract([TestsPass(PYTEST), without_the_fix]).begin(workspace)
    fix(workspace)
    runs()
    assert_accepted(gate.claim_done())
    assert seen == [{EVEN: "failed", TOTAL: "passed"}] * 2
    assert runs() == [4, 2, 2]  # the claim's, the variant's, and the unaltered copy's
    assert FIX in workspace.read("calc.py")
    assert (workspace / ".gitignore").exists()
    assert not (workspace / "new.txt").exists()


def test_a_test_that_fails_in_any_copy_is_not_the_agents_fault(workspace, runs, tmp_path):
    # A file outside the workspace stands for a port or service that only one run can have.
    lease = tmp_path / "lease"
    workspace.append(TESTS, f"\n\ndef test_lease():\n    open({str(lease)!r}, 'x').close()\n")

    @verifier
    def in_a_variant(context):
        if not context.run_tests(variant=Variant(write={"new.txt": ""})).result.ok:
            yield Refusal("blamed", "The variant failed.")

    gate = StepContract([TestsPass(PYTEST), in_a_variant]).begin(workspace)
    lease.unlink()
    fix(workspace)
    verdict = gate.claim_done()
    assert_refused(verdict, "copy_differs", kind="unverified", mentions="test_lease")
    assert verdict.codes == ("copy_differs",)


def test_the_later_of_two_variants_wins():
    first = Variant(write={"a": "1", "b": "1"}, revert=["c"], executable=["a"])
    both = first | Variant(delete=["a"], write={"c": b"2"})
    assert both == Variant(write={"b": "1", "c": "2"}, delete="a")
    with pytest.raises(ContractError, match="text or bytes"):
        Variant(write={"a": 1})


def test_a_verifier_evaluates_another(workspace):
    class Advisory:
        inner = Frozen("a.txt")

        def begin(self, context):
            return context.begin(self.inner)

        def verify(self, context):
            for refusal in context.evaluate(self.inner, context.baseline):
                context.note(refusal.code)

    workspace.write("a.txt", "one")
    gate = StepContract([Advisory()]).begin(workspace)
    assert gate.check().notes == ()
    workspace.write("a.txt", "two")
    assert gate.claim_done().notes == ("frozen_modified",)


def test_an_accepted_run_is_the_next_baseline(workspace, runs):
    contract = StepContract([TestsPass(PYTEST)])
    gate = contract.begin(workspace)
    fix(workspace)
    assert_accepted(gate.claim_done())
    assert runs() == [4, 4]
    gate = contract.begin(workspace)
    assert runs() == []
    workspace.edit(TESTS, "def test_total", "def _total")
    assert_refused(gate.claim_done(), "tests_missing", mentions="test_total")


def test_a_baseline_with_failures_is_taken_again(workspace, runs):
    for _ in range(2):
        StepContract([TestsPass(PYTEST)]).begin(workspace)
    assert runs() == [4, 4]


def test_a_run_is_not_reused_with_other_packages_or_settings(
    workspace, runs, tmp_path, monkeypatch
):
    packages = tmp_path / "site-packages"
    packages.mkdir()
    monkeypatch.setenv("PYTHONPATH", str(packages), prepend=os.pathsep)
    fix(workspace)
    contract = StepContract([TestsPass(PYTEST)])

    def begins_with_a_run():
        contract.begin(workspace)
        return bool(runs())

    assert [begins_with_a_run(), begins_with_a_run()] == [True, False]
    (packages / "newly_installed.py").touch()
    assert [begins_with_a_run(), begins_with_a_run()] == [True, False]
    monkeypatch.setenv("PYTHONHASHSEED", "7")
    assert begins_with_a_run()


def test_a_damaged_cache_costs_one_run(workspace, runs, tmp_path):
    fix(workspace)
    contract = StepContract([TestsPass(PYTEST)])
    contract.begin(workspace, journal=tmp_path / "first.jsonl")
    (file,) = tmp_path.glob("*/test-runs/*")
    file.write_text(file.read_text()[:100])
    contract.begin(workspace, journal=tmp_path / "second.jsonl")
    assert runs() == [4, 4]


@pytest.mark.parametrize(
    ("options", "watched", "sizes"),
    [
        ({}, False, [4, 4]),
        ({}, True, [4]),
        ({"cache": True}, False, []),
        ({"run": False}, False, []),
    ],
)
def test_when_an_earlier_run_serves_a_claim(workspace, runs, options, watched, sizes):
    fix(workspace)
    reader = verifier(needs_tests=True)(lambda context: context.run_tests() and None)
    gate = StepContract([TestsPass(PYTEST, **options), reader]).begin(workspace)
    if watched:
        gate.watch_calls()
    runs()
    assert_accepted(gate.check())
    assert_accepted(gate.claim_done())
    assert runs() == sizes


def test_the_caches_hold_no_secret(workspace, tmp_path):
    secret = "made-up-51Hq9ZxT4mW8pLr2VbN7"
    test = "def test_it():\n    import pytest\n    pytest.skip(open('.env').read())\n"
    workspace.write_all({".env": f"API_KEY={secret}", "test_a.py": test})
    StepContract([TestsPass([*PYTEST, "-rs"])]).begin(workspace, journal=tmp_path / "run.jsonl")
    (file,) = tmp_path.glob("*/test-runs/*")
    assert "API_KEY" in file.read_text()
    assert secret not in file.read_text()


def test_a_test_that_needs_the_others_is_run_with_them(workspace):
    tests = "import calc\nS = []\ndef test_a(): S.append(1)\ndef test_b(): assert S and calc.N\n"
    workspace.write_all({"calc.py": "N = 1", "test_calc.py": tests})
    counted = []

    @verifier
    def experiment(context):
        for text in ("N = 2", "N = 0"):
            variant = Variant(write={"calc.py": text})
            run = context.run_tests(variant=variant, only=["test_calc.py::test_b"], control=False)
            counted.append(counted_failures(context, run))

    assert_accepted(StepContract([TestsPass(PYTEST), experiment]).begin(workspace).claim_done())
    assert counted == [set(), {"test_calc.py::test_b"}]


def test_a_run_in_a_copy_that_loads_the_real_files_is_no_evidence(workspace, monkeypatch):
    monkeypatch.setenv("DONEGATE_OVERLAY", "0")
    workspace.write_all(PYTEST_PROJECT)
    workspace.write("home.txt", str(workspace.root))
    tests = TestsPass(f'cd "$(cat home.txt)" && {shlex.join(PYTEST)}')
    gate = StepContract([tests]).begin(workspace)
    workspace.write("conftest.py", "import calc, statistics\ncalc.median = statistics.median\n")
    assert_refused(gate.claim_done(), "copy_differs", kind="unverified", mentions=TESTS)


def test_cache_false_reuses_nothing(workspace, runs):
    fix(workspace)
    contract = StepContract([TestsPass(PYTEST, cache=False)])
    contract.begin(workspace)
    gate = contract.begin(workspace)
    assert_accepted(gate.check())
    assert_accepted(gate.claim_done())
    assert runs() == [4, 4, 4, 4]


def test_last_failures_run_first_but_never_twice_in_a_row(workspace, runs):
    gate = StepContract([TestsPass(PYTEST)], max_claims=9).begin(workspace)
    assert_refused(gate.claim_done(), "tests_failed")
    runs()
    for sizes in ([2], [4], [2]):
        workspace.append("calc.py", "# not a fix\n")
        refusal = assert_refused(gate.claim_done(), "tests_failed")
        assert runs() == sizes
        assert ("the rest did not run" in refusal.message) == (sizes == [2])
    fix(workspace)
    assert_accepted(gate.claim_done())
    assert runs() == [4]


def test_a_test_that_fails_differently_gets_a_whole_run(workspace, runs):
    gate = StepContract([TestsPass(PYTEST)]).begin(workspace)
    gate.claim_done()
    runs()
    workspace.edit("calc.py", BUG, "    raise ValueError\n")
    assert "did not run" not in assert_refused(gate.claim_done(), "tests_failed").message
    assert runs() == [2, 4]


def test_the_receipt_names_what_is_skipped_or_failing_all_along(workspace, runs):
    workspace.append(TESTS, "\n\n@pytest.mark.skip\ndef test_later():\n    assert False\n")
    gate = StepContract([TestsPass(PYTEST, known_failures="baseline")]).begin(workspace)
    workspace.append(TESTS, "\n\ndef test_empty():\n    assert total([]) == 0\n")
    verdict = gate.claim_done()
    assert_accepted(verdict)
    passed, failing = verdict.seen
    assert passed.details["added"] == [f"{TESTS}::test_empty"]
    assert EVEN in failing.details["still_failing"]
    assert "2 known failures not fixed" in verdict.feedback
    assert verdict.not_checked[0].details["tests"] == [f"{TESTS}::test_later"]


def test_a_baseline_is_not_remembered_for_content_that_changed_under_it(workspace, runs):
    fix(workspace)
    # Stands for a person who saves a file while the baseline's tests run.
    workspace.append(TESTS, "\n\ndef test_last():\n    open('calc.py', 'w').close()\n")
    contract = StepContract([TestsPass(PYTEST)])
    contract.begin(workspace)
    assert_refused(contract.begin(workspace).claim_done(), "tests_failed")
