"""Reading JUnit XML. Only the test cases count, never the totals in the headers."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.parsers import expat

from donegate._code.runners.report import FAILED, PASSED, SKIPPED, XFAILED, Case, RunReport
from donegate._files.tree import chunks

_TEXT_LIMIT = 2000
_LARGEST_TAG = 1 << 25
_DEEPEST = 200
_NOT_RUN = ("notrun", "skipped", "skip", "disabled", "ignored", "pending", "suppressed")
# Runners copy terminal codes from the tests' output, although XML forbids them.
_FORBIDDEN = (
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
    r"|&#(?:0*(?:[0-8]|1[124-9]|2\d|3[01])|x0*(?:[0-8bBcCeEfF]|1[\da-fA-F]));"
)
# What runners call the failure of a class, a file or a hook, which is no test to expect later.
_STAND_IN = (
    r"|initializationError|classMethod|executionError|TestMain|\[(?:build|setup) failed\]"
    r"|.*Test suite failed to run.*|.*\"(?:before|after) (?:all|each)\" hook.*"
    r"|(?:setUp|tearDown)(?:Class|Module)\b.*|unittest\.loader\._FailedTest.*"
)


class BadReport(Exception):
    """A JUnit file cannot be read, or is not one."""


class _OtherFormat(ValueError):
    """XML that tools put beside their reports: coverage, or Failsafe's and TestNG's summaries."""


def read_junit(paths: Iterable[Path]) -> RunReport:
    """The cases of all the files. Where one id has a failure among its outcomes, it failed."""
    report = RunReport(runners={"junit"}, collected=True)
    others = []
    for path in paths:
        try:
            _Reader(report).read(path)
        except (expat.ExpatError, OSError, ValueError, LookupError) as error:
            others.append(BadReport(f"{path.name} is not readable JUnit XML: {error}"))
            if not isinstance(error, _OtherFormat):
                raise others[-1] from error
    if others and not report.cases:
        raise others[0]
    failed = {case.id: case for case in reversed(report.cases) if case.status == FAILED}
    report.cases = [case for case in report.cases if failed.get(case.id, case) is case]
    report.flaky = [name for name in report.flaky if name not in failed]
    return report


def _text_of(path: Path) -> Iterator[str]:
    """The file's text, piece by piece, in whatever encoding it has."""
    decoder, held = None, ""
    for chunk in chunks(path):
        if decoder is None:
            decoder = codecs.getincrementaldecoder(_encoding(chunk))("replace")
            text = decoder.decode(chunk).lstrip()
        else:
            text = held + decoder.decode(chunk)
        cut = text.rfind("&", -12)  # a character reference may go on in the next piece
        text, held = (text, "") if cut < 0 else (text[:cut], text[cut:])
        yield re.sub(_FORBIDDEN, "", text)
    yield re.sub(_FORBIDDEN, "", held)


def _encoding(start: bytes) -> str:
    if start[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return "utf-16"
    declared = re.match(rb"""\s*<\?xml[^>]*encoding=["']([\w.-]+)""", start[:200])
    if not declared or declared[1].lower().startswith(b"utf"):  # it reads as ASCII, so not UTF-16
        return "utf-8-sig"
    b"<".decode(declared[1].decode())  # raises for a codec that is not a text encoding
    return declared[1].decode()


class _Reader:
    def __init__(self, report: RunReport) -> None:
        self._report = report
        self._open: list[str] = []
        self._suites: list[str] = []
        self._cases: list[tuple[Case, bool]] = []  # each with whether its name is a stand-in's
        self._failing: Case | None = None  # takes the element's text as its message

    def read(self, path: Path) -> None:
        parser = expat.ParserCreate("utf-8")
        parser.buffer_text = True
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._text
        parser.StartDoctypeDeclHandler = self._doctype
        given = 0
        for text in _text_of(path):
            data = text.encode(errors="replace")
            parser.Parse(data, False)
            given += len(data)
            if given - parser.CurrentByteIndex > _LARGEST_TAG:
                raise ValueError(f"it has a tag of more than {_LARGEST_TAG >> 20} MiB")
        parser.Parse(b"", True)

    def _doctype(self, name: str, system: str | None, public: str | None, subset: int) -> None:
        if subset:
            raise ValueError("it declares XML entities or defaults, which could expand without end")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        if not self._open and tag not in ("testsuites", "testsuite"):
            raise _OtherFormat(f"its root element is <{tag[:80]}>")
        if len(self._open) >= _DEEPEST:
            raise ValueError(f"its elements nest more than {_DEEPEST} deep")
        self._open.append(tag)
        fields = {name: value[:_TEXT_LIMIT] for name, value in attributes.items()}
        case = self._cases[-1][0] if self._cases else None
        if tag == "testsuite":
            self._suites.append(fields.get("name", ""))
        elif tag == "testcase":
            self._add_case(fields)
        elif tag in ("failure", "error", "rerunFailure", "rerunError"):
            self._add_failure(case, fields)
        elif tag in ("flakyFailure", "flakyError") and case:  # Surefire: it passed in the end
            self._report.flaky.append(case.id)
        elif tag == "skipped" and case and case.status != FAILED:
            case.status = XFAILED if "xfail" in fields.get("type", "") else SKIPPED
            case.message = fields.get("message", "")

    def _add_case(self, fields: dict[str, str]) -> None:
        owner, name = fields.get("classname", "".join(self._suites[-1:])), fields.get("name", "")
        states = [fields.get(key, "").lower() for key in ("status", "result")]
        case = Case("::".join(filter(None, [owner, name])), status=PASSED)
        if any(state.startswith(("fail", "error")) for state in states):
            case.status = FAILED
        elif any(state in _NOT_RUN for state in states):
            case.status = SKIPPED
        is_file_or_class = name == owner and re.fullmatch(r"\S+\.\w+", name)
        is_stand_in = re.fullmatch(_STAND_IN, name) or (owner and re.fullmatch(_STAND_IN, owner))
        self._cases.append((case, bool(is_file_or_class or is_stand_in)))
        self._report.cases.append(case)

    def _add_failure(self, case: Case | None, fields: dict[str, str]) -> None:
        if case is None:  # a suite's own failure, in its set-up for one
            case = Case("".join(self._suites[-1:]) or "suite", container=True)
            self._report.cases.append(case)
        if case.status != FAILED or not case.message:
            case.exception, case.message = fields.get("type", ""), fields.get("message", "")
            case.container |= case.message == "collection failure"  # pytest's
            self._failing = None if case.message and not case.container else case
        case.status = FAILED

    def _end(self, _: str) -> None:
        tag, self._failing = self._open.pop(), None
        if tag == "testsuite":
            self._suites.pop()
        elif tag == "testcase":
            case, is_stand_in = self._cases.pop()
            case.container |= is_stand_in and case.status == FAILED

    def _text(self, data: str) -> None:
        if self._failing:
            self._failing.message = (self._failing.message + data)[:_TEXT_LIMIT]
