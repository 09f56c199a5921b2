"""A request that is sent without litellm is the one that litellm would send."""

import json

import pytest

from hermesish.config import ModelSettings
from hermesish.llm.connect import connect
from hermesish.llm.providers import hosted_model
from hermesish.llm.types import Request
from hermesish.tools.registry import BUILTIN_TOOLS
from tests.support import run
from tests.support.providers.anthropic import Anthropic
from tests.support.providers.base import KEY
from tests.support.providers.chat_completions import ChatCompletions
from tests.support.providers.deepseek import DeepSeek
from tests.support.providers.gemini import Gemini
from tests.support.providers.groq import Groq
from tests.support.providers.ollama import Ollama
from tests.support.providers.openai_responses import OpenAIResponses
from tests.support.providers.openrouter import OpenRouter
from tests.support.server import Say

pytestmark = pytest.mark.xdist_group("litellm")

SYSTEM = {"role": "system", "content": "Be brief."}
PICTURE = {"tokens": 85, "url": "data:image/png;base64,AAAA"}
TOOLS = [tool.schema() for tool in BUILTIN_TOOLS]
CALLS = [("grep", {"pattern": "猫"}), ("glob", {"pattern": "*.md"})]
SCHEMA = {"type": "object", "properties": {"town": {"type": "string"}}}


class OpenAIChat(ChatCompletions):
    prefix, models = "openai", ("gpt-4o",)

    def settings(self, which=0):
        return super().settings(which) | {"api_base": None}


@pytest.fixture
def send(monkeypatch):
    async def send(stand_in, request, *, direct, **settings):
        monkeypatch.setattr(hosted_model, "is_configured_by_user", lambda: not direct)
        model = connect(ModelSettings(**stand_in.settings() | settings))
        try:
            reply = await model.complete(request, lambda _: None)
        finally:
            await model.close()
        received = stand_in.accepted[-1]
        headers = {name.lower(): value for name, value in received.headers.items()}
        assert ("python-httpx" in headers["user-agent"]) == direct
        return reply, (received.path, without_defaults(received.body))

    return send


def without_defaults(value):
    """litellm also writes empty texts, `images: []`, and `strict: null` where we write false."""
    if isinstance(value, dict):
        kept = (key for key in value if key not in ("images", "strict") or value[key])
        return {key: without_defaults(value[key]) for key in kept}
    if isinstance(value, list):
        return [without_defaults(item) for item in value if item != {"text": ""}]
    return value


def with_results(reply):
    message = reply.provider_data | {"role": "assistant", "content": reply.text}
    calls = [
        call.provider_data
        | {"id": call.id, "type": "function"}
        | {"function": {"name": call.name, "arguments": call.arguments}}
        for call in reply.tool_calls
    ]
    results = [{"role": "tool", "tool_call_id": call["id"], "content": "Found."} for call in calls]
    return [message | ({"tool_calls": calls} if calls else {}), *results]


def essentials(reply):
    calls = [(call.name, json.loads(call.arguments)) for call in reply.tool_calls]
    usage = reply.usage
    return reply.text, reply.reasoning, calls, usage.output_tokens, usage.cache_write_tokens


@pytest.mark.parametrize("written_directly", [True, False])
@pytest.mark.parametrize(
    ("family", "settings"),
    [
        (Anthropic, {}),
        (Anthropic, {"reasoning_effort": "high"}),
        (Anthropic, {"name": "anthropic/claude-haiku-4-5"}),
        (Gemini, {}),
        (Gemini, {"reasoning_effort": "low"}),
        (Gemini, {"name": "gemini/gemini-2.5-flash"}),
        (OpenAIResponses, {}),
        (OpenAIResponses, {"reasoning_effort": "low"}),
        (OpenAIChat, {}),
        (Ollama, {"reasoning_effort": "high"}),
        (DeepSeek, {}),
        (Groq, {}),
        (OpenRouter, {}),
        (OpenRouter, {"name": "openrouter/anthropic/claude-sonnet-4.5"}),
    ],
)
async def test_a_chat_is_sent_alike_whichever_route_read_its_replies(
    start, send, family, settings, written_directly
):
    stand_in = start(family)
    pictures = {} if family in (DeepSeek, Groq) else {"pictures": [PICTURE]}
    messages = [SYSTEM, {"role": "user", "content": "Look."} | pictures]
    for step in (Say("One moment.", CALLS, "I should look."), Say("Two.", reasoning="So.")):
        stand_in.script(step, step)
        request = Request(messages, TOOLS, max_tokens=500)
        other, other_sent = await send(stand_in, request, direct=not written_directly, **settings)
        reply, sent = await send(stand_in, request, direct=written_directly, **settings)
        assert sent == other_sent
        assert essentials(reply) == essentials(other)
        messages = [*messages, *with_results(reply)]
    request = Request([*messages, {"role": "user", "content": "More."}], TOOLS, max_tokens=500)
    sent = [(await send(stand_in, request, direct=way, **settings))[1] for way in (True, False)]
    assert sent[0] == sent[1]


@pytest.mark.parametrize("family", [OpenAIResponses, Ollama])
async def test_a_background_call_is_sent_alike(start, send, family):
    stand_in = start(family)
    request = Request([SYSTEM, {"role": "user", "content": "Where?"}], [], 500, True, SCHEMA)
    sent = [(await send(stand_in, request, direct=way))[1] for way in (True, False)]
    assert sent[0] == sent[1]


@pytest.mark.parametrize("family", [Anthropic, Gemini])
async def test_another_models_calls_are_sent_alike(start, send, family):
    stand_in = start(family)
    call = {"id": "fn.grep:0", "type": "function", "function": {"name": "grep", "arguments": "{}"}}
    messages = [
        SYSTEM,
        {"role": "user", "content": "Look."},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": "Found."},
    ]
    request = Request(messages, TOOLS, max_tokens=500)
    sent = [(await send(stand_in, request, direct=way))[1] for way in (True, False)]
    assert sent[0] == sent[1]


@pytest.mark.parametrize("family", [Anthropic, Gemini])
async def test_a_tool_with_an_unusual_schema_is_left_to_litellm(start, family):
    stand_in = start(family)
    either = {"anyOf": [{"type": "string"}, {"type": "integer"}]}
    function = {"name": "look", "parameters": {"type": "object", "properties": {"at": either}}}
    model = connect(ModelSettings(**stand_in.settings()))
    request = Request(
        [SYSTEM, {"role": "user", "content": "Look."}], [{"type": "function", "function": function}]
    )
    assert (await model.complete(request, lambda _: None)).text == "Noted."
    await model.close()
    assert "litellm" in str(stand_in.accepted[0].headers)


@pytest.mark.parametrize(
    "family", [Anthropic, Gemini, OpenAIResponses, Ollama, DeepSeek, Groq, OpenRouter]
)
def test_one_turn_with_the_usual_variables_imports_no_litellm(start, monkeypatch, family):
    stand_in = start(family)
    prefix = stand_in.prefix.removesuffix("_chat").upper()
    monkeypatch.setenv(f"{prefix}_API_BASE", stand_in.url)
    monkeypatch.setenv(f"{prefix}_API_KEY", KEY)
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    done = run("-m", stand_in.settings()["name"], "-p", "Hello")
    assert done.stdout == "Noted.\n"
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "h11" in imported
    assert not imported & {"litellm", "pydantic", "tiktoken"}
