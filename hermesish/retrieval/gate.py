"""Stage 5 of recall: keep the passages that are relevant enough to bring up unasked.

A passage passes if its score, a weighted sum of its features and of a few hidden units, is above 0.
"""

from collections.abc import Sequence

from hermesish.nlp.rarity import total_rarity
from hermesish.retrieval.features import CandidateFeatures
from hermesish.retrieval.features.message import grammar_features, message_features
from hermesish.retrieval.parameters import Features, hidden_sum, weighted_sum
from hermesish.retrieval.query_context import QueryContext
from hermesish.retrieval.rank import ScoredPassage
from hermesish.retrieval.request import RecallOptions
from hermesish.store.reader import Passage

# Each is 0 or 1, with a weight that outweighs all the other features. The first rejects.
_DECISIVE_FEATURES = ("low_content", "named_entity", "paraphrase", "warning", "linked_to_accepted")


def has_enough_content(context: QueryContext) -> bool:
    """False for thanks and greetings, which resemble many messages and concern none."""
    min_rarity = context.parameters.constants["gate.min_query_rarity"]
    return total_rarity(context.query.words) >= min_rarity or bool(context.linked)


def apply_gate(
    context: QueryContext,
    ranked: Sequence[ScoredPassage],
    options: RecallOptions,
    recalled: set[str],
) -> list[ScoredPassage]:
    """Those that pass, followed by those that pass once a linked memory has."""

    def passes(scored: ScoredPassage, link_accepted: bool = False) -> bool:
        features = gate_features(scored.features, scored.row, options.recent_recalls, link_accepted)
        # Without compression the model would see it anyway, so a false match does little harm.
        is_compressed = scored.row.key in options.compressed_keys
        features["question_after_compression"] = is_compressed and context.query.is_question
        return _gate_score(context, features) > 0

    accepted = list(filter(passes, ranked))
    keys = {scored.row.key for scored in accepted}
    if any(context.linked.get(key) == 1 for key in keys | recalled):
        linked_keys = context.linked.keys() - keys
        linked = [scored for scored in ranked if scored.row.key in linked_keys]
        accepted += [scored for scored in linked if passes(scored, link_accepted=True)]
    return accepted


def gate_features(
    features: CandidateFeatures, row: Passage, recent_recalls: int = 0, link_accepted: bool = False
) -> Features:
    query, size = features.context.query, features.context.workspace_size
    constants = features.context.parameters.constants
    values = message_features(query, recent_recalls) | grammar_features(query)
    values |= (
        features.relevance.for_gate(row)
        | features.memory.for_gate(row)
        | _rank_features(features, row)
    )
    recalls = values["recent_recalls"]

    def is_strong(value: float, name: str) -> bool:
        penalty = size * constants[f"{name}.per_size"] + recalls * constants[f"{name}.per_recall"]
        is_small_talk = query.is_pleasantry or query.is_about_assistant or len(query.words) < 2
        return value - penalty >= constants[f"{name}.min"] and not is_small_talk

    is_associated = row.key in features.candidates.associated_keys
    overlap = min(values["share"], values["their_share"])
    has_subject = len(query.words) > 1 and not (query.is_pleasantry or query.is_about_assistant)
    is_repeat = has_subject and overlap >= constants["gate.repeat.min_share"]
    return values | {
        # The same words again are worth a count, even if they are a request.
        "repeat": is_repeat,
        "both_only_orders": values["both_only_orders"] and not is_repeat,
        "low_content": not is_associated and features.relevance.has_low_content(row),
        # A request seldom refers to the past, but one for Kenta's cake needs his allergy.
        "named_entity": recalls < constants["gate.named_entity.recalls_below"]
        and not query.is_pleasantry
        and features.memory.is_about_named_entity(row),
        # The fitted weights rely on shared words, which these two may lack.
        "paraphrase": is_strong(values.get("whole_cosine", 0), "gate.paraphrase")
        and values["statement"],
        "warning": is_strong(values["stirred"], "gate.warning") and features.memory.is_warning(row),
        "linked_to_accepted": link_accepted,
    }


def _rank_features(features: CandidateFeatures, row: Passage) -> Features:
    """A chance match is one of many as good, in other sessions. A true one stands out."""
    relevance = features.relevance_scores
    # The same thing said again is no rival, and nor is a reply that may only repeat a recall.
    others = (
        other
        for other in features.candidates.rows
        if other.source != row.source and other.digest != row.digest and not other.echo
    )
    if row.is_own_note:  # Or the same question, asked before, would outdo the note that answers it.
        others = (other for other in others if not other.session)
    margin = relevance[row.id] - max((relevance[other.id] for other in others), default=0)
    return {"relevance": relevance[row.id] / 10, "margin": max(-3, min(5, margin)) / 5}


def is_decided(features: Features) -> bool:
    return any(features[name] for name in _DECISIVE_FEATURES)


def _gate_score(context: QueryContext, features: Features) -> float:
    """A file from an earlier `lab fit` has stricter `large` weights, to shift to with size."""
    gates, mode = context.parameters.gate, "meaning" if "cosine" in features else "words"
    usual = weighted_sum(features, gates[mode])
    large = weighted_sum(features, gates.get(f"{mode}, large", gates[mode]))
    share = min(1, context.workspace_size / context.parameters.constants["gate.large_from_size"])
    units = context.parameters.gate_units.get(mode, ())
    return (1 - share) * usual + share * large + hidden_sum(features, units)
