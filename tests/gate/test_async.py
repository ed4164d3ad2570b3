"""The gate on an event loop."""

import asyncio
import inspect
import sqlite3
import subprocess
import sys
import threading
import time

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule
from support import is_running, wait_for

from donegate import (
    CommandSucceeds,
    DoneGateError,
    Gate,
    NotDone,
    Refusal,
    StepContract,
    verifier,
)
from donegate.testing import ScriptedAgent, Workspace, assert_refused, passing, refusing


def test_every_call_has_an_async_twin_with_its_signature():
    calls = {n for n, f in vars(Gate).items() if inspect.isfunction(f) and n[0] != "_"}
    twins = {name for name in calls if inspect.iscoroutinefunction(getattr(Gate, name))}
    assert twins == {f"a{name}" for name in calls - twins}
    assert inspect.signature(Gate.areject) == inspect.signature(Gate.reject)


def test_a_sync_call_never_waits_for_a_claim_that_needs_its_loop(tmp_path):
    async def main():
        entered, release = asyncio.Event(), asyncio.Event()

        async def slow(context):
            entered.set()
            await release.wait()

        contract = StepContract([verifier(slow)])
        gate = await contract.abegin(journal=tmp_path / "run.jsonl")
        claim = asyncio.create_task(gate.aclaim_done("x"))
        await entered.wait()
        for same_run in (gate, contract.resume(gate.journal)):
            with pytest.raises(DoneGateError, match="async twin"):
                same_run.give_up("the user left")
        with pytest.raises(NotDone, match="still being judged"):
            gate.ensure_done()
        assert gate.authorize("read")
        release.set()
        assert await claim
        with pytest.raises(NotDone, match="a tool was called"):
            await gate.aensure_done()

    asyncio.run(main())


@pytest.mark.parametrize("kind", ["sync", "in a thread", "async"])
def test_a_verifier_that_moves_its_own_run_crashes_and_does_not_hang(kind):
    async def stop(context):
        await gate.agive_up("no use")

    rule = verifier(stop if kind == "async" else lambda context: gate.give_up("no use"))
    gate = StepContract([rule]).begin()
    verdict = gate.claim_done() if kind == "sync" else asyncio.run(gate.aclaim_done(timeout=30))
    assert_refused(verdict, "verifier_error", mentions="cannot move the run")


@pytest.mark.parametrize("is_awaited", [True, False])
def test_an_async_verifier_may_hold_async_ones(is_awaited):
    async def inner(context):
        return Refusal("inner", "No.")

    async def outer(context):
        held = [verifier(inner), verifier(lambda context: inner(context))]
        found = [await context.aevaluate(v) if is_awaited else context.evaluate(v) for v in held]
        return found[0] + found[1]

    gate = StepContract([verifier(outer)]).begin()
    assert asyncio.run(gate.aclaim_done(timeout=30)).codes == ("inner", "inner")


def claim_in_flight(loop):
    entered = asyncio.Event()

    async def slow(context):
        entered.set()
        await asyncio.sleep(99)

    gate = StepContract([verifier(slow)]).begin()
    claim = loop.create_task(gate.aclaim_done())
    loop.run_until_complete(entered.wait())
    return gate, claim


def test_a_claim_whose_loop_stops_or_closes_holds_up_no_sync_call():
    code = (
        f"import asyncio, os, sys; sys.path[:] = {sys.path!r}; import runpy, pytest\n"
        f"names = runpy.run_path({__file__!r}); loop = asyncio.new_event_loop()\n"
        "gate, claim = names['claim_in_flight'](loop)\n"
        "with pytest.raises(names['DoneGateError'], match='async twin'): gate.give_up('stopped')\n"
        "loop.close(); os._exit(gate.give_up('closed').outcome != 'gave_up')"
    )
    subprocess.run([sys.executable, "-c", code], timeout=60, check=True)  # it leaves tasks behind


def test_a_loop_that_shuts_down_during_a_claim_has_nothing_to_report(caplog):
    with asyncio.Runner() as runner:
        gate, _ = claim_in_flight(runner.get_loop())
    assert [record for record in caplog.records if record.name == "asyncio"] == []
    assert gate.claims_left == 4


def test_cancelling_a_claim_ends_its_processes_and_leaves_the_run_usable(workspace, tmp_path):
    mark = tmp_path / "pid"
    command = f"test -e {mark} || {{ echo $$ > {mark}.new; mv {mark}.new {mark}; exec sleep 99; }}"

    async def main():
        gate = await StepContract([CommandSucceeds(command)]).abegin(workspace)
        claim = asyncio.create_task(gate.aclaim_done())
        while not (mark.exists() or claim.done()):  # it ends early if the command cannot start
            await asyncio.sleep(0.01)
        claim.cancel()
        await asyncio.wait([claim])
        wait_for(lambda: not is_running(int(mark.read_text())), 5)
        assert gate.needs_work
        assert await gate.aclaim_done()

    asyncio.run(main())


@pytest.mark.parametrize("is_async", [True, False])
def test_an_async_observer_hears_all_in_order_and_may_use_the_gate(is_async, caplog):
    seen, loops, gates = [], set(), []

    async def observe(event):
        await asyncio.sleep(0.01 * (event.seq % 2 == 0))
        seen.append(event.type)
        loops.add(asyncio.get_running_loop())
        if event.type == "opened":
            raise OSError("the queue is down")
        if event.type == "judged":
            await gates[0].agive_up("once is enough")

    async def main():
        contract = StepContract([refusing()])
        if is_async:
            gates.append(await contract.abegin(on_event=observe))
            await gates[0].aclaim_done()
            assert loops == {asyncio.get_running_loop()}
        else:
            gates.append(contract.begin(on_event=observe))
            gates[0].claim_done()
        assert seen == ["begun", "opened", "claimed", "judged", "gave_up"]

    asyncio.run(main())
    assert "the queue is down" in caplog.text


def test_an_observer_that_hangs_does_not_outlast_the_timeout():
    async def observe(event):
        await asyncio.sleep(99 * (event.type == "judged"))

    async def main():
        gate = await StepContract([passing()]).abegin(on_event=observe)
        return await asyncio.wait_for(gate.aclaim_done(timeout=1), 30)

    assert asyncio.run(main())


def test_a_connection_that_is_bound_to_its_thread_is_explained():
    database = sqlite3.connect(":memory:")
    gate = StepContract([verifier(lambda _: database.execute("select 1").close())]).begin()
    assert gate.check()
    assert_refused(gate.check(timeout=9), "verifier_error", mentions="check_same_thread=False")
    database.close()


def test_a_scripted_agents_turn_may_be_async():
    async def turn():
        return asyncio.get_running_loop()

    async def main():
        gate = await StepContract([refusing(times=1)]).abegin()
        assert [v.accepted for v in await ScriptedAgent(turn, turn).arun(gate)] == [False, True]
        assert await gate.aensure_done() is asyncio.get_running_loop()

    asyncio.run(main())
    assert isinstance(ScriptedAgent(turn).work(), asyncio.AbstractEventLoop)


BUDGET = 4


class Interleavings(RuleBasedStateMachine):
    """Async calls on two gates of one run are started, held, released and cancelled in any order.

    Whatever the order, each call ends, and its verdict is the one that the run has on record.
    """

    def __init__(self):
        super().__init__()
        self.runner, self.folder = asyncio.Runner(), Workspace()
        self.loop, self.go = self.runner.get_loop(), asyncio.Semaphore(0)
        self.tasks, self.events, self.inside = [], [], []
        self.threads = threading.active_count()

        @verifier
        async def held(context):
            self.inside.append(context)
            try:
                await self.go.acquire()
            finally:
                self.inside.remove(context)
            if context.answer != "good":
                kind = "needs_review" if context.answer == "doubtful" else "fixable"
                yield Refusal("no", "No.", kind=kind)

        async def observe(event):
            self.events.append(event)

        self.contract = StepContract([held], max_claims=BUDGET)
        first = self.contract.begin(journal=self.folder / "run.jsonl", on_event=observe)
        self.gates = [first, self.contract.resume(first.journal, on_event=observe)]

    def spin(self, seconds=0.002):
        self.loop.run_until_complete(asyncio.sleep(seconds))

    @rule(
        gate=st.integers(0, 1),
        call=st.sampled_from(["aclaim_done", "aclaim_done", "acheck"]),
        answer=st.sampled_from(["good", "bad", "doubtful"]),
    )
    def start(self, gate, call, answer):
        self.tasks.append((call, self.loop.create_task(getattr(self.gates[gate], call)(answer))))
        self.spin()

    @rule(gate=st.integers(0, 1), call=st.sampled_from(["aapprove", "aapprove", "agive_up"]))
    def decide(self, gate, call):
        options = {"reason": "enough"} if call == "agive_up" else {"by": "owner"}
        self.tasks.append((call, self.loop.create_task(getattr(self.gates[gate], call)(**options))))
        self.spin()

    @rule()
    def release(self):
        self.go.release()
        self.spin()

    @precondition(lambda self: self.tasks)
    @rule(which=st.integers(0, 9))
    def cancel(self, which):
        self.tasks[which % len(self.tasks)][1].cancel()
        self.spin()

    @rule(gate=st.integers(0, 1))
    def ask_without_awaiting(self, gate):
        async def ask():
            try:
                assert self.gates[gate].ensure_done() in ("good", "doubtful")
            except DoneGateError:
                assert self.gates[gate].status().claims_left >= 0

        self.loop.run_until_complete(ask())

    def teardown(self):
        deadline = time.monotonic() + 30
        while not all(task.done() for _, task in self.tasks) or self.inside:
            assert time.monotonic() < deadline, "a call hangs"
            self.release()
        again = self.contract.resume(self.gates[0].journal)
        count = len(again.journal.read_text().splitlines())
        while len(self.events) < count or threading.active_count() > self.threads:
            assert time.monotonic() < deadline, "an event was dropped, or a thread is left"
            self.spin()
        self.runner.close()

        events = sorted(self.events, key=lambda event: event.seq)
        assert [event.seq for event in events] == list(range(count))
        claims = [event for event in events if event.type in ("claimed", "judged")]
        assert [event.type for event in claims] == ["claimed", "judged"] * (len(claims) // 2)
        verdicts = [event.data["verdict"] for event in claims[1::2]]
        for claimed, verdict in zip(claims[::2], verdicts, strict=True):
            assert not verdict["accepted"] or claimed.data["answer"]["value"] != "bad"
        for call, task in self.tasks:
            told = None if task.cancelled() else task.result()
            if call == "aclaim_done" and told is not None and told.codes != ("run_over",):
                assert told.duration in [verdict["duration"] for verdict in verdicts]
        spent = sum(verdict["outcome"] not in ("accepted", "needs_review") for verdict in verdicts)
        states = {(gate.outcome, gate.claims_left) for gate in [again, *self.gates]}
        assert states == {(again.outcome, BUDGET - spent)}


TestInterleavings = Interleavings.TestCase
TestInterleavings.settings = settings(max_examples=15, stateful_step_count=12, deadline=None)
