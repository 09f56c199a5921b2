from datetime import timedelta

from hermesish import chat_reminders


async def test_a_reminder_comes_and_one_key_snoozes_or_ticks_it_off(
    start, server, workspace, clock, monkeypatch
):
    monkeypatch.setattr(chat_reminders, "AWAY_AFTER", timedelta(days=1))  # No real desktop.
    async with start() as user:
        await user.say("/remind me in 5 minutes to stretch [/bold]")
        await user.see("Reminder set for Sat 2026-03-14 12:05")
        clock.now += timedelta(minutes=5)
        await user.see("stretch [/bold]  F7 done")
        await user.press("f8")
        await user.see("Snoozed until")
        assert "F7 done" not in user.screen
        clock.now += timedelta(minutes=11)
        await user.see("F7 done")
        await user.press("f7")
        await user.see("Done: stretch")
        assert workspace.reminders.path.read_text() == "- [x] 2026-03-14 12:05: stretch [/bold]\n"
        assert server.sent() == []


async def test_a_missed_reminder_is_shown_at_the_start(start, server, workspace, store):
    workspace.reminders.path.write_text("- 2026-03-14 09:00: Call the dentist\n")
    async with start(resume=store("Hello", "Hi there").id) as user:
        await user.see("Hi there")
        await user.see("3 hours late): Call the dentist")
        assert user.screen.count("hours late") == 1


async def test_a_reminder_with_an_unclear_time_comes_back_to_be_edited(start, server):
    async with start() as user:
        await user.say("/remind tomorrow at 7: Call Mum")
        await user.see("07:00 or 19:00?")
        assert user.app.composer.text == "/remind tomorrow at 7: Call Mum"
