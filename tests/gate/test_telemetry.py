"""What operators see: the logger, and spans as the real OpenTelemetry SDK exports them."""

import asyncio
import logging
import subprocess

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from support import python

from donegate import AnyOf, Refusal, StepContract, verifier
from donegate.testing import crashing, passing, refusing

ANSWER, SECRET = {"name": "Private Person"}, "s3cr3t-0123456789"


@pytest.fixture
def spans(monkeypatch):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)  # it can be set only once
    return lambda: {span.name: span for span in exporter.get_finished_spans()}


@pytest.mark.parametrize("is_async", [False, True])
def test_a_claim_and_its_verifiers_are_spans_under_the_callers(spans, is_async):
    tracer = trace.get_tracer_provider().get_tracer("app")

    @verifier
    async def lookup(context):
        with tracer.start_as_current_span("query"):
            return Refusal("unknown", "No such customer.")

    gate = StepContract([lookup, passing()]).begin()
    with tracer.start_as_current_span("request"):
        verdict = asyncio.run(gate.aclaim_done()) if is_async else gate.claim_done()
    names = ["request", "donegate.claim_done", "donegate.verify lookup", "query"]
    line = [spans()[name] for name in names]
    assert [span.parent.span_id for span in line[1:]] == [s.context.span_id for s in line[:-1]]
    assert dict(line[1].attributes) == {
        "donegate.run.id": gate.run_id,
        "donegate.step.name": "done",
        "donegate.accepted": False,
        "donegate.outcome": "open",
        "donegate.refusal.codes": ("unknown",),
        "donegate.claims_left": 4,
        "donegate.duration": verdict.duration,
    }
    assert line[2].attributes["donegate.duration"] == verdict.durations["lookup"]
    assert spans()["donegate.verify Stub"].attributes["donegate.accepted"]
    assert all(span.status.is_unset for span in line)


@pytest.mark.parametrize("is_asked_for", [False, True])
def test_a_crash_is_an_error_that_shows_no_secret_and_no_answer_unasked(
    spans, caplog, monkeypatch, is_asked_for
):
    monkeypatch.setenv("API_TOKEN", SECRET)
    monkeypatch.setenv("DONEGATE_SHOW_ANSWERS", str(int(is_asked_for)))

    @verifier
    def lookup(context):
        raise OSError(f"{SECRET} may not read {context.answer}")

    with caplog.at_level(logging.DEBUG, "donegate"):
        verdict = StepContract([lookup]).begin().claim_done(ANSWER)
    for span in spans().values():
        assert (span.status.is_ok, span.attributes["error.type"]) == (False, "verifier_error")
    for told in (caplog.text, "".join(span.to_json() for span in spans().values())):
        assert (SECRET in told, ANSWER["name"] in told) == (False, is_asked_for)
    assert "in lookup\n" in caplog.text
    assert [(r.levelname, r.run_id) for r in caplog.records] == [
        ("ERROR", verdict.run_id),
        ("INFO", verdict.run_id),
    ]


@pytest.mark.parametrize("crash", [int, lambda text: {}[text.split()[1]]])
def test_a_piece_of_the_answer_is_masked_too_and_so_is_an_observers_crash(caplog, crash):
    def observe(event):
        raise ValueError(event.data.get("answer"))

    gate = StepContract([verifier(lambda context: crash(context.answer))]).begin(on_event=observe)
    gate.claim_done(" ".join([ANSWER["name"]] * 50))
    assert "[answer]" in caplog.text
    assert "Person" not in caplog.text


def test_a_crash_in_a_baseline_or_inside_another_verifier_is_logged(caplog):
    error = OSError("down")
    no_baseline = verifier(lambda context: None, begin=lambda context: 1 / 0)
    StepContract([no_baseline, AnyOf(crashing(error), passing())]).begin().check()
    assert [record.exc_info[0] for record in caplog.records] == [ZeroDivisionError, OSError]
    assert caplog.records[1].exc_info[1] is error


def test_the_logger_is_silent_until_it_is_set_up():
    code = "import donegate.testing as t; from donegate import StepContract as C\n"
    code += "print(*C([t.crashing()]).begin().claim_done().codes)"
    done = subprocess.run(python(code), capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("verifier_error\n", "")


def test_events_and_verdicts_carry_the_run_id_and_durations_across_a_restart(tmp_path):
    events, contract = [], StepContract([passing(), refusing()])
    gate = contract.begin(journal=tmp_path / "run.jsonl", on_event=events.append)
    verdict = gate.claim_done()
    again = contract.resume(gate.journal)
    assert {each.run_id for each in [*events, verdict, again]} == {gate.run_id}
    assert gate.run_id != contract.begin().run_id
    assert set(verdict.durations) == {"Stub", "Stub#2"}
    assert 0 < sum(verdict.durations.values()) < verdict.duration == events[-1].duration
    assert again.verdict.durations == verdict.durations
