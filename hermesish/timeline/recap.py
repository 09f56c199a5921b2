"""A timeline for a model, within a budget of tokens."""

import dataclasses
from collections.abc import Callable
from datetime import datetime
from itertools import zip_longest
from typing import NamedTuple

from msgspec.structs import replace

from hermesish.context.recall_lines import BYTES_PER_TOKEN, TIMELINE, estimate_tokens
from hermesish.nlp.periods import Period
from hermesish.nlp.recap_requests import find_recap_request, has_topic
from hermesish.prompts import prompt
from hermesish.schema.events import RecalledHit
from hermesish.schema.results import Hit
from hermesish.store.reader import Passage
from hermesish.timeline.timeline import Timeline

_REST_SHARE = 0.25
_HEADING_TOKENS = 65
_DATE_TOKENS, _DATE_AND_ID_TOKENS = 11, 26
# The sizes of an excerpt. The smallest is used only so that every day has one.
_MIN_TOKENS, _SHORT_TOKENS, _USUAL_TOKENS, _MAX_TOKENS = 11, 20, 30, 70
_MAX_EXCERPTS = 8


class Recap(NamedTuple):
    heading: str
    excerpts: list[tuple[Passage, str]]
    """In order of time, each with the message that it is from."""


class RecalledRecap(NamedTuple):
    hits: list[Hit]
    lines: list[RecalledHit]
    rest: str | None
    """The text that is left for ordinary recall, if any is."""
    budget_left: int


def recall_recap(
    text: str, now: datetime, budget: int, open_timeline: Callable[[Period], Timeline]
) -> RecalledRecap:
    """The period that a message asks about. Any other message is left whole to ordinary recall."""
    if request := find_recap_request(text, now):
        end = min(request.period.end, now.timestamp() + 0.001)
        timeline = open_timeline(replace(request.period, end=end))
        # "What happened in 1989?" is not about the chats.
        if not timeline.is_before_history():
            rest = request.rest if has_topic(request.rest) else None
            budget_left = int(budget * _REST_SHARE) if rest else 0
            return RecalledRecap(
                *_hits_and_lines(timeline, budget - budget_left), rest, budget_left
            )
    return RecalledRecap([], [], text, budget)


def _hits_and_lines(timeline: Timeline, budget: int) -> tuple[list[Hit], list[RecalledHit]]:
    """One line for each message, under its id, so that erasing the message removes the line."""
    recap, period = _recap(timeline, budget, _DATE_TOKENS), timeline.period
    start = period.local_time(period.start).isoformat()
    hits, lines = (
        [],
        [RecalledHit(f"{TIMELINE} {period}", recap.heading, TIMELINE, "sessions", start)],
    )
    for row, text in recap.excerpts:
        time = period.local_time(row.epoch)
        line = f"{time:%a %Y-%m-%d}: {text}"
        lines.append(RecalledHit(row.key, line, TIMELINE, row.source, row.iso_time))
        hits.append(dataclasses.replace(row.to_hit(text, why="date"), time=time))
    return hits, lines


def recap_with_ids(timeline: Timeline, budget: int) -> str:
    recap = _recap(timeline, budget, _DATE_AND_ID_TOKENS)
    lines = (
        f"[{timeline.period.local_time(row.epoch):%a %Y-%m-%d %H:%M}, id {row.key}] {text}"
        for row, text in recap.excerpts
    )
    return "\n".join([recap.heading, *lines])


def _recap(timeline: Timeline, budget: int, label_tokens: int) -> Recap:
    """Room goes to every day, then every session, then longer and further excerpts."""
    budget = max(0, budget - _HEADING_TOKENS)
    selection = timeline.select(
        budget // (label_tokens + _SHORT_TOKENS), max_days=budget // (label_tokens + _MIN_TOKENS)
    )
    if not selection.days:
        return Recap(prompt("timeline-empty", period=timeline.period), [])
    sessions = selection.sessions
    places = max(len(sessions), budget // (label_tokens + _USUAL_TOKENS))
    count = min(_MAX_EXCERPTS, places - len(sessions) + 1)
    ranked = (timeline.excerpts(session, count) for session in sessions)
    chosen = [excerpt for turn in zip_longest(*ranked) for excerpt in turn if excerpt][:places]
    excerpts = []
    # What a short excerpt leaves over goes to the longer ones.
    for done, excerpt in enumerate(sorted(chosen, key=lambda excerpt: len(excerpt.text.encode()))):
        share = min(_MAX_TOKENS, budget // (len(chosen) - done) - label_tokens)
        excerpts.append((excerpt.message, text := excerpt.shortened(share * BYTES_PER_TOKEN)))
        budget -= estimate_tokens(text) + label_tokens
    excerpts.sort(key=lambda pair: (pair[0].epoch, pair[0].source, pair[0].place))
    heading = prompt("timeline-heading", period=timeline.period, left_out=selection.left_out)
    return Recap(heading.strip(), excerpts)
