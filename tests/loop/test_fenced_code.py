import pytest
from hypothesis import given
from hypothesis import strategies as st

from donegate.loop import FencedCode, Reply
from donegate.loop._actions import TOOLS
from donegate.loop._written import Unusable

CODE = "def f():\n    return 1\n"
WRITE = ("write_file", {"path": "f.py", "content": CODE})
DONE = ("done", {})


def parse(text, truncated=False, target="f.py", tools=TOOLS):
    calls = FencedCode(target=target, defines="f").parse(Reply(text, truncated=truncated), tools)
    return [(call.name, call.arguments) for call in calls]


@pytest.mark.parametrize(
    ("text", "calls"),
    [
        (f"Here:\n```python\n{CODE}```\nIt works.", [WRITE]),
        (f"Here: ```python\n{CODE}```", [WRITE]),
        (f"```\n{CODE}```".replace("\n", "\r\n"), [WRITE]),
        (f"```python3.11\n{CODE}```", [WRITE]),
        (f"```python\n{CODE.rstrip()}```", [WRITE]),
        (f"```python\n{CODE}", [WRITE]),
        (CODE, [WRITE]),
        ("1. Fix:\n   ```py\n   def f():\n       return 1\n   ```", [WRITE]),
        (f"```python\ndef f(): old\n```\nbecomes\n```python\n{CODE}```", [WRITE]),
        (f"```python\n{CODE}```\nUse:\n```python\nprint(f())\n```", [WRITE]),
        (f"```python\n{CODE}```\n**DONE**", [WRITE, DONE]),
        (f"DONE\n```python\n{CODE}```", [WRITE, DONE]),
        ("```text a/b.txt\nDONE\n```", [("write_file", {"path": "a/b.txt", "content": "DONE\n"})]),
        (
            "````md a.md\n```\nx\n```\n````",
            [("write_file", {"path": "a.md", "content": "```\nx\n```\n"})],
        ),
        ("Done.", [DONE]),
        ("```\nDONE\n```", [DONE]),
        ("TEST\nREAD `a/b.py`", [("run_tests", {}), ("read_file", {"path": "a/b.py"})]),
        ("GIVE UP: too hard", [("give_up", {"reason": "too hard"})]),
        ("I give up.", [("give_up", {"reason": "no reason given"})]),
        ("NEXT", [("complete_step", {})]),
        ('NEXT {"a":\n 1}', [("complete_step", {"answer": {"a": 1}})]),
        ('```json\n{"a": 1}\n```\nNEXT', [("complete_step", {"answer": {"a": 1}})]),
        ('DONE {"a": 1}', [("done", {"answer": {"a": 1}})]),
        ("I will not give up before the TEST is done", []),
    ],
)
def test_replies_as_models_write_them(text, calls):
    assert parse(text) == calls


@pytest.mark.parametrize(
    ("text", "options", "said"),
    [
        ("```python\ndef test_f(): pass\n```", {}, "must define f"),
        ("```python\ndef f():\n    ret", {"truncated": True}, "cut off"),
        (f"```python\n{CODE}```", {"target": None}, "path"),
    ],
)
def test_a_block_that_cannot_be_saved_is_no_claim(text, options, said):
    with pytest.raises(Unusable, match=said):
        parse(text, **options)


def test_without_files_a_block_is_only_text():
    assert parse(f"```python\n{CODE}```", target=None, tools=["done"]) == []


@given(st.lists(st.sampled_from(["```", "\n", " ", "py", "a.py", "DONE", "NEXT", "{", "}", CODE])))
def test_any_reply_gives_known_actions_or_a_complaint(parts):
    try:
        calls = parse("".join(parts))
    except Unusable:
        return
    assert {name for name, _ in calls} <= set(TOOLS)
