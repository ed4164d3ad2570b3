"""The verifier protocol, and the decorator that makes a verifier from a function."""

from __future__ import annotations

from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Mapping
from typing import (
    TYPE_CHECKING,
    Any,
    Protocol,
    TypeAlias,
    TypedDict,
    Unpack,
    overload,
    runtime_checkable,
)

from donegate._common.arguments import as_flag
from donegate._common.errors import ContractError
from donegate._gate.verdict import Refusal

if TYPE_CHECKING:
    from donegate._gate.context import Context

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
    optional, and described in ``docs/custom-verifiers.md``.
    """

    def verify(self, context: Context, /) -> Findings: ...


_Function: TypeAlias = "Callable[[Context], Findings]"


class Keywords(TypedDict, total=False):
    """The protocol's optional members, as ``@verifier`` takes them."""

    name: str | None
    settings: Mapping[str, Any] | None
    begin: Callable[[Context], Any]
    restore: Callable[[Context], Iterable[str]]
    observes: Callable[[Context], Mapping[str, Any]]
    authorize: Callable[[Context, str, Any], Findings]
    needs_workspace: bool
    needs_tests: bool
    needs_plan: bool
    checks_task: bool
    read_only: bool
    final: bool
    disputable: bool
    protects: str | Iterable[str]
    watches: str | Iterable[str]
    ignore: str | Iterable[str]
    answer_schema: Mapping[str, Any]


_FLAGS = ("checks_task", "read_only", "final", "disputable")


class _FunctionVerifier:
    def __init__(self, function: _Function, members: Mapping[str, Any]) -> None:
        if not callable(function):
            raise ContractError(f"@verifier needs a function, not {function!r}")
        self.verify = function
        self.__name__ = getattr(function, "__name__", type(function).__name__)
        self.__doc__ = function.__doc__
        self.__dict__.update(members)

    def __repr__(self) -> str:
        return f"<verifier {getattr(self, 'name', None) or self.__name__}>"


@overload
def verifier(function: _Function, /, **members: Unpack[Keywords]) -> Verifier: ...
@overload
def verifier(**members: Unpack[Keywords]) -> Callable[[_Function], Verifier]: ...
def verifier(
    function: _Function | None = None,
    /,
    *,
    name: str | None = None,
    settings: Mapping[str, Any] | None = None,
    **members: Any,
) -> Verifier | Callable[[_Function], Verifier]:
    """Make a verifier from a function of the context, sync or async.

    The keywords are the protocol's optional members: ``@verifier(final=True)``. ``settings`` are
    recorded in the journal, and must be the same when the run is resumed.
    """
    for member, value in members.items():
        if member not in Keywords.__annotations__:
            known = ", ".join(Keywords.__annotations__)
            raise ContractError(f"@verifier takes no {member!r}. It takes: {known}")
        if member.startswith("needs_") or member in _FLAGS:
            as_flag(value, f"@verifier: {member}")

    def decorate(function: _Function) -> Verifier:
        return _FunctionVerifier(function, {"name": name, "settings": settings or {}, **members})

    return decorate if function is None else decorate(function)
