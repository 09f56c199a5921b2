"""A scripted model: this proves what the user sees and can undo, not a model's judgement."""

import json
from pathlib import Path

from tests.support.server import Say


def calling(tool, /, **arguments):
    return Say(calls=[(tool, arguments)])


async def test_a_task_leaves_a_skill_and_a_note_and_a_new_session_patches_it(
    start, server, workspace
):
    skill = {"name": "ship", "description": "Ship Lantern", "content": "1. echo old-step"}
    server.script(json.dumps({"action": "create", "reason": "it worked"} | skill), model="learn")
    server.script(
        calling("memory", action="add", target="memory", text="Lantern ships on Fridays"),
        calling("write_file", path="ship.txt", content="[b]v1\n"),
        *(calling("shell", command=f"echo step {number}") for number in range(4)),
        "Shipped.",
    )
    async with start(tools={"allow": ["shell(echo step*)"]}) as user:
        await user.submit("Ship Lantern; it goes out on Fridays")
        await user.see("Allow write_file?")
        await user.see("+[b]v1")
        await user.press("y")
        await user.see("Created skills/ship/SKILL.md: it worked")
        assert Path("ship.txt").exists()

        server.script(
            calling("skill", action="view", name="ship"),
            calling("shell", command="echo old-step"),
            calling("skill", action="patch", name="ship", old="old-step", new="new-step"),
            "Put right.",
        )
        await user.say("/new")
        await user.submit("Ship it again")
        await user.see("Allow shell?")
        await user.press("n")
        await user.see("why not")
        await user.press(*"gone", "enter")
        await user.see("Changed skills/ship/SKILL.md")
        await user.idle()
        assert ["Their reason: gone" in server.last, "Fridays" in server.last] == [True, True]
        assert workspace.skills.get("ship").body == "1. echo new-step"

        await user.submit("/history")
        await user.see("+1. echo new-step")
        await user.press("ctrl+z")
        await user.see("Undone")
        assert workspace.skills.get("ship").body == "1. echo old-step"
        await user.say(*["/history undo"] * 3)
    assert (workspace.skills.all(), Path("ship.txt").exists()) == ({}, False)
    assert "Fridays" not in (workspace.path / "MEMORY.md").read_text()
