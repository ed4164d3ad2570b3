"""The other side's files, kept up to date in a folder here, where they are scanned and read.

One trip lists what has changed, and a second fetches it. Skipped folders do not travel, except
for the files in them that are ``followed``.
"""

from __future__ import annotations

import hashlib
import marshal
import os
import re
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path, PurePosixPath

import attrs
from filelock import FileLock, Timeout

from donegate._common.secrets import looks_built
from donegate._exec.control import POLL, Control
from donegate._files.git import Checkout
from donegate._files.ignore import Rules
from donegate._files.scanner import MARKING_NAMES, Scanner
from donegate._files.secret_files import holds_secrets
from donegate._files.stamps import walk
from donegate._files.store import Store
from donegate._files.tree import CACHES, Tree, stamped
from donegate._remote import local_files
from donegate._remote.connection import Connection, Reply, quote
from donegate._remote.listing import Entry, entries_of, is_plain

_RECENT = 200  # lines that are sent before the whole listing is
_BATCH = 32 << 20  # bytes fetched in one trip, unless a single file is larger
_MOST_SECRETS = 200  # files that are fetched from skipped folders, to mask what they hold
_LARGEST_SECRET = 1 << 20  # bytes of such a file; a larger one is data
_PLACE = """
part path pwd -P
part env env -0
[ -d "${TMPDIR:-/tmp}" ] && part temporary sh -c 'cd "${TMPDIR:-/tmp}" && pwd -P'
"""


@attrs.define
class _Memo:
    """What processes that share a mirror know of it. To lose it costs a fetch, and no more."""

    lines: list[bytes] = attrs.Factory(list)  # the last listing
    held: dict[str, tuple[bytes, int]] = attrs.Factory(dict)  # each path's lines, and local stamp
    # Not entered: paths that start with "./", and names, until one such folder turns out to count.
    skipped: set[str] = attrs.Factory(lambda: {".git", "node_modules", ".tox", ".nox"})
    followed: set[str] = attrs.Factory(set)  # as words for the shell


class _HoldsSecrets(Exception):
    """The store takes no secret file, so the mirror must move to a folder of this process's own."""


class Mirror(Scanner):
    def __init__(
        self, connection: Connection, store: Store, name: str, rules: Rules, baseline: Tree | None
    ) -> None:
        folder = store.folder("mirrors").resolve() / name
        super().__init__(folder / "files", rules, baseline)
        self.root.mkdir(parents=True, exist_ok=True)
        self._is_lasting = store.path is not None
        self.connection = connection
        self.path = Path(connection.remote.path)  # on the other side, with its links resolved
        self.environ: dict[str, str] = {}
        self.known = _Memo()
        self._entries: dict[str, Entry] = {}
        self._unlisted: list[str] = []  # small files in the skipped folders
        self._file = folder / "memo"

    def update(self, control: Control, *, fresh: bool = False, follow: Iterable[str] = ()) -> None:
        """``fresh`` trusts no stamp, and fetches every file."""
        try:
            self._update(control, fresh, follow)
        except _HoldsSecrets:
            self._file = Store().folder("mirrors") / self.root.parent.name / "memo"
            self.root = self._file.with_name("files")
            self.root.mkdir(parents=True, exist_ok=True)
            self.known.held, self._is_lasting = {}, False
            self._update(control, fresh, follow)

    def _update(self, control: Control, fresh: bool, follow: Iterable[str]) -> None:
        with self._turn(control):
            self.known.followed.update(follow)
            if fresh:
                self.known.held = dict.fromkeys(self.known.held, (b"", 0))
            while True:
                entries = self._list(control)
                if self._baseline is None:
                    rules = [e for e in entries if e.path.rpartition("/")[2] == ".gitignore"]
                    self._fetch(rules, control)
                entries, is_whole = self._choose_folders(entries)
                if is_whole:
                    break
            self._check_size(entries)
            if self._is_lasting and any(map(self._is_secret, _files_among(entries))):
                raise _HoldsSecrets
            kept = {entry.path for entry in entries}
            for path in sorted({*self.known.held, *walk(self.root)} - kept):
                local_files.remove(self.root, path)
                self.known.held.pop(path, None)
            self._fetch(entries, control)
        # A link's entry holds the digest of the file behind it, which may be in a skipped folder.
        behind = (os.path.realpath(self.root / e.path) for e in entries if e.is_behind)
        self.follow(control, [os.path.relpath(path, self.root) for path in behind])

    def follow(self, control: Control, paths: Iterable[str], globs: Iterable[str] = ()) -> None:
        """Fetch these too, now and from now on. ``globs`` are words for the shell."""
        words = {quote(f"./{p}") for p in paths if self._skipped_above(p) and is_plain(p)}
        if words := words.union(globs) - self.known.followed:
            self.update(control, follow=words)

    def settings(self) -> str:
        """The shell lines that tell the other side's ``tree`` what to list."""
        hidden = quote(f"//{'//'.join(sorted(CACHES))}//")
        skipped = quote(f"//{'//'.join(sorted(self.known.skipped))}//")
        followed = " ".join(sorted(self.known.followed))
        variables = f"hidden={hidden} skipped={skipped} markers={quote(' '.join(MARKING_NAMES))}"
        return f"{variables}\nfollowed() {{ walk {followed}; }}\n"

    def digest(self) -> str:
        return _digest(self.known.lines)

    def environments(self) -> list[str]:
        return [os.path.dirname(path) for path in self._entries if path.endswith("/pyvenv.cfg")]

    def _skipped_above(self, path: str) -> str:
        """The skipped folder that a path lies in, if any."""
        parents = (path[:n] for n, letter in enumerate(path) if letter == "/")
        return next(filter(self._skips.get, parents), "")

    def _is_secret(self, path: str) -> bool:
        if not holds_secrets(path, self.rules):
            return False
        folder = self._skipped_above(path)
        return not (folder and (looks_built(path) or self._is_made_by_a_tool(folder)))

    def _learn(self, folder: str) -> None:
        """Done while choosing folders: a repository around the mirror has no say."""

    def _exists(self, path: str) -> bool:
        return path in self._entries

    @contextmanager
    def _turn(self, control: Control) -> Iterator[None]:
        lock = FileLock(self._file.with_name("lock"))
        try:
            while not lock.is_locked:
                control.checkpoint()
                with suppress(Timeout):
                    lock.acquire(POLL)
            saved = b""
            with suppress(OSError, ValueError, EOFError, TypeError):
                self.known = _Memo(*marshal.loads(saved := self._file.read_bytes()))
            yield
            if (data := marshal.dumps(attrs.astuple(self.known, recurse=False), 2)) != saved:
                self._file.write_bytes(data)
        except ValueError as error:
            raise self.connection.trouble("remote_failed", f"cannot be read: {error}") from error
        except OSError as error:
            what = f"cannot be copied to {self.root}: {error.strerror or error}."
            raise self.connection.trouble("no_room", what) from error
        finally:
            lock.release()

    def _list(self, control: Control) -> list[Entry]:
        """Bring the listing up to date: from its latest lines if their digest allows, or whole."""
        is_first = self._baseline is None and not self.environ
        how_many = _RECENT if self.known.lines else "+1"  # to tail, that is all
        script = f"{self.settings()}part changes changes {self.digest()} {how_many}{_PLACE}"
        folders = (quote(path) for path in self.known.skipped if path.startswith("./"))
        script += f"part small small_files {' '.join(folders)}\n"
        reply = self.connection.ask(f"{script}checkout" if is_first else script, control)
        self._unlisted = list(filter(is_plain, re.findall(r"(?m)^\./(.+)", reply.text("small"))))
        self._read_place(reply, is_first)
        digest, *lines = reply.one("changes").split(b"\n")
        listed = entries_of([*self.known.lines, *lines])
        entries = list({(entry.path, entry.is_behind): entry for entry in listed}.values())
        is_right = _digest(entry.line for entry in entries).encode() == digest
        if self.known.lines and not is_right:  # such as after a deletion
            reply = self.connection.ask(f"{self.settings()}part tree tree", control)
            entries = reply.entries("tree")
        return sorted(entries)

    def _read_place(self, reply: Reply, is_first: bool) -> None:
        self.path = Path(reply.text("path")[:-1])
        self.environ = dict(pair.partition("=")[::2] for pair in reply.text("env").split("\0")[:-1])
        self.connection.temporary = PurePosixPath(reply.text("temporary")[:-1] or "/tmp")
        if is_first and reply["inside"]:
            inner = rf"(?m)^worktree {re.escape(str(self.path))}/(.+)"
            checkout = Checkout(
                inside=PurePosixPath(reply.text("inside").lstrip("/")),
                rules=reply["rules"],
                gitignores=reply["above"],
                tracked=reply.text("tracked").split("\0")[:-1],
                ignore_case=reply.text("ignore-case").strip() == "true",
                worktrees=re.findall(inner, reply.text("worktrees")),
            )
            self.rules.learn_checkout(checkout)

    def _choose_folders(self, entries: list[Entry]) -> tuple[list[Entry], bool]:
        """The entries less those of skipped folders, and whether none are missing."""
        self._entries = {entry.path: entry for entry in entries if not entry.is_behind}
        before = self.known.skipped
        self.known.skipped, is_whole = self._skipped_folders(before)
        new = tuple(f"{path[2:]}/" for path in self.known.skipped - before)
        # The gate masks the secrets that it has read, and this listing is the last to show these.
        leaving = (e for e in entries if e.path.startswith(new) and e.size <= _LARGEST_SECRET)
        secret = filter(self._is_secret, sorted({*_files_among(leaving), *self._unlisted}))
        found = {quote(f"./{path}") for path in islice(secret, _MOST_SECRETS)} - self.known.followed
        self.known.followed |= found
        markers = {folder + name for folder in new for name in MARKING_NAMES}
        kept = [e for e in entries if e.path in markers or not e.path.startswith(new)]
        self.known.lines = [entry.line for entry in kept]
        return kept, is_whole and not (found or (new and self.known.followed))

    def _skipped_folders(self, before: set[str]) -> tuple[set[str], bool]:
        """What to skip from now on, and whether all that was skipped ``before`` was rightly so."""
        skipped = {name for name in before if not name.startswith("./")}
        entered, is_whole = {""}, True
        if self._baseline is None and "" not in self.rules.gitignore:
            self.rules.learn(self.root, "")
        for path, entry in self._entries.items():
            parent, _, name = path.rpartition("/")
            if not (stat.S_ISDIR(entry.mode) and parent in entered):
                continue
            if self._is_skipped(path):
                if name not in skipped:
                    skipped.add(f"./{path}")
            elif name in before or f"./{path}" in before:
                skipped.discard(name)
                is_whole = False
            else:
                entered.add(path)
                if self._baseline is None and f"{path}/.gitignore" in self._entries:
                    self.rules.learn(self.root, f"{path}/")
        return skipped, is_whole

    def _check_size(self, entries: list[Entry]) -> None:
        most = self.connection.remote.max_mb
        if sum(entry.size for entry in entries) > most << 20:
            largest = max(entries, key=lambda entry: entry.size)
            raise self.connection.trouble(
                "remote_too_large",
                f"holds over {most} MB. The largest file is {largest.path!r}, with "
                f"{largest.size >> 20} MB. Move data to an ignored folder, or raise max_mb.",
            )

    def _fetch(self, entries: list[Entry], control: Control) -> None:
        """Fetch those that changed: over there, or here, where a verifier may have written."""
        behind = {entry.path: entry for entry in entries if entry.is_behind}
        stale: list[tuple[Entry, Entry | None]] = []
        for entry in (entry for entry in entries if not entry.is_behind):
            pair = entry, behind.get(entry.path)
            if self.known.held.get(entry.path) == self._state(*pair):
                continue
            if stat.S_ISLNK(entry.mode) or (stat.S_ISREG(entry.mode) and entry.size):
                stale.append(pair)
            else:
                self._write(*pair, b"", None)
        if stale:
            # A file is read a tick of its clock after it was listed. So a write that comes after
            # the reading cannot leave the listed stamp.
            is_coarse = all(entry.changed.endswith(".000000000") for entry, _ in stale)
            time.sleep(2.1 if is_coarse else 0.02)
        while stale:
            batch, size = [], 0
            while stale and size < _BATCH:
                batch.append(stale.pop())
                size += sum(entry.size for entry in batch[-1] if entry) + 1000
            self._fetch_batch(batch[::-1], size, control)

    def _fetch_batch(
        self, batch: list[tuple[Entry, Entry | None]], size: int, control: Control
    ) -> None:
        links = [entry.path for entry, _ in batch if stat.S_ISLNK(entry.mode)]
        files = [entry.path for entry, behind in batch if behind or stat.S_ISREG(entry.mode)]
        words = [f'"$tmp/mark" {quote(f"./{path}")}' for path in files]
        reads = [f"cat {' '.join(words[n : n + 200])}" for n in range(0, len(words), 200)]
        reads += [f"printf $mark; readlink -n {quote(f'./{path}')}" for path in links]
        script = 'temporary; printf $mark >"$tmp/mark" || broken write\nfetch() {\n'
        script += "\n".join(reads) + "\n} 2>/dev/null\npart files fetch"
        pieces = self.connection.ask(script, control, limit=size + _BATCH).pieces("files")
        if len(pieces) != len(files) + len(links):
            raise ValueError("it sent only some of the files")
        contents = dict(zip(files, pieces, strict=False))
        targets = dict(zip(links, pieces[len(files) :], strict=True))
        for entry, behind in batch:
            content = contents.get(entry.path) or None  # none came: it cannot be read
            self._write(entry, behind, targets.get(entry.path, content), content)

    def _write(
        self, entry: Entry, behind: Entry | None, content: bytes | None, linked: bytes | None
    ) -> None:
        local_files.write(self.root, entry.path, entry.mode, content)
        if stat.S_ISLNK(entry.mode):
            local_files.stand_in(self.root, entry.path, behind and (linked or b""), str(self.path))
        self.known.held[entry.path] = self._state(entry, behind)

    def _state(self, entry: Entry, behind: Entry | None) -> tuple[bytes, int]:
        try:
            status = os.lstat(f"{self.root}/{entry.path}")
        except OSError:
            return b"", -1
        if stat.S_ISDIR(entry.mode):
            return b"folder", stat.S_ISDIR(status.st_mode)
        return entry.line + (behind.line if behind else b""), hash(stamped(status))


def _files_among(entries: Iterable[Entry]) -> list[str]:
    return [entry.path for entry in entries if not stat.S_ISDIR(entry.mode)]


def _digest(lines: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\n".join(sorted(lines))).hexdigest()
