"""The times of day and the zone in a phrase."""

import re
from datetime import time, timedelta, timezone, tzinfo

from hermesish.errors import UsageError
from hermesish.nlp.time_phrases import DAY_PARTS, Part

DEFAULT_TIME = time(9)

_USUAL_HOURS = {"morning": 9, "noon": 12, "afternoon": 14, "evening": 18, "night": 20}
_DAY = timedelta(days=1)


class AmbiguousTime(UsageError):
    """Its message is the question to ask."""


def times_of_day(parts: list[Part], *, asks: bool, now: time | None = None) -> list[timedelta]:
    """As the time since midnight, which is over a day for "tonight at 1" and 25時.

    `now` is given if the day is today. Unless it `asks`, 3:30 is read on a 24-hour clock.
    """
    found, day_parts = [], [(index, _day_part(part)) for index, part in enumerate(parts)]
    named = {index: name for index, name in day_parts if name}
    unused = dict(named)
    for index, part in enumerate(parts):
        if part.kind == "time":
            # Japanese names the part of the day before the hour, and English after it.
            side = -1 if "時" in part.match[0] else 1
            nearest = min(named, key=lambda at: abs(at - index - side / 2), default=-1)
            if not (part.get("half") and named.get(nearest) in ("noon", "midnight")):
                unused.pop(nearest, None)
            found.append(_clock(part, named.get(nearest, ""), asks, now))
    names = set(unused.values())
    if "midnight" in names:
        names.discard("night")
    found += [timedelta(hours=_USUAL_HOURS.get(name, 24)) for name in names]
    return sorted(set(found))


def _day_part(part: Part) -> str:
    if part.kind == "part":
        return part.match.lastgroup or ""
    if part.kind not in ("relative", "every"):
        return ""
    names = (name for name in reversed(DAY_PARTS) if re.search(DAY_PARTS[name], part.match[0]))
    return next(names, "")


def _clock(part: Part, day_part: str, asks: bool, now: time | None) -> timedelta:
    hour, minute = int(part.get("hour")), int(part.get("minute") or 0)
    second, half = int(part.get("second") or 0), part.get("half")
    is_japanese = "時" in part.match[0]
    if hour > (12 if half else 29 if is_japanese else 24) or minute > 59 or second > 59:
        raise UsageError(f"There is no time {part.match[0]}.")
    minute += {"half": 30, "半": 30, "quarter": 15}.get(part.get("past"), 0)
    minute -= 15 * bool(part.get("to"))
    if half:
        hour = hour % 12 + 12 * (half == "pm")
    elif day_part in ("night", "midnight") and hour <= 12:
        hour = hour % 12 + (24 if hour % 12 < 5 else 12)
    elif day_part in ("afternoon", "evening") or (day_part == "noon" and hour < 6):
        hour += 12 * (hour < 12)
    elif not day_part and 0 < hour < 12 and part.get("hour")[0] != "0":
        has_colon = ":" in part.match[0]
        if asks or not has_colon:
            hour = _morning_or_afternoon(hour, minute, 6 if has_colon or is_japanese else 8, now)
    return timedelta(hours=hour, minutes=minute, seconds=second)


def _morning_or_afternoon(hour: int, minute: int, earliest: int, now: time | None) -> int:
    """An hour from `earliest` on means the morning, unless that is over and the evening is not."""
    if now and hour * 60 + minute <= now.hour * 60 + now.minute < (hour + 12) * 60 + minute:
        return hour + 12
    if hour >= earliest:
        return hour
    morning, afternoon = (divmod(each * 60 + minute, 60) for each in (hour, hour + 12))
    raise AmbiguousTime("Do you mean {:02}:{:02} or {:02}:{:02}?".format(*morning, *afternoon))


def zone_in(parts: list[Part]) -> tzinfo | None:
    part = next((part for part in parts if part.kind == "zone"), None)
    if part is None:
        return None
    if name := part.get("name"):
        return _named_zone(name)
    offset = "+9" if part.match[0] in ("jst", "日本時間") else part.get("offset") or "+0"
    digits = offset[1:].replace(":", "")
    hours, minutes = (digits[:-2], digits[-2:]) if len(digits) > 2 else (digits, "0")
    distance = timedelta(hours=int(hours), minutes=int(minutes))
    if distance >= _DAY:
        raise UsageError(f"There is no time zone {part.match[0]}.")
    return timezone(-distance if offset[0] == "-" else distance)


def _named_zone(name: str) -> tzinfo:
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

    try:
        return ZoneInfo(name.title())
    except ZoneInfoNotFoundError:  # Listing them all is slow, and few are spelt otherwise.
        if found := next((key for key in available_timezones() if key.lower() == name), None):
            return ZoneInfo(found)
    raise UsageError(f"There is no time zone {name.title()}. Name one such as Europe/London.")


def zone_name(zone: tzinfo | None) -> str:
    """As `zone_in` reads it."""
    return re.sub(r"(?<=[-+])0|:00$", "", str(zone)) if zone else ""
