"""A verifier's optional members, read once into one typed record."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import attrs

from donegate._common.errors import ContractError
from donegate._files.patterns import as_patterns


@attrs.frozen(slots=False, eq=False, repr=False)
class Members:
    """What a verifier declares besides ``verify``. The manual's reference describes each."""

    verifier: Any
    begin: Callable[[Any], Any] | None = None
    restore: Callable[[Any], Iterable[str]] | None = None
    observes: Callable[[Any], Mapping[str, Any]] | None = None  # what the test run is to watch
    test_edits: Callable[[Any], Any] | None = None  # those that TestsPass leaves to it to judge
    freeze: Callable[[Any], dict[str, Any]] | None = None  # the plan that its step declares
    authorize: Callable[[Any, str, Any], Any] | None = None
    needs_workspace: bool = False
    needs_tests: bool = False
    needs_plan: bool = False
    provides_tests: bool = False  # it makes the test run that those with needs_tests read
    checks_task: bool = False  # it judges whether the work is what was asked
    read_only: bool = False
    final: bool = False
    disputable: bool = False
    protects: tuple[str, ...] = ()
    watches: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()


_OPTIONAL = [field.name for field in attrs.fields(Members)][1:]
_PATTERNS = ("protects", "watches", "ignore")
_ARGUMENTS = {"verify": 1, "begin": 1, "restore": 1, "freeze": 1, "observes": 1, "authorize": 3}


def members_of(verifier: Any) -> Members:
    found = {name: value for name in _OPTIONAL if (value := getattr(verifier, name, None))}
    for name in found.keys() & _PATTERNS:
        found[name] = as_patterns(found[name], f"{name_of(verifier)}.{name}")
    return Members(verifier, **found)


def name_of(verifier: Any) -> Any:
    return getattr(verifier, "name", None) or getattr(verifier, "__name__", type(verifier).__name__)


def require_verifier(verifier: object) -> None:
    if isinstance(verifier, type):
        raise ContractError(f"{verifier.__name__} is a class: write {verifier.__name__}(...)")
    if not callable(getattr(verifier, "verify", None)):
        advice = "decorate it with @verifier" if callable(verifier) else "it has no verify(context)"
        raise ContractError(
            f"{getattr(verifier, '__name__', verifier)!r} is not a verifier: {advice}"
        )
    for method, number in _ARGUMENTS.items():
        if hasattr(verifier, method) and not takes(getattr(verifier, method), number):
            wanted = "one argument, the context" if number == 1 else "(context, tool, arguments)"
            raise ContractError(f"{verifier!r}: {method} must take {wanted}")


def takes(method: Any, number: int) -> bool:
    try:
        inspect.signature(method).bind(*range(number))
    except TypeError:
        return False
    except ValueError:  # a built-in with no signature
        return True
    return True
