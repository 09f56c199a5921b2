"""The days and sessions of a period: all of them, or as many as fit."""

import math
from collections.abc import Callable, Collection, Iterator
from datetime import datetime
from itertools import zip_longest
from pathlib import Path
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from hermesish.nlp.periods import Period
from hermesish.store.activity import ActivityReader, SessionActivity
from hermesish.store.index import Index
from hermesish.text import pluralize
from hermesish.timeline.gist import Excerpt, best_excerpts

T = TypeVar("T")

_SAMPLED_MESSAGES = 32
_GIST_EXCERPTS, _GIST_BYTES = 4, 160


class TimelineEntry(Struct, frozen=True):
    """What one session said in a period, or on one day of it."""

    session: str
    time: datetime
    title: str
    folder: str | None
    gist: str
    messages: int


class Selection(Struct, frozen=True):
    """Sessions in order of time. One that spans days is there for each of them."""

    sessions: list[SessionActivity]
    days: int
    days_left_out: int
    sessions_left_out: int
    """On the days that are shown."""

    @property
    def left_out(self) -> str:
        days = f"{self.days_left_out:,} of the {self.days:,} days with chats"
        sessions = f"{pluralize(self.sessions_left_out, 'shorter session')} on the days shown"
        parts = [days] * bool(self.days_left_out) + [sessions] * bool(self.sessions_left_out)
        return f"Left out: {', and '.join(parts)}." if parts else ""


class Timeline:
    """Each step is a query of its own, so a long listing does not hold the index."""

    def __init__(
        self, index: Index, root: Path, period: Period, excluded_keys: Collection[str]
    ) -> None:
        self.period = period
        self._index = index
        self._root = root
        self._excluded_keys = excluded_keys
        index.catch_up()

    def is_before_history(self) -> bool:
        return self._read(lambda reader: reader.first_epoch(-math.inf, self.period.end)) is None

    def days(self) -> Iterator[Period]:
        """Those on which something was said."""
        rest = self.period
        while (epoch := self._first_epoch(rest)) is not None:
            yield (day := rest.day_at(epoch))
            rest = replace(rest, start=day.end)

    def sessions(self, span: Period) -> list[SessionActivity]:
        return self._read(lambda reader: reader.sessions(span.start, span.end))

    def select(self, limit: int, max_days: int = 0) -> Selection:
        """Every day gets a place before any gets a second. Too many days are sampled evenly.

        The limit is raised as far as `max_days` if that lets every day in.
        """
        days = shown = list(self.days())
        if len(days) <= max_days:
            limit = max(limit, len(days))
        if len(days) > limit:
            step = (len(days) - 1) / max(1, limit - 1)
            shown = [days[-1 - round(number * step)] for number in range(limit)]
        by_day = [
            sorted(self.sessions(day), key=lambda session: -session.messages) for day in shown
        ]
        in_turns = [session for turn in zip_longest(*by_day) for session in turn if session]
        chosen = sorted(in_turns[:limit], key=lambda session: (session.first_epoch, session.source))
        return Selection(chosen, len(days), len(days) - len(shown), len(in_turns) - len(chosen))

    def excerpts(self, session: SessionActivity, count: int) -> list[Excerpt]:
        """The best first: the user's words, or the assistant's where those say nothing."""

        def read(reader: ActivityReader) -> list[Excerpt]:
            anything: list[Excerpt] = []
            for role in ("user", "assistant"):
                messages = reader.messages(session, role, _SAMPLED_MESSAGES)
                if excerpts := best_excerpts(messages, count):
                    return excerpts
                anything += (Excerpt(row, " ".join(row.text.split())) for row in messages[:1])
            return anything[:1]

        return self._read(read)

    def entry(self, session: SessionActivity) -> TimelineEntry:
        excerpts = self.excerpts(session, _GIST_EXCERPTS)
        excerpts.sort(key=lambda excerpt: excerpt.message.place)
        return TimelineEntry(
            session.session,
            self.period.local_time(session.first_epoch),
            self._read(lambda reader: reader.title(session.source)),
            session.folder,
            " / ".join(excerpt.shortened(_GIST_BYTES) for excerpt in excerpts),
            session.messages,
        )

    def _first_epoch(self, span: Period) -> float | None:
        return self._read(lambda reader: reader.first_epoch(span.start, span.end))

    def _read(self, query: Callable[[ActivityReader], T]) -> T:
        return self._index.read(
            lambda reader: query(ActivityReader(reader, self._root, self._excluded_keys)),
            fresh=False,
        )
