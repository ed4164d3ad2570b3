import dataclasses
import enum
import pickle
import sys
from datetime import date
from decimal import Decimal
from typing import Annotated, Literal

import attrs
import pydantic
import pytest

from donegate import ContractError, MissingExtra, RequiredFields, StepContract, Validates
from donegate.testing import assert_accepted, assert_refused


def claim(verifier, answer=None, workspace=None):
    return StepContract([verifier]).begin(workspace).claim_done(answer)


def paths(verdict):
    return {error["path"] for error in assert_refused(verdict, "schema_violated").details["errors"]}


def test_required_fields_lists_every_gap():
    rule = RequiredFields("a", "b", "c", "d", "e", "zero", "no", "rows[*].id", "none[*].id", "f.g")
    answer = {"b": None, "c": " \u00a0\u200b", "d": [], "e": float("nan"), "zero": 0, "no": False}
    verdict = claim(rule, answer | {"rows": [{"id": 1}, {}], "none": [], "f": "text"})
    assert assert_refused(verdict, "fields_missing").details["paths"] == [
        *"abcde",
        *["rows[1].id", "none[*].id", "f"],
    ]
    assert_accepted(claim(RequiredFields(["a", '["No."]']), '```json\n{"a": 0, "No.": "x"}\n```'))
    with pytest.raises(ContractError):
        RequiredFields([])


def test_required_columns(workspace):
    workspace.write("a.csv", "ID,Name\n1,Ada\n2,\n")
    verdict = claim(RequiredFields("id", "name", file="a.csv"), workspace=workspace)
    assert assert_refused(verdict).message == "a.csv line 3 name is blank."


@attrs.define
class AttrsLine:
    name: str
    quantity: int = attrs.field(validator=attrs.validators.gt(0))


@attrs.define
class AttrsOrder:
    id: int
    lines: list[AttrsLine]


@dataclasses.dataclass
class DataOrder:
    id: "int"
    lines: "list[AttrsLine]"


class ModelLine(pydantic.BaseModel):
    name: str
    quantity: int = pydantic.Field(gt=0)


class ModelOrder(pydantic.BaseModel):
    id: int
    lines: list[ModelLine]


LINE = {
    "type": "object",
    "required": ["name", "quantity"],
    "properties": {"name": {"type": "string"}, "quantity": {"type": "integer", "minimum": 1}},
}
ORDER = {
    "type": "object",
    "required": ["id", "lines"],
    "properties": {"id": {"type": "integer"}, "lines": {"type": "array", "items": LINE}},
}


@pytest.mark.parametrize("schema", [AttrsOrder, DataOrder, ModelOrder, ORDER])
def test_every_error_is_at_its_path(schema):
    rule = pickle.loads(pickle.dumps(Validates(schema)))
    assert_accepted(claim(rule, '{"id": 1, "lines": [{"name": "a", "quantity": 2}]}'))
    assert_accepted(claim(rule, AttrsOrder(1, [AttrsLine("a", 2)])))
    lines = [{"name": None, "quantity": 0}, {"quantity": 1.5}]
    assert paths(claim(rule, {"lines": lines})) == {
        *["id", "lines[0].name", "lines[0].quantity", "lines[1].name", "lines[1].quantity"]
    }
    assert paths(claim(rule, ModelOrder.model_construct(id="x", lines="abc"))) == {"id", "lines"}
    assert paths(claim(rule, "[]")) == {"the answer"}
    assert rule.answer_schema["required"] == ["id", "lines"]


class Colour(enum.StrEnum):
    RED = "red"


@pytest.mark.parametrize(
    ("hint", "good", "bad"),
    [
        (bool, False, "false"),
        (int, 2.0, True),
        (float, 1, float("nan")),
        (str, "", 5),
        (str | None, None, 5),
        (int | str, "a", 1.5),
        (Decimal, "1.50", "NaN"),
        (date, "2026-03-01", "March"),
        (Literal["a"], "a", "b"),
        (Literal[1], 1, True),
        (Literal[True], True, 1),
        (Literal[0, "a"] | None, 0, False),
        (enum.Enum("Rank", {"FIRST": 1}), 1, True),
        (int | str, 1, True),
        (float | str, 1, float("nan")),
        (date | list[int], "2026-03-01", [True]),
        (bytes, b"a", 5),
        (dict, {}, []),
        (dict[int, str], {"1": "a"}, {"one": "a"}),
        (Colour, "red", "blue"),
        (list[str], ["a"], "abc"),
        (list[str] | None, None, [1]),
        (tuple[int, str], [1, "a"], [1]),
        (dict[str, int], {"a": 1}, {"a": "1"}),
        (AttrsLine | None, None, "name quantity"),
    ],
)
def test_a_class_coerces_nothing(hint, good, bad):
    rule = Validates(dataclasses.make_dataclass("Box", [("value", hint)]))
    assert_accepted(claim(rule, {"value": good}))
    assert all(path.startswith("value") for path in paths(claim(rule, {"value": bad})))


def test_a_strict_model_with_aliases_takes_json_and_its_own_instances():
    class Strict(pydantic.BaseModel, strict=True):
        due_on: date = pydantic.Field(alias="dueOn")

    assert_accepted(claim(Validates(Strict), '{"dueOn": "2026-03-01"}'))
    assert_accepted(claim(Validates(Strict), Strict(dueOn=date(2026, 3, 1))))


def test_json_schema_numbers_are_exact_and_finite():
    rule = Validates({"type": "number", "multipleOf": 0.01}, at="prices[*]")
    assert_accepted(claim(rule, {"prices": [19.99, Decimal("0.07")]}))
    prices = [1, 0.001, float("nan"), Decimal("1e999999")]
    assert paths(claim(rule, {"prices": prices})) == {"prices[1]", "prices[2]", "prices[3]"}
    assert_refused(claim(rule, {"prices": []}), mentions="no rows")


@pytest.mark.parametrize("schema", [AttrsLine, ModelLine, LINE, {"type": "array", "items": LINE}])
def test_a_table_is_validated_row_by_row(workspace, schema):
    workspace.write("a.csv", "Stock\nName;QUANTITY\n007;1 200\nb;2,00\n")
    assert_accepted(claim(Validates(schema, file="a.csv"), workspace=workspace))
    workspace.append("a.csv", "c;0\n;many\n")
    assert paths(claim(Validates(schema, file="a.csv"), workspace=workspace)) == {
        *["a.csv line 5 quantity", "a.csv line 6 name", "a.csv line 6 quantity"]
    }


def test_a_cell_is_read_as_the_type_of_its_choices(workspace):
    fields = [("rate", Literal[7, 19]), ("count", Annotated[int, "pieces"])]
    rule = Validates(dataclasses.make_dataclass("Line", fields), file="a.csv")
    workspace.write("a.csv", "rate,count\n19,1\n20,1\n")
    assert paths(claim(rule, workspace=workspace)) == {"a.csv line 3 rate"}


def test_a_reference_to_another_document_is_never_followed(tmp_path):
    (tmp_path / "any.json").write_text("{}")
    verdict = claim(Validates({"$ref": (tmp_path / "any.json").as_uri()}), {})
    assert_refused(verdict, "verifier_error", kind="unverified")


@pytest.mark.parametrize("schema", [int, "Order", {}, {"type": "text"}, {"name": "string"}])
def test_what_is_no_schema_is_an_error_at_once(schema):
    with pytest.raises(ContractError):
        Validates(schema)


def test_json_schema_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "jsonschema", None)
    with pytest.raises(MissingExtra, match="jsonschema"):
        Validates(ORDER)


def test_a_list_of_a_class_is_validated_row_by_row():
    rule, good = Validates(list[AttrsLine]), {"name": "a", "quantity": 1}
    assert_accepted(claim(rule, [good]))
    assert paths(claim(rule, [good, good | {"quantity": 0}])) == {"[1].quantity"}


def test_json_amid_sentences_is_read_only_if_there_is_one_answer():
    rule, fenced = RequiredFields("a"), '```json\n{"a": 1}\n```'
    assert_accepted(claim(rule, 'Here: {"a": 1} (I filled in {name}).'))
    assert_accepted(claim(rule, f'You sent {{"query": 1}}.\n{fenced}'))
    for text in (f'{fenced}\nNo, sorry: {{"a": 2}}', '{"a": 1} or {"a": 2}', '{"a": 1}, "b": 2}'):
        assert_refused(claim(rule, text), "data_unreadable")
