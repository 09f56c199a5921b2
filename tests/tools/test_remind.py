async def test_a_relative_time_is_written_absolute_and_said_back(user, workspace):
    result = await user.call("remind", when="in two minutes", text="stretch")
    assert result.startswith("Reminder set for Sat 2026-03-14 12:02 UTC") and user.asked == []
    assert workspace.reminders.path.read_text() == "- 2026-03-14 12:02: stretch\n"


async def test_an_ambiguous_time_is_asked_about(user, workspace):
    result = await user.call("remind", when="every day at 7", text="walk")
    assert "Ask the user" in result and "07:00 or 19:00" in result
    assert not workspace.reminders.path.exists()


async def test_a_job_needs_approval_even_in_auto_mode(auto_user, workspace):
    await auto_user.call("remind", when="every Friday 17:00, run", text="Sum up")
    await auto_user.call("remind", when="every Friday 17:00", text="run: Sum up")
    assert len(auto_user.asked) == 2 and not workspace.reminders.path.exists()
    auto_user.answers = ["once"]
    assert "Job set" in await auto_user.call("remind", when="Friday 17:00, run", text="Sum up")


async def test_incognito_stores_no_reminder(user, workspace):
    assert "incognito" in await user.open(incognito=True).call("remind", when="Friday", text="x")
    assert not workspace.reminders.path.exists()
