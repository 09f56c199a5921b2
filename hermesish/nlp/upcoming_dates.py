"""The days that a statement looks ahead to: appointments, deadlines and birthdays."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import NamedTuple

from hermesish.nlp.dates import NUMBERS, DaysMention, find_days, period_ago
from hermesish.nlp.own_words import own_sentences
from hermesish.nlp.relative_dates import resolved_dates
from hermesish.nlp.sentence_classifier import bundled_classifiers
from hermesish.nlp.tokenizer import normalize_line
from hermesish.text import is_japanese, lazy_pattern

_MAX_CHARACTERS = 300
# Further ahead, a date with no year is more likely to be one just gone.
_MAX_DAYS_WITHOUT_YEAR = 300
_MAY_NAME_DAY = lazy_pattern(
    r"\d(?:st|nd|rd|th|[-/月日])|\d (?:[adfjmnos]|week)|\b[adfjmnos][a-z]{2,8}\.? \d|days?\b"
    r"|tomorrow|weeks?\b|end of|[明曜]|あした|あさって|月[末中]|[日間]後",
    re.I,
)
_YEARLY = lazy_pattern(
    r"\b(?:birthday|b-?day|anniversary|born on)\b(?! (?:party|dinner|lunch|drinks|trip))"
    "|(?:誕生日|記念日|命日|生まれ)(?!会|パーティ)"
)
_COMMITMENT = lazy_pattern(
    r"\b(?:appointment|appt|dentist|doctor|check-?up|deadline|due|expires?|renewal|interview|exam"
    r"|flight|party|wedding|funeral|booked|booking|reservation|don't forget|remember)\b"
    "|予約|予定|締め?切|〆切|期限|提出|面接|試験|歯医者|病院|健診|検診|更新|覚えて|忘れ"
)
_PERSONAL = lazy_pattern(r"\b(?:i|my|we|our)\b")
_NOT_HAPPENING = lazy_pattern(
    r"\b(?:cancell?ed|called off|if|suppose|imagine|pretend|every|each|can't make|no longer)\b"
    "|中止|キャンセル|もし|仮に|毎[週月]|なくな"
)
_CLAUSE_END = lazy_pattern(
    r"[;:(](?!\d)|,(?! ?\d)| (?:and|but|so|because|which|that) |けど|ので|が、|て、"
)
_PAST = lazy_pattern(
    r"\b(?:was|were|had|went|did|saw|met|came|took|made|left|bought|sent|spent|ran|won|lost|last"
    r"|since|[a-z]{2,}[a-df-z]ed)\b|(?:[たっ]|んだ)(?:よ|ね|んです|んだ)?\W*$|先[週月]|去年|昨年"
)
_ARRANGED = lazy_pattern(
    r"\b(?:is|are|am|will|booked|(?:re)?scheduled|planned|moved|postponed|pushed|changed|invited"
    r"|supposed|promised|arranged|confirmed|signed up)\b|'(?:ll|m|re)\b"
    "|にな[っり]|決ま|決め|予約[しを]|入[っれり]|延期|変更|変わ|ずれ|ことにし|言われ|頼まれ"
)
_LEADS_TO_DAY = lazy_pattern(r"\b(?:on|by|for|until|till|to|before|due|is|it's|[a-z]+day,?) the $")
_ENDS_DAY = lazy_pattern(r"$|[^\w ]| (?:at|of|and|but|so|in|to|for|with|from|or|this|next|i|\d)\b")
_ENDS_JAPANESE_DAY = lazy_pattern(
    r"$|(?!に\d+[回度個])(?:[にはがのでだ、。(]|まで|から|午[前後]|\d+[時:])"
)
_REPLACED = lazy_pattern(r"\b(?:from|not|instead of) (?:on )?(?:the )?$")
_NEXT_MONTH = lazy_pattern("next month|来月")
_MONTH_END = lazy_pattern(
    r"\bend of (?:the month|this month|next month|(?P<name>[a-z]{3,9})\b)"
    r"|(?:[今来]|(?P<number>\d\d?))?月末|[今来]月(?:中|いっぱい)"
)
_IN_DAYS = lazy_pattern(
    rf"\b(?:is|are|due|it's|off|leave|leaving) in (\d{{1,2}}|{'|'.join(NUMBERS)}) (day|week)s?\b"
)


class UpcomingDate(NamedTuple):
    day: date
    sentence: str
    is_yearly: bool = False
    has_year: bool = False

    def next_from(self, today: date) -> date | None:
        if not self.is_yearly:
            return self.day if self.day >= today else None
        month_starts = (date(year, self.day.month, 1) for year in (today.year, today.year + 1))
        days = (start + timedelta(self.day.day - 1) for start in month_starts)
        return next(day for day in days if day >= today)


def upcoming_dates(text: str, said_at: datetime) -> list[UpcomingDate]:
    """In the user's own words only. "The 14th" and "Friday" are the first after `said_at`."""
    if not _MAY_NAME_DAY.search(text):
        return []
    found: list[UpcomingDate] = []
    for sentence in own_sentences(text):
        if len(sentence) <= _MAX_CHARACTERS and _MAY_NAME_DAY.search(sentence):
            with suppress(ValueError, OverflowError):  # At the edge of the calendar.
                found += _in_sentence(sentence, said_at)
    return list(dict.fromkeys(found))


def _in_sentence(sentence: str, said_at: datetime) -> Iterator[UpcomingDate]:
    text, today = normalize_line(sentence), said_at.date()
    if not _concerns_user(text):
        return
    mentions = [mention for mention in find_days(text, today) if _is_one_day(mention, text)]
    numbered = [mention for mention in mentions if re.search(r"\d", _words(mention, text))]
    for mention in numbered:
        day, words = _numbered_day(mention, text, today), _words(mention, text)
        has_year, has_month = len(mention.candidates) == 1, not _is_day_of_month(words)
        if has_month and _YEARLY.search(_clause(text, mention.start, with_label=True)):
            yield UpcomingDate(mention.candidates[0][0], sentence, is_yearly=True)
        elif day and (has_year or _looks_ahead(text, mention.start)):
            yield UpcomingDate(day, sentence, has_year=has_year)
    days = list(_month_ends(text, today))
    if not numbered:  # In "Friday the 14th", the number decides.
        days += _relative_days(sentence, said_at) or _weekdays(mentions, text, today)
    yield from (UpcomingDate(day, sentence) for day in days)


def _concerns_user(text: str) -> bool:
    """Not "write a story set on 3 May", nor "will it rain tomorrow?"."""
    if _NOT_HAPPENING.search(text):
        return False
    if _YEARLY.search(text) or _COMMITMENT.search(text):
        return True
    is_personal = is_japanese(text) or _PERSONAL.search(text) or "user" in text
    clauses = filter(_MAY_NAME_DAY.search, _CLAUSE_END.split(text))
    odds = min(map(bundled_classifiers().request.log_odds, clauses), default=1)
    return bool(is_personal) and odds < 0


def _words(mention: DaysMention, text: str) -> str:
    return text[mention.start : mention.end]


def _is_day_of_month(words: str) -> bool:
    return re.fullmatch(r"\d+(?:st|nd|rd|th|日)", words) is not None


def _is_one_day(mention: DaysMention, text: str) -> bool:
    """Not "the 3rd floor", "1日3回", "3/4 of a cup", nor the day that a plan was moved from."""
    words, before, (first, end) = (
        _words(mention, text),
        text[: mention.start],
        mention.candidates[0],
    )
    if mention.relative or end - first > timedelta(1) or _REPLACED.search(before):
        return False
    if words.endswith("日") and _is_day_of_month(words):
        return _ENDS_JAPANESE_DAY.match(text, mention.end) is not None
    if _is_day_of_month(words):
        return bool(_LEADS_TO_DAY.search(before) and _ENDS_DAY.match(text, mention.end))
    return words.count("/") != 1 or is_japanese(text)


def _numbered_day(mention: DaysMention, text: str, today: date) -> date | None:
    if len(mention.candidates) == 1:
        return named if (named := mention.candidates[0][0]) >= today else None
    words = _words(mention, text)
    around = text[max(0, mention.start - 3) : mention.end + len(" of next month")]
    is_next_month = _is_day_of_month(words) and _NEXT_MONTH.search(around)
    earliest = period_ago(today, "month", -1)[0] if is_next_month else today
    # The reader looks back from the day that it is given.
    (from_next_year, *_) = find_days(words, today + timedelta(366))
    day = min((day for day, _ in from_next_year.candidates if day >= earliest), default=None)
    return day if day and (day - today).days <= _MAX_DAYS_WITHOUT_YEAR else None


def _month_ends(text: str, today: date) -> Iterator[date]:
    for match in _MONTH_END.finditer(text):
        ends = [period_ago(today, "month", -bool(_NEXT_MONTH.search(match[0])))[1]]
        if name := match["name"] or (match["number"] and f"{match['number']}月"):
            months = find_days(name, today + timedelta(366))[:1]
            spans = (span for month in months for span in month.candidates)
            ends = [end for first, end in spans if end > today and 28 <= (end - first).days <= 31]
        if ends and _looks_ahead(text, match.start()):
            yield min(ends) - timedelta(1)


def _relative_days(sentence: str, said_at: datetime) -> list[date]:
    """ "Next Friday" gives both days that it may mean."""
    today, text = said_at.date(), normalize_line(sentence)
    resolved = resolved_dates(sentence, said_at).values()
    named = (part for days in resolved for part in days.split(" or ") if len(part) == 10)
    days = list(map(date.fromisoformat, named))
    for count, unit in _IN_DAYS.findall(text):
        days.append(today + timedelta(**{f"{unit}s": NUMBERS.get(count) or int(count)}))
    earliest = today + timedelta(0 if _COMMITMENT.search(text) and not _PAST.search(text) else 1)
    return [day for day in days if day >= earliest]


def _weekdays(mentions: list[DaysMention], text: str, today: date) -> list[date]:
    weeks_ahead = "next week" in text
    days = []
    for mention in mentions:
        if _looks_ahead(text, mention.start):
            weekday = mention.candidates[0][0].weekday()
            coming = today + timedelta((weekday - today.weekday() - 1) % 7 + 1)
            days.append(
                period_ago(today, "week", -1)[0] + timedelta(weekday) if weeks_ahead else coming
            )
    return days


def _clause(text: str, position: int, *, with_label: bool = False) -> str:
    """With its label, it includes the "Birthday:" before a date."""
    ends = (match.end() for match in _CLAUSE_END.finditer(text))
    cuts = [end for end in ends if not (with_label and text[end - 1] in ":(,")]
    start = max((cut for cut in cuts if cut <= position), default=0)
    return text[start : min((cut for cut in cuts if cut > position), default=len(text))]


def _looks_ahead(text: str, position: int) -> bool:
    clause = _clause(text, position)
    return not _PAST.search(clause) or _ARRANGED.search(clause) is not None
