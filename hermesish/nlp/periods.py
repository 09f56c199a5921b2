"""A period as people write it, in English or Japanese: one date expression, or a range of two."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from hermesish.errors import UsageError
from hermesish.nlp.dates import Days, DaysMention, find_days, midnight, zone_of
from hermesish.nlp.tokenizer import normalize_line
from hermesish.text import lazy_pattern, one_line

_MAX_CHARACTERS = 200
_RANGE = lazy_pattern(r" ?(?:to|until|till|through|thru|and|&|\.{2,3}|[-–—~〜]|から|と) ?(?:the )?")
_WEEKDAY_BEFORE_DATE = lazy_pattern(r"(?:on |last )?(?!yester)[a-z]{3,6}day,? (?:the )?")
_SINCE = lazy_pattern(r"since (?:the )?$")
_ONWARD = lazy_pattern(r" onwards?| ?\.\.$|から|以降|以来")
_FILLER = lazy_pattern(
    r"\b(?:in|on|at|of|for|from|over|during|between|the|this)\b|まで|の|[\s\"'.,?]"
)


class Period(Struct, frozen=True):
    """From `start` up to, and not including, `end`, in epoch seconds."""

    start: float
    end: float
    zone: tzinfo | None
    """Where its days begin and end. None is the system's zone."""

    def local_time(self, epoch: float) -> datetime:
        return datetime.fromtimestamp(epoch, self.zone).astimezone(self.zone)

    def day_at(self, epoch: float) -> "Period":
        """The part of the period that is on the same day as this moment."""
        day = self.local_time(epoch).date()
        start, end = midnight(day, self.zone), midnight(day + timedelta(1), self.zone)
        # Where clocks go back at midnight, a day's last hour comes after the next day has begun.
        end = end if end > epoch else end + 24 * 3600
        return replace(self, start=max(self.start, start), end=min(self.end, end))

    def __str__(self) -> str:
        days = (f"{self.local_time(epoch):%Y-%m-%d}" for epoch in (self.start, self.end - 0.001))
        return " to ".join(dict.fromkeys(days))


class PeriodMention(NamedTuple):
    start: int
    end: int
    period: Period


def parse_period(text: str, now: datetime, name: str = "timeline") -> Period:
    """The text must be a period and nothing else. `name` is what took it, for the error."""
    if period := as_period(text, now):
        return period
    raise UsageError(
        f'{name} takes a date such as 2026-03-14, 2026-03, "last week" or 先月, '
        f"not “{one_line(text, 60)}”."
    )


def as_period(text: str, now: datetime) -> Period | None:
    if len(text) > _MAX_CHARACTERS:
        return None
    normalized = normalize_line(text)
    for form in (normalized, f"past {normalized}"):  # For "week" and "3 days".
        for start, end, period in find_periods(form, now):
            if not _FILLER.sub("", f"{form[:start]} {form[end:]}"):
                return period
    return None


def period_between(since: str, until: str, now: datetime) -> Period:
    """From the start of one to the end of the other. Either may be empty, or an ISO 8601 time."""

    def bound(text: str, name: str) -> Period:
        with suppress(ValueError, OverflowError, OSError):
            if ":" in text:
                moment = datetime.fromisoformat(text.strip())
                epoch = moment.replace(tzinfo=moment.tzinfo or zone_of(now)).timestamp()
                return Period(max(0, epoch), max(0, epoch) + 1, None)
        return parse_period("today" if text.strip().lower() == "now" else text, now, name)

    start = bound(since, "since").start if since else 0
    end = bound(until or "today", "until").end
    if start >= end:
        raise UsageError(f"`since` is after {'`until`' if until else 'today'}.")
    return Period(start, end, zone_of(now))


def find_periods(normalized: str, now: datetime) -> Iterator[PeriodMention]:
    """A date that fits several years or months means the latest that has begun."""
    today, zone = now.date(), zone_of(now)
    mentions = find_days(normalized, today)
    while mentions:
        first = mentions.pop(0)
        start = first.start
        if mentions and _WEEKDAY_BEFORE_DATE.fullmatch(normalized, start, mentions[0].start):
            first = mentions.pop(0)
        end = first.end
        begun = [days for days in first.candidates if days[0] <= today] or [first.candidates[0]]
        days = begun[0]
        if mentions and (joint := _RANGE.fullmatch(normalized, end, mentions[0].start)):
            second = mentions.pop(0)
            end = second.end
            days = _range(begun, second, normalized[joint.end() : end])
        elif since := _SINCE.search(normalized, 0, start):
            start, days = since.start(), (days[0], max(days[1], today + timedelta(1)))
        elif onward := _ONWARD.match(normalized, end):
            end, days = onward.end(), (days[0], max(days[1], today + timedelta(1)))
        yield PeriodMention(
            start, end, Period(midnight(days[0], zone), midnight(days[1], zone), zone)
        )


def _range(starts: list[Days], second: DaysMention, text: str) -> Days:
    """The latest start that has an end after it, and the nearest such end."""
    for first, _ in starts:
        ends = list(second.candidates)
        if not second.relative:  # In "Monday to Friday" or "Dec 28 to Jan 3", it may lie ahead.
            ends += (
                end for found in find_days(text, first + timedelta(7)) for end in found.candidates
            )
        if later := [end for _, end in ends if end > first]:
            return first, min(later)
    return second.candidates[0][0], starts[0][1]  # Written backwards: "today and yesterday".
