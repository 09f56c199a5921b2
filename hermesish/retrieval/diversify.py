"""Stage 7 of recall: when recent recalls share one emotion, sometimes end on another."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from hermesish.memory.diversity import diversify_probability
from hermesish.retrieval.query_context import QueryContext
from hermesish.retrieval.request import RecallOptions
from hermesish.schema.results import Hit


def diversify(context: QueryContext, found: Iterator[Hit], options: RecallOptions) -> list[Hit]:
    hits, emotions = list(islice(found, options.max_hits)), context.memory_state.recent_emotions
    is_full = len(hits) == options.max_hits > 1
    if is_full and options.rng and options.rng.random() < diversify_probability(emotions):
        usual = {hits[-1].emotion, max(emotions, key=emotions.count, default=None)}
        for hit in islice(found, context.parameters.limits["diversify.alternatives"]):
            if hit.emotion not in usual:
                return [*hits[:-1], replace(hit, why=hit.why | {"variety": 0})]
    return hits
