"""Outcomes, budgets and reviews."""

import asyncio
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from donegate import ContractError, NotDone, Refusal, StepContract, Verdict, verifier
from donegate.testing import Stub, assert_accepted, assert_refused, crashing, passing, refusing


@verifier
def is_42(context):
    if context.answer != 42:
        yield Refusal("wrong", f"{context.answer} is not it.", "Think again.")


class Payment:
    def __init__(self, amount):
        self.amount = amount


def fields_of(answer):
    return answer if isinstance(answer, dict) else vars(answer)


def begin(*verifiers, workspace=None, **options):
    return StepContract(verifiers, **options).begin(workspace)


def test_a_check_spends_nothing_and_ends_nothing():
    gate = begin(is_42, max_claims=1)
    assert not gate.check(1)
    assert gate.check(42)
    assert (gate.outcome, gate.claims_left) == ("open", 1)
    with pytest.raises(NotDone, match="not_claimed"):
        gate.ensure_done()


def test_an_accepted_answer_comes_back_and_a_later_claim_is_judged_again():
    gate = begin(is_42)
    assert gate.claim_done(42).outcome == "accepted"
    assert gate.ensure_done() == 42
    assert gate.claim_done(41).outcome == "open"
    with pytest.raises(NotDone) as raised:
        gate.ensure_done()
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (copy.outcome, copy.verdict.codes) == ("open", ("wrong",))


@pytest.mark.parametrize(
    ("kinds", "outcome"),
    [
        (["fixable"], "exhausted"),
        (["unverified"], "unverified"),
        (["unverified", "fixable", "needs_review"], "exhausted"),
        (["needs_review", "unverified"], "unverified"),
    ],
)
def test_the_last_claim_ends_the_run_for_good(kinds, outcome):
    gate = begin(*(refusing(kind=kind, times=2) for kind in kinds), max_claims=2)
    assert [gate.claim_done().outcome for _ in range(2)] == ["open", outcome]
    for verdict in (gate.claim_done(), gate.check(), gate.give_up("no")):
        assert (verdict.codes, verdict.outcome) == (("run_over",), outcome)


def test_giving_up_is_a_reported_failure_until_the_host_reopens():
    gate = begin(passing())
    assert_refused(gate.give_up("too hard"), "gave_up", mentions="too hard")
    assert_refused(gate.claim_done(), "run_over")
    with pytest.raises(NotDone, match="too hard"):
        gate.ensure_done()
    gate.reopen()
    assert_accepted(gate.claim_done())


def test_a_change_after_the_acceptance_is_not_done_until_undone(workspace):
    workspace.write("a.txt", "1")
    gate = begin(passing(), workspace=workspace)
    gate.claim_done("ok")
    workspace.write("a.txt", "2")
    with pytest.raises(NotDone, match="changed_since_accepted"):
        gate.ensure_done()
    workspace.write("a.txt", "1")
    assert gate.ensure_done() == "ok"


def test_an_approval_holds_for_the_reviewed_answer_and_files_alone(workspace):
    gate = begin(refusing(kind="needs_review"), workspace=workspace)
    assert_refused(gate.approve(by="owner"), "nothing_to_review")
    assert (gate.claim_done("a").outcome, gate.claims_left) == ("needs_review", 5)
    workspace.write("late.txt", "")
    assert_refused(gate.approve(by="owner"), "review_outdated")
    gate.claim_done("a")
    assert_accepted(gate.approve(by="owner"))
    assert gate.ensure_done() == "a"
    assert_accepted(gate.claim_done("a"))
    assert gate.claim_done("b").outcome == "needs_review"


@pytest.mark.parametrize("kind", [dict, SimpleNamespace, Payment])
def test_an_answer_that_is_altered_in_place_is_not_the_one_that_is_approved(kind):
    gate, payment = begin(refusing(kind="needs_review")), kind(amount=1)
    gate.claim_done(payment)
    fields_of(payment)["amount"] = 9
    assert_accepted(gate.approve(by="owner"))
    fields_of(gate.ensure_done())["amount"] = 8
    assert fields_of(gate.ensure_done()) == {"amount": 1}


def test_inputs_are_kept_as_they_began_and_a_handle_among_them_stays_live():
    seen, orders, connection = [], [{"id": 1}], Payment(amount=1)
    look = verifier(name="look")(lambda context: seen.append(context.inputs))
    gate = StepContract([look]).begin(inputs={"orders": orders, "db": connection})
    orders[0]["id"] = 2
    gate.inputs["orders"].clear()
    gate.claim_done()
    assert seen == [{"orders": [{"id": 1}], "db": connection}]


def test_an_answer_whose_content_cannot_be_seen_is_reviewed_on_every_claim():
    gate, payment = begin(refusing(kind="needs_review")), type("Payment", (), {})()
    gate.claim_done([payment])
    assert_accepted(gate.approve(by="owner"))
    payment.amount = 9
    assert gate.claim_done([payment]).outcome == "needs_review"


def test_a_rejection_reaches_the_agent_and_spends_the_claim():
    gate = begin(refusing(kind="needs_review"), max_claims=2)
    gate.claim_done()
    with pytest.raises(ContractError, match="by="):
        gate.approve(by=" ")
    verdict = gate.reject(by="owner", reason="too terse")
    assert (verdict.outcome, "too terse" in verdict.feedback) == ("open", True)
    gate.claim_done()
    assert gate.reject(by="owner", reason="still").outcome == "exhausted"


def exits(context):
    raise SystemExit(0)


async def exits_async(context):
    raise SystemExit(0)


def yields_then_says_no(context):
    yield from ()
    return False


def yields_then_raises(context):
    yield from ()
    raise OSError("disk")


@pytest.mark.parametrize(
    "function",
    [
        *(lambda _, r=result: r for result in (False, "", "fine", 0, {}, [None], ["no"])),
        *(exits, exits_async, yields_then_says_no, yields_then_raises, lambda _: pytest.skip()),
    ],
)
def test_a_broken_verifier_never_accepts(function):
    verdict = begin(verifier(function, name="broken"), passing()).claim_done()
    assert assert_refused(verdict, "verifier_error", kind="unverified").verifier == "broken"


def test_a_verifier_whose_baseline_crashed_never_accepts():
    class NoBaseline(Stub):
        def begin(self, context):
            raise OSError("no database")

    assert_refused(begin(NoBaseline()).claim_done(), "verifier_error", mentions="no database")


def test_all_causes_come_at_once_in_order():
    gate = begin(refusing("a"), crashing(), refusing("b"))
    assert gate.claim_done().codes == ("a", "verifier_error", "b")


def test_a_final_verifier_hears_only_a_claim_that_passed_the_rest():
    hidden = passing()
    hidden.final = True
    gate = begin(hidden, is_42)
    gate.check(42), gate.claim_done(1), gate.claim_done(42)
    assert hidden.answers == [42]


def test_each_run_has_its_own_inputs_and_baseline():
    class Grew:
        def begin(self, context):
            return {"start": context.inputs}

        def verify(self, context):
            context.note(f"from {context.baseline['start']}")

    contract = StepContract([Grew()])
    gates = [contract.begin(inputs=n) for n in (1, 2)]
    assert [gate.check().notes for gate in gates] == [("from 1",), ("from 2",)]


def test_threads_do_not_overspend_the_budget():
    stub = refusing()
    gate = begin(stub, max_claims=5)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(gate.claim_done, range(40)))
    assert (len(stub.answers), gate.outcome) == (5, "exhausted")


def test_a_verifier_that_hangs_is_left_behind_at_the_timeout():
    release = threading.Event()
    gate = begin(verifier(lambda _: release.wait()), passing())
    assert_refused(gate.claim_done(timeout=0.05), "timeout", kind="unverified")
    release.set()


def test_async_verifiers_run_on_the_callers_loop_and_from_sync_code():
    loops = []

    @verifier
    async def remote(context):
        loops.append(asyncio.get_running_loop())
        await asyncio.sleep(0)
        if context.answer != 42:
            yield Refusal("wrong", "No.")

    async def main():
        gate = await StepContract([remote]).abegin()
        assert not await gate.acheck(1)
        assert await gate.aclaim_done(42)
        assert loops == [asyncio.get_running_loop()] * 2
        assert gate.claim_done(42)  # even while a loop is running

    asyncio.run(main())


def test_a_cancelled_claim_is_spent_and_not_accepted():
    async def main():
        entered = asyncio.Event()

        async def slow(context):
            entered.set()
            await asyncio.sleep(99)

        gate = begin(verifier(slow))
        claim = asyncio.ensure_future(gate.aclaim_done())
        await entered.wait()
        claim.cancel()
        with pytest.raises(asyncio.CancelledError):
            await claim
        return gate

    gate = asyncio.run(main())
    assert (gate.verdict.codes, gate.claims_left) == (("interrupted",), 4)


def test_feedback_stays_short_and_names_every_kind_of_cause():
    many = [Refusal("same", "x" * 5000, "Do this.")] * 40 + [Refusal("other", "Short.", "Do that.")]
    feedback = begin(verifier(lambda _: many)).claim_done().feedback
    assert len(feedback) <= 2000
    assert all(text in feedback for text in ("[other] Short.", "Do this.", "Do that.", "29 more"))


def test_secrets_and_terminal_codes_never_reach_a_verdict(monkeypatch):
    monkeypatch.setenv("SERVICE_API_KEY", "sk-0123456789abcdef")
    monkeypatch.setenv("PWD", "/some/folder")
    text = "\x1b[31msk-0123456789abcdef\x1b[0m 'sk-01234567...' db://me:hunter2@host /some/folder"

    def leaks(context):
        context.note(text)
        return Refusal("leak", text, text, details={"output": [text]})

    verdict = begin(verifier(leaks)).claim_done()
    clean = "[$SERVICE_API_KEY] '[$SERVICE_API_KEY]...' db://me:[password]@host /some/folder"
    refusal = verdict.refusals[0]
    assert {refusal.message, refusal.hint, *refusal.details["output"], *verdict.notes} == {clean}


def test_a_verdict_survives_json():
    refusal = Refusal("a", "b", "c", kind="unverified", details={"rows": (1, 2), "n": float("nan")})
    verdict = begin(Stub(refusal)).claim_done()
    data = verdict.to_dict()
    assert data["refusals"][0]["details"] == {"rows": [1, 2], "n": "nan"}
    assert type(data["outcome"]) is type(data["refusals"][0]["kind"]) is str
    assert Verdict.from_dict(data) == verdict


@pytest.mark.parametrize("change", [{"accepted": "false"}, {"accepted": True}, {"outcome": "fine"}])
def test_data_that_is_no_verdict_is_an_error(change):
    with pytest.raises(ContractError, match="Not a verdict"):
        Verdict.from_dict(begin(refusing()).check().to_dict() | change)


@pytest.mark.parametrize(
    ("kinds", "turns"),
    [(["fixable"], 5), (["fixable", "unverified"], 5), (["unverified"], 1), (["needs_review"], 1)],
)
def test_the_agent_gets_a_turn_only_for_what_it_can_mend(kinds, turns):
    gate, verdicts = begin(*(refusing(kind=kind) for kind in kinds)), []
    while gate.needs_work:
        verdicts.append(gate.claim_done())
    assert len(verdicts) == turns
    with pytest.raises(NotDone) as raised:
        gate.ensure_done()
    assert raised.value.verdict == verdicts[-1]
    gate.resume()  # the operator has mended the check
    assert gate.needs_work == (kinds == ["unverified"])


def test_the_decorator_takes_the_optional_members():
    @verifier(final=True, begin=lambda context: "start")
    def last(context):
        yield Refusal(context.baseline, "No.")

    gate = begin(last)
    assert (gate.check().codes, gate.claim_done().codes) == ((), ("start",))
    for slip in ({"finale": True}, {"final": "no"}):
        with pytest.raises(ContractError, match="final"):
            verifier(**slip)


def test_a_crash_does_not_pass_for_a_refusal():
    verdict = begin(crashing(), refusing("a")).claim_done()
    for code in (None, "a"):
        with pytest.raises(AssertionError, match="crashed"):
            assert_refused(verdict, code)
