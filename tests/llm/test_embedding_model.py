"""The built-in embedding model, with its real weights."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import numpy as np
import psutil
import pytest

from hermesish.errors import HermesishError
from hermesish.llm.builtin.catalog import EMBEDDINGS
from hermesish.llm.embeddings import Embedder
from tests.conftest import link_into_cache

TEXTS = [
    "The boiler broke again, and the house is freezing.",
    "来週の火曜日に歯医者の予約があります。",
    "ｶﾀｶﾅ and ＦＵＬＬ width, naïve café, 🎂 and \U00020bb7",
    "for (i = 0; i < n; i++) { total += prices[i] * 1.08; }",
    "  Spaces   and\ttabs\nbetween words ",
    ".",
    "We walked along the river until the light went. " * 9,
]


@pytest.fixture
def embedder(embedding_weights, tmp_path):
    link_into_cache(embedding_weights, tmp_path)
    with closing(Embedder(None, lambda _: None, low_priority=False)) as embedder:
        yield embedder


def test_vectors_match_those_that_llama_cpp_makes_from_the_same_weights(embedder):
    pytest.importorskip("xllamacpp")
    from tests.support.llama_embeddings import LlamaEmbedder

    assert np.vecdot(embedder.embed(TEXTS), LlamaEmbedder().embed(TEXTS)).min() > 0.999


def test_a_text_has_one_vector_whatever_is_asked_beside_it(embedder):
    together = embedder.embed(TEXTS)
    with pytest.raises(TimeoutError):
        embedder.embed([f"{text} Never collected." for text in TEXTS], timeout=0.001)
    with ThreadPoolExecutor() as pool:
        alone = np.vstack(list(pool.map(lambda text: embedder.embed([text]), TEXTS)))
    assert np.allclose(together, alone, atol=1e-5)


def test_it_starts_again_after_its_process_is_killed(embedder):
    others = set(psutil.Process().children())
    before = embedder.embed(TEXTS[:1])
    (process,) = set(psutil.Process().children()) - others
    process.kill()
    with suppress(HermesishError):  # This request may be the first to learn of it.
        embedder.embed(TEXTS[:1])
    assert np.allclose(embedder.embed(TEXTS[:1]), before)


def test_closing_it_while_its_process_is_being_started_does_not_hang(embeddings):
    embedder, release = Embedder(None, lambda _: None, low_priority=True), threading.Event()
    embedder._loop.call_soon_threadsafe(release.wait)  # So that the next two arrive together.

    def start():
        with suppress(HermesishError):
            embedder.start()

    threads = [threading.Thread(target=work, daemon=True) for work in (start, embedder.close)]
    for thread in threads:
        thread.start()
        time.sleep(0.1)
    release.set()
    for thread in threads:
        thread.join(20)
        assert not thread.is_alive()
    with pytest.raises(HermesishError, match="was stopped"):
        embedder.start()


@pytest.mark.parametrize("kept_bytes", [0, 1000, 100_000_000])
def test_a_file_that_is_cut_short_is_named(embedding_weights, kept_bytes):
    EMBEDDINGS.path.parent.mkdir(parents=True)
    with embedding_weights.open("rb") as whole:
        EMBEDDINGS.path.write_bytes(whole.read(kept_bytes))
    with (
        closing(Embedder(None, lambda _: None, low_priority=True)) as embedder,
        pytest.raises(HermesishError, match=r"could not start. If .*\.gguf is damaged"),
    ):
        embedder.start()
