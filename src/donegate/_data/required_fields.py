"""RequiredFields: certain fields are present, and not blank."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from decimal import Decimal

import attrs

from donegate._data.documents import Documents
from donegate._data.faults import MOST_DETAILS, bulleted
from donegate._data.paths import Location, as_path, locate
from donegate._data.reading import Reading, as_several, as_workspace_file
from donegate._data.values import MISSING, is_blank
from donegate._gate.context import Context
from donegate._gate.verdict import Refusal

_HINT = "Fill these in from the source. If the source does not have one, say so: do not invent it."


@attrs.frozen(init=False)
class RequiredFields(Reading):
    """Each path leads to a value that is not null, NaN, white space or an empty container.

    Zero and false are values. A path with ``[*]`` needs at least one row, and a value in each.
    """

    paths: tuple[str, ...]
    file: str | None = attrs.field(converter=as_workspace_file)
    name: str | None

    def __init__(
        self,
        *paths: str | Iterable[str],
        file: str | os.PathLike[str] | None = None,
        name: str | None = None,
    ) -> None:
        texts = as_several(paths, "RequiredFields", "path")
        self.__attrs_init__(tuple(as_path(text, "RequiredFields") for text in texts), file, name)

    def _refusals(self, context: Context) -> Iterator[Refusal]:
        if gaps := dict(self._gaps(self._documents(context))):
            lines = [f"{place} {problem}." for place, problem in gaps.items()]
            details = {"paths": list(gaps)[:MOST_DETAILS], "count": len(gaps)}
            yield Refusal("fields_missing", bulleted(lines, 20), _HINT, details=details)

    def _gaps(self, documents: Documents) -> Iterator[tuple[str, str]]:
        for path in self.paths:
            document, found = documents.find(locate(path))
            if not found:
                yield path, "has no rows"
            for item in found:
                if item.value is MISSING:
                    yield document.place(item.trail), item.absence
                elif is_blank(item.value) or _is_nan(item.value):
                    yield document.place(item.trail), "is blank"

    def _locations(self) -> list[Location]:
        return list(map(locate, self.paths))


def _is_nan(value: object) -> bool:
    """NaN is how data frames say that a cell is empty."""
    return isinstance(value, float | Decimal) and Decimal(value).is_nan()
