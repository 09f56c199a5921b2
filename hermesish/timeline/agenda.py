"""What is coming up, as a few lines for a model, within a budget of tokens."""

from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from typing import NamedTuple

from hermesish.context.recall_lines import AGENDA, RELATED, estimate_tokens
from hermesish.nlp.agenda_requests import asked_until
from hermesish.prompts import prompt
from hermesish.retrieval.request import SearchRequest
from hermesish.retrieval.retriever import Retriever
from hermesish.retrieval.upcoming import find_upcoming
from hermesish.schema.events import RecalledHit
from hermesish.schema.results import Hit
from hermesish.store.reader import SearchFilter
from hermesish.text import one_line

_UNASKED_DAYS = 7
_MAX_UNASKED, _MAX_ASKED = 5, 15
_UNASKED_SHARE, _ASKED_SHARE = 0.5, 0.8
_MAX_CHARACTERS = 160
_HEADING_TOKENS = 40


class Agenda(NamedTuple):
    hits: list[Hit]
    lines: list[RecalledHit]
    """One for each statement, under its id, so that erasing the statement removes the line."""

    @property
    def ids(self) -> frozenset[str]:
        return frozenset(hit.id for hit in self.hits)

    @property
    def tokens(self) -> int:
        return _size(self.lines)


def recall_agenda(
    retriever: Retriever,
    request: SearchRequest,
    scope: SearchFilter,
    budget: int,
    *,
    is_new_day: bool,
) -> Agenda:
    """Empty unless the message asks what is coming up, or is the first of its day."""
    now, today = request.now, request.now.date()
    asked = asked_until(request.text, today)
    if not (asked or is_new_day):
        return Agenda([], [])
    until = asked or today + timedelta(_UNASKED_DAYS)
    # An answer must be complete, so it includes what was said in this very chat.
    excluded = frozenset[str]() if asked else request.excluded_keys
    upcoming, total = retriever.run(
        partial(find_upcoming, until=until, limit=_MAX_ASKED if asked else _MAX_UNASKED),
        replace(request, text="", excluded_keys=excluded),
        scope,
        is_recall=True,
    )
    if not (total or asked):
        return Agenda([], [])
    room = int(budget * (_ASKED_SHARE if asked else _UNASKED_SHARE)) - _HEADING_TOKENS
    hits: list[Hit] = []
    lines: list[RecalledHit] = []
    for day, hit in upcoming:
        if _size(longer := lines + _lines(day, hit, today)) > room and hits:
            break
        hits, lines = [*hits, hit], longer
    name = "agenda-heading" if total else "agenda-empty"
    left_out = f"Later ones left out: {total - len(hits)}." if total > len(hits) else ""
    text = prompt(name, today=f"{now:%a %Y-%m-%d}", until=until, left_out=left_out).strip()
    heading = RecalledHit(AGENDA, text, AGENDA, "sessions", now.isoformat())
    return Agenda(hits, [heading, *lines])


def _size(lines: list[RecalledHit]) -> int:
    return sum(estimate_tokens(line.line) + 2 for line in lines)


def _lines(day: date, hit: Hit, today: date) -> list[RecalledHit]:
    days = (day - today).days
    distance = {0: "today", 1: "tomorrow"}.get(days, f"in {days} days")
    origin = f"in {hit.source}" if hit.kind == "core" else f"said on {hit.time:%a %Y-%m-%d}"
    line = f"{day:%a %Y-%m-%d}, {distance}: {one_line(hit.snippet, _MAX_CHARACTERS)} ({origin})"
    lines = [RecalledHit(hit.id, line, AGENDA, hit.source, hit.time.isoformat())]
    for later in hit.related[-1:]:
        line = f"↳ later, on {later.time:%Y-%m-%d}: {one_line(later.text, _MAX_CHARACTERS)}"
        lines.append(RecalledHit(later.id, line, RELATED, later.source, later.time.isoformat()))
    return lines
