"""The verifier protocol, and the decorator that makes a verifier from a function."""

from __future__ import annotations

from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, overload, runtime_checkable

from donegate._model.errors import ContractError
from donegate._model.verdict import Refusal

if TYPE_CHECKING:
    from donegate._engine.context import Context

_Refusals: TypeAlias = Iterable[Refusal] | Refusal | None
Findings: TypeAlias = _Refusals | Awaitable[_Refusals] | AsyncIterable[Refusal]


@runtime_checkable
class Verifier(Protocol):
    """One condition of being done. It yields a refusal for each thing that is wrong::

        class NoTodo:
            def verify(self, context):
                if "TODO" in context.answer:
                    yield Refusal("todo_left", "The answer has a TODO.", "Finish that part.")

    A verifier is shared between runs and threads, so it keeps no state of its own. All else is
    optional, and described in ``docs/custom-verifiers.md``: the methods ``begin`` and
    ``restore``, and the attributes ``name``, ``settings``, ``needs_workspace``, ``read_only``,
    ``final``, ``protects``, ``watches`` and ``ignore``.
    """

    def verify(self, context: Context, /) -> Findings: ...


_Function: TypeAlias = "Callable[[Context], Findings]"


class _FunctionVerifier:
    def __init__(self, function: _Function, name: str | None, settings: Mapping[str, Any]) -> None:
        if not callable(function):
            raise ContractError(f"@verifier needs a function, not {function!r}")
        self.verify = function
        self.name = name
        self.settings = settings
        self.__name__ = getattr(function, "__name__", type(function).__name__)
        self.__doc__ = function.__doc__

    def __repr__(self) -> str:
        return f"<verifier {self.name or self.__name__}>"


@overload
def verifier(
    function: _Function, /, *, name: str | None = None, settings: Mapping[str, Any] | None = None
) -> Verifier: ...
@overload
def verifier(
    *, name: str | None = None, settings: Mapping[str, Any] | None = None
) -> Callable[[_Function], Verifier]: ...
def verifier(
    function: _Function | None = None,
    /,
    *,
    name: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Verifier | Callable[[_Function], Verifier]:
    """Make a verifier from a function of the context, sync or async.

    ``settings`` are recorded in the journal, and must be the same when the run is resumed.
    """

    def decorate(function: _Function) -> Verifier:
        return _FunctionVerifier(function, name, settings or {})

    return decorate if function is None else decorate(function)
