"""What the built-in verifiers share: their fields are their declared settings."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import attrs

from donegate._common.secrets import is_secret_name


class BuiltIn:
    """The base of a frozen attrs class whose fields are its settings."""

    __slots__ = ()

    @property
    def settings(self) -> dict[str, Any]:
        """The fields that are set, so that a field which a later release adds breaks no journal.

        Such a field names the value that means "as before" in its metadata, as ``unset``.
        """
        found = {}
        for field in attrs.fields(type(self)):  # type: ignore[arg-type]
            value = getattr(self, field.name)
            if value not in (None, (), {}, field.metadata.get("unset")):
                found[field.name] = _declared(value)
        return found


def _declared(value: Any) -> Any:
    """A setting in a form that is the same in every process."""
    if isinstance(value, Mapping):
        return {k: "[secret]" if is_secret_name(str(k)) else _declared(v) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return [_declared(item) for item in value]
    if callable(value):
        return getattr(value, "__qualname__", type(value).__qualname__)
    has_address = repr(value) == object.__repr__(value)
    return type(value).__qualname__ if has_address else value
