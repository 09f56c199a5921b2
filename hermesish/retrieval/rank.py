"""The one ranker: a weighted sum of signals, with weights that `hermesish lab fit` writes."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import repeat
from operator import mul

from hermesish.retrieval.candidates import QueryContext, gather_candidates
from hermesish.retrieval.memory_features import MemoryFeatures
from hermesish.retrieval.parameters import Parameters
from hermesish.retrieval.relevance_features import Features, RelevanceFeatures, largeness
from hermesish.retrieval.snippet import snippet
from hermesish.schema.results import Hit
from hermesish.store.reader import Passage

_WEIGHED_IN_FULL = 30
_LARGE_FROM, _BEYOND_LARGE = 0.7, 4
_PARAPHRASE, _STIRS, _TOO_SOON = 0.65, 0.5, 3


@dataclass(frozen=True)
class Scored:
    row: Passage
    score: float
    why: dict[str, float]


class Ranking:
    """The documents that answer a cue, each once, by its best passage."""

    def __init__(self, cue: QueryContext, k: int, weights: Parameters) -> None:
        self.cue = cue
        self.leaning = MemoryFeatures(cue)
        self._weights = weights
        self._factors = weights.rank["meaning" if cue.likeness else "words"]
        candidates, beside, self.invited = gather_candidates(cue, k)
        self._scene = RelevanceFeatures(cue, candidates, beside)
        self._signals = {row.id: self._scene.for_rank(row) for row in candidates}
        candidates.sort(key=lambda row: (-self._relevance(self._signals[row.id]), row.order))
        best = {row.key: row for row in reversed(candidates)}
        rows = [row for row in candidates if best[row.key] is row]
        cut = max(_WEIGHED_IN_FULL, 2 * k)
        self.best = self.ordered(rows[:cut] + [it for it in rows[cut:] if it.key in self.invited])

    def ordered(
        self, rows: list[Passage], overrides: Mapping[str, float] | None = None
    ) -> list[Scored]:
        """`overrides` scale `relevance`, and replace the weights of the other signals."""
        overrides, scored = overrides or {}, []
        scale = overrides.get("relevance", 1)
        for row in rows:
            why = self._parts(self._signals[row.id], scale)
            for name, value in self.leaning.for_rank(row).items():
                why[name] = value * overrides.get(name, self._factors.get(name, 0))
            why = {name: shown for name, value in why.items() if (shown := round(value, 4))}
            scored.append(Scored(row, round(sum(why.values()), 4), why))
        return sorted(scored, key=lambda it: (-it.score, it.row.order))

    def passes_the_gate(self, row: Passage, reserve: float) -> bool:
        """Whether it is worth bringing up unasked, whatever else was found."""
        signals = self._scene.for_gate(row) | self.leaning.for_gate(row)
        profile, gates = "meaning" if "cosine" in signals else "words", self._weights.gate
        usual, large = (
            sum(weights.get(name, 0) * value for name, value in signals.items())
            for weights in (gates[profile], gates.get(f"{profile}, large", gates[profile]))
        )
        # The more has been said, the more a stray message resembles something by chance.
        size = largeness(self.cue.reader.totals[0])
        share = min(1, size / _LARGE_FROM)
        if not self._scene.speaks_to_it(row) and row.key not in self.invited:
            return False
        # A request seldom looks back, but one for Kenta's cake needs his allergy.
        if self.cue.names(row.key) and reserve < _TOO_SOON and not signals["pleasantry"]:
            return True
        # The gate leans on shared words, which a paraphrase or a kindred feeling may lack.
        is_chatter = signals["pleasantry"] or signals["about_the_assistant"]
        closeness = signals.get("whole_cosine", 0) - size / 8 - reserve / 30
        stirred = signals["stirred"] - size / 2 - reserve / 10
        stirs = stirred >= _STIRS and self.leaning.is_a_warning(row)
        if (closeness >= _PARAPHRASE or stirs) and len(self.cue.query.words) > 1 and not is_chatter:
            return True
        return (1 - share) * usual + share * large - _BEYOND_LARGE * max(0, size - 1) > reserve

    def as_hit(self, scored: Scored) -> Hit:
        row, query = scored.row, self.cue.query
        line, highlights = snippet(row.text, query.terms, (*query.phrases, query.literal)[0])
        kept, successor = self.cue.memory_state.memories.get(row.key), self.leaning.successor(row)
        return Hit(
            id=row.key,
            text=self.cue.reader.full_document(row).text,
            snippet=line,
            highlights=highlights,
            kind=row.kind,
            role=row.role,
            session=kept.stored.session if kept else row.session,
            source=row.source,
            time=row.time,
            score=scored.score,
            why=scored.why,
            first_seen=row.time,
            last_seen=row.time,
            emotion=self.leaning.tags(row).dominant,
            superseded_by=successor.stored.text if successor else None,
        )

    def _relevance(self, signals: Features) -> float:
        factors = map(self._factors.get, signals, repeat(0.0))
        return round(sum(map(mul, factors, signals.values())), 4)

    def _parts(self, signals: Features, scale: float) -> dict[str, float]:
        parts: dict[str, float] = defaultdict(float)
        for name, value in signals.items():
            if value and name in self._factors:
                parts[name.partition(".")[0]] += scale * self._factors[name] * value
        return parts
