"""Tests that the agent must not see: reading them, placing them, and recording their baseline.

A baseline names every test, and goes into a journal that the agent may be able to read. So the
journal holds keyed hashes of the names. The key comes from the hidden tests' content.
"""

from __future__ import annotations

import json
import os
import re
import zlib
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any

import attrs
from blake3 import blake3

from donegate._code.runners.registry import runner_of
from donegate._code.runners.report import Case
from donegate._code.suite.baseline import Baseline
from donegate._files.tree import CACHES, TOOL_FOLDERS, chunks
from donegate._files.variant import Variant


@attrs.frozen
class HiddenBaseline:
    """A baseline as read from the journal. Test ids and ``outputs`` are still hashes."""

    baseline: Baseline
    families: dict[str, str]  # each test's id less its parameters, which may differ on every run
    visible: set[str]
    outputs: set[str]


class HiddenTests:
    """The files of a folder, by the paths that they take in a copy of the workspace."""

    def __init__(self, folder: Path, into: str) -> None:
        self.files: dict[str, bytes] = {}
        programs = set()
        for parent, folders, names in os.walk(folder, followlinks=True, onerror=_raise):
            folders[:] = set(folders) - CACHES - TOOL_FOLDERS
            for file in (Path(parent, name) for name in names if name not in CACHES):
                path = PurePosixPath(into, file.relative_to(folder).as_posix()).as_posix()
                self.files[path] = b"".join(chunks(file))
                if os.access(file, os.X_OK):
                    programs.add(path)
        self.variant = Variant(write=self.files, executable=programs)
        listed = [(path, blake3(self.files[path]).hexdigest()) for path in sorted(self.files)]
        self._key = blake3(json.dumps(listed).encode()).digest()

    def hash(self, name: str) -> str:
        return blake3(name.encode(errors="surrogatepass"), key=self._key).hexdigest(12)

    def record(
        self, baseline: Baseline, visible: Iterable[str], outputs: Iterable[str]
    ) -> dict[str, Any]:
        """For the journal. ``visible`` are other tests' ids; ``outputs``, what the run wrote."""
        tests = [[self.hash(name), *rest] for name, *rest in baseline.tests]
        text = json.dumps(attrs.evolve(baseline, tests=tests).to_data(), ensure_ascii=False)
        return {
            "key": self.hash(""),
            "baseline": _replace_words(text, self._hashed_words()),
            "families": {self.hash(c.id): self.hash(_family(c)) for c in baseline.cases},
            "visible": sorted(map(self.hash, visible)),
            "outputs": sorted(map(self.hash, outputs)),
        }

    def read(self, record: dict[str, Any]) -> HiddenBaseline | None:
        """None if the tests are not those that it was recorded with."""
        if "sealed" in record:
            return self._read_sealed(record)
        if record["key"] != self.hash(""):
            return None
        words = {hashed: word for word, hashed in self._hashed_words().items()}
        baseline = Baseline(**json.loads(_replace_words(record["baseline"], words)))
        visible, outputs = set(record["visible"]), set(record["outputs"])
        return HiddenBaseline(baseline, record["families"], visible, outputs)

    def named(self, known: HiddenBaseline, cases: list[Case]) -> Baseline:
        """The baseline with ids in place of hashes, as far as a new run's ``cases`` show them."""
        # A module or class that failed as a whole is named by the start of its tests' ids.
        ids = (c.id[: end.start()] for c in cases for end in re.finditer(r"::|[./]|$", c.id))
        names = {self.hash(name): name for name in ids}
        relatives = {self.hash(_family(case)): case.id for case in cases}
        tests = [
            [names.get(hashed) or relatives.get(known.families[hashed], hashed), *rest]
            for hashed, *rest in known.baseline.tests
        ]
        return attrs.evolve(known.baseline, tests=tests)

    def _hashed_words(self) -> dict[str, str]:
        """Paths are hashed word by word, since compilers name their output after the source."""
        return {word: self.hash(word) for word in re.findall(r"\w+", " ".join(self.files))}

    def _read_sealed(self, record: dict[str, Any]) -> HiddenBaseline | None:
        """Journals of version 0.1 hold the baseline masked with a keyed stream."""
        salt, body = bytes.fromhex(record["salt"]), bytes.fromhex(record["sealed"])
        if record["check"] != blake3(b"check" + salt + body, key=self._key).hexdigest():
            return None
        stream = blake3(b"mask" + salt, key=self._key).digest(length=len(body))
        packed = (int.from_bytes(body) ^ int.from_bytes(stream)).to_bytes(len(body))
        baseline, visible, outputs = json.loads(zlib.decompress(packed))
        return self.read(self.record(Baseline(**baseline), visible, outputs))


def _family(case: Case) -> str:
    return runner_of(case).family(case)


def _replace_words(text: str, words: dict[str, str]) -> str:
    return re.sub(r"\w+", lambda found: words.get(found[0], found[0]), text)


def _raise(error: OSError) -> None:
    raise error
