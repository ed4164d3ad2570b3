import subprocess
import sys

import pytest
from support import REPOSITORY

DONE = "Accepted: "
INVOICE = """\
<Invoice xmlns="urn:example">
  <DocumentCurrencyCode>EUR</DocumentCurrencyCode>
  <TaxTotal>
    <TaxAmount currencyID="EUR">2.50</TaxAmount>
    <TaxSubtotal><TaxAmount currencyID="EUR">2.50</TaxAmount></TaxSubtotal>
  </TaxTotal>
  <LegalMonetaryTotal>
    <LineExtensionAmount>10</LineExtensionAmount>
    <TaxExclusiveAmount>10</TaxExclusiveAmount>
    <TaxInclusiveAmount>12.50</TaxInclusiveAmount>
    <PayableAmount>{payable}</PayableAmount>
  </LegalMonetaryTotal>
  <InvoiceLine><LineExtensionAmount currencyID="EUR">10</LineExtensionAmount></InvoiceLine>
</Invoice>
"""


def run(script, *arguments):
    command = [sys.executable, REPOSITORY / script, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


@pytest.mark.parametrize(
    ("name", "told"),
    [
        ("invoice", ["not equal lines[*].amount + tax", "not equal inputs.payment", DONE]),
        ("sqlite_write", ["Found 31 of 58 records. Missing: P-032,", "P-058.", DONE]),
        ("http_service", ["late:", DONE, "lost:", "record_absent", "unreadable:", "read_failed"]),
        ("holdout", ["All checks pass.", "2 of 4 held-out tests did not pass.", DONE]),
    ],
)
def test_an_example_tells_its_story_in_order(name, told):
    result = run(f"examples/{name}.py")
    assert result.returncode == 0, result.stderr
    places = [result.stdout.index(text) for text in told]
    assert places == sorted(places)


@pytest.mark.parametrize(("payable", "status"), [("12.50", 0), ("12.51", 1)])
def test_the_invoice_benchmark_can_pass_and_fail(tmp_path, payable, status):
    (tmp_path / "a.xml").write_text(INVOICE.format(payable=payable))
    result = run("benchmarks/ubl_invoices.py", tmp_path)
    assert (result.returncode, result.stderr) == (status, "")


def test_the_records_benchmark_runs():
    assert "2000 rows" in run("benchmarks/records.py", "2000").stdout
