"""Embeds the examples that a classifier is trained on."""

from collections.abc import Sequence

import numpy as np

from hermesish.lab.retrieval.datasets import Progress
from hermesish.llm.embeddings import Embedder
from hermesish.retrieval.embeddings.index import embed_texts
from hermesish.store.vectors import Matrix

_BATCH_SIZE = 16


def embed_all(embedder: Embedder, texts: Sequence[str], progress: Progress) -> Matrix:
    """A row for each whole text."""
    matrices = []
    for start in range(0, len(texts), _BATCH_SIZE):
        progress("Embedding", start / len(texts))
        matrices += embed_texts(embedder, texts[start : start + _BATCH_SIZE])
    return np.array([matrix[0] for matrix in matrices], np.float32).reshape(len(texts), -1)
