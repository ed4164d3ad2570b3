"""Whose commits are whose, and which of other people's have joined the work.

Each look at the repository sorts the commits that are new since the last. The agent's are kept in
``own`` until they are accepted; any other commit is someone else's.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from donegate._common.errors import DoneGateError
from donegate._files.run_git import git

# The subjects of reflog entries. Git does not translate them.
_MAKES_A_COMMIT = (
    r"(?!.*: [Ff]ast-forward$)(?:commit|cherry-pick|revert|am|merge|update by push)"
    r"|(?:pull|rebase).*(?:\((?:pick|reword|edit|squash|fixup|continue|merge)\)|: Merge made)"
)
_JOINS = r"pull|merge|rebase|commit \(merge\)"
_DIFF = ("--raw", "-z", "--no-abbrev", "--relative")
_CHANGE = r":(\d+ \d+) (\w+) (\w+) (?:R\d+\0([^\0]+)|\w)\0([^\0]+)"
_SUBMODULE = "160000"  # its mode
_MOST_OWN = 1000


class Change(NamedTuple):
    """A file's blob before and after. A missing file has an id of zeros."""

    modes: str
    old: str
    new: str
    source: str  # its former path, if it was renamed
    path: str


class Commit(NamedTuple):
    id: str
    parents: list[str]
    author: str
    committer: str
    subject: str
    changes: list[Change]

    @property
    def paths(self) -> set[str]:
        return {change.path for change in self.changes}


class History:
    """``record`` is JSON data, changed in place, that the caller keeps between looks.

    It holds ``head``, the commit of the baseline; ``seen``, the tips at the last look; ``own``;
    and, as at the baseline, ``submodules`` with their commits and ``me``, the committer's address.
    """

    def __init__(self, root: Path, record: dict[str, Any]) -> None:
        self.root, self.record = root, record
        self.head, self.files = "", list[str]()
        with suppress(DoneGateError, ValueError):  # no git, no repository or no commit
            own, shared, self.head = git(
                root, "rev-parse", "--git-dir", "--git-common-dir", "HEAD"
            ).splitlines()
            names = ("HEAD", "logs/HEAD", "FETCH_HEAD", "MERGE_HEAD")
            self._folder = root / own
            places = [*(f"{own}/{n}" for n in names), f"{shared}/refs", f"{shared}/packed-refs"]
            self.files = [os.path.relpath(root / place, root) for place in places]

    def look(self, *, is_agents_turn: bool, pending: Collection[str]) -> None:
        """Sort the new commits. ``pending`` are the paths of work that is not yet accepted."""
        if not self.head:
            return
        fetched = self._listed("FETCH_HEAD")
        tips = sorted({*git(self.root, "rev-parse", "--all", "HEAD").split(), *fetched})
        seen, own = self.record.get("seen", tips), self.record.get("own", [])
        if tips != seen and (is_agents_turn or pending or own):
            span = [*tips, *_without(seen)]
            new, made_here = self._log(span), self._made_here()
            remote = git(self.root, "rev-parse", "--remotes").split()
            local = self._ids([*span, *_without([*remote, *fetched])])
            if is_agents_turn:
                me = (self.record.get("me"), self._me())
                mine = [c.id for c in new if c.id in local | made_here or c.committer in me]
            else:  # a person who commits the agent's work does not make it their own
                mine = [c.id for c in new if c.id in made_here and c.paths.intersection(pending)]
            made = self._log([*own, *mine], "--no-walk")
            mine += [c.id for c in new if c.id not in local and _repeats(c, made)]
            own = list(dict.fromkeys([*own, *mine]))[-_MOST_OWN:]
        self.record |= {"seen": tips, "own": own}

    @property
    def is_midway(self) -> bool:
        """Whether a merge or rebase has begun, and is neither finished nor aborted."""
        names = ("MERGE_HEAD", "rebase-merge", "rebase-apply")
        return bool(self.head) and any((self._folder / name).exists() for name in names)

    def lacks(self, commit: str) -> bool:
        return bool(self.head and self._ids([commit, f"^{self.head}"]))

    def take_baseline(self) -> None:
        me = self._me() if self.head else ""
        self.record |= {"head": self.head, "me": me, "submodules": self._submodules()}

    def accept(self) -> None:
        """The commits that are checked out are no longer in question."""
        if self.head and (own := self.record.get("own")):
            elsewhere = self._ids([*own, f"^{self.head}"])
            self.record["own"] = [commit for commit in own if commit in elsewhere]

    def own_paths(self) -> set[str]:
        """The paths that the agent's commits changed, in the history that is checked out."""
        own = self.record.get("own", [])
        here = set(own) - self._ids([*own, f"^{self.head}"])
        return {path for commit in self._log(here, "--no-walk") for path in commit.paths}

    def uncommitted(self) -> set[str]:
        changed = git(self.root, "diff", "HEAD", "--name-only", "--no-renames", "--relative", "-z")
        new = git(self.root, "ls-files", "-z", "--others", "--exclude-standard")
        return set(filter(None, (changed + new).split("\0")))

    def joined(self, is_test: Callable[[str], bool]) -> tuple[list[Commit], list[Change]]:
        """Other people's commits that have joined the work, oldest first, and what they change."""
        base, own = self.record.get("head"), set(self.record.get("own", ()))
        merging = self._listed("MERGE_HEAD") if self.head else []
        if not (base and self.head):
            return [], []
        if base == self.head and not merging:
            return [], self._with_submodules(base, [])
        new = self._log([self.head, *merging, f"^{base}"], "--topo-order", "--reverse")
        added = self._added(base, merging, is_test)
        theirs = [c for c in new if c.id in added and c.id not in own]
        # A line of their commits is merged as a whole, with the conflicts that they resolved in it.
        # One that stands on the agent's work, or on a branch that was only switched to, cannot be.
        apart = {c.id for c in new} - {c.id for c in theirs}
        for commit in theirs:
            if apart.intersection(commit.parents):
                apart.add(commit.id)
        changes = self._changes_of_lines(base, [c for c in theirs if c.id not in apart])
        changes += [change for c in theirs if c.id in apart for change in c.changes]
        return theirs, self._with_submodules(base, changes)

    def _changes_of_lines(self, base: str, commits: list[Commit]) -> list[Change]:
        """From where each line of commits forked to its tip, under the names that ``base`` has."""
        parents = {parent for commit in commits for parent in commit.parents}
        changes, merged = list[Change](), [base]
        for tip in (c.id for c in commits if c.id not in parents):
            with suppress(DoneGateError):  # unrelated histories
                fork = git(self.root, "merge-base", tip, *merged).strip()
                moved = {c.source: c.path for c in self._diff(fork, base) if c.source}
                for change in self._diff(fork, tip):
                    changes.append(change._replace(path=moved.get(change.path, change.path)))
                merged.append(tip)
        return changes

    def _with_submodules(self, base: str, theirs: list[Change]) -> list[Change]:
        """Add what checking out a submodule changed, at a commit that either of these names."""
        changes = list(theirs)
        for path, now in self._submodules().items():
            before = self.record.get("submodules", {}).get(path)
            if now != before and (
                any((change.path, change.new) == (path, now) for change in theirs)
                or now in git(self.root, "ls-tree", base, "--", path)
            ):
                before = before or git(self.root, "hash-object", "-t", "tree", "--stdin").strip()
                changes += self._diff(before, now, path)
        return [change for change in changes if _SUBMODULE not in change.modes]

    def _submodules(self) -> dict[str, str]:
        """The commit that each has checked out."""
        with suppress(DoneGateError):
            if (self.root / ".gitmodules").exists():
                text = git(self.root, "submodule", "status")
                return {p: c for c, p in re.findall(r"(?m)^[ +](\w+) (.+?)(?: \(.*\))?$", text)}
        return {}

    def _added(self, base: str, merging: list[str], is_test: Callable[[str], bool]) -> set[str]:
        """The commits that a pull, merge or rebase has added since ``base`` was checked out."""
        added = self._ids([*merging, f"^{self.head}"]) if merging else set()
        log = self._reflog("HEAD")
        for (after, subject), (before, _) in pairwise(log):
            if after == base:
                break
            if re.match(_JOINS, subject):
                added |= self._ids([after, f"^{before}"])
        # A switch or reset that only goes forward is as good as a pull, unless it changes a test.
        if not self._ids([base, f"^{self.head}"]):
            rest = self._log([self.head, f"^{base}"])
            others = (c for c in rest if c.id not in added and c.id not in self.record["own"])
            old = (x.path for commit in others for x in commit.changes if x.old.strip("0"))
            if not any(map(is_test, old)):
                added.update(commit.id for commit in rest)
        return added

    def _made_here(self) -> set[str]:
        entries = self._reflog("--all")
        return {commit for commit, subject in entries if re.match(_MAKES_A_COMMIT, subject)}

    def _reflog(self, which: str) -> list[tuple[str, str]]:
        """Newest first."""
        lines = git(self.root, "log", "--walk-reflogs", "--format=%H %gs", which, "--").splitlines()
        return [(commit, subject) for commit, _, subject in (x.partition(" ") for x in lines)]

    def _log(self, span: Collection[str], *options: str) -> list[Commit]:
        if not span:
            return []
        form = "--format=%x00%x00%H%n%P%n%ae%n%ce%n%s"
        options = ("--ignore-missing", "--no-renames", *_DIFF, *options)
        text = git(self.root, "log", form, *options, "--stdin", lines=span)
        commits = []
        for part in re.split(r"\0\0(?=[0-9a-f]{40})", text)[1:]:
            header, _, diff = part.partition("\0")
            name, parents, author, committer, subject = header.split("\n", 4)
            changes = [Change(*found) for found in re.findall(_CHANGE, diff)]
            commits.append(Commit(name, parents.split(), author, committer, subject, changes))
        return commits

    def _ids(self, span: list[str]) -> set[str]:
        return set(git(self.root, "rev-list", "--ignore-missing", "--stdin", lines=span).split())

    def _diff(self, old: str, new: str, submodule: str = "") -> list[Change]:
        text = git(self.root / submodule, "diff-tree", "-r", "--find-renames", *_DIFF, old, new)
        inside = submodule and f"{submodule}/"
        return [
            Change(modes, before, after, source and inside + source, inside + path)
            for modes, before, after, source, path in re.findall(_CHANGE, text)
        ]

    def _listed(self, name: str) -> list[str]:
        with suppress(OSError):
            text = (self._folder / name).read_text(errors="replace")
            return re.findall(r"(?m)^[0-9a-f]{40,}", text)
        return []

    def _me(self) -> str:
        with suppress(DoneGateError):
            return git(self.root, "var", "GIT_COMMITTER_IDENT").partition("<")[2].partition(">")[0]
        return ""


def _without(commits: Iterable[str]) -> list[str]:
    return [f"^{commit}" for commit in commits]


def _repeats(commit: Commit, made: list[Commit]) -> bool:
    """Whether a fetched commit may be the agent's work, squashed or picked by someone else."""
    versions = {(change.path, change.new) for change in commit.changes}
    return any(
        (own.author == commit.author and own.paths & commit.paths)
        or any((change.path, change.new) in versions for change in own.changes)
        for own in made
    )
