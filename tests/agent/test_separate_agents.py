"""Agents on one workspace share connections, and nothing else."""

import asyncio

from hermesish import Agent, Workspace
from hermesish.agent import runtime
from tests.support.server import Say

WRITE_FILE = Say(calls=[("write_file", {"path": "new.txt", "content": "text"})])


async def test_a_second_agent_does_not_inherit_automatic_approval(workspace, server, tmp_path):
    async with Agent(workspace, {"tools": {"approval": "auto"}}), Agent(workspace) as second:
        server.script(WRITE_FILE)
        await second.send("write it")
    assert not (tmp_path / "project" / "new.txt").exists()
    assert workspace.settings.tools.approval == "ask"


async def test_a_second_agent_does_not_change_the_settings_of_the_first(workspace, server):
    async with Agent(workspace) as first, Agent(workspace, {"memory": {"propose": True}}):
        note = {"action": "add", "target": "user", "text": "Lives in Leeds"}
        server.script(Say(calls=[("memory", note)]))
        await first.send("I live in Leeds")
    assert "Lives in Leeds" in (workspace.path / "USER.md").read_text()


async def test_agent_settings_are_laid_over_those_given_to_the_workspace(server):
    with Workspace.open(settings={"recall": {"hits": 7, "gate": False}}) as workspace:
        async with Agent(workspace, {"recall": {"gate": True}}) as agent:
            assert (agent.settings.recall.hits, agent.settings.recall.gate) == (7, True)
        assert workspace.settings.recall.gate is False


async def test_a_shared_model_is_closed_with_its_last_agent(workspace, server, monkeypatch):
    connected, closed = [], []

    def connect(settings, confirm, connect=runtime.connect):
        model = connect(settings, confirm)
        connected.append(settings.name)

        async def close(close=model.close):
            closed.append(settings.name)
            await close()

        model.close = close
        return model

    monkeypatch.setattr(runtime, "connect", connect)
    async with Agent(workspace) as second:
        async with Agent(workspace) as first:
            await first.send("one")
        assert closed == []
        assert await second.send("two")
        assert [message.text for message in second.conversation.messages[::2]] == ["two"]
    assert sorted(connected) == closed == ["openai/chat", "openai/cheap"]


async def test_closing_an_agent_leaves_the_embedding_model_running(workspace, server, embeddings):
    workspace.record("monday", "user", "The boiler is banging")
    async with Agent(workspace) as second:
        async with Agent(workspace) as first:
            await first.index_refresher.catch_up()
            embedder = first.workspace.embeddings.get().embedder
        assert second.workspace.embeddings.get().embedder is embedder
        assert embedder.ready
    assert workspace.search("noisy heating", meaning=True)[0].text == "The boiler is banging"


def test_an_agent_left_open_in_one_event_loop_does_not_break_the_next(workspace, server):
    agents = []

    async def chat():
        agents.append(Agent(workspace))
        return await agents[-1].send("hello")

    assert asyncio.run(chat())
    assert asyncio.run(chat())
