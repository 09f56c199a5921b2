"""Each stand-in takes a request that hermesish made, and refuses it once a rule is broken."""

from copy import deepcopy

import httpx
import pytest

from hermesish import Agent
from tests.support import chatter
from tests.support.providers.anthropic import Anthropic
from tests.support.providers.deepseek import DeepSeek
from tests.support.providers.gemini import Gemini
from tests.support.providers.groq import Groq
from tests.support.providers.ollama import Ollama
from tests.support.providers.openai_responses import OpenAIResponses
from tests.support.providers.openrouter import OpenRouter
from tests.support.server import Say

pytestmark = pytest.mark.xdist_group("litellm")

SEARCH = ("search_sessions", {"query": "bees"})
SCHEMA = {"type": "json_schema", "json_schema": {"name": "answer", "schema": {}}}


def reply_in(body):
    return next(message for message in body["messages"] if message["role"] == "assistant")


def reasoning_in(body):
    return next(item for item in body["input"] if item.get("type") == "reasoning")


def call_in(body):
    return next(part for part in body["contents"][1]["parts"] if "function_call" in part)


# For each provider: a change to a request, and a part of the refusal that it must get.
BREACHES = {
    Anthropic: [
        (lambda body: body["system"][0].update(text="Other."), "different conversation"),
        (lambda body: body["tools"].pop(), "different conversation"),
        (lambda body: body["messages"][0].update(content="Other."), "different conversation"),
        (lambda body: reply_in(body)["content"].pop(2), "different conversation"),
        (
            lambda body: reply_in(body)["content"].sort(key=lambda one: one["type"] != "thinking"),
            "different conversation",
        ),
        (lambda body: reply_in(body)["content"][0].update(thinking="Other."), "Invalid `sig"),
        (lambda body: body["messages"][-1]["content"].pop(), "without `tool_result`"),
        (lambda body: body.update(thinking={"type": "disabled"}), "not supported"),
    ],
    OpenAIResponses: [
        (lambda body: body.pop("store"), "would be stored"),
        (lambda body: reasoning_in(body).pop("encrypted_content"), "not persisted"),
        (lambda body: reasoning_in(body).update(encrypted_content="x"), "could not be verified"),
        (lambda body: body["input"].pop(), "No tool output"),
    ],
    Gemini: [
        (lambda body: call_in(body).pop("thoughtSignature"), "missing a thought_signature"),
        (lambda body: call_in(body).update(thoughtSignature="x"), "Corrupted"),
    ],
    DeepSeek: [
        (lambda body: reply_in(body).pop("reasoning_content"), "must be passed back"),
        (lambda body: body.update(response_format=SCHEMA), "unavailable now"),
        (lambda body: body.update(response_format={"type": "json_object"}), "the word 'json'"),
        (lambda body: body.update(reasoning_effort="none"), "unknown variant"),
    ],
    OpenRouter: [
        (lambda body: reply_in(body).pop("reasoning_details"), "unmodified"),
        (lambda body: reply_in(body)["reasoning_details"].reverse(), "unmodified"),
        (lambda body: body.update(reasoning_effort="none"), "mandatory"),
    ],
    Groq: [
        (lambda body: body.update(max_tokens=65_536), "Limit 8000"),
        (lambda body: body.update(reasoning_effort="none"), "must be one of"),
        (lambda body: reply_in(body).update(reasoning_content="x"), "is unsupported"),
    ],
    Ollama: [(lambda body: body["options"].pop("num_ctx"), "would be cut")],
}


@pytest.mark.parametrize("family", BREACHES)
async def test_a_mock_provider_refuses_what_breaks_its_rules(workspace, start, family):
    stand_in = start(family)
    stand_in.script(Say("One moment.", [SEARCH, SEARCH], "I should look."))
    async with Agent(workspace, {"model": stand_in.settings()}) as agent:
        await agent.send(chatter(1, 4000 if family is Ollama else 20))
    sent = stand_in.sent()[1]
    headers = {key: value for key, value in sent.headers.items() if key.lower() != "content-length"}
    async with httpx.AsyncClient(base_url=stand_in.root, headers=headers, trust_env=False) as http:
        assert (await http.post(sent.path, json=sent.body)).status_code == 200
        for breach, refusal in BREACHES[family]:
            breach(body := deepcopy(sent.body))
            response = await http.post(sent.path, json=body)
            assert response.is_client_error, refusal
            assert refusal in response.text
