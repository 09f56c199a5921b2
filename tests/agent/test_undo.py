"""What was made from a turn goes when the turn is undone. The models here are scripted."""

import asyncio
import json
import threading

from hermesish.agent import pins
from hermesish.llm.types import Notice
from tests.support import chatter, files_holding, run, until
from tests.support.server import Say

FACT = "My accordion lessons are in Ghent"


def extraction(text, gate=None, **more):
    memory = {"kind": "facts", "text": text, "quote": text} | more
    return Say(json.dumps({"memories": [memory]}), gate=gate)


def texts(workspace):
    return [memory.text for memory in workspace.memories()]


async def test_a_pin_goes_and_the_one_that_it_displaced_returns(agent, workspace, server):
    earlier = [f"Feed the {animal}" for animal in ("walrus", "narwhal", "otter")]
    for text in earlier:
        pins.pin(agent.session, text)
    await agent.send("Remember this: the tram stops at Korenmarkt")
    agent.undo()
    await agent.send("Where does the tram stop?")
    assert (list(workspace.pins().values()), len(texts(workspace))) == (earlier, 3)
    assert "Korenmarkt" not in server.last
    assert workspace.search("Korenmarkt", kind="memory") == []


async def test_an_incognito_pin_goes(open_agent, server):
    agent = open_agent(incognito=True)
    await agent.send("Remember this: the tram stops at Korenmarkt")
    agent.undo()
    await agent.send("Hello")
    assert "Korenmarkt" not in server.last


async def test_a_memory_and_a_note_go_and_what_was_superseded_returns(
    agent, workspace, server, updates
):
    old = workspace.remember("My accordion lessons are in Lille")
    server.script(extraction(FACT, supersedes=old.id), model="extract")
    note = {"action": "add", "target": "user", "text": "Has accordion lessons in Ghent"}
    server.script(json.dumps({"changes": [note]}), model="review")
    await agent.send(FACT)
    await agent.consolidate()
    profile = workspace.path / "USER.md"
    assert (texts(workspace), "Ghent" in profile.read_text()) == ([FACT], True)
    agent.undo()
    assert (texts(workspace), "Ghent" in profile.read_text()) == ([old.text], False)
    assert [hit.text for hit in workspace.recall("Where are my accordion lessons?")] == [old.text]
    assert any(isinstance(update, Notice) and FACT in update.text for update in updates)


async def test_a_note_that_the_assistant_wrote_in_the_turn_goes(agent, workspace, server):
    for text in ("Plays chess", "Learns the accordion"):
        call = ("memory", {"action": "add", "target": "user", "text": text})
        server.script(Say(calls=[call]), "Noted.")
        await agent.send(text)
    agent.undo()
    assert (workspace.path / "USER.md").read_text().endswith("- Plays chess\n")


async def test_an_extraction_that_ends_after_the_undo_stores_nothing(agent, workspace, server):
    gate = threading.Event()
    server.script(extraction(FACT, gate), model="extract")
    await agent.send(FACT)
    running = asyncio.create_task(agent.consolidate())
    await until(lambda: server.sent("extract"))
    agent.undo()
    gate.set()
    await running
    assert texts(workspace) == []


async def test_a_memory_that_was_also_stated_elsewhere_stays(agent, workspace):
    await agent.send(f"Remember this: {FACT}")
    workspace.remember(FACT)
    agent.undo()
    assert [(item.text, item.pinned, item.times) for item in workspace.memories()] == [
        (FACT, False, 1)
    ]


async def test_forget_reaches_a_memory_that_was_taken_back(agent, workspace, server):
    server.script(extraction("Accordion lessons in Ghent", quote=FACT), model="extract")
    await agent.send(f"{FACT}, with Wout")
    await agent.consolidate()
    agent.undo()
    run("forget", "Wout", "--yes")
    assert not files_holding(workspace.path, "Ghent")


async def test_a_text_too_long_for_a_pin_is_kept_whole(agent, workspace):
    text = f"{chatter(1, 120)} But never on Sundays"
    await agent.send(f"Remember this: {text}")
    assert (texts(workspace), workspace.pins()) == ([text], {})
