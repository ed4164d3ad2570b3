"""Judging a checkout against a git commit, in a copy: the checkout itself is left alone."""

from __future__ import annotations

import os
import re
import unicodedata
from pathlib import Path
from typing import Any

import attrs

from donegate._common.errors import DoneGateError
from donegate._common.text import decode, listing
from donegate._files.ignore import Rules
from donegate._files.run_git import git
from donegate._files.scanner import Scanner
from donegate._files.scratch import Scratch, scratch_copy
from donegate._files.store import Store
from donegate._files.temporary import temporary_folder
from donegate._files.tree import Tree, difference, has_content
from donegate._gate import hosting
from donegate._gate.verdict import Outcome, Verdict
from donegate._turns.store import CONFIG
from donegate.config._file import parse
from donegate.config._imports import on_disk


def judge(start: Path, ref: str, answer: Any, timeout: float | None, *, task: str = "") -> Verdict:
    """Begin at the commit, under its config, and claim with the files that are there now.

    The whole repository is copied: a project in a subfolder may need what lies around it.
    """
    top = Path(git(start, "rev-parse", "--show-toplevel").rstrip("\n")).resolve()
    commit = _commit(top, ref)
    project = _project(top, start.resolve(), commit, ref).relative_to(top)
    with temporary_folder() as folder, scratch_copy(top, (), {}, Store()) as copy:
        base = folder / "base"
        unchanged = _export(top, commit, base, folder / "index")
        text = decode((base / project / CONFIG).read_bytes())
        config = parse(text, top / project / CONFIG, on_disk(base / project), f"{CONFIG} at {ref}")
        if config.remote:
            raise DoneGateError("--base judges a checkout here, and this config names a [remote].")
        if len(config.contract.steps) > 1:
            raise DoneGateError("--base cannot judge a workflow: a commit does not show its steps.")
        _fill_sparse_checkout(top, copy.root)
        tracked = _paths(top, "ls-files", "--recurse-submodules")
        store, old, new = Store(folder / "versions"), _tree(base), _tree(copy.root)
        paths = _work(base, tracked, unchanged, old, new)
        store.keep(base, ((path, old[path]) for path in paths if path in old))
        store.keep(copy.root, ((path, new[path]) for path in paths if path in new))
        _switch(Scratch(copy.root, old, store), paths, old)
        gate = hosting.begin(
            config.contract,
            top / project,
            copy=copy.inside(project),
            task=task,
            expects_change=False,  # a pull request may leave this project alone
        )
        _switch(Scratch(copy.root, new, store), paths, new)
        # A claim, not a check: held-out tests run only on a claim.
        verdict = gate.claim_done(answer, timeout=timeout)
    notes = verdict.notes
    if edited := [
        path for path in (CONFIG, *config.sources) if (project / path).as_posix() in paths
    ]:
        notes += (f"Changed: {listing(edited)}. The version at {ref} was used.",)
    if outside := [path for path in sorted(paths) if not Path(path).is_relative_to(project)]:
        notes += (f"Changed outside {project.as_posix()}, and taken on trust: {listing(outside)}.",)
    outcome = verdict.outcome
    if outcome is Outcome.OPEN:  # there is no run to go on with
        is_fixable = any(refusal.kind == "fixable" for refusal in verdict.refusals)
        outcome = Outcome.EXHAUSTED if is_fixable else Outcome.UNVERIFIED
    guidance = "" if verdict.accepted else f"Judged against {ref}: the work is not accepted."
    return attrs.evolve(verdict, notes=notes, outcome=outcome, claims_left=0, guidance=guidance)


def _commit(top: Path, ref: str) -> str:
    try:
        return git(top, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}").strip()
    except DoneGateError:
        raise DoneGateError(
            f"--base: {ref!r} is not a commit of {top}. A shallow clone must fetch it."
        ) from None


def _project(top: Path, start: Path, commit: str, ref: str) -> Path:
    """The nearest folder that had a config at the commit."""
    for folder in (start, *start.parents):
        if folder.is_relative_to(top) and git(folder, "ls-tree", commit, "--", CONFIG):
            return folder
    raise DoneGateError(
        f"There is no {CONFIG} at {ref}, in {start} or above it. "
        "Commit it there first: work does not choose its own rules."
    )


def _export(top: Path, commit: str, target: Path, index: Path) -> set[str]:
    """Check the commit out through an index of our own, with git's line endings and filters.

    Returns the files that git calls unchanged in the checkout. The user's index has no say in
    that, since a file can be marked there as never to be looked at.
    """
    env = {"GIT_INDEX_FILE": str(index)}
    index.unlink(missing_ok=True)
    git(top, "read-tree", "--no-sparse-checkout", "--no-recurse-submodules", commit, env=env)
    git(top, "checkout-index", "--all", f"--prefix={target}/", env=env)
    git(top, "update-index", "-q", "--refresh", env=env)
    unchanged = _paths(top, "ls-files", env=env) - _paths(top, "diff-files", "--name-only", env=env)
    listed = git(top, "ls-tree", "-r", "-z", commit)
    for pinned, path in re.findall(r"(?:^|\0)160000 commit (\w+)\t([^\0]+)", listed):
        if (top / path / ".git").exists():  # a submodule that is checked out
            inner = _export(top / path, _commit(top / path, pinned), target / path, index)
            unchanged |= {f"{path}/{name}" for name in inner}
    return unchanged


def _fill_sparse_checkout(top: Path, copy: Path) -> None:
    """Add the files that git has left out on purpose, which nobody deleted."""
    marked = (entry[2:] for entry in _paths(top, "ls-files", "-t") if entry.startswith("S "))
    if absent := [path for path in marked if not os.path.lexists(copy / path)]:
        options = ("--ignore-skip-worktree-bits", f"--prefix={copy}/", "--stdin")
        git(top, "checkout-index", *options, lines=absent)


def _paths(top: Path, *arguments: str, env: dict[str, str] | None = None) -> set[str]:
    return set(git(top, *arguments, "-z", env=env).split("\0")[:-1])


def _tree(root: Path) -> Tree:
    """Every file, whatever a .gitignore says."""
    return Scanner(root, Rules(excluded=[".git"]), {}).scan().tree


def _work(base: Path, tracked: set[str], unchanged: set[str], old: Tree, new: Tree) -> list[str]:
    """The paths that differ, less what only belongs to this checkout's set-up."""
    rules = Rules()
    Scanner(base, rules).scan()  # the commit's ignore rules, so that new ones hide nothing

    def is_set_up(path: str) -> bool:
        if path in old or path in tracked:
            return False
        return rules.is_ignored(path) or path.endswith("/.git")

    def is_unchanged(path: str) -> bool:
        composed = unicodedata.normalize("NFC", path)  # as git spells it on macOS
        return path in unchanged or (composed in unchanged and composed not in new)

    unusual = {path for path, entry in new.items() if not has_content(entry) and path not in old}
    return [
        p for p in difference(old, new) if not (p in unusual or is_set_up(p) or is_unchanged(p))
    ]


def _switch(scratch: Scratch, paths: list[str], tree: Tree) -> None:
    for path in sorted(paths, key=tree.__contains__):  # deletions first: a folder may become a file
        scratch.revert(path)
