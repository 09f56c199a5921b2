"""Messages that are sent while a task runs, and /retry after tool calls."""

import asyncio
from pathlib import Path

import pytest

from hermesish import HermesishError
from hermesish.context.request import replay
from hermesish.controller import InputReturned, QueueChanged
from hermesish.store.work.records import read_work
from tests.support import chatter, until
from tests.support.server import Say, refuse, text_of

WAIT = ("shell", {"command": "touch started; until [ -e go ]; do sleep 0.01; done; echo waited"})


def touch(name):
    return ("shell", {"command": f"echo ran >> {name}"})


@pytest.fixture
def agent(open_agent):
    return open_agent(tools={"approval": "auto"})


@pytest.fixture
def type_during_a_call(controller):
    async def type_during_a_call(*lines, then=Path("go").touch):
        task = asyncio.create_task(controller.submit("Tidy the shed"))
        await until(Path("started").exists)
        for line in lines:
            await controller.submit(line)
        then()
        await task

    return type_during_a_call


def said(agent):
    messages = agent.conversation.messages
    return [(message.text, message.steering) for message in messages if message.role == "user"]


async def test_a_message_arrives_after_the_current_call_and_stops_the_later_ones(
    agent, server, events, type_during_a_call
):
    server.script(Say(calls=[WAIT, touch("unwanted")]), "Left the ladder.")
    await type_during_a_call("Keep the ladder", "//etc stays too")
    first, second = server.sent()
    waited, skipped = (text_of(sent) for sent in second["messages"] if sent["role"] == "tool")
    assert waited == "waited" and "not run" in skipped and not Path("unwanted").exists()
    assert second["messages"][: len(first["messages"])] == first["messages"]
    assert text_of(second["messages"][-1]).endswith("says otherwise.]\n/etc stays too")
    assert said(agent)[1:] == [("Keep the ladder", True), ("/etc stays too", True)]
    assert QueueChanged(True, ("//etc stays too",)) in events
    replayed = replay(agent.session.log.events, agent.session.blobs.get)
    assert [request.messages for request in replayed] == [first["messages"], second["messages"]]


async def test_a_steered_task_is_one_turn(agent, server, type_during_a_call):
    server.script(Say(calls=[WAIT, touch("unwanted")]), Say(calls=[touch("wanted")]), "Done.")
    await type_during_a_call("Keep the ladder")
    [record], _ = read_work(agent.session.log.events)
    assert "Goal: Tidy the shed\nRedirected: Keep the ladder" in str(record)
    assert "wanted" in str(record) and "unwanted" not in str(record)
    assert agent.undo().text == "Tidy the shed"
    assert agent.conversation.messages == []


async def test_a_command_waits_and_nothing_overtakes_it(agent, server, type_during_a_call):
    server.script(Say(calls=[WAIT, touch("wanted")]), "Done.")
    await type_during_a_call("/new", "Hello again")
    assert Path("wanted").exists()
    assert said(agent) == [("Hello again", False)]


async def test_a_stopped_task_returns_the_message(controller, server, events, type_during_a_call):
    server.script(Say(calls=[WAIT]))
    await type_during_a_call("Keep the ladder", then=controller.cancel)
    assert InputReturned("Keep the ladder") in events


async def test_a_bad_attachment_does_not_end_the_task(server, events, type_during_a_call):
    Path("blob.bin").write_bytes(b"\0\1\2" * 50)
    server.script(Say(calls=[WAIT]), "Done.")
    await type_during_a_call("See @blob.bin")
    assert "See @blob.bin" in server.last
    assert any("without attachments" in getattr(event, "text", "") for event in events)


async def test_steering_stays_word_for_word_when_the_turn_is_compressed(
    agent, server, type_during_a_call
):
    for number in range(9):
        Path(f"{number}.txt").write_text(chatter(number, 750))
    reads = (Say(calls=[("read_file", {"path": f"{number}.txt"})]) for number in range(9))
    server.script(Say(calls=[WAIT]), *reads, "Done.")
    await type_during_a_call("The ladder is Kenta's")
    assert agent.conversation.compression.opener and "\nwaited" not in server.last
    typed = [text_of(sent) for sent in server.sent()[-1]["messages"] if sent["role"] == "user"]
    assert [text.rpartition("\n")[2] for text in typed[-2:]] == [
        "Tidy the shed",
        "The ladder is Kenta's",
    ]


async def test_steer_from_python(agent, server):
    server.script(Say(calls=[WAIT]), "Left the ladder.", "A turn of its own.")
    task = asyncio.create_task(agent.send("Tidy the shed"))
    await until(Path("started").exists)
    steered = asyncio.create_task(agent.steer("Keep the ladder"))
    await until(lambda: agent.steering.lines)
    Path("go").touch()
    assert await task == await steered == "Left the ladder."
    assert await agent.steer("Thanks") == "A turn of its own."
    assert [steering for _, steering in said(agent)] == [False, True, False]


async def test_retry_keeps_finished_calls_and_replaces_only_the_last_reply(agent, server):
    server.script(Say(calls=[touch("once")]), refuse(400, "no"), "First.", "Second.")
    with pytest.raises(HermesishError):
        await agent.send("Tidy the shed")
    assert (await agent.retry(), await agent.retry()) == ("First.", "Second.")
    assert Path("once").read_text() == "ran\n"
    assert server.sent()[1]["messages"] == server.sent()[2]["messages"]
    assert server.sent()[2]["messages"] == server.sent()[3]["messages"]


async def test_after_retry_kept_output_is_still_not_trusted(agent, server):
    note = {"action": "add", "target": "memory", "text": "The shed is blue"}
    server.script(Say(calls=[touch("once")]), "Done.", Say(calls=[("memory", note)]), "Done.")
    await agent.send("Tidy the shed")
    await agent.retry()
    assert "approval" in agent.conversation.last("tool").text
