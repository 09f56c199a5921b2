"""One session, with everything that changes a request, against each provider's stand-in."""

import pytest

from hermesish import Agent
from hermesish.config import ModelSettings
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
WRITE = ("memory", {"action": "add", "target": "user", "text": "Has three hives."})
BEES = {"quote": "I keep bees on the roof", "text": "The user keeps bees on the roof."}


def by_name(stand_in, which=0):
    return stand_in.settings(which)


def by_address(stand_in, which=0):
    """The same server, given as openai/NAME with an api_base."""
    address = stand_in.url if stand_in.url.endswith("/v1") else f"{stand_in.url}/v1"
    given = {"name": f"openai/{stand_in.models[which]}", "api_base": address}
    return stand_in.settings(which) | given


# The provider, how it is given, and another that the session visits.
CASES = [
    (Anthropic, by_name, Gemini),
    (OpenAIResponses, by_name, Gemini),
    (Gemini, by_name, Anthropic),
    (DeepSeek, by_name, OpenAIResponses),
    (DeepSeek, by_address, Groq),
    (OpenRouter, by_name, DeepSeek),
    (OpenRouter, by_address, Ollama),
    (Groq, by_name, OpenRouter),
    (Groq, by_address, DeepSeek),
    (Ollama, by_name, Anthropic),
    (Ollama, by_address, OpenRouter),
]


async def turn(agent, stand_in, text, *calls):
    """The model thinks, makes the calls, thinks again and answers."""
    number = len(stand_in.accepted)
    if calls:
        stand_in.script(Say("One moment.", list(calls), f"Thought {number} before the tools."))
    stand_in.script(Say(f"Answer {number}.", reasoning=f"Thought {number} before the answer."))
    assert await agent.send(text) == f"Answer {number}."
    assert agent.conversation.messages[-1].reasoning == f"Thought {number} before the answer."
    assert not agent.conversation.messages[-1].usage.estimated
    return stand_in.sent()[-1].text


@pytest.mark.parametrize(("family", "given", "other_family"), CASES)
async def test_no_request_of_a_whole_session_is_refused(
    workspace, start, family, given, other_family
):
    provider, other = start(family), start(other_family)
    provider.memories = [BEES | {"kind": "facts"}]
    settings = {"model": given(provider), "summary_model": given(provider, 1)}
    async with Agent(workspace, settings) as agent:
        await turn(agent, provider, f"I keep bees on the roof. {chatter(1, 300)}", SEARCH, SEARCH)
        await turn(agent, provider, f"When do they swarm? {chatter(2, 300)}", SEARCH)
        await turn(agent, provider, f"And in winter? {chatter(3, 300)}", SEARCH)

        (workspace.path / "USER.md").write_text("- Lives in Bergen.\n")
        assert "Lives in Bergen" in await turn(agent, provider, "Where do I live?")

        await turn(agent, provider, "I have three hives.", WRITE)
        assert "Has three hives." in (workspace.path / "USER.md").read_text()

        assert await agent.compress()
        assert "SCRIPTED-SUMMARY" in await turn(agent, provider, "Go on.", SEARCH)

        await turn(agent, provider, "A slip of the pen.")
        agent.undo()
        assert "slip of the pen" not in await turn(agent, provider, "As I was saying.", SEARCH)

        summary_model = agent.settings.summary_model
        for stand_in, model in (
            (provider, given(provider, 1)),
            (other, other.settings()),
            (provider, given(provider)),
        ):
            await agent.use_models(ModelSettings(**model), summary_model)
            await turn(agent, stand_in, "Who is this?", SEARCH)

    async with Agent(workspace, settings) as resumed:
        resumed.resume(agent.session_id)
        assert "Who is this?" in await turn(resumed, provider, "I am back.", SEARCH)
        await resumed.consolidate()

    assert BEES["text"] in [memory.text for memory in workspace.memories()]
    assert (provider.violations, other.violations) == ([], [])
