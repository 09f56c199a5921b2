"""Which models are sent pictures, and that each provider gets them in its own form."""

from base64 import b64encode

import pytest

from hermesish import Agent
from hermesish.config import ModelSettings
from hermesish.llm.connect import connect
from tests.support.documents import write_picture
from tests.support.providers.anthropic import Anthropic
from tests.support.providers.gemini import Gemini
from tests.support.providers.ollama import Ollama
from tests.support.providers.openai_responses import OpenAIResponses
from tests.support.server import Say

pytestmark = pytest.mark.xdist_group("litellm")


@pytest.mark.parametrize(
    ("family", "key"),
    [
        (Anthropic, '"media_type"'),
        (OpenAIResponses, '"input_image"'),
        (Gemini, '"inline_data"'),
        (Ollama, '"images": ["'),
    ],
)
async def test_pictures_reach_each_provider(start, workspace, family, key):
    stand_in = start(family)
    stand_in.capabilities = ["completion", "tools", "vision"]
    write_picture("one.png")
    write_picture("two.png", colour="blue")
    stand_in.script(Say(reasoning="Look.", calls=[("read_file", {"path": "two.png"})]), "Two.")
    async with Agent(workspace, {"model": stand_in.settings()}) as agent:
        assert await agent.send("Compare @one.png with two.png") == "Two."
        await agent.send("Thanks")
    sent = stand_in.sent()[-1].text
    files = list((workspace.path / ".history" / "pictures").iterdir())
    assert [b64encode(file.read_bytes()).decode() in sent for file in files] == [True, True]
    assert sent.count(key) == 2 and stand_in.violations == []


LLAMA_CPP = {"/v1/models": {"data": [{"owned_by": "llamacpp", "meta": {"n_ctx": 4096}}]}}


@pytest.mark.parametrize(
    ("pages", "vision"),
    [
        ({}, False),
        (LLAMA_CPP | {"/props": {"modalities": {"vision": True}}}, True),
        (LLAMA_CPP | {"/props": {"modalities": {"vision": False}}}, False),
        ({"/api/v0/models": {"data": [{"type": "vlm", "loaded_context_length": 4096}]}}, True),
    ],
)
async def test_a_server_says_whether_its_model_can_see(server, pages, vision):
    server.pages = pages
    model = connect(ModelSettings(name="openai/chat", api_base=server.url))
    assert (await model.prepare(lambda _: None)).vision is vision
    await model.close()
