from textual.events import Paste


async def test_one_key_keeps_the_offered_rule(start, server, workspace):
    async with start() as user:
        await user.say("no, never use emojis")
        await user.see("Ctrl+S keeps a rule: Never use emojis.")
        await user.press("ctrl+s")
        await user.see("Kept in RULES.md")
        assert "Ctrl+S keeps" not in user.screen and "RULES.md changed" not in user.screen
        assert workspace.rules.path.read_text() == "- Never use emojis.\n"


async def test_the_key_offers_a_correction_that_was_not_noticed(start, server, workspace):
    async with start() as user:
        await user.say("Ugh, British spelling would suit me")
        assert "Ctrl+S keeps" not in user.screen
        await user.press("ctrl+s")
        await user.see("Ctrl+S keeps a rule: British spelling would suit me.")
        assert not workspace.rules.path.exists()


async def test_pasted_lines_are_not_offered(start, server):
    async with start() as user:
        user.app.composer.post_message(Paste("Setup notes.\rNever use pip.\r"))
        await user.see("Never use pip.")
        await user.press("enter")
        await user.idle()
        assert user.app.agent.conversation.messages and "Ctrl+S keeps" not in user.screen
