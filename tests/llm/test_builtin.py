"""The real builtin/tiny on llama.cpp, and downloads from a loopback hub."""

from types import SimpleNamespace

import httpx
import psutil
import pytest

from hermesish import Agent
from hermesish.config import ModelSettings
from hermesish.errors import HermesishError
from hermesish.llm.builtin.catalog import CHAT_MODELS, stand_in
from hermesish.llm.connect import connect
from hermesish.llm.types import Activity, Notice
from tests.support import chatter

pytestmark = pytest.mark.xdist_group("builtin")

STANDARD, SMALL, TINY = CHAT_MODELS


def servers():
    children = psutil.Process().children(recursive=True)
    return [
        it
        for it in children
        if it.status() != "zombie" and "builtin.serve" in " ".join(it.cmdline())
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
        while not agent.conversation.compressions:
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
        (address,) = (it.laddr for it in process.net_connections() if it.status == "LISTEN")
        assert address.ip == "127.0.0.1"
        url = f"http://127.0.0.1:{address.port}/v1/chat/completions"
        assert httpx.post(url, json={}, trust_env=False).status_code == 401
        process.kill()
        assert "Paris" in await agent.send("What is the capital of France?")


async def test_a_refused_model_steps_down_and_is_remembered(hub, tiny_weights, updates, one_core):
    hub.files[SMALL.gguf] = tiny_weights
    questions = []

    async def agree(question):
        questions.append(question)
        return True

    assert (await prepared(updates, confirm=agree)).name == "builtin/small"
    assert SMALL.path.stat().st_size == tiny_weights.stat().st_size
    assert len(questions) == 1 and "builtin/small (1.3 GB)" in questions[0]
    assert "refused it with HTTP 403. Stepping down to builtin/small" in notices(updates)
    fractions = [it.fraction for it in updates if isinstance(it, Activity) and it.fraction]
    assert fractions == sorted(fractions) and fractions[0] < fractions[-1] == 1
    hub.asked.clear()
    assert (await prepared([])).name == "builtin/small"
    assert hub.asked == []
    SMALL.path.unlink()


async def test_short_memory_steps_down_before_any_download(tiny, hub, updates, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1.5e9))
    assert (await prepared(updates)).name == stand_in("builtin/standard") == "builtin/tiny"
    assert "1.5 GB is free" in notices(updates)
    assert hub.asked == []


async def test_offline_a_downloaded_model_serves_for_this_run_only(tiny, updates):
    assert (await prepared(updates)).name == "builtin/tiny"
    assert stand_in("builtin/standard") == "builtin/standard"


async def test_offline_with_nothing_downloaded_says_so(updates):
    with pytest.raises(HermesishError, match=r"Could not download.*Check the network"):
        await prepared(updates)


async def test_a_declined_download_fetches_nothing(hub, tmp_path):
    hub.files["model.safetensors"] = tmp_path / "weights"
    hub.files["model.safetensors"].write_bytes(b"weights")

    async def decline(question):
        return False

    with pytest.raises(HermesishError, match="was not downloaded"):
        await prepared([], "builtin/tiny", decline)
    assert [method for method, _ in hub.asked] == ["HEAD"]


async def test_a_damaged_model_file_is_named():
    TINY.path.parent.mkdir(parents=True)
    TINY.path.write_bytes(b"not a model")
    with pytest.raises(HermesishError, match=f"{TINY.path} is damaged"):
        await prepared([], "builtin/tiny")
