"""``donegate hook HOST``: the process that a host starts.

Hosts let the agent stop when a hook crashes, hangs or prints anything but its reply. So this
always ends in time with one JSON object and status 0, and says so if nothing was verified.
"""

from __future__ import annotations

import json
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from donegate._common.text import clip, decode, scrub
from donegate._turns.quiet import note_if_quiet
from donegate._turns.records import Call, Session, WorkspaceRecord
from donegate.cli import _state
from donegate.cli._hosts import CURSOR, HOSTS, PREFIX, Host, Reply, phrase, understand
from donegate.cli._worktrees import other_worktree

if TYPE_CHECKING:
    import argparse

_GRACE = 10  # seconds after the deadline for the gate to end its commands and record a verdict
_USAGE = f"usage: donegate hook {'|'.join(HOSTS)} [--timeout SECONDS]"


def configure(parser: argparse.ArgumentParser) -> None:
    """For ``--help`` alone: ``answer`` reads the arguments."""
    parser.add_argument("host", choices=HOSTS)
    parser.add_argument(
        "--timeout", metavar="SECONDS", help="the deadline; keep it below the host's own"
    )


def run(arguments: argparse.Namespace) -> int:
    return answer([arguments.host, *(["--timeout", arguments.timeout] * bool(arguments.timeout))])


def answer(words: list[str]) -> int:
    try:
        host, seconds = _arguments(words)
    except (LookupError, ValueError):
        print(f"{PREFIX}nothing was verified; {_USAGE}", file=sys.stderr)
        return 1  # not 2, which to a host means "block": it would do so for ever
    exchange = _Exchange(host)
    watchdog = threading.Timer(seconds + _GRACE, exchange.abandon, [seconds])
    watchdog.daemon = True
    watchdog.start()
    with suppress(ValueError):  # off the main thread
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that commands are ended
    try:
        reply = exchange.reply(time.monotonic() + seconds)
    except BaseException as error:
        reply = exchange.failure(str(error) or type(error).__name__)
    exchange.send(reply)
    if any(not thread.daemon for thread in threading.enumerate()[1:]):
        os._exit(0)  # a verifier's thread would keep the host waiting
    watchdog.cancel()
    return 0


def _arguments(words: list[str]) -> tuple[Host, float]:
    words = [part for word in words for part in word.split("=")]
    seconds = None
    if "--timeout" in words:
        seconds = float(words.pop(words.index("--timeout") + 1))
        words.remove("--timeout")
    (name,) = words
    if seconds is not None and not 0 < seconds < 1e6:
        raise ValueError(seconds)
    return HOSTS[name], seconds or HOSTS[name].deadline


class _Exchange:
    """One message and its reply."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._call: Call | None = None
        self._unsent = threading.Lock()
        # Whatever a verifier or its child prints goes to stderr from here on.
        sys.stdout.flush()
        self._stdout = os.dup(1)
        os.dup2(2, 1)

    def reply(self, deadline: float) -> Reply:
        try:
            message = json.loads(sys.stdin.buffer.read())
            if not isinstance(message, dict):
                raise ValueError("it is not a JSON object")
            understood = understand(message)
        except (ValueError, RecursionError) as error:
            return self.failure(f"The hook cannot read {self._host.title}'s message: {error}.")
        if understood is None:
            return Reply()
        call = self._call = understood.call
        is_borrowed = self._host is not CURSOR and "cursor_version" in message
        if is_borrowed:  # Cursor runs Claude Code's hooks too
            self._host = CURSOR
        folders = _folders(understood.folders)
        if is_borrowed and any(map(_has_cursor_hooks, folders)):
            return Reply()
        found = _locate(self._host, understood.session, folders)
        if found is None and call.moment == "end":
            return Reply()
        if found is None:
            return self.failure(f"There is no {_state.CONFIG}; `donegate init` writes one.")
        root, session = found
        if call.moment == "stop" and (other := other_worktree(folders[0], root)):
            return self.failure(
                f"The agent is in the git worktree {other}, but this session's baseline is of "
                f"{root}. To judge its work, run `donegate check --base REF` there."
            )
        if (
            call.moment == "prompt"
            and session.phase == "blocked"
            and PREFIX in (call.text or PREFIX)
        ):
            call = call._replace(is_mid_turn=True)  # the refusal, with the host's words around it
        if note_if_quiet(root, _state.folder_of(root), session, call):
            return Reply()
        from donegate.cli._hook_reply import reply_to

        return reply_to(root, session, call, deadline)

    def failure(self, cause: str) -> Reply:
        call = self._call
        notice = f"{PREFIX}UNVERIFIED: the work is not verified. {clip(cause, 1500)}"
        return Reply(notice=notice, urgent=notice if call and not call.is_retry else "")

    def abandon(self, seconds: float) -> None:
        self.send(self.failure(f"The hook had no answer by its deadline of {seconds:g} s."))
        os._exit(0)

    def send(self, reply: Reply) -> None:
        if not self._unsent.acquire(blocking=False):
            return
        reply = reply._replace(notice=scrub(reply.notice), urgent=scrub(reply.urgent))
        output: dict[str, Any] = phrase(self._host, self._call.moment if self._call else "", reply)
        with suppress(OSError), open(self._stdout, "wb") as stdout:
            stdout.write(json.dumps(output).encode() + b"\n")
        if reply.notice and "systemMessage" not in output:
            with suppress(OSError):
                os.write(2, reply.notice.encode(errors="replace") + b"\n")


def _folders(reported: list[str]) -> list[Path]:
    """Where the project may be, nearest first: the agent may have changed folder."""
    variables = ("CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR", "CURSOR_PROJECT_DIR")
    named = [*reported, *filter(None, map(os.environ.get, variables))]
    starts = [Path(name).resolve() for name in named or ["."]]
    return list(dict.fromkeys(folder for start in starts for folder in (start, *start.parents)))


def _has_cursor_hooks(folder: Path) -> bool:
    path = folder / CURSOR.settings
    return path.is_file() and " hook cursor" in decode(path.read_bytes())


def _locate(host: Host, name: str, folders: list[Path]) -> tuple[Path, Session] | None:
    """A session stays with the project it began in, whatever happens to config files later."""
    for root in folders:
        if (session := Session.of(_state.folder_of(root), host.name, name)).path.exists():
            return root, session
    for root in folders:
        folder = _state.folder_of(root)
        if os.path.lexists(root / _state.CONFIG) or (folder / WorkspaceRecord.FILE).exists():
            return root, Session.of(folder, host.name, name)
    return None
