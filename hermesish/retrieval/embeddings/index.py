"""Embeddings for a workspace: made in the background, and never waited for by a turn."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from hermesish.errors import HermesishError
from hermesish.llm.embeddings import Embedder, chunks, unit
from hermesish.llm.types import Activity
from hermesish.memory.emotion_classifier import bundled_classifier
from hermesish.retrieval.embeddings.vector_query import VectorQuery
from hermesish.store import vectors
from hermesish.store.index import Index
from hermesish.store.reader import IndexReader
from hermesish.store.vectors import Matrix, SignIndex

Progress = Callable[[int, int], object]
"""Told how many are done, and of how many."""

_CHUNKS_OF_A_QUERY = 6
_RETRY_SECONDS = 60
_WORTH_SHOWING = 50


class EmbeddingIndex:
    def __init__(self, index: Index, embedder: Embedder, warn: Callable[[str], None]) -> None:
        self.embedder = embedder
        self._index = index
        self._warn = warn
        self._signs = SignIndex()
        self._wanted = threading.Event()
        self._idle = threading.Event()
        self._allowed = threading.Event()
        self._closed = threading.Event()
        self._worker: threading.Thread | None = None
        self._allowed.set()

    def likeness(self, reader: IndexReader, vector: Matrix) -> VectorQuery:
        vectors.use_model(reader.db, self.embedder.name)
        return VectorQuery(reader, self._signs, vector)

    def embed_query(self, text: str, timeout: float | None = None) -> Matrix | None:
        """None when the model fails, or with a timeout, when it is slow or still starting."""
        if timeout is not None and not self.embedder.ready:
            return None
        try:
            pieces = chunks(text)
            half = _CHUNKS_OF_A_QUERY // 2
            ends = pieces[:half] + pieces[half:][-half:]
            return _pooled(self.embedder.embed(ends, timeout), ends)
        except TimeoutError:
            return None
        except HermesishError as error:
            self._failed(error)
            return None

    def pending_count(self) -> int:
        def count(reader: IndexReader) -> int:
            vectors.use_model(reader.db, self.embedder.name)
            return vectors.count_unembedded(reader.db)

        return self._index.read(count, fresh=False)

    def catch_up(self, progress: Progress | None = None) -> None:
        """Embed all that waits, the newest first."""
        total, done = self.pending_count(), 0
        take = partial(_next_texts, limit=self.embedder.batch)
        while not self._closed.is_set() and (texts := self._index.read(take, fresh=False)):
            self._allowed.wait()
            made = vectors_of(self.embedder, list(texts.values()))
            felt = [
                bundled_classifier().intensity(it[0]) if self.embedder.is_builtin else 0
                for it in made
            ]
            self._index.read(
                partial(_save, made=list(zip(texts, made, felt, strict=True))), fresh=False
            )
            done += len(texts)
            if progress:
                progress(min(done, total), total)

    def wake(self) -> None:
        """Have the background catch up, starting the model if need be."""
        self._idle.clear()
        self._wanted.set()
        self._allowed.set()
        if self._worker is None:
            self._worker = threading.Thread(target=self._work, daemon=True)
            self._worker.start()

    def pause(self) -> None:
        """Leave the cores to a turn, until the next `wake`."""
        self._allowed.clear()

    def wait_until_idle(self, seconds: float) -> None:
        self._idle.wait(seconds)

    def close(self) -> None:
        self._closed.set()
        self._wanted.set()
        self._allowed.set()
        with suppress(HermesishError):
            self.embedder.close()
        if self._worker:
            self._worker.join(2)

    def _work(self) -> None:
        while self._wanted.wait() and not self._closed.is_set():
            self._wanted.clear()
            try:
                self.embedder.start()
                self._index.catch_up()
                self.catch_up(self._report)
            except HermesishError as error:
                self._failed(error)
                self._idle.set()
                self._closed.wait(_RETRY_SECONDS)
            if not self._wanted.is_set():
                self._idle.set()

    def _report(self, done: int, total: int) -> None:
        if total > _WORTH_SHOWING and (done % 10 == 0 or done == total):
            self.embedder.report(Activity("embedding" if done < total else "", done / total))

    def _failed(self, error: HermesishError) -> None:
        if not self._closed.is_set():
            self._warn(f"{error} Search and recall go by words alone until it works.")


def vectors_of(embedder: Embedder, texts: Sequence[str]) -> list[Matrix]:
    pieces = [chunks(text) for text in texts]
    made = embedder.embed([piece for text in pieces for piece in text])
    ends = np.cumsum([len(text) for text in pieces])[:-1]
    return list(map(_pooled, np.split(made, ends), pieces))


def _next_texts(reader: IndexReader, limit: int) -> dict[int, str]:
    return vectors.next_texts(reader.db, limit)


def _save(reader: IndexReader, made: list[tuple[int, Matrix, float]]) -> None:
    vectors.save(reader.db, made)


def _pooled(made: Matrix, pieces: Sequence[str]) -> Matrix:
    whole = unit(np.average(made, axis=0, weights=[len(piece) for piece in pieces]))
    return made if len(made) == 1 else np.vstack([whole, made])
