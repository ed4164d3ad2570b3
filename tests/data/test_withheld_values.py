"""No refusal hands the agent a value that it was meant to find."""

import json

import pytest

from donegate import ReadBack, Reconcile, RecordsMatch, StepContract

SECRETS = ("1540", "1.540", "1530", "CHF")


def paid(**options):
    return Reconcile("total", parts=["inputs.paid"], **options)


def lines(**options):
    return Reconcile("total", parts=["a", "b"], **options)


def rows(**options):
    return RecordsMatch("$", "inputs", **options)


@pytest.mark.parametrize(
    ("rule", "answer", "inputs"),
    [
        (paid, {"total": 10}, {"paid": 1540}),
        (paid, {"total": 10}, {"paid": "1.540"}),
        (paid, {"total": 10}, {"paid": "about 1540"}),
        (paid, {"total": "10 €"}, {"paid": "10 CHF"}),
        (lines, {"total": 10, "a": 1000, "b": 540}, None),
        (lambda **o: lines(each="[*]", **o), [{"total": 10, "a": 1000, "b": 540}], None),
        (
            lambda **o: lines(source="inputs", **o),
            {"total": 2, "a": 1, "b": 1},
            {"total": 1540, "a": 1, "b": 1},
        ),
        (lambda **o: paid(discrepancy="note", **o), {"total": 10, "note": "Odd."}, {"paid": 1540}),
        (rows, [{"id": 1, "v": 10}], [{"id": 1, "v": 1540}]),
        (rows, [{"id": 1, "v": 10}], [{"id": 1, "v": "1.540"}]),
        (rows, [{"id": 1}], [{"id": 1540}]),
        (rows, [{"id": 1}], [{"id": 1540}] * 2),
        (rows, [{"id": 1}], [{"v": 1540}]),
        (lambda **o: ReadBack(lambda: {"v": 10}, "inputs", 0, **o), None, {"v": 1540}),
        (lambda **o: ReadBack(lambda: {"v": 1540}, "$", 0, **o), {"v": 10}, None),
        (lambda **o: ReadBack(lambda: {"v": "1.540"}, "$", 0, **o), {"v": 10}, None),
    ],
)
def test_it_is_in_the_details_and_is_told_only_if_the_owner_says_so(rule, answer, inputs):
    def leaks(data):
        return any(secret in json.dumps(data) for secret in SECRETS)

    verdict, revealed = (
        StepContract([rule(reveal=reveal)]).begin(inputs=inputs).check(answer)
        for reveal in (False, True)
    )
    assert not leaks(verdict.feedback)
    assert not leaks(str(verdict.refusals))
    assert not leaks(verdict.to_dict(details=False)["refusals"])
    assert leaks([refusal.details for refusal in verdict.refusals])
    assert leaks(revealed.feedback)
