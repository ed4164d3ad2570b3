"""The type variable that carries a contract's ``answer=`` to its gate and its verifiers."""

from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:  # only type checkers need the default, and its package is slow to import
    import typing_extensions

    AnswerT = typing_extensions.TypeVar("AnswerT", default=Any)
else:
    AnswerT = TypeVar("AnswerT")
