"""How fast a history is embedded, beside llama.cpp running the same weights."""

import argparse
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil

from hermesish.llm.builtin.child import usable_cores
from hermesish.llm.embeddings import Embedder
from hermesish.retrieval.embeddings.index import embed_texts
from tests.benchmarks.data import read_jsonl
from tests.support.llama_embeddings import LlamaEmbedder


def processor_seconds():
    own = psutil.Process()
    return sum(sum(process.cpu_times()[:2]) for process in [own, *own.children()])


def timed(embedder, texts):
    started = np.array([time.perf_counter(), processor_seconds()])
    matrices = [
        matrix
        for start in range(0, len(texts), embedder.batch)
        for matrix in embed_texts(embedder, texts[start : start + embedder.batch])
    ]
    return np.vstack(matrices), [time.perf_counter(), processor_seconds()] - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chat", type=Path)
    parser.add_argument("--messages", type=int, default=256)
    parser.add_argument("--background", action="store_true", help="as in an open chat")
    arguments = parser.parse_args()
    texts = [message["text"] for message in read_jsonl(arguments.chat)]
    texts = texts[:: max(1, len(texts) // arguments.messages)][: arguments.messages]
    threads = max(1, usable_cores() // 2) if arguments.background else usable_cores()
    llama = LlamaEmbedder(threads)
    with closing(Embedder(None, lambda _: None, low_priority=arguments.background)) as ours:
        ours.start()
        seconds, cosines = np.zeros((2, 2)), []
        # They take turns, so that a change in the machine's load falls on both.
        for start in range(0, len(texts), 64):
            vectors, spent = zip(
                *(timed(one, texts[start : start + 64]) for one in (llama, ours)), strict=True
            )
            seconds += spent
            cosines += list(np.vecdot(*vectors))
    for name, (clock, processor) in zip(("llama.cpp", "hermesish"), seconds, strict=True):
        print(
            f"{name}: {len(texts) / clock:.1f} messages a second, "
            f"{len(texts) / processor:.1f} a second of processor time"
        )
    clock, processor = seconds[0] / seconds[1]
    print(
        f"{clock:.2f} times as fast, {processor:.2f} by processor time; lowest cosine "
        f"{min(cosines):.4f}; {threads} threads, load {psutil.getloadavg()[0]:.1f}"
    )


if __name__ == "__main__":
    main()
