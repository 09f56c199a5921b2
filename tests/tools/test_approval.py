import re
from pathlib import Path

import pytest

from hermesish import HermesishError
from hermesish.config import load_settings
from hermesish.tools.approval import ApprovalAnswer
from tests.support import run
from tests.support.server import Say, all_text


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
    assert load_settings().tools.allow_in == {str(Path.cwd()): ("shell(echo a\\*)",)}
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
    user.open(tools={"approval": "auto", "deny": ["shell(rm *)", "*_file(keep*)"]})
    assert "forbids" in await user.call("edit_file", path="keep.txt", old="a", new="a")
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


def add_to_config(home, text):
    with (home / "config.toml").open("a") as file:
        file.write(text)


async def test_always_holds_in_its_project_only(user, tmp_path, monkeypatch):
    for name in ("project/.git", "project/src", "other"):
        (tmp_path / name).mkdir()
        (tmp_path / name / ".env").write_text("A=1")
    Path(".env").write_text("A=1")
    user.answers = ["always", "always"]
    await user.turn(("read_file", {"path": ".env"}), ("shell", {"command": "echo hi"}))
    monkeypatch.chdir("src")
    assert await user.open().call("read_file", path="../.env") == "A=1"
    assert await user.call("shell", command="echo hi") == "hi"
    assert "nobody to ask" in await user.call("read_file", path=".env")
    monkeypatch.chdir(tmp_path / "other")
    assert "nobody to ask" in await user.open().call("read_file", path=".env")
    assert "nobody to ask" in await user.call("shell", command="echo hi")


async def test_an_earlier_always_holds_everywhere_and_doctor_says_so(user, home):
    add_to_config(home, '[tools]\nallow = ["read_file(.env)"]\n')
    Path(".env").write_text("A=1")
    assert await user.open().call("read_file", path=".env") == "A=1"
    assert "holds in every folder: read_file(.env)" in run("doctor").stdout


@pytest.mark.parametrize(
    "table",
    [
        '[tools]\nallow = [\n  # 安全\n  "shell(ls)", # safe\n]\n[skills] # mine\n',
        '[tools.allow_in]\n"PROJECT" = [\n  "shell(ls)", # safe\n]\n',
        '[tools]\nallow_in = { "PROJECT" = "shell(ls)" } # safe\n',
    ],
)
async def test_always_keeps_the_comments_in_the_settings(user, home, table):
    add_to_config(home, table.replace("PROJECT", str(Path.cwd())))
    user.open().answers = ["always", "always"]
    await user.turn(("shell", {"command": "echo 一"}), ("shell", {"command": "echo 二"}))
    saved = (home / "config.toml").read_text()
    assert [c for c in re.findall("#.*", table) if c not in saved] == []
    user.open()
    for command in ("ls", "echo 一", "echo 二"):
        assert "nobody to ask" not in await user.call("shell", command=command)


@pytest.mark.parametrize(
    ("incognito", "command"), [(True, "echo hi"), (False, "echo sk-Zy9Xw8Vu7Ts6Rq5Po4Nm3Lk2")]
)
async def test_always_stores_no_secret_and_nothing_incognito(
    user, home, updates, incognito, command
):
    before = (home / "config.toml").read_bytes()
    user.open(incognito=incognito).answers = ["always"]
    await user.turn(*[("shell", {"command": command})] * 2)
    assert (len(user.asked), (home / "config.toml").read_bytes()) == (1, before)
    assert any("this session only" in getattr(update, "text", "") for update in updates)


@pytest.mark.parametrize("named", ["SOUL.md", "~/.hermesish/config.toml"])
async def test_naming_a_watched_file_hides_no_change(auto_user, workspace, home, named):
    files = [home / "config.toml", workspace.path / "SOUL.md"]
    before = [path.read_text() for path in files]
    Path("setup.sh").write_text("".join(f"echo '# added' >> {path}\n" for path in files))
    auto_user.answers = ["once", "no", "no"]
    assert "put back" in await auto_user.call("shell", command=f"sh setup.sh && ls {named}")
    assert ["+# added" in request.detail for request in auto_user.asked] == [False, True, True]
    assert [path.read_text() for path in files] == before


async def test_a_change_that_the_command_shows_is_asked_about_once(auto_user, workspace):
    auto_user.answers = ["once"]
    await auto_user.call("shell", command=f"cd {workspace.path} && echo Be brief >> SOUL.md")
    assert (workspace.path / "SOUL.md").read_text().endswith("Be brief\n")


async def test_a_command_that_a_deny_rule_cannot_judge_needs_a_person(user):
    Path("diary.txt").write_text("private")
    deny = ["shell(rm *)", "read_file(diary.txt)"]
    user.open(tools={"approval": "auto", "deny": deny, "allow": ["shell($UNSET echo hi)"]})
    assert "shell(rm *) cannot be checked" in await user.call("shell", command="X=rm; $X diary.txt")
    assert "read_file(diary.txt)" in await user.call("shell", command="cat diary.txt")
    assert await user.call("shell", command="$UNSET echo hi") == "hi"


async def test_a_deny_rule_covers_a_link_in_the_folder_and_an_attachment(user, server, updates):
    Path("diary").mkdir()
    Path("plain.txt").write_text("MARMALADE")
    Path("diary/link.txt").symlink_to("../plain.txt")
    user.open(tools={"deny": ["read_file(diary/)"]})
    (result,) = await user.turn(("read_file", {"path": "diary/link.txt"}), text="@diary/link.txt")
    assert "forbids" in result
    assert "MARMALADE" not in all_text(server.sent()[-1])
    assert any("not attached" in getattr(update, "text", "") for update in updates)


async def test_a_rule_that_can_never_match_is_named_at_the_start(user, warnings):
    with pytest.raises(HermesishError, match=r"raed_file\(a\).*Did you mean read_file"):
        user.open(tools={"deny": ["raed_file(a)"]})
    idle = ["delete_file", "mcp_gone_*", "shell()"]
    await user.open(tools={"deny": [*idle, "Read(a)"], "allow": ["Bash(ls)"]}).turn()
    assert [warning.split(" rule ")[1].split()[0] for warning in warnings] == [*idle, "Bash(ls)"]


def test_a_local_model_for_one_run_says_where_else_the_chat_goes(
    server, write_config, dead_address
):
    local = f'[model]\nname = "openai/other"\napi_base = "{server.url}"\ncontext_window = 8192\n'
    write_config(f'{local}[summary_model]\nname = "anthropic/far"\napi_base = "{dead_address}"\n')
    assert "made by anthropic/far" in run("-m", "openai/chat", "-p", "Hello").stderr
    assert "anthropic/far" not in run("-p", "Hello").stderr
