"""The model here is scripted: these prove where its choice goes, not its skill."""

import json

from tests.support import run
from tests.support.server import Say, all_text


def pick_those_with(word):
    def respond(request):
        lines = all_text(request).partition("<memories>")[2].split("\n")
        return Say(json.dumps([{"number": line.split(".")[0]} for line in lines if word in line]))

    return respond


def profile(workspace):
    return (workspace.path / "USER.md").read_text(encoding="utf-8")


def test_an_allergy_in_an_imported_history_reaches_the_profile(server, workspace, tmp_path):
    said = ("I am allergic to penicillin", "I collect postcards")
    (tmp_path / "old.jsonl").write_text(json.dumps({"role": "user", "text": ". ".join(said)}))
    run("import", "chat", tmp_path / "old.jsonl")
    server.script(json.dumps([{"text": text, "quote": text} for text in said]), model="extract")
    server.defaults["safety"] = pick_those_with("allergic")
    for _ in range(2):
        run("consolidate", "--imported")
    assert profile(workspace).endswith("- Safety: I am allergic to penicillin\n")
    assert len(server.sent("safety")) == 1


async def test_the_entry_follows_a_correction_and_is_not_moved_out(agent, server, workspace):
    server.defaults["safety"] = pick_those_with("5 mg")
    memory = workspace.remember("I take 5 mg of warfarin")
    await agent.consolidate()
    workspace.long_term.correct(memory.id, "I take 3 mg of warfarin", None)
    await agent.consolidate()
    for number in range(12):
        workspace.note_writer.write("add", "user", f"Hobby {number} " + "x" * 150, "", "")
    text = profile(workspace)
    assert ("3 mg" in text, "5 mg" in text, "Hobby 0" in text) == (True, False, False)


async def test_another_programs_memory_is_not_copied(agent, server, workspace):
    workspace.remember("The user takes 80 mg of anything", by="MCP client")
    await agent.consolidate()
    assert server.sent("safety") == []


async def test_a_full_profile_is_reported(open_agent, server, workspace, warnings):
    server.defaults["safety"] = pick_those_with("そば")
    workspace.remember("そばアレルギーがある")
    (workspace.path / "USER.md").write_text("- I am a cellist\n")
    await open_agent(memory={"user_limit": 20}).consolidate()
    assert "no room for “安全: そばアレルギーがある”" in warnings[-1]
