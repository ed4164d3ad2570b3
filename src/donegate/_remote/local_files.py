"""Writing the other side's files into a folder here, so that none of them leads out of it.

A link that might lead out is pointed at a stand-in, in the folder ``outside`` beside the files.
The stand-in's path spells the real target, and it holds what the link leads to over there.
"""

from __future__ import annotations

import os
import re
import shutil
import stat
from pathlib import Path
from urllib.parse import quote_from_bytes, unquote_to_bytes

from blake3 import blake3

OUTSIDE = "outside"


def remove(root: Path, path: str) -> None:
    file = root / path
    if not (_has_real_parents(file) and os.path.lexists(file)):
        return
    if file.is_dir() and not file.is_symlink():
        shutil.rmtree(file)
    else:
        file.unlink()


def write(root: Path, path: str, mode: int, content: bytes | None) -> None:
    """Make a folder, a link or a file. Anything else, or one with no content, becomes a FIFO."""
    file = root / path
    if not _has_real_parents(file):
        return  # it lies behind a link
    file.parent.mkdir(parents=True, exist_ok=True)
    if stat.S_ISDIR(mode):
        if file.is_symlink() or not file.is_dir():
            file.unlink(missing_ok=True)
            file.mkdir()
        return
    ready = root / ".donegate"  # no scan sees it; whoever reads meanwhile gets the old or the new
    ready.unlink(missing_ok=True)
    if stat.S_ISLNK(mode) and content:
        target = os.fsdecode(content) if _stays_inside(path, content) else _way(path, content)
        ready.symlink_to(target)
    elif stat.S_ISREG(mode) and content is not None:
        ready.write_bytes(content)
        ready.chmod(mode & 0o777 | 0o600)
    else:
        os.mkfifo(ready)
    if file.is_dir() and not file.is_symlink():
        shutil.rmtree(file)
    ready.replace(file)


def touch(root: Path, path: str) -> None:
    if _has_real_parents(root / path):
        os.utime(root / path, follow_symlinks=False)


def stand_in(root: Path, path: str, behind: bytes | None, origin: str) -> None:
    """Give a link what it leads to. ``origin`` is the path of ``root`` on the other side."""
    link = root / path
    if not (_has_real_parents(link) and link.is_symlink()):
        return
    if (target := target_of(link, path)) == (way := os.readlink(link)):
        return
    file = Path(os.path.normpath(link.parent / way))
    file.parent.mkdir(parents=True, exist_ok=True)
    file.unlink(missing_ok=True)
    if (inner := os.path.normpath(target)).startswith(origin + "/"):
        file.symlink_to(os.path.relpath(root / inner[len(origin) + 1 :], file.parent))
    elif behind is not None:
        file.write_bytes(behind)


def target_of(link: Path, path: str) -> str:
    """What a link says on the other side."""
    way = os.readlink(link)
    spelled = way.removeprefix(_start(path))
    return way if spelled == way else os.fsdecode(unquote_to_bytes(spelled[:-1].replace("/", "")))


def _stays_inside(path: str, target: bytes) -> bool:
    """A ".." after a name may follow another link, and so lead anywhere."""
    rest = re.sub(rb"^(?:\.\.(?:/|\Z)){0,%d}" % path.count("/"), b"", target)
    return not rest.startswith(b"/") and b".." not in rest.split(b"/")


def _way(path: str, target: bytes) -> str:
    spelled = quote_from_bytes(target, safe="").replace(".", "%2E")
    return _start(path) + "/".join(re.findall(".{1,200}", spelled)) + "."


def _start(path: str) -> str:
    return "../" * (path.count("/") + 1) + f"{OUTSIDE}/{blake3(os.fsencode(path)).hexdigest(8)}/"


def _has_real_parents(file: Path) -> bool:
    return os.path.realpath(file.parent) == str(file.parent)
