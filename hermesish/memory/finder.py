"""Search and recall over one index, by words and, where there are embeddings, by meaning."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, TypeVar

from hermesish.memory.candidates import Cue
from hermesish.memory.long_term import LongTerm
from hermesish.memory.query import parse
from hermesish.memory.ranker import Ranking, shipped_weights
from hermesish.memory.recall import Manner, recall
from hermesish.records import Hit
from hermesish.store.index import Index
from hermesish.store.reader import Reader, Scope
from hermesish.text import counted, well_formed

if TYPE_CHECKING:
    from hermesish.memory.meaning import Meaning

T = TypeVar("T")

RECALLABLE = Scope(kinds=("message", "memory", "note"), recallable=True)
_MOST_WAITED_FOR = 5000


@dataclass(frozen=True)
class Ask:
    text: str
    now: datetime
    meaning: "Meaning | None"
    timeout: float | None = None
    """With one, the embeddings that are ready will do. Without, they are waited for."""
    without: frozenset[str] = frozenset()


class Finder:
    def __init__(self, index: Index, memory: LongTerm, warn: Callable[[str], None]) -> None:
        self.weights = shipped_weights()
        self._index = index
        self._memory = memory
        self._warn = warn

    def search(self, ask: Ask, k: int, scope: Scope) -> list[Hit]:
        def work(cue: Cue) -> list[Hit]:
            ranking = Ranking(cue, k, self.weights)
            return [ranking.as_hit(scored) for scored in ranking.best[:k]]

        return self.with_cue(ask, scope, work, unprompted=False)

    def recall(self, ask: Ask, scope: Scope, manner: Manner) -> list[Hit]:
        return self.with_cue(
            ask, scope, lambda cue: recall(cue, self.weights, manner), unprompted=True
        )

    def with_cue(self, ask: Ask, scope: Scope, work: Callable[[Cue], T], *, unprompted: bool) -> T:
        speakers = self._index.read(Reader.speakers)
        query = parse(well_formed(ask.text), ask.now, speakers, cue=unprompted)
        meaning = ask.meaning if query.terms else None
        vector = meaning.of(query.meant, ask.timeout) if meaning else None
        if meaning and vector is not None and ask.timeout is None:
            self._catch_up(meaning)

        def answer(reader: Reader) -> T:
            ledger = self._memory.ledger
            cue = Cue(
                reader, query, ask.now, scope, None, ask.without | ledger.erased, unprompted, ledger
            )
            if meaning and vector is not None:
                cue = replace(
                    cue,
                    likeness=meaning.likeness(reader, vector),
                    feels=meaning.embedder.is_builtin,
                )
            return work(cue)

        return self._index.read(answer, fresh=False)

    def _catch_up(self, meaning: "Meaning") -> None:
        if (waiting := meaning.waiting()) <= _MOST_WAITED_FOR:
            meaning.catch_up()
        else:
            self._warn(
                f"{counted(waiting, 'passage')} are found by words alone until they are embedded. "
                "An open chat does that in the background, and `hermesish reindex` does it now."
            )
