"""What a test session loaded, and whether the project's code rewrote the runner."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator
from types import FunctionType
from typing import Any

from . import equality, imports, leftovers, project
from .unmocked import os

_RUNNERS = ("_pytest", "pytest", "pluggy", "unittest", "doctest")
_originals: dict[str, set[str]] = {}  # the names in each of the runner's modules and classes
_read: set[str] = set()
_unread: dict[str, set[str]] = {}  # by their names, the files that the gate asks about


def begin() -> None:
    """Note the runner's names, before project code could add to them, and the ``reads`` to come."""
    for place, names in _runner_namespaces():
        _originals.setdefault(place, set(names))
    asked = project.settings().get("reads")
    if asked and not _unread and hasattr(sys, "addaudithook"):  # since Python 3.8
        for path in asked:
            _unread.setdefault(path.rpartition("/")[2], set()).add(path)
        sys.addaudithook(_on_audit)


def finish(report: project.ReportWriter, canaries: Iterator[str]) -> None:
    """End a session. ``canaries`` yields what should have failed, and did not."""
    equality.begin_test("", [])
    leftovers.finish()
    report.emit("saw", canaries=list(canaries))
    report_modules(report)
    report.emit("end")


def report_modules(report: project.ReportWriter) -> None:
    files = ((name, project.namespace(name).get("__file__")) for name in list(sys.modules))
    modules = [(name, file) for name, file in files if isinstance(file, str)]
    own = {project.relative(file) or "" for _, file in modules} - {""}
    outside = [(name, file) for name, file in modules if not project.relative(file)]
    extensions = dict(_extensions(modules))
    installed = set(filter(os.path.isabs, extensions))
    roots = (project.relative(entry or os.getcwd()) for entry in sys.path)
    report.emit(
        "saw",
        pythons=[sys.executable],
        loaded=sorted(own | imports.loaded | extensions.keys() - installed),
        main=[project.relative(file) for name, file in modules if name == "__main__"],
        libraries=sorted({name.partition(".")[0] for name, _ in outside}),
        roots=sorted({root for root in roots if root is not None}),
        environment=[sys.executable, *filter(_holds_libraries, sys.path), *sorted(installed)],
        foreign=dict([*_foreign(outside), *_from_inner_checkouts(own)]),
        patches=dict(_patches()),
        extensions=extensions,
        contained=sorted(leftovers.watched),
        leftovers=leftovers.found,
        read=sorted(_read),
        real=sorted({project.relative(f) or "" for _, f in modules if project.is_real(f)}),
    )


def _on_audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and not arguments[2] & os.O_WRONLY:
        try:
            path = os.fsdecode(arguments[0])
            namesakes = _unread.get(os.path.basename(path))
            if namesakes:
                _read.update(namesakes & {project.relative(os.path.abspath(path))})
        except Exception:  # a descriptor, or a path that open() itself will refuse
            return


def _holds_libraries(entry: object) -> bool:
    is_absolute = isinstance(entry, str) and os.path.isabs(entry) and os.path.exists(entry)
    return is_absolute and project.relative(entry) is None and entry != project.PROBE


def _extensions(modules: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Compiled modules with their packages, and the project's libraries that ctypes loaded."""
    for library in filter(None, map(project.relative, _shared_libraries())):
        yield library, ""
    for name, file in modules:
        if file.endswith((".so", ".pyd")) and "lib-dynload" not in file:
            yield project.relative(file) or file, name.partition(".")[0]


def _shared_libraries() -> list[str]:
    """Linux lists them all. Elsewhere, those that ctypes holds have to do."""
    maps = _content("/proc/self/maps")
    if maps:
        lines = os.fsdecode(maps).splitlines()
        return [line[line.find("/") :] for line in lines if line.endswith(".so")]
    library = getattr(sys.modules.get("ctypes"), "CDLL", None)
    found = [one for one in gc.get_objects() if issubclass(type(one), library)] if library else []
    return [one._name for one in found if os.path.isfile(one._name or "")]


def _foreign(modules: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Project files in whose place a different copy was loaded, such as another checkout's."""
    homes: dict[tuple[str, str], str | None] = {}
    standard = os.path.dirname(os.__file__)
    for name, file in modules:
        stem = name.replace(".", os.sep)
        tails = (f"{stem}.py", os.path.join(stem, "__init__.py"))
        tail = next((tail for tail in tails if file.endswith(os.sep + tail)), None)
        # "__main__" is the name of whatever program was started, so it says nothing of a file.
        if tail is None or name.startswith(("_donegate_probe", "sitecustomize", "__main__")):
            continue
        base, top = file[: -len(tail) - 1], tail.split(os.sep)[0]
        if base == standard:
            continue
        if (base, top) not in homes:
            homes[base, top] = _home(base, top)
        home = homes[base, top]
        if home is not None:
            twin = os.path.join(project.ROOT, home, tail)
            # A copy may hold generated modules; if the project had this one, the gate will know.
            if _content(twin) != _content(file):
                yield project.relative(twin) or tail, file


def _from_inner_checkouts(loaded: set[str]) -> Iterator[tuple[str, str]]:
    """The same for a checkout inside the project, such as a worktree. Submodules are not copies."""
    folders = {
        "/".join(path.split("/")[:n]) for path in loaded for n in range(1, path.count("/") + 1)
    }
    for folder in folders:
        marker = os.path.join(project.ROOT, folder, ".git")
        if not os.path.exists(marker) or b"/modules/" in (_content(marker) or b""):
            continue
        for path in loaded:
            inner = path[len(folder) + 1 :]
            if path.startswith(folder + "/") and inner not in loaded:
                file, twin = (os.path.join(project.ROOT, name) for name in (path, inner))
                if _content(twin) not in (None, _content(file)):
                    yield inner, file


def _home(base: str, top: str) -> str | None:
    """The project folder that holds its own version of the package ``top`` found in ``base``."""
    parts = base.split(os.sep)
    homes = ["", "src", "lib"]
    if not base.endswith("-packages"):
        homes += [os.sep.join(parts[n:]) for n in range(1, len(parts))]
    marker = os.path.join(top, "__init__.py")
    marker = marker if os.path.exists(os.path.join(base, marker)) else top
    for home in homes:
        twin = os.path.join(project.ROOT, home, marker)
        if os.path.exists(twin) and project.relative(twin):
            return home
    return None


def _content(path: str) -> bytes | None:
    try:
        return project.read(path)
    except OSError:
        return None


def _patches() -> Iterator[tuple[str, str]]:
    """The runner's functions that are now the project's, each with the file that defines it."""
    for place, names in _runner_namespaces():
        for name in _originals.get(place, ()):
            value = names.get(name)
            is_function = type(value) in (FunctionType, classmethod, staticmethod)
            file = project.file_of(value) if is_function else None
            if file:
                yield f"{place}.{name}", file


def _runner_namespaces() -> Iterator[tuple[str, Any]]:
    for module in [name for name in list(sys.modules) if name.partition(".")[0] in _RUNNERS]:
        names, homes = project.namespace(module), (module, "pytest")
        if module != "unittest.mock" and not project.relative(names.get("__file__")):
            yield module, names
            for name, value in list(names.items()):
                if issubclass(type(value), type) and vars(value).get("__module__") in homes:
                    yield f"{module}.{name}", vars(value)
