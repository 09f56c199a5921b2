import subprocess
from pathlib import Path

import pytest

from hermesish import Agent
from tests.support import chatter
from tests.support.server import text_of


def git(*arguments):
    subprocess.run(["git", *arguments], check=True, capture_output=True)


@pytest.fixture(autouse=True)
def repository(home):
    git("init", "-b", "tides")


async def test_the_model_is_told_once_and_again_after_a_change(agent, server):
    await agent.send("One")
    await agent.send("Two")
    git("switch", "-c", "moons")
    await agent.send("Three")
    agent.session.approvals.mode = "auto"
    await agent.send("Four")
    *earlier, last = (request["messages"] for request in server.sent())
    system, one, two, three, four = (text_of(m) for m in last if m["role"] != "assistant")
    assert all(part in one for part in (str(Path.cwd()), "branch tides", "bash", "approves each"))
    assert "cannot see pictures or search the web" in one
    assert two == "Two" and "branch moons" in three and "no sandbox" in four
    assert str(Path.cwd()) not in system
    assert all(last[: len(messages)] == messages for messages in earlier)


async def test_it_is_told_again_after_a_compression_an_undo_and_a_clear(agent, server):
    await agent.send("One")
    agent.undo()
    for seed in range(5):
        await agent.send(chatter(seed, 300))
        assert server.last.count("branch tides") == 1
    assert await agent.compress()
    await agent.send("After")
    assert server.last.count("branch tides") == 1
    agent.clear()
    await agent.send("Anew")
    assert server.last.count("branch tides") == 1


async def test_a_model_without_tools_is_not_told(open_agent, server):
    await open_agent(model={"tools": False}).send("Hello")
    assert str(Path.cwd()) not in server.last


async def test_instructions_are_gathered_from_the_git_root_down(workspace, server):
    (folder := Path("src/tide")).mkdir(parents=True)
    Path("../AGENTS.md").write_text("Above the repository.")
    Path("AGENTS.md").write_text("Rule of the root.")
    Path("CLAUDE.md").symlink_to("AGENTS.md")
    Path("src/CLAUDE.md").write_bytes("真ん中の決まり。\r\n".encode("utf-8-sig"))
    (folder / "AGENTS.md").write_text("Rule of the folder.")
    (folder / "CLAUDE.md").write_text("@AGENTS.md\n\nOne more rule.")
    async with Agent(workspace, folder=folder.resolve()) as agent:
        await agent.send("Hello")
    rules = ["Rule of the root.", "真ん中の決まり。", "Rule of the folder.", "One more rule."]
    assert [server.last.count(rule) for rule in rules] == [1] * 4
    assert sorted(rules, key=server.last.index) == rules
    assert 'file="../../AGENTS.md"' in server.last
    assert "Above" not in server.last and "@AGENTS.md" not in server.last
