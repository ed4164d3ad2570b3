"""Exceptions. Misuse and damage raise; unfinished work is a refusal, not an exception."""


class DoneGateError(Exception):
    """The base of every exception that donegate raises."""


class ContractError(DoneGateError, ValueError):
    """A contract, or the way it is used, is malformed. The message names the culprit."""


class JournalError(DoneGateError):
    """A journal cannot be created, read, trusted or written."""


class MissingExtra(DoneGateError, ImportError):
    """An optional package is not installed. The message gives the install command."""


class CannotVerify(DoneGateError):
    """The gate's own trouble. Raised in a verifier, it becomes an ``unverified`` refusal."""

    def __init__(self, code: str, message: str, hint: str = "Tell the operator.") -> None:
        super().__init__(code, message, hint)
        self.code = code
        self.hint = hint

    def __str__(self) -> str:
        return str(self.args[1])
