"""Notes the dates that "yesterday" and the like stand for, in text that is read on another day."""

import re
from collections.abc import Iterator
from datetime import date, datetime, timedelta

from hermesish.nlp.dates import NUMBERS, UNITS, WEEKDAYS, period_ago
from hermesish.text import HIRAGANA, KANJI, QUOTATION, lazy_pattern

# By unit, the words for each distance from the present.
_WORDS = {
    "day": {
        -3: "一昨昨日|一昨々日|さきおととい",
        -2: "the day before yesterday|day before yesterday|一昨日|おととい",
        -1: "yesterday|last night|昨日|昨夜|昨晩|きのう",
        0: "today|tonight|this morning|this afternoon|this evening|今日|今朝|今夜|今晩",
        1: "tomorrow|明日|あした",
        2: "the day after tomorrow|day after tomorrow|明後日|あさって",
        3: "明々後日|明明後日|しあさって",
    },
    "week": {
        -2: "the week before last|先々週",
        -1: "last week|先週",
        0: "this week|今週",
        1: "next week|来週",
        2: "the week after next|再来週",
    },
    "month": {
        -2: "the month before last|先々月",
        -1: "last month|先月",
        0: "this month|今月",
        1: "next month|来月",
        2: "the month after next|再来月",
    },
    "year": {
        -2: "the year before last|一昨年|おととし",
        -1: "last year|去年|昨年",
        0: "this year|今年",
        1: "next year|来年",
        2: "the year after next|再来年",
    },
}
OFFSETS = {
    word: (unit, offset)
    for unit, rows in _WORDS.items()
    for offset, words in rows.items()
    for word in words.split("|")
}
_WEEKDAY = rf"{'|'.join(WEEKDAYS)}|[月火水木金土日]曜日?"
_EXPRESSION = lazy_pattern(
    rf"(?P<word>{'|'.join(sorted(OFFSETS, key=len, reverse=True))})"
    rf"(?:(?<=週)の?(?P<day_of_week>{_WEEKDAY}))?"
    rf"|(?P<direction>next|last) (?P<weekday>{_WEEKDAY})"
    rf"|(?P<count>\d{{1,3}}|{'|'.join(NUMBERS)})(?: (?P<unit>day|week|month|year)s? "
    r"(?:ago|(?P<ahead>from now))|(?P<kanji>日|週間|[かヶカ]月|年)(?:前|(?P<later>後)))",
    re.I,
)
# What shows the expression to be part of a longer word, number or phrase.
_ENGLISH_BEFORE = lazy_pattern(
    r"(?:[a-z\d/_-]|\d[.,]|\b(?:the|my|our|his|her|their|its|half|\w+ty|hundred(?: and)?) )$", re.I
)
_ENGLISH_AFTER = lazy_pattern(r"[A-Za-z\d/_]|\.[a-z]| (?!I\b)[A-Z]")
_JAPANESE_BEFORE = lazy_pattern(rf"[{KANJI}々\d.]$")
_JAPANESE_AFTER = lazy_pattern(
    rf"(?!午[前後]|[朝昼夜晩中末]|夕方|[一二三四五六七八九十]+[時日月])[{KANJI}]|さん|ちゃん|くん"
)
_INSIDE_KANA = lazy_pattern(rf"(?![はがも])[{HIRAGANA}]{{2}}")


def with_resolved_dates(text: str, said_at: datetime) -> str:
    """The text unchanged, followed by a note such as "(yesterday = 2026-03-09)"."""
    dates = resolved_dates(text, said_at)
    note = "; ".join(f"{words} = {day}" for words, day in dates.items() if day not in text)
    return f"{text} ({note})" if note else text


def resolved_dates(text: str, said_at: datetime) -> dict[str, str]:
    """By expression, in the time zone of `said_at`. What may be a name or a title is left out."""
    return {match[0]: _resolve(match, said_at.date()) for match in _expressions(text)}


def _expressions(text: str) -> Iterator[re.Match[str]]:
    unquoted = QUOTATION.sub(lambda quote: "_" * len(quote[0]), text)
    for match in _EXPRESSION.finditer(unquoted):
        words, start, end = match[0], match.start(), match.end()
        before = unquoted[max(0, start - 20) : start]
        if words.isascii():
            is_title = words[0].isupper() and re.search(r"[A-Za-z] $", before)
            follows = _ENGLISH_AFTER.match(unquoted, end)
            # After a word in lower case, a capital starts a name: "yesterday Anna called".
            continues = follows and (words[0].isupper() or not follows[0].startswith(" "))
            is_part = is_title or continues or _ENGLISH_BEFORE.search(before)
        else:
            is_part = _JAPANESE_BEFORE.search(before) or _JAPANESE_AFTER.match(unquoted, end)
            is_part = is_part or _INSIDE_KANA.match(before[-1:] + words[0])
        # 出発の3日前 counts from the departure.
        if not is_part and not (match["kanji"] and before.endswith(("の", "ら", "る", "た"))):
            yield match


def _resolve(match: re.Match[str], today: date) -> str:
    if match["weekday"]:
        # "Next Friday" is the coming one to some people, and that of next week to others.
        step, weekday = 1 if match["direction"].lower() == "next" else -1, match["weekday"]
        distance = (step * (_weekday_number(weekday) - today.weekday()) - 1) % 7 + 1
        days = {today + timedelta(step * distance), _day_of_week(today, step, weekday)}
        return " or ".join(map(str, sorted(days)))
    if match["word"]:
        unit, offset = OFFSETS[match["word"].casefold()]
    else:
        unit = (match["unit"] or UNITS[match["kanji"].strip("間かヶカ")]).lower()
        count = NUMBERS.get(match["count"].lower()) or int(match["count"])
        offset = count if match["ahead"] or match["later"] else -count
    if match["day_of_week"]:
        return str(_day_of_week(today, offset, match["day_of_week"]))
    first, end = period_ago(today, unit, -offset)
    if unit == "week":
        return f"{first}{' to ' if match[0].isascii() else '〜'}{end - timedelta(1)}"
    return str(first)[: {"day": 10, "month": 7, "year": 4}[unit]]


def _weekday_number(name: str) -> int:
    return WEEKDAYS.index(name.lower()) if name.isascii() else "月火水木金土日".index(name[0])


def _day_of_week(today: date, weeks_ahead: int, name: str) -> date:
    return period_ago(today, "week", -weeks_ahead)[0] + timedelta(_weekday_number(name))
