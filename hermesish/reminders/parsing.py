"""Reads REMINDERS.md as people type it: any list marker, among headings and prose."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from msgspec import Struct, field
from msgspec.structs import replace

from hermesish.errors import UsageError
from hermesish.nlp.future_days import NotATime
from hermesish.nlp.same_text import text_key
from hermesish.nlp.schedule_reader import MAX_WHEN_CHARACTERS, Reading, read_schedule
from hermesish.nlp.schedules import Cue
from hermesish.store.markdown import FENCE, INVISIBLE, LIST_MARKER, with_blank_comments
from hermesish.text import is_japanese, lazy_pattern

MAX_TEXT_CHARACTERS = 1000
MAX_REMINDERS = 1000

_COLON = lazy_pattern(r"(?<!\d)[:：](?!//)|[:：](?!\d\d|//)")
_RUN = "(?:run|ｒｕｎ|実行)"
_RUN_AFTER_TIME = lazy_pattern(rf"[\s,、，]*(?<![a-z]){_RUN}\s*$", re.I)
_RUN_BEFORE_TEXT = lazy_pattern(rf"{_RUN}\s*[:：]\s*", re.I)
_TICKED = lazy_pattern(r"\[[xX]\]|[✓✔☑✅]|~~")
_BREAK = lazy_pattern(r"\s+|(?<=[に、らとき])(?=[^\x00-\x7f])|(?<=に)")
_STILL_A_TIME = lazy_pattern(
    r"(?:(?:at|on|in|by|for|from|the) )*\d|(?:except|unless|until|but|before|after|or|every|next"
    r"|last|[ecmp][sd]?t|bst|ces?t)\b|以外|を除",
    re.I,
)
_TIME_BEFORE = lazy_pattern(r"(?:\d|\b(?:except|unless|until|before|or|every|next|last))$", re.I)
_LOOKS_LIKE_A_REMINDER = lazy_pattern(
    r"\d{4}[-/年]\d|every |毎|when .* comes? up|.*\d[:：]\d\d", re.I
)
_SEPARATORS = " \t\u3000,、，-–—→"


class Reminder(Struct, frozen=True):
    when: str
    """As it is written."""
    text: str
    is_job: bool = False
    """The text is a prompt for the model, whose reply is delivered."""
    lines: range = range(0)
    """Counted from 0."""

    @property
    def line(self) -> int:
        return self.lines.start + 1

    @property
    def key(self) -> str:
        """A hash of its time and one of its text. Logs hold this in place of the words."""
        parts = (f"{self.when} {self.is_job}", self.text)
        return "-".join(hashlib.sha256(text_key(part).encode()).hexdigest()[:8] for part in parts)

    def read(self, typed_at: datetime, *, asks: bool = False) -> Reading:
        reading = read_schedule(self.when, typed_at, asks=asks, month_first=is_japanese(self.text))
        if self.is_job and isinstance(reading.schedule, Cue):
            raise UsageError("A `run:` job needs a time.")
        return reading

    def __str__(self) -> str:
        return f"{self.when}{', run' * self.is_job}: {self.text}"


class RemindersFile(Struct):
    reminders: list[Reminder] = field(default_factory=list)
    """Without those that are ticked off. Their times may still turn out to be unclear."""
    problems: list[tuple[int, str]] = field(default_factory=list)
    """Each with its line, counted from 1."""


def parse_reminders(text: str, now: datetime) -> RemindersFile:
    file = RemindersFile()
    for lines, item, is_listed in _items(text):
        if len(file.reminders) + len(file.problems) >= MAX_REMINDERS:
            file.problems.append((lines.start + 1, f"only {MAX_REMINDERS:,} lines are read."))
            break
        if is_listed or _LOOKS_LIKE_A_REMINDER.match(item[:MAX_WHEN_CHARACTERS]):
            try:
                file.reminders.append(replace(split_reminder(item, now), lines=lines))
            except UsageError as error:
                if is_listed or _COLON.search(item):
                    file.problems.append((lines.start + 1, str(error)))
    return file


def _items(text: str) -> Iterator[tuple[range, str, bool]]:
    """Each list item or line of prose that is not ticked off, with the lines that continue it."""
    lines = INVISIBLE.sub("", with_blank_comments(text)).split("\n")
    fences = [index for index, line in enumerate(lines) if FENCE.fullmatch(line)]
    for first, last in zip(fences[::2], fences[1::2], strict=False):
        lines[first : last + 1] = [""] * (last + 1 - first)
    end = 0
    for start, line in enumerate(lines):
        if start < end or line.lstrip().startswith(("#", "＃")):
            continue
        marker, end = LIST_MARKER.match(line), start + 1
        while marker and end < len(lines) and _continues(lines[end], len(marker[1])):
            end += 1
        item = " ".join(" ".join(lines[start:end])[marker.end() if marker else 0 :].split())
        is_ticked = _TICKED.match(item) or (marker and _TICKED.search(marker[0]))
        if re.search(r"\w", item) and not is_ticked:
            yield range(start, end), item, bool(marker)


def _continues(line: str, indent: int) -> bool:
    text = line.lstrip()
    is_new = LIST_MARKER.match(line) or _LOOKS_LIKE_A_REMINDER.match(text[:12])
    return bool(text) and len(line) - len(text) > indent and not is_new


def split_reminder(item: str, now: datetime) -> Reminder:
    """From "WHEN: TEXT" or, with no colon, a text that starts or ends with its time."""
    if len(item) > MAX_WHEN_CHARACTERS + MAX_TEXT_CHARACTERS + 10:
        raise UsageError(f"A reminder has at most {MAX_TEXT_CHARACTERS:,} characters.")
    if colon := _COLON.search(item):
        return reminder_from(item[: colon.start()], item[colon.end() :])
    breaks = [match.start() for match in _BREAK.finditer(item)]
    if _is_a_time(item, now):
        return reminder_from(item, "")
    for at in reversed([at for at in breaks if at <= MAX_WHEN_CHARACTERS]):
        when, text = item[:at], item[at:].lstrip(_SEPARATORS)
        # In "tomorrow to call", the last small word belongs to the text.
        if not re.search(r" (?:to|the|about|this|in|on|at)$", when) and _is_a_time(when, now):
            if _STILL_A_TIME.match(text):
                break
            return reminder_from(when, re.sub(r"^(?:to|that) ", "", text))
    for at in (at for at in breaks if len(item) - at <= MAX_WHEN_CHARACTERS):
        text, when = item[:at].rstrip(_SEPARATORS), item[at:].rstrip(".。!")
        if _is_a_time(when, now):
            if _TIME_BEFORE.search(text):
                break
            return reminder_from(when, text)
    raise NotATime(
        'I find no time in it. Write it as "WHEN: TEXT", as in "Friday 17:00: Call Mum".'
    )


def reminder_from(when: str, text: str) -> Reminder:
    when, text = re.sub(r"^([*_`]{1,2})(.+?)\1?$", r"\2", when.strip()), text.strip()
    when, after_time = _RUN_AFTER_TIME.subn("", when)
    if before_text := _RUN_BEFORE_TEXT.match(text := text.removeprefix("** ")):
        text = text[before_text.end() :]
    if not text:
        raise UsageError("It does not say what to remind you of.")
    if len(text) > MAX_TEXT_CHARACTERS:
        raise UsageError(f"A reminder has at most {MAX_TEXT_CHARACTERS:,} characters.")
    return Reminder(when.strip(_SEPARATORS), text, bool(after_time or before_text))


def _is_a_time(words: str, now: datetime) -> bool:
    """An unclear or impossible time counts, so that it is reported as that."""
    if words.strip().isdecimal():  # "Buy 2", "3 eggs".
        return False
    with suppress(UsageError):
        try:
            read_schedule(words, now)
        except NotATime:
            return False
    return True
