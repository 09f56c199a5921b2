"""The one ranker: a weighted sum of signals, with weights that `hermesish lab fit` writes."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from hermesish.errors import UsageError
from hermesish.files import read_text
from hermesish.memory.candidates import Cue, gather
from hermesish.memory.signals import Scene, Signals
from hermesish.memory.snippet import snippet
from hermesish.records import Hit
from hermesish.store.reader import Row

WEIGHTS_FILE = Path(__file__).parent / "weights.json"


@dataclass(frozen=True)
class Weights:
    """`rank` and `gate` each have a set for `words` alone and one with `meaning`."""

    rank: dict[str, Signals]
    gate: dict[str, Signals]
    about: dict[str, Any]

    def relevance(self, signals: Signals) -> float:
        """Above zero, a hit is worth bringing up unasked."""
        weights = self.gate["meaning" if "cosine" in signals else "words"]
        return sum(weights.get(name, 0) * value for name, value in signals.items())


def read_weights(path: Path) -> Weights:
    try:
        weights = msgspec.json.decode(read_text(path).text, type=Weights)
    except (FileNotFoundError, msgspec.DecodeError) as error:
        raise UsageError(f"{path} is not a file of weights from `lab fit`: {error}.") from None
    if any({"words", "meaning"} - named.keys() for named in (weights.rank, weights.gate)):
        raise UsageError(f"{path} lacks the weights for `words` or for `meaning`.")
    return weights


@cache
def shipped_weights() -> Weights:
    return read_weights(WEIGHTS_FILE)


@dataclass(frozen=True)
class Scored:
    row: Row
    score: float
    why: dict[str, float]


def rank(cue: Cue, k: int, weights: Weights) -> tuple[list[Scored], Scene]:
    """Each document once, by its best passage, best first."""
    candidates, beside = gather(cue, k)
    scene = Scene(cue, candidates, beside)
    factors = weights.rank["meaning" if cue.likeness else "words"]
    best: dict[str, Scored] = {}
    for row in candidates:
        why: dict[str, float] = defaultdict(float)
        for name, value in scene.for_rank(row).items():
            if value and name in factors:
                why[name.partition(".")[0]] += factors[name] * value
        scored = with_parts(row, why)
        if row.key not in best or scored.score > best[row.key].score:
            best[row.key] = scored
    return best_first(list(best.values())), scene


def with_parts(row: Row, why: dict[str, float]) -> Scored:
    parts = {name: round(value, 4) for name, value in why.items() if round(value, 4)}
    return Scored(row, round(sum(parts.values()), 4), parts)


def best_first(scored: list[Scored]) -> list[Scored]:
    return sorted(scored, key=lambda it: (-it.score, it.row.order))


def as_hit(cue: Cue, scored: Scored) -> Hit:
    row, query = scored.row, cue.query
    line, highlights = snippet(row.text, query.terms, (*query.phrases, query.literal)[0])
    return Hit(
        id=row.key,
        text=cue.reader.whole(row).text,
        snippet=line,
        highlights=highlights,
        kind=row.kind,
        role=row.role,
        session=row.session,
        source=row.source,
        time=row.time,
        score=scored.score,
        why=scored.why,
        first_seen=row.time,
        last_seen=row.time,
    )
