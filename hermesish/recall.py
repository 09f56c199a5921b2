"""All that a message brings up: what is coming, the period that it asks about, and its subject."""

import sys
from collections.abc import Callable, Iterable
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from hermesish.context.recall_lines import format_recall, recall_budget
from hermesish.nlp.periods import Period
from hermesish.retrieval.request import Recalled, RecallOptions, SearchRequest
from hermesish.retrieval.retriever import Retriever
from hermesish.schema.events import RecalledHit
from hermesish.schema.results import Hit
from hermesish.store.reader import SearchFilter
from hermesish.timeline.briefing import Briefing, recall_briefing
from hermesish.timeline.recap import RecalledRecap, recall_recap
from hermesish.timeline.timeline import Timeline


class RecallSources(Struct, frozen=True):
    retriever: Retriever
    request: SearchRequest
    scope: SearchFilter
    open_timeline: Callable[[Period], Timeline]
    next_reminders: Callable[[datetime], Iterable[tuple[datetime, str]]]

    def hits(self, options: RecallOptions) -> list[Hit]:
        briefing, recap, found = self._gather(options, sys.maxsize, is_new_day=False)
        if found is None:
            return briefing.hits + recap.hits
        occasions = sorted(found.likely_occasions, key=lambda hit: hit.time)
        return briefing.hits + found.hits + occasions + recap.hits

    def for_prompt(
        self, options: RecallOptions, window: int, is_new_day: bool
    ) -> tuple[list[Hit], list[RecalledHit]]:
        """The hits that fit a model's window, and the lines that tell it of them."""
        briefing, recap, found = self._gather(options, window, is_new_day)
        project = self.scope.projects[0]
        hits, lines = format_recall(found, recap.budget_left, project) if found else ([], [])
        return hits + briefing.hits + recap.hits, lines + briefing.lines + recap.lines

    def _gather(
        self, options: RecallOptions, window: int, is_new_day: bool
    ) -> tuple[Briefing, RecalledRecap, Recalled | None]:
        retriever, request, budget = self.retriever, self.request, recall_budget(window)
        briefing = recall_briefing(
            retriever, request, self.scope, budget, self.next_reminders, is_new_day=is_new_day
        )
        budget -= briefing.tokens
        recap = recall_recap(request.text, request.now, budget, self.open_timeline)
        if recap.rest is None:
            return briefing, recap, None
        rest = replace(request, text=recap.rest, excluded_keys=request.excluded_keys | briefing.ids)
        return briefing, recap, retriever.recall_with_occasions(rest, self.scope, options)
