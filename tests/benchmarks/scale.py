"""Search, recall, import and the index, from ten thousand messages upward."""

import argparse
import os
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from statistics import fmean

from hermesish import Workspace
from hermesish.retrieval import candidates
from tests.benchmarks.material import filled_home, lines, p95, timed


def milliseconds(work, queries):
    times = []
    for query in queries:
        began = time.perf_counter()
        work(query)
        times.append(1000 * (time.perf_counter() - began))
    return p95(times)


def quality(workspace, chat, probes):
    def share(probe):
        found = {hit.text for hit in workspace.search(probe["query"], 10)}
        return fmean(chat[line]["text"] in found for line in probe["evidence"])

    return 100 * fmean(map(share, probes))


def sizes(path):
    with closing(sqlite3.connect(path)) as db:
        (words,) = db.execute("SELECT sum(length(block)) FROM words_data").fetchone()
        (text,) = db.execute("SELECT sum(length(CAST(text AS BLOB))) FROM documents").fetchone()
    return words / 1e6, text / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    given = parser.parse_args()
    given.scratch.mkdir(exist_ok=True)
    matcher = sorted(given.data.glob("locomo/*.chat.jsonl"))[-1]
    chat, probes = lines(matcher), lines(Path(str(matcher).replace(".chat.", ".probes.")))
    questions = [it for it in probes if it["kind"] == "question"][:150:2]
    messages = [it["text"] for it in chat[::20]]
    unrelated = [it["query"] for it in lines(given.data / "unrelated.probes.jsonl")[::2]]
    for size in given.sizes:
        home, imported = filled_home(given.scratch, size, given.data)
        timed(home, "import", "chat", matcher)
        shutil.rmtree(home / "workspace" / ".cache")
        reindexed = timed(home, "reindex")
        os.environ["HERMESISH_HOME"] = str(home)
        with Workspace.open(settings={"recall": {"embeddings": "off"}}) as workspace:
            search = milliseconds(workspace.search, [it["query"] for it in questions] + messages)
            recall = milliseconds(workspace.recall, messages)
            fired = 100 * fmean(bool(workspace.recall(it)) for it in unrelated)
            cues = 100 * fmean(
                any(
                    hit.text == chat[line]["text"]
                    for hit in workspace.recall(it["query"])
                    for line in it["evidence"]
                )
                for it in probes
                if it["kind"] == "cue"
            )
            pruned = quality(workspace, chat, questions)
            usual, candidates.POSTINGS = candidates.POSTINGS, 10**9
            whole = quality(workspace, chat, questions)
            candidates.POSTINGS = usual
        words, text = sizes(home / "workspace" / ".cache" / "index.db")
        print(
            f"{size:>9,} messages: import {imported:.1f} s, reindex {reindexed:.1f} s, "
            f"search p95 {search:.0f} ms, recall p95 {recall:.0f} ms, "
            f"recall@10 {pruned:.1f} ({whole:.1f} unpruned), "
            f"cues {cues:.0f}%, unrelated firing {fired:.1f}%, "
            f"word index {words:.1f} MB for {text:.1f} MB of text",
            flush=True,
        )


if __name__ == "__main__":
    main()
