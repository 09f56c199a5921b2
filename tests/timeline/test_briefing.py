from datetime import timedelta

import pytest

# The clock starts on Saturday 2026-03-14.
DENTIST = "The dentist is on the 24th at three."
TASK = "Sort these numbers: 3, 1, 2"


@pytest.fixture
def later(clock):
    def later(days):
        clock.now += timedelta(days)

    return later


async def test_only_the_first_message_of_a_day_is_told_what_is_near(
    store, later, open_agent, server
):
    store(f"Thanks for the recipe. {DENTIST}", "Noted.", "My exam is on 30 June.")
    later(9)
    await (agent := open_agent()).send(TASK)
    assert f"Tue 2026-03-24, tomorrow: {DENTIST} (said on Sat 2026-03-14)" in server.last
    assert "exam" not in server.last.partition("Coming up")[2]

    await agent.send("And 5, 4?")
    assert server.last.count("Coming up") == 1
    await open_agent().send(TASK)
    assert "Coming up" not in server.last


async def test_a_chat_left_open_is_told_on_the_next_day(store, later, agent, server):
    store(DENTIST)
    await agent.send(TASK)
    assert "Coming up" not in server.last
    later(10)
    await agent.send(TASK)
    assert f"2026-03-24, today: {DENTIST}" in server.last


async def test_asking_looks_further_and_includes_this_chat(agent, server):
    await agent.send("Anything I should know today?")
    assert "No reminder or remembered date falls between today and 2026-03-28" in server.last
    await agent.send(DENTIST)
    await agent.send("今日の予定は？")
    assert f"2026-03-24, in 10 days: {DENTIST}" in server.last


async def test_a_changed_date_comes_with_its_change(store, later, agent, server):
    store(DENTIST)
    later(1)
    store("The dentist cancelled, they will ring me with a new time.")
    later(8)
    await agent.send(TASK)
    assert "↳ later, on 2026-03-15: The dentist cancelled" in server.last


def test_a_birthday_in_a_file_or_a_memory_comes_up_each_year(workspace, later):
    (workspace.path / "USER.md").write_text("- Birthday: 20 March\n- Flying out on Friday\n")
    workspace.remember("母の誕生日は3月16日。")
    later(3 * 365)
    hits = workspace.recall("Anything I should know today?")
    assert [hit.snippet for hit in hits] == ["母の誕生日は3月16日。", "Birthday: 20 March"]


def test_what_is_past_outdated_or_erased_does_not_come_up(workspace, store, later):
    store(DENTIST, "Noted.", "My exam is on the 16th.")
    memory = workspace.remember("The user's flight is on 25 March")
    workspace.long_term.correct(memory.id, "The user's flight is on 26 March", None)
    workspace.forget("dentist")
    later(3)
    hits = workspace.recall("What's coming up?")
    assert [hit.text for hit in hits] == ["The user's flight is on 26 March"]


async def test_a_long_list_is_cut_and_says_so(store, later, agent, server):
    subjects = ["violin", "chemistry", "driving", "Spanish", "piano", "karate", "anatomy"]
    store(" ".join(f"My {name} exam is on March {16 + n}." for n, name in enumerate(subjects)))
    later(1)
    await agent.send(TASK)
    assert "2026-03-16, tomorrow: My violin exam" in server.last
    assert "Later ones left out: 2." in server.last


async def test_todays_reminders_are_told_unasked_and_later_ones_when_asked(
    workspace, agent, server
):
    lines = "- 2026-03-14 23:50: Wind the clock\n- 2026-03-20 09:00: Pay the rent\n"
    (workspace.path / "REMINDERS.md").write_text(lines)
    await agent.send(TASK)
    assert "a reminder: Wind the clock" in server.last
    assert "rent" not in server.last.partition("Coming up")[2]
    await agent.send("What's coming up?")
    assert "Fri 2026-03-20 09:00, a reminder: Pay the rent" in server.last
