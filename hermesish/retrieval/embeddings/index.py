"""Embeddings for a workspace: made in the background, and never waited for by a turn."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from hermesish.errors import HermesishError
from hermesish.llm.embeddings import Embedder, unit
from hermesish.llm.types import Activity
from hermesish.memory.emotion_classifier import bundled_classifier
from hermesish.nlp.chunks import chunks
from hermesish.retrieval.embeddings.vector_query import StoredVectors
from hermesish.store import vectors
from hermesish.store.index import Index
from hermesish.store.reader import IndexReader
from hermesish.store.vectors import Matrix, SignIndex
from hermesish.text import pluralize

Progress = Callable[[int, int], object]
"""Called with the number done and the total."""

_MAX_QUERY_CHUNKS = 6
_RETRY_SECONDS = 60
_MIN_TOTAL_FOR_PROGRESS = 50
_MAX_AWAITED_PASSAGES = 5000


class EmbeddingIndex:
    def __init__(self, index: Index, embedder: Embedder, warn: Callable[[str], None]) -> None:
        self.embedder = embedder
        self._index = index
        self._warn = warn
        self._signs = SignIndex()
        self._work_requested = threading.Event()
        self._idle = threading.Event()
        self._unpaused = threading.Event()
        self._closed = threading.Event()
        self._worker: threading.Thread | None = None
        self._unpaused.set()

    def stored_vectors(self, reader: IndexReader) -> StoredVectors:
        vectors.use_model(reader.db, self.embedder.name)
        return StoredVectors(reader, self._signs)

    def embed_query(self, text: str, timeout: float | None = None) -> Matrix | None:
        """None when the model fails, or with a timeout, when it is slow or still starting."""
        if timeout is not None and not self.embedder.ready:
            return None
        try:
            pieces = chunks(text)
            half = _MAX_QUERY_CHUNKS // 2
            ends = pieces[:half] + pieces[half:][-half:]
            return _with_mean_first(self.embedder.embed(ends, timeout), ends)
        except TimeoutError:
            return None
        except HermesishError as error:
            self._warn_of_failure(error)
            return None

    def pending_count(self) -> int:
        def count(reader: IndexReader) -> int:
            vectors.use_model(reader.db, self.embedder.name)
            return vectors.count_unembedded(reader.db)

        return self._index.read(count, fresh=False)

    def catch_up(self, progress: Progress | None = None) -> None:
        """Embed every pending passage, the newest first."""
        total, done = self.pending_count(), 0
        while not self._closed.is_set() and (count := self._embed_next_batch()):
            done += count
            if progress:
                progress(min(done, total), total)

    def catch_up_if_quick(self) -> None:
        if (pending := self.pending_count()) > _MAX_AWAITED_PASSAGES:
            self._warn(
                f"{pluralize(pending, 'passage')} are found by words alone until they are "
                "embedded. An open chat does that in the background, and `hermesish reindex` does "
                "it now."
            )
            return
        try:
            self.catch_up()
        except HermesishError as error:
            self._warn_of_failure(error)

    def wake(self) -> None:
        """Start the background worker, and the model if need be."""
        self._idle.clear()
        self._work_requested.set()
        self._unpaused.set()
        if self._worker is None:
            self._worker = threading.Thread(target=self._work, daemon=True)
            self._worker.start()

    def pause(self) -> None:
        """Free the CPU for a turn, until the next `wake`."""
        self._unpaused.clear()

    def wait_until_idle(self, seconds: float) -> None:
        self._idle.wait(seconds)

    def close(self) -> None:
        self._closed.set()
        self._work_requested.set()
        self._unpaused.set()
        with suppress(HermesishError):
            self.embedder.close()
        if self._worker:
            self._worker.join(2)

    def _embed_next_batch(self) -> int:
        embedder, read = self.embedder, self._index.read
        if texts := read(lambda reader: vectors.next_texts(reader.db, embedder.batch), fresh=False):
            self._unpaused.wait()
            matrices, rows = embed_texts(embedder, list(texts.values())), []
            for digest, matrix in zip(texts, matrices, strict=True):
                intensity = bundled_classifier().intensity(matrix[0]) if embedder.is_builtin else 0
                rows.append((digest, matrix, intensity))
            read(lambda reader: vectors.save(reader.db, rows), fresh=False)
        return len(texts)

    def _work(self) -> None:
        while self._work_requested.wait() and not self._closed.is_set():
            self._work_requested.clear()
            try:
                self.embedder.start()
                self._index.catch_up()
                self.catch_up(self._report)
            except HermesishError as error:
                self._warn_of_failure(error)
                self._idle.set()
                self._closed.wait(_RETRY_SECONDS)
            if not self._work_requested.is_set():
                self._idle.set()

    def _report(self, done: int, total: int) -> None:
        if total > _MIN_TOTAL_FOR_PROGRESS:
            self.embedder.report(Activity("embedding" if done < total else "", done / total))

    def _warn_of_failure(self, error: HermesishError) -> None:
        if not self._closed.is_set():
            self._warn(f"{error} Search and recall go by words alone until it works.")


def embed_texts(embedder: Embedder, texts: Sequence[str]) -> list[Matrix]:
    pieces = [chunks(text) for text in texts]
    embedded = embedder.embed([piece for text in pieces for piece in text])
    ends = np.cumsum([len(text) for text in pieces])[:-1]
    return list(map(_with_mean_first, np.split(embedded, ends), pieces))


def _with_mean_first(embedded: Matrix, pieces: Sequence[str]) -> Matrix:
    whole = unit(np.average(embedded, axis=0, weights=[len(piece) for piece in pieces]))
    return embedded if len(embedded) == 1 else np.vstack([whole, embedded])
