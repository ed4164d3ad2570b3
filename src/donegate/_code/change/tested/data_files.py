"""JSON, TOML and YAML files that parsed at the start, and no longer do."""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from donegate._code.change.texts import read_now
from donegate._code.layout import Role, layout_of, looks_like_a_test
from donegate._code.syntax.parsing import LARGEST_SOURCE, BrokenSyntax, Unreadable
from donegate._common.errors import DoneGateError
from donegate._common.lax_json import strict_json
from donegate._common.text import decode

if TYPE_CHECKING:
    from donegate._gate.context import Context

_SUFFIXES = (".json", ".jsonc", ".toml", ".yaml", ".yml")
_MOST_KEPT = 2000  # files, from the top down. More than that is a data set, which is slow to copy
_FIXTURE = r"(?i)fixture|invalid|broken|malformed|corrupt|(?<![a-z])bad(?![a-z])"  # in a path
_TEMPLATE = r"(?<!\$)\{\{|\{%|<%|\"\s*:\s*\$\{"  # GitHub's ${{ }} is plain YAML
_TAKES_COMMENTS = (
    r"(?:^|/)(?:\.|(?:[tj]s|pyright)config|appsettings|(?:biome|cspell|deno|devcontainer|nx|renovate"
    r"|rush|tslint|turbo|typedoc|wrangler)\.json)|\.jsonc$"
)


def keep_data_files(context: Context) -> None:
    """In ``begin``: keep the originals that ``broken_data_files`` looks at."""
    paths = (path for path in context.files() if _is_meant_to_parse(context, path))
    context.keep(sorted(paths, key=lambda path: path.count("/"))[:_MOST_KEPT])


def broken_data_files(context: Context, modified: Iterable[str]) -> dict[str, Unreadable]:
    layout = context.once(layout_of)
    found: dict[str, Unreadable] = {}
    for path in layout.having(Role.SOURCE, Role.TOOLING, Role.HARNESS, among=sorted(modified)):
        if _is_meant_to_parse(context, path):
            with suppress(RecursionError):  # it is too deep to tell
                if place := _new_error(context, path):
                    found[path] = BrokenSyntax(f"{path} does not parse: {place}")
    return found


def _is_meant_to_parse(context: Context, path: str) -> bool:
    if not path.endswith(_SUFFIXES) or looks_like_a_test(path) or re.search(_FIXTURE, path):
        return False
    file = context.workspace / path
    return file.is_file() and file.stat().st_size <= LARGEST_SOURCE


def _new_error(context: Context, path: str) -> str:
    """By the strictest parser that took the old text."""
    old, new = "", decode(read_now(context, path))
    with suppress(DoneGateError):  # one that was not kept is held to the most lenient parser
        old = decode(context.original(path) or b"")
    for parse in _parsers(path):
        if not (error := _error(parse, new)) or re.search(_TEMPLATE, new):
            break
        if not _error(parse, old):
            return error
    return ""


def _parsers(path: str) -> list[Callable[[str], object]]:
    if path.endswith(".toml"):
        return [tomllib.loads]
    if path.endswith((".yaml", ".yml")):
        return [_yaml]
    return (
        [_json_with_comments] if re.search(_TAKES_COMMENTS, path) else [_json, _json_with_comments]
    )


def _error(parse: Callable[[str], object], text: str) -> str:
    """Only its line, since a parser's own words may quote a secret."""
    try:
        parse(text)
    except ValueError as error:
        return str(["at its end", *re.findall(r"line \d+", str(error))][-1])
    return ""


def _json(text: str) -> None:
    json.loads(text, parse_int=str)  # int() refuses a very long one


def _json_with_comments(text: str) -> None:
    _json(strict_json(text).rstrip() or "null")


def _yaml(text: str) -> None:
    """Only its syntax: a tag such as ``!Ref`` means something to the program that reads it."""
    import yaml

    try:
        list(yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
    except yaml.YAMLError as error:
        raise ValueError(error) from error
