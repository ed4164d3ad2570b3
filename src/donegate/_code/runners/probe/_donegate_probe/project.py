"""Where the project is, and the report that this process writes."""

from __future__ import annotations

import _io
import sys

from .unmocked import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from types import FrameType
    from typing import Any

NESTED = "_DONEGATE_NESTED"
# ROOT is where the command runs: WORKSPACE, or a scratch copy of it.
ROOT, WORKSPACE, CACHE = (
    os.fsdecode(bytes.fromhex(part)) for part in os.environ["_DONEGATE_ROOTS"].split(",")
)
SETTINGS = os.environ.get("_DONEGATE_SETTINGS", "")
KEEPS_CODE = "_DONEGATE_IN_COPY" not in os.environ  # a copy may hold tests that are secret
UNAWAITED = "nothing awaited it, so its body never ran"
TO_THE_END = "_DONEGATE_TO_THE_END" in os.environ
PROBE = os.path.dirname(os.path.dirname(__file__))
_PACKAGES = {"site-packages", "dist-packages", "node_modules"}
_relative: dict[str, str | None] = {}
unawaited: dict[int, Any] = {}  # by id(): the TestCases whose method only returned a coroutine
_settings: dict[str, Any] = {}


def settings() -> dict[str, Any]:
    """What the gate asks of this run. Nothing, if it is no test run or that has ended."""
    if SETTINGS and not _settings:
        import json

        try:
            _settings.update(json.loads(read(SETTINGS)))
        except OSError:
            _settings["only"] = None
    return _settings


def read(path: str) -> bytes:
    with _io.FileIO(path) as file:  # tests replace open(), and may still import
        return file.read()


def relative(path: object) -> str | None:
    """A project file's path within the project. None for libraries and all other files."""
    if not isinstance(path, str) or not path or path.startswith("<"):
        return None
    if path not in _relative:
        _relative[path] = _locate(os.path.abspath(path))
    return _relative[path]


def _locate(path: str) -> str | None:
    if path.startswith((PROBE, os.path.dirname(os.__file__) + os.sep)):
        return None
    for resolve in (str, os.path.realpath):
        for root in (ROOT, WORKSPACE):
            inner = under(resolve(path), root)
            if inner is not None:
                return None if _PACKAGES.intersection(inner.split("/")) else inner
    return None


def under(path: str, folder: str) -> str | None:
    """The rest of a path inside the folder. macOS and Windows take any case for a name."""
    start, rest = path[: len(folder)], path[len(folder) :]
    if rest[:1] not in ("", os.sep) or start.lower() != folder.lower():
        return None
    try:
        is_same = start == folder or os.path.samefile(start, folder)
    except OSError:
        return None
    return rest[1:].replace(os.sep, "/") if is_same else None


def is_real(path: str) -> bool:
    """Whether it is the workspace's own file, although this process was to run in a copy."""
    if ROOT == WORKSPACE:
        return False
    path = os.path.realpath(path)
    return under(path, WORKSPACE) is not None and under(path, os.path.realpath(ROOT)) is None


def may_hold_secrets(path: str, source: bytes) -> bool:
    """Whether to keep a module out of the cache. A wrong guess of yes costs one compilation."""
    names = ("secret", "credential", "settings", "config", "local")
    constants = (b"SECRET", b"PASSW", b"TOKEN", b"_KEY", b"PRIVATE KEY")
    return any(name in path.lower() for name in names) or any(c in source for c in constants)


def file_of(function: object) -> str | None:
    """The project file that defined a function, also through exec()."""
    function = getattr(function, "__func__", function)
    if type(function) is not type(file_of):
        return None
    code, names = function.__code__, function.__globals__
    return relative(code.co_filename) or relative(names.get("__file__"))


def files_in(frames: Iterable[FrameType]) -> list[str]:
    """The project files on a stack, innermost last."""
    files = (relative(frame.f_code.co_filename) for frame in frames)
    return [file for file in files if file]


class ReportWriter:
    """One test session's events, as JSON lines that are on disk as soon as they happen."""

    current: ReportWriter | None = None

    def __init__(self, runner: str) -> None:
        import json
        import time

        self._encode = json.JSONEncoder(default=str).encode
        self.only = set(settings().get("only") or ())  # the ids to run; empty means all
        name = f"{time.time_ns()}-{os.getpid()}.jsonl"
        self._path = os.path.join(os.path.dirname(SETTINGS), name)
        self._file = _io.FileIO(self._path, "ab")
        self._mark = os.environ.get(NESTED)
        os.environ[NESTED] = "1"
        self._node_options = os.environ.get("NODE_OPTIONS")
        if self._node_options is not None:
            ours = os.environ.get("_DONEGATE_NODE_OPTIONS", "\0")
            os.environ["NODE_OPTIONS"] = self._node_options.replace(ours, "").strip()
        ReportWriter.current = self
        self.emit("saw", runners=[runner])

    def emit(self, event: str, **fields: Any) -> None:
        line = (self._encode(dict(fields, event=event)) + "\n").encode()
        try:
            self._file.write(line)
        except (OSError, ValueError):  # a test closed every descriptor
            self._file = _io.FileIO(self._path, "ab")
            self._file.write(line)

    def wants(self, test: dict[str, Any]) -> bool:
        """Whether a test is to run: by its own id, or by that of a file or class around it."""
        name = test["id"]
        around = (name[:n] for n, letter in enumerate(name) if letter in ":.[")
        return not self.only or not self.only.isdisjoint([name, test["file"], *around])

    def close(self) -> None:
        self._file.close()
        ReportWriter.current = None
        for name, value in ((NESTED, self._mark), ("NODE_OPTIONS", self._node_options)):
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def namespace(module: str) -> dict[str, Any]:
    """A loaded module's names, without waking a lazy one."""
    value = sys.modules.get(module)
    return object.__getattribute__(value, "__dict__") if issubclass(type(value), type(sys)) else {}
