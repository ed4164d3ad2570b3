"""Jest. Its probe is ``probe/on_jest.cjs``, which ``node.py`` attaches."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

from donegate._code.runners.node import OnNode
from donegate._code.runners.settings import Settings, json_keys


class Jest(OnNode):
    name = "jest"
    harness = ("jest.config.*", "__mocks__/")
    settings: ClassVar[Mapping[str, Settings]] = {"package.json": json_keys("jest")}
    test_data = ("__snapshots__",)
