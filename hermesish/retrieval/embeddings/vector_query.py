"""One text's vectors against the stored ones."""

from collections.abc import Iterable

from hermesish.store import vectors
from hermesish.store.reader import IndexReader
from hermesish.store.vectors import Matrix, SignIndex

_LOOKED_AT = 300
# Cosines are rounded, so that the order of floating-point sums never decides a tie.
_DIGITS = 4


class VectorQuery:
    def __init__(
        self,
        reader: IndexReader,
        signs: SignIndex,
        matrix: Matrix,
        loaded: dict[int, Matrix] | None = None,
    ) -> None:
        self.matrix = matrix
        self._reader = reader
        self._signs = signs
        self._loaded = {} if loaded is None else loaded

    def to(self, digest: int) -> "VectorQuery | None":
        """The same for a stored text."""
        found = self.stored([digest])
        return (
            VectorQuery(self._reader, self._signs, found[digest], self._loaded) if found else None
        )

    def stored(self, digests: Iterable[int]) -> dict[int, Matrix]:
        wanted = set(digests)
        if missing := wanted - self._loaded.keys():
            self._loaded |= vectors.load(self._reader.db, missing)
        return {it: self._loaded[it] for it in wanted if it in self._loaded}

    def cosines(self, digests: Iterable[int]) -> dict[int, float]:
        """Whole against whole."""
        whole = self.matrix[0]
        return {it: round(float(m[0] @ whole), _DIGITS) for it, m in self.stored(digests).items()}

    def best_cosines(self, digests: Iterable[int]) -> dict[int, float]:
        """Of the closest two sentences."""
        own, stored = self.matrix.T, self.stored(digests)
        return {it: round(float((m @ own).max()), _DIGITS) for it, m in stored.items()}

    def near(self, limit: int = _LOOKED_AT) -> list[int]:
        """The digests that are worth a cosine."""
        return self._signs.nearest(self._reader.db, self.matrix[0], limit)

    def most_intense(self) -> list[int]:
        return vectors.most_intense(self._reader.db, _LOOKED_AT // 2)

    def all_above(self, floor: float) -> list[int]:
        """While many of those looked at pass the floor, it looks further."""
        limit = _LOOKED_AT // 3
        while True:
            passed = [
                it for it, cosine in self.cosines(self.near(limit)).items() if cosine >= floor
            ]
            if len(passed) < limit // 2:
                return passed
            limit *= 4
