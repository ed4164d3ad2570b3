"""Compiled extensions that the tests loaded, and that are older than their source."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from donegate._code.runners.report import RunReport
from donegate._code.suite.baseline import Baseline
from donegate._common.text import listing
from donegate._files.tree import chunks, file_digest
from donegate._gate.context import Context
from donegate._gate.verdict import Refusal

_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".pyx", ".pxd", ".pxi", ".rs", ".f90", ".f")


def builds_in(context: Context, report: RunReport) -> dict[str, str]:
    """The digests of the project's own extensions, wherever they are installed."""
    files = context.files() if report.extensions else []
    sources = (path for path in files if path.endswith(_SOURCES))
    names = {posixpath.splitext(part)[0] for path in sources for part in path.split("/")}
    own = (p for p, top in report.extensions.items() if top in names or not os.path.isabs(p))
    return {path: file_digest(context.workspace / path) for path in own if names}


def stale_builds(context: Context, baseline: Baseline, report: RunReport) -> Iterator[Refusal]:
    root, stale = context.workspace, {}
    for build, digest in builds_in(context, report).items():
        sources = {path for path in context.files() if path.endswith(_SOURCES)}
        sources -= baseline.test_side(sources) if not baseline.test_side([build]) else set()
        # Times mean nothing in a fresh checkout, only for what was written since the start.
        is_as_it_was = baseline.builds.get(build, digest) == digest
        written = sources.intersection(context.changes.paths) if is_as_it_was else sources
        with suppress(OSError):
            built = (root / build).stat().st_mtime_ns
            # Unlike the time of the last write, that of the last change cannot be set back.
            newer = {path for path in written if (root / path).stat().st_ctime_ns > built}
            if newer and (behind := newer & _made_from(root / build, sources)):
                stale[build] = sorted(behind)
    if stale:
        build = min(stale)
        yield Refusal(
            "stale_build",
            f"The tests loaded {build}, which is older than its source: {listing(stale[build])}.",
            "Build it again, by force if the build tool sees nothing to do.",
            details={"files": stale},
        )


def _made_from(build: Path, sources: set[str]) -> set[str]:
    """The sources that it names. If it was stripped of all names, it may hold any."""
    data, module = b"".join(chunks(build)), build.name.partition(".")[0]
    named = {path for path in sources if os.fsencode(posixpath.basename(path)) in data}
    kinds = {posixpath.splitext(path)[1] for path in named}
    own = {path for path in sources if Path(path).stem == module}
    homes = tuple(f"{Path(path).parent}/".removeprefix("./") for path in named | own) or ("",)
    unnamed = {path for path in sources if posixpath.splitext(path)[1] not in kinds}
    return named | own | {path for path in unnamed if path.startswith(homes) or ".h" in path[-4:]}
