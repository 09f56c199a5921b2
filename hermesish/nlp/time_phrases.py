"""Splits "every other Tuesday at 7pm" or "来週の金曜 午後3時" into its parts."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from hermesish.nlp.dates import MONTH, NUMBERS, WEEKDAYS
from hermesish.nlp.relative_dates import OFFSETS
from hermesish.text import lazy_pattern

ORDINALS = {"first": 1, "second": 2, "third": 3, "fourth": 4, "fifth": 5}
JAPANESE_WEEKDAYS = "月火水木金土日"
UNIT_NAMES = {
    "second": "seconds?|secs?|s|秒",
    "minute": "minutes?|mins?|m|分間?",
    "hour": "hours?|hrs?|h|時間",
    "day": "days?|d|日間?",
    "week": "weeks?|wks?|w|週間?",
    "month": "months?|[かヶカケヵ箇]月",
    "year": "years?|yrs?|年",
}
DAY_PARTS = {
    "morning": "morning|朝|午前中?",
    "noon": "noon|midday|lunchtime|lunch|正午|お?昼",
    "afternoon": "afternoon|午後",
    "evening": "evening|夕方",
    "midnight": "midnight|深夜|真?夜中",
    "night": "night|夜|晩",
}

_TEENS = "eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = {"twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "ninety": 90}
_SPELT = {word: n for word, n in NUMBERS.items() if len(word) > 2}
_SPELT |= {word: n for n, word in enumerate(_TEENS.split(), 11)}
_SPELT_NUMBER = lazy_pattern(
    rf"\b(?:({'|'.join(_TENS)})(?:[ -]({'|'.join(_SPELT)}))?|({'|'.join(_SPELT)}))\b"
)
_KANJI_NUMBER = lazy_pattern("([二三四五六七八九]?十)?([一二三四五六七八九])?(?<=[一-龥])")
_IDIOMS = {
    r"\b(?:an?|1) hour and a half": "90 minutes",
    r"\bhalf an? hour": "30 minutes",
    r"\b(?:a )?quarter of an hour": "15 minutes",
    r"\ba couple(?: of)?": "2",
    r"\b(?:a )?fortnight\b": "2 weeks",
    r"\ban?(?= (?:second|min|hour|day|week|month|year))": "1",
    r"(?<=[\d ])([ap])\.m\b\.?": r"\1m",
    r"(?<=\d)t(?=\d\d:)": " ",
    "時間半": "時間30分",
    "半年": "6か月",
    "明朝": "明日朝",
    "本日|きょう": "今日",
    "あす": "明日",
    r"\b(?:tmrw?|tomorow|tommorr?ow)\b": "tomorrow",
}

_UNIT = "|".join(UNIT_NAMES.values())
_WEEKDAY = rf"(?:{'|'.join(WEEKDAYS)}|mon|tues?|weds?|thu(?:rs?)?|fri|sat|sun)"
_ONE_WEEKDAY = rf"{_WEEKDAY}|[{JAPANESE_WEEKDAYS}](?:曜日?)?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?:,? (?P<year>\d{4}))?"
_NTH = rf"(?:{'|'.join(ORDINALS)}|[1-5](?:st|nd|rd|th)|last)"
_AMOUNT = rf"\d{{1,5}}(?:\.\d+)? ?(?:{_UNIT})"
_HALF = r"(?: ?(?P<half>[ap]m))"
_AHEAD = sorted((word for word, (_, n) in OFFSETS.items() if n >= 0), key=len, reverse=True)

# At each place, the first that matches is taken.
_PARTS = [
    (kind, lazy_pattern(rf"(?:{pattern})(?:(?<![a-z])|(?![a-z]))(?:(?<!\d)|(?!\d))"))
    for kind, pattern in (
        ("date", r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)"),
        ("time", rf"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)?{_HALF}?"),
        ("zone", r"(?:utc|gmt)(?P<offset>[-+]\d\d?(?::?\d\d)?)?|z|jst|日本時間"),
        ("zone", r"(?:(?<= )|(?<=:\d\d:\d\d)|(?=\+))(?P<offset>[-+](?:0\d|1[0-4]):?\d\d)"),
        ("zone", r"(?P<name>(?:a[fmnstu]|eur|ind|pac)[a-z]+(?:/[a-z_-]+)+)"),
        ("every", rf"(?:every|each) (?:(?P<other>other )|(?P<count>\d{{1,3}}) ?)(?P<unit>{_UNIT})"),
        (
            "every",
            r"(?:every|each|of (?:the|every|each)) ?(?P<unit>minute|hour|day|week|month|year)",
        ),
        ("every", r"(?P<word>hourly|daily|nightly|weekly|fortnightly|monthly|yearly|annually)"),
        ("every", r"(?P<word>毎[分時日週月年]|隔[日週月])"),
        ("every", rf"(?P<count>\d{{1,3}})(?P<unit>{_UNIT})(?:ごと|毎|(?P<skip>おき))"),
        ("every", r"(?:every|each)(?P<other> other)?|毎"),
        ("duration", rf"(?:{_AMOUNT} ?)+(?:ほど|くらい|ぐらい)?(?:後|したら|[経た]ったら)"),
        ("duration", rf"\+?(?=[\d. ]+[a-z]){_AMOUNT}(?:(?:,| and)? ?{_AMOUNT})*"),
        ("nth", rf"{_NTH}(?:(?:,| and) {_NTH})*(?= {_WEEKDAY})"),
        ("nth", rf"(?:第[1-5](?:[・,、と]?第?[1-5])*|最終)(?=[{JAPANESE_WEEKDAYS}])"),
        ("last_day", r"last day|end(?= of)|月末|末日?"),
        ("date", r"(?:(?P<year>\d{4})年 ?)?(?P<month>\d\d?)月 ?(?P<day>\d\d?)日"),
        ("date", rf"{_DAY} (?:of )?{MONTH}{_YEAR}"),
        ("date", rf"{MONTH}\.? (?:the )?{_DAY}(?!:\d| ?[ap]m){_YEAR}"),
        ("date", r"(?P<one>\d\d?)/(?P<other>\d\d?)(?:/(?P<year>\d{4}))?"),
        ("date", r"(?P<one>\d\d?)\.(?P<other>\d\d?)\.(?P<year>\d{4})"),
        ("date", r"(?P<day>\d\d?)(?:st|nd|rd|th|日)"),
        ("time", r"(?P<hour>\d\d?)時(?:(?P<minute>\d\d?)分?|(?P<past>半))?"),
        ("time", rf"(?:(?P<past>half|quarter) past |(?P<to>quarter) to )(?P<hour>\d\d?){_HALF}?"),
        ("time", rf"(?P<hour>\d\d?)(?:\.(?P<minute>\d\d))?(?:{_HALF}| ?o'?clock)?"),
        ("relative", "|".join(_AHEAD)),
        ("weekdays", r"(?P<work>(?:week|work ?|working |business )day(?P<plural>s)?|平日)"),
        ("weekdays", r"(?P<weekend>weekend(?P<plural>s)?|週末)"),
        (
            "weekdays",
            rf"(?P<first>{_ONE_WEEKDAY}) ?(?:[-–~〜]|to|through|から) ?(?P<last>{_ONE_WEEKDAY})",
        ),
        ("weekdays", rf"(?P<first>{_WEEKDAY})(?P<plural>s)?"),
        (
            "weekdays",
            rf"(?P<first>[{JAPANESE_WEEKDAYS}])(?:曜日?|(?![一-龥])|(?=[{JAPANESE_WEEKDAYS}朝夜午]))",
        ),
        ("part", "|".join(f"(?P<{name}>{words})s?" for name, words in DAY_PARTS.items())),
        ("next", "next"),
        ("from", "from(?! now)|starting(?: from)?|beginning|between|から"),
        ("until", "until|till|through|to|[~〜]|まで(?!に)"),
        ("", r"from now|later|'? ?time|at|on|in|the|of|and|this|coming|by|around|about|after"),
        ("", r"[ ,、・&@()/.–-]|までに?|今度|次|[のにとは]|ごろ|頃|になったら"),
    )
]


class Part(NamedTuple):
    kind: str
    match: re.Match[str]

    def get(self, group: str) -> str:
        return self.match.groupdict().get(group) or ""


def normalize_phrase(text: str) -> str:
    """In lower case and ordinary width, with numbers as digits."""
    text = " ".join(unicodedata.normalize("NFKC", text).lower().replace("’", "'").split())
    text = _SPELT_NUMBER.sub(lambda m: str(_TENS.get(m[1], 0) + _SPELT.get(m[2] or m[3], 0)), text)
    if not text.isascii():
        text = _KANJI_NUMBER.sub(_kanji_number, text)
    for pattern, replacement in _IDIOMS.items():
        text = re.sub(pattern, replacement, text)
    return text


def _kanji_number(match: re.Match[str]) -> str:
    tens = NUMBERS.get(match[1][:-1], 1) * 10 if match[1] else 0
    return str(tens + NUMBERS.get(match[2], 0)) if match[0] else ""


def split_phrase(normalized: str) -> list[Part] | None:
    """None if any word of it is not about time."""
    parts, position = [], 0
    while position < len(normalized):
        if normalized[position] == " ":
            position += 1
            continue
        matches = (
            Part(kind, m) for kind, each in _PARTS if (m := each.match(normalized, position))
        )
        if (part := next(matches, None)) is None:
            return None
        position = part.match.end()
        if part.kind:
            parts.append(part)
    return parts


def unit_of(word: str) -> str:
    return next(unit for unit, names in UNIT_NAMES.items() if re.fullmatch(names, word))


def amounts(duration: str) -> Iterator[tuple[float, str]]:
    for match in re.finditer(rf"([\d.]+) ?({_UNIT})(?![a-z])", duration):
        yield float(match[1]), unit_of(match[2])
