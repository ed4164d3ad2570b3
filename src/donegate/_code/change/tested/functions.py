"""Which functions are new or changed since the baseline. Renames and moves are neither."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from difflib import SequenceMatcher
from typing import TYPE_CHECKING

import attrs

from donegate._code.syntax.definitions import LANGUAGES, Function, Source, bound_names, read_source
from donegate._code.syntax.parsing import LARGEST_SOURCE, Unreadable, language_of
from donegate._common.errors import DoneGateError

if TYPE_CHECKING:
    from donegate._gate.context import Context

_ALIKE = 0.85  # the share of its words that a function keeps when it is renamed and also edited
_FRAME = ".None =return =function =func ==> ={ =}".split()  # the words around any function's code
_MOST_PAIRS = 400  # to compare for likeness, which is slow


@attrs.frozen
class ChangedFunctions:
    new: list[Function]
    changed: dict[Function, Function]  # each as it is now, and as it was
    sources: dict[str, Source]  # the files as they are now
    unreadable: dict[str, str]  # files, and why nothing is known about their functions


def keep_sources(context: Context) -> None:
    """In ``begin``: keep the originals that ``changed_functions`` compares with."""
    context.keep(path for path in context.files() if language_of(path) in LANGUAGES)


def changed_functions(context: Context, paths: Iterable[str] | None = None) -> ChangedFunctions:
    """Compare the changed files, tests included, or those of them that are among ``paths``."""
    old, new, unreadable = {}, {}, {}
    touched = set(context.changes.paths)
    for path in sorted(touched if paths is None else touched.intersection(paths)):
        file = context.workspace / path
        if language_of(path) not in LANGUAGES or file.is_symlink():
            continue
        try:
            if (original := context.original(path)) is not None:
                old[path] = original
            if file.is_file():
                with file.open("rb") as opened:
                    new[path] = opened.read(LARGEST_SOURCE + 1)
        except (OSError, DoneGateError) as error:
            unreadable[path] = f"{path} cannot be read: {error}"
    found = compare(old, new)
    return attrs.evolve(found, unreadable=unreadable | found.unreadable)


def compare(old: Mapping[str, bytes], new: Mapping[str, bytes]) -> ChangedFunctions:
    """``old`` and ``new`` hold the content of the files that differ, by path."""
    was, now, unreadable = {}, {}, {}
    for path in {**old, **new}:
        try:
            if path in new:
                now[path] = read_source(path, new[path])
            if path in old:
                was[path] = read_source(path, old[path])
        except Unreadable as error:
            if path in new:
                unreadable[path] = f"At the start, {error}" if now.pop(path, None) else str(error)
    before = [function for source in was.values() for function in source.functions]
    after = [function for source in now.values() for function in source.functions]

    def pair(key: Callable[[Function], Hashable]) -> dict[Function, Function]:
        """Take the functions that have the same key out of both lists."""
        waiting = defaultdict(list)
        for function in before if after else ():
            waiting[key(function)].append(function)
        pairs = {f: same.pop(0) for f in after if waiting and (same := waiting.get(key(f)))}
        taken = {*pairs, *pairs.values()}
        before[:], after[:] = ([f for f in side if f not in taken] for side in (before, after))
        return pairs

    pair(lambda f: (f.path, f.name, f.text))
    pair(lambda f: (f.name, f.words()))
    renamed = _names(was) ^ _names(now) if before and after else frozenset()
    changed = pair(lambda f: (f.path, f.name))
    pair(lambda f: f.words(renamed))
    changed |= pair(lambda f: f.name) | pair(lambda f: f.short_name)
    changed = {f: old for f, old in changed.items() if f.words(renamed) != old.words(renamed)}
    for function in list(after) if len(before) * len(after) <= _MOST_PAIRS else ():
        if alike := next((f for f in before if _is_alike(f, function, renamed)), None):
            changed[function] = alike
            before.remove(alike)
            after.remove(function)
    edits = list(changed.items())
    for function in list(after):
        if origin := next((old for f, old in edits if _is_part_of(function, old, f)), None):
            changed[function] = origin
            after.remove(function)
    return ChangedFunctions(after, changed, now, unreadable)


def _names(sources: Mapping[str, Source]) -> frozenset[str]:
    return frozenset().union(*(bound_names(source.root) for source in sources.values()))


def _is_part_of(helper: Function, old: Function, now: Function) -> bool:
    """Whether it was extracted: its caller gave up names or constants to it, and it adds none."""
    if helper.short_name not in now.text:
        return False
    own, had, has = (
        Counter(word for word in f.words() if word[0] in "$.=") for f in (helper, old, now)
    )
    own = Counter({word: n for word, n in own.items() if word not in _FRAME})
    return bool(own) and own <= had and 2 * (own & had - has).total() > own.total()


def _is_alike(old: Function, new: Function, renamed: frozenset[str]) -> bool:
    """Short functions all look alike, so they never count."""
    a, b = old.words(renamed), new.words(renamed)
    matcher = SequenceMatcher(None, a, b)
    return len(a) > 80 and matcher.quick_ratio() > _ALIKE and matcher.ratio() > _ALIKE
