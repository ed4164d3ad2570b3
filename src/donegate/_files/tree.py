"""A tree is each file's path, kind and BLAKE3 digest."""

from __future__ import annotations

import os
import stat
from array import array
from collections.abc import Iterator, Mapping
from operator import attrgetter
from pathlib import Path

import attrs
from blake3 import blake3

# A path's entry is one letter and a digest: f file, x executable, l link, s special (a FIFO or
# socket), u unreadable. A link's digest is of its target's name; that of the file behind follows.
Tree = dict[str, str]
ABSENT = "-"
# One folder's files: their names joined by slashes, and their stamps packed in the same order.
# A stamp differs after any write. In this form an unchanged folder costs one comparison.
Listing = tuple[str, bytes]

CACHES = frozenset(
    "__pycache__ .pytest_cache .mypy_cache .ruff_cache .hypothesis .donegate .DS_Store".split()
)
HISTORIES = frozenset({".git", ".hg", ".svn", ".jj"})
TOOL_FOLDERS = HISTORIES | {".tox", ".nox", "node_modules"}
READ = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
_CHUNK = 1 << 20
stamped = attrgetter("st_ctime_ns", "st_mtime_ns", "st_size", "st_ino")


@attrs.frozen
class Scan:
    """The tree at one moment, and the folders that were left out of it."""

    tree: Tree
    skipped: tuple[str, ...] = ()
    listings: dict[str, Listing] = attrs.Factory(dict)

    def written_since(self, before: Scan) -> set[str]:
        """The paths that were written in between, even if with the content that they had."""
        paths = set(difference(before.tree, self.tree))
        for folder, listing in self.listings.items():
            if listing != (old := before.listings.get(folder)):
                written = unpacked(listing).items() - unpacked(old).items()
                paths.update(folder + name for name, _ in written)
        return paths


def packed(files: Mapping[str, os.stat_result]) -> Listing:
    return "/".join(files), array("q", map(hash, map(stamped, files.values()))).tobytes()


def unpacked(listing: Listing | None) -> dict[str, int]:
    return dict(zip(listing[0].split("/"), array("q", listing[1]), strict=True)) if listing else {}


def has_content(entry: str) -> bool:
    return entry[0] in "fxl"


def chunks(path: str | Path) -> Iterator[bytes]:
    """A regular file's content, piece by piece. Never blocks on a FIFO."""
    descriptor = os.open(path, READ)
    try:
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            raise OSError(f"{path} is not a regular file")
        while chunk := os.read(descriptor, _CHUNK):
            yield chunk
    finally:
        os.close(descriptor)


def file_digest(path: str | Path) -> str:
    """The digest of a file's content, or ``ABSENT`` if it cannot be read."""
    hasher = blake3()
    try:
        for chunk in chunks(path):
            hasher.update(chunk)
    except OSError:
        return ABSENT
    return hasher.hexdigest()


def entry_of(path: str, status: os.stat_result) -> str:
    """The entry of what was listed with this status. A FIFO or a device is never opened."""
    try:
        if stat.S_ISLNK(status.st_mode):
            return f"l{blake3(os.fsencode(os.readlink(path))).hexdigest()}{file_digest(path)}"
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
            return "s"
        descriptor = os.open(path, READ)
        try:
            # Most files are small. To ask for one byte more shows their end in a single read.
            hasher = blake3(first := os.read(descriptor, min(status.st_size + 1, _CHUNK)))
            while len(first) != status.st_size and (chunk := os.read(descriptor, _CHUNK)):
                hasher.update(chunk)
        finally:
            os.close(descriptor)
    except FileNotFoundError:
        return ABSENT
    except OSError:
        return f"u{hash(stamped(status))}"
    return ("x" if status.st_mode & stat.S_IXUSR else "f") + hasher.hexdigest()


def difference(old: Tree, new: Tree) -> Tree:
    """The entries that turn ``old`` into ``new``, with ``ABSENT`` for a deletion."""
    if old is new:
        return {}
    changed = {path: entry for path, entry in new.items() if old.get(path) != entry}
    return changed | dict.fromkeys(old.keys() - new.keys(), ABSENT)


def patched(tree: Tree, changes: Tree) -> Tree:
    """The inverse of ``difference``."""
    if not changes:
        return tree
    return {path: entry for path, entry in (tree | changes).items() if entry != ABSENT}
