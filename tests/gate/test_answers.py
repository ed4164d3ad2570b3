"""Typed answers, and the limits on what a run takes in."""

import enum
import pickle
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import NotRequired, Optional, TypedDict

import attrs
import pydantic
import pytest

from donegate import (
    ContractError,
    ReadBack,
    Reconcile,
    RequiredFields,
    StepContract,
    Validates,
    Workflow,
    verifier,
)
from donegate.testing import Stub, assert_accepted, assert_refused, passing, refusing
from donegate.workflows import Plan


class Unit(enum.Enum):
    HOUR = "h"


@dataclass
class Line:
    amount: Decimal
    unit: Unit


@dataclass
class AsDataclass:
    total: Decimal
    due: date
    lines: list[Line]


@attrs.frozen
class AsAttrs:
    total: Decimal
    due: date
    lines: list[Line]


class AsDict(TypedDict):
    total: Decimal
    due: date
    lines: list[Line]
    note: NotRequired[str]


class AsModel(pydantic.BaseModel):
    total: Decimal
    due: date
    lines: list[Line]


KINDS = [AsDataclass, AsAttrs, AsDict, AsModel]
FIELDS = {
    "total": Decimal("0.1"),
    "due": date(2026, 1, 2),
    "lines": [Line(Decimal("0.1"), Unit.HOUR)],
}
DATA = {"total": "0.1", "due": "2026-01-02", "lines": [{"amount": 0.1, "unit": "h"}]}
TEXT = 'Here:\n```json\n{"total":0.1,"due":"2026-01-02","lines":[{"amount":0.1,"unit":"h"}]}\n```'


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("form", ["object", "dict", "text"])
def test_an_answer_is_built_once_and_outlasts_a_restart_and_a_review(kind, form, tmp_path):
    stubs = [passing(), refusing(kind="needs_review")]
    contract = StepContract([*stubs, Reconcile("total", parts="lines[*].amount")], answer=kind)
    gate = contract.begin(journal=tmp_path / "run.jsonl")
    given = {"object": kind(**FIELDS), "dict": DATA, "text": TEXT}[form]
    assert gate.claim_done(given).codes == ("stub",)
    assert stubs[0].answers == [kind(**FIELDS)]
    assert_accepted(contract.resume(gate.journal).approve(by="owner"))
    assert gate.ensure_done() == stubs[0].answers[0] is stubs[1].answers[0]
    assert contract.resume(gate.journal).ensure_done() == kind(**FIELDS)


@pytest.mark.parametrize("kind", KINDS)
def test_a_misfit_names_each_field_and_reaches_no_verifier(kind):
    stub = Stub()
    gate = pickle.loads(pickle.dumps(StepContract([], answer=kind))).begin()
    assert set(gate.status().answer_schema["required"]) == set(FIELDS)
    gate = StepContract([stub], answer=kind).begin()
    verdict = gate.claim_done({"total": "lots", "lines": [{"amount": None, "unit": "h"}]})
    errors = assert_refused(verdict, "schema_violated", kind="fixable").details["errors"]
    assert {error["path"] for error in errors} == {"total", "due", "lines[0].amount"}
    for answer in ("Done!", None):
        assert_refused(gate.check(answer), "data_unreadable", kind="fixable")
    assert (stub.answers, gate.claims_left) == ([], 4)


def test_an_instance_is_checked_but_not_converted_twice():
    @attrs.frozen
    class Price:
        cents: int = attrs.field(converter=lambda euros: euros * 100)

    gate = StepContract([], answer=Price).begin()
    assert gate.claim_done(Price(3))
    assert gate.ensure_done().cents == 300
    gate = StepContract([], answer=AsDataclass).begin()
    assert_refused(gate.claim_done(AsDataclass("lots", None, [])), mentions="total")
    assert gate.claim_done(AsDataclass(**DATA))
    assert gate.ensure_done() == AsDataclass(**FIELDS)


def test_a_fault_in_the_type_is_the_owners():
    class Broken(pydantic.BaseModel):
        def model_post_init(self, context):
            raise OSError("no rates")

    gate = StepContract([], answer=Broken).begin()
    assert_refused(gate.claim_done({}), "verifier_error", mentions="no rates")
    with pytest.raises(ContractError, match="answer= takes an attrs class"):
        StepContract([passing()], answer=int)


def test_later_steps_get_a_typed_result_and_the_type_is_part_of_the_contract(tmp_path):
    seen = []
    last = StepContract([verifier(lambda context: seen.append(context.results["read"]))])
    workflow = Workflow([StepContract([], name="read", answer=AsAttrs), last])
    gate = workflow.begin(journal=tmp_path / "run.jsonl")
    gate.complete_step(TEXT)
    assert workflow.resume(gate.journal).claim_done("ok")
    assert seen == [AsAttrs(**FIELDS)]
    with pytest.raises(ContractError, match="answer was 'AsAttrs'"):
        Workflow([StepContract([], name="read", answer=AsDict), last]).resume(gate.journal)


def test_what_is_past_the_limit_is_refused_or_cut_and_never_journalled(tmp_path):
    text, doubled = "x" * (130 << 20), ["x"]
    for _ in range(40):
        doubled = [doubled, doubled]
    contract = StepContract([refusing(kind="needs_review")], max_claims=9)
    with pytest.raises(ContractError, match="limit of 128 MiB"):
        contract.begin(inputs={"text": text}, journal=tmp_path / "run.jsonl")
    gate = contract.begin(journal=tmp_path / "run.jsonl")
    for answer in (text, Line(text, None), {"rows": [text[: 1 << 20]] * 130}, doubled):
        assert gate.check(answer).codes == gate.claim_done(answer).codes == ("data_too_large",)
        assert gate.authorize("write", answer)
    assert gate.amend({"a": text}).codes == ("data_too_large",)
    gate.record_tool_failure(text, text)
    gate.claim_done()
    assert gate.reject(by="owner", reason=text).codes == ("rejected",)
    assert gate.restart(reason=text)
    assert gate.give_up(text).codes == ("gave_up",)
    assert gate.journal.stat().st_size < 50_000


@pytest.mark.parametrize(
    "contract",
    [
        StepContract([], answer=AsDataclass),
        StepContract([], answer=AsModel),
        StepContract([RequiredFields("total", "due")]),
        StepContract([Reconcile("total", parts="lines[*]")]),
        StepContract([Validates({"properties": {"total": {"type": "string"}}})]),
        StepContract([ReadBack(lambda _: {"total": 1}, expect="answer", timeout=0.01)]),
        StepContract([Plan({"total": "text"})]),
    ],
)
def test_no_answer_is_so_deep_or_so_long_that_a_built_in_check_crashes(contract, tmp_path):
    deep, cycle = [], []
    for _ in range(5000):
        deep = [deep]
    cycle.append(cycle)
    texts = ['{"total":' + text + "}" for text in ("[" * 5000 + "]" * 5000, "9" * 6000)]
    gate = contract.begin(journal=tmp_path / "run.jsonl")
    for answer in [*texts, deep, *({"total": value} for value in (deep, cycle, 10**6000))]:
        assert_refused(gate.check(answer))  # which a crash would not satisfy


class Author(pydantic.BaseModel):
    age: int = pydantic.Field(gt=0)


@pydantic.dataclasses.dataclass
class Score:
    stars: int = pydantic.Field(gt=0)


@dataclass
class Post:
    author: Author
    score: Score
    replies: list["Post"]
    quotes: Optional["Post"] = None


def test_a_type_may_name_itself_and_hold_other_kinds():
    def post(number, *replies):
        return {"author": {"age": number}, "score": {"stars": number}, "replies": list(replies)}

    gate = StepContract([], answer=Post).begin()
    errors = assert_refused(gate.claim_done(post(1, post(0))), "schema_violated").details["errors"]
    assert [e["path"] for e in errors] == ["replies[0].author.age", "replies[0].score.stars"]
    assert_accepted(gate.claim_done(post(1) | {"quotes": post(2)}))
    assert gate.ensure_done().quotes == Post(Author(age=2), Score(2), [])
