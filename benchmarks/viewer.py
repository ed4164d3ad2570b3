"""How a page's time to open grows with the events of a run and with the runs of a folder.

python benchmarks/viewer.py
"""

import io
import shutil
import statistics
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

from playwright.sync_api import sync_playwright

from donegate import StepContract
from donegate.cli import main
from donegate.testing import refusing

PAINTED = "new Promise(done => requestAnimationFrame(() => done(performance.now())))"


def long_run(folder, events):
    """Scripted tool calls, with a failed check after every ninth."""
    gate = StepContract([refusing()]).begin(journal=folder / "run.jsonl")
    for number in range(events - 2):
        if number % 10 == 9:
            gate.check()
        else:
            gate.authorize("write_file", {"path": f"file{number}.py", "content": "x = 1\n" * 30})
    return gate.journal


def many_runs(folder, runs):
    """Scripted runs on a small project, each with three claims and an edit before each."""
    (workspace := folder / "project").mkdir(parents=True)
    for number in range(runs):
        gate = StepContract([refusing()]).begin(workspace, journal=folder / f"runs/{number}.jsonl")
        for claim in range(3):
            lines = (f"value_{n} = {n * number + claim}\n" for n in range(10))
            (workspace / f"file{claim}.py").write_text("".join(lines))
            gate.claim_done("The work is done, and all the tests pass.")
    return folder / "runs"


def written(source):
    started = time.process_time()
    with redirect_stdout(io.StringIO()) as printed:
        main(["view", str(source)])
    return Path(printed.getvalue().strip()), time.process_time() - started


def opening_time(page, file):
    """The CPU seconds of the page's process, from a reload to the first frame after its end."""
    page.goto(file.as_uri())
    page.evaluate(PAINTED)
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable")

    def spent():
        metrics = session.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "ProcessTime")

    before = spent()
    page.reload()
    page.evaluate(PAINTED)
    seconds = spent() - before
    session.detach()
    assert page.locator(".row, tbody tr").count()
    return seconds


with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
    for make, noun, sizes in (
        (many_runs, "runs", (100, 1000)),
        (long_run, "events", (100, 10_000)),
    ):
        pages = [written(make(Path(folder, f"{noun}{size}"), size)) for size in sizes]
        turns = [[opening_time(page, file) for file, _ in pages] for _ in range(5)]
        medians = [statistics.median(times) for times in zip(*turns, strict=True)]
        for size, (file, cpu), seconds in zip(sizes, pages, medians, strict=True):
            megabytes = file.stat().st_size / 1e6
            print(
                f"{size} {noun}: {megabytes:.1f} MB, {cpu:.1f} s of CPU, opens in {seconds:.2f} s"
            )
        print(f"The larger takes {medians[1] / medians[0]:.1f} times as long to open.", flush=True)
