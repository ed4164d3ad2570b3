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
    summary: str = ""
    group: Group = "run"
    tone: Tone = "plain"
    sections: list[tuple[str, str]] = attrs.Factory(list)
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
    teller = _Teller(display)
    entries = []
    for event in recorded.events:
        entry = teller.tell(event)
        entry.seq, entry.type, entry.step = event.seq, display.line(event.type), teller.step
        entry.seconds = round(event.time - recorded.events[0].time, 3)
        entry.trusted = event.seq < recorded.trusted
        if not entry.trusted:
            entry.title, entry.tone = f"{entry.title} (may be forged)", "warn"
        entries.append(entry)
    return entries


class _Teller:
    """Has a method ``_on_TYPE`` for each other type of event, and remembers what they need."""

    def __init__(self, display: Display) -> None:
        self.step = ""
        self._text, self._line, self._file_text = display.text, display.line, display.file_text
        self._data = display.data
        self._failed: dict[str, Entry] = {}  # by verifier: the next verdict will say why
        self._steps: list[str] = []
        self._claims = 0
        self._answer: list[tuple[str, str]] = []  # of the claim that is being judged

    def tell(self, event: Event) -> Entry:
        try:
            if event.type in _PLAIN:
                return self._plain(event.data, *_PLAIN[event.type])
            entry: Entry = getattr(self, f"_on_{event.type}")(event.data)
        except (AttributeError, LookupError, TypeError, ValueError):
            # A type that has no words yet, or a line that was altered: show it as it is.
            title = event.type.replace("_", " ").capitalize()
            return Entry(self._line(title), self._line(event.data))
        return entry

    def _plain(self, data: _Data, title: str, group: Group, tone: Tone, field: str) -> Entry:
        if not field:
            return Entry(title, "", group, tone)
        sections = [(f"The {field}", self._text(data[field]))]
        return Entry(title, self._arguments(data[field]), group, tone, sections)

    def _on_begun(self, data: _Data) -> Entry:
        self._steps = [self._line(step["name"]) for step in data["steps"]]
        self.step = self._steps[0]
        files = f"{count(len(data['tree']), 'file')} in {data['workspace']}"
        entry = Entry("Run began", self._line(files if data["workspace"] else "No workspace"))
        for step in data["steps"]:
            lines = [f"{name}({self._arguments(s, 2000)})" for name, s in step["verifiers"].items()]
            title = f"Step {self._line(step['name'])}: up to {count(step['max_claims'], 'claim')}"
            entry.sections.append((title, self._text("\n".join(lines))))
        if data.get("task"):
            entry.sections.insert(0, ("The task", self._text(data["task"])))
        if data["inputs"]["value"] is not None:
            entry.sections.append(("Inputs", self._text(data["inputs"]["value"])))
        return entry

    def _on_opened(self, data: _Data) -> Entry:
        self.step = self._steps[data["step"]]
        rows = [row for run in test_runs_among(data["baselines"]).values() for row in run["tests"]]
        tally = Counter(str(row[2]) for row in rows)
        summary = ", ".join(f"{number} {status}" for status, number in sorted(tally.items()))
        rows.sort(key=lambda row: row[2] == "passed")
        errors = [(self._line(name), self._text(error)) for name, error in data["errors"].items()]
        return Entry(
            "Baseline taken",
            self._line(f"Tests: {summary}") if rows else listing(f"{n} failed" for n, _ in errors),
            tone="warn" if errors else "plain",
            sections=errors,
            notes=[self._text(note) for note in data["notes"]],
            tests=[(self._line(row[0], 300), self._line(row[2])) for row in rows[:_MOST_TESTS]],
        )

    def _on_claimed(self, data: _Data) -> Entry:
        self._claims += 1
        answer = data["answer"]["value"]
        self._answer = [] if answer is None else [("The agent said", self._text(answer))]
        what = "the step is complete" if data.get("call") == "complete_step" else "done"
        summary = "" if answer is None else self._line(answer)
        return Entry(f"Claim {self._claims}: {what}", summary, "claims", sections=self._answer)

    def _on_judged(self, data: _Data) -> Entry:
        verdict = data["verdict"]
        accepted = "Accepted" if verdict["outcome"] == "accepted" else "Step finished"
        title = accepted if verdict["accepted"] else _ENDINGS.get(verdict["outcome"], "Refused")
        entry = self._verdict(title, "claims", verdict)
        entry.sections, self._answer = self._answer, []
        entry.is_review = verdict["outcome"] == "needs_review"
        return entry

    def _on_checked(self, data: _Data) -> Entry:
        title = "Check passed" if data["verdict"]["accepted"] else "Check failed"
        entry = self._verdict(title, "checks", data["verdict"])
        if entry.refusals:
            entry.summary = self._line(f"{entry.summary}: {entry.refusals[0]['message']}")
        return entry

    def _on_ran(self, data: _Data) -> Entry:
        entry = Entry(
            f"{self._line(data['verifier'])} {'passed' if data['passed'] else 'failed'}",
            f"on content {self._line(data['digest'][:12])}",
            "checks",
            "good" if data["passed"] else "bad",
            notes=[self._text(note) for note in data["notes"]],
        )
        if not data["passed"]:
            self._failed[self._line(data["verifier"].partition("/")[0])] = entry
        return entry

    def _on_wrote(self, data: _Data) -> Entry:
        return Entry("Checks wrote files", self._line(listing(data["outputs"])), "checks")

    def _on_reviewed(self, data: _Data) -> Entry:
        codes = [refusal["code"] for refusal in data["verdict"]["refusals"]]
        what = "Rejected" if "rejected" in codes else "Outdated review" if codes else "Approved"
        return self._verdict(f"{what} by {self._line(data['by'])}", "claims", data["verdict"])

    def _on_restored(self, data: _Data) -> Entry:
        sections = [("Put back", self._text("\n".join(data["paths"])))]
        sections += [("What they replaced is in", self._text(data["backup"] or "(nothing)"))]
        return Entry("Files restored", self._line(listing(data["paths"])), sections=sections)

    def _on_tool_called(self, data: _Data) -> Entry:
        entry = self._call("", data)
        if not data["allowed"]:
            entry.title += ": blocked" if data["blocked"] else ": not allowed, but let through"
            entry.tone = "bad" if data["blocked"] else "warn"
        if why := data.get("why"):
            entry.sections.insert(0, ("Why", self._text(why)))
        return entry

    def _on_tool_returned(self, data: _Data) -> Entry:
        entry = self._call(" returned", data)
        entry.summary = self._line(data["result"])
        entry.sections.append(("Result", self._text(data["result"])))
        if not data["is_whole"]:
            entry.notes = ["The journal masked or cut a part of this call."]
        return entry

    def _on_tool_failed(self, data: _Data) -> Entry:
        entry = self._call(" failed", data)
        entry.summary, entry.tone = self._line(data["error"]), "warn"
        entry.sections.append(("Error", self._text(data["error"])))
        return entry

    def _call(self, ending: str, data: _Data) -> Entry:
        entry = Entry(self._line(data["tool"]) + ending, group="tools")
        if (arguments := data.get("arguments")) is not None:
            entry.summary = self._arguments(arguments)
            named = arguments if isinstance(arguments, dict) else {"Arguments": arguments}
            named = self._data(named)  # which hides a value by its name
            entry.sections = [(self._line(k), self._text(v)) for k, v in named.items()]
        return entry

    def _arguments(self, values: Any, limit: int = 160) -> str:
        if isinstance(values, dict):
            values = ", ".join(f"{key}={value!r}" for key, value in self._data(values).items())
        return self._line(values, limit)

    def _on_amended(self, data: _Data) -> Entry:
        summary = (
            f"Changed {listing(data['changed'])}; reopened {listing(data['reopened']) or 'none'}"
        )
        sections = [("Reason", self._text(data["reason"])), ("Plan", self._text(data["values"]))]
        return Entry("Plan amended", self._line(summary), tone="warn", sections=sections)

    def _on_declined(self, data: _Data) -> Entry:
        return self._verdict(f"Declined to {self._line(data['call'])}", "run", data["verdict"])

    def _on_timed_out(self, data: _Data) -> Entry:
        return self._verdict("Timed out", "run", data["verdict"])

    def _verdict(self, title: str, group: Group, verdict: _Data) -> Entry:
        refusals = [self._refusal(refusal) for refusal in verdict["refusals"]]
        kinds = {refusal["kind"] for refusal in refusals}
        for refusal in reversed(refusals):
            if failed := self._failed.get(refusal["verifier"]):
                failed.summary = self._line(refusal["message"].partition("\n")[0])
                failed.explained_by = refusal["verifier"]
        self._failed = {}
        return Entry(
            title,
            self._line(", ".join(dict.fromkeys(refusal["code"] for refusal in refusals))),
            group,
            "good" if verdict["accepted"] else "bad" if "fixable" in kinds else "warn",
            refusals=refusals,
            notes=[self._text(note) for note in verdict["notes"]],
            seen=[self._observation(each) for each in verdict.get("seen", ())],
            not_checked=[self._observation(each) for each in verdict.get("not_checked", ())],
        )

    def _observation(self, each: _Data) -> _Data:
        words = {key: self._text(each[key]) for key in ("text", "verifier")}
        tests = each.get("details", {}).get("tests")
        if isinstance(tests, dict):  # each with its result, as Challenge gives them
            tests = [f"{test}: {result}" for test, result in tests.items()]
        return words | {"caveat": bool(each["caveat"]), "tests": self._tests(tests)}

    def _tests(self, ids: Any) -> list[str]:
        return [self._line(one, 300) for one in ids[:_MOST_TESTS]] if isinstance(ids, list) else []

    def _refusal(self, refusal: _Data) -> _Data:
        shown: _Data = {key: self._line(refusal[key]) for key in ("code", "kind", "verifier")}
        shown |= {key: self._text(refusal[key]) for key in ("message", "hint")}
        details = refusal["details"]
        if isinstance(diff := details.get("diff"), str) and diff.startswith("@@"):
            shown["diff"] = self._text(diff)
            shown["message"] = shown["message"].replace(shown["diff"], "").rstrip()
        shown["tests"] = self._tests(details.get("tests"))
        if isinstance(revealed := details.get("revealed"), str) and revealed != refusal["message"]:
            shown["revealed"] = self._text(revealed)
        if refusal["code"] == "tests_changed" and "changes" in details:
            shown["expectations"] = [
                {key: self._file_text(str(text), change["path"]) for key, text in change.items()}
                for change in details["changes"]
            ]
        return shown
