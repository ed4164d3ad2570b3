import pickle
import socket
import threading
import time
from email.utils import formatdate

import pytest
from model_server import chat, serving

from donegate import StepContract
from donegate.loop import (
    Budget,
    ContextOverflow,
    Loop,
    Message,
    ModelTimeout,
    ModelUnavailable,
    Ollama,
    OpenAICompatible,
    Request,
    Sampling,
    ToolCall,
    ToolCalls,
)
from donegate.loop._http import ollama_url
from donegate.loop._written import Unusable
from donegate.testing import passing

both = pytest.mark.parametrize("kind", [Ollama, OpenAICompatible])
HELLO = Request([Message("user", "Hello")], Sampling(seed=5, max_tokens=9, context_tokens=100))


def ask(kind, *answers, request=HELLO):
    queue = list(answers)
    with serving(lambda *_: queue.pop(0) if queue[1:] else queue[0]) as (url, seen):
        model = pickle.loads(pickle.dumps(kind("tiny", base_url=url, backoff=0.001)))
        try:
            return model.complete(request), seen
        except (ModelUnavailable, ContextOverflow) as error:
            return error, seen


def test_ollama_is_given_the_seed_and_caps_and_may_not_truncate():
    _, [sent] = ask(Ollama, chat())
    assert sent["path"] == "/api/chat"
    assert (sent["body"]["stream"], sent["body"]["truncate"]) == (False, False)
    wanted = {"seed": 5, "num_predict": 9, "num_ctx": 100, "temperature": 0, "top_p": 1}
    assert sent["body"]["options"] == wanted
    assert not {"tools", "think", "format"} & set(sent["body"])


def test_openai_is_given_the_seed_the_cap_and_the_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-the-mock")
    _, [sent] = ask(OpenAICompatible, chat())
    assert (sent["path"], sent["key"]) == ("/v1/chat/completions", "Bearer for-the-mock")
    assert (sent["body"]["seed"], sent["body"]["max_tokens"]) == (5, 9)


@both
@pytest.mark.parametrize(
    "answer",
    [
        chat("hi", reason="length", thinking="hm"),
        chat("hi", reason="length", reasoning_content="hm"),
        chat("hi", reason="length", reasoning="hm"),
        chat("<think>\nhm\n</think>\n\nhi", reason="length"),
        chat("hm\n</think>\n\nhi", reason="length"),
    ],
)
def test_thinking_is_kept_apart_and_tokens_are_counted(kind, answer):
    reply, _ = ask(kind, answer)
    assert (reply.text, reply.thinking, reply.truncated) == ("hi", "hm", True)
    assert (reply.prompt_tokens, reply.output_tokens) == (7, 3)


@both
@pytest.mark.parametrize(
    ("sent", "read"),
    [({"path": "a"}, {"path": "a"}), ('{"path": "a"}', {"path": "a"}), ("{", {"unreadable": "{"})],
)
def test_tool_calls_are_read_in_every_form(kind, sent, read):
    calls = [{"id": "random", "function": {"name": "read_file", "arguments": sent}}]
    reply, _ = ask(kind, chat(None, tool_calls=calls))
    assert [(call.name, call.arguments) for call in reply.tool_calls] == [("read_file", read)]


@pytest.mark.parametrize(
    ("kind", "arguments", "link"),
    [
        (Ollama, {"path": "a"}, {"tool_name": "read_file"}),
        (OpenAICompatible, '{"path": "a"}', {"tool_call_id": "c1"}),
    ],
)
def test_tool_results_go_back_in_each_apis_form(kind, arguments, link):
    call = Message("assistant", "", (ToolCall("read_file", {"path": "a"}, "c1"),))
    request = Request([call, Message("tool", "text", tool_call_id="c1")])
    _, [sent] = ask(kind, chat(), request=request)
    asked, answered = sent["body"]["messages"]
    assert asked["tool_calls"][0]["function"]["arguments"] == arguments
    assert answered == {"role": "tool", "content": "text", **link}


@both
def test_a_busy_server_and_a_broken_connection_are_retried(kind):
    reply, seen = ask(kind, (503, "loading"), (None, None), (200, "<html>"), chat())
    assert (reply.text, len(seen)) == ("hi", 4)


@both
@pytest.mark.parametrize(("status", "tries"), [(500, 4), (429, 4), (400, 1), (401, 1)])
def test_retries_are_bounded_and_only_for_what_may_pass(kind, status, tries):
    error, seen = ask(kind, (status, {"error": {"message": "no luck"}}))
    assert isinstance(error, ModelUnavailable)
    assert ("no luck" in str(error), len(seen)) == (True, tries)


@both
@pytest.mark.parametrize(
    "answer",
    [
        (400, {"error": "the input length exceeds the context length"}),
        (400, {"error": {"message": "too big", "type": "exceed_context_size_error"}}),
        (400, {"message": "This model's maximum context length is 100 tokens."}),
        chat(prompt=98, reason="length"),
    ],
)
def test_overflow_is_never_silent(kind, answer):
    error, seen = ask(kind, answer)
    assert (type(error), len(seen)) == (ContextOverflow, 1)


@both
def test_a_server_with_more_room_than_was_asked_for_does_not_overflow(kind):
    assert ask(kind, chat(prompt=5000))[0].text == "hi"
    assert type(ask(Ollama, chat(prompt=100))[0]) is ContextOverflow  # cut to fit


@pytest.mark.parametrize(
    "header", [lambda: "20", lambda: formatdate(time.time() + 20, usegmt=True)]
)
def test_retry_after_is_obeyed_or_reported(monkeypatch, header):
    monkeypatch.setattr(time, "sleep", (waits := []).append)
    assert ask(Ollama, (429, {}, ("Retry-After", header())), chat())[0].text == "hi"
    assert [round(wait, -1) for wait in waits] == [20]
    error, seen = ask(Ollama, (503, {}, ("Retry-After", "86400")))
    assert ("a wait of 86400 s" in str(error), len(seen)) == (True, 1)


@pytest.mark.parametrize("tools", [(), ({"name": "done"},)])
def test_the_cap_goes_by_its_newer_name_where_the_server_insists(tools):
    refusal = 400, {"error": {"message": "Unsupported. Use 'max_completion_tokens' instead."}}
    with serving(lambda _, body: refusal if "max_tokens" in body else chat()) as (url, seen):
        model = OpenAICompatible("tiny", base_url=url)
        for _ in range(2):
            assert model.complete(Request(HELLO.messages, HELLO.sampling, tools)).text == "hi"
    assert [sent["body"].get("max_completion_tokens") for sent in seen] == [None, 9, 9]


@both
@pytest.mark.parametrize(
    "error",
    [
        "error parsing tool call: raw='{context size'",
        {"message": "Failed to parse input at pos 12: <tool_call>{context size"},
        {"message": "The model produced output that does not match the expected peg-native format"},
    ],
    ids=["ollama", "llama.cpp 9378", "llama.cpp 10405"],
)
def test_a_call_that_the_server_cannot_parse_is_the_models_slip(kind, error):
    reply, seen = ask(kind, (500, {"error": error}))
    assert len(seen) == 1
    with pytest.raises(Unusable):
        ToolCalls().parse(reply, ["done"])


def test_a_call_that_ollama_drops_in_silence_is_the_models_slip():
    request = Request(HELLO.messages, Sampling(), ToolCalls().declarations(["done"], None))

    def calls(tokens):
        answer = {"message": {"content": "To save it, use:"}, "eval_count": tokens}
        return ToolCalls().parse(ask(Ollama, (200, answer), request=request)[0], ["done"])

    assert calls(7) == []
    with pytest.raises(Unusable):
        calls(115)


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        (":1234", "http://127.0.0.1:1234"),
        (":66000", "http://127.0.0.1:11434"),
        (' "0.0.0.0" ', "http://127.0.0.1:11434"),
        ("::1", "http://[::1]:11434"),
        ("[::]", "http://[::1]:11434"),
        ("[::1]:99", "http://[::1]:99"),
        ("box/llm/", "http://box:11434/llm"),
        ("http://box", "http://box:80"),
        ("https://me:pw@box/llm/v1", "https://me:pw@box:443/llm"),
    ],
)
def test_the_host_is_read_as_ollama_reads_it(host, url):
    assert ollama_url(host) == url


def test_a_server_that_dropped_the_start_of_the_conversation_is_found_out():
    with serving(lambda _, body: chat(prompt=[2000, 0, 1900][len(body["messages"]) - 1])) as (
        url,
        _,
    ):
        model = OpenAICompatible("tiny", base_url=url)
        first = model.complete(Request(HELLO.messages))
        longer = [*HELLO.messages, Message("assistant", first.text), Message("user", "More")]
        with pytest.raises(ContextOverflow, match="dropped"):
            model.complete(Request(longer))


@both
@pytest.mark.parametrize(
    "data", [{}, {"message": None, "choices": []}, {"message": {"content": 5}}]
)
def test_a_reply_of_another_shape_is_the_servers_fault(kind, data):
    assert isinstance(ask(kind, (200, data))[0], ModelUnavailable)


@pytest.mark.parametrize(
    ("kind", "mend"), [(Ollama, "ollama serve"), (OpenAICompatible, "llama-s")]
)
def test_a_server_that_is_down_is_reported_with_its_command(kind, mend):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(ModelUnavailable, match=mend):
            kind("tiny", base_url=f"127.0.0.1:{closed.getsockname()[1]}", backoff=999).check()


@both
def test_a_missing_model_is_reported_with_its_command(kind):
    error, seen = ask(kind, (404, {"error": "model 'tiny' not found"}))
    assert ("ollama pull tiny" in str(error), len(seen)) == (True, 1)


def test_a_name_that_the_server_would_ignore_is_refused():
    with serving(lambda *_: (200, {"data": [{"id": "/models/Other.gguf"}]})) as (url, _):
        OpenAICompatible("other", base_url=url).check()
        with pytest.raises(ModelUnavailable, match="only: /models/Other"):
            OpenAICompatible("tiny", base_url=url).check()


@pytest.mark.parametrize(
    ("offered", "supported"),
    [(chat(prompt=60), True), (chat(), False), ((400, {"error": "no tools"}), False)],
    ids=["used", "dropped in silence", "refused"],
)
def test_openai_tool_support_is_observed(offered, supported):
    def llama_cpp(path, body):
        if path == "/v1/models":
            return 200, {"data": [{"id": "tiny", "owned_by": "llamacpp"}]}
        return offered if "tools" in body else chat()

    with serving(llama_cpp) as (url, _):
        assert OpenAICompatible("tiny", base_url=url).supports_tools() is supported


@pytest.mark.parametrize("capabilities", [["completion"], ["completion", "tools"]])
def test_ollama_tool_support_is_asked_for(capabilities):
    with serving(lambda *_: (200, {"capabilities": capabilities})) as (url, seen):
        assert Ollama("tiny", base_url=f"{url}/v1/").supports_tools() is ("tools" in capabilities)
    assert seen[0]["path"] == "/api/show"


@both
def test_a_server_that_never_answers_times_out(kind):
    over = threading.Event()
    with serving(lambda *_: (over.wait(60) and None, None)) as (url, _):
        with pytest.raises(ModelTimeout):
            kind("tiny", base_url=url).complete(Request(HELLO.messages, timeout=0.3))
        over.set()


@pytest.mark.parametrize("tools", [(), ({"name": "done"},)])
@pytest.mark.parametrize("refused", [{"temperature"}, {"temperature", "top_p", "seed"}])
def test_a_refused_setting_is_left_out_from_then_on(refused, tools):
    def answer(path, body):
        named = sorted(refused & set(body))
        return (400, {"error": {"message": f"Unsupported: '{named[0]}'"}}) if named else chat()

    with serving(answer) as (url, seen):
        model = OpenAICompatible("tiny", base_url=url)
        request = Request(HELLO.messages, tools=tools)
        assert [model.complete(request).text for _ in range(2)] == ["hi", "hi"]
    assert len(seen) == len(refused) + 2
    assert set(seen[0]["body"]) - set(seen[-1]["body"]) == refused


def test_a_setting_is_kept_if_leaving_it_out_does_not_help():
    answers = [(400, {"error": "bad request, with temperature 0"})] * 2 + [chat()]
    with serving(lambda *_: answers.pop(0)) as (url, seen):
        model = OpenAICompatible("tiny", base_url=url)
        with pytest.raises(ModelUnavailable):
            model.complete(HELLO)
        model.complete(HELLO)
    assert seen[-1]["body"]["temperature"] == 0


def looped(kind, answer):
    with serving(lambda *_: answer) as (url, seen):
        loop = Loop(kind("tiny", base_url=url), actions=ToolCalls(), budget=Budget(turns=2))
        return loop.run(StepContract([passing()]).begin(), "Do it."), seen


@both
@pytest.mark.parametrize("field", ["reasoning_content", "reasoning", "thinking"])
def test_reasoning_goes_back_with_its_tool_call_in_the_servers_own_field(kind, field):
    _, seen = looped(kind, chat("", tool_calls=[{"function": {"name": "x"}}], **{field: "Hm."}))
    sent = seen[-1]["body"]["messages"][2]
    assert (sent.pop(field), set(sent)) == ("Hm.", {"role", "content", "tool_calls"})


def test_a_signature_goes_back_in_its_call():
    signed = {"google": {"thought_signature": "abc"}}
    calls = [{"function": {"name": "x"}, "extra_content": signed}]
    _, seen = looped(OpenAICompatible, chat("", tool_calls=calls))
    assert seen[-1]["body"]["messages"][2]["tool_calls"][0]["extra_content"] == signed


@pytest.mark.parametrize(
    "answer",
    [
        chat(None, reason="content_filter"),
        chat("DONE", reason="content_filter", tool_calls=[{"function": {"name": "done"}}]),
        chat(None, refusal="I cannot help with that."),
        chat("All is", reason="error"),
    ],
)
def test_a_withheld_reply_is_no_claim(answer):
    episode, _ = looped(OpenAICompatible, answer)
    assert (episode.ending, episode.steps, episode.slips) == ("out_of_turns", (), 2)
