"""Gate a LangChain agent. With --model it needs the langchain-openai package too."""

import re

from _project import BUG, FIX, TASK, contract, project, server_options, show, write_calc
from langchain.agents import create_agent
from langchain.agents.middleware import ModelCallLimitMiddleware, after_model
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

from donegate import NotDone
from donegate.integrations.langchain import DoneGateMiddleware


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


@after_model
def save_code_block(state, runtime):
    """For a model that cannot call tools: the code block in its reply becomes calc.py."""
    if block := re.search(r"```(?:python)?\n(.*?)```", state["messages"][-1].text, re.DOTALL):
        write_calc(block[1])


parser = server_options(__doc__)
parser.add_argument("--no-tools", action="store_true", help="the model cannot call tools")
options = parser.parse_args()
if options.model:
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(
        model=options.model,
        base_url=options.base_url,
        api_key="unused",
        extra_body={"max_tokens": options.max_tokens},  # the name that local servers know
    )
else:
    print("The model is scripted.")
    fix = AIMessage("", tool_calls=[{"name": "write_calc", "args": {"source": FIX}, "id": "1"}])
    model = Scripted(messages=iter(["Fixed.", fix, "Fixed."]))

gate = DoneGateMiddleware(contract, workspace=project, on_event=show, tools=not options.no_tools)
limit = ModelCallLimitMiddleware(run_limit=options.max_steps)
if options.no_tools:
    task = f"Fix the bug in this function. Reply with one code block.\n```python\n{BUG}```"
    agent = create_agent(model, middleware=[gate, limit, save_code_block])
else:
    task = TASK
    agent = create_agent(model, [write_calc], middleware=[gate, limit])
try:
    result = agent.invoke({"messages": [("user", task)]})
except NotDone as error:
    raise SystemExit(str(error)) from None
print("outcome:", result["donegate"]["outcome"])
