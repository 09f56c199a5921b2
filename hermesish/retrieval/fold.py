"""Stage 6 of recall: merge the passages that say the same thing into one hit with a count.

A message and the memories that were drawn from it also become one hit.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

from hermesish.retrieval.query_context import QueryContext
from hermesish.retrieval.rank import ScoredPassage
from hermesish.retrieval.related import related_text
from hermesish.retrieval.repeats import RepeatFinder, occasion_times
from hermesish.retrieval.request import RecallOptions
from hermesish.schema.results import Hit
from hermesish.store.reader import Passage

_WHOLE_CHARACTERS = 200


def repeat_finder(context: QueryContext) -> RepeatFinder:
    vectors = context.vector_query.stored if context.vector_query else None
    state = context.memory_state
    return RepeatFinder(context.reader, context.scope, state, vectors, context.parameters)


def fold_repeats(
    context: QueryContext,
    find_relevant: Callable[[set[str]], list[ScoredPassage]],
    options: RecallOptions,
) -> Iterator[Hit]:
    """Lazy, because `find_relevant` runs the earlier stages again without the folded keys."""
    finder = repeat_finder(context)
    folded_keys: set[str] = set()
    queue = find_relevant(folded_keys)
    attempts = context.parameters.limits["fold.extra_attempts"] + len(options.recently_recalled)
    for _ in range(attempts + options.max_hits):
        if not queue:
            return
        scored = queue.pop(0)
        group = _group(context, finder, scored.row) if options.fold else [scored.row]
        group = [row for row in group if row.key not in folded_keys]
        keys = {row.key for row in group}
        folded_keys |= keys
        mentions = [row for row in finder.mentions(group) if row.key not in context.excluded_keys]
        times = occasion_times(mentions) or [scored.row.time]
        is_new = mentions and (len(times) > 1 or scored.row.text not in options.context_text)
        if is_new and keys.isdisjoint(options.recently_recalled):
            hit = replace(scored.to_hit(), first_seen=times[0], last_seen=times[-1])
            days = tuple(time.date() for time in times) if times[1:] else ()
            hit = replace(hit, times=len(times), occasions=days)
            drawn = _drawn_from_same_message(context, scored.row) - folded_keys
            if hit.kind != "message" or len(hit.text) > _WHOLE_CHARACTERS:
                # The hit may not say what the other relevant memories do, so they come with it.
                rows = [queued.row for queued in queue if queued.row.key in drawn]
                drawn = {row.key for row in rows}
                new = (row for row in rows if row.key not in options.recently_recalled)
                hit = replace(hit, related=tuple(related_text(row, "same_message") for row in new))
            keys |= drawn
            folded_keys |= drawn
            yield hit
        # Repeats may have crowded others out of the ranking, and diversifying needs alternatives.
        needs_alternatives = not queue and options.rng and len(folded_keys) >= options.max_hits
        if needs_alternatives or any(queued.row.key in keys for queued in queue):
            queue = find_relevant(folded_keys)


def _drawn_from_same_message(context: QueryContext, head: Passage) -> set[str]:
    """The memories' ids. One that was also said at other times has a count, and its own place."""
    state = context.memory_state
    source = state.memories[head.key].stored.source if head.key in state.memories else head.key
    drawn = state.by_source_message.get(source, []) if source else []
    return {memory.id for memory in drawn if len(memory.occurrences) == 1}


def _group(context: QueryContext, finder: RepeatFinder, head: Passage) -> list[Passage]:
    """Its repeats, the memory extracted from it, and the source messages of those memories."""
    rows, state = finder.repeats_of(head, context.query.words), context.memory_state
    memories = [state.memories[row.key] for row in rows if row.key in state.memories]
    if len(extracted := state.by_source_message.get(head.key, [])) == 1:
        memories += extracted
    keys = {memory.id for memory in memories}
    keys |= {said.source for memory in memories for said in memory.occurrences if said.source}
    return rows + context.reader.with_keys(keys - {row.key for row in rows}, context.scope)
