from datetime import date, time
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from donegate import ContractError, RecordsMatch, StepContract
from donegate.testing import assert_accepted, assert_refused


def claim(actual, expected, **options):
    rule = RecordsMatch("$", "inputs", **{"key": "id"} | options)
    return StepContract([rule]).begin(inputs=expected).claim_done(actual)


def test_every_kind_of_difference_is_listed():
    expected = [{"id": n, "n": n} for n in (1, 2, 3, 4)]
    actual = [{"id": 1, "n": 1}, {"id": "1", "n": 1}, {"id": 2, "n": 5}, {"id": 3}, {"id": 9}]
    verdict = claim(actual, expected, reveal=True)
    assert {r.code: r.details["keys"] for r in verdict.refusals} == {
        "records_missing": ["4"],
        "records_extra": ["9"],
        "records_duplicated": ["1"],
        "records_differ": ["2", "3"],
    }
    assert "2: n is 5, expected 2" in verdict.feedback
    assert "3: n is missing" in verdict.feedback


@pytest.mark.parametrize(
    ("got", "want", "is_same"),
    [
        ("1.234,50 €", 1234.5, True),
        (0.1, Decimal("0.10"), True),
        ("2026-03-01", date(2026, 3, 1), True),
        ("Wed, March 25th, 2026", "25.03.26", True),
        ("25. März 2026", "25 de marzo de 2026", True),
        ("2026年3月25日", "25-Mar-26", True),
        ("03.04.2026", "2026/04/03 00:00", True),
        ("2026-03-25T14:30:00+01:00", "25 Mar 2026 1:30 pm UTC", True),
        ("2:30 p.m.", time(14, 30), True),
        ("2026-03-25T00:00:00.000Z", "the 25th of March 2026", True),
        ("2026-03-25T00:00Z", "2026-03-25T00:00+01:00", False),
        ("20260325T143000Z", "2026-03-25 15:30+01", True),
        ("2026-03-25T14:30Z", "2026-03-25 20:00 UTC+05:30", True),
        (20260325, "25 Mar '26", True),
        ("20260326", "Mar-25-2026", False),
        (" Graz ", "Graz", True),
        ("2026-03-25 10:00", "2026-03-25", False),
        ("2026-03-25T10:00Z", "2026-03-25T10:00", False),
        ("2026-13-01", "2026-01-13", False),
        ("31/02/26", "2031-02-26", False),
        ("1.2.10", "1.02.10", False),
        ("a\u00a0b", "a b", True),
        ("TRUE", True, True),
        ("Cafe\u0301", "Café", True),
        ({"a": [1, "2"]}, {"a": [1.0, 2]}, True),
        ({"a": 1, "b": 2}, {"a": 1}, False),
        ([1], [True], False),
        (1, True, False),
        (0, None, False),
        ("", None, False),
        ("7", "007", False),
        ("$5", "5 €", False),
        ("5%", 5, False),
        ("ada", "Ada", False),
        (float("nan"), float("nan"), False),
    ],
)
def test_values_are_compared_by_meaning(got, want, is_same):
    verdict = claim([{"id": 1, "v": got}], [{"id": 1, "v": want}])
    assert verdict.codes == (() if is_same else ("records_differ",))


def test_the_document_or_the_owner_settles_an_ambiguous_date():
    ours, theirs = [{"id": "2026-04-03", "v": 1}], [{"id": "03/04/2026", "v": 1}]
    assert_accepted(claim(ours, theirs, dayfirst=True))
    assert_refused(claim(ours, theirs, dayfirst=False), "records_missing")
    assert_accepted(claim([*ours, {"id": "2026-03-25"}], [*theirs, {"id": "25/03/2026"}]))


@pytest.mark.parametrize(
    "answer",
    [
        {"id": 1, "city": "Graz"},
        "id;city\n1;Graz",
        "Here:\r\n```csv\r\nid,city\r\n1,Graz\r\n```\r\nRun:\n```sh\nls\n```",
        "Here, by id:\n\n| **ID** | City |\n|:--|--|\n| 1 | Graz |\n\nDone.",
        "| `id` | `city` |\n|-|-|\n| 1 | Graz |",
        "~~~csv\nid,city\n1,Graz\n~~~",
        "````\nid,city\n1,Graz\n````",
        "Here:\nid,city\n1,Graz\n\nAsk, if you need more.\n",
    ],
)
def test_an_answer_may_be_a_table_or_one_record(answer):
    assert_accepted(claim(answer, [{"id": 1, "city": "Graz"}]))
    assert_refused(claim(answer, "id,city\n1,Linz"), "records_differ")


def test_a_last_row_is_not_taken_for_closing_words():
    assert_refused(
        claim("id,city\n1,Graz\n\nA2, St. Veit a. d.", "id,city\n1,Graz"), "records_extra"
    )


@pytest.mark.parametrize("table", ["```\nid\n{}\n```\n", "| id |\n|--|\n| {} |\n\n"])
def test_two_tables_are_ambiguous(table):
    assert_refused(claim(table.format(1) + table.format(2), [{"id": 1}]), mentions="ambiguous")


def test_options():
    expected = [{"id": 1, "part": "a", "sum": 5, "version": "1.10"}]
    actual = [{"id": 1.0, "part": "a", "sum": 5.01, "version": "1.1"}]
    assert_accepted(claim(actual, expected, key=["id", "part"], tolerance="0.01"))
    assert_accepted(claim(actual, expected, fields="part"))
    assert_refused(claim(actual, expected, tolerance=1, exact="version"), mentions="version")
    assert_refused(claim(actual, expected, fields="summ"), kind="unverified", mentions="summ")
    assert_accepted(claim([{"id": "7.0"}], [{"id": 7}]))
    assert_accepted(claim([], [], allow_empty=True))


@pytest.mark.parametrize(
    ("actual", "expected", "code", "kind"),
    [
        ([], [], "no_rows", "unverified"),
        ([{"id": 1}], [{"id": 1}] * 2, "record_invalid", "unverified"),
        ([{"id": None}], [{"id": 1}], "record_invalid", "fixable"),
        ([1], [{"id": 1}], "record_invalid", "fixable"),
        (7, [{"id": 1}], "data_unreadable", "fixable"),
        (
            [{"id": 1, "v": "2026-03-04"}],
            [{"id": 1, "v": "3/4/2026"}],
            "date_ambiguous",
            "unverified",
        ),
        ([{"id": "3/4/2026"}], [{"id": "2026-03-04"}], "date_ambiguous", "fixable"),
        ([{"id": 1, "v": "1.234"}], [{"id": 1, "v": 1234}], "amount_ambiguous", "fixable"),
    ],
)
def test_records_that_cannot_be_compared(actual, expected, code, kind):
    assert_refused(claim(actual, expected), code, kind=kind)


def test_the_expected_file_is_read_as_it_was_at_the_start(workspace):
    workspace.write("source.csv", "Export\nID;Unit Price;Note\n1;1,50;\n2;2,00;x\n")
    gate = StepContract([RecordsMatch("out.json", "source.csv", key="id")]).begin(workspace)
    one = '{"id": 1, "unit_price": 1.5, "note": null}'
    workspace.write("out.json", f"[{one}]")
    workspace.edit("source.csv", "2;2,00;x\n", "")
    assert_refused(gate.check(), "records_missing", mentions="1 of 2 records: line 4 of source.csv")
    workspace.write("out.json", f'[{{"id": 2, "unit_price": 2, "note": "x"}}, {one}]')
    assert_accepted(gate.claim_done())


def test_a_side_may_be_a_function_or_fixed_records(tmp_path):
    rule = RecordsMatch(lambda answer: iter(answer), [{"id": "only-the-owner-knows"}], key="id")
    gate = StepContract([rule]).begin(journal=tmp_path / "run.jsonl")
    assert "only-the-owner" not in gate.journal.read_text()
    assert_accepted(gate.claim_done([{"id": "only-the-owner-knows"}]))
    with pytest.raises(ContractError, match="both sides"):
        RecordsMatch("rows", "rows", key="id")


def test_the_refusal_stays_short():
    expected = [{"id": n, "v": n} for n in range(30_000)]
    verdict = claim([{"id": n + 15_000, "v": -1} for n in range(30_000)], expected)
    assert [r.details["count"] for r in verdict.refusals] == [15_000] * 3
    assert len(str(verdict.to_dict())) < 8000


@given(
    st.lists(st.fixed_dictionaries({"id": st.integers(0, 5), "v": st.integers(0, 1)})), st.randoms()
)
def test_row_order_never_matters(rows, random):
    expected = [{"id": n, "v": 0} for n in range(3)]
    shuffled = random.sample(rows, len(rows))
    assert claim(shuffled, expected[::-1]).codes == claim(rows, expected).codes
    assert claim(rows, expected).accepted == (sorted(rows, key=str) == sorted(expected, key=str))


@pytest.mark.parametrize(
    ("got", "want"),
    [("100", "R100"), ("12000", "12E3"), ("-10", "TOP-10"), ("4915112345", "+4915112345")],
)
def test_codes_are_not_amounts(got, want):
    assert_refused(claim([{"id": 1, "v": got}], [{"id": 1, "v": want}]), "records_differ")


@pytest.mark.parametrize("source", ["inputs", "source.csv", [{"id": 1, "v": "a"}]])
def test_the_source_may_stand_first(workspace, source):
    workspace.write("source.csv", "id,v\n1,a\n")
    contract = StepContract([RecordsMatch(source, "out.csv", "id")])
    gate = contract.begin(workspace, inputs=[{"id": 1, "v": "a"}])
    workspace.write_all({"out.csv": "id\n1\n", "source.csv": "id\n1\n"})
    assert_refused(gate.check(), "records_differ", mentions="v is missing")
    workspace.write("out.csv", "id,v\n1,a\n")
    assert_accepted(gate.check())


def test_the_answer_does_not_choose_which_fields_of_a_source_file_count(workspace):
    workspace.write("source.csv", "id,v\n1,a\n")
    gate = StepContract([RecordsMatch("source.csv", "$")]).begin(workspace)
    assert_refused(gate.check([{"id": 1}]), "records_differ")
    assert_accepted(gate.check([{"id": 1, "v": "a"}]))
