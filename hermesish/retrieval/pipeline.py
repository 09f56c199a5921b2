"""The stages of retrieval, each in the module of the same name.

search: query -> candidates -> features -> rank
recall: query -> candidates -> features -> rank -> gate -> fold -> diversify -> related
              -> profile -----------------------------^
"""

from itertools import chain, zip_longest

from msgspec.structs import replace

from hermesish.retrieval.candidates import gather_candidates, word_scores
from hermesish.retrieval.diversify import diversify
from hermesish.retrieval.features import CandidateFeatures
from hermesish.retrieval.fold import fold_repeats
from hermesish.retrieval.gate import apply_gate, has_enough_content
from hermesish.retrieval.profile import recall_profile
from hermesish.retrieval.query_context import QueryContext
from hermesish.retrieval.rank import ScoredPassage, rank, rank_for_recall
from hermesish.retrieval.related import with_related
from hermesish.retrieval.request import RecallOptions
from hermesish.schema.results import Hit


def search(context: QueryContext, k: int) -> list[Hit]:
    features = CandidateFeatures(context, gather_candidates(context, word_scores(context), k))
    return [scored.to_hit() for scored in rank(features, k)[:k]]


def recall(context: QueryContext, options: RecallOptions) -> list[Hit]:
    if options.gate and not has_enough_content(context):
        return []
    scores, depth = word_scores(context), context.parameters.limits["rank.recall_depth"]
    current = replace(context, excluded_keys=context.excluded_keys | context.superseded_keys)
    # Without its gate, the profile would take places whatever the message.
    profile = recall_profile(current, scores, options.recent_recalls) if options.gate else []

    def find_relevant(folded_keys: set[str]) -> list[ScoredPassage]:
        remaining = replace(current, excluded_keys=current.excluded_keys | folded_keys)
        features = CandidateFeatures(remaining, gather_candidates(remaining, scores, depth))
        log = rank_for_recall(features, options)
        if options.gate:
            log = apply_gate(remaining, log, options, folded_keys)
        return _alternate(log, [one for one in profile if one.row.key not in folded_keys])

    hits = diversify(context, fold_repeats(context, find_relevant, options), options)
    return with_related(context, hits)


def _alternate(log: list[ScoredPassage], profile: list[ScoredPassage]) -> list[ScoredPassage]:
    """The two searches' scores cannot be compared, so they take the places in turn."""
    unique: dict[str, ScoredPassage] = {}
    for scored in filter(None, chain.from_iterable(zip_longest(log, profile))):
        unique.setdefault(scored.row.key, scored)
    return list(unique.values())
