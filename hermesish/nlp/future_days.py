"""The day that a phrase names, looking ahead from today."""

from calendar import monthrange
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta

from hermesish.errors import UsageError
from hermesish.nlp.dates import SHORT_MONTHS, WEEKDAYS, month_start, period_ago
from hermesish.nlp.relative_dates import OFFSETS
from hermesish.nlp.time_of_day import AmbiguousTime
from hermesish.nlp.time_phrases import JAPANESE_WEEKDAYS, Part, amounts

_MONTHS_AHEAD = 12 * 8  # Far enough for any 29 February.


class NotATime(UsageError):
    """The words do not add up to a time."""


def of_kind(parts: list[Part], *kinds: str) -> list[Part]:
    return [part for part in parts if part.kind in kinds]


def weekdays_in(parts: list[Part]) -> list[int]:
    """Monday is 0."""
    found: set[int] = set()
    for part in of_kind(parts, "weekdays"):
        if part.get("first"):
            first, last = (
                _weekday(part.get("first")),
                _weekday(part.get("last") or part.get("first")),
            )
            found.update((first + ahead) % 7 for ahead in range((last - first) % 7 + 1))
        else:
            found.update(range(5) if part.get("work") else (5, 6))
    return sorted(found)


def _weekday(name: str) -> int:
    if name.isascii():
        return [day[:3] for day in WEEKDAYS].index(name[:3])
    return JAPANESE_WEEKDAYS.index(name[0])


def month_and_day(part: Part, *, month_first: bool) -> tuple[int | None, int]:
    if part.get("one"):
        one, other = int(part.get("one")), int(part.get("other"))
        if one != other and 0 < min(one, other) <= max(one, other) <= 12 and not month_first:
            names = [SHORT_MONTHS[number - 1].title() for number in (other, one)]
            raise AmbiguousTime(f"Do you mean {one} {names[0]} or {other} {names[1]}?")
        return (one, other) if one <= 12 else (other, one)
    name, day = part.get("month"), int(part.get("day"))
    if not name:
        return None, day
    return int(name) if name.isdecimal() else SHORT_MONTHS.index(name[:3]) + 1, day


def possible_days(parts: list[Part], today: date, *, month_first: bool) -> list[date]:
    """In order. There are several for "Friday" or "the 14th", and none if no day is named."""
    dates, relative = of_kind(parts, "date", "last_day"), of_kind(parts, "relative", "duration")
    weekdays = weekdays_in(parts)
    is_a_range = len(weekdays) > 1 and weekdays != [5, 6]
    if len(dates) > 1 or len(relative) > 1 or is_a_range or of_kind(parts, "nth"):
        raise NotATime
    first, end = _period(relative[0], today) if relative else (today, date.max)
    if dates:
        days = list(_dates(dates[0], first, end, month_first))
        if not days:
            raise UsageError(f"There is no date {dates[0].match[0]}.")
        if weekdays and days[0].weekday() not in weekdays:
            name = WEEKDAYS[days[0].weekday()].title()
            raise AmbiguousTime(f"{days[0]} is a {name}. Which day do you mean?")
        return days[:1] if weekdays else days[:2]
    if weekdays:
        ahead = (first + timedelta(days) for days in range(min(15, (end - first).days)))
        days = [day for day in ahead if day.weekday() in weekdays]
        if not days or (relative and (end - first).days > 7):
            raise AmbiguousTime("Which day do you mean?")
        return [_next_weekday(days, today)] if of_kind(parts, "next") else days
    if of_kind(parts, "next"):
        raise NotATime
    if relative and (end - first).days > 1:
        raise AmbiguousTime(f"Which day from {max(first, today)} to {end - timedelta(1)}?")
    return [first] if relative else []


def _period(part: Part, today: date) -> tuple[date, date]:
    if part.kind == "relative":
        unit, offset = OFFSETS[part.match[0]]
        return period_ago(today, unit, -offset)
    day = today
    for number, unit in amounts(part.match[0]):
        if not number.is_integer():
            raise NotATime
        if unit in ("month", "year"):
            month = month_start(day.year, day.month + int(number) * (12 if unit == "year" else 1))
            day = month.replace(day=min(day.day, monthrange(month.year, month.month)[1]))
        else:
            day += timedelta(number * (7 if unit == "week" else 1))
    return day, day + timedelta(1)


def _dates(part: Part, first: date, end: date, month_first: bool) -> Iterator[date]:
    is_last = part.kind == "last_day"
    month, day = (None, 0) if is_last else month_and_day(part, month_first=month_first)
    if year := part.get("year"):
        with suppress(ValueError):
            yield date(int(year), month or 0, day)
        return
    for ahead in range(_MONTHS_AHEAD):
        start = month_start(first.year, first.month + ahead)
        with suppress(ValueError):
            found = start.replace(day=monthrange(start.year, start.month)[1] if is_last else day)
            if month in (None, found.month) and first <= found < end:
                yield found


def _next_weekday(days: list[date], today: date) -> date:
    """It is the coming one to some people, and that of next week to others."""
    coming = next(day for day in days if day > today)
    if coming < period_ago(today, "week", -1)[0]:
        later = coming + timedelta(7)
        raise AmbiguousTime(f"Do you mean {coming:%A} {coming} or {later}?")
    return coming
