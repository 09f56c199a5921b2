"""The stages of retrieval, each in the module of the same name.

search: query -> candidates -> features -> rank
recall: query -> candidates -> features -> rank -> gate -> fold -> diversify
"""

from dataclasses import replace

from hermesish.retrieval.candidates import gather_candidates
from hermesish.retrieval.diversify import diversify
from hermesish.retrieval.features import CandidateFeatures
from hermesish.retrieval.fold import fold_repeats
from hermesish.retrieval.gate import apply_gate, has_enough_content
from hermesish.retrieval.query_context import QueryContext
from hermesish.retrieval.rank import ScoredPassage, rank, rank_for_recall
from hermesish.retrieval.request import RecallOptions
from hermesish.schema.results import Hit


def search(context: QueryContext, k: int) -> list[Hit]:
    features = CandidateFeatures(context, gather_candidates(context, k))
    return [scored.to_hit() for scored in rank(features, k)[:k]]


def recall(context: QueryContext, options: RecallOptions) -> list[Hit]:
    if options.gate and not has_enough_content(context):
        return []

    def find_relevant(folded_keys: set[str]) -> list[ScoredPassage]:
        excluded_keys = context.excluded_keys | folded_keys | context.superseded_keys
        remaining = replace(context, excluded_keys=excluded_keys)
        candidates = gather_candidates(remaining, context.parameters.limits["rank.recall_depth"])
        features = CandidateFeatures(remaining, candidates)
        ranked = rank_for_recall(features, options)
        if not options.gate:
            return ranked
        return apply_gate(remaining, ranked, options.recent_recalls, folded_keys)

    return diversify(context, fold_repeats(context, find_relevant, options), options)
