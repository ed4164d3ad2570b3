"""Reading Go source, to tell whether a new test file could change how the old tests go.

A package's tests are one program, and no probe sees inside it. A doubt refuses nothing: it makes
the gate run the old tests without the new file.
"""

from __future__ import annotations

import re

_NOT_CODE = r"""(?s)//[^\n]*|/\*.*?\*/|`[^`]*`|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_CONSTANT = r"_ |\w+ += (?:errors\.New|regexp\.MustCompile)\("
_STATELESS = (
    r"testing|bytes|cmp|errors|fmt|maps|math|reflect|slices|sort|strconv|strings"
    r"|github\.com/(?:stretchr/testify/(?:assert|require)|google/go-cmp/cmp)"
)
_ACTS_UNASKED = (  # initialisers, methods, and names that hide Go's own
    r"\b(?:var|const)\b|\bfunc\s*\([^)]*\)\s*\w+\s*\(|\btype\s*\(|\b(?:func|type)\s+(?:init|TestMain"
    r"|append|cap|clear|close|copy|delete|len|make|max|min|new|panic|recover"
    r"|any|bool|byte|error|rune|string|u?int\d*|float\d+)\b"
)


def code_of(text: str) -> str:
    """Without comments and strings."""
    return re.sub(_NOT_CODE, " ", text)


def imports_of(text: str) -> set[str]:
    head = re.split(r"\bfunc\b", re.sub(_NOT_CODE, lambda m: m[0] * (m[0][0] != "/"), text))[0]
    return set(re.findall(r"""["`](.+?)["`]""", head))


def is_stateless(library: str) -> bool:
    return bool(re.fullmatch(_STATELESS, library))


def has_state(text: str) -> bool:
    """Whether it has variables that outlive a test, or reaches those of the process."""
    code = code_of(text)
    has_variables = re.search(rf"\bvar\b\s*+(?!{_CONSTANT})", _declarations(code))
    return bool(has_variables or re.search(r"\b(?:os|syscall|flag)\.", code))


def acts_unasked(text: str) -> bool:
    """Whether it may have an effect before its own tests start."""
    return bool(re.search(_ACTS_UNASKED, _declarations(code_of(text))))


def is_needed(text: str, others: list[str]) -> bool:
    """Whether those other files use a name that it declares."""
    names = re.findall(r"\b(?:func|type)\s+(\w+)", _declarations(code_of(text)))
    return any(not set(names).isdisjoint(re.findall(r"\w+", code_of(other))) for other in others)


def _declarations(code: str) -> str:
    """What lies outside all braces."""
    depth, kept = 0, []
    for part in re.split(r"([{}])", code):
        depth += (part == "{") - (part == "}")
        kept += [] if depth else [part]
    return "".join(kept)
