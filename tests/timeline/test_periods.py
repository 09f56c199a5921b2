import time
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermesish.errors import UsageError
from hermesish.nlp.dates import find_date_mention
from hermesish.nlp.periods import as_period, parse_period, period_between
from hermesish.nlp.recap_requests import find_recap_request, has_topic

NOW = datetime(2026, 3, 11, 12, tzinfo=UTC)  # A Wednesday.


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Last Week", "2026-03-02 to 2026-03-08"),
        ("the week before last", "2026-02-23 to 2026-03-01"),
        ("past week", "2026-03-04 to 2026-03-11"),
        ("3 days", "2026-03-08 to 2026-03-11"),
        ("the last couple of days", "2026-03-09 to 2026-03-11"),
        ("december", "2025-12-01 to 2025-12-31"),
        ("last March", "2025-03-01 to 2025-03-31"),
        ("2025", "2025-01-01 to 2025-12-31"),
        ("Feb 29", "2024-02-29"),
        ("Tuesday last week", "2026-03-03"),
        ("Monday, March 2", "2026-03-02"),
        ("the weekend", "2026-03-07 to 2026-03-08"),
        ("since Monday", "2026-03-09 to 2026-03-11"),
        ("Monday to Friday", "2026-03-09 to 2026-03-13"),
        ("Dec 28 to Jan 3", "2025-12-28 to 2026-01-03"),
        ("March 2-5", "2026-03-02 to 2026-03-05"),
        ("between 1 Feb and 5 March 2024", "2024-02-01 to 2024-03-05"),
        ("2026-01-05..2026-02", "2026-01-05 to 2026-02-28"),
        ("today and yesterday", "2026-03-10 to 2026-03-11"),
        ("先週", "2026-03-02 to 2026-03-08"),
        ("先週から", "2026-03-02 to 2026-03-11"),
        ("過去１０日間", "2026-03-01 to 2026-03-11"),
        ("2月14日から20日まで", "2026-02-14 to 2026-02-20"),
        ("去年の3月", "2025-03-01 to 2025-03-31"),
    ],
)
def test_a_period_is_understood(text, expected):
    assert str(parse_period(text, NOW)) == expected


@pytest.mark.parametrize("text", ["", "soon", "2026-02-31", "2026-13", "last week's boiler"])
def test_what_is_no_period_is_refused(text):
    with pytest.raises(UsageError, match="takes a date such as"):
        parse_period(text, NOW)


def test_bounds_take_dates_and_times():
    assert str(period_between("last week", "", NOW)) == "2026-03-02 to 2026-03-11"
    period = period_between("2026-03-01T09:00:00+09:00", "2026-03-02", NOW)
    assert (period.end - period.start) / 3600 == 48
    with pytest.raises(UsageError, match="`since` is after `until`"):
        period_between("today", "yesterday", NOW)


def test_days_begin_at_midnight_on_both_sides_of_a_clock_change(monkeypatch):
    monkeypatch.setenv("TZ", "America/New_York")
    time.tzset()
    zone = ZoneInfo("America/New_York")
    expected = tuple(datetime(2026, 3, day, tzinfo=zone).timestamp() for day in (2, 9))
    for now in (NOW.astimezone(), NOW.astimezone(zone)):
        period = parse_period("last week", now)
        assert (period.start, period.end) == expected
        assert find_date_mention("last week", now).spans == (expected,)


def test_a_clock_in_another_zone_than_the_systems_decides_the_day():
    period = parse_period("today", NOW.astimezone(timezone(timedelta(hours=13))))
    assert period.local_time(period.start).isoformat() == "2026-03-12T00:00:00+13:00"


@pytest.mark.parametrize(
    "text",
    [
        "What did we do last week?",
        "wat did we talk abt last week",
        "Remind me what I was working on last week",
        "Could you give me a quick recap of last week?",
        "last week, what went on?",
        "which topics came up between March 2 and March 8?",
        "Show me last week's chats",
        "先週何したっけ",
        "先週はどんな話をしましたか？",
        "先週の振り返りをお願い",
        "先週やったことをまとめて",
    ],
)
def test_a_request_for_a_recap_is_recognised(text):
    request = find_recap_request(text, NOW)
    assert str(request.period) == "2026-03-02 to 2026-03-08"
    assert not has_topic(request.rest)


@pytest.mark.parametrize(
    ("text", "rest"),
    [
        ("The audit is at noon. What did I do yesterday?", "audit"),
        ("Draft an email to Ana about what we did last week", "ana"),
        ("先週やったことを田中さんへのメールにして", "田中"),
    ],
)
def test_a_recap_may_be_part_of_a_task(text, rest):
    assert rest in find_recap_request(text, NOW).rest


@pytest.mark.parametrize(
    "text",
    [
        "What should I do today?",
        "What did we decide about the boiler last week?",
        "What did I recently get promoted to?",
        "What happened yesterday in Lisbon?",
        "Summarise last week's football results",
        "I wrote a summary yesterday",
        "How was your day today?",
        "What did we do?",
        "今日は何をしたらいい？",
        "昨日何食べたっけ",
        "昨日は何もしなかった",
        "今日やることをまとめて",
    ],
)
def test_a_topic_a_plan_or_news_is_no_request_for_a_recap(text):
    assert find_recap_request(text, NOW) is None


PIECES = "what did we|last|999|0|31|years|ago|to|since|feb|2026|-|/|月|日|から|何した|monday|\ud800"


@given(st.lists(st.sampled_from([*PIECES.split("|"), " ", " "]), max_size=12).map("".join))
def test_any_text_gives_a_real_period_or_none(text):
    request = find_recap_request(text, NOW)
    for period in filter(None, (as_period(text, NOW), request and request.period)):
        assert period.start < period.end
        assert str(period)
