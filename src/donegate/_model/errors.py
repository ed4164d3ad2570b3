"""Exceptions. Misuse and damage raise; unfinished work is a refusal, not an exception."""


class DoneGateError(Exception):
    """The base of every exception that donegate raises."""


class ContractError(DoneGateError, ValueError):
    """A contract, or the way it is used, is malformed. The message names the culprit."""


class JournalError(DoneGateError):
    """A journal cannot be created, read, trusted or written."""


class MissingExtra(DoneGateError, ImportError):
    """An optional package is not installed. The message gives the install command."""
