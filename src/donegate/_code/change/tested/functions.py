"""Which functions a change added, edited and removed. A rename or a move is none."""

from __future__ import annotations

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from difflib import SequenceMatcher
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import attrs

from donegate._code.change.texts import read_now
from donegate._code.layout import Role, layout_of
from donegate._code.syntax.definitions import Function, functions_in
from donegate._code.syntax.nodes import Tree
from donegate._code.syntax.parsing import (
    BrokenSyntax,
    Unreadable,
    check_same_errors,
    has_errors,
    language_of,
)
from donegate._code.syntax.tree import read_tree
from donegate._code.syntax.words import members_of, variables_of
from donegate._common.errors import CannotVerify, DoneGateError
from donegate._common.text import decode

if TYPE_CHECKING:
    from donegate._gate.context import Context

T = TypeVar("T")
_ALIKE = 0.85  # the share of its words that a function keeps when it is renamed and also edited
_MOST_PAIRS = 400  # to compare for likeness, which is slow


@attrs.frozen(kw_only=True)
class Change:
    new: list[Function]
    changed: dict[Function, Function]  # each as it is now, and as it was
    removed: list[Function]
    sources: dict[str, Tree]  # the files as they are now
    originals: dict[str, Tree]
    unreadable: dict[str, Unreadable]  # BrokenSyntax only where the change is what broke it
    other_names: frozenset[str]  # those that the files define on one side only


def keep_sources(context: Context) -> None:
    """In ``begin``: keep the originals that ``change_of`` compares with."""
    context.keep(filter(language_of, context.files()))


def change_of(context: Context) -> Change:
    """That of the product's source. Call it as ``context.once(change_of)``."""
    return change_in(context, Role.SOURCE)


def change_in(context: Context, *roles: Role) -> Change:
    old, new, secret = {}, {}, {}
    for path in context.once(layout_of).having(*roles, among=sorted(context.changes.paths)):
        file = context.workspace / path
        if not language_of(path) or file.is_symlink():
            continue
        try:
            if (original := context.original(path)) is not None:
                old[path] = original
            if file.is_file():
                new[path] = read_now(context, path)
        except CannotVerify:
            secret[path] = Unreadable(f"{path} may hold secrets, so its old text was not kept")
        except (OSError, DoneGateError) as error:
            message = f"The gate cannot read {path}, or its copy from the start: {error}"
            raise CannotVerify("source_unreadable", message, "Tell the operator.") from error
    change = compare(old, new, context)
    return attrs.evolve(change, unreadable=change.unreadable | secret)


def compare(
    old: Mapping[str, bytes], new: Mapping[str, bytes], context: Context | None = None
) -> Change:
    """``old`` and ``new`` hold the content of the files that differ, by path."""
    was, now, unreadable = _read(old, new, context)
    before, after = _functions(was), _functions(now)
    pair = partial(pair_off, before, after)
    pair(lambda f: (f.path, f.name, f.text))
    # What did not parse at the start has only its text to be compared with.
    unread = {p: decode(old[p]) for p in old if p not in was or has_errors(p, old[p], context)}
    after[:] = [f for f in after if f.text not in unread.get(f.path, "")]
    pairs = pair(lambda f: (f.name, f.words()))
    names = _names(was, now) ^ _names(now, was) if before and after else frozenset()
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


def pair_off(before: list[T], after: list[T], key: Callable[[T], Hashable]) -> dict[T, T]:
    """Take those that have the same key out of both lists. Returns each new one with its old."""
    if not (before and after):
        return {}
    waiting: defaultdict[Hashable, deque[T]] = defaultdict(deque)
    for old in before:
        waiting[key(old)].append(old)
    pairs = {new: same.popleft() for new in after if (same := waiting.get(key(new)))}
    taken = {*pairs, *pairs.values()}
    before[:], after[:] = ([one for one in side if one not in taken] for side in (before, after))
    return pairs


def _read(
    old: Mapping[str, bytes], new: Mapping[str, bytes], context: Context | None
) -> tuple[dict[str, Tree], dict[str, Tree], dict[str, Unreadable]]:
    was, now, unreadable = {}, {}, {}
    for path in old:
        with suppress(Unreadable):  # so all that it holds now is new
            was[path] = read_tree(path, old[path], context)
    for path in new:
        try:
            tree = read_tree(path, new[path], context)
            if has_errors(path, new[path], context):
                check_same_errors(path, old.get(path, b""), new[path], context)
            now[path] = tree
        except Unreadable as error:
            was_read = was.pop(path, None) and not has_errors(path, old[path], context)
            is_old_news = isinstance(error, BrokenSyntax) and path in old and not was_read
            unreadable[path] = Unreadable(f"{error}, as at the start") if is_old_news else error
    return was, now, unreadable


def _functions(sources: Mapping[str, Tree]) -> list[Function]:
    return [f for tree in sources.values() for f in functions_in(tree) if not f.is_test]


def _names(sources: Mapping[str, Tree], others: Mapping[str, Tree]) -> frozenset[str]:
    """Those that can be renamed. To import ``ceil`` in place of ``floor`` is no rename."""
    still_imported = {n.children for other in others.values() for n in other.root.find("import")}
    modules = {part for path in sources for part in re.split(r"[/.]", path)}
    names: set[str] = set()
    for node in (node for tree in sources.values() for node in tree.root.walk()):
        is_foreign = node.kind == "import" and node.children not in still_imported
        if node.children and (not is_foreign or node.text in modules):
            names.update(variables_of(node), members_of(node))
    return frozenset(names)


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
