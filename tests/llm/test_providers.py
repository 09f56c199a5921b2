"""What differs by provider, against loopback servers that speak their protocols."""

import json

import pytest

from hermesish import Agent
from hermesish.config import ModelSettings
from hermesish.errors import UsageError
from hermesish.events import Usage
from hermesish.llm import discover, table
from hermesish.llm.connect import connect
from hermesish.llm.types import Notice, Request
from tests.support.server import Loopback, Raw, refuse

pytestmark = pytest.mark.xdist_group("litellm")

HELLO = Request([{"role": "user", "content": "hello"}])


class Anthropic(Loopback):
    """Thinks and calls a tool, then answers."""

    def __init__(self):
        super().__init__()
        self.requests = []

    def answer(self, http, request):
        self.requests.append(request)
        thinking = [
            {"type": "thinking_delta", "thinking": "Let me "},
            {"type": "thinking_delta", "thinking": "look."},
            {"type": "signature_delta", "signature": "SIGNED"},
        ]
        call = {"type": "tool_use", "id": "toolu_1", "name": "search_sessions", "input": {}}
        blocks = [({"type": "text", "text": ""}, [{"type": "text_delta", "text": "Found it."}])]
        if first := len(self.requests) == 1:
            arguments = [{"type": "input_json_delta", "partial_json": '{"query": "cat"}'}]
            blocks = [({"type": "thinking", "thinking": ""}, thinking), (call, arguments)]
        usage = {"input_tokens": 100, "cache_read_input_tokens": 300, "output_tokens": 1}
        usage["cache_creation_input_tokens"] = 50
        message = {"id": "m", "type": "message", "role": "assistant", "content": [], "usage": usage}
        events = [("message_start", {"message": message})]
        for index, (block, deltas) in enumerate(blocks):
            events.append(("content_block_start", {"index": index, "content_block": block}))
            events += [("content_block_delta", {"index": index, "delta": it}) for it in deltas]
            events.append(("content_block_stop", {"index": index}))
        stop = {"stop_reason": "tool_use" if first else "end_turn"}
        events += [("message_delta", {"delta": stop, "usage": {"output_tokens": 20}})]
        http.start(200, {"Content-Type": "text/event-stream"})
        for name, data in [*events, ("message_stop", {})]:
            http.wfile.write(
                f"event: {name}\ndata: {json.dumps({'type': name} | data)}\n\n".encode()
            )


class Ollama(Loopback):
    def __init__(self):
        super().__init__()
        self.chats = []

    def answer(self, http, request):
        if http.path == "/api/tags":
            http.send_json({"models": [{"name": "gemma:2b"}, {"name": "nomic-embed-text"}]})
        elif http.path == "/api/show":
            http.send_json(
                {"model_info": {"g.context_length": 131072}, "capabilities": ["completion"]}
            )
        else:
            self.chats.append(request)
            message = {"role": "assistant", "content": "Hi."}
            done = {"done": True, "done_reason": "stop", "prompt_eval_count": 200, "eval_count": 2}
            http.send_json({"model": "gemma:2b", "message": message} | done)


async def test_claude_is_cached_priced_and_gets_its_thinking_back(workspace, server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "for-tests")
    name = "anthropic/claude-haiku-4-5"
    with Anthropic() as anthropic:
        model = {"name": name, "api_base": anthropic.root, "reasoning_effort": "low"}
        async with Agent(workspace, {"model": model}) as agent:
            assert await agent.send("Where is the cat?") == "Found it."
            second = anthropic.requests[1]
            thinking = {"type": "thinking", "thinking": "Let me look.", "signature": "SIGNED"}
            assert second["messages"][1]["content"][0] == thinking
            assert "cache_control" in second["system"][-1]
            assert "cache_control" in json.dumps(second["messages"][-1])
            usage = agent.conversation.messages[-1].usage
            assert (usage.input_tokens, usage.cached_tokens, usage.cache_write_tokens) == (
                450,
                300,
                50,
            )
            row = table.table_row(name)
            assert usage.cost == pytest.approx(
                100 * row["input_cost_per_token"]
                + 300 * row["cache_read_input_token_cost"]
                + 50 * row["cache_creation_input_token_cost"]
                + 20 * row["output_cost_per_token"]
            )
            await agent.use_models(ModelSettings(name="openai/chat", api_base=server.url), None)
            await agent.send("And now?")
    assert "SIGNED" not in json.dumps(server.requests)
    assert "cache_control" not in json.dumps(server.requests)


async def test_ollama_is_found_and_always_told_the_window(workspace, monkeypatch):
    with Ollama() as ollama:
        monkeypatch.setenv("OLLAMA_API_BASE", ollama.root)
        names = [choice.model.name for choice in await discover.discover()]
        assert names[:2] == ["ollama_chat/gemma:2b", "builtin/standard"]
        async with Agent(workspace, {"model": {"name": "ollama/gemma:2b"}}) as agent:
            assert await agent.send("hello") == "Hi."
            assert ollama.chats[0]["options"]["num_ctx"] == agent.gauge().window == 16_384
            assert not ollama.chats[0].get("tools")


async def test_keys_and_lm_studio_come_before_the_builtin_models(server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "for-tests")
    monkeypatch.setenv("LM_STUDIO_API_BASE", server.url)
    server.pages["/v1/models"] = {"data": [{"id": "qwen"}]}
    hosted, studio, builtin, *_ = await discover.discover()
    million = Usage(input_tokens=10**6)
    assert table.cost(hosted.summary_model.name, million) < table.cost(hosted.model.name, million)
    assert (studio.model.name, studio.model.api_base) == ("openai/qwen", server.url)
    assert "2.7 GB" in builtin.detail


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("anthropic/claude-haiku-4-5", "export ANTHROPIC_API_KEY="),
        ("antropic/claude-haiku-4-5", "names no provider"),
        ("builtin/tinny", "Did you mean builtin/tiny"),
    ],
)
async def test_a_model_that_cannot_work_fails_before_any_request(name, message):
    with pytest.raises(UsageError, match=message):
        await connect(ModelSettings(name=name)).prepare(lambda _: None)


@pytest.fixture
async def local(server):
    model = connect(ModelSettings(name="openai/chat", api_base=server.url))
    yield model
    await model.close()


@pytest.mark.parametrize(
    ("path", "page"),
    [
        ("/v1/models", {"data": [{"id": "other"}, {"id": "chat", "max_model_len": 20_000}]}),
        ("/props", {"default_generation_settings": {"n_ctx": 20_000}}),
        ("/api/v0/models", {"data": [{"id": "chat", "loaded_context_length": 20_000}]}),
    ],
)
async def test_the_window_is_found_from_the_server(local, server, path, page):
    server.pages[path] = page
    assert (await local.prepare(lambda _: None)).window == 20_000


async def test_an_unknown_window_is_assumed_and_said(local, server, updates):
    server.pages["/v1/models"] = {"data": [{"id": "chat"}]}
    assert (await local.prepare(updates.append)).window == 8192
    assert any("context_window" in it.text for it in updates if isinstance(it, Notice))


async def test_openais_key_is_not_sent_to_another_server(local, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai-only")
    await local.complete(HELLO, lambda _: None)
    assert "Authorization" not in server.headers[0]


async def test_a_server_that_refuses_stream_options_is_asked_without(local, server):
    server.script(refuse(400, "Unknown parameter: stream_options"), "Fine.")
    assert (await local.complete(HELLO, lambda _: None)).text == "Fine."
    assert "stream_options" not in server.requests[1]


async def test_a_server_that_does_not_stream_works(local, server):
    choice = {"message": {"role": "assistant", "content": "Whole."}, "finish_reason": "stop"}
    server.script(Raw(200, json.dumps({"choices": [choice]})))
    assert (await local.complete(HELLO, lambda _: None)).text == "Whole."
