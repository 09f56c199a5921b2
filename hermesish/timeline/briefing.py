"""What is coming up, as a few lines for a model, within a budget of tokens."""

from collections.abc import Callable, Iterable
from datetime import date, datetime, timedelta
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from hermesish.context.recall_lines import BRIEFING, RELATED, estimate_tokens
from hermesish.nlp.briefing_requests import asked_until
from hermesish.prompts import prompt
from hermesish.retrieval.request import SearchRequest
from hermesish.retrieval.retriever import Retriever
from hermesish.retrieval.upcoming import find_upcoming
from hermesish.schema.events import RecalledHit
from hermesish.schema.results import Hit
from hermesish.store.markdown import REMINDERS_FILE
from hermesish.store.reader import SearchFilter
from hermesish.text import mask_secrets, one_line

_UNASKED_DAYS = 7
_MAX_UNASKED, _MAX_ASKED = 5, 15
_UNASKED_SHARE, _ASKED_SHARE = 0.5, 0.8
_MAX_CHARACTERS = 160
_HEADING_TOKENS = 40


class Briefing(NamedTuple):
    hits: list[Hit]
    lines: list[RecalledHit]
    """One for each statement, under its id, so that erasing the statement removes the line."""

    @property
    def ids(self) -> frozenset[str]:
        return frozenset(hit.id for hit in self.hits)

    @property
    def tokens(self) -> int:
        return _size(self.lines)


class _Item(NamedTuple):
    day: date
    lines: list[RecalledHit]
    hit: Hit | None = None


def recall_briefing(
    retriever: Retriever,
    request: SearchRequest,
    scope: SearchFilter,
    budget: int,
    reminders: Callable[[datetime], Iterable[tuple[datetime, str]]],
    *,
    is_new_day: bool = False,
) -> Briefing:
    """Empty unless the message asks what is coming up, or is the first of its day.

    `reminders` gives the next time and the text of each that is waiting.
    """
    now, today = request.now, request.now.date()
    asked = asked_until(request.text, today)
    if not (asked or is_new_day):
        return Briefing([], [])
    until = asked or today + timedelta(_UNASKED_DAYS)
    limit = _MAX_ASKED if asked else _MAX_UNASKED
    # An answer must be complete, so it includes what was said in this very chat.
    excluded = frozenset[str]() if asked else request.excluded_keys
    upcoming, total = retriever.run(
        partial(find_upcoming, until=until, limit=limit),
        replace(request, text="", excluded_keys=excluded),
        scope,
        is_recall=True,
    )
    last_day = asked or today  # Unasked, a daily reminder would fill the list with tomorrow's.
    due = [(at.astimezone(now.tzinfo), text) for at, text in reminders(now)]
    items = [
        _Item(at.date(), [_reminder_line(at, text)]) for at, text in due if at.date() <= last_day
    ]
    if not ((total := total + len(items)) or asked):
        return Briefing([], [])
    items += [_Item(day, _lines(day, hit, today), hit) for day, hit in upcoming]
    room = int(budget * (_ASKED_SHARE if asked else _UNASKED_SHARE)) - _HEADING_TOKENS
    shown = sorted(items, key=lambda item: item.day)[:limit]
    while shown[1:] and sum(_size(item.lines) for item in shown) > room:
        shown.pop()
    hits = [item.hit for item in shown if item.hit]
    lines = [line for item in shown for line in item.lines]
    name = "briefing-heading" if total else "briefing-empty"
    left_out = f"Later ones left out: {total - len(shown)}." if total > len(shown) else ""
    text = prompt(name, today=f"{now:%a %Y-%m-%d}", until=until, left_out=left_out).strip()
    heading = RecalledHit(BRIEFING, text, BRIEFING, "sessions", now.isoformat())
    return Briefing(hits, [heading, *lines])


def _size(lines: list[RecalledHit]) -> int:
    return sum(estimate_tokens(line.line) + 2 for line in lines)


def _reminder_line(at: datetime, text: str) -> RecalledHit:
    line = f"{at:%a %Y-%m-%d %H:%M}, a reminder: {one_line(mask_secrets(text), _MAX_CHARACTERS)}"
    return RecalledHit(BRIEFING, line, BRIEFING, REMINDERS_FILE, at.isoformat())


def _lines(day: date, hit: Hit, today: date) -> list[RecalledHit]:
    days = (day - today).days
    distance = {0: "today", 1: "tomorrow"}.get(days, f"in {days} days")
    origin = f"in {hit.source}" if hit.kind == "core" else f"said on {hit.time:%a %Y-%m-%d}"
    line = f"{day:%a %Y-%m-%d}, {distance}: {one_line(hit.snippet, _MAX_CHARACTERS)} ({origin})"
    lines = [RecalledHit(hit.id, line, BRIEFING, hit.source, hit.time.isoformat())]
    for later in hit.related[-1:]:
        line = f"↳ later, on {later.time:%Y-%m-%d}: {one_line(later.text, _MAX_CHARACTERS)}"
        lines.append(RecalledHit(later.id, line, RELATED, later.source, later.time.isoformat()))
    return lines
