"""Stage 4: order the candidates by a weighted sum of their features."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from msgspec import Struct

from hermesish.retrieval.features import CandidateFeatures
from hermesish.retrieval.request import RecallOptions
from hermesish.retrieval.snippet import snippet
from hermesish.schema.results import Hit
from hermesish.store.reader import Passage

_MAX_ECHOES = 2


class ScoredPassage(Struct, frozen=True):
    row: Passage
    score: float
    why: dict[str, float]
    features: CandidateFeatures
    sentence: str | None = None
    """The part to show, if it is not the one that has the query's words."""

    def to_hit(self) -> Hit:
        row, context, query = self.row, self.features.context, self.features.context.query
        phrase = (*query.phrases, query.normalized)[0]
        line, highlights = snippet(self.sentence or row.body, query.terms, phrase)
        memory = context.memory_state.memories.get(row.key)
        successor = self.features.memory.successor(row)
        return Hit(
            id=row.key,
            text=context.reader.full_document(row, context.scope.projects).body,
            snippet=line,
            highlights=highlights,
            kind=row.kind,
            role=row.role,
            project=row.project,
            session=memory.stored.session if memory else row.session,
            source=row.source,
            heading=row.name if row.is_own_note else None,
            time=row.time,
            score=self.score,
            why=self.why,
            first_seen=row.time,
            last_seen=row.time,
            emotion=self.features.memory.tags(row).dominant,
            superseded_by=successor.stored.text if successor else None,
            subject=(memory.stored.subject or None) if memory else None,
        )


def rank(features: CandidateFeatures, k: int, *, distinct: bool = False) -> list[ScoredPassage]:
    """Each document's best passage. Only the most relevant get the costlier memory features."""
    best: dict[str, Passage] = {}

    def by_relevance(row: Passage) -> tuple[float, object]:
        return -round(features.relevance_scores[row.id], 4), row.order

    for row in sorted(features.candidates.rows, key=by_relevance):
        best.setdefault(row.key, row)
    depth = max(features.context.parameters.limits["rank.fully_scored"], 2 * k)
    associated = features.candidates.associated_keys
    ordered = _without_copies(best.values()) if distinct else best.values()
    rows = [row for index, row in enumerate(ordered) if index < depth or row.key in associated]
    return _score(features, rows, {})


def rank_for_recall(features: CandidateFeatures, options: RecallOptions) -> list[ScoredPassage]:
    """The few that go to the gate, in the order that the `[ranking]` settings give."""
    k, overrides = features.context.parameters.limits["rank.recall_depth"], options.weight_overrides
    ranked, associated = (
        rank(features, k, distinct=options.fold),
        features.candidates.associated_keys,
    )
    depth = max(k, options.max_hits) * (2 if overrides else 1)
    best = ranked[:depth] + [scored for scored in ranked[depth:] if scored.row.key in associated]
    return _score(features, (scored.row for scored in best), overrides) if overrides else best


def _without_copies(rows: Collection[Passage]) -> Iterator[Passage]:
    """Or a question that is often asked, with its replies, would crowd out what answers it."""
    seen, echoes = set(), 0
    originals = {row.digest for row in rows if not row.echo}
    for row in rows:
        if row.echo and row.digest in originals:
            continue
        echoes += row.echo
        text = row.kind, row.role, row.echo, row.digest
        if text not in seen and not (row.echo and echoes > _MAX_ECHOES):
            seen.add(text)
            yield row


def _score(
    features: CandidateFeatures, rows: Iterable[Passage], overrides: Mapping[str, float]
) -> list[ScoredPassage]:
    """`overrides` scale `relevance`, and replace the weights of the memory features."""
    weights, scale, results = features.context.rank_weights, overrides.get("relevance", 1), []
    for row in rows:
        parts: dict[str, float] = defaultdict(float)
        for name, value in features.relevance_by_id[row.id].items():
            if value and name in weights:
                parts[name.partition(".")[0]] += scale * weights[name] * value
        for name, value in features.memory.for_rank(row).items():
            parts[name] = value * overrides.get(name, weights.get(name, 0))
        why = {name: rounded for name, value in parts.items() if (rounded := round(value, 4))}
        results.append(ScoredPassage(row, round(sum(why.values()), 4), why, features))
    return sorted(results, key=lambda scored: (-scored.score, scored.row.order))
