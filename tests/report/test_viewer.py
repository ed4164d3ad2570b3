"""``donegate view``, and its pages in a real browser."""

import shutil
from contextlib import contextmanager

import pytest
from support import needs
from viewer_runs import HOSTILE, accepted_run, benchmark, hostile_run

from donegate import Changed, StepContract
from donegate._engine import events as _events
from donegate.cli import main
from donegate.report import wilson
from donegate.testing import passing

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect
pytestmark = needs("chromium")


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=60_000)
    with sync_api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser
        browser.close()


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "run.jsonl"


@pytest.fixture
def viewed(browser, tmp_path):
    """Opens a source's page offline, and fails on any error, request or injected script."""

    @contextmanager
    def view(source, address="", **options):
        out = tmp_path / "page.html"
        assert main(["view", str(source), "-o", str(out)]) == 0
        with browser.new_context(offline=True, **options) as context:
            page, faults = context.new_page(), []
            page.set_default_timeout(120_000)
            page.on("pageerror", faults.append)
            page.on("console", lambda message: faults.append(message.text))
            page.on("request", lambda r: r.url.startswith(out.as_uri()) or faults.append(r.url))
            page.goto(out.as_uri() + address)
            assert faults == []
            yield page
            assert faults == []
            assert page.evaluate("window.pwned") is None
            assert page.locator("script, img, [onload], [onerror]").count() == 0

    return view


def test_a_run_shows_its_claims_refusals_diffs_and_tests(workspace, journal, viewed):
    accepted_run(workspace, journal)
    with viewed(journal) as page:
        inspector, rows = page.locator(".inspector"), page.locator(".row")
        expect(page.locator("#outcome")).to_have_text("Accepted")
        expect(page.locator("#chain")).to_contain_text("Chain verified")
        expect(inspector.locator(".diff .good")).to_contain_text("ordered[~middle]")
        rows.filter(has_text="frozen_modified").click()
        expect(inspector).to_contain_text("The test was wrong.")
        expect(inspector.locator(".diff .bad")).to_contain_text("2.5")
        page.reload()
        expect(inspector).to_contain_text("frozen_modified")
        page.keyboard.press("Home")
        page.keyboard.press("j")
        expect(inspector.locator(".tests .badge")).to_have_text(["failed", "passed"])
        page.get_by_role("button", name="Tools").click()
        expect(rows.locator(".title")).to_have_text(["write_file"])
        page.get_by_role("button", name="All").click()
        page.keyboard.press("/")
        page.keyboard.type("3 != 2.5")
        expect(rows.locator(".summary")).to_have_text(["tests_failed"])


def test_files_that_changed_since_are_not_shown_as_accepted(workspace, journal, viewed):
    accepted_run(workspace, journal)
    workspace.write("calc.py", "later = 'unjudged'\n")
    with viewed(journal) as page:
        expect(page.locator(".banner")).to_contain_text("no longer those that were accepted")
        assert "unjudged" not in page.content()


def test_a_forged_acceptance_is_not_shown_as_one(journal, viewed):
    hostile_run(journal)
    journal.write_text(journal.read_text().replace('"outcome":"gave_up"', '"outcome":"accepted"'))
    with viewed(journal) as page:
        expect(page.locator("#chain")).to_have_text("Chain broken")
        expect(page.locator("#outcome")).to_have_text("Outcome unknown")
        expect(page.locator(".inspector")).to_contain_text("may be forged")
        expect(page.locator(".row.untrusted")).to_have_count(1)


def test_hostile_text_in_a_run_stays_text(tmp_path, viewed):
    journal = tmp_path / "<img src=x onerror=window.pwned=1>.jsonl"
    hostile_run(journal)
    with viewed(journal) as page:
        assert page.title().startswith("<img")
        for number in range(page.locator(".row").count()):
            page.locator(".row").nth(number).click()
            page.get_by_text("Event data").click()
            expect(page.locator(".inspector details:last-child pre")).to_be_visible()
            assert page.locator("script, img, [onload], [onerror]").count() == 0
        expect(page.locator(".inspector pre").first).to_have_text(HOSTILE)


def test_ten_thousand_events_keep_only_the_visible_rows_in_the_page(journal, viewed):
    gate = StepContract([passing()]).begin(journal=journal)
    calls = (
        _events.ToolCalled("done", "read", {"path": f"file{n}.py"}, True, False)
        for n in range(10_000)
    )
    gate._log.record(*calls)  # in one write; `authorize` would sync the disk 10,000 times
    gate.claim_done("At last.")
    with viewed(journal) as page:
        expect(page.locator(".inspector")).to_contain_text("At last.")
        page.locator(".timeline").evaluate("node => node.scrollTop = node.scrollHeight / 2")
        expect(page.locator(".row").filter(has_text="file5000.py")).to_have_count(1)
        assert page.locator("body *").count() < 500
        page.get_by_role("searchbox").fill("file7777")
        expect(page.locator(".row")).to_have_count(1)
        expect(page.locator(".inspector")).to_contain_text("file7777.py")


def test_a_folder_of_journals_has_a_picker(tmp_path, viewed):
    hostile_run(tmp_path / "a.jsonl")
    StepContract([passing()]).begin(journal=tmp_path / "b.jsonl").claim_done()
    with viewed(tmp_path) as page:
        expect(page.locator("#outcome")).to_have_text("Accepted")
        page.get_by_label("Run", exact=True).select_option(label="a.jsonl: gave_up")
        expect(page.locator("#outcome")).to_have_text("Gave up")


def test_the_theme_follows_the_system_and_the_page_fits_a_phone(journal, viewed):
    hostile_run(journal)
    with viewed(journal, color_scheme="dark", viewport={"width": 380, "height": 700}) as page:
        expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 23)")
        page.get_by_label("Switch light and dark").click()
        expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 249)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_a_benchmark_has_a_chart_scorecards_and_conversations(tmp_path, viewed):
    benchmark(tmp_path / "out")
    with viewed(tmp_path / "out") as page:
        bars = page.locator("[data-rate=false_successes] .interval")
        for bar, false_successes in zip(bars.all(), (7, 1), strict=True):
            ends = [float(bar.get_attribute(end).rstrip("%")) / 100 for end in ("x1", "x2")]
            assert ends == pytest.approx(wilson(false_successes, 11))

        cards, conditions = page.locator("#scorecards"), "tbody td:first-child b"
        for order in (["ungated", "gated"], ["gated", "ungated"]):
            cards.get_by_role("button", name="False successes").click()
            expect(cards.locator(conditions)).to_have_text(order)

        cards.locator("tbody tr").first.click()
        trials, inspector = page.locator("#trials tbody tr"), page.locator(".inspector")
        expect(trials).to_have_count(11)
        page.get_by_label("Result").select_option("false_success")
        expect(trials).to_have_count(1)
        trials.click()
        page.reload()
        said = ["Fix task5.", HOSTILE, "Not done.", "Second try.", HOSTILE]
        expect(inspector.locator("pre")).to_have_text(said)
        page.get_by_text("Details from the suite").click()


def test_an_unfinished_benchmark_counts_only_what_completed(tmp_path, viewed):
    benchmark(tmp_path / "out")
    for path in (tmp_path / "out/trials").glob("*-gated-*"):
        path.unlink()
    with viewed(tmp_path / "out") as page:
        expect(page.locator("main > .banner")).to_contain_text("11 of 22 trials have not completed")
        expect(page.locator("#chart .interval")).to_have_count(2)


def test_a_page_holds_no_secrets_and_does_not_outdate_its_run(workspace, capsys, monkeypatch):
    monkeypatch.setenv("MY_API_TOKEN", "hunter2secret")
    journal = workspace / "run.jsonl"
    gate = StepContract([Changed()]).begin(workspace, journal=journal)
    workspace.write_all({".env": "URL=swordfish\n", "a.sh": "DB_PASSWORD=swordfish\necho hello\n"})
    gate.claim_done("I used hunter2secret.")
    assert main(["view", str(journal)]) == 0
    html = (workspace / capsys.readouterr().out.strip()).read_text()
    assert "echo hello" in html
    assert "swordfish" not in html
    assert "hunter2secret" not in html
    gate.ensure_done()


def test_only_a_page_is_ever_overwritten(journal):
    hostile_run(journal)
    before = journal.read_bytes()
    assert [main(["view", str(journal)]) for _ in range(2)] == [0, 0]
    assert main(["view", str(journal), "-o", str(journal)]) == 2
    journal.with_suffix(".html").write_text("<p>Mine.</p>")
    assert main(["view", str(journal)]) == 2
    assert (journal.read_bytes(), journal.with_suffix(".html").read_text()) == (
        before,
        "<p>Mine.</p>",
    )
