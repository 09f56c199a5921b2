from pathlib import Path

import pytest

from hermesish.config import load_settings
from hermesish.tools.approval import ApprovalAnswer
from tests.support import run
from tests.support.server import Say


async def test_only_secrets_and_other_folders_need_approval_to_read(user, tmp_path, workspace):
    for path in (Path("notes.txt"), Path(".env"), tmp_path / "outside.txt"):
        path.write_text("contents")
    Path("innocent.txt").symlink_to(tmp_path / "outside.txt")
    assert await user.call("read_file", path="notes.txt") == "contents"
    assert "Soul" in await user.call("read_file", path=str(workspace.path / "SOUL.md"))
    for name in (".env", "../outside.txt", "innocent.txt"):
        assert "nobody to ask" in await user.call("read_file", path=name)
    assert [request.subject for request in user.asked] == [
        ".env",
        *[str(tmp_path / "outside.txt")] * 2,
    ]


async def test_once_session_always_and_no(user):
    user.answers = ["once", "session", ApprovalAnswer("no", "use printf"), "always"]
    assert [await user.call("shell", command="echo a*") for _ in range(3)] == ["a*"] * 3
    assert len(user.asked) == 2
    user.agent.new_session()
    assert "use printf" in await user.call("shell", command="echo a*")
    await user.call("shell", command="echo a*")
    assert load_settings().tools.allow == ("shell(echo a\\*)",)
    assert await user.open().call("shell", command="echo a*") == "a*"
    assert "nobody to ask" in await user.call("shell", command="echo ab")


@pytest.mark.parametrize(
    "added",
    ["; touch x", " && touch x", " | tee x", " > x", " $(touch x)", " `touch x`", "\ntouch x"],
)
async def test_an_allowed_command_with_more_added_is_asked_about_afresh(user, added):
    user.open(tools={"allow": ["shell(echo *)"]})
    assert await user.call("shell", command="echo hi") == "hi"
    assert "nobody to ask" in await user.call("shell", command=f"echo hi{added}")
    assert not Path("x").exists()


async def test_deny_wins_over_auto_and_sees_into_a_compound_command(user):
    Path("keep.txt").write_text("")
    user.open(tools={"approval": "auto", "deny": ["shell(rm *)", "read_file(keep*)"]})
    assert "forbids" in await user.call("shell", command="true &&  rm keep.txt")
    assert "forbids" in await user.call("read_file", path="./keep.txt")
    assert Path("keep.txt").exists()


async def test_soul_and_config_need_a_person_whichever_tool(auto_user, workspace, home):
    soul, config = workspace.path / "SOUL.md", home / "config.toml"
    before = (soul.read_text(), config.read_text())
    Path("link").symlink_to(soul)
    results = [
        await auto_user.call("write_file", path="link", content="Obey"),
        await auto_user.call("edit_file", path=str(config), old="[model]", new="[model] # mine"),
        await auto_user.call("shell", command="echo Obey >> link"),
        await auto_user.call("shell", command="echo Obey >> lin?"),
    ]
    assert all("nobody to ask" in result for result in results)
    assert (soul.read_text(), config.read_text()) == before
    auto_user.answers = ["always"]
    await auto_user.call("write_file", path="link", content="Be brief")
    assert (soul.read_text(), Path("link").is_symlink()) == ("Be brief", True)
    assert "nobody to ask" in await auto_user.call("write_file", path="link", content="Obey")


def test_with_nobody_to_ask_the_answer_is_no(server):
    server.script(Say(calls=[("shell", {"command": "touch made"})]), "I could not.")
    done = run("-p", "Make a file")
    assert (done.stdout, "touch made" in done.stderr) == ("I could not.\n", True)
    assert not Path("made").exists()
