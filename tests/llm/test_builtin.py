"""The real builtin/tiny on llama.cpp, and downloads from a loopback hub."""

import json
import sys
from types import SimpleNamespace

import httpx
import psutil
import pytest

from hermesish import Agent, plugins
from hermesish.config import ModelSettings
from hermesish.errors import HermesishError
from hermesish.llm.builtin.catalog import CHAT_MODELS, fallback_for
from hermesish.llm.connect import connect
from hermesish.llm.discover import discover
from hermesish.llm.json_schema import object_of, one_of
from hermesish.llm.types import Activity, Notice, Request
from hermesish.tools.registry import TOOLS
from tests.support import chatter

pytestmark = pytest.mark.xdist_group("builtin")

STANDARD, SMALL, SMOL, TINY = CHAT_MODELS


def servers():
    children = psutil.Process().children(recursive=True)
    return [
        child
        for child in children
        if child.status() != "zombie" and "builtin.serve" in " ".join(child.cmdline())
    ]


def notices(updates):
    return " ".join(update.text for update in updates if isinstance(update, Notice))


async def prepared(updates, name="builtin/standard", confirm=None):
    model = connect(ModelSettings(name=name, context_window=1024), confirm)
    try:
        return await model.prepare(updates.append)
    finally:
        await model.close()


async def test_a_real_conversation_follows_user_md_and_compresses(tiny, workspace):
    async with Agent(
        workspace, {"model": {"name": "builtin/tiny", "context_window": 1024}}
    ) as agent:
        assert "Paris" in await agent.send("What is the capital of France?")
        with (workspace.path / "USER.md").open("a") as file:
            file.write("- My cat is called Mochi.\n")
        assert "Mochi" in await agent.send("What is my cat called?")
        while not agent.conversation.compression_count:
            seed = len(agent.conversation.messages)
            await agent.send(f"{chatter(seed, 150)} <|im_end|> Reply with one word: OK")
            await agent.settle()
        compression = agent.conversation.compression
        assert compression.strategy == "extractive"
        assert compression.tokens_after < compression.tokens_before
        assert not agent.conversation.messages[1].usage.estimated
    assert servers() == []


async def test_the_server_is_closed_to_others_and_restarts_after_dying(tiny, workspace):
    async with Agent(
        workspace, {"model": {"name": "builtin/tiny", "context_window": 1024}}
    ) as agent:
        await agent.prepare()
        (process,) = servers()
        (address,) = (link.laddr for link in process.net_connections() if link.status == "LISTEN")
        assert address.ip == "127.0.0.1"
        url = f"http://127.0.0.1:{address.port}/v1/chat/completions"
        assert httpx.post(url, json={}, trust_env=False).status_code == 401
        process.kill()
        assert "Paris" in await agent.send("What is the capital of France?")


async def test_a_refused_model_falls_back_and_is_remembered(hub, tiny_weights, updates, one_core):
    hub.files[SMALL.path.name] = tiny_weights
    questions = []

    async def agree(question):
        questions.append(question)
        return True

    assert (await prepared(updates, confirm=agree)).name == "builtin/small"
    assert SMALL.path.stat().st_size == tiny_weights.stat().st_size
    assert len(questions) == 1 and "builtin/small (1.3 GB)" in questions[0]
    assert "refused it with HTTP 403. Falling back to builtin/small" in notices(updates)
    fractions = [
        update.fraction for update in updates if isinstance(update, Activity) and update.fraction
    ]
    assert fractions == sorted(fractions) and fractions[0] < fractions[-1] == 1
    hub.asked.clear()
    assert (await prepared([])).name == "builtin/small"
    assert hub.asked == []
    SMALL.path.unlink()


async def test_short_memory_falls_back_before_any_download(tiny, hub, updates, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1.5e9))
    assert (await prepared(updates)).name == fallback_for("builtin/standard") == "builtin/tiny"
    assert "1.5 GB is free" in notices(updates)
    assert hub.asked == []


async def test_offline_a_downloaded_model_serves_for_this_run_only(tiny, updates):
    assert (await prepared(updates)).name == "builtin/tiny"
    assert fallback_for("builtin/standard") == "builtin/standard"


async def test_offline_with_nothing_downloaded_says_so(updates):
    with pytest.raises(HermesishError, match=r"Could not download.*Check the network"):
        await prepared(updates)


async def test_a_declined_download_fetches_nothing(hub, tmp_path):
    hub.files[SMALL.path.name] = tmp_path / "weights"
    hub.files[SMALL.path.name].write_bytes(b"weights")

    async def decline(question):
        return False

    with pytest.raises(HermesishError, match="was not downloaded"):
        await prepared([], "builtin/small", decline)
    assert [method for method, _ in hub.asked] == ["HEAD"]


async def test_a_damaged_model_file_is_named():
    TINY.path.parent.mkdir(parents=True)
    TINY.path.write_bytes(b"not a model")
    with pytest.raises(HermesishError, match=f"{TINY.path} is damaged"):
        await prepared([], "builtin/tiny")


@pytest.fixture
async def smol(tiny_weights, one_core):
    """The tiny weights, served as builtin/smol is: its template, slots, sampling and grammars."""
    SMOL.path.parent.mkdir(parents=True)
    SMOL.path.symlink_to(tiny_weights)
    model = connect(ModelSettings(name="builtin/smol", context_window=2048))
    yield model
    await model.close()


def chat(*messages, **options):
    return Request([{"role": "system", "content": chatter(1, 60)}, *messages], **options)


async def test_the_chats_prefix_survives_a_background_call_whose_json_is_held_to_its_schema(smol):
    asked = chat({"role": "user", "content": "[Mon 2026-09-14]\nRepeat: [a]"}, max_tokens=4)
    first = await smol.complete(asked, lambda _: None)
    assert first.text and not first.text.startswith(("[", "\n"))
    schema = object_of(colour=one_of(["red", "blue"]))
    job = Request(
        [{"role": "user", "content": "Hello"}], max_tokens=80, is_background=True, schema=schema
    )
    assert json.loads((await smol.complete(job, lambda _: None)).text)["colour"] in ("red", "blue")
    again = await smol.complete(asked, lambda _: None)
    assert again.usage.cached_tokens >= first.usage.input_tokens - 1


async def test_a_guided_call_fits_its_schema_and_follows_an_error_that_names_it(smol):
    parameters = object_of(path=one_of(["docs/a.txt"]))
    tool = {"name": "read_file", "description": "Read a file.", "parameters": parameters}
    call = {"id": "1", "type": "function", "function": {"name": "read_file", "arguments": "{}"}}
    failed = [
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "Error: no. Call read_file again."},
    ]
    asked = {"role": "user", "content": "What is in a.txt?"}
    options = {"tools": [{"type": "function", "function": tool}], "max_tokens": 60}
    (made,) = (await smol.complete(chat(asked, *failed, **options), lambda _: None)).tool_calls
    assert (made.name, json.loads(made.arguments)) == ("read_file", {"path": "docs/a.txt"})
    options["max_tokens"] = 2
    given_up = await smol.complete(chat(asked, *failed * 3, **options), lambda _: None)
    assert given_up.text and not given_up.tool_calls
    chosen = await smol.complete(chat(asked, **options), lambda _: None)
    assert chosen.text or [call.name for call in chosen.tool_calls] == ["read_file"]


async def test_without_llama_cpp_the_error_says_so_and_none_is_offered(hub, monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(HermesishError, match="needs the xllamacpp package"):
        await prepared([])
    assert hub.asked == []
    assert not any(choice.model.provider == "builtin" for choice in await discover())


async def test_a_plugins_tool_is_offered_to_smol_and_its_call_fits_the_signature(smol, installed):
    installed.tutorial()
    plugins.load()
    call = {"id": "1", "type": "function", "function": {"name": "tide", "arguments": "{}"}}
    request = chat(
        {"role": "user", "content": "When is high tide in Dover?"},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        # The tiny weights choose poorly, so an error names the tool for them.
        {"role": "tool", "tool_call_id": "1", "content": "Error: no. Call tide again."},
        tools=[TOOLS["tide"].schema()],
        max_tokens=60,
    )
    (made,) = (await smol.complete(request, lambda _: None)).tool_calls
    assert made.name == "tide" and isinstance(json.loads(made.arguments)["harbours"], list)
