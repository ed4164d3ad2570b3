"""What the built-in suites' flags have in common."""

from __future__ import annotations

import argparse
from collections.abc import Mapping
from typing import Any, TypeVar

import attrs

from donegate.bench._suite import BenchError
from donegate.sandbox import Sandbox, SandboxUnavailable

_ACTIONS = ("auto", "tools", "fenced")
_T = TypeVar("_T", bound=attrs.AttrsInstance)


def options_as(kind: type[_T], options: Mapping[str, Any]) -> _T:
    given = {name: options.get(name) for name in attrs.fields_dict(kind)}
    return kind(**{name: value for name, value in given.items() if value is not None})


def setting(default: Any, help: str, **how: Any) -> Any:
    """A field that has a flag. ``how`` is for ``add_argument``."""
    return attrs.field(default=default, metadata={"help": help, **how})


def add_flags(kind: type[attrs.AttrsInstance], parser: argparse.ArgumentParser) -> None:
    for field in attrs.fields(kind):
        if how := dict(field.metadata):
            how["help"] += " (default: %(default)s)" if field.default else ""
            parser.add_argument(f"--{field.name.replace('_', '-')}", default=field.default, **how)


@attrs.frozen(kw_only=True)
class CodeOptions:
    """The settings of a suite in which the model writes code."""

    actions: str = setting(
        "auto", "tool calls or fenced code; auto is tools, if the server has them", choices=_ACTIONS
    )
    no_sandbox: bool = setting(
        False, "run the model's code without bubblewrap: limited, not isolated", action="store_true"
    )


def require_sandbox(sandbox: Sandbox) -> None:
    try:
        sandbox.check()
    except SandboxUnavailable as error:
        raise BenchError(
            f"{error} Or pass --no-sandbox, which keeps the limits on memory, processes, file size "
            "and time, but lets model-written code reach your files and the network."
        ) from error
