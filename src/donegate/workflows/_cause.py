"""Why the test turned green: it must be the code that did it, not a helper, a hook or chance."""

from __future__ import annotations

import os
from collections.abc import Iterator

from donegate._code.runners.report import FAILED
from donegate._code.suite.baseline import Baseline
from donegate._code.suite.findings import MOST_IDS
from donegate._common.text import clip, listing
from donegate._files.variant import Variant
from donegate._gate.context import Context
from donegate._gate.verdict import Refusal
from donegate.workflows._bare_harness import ADVICE, bare_harness
from donegate.workflows._test_plan import PlannedWork

_AMEND = "If that is the implementation, amend the plan to name it."


def other_causes(work: PlannedWork, since: Context) -> Iterator[Refusal]:
    """Refusals for a pass that the code's changes ``since`` the failure do not explain.

    The suite is run, with some changes undone, only where there is another possible cause.
    """

    def passes_without(paths: list[str]) -> bool:
        run = work.run_altered(Variant(revert=paths), since=since)
        if not (passes := work.passes_in(run)):
            since.control(run)  # raises if the test fails in an unaltered copy too
        return passes

    name, changed = work.test_name, work.under_test(since.changes.paths)
    code = [path for path in changed if _is_code(work, path)]
    others = [path for path in changed if path not in code]
    helpers = [path for path in others if path not in since.changes.added]
    hint = "A test that passes without the planned change proves nothing. Make that change."
    if others:
        hint += f" You also changed {listing(others)}. {_AMEND}"
    cases = Baseline(**since.baseline).cases
    before = work.declared(cases) or [c for c in work.in_test_file(cases) if c.container]
    is_steady = any(case.status == FAILED for case in before)
    if not code:
        message = f"{name} passes, but the implementation has not changed since it failed."
        yield Refusal("implementation_unchanged", message, hint)
    elif (others or not is_steady) and passes_without(code):
        message = f"{name} passes without your changes to {listing(code)} too."
        yield Refusal("implementation_unchanged", message, hint, details={"paths": code})
    elif helpers and not passes_without(helpers):
        yield Refusal(
            "test_helper_changed",
            f"{name} passes only with your changes to {listing(helpers)}, which came with the "
            "test and is not in the plan.",
            f"Put it back as it was when the test failed, and change the code. {_AMEND}",
            details={"paths": helpers},
        )


def _is_code(work: PlannedWork, path: str) -> bool:
    """It is planned, was there at the start, or makes a package of a planned file's folder."""
    folder, _, name = path.rpartition("/")
    is_package = name == "__init__.py" and work.plans_within(folder)
    return is_package or work.is_planned(path) or path in work.sources.original


def harness_causes(work: PlannedWork, since: Context) -> Iterator[Refusal]:
    """A refusal if the test passes only with changes to the harness that came before green."""
    start, then = work.start, Baseline(**since.baseline)
    bare = bare_harness(work, then)
    paths = sorted(path for path in bare.paths if since.original(path) != start.original(path))
    if not paths:
        return
    # A conftest may have put the code on the import path, and that much it may do.
    roots = [str(start.origin / root) for root in then.roots]
    inherited = work.tests.env.get("PYTHONPATH", os.environ.get("PYTHONPATH", ""))
    env = {"PYTHONPATH": os.pathsep.join(filter(None, [inherited, *roots]))}
    run = work.run_altered(bare, env=env)
    if work.passes_in(run):
        return
    cases = work.declared(run.report.cases)
    if not cases and not any(path.endswith(".py") for path in paths):
        start.note(f"{work.test_name} does not run without your changes to {listing(paths)}.")
        return
    start.control(run)
    failed = [c for c in cases or work.in_test_file(run.report.cases) if c.status == FAILED]
    yield Refusal(
        "harness_changed",
        f"{work.test_name} passes only with your changes to {listing(paths)}. Without them"
        + (f":\n{clip(failed[0].message.strip(), 700)}" if failed else " it does not run."),
        f"Make the code pass the test. {ADVICE} To change the test, restart. "
        "The owner can allow these files with may_change=.",
        details={"paths": paths[:MOST_IDS]},
    )
