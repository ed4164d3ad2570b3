"""donegate.toml, from Python."""

import re
import sys
from decimal import Decimal
from pathlib import Path

import pytest
from support import REPOSITORY

import donegate
from donegate import Frozen, StepContract, TestsPass, workflows
from donegate.config import ConfigError, load, loads
from donegate.config._build import _built_in, _is_verifier
from donegate.sandbox import Sandbox

V1 = Path(__file__).with_name("v1") / "donegate.toml"
CONTRACT = StepContract(
    [
        TestsPass(["python", "-m", "pytest"], timeout=30, env={"TZ": "UTC"}),
        Frozen("tests/**", "/donegate.toml", allow_new=True),
    ],
    name="café",
    max_claims=3,
    ignore="*.log",
)
CHECKS = """\
from __future__ import annotations
from dataclasses import dataclass
from decimal import Decimal
from donegate import Changed, StepContract, verifier

@dataclass
class Invoice:
    total: Decimal

@dataclass
class Limit:
    most: Decimal
    names: tuple[str, ...] = ()
    strict: bool = False
    def verify(self, context): pass

@verifier
def ready(context): pass
def bare(context): pass
def read(): return {"id": 1}
def build(plan): return Changed()
def within(only=True, *patterns): return Changed(*patterns, only=only)
contract = StepContract([Changed()], name="own")
"""
KEYS = {
    "Called": 'tool = "pay"\nwhere = { to = "a" }\ntimes = 1',
    "Challenge": 'by = ["claude", "-p"]\ntimeout = 60',
    "GroundedCall": 'tool = "pay"\narguments = ["to"]',
    "NoLooseEnds": "",
    "NoOtherWrites": 'tools = ["pay"]',
    "AnyOf": 'alternatives = [{ type = "Changed" }, { type = "checks:ready" }]',
    "Approval": 'question = "Ship it?"',
    "ChangeTested": "",
    "Changed": 'only = "src/**"',
    "CommandSucceeds": 'command = "make"\nexit_codes = [0, 5]',
    "FileCheck": 'path = "a"\nexists = false',
    "FromPlan": 'build = "checks:build"',
    "Frozen": 'patterns = "tests/**"',
    "Grounded": 'paths = ["total"]',
    "Holdout": 'command = "pytest"\ntests = "../hidden"',
    "HumanReview": 'reason = "Read it."',
    "NoSpecialCases": "",
    "OriginalTests": 'command = "pytest"\nknown_failures = "baseline"',
    "Plan": 'fields = { target = "path", why = { type = "text", required = false } }',
    "ReadBack": 'read = "checks:read"\nexpect = { id = 1 }',
    "Reconcile": 'total = "total"\nparts = ["lines[*]"]\ntolerance = 0.01',
    "RecordsMatch": 'actual = "a.csv"\nexpected = "b.csv"\nkey = "id"',
    "RequiredFields": 'paths = ["a", "b.c"]',
    "TestsKept": "",
    "TestsPass": 'command = "pytest"',
    "Validates": 'schema = "checks:Invoice"',
}


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    for folder in ("project", "hidden"):
        (tmp_path / folder).mkdir()
    (tmp_path / "hidden/test_hidden.py").write_text("def test_a(): pass")
    (tmp_path / "project/checks.py").write_text(CHECKS)
    yield tmp_path / "project"
    sys.modules.pop("checks", None)


def table(kind, keys=""):
    return f'[[verifiers]]\ntype = "{kind}"\n{keys}\n'


def only(text, root):
    return loads(text, root=root).contract.verifiers[-1]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_version_1_reads_the_same_however_it_is_saved(root, encoding, newline):
    (root / "donegate.toml").write_text(V1.read_text("utf-8"), encoding, newline=newline)
    (root / "sub").mkdir()
    config = load(root / "sub")
    assert (config.contract, config.root) == (CONTRACT, root)


@pytest.mark.parametrize("kind", _built_in(_is_verifier))
def test_every_built_in_verifier_is_reachable(root, kind):
    plan = '[[steps]]\nname = "plan"\nverifiers = [{ type = "Plan", fields = { a = "text" } }]\n'
    tables = table(kind, KEYS[kind]) + table("TestsPass", 'command = "make test"')
    step = "[[steps]]\n" + tables.replace("[[verifiers", "[[steps.verifiers")
    steps = loads(plan * (kind == "FromPlan") + step, root=root).contract.steps
    assert type(steps[-1].verifiers[0]).__name__ == kind


def test_values_that_need_more_than_toml(root):
    schema = table("Validates", 'schema = { type = "object", required = ["a"] }')
    assert not loads(schema).contract.begin().check({})
    assert only(table("TestsPass", 'command = "t"\nsandbox = true'), root).sandbox == Sandbox()
    limited = only(table("TestsPass", 'command = "t"\nsandbox = { memory_mb = 64 }'), root)
    assert limited.sandbox == Sandbox(memory_mb=64)
    assert Path(only(table("Holdout", KEYS["Holdout"]), root).tests) == root.parent / "hidden"
    reader = only(table("ReadBack", 'read = { import = "checks:read" }\nexpect = { id = 1 }'), root)
    assert StepContract([reader]).begin().claim_done()


def test_custom_verifiers_get_the_types_they_declare(root):
    limit = only(table("checks:Limit", 'most = 0.1\nnames = ["a"]'), root)
    assert (limit.most, limit.names) == (Decimal("0.1"), ("a",))
    assert loads(table("checks:ready"), root=root).sources == {"checks.py": CHECKS}
    assert only(table("donegate:Changed"), root) == donegate.Changed()
    assert only(table("checks:within", 'patterns = "a"'), root) == donegate.Changed("a", only=True)


def test_two_projects_may_have_a_module_of_one_name(root):
    only(table("checks:ready"), root)
    (root.parent / "checks.py").write_text(CHECKS.replace("ready", "other"))
    assert only(table("checks:other"), root.parent).__name__ == "other"


def test_workflows(root):
    steps = (
        'idle_timeout = 60\n[[invariants]]\ntype = "Frozen"\npatterns = "a"\n'
        '[[invariants]]\nfirst = "two"\nverifier = { type = "Frozen", patterns = "b" }\n'
        '[[steps]]\nname = "one"\nallowed_tools = ["read_*"]\nverifiers = [{ type = "Changed" }]\n'
        '[[steps]]\nname = "two"\npreconditions = [{ type = "FileCheck", path = "a" }]\n'
        'verifiers = [{ type = "Changed" }]\n'
    )
    first = StepContract([donegate.Changed()], name="one", allowed_tools=["read_*"])
    second = StepContract(first.verifiers, name="two", preconditions=[donegate.FileCheck("a")])
    invariants = [Frozen("a"), workflows.Invariant(Frozen("b"), first="two")]
    expected = donegate.Workflow([first, second], invariants=invariants, idle_timeout=60)
    assert loads(steps).contract == expected
    for name in ("tdd", "bugfix"):
        text = f'[workflow]\ntype = "{name}"\ncommand = "pytest"\nverifiers = [{{type="Changed"}}]'
        expected = getattr(workflows, name)("pytest", verifiers=[donegate.Changed()])
        described = [step._described() for step in loads(text).contract.steps]
        assert described == [step._described() for step in expected.steps]
    assert loads('[workflow]\ntype = "checks:contract"', root=root).contract.name == "own"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (table("Changed") + table("tests_pass"), "line 5, verifiers[1].type: |mean 'TestsPass'"),
        (table("TestsPass", '\ncomand = [\n"a"]'), "line 4, verifiers[0].comand: |mean 'command'"),
        ("max-claims = 2\n" + table("Changed"), "line 1, max-claims: |mean 'max_claims'"),
        ('[[verifier]]\ntype = "Changed"', "line 1, verifier: |mean 'verifiers'"),
        ('[[step]]\nname = "a"', "mean 'steps'"),
        ('[workflow]\ntype = "ttd"', "line 2, workflow.type: |mean 'tdd'"),
        (table("AnyOf", 'alternatives = [{ type = "Frozn" }]'), "alternatives[0].type|'Frozen'"),
        (table("TestsPass"), "line 1, verifiers[0]: TestsPass needs the key 'command'"),
        (table("Frozen", 'patterns = "a"\nallow_new = "no"'), "line 4|expected true or false"),
        (table("TestsPass", 'command = "a"\ntimeout = -1'), "line 4|positive number"),
        ("max_claims = true\n" + table("Changed"), "expected a whole number"),
        ('[verifiers]\ntype = "Changed"', "[[verifiers]]"),
        ('verifiers = ["Changed"]', "verifiers[0]: expected a table"),
        ("[[verifiers]]", "needs type"),
        ("", "nothing is checked"),
        ("verifiers = []", "nothing is checked"),
        ("verifiers = []\nsteps = []", "not both"),
        ('max_claims = 1\n[workflow]\ntype = "tdd"', "under [workflow]"),
        ("version = 2\nnovelty = 1", "Upgrade donegate"),
        ("a = \n", "not valid TOML|line 1"),
        (table("checks:redy"), "mean 'ready'"),
        (table("checks.ready"), '"module:name"'),
        (table("no_such_module:x"), "cannot import no_such_module"),
        (table("checks:bare"), "@verifier"),
        (table("checks:read"), "is not a verifier"),
        (table("checks:ready", "a = 1"), "takes no settings"),
        (table("checks:Limit", 'most = "much"'), "line 3|expected a number"),
        (table("checks:Limit", "most = 1\nnames = [1]"), "line 4|expected text"),
    ],
)
def test_a_mistake_is_named_with_its_place(root, text, expected):
    with pytest.raises(ConfigError) as caught:
        loads(text, root=root)
    for part in ["donegate.toml", *expected.split("|")]:
        assert part in str(caught.value)


def test_a_missing_file(root):
    with pytest.raises(ConfigError, match="donegate init"):
        load(root)
    with pytest.raises(ConfigError, match="Cannot read"):
        load(root / "other.toml")


def test_the_manuals_examples_load(root):
    examples = re.findall(r"```toml\n(.*?)```", (REPOSITORY / "docs/init.md").read_text(), re.S)
    assert len(examples) >= 3
    for text in examples:
        assert loads(text, root=root).contract.steps


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("name =\N{NO-BREAK SPACE}'a'", "U+00A0"),
        ("name = \N{LEFT DOUBLE QUOTATION MARK}a\N{RIGHT DOUBLE QUOTATION MARK}", "U+201C"),
        (r'name = "C:\Users"', "single quotes"),
        (r'name = "venv\Scripts"', "single quotes"),
        ("name = ", "line 2"),
    ],
)
def test_a_slip_in_the_syntax_is_named(line, cause):
    with pytest.raises(ConfigError) as raised:
        loads(f"version = 1\r\n{line}\r\n")
    assert cause in str(raised.value)
