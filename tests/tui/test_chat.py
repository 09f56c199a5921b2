import errno
import os
import sys
import threading
from pathlib import Path

import pytest
from textual import events

from hermesish.config import load_settings
from hermesish.schema.events import Message
from tests.support import chatter, until
from tests.support.server import Say, StrictServer, refuse

MARKUP_AND_ESCAPES = "[/] [@click=x]go list[int] List<T> \x1b[2Jwipe &#27;[31m"


async def test_typing_ahead_while_a_reply_streams(start, server):
    pause = threading.Event()
    server.script(Say("First, **slowly**", pause=pause), "Second.")
    async with start() as user:
        await user.submit("one")
        await user.see("First, slowly")
        await user.submit("two")
        await user.press(*"dra")
        await user.see("Queued: two")
        pause.set()
        await user.see("Second.")
        assert user.app.composer.text == "dra"


async def test_escape_keeps_the_partial_reply_and_returns_queued_input_to_the_composer(
    start, server
):
    server.script(Say("So far so", pause=threading.Event()))
    async with start() as user:
        await user.submit("one")
        await user.see("So far so")
        await user.submit("queued")
        await user.press("escape")
        await user.see("Stopped.")
        await user.idle()
        assert user.screen.count("So far so") == 1
        assert user.app.composer.text == "queued"
        assert user.app.agent.conversation.messages[-1].text == "So far so"


async def test_quitting_mid_reply_logs_the_partial_reply(start, server, workspace):
    server.script(Say("So far so", pause=threading.Event()))
    async with start() as user:
        await user.submit("one")
        await user.see("So far so")
        await user.submit("/quit")
    assert workspace.logs.read(user.app.agent.session_id)[-1].text == "So far so"


async def test_new_lines_paste_and_history(start, server, store):
    store("from an earlier session")
    pasted = "\r".join(f"line {n}" for n in range(200))
    async with start() as user:
        await user.press("a", "ctrl+j", "b")
        user.app.post_message(events.Paste(pasted))
        await until(lambda: "line 199" in user.app.composer.text)
        await user.say("")
        assert server.last.endswith("a\nb" + pasted.replace("\r", "\n"))
        await user.see("more characters")
        user.app.composer.input_history.pop(0)
        await user.press("x", "up")
        assert user.app.composer.text == "from an earlier session"
        await user.press("down")
        assert user.app.composer.text == "x"


async def test_commands_and_files_complete(start, server):
    Path("docs").mkdir()
    Path("docs/my plan.md").write_text("the walrus plan")
    async with start() as user:
        await user.press(*"/con")
        await user.see("Show what the context holds")
        await user.press("enter")
        await user.see("of 8,192 tokens")
        await user.press(*"see @d", "tab", "tab")
        assert user.app.composer.text == "see @docs/my\\ plan.md "
        await user.say("")
        assert "the walrus plan" in server.last


async def test_a_saved_file_shows_at_once(start, server, workspace):
    async with start(size=(110, 30)) as user:
        (workspace.path / "USER.tmp").write_text("- I keep bees")
        (workspace.path / "USER.tmp").replace(workspace.path / "USER.md")
        await user.see("USER.md changed")
        await user.see("- I keep bees")
        assert "13 / 1,375 chars" in user.screen


async def test_markup_and_escapes_are_text_in_every_pane(start, server, workspace):
    (workspace.path / "USER.md").write_text(MARKUP_AND_ESCAPES)
    server.script(MARKUP_AND_ESCAPES)
    async with start(size=(120, 30)) as user:
        await user.say(MARKUP_AND_ESCAPES.replace("\x1b", ""))
        assert user.screen.count("[/] [@click=x]go list[int]") == 4
        assert "List<T> ␛[2Jwipe" in user.screen
        screens = [user.screen]
        await user.say("/new")
        for command in ("/resume", "/search wipe"):
            await user.submit(command)
            await until(lambda: len(user.app.screen_stack) == 2)
            await user.see("[@click=x]go")
            screens.append(user.screen)
            await user.press("escape")
        assert not any("\x1b" in screen for screen in screens)


async def test_a_failure_is_shown_once_and_retry_recovers(start, server):
    server.script(refuse(401, "bad key"), "Back again.")
    async with start() as user:
        await user.say("hello")
        assert user.screen.count("refused the API key") == 1
        await user.say("/retry")
        await user.see("Back again.")


async def test_on_a_full_disk_the_message_returns_to_the_composer(start, server, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    async with start() as user:
        monkeypatch.setattr(os, "fsync", full)
        await user.say("precious words")
        await user.see("Could not write")
        assert (user.app.composer.text, server.requests) == ("precious words", [])


async def test_search_jumps_to_a_message_deep_in_another_session(start, server, store):
    texts = [f"message {n}" for n in range(600)]
    texts[100] = "猫の名前はもち"
    past = store(*texts)
    async with start() as user:
        await user.press("ctrl+f", "猫")
        await user.see("猫の名前はもち")
        await user.press("enter")
        await user.see("message 101")
        assert "猫の名前はもち" in user.screen
        assert user.app.agent.session_id == past.id
        await user.press(*["pageup"] * 14)
        await user.see("message 0\n")
        await user.say("back to the end")
        await user.see("message 599")


async def test_the_picker_resumes_and_a_busy_session_is_offered_as_a_fork(
    start, server, store, workspace
):
    store("about bees", "Buzz.")
    busy = workspace.logs.open(store("about owls", "Hoot.").id)
    async with start() as user:
        await user.press("ctrl+r")
        await user.see("about owls")
        await user.press(*"bees", "enter")
        await user.see("Buzz.")
        await user.submit(f"/resume {busy.id}")
        await user.see("open in another hermesish")
        await user.press("y")
        await user.see("Hoot.")
        assert user.app.agent.session_id != busy.id


async def test_the_resume_picker_starts_on_this_project(start, server, workspace, tmp_path):
    async with start() as user:
        for folder, text in ((user.app.agent.folder, "about owls"), (tmp_path / "hive", "on bees")):
            log = workspace.logs.create(folder=folder)
            log.append(Message(role="user", text=text))
            log.close()
        await user.submit("/resume")
        await user.see("about owls")
        assert "on bees" not in user.screen
        await user.press("tab")
        await user.see("hive: on bees")


async def test_a_compression_is_a_quiet_line_that_expands(start, server):
    async with start() as user:
        await user.say(*(chatter(seed, 500) for seed in range(4)), "/compress")
        await user.see("▸ Compressed")
        assert "SCRIPTED-SUMMARY" not in user.screen
        row = next(n for n, line in enumerate(user.screen.split("\n")) if "Compressed" in line)
        await user.pilot.click(offset=(6, row))
        await user.see("SCRIPTED-SUMMARY")


async def test_undo_returns_the_message_and_copy_reports_failure(start, server, monkeypatch):
    monkeypatch.setattr("hermesish.commands.desktop.copy_to_clipboard", lambda text: False)
    async with start() as user:
        await user.say("a typo", "/copy")
        await user.see("Could not reach a system clipboard")
        assert user.app.clipboard == "Noted."
        await user.say("/undo")
        assert user.app.composer.text == "a typo"
        assert "Noted." not in user.screen


async def test_with_no_config_enter_alone_gives_a_working_chat(start, monkeypatch):
    with StrictServer() as studio:
        studio.pages["/v1/models"] = {"data": [{"id": "chat", "context_length": 8192}]}
        monkeypatch.setenv("LM_STUDIO_API_BASE", studio.url)
        async with start(wait=False) as user:
            await user.see("in your LM Studio")
            assert "2.7 GB download" in user.screen
            await user.press("enter")
            await user.say("hello")
            await user.see("Noted.")
    assert load_settings().model.api_base == studio.url


async def test_without_a_choice_nothing_is_sent_or_downloaded(start, hub):
    async with start(wait=False) as user:
        await user.see("Choose a model")
        await user.press("escape")
        await user.idle()
        await user.submit("hello")
        await user.see("Choose a model")
        await user.press("escape")
        await user.idle()
        assert (user.app.composer.text, hub.asked) == ("hello", [])


@pytest.mark.parametrize(("theme", "size"), [("dark", (80, 24)), ("light", (110, 28))])
async def test_the_look_of_a_chat(start, server, theme, size, snapshot, monkeypatch):
    # The temporary folder's path would change the token counts on the screen.
    monkeypatch.setattr("hermesish.agent.turn.record_environment", lambda *_: None)
    reply = "## 手順\n\n1. Run `ls`\n2. Then:\n\n```python\nprint('done')  # ok\n```"
    reply += "\n\n| a | b |\n|-|-|\n| 1 | 2 |"
    server.script(Say(reasoning="Hm.", calls=[("search_sessions", {"query": "walrus"})]), reply)
    async with start(size=size, interface={"theme": theme}) as user:
        await user.say("How do I list files?")
        strips = user.app.screen._compositor.render_strips()
        colours = sorted(
            {str(segment.style) for strip in strips for segment in strip if segment.style}
        )
        assert {"screen": user.screen, "styles": colours} == snapshot


async def test_a_recall_is_shown_explained_and_rated(start, server, store):
    store("The boiler is banging")
    async with start() as user:
        await user.say("my boiler is banging again")
        await user.see("╭─ Remembered ─")
        await user.see("│ 2026-03-14, you said: The boiler is banging")
        await user.say("/why")
        await user.see("words +")
        await user.press("f5")
        await user.see("Strengthened")


async def test_the_timeline_is_shown(start, server, store):
    store("The [b]boiler[/b] in the cellar is banging")
    async with start() as user:
        await user.say("/timeline today")
        await user.see("Sat 2026-03-14")
        await user.see("The [b]boiler[/b] in the cellar is banging")


async def test_the_memory_screen_filters_corrects_pins_and_forgets(start, server, workspace):
    workspace.remember("The cat is [b]Tama", emotions={"joy": 0.9})
    workspace.remember("The gate code is 4417")
    async with start() as user:
        await user.press("f4")
        await user.see("gate code")
        await user.press("j", "o", "y")
        await user.see("joy 0.90")
        await user.press("enter")
        await user.see("Correct the memory")
        await user.press("!", "enter")
        await user.see("Before, from 2026-03-14: The cat is [b]Tama")
        await user.press("ctrl+p")
        await user.see("Tama!  (pinned)")
        await user.press("down", "ctrl+x")
        await user.see("Erase it for good?")
        await user.press("y")
        await until(lambda: len(workspace.memories()) == 1)
    assert [(memory.text, memory.pinned) for memory in workspace.memories()] == [
        ("The cat is [b]Tama!", True)
    ]


async def test_the_up_arrow_does_not_bring_back_what_was_erased(start, server, store):
    store("a walrus", "Yes.", "the gate code is 4417")
    async with start() as user:
        await user.submit("/forget gate code --yes")
        await user.see("Erased from 1 place")
        await until(lambda: user.app.composer.input_history)
        assert user.app.composer.input_history == ["a walrus"]


async def test_an_erased_line_that_was_back_at_the_start_is_named(start, server, workspace):
    (workspace.path / "USER.md").write_text("- the gate code is 4417\n")
    workspace.forget("4417")
    (workspace.path / "USER.md").write_text("- the gate code is 4417\n")
    workspace.eraser.catch_up()
    async with start(size=(250, 24)) as user:
        await user.see("USER.md, line 1, was erased")


async def test_an_unfinished_reply_and_a_late_mcp_server_are_named(start, server):
    server.script(Say("The first step is to", finish="length"))
    silent = {"command": sys.executable, "args": ["-c", "import sys; sys.stdin.read()"]}
    async with start(mcp={"tides": silent}) as user:
        await user.say("Explain")
        await user.see("! The reply is unfinished")
        await user.see("! The MCP server tides has not answered yet.")
