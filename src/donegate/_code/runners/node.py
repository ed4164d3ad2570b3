"""``node --test``, Vitest, Jest and Mocha. The first attaches the probes of all four.

``probe/node_preload.cjs`` starts every ``probe/on_*.cjs``, and each looks for its own runner.
A test's id is its file and its titles: ``tests/calc.test.js::add > sums``.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping

from donegate._code.runners.runner import Launch, TestRunner
from donegate._code.runners.settings import json_keys
from donegate._exec.attach import NODE_OPTIONS, PROBE

_SUFFIXES = (".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx")


class _OnNode(TestRunner):
    languages = ("javascript", "typescript")
    variables = r"NODE"


class NodeTest(_OnNode):
    name = "node"
    harness = (".npmrc", "node.config.json", "babel.config.*", ".babelrc*")
    settings = (json_keys("package.json", *"scripts config ava tap c8 nyc babel".split()),)

    def attach(self, launch: Launch) -> dict[str, str]:
        found = variables(launch.env, launch.scripts)
        if marked := launch.marked(_SUFFIXES):
            texts = {path: part for path, part in marked.items() if part}
            launch.settings_file(".node").write_text(json.dumps(texts))
            # Unlike the runners' preload, this one stays for the processes that tests start.
            preload = json.dumps(str(PROBE / "node_reach.cjs"), ensure_ascii=False)
            found["NODE_OPTIONS"] += f" --require={preload}"
            # @babel/register goes by a file's time, so it would lose the marks, or keep them.
            found["BABEL_DISABLE_CACHE"] = "1"
        return found


class Vitest(_OnNode):
    name = "vitest"
    harness = ("vitest.config.*", "vite.config.*", "vitest.workspace.*", "__mocks__/")
    settings = (json_keys("package.json", "vitest"),)
    test_data = ("__snapshots__",)


class Jest(_OnNode):
    name = "jest"
    harness = ("jest.config.*", "__mocks__/")
    settings = (json_keys("package.json", "jest"),)
    test_data = ("__snapshots__",)


class Mocha(_OnNode):
    name = "mocha"
    harness = (".mocharc*", "mocha.opts")
    settings = (json_keys("package.json", "mocha"),)


def variables(env: Mapping[str, str], scripts: str) -> dict[str, str]:
    inherited = env.get("NODE_OPTIONS", "").replace(os.environ.get(NODE_OPTIONS, "\0"), "")
    options = [
        "--require=" + json.dumps(str(PROBE / "node_preload.cjs"), ensure_ascii=False),
        "--test-reporter=" + (PROBE / "node_reporter.cjs").as_uri(),
    ]
    if re.search(r"--test-reporter[= ]", said := f"{scripts} {inherited}"):
        # Node pairs reporters with destinations, unless there is just one reporter.
        missing = 1 if "--test-reporter-destination" in said else 2
        options += ["--test-reporter-destination=stdout"] * missing
    ours = " ".join(options)
    return {NODE_OPTIONS: ours, "NODE_OPTIONS": f"{ours} {inherited}".strip()}
