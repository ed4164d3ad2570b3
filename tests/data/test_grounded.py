from datetime import date, timedelta
from decimal import Decimal
from itertools import product

import pytest
from babel.dates import format_date
from babel.numbers import format_currency
from hypothesis import given
from hypothesis import strategies as st

from donegate import ContractError, Grounded, RecordsMatch, StepContract
from donegate._data import dates, pages
from donegate.testing import assert_accepted, assert_refused

LOCALES = st.sampled_from(["en_US", "en_GB", "de_DE", "de_CH", "fr_FR", "nl_NL", "sv_SE", "es_ES"])
RANGES = [
    *["$4.2-5 million", "$4.2\u2013$5M", "$4.2 - 5m", "$4.2 to $5 million", "USD 4.2-5 mn"],
    *["between $4.2 and $5 million", "4,2 bis 5 Mio. USD", "$4.2 or 5\nmillion"],
    *["$4.2 to about\n  $5\u00a0M", "$4.2 vs $5 million", "$4.2 ± 5 million", "$4.2 +/- 5M"],
]


def check(value, source, *paths, **options):
    gate = StepContract([Grounded(*paths or ["v"], **options)]).begin(inputs={"document": source})
    return gate.check({"v": value})


@pytest.mark.parametrize(
    ("value", "source"),
    [
        (1540.42, "Summe: 1.540,42 €."),
        ("1540.42", "Total:EUR1,540.42"),
        ("1.540,42 €", "Total 1 540,42 EUR"),
        (1540.42, "2 1\u202f540,42"),
        (1234567, "Rs. 12,34,567.00"),
        (1200, "Fr. 1'200.-"),
        (0.5, "at $.50 each"),
        (617.25, "Desk 2 617.25 1,234.50"),
        (617.25, "Tisch 2 617,25 1.234,50"),
        (1234, "1.234 Stück zu 0,50 €"),
        ("1.234", "1.234 kg"),
        (19, "VAT (19%)"),
        (9, "9 Desks 1999"),
        (30, "Desk - 30.00"),
        (30, "Desk.....30.00"),
        *((-30, text) for text in ["\u221230,00 €", "-$30", "(30.00)", "30.00 CR", "30.00-"]),
        ("2026-03-25", "Wien, am 25. März 2026"),
        ("2026-03-25", "due March 25th,\n2026."),
        ("2026-03-25", "2026-03-25T10:00:00Z"),
        ("2026-03-25", "01.03.2026 - 25.03.2026"),
        ("2026-03-25", "01.03.2026-25.03.2026"),
        ("2026-04-03", "03/04/2026 to 25/04/2026"),
        ("03/04/2026", "on 03/04/2026"),
        ("2026-03-25T14:30", "25 Mar 2026 at 2:30 pm"),
        ("14:00", "at 2 PM"),
        ("R-104", "No.R\u2013104, of"),
        ("DE89370400440532013000", "IBAN DE89 3704 0044 0532 0130 00"),
        ("12345678", "Account 1234 5678"),
        ("BE0123456789", "BE 0123.456.789"),
        ("007", "Agent 007"),
        ("The buyer's final payment", "the buyer\u2019s \ufb01nal pay-\r\n   ment is"),
        ("Müller & Söhne", "MU\u0308LLER & SÖH\u00adNE"),
        ("東京都", "住所は東京都港区"),
        ("€", "5 €"),
        ("EUR", "5 €"),
        (1540, "1.540,- €"),
        ("19%", "VAT 19 % €5"),
        *(("2026-03-25", day) for day in ["25 Mar 26", "25MAR26", "2026-Mar-25", "2026. 03. 25."]),
        *(("2026-03-25", f"{n} March 25, 2026") for n in ("9", "2025", "9 Desks")),
        ("2026-03-25T13:30Z", "25 Mar 2026 14:30 GMT+1"),
        ({"a": [1, None, True], "b": "two"}, "1 or two"),
        ([2, 1540.42], '{"rows":[[2,1540.42]]}'),
        ([10, 200, -3], 'It gave {"a":[10,200,-3]} back'),
        ([10, 200], "[10,200]"),
        ([1234.5, 1.234], '{"text":"1,234.50","rate":1.234}'),
        ([7, 19.99, 5], "id,price,n\n7,19.99,5"),
        (["70442318", "2026-03-25"], "Beleg/Datum 70442318/25.03.2026"),
        (["R-104", "2026-03-25"], "R-104/25.03.2026"),
        (["2026-03-01", "2026-03-25"], "01.03.2026/25.03.2026"),
        ([120, 80], "120/80 mmHg"),
        *((4200000, text) for text in ["$4.2 million", "4,2 Mio. €", "$4.2m", "4.2M users"]),
        *((0.15, text) for text in ["$0.15 / 1M tokens", "$0.15/10k requests"]),
        ("$4.2 million", "It made $4.2 million."),
        *(("$4.2 million", text) for text in ["$4.2M", "$4,200,000"]),
        ("$4.2M", "$4.2 million"),
        ("$4.20", "$4.20\nM. Smith"),
        (4, "4m of cable"),
        ("$412", "412 dollars"),
        (1234.56, "[1,234.56]"),
        ("Invoice No A-17", "Invoice No. A-17"),
        ("12%", "12 per cent"),
        ("Dr Smith of Acme Inc USA", "Dr. Smith of Acme Inc. USA"),
        ("It works. It is safe", "It works!\nIt is safe."),
        ("Acme GmbH, Berlin", "Acme GmbH; Berlin"),
        *((["5%", "7%"], text) for text in ["5-7%", "5\u20137 %", "5%-7%", "5 to 7 per cent"]),
        *((["4.25%", "4.5%"], text) for text in ["4.25-4.50%", "between 4,25 and 4,5 percent"]),
        *(([5, 7], text) for text in ["5-7 days", "Ages 5-7.", "5-7kg", "$5-$7", "5€-7€"]),
        *((["$5", "$7"], text) for text in ["$5-7 per unit", "$5 - $7", "5-7 USD", "USD 5-7"]),
        *(([2019, 2023], text) for text in ["2019-2023", "from 2019 to 2023"]),
        ([120, 135], "120-135 mmHg"),
        *((["$4.2 million", "$5M"], text) for text in RANGES),
        (["$4 million", "$5 million"], "$4 million-$5 million"),
        (["$900", "$1.2 million"], "from $900 to $1.2 million"),
        ([2019, 500_000_000], "It rose in 2019 to 500 million."),
        (["$10", "19%"], "$10 - 19% VAT"),
        ([1, -30], "Rabatt 1 - 30,00"),
        (["5-7%", "$4.2-5 million"], "It made $4.2\u20135 million, up 5\u20137%."),
        *((4.2e12, text) for text in ["$4.2T", "$4.2 T", "4.2T tokens", "£4.2tn", "4.2T USD"]),
        *((4.2e6, text) for text in ["4,2 M€", "MSEK 4,2", "4.2 MEUR", "$4.2 mil", "420万"]),
        (4200, "4,2 T€"),
        (42_000_000, "₹4.2 Cr"),
        (500_000, "$0.5 million"),
        *(("$4.25", text) for text in ["Milk $4.25 T", "$4.25 Cr", "$4.25ea", "4.25 incl. tax"]),
        *(("$1200", text) for text in ["Rent 1200 per month", "$1200 monthly", "1200 due"]),
        (-5, "minus 5 degrees"),
        *((4, text) for text in ["$4 T-shirt", "$4 B&B", "4 BALL valves", "4.00T", "+/-4%"]),
        ("-5 degrees", "It was \u22125 degrees."),
        ("Item No 5 was sent", "Item No. 5 was sent"),
        ("No 5 Main Street", "No. 5 Main Street"),
        ("approx 5 patients", "approx. 5 patients"),
    ],
)
def test_a_value_stands_in_its_spellings(value, source):
    assert_accepted(check(value, source))


@pytest.mark.parametrize(
    ("value", "source"),
    [
        *((540.42, text) for text in ["1.540,42", "1 540,42", "1,540.42", "540.421", "5404.2"]),
        (1540, "1540.42"),
        (42, "1540,42"),
        (25, "2026-03-25"),
        (2026, "25.03.2026"),
        (104, "R-104"),
        (9, "due Jan 9, 2015"),
        (9, "le 9 janv. 2015"),
        (30, "-30.00"),
        (-30, "10-30.00"),
        ("100 USD", "100 €"),
        ("USD", "100 €"),
        ("19%", "19.00 €"),
        ("€19", "19 %"),
        (2, "2½"),
        (1.5, "1.5e3"),
        ("2026-03-25T14:30Z", "25 Mar 2026 14:30 GMT+1"),
        (1.234, "1.234 Stück zu 0,50 €"),
        ("2026-03-25", "25 May 2026"),
        ("2026-03-04", "03/04/2026 to 25/04/2026"),
        ("2026-03-25T14:30", "25 Mar 2026 at 2:30 am"),
        *(("R-104", text) for text in ["R-1045", "AR-104", "R-104-B", "R-104.5", "X-R-104"]),
        *(("ap@example.com", text) for text in ["ap@example.com.au", "eu.ap@example.com"]),
        ("A 12-3", "A 1-23"),
        ("DE89 3704 0044", "DE89 3704 0044 0532"),
        ("take 15 mg", "take 1.5 mg"),
        ("-5 degrees", "5 degrees"),
        ("is liable", "is not liable"),
        ("Ann", "Anna"),
        ("Muller", "Müller"),
        *(("No evidence of harm", f"Safe? No{stop} Evidence of harm") for stop in ".!,;"),
        ("No. Evidence of harm", "No evidence of harm"),
        ("the drug failed the trial", "They liked the drug. Failed: the trial"),
        ("ann.lee@example.com", "Ann Lee, example.com"),
        *((value, "It enrolled 412 patients.") for value in ["412%", "$412"]),
        ("12%", "12 percentage points"),
        *(("no evidence", text) for text in ["Safe? No\n\nEvidence", "No \u2014 evidence"]),
        *((value, "It made $4.2 million.") for value in ["$4.2", 4.2, "made $4.2", 4200]),
        *((4.2, text) for text in ["$4.2bn", "4.2k", "4,2 Mrd. €", "$4.2 B", "4.2-million"]),
        *(
            ("$4.2", f"$4.2{scale}")
            for scale in ["\r\n million", "** million", " m", " MM", " trn"]
        ),
        ("4.2 USD", "4.2m USD"),
        *(("$4.2 million", text) for text in ["$4.2", "$4.2bn", "€4.2M"]),
        ("3M", "3,000,000"),
        *(("No evidence", text) for text in ["Safe? No.Evidence", "No\u2026 Evidence"]),
        (10200, '{"a":[10,200]}'),
        *((3, text) for text in ["25/03/2026", "03/2026", "3/4 cup", "INV/2026/3"]),
        *((value, text) for value in ["$4.2", 4.2, 5, "€5 million"] for text in RANGES),
        *((value, text) for value in [4.2, -4.2] for text in ["$4.2 -5 million", "$4.2- 5M"]),
        *((value, "It made $4.2-5 million.") for value in ["made $4.2", "$4.2-5"]),
        (4, "4, 5 and 6 million"),
        (5, "It fell from 5 to 4.2 million."),
        *(("$4.2", f"$4.2{scale}") for scale in ["T", "t", " T", "G", " k", " bil", " bln", " Cr"]),
        *(("$4.2", f"$4.2{scale}") for scale in ["+ million", " (million)", " quadrillion"]),
        *((4.2, f"4.2 {unit}") for unit in ["M€", "Md€", "TEUR", "mkr", "USD million", "x 10^6"]),
        *((4.2, f"4,2 {unit}") for unit in ["Billionen", "Bio. €", "mil", "тыс. ₽", "milyar"]),
        *((4.2, text) for text in ["4.2B users", "MSEK 4.2", "4.2兆円", "4.2千万", "4.2m euros"]),
        *(("-7%", text) for text in ["5-7%", "5%-7%", "5 - 7%"]),
        *((4.2, text) for text in ["4.2T", "4.2 M users", "4,2 Mill. Euro", "4.2mm USD"]),
        (-5, "$5-$7"),
        ("$5", "5-7%"),
        ("10%", "$10 - 19% VAT"),
        *((555, text) for text in ["Call 555-1234 today", "555-600-700", "A-555-600 units"]),
        *((12, text) for text in ["03-12", "12-03", "2026-12", "10-12-2026"]),
        *(("$50", text) for text in ["50 kg", "50kg", "50¢", "50 euros", "$9 for 50 people"]),
        *(("$1200", text) for text in ["1,200 patients at 1.50", "$900 and 1200 patients"]),
        *(("100 USD", text) for text in ["$100 CAD", "CAD $100"]),
        *((value, "It was -5 degrees, or -$5 million.") for value in ["5 degrees", "$5 million"]),
        *(("No 5 patients died", f"{lead}No. 5 patients died") for lead in ["", "Was it safe? "]),
        ("the answer was no 5 patients died", "The answer was no. 5 patients died."),
        ("It failed 12% of users", "It failed. 12% of users left."),
        *(("No evidence", f"Smoker: No{gap}Evidence") for gap in ["\n", "\t", " | "]),
    ],
)
def test_what_only_resembles_it_does_not_count(value, source):
    assert_refused(check(value, source), "not_in_source", kind="fixable")


@pytest.mark.parametrize(
    ("value", "source", "code", "option"),
    [
        (1234, "1.234", "amount_ambiguous", {"decimal": ","}),
        ("2026-04-03", "03/04/2026", "date_ambiguous", {"dayfirst": True}),
    ],
)
def test_an_ambiguous_source_is_the_owners_to_settle(value, source, code, option):
    assert_refused(check(value, source), code, kind="unverified", mentions=f"{next(iter(option))}=")
    assert_accepted(check(value, source, **option))


def test_a_refusal_names_the_field_and_the_verdict_says_where_the_rest_were_found():
    verdict = check([{"n": 1540.24}, {"n": 7}], "Total 1.540,42\nItems 7,0", "v[*].n")
    assert verdict.refusals[0].message == "v[0].n is not in the source."
    [seen] = verdict.seen
    assert seen.details["found"] == {"v[1].n": {"line": 2, "start": 21, "end": 24, "text": "7,0"}}


@pytest.mark.parametrize("nothing", [None, " ", [], {"a": None}, True])
def test_no_value_is_no_evidence(nothing):
    assert_refused(check(nothing, "text"), "fields_missing")
    assert_refused(check(nothing, "text", "v?"), "fields_missing")
    assert_accepted(check({"a": "text", "b": nothing}, "text", "v.a", "v.b?"))


def test_the_source_is_the_owners(workspace, tmp_path_factory):
    workspace.write("scan.md", "Größe 5".encode("utf-16"))
    gate = StepContract([Grounded("v", source="scan.md")]).begin(workspace)
    workspace.write("scan.md", "6")
    assert_refused(gate.check({"v": 6}), "not_in_source")
    assert_accepted(gate.check({"v": ["größe", 5]}))
    gate = StepContract([Grounded("v", source="new.md")]).begin(workspace)
    workspace.write("new.md", "6")
    assert_refused(gate.check({"v": 6}), "file_missing", kind="unverified")
    (page := tmp_path_factory.mktemp("scans") / "2.txt").write_text("{ 6")
    assert_accepted(check([5, 6], ["5", page]))
    assert_refused(check(5, None), "data_unreadable", kind="unverified")
    for paths, source in (([], "inputs"), (["inputs.v"], "inputs"), (["v"], "$.text")):
        with pytest.raises(ContractError):
            Grounded(*paths, source=source)


@pytest.mark.parametrize("few", [0, 10**9])
def test_a_value_is_found_across_pages_and_steps(monkeypatch, few):
    monkeypatch.setattr(pages, "_FEW", few)
    monkeypatch.setattr(pages, "_STEP", 8)
    for length in range(570, 610, 3):
        source = "é" * length + " 1 540,42 on 25 March 2026 Ann Lee"
        assert (
            check([1540.42, "2026-03-25", "Ann Lee", 9], source).refusals[0].details["count"] == 1
        )


@pytest.mark.parametrize("language", dates._LANGUAGES)
def test_a_date_is_read_as_babel_writes_it_in_each_language(language):
    for month, form in product(range(1, 13), ["medium", "long", "full"]):
        day = date(2026, month, 12 + month)
        assert verdicts(day.isoformat(), format_date(day, form, language)) == [True, True]
    assert verdicts("2026-03-17", f"bis {format_date(date(2026, 3, 17), 'long', language)}") == [
        True,
        False,
    ]


def test_the_source_may_be_what_the_tools_returned():
    def claim(answer, source="calls"):
        gate = StepContract([Grounded("$", source=source)]).begin()
        gate.record_call("search", result='{"rows":[["M\\u00fcller",1.234]]}')
        gate.record_call("weather", result={"Oslo": 17})
        gate.record_call("search", result="Error: 503")
        return gate.check(answer)

    assert_accepted(claim({"name": "Müller", "rate": 1.234, "city": "Oslo", "degrees": 17}))
    assert_refused(claim({"status": 503}), "not_in_source")
    assert_refused(claim({"degrees": 17}, "calls:sea*"), "not_in_source")


def verdicts(value, spelled):
    rows = StepContract([RecordsMatch("$", "inputs")]).begin(inputs={"id": 1, "v": spelled})
    return [
        check(value, f"Due: {spelled} net").accepted,
        rows.check({"id": 1, "v": value}).accepted,
    ]


@given(st.integers(-(10**10), 10**10), st.integers(-(10**6), 10**6).filter(bool), LOCALES)
def test_respelling_an_amount_never_changes_the_verdict_and_changing_it_does(cents, error, locale):
    amount = Decimal(cents) / 100
    spelled = format_currency(amount, "EUR", locale=locale)
    assert verdicts(amount, spelled) == [True, True]
    assert verdicts(amount + Decimal(error) / 100, spelled) == [False, False]


@given(
    st.dates(date(1990, 1, 1), date(2060, 1, 1)),
    st.integers(-400, 400).filter(bool),
    st.sampled_from(["medium", "long"]),
    LOCALES,
)
def test_respelling_a_date_never_changes_the_verdict_and_changing_it_does(day, error, form, locale):
    spelled = format_date(day, form, locale)
    assert verdicts(day.isoformat(), spelled) == [True, True]
    assert verdicts((day + timedelta(error)).isoformat(), spelled) == [False, False]


@given(st.lists(st.text("abé", min_size=2, max_size=6), min_size=1, max_size=9), st.data())
def test_wrapping_a_quotation_never_changes_the_verdict_and_changing_it_does(words, data):
    breaks, gaps = st.sampled_from(["", "-\n", "\u00ad"]), st.sampled_from([" ", "\n", "\r\n  "])
    source = "".join(w[0] + data.draw(breaks) + w[1:] + data.draw(gaps) for w in words)
    assert_accepted(check(" ".join(words), source))
    words[data.draw(st.integers(0, len(words) - 1))] += "a"
    assert_refused(check(" ".join(words), source), "not_in_source")
