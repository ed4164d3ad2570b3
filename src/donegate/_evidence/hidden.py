"""Tests that the agent must not see: reading them, placing them, and sealing what is known."""

from __future__ import annotations

import json
import os
import zlib
from pathlib import Path, PurePosixPath
from typing import Any

from blake3 import blake3

from donegate._files.tree import CACHES, chunks
from donegate._files.variant import Variant

_TOOL_FOLDERS = frozenset(".git .hg .svn .jj .tox .nox node_modules".split())


class HiddenTests:
    """The files of a folder, by the paths that they take in a copy of the workspace."""

    def __init__(self, folder: Path, into: str) -> None:
        self.files: dict[str, bytes] = {}
        programs = set()
        for parent, folders, names in os.walk(folder, followlinks=True, onerror=_raise):
            folders[:] = set(folders) - CACHES - _TOOL_FOLDERS
            for file in (Path(parent, name) for name in names if name not in CACHES):
                path = PurePosixPath(into, file.relative_to(folder).as_posix()).as_posix()
                self.files[path] = b"".join(chunks(file))
                if os.access(file, os.X_OK):
                    programs.add(path)
        self.variant = Variant(write=self.files, executable=programs)
        listed = [(path, blake3(self.files[path]).hexdigest()) for path in sorted(self.files)]
        self._key = blake3(json.dumps(listed).encode()).digest()

    def seal(self, data: Any) -> dict[str, Any]:
        """JSON data in a form that only a holder of these very tests can read.

        A baseline names every test, and goes into a journal that the agent may be able to read.
        """
        salt = os.urandom(16)
        body = self._masked(zlib.compress(json.dumps(data).encode()), salt)
        return {"salt": salt.hex(), "sealed": body.hex(), "check": self._check(salt + body)}

    def unseal(self, sealed: dict[str, Any]) -> Any:
        """None if the tests are not those that it was sealed with."""
        salt, body = bytes.fromhex(sealed["salt"]), bytes.fromhex(sealed["sealed"])
        if sealed["check"] != self._check(salt + body):
            return None
        return json.loads(zlib.decompress(self._masked(body, salt)))

    def _masked(self, data: bytes, salt: bytes) -> bytes:
        stream = blake3(b"mask" + salt, key=self._key).digest(length=len(data))
        return (int.from_bytes(data) ^ int.from_bytes(stream)).to_bytes(len(data))

    def _check(self, data: bytes) -> str:
        return blake3(b"check" + data, key=self._key).hexdigest()


def _raise(error: OSError) -> None:
    raise error
