from datetime import UTC, datetime
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermesish.errors import UsageError
from hermesish.nlp.schedule_reader import read_schedule
from hermesish.nlp.schedules import Cue, clock_time
from hermesish.nlp.time_of_day import AmbiguousTime

NOW = datetime(2026, 12, 29, 14, 10, 5, tzinfo=UTC)  # A Tuesday.
LATER = datetime(2027, 6, 3, 1, 2, tzinfo=UTC)

ONCE = {
    "2027-01-14 09:00": [
        "2027-01-14 09:00",
        "2027-01-14T09:00",
        "2027/1/14",
        "２０２７－０１－１４　９：００",
        "Jan 14",
        "on the 14th",
        "Thursday 14 January at 9am",
        "January 14th, 2027 at 9 a.m.",
        "14/1",
        "1月14日(木) 9時",
        "来月の十四日",
    ],
    "2026-12-29 14:12": ["in two minutes", "2 minutes", "in 2m", "2分後", "二分後に"],
    "2026-12-29 14:10:35": ["in 30 seconds"],
    "2026-12-29 14:40": ["in half an hour", "thirty minutes from now"],
    "2026-12-29 15:40 UTC": ["in an hour and a half", "in 1h30m", "1時間半後", "in 1.5 hours"],
    "2026-12-29 19:00": ["at 7", "7pm", "tonight at 7", "today 19:00", "今夜7時", "午後7時"],
    "2026-12-29 15:30": ["at 3:30", "half past three", "3時半"],
    "2026-12-30 00:00": ["at midnight", "tonight at 12", "tonight at midnight"],
    "2026-12-30 01:00": ["今日の25時", "1am", "01:00"],
    "2026-12-30 09:00": ["tomorrow at 9", "tomorrow", "tomorrow morning", "明日の朝", "明日9時"],
    "2026-12-30 12:00": ["tomorrow at noon", "tomorrow 12pm", "明日の正午"],
    "2026-12-31 18:00": ["the day after tomorrow in the evening", "あさっての夕方", "月末 18:00"],
    "2027-01-01 09:00": ["on Friday", "this fri", "in 3 days", "金曜日", "今度の金曜"],
    "2027-01-04 09:00": ["next Monday", "Monday next week", "来週の月曜"],
    "2027-01-05 09:00": ["Tuesday", "in a week"],
    "2027-02-28 09:00": ["in 2 months", "2か月後"],
    "2028-02-29 09:00": ["29 Feb"],
    "2027-03-04 09:00": ["3/4 9時"],
    "2027-01-14 09:00 Asia/Tokyo": ["2027-01-14 9:00 Asia/Tokyo"],
    "2027-01-14 09:00 UTC+9": ["2027-01-14T09:00:00+09:00", "Jan 14 9am JST"],
    "2027-01-14 09:00 UTC-3:30": ["2027-01-14 09:00 -03:30"],
}
REPEATING = {
    "12-30 08:30, 12-31 08:30, 01-01 08:30, 01-04 08:30": [
        "every weekday at 08:30",
        "weekdays 8:30am",
        "Mon-Fri 8:30",
        "平日 8時半",
        "毎週月〜金 8:30",
    ],
    "01-04 09:00, 01-11 09:00": ["毎週月曜 9:00", "Mondays", "every Monday morning"],
    "12-30 19:00, 01-01 19:00, 01-04 19:00": ["every Mon, Wed and Fri at 7pm", "毎週月水金 19時"],
    "12-29 20:00, 12-30 08:00": ["daily at 8am and 8pm", "毎日朝8時と夜8時"],
    "12-30 07:00, 12-31 07:00": ["every morning at 7", "毎朝7時", "cron 0 7 * * *"],
    "01-05 09:00, 01-19 09:00": ["every other Tuesday", "隔週火曜", "every 2 weeks on Tuesday"],
    "12-30 09:00, 01-02 09:00": ["every 3 days", "3日ごと"],
    "01-05 09:00, 01-12 09:00": ["every week"],
    "12-31 09:00, 01-31 09:00, 02-28 09:00": [
        "every month on the 31st",
        "the last day of every month",
        "毎月末",
    ],
    "12-30 09:00, 01-30 09:00, 02-28 09:00": ["毎月30日"],
    "01-12 09:00, 01-26 09:00, 02-09 09:00": [
        "the second and fourth Tuesday of the month",
        "毎月第2・第4火曜",
    ],
    "01-29 09:00, 02-26 09:00": ["every last Friday", "毎月最終金曜日"],
    "03-03 09:00, 03-03 09:00": ["every year on 3 March", "every March 3rd", "毎年3月3日"],
    "12-29 14:15, 12-29 14:30": ["every 15 minutes", "15分おき"],
    "12-29 16:10, 12-29 18:10": ["every 2 hours", "2時間ごと"],
    "12-29 15:00, 12-29 17:00, 12-30 09:00": ["every 2 hours from 9am to 5pm on weekdays"],
    "01-01 09:00, 01-02 09:00, end": [
        "every day from Friday until Jan 2",
        "1月1日から1月2日まで毎日",
    ],
}


def cases(table):
    return [(words, expected) for expected, row in table.items() for words in row]


@pytest.mark.parametrize(("words", "expected"), cases(ONCE))
def test_one_time(words, expected):
    reading = read_schedule(words, NOW)
    assert reading.words == expected
    assert read_schedule(reading.words, LATER).schedule == reading.schedule


@pytest.mark.parametrize(("words", "expected"), cases(REPEATING))
def test_repeats(words, expected):
    reading, wanted = read_schedule(words, NOW), expected.split(", ")
    # What is written to the file must mean the same when it is read on another day.
    again = read_schedule(reading.words, NOW.replace(day=27), asks=False)
    for schedule in (reading.schedule, again.schedule):
        times = list(islice(schedule.following(clock_time(NOW, None)), len(wanted)))
        assert [*(f"{at:%m-%d %H:%M}" for at in times), "end"][: len(wanted)] == wanted
        assert [schedule.latest(at) for at in times] == times


@pytest.mark.parametrize(
    ("words", "topic"),
    [
        ("when Kenta comes up", "Kenta"),
        ("next time I mention the allotment", "the allotment"),
        ("健太の話が出たら", "健太"),
        ("今度、畑の話になったとき", "畑"),
    ],
)
def test_cues(words, topic):
    assert read_schedule(words, NOW).schedule == Cue(topic)


@pytest.mark.parametrize(
    ("words", "question"),
    [
        ("tomorrow at 7", "07:00 or 19:00"),
        ("明日の3時", "03:00 or 15:00"),
        ("every day at 3:30", "03:30 or 15:30"),
        ("next Friday", "2027-01-01 or 2027-01-08"),
        ("3/4", "3 Apr or 4 Mar"),
        ("next week", "Which day"),
        ("today", "what time"),
        ("Friday 14 January", "is a Thursday"),
        ("every second Tuesday", "every other week"),
    ],
)
def test_an_ambiguous_time_is_asked_about(words, question):
    with pytest.raises(AmbiguousTime, match=question):
        read_schedule(words, NOW)


@pytest.mark.parametrize(
    "words",
    [
        *("", "soon", "yesterday", "last Friday", "2027-02-30", "25:00", "13pm", "every"),
        *("every Friday except holidays", "every 0 days", "every 5 seconds", "every 30 February"),
        *("9999-01-01", "in 99999 years", "9am Asia/Nowhere", "cron 61 * * * *", "x" * 10**6),
    ],
    ids=lambda words: words[:30],
)
def test_what_is_no_time_is_refused(words):
    with pytest.raises(UsageError):
        read_schedule(words, NOW)


WORDS = " ".join(words for words, _ in cases(ONCE | REPEATING)).split()


@given(st.lists(st.sampled_from(WORDS), max_size=5))
def test_any_mix_of_words_is_read_or_refused(words):
    try:
        reading = read_schedule(" ".join(words), NOW)
    except UsageError:
        return
    now = clock_time(NOW, None)
    again = read_schedule(reading.words, NOW, asks=False).schedule
    assert next(again.following(now), None) == next(reading.schedule.following(now), None)
