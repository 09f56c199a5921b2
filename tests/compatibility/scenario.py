"""Fills the default workspace with every type of log and journal line, and reads it back."""

import json
import os
import re
from datetime import datetime, timedelta
from pathlib import Path
from unittest.mock import patch

from hermesish import Agent, Workspace
from tests.compatibility.harness import chat, home_folder, json_of, output_of, stored_lines
from tests.support import chatter
from tests.support.server import Say, refuse

FACT = "My bicycle lock combination is 4417"
QUESTION = "What was my bicycle lock combination?"


def fill_workspace(server):
    with patch.dict(os.environ, HERMESISH_MEMORY__EXTRACT="false", HERMESISH_MEMORY__HINT="false"):
        write_memories()
        use_tools(server)
        compress_and_fork(server)
        exceed_the_window(server)
        import_a_chat()
    memory = {"quote": "I moved to Lisbon", "text": "The user moved to Lisbon", "kind": "facts"}
    server.defaults["extract"] = lambda request: Say(json.dumps({"memories": [memory]}))
    output_of("consolidate")
    output_of("forget", "swordfish", "--yes")


def write_memories():
    tags = ["--emotion", "fear=0.7", "--importance", "0.9", "--scene", "daily"]
    for _ in range(2):
        (lock,) = json_of("memory", "add", FACT, *tags, "--entity", "Bicycle")
    output_of("memory", "correct", lock["id"], "--emotion", "trust=0.8")
    (tea,) = json_of("memory", "add", "Prefers green tea", "--namespace", "/preferences")
    output_of("memory", "correct", tea["id"], "Prefers oolong tea")
    output_of("memory", "add", "The old password was swordfish")
    with Workspace.open() as workspace:
        workspace.remember("The passport expires soon", urgency=0.8)


def use_tools(server):
    Path("list.txt").write_text("apples\n")
    skill = {"name": "ship", "description": "Release a version", "content": "1. Tag the commit."}
    calls = [
        ("memory", {"action": "add", "target": "user", "text": "Keeps bees"}),
        ("memory", {"action": "add", "target": "memory", "text": "The shed key is blue"}),
        ("skill", {"action": "create"} | skill),
        ("read_file", {"path": "list.txt"}),
    ]
    server.script(Say("One moment.", calls=calls, reasoning="Notes first.", cached=16), "Saved.")
    server.script("Apples.", "Tagged.", Say("It is a long", finish="length"))
    server.script(refuse(401, "bad key"), Say("Second try.", usage=False))
    chat(
        "I moved to Lisbon last spring, and keep bees on the roof of an old bakery near the river.",
        "/title Tools",
        "Read @list.txt",
        "/ship now",
        "宿題が終わった",
        "The code word is swordfish",
        "/retry",
        exit_code=1,
    )
    output_of("-c", "-p", "Count these:", stdin="one two")
    (note,) = [change for change in json_of("history") if change["path"] == "MEMORY.md"]
    output_of("history", "undo", note["id"])
    with patch.dict(os.environ, HERMESISH_MEMORY__PROPOSE="true"):
        proposal = {"action": "add", "target": "user", "text": "Plays the cello"}
        server.script(Say(calls=[("memory", proposal)]), "Proposed.")
        output_of("-c", "-p", "I play the cello")


def compress_and_fork(server):
    chat(
        "/title Compressed",
        "/threshold 70",
        "/pin Feed the walrus",
        "/pin Water the fern",
        "/unpin 2",
        "Always answer in one sentence.",
        *(chatter(seed, 150) for seed in range(4)),
        "/compress the harbour",
        "A message to take back",
        "/undo",
        "/clear",
        "/undo",
        "Do I prefer oolong tea?",
        "/useful",
        "/fork",
        "/title Forked",
        "/clear",
        "Only in the fork",
    )


def exceed_the_window(server):
    too_long = "This model's maximum context length is 4096 tokens. "
    too_long += "However, your messages resulted in 5000 tokens."
    server.script(refuse(400, too_long))
    chat("/title Too long", " ".join(str(number % 10) for number in range(1800)))


def import_a_chat():
    line = {"session": "old", "time": "2026-01-08T19:00:00+00:00", "role": "user", "name": "Mika"}
    Path("old.jsonl").write_text(json.dumps(line | {"text": "The boiler is banging"}) + "\n")
    output_of("import", "chat", "old.jsonl")


def listings():
    """What the commands report of the workspace, less what depends on the day or the folder."""
    commands = ("sessions list", "memory list --all", "history", "skills show ship", "usage")
    found = {command: json_of(*command.split()) for command in commands}
    for record in found["memory list --all"]:
        del record["retention"], record["strength"]
    for record in found["skills show ship"]:
        del record["path"]
    return found


async def next_requests(server):
    """By session, the messages that follow the system prompt when it is resumed an hour later."""
    lines = stored_lines(home_folder() / "workspace" / "sessions")
    now = max(datetime.fromisoformat(line["time"]) for line in lines) + timedelta(hours=1)
    settings = {"recall": {"enabled": False}, "compression": {"strategy": "off"}}
    requests = {}
    with Workspace.open(clock=lambda: now) as workspace:
        for session in workspace.sessions():
            async with Agent(workspace, settings, incognito=True) as agent:
                agent.resume(session.id)
                await agent.send("Still there?")
            requests[session.id] = server.sent()[-1]["messages"][1:]
            new = requests[session.id][-1]  # Later releases also tell it where it runs.
            new["content"] = re.sub(r"\[You work in .*\]\n", "", new["content"])
    return requests
