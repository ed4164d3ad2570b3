"""When a file's status can stand for its content, and a folder's for its list of names."""

from __future__ import annotations

import os
from contextlib import suppress

_LOCAL = frozenset(b"ext2 ext3 ext4 xfs btrfs f2fs zfs tmpfs overlay".split())


def is_settled(status: os.stat_result, now: int) -> bool:
    """A second edit within one tick of the file system's clock would leave the same stamp."""
    changed = status.st_ctime_ns
    tick = 100_000_000 if changed % 1_000_000_000 else 2_100_000_000
    return changed + tick < now and os.name == "posix"  # elsewhere ctime is the creation time


def stamps_folders(device: int) -> bool:
    """Whether a folder's times are sure to move with its names. Shared mounts may not move them."""
    with suppress(OSError), open("/proc/self/mountinfo", "rb") as mounts:
        number = f"{os.major(device)}:{os.minor(device)}".encode()
        for fields in map(bytes.split, mounts):
            if fields[2] == number:
                return fields[fields.index(b"-") + 1] in _LOCAL
    return False
