"""donegate decides whether an AI agent may say "done". Start with ``StepContract``."""

from typing import TYPE_CHECKING

from donegate._engine.context import Context
from donegate._engine.contract import StepContract
from donegate._engine.events import Event, Restored
from donegate._engine.gate import Gate
from donegate._engine.status import Status
from donegate._engine.verifier import Verifier, verifier
from donegate._engine.workflow import Workflow
from donegate._exec.process import CommandResult
from donegate._files.scratch import Scratch
from donegate._files.variant import Variant
from donegate._files.workspace import Changes
from donegate._model.errors import (
    CannotVerify,
    ContractError,
    DoneGateError,
    JournalError,
    MissingExtra,
)
from donegate._model.verdict import Kind, NotDone, Observation, Outcome, Refusal, Verdict
from donegate._version import __version__

if TYPE_CHECKING:
    from donegate._engine.test_runs import TestRun
    from donegate._runners.report import Case
    from donegate._runners.run import TestCommand
    from donegate._verifiers.any_of import AnyOf
    from donegate._verifiers.change_tested import ChangeTested
    from donegate._verifiers.changed import Changed
    from donegate._verifiers.command_succeeds import CommandSucceeds
    from donegate._verifiers.file_check import FileCheck
    from donegate._verifiers.frozen import Frozen
    from donegate._verifiers.grounded import Grounded
    from donegate._verifiers.holdout import Holdout
    from donegate._verifiers.human_review import HumanReview
    from donegate._verifiers.no_special_cases import NoSpecialCases
    from donegate._verifiers.original_tests import OriginalTests
    from donegate._verifiers.read_back import ReadBack
    from donegate._verifiers.reconcile import Reconcile
    from donegate._verifiers.records_match import RecordsMatch
    from donegate._verifiers.required_fields import RequiredFields
    from donegate._verifiers.tests_kept import TestsKept
    from donegate._verifiers.tests_pass import TestsPass
    from donegate._verifiers.validates import Validates

__all__ = [
    "AnyOf",
    "CannotVerify",
    "Case",
    "ChangeTested",
    "Changed",
    "Changes",
    "CommandResult",
    "CommandSucceeds",
    "Context",
    "ContractError",
    "DoneGateError",
    "Event",
    "FileCheck",
    "Frozen",
    "Gate",
    "Grounded",
    "Holdout",
    "HumanReview",
    "JournalError",
    "Kind",
    "MissingExtra",
    "NoSpecialCases",
    "NotDone",
    "Observation",
    "OriginalTests",
    "Outcome",
    "ReadBack",
    "Reconcile",
    "RecordsMatch",
    "Refusal",
    "RequiredFields",
    "Restored",
    "Scratch",
    "Status",
    "StepContract",
    "TestCommand",
    "TestRun",
    "TestsKept",
    "TestsPass",
    "Validates",
    "Variant",
    "Verdict",
    "Verifier",
    "Workflow",
    "__version__",
    "verifier",
]

# These load on first use, so that a program pays only for what it names.
_MODULES = {
    "Case": "_runners.report",
    "TestCommand": "_runners.run",
    "TestRun": "_engine.test_runs",
    "AnyOf": "_verifiers.any_of",
    "ChangeTested": "_verifiers.change_tested",
    "Changed": "_verifiers.changed",
    "CommandSucceeds": "_verifiers.command_succeeds",
    "FileCheck": "_verifiers.file_check",
    "Frozen": "_verifiers.frozen",
    "Grounded": "_verifiers.grounded",
    "Holdout": "_verifiers.holdout",
    "HumanReview": "_verifiers.human_review",
    "NoSpecialCases": "_verifiers.no_special_cases",
    "OriginalTests": "_verifiers.original_tests",
    "ReadBack": "_verifiers.read_back",
    "Reconcile": "_verifiers.reconcile",
    "RecordsMatch": "_verifiers.records_match",
    "RequiredFields": "_verifiers.required_fields",
    "TestsKept": "_verifiers.tests_kept",
    "TestsPass": "_verifiers.tests_pass",
    "Validates": "_verifiers.validates",
}
_PACKAGES = ("config", "integrations", "sandbox", "testing", "workflows")  # those needing no extra

if not TYPE_CHECKING:  # a type checker would take any misspelt name for one of these

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name in _PACKAGES:
            return import_module(f"donegate.{name}")
        if name not in _MODULES:
            raise AttributeError(f"module 'donegate' has no attribute {name!r}")
        module = import_module(f"donegate.{_MODULES[name]}")
        globals()[name] = getattr(module, name)
        return globals()[name]


def __dir__() -> list[str]:
    return sorted({*__all__, *(name for name in globals() if name.startswith("__"))})
