"""``donegate hook HOST``: the process that a host starts.

Hosts let the agent stop when a hook crashes, hangs or prints anything but its reply. So this
always ends in time with a reply and status 0, and says so if nothing was verified.
"""

from __future__ import annotations

import json
import os
import re
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from donegate._common.text import clip, scrub
from donegate._turns.quiet import PREFIX, Call, Reply, note_if_quiet
from donegate._turns.records import SENT_BACK, Session, collect_marks
from donegate._turns.store import CONFIG, CURRENT, UNDER_WAY, Store, other_worktree
from donegate.cli._hosts import HOSTS, Host, phrase, understand

_GRACE = 10  # seconds after the deadline for the gate to end its commands and record a verdict
_USAGE = f"usage: donegate hook {'|'.join(HOSTS)} [--timeout SECONDS]"
_PROJECT_VARIABLES = ("CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR", "CURSOR_PROJECT_DIR")


def answer(words: list[str]) -> int:
    if {"-h", "--help"} & set(words):
        print(f"{_USAGE}\n\nAnswers the message on standard input. Keep SECONDS below the host's.")
        return 0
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
    """A host that uses no shell passes on the rest of the command line too."""
    line = " ".join(words).partition(" || ")[0]
    timeout = re.search(r"--timeout[ =](\S+)", line)
    host = HOSTS[line.replace(timeout[0], "").strip() if timeout else line]
    seconds = float(timeout[1]) if timeout else host.deadline
    if not 0 < seconds < 1e6:
        raise ValueError(seconds)
    return host, seconds


class _Exchange:
    """One message and its reply."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._call: Call | None = None
        self._session: Session | None = None
        self._unsent = threading.Lock()
        # Whatever a verifier or its child prints goes to stderr from here on.
        sys.stdout.flush()
        self._stdout = os.dup(1)
        os.dup2(2, 1)

    def reply(self, deadline: float) -> Reply:
        try:
            message = understand(self._host, json.loads(sys.stdin.buffer.read()))
        except (ValueError, RecursionError) as error:
            return self.failure(f"The hook cannot read the message of {self._host.title}: {error}.")
        if message is None:
            return Reply()
        called, (host, name, reported, call) = self._host, message
        self._host, self._call, folders = host, call, _folders(reported)
        if _is_challengers_copy(folders[0]):
            return Reply()
        if called is not host and any(_has_hooks(host, folder) for folder in folders):
            return Reply()  # it runs another host's hooks as well as its own
        if not (root := _project_of(name, folders)):
            why = f"There is no {CONFIG}; `donegate init` writes one."
            return Reply() if call.moment in ("message", "end") else self.failure(why)
        collect_marks(store := Store(root))
        session = self._session = Session(store, name)
        if call.moment == "stop" and (other := other_worktree(folders[0], root)):
            return self.failure(
                f"The agent is in the git worktree {other}, but this session's baseline is of "
                f"{root}. To judge its work, run `donegate check --base REF` there."
            )
        is_echo = session.phase in SENT_BACK and PREFIX in (call.text or PREFIX)
        if call.moment == "prompt" and is_echo:  # the refusal, with the host's words around it
            call = call._replace(is_mid_turn=True)
        if note_if_quiet(store, session, call):
            return Reply()
        return _with_the_gate(root, session, call, deadline)

    def failure(self, cause: str) -> Reply:
        call = self._call
        if self._session and call and call.moment in ("prompt", "stop"):
            self._session.mark_unrecorded()
        notice = f"{PREFIX}UNVERIFIED: the work is not verified. {clip(cause, 1500)}"
        return Reply(notice=notice, urgent=notice if call and not call.is_retry else "")

    def abandon(self, seconds: float) -> None:
        self.send(self.failure(f"The hook had no answer by its deadline of {seconds:g} s."))
        os._exit(0)

    def send(self, reply: Reply) -> None:
        if not self._unsent.acquire(blocking=False):
            return
        reply = Reply(*map(scrub, reply))
        lines = phrase(self._host, self._call.moment if self._call else "", reply)
        with suppress(OSError), open(self._stdout, "wb") as stdout:
            stdout.writelines(json.dumps(line).encode() + b"\n" for line in lines)
        if reply.notice and "systemMessage" not in lines[-1]:
            with suppress(OSError):
                os.write(2, reply.notice.encode(errors="replace") + b"\n")


def _with_the_gate(root: Path, session: Session, call: Call, deadline: float) -> Reply:
    """Most calls never come here, and are spared these imports."""
    from donegate._turns.turn import Turn
    from donegate.cli._answers import as_answer
    from donegate.cli._install import launcher
    from donegate.cli._project import Project

    return Turn(Project(root), session, call, deadline, launcher(), as_answer).reply()


def _folders(reported: list[str]) -> list[Path]:
    """Where the project may be, nearest first: the agent may have changed folder."""
    named = [*reported, *filter(None, map(os.environ.get, _PROJECT_VARIABLES))]
    starts = [Path(name).resolve() for name in named or ["."]]
    return list(dict.fromkeys(folder for start in starts for folder in (start, *start.parents)))


def _is_challengers_copy(place: Path) -> bool:
    """The variable alone would be an off switch: the folder must be temporary, and have no run."""
    if os.environ.get("DONEGATE_CHALLENGER") != "1":
        return False
    from tempfile import gettempdir

    is_temporary = place.is_relative_to(Path(gettempdir()).resolve())
    return is_temporary and not any(_is_gated(folder) for folder in (place, *place.parents))


def _is_gated(root: Path) -> bool:
    return any((Store(root).folder / name).exists() for name in (UNDER_WAY, CURRENT))


def _has_hooks(host: Host, folder: Path) -> bool:
    path = folder / host.settings
    return path.is_file() and f" hook {host.name}" in path.read_text("utf-8", "replace")


def _project_of(session: str, folders: list[Path]) -> Path | None:
    """A session stays with the project it began in, whatever happens to config files later."""
    roots = [root for root in folders if Session(Store(root), session).path.exists()]
    roots += [root for root in folders if os.path.lexists(root / CONFIG) or _is_gated(root)]
    return roots[0] if roots else None
