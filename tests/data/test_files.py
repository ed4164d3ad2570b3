import csv
import io
import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from donegate import ContractError, NotDone, Reconcile, StepContract, Validates
from donegate._data.faults import LARGEST, Fault
from donegate._data.parsing import from_file
from donegate.testing import assert_accepted, assert_refused

CLEAN = "item,amount\nCafé,1234.50\nTea,-30.00\n"
GERMAN = "item;amount\nCafé;1.234,50 €\nTea;-30,00 €\n"


def claim(workspace, content, total="1204.50", name="lines.csv"):
    gate = StepContract([Reconcile("total", parts=[f"{name}:amount"])]).begin(workspace)
    workspace.write(name, content)
    return gate.claim_done({"total": total})


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        GERMAN,
        GERMAN.encode("cp1252"),
        ("\ufeff" + GERMAN).encode("utf-16-be"),
        GERMAN.encode("utf-8-sig"),
        GERMAN.replace(";", "\t").replace("\n", "\r\n").encode("utf-16"),
        ("\ufeff" + CLEAN).encode("utf-16-le"),
        CLEAN.replace("\n", "\r") + "\x1a",
        CLEAN.replace(",", "|"),
        "sep=;\n" + GERMAN,
        "Expenses, March; draft\nAmount\n;\n\n" + GERMAN.replace("Tea", ";\n\nTea") + ";\n",
        ' Item , AMOUNT ,,\n"Café,\n""large""", "1,234.50" ,,\nTea,(30.00),,',
        ",item,amount\n0,Café,1234.5\n1,Tea,-30\n",
        CLEAN + "Total,1204.50\n",
        GERMAN.replace("Tea", "Zwischensumme;1.234,50\nTea") + "Summe:;1.204,50 €\n",
        CLEAN.replace("Café", ",(EUR)\nCafé"),
        "item,n,amount\n,-,$\nCafé,1,1234.50\nTea,1,-30\n",
        f"```csv\n{CLEAN}```\n",
        "Costs\n\n| item | amount |\n|---|--:|\n| Café | 1234.50 |\n| Tea | -30 |\n\nThat is all.",
        "amount\n1234,50\n-30,00\n",
        "item, long, name;amount\nCafé;1234,50\nTea;-30\n",
    ],
)
def test_csv_as_spreadsheets_save_it_reads_like_the_clean_one(workspace, content):
    assert_accepted(claim(workspace, content))
    assert_refused(claim(workspace, content, "1204.51"), "totals_differ")


@pytest.mark.parametrize(
    ("content", "code", "mentions"),
    [
        ("item;amount\nA;1.204\n", "amount_ambiguous", "lines.csv line 2 amount is '1.204'"),
        ("item,amount\nA,1204,50\n", "data_unreadable", "line 2: it has more cells"),
        ("amount,Amount\n1204.50,2\n", "data_unreadable", "two columns"),
        ('amount,item\n1204.50,"A\n5,B\n', "data_unreadable", "never closed"),
        ("item;price\nA;1\n", "amount_missing", "the columns are item, price"),
        ("item,amount\nA,1204.50\nB\n", "amount_missing", "line 3 amount is blank"),
        ("item,amount\nShell,1200\nTotal,4.50\n", "data_unreadable", "line 3: it is labelled"),
        ("item,amount\n", "no_rows", "lines.csv:amount"),
        ("", "no_rows", "lines.csv:amount"),
        (b"PK\x03\x04\x14\x00", "data_unreadable", "Excel"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "data_unreadable", "Excel"),
        (b"\x89PNG\r\n\x1a\n\0\0", "data_unreadable", "binary"),
    ],
)
def test_a_doubtful_file_gets_a_message_that_names_the_cause(workspace, content, code, mentions):
    assert_refused(claim(workspace, content), code, mentions=mentions)


def test_a_small_file_cannot_stand_for_a_huge_table(workspace):
    header = ",".join(["amount", *map(str, range(10_000))])
    assert_refused(claim(workspace, header + "\n1" * 10_000), "data_too_large", mentions="cells")


def test_a_total_row_is_reached_by_index(workspace):
    workspace.write("a.csv", CLEAN + "Total,1204.50\n")
    rule = Reconcile("[-1].amount", parts=["[:-1].amount"], file="a.csv")
    assert_accepted(StepContract([rule]).begin(workspace).claim_done())


@pytest.mark.parametrize(
    ("name", "content", "path"),
    [
        ("a.csv", "item,city,amount\nShell,Linz,2\nTotal,Graz,2\n", "amount"),
        ("a.csv", "item,amount\nShell,2\nTotal,2\n", "[0:].amount"),
        *(("a.csv", f"item,amount\na,1\nb,3\n{s},4", "amount") for s in ("", "Total (2 items)")),
        ("a.csv", "item,amount\na,1\nb,2\n,1", "amount"),
        ("a.json", '```json\n// mine\n[{"a": 4, "b": "//,]",}, /* last */]\n```', "[*].a"),
        ("a.json", '{"lines": {"a": 4}}', "lines[*].a"),
        ("a.toml", "[[lines]]\r\na =\u00a03.9\r\n[[lines]]\r\na = 0.1\r\n", "lines[*].a"),
    ],
)
def test_other_forms_of_a_list(workspace, name, content, path):
    workspace.write(name, content)
    gate = StepContract([Reconcile("total", parts=[f"{name}:{path}"])]).begin(workspace)
    assert_accepted(gate.check({"total": 4}))


@pytest.mark.parametrize("content", ['[{"a": 1},]', '{"a": 1}'])
def test_a_check_of_the_form_forgives_nothing(workspace, content):
    workspace.write("a.json", content)
    rule = Validates({"required": ["a"]}, at="[*]", file="a.json")
    assert_refused(StepContract([rule]).begin(workspace).check())


def test_a_row_rule_on_a_table(workspace):
    workspace.write("a.csv", "Qty;Unit Price;Amount\n2;1,50;3,00\n3;1,50;4,00\n")
    rule = Reconcile("amount", parts=["qty * unit_price"], each="[*]", file="a.csv")
    verdict = StepContract([rule]).begin(workspace).claim_done()
    assert_refused(
        verdict, "totals_differ", mentions="a.csv line 3 amount does not equal qty * unit_price"
    )


def test_an_input_may_be_the_path_of_a_file(tmp_path):
    (tmp_path / "bank.csv").write_text(GERMAN)
    contract = StepContract([Reconcile("total", parts=["inputs.bank.amount"])])
    gate = contract.begin(inputs={"bank": tmp_path / "bank.csv"})
    assert_refused(gate.check({"total": 1}), "totals_differ")
    assert_accepted(gate.claim_done({"total": 1204.5}))


def test_a_json_file_in_an_ignored_folder_still_counts(workspace):
    workspace.write_all({".gitignore": "out/\n", "out/.keep": ""})
    contract = StepContract([Reconcile("total", parts=["a", "b"], file="out/sum.json")])
    gate = contract.begin(workspace)
    assert_refused(gate.check(), "file_missing")
    workspace.write("out/sum.json", json.dumps({"total": 3, "a": 1, "b": 2}).encode("utf-8-sig"))
    assert_accepted(gate.claim_done())
    workspace.write("out/sum.json", "{}")
    with pytest.raises(NotDone, match="changed_since_accepted"):
        gate.ensure_done()
    with pytest.raises(ContractError, match="workspace"):
        contract.begin()


def test_files_that_must_not_be_read(workspace, tmp_path_factory):
    gate = StepContract([Reconcile("total", parts=["a.csv:amount"])]).begin(workspace)
    outside = tmp_path_factory.mktemp("outside") / "a.csv"
    outside.write_text(CLEAN)
    (workspace / "a.csv").symlink_to(outside)
    assert_refused(gate.check({"total": 1204.5}), "file_missing", mentions="leads out")
    workspace.delete("a.csv")
    os.mkfifo(workspace / "a.csv")
    assert_refused(gate.check({"total": 1}), "data_unreadable")
    workspace.delete("a.csv")
    workspace.write("a.csv", "")
    os.truncate(workspace / "a.csv", LARGEST + 1)
    assert_refused(gate.check({"total": 1}), "data_too_large", mentions="128 MiB")


@given(
    rows=st.lists(st.tuples(*[st.text('ab é,;|\t"\n1', max_size=6).map(str.strip)] * 2)),
    delimiter=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.sampled_from([[], [["Report"], []], [["From", "March"], ["", ""]]]),
)
def test_writing_then_reading_a_table_returns_it(rows, delimiter, encoding, quoting, title):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows(
        [*title, ["ID", "Note"], *rows]
    )
    table = from_file(text.getvalue().encode(encoding), "a.csv", ["id", "note"])
    assert [tuple(row.values()) for row in table] == [row for row in rows if any(row)]


@given(st.binary() | st.text('a1,;"\n\r sep=\0').map(str.encode))
def test_any_bytes_are_a_table_or_a_fault(data):
    try:
        result = all(row.line > 1 for row in from_file(data, "a.csv", ["a"]))
    except Fault as fault:
        result = fault.code == "data_unreadable"
    assert result


def test_a_missing_column_is_told_with_the_real_headings(workspace):
    verdict = claim(workspace, "Item;Net\na;1000,50\nb;2\n")
    assert_refused(verdict, "amount_missing", mentions="the columns are Item, Net")
