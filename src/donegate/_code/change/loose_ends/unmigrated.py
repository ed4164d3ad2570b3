"""Columns that a change gave to a Python model, or took from it, without a migration.

Tests seldom show that, as most build their tables from the models. ``alembic check`` would, but it
needs a database that is up to date.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

from donegate._code.change.tested.functions import change_of
from donegate._code.syntax.nodes import Tree
from donegate._files.patterns import select
from donegate._gate.context import Context

_MIGRATIONS = ("**/migrations/**/*.py", "**/alembic/versions/*.py")
_COLUMN = re.compile(  # SQLAlchemy's and Django's
    r"(?m)^[ \t]+(\w+)(?::[^=\n]+)? *= *"
    r"(?:(?:\w+\.)*(?:Column|mapped_column)|models\.(?:\w+Field|ForeignKey))\("
)


def unmigrated(context: Context) -> list[str]:
    if select(_MIGRATIONS, context.changes.paths) or not context.files(*_MIGRATIONS):
        return []
    change = context.once(change_of)
    old, new = _columns(change.originals.values()), _columns(change.sources.values())
    return sorted((new - old) + (old - new))


def _columns(trees: Iterable[Tree]) -> Counter[str]:
    """Whatever file they are in, since a model that moves keeps its table."""
    return Counter(name for tree in trees for name in _COLUMN.findall(tree.code))
