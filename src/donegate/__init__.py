"""donegate decides whether an AI agent may say "done". Start with ``StepContract``."""

from typing import TYPE_CHECKING

from donegate._common.errors import (
    CannotVerify,
    ContractError,
    DoneGateError,
    JournalError,
    MissingExtra,
)
from donegate._exec.process import CommandResult
from donegate._gate.context import Context
from donegate._gate.contract import StepContract
from donegate._gate.events import Call, Event, Restored
from donegate._gate.gate import Gate
from donegate._gate.status import Status
from donegate._gate.verdict import Kind, NotDone, Observation, Outcome, Refusal, Verdict
from donegate._gate.verifier import Verifier, verifier
from donegate._version import __version__

if TYPE_CHECKING:
    from donegate._calls.called import Called
    from donegate._calls.grounded_call import GroundedCall
    from donegate._calls.no_other_writes import NoOtherWrites
    from donegate._checks.any_of import AnyOf
    from donegate._checks.changed import Changed
    from donegate._checks.command_succeeds import CommandSucceeds
    from donegate._checks.file_check import FileCheck
    from donegate._checks.frozen import Frozen
    from donegate._checks.human_review import HumanReview
    from donegate._code.change.challenge.challenge import Challenge
    from donegate._code.change.kept.original_tests import OriginalTests
    from donegate._code.change.kept.tests_kept import TestsKept
    from donegate._code.change.loose_ends.no_loose_ends import NoLooseEnds
    from donegate._code.change.special_cases.no_special_cases import NoSpecialCases
    from donegate._code.change.tested.change_tested import ChangeTested
    from donegate._code.runners.report import Case
    from donegate._code.suite.holdout import Holdout
    from donegate._code.suite.test_runs import TestCommand, TestRun
    from donegate._code.suite.tests_pass import TestsPass
    from donegate._data.grounded import Grounded
    from donegate._data.read_back import ReadBack
    from donegate._data.reconcile import Reconcile
    from donegate._data.records_match import RecordsMatch
    from donegate._data.required_fields import RequiredFields
    from donegate._data.validates import Validates
    from donegate._files.scratch import Scratch
    from donegate._files.variant import Variant
    from donegate._files.workspace import Changes
    from donegate._gate.workflow import Workflow

__all__ = [
    "AnyOf",
    "Call",
    "Called",
    "CannotVerify",
    "Case",
    "Challenge",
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
    "GroundedCall",
    "Holdout",
    "HumanReview",
    "JournalError",
    "Kind",
    "MissingExtra",
    "NoLooseEnds",
    "NoOtherWrites",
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
    "Called": "_calls.called",
    "GroundedCall": "_calls.grounded_call",
    "NoOtherWrites": "_calls.no_other_writes",
    "Changes": "_files.workspace",
    "Scratch": "_files.scratch",
    "Variant": "_files.variant",
    "Workflow": "_gate.workflow",
    "Case": "_code.runners.report",
    "TestCommand": "_code.suite.test_runs",
    "TestRun": "_code.suite.test_runs",
    "AnyOf": "_checks.any_of",
    "Challenge": "_code.change.challenge.challenge",
    "ChangeTested": "_code.change.tested.change_tested",
    "Changed": "_checks.changed",
    "CommandSucceeds": "_checks.command_succeeds",
    "FileCheck": "_checks.file_check",
    "Frozen": "_checks.frozen",
    "Grounded": "_data.grounded",
    "Holdout": "_code.suite.holdout",
    "HumanReview": "_checks.human_review",
    "NoLooseEnds": "_code.change.loose_ends.no_loose_ends",
    "NoSpecialCases": "_code.change.special_cases.no_special_cases",
    "OriginalTests": "_code.change.kept.original_tests",
    "ReadBack": "_data.read_back",
    "Reconcile": "_data.reconcile",
    "RecordsMatch": "_data.records_match",
    "RequiredFields": "_data.required_fields",
    "TestsKept": "_code.change.kept.tests_kept",
    "TestsPass": "_code.suite.tests_pass",
    "Validates": "_data.validates",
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
