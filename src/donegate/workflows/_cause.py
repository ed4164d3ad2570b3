"""Why the test turned green: it must be the code that did it, and not a helper or chance."""

from __future__ import annotations

from collections.abc import Iterator

from donegate._code.runners.report import FAILED
from donegate._code.suite.baseline import Baseline
from donegate._code.suite.tests_pass import TestsPass
from donegate._common.text import listing
from donegate._files.variant import Variant
from donegate._gate.context import Context
from donegate._gate.verdict import Refusal
from donegate.workflows._altered import run_altered
from donegate.workflows._test_plan import PlannedWork

_AMEND = "If that is the implementation, amend the plan to name it."


def other_causes(tests: TestsPass, project: PlannedWork, since: Context) -> Iterator[Refusal]:
    """Refusals for a pass that the code's changes ``since`` the failure do not explain.

    The suite is run, with some changes undone, only where there is another possible cause.
    """
    name, changes = project.test_name, since.changes
    changed = project.under_test(changes.paths)
    code = [path for path in changed if _is_code(project, path)]
    others = [path for path in changed if path not in code]
    hint = "A test that passes without the planned change proves nothing. Make that change."
    if others:
        hint += f" You also changed {listing(others)}. {_AMEND}"
    if not code:
        message = f"{name} passes, but the implementation has not changed since it failed."
        yield Refusal("implementation_unchanged", message, hint)
        return
    cases = Baseline(**since.baseline).cases
    before = project.declared(cases) or [c for c in project.in_test_file(cases) if c.container]
    is_steady = any(case.status == FAILED for case in before)
    if (others or not is_steady) and _passes_without(code, tests, project, since):
        message = f"{name} passes without your changes to {listing(code)} too."
        yield Refusal("implementation_unchanged", message, hint, details={"paths": code})
        return
    helpers = [path for path in others if path not in changes.added]
    if helpers and not _passes_without(helpers, tests, project, since):
        yield Refusal(
            "test_helper_changed",
            f"{name} passes only with your changes to {listing(helpers)}, which came with the "
            "test and is not in the plan.",
            f"Put it back as it was when the test failed, and change the code. {_AMEND}",
            details={"paths": helpers},
        )


def _is_code(project: PlannedWork, path: str) -> bool:
    """It is planned, was there at the start, or makes a package of a planned file's folder."""
    folder, _, name = path.rpartition("/")
    is_package = name == "__init__.py" and any(
        planned.startswith(f"{folder}/") for planned in project.implementation
    )
    return is_package or project.is_planned(path) or path in project.sources.original


def _passes_without(
    paths: list[str], tests: TestsPass, project: PlannedWork, since: Context
) -> bool:
    run = run_altered(since, tests.test_command, Variant(revert=paths))
    if project.passes_in(run.report):
        return True
    since.control(run)
    return False
