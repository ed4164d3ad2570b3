"""What a piece of test code does, by the test frameworks' words.

Only what is known to be harmless passes. So a mistake in these tables asks a person once too
often, and never tells the agent that it did wrong.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from donegate._code.syntax.nodes import Node

_ASSERTS = re.compile(
    r"_?(?i:assert|debug_assert|expect|require|should|verify|check)(?![a-z]).*"
    r"|(?i:raises|warns|fail|throws|deprecated_call|panic|unreachable)"
)
PRINTS = frozenset("print println eprintln dbg console fmt log".split())
SKIPS = frozenset(
    "skip skipif skipIf skipUnless skipTest Skip Skipf SkipNow xfail expectedFailure todo failing"
    " fails ignore".split()
)
_STAND_INS = SKIPS | frozenset(
    "setattr delattr setitem patch spyOn mock doMock stub stubGlobal defineProperty globals vars"
    " exec eval importorskip SkipTest exit _exit Exit Goexit SystemExit setenv Setenv"
    " addEqualityTesters addTypeEqualityFunc".split()
) - {"ignore", "todo", "fails", "failing"}
_LABELS = frozenset("slow fast unit integration e2e smoke regression network timeout".split())
_MUTATORS = frozenset(
    "pop popitem update clear append extend insert remove discard setdefault sort reverse push"
    " shift unshift splice write write_text write_bytes writeFileSync WriteFile".split()
)


def is_assertion(node: Node) -> bool:
    """Also what ``t`` is told in Go and in Node's runner: failures, subtests and logs."""
    if node.kind != "call":
        return node.kind in ("assert", "raise")
    chain = node.chain
    if node.text == "!" and node.children[0].word.endswith(("_assert", "_expect")):
        return True  # a Rust project's own macro
    return any(map(_ASSERTS.fullmatch, chain)) or (chain[:1] == ["t"] and len(chain) > 1)


def stands_in(node: Node) -> bool:
    """Whether the code replaces something, or ends or skips a test."""
    chains = (part.chain for part in node.find("call", "raise"))
    return any(
        _STAND_INS.intersection(chain) or chain in (["t", "todo"], ["expect", "extend"])
        for chain in chains
        if "mark" not in chain  # a mark does nothing until a test carries it
    )


def statements(node: Node) -> Iterator[Node]:
    """The statements that run as part of this one, but for those whose failure is expected."""
    top = Node("block", "", [node])
    for part in top.walk(lambda part: not (expects_failure(part) or is_assertion(part))):
        for child in part.children if part.kind == "block" else ():
            yield child.children[0] if child.kind == "await" else child


def expects_failure(node: Node) -> bool:
    if node.kind == "with":
        return any(map(is_assertion, node.children[0].walk()))
    if node.kind == "call":
        return is_assertion(node) and node.chain[-1] not in ("Run", "test")
    return node.kind == "test" and bool({"should_panic", "compile_fail"} & node.children[0].words)


def parameters_in(node: Node) -> set[str]:
    return {name for part in node.find("parameters", "parameter") for name in part.names}


def own_names(node: Node) -> set[str]:
    """The variables that belong to a test or a helper."""
    bound = {name for part in node.walk() if part.kind != "import" for name in part.binds}
    return {"self", "this"} | parameters_in(node) | bound


def alters_others(node: Node) -> bool:
    """Whether the code assigns to a member of something that outlives it, such as a module."""
    roots = {name for part in node.walk() for target in part.alters for name in target.chain[:1]}
    return bool(roots and roots - own_names(node))


def is_label(mark: Node) -> bool:
    """Whether a decorator only sorts its test into a category, or gives it a deadline."""
    return mark.chain[-2:-1] == ["mark"] and mark.chain[-1] in _LABELS


def mutates(call: Node) -> bool:
    """Whether it changes a variable in place. What another call has just made is no variable."""
    callee = call.children[0]
    is_stored = all(part.kind != "call" for part in callee.walk())
    return callee.kind == "member" and callee.text in _MUTATORS and is_stored


def only_skips(statement: Node) -> bool:
    calls = [node for node in statements(statement) if node.kind != "choice"]
    return bool(calls) and all(n.kind == "call" and n.children[0].word in SKIPS for n in calls)


def reads(code: Iterable[Node], name: str) -> bool:
    """Whether the code reads a variable before it gives it a new value."""
    for node in code:
        if node.kind == "unseen":  # it need not run, so it resets nothing for what follows
            if reads(node.children, name):
                return True
        elif name in node.names or name in node.binds:
            if node.kind == "with":  # its lines run in order, like any others
                return reads((line for part in node.children for line in part.children), name)
            is_reset = node.kind == "assign" and not node.text and name in node.binds
            return not is_reset or any(name in value.names for value in node.children[1:])
    return False


def jumps(node: Node, *, in_own_loop: bool = False) -> bool:
    """Whether a statement can leave what follows it unrun, and not by failing the test."""
    if node.kind == "jump":
        return not (in_own_loop and node.text in ("break", "continue"))
    if node.kind in ("function", "class", "test", "lambda"):
        return False
    in_own_loop |= node.kind in ("loop", "while")
    for child in node.children:
        if jumps(child, in_own_loop=in_own_loop):
            return True
        if node.kind == "block" and child.chain in (["t", "Error"], ["b", "Error"]):
            break
    return False
