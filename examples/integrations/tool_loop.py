"""Gate a hand-written tool-calling loop. The model is scripted: put your own in its place."""

import json

from _project import FIX, TASK, contract, project, show, write_calc

from donegate.integrations.tools import definitions, dispatch

WRITE_CALC = {
    "name": "write_calc",
    "description": "Replace the content of calc.py.",
    "parameters": {"type": "object", "properties": {"source": {"type": "string"}}},
}
DONE = ("claim_done", '{"answer": "Fixed."}')
moves = iter([DONE, ("write_calc", json.dumps({"source": FIX})), ("check", "{}"), DONE])


def model(messages, tools):
    """Gives the name of a tool to call, and its arguments as JSON text."""
    return next(moves)


print("The model is scripted.")
gate = contract.begin(project, on_event=show)
tools = [WRITE_CALC, *definitions(contract)]
messages = [{"role": "user", "content": TASK}]

for _ in range(20):
    name, arguments = model(messages, tools)
    if name != "write_calc":
        text = dispatch(gate, name, arguments).text
    elif verdict := gate.authorize(name, json.loads(arguments)):
        text = write_calc(**json.loads(arguments))
        gate.record_call(name, json.loads(arguments), result=text)
    else:
        text = verdict.feedback
    messages.append({"role": "tool", "name": name, "content": text})
    if gate.outcome != "open":
        break

gate.ensure_done()  # raises NotDone, however else the loop ended
print("outcome:", gate.outcome)
