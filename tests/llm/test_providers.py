"""Finding models and their windows. tests/llm/providers has each provider's own rules."""

import json

import pytest

from hermesish import Agent
from hermesish.config import ModelSettings
from hermesish.errors import UsageError
from hermesish.llm import discover, model_table
from hermesish.llm.connect import connect
from hermesish.llm.types import Notice, Request
from hermesish.schema.events import Usage
from tests.support.providers.ollama import Ollama
from tests.support.server import Raw, refuse

pytestmark = pytest.mark.xdist_group("litellm")

HELLO = Request([{"role": "user", "content": "hello"}])


async def test_ollama_is_found_and_always_told_the_window(workspace, monkeypatch):
    with Ollama() as ollama:
        ollama.capabilities = ["completion"]
        monkeypatch.setenv("OLLAMA_API_BASE", ollama.root)
        names = [choice.model.name for choice in await discover.discover()]
        assert names[:2] == ["ollama_chat/qwen3:8b", "builtin/standard"]
        async with Agent(workspace, {"model": {"name": "ollama/qwen3:8b"}}) as agent:
            await agent.send("hello")
            assert (
                ollama.accepted[0].body["options"]["num_ctx"]
                == agent.context_usage().window
                == 16_384
            )
            assert not ollama.accepted[0].body.get("tools")


async def test_keys_and_lm_studio_come_before_the_builtin_models(server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "for-tests")
    monkeypatch.setenv("LM_STUDIO_API_BASE", server.url)
    server.pages["/v1/models"] = {"data": [{"id": "qwen"}]}
    hosted, studio, builtin, *_ = await discover.discover()
    million = Usage(input_tokens=10**6)
    assert model_table.cost(hosted.summary_model.name, million) < model_table.cost(
        hosted.model.name, million
    )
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
    assert any("context_window" in update.text for update in updates if isinstance(update, Notice))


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
