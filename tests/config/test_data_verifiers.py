from donegate.config import loads
from donegate.testing import assert_accepted, assert_refused

CONFIG = """\
[[verifiers]]
type = "RequiredFields"
paths = ["number"]

[[verifiers]]
type = "Reconcile"
total = "total"
parts = ["lines[*].amount"]
tolerance = 0.01
decimal = ","

[[verifiers]]
type = "Validates"
schema = { type = "object", required = ["lines"] }

[[verifiers]]
type = "AnyOf"
alternatives = [
    { type = "RecordsMatch", actual = "lines", expected = "inputs", key = "id" },
    { type = "HumanReview", reason = "The lines differ from the order." },
]
"""


def test_the_verifiers_can_be_named_in_a_config_file():
    lines = [{"id": 1, "amount": "1.200"}]
    gate = loads(CONFIG).contract.begin(inputs=lines)
    assert_accepted(gate.check({"number": 1, "lines": lines, "total": 1200.01}))
    verdict = gate.check({"number": 1, "lines": [{"id": 2, "amount": 5}], "total": 5})
    assert_refused(verdict, "review_required")
