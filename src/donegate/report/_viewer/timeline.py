"""A journal's events in words. ``donegate log`` and the viewer both show these entries."""

from __future__ import annotations

from collections import Counter
from typing import Any, Literal

import attrs

from donegate._common.text import count, listing
from donegate._gate.events import Event
from donegate._gate.state import test_runs_among
from donegate.report._viewer.display import Display
from donegate.report._viewer.recorded import Recorded, learn_secrets

Group = Literal["claims", "checks", "tools", "run"]
Tone = Literal["good", "bad", "warn", "plain"]
_Data = dict[str, Any]

_MOST_TESTS = 500
_ENDINGS = {
    "accepted": "Accepted",
    "needs_review": "Waiting for a review",
    "exhausted": "Refused, with no claim left",
    "unverified": "Not verified",
}
# Events that need only a title, a group, a tone, and the field to show.
_PLAIN: dict[str, tuple[str, Group, Tone, str]] = {
    "tasked": ("New prompt", "run", "plain", "task"),
    "gave_up": ("Gave up", "claims", "warn", "reason"),
    "planned": ("Plan frozen", "run", "plain", "values"),
    "restarted": ("Restarted", "run", "warn", "reason"),
    "reopened": ("Reopened with a new budget, on the same baseline", "run", "plain", ""),
    "resumed": ("Resumed", "run", "plain", ""),
}


@attrs.define
class Entry:
    """One event. ``sections`` are titled texts, and ``tests`` pairs of an id and a status."""

    title: str
    summary: Any = ""
    group: Group = "run"
    tone: Tone = "plain"
    sections: list[tuple[str, Any]] = attrs.Factory(list)
    refusals: list[_Data] = attrs.Factory(list)
    notes: list[str] = attrs.Factory(list)
    tests: list[tuple[str, str]] = attrs.Factory(list)
    seen: list[_Data] = attrs.Factory(list)
    not_checked: list[_Data] = attrs.Factory(list)
    is_review: bool = False  # the claim waits for a person, and nothing in it was refused
    explained_by: str = ""  # the verifier whose refusals in the next verdict say why this failed
    seq: int = 0
    seconds: float = 0.0  # since the run began
    type: str = ""
    step: str = ""
    trusted: bool = True


def timeline(recorded: Recorded, display: Display) -> list[Entry]:
    learn_secrets(recorded)
    teller, entries = _Teller(display), []
    for event in recorded.events:
        entry = teller.tell(event)
        entry.seq, entry.type, entry.step = event.seq, event.type, teller.step
        entry.seconds = round(event.time - recorded.events[0].time, 3)
        entry.trusted = event.seq < recorded.trusted
        entries.append(entry)
    for entry in entries:  # only now, since a verdict adds to the entries before it
        _make_fit(entry, display)
    return entries


def _make_fit(entry: Entry, display: Display) -> None:
    """The teller leaves an agent's values as they are. Here they become text without secrets."""
    line, text = display.line, display.text
    entry.title, entry.summary = line(entry.title), line(entry.summary)
    entry.type, entry.step = line(entry.type), line(entry.step)
    entry.sections = [(line(title), text(value)) for title, value in entry.sections]
    entry.notes = list(map(text, entry.notes))
    entry.tests = [(line(test, 300), line(status)) for test, status in entry.tests[:_MOST_TESTS]]
    if not entry.trusted:
        entry.title, entry.tone = f"{entry.title} (may be forged)", "warn"


class _Teller:
    """Has a method ``_on_TYPE`` for each other type of event, and remembers what they need."""

    def __init__(self, display: Display) -> None:
        self.step = ""
        self._display = display
        self._failed: dict[str, Entry] = {}  # by verifier: the next verdict will say why
        self._steps: list[str] = []
        self._claims = 0
        self._answer: list[tuple[str, Any]] = []  # of the claim that is being judged

    def tell(self, event: Event) -> Entry:
        data = event.data
        try:
            if event.type not in _PLAIN:
                entry: Entry = getattr(self, f"_on_{event.type}")(data)
                return entry
            title, group, tone, field = _PLAIN[event.type]
            sections = [(f"The {field}", data[field])] if field else []
            return Entry(title, self._arguments(data.get(field, "")), group, tone, sections)
        except (AttributeError, LookupError, TypeError, ValueError):
            # A type that has no words yet, or a line that was altered: show it as it is.
            return Entry(event.type.replace("_", " ").capitalize(), data)

    def _on_begun(self, data: _Data) -> Entry:
        self._steps = [step["name"] for step in data["steps"]]
        self.step = self._steps[0]
        sections = [("The task", data["task"])] if data.get("task") else []
        for step in data["steps"]:
            lines = [f"{name}({self._arguments(s)})" for name, s in step["verifiers"].items()]
            title = f"Step {step['name']}: up to {count(step['max_claims'], 'claim')}"
            sections.append((title, "\n".join(lines)))
        if data["inputs"]["value"] is not None:
            sections.append(("Inputs", data["inputs"]["value"]))
        files = f"{count(len(data['tree']), 'file')} in {data['workspace']}"
        return Entry("Run began", files if data["workspace"] else "No workspace", sections=sections)

    def _on_opened(self, data: _Data) -> Entry:
        self.step = self._steps[data["step"]]
        runs = test_runs_among(data["baselines"]).values()
        tests = [(row[0], row[2]) for run in runs for row in run["tests"]]
        tally = sorted(Counter(status for _, status in tests).items())
        errors, summary = data["errors"], ", ".join(f"{n} {status}" for status, n in tally)
        return Entry(
            "Baseline taken",
            f"Tests: {summary}" if tests else listing(f"{name} failed" for name in errors),
            tone="warn" if errors else "plain",
            sections=list(errors.items()),
            notes=list(data["notes"]),
            tests=sorted(tests, key=lambda test: test[1] == "passed"),
        )

    def _on_claimed(self, data: _Data) -> Entry:
        self._claims += 1
        answer = data["answer"]["value"]
        self._answer = [] if answer is None else [("The agent said", answer)]
        what = "the step is complete" if data.get("call") == "complete_step" else "done"
        summary = "" if answer is None else answer
        return Entry(f"Claim {self._claims}: {what}", summary, "claims", sections=self._answer)

    def _on_judged(self, data: _Data) -> Entry:
        outcome = data["verdict"]["outcome"]
        otherwise = "Step finished" if data["verdict"]["accepted"] else "Refused"
        entry = self._verdict(_ENDINGS.get(outcome, otherwise), "claims", data)
        entry.sections, self._answer = self._answer, []
        entry.is_review = outcome == "needs_review"
        return entry

    def _on_checked(self, data: _Data) -> Entry:
        title = "Check passed" if data["verdict"]["accepted"] else "Check failed"
        entry = self._verdict(title, "checks", data)
        if entry.refusals:
            entry.summary += f": {entry.refusals[0]['message']}"
        return entry

    def _on_ran(self, data: _Data) -> Entry:
        name, summary = data["verifier"], f"on content {data['digest'][:12]}"
        entry = Entry(f"{name} passed", summary, "checks", "good", notes=list(data["notes"]))
        if not data["passed"]:
            entry.title, entry.tone = f"{name} failed", "bad"
            self._failed[self._display.text(name.partition("/")[0])] = entry
        return entry

    def _on_wrote(self, data: _Data) -> Entry:
        return Entry("Checks wrote files", listing(data["outputs"]), "checks")

    def _on_reviewed(self, data: _Data) -> Entry:
        codes = [refusal["code"] for refusal in data["verdict"]["refusals"]]
        what = "Rejected" if "rejected" in codes else "Outdated review" if codes else "Approved"
        return self._verdict(f"{what} by {data['by']}", "claims", data)

    def _on_restored(self, data: _Data) -> Entry:
        paths, backup = data["paths"], data["backup"] or "(nothing)"
        sections = [("Put back", "\n".join(paths)), ("What they replaced is in", backup)]
        return Entry("Files restored", listing(paths), sections=sections)

    def _on_tool_called(self, data: _Data) -> Entry:
        why = [("Why", data["why"])] if data.get("why") else []
        summary = self._arguments(data["arguments"] or "")
        entry = Entry(str(data["tool"]), summary, "tools", sections=why + self._each_argument(data))
        if not data["allowed"]:
            entry.title += ": blocked" if data["blocked"] else ": not allowed, but let through"
            entry.tone = "bad" if data["blocked"] else "warn"
        return entry

    def _on_tool_returned(self, data: _Data) -> Entry:
        title, result = f"{data['tool']} returned", data["result"]
        sections = [*self._each_argument(data), ("Result", result)]
        notes = [] if data["is_whole"] else ["The journal masked or cut a part of this call."]
        return Entry(title, result, "tools", sections=sections, notes=notes)

    def _on_tool_failed(self, data: _Data) -> Entry:
        sections = [*self._each_argument(data), ("Error", data["error"])]
        return Entry(f"{data['tool']} failed", data["error"], "tools", "warn", sections)

    def _on_amended(self, data: _Data) -> Entry:
        changed, reopened = listing(data["changed"]), listing(data["reopened"]) or "none"
        sections = [("Reason", data["reason"]), ("Plan", data["values"])]
        summary = f"Changed {changed}; reopened {reopened}"
        return Entry("Plan amended", summary, tone="warn", sections=sections)

    def _on_declined(self, data: _Data) -> Entry:
        return self._verdict(f"Declined to {data['call']}", "run", data)

    def _on_timed_out(self, data: _Data) -> Entry:
        return self._verdict("Timed out", "run", data)

    def _each_argument(self, data: _Data) -> list[tuple[str, Any]]:
        if (arguments := data.get("arguments")) is None:
            return []
        named = arguments if isinstance(arguments, dict) else {"Arguments": arguments}
        return list(self._display.data(named).items())  # which hides a value by its name

    def _arguments(self, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return ", ".join(f"{key}={value!r}" for key, value in self._display.data(values).items())

    def _verdict(self, title: str, group: Group, data: _Data) -> Entry:
        verdict = data["verdict"]
        refusals = list(map(self._refusal, verdict["refusals"]))
        for refusal in refusals:
            if failed := self._failed.pop(refusal["verifier"], None):
                failed.summary = refusal["message"].partition("\n")[0]
                failed.explained_by = refusal["verifier"]
        self._failed = {}
        is_fixable = any(refusal["kind"] == "fixable" for refusal in refusals)
        return Entry(
            title,
            ", ".join(dict.fromkeys(refusal["code"] for refusal in refusals)),
            group,
            "good" if verdict["accepted"] else "bad" if is_fixable else "warn",
            refusals=refusals,
            notes=list(verdict["notes"]),
            seen=list(map(self._observation, verdict.get("seen", ()))),
            not_checked=list(map(self._observation, verdict.get("not_checked", ()))),
        )

    def _observation(self, each: _Data) -> _Data:
        words = {key: self._display.text(each[key]) for key in ("text", "verifier")}
        return words | {"caveat": bool(each["caveat"]), "tests": self._tests(each)}

    def _tests(self, finding: _Data) -> list[str]:
        tests = finding.get("details", {}).get("tests")
        if isinstance(tests, dict):  # each with its result, as Challenge gives them
            tests = [f"{test}: {result}" for test, result in tests.items()]
        listed = tests[:_MOST_TESTS] if isinstance(tests, list) else []
        return [self._display.line(test, 300) for test in listed]

    def _refusal(self, refusal: _Data) -> _Data:
        text, file_text, details = self._display.text, self._display.file_text, refusal["details"]
        shown: _Data = {
            k: text(refusal[k]) for k in ("code", "kind", "verifier", "message", "hint")
        }
        if isinstance(diff := details.get("diff"), str) and diff.startswith("@@"):
            shown["diff"] = text(diff)
            shown["message"] = shown["message"].replace(shown["diff"], "").rstrip()
        if isinstance(revealed := details.get("revealed"), str) and revealed != refusal["message"]:
            shown["revealed"] = text(revealed)
        if refusal["code"] == "tests_changed" and "changes" in details:
            shown["expectations"] = [
                {key: file_text(str(value), change["path"]) for key, value in change.items()}
                for change in details["changes"]
            ]
        return shown | {"tests": self._tests(refusal)}
