"""Running a job on the other side, in one trip: its folders go over, and its results come back."""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath

from donegate._common.errors import CannotVerify
from donegate._common.secrets import is_secret_file
from donegate._common.text import scrub
from donegate._exec.control import Cancelled, Control, OutOfTime
from donegate._exec.executor import JAIL, Executor, jail_options, passes_trial
from donegate._exec.process import CommandResult, Job
from donegate._exec.running import shortened
from donegate._files.relocating import replaced
from donegate._files.scratch import Scratch, belongs_to_a_tool
from donegate._files.stamps import walk
from donegate._files.temporary import needing_room
from donegate._remote import local_files
from donegate._remote.connection import LARGEST_REPLY, Reply, quote, writing
from donegate._remote.mirror import Mirror

_MOST_OUTPUT = LARGEST_REPLY // 2
_KILLED = -9


class RemoteScratch(Scratch):
    """A copy of the mirror. For each command, the other side makes a copy that differs as it does.

    Of a test run, only the names of the written files come back, and the ``followed`` files.
    """

    for_tests = False

    def remove_secrets(self, is_secret: Callable[[str], bool] = is_secret_file) -> None:
        """The mirror does not show what is in a skipped folder, so all of it goes."""
        for folder in self._skipped:
            if not belongs_to_a_tool(self.root / folder):
                self.delete(folder)
        super().remove_secrets(is_secret)

    def deleted_folders(self) -> set[str]:
        """Those of the skipped ones. Of any other, the mirror shows which files are gone."""
        return {folder for folder in self._skipped if not os.path.lexists(self.root / folder)}


class RemoteExecutor(Executor):
    def __init__(self, mirror: Mirror) -> None:
        self._mirror = mirror

    @cached_property
    def _passes_trial(self) -> bool:
        return passes_trial(self._run, self._mirror.environ, self._mirror.path)

    def _run(self, job: Job) -> CommandResult:
        connection, control = self._mirror.connection, job.control
        trip, started = _Trip(self._mirror, job), time.monotonic()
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
        self._mirror, self._job = mirror, job
        self._copy = copy = job.scratch if isinstance(job.scratch, RemoteScratch) else None
        self._cwd = str(copy.cwd if copy else mirror.path)
        self.folder = PurePosixPath(copy.cwd.parents[1] if copy else mirror.connection.new_folder())
        self._shared = [*job.readable, *job.writable]
        # A temporary folder that was made for the job, as for held-out tests, is made there too.
        own = job.env.get("TMPDIR", "")
        is_ours = own != mirror.environ.get("TMPDIR") and "/donegate-" in own
        folders = dict.fromkeys([*self._shared, Path(own)] if is_ours else self._shared)
        self._places = {folder: f"{self.folder}/{n}" for n, folder in enumerate(folders)}
        self._moved = {str(side.root): self._cwd for side in (mirror, copy) if side}
        for here, there in self._places.items():
            self._moved |= {str(here): there, here.as_uri(): Path(there).as_uri()}
        # In a variable or a link, the workspace's own path would lead back to the real files.
        self._redirected = self._moved | {str(mirror.path): self._cwd}

    def script(self, seconds: float) -> str:
        mirror, job = self._mirror, self._job
        words = [*self._variables(), *self._jail()]
        words += [replaced(word, self._moved) for word in job.arguments]
        lines = [
            mirror.settings(),
            "temporary",
            *(f"{line} || broken write its files" for line in self._preparing()),
            f"run {seconds:.3f} {_MOST_OUTPUT} {' '.join(map(quote, words))}",
            'needs_room "$tmp"; [ "$status" = 0 ] || needs_room "$PWD"',
            'part status echo "$status" $([ -e "$tmp/late" ] && echo late)',
            'part output cat "$tmp/output"',
            *(f"part {n} folder {quote(self._places[f])}" for n, f in enumerate(job.writable)),
        ]
        if self._copy:
            lines.append(f"outcome {'followed' if self._copy.for_tests else 'after'}")
        lines += [f"enter {quote(mirror.path)}", f"part changes changes {mirror.digest()} 0"]
        return "\n".join(lines)

    def as_seen(self, data: bytes) -> bytes:
        """As if the copy had been at the workspace's own path, like an overlay."""
        return data.replace(os.fsencode(self._cwd), bytes(self._mirror.path))

    def bring_back(self, reply: Reply) -> None:
        for n, folder in enumerate(map(Path.resolve, self._job.writable)):
            for entry, content in reply.files(str(n)):
                if stat.S_ISREG(entry.mode):
                    local_files.write(folder, entry.path, entry.mode, self.as_seen(content))
        if not self._copy:
            return
        root, gone, written = self._copy.root, reply.entries("gone"), reply.entries("written")
        for path in {entry.path for entry in gone} - {entry.path for entry in written}:
            local_files.remove(root, path)
        contents = {entry.path: content for entry, content in reply.files("contents")}
        for entry in sorted(entry for entry in written if not entry.is_behind):
            if entry.path in contents or not os.path.lexists(root / entry.path):
                content = self.as_seen(contents.get(entry.path, b""))
                local_files.write(root, entry.path, entry.mode, content)
            else:
                local_files.touch(root, entry.path)

    def _variables(self) -> list[str]:
        """As arguments for ``env``: how the job's differ from those that the other side has."""
        theirs = self._mirror.environ
        env = {name: replaced(value, self._redirected) for name, value in self._job.env.items()}
        # From a copy, these would install into a folder that the workspace uses too.
        if self._copy and "UV_PROJECT_ENVIRONMENT" in env:
            env["UV_NO_SYNC"] = "1"
        if self._copy and "CARGO_TARGET_DIR" in env:
            env["CARGO_TARGET_DIR"] = f"{self.folder}/temporary/target"
        unset = [word for name in theirs.keys() - env.keys() for word in ("-u", name)]
        return [*unset, "--", *(f"{k}={v}" for k, v in env.items() if theirs.get(k) != v)]

    def _jail(self) -> list[str]:
        if not self._job.confined:
            return []
        temporary = f"{self.folder}/temporary"
        options = jail_options(self._job, temporary, lambda path: self._places.get(path, self._cwd))
        return ["python3", "-I", "-S", "-c", JAIL.read_text("utf-8"), *options]

    def _preparing(self) -> Iterator[str]:
        """The lines that put the job's folders, its input and its copy in place."""
        for there in self._places.values():
            yield f"mkdir {quote(there)}"
        for folder in self._shared:
            there, paths = self._places[folder], sorted(walk(folder))
            parents = {quote(f"{there}/{os.path.dirname(path)}") for path in paths if "/" in path}
            if parents:
                yield f"mkdir -p {' '.join(sorted(parents))}"
            yield from (creating(folder, path, f"{there}/{path}", self._moved) for path in paths)
        if self._job.stdin:
            yield writing(f"{self.folder}/input", self._job.stdin.read())
        if self._copy:
            yield from self._copying(self._copy)

    def _copying(self, scratch: RemoteScratch) -> Iterator[str]:
        mirror, copy = self._mirror, quote(self._cwd)
        # What the tests could not read in the workspace, they do without in the copy.
        yield f'mkdir -p {copy} && {{ cp -a ./. {copy} 2>/dev/null || needs_room "$tmp"; }}'
        yield f"cd {copy}"
        for folder in mirror.environments():
            yield f"{{ repoint {quote(mirror.path)} {copy} {quote(f'./{folder}')}; :; }}"
        real, wanted = _signatures(mirror.root), _signatures(scratch.root)
        for path in sorted(real.keys() - wanted.keys() | scratch.deleted_folders()):
            yield f"clear {quote(f'./{path}')}"
        for path, signature in sorted(wanted.items()):
            is_link = isinstance(signature, str)
            if signature != real.get(path) or str(signature).startswith(f"{mirror.path}/"):
                moved = self._redirected if is_link else self._moved
                yield f"clear {quote(f'./{path}')}"
                yield creating(scratch.root, path, f"./{path}", moved)
        yield 'tree >"$tmp/before"'


def creating(root: Path, path: str, there: str, moved: Mapping[str, str]) -> str:
    """The shell line that makes a file or link of ours on the other side."""
    file = root / path
    if file.is_symlink():
        target = replaced(local_files.target_of(file, path), moved)
        return f"ln -s -- {quote(target)} {quote(there)}"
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
