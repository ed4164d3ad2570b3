"""Turning records and users' values into JSON data and back, through cattrs."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from copy import deepcopy
from enum import Enum
from functools import cache
from typing import TYPE_CHECKING, Any

import attrs

from donegate._common.secrets import mask
from donegate._common.text import scrub_data

if TYPE_CHECKING:
    from cattrs import Converter

_DEEPEST = 100
_BY_IDENTITY: Any = object.__eq__


@attrs.frozen
class Payload:
    """A user's answer or inputs. ``exact`` is false if a journal could only keep a likeness."""

    value: Any
    exact: bool = True
    is_agents: bool = False  # it may quote a secret, which a journal must not keep


@cache
def converter() -> Converter:
    from cattrs import Converter  # slow to import, and a run in memory never needs it

    made = Converter()
    made.register_unstructure_hook(Payload, _encode_payload)
    made.register_structure_hook(Payload, lambda d, _: Payload(_decode(d["value"]), d["exact"]))
    return made


def unstructure(record: Any) -> dict[str, Any]:
    data: dict[str, Any] = _listify(converter().unstructure(record))
    return data


def _listify(data: Any) -> Any:
    if isinstance(data, dict):
        return {k: v if type(v) is str else _listify(v) for k, v in data.items()}
    if isinstance(data, list | tuple):
        return [item if type(item) is str else _listify(item) for item in data]
    return data.value if isinstance(data, Enum) else data


def plain(value: Any, parents: tuple[int, ...] = ()) -> Any:
    """A JSON likeness of any value: objects become mappings, and the unknown becomes text."""
    if value is None or type(value) in (str, bool):
        return value
    if type(value) is int:
        return value if value.bit_length() < 4096 else hex(value)
    if type(value) is float:
        return value if math.isfinite(value) else str(value)
    if id(value) in parents or len(parents) > _DEEPEST:
        return "[nested too deeply]"
    parents += (id(value),)
    if isinstance(value, list | tuple):
        return [plain(item, parents) for item in value]
    if isinstance(value, set | frozenset):
        return sorted((plain(item, parents) for item in value), key=str)
    try:
        fields = _fields(value)
        if fields is None:
            return str(value)
        return {str(key): plain(item, parents) for key, item in fields.items()}
    except Exception:
        return f"[unprintable {type(value).__name__}]"


def size_of(value: Any) -> int:
    """About how many characters a value takes as JSON. A part that is shared is visited once."""
    known: dict[int, tuple[int, Any]] = {}  # with the part itself, so that its id is not reused

    def size(value: Any, depth: int) -> int:
        if isinstance(value, str | bytes | bytearray):
            return len(value)
        if value is None or isinstance(value, int | float) or depth > _DEEPEST:
            return value.bit_length() // 4 + 1 if isinstance(value, int) else 4
        if id(value) not in known:
            known[id(value)] = 0, value  # for a cycle
            total = 0
            for part in _parts(value):
                total += 2 + (len(part) if type(part) is str else size(part, depth + 1))
            known[id(value)] = total, value
        return known[id(value)][0]

    return len(value) if type(value) is str else size(value, 0)


def _parts(value: Any) -> Iterable[Any]:
    if isinstance(value, list | tuple | set | frozenset):
        return value
    with suppress(Exception):
        if fields := _fields(value):
            return (*fields, *fields.values())
    return ()


def _fields(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, Mapping):
        return value
    if attrs.has(type(value)):
        return attrs.asdict(value, recurse=False)
    for names in ("__dataclass_fields__", "__pydantic_fields__"):
        if hasattr(type(value), names):
            return {name: getattr(value, name) for name in getattr(type(value), names)}
    return None


@cache
def _tags() -> dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]]:
    """The types beyond JSON's that come back from a journal as they went in."""
    from datetime import date, datetime
    from decimal import Decimal
    from pathlib import Path

    return {
        "$decimal": (Decimal, str, Decimal),
        "$datetime": (datetime, datetime.isoformat, datetime.fromisoformat),
        "$date": (date, date.isoformat, date.fromisoformat),
        "$path": (type(Path()), str, Path),
        "$bytes": (bytes, bytes.hex, bytes.fromhex),
        "$float": (float, str, float),
        "$int": (int, hex, lambda text: int(text, 16)),
        "$tuple": (tuple, list, tuple),
        "$set": (set, lambda items: sorted(items, key=repr), set),
        "$dict": (dict, lambda mapping: [list(pair) for pair in mapping.items()], dict),
    }


def _encode_payload(payload: Payload) -> dict[str, Any]:
    exact = payload.exact
    parents: set[int] = set()

    def encode(value: Any) -> Any:
        nonlocal exact
        kind = type(value)
        if value is None or kind in (str, bool) or (kind in (int, float) and plain(value) == value):
            return value
        if id(value) in parents or len(parents) > _DEEPEST:
            exact = False
            return "[nested too deeply]"
        parents.add(id(value))
        try:
            if kind is list:
                return [encode(item) for item in value]
            if kind is dict and all(type(key) is str and key not in _tags() for key in value):
                return {key: encode(item) for key, item in value.items()}
            for tag, (tagged, write, _) in _tags().items():
                if kind is tagged:
                    return {tag: encode(write(value))}
            exact = False
            return encode(plain(value))
        finally:
            parents.discard(id(value))

    encoded = encode(payload.value)
    if payload.is_agents and mask(text := json.dumps(encoded)) != text:
        masked = scrub_data(encoded, mask)
        return {"value": masked, "exact": exact and masked == encoded}
    return {"value": encoded, "exact": exact}


def _decode(data: Any) -> Any:
    if isinstance(data, list):
        return [_decode(item) for item in data]
    if not isinstance(data, dict):
        return data
    if len(data) == 1 and (tag := next(iter(data))).startswith("$") and tag in _tags():
        content = _decode(data[tag])
        try:
            return _tags()[tag][2](content)
        except TypeError:  # the likeness of an object cannot be a key, or a member of a set
            return content
    return {key: _decode(item) for key, item in data.items()}


def fingerprint(value: Any) -> str:
    """A BLAKE3 digest of a value, the same before and after a trip through a journal."""
    from blake3 import blake3

    encoded = _encode_payload(value if isinstance(value, Payload) else Payload(value))["value"]
    return blake3(json.dumps(encoded, sort_keys=True).encode()).hexdigest()


def snapshot(value: Any, *, has_handles: bool = True) -> Any:
    """A copy that later changes to the value do not reach.

    If it ``has_handles``, an object that equals only itself, such as a connection, is taken for one
    and shared. So is any object that cannot be copied.
    """
    made: dict[int, Any] = {}

    def copied(value: Any) -> Any:
        kind = type(value)
        if kind in (str, int, float, bool, object) or (has_handles and kind.__eq__ is _BY_IDENTITY):
            return value
        if id(value) in made:
            return made[id(value)]
        if kind is dict:
            mapping = made[id(value)] = {}
            mapping.update({key: copied(item) for key, item in value.items()})
        elif kind is list:
            items = made[id(value)] = []
            items.extend([copied(item) for item in value])
        else:
            made[id(value)] = value
            with suppress(Exception):
                made[id(value)] = tuple(map(copied, value)) if kind is tuple else deepcopy(value)
        return made[id(value)]

    try:
        return copied(value)
    except RecursionError:
        return value


def is_opaque(value: Any) -> bool:
    """Whether some part of a value prints as an address, so its fingerprint misses its content."""
    return " at 0x" in repr(plain(value))
