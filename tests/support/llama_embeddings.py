"""The embedding model as llama.cpp runs it: an independent check of our own forward pass."""

import numpy as np
import xllamacpp

from hermesish.llm.builtin.catalog import EMBEDDINGS
from hermesish.llm.embeddings import unit


class LlamaEmbedder:
    batch = 8

    def __init__(self, threads=1):
        params = xllamacpp.CommonParams()
        params.model.path, params.embedding = str(EMBEDDINGS.path), True
        params.n_ctx = params.n_batch = params.n_ubatch = 512
        params.n_parallel, params.cache_ram_mib, params.verbosity = 1, 0, 1
        params.hostnames, params.port = ["127.0.0.1"], 0
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
        self._server = xllamacpp.Server(params)

    def embed(self, texts):
        data = self._server.handle_embeddings({"input": list(texts)})["data"]
        return unit(np.array([item["embedding"] for item in data], np.float32))
