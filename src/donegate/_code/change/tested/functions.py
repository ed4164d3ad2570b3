"""Which functions a change added, edited and removed. A rename or a move is none."""

from __future__ import annotations

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Mapping
from difflib import SequenceMatcher
from typing import TYPE_CHECKING

import attrs

from donegate._code.change.texts import read_now
from donegate._code.layout import Role, layout_of
from donegate._code.syntax.definitions import Function, Source, read_source
from donegate._code.syntax.parsing import (
    BrokenSyntax,
    Unreadable,
    check_same_errors,
    language_of,
)
from donegate._common.errors import CannotVerify, DoneGateError

if TYPE_CHECKING:
    from donegate._gate.context import Context

_ALIKE = 0.85  # the share of its words that a function keeps when it is renamed and also edited
_MOST_PAIRS = 400  # to compare for likeness, which is slow


@attrs.frozen(kw_only=True)
class Change:
    new: list[Function]
    changed: dict[Function, Function]  # each as it is now, and as it was
    removed: list[Function]
    sources: dict[str, Source]  # the files as they are now
    originals: dict[str, Source]
    unreadable: dict[str, Unreadable]  # BrokenSyntax only where the change is what broke it
    other_names: frozenset[str]  # those that the files define on one side only


def keep_sources(context: Context) -> None:
    """In ``begin``: keep the originals that ``change_of`` compares with."""
    context.keep(filter(language_of, context.files()))


def change_of(context: Context) -> Change:
    """That of the product's source. Call it as ``context.once(change_of)``."""
    return change_in(context, Role.SOURCE)


def change_in(context: Context, *roles: Role) -> Change:
    old, new = {}, {}
    for path in context.once(layout_of).having(*roles, among=sorted(context.changes.paths)):
        file = context.workspace / path
        if not language_of(path) or file.is_symlink():
            continue
        try:
            if (original := context.original(path)) is not None:
                old[path] = original
            if file.is_file():
                new[path] = read_now(context, path)
        except (OSError, DoneGateError) as error:
            message = f"The gate cannot read {path}, or its copy from the start: {error}"
            raise CannotVerify("source_unreadable", message, "Tell the operator.") from error
    return compare(old, new, context)


def compare(
    old: Mapping[str, bytes], new: Mapping[str, bytes], context: Context | None = None
) -> Change:
    """``old`` and ``new`` hold the content of the files that differ, by path."""
    was, now, unreadable = _read(old, new, context)
    before, after = _functions(was), _functions(now)

    def pair(key: Callable[[Function], Hashable]) -> dict[Function, Function]:
        """Take the functions that have the same key out of both lists."""
        if not (before and after):
            return {}
        waiting: defaultdict[Hashable, deque[Function]] = defaultdict(deque)
        for function in before:
            waiting[key(function)].append(function)
        pairs = {f: same.popleft() for f in after if (same := waiting.get(key(f)))}
        taken = {*pairs, *pairs.values()}
        before[:], after[:] = ([f for f in side if f not in taken] for side in (before, after))
        return pairs

    pair(lambda f: (f.path, f.name, f.text, f.decorators))
    pairs = pair(lambda f: (f.name, f.words()))
    names = _names(was) ^ _names(now) if before and after else frozenset()
    pairs |= pair(lambda f: (f.path, f.name))
    pairs |= pair(lambda f: f.words(names))
    pairs |= pair(lambda f: f.name) | pair(lambda f: f.short_name)
    pairs |= _take_alike(before, after, names)
    changed = {f: old for f, old in pairs.items() if f.words(names) != old.words(names)}
    extracted = _extracted(after, changed)
    return Change(
        new=[function for function in after if function not in extracted],
        changed=changed | extracted,
        removed=before,
        sources=now,
        originals=was,
        unreadable=unreadable,
        other_names=names,
    )


def _read(
    old: Mapping[str, bytes], new: Mapping[str, bytes], context: Context | None
) -> tuple[dict[str, Source], dict[str, Source], dict[str, Unreadable]]:
    was: dict[str, Source] = {}
    now, unreadable = {}, {}
    for path in {**old, **new}:
        try:
            original = read_source(path, old[path], context) if path in old else None
        except Unreadable:
            original = None  # so all that it holds now is new
        try:
            if path in new:
                source = read_source(path, new[path], context)
                if getattr(source.root, "has_error", False):
                    check_same_errors(path, old.get(path, b""), new[path])
                now[path] = source
        except Unreadable as error:
            was_broken = path in old and (
                not original or getattr(original.root, "has_error", False)
            )
            is_old_news = was_broken and isinstance(error, BrokenSyntax)
            unreadable[path] = Unreadable(f"{error}, as at the start") if is_old_news else error
        else:
            if original:
                was[path] = original
    return was, now, unreadable


def _functions(sources: Mapping[str, Source]) -> list[Function]:
    return [f for source in sources.values() for f in source.functions if not f.is_test]


def _names(sources: Mapping[str, Source]) -> frozenset[str]:
    """Those that can be renamed. To import ``ceil`` in place of ``floor`` is no rename."""
    bound = Counter(w[1:] for source in sources.values() for w in source.words.all if w[0] in "+@")
    imports = (node for source in sources.values() for node in source.tree.root.find("import"))
    given = (node.text for node in imports if node.children and node.children[1].text == node.text)
    modules = {part for path in sources for part in re.split(r"[/.]", path)}
    return frozenset(bound - Counter(name for name in given if name not in modules))


def _take_alike(
    before: list[Function], after: list[Function], renamed: frozenset[str]
) -> dict[Function, Function]:
    """Take those out of both lists that were renamed and edited at once."""

    def is_alike(old: Function, new: Function) -> bool:
        a, b = old.words(renamed), new.words(renamed)
        if not 40 < len(a) < 5000:  # short functions all look alike, and huge ones take too long
            return False
        matcher = SequenceMatcher(None, a, b)
        return matcher.quick_ratio() > _ALIKE and matcher.ratio() > _ALIKE

    pairs = {}
    for function in list(after) if len(before) * len(after) <= _MOST_PAIRS else ():
        if alike := next((old for old in before if is_alike(old, function)), None):
            pairs[function] = alike
            before.remove(alike)
            after.remove(function)
    return pairs


def _extracted(
    new: Iterable[Function], changed: Mapping[Function, Function]
) -> dict[Function, Function]:
    """Helpers to which a caller gave up names or constants, and which add none; with its past."""

    def content(function: Function) -> Counter[str]:
        return Counter(w for w in function.words() if w[0] in "$.=")

    callers, found = by_mention(changed), {}
    had = {caller: content(old) for caller, old in changed.items()}
    lost = {caller: had[caller] - content(caller) for caller in changed}
    for helper in (function for function in new if function.short_name in callers):
        own = content(helper)
        for caller in callers[helper.short_name]:
            adds_none = all(count <= had[caller][word] for word, count in own.items())
            if own and adds_none and 2 * (own & lost[caller]).total() > own.total():
                found[helper] = changed[caller]
    return found


def by_mention(functions: Iterable[Function]) -> dict[str, list[Function]]:
    """For each word, the functions whose text holds it."""
    found: dict[str, list[Function]] = {}
    for function in functions:
        for word in set(re.findall(r"[\w$]+", function.text)):
            found.setdefault(word, []).append(function)
    return found
