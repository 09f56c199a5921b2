from datetime import date, datetime

import pytest

from hermesish.nlp.briefing_requests import asked_until
from hermesish.nlp.upcoming_dates import upcoming_dates

SAID_AT = datetime.fromisoformat("2026-12-09T10:00+09:00")  # A Wednesday.


@pytest.mark.parametrize(
    ("text", "day"),
    [
        ("The dentist is on the 14th.", "2026-12-14"),
        ("dentist on the 3rd at 10", "2027-01-03"),
        ("I have my driving test on the 20th of next month", "2027-01-20"),
        ("We fly to Lisbon on 4 February, can you suggest a book?", "2027-02-04"),
        ("My talk is on Jan 12th.", "2027-01-12"),
        ("The grant report is due 2028-03-01.", "2028-03-01"),
        ("I booked the van for Friday.", "2026-12-11"),
        ("My sister arrives on Friday the 18th.", "2026-12-18"),
        ("I have an interview tomorrow.", "2026-12-10"),
        ("My exam is in two weeks.", "2026-12-23"),
        ("I see the vet on Tuesday next week.", "2026-12-15"),
        ("The tax return is due by the end of January.", "2027-01-31"),
        ("I have to send the form by the end of the month.", "2026-12-31"),
        ("My interview was moved from the 14th to the 16th.", "2026-12-16"),
        ("I failed on Monday, and I resit on January 8.", "2027-01-08"),
        ("The user has a dentist appointment on January 6.", "2027-01-06"),
        ("歯医者は１４日です。", "2026-12-14"),
        ("来月の20日に引っ越します", "2027-01-20"),
        ("1/15に面接がある", "2027-01-15"),
        ("来週の金曜日に母が来る。", "2026-12-18"),
        ("レポートの締め切りは今月末。", "2026-12-31"),
        ("健康診断を2月3日に予約した", "2027-02-03"),
    ],
)
def test_a_statement_gives_the_day_that_it_looks_ahead_to(text, day):
    assert [str(found.day) for found in upcoming_dates(text, SAID_AT)] == [day]


@pytest.mark.parametrize(
    "text",
    [
        "I went to the dentist on the 3rd.",
        "We met on March 5 and talked for hours.",
        "I painted the shed on Saturday.",
        "My office is on the 14th floor.",
        "I use 3/4 of a cup.",
        "Write a story that starts on 3 March.",
        "Will it rain tomorrow?",
        "I cancelled the dentist on the 14th.",
        "I swim every Friday.",
        "My invoice is dated December 2.",
        "Sam wrote:\n> My flight is on January 6.",
        "薬は1日3回飲む。",
        "3日間の旅行に行きたい",
        "3日に病院へ行った。",
    ],
)
def test_other_dates_give_none(text):
    assert upcoming_dates(text, SAID_AT) == []


@pytest.mark.parametrize(
    ("text", "day"),
    [
        ("Mina's birthday is on 2 November.", "2030-11-02"),
        ("Birthday: March 3, 1985", "2030-03-03"),
        ("I was born on 29 February.", "2030-03-01"),
        ("母の誕生日は12月1日。", "2030-12-01"),
    ],
)
def test_a_birthday_comes_round_every_year(text, day):
    (found,) = upcoming_dates(text, SAID_AT)
    assert str(found.next_from(date(2030, 1, 1))) == day


def test_a_birthday_party_happens_once():
    (found,) = upcoming_dates("Mina's birthday party is on 20 December.", SAID_AT)
    assert found.next_from(date(2026, 12, 21)) is None


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("Anything I should know today?", "2026-12-23"),
        ("morning, what's on today", "2026-12-23"),
        ("What have I got tomorrow?", "2026-12-23"),
        ("any deadlines coming up?", "2026-12-23"),
        ("What does my week look like?", "2026-12-23"),
        ("Do I have anything next month?", "2027-01-31"),
        ("今日の予定は？", "2026-12-23"),
        ("今週なにかあったっけ", "2026-12-23"),
        ("来月の予定を教えて", "2027-01-31"),
        ("Anything I should know about sourdough?", None),
        ("What's on TV tonight?", None),
        ("What is the delay due to?", None),
        ("What did we do today?", None),
        ("明日は予定がある。", None),
    ],
)
def test_a_question_about_what_is_coming_up_is_recognised(text, last):
    assert asked_until(text, SAID_AT.date()) == (last and date.fromisoformat(last))
