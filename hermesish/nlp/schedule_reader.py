"""Reads a schedule as people type it, in English or Japanese."""

import re
import unicodedata
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo

from cronsim import CronSim, CronSimError
from msgspec import Struct
from msgspec.structs import replace

from hermesish.errors import UsageError
from hermesish.nlp.future_days import NotATime, month_and_day, of_kind, possible_days, weekdays_in
from hermesish.nlp.schedules import (
    EARLIEST_DAY,
    Cue,
    Interval,
    Once,
    Repeating,
    Schedule,
    clock_time,
)
from hermesish.nlp.time_of_day import DEFAULT_TIME, AmbiguousTime, times_of_day, zone_in, zone_name
from hermesish.nlp.time_phrases import (
    ORDINALS,
    Part,
    amounts,
    normalize_phrase,
    split_phrase,
    unit_of,
)
from hermesish.text import lazy_pattern, one_line

MAX_WHEN_CHARACTERS = 120

_CUE = lazy_pattern(
    r"(?:when(?:ever)?|if|(?:the )?next time) (?:"
    r"(?:i|we) (?:next )?(?:mention|(?:talk|speak|ask|chat) about|bring up|discuss) (.+?)"
    r"|(.+?) (?:next )?(?:comes? up|(?:is|are|gets?) mentioned))(?: again| next)?"
    r"|(?:今度|次に)?、?(.+?)(?:の(?:話題?|こと|件|名前))?(?:が(?:話題に)?(?:出|で)た|の話(?:題?になっ|をし)た)"
    r"(?:ら|とき|時)に?",
    re.I,
)
_CRON = lazy_pattern(r"(?:cron )?`?((?:[\d*][\d*,/-]* ){2}[\d*L][\w*,/-]*(?: [\w*,/#-]+){2})`?")
_SECONDS = {"second": 1, "minute": 60, "hour": 3600}
_EVERY = {
    "minute": "毎分",
    "hour": "hourly 毎時",
    "day": "daily nightly 毎日 隔日",
    "week": "weekly fortnightly 毎週 隔週",
    "month": "monthly 毎月 隔月",
    "year": "yearly annually 毎年",
}
_NAMES_A_DAY = ("date", "relative", "duration", "weekdays")
_DEFAULT_TIMES = [timedelta(hours=DEFAULT_TIME.hour)]
_YEARS = range(1971, 2200)
_Bound = tuple[date, list[Part]]
"""The first or last day of a series, and the parts that name it."""


class Reading(Struct, frozen=True):
    schedule: Schedule
    words: str
    """Words for it that mean the same on any day."""
    is_relative: bool = False
    """Whether the typed words would mean another time on another day."""


def read_schedule(
    text: str, now: datetime, *, asks: bool = True, month_first: bool = False
) -> Reading:
    """Raises AmbiguousTime with a question, NotATime, or a UsageError for an impossible time.

    Unless it `asks`, 3:30 is read on a 24-hour clock. `month_first` says how to read 3/4.
    """
    typed = " ".join(unicodedata.normalize("NFKC", text[: 10 * MAX_WHEN_CHARACTERS]).split())
    try:
        if len(typed) > MAX_WHEN_CHARACTERS:
            raise NotATime
        if cue := _CUE.fullmatch(typed):
            return Reading(Cue(cue[cue.lastindex or 0].strip("\"'“”「」")), typed, True)
        if cron := _CRON.fullmatch(typed):
            return _from_cron(cron[1])
        if not (parts := split_phrase(normalize_phrase(typed))):
            raise NotATime
        reader = _Reader(parts, now, asks, month_first or not typed.isascii())
        repeats = any(part.kind == "every" or part.get("plural") for part in parts)
        is_working_days = any(part.get("work") or part.get("last") for part in parts)
        return reader.repeating(typed) if repeats or is_working_days else reader.once()
    except (NotATime, OverflowError, ValueError):
        raise NotATime(
            f"“{one_line(text, 60)}” is not a time that I know. Write one such as "
            '"2027-01-14 09:00", "in 20 minutes", "every Friday at 17:00" or 明日の9時.'
        ) from None


def _from_cron(cron: str) -> Reading:
    try:
        CronSim(cron, datetime.now(UTC))
    except CronSimError as error:
        raise UsageError(f"“{cron}” is not a valid cron expression: {error}.") from None
    return Reading(Repeating((cron,)), f"cron {cron}")


def _as_words(once: Once) -> str:
    clock = once.at.isoformat(" ", "seconds" if once.at.second else "minutes")
    return f"{clock} {zone_name(once.zone)}".strip()


class _Reader:
    def __init__(self, parts: list[Part], now: datetime, asks: bool, month_first: bool) -> None:
        self._parts = parts
        self._moment = now
        self._zone = zone_in(parts)
        self._now = clock_time(now, self._zone)
        self._asks = asks
        self._month_first = month_first

    def once(self) -> Reading:
        parts, today = self._parts, self._now.date()
        lengths = [each for part in of_kind(parts, "duration") for each in amounts(part.match[0])]
        if any(unit in _SECONDS for _, unit in lengths):
            once = self._after(lengths)
            return Reading(once, _as_words(once), True)
        days = self._days(parts)
        is_today = days in ([], [today]) and not any(part.get("year") for part in parts)
        times = times_of_day(parts, asks=self._asks, now=self._now.time() if is_today else None)
        if len(times) > 1 or not (days or times):
            raise NotATime
        if not times and days == [today] and self._asks and self._now.time() >= DEFAULT_TIME:
            raise AmbiguousTime("At what time today?")
        since_midnight = (times or _DEFAULT_TIMES)[0]
        days = days or [today, today + timedelta(1)]
        options = [datetime.combine(day, time()) + since_midnight for day in days]
        if not self._asks and of_kind(parts, "date"):  # Today's date, typed late, is not next year.
            del options[1:]
        once = Once(next((at for at in options if at > self._now), options[-1]), self._zone)
        if once.at.year not in _YEARS:
            raise UsageError(f"The year should be from {_YEARS[0]} to {_YEARS[-1]}.")
        return Reading(once, _as_words(once), not any(part.get("year") for part in parts))

    def _after(self, lengths: list[tuple[float, str]]) -> Once:
        seconds = _SECONDS | {"day": 86_400, "week": 7 * 86_400}
        if len(of_kind(self._parts, "duration")) < len(self._parts):
            raise NotATime
        if any(unit not in seconds for _, unit in lengths):
            raise NotATime
        length = sum(number * seconds[unit] for number, unit in lengths)
        step = 60 if length and length % 60 == 0 else 1
        epoch = round((self._moment.timestamp() + length) / step) * step
        moment = datetime.fromtimestamp(epoch, UTC).astimezone()
        at = clock_time(moment, None)
        # With its zone it survives a journey, and the hour that comes twice in autumn.
        needs_zone = length >= 3600 or at.astimezone() != moment
        zone: tzinfo | None = timezone(moment.utcoffset() or timedelta()) if needs_zone else None
        return Once(at, zone)

    def _days(self, parts: list[Part]) -> list[date]:
        return possible_days(parts, self._now.date(), month_first=self._month_first)

    def repeating(self, typed: str) -> Reading:
        first, last = self._take_bound("from"), self._take_bound("until")
        if of_kind(self._parts, "relative", "duration", "next"):
            raise NotATime
        every, unit = self._frequency()
        times = times_of_day(self._parts, asks=self._asks)
        start = first[0] if first else self._now.date()
        weekdays = self._cron_weekdays(unit)
        if unit in _SECONDS and not (weekdays or len(times) > 1 or last):
            return self._interval(typed, every * _SECONDS[unit], first, times)
        if unit in _SECONDS:
            clocks, every = _steps_within_a_day(every * _SECONDS[unit] // 60, times), 1
        elif len(times) > 1 and of_kind(self._parts, "from", "until"):
            raise NotATime
        else:
            minutes = (each.seconds // 60 for each in times or _DEFAULT_TIMES)
            clocks = [f"{minute % 60} {minute // 60}" for minute in minutes]
        days, is_from_start = self._cron_days(unit, weekdays, start)
        if any(each.days for each in times) and days != ["* * *"]:
            raise AmbiguousTime("Which day is that? Give a time from 00:00 to 23:59.")
        crons = tuple(f"{clock} {day}" for clock in clocks for day in days)
        schedule = Repeating(crons, self._zone, start)
        if every > 1:  # The count starts at the first time that it can.
            after = datetime.combine(start - timedelta(1), time()) if first else self._now
            start = next(schedule.following(after)).date()
        has_start = bool(first) or every > 1 or is_from_start
        schedule = replace(
            schedule,
            first_day=start if has_start else EARLIEST_DAY,
            last_day=last[0] if last else schedule.last_day,
            every=every,
            unit=unit,
        )
        words = self._without(typed, first, last) + f" from {start}" * has_start
        return Reading(schedule, f"{words} until {last[0]}" if last else words)

    def _interval(
        self, typed: str, seconds: int, first: _Bound | None, times: list[timedelta]
    ) -> Reading:
        if seconds < 60 or of_kind(self._parts, "date", "last_day", "until"):
            raise NotATime
        step, zone = timedelta(seconds=seconds), self._zone
        start = datetime.combine(first[0] if first else self._now.date(), time())
        words = self._without(typed, first) + f" from {start:%F}" * bool(first or times)
        if times:
            start += times[0]
        elif not first and 3600 % seconds:
            start = self._now.replace(second=0, microsecond=0)
            words += f" from {start:%F %H:%M}"
        return Reading(Interval(clock_time(start.replace(tzinfo=zone), UTC), step), words)

    def _take_bound(self, kind: str) -> _Bound | None:
        """Remove "from DAY" or "until DAY" from the parts."""
        parts = self._parts
        for index, part in enumerate(parts):
            at = index + (1 if part.match[0].isascii() else -1)
            if part.kind != kind or not 0 <= at < len(parts):
                continue
            named = parts[at : at + (2 if parts[at].kind == "next" else 1)]
            if named[-1].kind in _NAMES_A_DAY:
                self._parts = [each for each in parts if each != part and each not in named]
                return self._days(named)[0], [part, *named]
        return None

    def _without(self, typed: str, *bounds: _Bound | None) -> str:
        if not (taken := [part for bound in bounds if bound for part in bound[1]]):
            return typed
        text = taken[0].match.string
        for start, end in sorted((part.match.span() for part in taken), reverse=True):
            text = f"{text[:start]} {text[end:]}"
        return " ".join(text.split())

    def _frequency(self) -> tuple[int, str]:
        every, units = 1, set()
        for part in of_kind(self._parts, "every"):
            word = part.get("word")
            if word:
                units.add(next(unit for unit, words in _EVERY.items() if word in words.split()))
            elif part.get("unit"):
                units.add(unit_of(part.get("unit")))
            if part.get("other") or word.startswith(("隔", "fort")):
                every = 2
            elif part.get("count"):
                every = int(part.get("count"))
            if part.get("skip") and not units & set(_SECONDS):  # 1日おき leaves one day out.
                if every > 1:
                    raise AmbiguousTime(f"Is that every {every} or every {every + 1}? Use ごと.")
                every = 2
        if len(units) > 1 and units & set(_SECONDS):
            units.discard("day")
        if len(units) > 1 or every < 1:
            raise NotATime
        if units:
            return every, units.pop()
        if dates := of_kind(self._parts, "date", "last_day"):
            return every, "year" if dates[0].get("month") or dates[0].get("one") else "month"
        if of_kind(self._parts, "nth"):
            if of_kind(self._parts, "nth")[0].match[0] in ("second", "2nd"):
                raise AmbiguousTime("Do you mean every other week, or the second of the month?")
            return every, "month"
        if of_kind(self._parts, "weekdays"):
            return every, "week"
        if of_kind(self._parts, "part"):
            return every, "day"
        raise NotATime

    def _cron_weekdays(self, unit: str) -> str:
        days = [str(day + 1) for day in weekdays_in(self._parts)]
        nths = " ".join(part.match[0] for part in of_kind(self._parts, "nth"))
        if bool(nths) != (unit == "month" and bool(days)):
            raise NotATime
        words = re.findall(rf"{'|'.join(ORDINALS)}|\d|last|最終", nths)
        ends = [
            "L" if word in ("last", "最終") else f"#{ORDINALS.get(word, word)}" for word in words
        ]
        return ",".join(day + end for day in days for end in ends or [""])

    def _cron_days(self, unit: str, weekdays: str, start: date) -> tuple[list[str], bool]:
        """Cron's last three fields, and whether they come from the starting day."""
        dates = of_kind(self._parts, "date", "last_day")
        if (dates and (weekdays or unit not in ("month", "year"))) or (weekdays and unit == "year"):
            raise NotATime
        if weekdays or unit not in ("week", "month", "year"):
            return [f"* * {weekdays or '*'}"], False
        if unit == "week":
            return [f"* * {start.isoweekday()}"], True
        named: list[tuple[int | None, int]] = [
            month_and_day(part, month_first=self._month_first)
            if part.kind == "date"
            else (None, 31)
            for part in dates
        ]
        fields = []
        for month, day in named or [(start.month if unit == "year" else None, start.day)]:
            if (month is None) == (unit == "year"):
                raise NotATime
            try:
                date(2000, 1 if month is None else month, day)
            except ValueError:
                raise UsageError(f"There is no date {dates[0].match[0]}.") from None
            # A month that is too short has it on its last day.
            fields.append(f"{'L' if day == 31 else day} {month or '*'} *")
            fields += ["L 2 *"] * (day in (29, 30) and month in (None, 2))
        return fields, not dates


def _steps_within_a_day(minutes: int, times: list[timedelta]) -> list[str]:
    """Cron's first two fields, for a step from the first time up to the second."""
    if minutes < 1 or len(times) not in (0, 2):
        raise NotATime
    first, last = [min(int(each.total_seconds()) // 60, 1439) for each in times] or (0, 1439)
    hours: dict[int, list[str]] = {}
    for minute in range(first, last + 1, minutes):
        hours.setdefault(minute % 60, []).append(str(minute // 60))
    return [f"{minute} {','.join(each)}" for minute, each in hours.items()]
