import dataclasses
import decimal
import json
from decimal import Decimal

import attrs
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from donegate import ContractError, Reconcile, StepContract
from donegate._data import parsing
from donegate.testing import assert_accepted, assert_refused

TOTAL = Reconcile("total", parts=["lines[*].amount", "tax"])


def claim(verifier, answer, inputs=None):
    return StepContract([verifier]).begin(inputs=inputs).claim_done(answer)


def invoice(*amounts, tax=0, total, **more):
    return {"lines": [{"amount": a} for a in amounts], "tax": tax, "total": total, **more}


GOOD = invoice(0.1, 0.2, tax=0.06, total=0.36)


@attrs.define
class Line:
    amount: float


@dataclasses.dataclass
class Invoice:
    lines: list
    tax: float
    total: float


class Model(pydantic.BaseModel):
    lines: list[dict]
    tax: Decimal
    total: Decimal


@pytest.mark.parametrize(
    "shape",
    [
        dict,
        json.dumps,
        lambda data: json.dumps(data).encode("utf-16"),
        lambda data: f"Here it is:\n```json\n{json.dumps(data, indent=1)}\n```\nDone [really].",
        lambda data: f"```{json.dumps(data)}```",
        lambda data: f"The invoice is {json.dumps(data)}.",
        lambda data: Invoice([Line(**row) for row in data["lines"]], data["tax"], data["total"]),
        lambda data: Model(**data),
    ],
)
def test_every_form_of_answer_is_read(shape):
    assert_accepted(claim(TOTAL, shape(GOOD)))
    assert_refused(claim(TOTAL, shape(GOOD | {"total": 0.37})), "totals_differ")


def test_the_owner_can_reveal_both_sides_the_difference_and_the_rows():
    verdict = claim(changed(TOTAL, reveal=True), invoice("10.00", 20.5, tax=1, total="31.51"))
    refusal = assert_refused(verdict, "totals_differ", kind="fixable")
    assert refusal.message.splitlines() == [
        "total is 31.51, but its parts come to 31.50: a difference of 0.01.",
        "+ lines[0].amount: 10.00",
        "+ lines[1].amount: 20.50",
        "+ tax: 1",
    ]
    assert [refusal.details[k] for k in ("total", "sum", "difference")] == [
        "31.51",
        "31.50",
        "0.01",
    ]
    assert "source" in refusal.hint
    assert not any(word in refusal.hint for word in ("match", "adjust", "equal", "change"))


def test_many_rows_leave_the_refusal_short_and_the_tax_in_it():
    verdict = claim(changed(TOTAL, reveal=True), invoice(*[1] * 5000, tax=7, total=1))
    refusal = assert_refused(verdict, mentions="tax: 7")
    assert len(refusal.message) < 600


def test_minus_and_tolerance():
    rule = Reconcile("due", parts=["total"], minus=["paid[*]"], tolerance=0.01)
    assert_accepted(claim(rule, {"due": 69.99, "total": 100, "paid": [10, 20]}))
    assert_accepted(claim(rule, {"due": 100, "total": 100, "paid": []}))
    assert_refused(claim(rule, {"due": 69.98, "total": 100, "paid": [10, 20]}), "totals_differ")


def test_arithmetic_is_exact_whatever_the_hosts_context():
    big = "1" + "0" * 35
    with decimal.localcontext(prec=3):
        assert_accepted(claim(TOTAL, invoice(big, "0.01", total=big + ".01")))
        assert_refused(claim(TOTAL, invoice(big, "0.01", total=big)), "totals_differ")
    text = '{"lines": [{"amount": 1234567890123456789.01}], "tax": 0, "total": %s}'
    assert_refused(claim(TOTAL, text % "1234567890123456789.02"), "totals_differ")


@pytest.mark.parametrize(
    ("answer", "code", "mentions"),
    [
        (invoice(None, total=0), "amount_missing", "lines[0].amount is null"),
        (invoice(" ", total=0), "amount_missing", "is blank"),
        ({"lines": [{"amount": 1}, {}], "tax": 0, "total": 1}, "amount_missing", "lines[1].amount"),
        ({"lines": [{"amount": 1}], "total": 1}, "amount_missing", "tax is missing"),
        ({"lines": "none", "tax": 0, "total": 0}, "amount_missing", "not a list"),
        (invoice(tax=5, total=5), "no_rows", "lines[*].amount"),
        (invoice(True, total=1), "amount_invalid", "true"),
        (invoice("5%", total=5), "amount_invalid", "a rate"),
        (invoice(float("inf"), total=float("inf")), "amount_invalid", "inf"),
        (json.dumps(invoice(float("nan"), total=0)), "amount_invalid", "nan"),
        (invoice("$1", "2 €", total=3), "currency_mixed", "lines[1].amount is in EUR"),
        (invoice("USD 1", total=1, currency="EUR"), "currency_mixed", "total is in EUR"),
        (invoice("1.234", total="1.234"), "amount_ambiguous", "decimal="),
        (invoice("1.234", 0.5, total=1.734, version="2.1"), "amount_ambiguous", "1.234 or 1234"),
        (invoice("1.234", "1,50", "2.50", total=1238), "amount_ambiguous", "decimal="),
        (None, "data_unreadable", "no answer"),
        ("All done!", "data_unreadable", "not JSON"),
        ('{"total": 1, "total": 2}', "data_unreadable", "twice"),
        ('```\n{"a": 1}\n```\n```\n{"a": 2}\n```', "data_unreadable", "2 different"),
        (json.dumps(GOOD)[:-9], "data_unreadable", "not JSON"),
        ('{"total": 1e999999999999, "tax": 0}', "amount_invalid", "limit of 40 digits"),
        ('{"total": 1e' + "9" * 50 + "}", "data_too_large", "digits"),
        ('{"total": ' + "9" * 10**5 + "}", "data_too_large", "digits"),
        ("[" * 10**6, "data_too_large", "100 levels"),
        ("[" * 101 + "]" * 101, "data_too_large", "100 levels"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_these_never_reconcile(answer, code, mentions):
    assert_refused(claim(TOTAL, answer), code, kind="fixable", mentions=mentions)


def test_cyclic_and_oversized_answers_are_refused(monkeypatch):
    cycle = dict(GOOD)
    cycle["a"] = cycle["b"] = cycle
    assert_refused(claim(TOTAL, cycle), "data_too_large")
    monkeypatch.setattr(parsing, "LARGEST", 1 << 20)
    assert_refused(claim(TOTAL, json.dumps(GOOD) + " " * 2**20), "data_too_large", mentions="1 MiB")


def test_the_document_or_the_owner_settles_an_ambiguous_amount():
    assert_accepted(claim(TOTAL, invoice("1.234", "0,5", total=1234.5)))
    assert_accepted(claim(TOTAL, invoice("1.234", total=1234, shipping="4,90 €")))
    assert_accepted(claim(TOTAL, invoice("1.234", "$1", total="2.2340 USD")))
    rule = Reconcile("total", parts=["lines[*].amount"], decimal=",")
    assert_accepted(claim(rule, invoice("1.234", total=1234)))
    assert_refused(claim(rule, invoice("1.234", total=1.234)), "totals_differ")


def test_an_optional_part_may_be_absent_but_not_malformed():
    rule = Reconcile("total", parts=["net", "fees[*].amount?"], minus=["discount?"])
    assert_accepted(claim(rule, {"total": 5, "net": 5, "discount": None}))
    assert_accepted(claim(rule, {"total": 5, "net": 5, "fees": [{"amount": 1}], "discount": 1}))
    assert_refused(claim(rule, {"total": 5, "net": 5, "fees": 3}), "amount_missing")


@pytest.mark.parametrize("rate", ["25%", "lines[*].rate%", "lines[*].rate / 100", "vat"])
@pytest.mark.parametrize(("on", "right", "wrong"), [("line", 75, 74.99), ("sum", 74.99, 75)])
def test_tax_is_right_under_its_own_rounding(rate, on, right, wrong):
    rule = Reconcile("tax", parts=[f"lines[*].amount * {rate}"], round_to="0.01", round_on=on)
    document = {"lines": [{"amount": 99.99, "rate": 25}] * 3, "vat": "25 %"}
    assert_accepted(claim(rule, document | {"tax": right}))
    assert_refused(claim(rule, document | {"tax": wrong}), "totals_differ", mentions="rounded")


def test_a_row_rule_holds_for_each_row_so_errors_do_not_cancel():
    rule = Reconcile("amount", parts=["quantity * price"], each="lines[*]", round_to=0.01)

    def rows(*amounts):
        return {"lines": [{"quantity": 3, "price": "0.335", "amount": a} for a in amounts]}

    assert_accepted(claim(rule, rows(1.01, 1.01)))
    refusal = assert_refused(claim(rule, rows(1.01, 1.00, 1.02)), mentions="2 of 3 rows")
    assert [row["path"] for row in refusal.details["rows"]] == [
        "lines[1].amount",
        "lines[2].amount",
    ]
    assert_refused(claim(rule, rows()), "no_rows")
    assert_accepted(claim(changed(rule, rounding="half_even"), rows(1.00)))


def changed(rule, **changes):
    return Reconcile(**attrs.asdict(rule, recurse=False) | changes)


def test_cash_rounding_and_division_by_zero():
    rule = Reconcile("due", parts=["price / units"], round_to="0.05")
    assert_accepted(claim(rule, {"due": 3.35, "price": 10, "units": 3}))
    assert_refused(claim(rule, {"due": 0, "price": 10, "units": 0}), mentions="divides by zero")


def test_a_side_from_the_inputs_holds_the_answer_to_its_source():
    rule = Reconcile("inputs.total", parts=["lines[*].amount"])
    assert_accepted(claim(rule, invoice(1, 2, total=3), {"total": "3,00 €"}))
    spoofed = invoice(1, total=1, inputs={"total": 1})
    assert_refused(claim(rule, spoofed, '{"total": 3}'), "totals_differ", mentions="inputs.total")
    assert_refused(claim(rule, spoofed | {"currency": "USD"}, {"total": "1 €"}), "currency_mixed")
    assert_refused(claim(rule, spoofed, {"total": None}), "amount_missing", kind="unverified")
    assert_refused(claim(rule, spoofed), kind="unverified", mentions="no inputs")


BROKEN = invoice(10, 20, tax=3, total=34)


@pytest.mark.parametrize(
    ("rule", "inputs"),
    [
        (TOTAL, BROKEN),
        (changed(TOTAL, source="inputs.scan"), {"scan": json.dumps(BROKEN)}),
        (Reconcile("inputs.total", parts=["inputs.lines[*].amount", "inputs.tax"]), BROKEN),
    ],
)
def test_a_source_that_does_not_add_up_goes_to_a_person(rule, inputs):
    gate = StepContract([rule]).begin(inputs=inputs)
    verdict = gate.claim_done(invoice(20, "10.00", tax=3, total=34))
    assert_refused(verdict, "source_inconsistent", kind="needs_review", mentions="source itself")
    assert gate.outcome == "needs_review"
    assert_accepted(gate.approve(by="accounts"))


def test_figures_bent_to_add_up_are_not_those_of_the_source():
    rule = changed(TOTAL, source="inputs")
    verdict = claim(rule, invoice(10, 21, tax=3, total=34), BROKEN)
    assert_refused(verdict, "differs_from_source", kind="fixable", mentions="lines[1].amount is 21")
    assert_accepted(claim(rule, GOOD, GOOD))
    verdict = claim(rule, GOOD | {"currency": "USD"}, GOOD | {"currency": "EUR"})
    assert_refused(verdict, "currency_mixed")


def test_a_misreading_of_a_sound_source_is_the_agents_to_fix():
    assert_refused(claim(TOTAL, BROKEN, invoice(10, 21, tax=3, total=34)), kind="fixable")


def test_the_agent_can_report_that_the_source_does_not_add_up():
    rule = changed(TOTAL, discrepancy="problem")
    assert_refused(claim(rule, BROKEN | {"problem": ""}), "totals_differ", mentions="'problem'")
    verdict = claim(rule, BROKEN | {"problem": "The scan says 34."})
    assert_refused(verdict, kind="needs_review", mentions="The scan says 34.")


@pytest.mark.parametrize(
    "filler",
    [
        *["none", "N/A", "n. a.", "-", "No issues found.", "None (N/A)", "no comment"],
        *["There were no discrepancies. All totals match.", False, [], ["null"], float("nan")],
    ],
)
def test_a_filler_reports_nothing(filler):
    rule = changed(TOTAL, discrepancy="problem")
    assert_refused(claim(rule, BROKEN | {"problem": filler}), "totals_differ")
    assert_accepted(claim(rule, GOOD | {"problem": filler}))


@pytest.mark.parametrize(
    "note",
    [
        "None of the lines is legible.",
        "No VAT is shown",
        "No match",
        "OK, but line 2 is a guess",
        True,
    ],
)
def test_a_real_note_goes_to_review_though_the_sum_is_right(note):
    verdict = claim(changed(TOTAL, discrepancy="problem"), GOOD | {"problem": note})
    assert_refused(verdict, "source_inconsistent", kind="needs_review")


@pytest.mark.parametrize("credit", ["30.00 CR", "(30.00)", "(€30)", "30,00- €"])
@pytest.mark.parametrize(
    "rule", [Reconcile("due", ["net"], ["credit"]), Reconcile("due", ["net", "credit"])]
)
def test_a_credit_is_taken_off_once(rule, credit):
    assert_accepted(claim(rule, {"net": 100, "credit": credit, "due": 70}))
    assert_refused(claim(rule, {"net": 100, "credit": credit, "due": 130}), "totals_differ")


@given(st.lists(st.integers(-(10**12), 10**12), min_size=1), st.randoms(), st.integers(-1, 1))
def test_row_order_never_matters(cents, random, error):
    amounts = [float(Decimal(n) / 100) for n in cents]
    total = str(Decimal(sum(cents) + error) / 100)
    for _ in range(2):
        assert claim(TOTAL, invoice(*amounts, total=total)).accepted == (error == 0)
        random.shuffle(amounts)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"parts": []}, "parts is empty"),
        ({"parts": ["total"]}, "twice"),
        ({"parts": ["a?"]}, "optional"),
        ({"parts": ["a[x]"]}, "not a path"),
        ({"parts": ["a[*].x * b[*].y"]}, "same rows"),
        ({"tolerance": -1}, "tolerance"),
        ({"tolerance": float("inf")}, "tolerance"),
        ({"decimal": ";"}, "decimal"),
        ({"round_on": "line"}, "round_to"),
        ({"round_to": 1, "rounding": "nearest"}, "half_even"),
        ({"source": "scan"}, "in the answer"),
        ({"file": "../x.json"}, "inside the workspace"),
        ({"total": "r[*].amount", "parts": ["r[*].n * r[*].price"]}, "each="),
    ],
)
def test_a_malformed_rule_is_an_error_at_once(arguments, said):
    with pytest.raises(ContractError, match=said):
        Reconcile(**{"total": "total", "parts": ["a"]} | arguments)


def test_a_run_resumes_only_with_the_same_rule(tmp_path):
    rule = changed(TOTAL, tolerance=0.01, source="inputs")
    StepContract([rule]).begin(inputs=GOOD, journal=tmp_path / "run.jsonl")
    assert_accepted(StepContract([rule]).resume(tmp_path / "run.jsonl").claim_done(GOOD))
    with pytest.raises(ContractError, match="tolerance"):
        StepContract([changed(rule, tolerance=1)]).resume(tmp_path / "run.jsonl")


def rows(*amounts):
    return {"lines": [{"amount": amount, "price": amount} for amount in amounts]}


@pytest.mark.parametrize(
    ("copied", "is_right"),
    [
        (rows("2 USD", "2 €"), True),
        (rows(2, "$2"), True),
        (rows("2 €", "2 €"), False),
        (rows("2 €", "2 CHF"), False),
    ],
)
def test_each_row_keeps_the_currency_of_its_source(copied, is_right):
    rule = Reconcile("amount", parts=["price"], each="lines[*]", source="inputs")
    verdict = claim(rule, copied, rows("2 EUR", "2 USD"))
    assert verdict.codes == (() if is_right else ("currency_mixed",))


@pytest.mark.parametrize("name", ["currency", "Currency", "currency_code", "currencyCode"])
@pytest.mark.parametrize("said", ["EUR", "Euro", "EUR (€)"])
def test_the_nearest_currency_field_counts(name, said):
    rule = Reconcile("bill.sums.due", parts=["bill.lines[*].amount"])
    for amount, codes in (("€10.00", ()), ("$10.00", ("currency_mixed",))):
        bill = {name: said, "sums": {"due": 10}, "lines": [{"amount": amount}]}
        assert claim(rule, {"bill": bill}).codes == codes


@pytest.mark.parametrize("name", ["version", "due_date", "invoiceNo", "Order no."])
def test_a_label_with_two_decimals_settles_nothing(name):
    answer = invoice("1.234", total="1.234")
    assert_refused(claim(TOTAL, answer | {name: "12.10"}), "amount_ambiguous")
    assert_accepted(claim(TOTAL, answer | {"paid": "12.10"}))


@pytest.mark.parametrize(
    "frame",
    [
        "Here:\n```json\nJSON\n```",
        '<think>Is it {"total": 2}?</think>\nJSON',
        'JSON\nA note on "total": it includes the tax.',
    ],
)
def test_fences_in_strings_and_drafts_in_reasoning(frame):
    answer = json.dumps(GOOD | {"note": "a ``` b"})
    assert_accepted(claim(TOTAL, frame.replace("JSON", answer)))
