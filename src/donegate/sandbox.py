"""A sandbox for model-written code, for any verifier that runs a command."""

from __future__ import annotations

import math
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from donegate._common.errors import ContractError, DoneGateError
from donegate._common.secrets import is_secret_name
from donegate._exec import process
from donegate._exec.executor import Local
from donegate._exec.process import Command, CommandResult, Job

__all__ = ["Sandbox", "SandboxUnavailable"]

_WARDEN = Path(process.__file__).with_name("warden.py")
_SYSTEM = "/usr /bin /sbin /lib /lib32 /lib64 /etc/alternatives /etc/ld.so.cache /etc/localtime"
_INHERITED = ("PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "PYTEST_DISABLE_PLUGIN_AUTOLOAD")
_HOSTS = _WARDEN.with_name("sandbox_hosts")
_SCRATCH = "/run/scratch"
_MB = 1 << 20
_Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


class SandboxUnavailable(DoneGateError):
    """The sandbox cannot start on this machine. The message says what to do."""


def _positive(_: object, field: attrs.Attribute[Any], value: Any) -> None:
    if type(value) not in (int, float) or not 0 < value < math.inf:
        raise ContractError(f"Sandbox: {field.name} must be a number above 0, not {value!r}")


def _paths(paths: _Paths) -> tuple[str, ...]:
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    return tuple(os.path.abspath(os.path.expanduser(path)) for path in listed)


def _names(names: str | Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


@attrs.frozen(kw_only=True)
class Sandbox:
    """Confines a command with bubblewrap, and limits what it and its children use. Linux only.

    The command has no network. It sees its folder, the system's programs, this Python and the
    ``readable`` paths, less the ``hidden`` ones. Of the host's environment it gets the path, the
    locale and the names in ``pass_env``. ``isolate=False`` keeps the limits alone.
    """

    isolate: bool = attrs.field(default=True, validator=attrs.validators.instance_of(bool))
    memory_mb: float = attrs.field(default=2048, validator=_positive)
    processes: int = attrs.field(default=128, validator=_positive)
    file_mb: float = attrs.field(default=128, validator=_positive)
    seconds: float = attrs.field(default=600, validator=_positive)
    cpu_seconds: float = attrs.field(default=600, validator=_positive)
    readable: tuple[str, ...] = attrs.field(default=(), converter=_paths)
    hidden: tuple[str, ...] = attrs.field(default=(), converter=_paths)
    pass_env: tuple[str, ...] = attrs.field(default=(), converter=_names)

    @property
    def confines(self) -> bool:
        """Whether it keeps a command from the network and from other files, with no help."""
        return self.isolate

    def check(self) -> None:
        """Raise ``SandboxUnavailable`` unless a command really starts in this sandbox."""
        with tempfile.TemporaryDirectory(prefix="donegate-") as folder:
            result = self.run([sys.executable, "-I", "-S", "-c", ""], cwd=folder)
        if not result.ok:
            raise SandboxUnavailable(
                f"The sandbox cannot start here: {result.output.strip() or result.returncode}. "
                "bubblewrap needs user namespaces, which containers often forbid."
            )

    def run(
        self,
        command: Command,
        *,
        cwd: str | os.PathLike[str],
        env: Mapping[str, str] | None = None,
    ) -> CommandResult:
        """Run a command outside any gate, with ``cwd`` as its workspace. ``env`` adds variables."""
        line = process.arguments_of(process.as_command(command, "Sandbox.run"))
        # The warden keeps the time. This second limit is for a warden that does not.
        job = Job(line, Path(cwd).resolve(), {**os.environ, **(env or {})}, self.seconds + 30)
        return Local(self).run(job)

    def wrap(
        self,
        arguments: list[str],
        env: dict[str, str],
        *,
        cwd: Path,
        readable: Sequence[Path],
        writable: Sequence[Path],
    ) -> tuple[list[str], dict[str, str]]:
        """The arguments and environment that run the command confined. Verifiers call this."""
        if sys.platform != "linux":
            raise SandboxUnavailable("The sandbox needs Linux; use a container or a VM.")
        env = {name: value for name, value in env.items() if self._passes(name, value)}
        if self.isolate:
            arguments = [*self._bubblewrap(cwd, readable, writable), *arguments]
            env |= {"HOME": _SCRATCH, "TMPDIR": _SCRATCH, "USER": "sandbox"}
        limits = (self.memory_mb, self.processes, self.file_mb, self.seconds, self.cpu_seconds)
        return [sys.executable, "-I", "-S", str(_WARDEN), *map(str, limits), *arguments], env

    def for_copy(self, relocated: Callable[[str], str]) -> Sandbox:
        """This sandbox for a copy of the workspace: what is hidden here is hidden there too."""
        real = map(os.path.realpath, self.hidden)
        return attrs.evolve(self, hidden=[*self.hidden, *map(relocated, real)])

    def _passes(self, name: str, value: str) -> bool:
        """What the caller set for this command passes; what it merely inherited mostly does not."""
        if name in _INHERITED or name in self.pass_env or os.environ.get(name) != value:
            return True
        return not (self.isolate or is_secret_name(name))

    def _bubblewrap(
        self, cwd: Path, readable: Sequence[Path], writable: Sequence[Path]
    ) -> Iterator[str]:
        program = shutil.which("bwrap")
        if program is None:
            raise SandboxUnavailable(
                "bubblewrap is not installed. Install it with: sudo apt install bubblewrap."
            )
        yield from (program, "--unshare-all", "--die-with-parent", "--cap-drop", "ALL")
        yield from ("--proc", "/proc", "--dev", "/dev", "--ro-bind", str(_HOSTS), "/etc/hosts")
        for folder in (_SCRATCH, "/dev/shm"):
            yield from ("--size", str(int(self.file_mb * _MB)), "--tmpfs", folder)
        shown = [*_SYSTEM.split(), sys.base_prefix, sys.prefix, *self.readable, *map(str, readable)]
        mounts = {path: ["--ro-bind-try", path, path] for path in shown}
        mounts |= {str(path): ["--bind", str(path), str(path)] for path in (cwd, *writable)}
        masks = {path: os.path.isdir(path) for path in self._hidden_within(list(mounts))}
        for path, is_folder in masks.items():
            mounts[path] = ["--tmpfs", path] if is_folder else ["--ro-bind", "/dev/null", path]
        for path in sorted(mounts, key=len):  # a folder before what lies in it
            yield from mounts[path]
        for path in (*filter(masks.get, masks), "/proc", "/dev", "/"):
            yield from ("--remount-ro", path)
        yield from ("--chdir", str(cwd), "--")

    def _hidden_within(self, shown: list[str]) -> Iterator[str]:
        """Each place where a hidden path would show, also by way of a linked folder."""
        for hidden in (Path(path).resolve() for path in self.hidden if os.path.exists(path)):
            for folder in shown:
                if hidden.is_relative_to(real := os.path.realpath(folder)):
                    yield str(folder / hidden.relative_to(real))
