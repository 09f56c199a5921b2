"""Reasoning goes back to the provider that wrote it, for as long as it is valid."""

import json

import pytest

from hermesish import Agent
from hermesish.config import ModelSettings
from hermesish.context.request import replay
from hermesish.llm import model_table
from hermesish.schema.events import ReasoningReset
from hermesish.store.blobs import BlobStore
from tests.support import files_holding, json_lines
from tests.support.providers.anthropic import Anthropic
from tests.support.providers.deepseek import DeepSeek
from tests.support.providers.gemini import Gemini
from tests.support.providers.openai_responses import OpenAIResponses
from tests.support.providers.openrouter import OpenRouter
from tests.support.server import Say, refuse

pytestmark = pytest.mark.xdist_group("litellm")

SEARCH = ("search_sessions", {"query": "bees"})
WRITE = ("memory", {"action": "add", "target": "user", "text": "Has three hives."})


async def chat(agent, stand_in, *thoughts):
    for thought in thoughts:
        stand_in.script(Say("Yes.", reasoning=thought))
        assert await agent.send("Is it so?") == "Yes."


def thoughts_in(request):
    blocks = [block for message in request.body["messages"] for block in message["content"]]
    return [block["thinking"] for block in blocks if block["type"] == "thinking"]


def first_reply_in(request):
    items = request.body["input"]
    first = next(at for at, item in enumerate(items) if item.get("role") == "user")
    return items[first + 1 : first + 4]


def rewrite_log(workspace, session, change):
    path = workspace.path / "sessions" / f"{session}.jsonl"
    lines = [json.dumps(change(line)) for line in json_lines(path.read_text())]
    path.write_text("\n".join(lines) + "\n")


async def test_claudes_blocks_go_back_in_the_order_that_they_were_written(workspace, start):
    claude = start(Anthropic)
    claude.script(Say("One moment.", [SEARCH, SEARCH], "I should look."))
    async with Agent(workspace, {"model": claude.settings()}) as agent:
        await agent.send("Where are the bees?")
    kinds = [block["type"] for block in claude.sent()[1].body["messages"][1]["content"]]
    assert kinds == ["thinking", "text", "thinking", "tool_use", "thinking", "tool_use"]


async def test_claude_is_cached_and_priced_and_no_other_model_gets_cache_breakpoints(
    workspace, start, server
):
    claude = start(Anthropic)
    claude.script(Say("Yes.", reasoning="Surely.", cached=300))
    async with Agent(workspace, {"model": claude.settings()}) as agent:
        await agent.send("Is it so?")
        usage = agent.conversation.messages[-1].usage
        await agent.use_models(ModelSettings(name="openai/chat", api_base=server.url), None)
        await agent.send("And now?")
    sent = claude.sent()[0].body
    assert "cache_control" in sent["system"][-1]
    assert "cache_control" in json.dumps(sent["messages"][-1])
    assert (usage.cached_tokens, usage.cache_write_tokens) == (300, 50)
    row = model_table.table_row("anthropic/claude-sonnet-5-5")
    assert usage.cost == pytest.approx(
        (usage.input_tokens - 350) * row["input_cost_per_token"]
        + 300 * row["cache_read_input_token_cost"]
        + 50 * row["cache_creation_input_token_cost"]
        + 20 * row["output_cost_per_token"]
    )
    assert "signature" not in json.dumps(server.requests)
    assert "cache_control" not in json.dumps(server.requests)


async def test_an_edit_drops_only_the_thinking_before_it(workspace, start):
    claude = start(Anthropic)
    async with Agent(workspace, {"model": claude.settings()}) as agent:
        await chat(agent, claude, "one", "two")
        (workspace.path / "USER.md").write_text("- Lives in Bergen.\n")
        await chat(agent, claude, "three", "four", "five")
        agent.undo()
        await chat(agent, claude, "six")
    expected = [[], ["one"], [], ["three"], ["three", "four"], ["three", "four"]]
    assert [thoughts_in(request) for request in claude.sent()] == expected
    assert claude.violations == []
    blobs = BlobStore(workspace.path / ".history" / "context")
    replayed = [
        [block["thinking"] for one in request.messages for block in one.get("thinking_blocks", ())]
        for request in replay(workspace.logs.read(agent.session_id), blobs.get)
    ]
    assert replayed == expected


async def test_an_edit_that_is_reverted_breaks_nothing(workspace, start):
    claude = start(Anthropic)
    async with Agent(workspace, {"model": claude.settings()}) as agent:
        for town in ("Bergen", "Oslo", "Bergen", "Oslo"):
            (workspace.path / "USER.md").write_text(f"- Lives in {town}.\n")
            await chat(agent, claude, town, town)
    assert claude.violations == []


async def test_a_log_that_was_edited_by_hand_loses_the_thinking_after_the_edit(workspace, start):
    claude = start(Anthropic)
    async with Agent(workspace, {"model": claude.settings()}) as agent:
        await chat(agent, claude, "one", "two", "three")
    rewrite_log(
        workspace,
        agent.session_id,
        lambda line: line | {"text": "No."} if line.get("reasoning") == "two" else line,
    )
    async with Agent(workspace, {"model": claude.settings()}) as resumed:
        resumed.resume(agent.session_id)
        await chat(resumed, claude, "four")
    assert (thoughts_in(claude.sent()[-1]), claude.violations) == (["one"], [])


async def test_a_session_that_an_earlier_release_left_stuck_can_be_resumed(workspace, start):
    claude = start(Anthropic)
    async with Agent(workspace, {"model": claude.settings()}) as agent:
        await chat(agent, claude, "one")
    rewrite_log(
        workspace,
        agent.session_id,
        lambda line: {key: line[key] for key in line if key != "prefix_hash"},
    )
    (workspace.path / "USER.md").write_text("- Lives in Bergen.\n")
    for thought in ("two", "three"):
        async with Agent(workspace, {"model": claude.settings()}) as resumed:
            resumed.resume(agent.session_id)
            await chat(resumed, claude, thought)
    assert (thoughts_in(claude.sent()[-1]), len(claude.violations)) == (["two"], 1)


async def test_a_model_with_a_thinking_budget_keeps_its_blocks_after_a_write(workspace, start):
    claude = start(Anthropic)
    claude.script(Say(calls=[WRITE], reasoning="Worth keeping."))
    model = claude.settings() | {"name": "anthropic/claude-haiku-4-5", "reasoning_effort": "low"}
    async with Agent(workspace, {"model": model}) as agent:
        await agent.send("I have three hives.")
    assert "Worth keeping." in thoughts_in(claude.sent()[1])


@pytest.mark.parametrize("proxied", [False, True], ids=["by name", "by address"])
async def test_openai_stores_nothing_and_gets_its_reasoning_back(workspace, start, proxied):
    openai = start(OpenAIResponses)
    model = openai.settings() | {"api_base": openai.url if proxied else None}
    openai.script(Say("One moment.", [SEARCH], "I should look."))
    async with Agent(workspace, {"model": model}, incognito=True) as agent:
        await agent.send("Where are the bees?")
        await agent.send("And now?")
    for request in openai.sent()[1:]:
        reasoning, message, call = first_reply_in(request)
        assert reasoning["encrypted_content"] == openai.encrypted["rs_1"]
        assert (message["phase"], call["name"]) == ("commentary", "search_sessions")
    assert len(openai.sent()) == 3
    assert len(openai.violations) == proxied


async def test_reasoning_that_openai_can_no_longer_read_is_left_out(workspace, start):
    openai = start(OpenAIResponses)
    async with Agent(workspace, {"model": openai.settings()}) as agent:
        await chat(agent, openai, "one")
        openai.encrypted.clear()  # As with the key of another organisation.
        await chat(agent, openai, "two", "three")
        assert any(isinstance(event, ReasoningReset) for event in agent.conversation.timeline)
    kept = [item["id"] for item in openai.sent()[-1].body["input"] if "summary" in item]
    assert (kept, len(openai.violations)) == (["rs_2"], 1)


async def test_geminis_signatures_go_to_no_other_server(workspace, start, server):
    gemini = start(Gemini)
    gemini.script(Say(calls=[SEARCH]))
    async with Agent(workspace, {"model": gemini.settings()}) as agent:
        await agent.send("Where are the bees?")
        await agent.use_models(ModelSettings(name="openai/chat", api_base=server.url), None)
        await agent.send("And now?")
    assert [message["role"] for message in server.sent()[0]["messages"]].count("tool") == 1
    assert not any(signature in json.dumps(server.requests) for signature in gemini.signatures)


async def test_signatures_that_gemini_refuses_in_mid_turn_are_left_out(workspace, start):
    gemini = start(Gemini)
    gemini.script(Say(calls=[SEARCH]), refuse(400, "Corrupted thought signature."), "Found.")
    async with Agent(workspace, {"model": gemini.settings()}) as agent:
        assert await agent.send("Where are the bees?") == "Found."
        signed = agent.conversation.messages[1].provider_data["provider_specific_fields"]
    signature = signed["thought_signatures"][0]
    assert [signature in request.text for request in gemini.sent()] == [False, True, False]


async def test_openais_key_does_not_follow_a_proxy_to_the_responses_api(
    workspace, start, monkeypatch
):
    proxy = start(OpenAIResponses)
    proxy.key_header = None
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai-only")
    model = {"name": "openai/gpt-6-sol", "api_base": proxy.url}
    async with Agent(workspace, {"model": model}) as agent:
        await agent.send("Hello")
    assert "for-openai-only" not in json.dumps(proxy.sent()[0].headers)


@pytest.mark.parametrize(
    "name", ["deepseek/deepseek-v4-pro", "openai/deepseek-v4-pro", "openai/my-alias"]
)
async def test_deepseek_gets_every_reasoning_content_back(workspace, start, name):
    deepseek = start(DeepSeek)
    deepseek.script(Say(calls=[SEARCH]), Say("Yes.", reasoning="Found it."))
    model = deepseek.settings() | {"name": name, "context_window": 16_384}
    async with Agent(workspace, {"model": model}) as agent:
        await agent.send("Where are the bees?")
        await chat(agent, deepseek, "two", "three")
    replies = [one for one in deepseek.sent()[-1].body["messages"] if one["role"] == "assistant"]
    assert [reply["reasoning_content"] for reply in replies] == ["", "Found it.", "two"]
    assert len(deepseek.violations) == (name == "openai/my-alias")


async def test_a_server_that_refuses_its_own_reasoning_content_gets_none(agent, server):
    server.script(
        Say("Yes.", reasoning="Surely."),
        refuse(400, "messages.2.reasoning_content: Extra inputs are not permitted"),
    )
    for text in ("One", "Two", "Three"):
        await agent.send(text)
    has_it = ["reasoning_content" in json.dumps(request) for request in server.sent()]
    assert has_it == [False, True, False, False]


@pytest.mark.parametrize("family", [Anthropic, OpenAIResponses, Gemini, DeepSeek, OpenRouter])
async def test_erasing_reaches_text_in_stored_reasoning(workspace, start, family):
    stand_in = start(family)
    async with Agent(workspace, {"model": stand_in.settings()}) as agent:
        await chat(agent, stand_in, "one", "It is zanzibar.", "three")
        assert files_holding(workspace.path, "zanzibar")
        workspace.forget("zanzibar")
        await chat(agent, stand_in, "four")
    assert not files_holding(workspace.path, "zanzibar")
    assert not files_holding(workspace.path, "nzibar")  # The stream split the word.
    assert stand_in.violations == []
