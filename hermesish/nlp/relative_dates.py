"""Turns "yesterday" and the like into dates, in text that will be read on another day."""

import re
from datetime import datetime, timedelta

from hermesish.text import lazy_pattern

_DAYS = {
    **{"the day before yesterday": -2, "the day after tomorrow": 2, "一昨日": -2, "明後日": 2},
    **dict.fromkeys(("yesterday", "last night", "昨日", "昨夜", "きのう"), -1),
    **dict.fromkeys(("today", "tonight", "this morning", "今日", "今朝", "今夜"), 0),
    **dict.fromkeys(("tomorrow", "明日", "あした"), 1),
}
_WEEKS = {"last week": -7, "next week": 7, "先週": -7, "来週": 7}
_RELATIVE = lazy_pattern(rf"(?<![a-z])(?:{'|'.join([*_DAYS, *_WEEKS])})(?![a-z])", re.I)


def resolve_relative_dates(text: str, said_at: datetime) -> str:
    """Relative to the message, in its own time zone, however much later it is read."""

    def absolute(match: re.Match[str]) -> str:
        word = match[0].lower()
        day = said_at.date() + timedelta(_DAYS.get(word) or _WEEKS.get(word, 0))
        if word in _WEEKS:
            monday = day - timedelta(day.weekday())
            return f"in the week of {monday}" if word.isascii() else f"{monday}の週"
        return f"on {day}" if word.isascii() else str(day)

    return _RELATIVE.sub(absolute, text)
