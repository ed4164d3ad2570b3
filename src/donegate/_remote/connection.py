"""One round trip: a shell script goes to the other side, and named parts come back.

Nothing stays over there between trips. The reply is text, so any SDK can carry it, and it is framed
by a random mark, so a login's banner or a cut connection cannot pass for it.
"""

from __future__ import annotations

import base64
import os
import re
import shlex
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Awaitable
from functools import cache
from pathlib import Path, PurePosixPath

import attrs

from donegate._common.errors import CannotVerify
from donegate._common.text import scrub, tail
from donegate._exec import running
from donegate._exec.control import Control
from donegate._exec.process import Job
from donegate._files.temporary import needing_room
from donegate._remote.address import Remote
from donegate._remote.listing import Entry, entries_of, entry_of

LARGEST_REPLY = 256 << 20  # bytes, unless it holds files
_LONGEST_LINE = 100_000  # Linux allows one argument 128 KiB
_GZIP = 31  # zlib's number for that format
_MEND = "This is no fault in the work. The operator must mend it; then check or claim again."


class Reply(defaultdict[str, list[bytes]]):
    """The parts by name, in the order in which they came."""

    mark = b""

    def one(self, name: str) -> bytes:
        return b"".join(self[name])

    def text(self, name: str) -> str:
        return os.fsdecode(self.one(name))

    def pieces(self, name: str) -> list[bytes]:
        """Of a part in which the mark comes before each piece."""
        return self.one(name).split(self.mark)[1:]

    def entries(self, name: str) -> list[Entry]:
        return entries_of(self.one(name).split(b"\n"))

    def files(self, name: str) -> list[tuple[Entry, bytes]]:
        """What the other side's ``deliver`` sent: each entry with its content."""
        pieces = self.pieces(name)
        return list(zip(map(entry_of, pieces[::2]), pieces[1::2], strict=True))


class Connection:
    def __init__(self, remote: Remote) -> None:
        self.remote = remote
        self.temporary = PurePosixPath("/tmp")  # the other side's folder for such files
        self._has_gzip = False

    def new_folder(self) -> PurePosixPath:
        return self.temporary / f"donegate-{os.urandom(8).hex()}"

    def ask(
        self,
        script: str,
        control: Control,
        *,
        folder: PurePosixPath | None = None,
        seconds: float = 0,
        limit: int = LARGEST_REPLY,
    ) -> Reply:
        """Run a script in the workspace, with the functions of ``other_side.sh``.

        ``folder`` becomes its ``$tmp``. Raises ``CannotVerify`` unless the whole reply arrives.
        """
        mark = os.urandom(16).hex()
        request = (
            f"mark={mark} tmp={quote(folder or self.new_folder())}\n{_functions()}\n"
            f"main() {{\nenter {quote(self.remote.path)}\n{script}\npart done :\n}}\n"
            'printf "\\n$mark begin \\n"\n'
            "{ errors=$(main 2>&1 >&3 3>&- </dev/null); } 3>&1\n"
            'printf "\\n$mark end \\n%s\\n$mark\\n" "$errors"'
        )
        seconds += self.remote.timeout
        raw, said = self._send(os.fsencode(request), control, seconds, 2 * limit)
        *parts, last = (b"\n" + raw).split(b"\n%s " % mark.encode())  # an SDK may strip it
        errors, is_whole, _ = last.partition(b"\n" + mark.encode())
        if not (parts and is_whole and errors.startswith(b"end")):
            why = "the connection was lost." if parts else raw[-1000:].decode(errors="replace")
            raise self._unreachable(f"{why} {said}".strip())
        if not b"".join(parts[1:2]).startswith(b"begin"):
            raise self._unreachable("the start of its answer was cut off.")
        if said_there := errors[3:].decode(errors="replace").strip():
            raise self._failure(said_there, mark)
        reply = Reply(list)
        reply.mark = mark.encode()
        for part in parts[2:]:
            head, _, body = part.partition(b"\n")
            name, _, packer = head.decode(errors="replace").strip().partition(" ")
            self._has_gzip = packer == "gzip"
            reply[name].append(self._unpacked(body, packer, limit))
            limit -= len(reply[name][-1])
        if not reply["done"]:
            raise self._failure("its shell ended early.", mark)
        return reply

    def trouble(self, code: str, what: str) -> CannotVerify:
        return CannotVerify(code, scrub(f"The remote workspace {self.remote.path} {what}"), _MEND)

    def too_large(self) -> CannotVerify:
        return self.trouble("remote_too_large", "sent more output or files than the gate takes.")

    def _send(
        self, request: bytes, control: Control, seconds: float, limit: int
    ) -> tuple[bytes, str]:
        """What the other side printed, and what ``via`` had to say."""
        line, via = "sh -c 'eval \"$(cat)\"'", self.remote.via
        if self._has_gzip:
            line, request = line.replace("cat", "gzip -d"), zlib.compress(request, 6, _GZIP)
        if callable(via):
            return self._through_function(line, base64.b64encode(request).decode(), control), ""
        received = bytearray()

        def receive(chunk: bytes) -> None:
            received.extend(chunk)
            if len(received) > limit:
                raise BrokenPipeError

        with needing_room(), tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as stderr:
            stdin.write(request)
            stdin.seek(0)
            job = Job([*via, line], Path.cwd(), dict(os.environ), seconds, control)
            result = running.run(attrs.evolve(job, on_output=receive, stdin=stdin, stderr=stderr))
            stderr.seek(max(stderr.tell() - 1000, 0))
            said = stderr.read(1000).decode(errors="replace")
        if len(received) > limit:
            raise self.too_large()
        if result.timed_out:
            raise self._unreachable(f"no whole answer came in {seconds:g} s. {said}")
        return bytes(received), said if received else said + result.output

    def _through_function(self, line: str, request: str, control: Control) -> bytes:
        """A function has no standard input, so a long request goes ahead in pieces."""
        pieces = [request[n : n + _LONGEST_LINE] for n in range(0, len(request), _LONGEST_LINE)]
        source, file = f"printf %s {pieces.pop()}", quote(self.new_folder())
        for piece in pieces:
            self._call(f"umask 77; printf %s {piece} >>{file}", control)
        if pieces:
            source = f"{{ cat {file}; rm {file}; {source}; }}"
        return self._call(f"{source} | base64 -d | {line}", control)

    def _call(self, line: str, control: Control) -> bytes:
        async def awaited(pending: Awaitable[object]) -> object:
            return await pending

        via = self.remote.via
        assert callable(via)
        try:
            output: object = control.call(lambda: via(line))
            if isinstance(output, Awaitable):
                output = control.complete(awaited(output))
        except Exception as error:
            raise self._unreachable(f"{type(error).__name__}: {str(error)[-500:]}") from error
        if not isinstance(output, str | bytes):
            raise self._unreachable(f"via must return text, not {type(output).__name__}.")
        return output.encode(errors="replace") if isinstance(output, str) else output

    def _unpacked(self, body: bytes, packer: str, limit: int) -> bytes:
        try:
            data = base64.b64decode(body)
            if packer == "gzip":
                stream = zlib.decompressobj(_GZIP)
                data = stream.decompress(data, limit + 1)
                if not stream.eof and len(data) <= limit:
                    raise ValueError
        except (ValueError, zlib.error):
            raise self._unreachable("its answer was damaged on the way.") from None
        if len(data) > limit:
            raise self.too_large()
        return data

    def _unreachable(self, why: str) -> CannotVerify:
        why = why or "via printed nothing. It must pass on standard input, as docker exec -i does."
        return self.trouble("remote_unreachable", f"cannot be reached: {tail(why, 600)}")

    def _failure(self, said: str, mark: str) -> CannotVerify:
        if f"missing-{mark}" in said:
            return self.trouble("workspace_missing", "is gone, or cannot be read.")
        if full := re.search(f"full-{mark} (.*)", said):
            return self.trouble("no_room", f"has a full disk: no space is left in {full[1]}.")
        return self.trouble("remote_failed", f"could not do the gate's work: {tail(said, 600)}")


def quote(word: str | os.PathLike[str]) -> str:
    return shlex.quote(os.fspath(word))


def writing(path: str, content: bytes, mode: int = 0) -> str:
    """The shell line that writes a file. Text needs no process, which is most of the cost."""
    if content.isascii() and not re.search(rb"[\0\1\x7f]", content):  # shells lose these
        line = f"printf %s {quote(content.decode())} >{quote(path)}"
    else:
        line = f"printf %s {quote(base64.b64encode(content).decode())} | base64 -d >{quote(path)}"
    return f"{line} && chmod {mode & 0o777:o} {quote(path)}" if mode else line


@cache
def _functions() -> str:
    return re.sub(r"(?m)^#.*\n", "", Path(__file__).with_name("other_side.sh").read_text())
