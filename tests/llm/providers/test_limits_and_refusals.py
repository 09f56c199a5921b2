"""Windows, rate limits, refusals and the options of background calls, by provider."""

import pytest
from msgspec.structs import replace

from hermesish import Agent
from hermesish.config import ModelSettings
from hermesish.errors import HermesishError
from hermesish.llm.calls import complete_with_retries
from hermesish.llm.connect import connect
from hermesish.llm.errors import ContextTooLong, ModelError
from hermesish.llm.model_table import table_row
from hermesish.llm.providers.profiles import HOSTED_PROVIDERS
from hermesish.llm.types import Activity, Notice, Request
from tests.support import chatter
from tests.support.providers.anthropic import Anthropic
from tests.support.providers.deepseek import DeepSeek
from tests.support.providers.gemini import Gemini
from tests.support.providers.groq import Groq
from tests.support.providers.ollama import Ollama
from tests.support.providers.openai_responses import OpenAIResponses
from tests.support.providers.openrouter import OpenRouter
from tests.support.server import Say, refuse

pytestmark = pytest.mark.xdist_group("litellm")

FAMILIES = [Anthropic, OpenAIResponses, Gemini, DeepSeek, OpenRouter, Groq, Ollama]
BACKGROUND = Request([{"role": "user", "content": "Sum up."}], max_tokens=500, is_background=True)


@pytest.fixture
async def open_chat(workspace, updates):
    agents = []

    def open_chat(stand_in, **model):
        settings = {"model": stand_in.settings() | model}
        agents.append(Agent(workspace, settings, on_update=updates.append))
        return agents[-1]

    yield open_chat
    for agent in agents:
        await agent.close()


async def in_background(stand_in, request=BACKGROUND, **settings):
    model = connect(ModelSettings(**stand_in.settings() | settings))
    try:
        return await complete_with_retries(model, request, lambda _: None)
    finally:
        await model.close()


@pytest.mark.parametrize("profile", HOSTED_PROVIDERS, ids=lambda profile: profile.prefix)
def test_every_suggested_model_has_a_known_window(profile):
    listed = [f"openrouter/{id}" for id in OpenRouter.models]
    for name in (profile.chat_model, profile.summary_model):
        assert name.startswith(f"{profile.prefix}/")
        assert name in listed or table_row(name)["max_input_tokens"] > 100_000


@pytest.mark.parametrize("family", FAMILIES)
async def test_background_work_thinks_little_whatever_the_chat_does(start, open_chat, family):
    stand_in = start(family)
    reply = await in_background(stand_in, reasoning_effort="high")
    await open_chat(stand_in, reasoning_effort="high").send("Hello")
    assert ("SCRIPTED-SUMMARY" in reply.text, reply.hit_length) == (True, False)
    assert stand_in.effort(stand_in.sent()[0]) in ("medium", "high")
    assert stand_in.violations == []


async def test_openrouter_says_which_models_must_think(start):
    openrouter = start(OpenRouter)
    await in_background(openrouter, name="openrouter/maker/always-thinks")
    await in_background(openrouter, name="openrouter/maker/plain")
    efforts = [request.body.get("reasoning_effort") for request in openrouter.accepted]
    assert (efforts, openrouter.violations) == (["low", None], [])


@pytest.mark.parametrize("family", [Gemini, Groq])
async def test_a_rate_limit_that_mentions_billing_is_retried(start, open_chat, updates, family):
    stand_in = start(family)
    stand_in.script(stand_in.rate_limit(0.07), "Now.", stand_in.rate_limit(7200))
    agent = open_chat(stand_in)
    assert await agent.send("Hello") == "Now."
    assert Activity("Rate limited. Trying again in 0.07 s") in updates
    with pytest.raises(ModelError, match=r"rate limited.*Try again in 120 minutes") as error:
        await agent.send("Again")
    assert not set("{}\\") & set(str(error.value))


@pytest.mark.parametrize("family", FAMILIES)
async def test_an_error_is_quoted_in_words(start, open_chat, family):
    stand_in = start(family)
    stand_in.script(refuse(400, "It's “wrong”: 誤り"))
    with pytest.raises(ModelError, match=r"\(HTTP 400: It's “wrong”: 誤り\)"):
        await open_chat(stand_in).send("Hello")
    stand_in.script(*[refuse(503, "The model is overloaded.")] * 3)
    with pytest.raises(ModelError, match=r"server error \(HTTP 50\d: The model is overloaded\)"):
        await open_chat(stand_in).send("Hello")


async def test_groq_gets_no_stream_options_without_a_stream(start):
    groq = start(Groq)
    reply = await in_background(groq, replace(BACKGROUND, schema={"type": "object"}))
    assert not {"stream", "stream_options"} & set(groq.accepted[0].body)
    assert reply.usage.output_tokens == 20


@pytest.mark.parametrize("family", [Anthropic, OpenAIResponses, Gemini, DeepSeek, OpenRouter])
@pytest.mark.parametrize("text", ["", "Well, first"])
async def test_a_refusal_is_reported_as_a_refusal(start, open_chat, family, text):
    stand_in = start(family)
    stand_in.script(Say(text, finish="content_filter"))
    agent = open_chat(stand_in)
    with pytest.raises(HermesishError, match="declined to answer"):
        await agent.send("Hello")
    kept = [(message.text, message.ending) for message in agent.conversation.messages[1:]]
    assert kept == ([(text, "cut")] if text else [])
    assert await agent.send("Something else") == "Noted."


async def test_a_long_chat_stays_within_groqs_free_plan(start, open_chat):
    groq = start(Groq)
    agent = open_chat(groq)
    for seed in range(8):
        assert await agent.send(chatter(seed, 1100)) == "Noted."
        await agent.settle()
    assert agent.conversation.compression_count > 0
    assert agent.context_usage().window == 8000
    assert len(groq.violations) == 2  # One teaches the limit, and one that the prompt fills it.


async def test_openrouters_list_gives_the_window_and_its_reply_the_cost(start, open_chat, updates):
    openrouter = start(OpenRouter)
    agent = open_chat(openrouter, name="openrouter/openai/gpt-oss-120b:nitro")
    await agent.send("Hello")
    assert (agent.context_usage().window, agent.conversation.cost) == (131_072, 0.001)
    assert not any(isinstance(update, Notice) for update in updates)


async def test_a_model_that_openrouter_lists_without_tools_gets_none(start, open_chat):
    agent = open_chat(start(OpenRouter), name="openrouter/maker/plain")
    await agent.prepare()
    assert not agent.models.info.tools


@pytest.mark.parametrize(
    ("setting", "parameters", "window"),
    [(None, "", 16_384), (None, "top_k 20\nnum_ctx    32768", 32_768), (12_000, "", 12_000)],
)
async def test_ollama_behind_v1_is_told_the_window(start, open_chat, setting, parameters, window):
    ollama = start(Ollama)
    ollama.parameters = parameters
    agent = open_chat(
        ollama, name="openai/qwen3:8b", api_base=f"{ollama.root}/v1", context_window=setting
    )
    await agent.send(chatter(1, 5000))
    assert ollama.sent()[0].body["options"]["num_ctx"] == agent.context_usage().window == window
    assert agent.conversation.messages[-1].model == "openai/qwen3:8b"


async def test_ollama_takes_precedence_over_litellms_table_on_thinking(start):
    ollama = start(Ollama)
    row = table_row("ollama/llama3")
    assert row
    assert not row.get("supports_reasoning")
    await in_background(ollama, name="ollama/llama3")
    await in_background(ollama, name="ollama_chat/gpt-oss:20b")
    assert [request.body["think"] for request in ollama.accepted] == [False, "low"]


async def test_a_limit_on_the_prompt_alone_is_not_tried_over_and_over(server):
    message = "Request too large on tokens per min (TPM): Limit 3000, Requested 3010."
    server.defaults["chat"] = lambda request: refuse(429, message)
    model = connect(ModelSettings(name="openai/chat", api_base=server.url))
    with pytest.raises(ContextTooLong, match="3,000 tokens a minute") as error:
        await complete_with_retries(model, BACKGROUND, lambda _: None)
    await model.close()
    assert (len(server.requests), error.value.counted) == (2, 3010)


async def test_a_proxy_in_the_environment_may_lack_responses_and_store(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_BASE", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "for-tests")
    server.script(refuse(400, 'Unknown name "store"'), "Fine.", model="o3")
    model = connect(ModelSettings(name="openai/o3"))
    assert (await complete_with_retries(model, BACKGROUND, lambda _: None)).text == "Fine."
    await model.close()
    assert [request.get("store") for request in server.requests] == [False, None]
