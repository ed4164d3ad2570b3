"""Importing optional packages, with the install command when one is absent."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from donegate._common.errors import MissingExtra


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports that the named extra provides."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f"{error.name} is not installed; it comes with the '{extra}' extra. "
            f'Install it with: pip install "donegate[{extra}]" '
            f'(in a checkout: pip install ".[{extra}]")',
            name=error.name,
        ) from error
