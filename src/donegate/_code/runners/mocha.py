"""Mocha. Its probe is ``probe/on_mocha.cjs``, which ``node.py`` attaches."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

from donegate._code.runners.node import OnNode
from donegate._code.runners.settings import Settings, json_keys


class Mocha(OnNode):
    name = "mocha"
    harness = (".mocharc*", "mocha.opts")
    settings: ClassVar[Mapping[str, Settings]] = {"package.json": json_keys("mocha")}
