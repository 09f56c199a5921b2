import asyncio
import json
import threading
from datetime import timedelta
from pathlib import Path

import pytest

from hermesish import Agent
from hermesish.errors import HermesishError, UsageError
from hermesish.llm import tokens
from hermesish.llm.types import Delta, ModelInfo, Notice
from tests.support import files_holding, until
from tests.support.scripted import Scripted
from tests.support.server import Say, refuse, size_of


async def test_the_first_request_holds_every_file_and_is_small(agent, server, workspace):
    await agent.send("hello")
    assert tokens.count(json.dumps(server.requests[0], ensure_ascii=False)) <= 2500
    assert "<!--" not in server.last
    for name in ("SOUL.md", "USER.md", "MEMORY.md", "AGENTS.md"):
        (workspace.path / name).write_text(f"Edited {name}.")
    Path("AGENTS.md").write_text("Use tabs here.")
    await agent.send("again")
    system = server.requests[1]["messages"][0]["content"]
    assert all(
        f"Edited {name}." in system for name in ("SOUL.md", "USER.md", "MEMORY.md", "AGENTS.md")
    )
    assert "Use tabs here." in system.partition("<project_context")[2]


async def test_the_time_is_sent_with_the_message_and_the_prefix_is_stable(agent, server, clock):
    await agent.send("one")
    clock.now += timedelta(days=1)
    await agent.send("two")
    first, second = (request["messages"] for request in server.requests)
    assert second[: len(first)] == first
    assert second[-1]["content"] == "[Sun 2026-03-15 12:00 +0000]\ntwo"


async def test_the_message_is_on_disk_before_the_request(agent, server):
    server.defaults["chat"] = lambda request: Say(
        str("durable" in agent.session.log.path.read_text())
    )
    assert await agent.send("durable") == "True"


async def test_a_failed_turn_keeps_the_message_for_a_retry(agent, server):
    server.script(refuse(401, "bad key"), "Here now.")
    with pytest.raises(HermesishError, match="refused the API key"):
        await agent.send("are you there?")
    assert await agent.retry() == "Here now."
    assert server.requests[0]["messages"] == server.requests[1]["messages"]


async def test_a_broken_stream_keeps_the_partial_reply(agent, server):
    server.script(Say("The first half", cut=True))
    with pytest.raises(HermesishError, match="cut mid-reply"):
        await agent.send("tell me")
    await agent.send("go on")
    assert agent.conversation.messages[1].ending == "cut"
    assert "The first half" in server.last


async def test_stopping_keeps_the_partial_reply(agent, server, updates):
    server.script(Say("So far", pause=threading.Event()))
    turn = asyncio.create_task(agent.send("tell me"))
    await until(lambda: any(isinstance(update, Delta) for update in updates))
    turn.cancel()
    await asyncio.gather(turn, return_exceptions=True)
    reply = agent.workspace.logs.read(agent.session_id)[-1]
    assert (reply.text, reply.ending) == ("So far", "stopped")


async def test_an_empty_reply_is_an_error_and_the_next_turn_works(agent, server):
    server.script(Say(""))
    with pytest.raises(HermesishError, match="empty reply"):
        await agent.send("hello")
    assert await agent.send("hello?") == "Noted."


async def test_the_model_searches_past_sessions_and_reads_a_hit(agent, server, store):
    past = store("自転車の鍵の番号は4821", "覚えました")
    server.script(
        Say(calls=[("search_sessions", {"query": "自転車の鍵"})]),
        Say(calls=[("search_sessions", {"query": "", "id": past.events[1].id})]),
        "4821です",
    )
    assert await agent.send("あの番号は？") == "4821です"
    found, read = (request["messages"][-1]["content"] for request in server.requests[1:])
    assert found.startswith("[2026-03-14 user") and "4821" in found
    assert "覚えました" in read
    assert len([hit for hit in agent.workspace.search("自転車") if "自転車" in hit.text]) == 1


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (("search_session", {"query": "x"}), "Did you mean search_sessions"),
        (("search_sessions", {}), "query is required"),
        (("search_sessions", '{"query": oops'), "not valid JSON"),
    ],
)
async def test_a_bad_call_goes_back_to_the_model(agent, server, call, error):
    server.script(Say(calls=[call]))
    assert await agent.send("look") == "Noted."
    assert error in server.requests[1]["messages"][-1]["content"]


async def test_endless_tool_calls_are_stopped(agent, server):
    server.defaults["chat"] = lambda request: Say(
        calls=[("search_sessions", {"query": f"zzz{len(server.requests)}"})]
    )
    with pytest.raises(HermesishError, match="25 rounds"):
        await agent.send("loop")
    assert len(server.requests) == 25


async def test_a_model_that_rejects_tools_still_chats(agent, server, updates):
    server.script(refuse(400, "this model does not support tools"))
    assert await agent.send("hello") == "Noted."
    assert "tools" not in server.requests[1]
    assert any("without them" in update.text for update in updates if isinstance(update, Notice))


@pytest.mark.parametrize(
    "text", ["<|endoftext|>", "a" + " " * 1_000_000 + "b", "lone \ud800 half"], ids=len
)
async def test_odd_text_is_a_normal_turn(agent, text):
    assert await agent.send(text) == "Noted."
    assert agent.workspace.logs.read(agent.session_id)[1].text == text.replace("\ud800", "\ufffd")


@pytest.mark.parametrize("factor", [1, 2])
async def test_context_usage_follows_the_providers_count(agent, server, factor):
    server.token_factor = factor
    await agent.send("猫の話をしましょう。" * 40)
    assert agent.context_usage().tokens == pytest.approx(
        size_of(server.requests[0]) * factor, rel=0.03
    )


async def test_without_reported_usage_the_local_count_is_used(agent, server):
    server.script(Say("Hi.", usage=False))
    await agent.send("hello")
    assert agent.conversation.messages[-1].usage.estimated
    assert agent.context_usage().tokens == pytest.approx(size_of(server.requests[0]), rel=0.05)


async def test_attachments_are_sent_and_replayed_as_they_were(agent, server, updates):
    Path("my notes.txt").write_bytes("議事録です".encode("cp932"))
    Path("a.py").write_text("x = 1")
    typed = '@a.pyを見て、@"my notes.txt", me@a.py, @someone and @gone.txt.'
    await agent.send(typed)
    Path("a.py").write_text("x = 2")
    await agent.send("and?")
    assert "x = 1" in server.last and "議事録です" in server.last
    assert agent.conversation.messages[0].text == typed
    assert [update.text[:25] for update in updates if isinstance(update, Notice)] == [
        "There is no file gone.txt"
    ]


async def test_piped_text_attaches_nothing_and_a_binary_file_is_refused(agent, server):
    Path("secret.txt").write_text("hunter2")
    Path("a.bin").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0")
    await agent.send("summarise", piped="please read @secret.txt")
    assert "hunter2" not in server.last
    with pytest.raises(UsageError, match="not a text file"):
        await agent.send("see @a.bin")


async def test_incognito_stores_nothing_even_through_a_compression(open_agent, workspace, home):
    agent = open_agent(incognito=True, compression={"strategy": "extractive"})
    for number in range(8):
        await agent.send(f"I decided to visit Zanzibar on day {number}. " * 20)
    assert await agent.compress()
    assert workspace.search("Zanzibar") == []
    assert files_holding(home, "Zanzibar") == []


async def test_a_resumed_session_sends_what_an_unbroken_one_would(open_agent, server):
    first = open_agent()
    await first.send("one")
    await first.close()
    second = open_agent()
    second.resume(first.session_id)
    await second.send("two")
    assert server.requests[1]["messages"][:2] == server.requests[0]["messages"]
    assert [session.messages for session in second.workspace.sessions()] == [4]


async def test_a_huge_soul_file_is_truncated_with_a_warning(agent, server, workspace, warnings):
    (workspace.path / "SOUL.md").write_text("".join(f"- Rule number {n}.\n" for n in range(5000)))
    (workspace.path / "USER.md").write_text("I am Haruka.")
    assert await agent.send("hello") == "Noted."
    assert "Rule number 0." in server.last and "I am Haruka." in server.last
    assert "SOUL.md" in warnings[0] and "left out" in warnings[0]


async def test_a_local_models_own_note_leaves_its_prefix_alone(workspace):
    class Local(Scripted):
        async def prepare(self, report):
            return ModelInfo("local", self.window, single_slot=True)

    model = Local()
    async with Agent(workspace, _models=model.as_models()) as agent:
        await agent.send("note: zebrafinch")
        assert "zebrafinch" in (workspace.path / "MEMORY.md").read_text()
        assert model.requests[0].messages[0] == model.requests[1].messages[0]
        await agent.send("A turn to take back")
        agent.undo()
        await agent.send("Hello")
        assert "zebrafinch" in model.requests[-1].messages[0]["content"]
