"""Cosine similarity between one text and the stored ones."""

from collections.abc import Iterable
from itertools import accumulate, pairwise, starmap

import numpy as np
from msgspec import Struct

from hermesish.store import vectors
from hermesish.store.reader import IndexReader
from hermesish.store.vectors import Matrix, SignIndex

_NEAREST_LIMIT = 300
# Cosines are rounded, so that the order of floating-point sums never decides a tie.
_DIGITS = 4


class StoredVectors:
    """By the digest of their text. Row 0 is the whole text, and the rest are its sentences."""

    def __init__(self, reader: IndexReader, signs: SignIndex) -> None:
        self.db, self.signs = reader.db, signs
        self._loaded: dict[int, Matrix] = {}

    def load(self, digests: Iterable[int]) -> dict[int, Matrix]:
        wanted = set(digests)
        if missing := wanted - self._loaded.keys():
            self._loaded |= vectors.load(self.db, missing)
        return {digest: self._loaded[digest] for digest in wanted if digest in self._loaded}

    def sentences(self, digests: Iterable[int]) -> tuple[Matrix, dict[int, slice]]:
        """The sentences of these texts in one matrix, and which rows belong to each text."""
        loaded = sorted(self.load(digests).items())
        matrices = [matrix[1:] if len(matrix) > 1 else matrix for _, matrix in loaded]
        spans = starmap(slice, pairwise(accumulate(map(len, matrices), initial=0)))
        stacked = np.vstack(matrices) if matrices else np.empty((0, 0), np.float32)
        return stacked, {digest: span for (digest, _), span in zip(loaded, spans, strict=True)}

    def query(self, matrix: Matrix) -> "VectorQuery":
        return VectorQuery(self, matrix)

    def query_for(self, digest: int) -> "VectorQuery | None":
        return self.query(found[digest]) if (found := self.load([digest])) else None

    def most_intense(self) -> list[int]:
        return vectors.most_intense(self.db, _NEAREST_LIMIT // 2)


class VectorQuery(Struct, frozen=True, eq=False):
    stored: StoredVectors
    matrix: Matrix

    def cosines(self, digests: Iterable[int]) -> dict[int, float]:
        """Between the whole texts."""
        whole, loaded = self.matrix[0], self.stored.load(digests).items()
        return {digest: round(float(rows[0] @ whole), _DIGITS) for digest, rows in loaded}

    def best_cosines(self, digests: Iterable[int]) -> dict[int, float]:
        """Between the closest two sentences."""
        own, loaded = self.matrix.T, self.stored.load(digests).items()
        return {digest: round(float((rows @ own).max()), _DIGITS) for digest, rows in loaded}

    def moved_toward(self, digests: Iterable[int], share: float) -> "VectorQuery":
        """A blend of this text and those, each by its sentence that is closest to this one."""
        whole, loaded = self.matrix[0], sorted(self.stored.load(digests).items())
        closest = [rows[(rows @ whole).argmax()] for _, rows in loaded] or [whole]
        blend = (1 - share) * whole + share * np.mean(closest, axis=0)
        return VectorQuery(self.stored, blend[None] / np.linalg.norm(blend))

    def nearest(self, limit: int = _NEAREST_LIMIT) -> list[int]:
        """Approximate nearest neighbours, as digests."""
        return self.stored.signs.nearest(self.stored.db, self.matrix[0], limit)

    def all_above(self, min_cosine: float, limit: int = _NEAREST_LIMIT // 3) -> list[int]:
        """Widens the search for as long as half of the neighbours qualify."""
        cosines = self.cosines(self.nearest(limit))
        close = [digest for digest, cosine in cosines.items() if cosine >= min_cosine]
        return close if len(close) < limit // 2 else self.all_above(min_cosine, limit * 4)
