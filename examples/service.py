"""A web service that gates many runs at once, and is killed in the middle of them.

    python examples/service.py    # needs starlette, uvicorn and httpx

Each run extracts an invoice as a typed answer, and a large one waits for a person. The journals
are the service's only state. The agent is scripted: it misses a line, and then reads them all.
"""

import asyncio
import multiprocessing
import socket
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import httpx
import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from donegate import Context, Gate, Reconcile, Refusal, StepContract, verifier


@dataclass
class Invoice:
    lines: list[Decimal]
    total: Decimal


@verifier
async def is_small(context: Context[Invoice]) -> Refusal | None:
    if context.answer.total > 1000:
        return Refusal("large_invoice", "The total is over 1,000.", kind="needs_review")
    return None


CONTRACT = StepContract([Reconcile("total", parts="lines[*]"), is_small], answer=Invoice)


async def agent(document: str, feedback: str) -> dict[str, object]:
    """Your model goes here."""
    await asyncio.sleep(0.5)
    *lines, total = document.split()
    return {"lines": lines if feedback else lines[1:], "total": total}


class Service:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.gates: dict[str, Gate[Invoice]] = {}
        self.tasks: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def lifespan(self, app: Starlette):
        """Go on with the runs that the last process left."""
        for journal in self.folder.glob("*.jsonl"):
            self.start(await CONTRACT.aresume(journal))
        yield

    def start(self, gate: Gate[Invoice]) -> None:
        self.gates[gate.run_id] = gate
        task = asyncio.create_task(self.work(gate))
        self.tasks.add(task)  # the event loop keeps no reference of its own
        task.add_done_callback(self.tasks.discard)

    async def work(self, gate: Gate[Invoice]) -> None:
        while gate.needs_work:
            feedback = "" if gate.verdict is None else gate.verdict.feedback
            await gate.aclaim_done(await agent(gate.inputs, feedback), timeout=60)

    async def submit(self, request: Request) -> JSONResponse:
        document = (await request.body()).decode(errors="replace")
        journal = self.folder / f"{uuid.uuid4()}.jsonl"
        self.start(gate := await CONTRACT.abegin(inputs=document, journal=journal))
        return JSONResponse({"id": gate.run_id}, 202)

    async def show(self, request: Request) -> JSONResponse:
        gate = self.gate(request)
        shown = {"outcome": gate.outcome, "needs_work": gate.needs_work}
        if shown["outcome"] == "accepted":
            shown["total"] = str((await gate.aensure_done()).total)
        return JSONResponse(shown)

    async def review(self, request: Request) -> JSONResponse:
        """In a real service, ``by`` is the signed-in user, and the agent cannot reach this."""
        gate, query = self.gate(request), request.query_params
        by = query.get("by", "").strip()
        if not by:
            raise HTTPException(400, "by= must name the reviewer")
        reason = query.get("reject")
        verdict = await (
            gate.aapprove(by=by) if reason is None else gate.areject(by=by, reason=reason)
        )
        if "nothing_to_review" in verdict.codes:
            raise HTTPException(409, verdict.refusals[0].message)
        self.start(gate)  # after a rejection it is the agent's turn again
        return JSONResponse(verdict.to_dict())

    def gate(self, request: Request) -> Gate[Invoice]:
        if request.path_params["id"] not in self.gates:
            raise HTTPException(404)
        return self.gates[request.path_params["id"]]


def serve(folder: Path, listener: socket.socket) -> None:
    service = Service(folder)
    routes = [
        Route("/runs", service.submit, methods=["POST"]),
        Route("/runs/{id}", service.show),
        Route("/runs/{id}/review", service.review, methods=["POST"]),
    ]
    app = Starlette(routes=routes, lifespan=service.lifespan)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


@contextmanager
def running(folder: Path) -> Iterator[httpx.Client]:
    """The service in a process of its own, on a free local port. It ends by SIGKILL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = multiprocessing.Process(target=serve, args=(folder, listener))
        process.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    try:
        with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
            yield client
    finally:
        process.kill()
        process.join()


def submit(client: httpx.Client, amounts: range) -> list[str]:
    return [client.post("/runs", content=f"{n} 5 {n + 5}").json()["id"] for n in amounts]


def settled(client: httpx.Client, run: str) -> dict[str, str]:
    while (shown := client.get(f"/runs/{run}").json())["needs_work"]:
        time.sleep(0.1)
    return shown


def report(when: str, shown: Iterable[dict[str, str]]) -> None:
    counts = Counter(each["outcome"] for each in shown)
    print(f"{when}:", ", ".join(f"{n} {outcome}" for outcome, n in sorted(counts.items())))


def main(folder: Path) -> None:
    with running(folder) as client:
        runs = submit(client, range(60, 1260, 60))
        report("The first invoices", (settled(client, run) for run in runs))
        runs += submit(client, range(1, 31))
    print("Killed, with 30 more submitted.")
    with running(folder) as client:
        waiting = [run for run in runs if settled(client, run)["outcome"] == "needs_review"]
        report("After the restart", (settled(client, run) for run in runs))
        client.post(f"/runs/{waiting[0]}/review", params={"by": "owner", "reject": "Read again."})
        for run in waiting:
            settled(client, run)
            client.post(f"/runs/{run}/review", params={"by": "owner"}).raise_for_status()
        report("After the reviews", shown := [settled(client, run) for run in runs])
        print("In all:", sum(Decimal(each["total"]) for each in shown))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
