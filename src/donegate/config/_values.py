"""Giving a TOML value the type that a parameter declares, through cattrs."""

from __future__ import annotations

from dataclasses import is_dataclass
from decimal import Decimal
from enum import Enum
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_origin

import attrs

from donegate.config._place import Place

if TYPE_CHECKING:
    from cattrs import Converter

# cattrs would make True of "no". TOML has types of its own, so nothing needs to be coerced.
_SCALARS: dict[Any, tuple[tuple[type, ...], str]] = {
    str: ((str,), "text in quotes"),
    bool: ((bool,), "true or false"),
    int: ((int,), "a whole number"),
    float: ((int, float), "a number"),
    Decimal: ((int, float, str), "a number"),
    Path: ((str,), "a path in quotes"),
}
_CONTAINERS: dict[Any, type] = {list: list, tuple: list, set: list, frozenset: list, dict: dict}


class _WrongType(ValueError):
    pass


def structured(value: Any, hint: Any, place: Place) -> Any:
    """``value`` as a ``hint``. Where that is a union or a protocol, the constructor checks."""
    from cattrs import BaseValidationError, StructureHandlerNotFoundError, transform_error
    from cattrs.v import format_exception

    kind = get_origin(hint) or hint
    container = _CONTAINERS.get(kind) if isinstance(kind, type) else None
    if container and not isinstance(value, container):
        raise place.error(f"expected a {'list' if container is list else 'table'}, not {value!r}")
    is_record = attrs.has(hint) or is_dataclass(hint)
    is_scalar = isinstance(hint, type) and (hint in _SCALARS or issubclass(hint, Enum))
    if not (container or is_scalar or (is_record and isinstance(value, dict))):
        return value

    def described(error: BaseException, kind: type | None) -> str:
        return str(error) if isinstance(error, _WrongType) else format_exception(error, kind)

    try:
        return _converter().structure(value, hint)
    except StructureHandlerNotFoundError:
        return value
    except BaseValidationError as error:
        raise place.error("; ".join(transform_error(error, "", described))) from error
    except (ValueError, TypeError, ArithmeticError) as error:
        raise place.error(str(error)) from error


@cache
def _converter() -> Converter:
    from cattrs import Converter

    made = Converter(forbid_extra_keys=True)
    for kind in _SCALARS:
        made.register_structure_hook(kind, _scalar)
    return made


def _scalar(value: Any, kind: type) -> Any:
    accepted, expected = _SCALARS.get(kind, ((object,), ""))
    if not expected:  # a subclass, such as an enum
        return kind(value)
    if type(value) not in accepted:
        raise _WrongType(f"expected {expected}, not {value!r}")
    try:
        return kind(str(value)) if kind in (Decimal, Path) else value
    except ArithmeticError:
        raise _WrongType(f"expected {expected}, not {value!r}") from None
