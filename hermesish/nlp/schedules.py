"""When something is to happen: once, repeatedly, or when a topic comes up.

Times here are readings of a clock, with no zone. So 08:30 is one occurrence, however often a
change of clocks or of zone makes the clock show it.
"""

import heapq
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from itertools import count, groupby, takewhile

from cronsim import CronSim
from msgspec import Struct

EARLIEST_DAY = date(1970, 1, 1)
_SECOND = timedelta(seconds=1)


def clock_time(moment: datetime, zone: tzinfo | None) -> datetime:
    """What a clock in the zone shows at this moment. None is the system's zone."""
    return moment.astimezone(zone).replace(tzinfo=None, fold=0)


def moment_of(shown: datetime, zone: tzinfo | None) -> datetime:
    """When the clock first shows this time, or jumps past it. Given in the system's zone."""
    for minutes in range(24 * 60):
        later = shown + timedelta(minutes=minutes)
        if clock_time(moment := later.replace(tzinfo=zone).astimezone(UTC), zone) == later:
            break
    return moment.astimezone()


class Once(Struct, frozen=True):
    at: datetime
    zone: tzinfo | None = None
    """None is wherever the machine is at the time."""

    def latest(self, until: datetime) -> datetime | None:
        return self.at if self.at <= until else None

    def following(self, after: datetime) -> Iterator[datetime]:
        return iter([self.at] if self.at > after else [])


class Repeating(Struct, frozen=True):
    crons: tuple[str, ...]
    zone: tzinfo | None = None
    first_day: date = EARLIEST_DAY
    last_day: date = date(2200, 1, 1)
    every: int = 1
    unit: str = "day"
    """With `every` over 1, only every so many of these count, from that of `first_day`."""

    def latest(self, until: datetime) -> datetime | None:
        until = min(until, datetime.combine(self.last_day, time.max)).replace(microsecond=0)
        times = (CronSim(cron, until + _SECOND, reverse=True) for cron in self.crons)
        merged = heapq.merge(*times, reverse=True)
        begun = takewhile(lambda at: at.date() >= self.first_day, merged)
        return next(filter(self._counts, begun), None)

    def following(self, after: datetime) -> Iterator[datetime]:
        after = max(after, datetime.combine(self.first_day, time()) - _SECOND)
        merged = heapq.merge(*(CronSim(cron, after) for cron in self.crons))
        distinct = (at for at, _ in groupby(merged))
        return filter(self._counts, takewhile(lambda at: at.date() <= self.last_day, distinct))

    def _counts(self, at: datetime) -> bool:
        return (self._period(at.date()) - self._period(self.first_day)) % self.every == 0

    def _period(self, day: date) -> int:
        weeks, months = (day.toordinal() - 1) // 7, day.year * 12 + day.month
        return {"week": weeks, "month": months, "year": day.year}.get(self.unit, day.toordinal())


class Interval(Struct, frozen=True):
    """Every so many minutes or hours that really pass, so its clock is UTC."""

    start: datetime
    step: timedelta
    zone: tzinfo = UTC

    def latest(self, until: datetime) -> datetime | None:
        steps = (until - self.start) // self.step
        return self.start + steps * self.step if steps >= 0 else None

    def following(self, after: datetime) -> Iterator[datetime]:
        first = max(0, (after - self.start) // self.step + 1)
        return (self.start + steps * self.step for steps in count(first))


class Cue(Struct, frozen=True):
    topic: str


Timed = Once | Repeating | Interval
Schedule = Timed | Cue
