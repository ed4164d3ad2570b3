"""The journal: resuming, damage, and many writers."""

import dataclasses
import json
import os
import shutil
import subprocess
import sys
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import python

from donegate import (
    CommandSucceeds,
    ContractError,
    Frozen,
    JournalError,
    Refusal,
    StepContract,
    verifier,
)
from donegate.testing import Stub, assert_accepted, assert_refused, passing


@verifier
def echoes(context):
    if context.answer != context.inputs:
        yield Refusal("differs", "It differs.")


CONTRACT = StepContract([echoes], max_claims=3)


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "runs" / "run.jsonl"


@pytest.fixture(scope="module")
def refused_twice(tmp_path_factory):
    path = tmp_path_factory.mktemp("journal") / "run.jsonl"
    gate = CONTRACT.begin(inputs="é", journal=path)
    gate.claim_done(1), gate.claim_done(2)
    return path


def resumed(original, data):
    copy = original.with_name("copy.jsonl")
    copy.write_bytes(data)
    return CONTRACT.resume(copy)


def test_a_resumed_run_has_the_same_baseline_evidence_and_budget(workspace, journal, tmp_path):
    workspace.write("test.txt", "original")
    counts = CommandSucceeds(f"echo >> {tmp_path}/count", cache=True)
    contract = StepContract([counts, Frozen("test.txt")])
    first = contract.begin(workspace, journal=journal)
    first.check()
    workspace.write("test.txt", "bent")
    first.claim_done()
    second = contract.resume(journal)
    assert second.claims_left == 4
    assert_refused(second.claim_done(), "frozen_modified", mentions="-original")
    second.restore()
    assert_accepted(second.claim_done("ok"))
    assert (first.outcome, first.ensure_done()) == ("accepted", "ok")
    assert (tmp_path / "count").read_text() == "\n\n"


def test_a_journal_in_the_workspace_is_no_change(workspace):
    gate = StepContract([Stub()]).begin(workspace, journal=workspace / "run.jsonl")
    gate.claim_done("ok")
    assert gate.ensure_done() == "ok"


def test_an_existing_journal_is_never_overwritten(refused_twice):
    before = refused_twice.read_bytes()
    with pytest.raises(JournalError, match=r"already exists.*resume"):
        CONTRACT.begin(journal=refused_twice)
    assert refused_twice.read_bytes() == before


@pytest.mark.parametrize(
    ("other", "said"),
    [
        (StepContract([echoes], max_claims=9), "max_claims was 3"),
        (StepContract([Stub()], max_claims=3), "echoes was dropped"),
        (StepContract([verifier(echoes.verify, settings={"x": 1})], max_claims=3), "x was added"),
    ],
)
def test_another_contract_cannot_resume_the_run(refused_twice, other, said):
    with pytest.raises(ContractError, match=said):
        other.resume(refused_twice)


def test_values_come_back_as_they_went_in(journal):
    value = {"a": (Decimal("1.10"), date(2026, 1, 2), b"\xff"), 1: {"$set": {2}}, "s": "\ud800\n"}
    CONTRACT.begin(inputs=value, journal=journal).claim_done(value)
    gate = CONTRACT.resume(journal)
    assert gate.ensure_done() == value
    assert_accepted(gate.claim_done(value))


def test_inputs_that_a_journal_cannot_hold_are_asked_for_again(journal):
    source = dataclasses.make_dataclass("Source", ["total"])
    CONTRACT.begin(inputs=source(1), journal=journal)
    assert_refused(CONTRACT.resume(journal).check(), "verifier_error", mentions="inputs=")
    with pytest.raises(ContractError, match="not the inputs"):
        CONTRACT.resume(journal, inputs=source(2))
    assert_accepted(CONTRACT.resume(journal, inputs=source(1)).check(source(1)))


def test_any_object_can_be_an_answer(journal):
    loop = []
    loop += [loop, loop]
    gate = StepContract([Stub()]).begin(journal=journal)
    node = dataclasses.make_dataclass("Node", ["links"], eq=False)([])
    node.links += [node, node]
    for answer in (object(), float("nan"), 10**9999, loop, node, {node: 1}, {node}):
        gate.claim_done(answer)
        assert type(gate.ensure_done()) is type(answer)
    assert StepContract([Stub()]).resume(journal).outcome == "accepted"


def test_observers_see_what_the_journal_holds_and_cannot_break_the_run(journal, caplog):
    seen = []

    def observe(event):
        seen.append(event)
        raise RuntimeError("the dashboard is down")

    assert CONTRACT.begin(journal=journal, on_event=observe).claim_done()
    lines = [json.loads(line) for line in journal.read_text().splitlines()]
    assert [(e.type, e.data) for e in seen] == [(line["type"], line["data"]) for line in lines]
    assert [event.type for event in seen] == ["begun", "opened", "claimed", "judged"]
    assert "dashboard is down" in caplog.text


def test_a_torn_last_line_is_survived_and_its_claim_stays_spent(refused_twice):
    data = refused_twice.read_bytes()
    for size in range(data.rindex(b"\n", 0, -1) + 1, len(data) - 1, 23):
        gate = resumed(refused_twice, data[:size])
        assert (gate.verdict.codes, gate.claims_left) == (("interrupted",), 1)
        assert_accepted(gate.claim_done("é"))
        assert CONTRACT.resume(gate.journal).outcome == "accepted"


@pytest.mark.parametrize(
    "save",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.rstrip(),
        lambda data: data + b"\n\n",
    ],
)
def test_a_journal_that_an_editor_saved_reads_the_same(refused_twice, save):
    gate = resumed(refused_twice, save(refused_twice.read_bytes()))
    assert (gate.verdict.codes, gate.claims_left) == (("differs",), 1)
    gate.claim_done("é")
    assert CONTRACT.resume(gate.journal).outcome == "accepted"


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda lines: [], "no baseline"),
        (lambda lines: lines[:2] + lines[4:], "line 3 does not follow"),
        (lambda lines: [*lines, lines[-1]], "line 7 does not follow"),
        (lambda lines: [*lines, b"[]\n"], "line 7 is not a donegate event"),
        (
            lambda lines: [*lines[:-1], lines[-1].replace(b"false", b"true")],
            "line 6 does not match",
        ),
        (lambda lines: [*lines[:-1], lines[-1].replace(b"false", b"true").strip()], "line 6"),
        (lambda lines: [lines[0].replace(b'"version":1', b'"version":2')], "version 2.*Upgrade"),
    ],
)
def test_other_damage_is_a_clear_error(refused_twice, damage, said):
    lines = refused_twice.read_bytes().splitlines(keepends=True)
    with pytest.raises(JournalError, match=said):
        resumed(refused_twice, b"".join(damage(lines)))


@settings(max_examples=150)
@given(st.integers(0, 4000), st.integers(0, 40), st.binary(max_size=12))
def test_no_mutation_crashes_the_reader_or_accepts(refused_twice, at, length, noise):
    data = refused_twice.read_bytes()
    at %= len(data)
    try:
        gate = resumed(refused_twice, data[:at] + noise + data[at + length :])
    except JournalError:
        return
    assert (gate.outcome, gate.claims_left) == ("open", 1)


def test_damage_under_a_live_run_is_noticed(journal):
    gate = CONTRACT.begin(journal=journal)
    start = journal.read_bytes()
    gate.claim_done(1)
    journal.write_bytes(start)
    with pytest.raises(JournalError, match="changed or removed"):
        gate.claim_done()


FULL = """\
import os, resource, sys, donegate, donegate.testing
gate = donegate.StepContract([donegate.testing.passing()]).begin(journal=sys.argv[1])
usual = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (os.path.getsize(gate.journal) + int(sys.argv[2]), -1))
try:
    gate.claim_done()
except donegate.JournalError as error:
    print(error)
resource.setrlimit(resource.RLIMIT_FSIZE, usual)
print(gate.outcome, gate.claim_done().outcome)
"""


@pytest.mark.parametrize("room", [0, 50, 400], ids=["none", "part of a claim", "but no verdict"])
def test_a_write_that_finds_no_room_is_an_error_and_loses_nothing(journal, room):
    said = subprocess.check_output([sys.executable, "-c", FULL, journal, str(room)], text=True)
    assert said == f"Cannot write the journal {journal}: File too large\nopen accepted\n"
    assert StepContract([passing()]).resume(journal).outcome == "accepted"


NO_ROOM_TO_KEEP = """\
import resource, sys, donegate
resource.setrlimit(resource.RLIMIT_FSIZE, (5000, -1))
step = donegate.StepContract([donegate.Frozen("large")])
for contract in (step, donegate.Workflow([step])):
    try:
        contract.begin(".", journal=sys.argv[1])
    except donegate.JournalError as error:
        print(error)
"""


def test_a_run_that_cannot_keep_its_originals_never_starts(workspace, journal):
    workspace.write("large", "x" * 6000)
    command = [sys.executable, "-c", NO_ROOM_TO_KEEP, journal]
    said = subprocess.check_output(command, cwd=workspace, text=True)
    assert said == f"Cannot keep original files in {journal.parent}/.donegate: File too large\n" * 2
    assert not [path for path in journal.parent.rglob("*") if path.is_file()]


def test_a_fifo_is_no_journal(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(JournalError, match="not a regular file"):
        CONTRACT.resume(tmp_path / "pipe")


def test_lost_originals_cost_the_diff_but_not_the_refusal(workspace, journal):
    workspace.write("a", "1")
    contract = StepContract([Frozen("a")])
    contract.begin(workspace, journal=journal)
    shutil.rmtree(journal.parent / ".donegate")
    workspace.write("a", "2")
    assert_refused(contract.resume(journal).check(), "frozen_modified")


CLAIMS = """\
import sys, donegate, donegate.testing
gate = donegate.StepContract([donegate.testing.refusing()], max_claims=30).resume(sys.argv[1])
for _ in range(6):
    gate.check()
    print(gate.claim_done().codes[0])
"""


def test_eight_processes_lose_no_event_and_overspend_nothing(journal):
    StepContract([Stub()], max_claims=30).begin(journal=journal)
    workers = [
        subprocess.Popen([*python(CLAIMS), journal], stdout=subprocess.PIPE) for _ in range(8)
    ]
    codes = b"".join(worker.communicate()[0] for worker in workers).split()
    assert (codes.count(b"stub"), codes.count(b"run_over")) == (30, 18)
    events = [json.loads(line) for line in journal.read_text().splitlines()]
    left = [e["data"]["verdict"]["claims_left"] for e in events if e["type"] == "judged"]
    assert left == list(range(29, -1, -1))
