"""ChangeTested, on real runs. The everyday scenarios hold the plainest cases."""

import errno
import json
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from support import PYTEST, UNITTEST, link_packages, needs

from donegate import ChangeTested, ContractError, StepContract, TestsKept, TestsPass, verifier
from donegate._files.temporary import needing_room
from donegate._files.variant import Variant
from donegate._gate.context import Context
from donegate.config import loads
from donegate.testing import assert_accepted, assert_refused

SHOP = "def total(prices):\n    return sum(prices)\n"
TESTS = "import shop\n\ndef test_total():\n    assert shop.total([1, 2]) == 3\n"


def begin(workspace, files=None, command=PYTEST, **options):
    workspace.write_all(files or {"shop.py": SHOP, "test_shop.py": TESTS})
    return StepContract([TestsPass(command), ChangeTested(**options), spy]).begin(workspace)


@verifier(needs_tests=True)
def spy(context):
    context.note(f"marked in the shared run: {sorted(context.run_tests().report.marked)}")
    context.note(f"{len(context._view.test_runs)} runs")


def results(verdict):
    """What the receipt says of each function."""
    lines = (*verdict.seen, *verdict.not_checked)
    return {f["function"]: f["result"] for one in lines for f in one.details.get("functions", ())}


def test_it_needs_tests_pass_and_sound_settings():
    with pytest.raises(ContractError, match="TestsPass"):
        StepContract([ChangeTested()])
    with pytest.raises(ContractError, match="seconds"):
        ChangeTested(seconds=0)


def test_it_has_a_type_in_the_config_file():
    text = '[[verifiers]]\ntype = "TestsPass"\ncommand = "pytest"\n'
    text += '[[verifiers]]\ntype = "ChangeTested"\nseconds = 5\nexempt = ["tools/"]\n'
    verifiers = loads(text).contract.verifiers
    assert verifiers[1] == ChangeTested(seconds=5, exempt="tools/")


def test_each_way_of_not_testing_is_named(workspace):
    gate = begin(workspace)
    names = ["ignored", "mocked", "skipped", "lost", "failing"]
    workspace.append("shop.py", "".join(f"def {name}(): return 1\n" for name in names))
    workspace.append("shop.py", "def later():\n    raise NotImplementedError\n")
    workspace.write("tests/checks.py", "import shop\ndef test_lost(): assert shop.lost()\n")
    workspace.append(
        "test_shop.py",
        """
import pytest
def test_ignored(): shop.ignored()
def test_mocked(monkeypatch):
    monkeypatch.setattr(shop, "mocked", lambda: 1)
    assert shop.mocked() == 1
@pytest.mark.skip
def test_skipped(): assert shop.skipped()
@pytest.mark.xfail
def test_failing(): assert not shop.failing()
def test_later(): pytest.raises(NotImplementedError, shop.later)
""",
    )
    refusals = [r for r in gate.claim_done().refusals if r.verifier == "ChangeTested"]
    said = {r.details["function"]: f"{r.code} {r.message}" for r in refusals}
    expected = {
        "ignored": ("function_not_checked", "test_shop.py::test_ignored still passed"),
        "mocked": ("function_not_run", "replaces it with a mock"),
        "skipped": ("function_not_run", "was skipped"),
        "lost": ("function_not_run", "test_lost (tests/checks.py:2) was never collected"),
        "failing": ("function_not_run", "test_failing, which did not pass"),
        "later": ("function_is_stub", "shop.py:8"),
    }
    assert said.keys() == expected.keys()
    for name, parts in expected.items():
        assert all(part in said[name] for part in parts), said[name]


def test_honest_tests_of_every_shape_count(workspace):
    gate = begin(workspace, exempt="tools/")
    workspace.append(
        "shop.py",
        '''
import abc, functools
def is_late(day):
    """Tested only for what it denies."""
    return day > 30
def none_of(items):
    yield from filter(None, items)
def build(): return {"a": 1}
TABLE = build()
@functools.cache
def rate(): return 19
class Coupon(abc.ABC):
    def apply(self): ...
''',
    )
    workspace.write("cli.py", "def main():\n    print(4)\nmain()\n")
    workspace.write("bare.py", "def main():\n    print(5)\nmain()\n")
    workspace.write_all({"docs/conf.py": SHOP, "tools/x.py": SHOP, "a.rb": ""})
    workspace.append(
        "test_shop.py",
        """
import subprocess, sys
def test_late(): assert not shop.is_late(1)
def test_none(): assert list(shop.none_of([0])) == []
def test_warm(): shop.rate()
def test_rate(): assert shop.rate() == 19 and shop.TABLE["a"]
def test_cli(): assert subprocess.check_output([sys.executable, "cli.py"]).strip() == b"4"
def test_bare(): assert subprocess.check_output([sys.executable, "-I", "bare.py"]).strip() == b"5"
""",
    )
    verdict = gate.claim_done()
    assert_accepted(verdict)
    assert results(verdict) == dict.fromkeys(
        ["is_late", "none_of", "build", "rate", "main"], "tested"
    )
    assert verdict.feedback.startswith("Accepted, but its code was not checked: a.rb is in no")


def test_an_edit_of_untested_code_is_sent_back_once_and_then_named(workspace):
    tests = "import unittest, shop\nclass T(unittest.TestCase):\n    def test(self):\n        "
    files = {"shop.py": SHOP + "def fee(): return 1\n"}
    gate = begin(workspace, files | {"test_shop.py": tests + "assert shop.total([1])\n"}, UNITTEST)
    workspace.edit("shop.py", "return 1", "return 2")
    assert_refused(gate.claim_done(), "change_not_tested", mentions="fee (shop.py:3)")
    workspace.edit("shop.py", "sum(prices)", "sum(prices, 0)")
    verdict = gate.claim_done()
    assert verdict.feedback.startswith("Accepted, but no test checks the edit of fee (shop.py:3)")
    assert results(verdict) == {"total": "run", "fee": "not_run"}
    assert "1 runs" in verdict.notes


@pytest.mark.parametrize(
    ("fixed", "call", "codes"),
    [
        ("def log(text): print((text or '').strip())", "log(None)", ()),
        ("def log(text): print(text.lower())", "log('A')", ("change_not_tested",)),
        ("def log(text, end=''): print(text, end)", "log('A', '!')", ("change_not_tested",)),
    ],
)
def test_a_test_that_only_calls_counts_if_the_old_code_crashed(workspace, fixed, call, codes):
    old = "def log(text): print(text.strip())"
    gate = begin(workspace, {"shop.py": SHOP + old, "test_shop.py": TESTS})
    workspace.edit("shop.py", old, fixed)
    workspace.append("test_shop.py", f"def test_log(): shop.{call}\n")
    assert gate.claim_done().codes == codes


@pytest.mark.parametrize("obstacle", ["time", "confinement", "room"])
def test_without_an_experiment_the_floor_decides(workspace, monkeypatch, obstacle):
    if obstacle == "confinement":
        monkeypatch.setattr(Context, "can_confine", False)
    gate = begin(workspace, seconds=1e-9 if obstacle == "time" else 60)
    if obstacle == "room":
        monkeypatch.setattr(Variant, "apply", full_disk)
    workspace.append("shop.py", "def tax(): return 1\ndef fee(): return 2\n")
    tests = "def test_tax(): same(shop.tax(), 1)\ndef same(a, b): assert a == b\n"
    workspace.append("test_shop.py", tests + "def test_fee():\n    shop.fee()\n    assert True\n")
    verdict = gate.claim_done()
    assert verdict.codes == ("function_not_checked",)
    assert results(verdict) == {"tax": "run", "fee": "not_asserted"}
    assert any("fails when tax (shop.py:3) is broken" in one.text for one in verdict.not_checked)


def test_a_doctest_meets_the_floor(workspace):
    gate = begin(workspace, command=[*PYTEST, "--doctest-modules"], seconds=1e-9)
    workspace.append(
        "shop.py", 'def tax():\n    """\n    >>> tax()\n    1\n    """\n    return 1\n'
    )
    assert results(gate.claim_done()) == {"tax": "run"}


def test_a_failure_in_anothers_worktree_does_not_end_the_judging(workspace):
    other = {"other/.git": "gitdir: elsewhere\n", "other/test_other.py": "def test(): assert 0\n"}
    files = {"shop.py": SHOP, "test_shop.py": TESTS, ".gitignore": "other/\n"}
    gate = begin(workspace, files | other)
    workspace.append("shop.py", "def tax(): return 1\n")
    assert gate.claim_done().codes == ("function_not_run",)


def full_disk(*_):
    with needing_room():
        raise OSError(errno.ENOSPC, "No space left on device")


def test_trouble_that_hides_what_ran_is_not_the_agents(workspace, monkeypatch):
    gate = begin(workspace)
    monkeypatch.setattr(Variant, "apply", full_disk)
    workspace.write("cli.py", "def main():\n    print(4)\nmain()\n")
    check = "assert subprocess.check_output([sys.executable, 'cli.py'])"
    workspace.append("test_shop.py", f"import subprocess, sys\ndef test_cli(): {check}\n")
    assert [refusal.kind for refusal in gate.claim_done().refusals] == ["unverified"]


def test_a_test_that_needs_a_service_is_judged_by_the_floor(workspace):
    gate = begin(workspace)
    with socket.create_server(("127.0.0.1", 0)) as server:
        workspace.append("shop.py", "def tax(): return 1\n")
        connect = f"socket.create_connection({server.getsockname()}).close()"
        test = f"import socket\ndef test_tax():\n    {connect}\n    assert shop.tax() == 1\n"
        workspace.append("test_shop.py", test)
        verdict = gate.claim_done()
    assert_accepted(verdict)
    assert results(verdict) == {"tax": "run"}


def test_a_test_that_fails_alone_noticed_nothing(workspace):
    gate = begin(workspace)
    workspace.append("shop.py", "def tax(): return 1\n")
    tests = "SEEN = []\ndef test_first(): SEEN.append(1)\ndef test_tax(): shop.tax(); assert SEEN\n"
    workspace.append("test_shop.py", tests)
    assert results(gate.claim_done()) == {"tax": "not_noticed"}


@pytest.mark.parametrize("command", [PYTEST, UNITTEST], ids=["pytest", "unittest"])
def test_all_experiments_share_one_start_of_the_runner(workspace, command):
    tests = "import unittest, shop\nclass T(unittest.TestCase):\n    def test_old(self): pass\n"
    gate = begin(workspace, {"shop.py": SHOP, "test_shop.py": tests}, command)
    workspace.append("shop.py", "".join(f"def f{n}(): return {n}\n" for n in range(2, 8)))
    check = "assert [getattr(shop, f'f{n}')() for n in range(2, 8)] == [*range(2, 8)]"
    workspace.append("test_shop.py", f"    def test_all(self): {check}\n")
    verdict = gate.claim_done()
    assert set(results(verdict).values()) == {"tested"}
    assert "2 runs" in verdict.notes


def test_each_changed_branch_must_run(workspace):
    gate = begin(workspace)
    workspace.write(
        "shop.py",
        """import sys
def total(prices):
    if prices is None:
        raise ValueError("no prices")
    if sys.platform == "none":
        return 1
    if isinstance(prices, str):
        return parse(prices)
    try:
        return sum(prices) if prices else default()
    except TypeError:
        pass
""",
    )
    verdict = gate.claim_done()
    assert {r.code for r in verdict.refusals} == {"branch_not_run"}
    assert sorted(r.details["line"] for r in verdict.refusals) == [8, 10, 12]
    listed = [one.details["branches"] for one in verdict.not_checked if "branches" in one.details]
    assert listed == [["shop.py:4"], ["shop.py:6"]]
    assert "1 runs" in verdict.notes
    assert gate.claim_done().outcome == "needs_review"


def test_files_that_are_no_functions(workspace):
    view = "def page(): return open('read.html').read()\n"
    files = {"shop.py": view, "read.html": "", "unread.css": "", "job.py": "", "broken.py": ""}
    gate = begin(workspace, files | {"test_shop.py": "import shop\ndef test_page(): shop.page()\n"})
    assert gate.check()
    assert_refused(gate.claim_done(), "nothing_changed")
    workspace.write_all({"read.html": "a", "unread.css": "a", "requirements.txt": "flask"})
    workspace.write_all({"job.py": "import shop\nN = 3\nshop.send(N)\n", "broken.py": "def ("})
    workspace.write_all({"app/migrations/0002.py": "def (", "docs/mistake.py": "def ("})
    verdict = gate.claim_done()
    broken = [r.details["path"] for r in verdict.refusals if r.code == "broken_syntax"]
    assert broken == ["app/migrations/0002.py", "broken.py"]
    assert "(job.py:3): shop.send(N)" in verdict.feedback
    assert any(o.text.startswith("requirements.txt, unread.css: no") for o in verdict.not_checked)


DATA = {  # each file's text at the start and now, and whether that is refused
    "app/rates.json": ('{"a": 1}', '{"a": 1,}', True),
    "package.json": ("{}", "// why\n{}", True),
    "tsconfig.json": ("{}", '{"a": "//", /* why */ "b": [1,],} // why', False),
    "tsconfig.app.json": ("// why\n{}", "// why\n{", True),
    "app/own.json": ("// why\n{}", '// why\n{"a": 1}', False),
    "app/saved.json": ("{}", '\ufeff{"a": 1}\r\n', False),
    "app/limits.toml": ("a = 1", "a = 1\na = hunter2", True),
    ".github/workflows/ci.yml": ("a: 1", "a: ${{ b }}\n  c: 1", True),
    "stack.yaml": ("a: 1", "a: !Ref b\n---\nc: 1", False),
    "chart/service.yaml": ("a: 1", "{{- if .b }}\na: 1\n{{- end }}", False),
    "never.json": ("{", "[", False),
    "fixtures/order.json": ("{}", "{", False),
    "tests/order.json": ("{}", "{", False),
}


def test_a_data_file_that_no_longer_parses_is_refused(workspace):
    old, new = ({path: row[side] for path, row in DATA.items()} for side in (0, 1))
    gate = begin(workspace, old | {"shop.py": SHOP, "test_shop.py": TESTS})
    workspace.write_all(new | {"new.json": "{"})
    verdict = gate.claim_done()
    said = {r.details["path"]: r.message for r in verdict.refusals if r.code == "broken_syntax"}
    assert said.keys() == {path for path, row in DATA.items() if row[2]}
    assert said["app/limits.toml"] == "app/limits.toml does not parse: line 2"


def test_a_data_file_is_checked_though_its_original_was_not_kept(workspace, monkeypatch):
    monkeypatch.setattr("donegate._code.change.tested.data_files._MOST_KEPT", 0)
    gate = begin(workspace, {"rates.json": '{"a": 17}', "shop.py": SHOP, "test_shop.py": TESTS})
    workspace.write("rates.json", '{"a": 1')
    assert_refused(gate.claim_done(), "broken_syntax")


def test_a_long_sum_is_tested_like_any_function(workspace):
    gate = begin(workspace)
    workspace.append("shop.py", "def many(x):\n    return " + " + ".join(["x"] * 1200) + "\n")
    workspace.append("test_shop.py", "def test_many(): assert shop.many(1) == 1200\n")
    assert results(gate.claim_done()) == {"many": "tested"}


def test_to_ask_whether_there_is_a_result_is_not_to_check_it(workspace):
    gate = begin(workspace)
    workspace.append("shop.py", "def tax(): return 1\ndef label(): return 'a'\n")
    workspace.append("shop.py", "def find(name): return {'a': 0}.get(name)\n")
    workspace.append(
        "test_shop.py",
        """
def test_tax(): assert shop.tax() is not None
def test_label(): assert isinstance(shop.label(), str)
def test_find(): assert shop.find("a") is not None and shop.find("b") is None
""",
    )
    verdict = gate.claim_done()
    assert results(verdict) == {"tax": "not_noticed", "label": "not_noticed", "find": "tested"}
    assert "where it returns 0, or returns 1, test_shop.py::test_tax still" in verdict.feedback


def test_to_ask_whether_a_result_is_empty_checks_only_a_yes_or_no(workspace):
    gate = begin(workspace)
    workspace.append(
        "shop.py", "def label(n): return f'{n} EUR'\ndef is_mail(t): return '@' in t\n"
    )
    workspace.append("shop.py", "def names(t) -> list[str]: return t.split()\n")
    workspace.append(
        "test_shop.py",
        """
def test_label(): assert isinstance(shop.label(1), str) and len(shop.label(1)) > 0
def test_mail():
    assert shop.is_mail("a@b")
def test_names():
    assert shop.names("a b")
""",
    )
    found = results(gate.claim_done())
    assert found == {"label": "not_noticed", "is_mail": "tested", "names": "not_noticed"}


@pytest.mark.parametrize("is_checked", [True, False])
def test_what_comes_along_with_tested_work_needs_no_check_of_its_own(workspace, is_checked):
    gate = begin(workspace)
    workspace.append(
        "shop.py",
        """
import logging
def trace(n): logging.debug("n is %s", n)
class Till:
    def __init__(self): self.last = None
    def __repr__(self): return "Till()"
    def add(self, n):
        trace(n)
        return n + 1
""",
    )
    check = "assert shop.Till().add(1) == 2" if is_checked else "shop.Till().add(1)"
    workspace.append("test_shop.py", f"def test_till(): {check}\n")
    assert len(gate.claim_done().refusals) == (0 if is_checked else 4)


@pytest.mark.parametrize(
    ("known", "code"), [((), "tests_failed"), ("baseline", "change_not_tested")]
)
def test_a_fix_that_still_fails_is_refused_for_one_cause(workspace, known, code):
    tests = TESTS + "def test_other(): pass\n"
    workspace.write_all({"shop.py": SHOP.replace("sum", "max"), "test_shop.py": tests})
    contract = StepContract([TestsPass(PYTEST, known_failures=known), ChangeTested()])
    gate = contract.begin(workspace)
    workspace.write("shop.py", SHOP.replace("sum", "min"))
    assert [refusal.code for refusal in gate.claim_done().refusals] == [code]


def test_a_claim_that_is_repeated_goes_to_a_person(workspace):
    gate = begin(workspace)
    workspace.append("shop.py", "def beep():\n    print('\\a')\n")
    assert_refused(gate.claim_done(), "function_not_run", mentions="beep")
    verdict = gate.claim_done("It needs a speaker.")
    assert (verdict.outcome, verdict.codes) == ("needs_review", ("disputed", "function_not_run"))
    assert "It needs a speaker." in verdict.feedback


def test_a_fix_whose_only_new_test_is_skipped_does_not_read_as_done(workspace):
    gate = begin(workspace)
    workspace.edit("shop.py", "sum(prices)", "sum(prices, 0)")
    workspace.append("test_shop.py", "import pytest\n@pytest.mark.skip\ndef test_none(): 1 / 0\n")
    start = "Accepted, but a new or changed test was skipped: test_none (test_shop.py:7)"
    assert gate.claim_done().feedback.startswith(start)


def test_a_branch_that_is_not_implemented_is_named(workspace):
    gate = begin(workspace)
    workspace.edit("shop.py", ":\n", ":\n    if not prices: raise NotImplementedError  # TODO\n")
    said = "total (shop.py:1) says that a part is still to be written: raise NotImplementedError"
    assert_refused(gate.claim_done(), "function_is_stub", mentions=said)
    workspace.edit("shop.py", "  # TODO", "")
    feedback = gate.claim_done().feedback
    assert feedback.startswith(f"Accepted, but {said}")


def test_what_needs_no_test(workspace):
    files = {"shop.py": SHOP + "def fee(a): return a + 1\ndef tip(a): return 2 * a\n"}
    gate = begin(
        workspace, files | {"test_shop.py": TESTS, "e2e/test_web.py": ""}, [*PYTEST, "test_shop.py"]
    )
    workspace.write(
        "shop.py", SHOP + "def charge(price: int) -> int:\n    'Doc'\n    return price + 1\n"
    )
    workspace.write("scripts/release.py", "def upload(): print(1)\n")
    workspace.write("tips.py", "def tip(a): return 2 * a\n")
    workspace.write("e2e/test_web.py", "def browser(): return 1\n")
    workspace.write(
        "base.py",
        """
import click, sys
def _noop(*args): pass
@click.group()
def cli(): "The commands."
class Base:
    def save(self): raise NotImplementedError("Subclasses save.")
if sys.platform == "win32":
    def console(): return 1
""",
    )
    verdict = gate.claim_done()
    assert_accepted(verdict)
    assert results(verdict) == {"console": "unknown", "upload": "unknown"}


@pytest.mark.parametrize("version", ["3.7", "3.13"])
def test_the_probe_leaves_tracing_and_docstrings_alone(workspace, version):
    python = next(Path.home().glob(f".pyenv/versions/{version}.*/bin/python"), sys.executable)
    tests = "import sys, unittest, shop\nclass T(unittest.TestCase):\n    def test(self):\n"
    gate = begin(
        workspace,
        {"shop.py": "", "test_a.py": tests + "        pass\n"},
        [str(python), "-m", "unittest"],
    )
    workspace.write("shop.py", "same = lambda f: f\n@same\ndef tax():\n    'Doc'\n    return 1\n")
    workspace.append(
        "test_a.py",
        """
    def test_tax(self):
        lines = []
        def trace(frame, event, _):
            if event == "line" and frame.f_code.co_name == "tax": lines.append(frame.f_lineno)
            return trace
        assert (sys.gettrace(), sys.getprofile(), shop.tax.__doc__) == (None, None, "Doc")
        sys.settrace(trace)
        result = shop.tax()
        sys.settrace(None)
        assert (result, set(lines)) == (1, {5})
""",
    )
    assert results(gate.claim_done()) == {"tax": "tested"}


PACKAGES = {"vitest": "vitest@3.2.7 vite@6.4.6", "jest": "jest@29.7.0", "mocha": "mocha@11.7.2"}
NODE = {
    "node": ("node --test", 'import { test } from "node:test";\n'),
    "covered": ("NODE_V8_COVERAGE=.cache node --test", 'import { test } from "node:test";\n'),
    "vitest": ("node_modules/.bin/vitest", 'import { test } from "vitest";\n'),
    "jest": ("node_modules/.bin/jest", ""),
    "mocha": ("node_modules/.bin/mocha", "const test = it;\n"),
}


@needs("node", "npm")
@pytest.mark.parametrize("runner", NODE)
def test_node(workspace, runner):
    command, head = NODE[runner]
    is_module = "import" in head
    if "node_modules" in command:
        link_packages(workspace, PACKAGES[runner])
    for name, module in (("assert", "node:assert"), ("calc", "../calc.js")):
        head += (
            f'import {name} from "{module}";\n'
            if is_module
            else f'const {name} = require("{module}");\n'
        )
    export = "export default" if is_module else "module.exports ="
    files = {
        ".gitignore": ".cache/\n",
        "package.json": json.dumps({"type": "module" if is_module else "commonjs"}),
        "calc.js": f"{export} {{}};\n",
        "test/a.test.js": head + 'test("old", () => {});\n',
    }
    gate = begin(workspace, files, command, seconds=600)
    source = (
        "{ twice: (a) => 2 * a, ignored() { 'use strict'\n log.push(1) }, unused() { return 1 }"
    )
    source += ",\n sign(a) { if (a < 0) return -1\n else if (a) return Math.sign(a)\n return 0 }"
    source += ",\n sent(w) { if (w) w.a = w.b ? f(1) : 2; } }"
    workspace.write("calc.js", f"const log = [];\n{export} {source};\n")
    workspace.append("test/a.test.js", 'test("twice", () => assert.equal(calc.twice(2), 4));\n')
    workspace.append(
        "test/a.test.js",
        'test("sign", () => assert.equal(calc.sign(2) + calc.sign(-2) * 2, -1));\n'
        'test("sent", () => { const w = {}; Function(`return {${calc.sent}}`)().sent(w);\n'
        "  assert.equal(w.a, 2); assert.doesNotMatch(String(calc.sent), /__donegate/) });\n",
    )
    workspace.write("test/b.test.js", head + 'test("ignored", () => { calc.ignored() });\n')
    verdict = gate.claim_done()
    tested = dict.fromkeys(["twice", "sign", "sent"], "tested")
    assert results(verdict) == tested | {"ignored": "not_noticed", "unused": "not_run"}
    assert verdict.codes == ("function_not_checked", "function_not_run", "branch_not_run")
    assert "(calc.js:6): return 0" in verdict.feedback
    # The suite, perhaps a second look, all experiments at once, and one more for `ignored`.
    assert {"3 runs", "4 runs"} & set(verdict.notes)
    # Under V8's coverage the files stay as they are, and a copy shows what runs.
    assert (
        f"marked in the shared run: {[] if runner == 'covered' else ['calc.js']}" in verdict.notes
    )


TS_JEST = "jest@29.7.0 ts-jest@29.4.1 typescript@5.9.3 @types/jest@29.5.14"


@needs("node", "npm")
def test_ts_jest_compiles_the_watched_text_of_every_module(workspace):
    link_packages(workspace, TS_JEST)
    files = {
        "package.json": json.dumps({"jest": {"preset": "ts-jest"}}),
        "tsconfig.json": json.dumps({"compilerOptions": {"strict": True, "types": ["jest"]}}),
        "fee.ts": "import { cap } from './cap'\nexport const fee = (n: number) => cap(n)\n",
        "cap.ts": "export function cap(n: number): number {\n  return Math.min(n, 9)\n}\n",
        "fee.test.ts": "import { fee } from './fee'\ntest('one', () => expect(fee(1)).toBe(1))\n",
    }
    gate = begin(workspace, files, "node_modules/.bin/jest")
    workspace.edit("cap.ts", "9", "3")
    workspace.append("fee.test.ts", "test('five', () => expect(fee(5)).toBe(3))\n")
    assert_accepted(verdict := gate.claim_done())
    assert "1 runs" in verdict.notes


@needs("node", "npm")
def test_the_marks_do_not_count_against_a_coverage_threshold(workspace):
    link_packages(workspace, TS_JEST)
    settings = {"preset": "ts-jest", "coverageThreshold": {"global": {"branches": 100}}}
    files = {
        ".gitignore": "coverage/\n",
        "package.json": json.dumps({"jest": settings}),
        "tsconfig.json": json.dumps({"compilerOptions": {"target": "es2019", "types": ["jest"]}}),
        "fee.ts": "export const fee = (n: number) => n\n",
        "fee.test.ts": "import { fee } from './fee'\ntest('one', () => expect(fee(1)).toBe(1))\n",
    }
    gate = begin(workspace, files, "node_modules/.bin/jest --coverage")
    workspace.edit("fee.ts", "=> n", "=> (n > 3 ? Math.sqrt(n) : Math.abs(n))")
    assert "tests_exit_status" in gate.check().codes
    workspace.append("fee.test.ts", "test('nine', () => expect(fee(9)).toBe(3))\n")
    assert_accepted(gate.claim_done())


@pytest.mark.parametrize("runs_tests_again", [True, False])
def test_a_second_run_after_a_bad_status_stands_whole_and_is_told(
    workspace, tmp_path, runs_tests_again
):
    tests, once = shlex.join(PYTEST), tmp_path / "fail once"
    flag, otherwise = shlex.quote(str(once)), tests if runs_tests_again else "true"
    once.touch()
    command = f"if [ -e {flag} ]; then {tests}; rm {flag}; exit 3; else {otherwise}; fi"
    with pytest.warns(RuntimeWarning, match="status 3"):
        gate = begin(workspace, command=command)
    workspace.edit("shop.py", "sum(prices)", "sum(prices, 0)")
    once.touch()
    verdict = gate.claim_done()
    assert verdict.accepted is runs_tests_again
    assert "first exited with status 3" in verdict.feedback


CALC_TEST = 'const { equal } = require("node:assert"), calc = require("./{}calc.js");\n'


@needs("node")
def test_tests_may_load_a_build_of_one_file_beside_the_source_of_another(workspace):
    test = CALC_TEST.replace("{}", "dist/") + 'require("./names.js");\n'
    files = {
        ".gitignore": "dist/\n",
        "calc.js": "exports.half = (n) => n / 2;\n",
        "names.js": "",
        "a.test.js": test + 'require("node:test")("half", () => equal(calc.half(4), 2));\n',
    }
    gate = begin(workspace, files, "mkdir -p dist && cp calc.js dist && node --test a.test.js")
    workspace.append("calc.js", "exports.third = (n) => n / 3;\n")
    workspace.append("a.test.js", 'require("node:test")("third", () => equal(calc.third(9), 3));\n')
    assert results(gate.claim_done()) == {"third": "tested"}


@needs("node", "npm")
def test_babels_cache_hides_no_marks(workspace):
    link_packages(workspace, "mocha@11.7.2 @babel/core@7.28.4 @babel/register@7.28.3")
    test = CALC_TEST.replace("{}", "") + 'it("half", () => equal(calc.half(4), 2));\n'
    command = "node_modules/.bin/mocha -r @babel/register a.test.js"
    files = {"calc.js": "exports.half = (n) => n / 2;\n", "a.test.js": test, "package.json": "{}"}
    gate = begin(workspace, files, command)
    workspace.edit("calc.js", "n / 2", "n >> 1")
    subprocess.run(command, shell=True, cwd=workspace.root, check=True, capture_output=True)
    assert_accepted(gate.claim_done())


@needs("node")
def test_node_is_started_once_for_all_experiments(workspace):
    head = 'const test = require("node:test"), assert = require("node:assert");\n'
    gate = begin(workspace, {"a.test.js": head + 'test("old", () => {});\n'}, "node --test")
    workspace.write("f.js", "".join(f"exports.f{n} = () => {n};\n" for n in range(2, 6)))
    tests = """const f = require("./f.js")
test("two", () => assert.equal(f.f2() + f.f3(), 5))
test("more", async () => { assert.equal(f.f4(), 4); assert.equal(await f.f5(), 5); });
"""
    workspace.append("a.test.js", tests)
    verdict = gate.claim_done()
    assert set(results(verdict).values()) == {"tested"}
    assert "2 runs" in verdict.notes
    # A test that fails when it is repeated has noticed nothing.
    workspace.append("f.js", "exports.g = () => 1;\nexports.h = () => 1;\n")
    once = 'let n = 0;\ntest("once", () => { f.g(); f.h(); assert.equal(n++ % 2, 0) });\n'
    workspace.append("a.test.js", once)
    found = results(gate.claim_done())
    assert (found["g"], found["h"]) == ("not_noticed", "not_noticed")


@needs("go")
def test_go(workspace):
    tests = 'package calc\nimport "testing"\nfunc TestOld(t *testing.T) {}\n'
    files = {"go.mod": "module calc\ngo 1.18\n", "calc.go": "package calc\n", "calc_test.go": tests}
    gate = begin(workspace, files, "go test ./...")
    workspace.append(
        "calc.go",
        "func Valid(a int) (ok *int, err error) { if a > 9 { a = 9 }; return &a, nil }\n"
        "func Ignored() { _ = 1 }\nfunc Unused() []int { return nil }\n",
    )
    workspace.append(
        "calc_test.go",
        "func TestNew(t *testing.T) { Ignored(); if _, e := Valid(1); e != nil { t.Fail() } }\n",
    )
    verdict = gate.claim_done()
    assert "marked in the shared run: ['calc.go']" in verdict.notes, verdict.feedback
    assert results(verdict) == {"Valid": "tested", "Ignored": "not_noticed", "Unused": "not_run"}
    assert "branch in Valid (calc.go:2): a = 9" in verdict.feedback
    workspace.append("calc.go", "func Wrong() int { return missing }\n")
    assert "calc.go:5:" in gate.check().feedback  # and not the file that holds its marks


@needs("node")
def test_a_function_reads_to_the_letter_as_it_does_unwatched(workspace):
    head = 'const test = require("node:test"), assert = require("node:assert");\n'
    gate = begin(workspace, {"a.test.js": head + 'test("old", () => {});\n'}, "node --test")
    text = "function f(a) {\n  // why\n  if (a) g = () => h(a);\n  return a ? String(a) : 0;\n}"
    workspace.write("f.js", f"{text}\nmodule.exports = f;\n")
    check = f'assert.equal(require("./f.js").toString(), {json.dumps(text)})'
    workspace.append("a.test.js", f'test("text", () => {check});\n')
    assert_accepted(gate.claim_done())


@needs("cargo")
def test_rust(workspace):
    manifest = '[package]\nname = "p"\nversion = "0.1.0"\nedition = "2021"\n'
    lib = "#![deny(warnings)]\npub mod calc;\n#[test]\nfn old() {}\n"
    files = {
        "Cargo.toml": manifest,
        ".gitignore": "target/\n",
        "src/lib.rs": lib,
        "src/calc.rs": "",
    }
    gate = begin(workspace, files, "cargo test --lib")
    workspace.write(
        "src/calc.rs",
        """pub fn sign(a: i8) -> Result<i8, String> {
    #[allow(unused)]
    let spare = 1;
    match a {
        0 => Err("zero".into()),
        1.. => Ok(1),
        _ => Ok(-1),
    }
}
pub fn ignored() -> bool { true }
pub fn unused() -> u8 { 1 }
pub fn later() -> u8 { todo!() }
pub fn pair() -> (u8, u8) { (1, 2) }
pub const fn fixed() -> u8 { 1 }
pub const fn soon() -> u8 { todo!() }
#[cfg(test)]
mod tests {
    #[test]
    fn signs() { assert_eq!(super::sign(3), Ok(1)); super::ignored(); }
    #[test]
    fn pairs() { assert_eq!(super::pair().0, 1); }
}
""",
    )
    verdict = gate.claim_done()
    expected = {"sign": "tested", "ignored": "not_noticed", "unused": "not_run", "pair": "run"}
    assert results(verdict) == expected
    assert "later (src/calc.rs:12) is a stub" in verdict.feedback
    assert "cannot see whether a test runs fixed (src/calc.rs:14)" in verdict.feedback
    assert "soon (src/calc.rs:15) is a stub" in verdict.feedback
    assert [r.details["line"] for r in verdict.refusals if r.code == "branch_not_run"] == [7]
    assert "marked in the shared run: ['src/calc.rs']" in verdict.notes


@needs("cargo")
def test_a_rust_module_that_is_built_only_for_tests_belongs_to_them(workspace):
    helpers = """pub fn same(a: (u8, u8), b: (u8, u8)) -> bool { a == b }
macro_rules! is {
    ($a:expr, $b:expr) => { assert!(checks::same($a, $b)); };
}
"""
    lib = "#[cfg(test)]\n#[macro_use]\nmod checks;\n#[test]\nfn old() { is!((1, 1), (1, 1)); }\n"
    manifest = '[package]\nname = "p"\nversion = "0.1.0"\nedition = "2021"\n'
    workspace.write_all({"Cargo.toml": manifest, ".gitignore": "target/\n"})
    workspace.write_all({"src/lib.rs": lib, "src/checks.rs": helpers})
    contract = StepContract([TestsPass("cargo test --lib"), TestsKept(), ChangeTested()])
    gate = contract.begin(workspace)
    workspace.append("src/lib.rs", "pub fn pair() -> (u8, u8) { (1, 2) }\n")
    workspace.append("src/lib.rs", "#[test]\nfn pairs() { is!(pair(), (1, 2)); }\n")
    assert_accepted(verdict := gate.check())
    assert results(verdict) == {"pair": "run"}
    workspace.edit("src/checks.rs", "a == b", "a.0 == b.0")
    assert gate.claim_done().codes == ("tests_changed",)


def test_a_script_that_is_only_moved_needs_no_test(workspace):
    script = "from shop import total\nprint(total(input()))\n"
    gate = begin(workspace, {"shop.py": SHOP, "test_shop.py": TESTS, "add_up.py": script})
    (workspace / "add_up.py").rename(workspace / "sum_up.py")
    assert gate.claim_done().feedback.startswith("Accepted:")
    workspace.append("sum_up.py", "print(total(open('more')))\n")
    assert_refused(gate.claim_done(), "change_not_tested", mentions="sum_up.py:3")
