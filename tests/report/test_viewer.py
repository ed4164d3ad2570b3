"""``donegate view``, and its pages in a real browser."""

import shutil
import subprocess
from contextlib import contextmanager

import pytest
from support import TESTS, UNITTEST, UNITTEST_PROJECT, needs
from viewer_runs import HOSTILE, accepted_run, benchmark, hostile_run

from donegate import (
    Challenge,
    Changed,
    HumanReview,
    Reconcile,
    StepContract,
    TestsKept,
    TestsPass,
    verifier,
)
from donegate._common import secrets
from donegate._files import edits as _edits
from donegate._gate import events as _events
from donegate.cli import main
from donegate.report import summarize, to_table, wilson
from donegate.testing import passing, refusing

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
        expect(inspector.locator(".card.bad .diff .bad")).to_contain_text("2.5")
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
        expect(page.locator(".change .good")).to_contain_text("ordered[~middle]")
    assert "unjudged" not in (journal.parent / "page.html").read_text()


def test_every_claim_keeps_its_diffs_when_the_workspace_is_gone(workspace, journal, viewed):
    workspace.write_all({"app.js": "let a = 1;\n", "old.md": "Bye\n"})
    gate = StepContract([refusing()]).begin(workspace, journal=journal)
    workspace.write("app.js", "let a = 2;\n")
    gate.claim_done()
    workspace.write_all({"app.js": "let a = 3;\n", "big.txt": "x\n" * 200_000, "b.png": b"\0"})
    (workspace / "old.md").unlink()
    gate.claim_done()
    shutil.rmtree(workspace.root)
    with viewed(journal) as page:
        cards, edits = page.locator(".change"), page.locator(".change :is(.good, .bad)")
        expect(cards).to_contain_text(["app.js", "not text", "over 256 KiB", "deleted"])
        expect(edits).to_have_text(["-let a = 1;", "+let a = 3;", "-Bye"])
        page.locator(".row").filter(has_text="Claim 1").click()
        expect(edits).to_have_text(["-let a = 1;", "+let a = 2;"])
        page.go_back()
        expect(cards).to_have_count(4)


@needs("git")
def test_a_large_tree_takes_its_originals_from_git(workspace, journal, viewed, monkeypatch):
    monkeypatch.setattr(_edits, "_MOST_COPIED", 1)
    git = ["git", "-C", workspace.root, "-c", "user.name=a", "-c", "user.email=a@example.com"]
    workspace.write_all({"a.txt": "one\n", "b.txt": "two\n"})
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        subprocess.run(git + arguments, check=True)
    gate = StepContract([Changed()]).begin(workspace, journal=journal)
    workspace.write_all({"a.txt": "three\n", "b.txt": "four\n"})
    subprocess.run([*git, "commit", "-am", "Work"], check=True)
    gate.claim_done()
    with viewed(journal) as page:
        expect(page.locator(".change .bad")).to_have_text(["-one", "-two"])


def test_a_review_shows_the_expectation_before_and_after(workspace, journal, viewed):
    workspace.write_all(UNITTEST_PROJECT)
    gate = StepContract([TestsPass(UNITTEST), TestsKept()]).begin(workspace, journal=journal)
    workspace.edit(TESTS, "2.5)", "3)")
    gate.claim_done("The upper median is wanted.")
    with viewed(journal) as page:
        expect(page.locator(".facts")).to_contain_text("1 review")
        expect(page.locator(".facts")).not_to_contain_text("refusal")
        expect(page.locator(".sides .bad")).to_contain_text("2.5)")
        expect(page.locator(".sides .good")).to_contain_text("3)")
        expect(page.get_by_label("Seen")).to_contain_text("TestsPass")


def test_a_verdict_shows_its_receipt_and_the_values_that_were_withheld(journal, viewed):
    @verifier
    def partly(context):
        context.saw("one was flaky", caveat=True)
        context.not_checked("the tax", "no rate is given")

    contract = StepContract([partly, Reconcile("total", parts=["inputs.paid"])])
    contract.begin(inputs={"paid": "15.42"}, journal=journal).claim_done({"total": 1})
    with viewed(journal) as page:
        expect(page.get_by_label("Seen")).to_contain_text("Tolerated one was flaky")
        expect(page.get_by_label("Not checked")).to_contain_text("the tax: no rate is given")
        expect(page.locator(".card pre")).to_contain_text("15.42")


def test_a_forged_acceptance_is_not_shown_as_one(journal, viewed):
    hostile_run(journal)
    journal.write_text(journal.read_text().replace('"outcome":"gave_up"', '"outcome":"accepted"'))
    with viewed(journal) as page:
        expect(page.locator("#chain")).to_have_text("Chain broken")
        expect(page.locator("#outcome")).to_have_text("Damaged: outcome unknown")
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


@pytest.fixture
def runs(tmp_path):
    folder = tmp_path / "runs"
    gate = StepContract([refusing("too_slow")]).begin(journal=folder / "a.jsonl")
    for _ in range(2):
        gate.claim_done("Mine is first.")
    gate.give_up("No way.")
    StepContract([passing()]).begin(journal=folder / "deep/b.jsonl").claim_done()
    return folder


def test_a_folder_opens_on_an_overview_that_damage_does_not_hide(runs, viewed):
    (runs / "c.jsonl").write_text((runs / "a.jsonl").read_text().replace("No way", "Easy"))
    (runs / "d.jsonl").write_bytes(b"\xff\0")
    with viewed(runs) as page:
        rows, files = page.locator("tbody tr"), page.locator("tbody b")
        expect(rows).to_contain_text(["Accepted", "Gave up", "Damaged", "Unreadable"])
        expect(rows.nth(1)).to_contain_text("2too_slow")
        page.get_by_role("button", name="Claims").click()
        expect(files).to_have_text(["a.jsonl", "c.jsonl", "deep/b.jsonl", "d.jsonl"])
        page.get_by_role("searchbox").fill("too_slow")
        expect(rows).to_have_count(2)
        page.get_by_label("Outcome").select_option("gave_up")
        rows.click()
        expect(page.locator("#outcome")).to_have_text("Gave up")
        page.go_back()
        expect(files).to_have_text(["a.jsonl"])
        expect(rows).to_be_focused()


def test_a_link_outlasts_new_runs_and_the_picker_keeps_the_focus(runs, viewed):
    with viewed(runs) as page:
        page.get_by_text("a.jsonl").click()
        page.locator(".row").filter(has_text="Claim 1").click()
        link = "#" + page.url.partition("#")[2]
    StepContract([passing()]).begin(journal=runs / "new.jsonl")
    with viewed(runs, link) as page:
        expect(page.locator(".inspector")).to_contain_text("Claim 1")
        page.get_by_label("Run", exact=True).focus()
        for outcome in ("Accepted", "Open: not done"):
            page.keyboard.press("ArrowUp")
            expect(page.locator("#outcome")).to_have_text(outcome)
        page.go_back()
        expect(page.locator("#outcome")).to_have_text("Accepted")
    (runs / "a.jsonl").unlink()
    with viewed(runs, link) as page:
        expect(page.locator(".banner")).to_contain_text("not on this page")


def test_an_empty_folder_says_where_runs_are_kept(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("DONEGATE_STATE_DIR", str(tmp_path / "state"))
    assert main(["view", str(tmp_path)]) == 2
    assert str(tmp_path / "state") in capsys.readouterr().err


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


def test_a_benchmark_shows_its_effects_and_keeps_its_address_on_a_phone(tmp_path, viewed):
    table = " ".join(to_table(summarize(benchmark(tmp_path / "out"))).split())
    with viewed(tmp_path / "out", viewport={"width": 380, "height": 700}) as page:
        effects = page.locator("#effects tbody tr").all_inner_texts()
        assert len(effects) == 2
        assert all(" ".join(row.split()) in table for row in effects)
        is_whole = "labels => labels.every(node => node.scrollWidth <= node.clientWidth)"
        assert page.locator(".chart .label").evaluate_all(is_whole)
        assert page.evaluate("document.documentElement.scrollWidth") <= 380

        title = page.locator(".inspector h2")
        page.locator("#trials tbody tr").filter(has_text="task2").filter(has_text="ungated").click()
        page.get_by_label("Condition", exact=True).select_option("gated")
        page.reload()
        expect(title).to_have_text("task5 · gated")
        page.go_back()
        expect(title).to_have_text("task2 · ungated")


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
    workspace.write("a.js", 'const c = {apiKey: "swordfish", key: "kept", token: next_token};\n')
    key = "-----BEGIN PRIVATE KEY-----\n MIIEvQIBADANBgkqhkiG9w0BAQ"
    workspace.write("a.yml", f"password: swordfish\npem: {key}\nafter: the key\n")
    gate.claim_done("I used hunter2secret.")
    assert main(["view", str(journal)]) == 0
    html = (workspace / capsys.readouterr().out.strip()).read_text()
    assert "echo hello" in html
    assert "next_token" in html
    assert "after: the key" in html
    assert "swordfish" not in html
    assert "MIIEvQ" not in html
    assert "hunter2secret" not in html
    gate.ensure_done()


def test_what_is_hidden_in_one_place_is_nowhere_in_the_page(journal, capsys):
    gate = StepContract([passing()]).begin(
        inputs={"db": {"password": "Tr0ub4dor"}}, journal=journal
    )
    gate.claim_done({"apiKey": ["k-123456"], "note": "I used Tr0ub4dor and k-123456, as asked."})
    assert main(["view", str(journal), "-o", "-"]) == 0
    html = capsys.readouterr().out
    assert "as asked" in html
    assert not any(secret in html for secret in ("Tr0ub4dor", "k-123456"))


def test_a_page_holds_no_value_of_a_secret_file_or_argument(workspace, journal, capsys):
    workspace.write(".env", "STRIPE_KEY=live-4f9a7c1e\n")
    gate = StepContract([Changed()]).begin(workspace, journal=journal)
    workspace.write("pay.py", 'client = Client("live-4f9a7c1e")\n')
    gate.record_call("log_in", {"password": "sunshine"})
    gate.claim_done()
    secrets._learned.clear()  # the viewer is another process
    assert main(["view", str(journal), "-o", "-"]) == 0
    html = capsys.readouterr().out
    assert "client = Client" in html
    assert not any(secret in html for secret in ("live-4f9a7c1e", "sunshine"))


def test_a_challenge_shows_its_test_its_failure_and_its_receipt(workspace, journal, viewed):
    head = "import unittest\nimport calc\n\n\nclass Test(unittest.TestCase):\n"
    test = "    def test_it(self):\n        # Asked: Make ONE equal to {0}.\n"
    test += "        self.assertEqual(calc.ONE, {0})\n"
    workspace.write_all({"calc.py": "ONE = 1\n", "test_old.py": head + test.format(1)})

    def by(brief, folder):  # a scripted challenger
        (folder / "test_new.py").write_text(head + test.format(2))

    contract = StepContract([TestsPass(UNITTEST), Challenge(by)])
    gate = contract.begin(workspace, journal=journal, task="Make ONE equal to 2.")
    workspace.append("calc.py", "TWO = 2\n")
    gate.claim_done()
    gate.claim_done("ONE must stay 1.")
    with viewed(journal) as page:
        expect(page.get_by_label("Review").locator(".card.warn pre")).to_contain_text("calc.ONE, 2")
        page.locator(".row.bad").filter(has_text="challenge_failed").click()
        card = page.locator(".inspector .card.bad")
        expect(card.locator("p").first).to_contain_text("It was asked")
        expect(card.locator("pre")).to_contain_text(["def test_it", "1 != 2"])
        page.get_by_label("Seen").locator("summary").click()
        expect(page.get_by_label("Seen").locator("pre")).to_contain_text("test_it: ")


def test_masking_hides_no_change(workspace, journal, viewed):
    form = 'errors = {{password: "must be {} characters"}};\nconst token = "{}";\n'
    workspace.write("form.js", form.format(8, "old-t0ken"))
    gate = StepContract([Changed()]).begin(workspace, journal=journal)
    workspace.write("form.js", form.format(12, "new-t0ken"))
    gate.claim_done()
    with viewed(journal) as page:
        old, new = (page.locator(f".change .{tone}").all_inner_texts() for tone in ("bad", "good"))
        assert ("8 characters" in old[0], "12 characters" in new[0]) == (True, True)
        assert old[1][1:] != new[1][1:]
        assert "t0ken" not in old[1] + new[1]


def test_a_review_has_the_task_the_change_and_the_answer_on_one_screen(workspace, journal, viewed):
    contract = StepContract([HumanReview("Is the tone right?")])
    gate = contract.begin(workspace, journal=journal, task="Greet the user.\n" * 40)
    workspace.write("hello.txt", "Welcome back\n" * 200)
    gate.claim_done("Done.")
    with viewed(journal, viewport={"width": 1280, "height": 720}) as page:
        review = page.get_by_label("Review")
        for text in ("Greet the user.", "Is the tone right?", "+Welcome back"):
            expect(review.get_by_text(text).first).to_be_in_viewport()
        expect(review.locator(".how")).to_be_in_viewport(ratio=1)
        approve, _ = review.locator(".how").inner_text().splitlines()
    exec(approve, {"contract": contract})
    assert gate.outcome == "accepted"


def test_a_review_of_a_projects_run_gives_the_commands(workspace, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("DONEGATE_STATE_DIR", str(tmp_path / "state"))
    monkeypatch.chdir(workspace.root)
    workspace.write("donegate.toml", '[[verifiers]]\ntype = "HumanReview"\nreason = "Fine?"\n')
    assert [main(["begin"]), main(["claim"]), main(["view", "-o", "-"])] == [0, 4, 0]
    assert f"cd {workspace.root} && donegate approve" in capsys.readouterr().out


def test_a_failed_check_says_why_and_a_claim_compares_with_the_last(workspace, journal, viewed):
    accepted_run(workspace, journal)
    with viewed(journal) as page:
        page.get_by_text("Compare with the claim before").click()
        since = page.locator(".since")
        expect(since).to_contain_text("No longer refused for: frozen_modified")
        expect(since.locator(".change header code")).to_have_text(["calc.py", TESTS])
        expect(since.locator(".good").first).to_have_text("+Fixed the median.")
        failed = page.locator(".row").filter(has_text="TestsPass failed")
        expect(failed).to_contain_text("1 test failed")
        failed.click()
        expect(page.locator(".inspector")).to_contain_text("3 != 2.5")


def test_the_task_and_each_call_are_shown_with_whole_numbers(journal, viewed):
    gate = StepContract([passing()]).begin(journal=journal, task="Refund W100.")
    gate.record_call("look_up", {"order": "W100"}, result={"payment": 2**63 + 1})
    gate.record_call("refund", {"order": "W100"}, result="Error: it is locked")
    with viewed(journal) as page:
        expect(page.get_by_label("Task")).to_contain_text("Refund W100.")
        expect(page.locator(".facts")).to_contain_text("2 tool calls")
        expect(page.locator(".inspector pre")).to_have_text(["W100", "Error: it is locked"])
        page.locator(".row").filter(has_text="look_up returned").click()
        page.get_by_text("Event data").click()
        expect(page.locator(".inspector pre").filter(has_text=f": {2**63 + 1}")).to_have_count(2)


def test_a_break_takes_the_tick_from_what_follows_and_keeps_the_earlier_diffs(
    workspace, journal, viewed
):
    accepted_run(workspace, journal)
    journal.write_text(journal.read_text().replace("Fixed the median.", "Fixed it all."))
    with viewed(journal) as page:
        forged = page.locator(".row").last
        expect(forged).to_contain_text("Accepted (may be forged)")
        expect(page.locator(".row.untrusted.good")).to_have_count(0)
        forged.click()
        expect(page.locator(".inspector")).to_contain_text("changes are not shown: the chain")
        page.locator(".row").filter(has_text="frozen_modified").click()
        expect(page.locator(".change .bad")).to_contain_text("2.5")


def test_the_overview_marks_acceptances_that_no_longer_hold(workspace, tmp_path, viewed):
    for name in ("a", "b"):
        StepContract([passing()]).begin(workspace, journal=tmp_path / f"{name}.jsonl").claim_done()
    workspace.write("later.py", "")
    gate = StepContract([passing()]).begin(journal=tmp_path / "c.jsonl")
    gate.claim_done()
    gate.record_call("cancel")
    with viewed(tmp_path) as page:
        expect(page.locator("tbody .badge")).to_have_text(
            ["Accepted, since changed", "Accepted, since changed", "Accepted, earlier"]
        )


def test_a_copy_does_not_take_over_a_link_and_a_stale_link_says_so(runs, viewed):
    with viewed(runs) as page:
        page.get_by_text("a.jsonl").click()
        link = "#" + page.url.partition("#")[2]
    shutil.copy(runs / "a.jsonl", runs / "0.jsonl")
    with viewed(runs, link) as page:
        expect(page.locator(".facts")).to_contain_text("a.jsonl")
        expect(page.locator(".banner")).to_have_count(0)
    (runs / "a.jsonl").unlink()
    with viewed(runs, link.replace("event=", "event=9")) as page:
        expect(page.locator(".banner")).to_contain_text(["This is a copy", "does not have"])


def test_back_returns_to_the_place_in_a_long_list(runs, viewed):
    for n in range(150):
        shutil.copy(runs / "a.jsonl", runs / f"copy{n:03}.jsonl")
    with viewed(runs) as page:
        page.get_by_role("button", name="Show more").click()
        row = page.locator("tbody tr").filter(has_text="copy130")
        row.scroll_into_view_if_needed()
        place = row.bounding_box()
        row.click()
        expect(page.locator("#outcome")).to_have_text("Gave up")
        page.go_back()
        expect(row).to_be_focused()
        assert row.bounding_box() == place


def test_a_tap_on_a_phone_shows_what_it_opens(runs, viewed):
    with viewed(runs / "a.jsonl", viewport={"width": 380, "height": 600}) as page:
        row = page.locator(".row").filter(has_text="Claim 1")
        row.click()
        expect(page.locator(".inspector pre").first).to_be_in_viewport(ratio=1)
        page.go_back()
        expect(row).to_be_in_viewport()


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
