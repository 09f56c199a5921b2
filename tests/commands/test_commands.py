import json
import sys
from pathlib import Path

import pytest

from hermesish.cli.line_frontend import LineFrontend
from hermesish.commands import dispatch
from hermesish.config import load_settings
from hermesish.errors import HermesishError, UsageError
from tests.support import chatter
from tests.support.server import all_text


@pytest.fixture
async def enter(agent, capsys):
    frontend = LineFrontend(agent, as_json=True, one_turn=False)

    async def enter(*lines):
        for line in lines:
            await dispatch.submit(agent, frontend, line)
            frontend.print_result()
        return json.loads(capsys.readouterr().out.split("\n")[-2])["reply"]

    return enter


async def test_help_lists_every_command(enter):
    shown = await enter("/help")
    for command in dispatch.COMMANDS.values():
        assert command.usage in shown


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("/contxt", "Did you mean /context"),
        ("/clear the table", "takes nothing"),
        ("/title", "/title TEXT"),
        ("/undo", "nothing to undo"),
        ("/retry", "no message"),
        ("/threshold high", "share of the window"),
        ("/drop 1", "no pin"),
        ("/edit usr", "Did you mean user"),
        ("/resume nope", "no session"),
        ("/copy", "no reply"),
    ],
)
async def test_a_wrong_command_says_why_and_sends_nothing(enter, server, line, message):
    with pytest.raises(UsageError, match=message):
        await enter(line)
    assert server.requests == []


async def test_a_path_or_a_doubled_slash_is_a_message(enter, agent):
    await enter("/etc/hosts is what?", "//help me", "// a comment")
    typed = [message.text for message in agent.conversation.messages[::2]]
    assert typed == ["/etc/hosts is what?", "/help me", "// a comment"]


async def test_undo_and_retry_change_the_request_and_not_the_log(enter, server, agent):
    server.script("First.", "Wrong.", "Poor.", "Better.")
    assert await enter("one", "mistake", "/undo", "two", "/retry") == "Better."
    assert not any(word in server.last for word in ("mistake", "Wrong.", "Poor."))
    assert "mistake" in agent.session.log.path.read_text()


async def test_clear_keeps_the_session_and_the_pins_and_can_be_undone(enter, server, agent):
    await enter("walrus", "/pin The gate code is 4821", "/clear", "two")
    assert "walrus" not in server.last and "4821" in server.last
    await enter("/undo", "/undo", "three")
    assert "walrus" in server.last
    assert len(agent.workspace.sessions()) == 1


async def test_new_fork_title_and_resume(enter, server, agent):
    await enter("walrus", "/title Sea life")
    original = agent.session_id
    await enter("/fork", "only in the fork", "/new", "fresh")
    assert "walrus" not in server.last
    assert "Sea life" in await enter("/resume")
    await enter(f"/resume {original}", "back")
    assert "walrus" in server.last and "only in the fork" not in server.last


async def test_context_names_each_file_and_an_instruction_can_be_dropped(enter, server):
    await enter("Never use emoji.", "Always be brief.", *(chatter(n, 300) for n in range(6)))
    await enter("/compress the harbour")
    assert "given to this: the harbour" in all_text(server.sent("cheap")[0])
    shown = await enter("/context")
    parts = ("SOUL.md", "USER.md", "MEMORY.md", "Tools", "Summary", "1. Never use emoji.")
    assert all(part in shown for part in parts)
    await enter("/drop 1", *(chatter(n, 300) for n in range(6)), "/compress", "hello")
    assert "Never use emoji." not in server.last and "Always be brief." in server.last


async def test_undo_reverts_a_manual_compression(enter, agent):
    await enter(*(chatter(n, 300) for n in range(6)), "/compress", "/undo")
    assert (agent.conversation.compression_count, len(agent.conversation.messages)) == (0, 12)


async def test_a_threshold_set_mid_chat_takes_effect_and_is_resumed(enter, agent):
    await enter(*(chatter(n, 350) for n in range(9)))
    assert "starts at 80%" in await enter("/threshold 80")
    assert "only at 90%" in await enter("/threshold")
    await enter("/threshold 45%")
    await agent.settle()
    assert agent.conversation.compression_count == 1
    assert "starts at 45%" in await enter("/fork", "/threshold")


async def test_model_switches_and_is_saved_only_when_it_is_ready(enter, server, agent):
    await enter("/model openai/other", "hello")
    assert server.requests[-1]["model"] == "other"
    with pytest.raises(UsageError):
        await enter("/model builtin/nothing")
    assert agent.model_name == load_settings().model.name == "openai/other"
    assert load_settings().model.api_base == server.url


async def test_edit_runs_the_editor_and_the_next_request_has_the_change(enter, server, monkeypatch):
    Path("ed.py").write_text("import sys; open(sys.argv[1], 'a').write('- I keep bees')")
    monkeypatch.setenv("EDITOR", f"{sys.executable} ed.py")
    await enter("/edit memory", "hello")
    assert "I keep bees" in server.last
    monkeypatch.setenv("EDITOR", "no-such-editor")
    with pytest.raises(HermesishError, match=r"Set \$EDITOR"):
        await enter("/edit")


async def test_copy_takes_a_reply_or_a_code_block_and_says_when_it_fails(
    enter, server, monkeypatch
):
    reply = "Try:\n```sh\nls -a\n```\nor\n```\ndir\n```"
    server.script(reply)
    copied = []
    monkeypatch.setattr("pyperclip.copy", copied.append)
    monkeypatch.setattr("pyperclip.paste", lambda: copied[-1])
    await enter("how?", "/copy", "/copy code", "/copy 1")
    assert copied == [reply, "dir", "ls -a"]
    monkeypatch.setattr("pyperclip.paste", lambda: "")
    with pytest.raises(HermesishError, match="Could not copy"):
        await enter("/copy")


async def test_export_never_overwrites(enter):
    Path("chat.md").write_text("mine")
    await enter("walrus", "/export chat.md")
    assert Path("chat.md").read_text() == "mine"
    assert "walrus" in Path("chat-2.md").read_text()
