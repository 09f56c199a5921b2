"""The child process that runs the embedding model."""

import os
import threading
import traceback
from base64 import b64encode
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from math import ceil

import numpy as np

from hermesish.llm.builtin.bert import Bert
from hermesish.llm.builtin.catalog import EMBEDDINGS
from hermesish.llm.builtin.child import Parent

# Fewer tokens multiply more slowly, and more overflow the processor's cache.
_MIN_GROUP_TOKENS, _MAX_GROUP_TOKENS = 100, 1000


def main() -> None:
    parent = Parent()
    threads = parent.receive()["threads"]
    model, pool, sending = Bert(EMBEDDINGS.path), ThreadPoolExecutor(threads), threading.Lock()

    def answer(id: int, texts: list[str]) -> None:
        try:
            groups = _groups(list(map(model.tokenize, texts)), threads)
            # A query is one group, and does not queue behind a batch.
            vectors = pool.map(model.embed, groups) if groups[1:] else map(model.embed, groups)
            numbers = b64encode(np.vstack(list(vectors)).tobytes()).decode()
            with sending:
                parent.send(id=id, vectors=numbers)
        except Exception:
            traceback.print_exc()
            os._exit(1)

    parent.send(ready=True)
    try:
        while request := parent.receive():
            threading.Thread(target=answer, kwargs=request).start()
    except SystemExit:
        os._exit(0)  # Without waiting for the threads.


def _groups(texts: Sequence[list[int]], threads: int) -> list[list[list[int]]]:
    """Runs of texts with about equally many tokens, and equally many runs for each thread."""
    total, seen = sum(map(len, texts)), 0
    count = threads * ceil(total / threads / _MAX_GROUP_TOKENS)
    count = min(count, ceil(total / _MIN_GROUP_TOKENS))
    groups: list[list[list[int]]] = [[] for _ in range(count)]
    for tokens in texts:
        groups[seen * count // total].append(tokens)
        seen += len(tokens)
    return list(filter(None, groups))


if __name__ == "__main__":
    main()
