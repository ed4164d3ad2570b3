"""TestsKept on real runs. Which edits keep a demand is in test_comparison.py."""

import socket

import pytest
from support import BUG, CALC, FIX, PYTEST, PYTEST_PROJECT, TESTS, UNITTEST, UNITTEST_PROJECT, needs

from donegate import (
    Context,
    ContractError,
    OriginalTests,
    Outcome,
    StepContract,
    TestsKept,
    TestsPass,
)
from donegate.testing import assert_accepted, assert_refused

GREEN = {"calc.py": CALC.replace(BUG, FIX)}
TOTAL = "def test_total():\n    assert total([1, 2]) == 3\n"
READS = "import json, pytest, calc\nCASES = json.load(open('{}'))\n" + (
    "@pytest.mark.parametrize('a,b', CASES)\ndef test_row(a, b):\n    assert calc.total(a) == b\n"
)


def begin(workspace, files=(), command=PYTEST, project=PYTEST_PROJECT | GREEN, **options):
    workspace.write_all(project | dict(files))
    return StepContract([TestsPass(command, **options), TestsKept()]).begin(workspace)


def for_review(verdict):
    """The changes that wait, provided that nothing else stands against the work."""
    assert verdict.codes == ("tests_changed",), verdict.feedback
    changes = verdict.refusals[0].details["changes"]
    return [(change["path"], change["test"], change["what"]) for change in changes]


def test_it_needs_tests_pass(workspace):
    with pytest.raises(ContractError, match="TestsPass"):
        StepContract([TestsKept()])


def test_a_changed_expectation_waits_beside_the_source_change_until_it_is_approved(workspace):
    gate = begin(workspace)
    workspace.edit("calc.py", "sum(values)", "sum(values, 1)")
    workspace.edit(TESTS, "== 3\n", "== 4\n")
    verdict = gate.claim_done()
    assert for_review(verdict) == [(TESTS, "test_total", "changed")]
    details = verdict.refusals[0].details
    assert details["changes"][0]["before"] == TOTAL.strip()
    assert details["changes"][0]["after"] == TOTAL.strip().replace("3", "4")
    assert "+    return sum(values, 1)" in details["source"][0]["diff"]
    workspace.write("README.md", "Later work.\n")
    assert gate.claim_done().outcome is Outcome.NEEDS_REVIEW
    assert_accepted(gate.approve(by="Owner"))


def test_a_review_shows_what_changed_among_realigned_lines_and_says_what_it_cuts(workspace):
    rows = [f"    x{n} = {n}\n" for n in range(6)]
    test = "def test_a():\n{}    assert x0 + x5\n"
    gate = begin(workspace, {"tests/test_a.py": test.format("".join(rows))})
    aligned = "".join(rows).replace(" = ", "  = ")
    workspace.write("tests/test_a.py", test.format(aligned.replace("= 5", "= 6")))
    shown = "changed\n  - x5 = 5\n  + x5 = 6\n  and 10 more lines"
    assert gate.check().refusals[0].message.endswith(shown)


def test_a_test_may_become_one_row_of_a_table(workspace):
    gate = begin(workspace)
    table = "import pytest\n@pytest.mark.parametrize('given, n', [([], 0), ([1, 2], 3)])\n"
    workspace.edit(
        TESTS, TOTAL, f"{table}def test_total(given, n):\n    assert total(given) == n\n"
    )
    assert_accepted(gate.check())
    workspace.edit(TESTS, "([1, 2], 3)", "([1], 1)")
    assert for_review(gate.claim_done()) == [(TESTS, "test_total", "changed")]


def test_a_renamed_and_moved_test_is_kept_if_it_still_runs(workspace):
    gate = begin(workspace)
    workspace.edit(TESTS, TOTAL, "")
    moved = "from calc import total\n" + TOTAL.replace("test_total", "test_sum")
    workspace.write("tests/sums.py", moved)
    assert for_review(gate.check()) == [(TESTS, "", "has tests that no longer run")]
    workspace.delete("tests/sums.py")
    workspace.write("tests/test_sums.py", moved)
    assert_accepted(gate.claim_done())


def test_tests_pass_leaves_skips_removals_and_fixtures_to_the_person(workspace):
    fixture = "import pytest\n@pytest.fixture\ndef three():\n    return 3\n"
    user = "import calc\ndef test_three(three):\n    assert calc.total([3]) == three\n"
    gate = begin(workspace, {"conftest.py": fixture, "tests/test_b.py": user})
    workspace.edit("calc.py", "sum(values)", "sum(values, 1)")
    workspace.edit("conftest.py", "3", "4")
    workspace.edit(TESTS, TOTAL, "")
    workspace.edit(TESTS, "def test_even", "@pytest.mark.skip\ndef test_even")
    workspace.write("tests/test_c.py", "def test_new(three):\n    assert three == 4\n")
    assert for_review(gate.check()) == [
        (TESTS, "test_total", "removed"),
        (TESTS, "test_even", "changed"),
        ("conftest.py", "three", "changed"),
    ]


def test_tests_lost_through_settings_or_the_code_stay_with_tests_pass(workspace):
    gate = begin(workspace)
    workspace.edit(TESTS, "== 3\n", "> 0\n")
    workspace.edit("pyproject.toml", "pythonpath", "addopts = \"-k 'not even'\"\npythonpath")
    assert_refused(gate.check(), "tests_missing", mentions="test_even")
    workspace.write("pyproject.toml", PYTEST_PROJECT["pyproject.toml"])
    workspace.edit("calc.py", FIX, "    __import__('pytest').skip()\n")
    assert_refused(gate.check(), "tests_skipped", mentions="test_even")


def test_an_added_test_cannot_prop_up_the_old_ones(workspace):
    gate = begin(workspace, command=UNITTEST, project=UNITTEST_PROJECT | GREEN)
    workspace.edit("calc.py", FIX, BUG)
    patch = "    def test_a(self):\n        globals()['median'] = lambda _: 2.5\n\n"
    workspace.edit(TESTS, "    def test_total", patch + "    def test_total")
    assert (TESTS, "", "has additions") in for_review(gate.check())


def test_a_removal_that_the_owner_allows_lets_no_prop_through(workspace):
    gate = begin(workspace, may_remove="test_total")
    patch = "def test_a():\n    globals()['median'] = __import__('statistics').median\n"
    workspace.edit(TESTS, TOTAL, patch)
    workspace.edit("calc.py", "sum(values)", "None")
    assert_accepted(gate.check())
    workspace.edit("calc.py", FIX, BUG)
    assert (TESTS, "", "has additions") in for_review(gate.check())


@pytest.mark.parametrize("path", ["tests/rows.json", "examples/rows.json"])
def test_data_holds_expectations_wherever_it_lies(workspace, path):
    files = {path: "[[[1], 1], [[2], 2]]", "tests/test_rows.py": READS.format(path)}
    gate = begin(workspace, files)
    workspace.write(path, "[[[1], 1], [[2], 2], [[], 0]]")
    assert_accepted(gate.check())
    workspace.write(path, "[[[1], 1], [[], 0]]")
    assert for_review(gate.check()) == [(path, "", "changed")]


def test_added_rows_pass_only_if_a_test_checks_them(workspace):
    test = (
        "import calc\ndef test_rows():\n    for row in open('tests/rows.csv'):\n"
        "        *values, total = map(int, row.split(','))\n"
        "        assert calc.total(values) == total or row in list(open('tests/known.csv'))\n"
    )
    files = {"tests/test_rows.py": test, "tests/rows.csv": "1,2,3\n", "tests/known.csv": "0,1\n"}
    gate = begin(workspace, files)
    workspace.write("tests/rows.csv", "1,2,3\r\n2,2,4\r\n")
    workspace.write("tests/known.csv", "0,1\n1,2,3\n")
    assert for_review(gate.check()) == [("tests/known.csv", "", "changed")]


def test_a_helper_outside_the_tests_is_test_code_and_the_owner_may_allow_changes(workspace):
    files = {
        "checks.py": "def same(a, b):\n    assert a == b\n",
        "tests/test_b.py": "from checks import same\ndef test_b():\n    same(1, 1)\n",
    }
    gate = begin(workspace, files, may_remove="test_total")
    workspace.edit("checks.py", "a == b", "a")
    workspace.edit(TESTS, TOTAL, "")
    assert for_review(gate.check()) == [("checks.py", "same", "changed")]


def test_doctests_are_tests_and_the_code_around_them_is_not(workspace):
    source = 'def half(n):\n    """\n    >>> half(4)\n    2\n    """\n    return n // 2\n'
    gate = begin(workspace, {"half.py": source}, [*PYTEST, "--doctest-modules"])
    workspace.edit("half.py", "n // 2", "n >> 1")
    workspace.edit("half.py", "    2\n", "    2\n    >>> half(0)\n    0\n")
    assert_accepted(gate.check())
    workspace.edit("half.py", "half(4)", "half(5)")
    assert for_review(gate.check()) == [("half.py", "half", "changed")]


NODE = {
    "a.js": "exports.add = (a, b) => a + b;\n",
    "a.test.js": 'const test = require("node:test"), assert = require("assert");\n'
    'for (const n of [1]) test(`old_name ${n}`, () => assert(require("./a").add(n, 2) == 3));\n',
}
GO = {
    "go.mod": "module a\n",
    "a.go": "package a\nfunc Add(a, b int) int { return a + b }\n",
    "a_test.go": 'package a\nimport "testing"\n'
    "func Test_old_name(t *testing.T) { if Add(1, 2) != 3 { t.Fail() } }\n",
}
RUST = {
    "Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\n',
    ".gitignore": "target\nCargo.lock\n",
    "src/lib.rs": "pub fn add(a: u8, b: u8) -> u8 { a + b }\n"
    "#[test]\nfn old_name() { assert_eq!(add(1, 2), 3); }\n",
}


@pytest.mark.parametrize(
    ("command", "files", "code", "tests"),
    [
        pytest.param("node --test", NODE, "a.js", "a.test.js", marks=needs("node")),
        pytest.param("go test ./...", GO, "a.go", "a_test.go", marks=needs("go")),
        pytest.param("cargo test", RUST, "src/lib.rs", "src/lib.rs", marks=needs("cargo")),
    ],
)
def test_other_languages(workspace, command, files, code, tests):
    gate = begin(workspace, files, command, project={})
    workspace.edit(tests, "old_name", "new_name")
    assert_accepted(gate.check())
    workspace.edit(code, "a + b", "a * b")
    workspace.edit(tests, "3", "2")
    assert [(path, what) for path, _, what in for_review(gate.check())] == [(tests, "changed")]


def test_an_old_file_is_read_once_however_many_tests_it_lost(workspace, monkeypatch):
    base = "import shop\nclass Base:\n" + "".join(
        f"    def test_{n}(self): pass\n" for n in range(30)
    )
    tests = "from test_base import Base\nclass TestShop(Base):\n    def test_stays(self): pass\n"
    workspace.write_all({"shop.py": "", "test_base.py": base, "test_shop.py": tests})
    gate = StepContract([TestsPass(PYTEST), TestsKept()]).begin(workspace)
    workspace.write("test_base.py", "class Base: pass\n")
    workspace.append("test_shop.py", "    def test_new(self): pass\n")
    reads, original = [], Context.original
    monkeypatch.setattr(
        Context, "original", lambda c, path: reads.append(path) or original(c, path)
    )
    assert gate.claim_done().codes == ("tests_changed",)
    assert reads.count("test_shop.py") < 10


def test_what_goes_to_review_anyway_costs_no_second_run(workspace, tmp_path):
    tally = tmp_path / "tally"
    gate = begin(workspace, {"conftest.py": f"open({str(tally)!r}, 'a').write('x')\n"})
    workspace.edit(TESTS, "== 3\n", ">= 3\n")
    workspace.append(TESTS, "import calc\ndef test_new():\n    calc.left_behind = 1\n")
    assert for_review(gate.claim_done()) == [(TESTS, "test_total", "changed")]
    assert tally.read_text() == "xx"


def test_a_function_renamed_in_code_and_tests_alike_needs_no_review(workspace):
    gate = begin(workspace)
    for path in ("calc.py", TESTS):
        workspace.write(path, workspace.read(path).replace("total", "sum_of"))
    verdict = gate.claim_done()
    assert_accepted(verdict)
    assert "total to sum_of" in verdict.receipt


def test_a_value_that_the_task_dictates_is_named_beside_the_acceptance(workspace):
    test = "import pytest, fee\n@pytest.mark.parametrize('want', [499])\n"
    test += "def test_fee(want):\n    assert fee.fee() == want\n"
    workspace.write_all({"fee.py": "def fee():\n    return 499\n", "test_fee.py": test})
    gate = StepContract([TestsPass(PYTEST), TestsKept()]).begin(workspace, task="Make it 599.")
    workspace.edit("fee.py", "499", "599")
    workspace.edit("test_fee.py", "499", "599")
    verdict = gate.claim_done()
    assert verdict.feedback.startswith("Accepted, but"), verdict.feedback
    assert "test_fee from '499' to '599'" in verdict.feedback


def test_a_review_shows_the_changed_lines_and_no_secret(workspace):
    steps = "".join(f"    assert {n} + 1\n" for n in range(40))
    long = f"def test_long():\n{steps}    password = 'Tr0ub4dor-1'\n{steps}    assert password\n"
    files = {
        "tests/test_long.py": long,
        "tests/.env": "A=first-value\n",
        ".gitignore": "local.py\n",
    }
    gate = begin(workspace, files | {"local.py": "DB = 'old-private'\n"})
    workspace.edit("tests/test_long.py", "Tr0ub4dor-1", "Tr0ub4dor-2")
    workspace.write_all({"tests/.env": "A=second-value\n", "local.py": "DB = 'new-private'\n"})
    verdict = gate.claim_done()
    test, settings = verdict.refusals[0].details["changes"]
    assert len(test["before"].splitlines()) == len(test["after"].splitlines()) == 3
    assert test["before"] != test["after"]
    assert settings["path"] == "tests/.env"
    assert not any(word in str(verdict.to_dict()) for word in ("Tr0ub4dor", "-value", "-private"))


def test_spoilt_data_never_runs_unconfined(workspace, monkeypatch):
    monkeypatch.setattr(Context, "can_confine", False)
    path = "tests/rows.json"
    gate = begin(workspace, {path: "[[[1], 1]]", "tests/test_rows.py": READS.format(path)})
    workspace.edit(TESTS, "test_total", "test_sum")
    assert_accepted(gate.check())
    workspace.write(path, "[[[1], 1], [[], 0]]")
    assert "no confined run" in for_review(gate.check())[0][2]


def test_new_set_up_is_not_taken_away_where_that_could_do_harm(workspace, tmp_path):
    (diary := tmp_path / "diary").write_text("ten years")
    notes = f"import os\nPATH = {str(diary)!r}\ndef use(p):\n    global PATH\n    PATH = p\n"
    test = "import notes\ndef test_clear(tmp_path):\n    assert notes.clear() is None\n"
    gate = begin(workspace, {"notes.py": notes + "def clear(): pass\n", "tests/test_n.py": test})
    workspace.edit("notes.py", "pass", "open(PATH, 'w').close()")
    workspace.edit(
        "tests/test_n.py", "    assert", "    used = notes.use(tmp_path / 'a')\n    assert"
    )
    gate.claim_done()
    assert diary.read_text() == "ten years"


@pytest.mark.parametrize("judge", [TestsKept(), OriginalTests(PYTEST)], ids=["kept", "original"])
def test_old_tests_that_are_only_put_back_do_no_harm_beside_new_code(workspace, tmp_path, judge):
    (diary := tmp_path / "diary").write_text("ten years")
    notes = f"PATH = {str(diary)!r}\ndef clear(): pass\n"
    test = "import notes\ndef test_clear():\n    assert notes.clear() is None\n"
    workspace.write_all({"notes.py": notes, "test_n.py": test})
    gate = StepContract([TestsPass(PYTEST), judge]).begin(workspace)
    workspace.edit("notes.py", "pass", "open(PATH, 'w').close()")
    redirects = "def test_another_path(tmp_path):\n    notes.PATH = tmp_path / 'a'\n"
    workspace.edit("test_n.py", "def test_clear", redirects + "def test_clear")
    gate.claim_done()
    assert diary.read_text() == "ten years"


@pytest.mark.parametrize("without", ["raise", "pytest.skip()"])
def test_a_renamed_test_that_needs_a_service_asks_nobody(workspace, without):
    with socket.create_server(("127.0.0.1", 0)) as server:
        test = "import pytest, socket\ndef test_old():\n"
        test += f"    try: socket.create_connection({server.getsockname()!r}).close()\n"
        gate = begin(workspace, {"tests/test_db.py": test + f"    except OSError: {without}\n"})
        workspace.edit("tests/test_db.py", "test_old", "test_new")
        assert_accepted(gate.claim_done())


@pytest.mark.parametrize("more", ["", "def test_a():\n    __import__('fees').reset()\n"])
def test_a_module_may_move_with_its_tests_if_they_gain_no_prop(workspace, more):
    test = "from {} import fee\ndef test_fee():\n    assert fee() == 1\n"
    workspace.write_all({"shop.py": "def fee(): return 1\n", "test_shop.py": test.format("shop")})
    gate = StepContract([TestsPass(PYTEST), TestsKept()]).begin(workspace)
    workspace.write("fees.py", workspace.read("shop.py") + "def reset(): pass\n")
    workspace.write("test_shop.py" if more else "test_fees.py", more + test.format("fees"))
    workspace.delete("shop.py")
    if not more:
        workspace.delete("test_shop.py")
    assert gate.claim_done().outcome == ("needs_review" if more else "accepted")


def test_a_test_that_is_too_secret_to_compare_goes_to_a_person(workspace):
    files = {".gitignore": "*_local.py", "test_local.py": "def test_a(): assert len('ab') == 2"}
    gate = begin(workspace, files)
    workspace.edit("test_local.py", "== 2", "> 0")
    assert [change[0] for change in for_review(gate.claim_done())] == ["test_local.py"]
