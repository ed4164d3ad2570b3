"""What the built-in suites' flags have in common."""

from __future__ import annotations

import argparse
from collections.abc import Mapping
from typing import Any, TypeVar

import attrs

from donegate.bench._suite import BenchError
from donegate.sandbox import Sandbox, SandboxUnavailable

_T = TypeVar("_T", bound=attrs.AttrsInstance)


def options_as(kind: type[_T], options: Mapping[str, Any]) -> _T:
    given = {name: options.get(name) for name in attrs.fields_dict(kind)}
    return kind(**{name: value for name, value in given.items() if value is not None})


def add_flags_for_code(parser: argparse.ArgumentParser) -> None:
    how = "native tool calls or fenced code (default: tools, if the server has them)"
    parser.add_argument("--actions", choices=["auto", "tools", "fenced"], default="auto", help=how)
    risk = "run model-written code without bubblewrap: limited, but not isolated"
    parser.add_argument("--no-sandbox", action="store_true", help=risk)


def require_sandbox(sandbox: Sandbox) -> None:
    try:
        sandbox.check()
    except SandboxUnavailable as error:
        raise BenchError(
            f"{error} Or pass --no-sandbox, which keeps the limits on memory, processes, file size "
            "and time, but lets model-written code reach your files and the network."
        ) from error
