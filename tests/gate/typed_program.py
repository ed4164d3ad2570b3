"""Never run: strict mypy and pyright read it. Each ignored error must be there, too."""

# pyright: strict, reportUnnecessaryTypeIgnoreComment=true
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypedDict, assert_type

import attrs
import pydantic

from donegate import Context, Gate, Refusal, StepContract, Verdict, Workflow, verifier


@dataclass
class Invoice:
    total: int


@attrs.frozen
class AsAttrs:
    total: int


class AsDict(TypedDict):
    total: int


class AsModel(pydantic.BaseModel):
    total: int


@verifier(final=True)
def is_positive(context: Context[Invoice]) -> Iterator[Refusal]:
    assert_type(context.answer, Invoice)
    if context.answer.sum < 0:  # type: ignore[attr-defined]
        yield Refusal("negative", "The total is below zero.")


@verifier
async def untyped(context: Context) -> None:
    assert_type(context.answer, Any)


class AsAClass:
    def verify(self, context: Context[Invoice]) -> None:
        assert_type(context.answer.total, int)


contract = StepContract([is_positive, untyped, AsAClass()], answer=Invoice)
assert_type(contract.begin().ensure_done(), Invoice)
assert_type(contract.resume("run.jsonl"), Gate[Invoice])
assert_type(StepContract([], answer=AsAttrs).begin().ensure_done(), AsAttrs)
assert_type(StepContract([], answer=AsDict).begin().ensure_done(), AsDict)
assert_type(StepContract([], answer=AsModel).begin().ensure_done(), AsModel)
assert_type(StepContract([untyped]).begin().ensure_done(), Any)
assert_type(Workflow([contract]).begin().ensure_done(), Any)
of_any_contract: Gate = contract.begin()


async def in_a_service() -> None:
    gate = await contract.abegin(inputs="text")
    assert_type(await gate.aclaim_done("{}", timeout=1), Verdict)
    assert_type(await gate.aensure_done(), Invoice)
    assert_type(await contract.aresume("run.jsonl"), Gate[Invoice])
    await gate.aapprove(who="the owner")  # type: ignore[call-arg]
