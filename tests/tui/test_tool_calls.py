"""How a task is drawn. The model is scripted; the tools are real."""

import threading
from pathlib import Path

from tests.support.server import Say

HOSTILE = "[/] [@click=x]go \x1b[2J\x1b]0;title\x07"


def calling(*calls, **options):
    return Say(calls=list(calls), **options)


def shell(command):
    return "shell", {"command": command}


async def test_each_call_has_its_own_result_live_and_when_resumed(start, server):
    Path("a.py").write_text("".join(f"line {n}\n" for n in range(1, 21)))
    edit = "edit_file", {"path": "a.py", "old": "line 12\n", "new": "twelve\ndozen\n"}
    failing = shell("seq 9; echo 'ValueError: no tide'; seq 20 29; exit 3")
    server.script(calling(failing, edit, ("read_file", {"path": "b.txt"})), "Done.")
    async with start(tools={"approval": "auto"}) as user:
        await user.say("go")
        live = user.screen[user.screen.index("▌ go") : user.screen.index("Done.")]
        rows = [" ".join(row.split()) for row in live.split("\n")]
        assert rows[2].startswith("✗ shell seq 9;")
        assert rows[2].endswith("exit status 3 · 20 lines ▸")
        assert rows[3:12] == [
            *("│ ValueError: no tide", "│ 27", "│ 28", "│ 29"),
            *("✓ edit_file a.py +2 −1 ▸", "12 - line 12", "12 + twelve", "13 + dozen"),
            "✗ read_file b.txt failed ▸",
        ]
        await user.say("/new", f"/resume {user.app.agent.session_id}")
        assert live in user.screen


async def test_expanding_shows_the_output_that_the_model_was_spared(start, server):
    server.script(calling(shell("seq 1500")), "Done.")
    async with start(tools={"approval": "auto"}) as user:
        await user.say("go")
        assert "\n700\n" not in user.app.agent.conversation.last("tool").text
        await user.see("1,500 lines ▸")
        await user.press("ctrl+o")
        user.app.presenter.view.scroll_to(y=695, animate=False)
        await user.see("│ 700")


async def test_a_running_call_has_its_output_a_spinner_and_the_to_do_list(start, server):
    items = ["[x] Find it", f"[>] 直す {HOSTILE}", "[ ] Test it"]
    waiting = shell("printf '10%%\\r\\033[32m50%%\\033[0m\\n\\033[2J\\n'; sleep 60")
    server.script(calling(("todo", {"items": items}), waiting, shell("echo never")))
    async with start(tools={"approval": "auto"}) as user:
        await user.submit("go")
        for text in ("● shell printf", "│ 50%", "│ ␛[2J", "s · Esc stops", "○ Test it"):
            await user.see(text)
        assert "▶ 直す [/] [@click=x]go ␛[2J" in user.screen
        assert "\x1b" not in user.screen
        await user.press("escape")
        await user.idle()
        await user.see("To do  1 of 3 done · next: 直す")
        assert "● shell" not in user.screen
        assert "✓ shell" not in user.screen
        assert "shell echo never" in user.screen


async def test_a_refused_call_is_not_shown_as_a_failure_or_a_success(start, server):
    server.script(calling(shell("touch x")), "Then not.")
    async with start() as user:
        await user.submit("go")
        await user.see("Allow shell?")
        await user.press("shift+tab", "escape")
        await user.see("⊘ shell touch x  not run")
        assert user.app.controller.status().mode == "ask"


async def test_the_status_bar_has_the_mode_folder_and_branch_at_any_width(start, server):
    Path(".git").mkdir()
    Path(".git/HEAD").write_text(f"ref: refs/heads/修正/[b]{'long-' * 12}\n")
    server.script(Say("So far", pause=threading.Event()))
    async with start() as user:
        await user.submit("go")
        await user.see("So far")
        await user.press("shift+tab")
        for width in (130, 80, 60):
            await user.pilot.resize_terminal(width, 24)
            bar = user.screen.split("\n")[-1]
            assert bar.split()[0] == "edits"
            assert "project (修正/[b]" in bar
            assert "% of 8.2k" in bar


async def test_the_panel_shows_what_fills_the_context_and_what_was_remembered(start, server):
    server.script(calling(shell("seq 300")), "Done.")
    async with start(size=(120, 30), tools={"approval": "auto"}) as user:
        await user.say("go", "/remember The ladder is at Kenta's")
        panel = user.app.presenter.panel.content.plain
        assert "+ The ladder is at Kenta's" in panel
        row = next(row for row in panel.split("\n") if row.startswith("Tool output"))
        assert 550 < int(row.split()[-1]) < 700
