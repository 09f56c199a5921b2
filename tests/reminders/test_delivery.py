"""What is due and when. The clock starts at noon UTC on Saturday 2026-03-14."""

from datetime import datetime, timedelta

import pytest

from hermesish.commands import reminder_actions as actions
from hermesish.reminders.cues import cued_by
from hermesish.reminders.delivery import deliver
from hermesish.store.locks import try_lock


@pytest.fixture
def at(workspace, clock):
    """What is delivered at a time, given in UTC."""

    def at(moment):
        if isinstance(moment, str):
            moment = datetime.fromisoformat(f"{moment}Z")
        clock.now, shown = moment, []
        deliver(workspace.reminders.agenda, workspace.logs, moment, {"chat": shown.append})
        return [str(each) for each in shown]

    return at


def deliveries(at, start, hours):
    times = (datetime.fromisoformat(f"{start}Z") + timedelta(hours=n / 2) for n in range(2 * hours))
    return [f"{time:%d %H:%M}" for time in times for _ in at(time)]


def test_a_reminder_comes_once_and_not_early(write, at):
    write("- 2026-03-14 15:00: Stretch\n")
    assert at("2026-03-14 14:59:59") == []
    assert at("2026-03-14 15:00") == ["Reminder: Stretch"]
    assert at("2026-03-14 15:00") == at("2026-03-20 15:00") == []


def test_missed_repeats_come_as_one_that_says_how_late(write, at):
    write("- every day at 08:30: Tablets\n")
    assert at("2026-03-14 13:00") == []
    assert at("2026-03-17 11:30") == [
        "Reminder (due Tue 2026-03-17 08:30, 3 hours late; due 3 times since the last): Tablets"
    ]
    assert at("2026-03-18 08:30") == ["Reminder: Tablets"]


@pytest.mark.parametrize(
    ("when", "day", "expected"),
    [
        ("every day at 01:30", "2026-03-29", ["29 01:00"]),  # The clock skips 01:30.
        ("every day at 01:30", "2026-10-25", ["25 00:30"]),  # It shows 01:30 twice.
        ("2026-10-25 01:30", "2026-10-25", ["25 00:30"]),
        ("every 90 minutes", "2026-10-25", ["25 01:30", "25 03:00"]),
    ],
)
def test_the_clocks_change(move_to, clock, write, at, when, day, expected):
    move_to("Europe/London")
    clock.now = datetime.fromisoformat(f"{day} 00:00Z")
    write(f"- {when}: Check the oven\n")
    assert deliveries(at, f"{day} 00:00", 4) == expected


def test_after_a_flight_west_a_morning_does_not_come_twice(move_to, write, at):
    move_to("Asia/Tokyo")
    write("- every day at 08:30: Tablets\n")
    assert at("2026-03-14 23:30") == ["Reminder: Tablets"]
    move_to("America/Los_Angeles")
    assert at("2026-03-15 00:00") == at("2026-03-15 15:30") == []
    assert at("2026-03-16 15:30") == ["Reminder: Tablets"]


def test_after_a_flight_east_only_a_time_with_no_zone_moves(move_to, workspace, write, at):
    write("- 2026-03-14 18:00: Local\n- 2026-03-14 18:00 UTC: Fixed\n")
    actions.add(workspace, "in 6 hours", "Elapsed")
    move_to("Asia/Tokyo")
    assert at("2026-03-14 13:00") == ["Reminder (due Sat 2026-03-14 18:00, 4 hours late): Local"]
    assert at("2026-03-14 18:00") == ["Reminder: Fixed", "Reminder: Elapsed"]


def test_a_clock_that_was_a_year_ahead_silences_nothing(write, at):
    write("- every day at 08:30: Tablets\n")
    assert len(at("2027-03-15 09:00")) == 1
    assert at("2026-03-15 08:30") == ["Reminder: Tablets"]


def test_a_corrected_text_is_not_delivered_again(write, at):
    write("- 2026-03-14 15:00: Strech\n")
    assert at("2026-03-14 15:00")
    write("# Mine\n* 2026-03-14 15:00: Stretch\n")
    assert at("2026-03-14 15:05") == []


def test_a_typed_tomorrow_does_not_move_with_the_days(write, at):
    write("- tomorrow at 9: Bins\n")
    assert at("2026-03-15 09:00") == ["Reminder: Bins"]
    assert at("2026-03-16 09:00") == []


def test_nothing_is_sent_while_another_process_is_delivering(workspace, write, at):
    write("- 2026-03-14 15:00: Stretch\n")
    with try_lock(workspace.path, "reminders"):
        assert at("2026-03-14 15:00") == []
    assert at("2026-03-14 15:01") == ["Reminder: Stretch"]


def test_snooze_and_done(workspace, write, at):
    write("- 2026-03-14 15:00: Stretch\n- every day at 16:00: Tea\n")
    at("2026-03-14 15:00")
    assert "15:10" in actions.snooze(workspace, actions.find(workspace, ""))
    assert at("2026-03-14 15:09") == []
    assert at("2026-03-14 15:10") == ["Reminder: Stretch"]
    assert actions.finish(workspace, actions.find(workspace, "")) == "Done: Stretch"
    assert at("2026-03-14 16:00") == ["Reminder: Tea"]
    assert "until Sun 2026-03-15 16:00" in actions.finish(workspace, actions.find(workspace, ""))
    assert workspace.reminders.path.read_text() == (
        "- [x] 2026-03-14 15:00: Stretch\n- every day at 16:00: Tea\n"
    )


@pytest.mark.parametrize(
    ("when", "message", "is_cued"),
    [
        ("when Kenta comes up", "Lunch with kenta's sister", True),
        ("when the allotment comes up", "How are the allotments?", True),
        ("when Ken comes up", "Kenta rang", False),
        ("健太さんの話が出たら", "明日、健太と会う", True),
        ("健太さんの話が出たら", "明日は雨", False),
    ],
)
def test_cues(workspace, clock, write, when, message, is_cued):
    assert write(f"- {when}: Ask for the ladder\n")
    assert bool(cued_by(message, workspace.reminders.agenda, clock())) == is_cued
