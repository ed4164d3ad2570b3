"""Getting data out of an agent's text, or out of a file."""

from __future__ import annotations

import json
import re
import tomllib
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

from donegate._common.lax_json import strict_json
from donegate._common.text import decode
from donegate._data.faults import LARGEST, Fault, shown, too_deep, too_large
from donegate._data.tables import fold, read_table
from donegate._files.tree import chunks

_AS_JSON = "Give the data as one valid JSON document."
_START = re.compile(r'\{\s*"|\[\s*\{')
_SPACE = r"[ \t\r\n]*"
# Prose may quote a key. With a comma before it or a brace after it, the JSON closed too early.
_NO_MORE_DATA = r'(?s)(?!.*"\s*:).*|(?!\s*,)[^}]*'
_EXCEL = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx is a zip archive, .xls a compound file
_FENCED = re.compile(r"(?ms)^[ \t]*(`{3,}|~{3,})[ \t]*\w*[ \t\r]*\n(.*?)^[ \t]*\1")
# A sentence that stands apart after a table. A comma before a small letter is no delimiter.
_CLOSING = re.compile(r"\n\n[A-Z](?:[^\n,;|\t]|, (?=[a-z]))*+(?<=[.!?])\s*\Z")


class _NotJson(Fault):
    """Another way of reading the text may still do."""


def from_answer(answer: Any, columns: Collection[str] = ()) -> Any:
    if answer is None:
        raise Fault("data_unreadable", "There is no answer.", "Give the data as your answer.")
    return from_prose(answer, "The answer", columns) if isinstance(answer, str | bytes) else answer


def from_prose(text: str | bytes, name: str, columns: Collection[str]) -> Any:
    """The JSON in a text, or else its one table that has some of ``columns``."""
    try:
        return from_text(text, name)
    except _NotJson:
        text = (text if isinstance(text, str) else decode(text)).replace("\r\n", "\n")
        text = text.rpartition("</think>")[2]
        if _START.search(text):
            raise
        blocks = {body: None for _, body in _FENCED.findall(text)} or [_CLOSING.sub("", text)]
        wanted = set(map(fold, columns))
        named = [b for b in blocks if wanted & set(map(fold, re.split(r'[,;|\t\n"*`]', b[:9999])))]
        tables = [t for block in named if (t := read_table(block, name, columns))]
        if not tables:
            raise
    if tables[1:]:
        message = f"{name} has {len(tables)} different tables, which is ambiguous."
        raise Fault("data_unreadable", message, "Give the data as one table.")
    return tables[0]


def from_text(text: str | bytes, name: str) -> Any:
    """The JSON in a text: all of it, its one code fence, or what stands amid a few sentences."""
    require_small(len(text), name)
    text = (text if isinstance(text, str) else decode(text)).strip().lstrip("\ufeff")
    if text.startswith("<think>"):  # a reasoning model's drafts are not its answer
        text = text.partition("</think>")[2].strip()
    with suppress(_NotJson):
        return _loads(text, name)
    if found := _fenced_json(text, name):
        if any(other != found[0] for other in found[1:]):
            message = f"{name} has {len(found)} different JSON blocks, which is ambiguous."
            raise Fault("data_unreadable", message, _AS_JSON)
        return found[0]
    start = _START.search(text)
    return _loads(text, name, start.start(), rest=_NO_MORE_DATA) if start else _loads(text, name)


def _fenced_json(text: str, name: str) -> list[Any]:
    """The JSON in each code fence, and any object like the first that stands outside them."""
    # JSON has no line break in a string, so a fence on a line of its own is never part of one.
    blocks = re.split(r"(?m)^[ \t]*```", text)
    is_by_line = len(blocks) % 2 and not any("```" in prose for prose in blocks[::2])
    blocks = blocks if is_by_line else text.split("```")
    bodies = (re.sub(r"^[ \t]*[A-Za-z]\w*", "", block).strip() for block in blocks[1::2])
    found = [_loads(body, name) for body in bodies if body.startswith(("{", "["))]
    if found and isinstance(found[0], dict):  # a correction may stand outside the fence
        for start in filter(None, map(_START.search, blocks[::2])):
            with suppress(_NotJson):
                loose = _loads(start.string, name, start.start(), rest="(?s).*")
                if isinstance(loose, dict) and loose.keys() == found[0].keys():
                    found.append(loose)
    return found


def read_file(path: Path, name: str) -> bytes:
    try:
        require_small(path.stat().st_size, name)
        return b"".join(chunks(path))
    except FileNotFoundError:
        raise Fault("file_missing", f"{name} does not exist.", "Create it.") from None
    except OSError as error:
        message = f"{name} cannot be read: {error.strerror or 'it is not a regular file'}."
        raise Fault("data_unreadable", message, "Make it a readable file.") from None


def file_text(data: bytes, name: str) -> str:
    require_small(len(data), name)
    suffix = Path(name).suffix.lower()
    if data.startswith(_EXCEL) or suffix in (".xlsx", ".xls", ".xlsm", ".ods"):
        message = f"{name} is an Excel workbook or a similar binary file, not CSV or JSON."
        raise Fault("data_unreadable", message, "Export the sheet as CSV.")
    text = decode(data).lstrip("\ufeff")
    if "\0" in text or text.startswith("%PDF-"):
        raise Fault("data_unreadable", f"{name} is a binary file.", "Save it as UTF-8 text.")
    return text


def from_file(data: bytes, name: str, columns: Collection[str], *, strict: bool = False) -> Any:
    """JSON, JSON Lines, TOML or a table, by the file's name or else by how it starts.

    Unless ``strict``, it may be in a code fence, and JSON may have comments and trailing commas.
    """
    text, suffix = file_text(data, name), Path(name).suffix.lower()
    if not strict and (fence := _FENCED.match(text)) and not text[fence.end() :].strip():
        text = "\n" + fence[2]
    if suffix == ".toml":
        text = text if strict else text.replace("\u00a0", " ")
        try:
            return tomllib.loads(text, parse_float=Decimal)
        except (ValueError, RecursionError) as error:
            raise Fault("data_unreadable", f"{name} is not TOML: {error}.", "Mend it.") from None
    if suffix in (".jsonl", ".ndjson"):
        lines = enumerate(text.split("\n"), 1)
        return [_loads(line, f"{name}, line {n},") for n, line in lines if line.strip()]
    if suffix == ".json" or (suffix not in (".csv", ".tsv") and re.match(r"\s*[\[{]", text)):
        with suppress(_NotJson):
            return _loads(text, name)
        return _loads(text if strict else strict_json(text), name)
    return read_table(text, name, columns)


def require_small(size: int, name: str) -> None:
    if size > LARGEST:
        raise too_large(f"{name} is larger than the limit of {LARGEST >> 20} MiB.")


def _loads(text: str, name: str, start: int = 0, *, rest: str = _SPACE) -> Any:
    """The JSON at ``start``. What follows it must match the pattern ``rest``."""

    def record(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = dict(pairs)
        if len(found) < len(pairs):  # readers disagree on which of the two counts
            key = Counter(key for key, _ in pairs).most_common(1)[0][0]
            message = f"{name} has the key {shown(key)} twice in one object, which is ambiguous."
            raise Fault("data_unreadable", message, _AS_JSON)
        return found

    try:
        decoder = json.JSONDecoder(parse_float=_number, object_pairs_hook=record)
        value, end = decoder.raw_decode(text, start or len(text) - len(text.lstrip(" \t\r\n")))
        if not re.fullmatch(rest, text[end:]):
            raise json.JSONDecodeError("Extra data", text, end)
        return value
    except RecursionError:
        raise too_deep(name) from None
    except json.JSONDecodeError as error:
        message = f"{name} is not JSON: {error.msg} (line {error.lineno}, column {error.colno})."
        raise _NotJson("data_unreadable", message, _AS_JSON) from None
    except ValueError:
        raise too_large(f"{name} has a number with more digits than the limit.") from None


def _number(text: str) -> float | Decimal:
    """A float, unless that would lose some of what was written."""
    number = float(text)
    if (len(text) < 16 and "e" not in text.lower()) or repr(number) == text:
        return number
    with suppress(ArithmeticError):
        exact = Decimal(text)
        return number if exact == Decimal(repr(number)) else exact
    raise ValueError(text)
