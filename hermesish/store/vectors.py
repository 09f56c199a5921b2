"""Vectors in the index, by the digest of their text: sign bits in memory, int8 on disk."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float32]
Matrix = NDArray[np.float32]
"""A text's unit vectors: first that of the whole and then, if it has several, its sentences'."""


def use_model(db: sqlite3.Connection, name: str) -> None:
    """Another model's vectors cannot be compared with this one's, so they are deleted."""
    if db.execute("SELECT name FROM embedding_model").fetchone() != (name,):
        with db:
            db.execute("BEGIN IMMEDIATE")
            embedded = "SELECT digest FROM vectors"
            db.execute(f"UPDATE documents SET unembedded = 1 WHERE digest IN ({embedded})")
            db.execute("DELETE FROM vectors")
            db.execute("DELETE FROM embedding_model")
            db.execute("INSERT INTO embedding_model VALUES (?)", (name,))


def count_unembedded(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT count(*) FROM documents WHERE unembedded").fetchone()[0])


def next_texts(db: sqlite3.Connection, limit: int) -> dict[int, str]:
    """The newest texts that have no vector, by digest."""
    while rows := db.execute(
        "SELECT digest, text, digest IN (SELECT digest FROM vectors) FROM documents "
        "WHERE unembedded ORDER BY epoch DESC LIMIT ?",
        (limit,),
    ).fetchall():
        _mark_embedded(db, [digest for digest, _, known in rows if known])
        if texts := {digest: text for digest, text, known in rows if not known}:
            return texts
    return {}


def save(db: sqlite3.Connection, embedded: Sequence[tuple[int, Matrix, float]]) -> None:
    """Each digest with its vectors and its emotional intensity."""
    with db:
        db.execute("BEGIN IMMEDIATE")
        # A text may have been erased while its vector was being made.
        db.executemany(
            "INSERT OR IGNORE INTO vectors(digest, signs, intensity, height, numbers) "
            "SELECT ?, ?, ?, ?, ? "
            "WHERE EXISTS (SELECT 1 FROM documents WHERE digest = ?)",
            (
                (digest, _signs(matrix[0]), intensity, len(matrix), _quantize(matrix), digest)
                for digest, matrix, intensity in embedded
            ),
        )
        _mark_embedded(db, [digest for digest, _, _ in embedded])


def _mark_embedded(db: sqlite3.Connection, digests: Sequence[int]) -> None:
    db.executemany("UPDATE documents SET unembedded = 0 WHERE digest = ?", zip(digests))


def _signs(vector: Vector) -> bytes:
    bits = np.packbits(vector > 0).tobytes()
    return bits + bytes(-len(bits) % 8)


def _quantize(matrix: Matrix) -> bytes:
    largest = np.maximum(np.abs(matrix).max(axis=1, keepdims=True), 1e-9)
    return bytes(np.rint(matrix * 127 / largest).astype(np.int8).tobytes())


def load(db: sqlite3.Connection, digests: Iterable[int]) -> dict[int, Matrix]:
    rows = db.execute(
        "SELECT digest, height, numbers FROM vectors "
        "WHERE digest IN (SELECT value FROM json_each(?))",
        (json.dumps(list(digests)),),
    ).fetchall()
    if not rows:
        return {}
    found, heights, numbers = zip(*rows, strict=True)
    vectors = np.frombuffer(b"".join(numbers), np.int8).reshape(sum(heights), -1).astype(np.float32)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    spans = pairwise(accumulate(heights, initial=0))
    return {digest: vectors[start:end] for digest, (start, end) in zip(found, spans, strict=True)}


def most_intense(db: sqlite3.Connection, limit: int) -> list[int]:
    query = "SELECT digest FROM vectors WHERE intensity > 0.6 ORDER BY intensity DESC, digest DESC"
    return [digest for (digest,) in db.execute(f"{query} LIMIT ?", (limit,))]


class SignIndex:
    """The sign bits of every vector, for choosing candidates by Hamming distance."""

    def __init__(self) -> None:
        self._read_from: sqlite3.Connection | None = None
        self._last = 0
        self._digests = np.empty(0, np.int64)
        self._columns = np.empty((0, 0), np.uint64)

    def nearest(self, db: sqlite3.Connection, vector: Vector, limit: int) -> list[int]:
        """Digests. Ties for last place are all included, so insertion order does not matter."""
        self._load_new_rows(db)
        if len(self._digests) <= limit:
            return [int(digest) for digest in self._digests]
        distances = np.zeros(len(self._digests), np.uint16)
        words = np.frombuffer(_signs(vector), np.uint64)
        for column, word in zip(self._columns, words, strict=True):
            distances += np.bitwise_count(column ^ word)
        cutoff = np.searchsorted(np.bincount(distances).cumsum(), limit)
        return [int(digest) for digest in self._digests[distances <= cutoff]]

    def _load_new_rows(self, db: sqlite3.Connection) -> None:
        (stored,) = db.execute("SELECT count(*) FROM vectors").fetchone()
        query = "SELECT id, digest, signs FROM vectors WHERE id > ? ORDER BY id"
        rows = db.execute(query, (self._last,)).fetchall()
        if db is not self._read_from or stored != len(self._digests) + len(rows):
            rows = db.execute(query, (0,)).fetchall() if self._last else rows
            self._read_from, self._last, self._digests = db, 0, self._digests[:0]
        if rows:
            ids, digests, signs = zip(*rows, strict=True)
            new = np.frombuffer(b"".join(signs), np.uint64).reshape(len(rows), -1).T
            self._columns = np.hstack([self._columns, new]) if self._last else new.copy()
            self._digests = np.concatenate([self._digests, np.array(digests, np.int64)])
            self._last = ids[-1]
