import json
import subprocess
import sys

from hermesish import Agent
from hermesish.store import rewrite
from tests.support import chatter, run
from tests.support.server import all_text, text_of


def changes(*items):
    return json.dumps(
        {"changes": [{"target": "memory", "reason": "tidy"} | item for item in items]}
    )


async def test_the_agent_adds_replaces_and_removes_its_own_entries(
    user, workspace, server, tmp_path
):
    real = tmp_path / "dotfiles.md"
    real.write_bytes(b"# Me\r\n<!-- a comment -->\r\n")
    (workspace.path / "USER.md").unlink()
    (workspace.path / "USER.md").symlink_to(real)
    await user.call("memory", action="add", target="user", text="Likes tea\n<!-- and\ncake")
    await user.call("memory", action="add", target="user", text="Lives in Osaka")
    await user.call("memory", action="replace", target="user", old="osaka", text="Lives in Tokyo")
    await user.call("memory", action="remove", target="user", text="Likes tea")
    await user.call("memory", action="add", target="daily", text="Moved house")
    assert real.read_bytes() == b"# Me\r\n<!-- a comment -->\r\n- Lives in Tokyo\r\n"
    assert "Moved house" in (workspace.path / "memory" / "2026-03-14.md").read_text()
    assert ("Tokyo" in text_of(server.sent()[-1]["messages"][0]), user.asked) == (True, [])


async def test_the_users_line_changes_only_by_proposal(user, workspace):
    path = workspace.path / "MEMORY.md"
    path.write_text("- The server is db-01\n")
    result = await user.call(
        "memory", action="replace", target="memory", old="db-01", text="It is db-02"
    )
    assert ("Proposed" in result, path.read_text()) == (True, "- The server is db-01\n")
    path.write_text("- Written meanwhile\n- The server is db-01\n")
    assert "[proposed] MEMORY.md" in run("history").stdout
    run("history", "accept")
    assert path.read_text() == "- Written meanwhile\n- It is db-02\n"


async def test_a_setting_makes_every_change_a_proposal(user, workspace):
    await user.open(memory={"propose": True}).call(
        "memory", action="add", target="user", text="Likes tea"
    )
    assert "tea" not in (workspace.path / "USER.md").read_text()
    assert run("history", "undo").stdout.startswith("Declined")


async def test_a_full_file_moves_entries_to_where_search_finds_them(user, workspace):
    path = workspace.path / "MEMORY.md"
    path.write_text("u" * 2170 + "\n")
    for animal in ("walrus", "narwhal"):
        await user.call("memory", action="add", target="memory", text=f"Feed the {animal}")
    assert path.read_text() == "u" * 2170 + "\n- Feed the narwhal\n"
    path.write_text("u" * 9000)
    assert "is full" in await user.call(
        "memory", action="add", target="memory", text="Feed the otter"
    )
    assert path.read_text() == "u" * 9000
    assert [len(workspace.search(word, kind="memory")) for word in ("walrus", "otter")] == [1, 1]


async def test_an_unreadable_file_is_never_overwritten(user, workspace):
    (workspace.path / "USER.md").write_bytes("猫が好き、犬も好き".encode() + b"\xff")
    assert "left as it is" in await user.call(
        "memory", action="add", target="user", text="Likes tea"
    )


def test_three_processes_and_an_editor_lose_no_line(workspace, monkeypatch):
    script = """import sys; from hermesish import Workspace
with Workspace.open() as w:
    for n in range(15): w.note_writer.write("add", "memory", f"{sys.argv[1]}{n}", "", "")"""
    writers = [subprocess.Popen([sys.executable, "-c", script, name]) for name in "abc"]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    path, real, saves = workspace.path / "MEMORY.md", rewrite.replace_file, ["- by hand\n"]

    def with_a_save_in_between(target, data, **options):
        if target == path and saves:
            path.write_text(path.read_text() + saves.pop())
        return real(target, data, **options)

    monkeypatch.setattr(rewrite, "replace_file", with_a_save_in_between)
    workspace.note_writer.write("add", "memory", "last", "", "")
    expected = {f"- {name}{n}" for name in "abc" for n in range(15)} | {"- by hand", "- last"}
    assert expected <= set(path.read_text().split("\n"))


async def test_the_review_reads_what_is_new_and_keeps_the_prefix_until_a_compression(
    workspace, server
):
    workspace.note_writer.write("add", "memory", "The boiler is stale news", "", "")
    add, invented = (
        {"action": "add", "text": text} for text in ("Keeps bees", "Owns a yacht in Monaco")
    )
    server.script(changes(add, invented, {"action": "remove", "old": "stale news"}), model="review")
    async with Agent(workspace, interactive=True) as agent:
        for number in range(20):
            await agent.send(f"I keep bees, hive-{number}.")
            await agent.consolidation.wait_until_idle()
        assert workspace.files.read(workspace.path / "MEMORY.md").split("\n")[-1] == "- Keeps bees"
        assert "stale news" in text_of(server.sent()[-1]["messages"][0])
        await agent.send(chatter(1, 600))
        await agent.compress()
        await agent.send("Hello")
        assert "Keeps bees" in text_of(server.sent()[-1]["messages"][0])
    first, second = server.sent("review")
    assert ["hive-9." in all_text(second), "hive-10." in all_text(second), "tools" in first] == [
        False,
        True,
        False,
    ]


async def test_openclaw_runs_no_review_and_hermes_does(open_agent, workspace, server):
    workspace.record("s", "user", "I keep bees and hens")
    for preset, reviews in (("openclaw", 0), ("hermes", 1)):
        await open_agent(preset=preset).consolidate()
        assert len(server.sent("review")) == reviews


async def test_the_review_is_given_dates_and_may_not_note_chatter(agent, workspace, server):
    said = ("My sister Yumi had surgery yesterday", "What's the capital of Peru?", "Thanks, bye!")
    noted = ("Yumi had surgery on 2026-03-13", *said[1:])
    server.script(changes(*({"action": "add", "text": text} for text in noted)), model="review")
    for text in said:
        await agent.send(text)
    await agent.consolidate()
    sent = text_of(server.sent("review")[0]["messages"][1])
    assert "surgery yesterday (yesterday = 2026-03-13)" in sent
    assert workspace.files.read(workspace.path / "MEMORY.md").split("\n")[2:] == [f"- {noted[0]}"]


async def test_the_review_is_told_what_the_new_turns_repeat(agent, store, server):
    for _ in range(2):
        store("The boiler is banging")
    await agent.send("The boiler is banging")
    await agent.consolidate()
    assert "3 times: The boiler is banging" in text_of(server.sent("review")[0]["messages"][1])
