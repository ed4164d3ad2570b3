"""Large trees in the store, in pieces that are named by their content.

A tree is split sixteen ways by the checksums of its paths, again and again until a piece is small.
Two trees that differ in a few files so share all but a few pieces.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from zlib import crc32

from donegate._common.errors import DoneGateError
from donegate._files.store import Store
from donegate._files.tree import Tree

_PIECE = 128  # files, at most


def save_tree(store: Store, tree: Tree, shift: int = 0) -> str:
    """Returns the tree's name: ``t`` and a digest."""
    piece: Tree | list[str] = tree
    if len(tree) > _PIECE and shift < 32:
        parts: list[Tree] = [{} for _ in range(16)]
        for path, entry in tree.items():
            parts[crc32(path.encode(errors="surrogatepass")) >> shift & 15][path] = entry
        piece = [save_tree(store, part, shift + 4) for part in parts]
    return "t" + store.put(json.dumps(piece, sort_keys=True, separators=(",", ":")).encode())


def load_tree(store: Store, name: str) -> Tree:
    """Raises ``DoneGateError`` if a piece is missing or damaged."""
    tree, names = {}, [name]
    for name in names:
        piece = json.loads(store.get(name[1:]))
        if isinstance(piece, list):
            names.extend(piece)
        else:
            tree.update(piece)
    return tree


def named_in(store: Store, journals: Iterable[str]) -> set[str]:
    """The digests of all the objects that these texts name, themselves or through a tree."""
    found, texts = set[str](), list(journals)
    for text in texts:
        for kind, digest in re.findall(r'"([fxlt])([0-9a-f]{64})', text):
            if kind == "t" and digest not in found:
                with suppress(DoneGateError):
                    texts.append(store.get(digest).decode())
            found.add(digest)
    return found
