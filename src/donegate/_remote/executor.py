"""Running a job on the other side, in one trip: its folders go over, and its results come back."""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from donegate._common.errors import CannotVerify
from donegate._common.text import scrub
from donegate._exec import confinement
from donegate._exec.control import Cancelled, Control, OutOfTime
from donegate._exec.process import CommandResult, Job
from donegate._exec.running import shortened
from donegate._files.relocating import replaced
from donegate._files.scratch import Scratch
from donegate._files.stamps import walk
from donegate._files.temporary import needing_room
from donegate._remote import local_files
from donegate._remote.connection import LARGEST_REPLY, Reply, quote, writing
from donegate._remote.listing import Entry, entries_of, entry_of
from donegate._remote.mirror import Mirror

_MOST_OUTPUT = LARGEST_REPLY // 2
_KILLED = -9


class RemoteScratch(Scratch):
    """A copy of the mirror. For each command, the other side makes a copy that differs as it does.

    Of a test run, only the names of the written files come back, and the ``followed`` files.
    """

    for_tests = False


class RemoteExecutor:
    def __init__(self, mirror: Mirror) -> None:
        self._mirror = mirror
        self._passed_trial: bool | None = None

    def can_confine(self) -> bool:
        if not confinement.is_wanted():
            return False
        if self._passed_trial is None:
            cwd, env = self._mirror.path, self._mirror.environ
            self._passed_trial = confinement.passes_trial(self._run, env, cwd)
        return self._passed_trial

    def run(self, job: Job) -> CommandResult:
        if job.confined and not self.can_confine():
            raise confinement.unavailable()
        return self._run(job)

    def _run(self, job: Job) -> CommandResult:
        connection, control = self._mirror.connection, job.control
        trip = _Trip(self._mirror, job)
        started = time.monotonic()
        seconds = max(min(job.timeout, control.deadline - started + 1), 0)
        script = trip.script(seconds)
        try:
            reply = connection.ask(script, control, folder=trip.folder, seconds=seconds)
        except (Cancelled, OutOfTime, KeyboardInterrupt):
            # Not every way there tells the other side that nobody is listening any more.
            with suppress(CannotVerify, OutOfTime):
                connection.ask('rm -f "$tmp/wanted"', Control(5), folder=trip.folder)
            raise
        control.checkpoint()
        output, status = trip.as_seen(reply.one("output")), reply.text("status").split()
        if len(output) > _MOST_OUTPUT:
            raise connection.too_large()
        try:
            with needing_room():
                trip.bring_back(reply)
        except ValueError as error:
            raise connection.trouble("remote_failed", f"cannot be read: {error}") from error
        if reply.text("changes").strip() != self._mirror.digest():
            self._mirror.update(control)
        if job.on_output:
            job.on_output(output)
        code = int(status[0]) if status and status[0].isdecimal() else _KILLED
        text = scrub(shortened(output), {**os.environ, **job.env})
        return CommandResult(code, text, "late" in status, time.monotonic() - started)


class _Trip:
    """One job's script and reply. The two sides share no path, so each of ours gets one there."""

    def __init__(self, mirror: Mirror, job: Job) -> None:
        scratch = job.scratch
        self._mirror, self._job, self._scratch = mirror, job, scratch
        self._cwd = str(scratch.cwd if scratch else mirror.path)
        new = mirror.connection.new_folder()
        self.folder = PurePosixPath(self._cwd).parent.parent if scratch else new
        # A temporary folder that was made for the job, as for held-out tests, is made there too.
        own = job.env.get("TMPDIR", "")
        private = [own] if own != mirror.environ.get("TMPDIR") and "/donegate-" in own else []
        self._shared = [*job.readable, *job.writable]
        self._places = {
            str(folder): f"{self.folder}/{n}"
            for n, folder in enumerate(dict.fromkeys([*self._shared, *map(Path, private)]))
        }
        self._moved = {
            Path(here).as_uri(): Path(there).as_uri() for here, there in self._places.items()
        }
        self._moved |= self._places | {str(mirror.root): self._cwd}
        if scratch:
            self._moved[str(scratch.root)] = self._cwd

    def script(self, seconds: float) -> str:
        mirror, job, root = self._mirror, self._job, quote(self._mirror.path)
        lines = [
            mirror.settings(),
            "temporary",
            f"mkdir {' '.join(map(quote, self._places.values()))}",
        ]
        for folder in self._shared:
            lines += self._sending(folder, self._places[str(folder)])
        if job.stdin:
            lines.append(writing(f"{self.folder}/input", job.stdin.read()))
        if self._scratch:
            lines += self._copying(self._scratch)
        lines = [*lines[:2], *(f"{line} || broken write its files" for line in lines[2:])]
        command = [replaced(word, self._moved) for word in job.arguments]
        if job.confined:
            temporary = f"{self.folder}/temporary"
            command[:0] = confinement.jailed(job, temporary, moved=self._there, python="python3")
        words = [*self._variables(), *command]
        lines += [
            f"run {seconds:.3f} {_MOST_OUTPUT} {' '.join(map(quote, words))}",
            'needs_room "$tmp"; [ "$status" = 0 ] || needs_room "$PWD"',
            'part status echo "$status" $([ -e "$tmp/late" ] && echo late)',
            'part output cat "$tmp/output"',
            *(f"part {n} folder {quote(self._places[str(f)])}" for n, f in enumerate(job.writable)),
        ]
        if self._scratch:
            for_tests = getattr(self._scratch, "for_tests", False)
            lines.append(f"outcome {'followed' if for_tests else 'after'}")
        return "\n".join([*lines, f"enter {root}", f"part changes changes {mirror.digest()} 0"])

    def _there(self, folder: Path) -> str:
        return self._places.get(str(folder), self._cwd)

    def as_seen(self, data: bytes) -> bytes:
        """As if the copy had been at the workspace's own path, like an overlay."""
        return data.replace(os.fsencode(self._cwd), bytes(self._mirror.path))

    def bring_back(self, reply: Reply) -> None:
        for n, folder in enumerate(self._job.writable):
            for entry, content in _delivered(reply, str(n)):
                if stat.S_ISREG(entry.mode):
                    local_files.write(
                        folder.resolve(), entry.path, entry.mode, self.as_seen(content)
                    )
        if not self._scratch:
            return
        root = self._scratch.root
        gone, written = (entries_of(reply.one(name).split(b"\n")) for name in ("gone", "written"))
        for path in {entry.path for entry in gone} - {entry.path for entry in written}:
            local_files.remove(root, path)
        contents = {entry.path: content for entry, content in _delivered(reply, "contents")}
        for entry in sorted(entry for entry in written if not entry.is_behind):
            if entry.path in contents or not os.path.lexists(root / entry.path):
                content = self.as_seen(contents.get(entry.path, b""))
                local_files.write(root, entry.path, entry.mode, content)
            else:
                local_files.touch(root, entry.path)

    def _variables(self) -> list[str]:
        """As arguments for ``env``: how the job's differ from those that the other side has."""
        theirs, env = self._mirror.environ, dict(self._job.env)
        moved = self._moved
        if self._scratch:
            moved = moved | {str(self._mirror.path): self._cwd}
            # These would install into a folder that the workspace uses too.
            if "UV_PROJECT_ENVIRONMENT" in env:
                env["UV_NO_SYNC"] = "1"
            if "CARGO_TARGET_DIR" in env:
                env["CARGO_TARGET_DIR"] = f"{self.folder}/temporary/target"
        env = {name: replaced(value, moved) for name, value in env.items()}
        unset = [word for name in theirs.keys() - env.keys() for word in ("-u", name)]
        return [*unset, "--", *(f"{k}={v}" for k, v in env.items() if theirs.get(k) != v)]

    def _sending(self, folder: Path, there: str) -> Iterator[str]:
        paths = sorted(walk(folder))
        if inner := {quote(f"{there}/{os.path.dirname(path)}") for path in paths if "/" in path}:
            yield f"mkdir -p {' '.join(sorted(inner))}"
        for path in paths:
            yield creating(folder, path, f"{there}/{path}", self._moved)

    def _copying(self, scratch: Scratch) -> Iterator[str]:
        mirror, copy = self._mirror, quote(self._cwd)
        # What the tests could not read in the workspace, they do without in the copy.
        yield f'mkdir -p {copy} && {{ cp -a ./. {copy} 2>/dev/null || needs_room "$tmp"; }}'
        yield f"cd {copy}"
        for folder in mirror.environments():
            yield f"{{ repoint {quote(mirror.path)} {copy} {quote(f'./{folder}')}; :; }}"
        here, there = _signatures(mirror.root), _signatures(scratch.root)
        inward = f"{mirror.path}/"  # a link with such a target would lead back to the real files
        for path in sorted(here.keys() - there.keys()):
            yield f"clear {quote(f'./{path}')}"
        for path, signature in sorted(there.items()):
            if signature != here.get(path) or str(signature).startswith(inward):
                moved = self._moved
                if isinstance(signature, str):
                    moved = moved | {str(mirror.path): self._cwd}
                yield f"clear {quote(f'./{path}')}"
                yield creating(scratch.root, path, f"./{path}", moved)
        yield 'tree >"$tmp/before"'


def creating(root: Path, path: str, there: str, moved: Mapping[str, str]) -> str:
    """The shell line that makes a file or link of ours on the other side."""
    file = root / path
    if file.is_symlink():
        return (
            f"ln -s -- {quote(replaced(local_files.target_of(file, path), moved))} {quote(there)}"
        )
    if not file.is_file():
        return ":"
    mode = file.stat().st_mode
    content = os.fsencode(replaced(os.fsdecode(file.read_bytes()), moved))
    return writing(there, content, 0 if mode & 0o777 == 0o644 else mode)


def _signatures(root: Path) -> dict[str, object]:
    """What a faithful copy has in common with each file: for a link, its target."""
    found: dict[str, object] = {}
    for path in walk(root):
        status = os.lstat(f"{root}/{path}")
        if stat.S_ISLNK(status.st_mode):
            found[path] = local_files.target_of(root / path, path)
        elif stat.S_ISREG(status.st_mode):
            found[path] = status.st_mode, status.st_size, status.st_mtime_ns
    return found


def _delivered(reply: Reply, name: str) -> list[tuple[Entry, bytes]]:
    pieces = reply.pieces(name)
    return list(zip(map(entry_of, pieces[::2]), pieces[1::2], strict=True))
