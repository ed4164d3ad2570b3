"""Vitest, Jest and Mocha. Their probes are ``probe/on_*.cjs``, which ``node.py`` attaches."""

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


class Jest(OnNode):
    name = "jest"
    harness = ("jest.config.*", "__mocks__/")
    settings: ClassVar[Mapping[str, Settings]] = {"package.json": json_keys("jest")}
    test_data = ("__snapshots__",)


class Mocha(OnNode):
    name = "mocha"
    harness = (".mocharc*", "mocha.opts")
    settings: ClassVar[Mapping[str, Settings]] = {"package.json": json_keys("mocha")}
