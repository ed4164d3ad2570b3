"""A copy made file by file, for systems and commands that allow no overlay.

It lies at another path than the workspace, so what names that path is pointed at the copy: links,
the scripts and editable installs of virtual environments, a command and its variables.
"""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Collection, Container, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from donegate._common import system
from donegate._files.git import git_folders
from donegate._files.ignore import is_environment
from donegate._files.relocating import relocated
from donegate._files.stamps import walk
from donegate._files.tree import CACHES

_INSTALLS_INTO = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT", "CARGO_TARGET_DIR")
_NAMES_PATHS = ("*.pth", "*.egg-link", "_*editable*.py", "*.dist-info/direct_url.json")
_LARGEST_SCRIPT = 1 << 20


class Copy:
    def __init__(self, root: Path, workspace: Path) -> None:
        """Copy a workspace to ``root``, which is alone in a temporary folder."""
        self.root = self.cwd = root
        self.entry: list[str] = []
        self.readable: list[Path] = []  # what commands need besides the copy
        self.writable: list[Path] = []
        self.disposable = [root.parent]
        self._moved = {str(workspace): str(root)}
        temporary = root.parent.parent
        if temporary.is_relative_to(workspace):
            self._moved[str(temporary)] = str(temporary)
        left_out = {str(self.root.parent), str(workspace / ".git")}
        for environment in _copy(workspace, self.root, left_out):
            self._repoint(environment)
        if (link := root / ".venv").is_symlink() and not link.resolve().is_relative_to(root):
            self._stand_in(outside := link.resolve())
            link.unlink()
            system.link(link, self.relocated(str(outside)))
        own, common = git_folders(workspace)
        if common.is_dir():
            self._copy_repository(own, common, (workspace / ".git").is_dir())

    def prepare(
        self, arguments: list[str], env: dict[str, str]
    ) -> tuple[list[str], dict[str, str]]:
        """Point a command at the copy, and at stand-ins for what it might install into."""
        for folder in environments(self.root, arguments, env):
            if self.relocated(str(folder)) == str(folder) and not folder.is_relative_to(self.root):
                self._stand_in(folder)
        return [*map(self.relocated, arguments)], {k: self.relocated(v) for k, v in env.items()}

    def touched(self, skipped: Container[str]) -> Iterator[str]:
        return walk(self.root, skipped)

    def relocated(self, text: str) -> str:
        return relocated(text, self._moved)

    def _repoint(self, environment: Path) -> None:
        files = [*environment.glob("bin/*"), environment / "pyvenv.cfg"]
        for packages in _packages(environment):
            files += [file for pattern in _NAMES_PATHS for file in packages.glob(pattern)]
        for file in files:
            if file.is_symlink() or not file.is_file() or file.stat().st_size > _LARGEST_SCRIPT:
                continue
            old = file.read_bytes()
            new = old if b"\0" in old else os.fsencode(self.relocated(os.fsdecode(old)))
            if new != old:
                file.chmod(file.stat().st_mode | 0o200)
                file.write_bytes(new)

    def _stand_in(self, folder: Path) -> None:
        """For a virtual environment, one that reads its packages. For build output, a new one."""
        place = self.root.parent / f".outside-{len(self._moved)}"
        if is_environment(folder) and not (folder / "pyvenv.cfg").exists():
            return  # a conda environment cannot be stood in for
        place.mkdir()
        self._moved[str(folder)] = str(place)
        self.writable.append(place)
        if is_environment(folder):
            for child in folder.iterdir():
                if child.name in ("bin", "Scripts"):
                    shutil.copytree(child, place / child.name, symlinks=True)
                elif not child.name.lower().startswith("lib"):
                    system.link(place / child.name, child)
            self._repoint(place)
            for packages in _packages(folder):
                (own := place / packages.relative_to(folder)).mkdir(parents=True)
                (own / "outer.pth").write_text(f"import site; site.addsitedir({str(packages)!a})\n")
                self._moved[str(packages)] = str(packages)

    def _copy_repository(self, own: Path, common: Path, is_inside: bool) -> None:
        """Git reads the original's objects, and writes only to the copy."""
        git = self.root / ".git" if is_inside else self.root.parent / ".repository"
        _copy(common, git, {str(common / "objects"), str(common / "lfs")})
        (git / "objects/info").mkdir(parents=True)
        (git / "objects/info/alternates").write_bytes(bytes(common / "objects") + b"\n")
        if is_inside:
            self.readable.append(common / "objects")
        elif own.is_relative_to(common):  # a worktree, or a submodule
            self.writable.append(git)
            (self.root / ".git").write_bytes(b"gitdir: %s\n" % (git / own.relative_to(common)))
            with suppress(FileNotFoundError):
                config = (git / "config").read_bytes()
                (git / "config").write_bytes(re.sub(rb"(?m)^\s*worktree = .*$", b"", config))


def environments(cwd: Path, arguments: list[str], env: Mapping[str, str]) -> list[Path]:
    """The folders that a command's package managers and compilers would install into."""
    named = [cwd / env[name] for name in _INSTALLS_INTO if env.get(name)]
    programs = [f"{folder}/" for folder in env.get("PATH", "").split(os.pathsep)] + arguments
    prefixes = re.findall(r"(?m)(?:^|(?<=[\s'\"=]))(/[^\n'\"]*?)/bin/", "\n".join(programs))
    linked = filter(system.is_link, (cwd / ".venv", cwd / "node_modules"))
    found = [*named, *map(Path, filter(is_environment, prefixes)), *linked]
    return list(dict.fromkeys(Path(os.path.normpath(folder)) for folder in found))


def _packages(environment: Path) -> list[Path]:
    return [*environment.glob("lib*/*/site-packages"), *environment.glob("Lib/site-packages")]


def _copy(source: Path, copy: Path, left_out: Collection[str]) -> list[Path]:
    """Copy a folder, less caches. Returns the virtual environments in the copy."""
    found, links = [], []
    folders = [(source, copy, False)]
    while folders:
        folder, here, is_cloned = folders.pop()
        if not is_cloned:
            is_cloned = _may_clone(folder, left_out) and system.clone(folder, here)
            here.mkdir(exist_ok=is_cloned)
        # What the tests could not read in the workspace, they do without here.
        for entry in _entries(folder):
            with suppress(FileNotFoundError, PermissionError):
                if entry.name == "pyvenv.cfg":
                    found.append(here)
                if entry.name in CACHES or entry.path in left_out:
                    continue
                if system.is_link(entry):
                    links.append((here / entry.name, _target_in_copy(Path(entry), source)))
                elif entry.is_dir():
                    folders.append((Path(entry), here / entry.name, is_cloned))
                elif not is_cloned and entry.is_file():
                    shutil.copy2(entry, f"{here}/{entry.name}")
    for link, target in links:  # last, since Windows must see what a link leads to
        link.unlink(missing_ok=True)
        system.link(link, target)
    return found


def _may_clone(folder: Path, left_out: Collection[str]) -> bool:
    """Whether it is large enough to be worth a process, and is wanted whole."""
    is_large = folder.name in ("node_modules", "target") or is_environment(folder)
    return is_large and not any(Path(path).is_relative_to(folder) for path in left_out)


def _target_in_copy(link: Path, source: Path) -> Path:
    """Relative if the link leads into the copied folder, by whatever way; otherwise absolute."""
    named = os.readlink(link).removeprefix("\\\\?\\")  # how Windows gives a junction's
    target = Path(os.path.normpath(link.parent / named))
    if not target.is_relative_to(source):
        target = Path(relocated(str(target), {str(source): str(source)}))
    return Path(os.path.relpath(target, link.parent)) if target.is_relative_to(source) else target


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with suppress(FileNotFoundError, PermissionError), os.scandir(folder) as entries:
        return list(entries)
    return []
