import asyncio
import json
import sqlite3
import threading
import urllib.request
from contextlib import closing
from types import SimpleNamespace

import httpx
import pytest
from model_server import serving

from donegate import ContractError, ReadBack, StepContract
from donegate._data import polling
from donegate.testing import assert_accepted, assert_refused

NO_PROXY = urllib.request.ProxyHandler({})
ORDER = {"id": 7, "total": 19.99, "paid": True}


def claim(read, expect=ORDER, timeout=0, answer=None, inputs=None, **options):
    rule = ReadBack(read, expect, timeout=timeout, interval=0.001, **options)
    return StepContract([rule]).begin(inputs=inputs).claim_done(answer)


def replies(*results, is_async=False):
    """A reader that gives these results in turn, and then the last for ever."""
    waiting = list(results)

    def read():
        result = waiting.pop(0) if waiting[1:] else waiting[0]
        if isinstance(result, Exception):
            raise result
        return result

    async def aread():
        return read()

    return (lambda: aread()) if is_async else read


@pytest.mark.parametrize("is_async", [False, True])
def test_late_is_accepted(is_async):
    stored = {"id": "7", "total": "19.99", "paid": 1, "created": "today"}
    read = replies(None, OSError("down"), ORDER | {"paid": False}, [stored], is_async=is_async)
    assert_accepted(claim(read, timeout=60))


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    ("result", "code", "mentions"),
    [
        (None, "record_absent", "not there"),
        ([], "record_absent", "not there"),
        ({}, "record_absent", "not there"),
        (ORDER | {"total": 20}, "record_differs", "total differs"),
        ({"id": 7}, "record_differs", "total, paid are missing"),
        ([ORDER, ORDER], "record_duplicated", "more than once"),
    ],
)
def test_absent_different_or_twice_is_refused(result, code, mentions, is_async):
    verdict = claim(replies(result, is_async=is_async), timeout=0.02)
    assert_refused(verdict, code, kind="fixable", mentions=mentions)


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("result", [ConnectionError("refused"), "<html>", [(7, 19.99)], True])
def test_a_reader_that_errors_is_unverified_and_asks_for_no_second_write(result, is_async):
    verdict = claim(replies(result, is_async=is_async), timeout=0.02)
    assert_refused(verdict, "read_failed", kind="unverified")
    assert not any(word in verdict.feedback.lower() for word in ("create", "again", "retry"))


def test_the_last_read_decides():
    assert claim(replies(None, OSError("down")), timeout=1).codes == ("read_failed",)


def test_a_reader_that_hangs_is_left_behind(monkeypatch):
    monkeypatch.setattr(polling, "_GRACE", 0.05)
    release = threading.Event()
    for read in (lambda: release.wait(60), lambda: asyncio.sleep(60)):
        assert_refused(claim(read), "read_failed", mentions="did not answer")
    release.set()


def test_an_async_reader_runs_on_the_callers_loop():
    async def main():
        loop = asyncio.get_running_loop()

        async def read(answer):
            return ORDER if asyncio.get_running_loop() is loop and answer == 7 else None

        return await StepContract([ReadBack(read, ORDER, timeout=0)]).begin().aclaim_done(7)

    assert_accepted(asyncio.run(main()))


ROWS = [{"sku": f"S-{n}", "stock": n} for n in range(58)]


@pytest.mark.parametrize(
    ("stored", "expect"),
    [
        (ROWS[:31], ROWS),
        ({row["sku"]: {"stock": row["stock"]} for row in ROWS[:31]}, "inputs.rows"),
        ([*ROWS[:31], None, {"sku": "other"}], lambda context: context.inputs["rows"]),
        ({row["sku"] for row in ROWS[:31]}, "inputs.rows[*].sku"),
    ],
)
def test_a_bulk_write_names_the_missing_keys(stored, expect):
    verdict = claim(lambda: stored, expect, inputs={"rows": ROWS}, key="sku")
    refusal = assert_refused(verdict, "record_absent", mentions="31 of 58")
    assert refusal.details["keys"] == [f"S-{n}" for n in range(31, 58)]
    assert all(key in verdict.feedback for key in refusal.details["keys"])


def test_a_connection_of_the_callers_thread_can_read():
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    database.execute("create table stock (sku, stock)")
    database.executemany("insert into stock values (:sku, :stock)", ROWS)

    def read():
        return database.execute("select * from stock")

    assert_accepted(claim(read, ROWS))
    database.execute("insert into stock values ('S-3', 3)")
    assert_refused(claim(read, ROWS), "record_duplicated", mentions="S-3")
    database.close()


@pytest.mark.parametrize(
    ("more", "code", "mentions"),
    [
        ("select 1", None, ""),
        ("insert into orders values (2, 'open', 20)", "record_present", "1 of 1: 2"),
        ("delete from orders where id = 3", "others_changed", "3 was removed"),
        ("insert into orders values (4, 'open', 1)", "others_changed", "4 was added"),
        ("insert into orders values (3, 'open', 30)", "others_changed", "copies"),
        ("update orders set state = 'paid'", "others_changed", "3 has changed in state"),
        ("update orders set total = 0 where id = 1", "others_changed", "1 has changed in total"),
    ],
)
def test_a_record_is_gone_and_nothing_else_changed(tmp_path, more, code, mentions):
    def sql(statement):
        with closing(sqlite3.connect(tmp_path / "shop.db")) as database, database:
            database.row_factory = sqlite3.Row
            return database.execute(statement).fetchall()

    sql("create table orders (id, state, total)")
    sql("insert into orders values (1, 'open', 10), (2, 'open', 20), (3, 'open', 30)")
    paid = {"id": 1, "state": "paid"}
    rule = ReadBack(lambda: sql("select * from orders"), paid, 0, gone=[2], nothing_else=True)
    StepContract([rule]).begin(journal=tmp_path / "run.jsonl")
    sql("update orders set state = 'paid' where id = 1")
    sql("delete from orders where id = 2")
    sql(more)
    verdict = StepContract([rule]).resume(tmp_path / "run.jsonl").claim_done()
    assert verdict.codes == ((code,) if code else ())
    assert mentions in verdict.feedback


@pytest.mark.parametrize(
    ("before", "caveats"), [([ORDER], ["2 records"]), ([{"id": 8}], []), ([], ["1 record "])]
)
def test_what_was_as_expected_at_the_start_is_named_beside_accepted(before, caveats):
    verdict = claim(replies(before, [ORDER]), gone=[8], nothing_else=True)
    assert_accepted(verdict)
    assert [seen.text[:9] for seen in verdict.seen if seen.caveat] == caveats


@pytest.mark.parametrize("expect", ["written", lambda answer: answer["written"]])
def test_an_answer_that_names_no_write_is_held_to_that(expect):
    def verdict(*reads, **options):
        return claim(replies(*reads), expect, answer={"written": []}, **options)

    assert_accepted(verdict([ORDER], nothing_else=True))
    assert_refused(verdict([], [ORDER], nothing_else=True), "others_changed")
    assert [seen.caveat for seen in verdict([ORDER]).seen] == [True]
    assert_accepted(verdict([ORDER]))
    assert_refused(verdict([], [ORDER]), "no_rows", kind="fixable")
    assert_refused(verdict(OSError("down"), []), "no_rows", kind="fixable")


@pytest.mark.parametrize(
    ("before", "after", "options", "caveat"),
    [
        (ORDER, ORDER, {}, "at the start"),
        (json.dumps([ORDER]), json.dumps([ORDER, {"id": 8}]), {}, "at the start"),
        (ROWS[:1], ROWS[:2], {"expect": ROWS[:2]}, "at the start: S-0"),
        (None, "[]\n", {"expect": None, "gone": True}, "at the start"),
        (None, ORDER, {}, None),
        (ORDER | {"paid": False}, ORDER, {}, None),
        (SimpleNamespace(id=7), SimpleNamespace(**ORDER), {}, None),
        ([ORDER], [], {"expect": None, "gone": [7]}, None),
    ],
)
def test_what_stood_at_the_start_is_named_by_default(tmp_path, before, after, options, caveat):
    rule = ReadBack(replies(before, after), **{"expect": ORDER, "timeout": 0} | options)
    StepContract([rule]).begin(journal=tmp_path / "run.jsonl")
    verdict = StepContract([rule]).resume(tmp_path / "run.jsonl").claim_done()
    assert_accepted(verdict)
    said = [seen.text.partition("as expected ")[2] for seen in verdict.seen if seen.caveat]
    assert (said, verdict.not_checked) == ([caveat] if caveat else [], ())


@pytest.mark.parametrize(
    "read", [replies(OSError("down"), ORDER), replies(ORDER, is_async=True), lambda answer: ORDER]
)
def test_a_start_that_was_not_read_is_no_fault_and_is_told(read):
    verdict = claim(read)
    assert_accepted(verdict)
    assert "before the run" in verdict.not_checked[0].text


def test_nothing_else_needs_the_records_at_the_start():
    def gate(*results):
        rule = ReadBack(replies(*results, is_async=True), nothing_else=True, timeout=0)
        return StepContract([rule]).begin()

    assert_accepted(gate({"a": {"n": 1}}).check())
    assert gate({"a": {"n": 1}}, {"a": {"n": 2}}).check().codes == ("others_changed",)
    assert_refused(gate(OSError("down"), []).check(), "verifier_error", mentions="at the start")


@pytest.mark.parametrize("body", [{"error": {"code": 500}}, {"items": [{"id": 7}]}, "Bad Gateway"])
def test_what_is_no_list_of_records_proves_nothing_gone(body):
    assert claim(lambda: body, None, gone=[7]).codes == ("read_failed",)


def test_rows_without_names_are_named_as_the_cause():
    verdict = claim(lambda: [(1, "open")], None, gone=[7])
    assert_refused(verdict, "read_failed", mentions="row_factory")


@pytest.mark.parametrize(
    "get",
    [
        lambda url: json.load(urllib.request.build_opener(NO_PROXY).open(url)),
        lambda url: httpx.get(url, trust_env=False),
    ],
    ids=["raises", "gives the response"],
)
@pytest.mark.parametrize(
    ("status", "if_expected", "if_gone", "if_both_gone"),
    [
        (200, (), ("record_present",), ("record_present",)),
        (404, ("record_absent",), (), ("read_failed",)),
        (503, ("read_failed",), ("read_failed",), ("read_failed",)),
    ],
)
def test_a_404_is_no_outage(get, status, if_expected, if_gone, if_both_gone):
    with serving(lambda *_: (status, ORDER)) as (url, _):
        assert claim(lambda: get(url)).codes == if_expected
        assert claim(lambda: get(url), None, gone=True).codes == if_gone
        assert claim(lambda: get(url), None, gone=[7, 8]).codes == if_both_gone


def test_the_outside_world_is_read_afresh_for_every_claim():
    gate = StepContract([ReadBack(replies(None, ORDER, None), ORDER, timeout=0)]).begin()
    assert_accepted(gate.check())
    assert_refused(gate.claim_done(), "record_absent")


def test_expecting_nothing_is_never_a_pass():
    assert_refused(claim(lambda answer: [], "a", answer={"a": []}), "no_rows", kind="fixable")
    assert_refused(claim(dict, lambda: {}), "no_rows", kind="unverified")
    assert_refused(claim(lambda: True, lambda record: True), "verifier_error")
    with pytest.raises(ContractError, match="expect"):
        ReadBack(list, {})
    with pytest.raises(ContractError, match="takes nothing"):
        ReadBack(lambda a, b: None, ORDER)


@pytest.mark.parametrize(
    ("stored", "expect", "code"),
    [
        ((10, 5), (10, 5), None),
        ([(1, 1)], (1, 1), None),
        ((5, 10), (10, 5), "record_absent"),
        ((7, 5), (7, 6), "record_differs"),
        ([(7, 5), (7, 5)], (7, 5), "record_duplicated"),
        ([(2, "b"), (1, "a")], [(1, "a"), (2, "b")], None),
        ([(1, "a")], [(1, "a"), (2, "b")], "record_absent"),
        ([1, 2], {1, 2}, None),
        ([2, 1], (1, 2), None),
        ([(2,)], (1, 2), "record_absent"),
        ([0, 1], range(3), "record_absent"),
        ({"a": True, "b": False}, ["a", "b"], "record_absent"),
        (SimpleNamespace(**ORDER), ORDER, None),
        (SimpleNamespace(**ORDER), ORDER | {"total": 1}, "record_differs"),
        ([ORDER, {"id": 8, "total": 1}], ORDER, None),
        ([{"id": 8, "total": 1}], ORDER, "record_absent"),
        ([ORDER, ORDER | {"id": 8}], ORDER, "record_duplicated"),
        ([{"a": 0, "b": 1}, {"a": 0, "b": 2}], [{"a": 0, "b": 2}, {"a": 0, "b": 1}], None),
    ],
)
def test_the_forms_that_readers_give(stored, expect, code):
    assert claim(lambda: stored, expect).codes == ((code,) if code else ())


def test_expected_records_may_be_held_by_key():
    expect = {row["sku"]: {"stock": row["stock"]} for row in ROWS}
    assert_accepted(claim(lambda: ROWS, expect, key="sku"))
    assert_refused(claim(lambda: ROWS[1:], expect, key="sku"), "record_absent", mentions="S-0")


def test_an_exact_field_is_never_an_amount():
    assert_refused(claim(lambda: {"v": "1.1"}, {"v": "1.10"}, exact="v"), "record_differs")


def test_a_connection_of_the_event_loops_thread_can_read():
    database = sqlite3.connect(":memory:")
    rule = ReadBack(lambda: database.execute("select 7, 'paid'"), (7, "paid"), timeout=0)
    assert_accepted(asyncio.run(StepContract([rule]).begin().aclaim_done()))
    database.close()


@pytest.mark.parametrize(
    ("predicate", "said"),
    [
        (lambda record: record is not None, "no predicate"),
        (lambda record: record["paid"], "no predicate"),
        (lambda record: record.paid, "no predicate"),
        (lambda record: record, "no predicate"),
        (lambda record: None, "Nothing is expected"),
        (lambda record: "not paid", "expect gives only a value"),
        (lambda record: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_predicate_is_the_owners_fault_and_never_a_pass(predicate, said):
    [refusal] = claim(lambda: ORDER, predicate).refusals
    assert refusal.kind == "unverified"
    assert said in refusal.message


@pytest.mark.parametrize("nothing", [None, False, 0, [], {}])
def test_a_key_whose_look_up_found_nothing_is_absent(nothing):
    verdict = claim(lambda: {"a": 1, "b": nothing}, ["a", "b"])
    assert assert_refused(verdict, "record_absent").details["keys"] == ["b"]
