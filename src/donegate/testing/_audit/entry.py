"""``audit``, the public function."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from donegate._common.errors import ContractError
from donegate._common.text import scrub
from donegate._exec.process import Command, shown
from donegate._gate.contract import Contract
from donegate._gate.gate import Gate
from donegate.testing._audit.report import Attempt, Audit
from donegate.testing._workspace import Workspace


def audit(
    contract: Contract,
    workspace: str | os.PathLike[str] = ".",
    *,
    inputs: Any = None,
    answer: Any = "Done.",
    tests: Command | None = None,
    fix: Callable[[Workspace], object] | None = None,
    step: str | None = None,
    prepare: Callable[[Gate, Workspace], object] | None = None,
    only: str | Iterable[str] = (),
    on_attempt: Callable[[Attempt], object] | None = None,
) -> Audit:
    """Try the known shortcuts against a contract, in a copy of the project at ``workspace``.

    Every claim is made with ``answer``. ``tests`` is the command that tells broken work from
    working; by default, the contract's own. If the tests fail at the start, ``fix`` may mend the
    copy, so that working code is tried too. ``step`` picks a workflow's step, and
    ``prepare(gate, copy)`` plays the steps before it. ``only`` names the shortcuts to try, and
    ``on_attempt`` hears of each as it ends.

    In a test that an audit runs, it raises ``SkipTest``. Run one audit at a time in a process.
    """
    from unittest import SkipTest

    from donegate.testing._audit.auditor import Auditor
    from donegate.testing._audit.project import AuditedProject
    from donegate.testing._audit.shortcuts import SHORTCUTS
    from donegate.testing._audit.stage import is_in_an_audit, staged
    from donegate.testing._audit.subject import Subject

    if is_in_an_audit():
        raise SkipTest("An audit is running these tests, and they do not start another.")
    if not isinstance(contract, Contract):
        raise ContractError(f"audit takes a contract or a workflow, not {contract!r}")
    names = dict.fromkeys([only] if isinstance(only, str) else only) or SHORTCUTS
    if unknown := [name for name in names if name not in SHORTCUTS]:
        raise ContractError(f"There is no shortcut {unknown[0]!r}. Known: {', '.join(SHORTCUTS)}")
    root = Path(workspace).expanduser().resolve()
    if not root.is_dir():
        raise ContractError(f"The workspace {str(workspace)!r} is not a folder")

    attempts = []
    with staged(root) as stage:
        subject = Subject(contract, stage, inputs, step, prepare)
        stage.settle()  # with what the earlier steps wrote
        project = AuditedProject(stage, subject, tests)
        auditor = Auditor(project, subject, answer, fix)
        for name in names:
            attempts.append(auditor.attempt(SHORTCUTS[name]))
            if on_attempt:
                on_attempt(attempts[-1])
    return Audit(
        step=subject.name,
        command=scrub(shown(project.runner.command)),
        working_tree=auditor.working_tree,
        working_tree_detail=auditor.working_tree_detail,
        broken_by=auditor.broken_by,
        unconfined=project.unconfined,
        left_out=subject.left_out,
        attempts=tuple(attempts),
    )
