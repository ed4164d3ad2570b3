"""Check real invoices against their text in three locales, with and without planted errors.

    python benchmarks/grounded.py eInvoicing-EN16931/ubl/examples
    python benchmarks/grounded.py --speed

The folder is from a checkout of ConnectingEurope/eInvoicing-EN16931. The exit status is 1 if a true
field is refused. Quantities are counted apart: most have one digit, and so do the lines' numbers.
"""

import argparse
import random
import re
import statistics
import sys
import textwrap
import time
from collections import Counter
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path
from xml.etree import ElementTree

from babel.dates import format_date
from babel.numbers import format_currency, format_decimal

from donegate import Grounded, StepContract

CONTRACT = StepContract([Grounded("$")])
LOCALES = ("en_US", "de_DE", "fr_FR")
HEAD = {
    "number": "ID",
    "issued": "IssueDate",
    "due": "DueDate",
    "note": "Note",
    "seller": "AccountingSupplierParty//RegistrationName",
    "vat_id": "AccountingSupplierParty//CompanyID",
    "buyer": "AccountingCustomerParty//RegistrationName",
    "account": "PaymentMeans/PayeeFinancialAccount/ID",
    "net": "LegalMonetaryTotal/TaxExclusiveAmount",
    "tax": "TaxTotal/TaxAmount",
    "gross": "LegalMonetaryTotal/TaxInclusiveAmount",
    "payable": "LegalMonetaryTotal/PayableAmount",
}
LINE = {
    "item": "Item/Name",
    "quantity": "*[@unitCode]",
    "price": "Price/PriceAmount",
    "amount": "LineExtensionAmount",
}
MONEY = {"net", "tax", "gross", "payable", "price", "amount"}


def read(element, paths):
    record = {}
    for name, path in paths.items():
        if text := " ".join(element.findtext(re.sub(r"\b(?=[A-Z])", "{*}", path), "").split()):
            record[name] = Decimal(text) if name in MONEY or name == "quantity" else text
    return record


def spelled(name, value, currency, locale):
    if name in MONEY:
        return format_currency(value, currency, locale=locale, decimal_quantization=False)
    if name == "quantity":
        return format_decimal(value, locale=locale, decimal_quantization=False)
    if name in ("issued", "due"):
        return format_date(date.fromisoformat(value), locale=locale)
    if name == "account":
        return " ".join(textwrap.wrap(value.replace(" ", ""), 4))
    return textwrap.fill(value, 40, break_long_words=False) if name == "note" else value


def rendered(head, lines, currency, locale):
    rows = [f"{name}: {spelled(name, value, currency, locale)}" for name, value in head.items()]
    for n, line in enumerate(lines, 1):
        cells = (spelled(name, value, currency, locale) for name, value in line.items())
        rows.append("  ".join([str(n), *cells]))
    return "\n".join(rows)


def planted(head, lines, draw):
    """Each wrong value, with the kind of its error."""
    for record in (head, *lines):
        for name, value in record.items():
            text, where = str(value), " in a quantity" * (name == "quantity")
            places = (
                [] if name in ("note", "item") else [d.start() for d in re.finditer(r"\d", text)]
            )
            if places:
                n = draw.choice(places)
                digit = draw.choice([d for d in "0123456789" if d != text[n]])
                yield f"a changed digit{where}", type(value)(text[:n] + digit + text[n + 1 :])
            if pairs := [n for n in places if n + 1 in places and text[n] != text[n + 1]]:
                n = draw.choice(pairs)
                yield (
                    f"swapped digits{where}",
                    type(value)(text[:n] + text[n + 1] + text[n] + text[n + 2 :]),
                )
    for line in lines:
        price, quantity = Decimal(draw.randrange(100, 50_000)) / 100, draw.randint(1, 5)
        # Under a name that the invoice has, so that only the figures can give it away.
        yield (
            "an invented line",
            line | {"price": price, "quantity": quantity, "amount": price * quantity},
        )
        # A line is misread by some cents, and an entry makes up for it. The entry alone is judged.
        yield "a balancing entry", {"amount": Decimal(draw.randrange(1, 1000)) / 100}


def accuracy(paths):
    tried, refused, draw = Counter(), Counter(), random.Random(0)
    for path in paths:
        root = ElementTree.parse(path).getroot()
        head = read(root, HEAD)
        lines = [read(line, LINE) for line in root if line.tag.endswith("Line")]
        for locale in LOCALES:
            text = rendered(head, lines, root.findtext("{*}DocumentCurrencyCode"), locale)
            gate = CONTRACT.begin(inputs={"document": text})
            tried["true fields"] += len(head) + sum(map(len, lines))
            for refusal in gate.check({**head, "lines": lines}).refusals:
                refused["true fields"] += refusal.details["count"]
                print(f"{path.name}, {locale}: {refusal.message}")
            for kind, value in planted(head, lines, draw):
                tried[kind] += 1
                refused[kind] += not gate.check({"value": value})
    for kind, total in tried.items():
        print(f"{kind}: {refused[kind]} of {total} refused")
    errors, caught = (counts.total() - counts["true fields"] for counts in (tried, refused))
    print(f"all errors: {caught} of {errors} refused, {caught / errors:.1%}")
    return bool(refused["true fields"])


def speed():
    """A ledger of 10 MB, and 1,000 values from all over it, of which one in ten is wrong."""
    draw = random.Random(0)
    words = ["".join(draw.choices("etaoinshrdlu", k=draw.randint(3, 9))) for _ in range(5000)]
    for name, length in (("a ledger", 4), ("mostly prose", 60)):
        rows, values, size = [], [], 0
        while size < 10_000_000:
            cents, day = draw.randrange(10**7), date(2020, 1, 1) + timedelta(draw.randrange(2000))
            code, said = f"R-{len(rows)}", " ".join(draw.choices(words, k=length))
            amount = f"{cents // 100:_},{cents % 100:02} €".replace("_", ".")
            rows.append(f"{day:%d.%m.%Y}  {code}  {said}  {amount}")
            values.append((Decimal(cents) / 100, day.isoformat(), code, " ".join(said.split()[:6])))
            size += len(rows[-1]) + 1
        answer = [row[n % 4] for n, row in enumerate(draw.sample(values, 900))]
        answer += [f"Q-{n}" if n % 2 else 200_000 + n for n in range(100)]
        text = "\n".join(rows)
        gate, times = CONTRACT.begin(inputs={"document": text}), []
        for _ in range(5):
            start = time.process_time()
            re.findall(r"\d[\d.,]*", text)
            middle = time.process_time()
            assert gate.check(answer).refusals[0].details["count"] == 100
            times.append((middle - start, time.process_time() - middle))
        ratio = statistics.median(check / scan for scan, check in times)
        print(f"{name}: {ratio:.1f}x a scan for numbers, which took {min(times)[0]:.2f} s of CPU")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, nargs="?", help="a folder of UBL invoices")
    parser.add_argument("--speed", action="store_true", help="time a source of 10 MB instead")
    flags = parser.parse_args()
    if flags.speed:
        return speed()
    paths = sorted(flags.folder.glob("*.[xX][mM][lL]")) if flags.folder else []
    return accuracy(paths) if paths else parser.error("give a folder that holds XML files")


if __name__ == "__main__":
    sys.exit(main())
