"""Ways to run the tests of Go, Rust, Maven and Gradle projects."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterator
from itertools import islice

from donegate._files.patterns import literal
from donegate.cli._suites.folder import Folder, Way
from donegate.cli._suites.recipes import recipes_for_tests

_GRADLE = ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")


def suites(top: Folder) -> Iterator[list[Way]]:
    # `./...` stops at a folder that is a module of its own.
    modules = top.projects("go.mod", nested=True)
    for module in [top, *modules] if top.matching("/go.mod") else modules:
        inner = tuple(path.removesuffix("go.mod") for path in module.matching("*/**/go.mod"))
        if any(not path.startswith(inner) for path in module.matching("*_test.go")):
            said = _with_options(module, "go test {} ./...", r"-short|-tags[= ][\w,]+")
            yield module.from_root([*islice(said, 1), Way("go test ./...", "go.mod")])
    for ways, manifests in ((_cargo, ["Cargo.toml"]), (_jvm, ["pom.xml", *_GRADLE])):
        for folder in top.outermost(*manifests):
            yield folder.from_root(ways(folder))


def _with_options(folder: Folder, command: str, options: str) -> Iterator[Way]:
    """The command with the options that choose tests, as each of the recipes' lines has them."""
    start = " ".join(command.split()[:2])
    for recipe in recipes_for_tests(folder):
        for line in re.findall(rf"\b{start}\b.*", recipe.text):
            found = re.findall(rf"(?<= )(?:{options})(?!\S)", line)
            if found and not re.search(r"integration|e2e|nightly|unstable", line):
                yield Way(command.format(" ".join(found)), recipe.source)


def _cargo(folder: Folder) -> Iterator[Way]:
    sources = (folder.read(path) or "" for path in folder.matching("*.rs"))
    if any(re.search(r"#\[[\w:]*test\b|//[/!] *```", text) for text in sources):
        is_workspace = "[workspace" in (folder.read("Cargo.toml") or "")
        command = "cargo test --workspace" if is_workspace else "cargo test"
        features = r"""--all-features|--features[= ](?:[\w,/-]+|"[\w ,/-]+"|'[\w ,/-]+')"""
        said = _with_options(folder, f"{command} {{}}", features)
        yield from sorted(said, key=lambda way: "--all-features" not in way.command)[:1]
        yield Way(command, "Cargo.toml")


def _jvm(folder: Folder) -> Iterator[Way]:
    def programs(wrapper: str, installed: str) -> list[str]:
        start = "./" if os.access(folder.path / wrapper, os.X_OK) else "sh "
        return [start + wrapper, installed] if folder.matching(f"/{wrapper}") else [installed]

    def built(manifests: list[str], *names: str) -> tuple[str, ...]:
        modules = (posixpath.dirname(path) for path in folder.matching(*manifests))
        paths = (posixpath.join(folder.name, m, name) for m in modules for name in names)
        return tuple(dict.fromkeys(f"{literal(path)}/" for path in paths))

    if not folder.matching("**/src/*[tT]est/**", "**/test/**/*.java"):
        return
    for manifest in folder.matching("/pom.xml"):
        for maven in programs("mvnw", "mvn"):
            command, outputs = f"{maven} -B --fail-at-end test", built(["pom.xml"], "target")
            yield Way(command, manifest, "**/target/surefire-reports", outputs=outputs)
    for manifest in folder.matching(*(f"/{name}" for name in _GRADLE)):
        for gradle in programs("gradlew", "gradle"):
            # Gradle would not run tests that it takes to be up to date, or has in its cache.
            command = f"{gradle} cleanTest test --continue --no-build-cache"
            outputs = built([*_GRADLE], "build", ".gradle")
            yield Way(command, manifest, "**/build/test-results", outputs=outputs)
