"""What a caller passes to search and recall, and what recall returns."""

from collections.abc import Callable, Mapping
from datetime import datetime
from random import Random
from typing import TYPE_CHECKING

from msgspec import Struct, field

from hermesish.retrieval.parameters import Parameters, bundled_parameters
from hermesish.schema.results import Hit
from hermesish.store.reader import SearchFilter

if TYPE_CHECKING:
    from hermesish.retrieval.embeddings.index import EmbeddingIndex

RECALLABLE = SearchFilter(kinds=("message", "memory", "note", "work"), recallable=True)


class SearchRequest(Struct, frozen=True):
    text: str
    now: datetime
    embeddings: "EmbeddingIndex | None"
    timeout: float | None = None
    """How long to wait for the query's embedding. With None, unembedded passages are awaited."""
    parameters: Parameters = field(default_factory=bundled_parameters)
    excluded_keys: frozenset[str] = frozenset()
    """Documents that may raise a neighbour's score, but are never a hit."""
    allows_note: Callable[[str], bool] = lambda _: False
    """Whether one of the user's own notes, given by its path, may be a hit."""


class RecallOptions(Struct, frozen=True):
    """The recall settings, and what the current conversation rules out."""

    max_hits: int = 3
    gate: bool = True
    fold: bool = True
    weight_overrides: Mapping[str, float] = field(default_factory=dict)
    """The `[ranking]` settings."""
    recently_recalled: frozenset[str] = frozenset()
    """The keys of hits that should not be repeated yet."""
    context_text: str = ""
    """What the model can already see, other than messages."""
    recent_recalls: int = 0
    """How many of the last few messages recalled something."""
    compressed_keys: frozenset[str] = frozenset()
    """The messages of this conversation that compression has taken out of the context."""
    rng: Random | None = None
    """For the diversify stage. Without it, the same message always gives the same hits."""


class Recalled(Struct, frozen=True):
    hits: list[Hit]
    likely_occasions: list[Hit] = field(default_factory=list)
    """For "how many times…?" and "again". The likeliest first."""
    asks_count: bool = False


def listed_key(id: str) -> str:
    """Stands in `recently_recalled` for a message that was only listed as a likely occasion."""
    return f"listed {id}"
