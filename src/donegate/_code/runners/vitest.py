"""Vitest. Its probe is ``probe/on_vitest.cjs``, which ``node.py`` attaches."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

from donegate._code.runners.node import OnNode
from donegate._code.runners.settings import Settings, json_keys


class Vitest(OnNode):
    name = "vitest"
    harness = ("vitest.config.*", "vite.config.*", "vitest.workspace.*", "__mocks__/")
    settings: ClassVar[Mapping[str, Settings]] = {"package.json": json_keys("vitest")}
    test_data = ("__snapshots__",)
