"""The times that a query names, in English and Japanese."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone, tzinfo

from msgspec import Struct

from hermesish.text import lazy_pattern

Days = tuple[date, date]
"""From the first up to, and not including, the second."""

_MONTHS = """january february march april may june july august september october november
december""".split()  # noqa: SIM905
SHORT_MONTHS = [month[:3] for month in _MONTHS]
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SPELT = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
NUMBERS = {word: n for row in (_SPELT, "一二三四五六七八九十") for n, word in enumerate(row, 1)}
NUMBERS |= {"a": 1, "an": 1}
_VAGUE_NUMBERS = {"couple": 2, "few": 3, "several": 5, "数": 3}
UNITS = {"日": "day", "週": "week", "月": "month", "年": "year"}
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_SEASONS |= {"春": 3, "夏": 6, "秋": 9, "冬": 12}
_RELATIVE_PERIODS = {
    "the day before yesterday": ("day", 2),
    **dict.fromkeys(("一昨日", "おととい"), ("day", 2)),
    **dict.fromkeys(("yesterday", "last night", "昨日", "きのう", "昨夜", "昨晩"), ("day", 1)),
    **dict.fromkeys(("today", "this morning", "今日", "今朝"), ("day", 0)),
    **{"先々週": ("week", 2), "先々月": ("month", 2), "一昨年": ("year", 2), "昨年": ("year", 1)},
    **{"先週": ("week", 1), "先月": ("month", 1), "去年": ("year", 1)},
    **{"今週": ("week", 0), "今月": ("month", 0), "今年": ("year", 0)},
    **{"the week before last": ("week", 2), "the month before last": ("month", 2)},
    **{f"last {unit}": (unit, 1) for unit in ("week", "month", "year")},
    **{f"this {unit}": (unit, 0) for unit in ("week", "month", "year")},
}
_YEARS_BACK = 10

MONTH = f"(?P<month>{'|'.join(_MONTHS)}|{'|'.join(SHORT_MONTHS)}|sept)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(NUMBERS)})"
_ANY_COUNT = rf"(?:a )?(?P<count>\d{{1,3}}|{'|'.join(NUMBERS | _VAGUE_NUMBERS)})(?: of)?"
_UNIT = "(?P<unit>day|week|month|year)s?"
_JAPANESE_UNIT = "[かヶカケヵ]?(?P<unit>[日週月年])間?"
_WEEKDAY = f"(?P<weekday>{'|'.join(WEEKDAYS)})"
_WEEK = "(?P<named>last week|this week)"


class DateMention(Struct, frozen=True):
    """Where a query names a time, and the periods that it may mean, in epoch seconds."""

    start: int
    end: int
    spans: tuple[tuple[float, float], ...]
    relative: bool


class DaysMention(Struct, frozen=True):
    """The same in calendar days, the latest first."""

    start: int
    end: int
    candidates: tuple[Days, ...]
    relative: bool


def month_start(year: int, month: int) -> date:
    return date(year + (month - 1) // 12, (month - 1) % 12 + 1, 1)


def period_ago(today: date, unit: str, count: int) -> Days:
    if unit == "day":
        return today - timedelta(count), today - timedelta(count - 1)
    if unit == "week":
        monday = today - timedelta(today.weekday() + 7 * count)
        return monday, monday + timedelta(7)
    if unit == "month":
        month = today.month - count
        return month_start(today.year, month), month_start(today.year, month + 1)
    return date(today.year - count, 1, 1), date(today.year - count + 1, 1, 1)


def _count(match: re.Match[str]) -> int:
    count = match.groupdict().get("count") or "1"
    return (NUMBERS | _VAGUE_NUMBERS).get(count) or int(count)


def _years(parts: dict[str, str], today: date) -> list[int]:
    if parts.get("year"):
        return [int(parts["year"])]
    if parts.get("named"):
        return [today.year - _RELATIVE_PERIODS[parts["named"]][1]]
    return list(range(today.year, today.year - _YEARS_BACK, -1))


def _calendar(match: re.Match[str], today: date) -> Iterator[Days]:
    parts = match.groupdict()
    name = parts.get("month")
    for year in _years(parts, today):
        if not name:
            yield date(year, 1, 1), date(year + 1, 1, 1)
            continue
        month = int(name) if name.isdecimal() else SHORT_MONTHS.index(name[:3]) + 1
        if match[0].startswith("last ") and (year, month) >= (today.year, today.month):
            continue
        day = parts.get("day")
        with suppress(ValueError):  # Not every year has a 29 February.
            first = date(year, month, int(day or 1))
            last = first.replace(day=int(parts.get("last_day") or first.day))
            yield first, last + timedelta(1) if day else month_start(year, month + 1)


def _day_of_month(match: re.Match[str], today: date) -> Iterator[Days]:
    for months_back in range(12 * _YEARS_BACK):
        with suppress(ValueError):
            day = month_start(today.year, today.month - months_back).replace(day=int(match["day"]))
            yield day, day + timedelta(1)


def _season(match: re.Match[str], today: date) -> list[Days]:
    month, parts = _SEASONS[match["season"]], match.groupdict()
    years = _years(parts, today)
    spans = [(month_start(year, month), month_start(year, month + 3)) for year in years]
    return [span for span in spans if span[1] <= today][:1] if parts.get("last") else spans


def _ago(match: re.Match[str], today: date) -> list[Days]:
    unit = UNITS.get(match["unit"], match["unit"])
    first, end = period_ago(today, unit, _count(match))
    # "Two weeks ago" is approximate, not a calendar week.
    margin = timedelta({"week": 3, "month": 10}.get(unit, 0))
    return [(first - margin, end + margin)]


def _past(match: re.Match[str], today: date) -> list[Days]:
    unit = match.groupdict().get("unit", "week")
    days = {"day": 1, "week": 7, "month": 31, "year": 366}[UNITS.get(unit, unit)] * _count(match)
    return [(today - timedelta(days), today + timedelta(1))]


def _weekday(match: re.Match[str], today: date) -> list[Days]:
    name = match["weekday"]
    number = WEEKDAYS.index(name) if name in WEEKDAYS else "月火水木金土日".index(name)
    if week := match.groupdict().get("named"):
        day = period_ago(today, *_RELATIVE_PERIODS[week])[0] + timedelta(number)
    else:
        day = today - timedelta((today.weekday() - number - 1) % 7 + 1)
    return [(day, day + timedelta(1))]


def _weekend(match: re.Match[str], today: date) -> list[Days]:
    monday = period_ago(today, "week", 0)[0]
    return [(monday - timedelta(2), monday)]


def _latest_weekend(match: re.Match[str], today: date) -> list[Days]:
    """The one that has begun, on a Saturday or Sunday."""
    return _weekend(match, today + timedelta(2))


def _today(match: re.Match[str], today: date) -> list[Days]:
    return [period_ago(today, "day", 0)]


def _named(match: re.Match[str], today: date) -> list[Days]:
    return [period_ago(today, *_RELATIVE_PERIODS[match["named"]])]


_NAMED_YEAR = "(?P<named>一昨年|去年|昨年|今年)の?"
_SEASON = f"(?P<season>{'|'.join(_SEASONS)})"
_Parser = Callable[[re.Match[str], date], Iterable[Days]]
# The most specific first. The flag says whether the expression is relative to today.
_DATE_PATTERNS: tuple[tuple[str, _Parser, bool], ...] = (
    (rf"{_YEAR}[-/](?P<month>\d\d?)(?:[-/](?P<day>\d\d?))?", _calendar, False),
    (rf"(?:{_YEAR}年の?|{_NAMED_YEAR})?(?P<month>\d\d?)月(?:(?P<day>\d\d?)日)?", _calendar, False),
    (rf"{_DAY} (?:of )?{MONTH}(?:,? ?{_YEAR})?", _calendar, False),
    (rf"{MONTH}\.? {_DAY}(?:,? ?{_YEAR})?", _calendar, False),
    (rf"{MONTH},? (?:of )?{_YEAR}", _calendar, False),
    (rf"(?:in|during|of|last|early|late|mid)[ -]{MONTH}", _calendar, False),
    (rf"{_SEASON} (?:of )?{_YEAR}", _season, False),
    (rf"(?:(?P<last>last) |{_NAMED_YEAR}){_SEASON}", _season, True),
    (rf"{_COUNT} (?P<unit>day|week|month|year)s? ago", _ago, True),
    (rf"{_COUNT}[かヶカケヵ]?(?P<unit>[日週月年])間?(?:ほど|くらい|ぐらい)?前", _ago, True),
    (rf"(?:last|past) {_COUNT} (?P<unit>day|week|month|year)s?", _past, True),
    (rf"(?:last|on) (?P<weekday>{'|'.join(WEEKDAYS)})", _weekday, False),
    ("(?:(?P<named>先週|今週)の?)?(?P<weekday>[月火水木金土日])曜日?", _weekday, False),
    ("last weekend|先週末", _weekend, True),
    (f"(?P<named>{'|'.join(_RELATIVE_PERIODS)})", _named, True),
    (rf"(?:in|during|of) {_YEAR}", _calendar, False),
    (rf"{_YEAR}年", _calendar, False),
)
_TO_DAY = r"(?: ?[-–~〜] ?| to )(?P<last_day>\d\d?)(?:st|nd|rd|th)?"
# Too ambiguous in any text ("you may march on"), but clear where a period is expected.
_LOOSE_PATTERNS: tuple[tuple[str, _Parser, bool], ...] = (
    (
        rf"{MONTH}\.? {_DAY}{_TO_DAY}(?! {'| '.join(SHORT_MONTHS)})(?:,? ?{_YEAR})?",
        _calendar,
        False,
    ),
    (rf"(?<![-/]){_DAY}{_TO_DAY} {MONTH}(?:,? ?{_YEAR})?", _calendar, False),
    (rf"(?:last|past|previous) {_ANY_COUNT} {_UNIT}", _past, True),
    (rf"(?:past|the last) {_UNIT}", _past, True),
    ("my (?P<unit>week|month|year)(?! (?:last|this|in|on|yesterday))", _past, True),
    (rf"(?:ここ|この|過去|直近|最近)の?{_ANY_COUNT}{_JAPANESE_UNIT}", _past, True),
    (rf"{_ANY_COUNT} {_UNIT} (?:ago|back)", _ago, True),
    ("lately|recently|the other day|最近|このところ|この前|この間|先日", _past, True),
    (rf"(?:on )?{_WEEKDAY},? (?:of )?{_WEEK}", _weekday, True),
    (rf"{_WEEK},? (?:on )?{_WEEKDAY}", _weekday, True),
    (_WEEKDAY, _weekday, False),
    ("weekend|今?週末|土日", _latest_weekend, True),
    (
        "this (?:afternoon|evening)|tonight|my day(?! (?:last|on|yesterday))|本日|きょう|今夜",
        _today,
        True,
    ),
    (rf"(?:this |the |この|今年の){_SEASON}", _season, True),
    (r"(?P<day>\d\d?)(?:st|nd|rd|th|日)", _day_of_month, False),
    (rf"(?<![-/])(?P<month>\d\d?)/{_DAY}(?!/)", _calendar, False),
    (MONTH, _calendar, False),
    (_YEAR, _calendar, False),
)
_MAY_NAME_DATE = lazy_pattern(
    rf"[\d日週月年曜朝夜晩]|おととい|きのう|day|week|month|year|last|morning|\b{MONTH}\b"
)


def find_date_mention(normalized: str, now: datetime) -> DateMention | None:
    """The most specific time that normalized text names. A month with no year may be any year's."""
    if not _MAY_NAME_DATE.search(normalized):
        return None
    if (found := next(_mentions(normalized, now.date(), _DATE_PATTERNS), None)) is None:
        return None
    zone = zone_of(now)
    spans = tuple((midnight(day, zone), midnight(end, zone)) for day, end in found.candidates)
    return DateMention(found.start, found.end, spans, found.relative)


def find_days(normalized: str, today: date) -> list[DaysMention]:
    """Every time that the text names, even loosely, in order. Of two that overlap, the longer."""
    found: list[DaysMention] = []
    mentions = _mentions(normalized, today, _DATE_PATTERNS + _LOOSE_PATTERNS)
    for mention in sorted(mentions, key=lambda mention: mention.start - mention.end):
        if all(mention.end <= other.start or other.end <= mention.start for other in found):
            found.append(mention)
    return sorted(found, key=lambda mention: mention.start)


def _mentions(
    normalized: str, today: date, patterns: Iterable[tuple[str, _Parser, bool]]
) -> Iterator[DaysMention]:
    for pattern, parse, relative in patterns:
        for match in re.finditer(f"(?<![a-z0-9])(?:{pattern})(?![a-z0-9])", normalized):
            with suppress(ValueError, OverflowError):
                if candidates := tuple(days for days in parse(match, today) if days[0] < days[1]):
                    yield DaysMention(match.start(), match.end(), candidates, relative)


def zone_of(now: datetime) -> tzinfo | None:
    """None for the system's zone, whose offset on another day may differ from today's."""
    is_fixed = isinstance(now.tzinfo, timezone)
    return None if is_fixed and now.utcoffset() == now.astimezone().utcoffset() else now.tzinfo


def midnight(day: date, zone: tzinfo | None) -> float:
    return datetime.combine(day, time(), zone).timestamp()
