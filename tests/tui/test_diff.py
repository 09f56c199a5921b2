from pathlib import Path

from tests.support.server import Say


async def test_the_diff_scrolls_and_undo_asks_in_a_dialog(start, server):
    Path("z.txt").write_text("old\n")
    command = r"seq 100 > long.txt; printf '[/]新しい\033[2J\n' > z.txt"
    server.script(Say(calls=[("shell", {"command": command})]), "Done.")
    async with start(tools={"approval": "auto"}) as user:
        await user.say("Change them")
        await user.submit("/diff")
        await user.see("2 files changed, +101 −1")
        assert "z.txt" not in user.screen
        await user.press("n")
        await user.see("+[/]新しい␛[2J")
        strips = user.app.screen._compositor.render_strips()
        parts = {part.text.strip(): part.style.color for strip in strips for part in strip}
        assert parts["-old"] != parts["+100"]
        await user.press("escape")
        await user.idle()
        Path("z.txt").write_text("by hand\n")
        await user.submit("/undo files")
        await user.see("Overwrite them?")
        await user.press("y")
        await user.see("Removed: long.txt")
        assert Path("z.txt").read_text() == "old\n"
