"""Search, recall, import and the index, from ten thousand messages upward."""

import argparse
import os
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

from hermesish import Workspace
from hermesish.retrieval.parameters import bundled_parameters
from tests.benchmarks.data import home_with_messages, p95, read_jsonl, time_command


def p95_milliseconds(work, queries):
    times = []
    for query in queries:
        started = time.perf_counter()
        work(query)
        times.append(1000 * (time.perf_counter() - started))
    return p95(times)


def recall_at_10(workspace, chat, probes):
    def share(probe):
        found = {hit.text for hit in workspace.search(probe["query"], 10)}
        return fmean(chat[line]["text"] in found for line in probe["evidence"])

    return 100 * fmean(map(share, probes))


def index_megabytes(path):
    with closing(sqlite3.connect(path)) as db:
        (words,) = db.execute("SELECT sum(length(block)) FROM words_data").fetchone()
        (text,) = db.execute("SELECT sum(length(CAST(text AS BLOB))) FROM documents").fetchone()
    return words / 1e6, text / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    arguments = parser.parse_args()
    arguments.scratch.mkdir(exist_ok=True)
    chat_file = sorted(arguments.data.glob("locomo/*.chat.jsonl"))[-1]
    chat, probes = (
        read_jsonl(chat_file),
        read_jsonl(Path(str(chat_file).replace(".chat.", ".probes."))),
    )
    questions = [probe for probe in probes if probe["kind"] == "question"][:150:2]
    messages = [message["text"] for message in chat[::20]]
    unrelated = [
        probe["query"] for probe in read_jsonl(arguments.data / "unrelated.probes.jsonl")[::2]
    ]
    for size in arguments.sizes:
        home, imported = home_with_messages(arguments.scratch, size, arguments.data)
        time_command(home, "import", "chat", chat_file)
        shutil.rmtree(home / "workspace" / ".cache")
        reindexed = time_command(home, "reindex")
        os.environ["HERMESISH_HOME"] = str(home)
        with Workspace.open(settings={"recall": {"embeddings": "off"}}) as workspace:
            search = p95_milliseconds(
                workspace.search, [probe["query"] for probe in questions] + messages
            )
            recall = p95_milliseconds(workspace.recall, messages)
            fired = 100 * fmean(bool(workspace.recall(query)) for query in unrelated)
            cues = 100 * fmean(
                any(
                    hit.text == chat[line]["text"]
                    for hit in workspace.recall(probe["query"])
                    for line in probe["evidence"]
                )
                for probe in probes
                if probe["kind"] == "cue"
            )
            pruned = recall_at_10(workspace, chat, questions)
            with patch.dict(bundled_parameters().limits, {"candidates.postings": 10**9}):
                unpruned = recall_at_10(workspace, chat, questions)
        words, text = index_megabytes(home / "workspace" / ".cache" / "index.db")
        print(
            f"{size:>9,} messages: import {imported:.1f} s, reindex {reindexed:.1f} s, "
            f"search p95 {search:.0f} ms, recall p95 {recall:.0f} ms, "
            f"recall@10 {pruned:.1f} ({unpruned:.1f} unpruned), "
            f"cues {cues:.0f}%, unrelated firing {fired:.1f}%, "
            f"word index {words:.1f} MB for {text:.1f} MB of text",
            flush=True,
        )


if __name__ == "__main__":
    main()
