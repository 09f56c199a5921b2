"""Stage 3: the named numbers that describe each candidate to the ranker and the gate."""

from hermesish.retrieval.candidates import Candidates
from hermesish.retrieval.features.memory import MemoryFeatures
from hermesish.retrieval.features.relevance import RelevanceFeatures
from hermesish.retrieval.parameters import weighted_sum
from hermesish.retrieval.query_context import QueryContext


class CandidateFeatures:
    def __init__(self, context: QueryContext, candidates: Candidates) -> None:
        self.context, self.candidates = context, candidates
        self.relevance = RelevanceFeatures(context, candidates)
        self.memory = MemoryFeatures(context)
        self.relevance_by_id = {row.id: self.relevance.for_rank(row) for row in candidates.rows}
        self.relevance_scores = {
            id: weighted_sum(features, context.rank_weights)
            for id, features in self.relevance_by_id.items()
        }
