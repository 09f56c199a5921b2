"""Search, recall, import and the index, from ten thousand messages upward."""

import argparse
import os
import shutil
import sqlite3
import time
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import fmean

import psutil

from hermesish import Workspace
from tests.benchmarks.data import home_with_messages, p95, read_jsonl, time_command


def p95_milliseconds(workspaces, work, queries):
    """Of processor time. The sizes take turns, so that a change in load falls on all of them."""
    times = {size: [] for size in workspaces}
    for number, query in enumerate(queries):
        # The first to be asked parses the query for the others.
        sizes = list(workspaces)
        for size in sizes[number % len(sizes) :] + sizes[: number % len(sizes)]:
            started = time.process_time()
            work(workspaces[size], query)
            times[size].append(1000 * (time.process_time() - started))
    return {size: p95(values) for size, values in times.items()}


def recall_at_10(workspace, chat, questions):
    def share(probe):
        found = {hit.text for hit in workspace.search(probe["query"], 10)}
        return fmean(chat[line]["text"] in found for line in probe["evidence"])

    return 100 * fmean(map(share, questions))


def cues_recalled(workspace, chat, cues):
    def is_recalled(probe):
        evidence = {chat[line]["text"] for line in probe["evidence"]}
        return any(hit.text in evidence for hit in workspace.recall(probe["query"]))

    return 100 * fmean(map(is_recalled, cues))


def index_megabytes(path):
    with closing(sqlite3.connect(path)) as db:
        (words,) = db.execute("SELECT total(length(block)) FROM words_data").fetchone()
        (bitmaps,) = db.execute("SELECT total(length(bits)) FROM bitmaps").fetchone()
        (text,) = db.execute("SELECT total(length(CAST(text AS BLOB))) FROM documents").fetchone()
    return (words + bitmaps) / 1e6, text / 1e6


def open_workspace(arguments, size, chat_file):
    home, imported = home_with_messages(arguments.scratch, size, arguments.data)
    time_command(home, "import", "chat", chat_file)
    if arguments.reindex:
        shutil.rmtree(home / "workspace" / ".cache")
        reindexed = time_command(home, "reindex")
        print(f"{size:>9,} messages: import {imported:.1f} s, reindex {reindexed:.1f} s")
    os.environ["HERMESISH_HOME"] = str(home)
    return Workspace.open(settings={"recall": {"embeddings": "off"}})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path, help="the workspaces in it are reused")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--reindex", action="store_true", help="also time rebuilding the index")
    arguments = parser.parse_args()
    arguments.scratch.mkdir(exist_ok=True)
    chat_file = sorted(arguments.data.glob("locomo/*.chat.jsonl"))[-1]
    chat, probes = (
        read_jsonl(chat_file),
        read_jsonl(Path(str(chat_file).replace(".chat.", ".probes."))),
    )
    questions = [probe for probe in probes if probe["kind"] == "question"][:150:2]
    cues = [probe for probe in probes if probe["kind"] == "cue"]
    messages = [message["text"] for message in chat]
    unrelated = [
        probe["query"] for probe in read_jsonl(arguments.data / "unrelated.probes.jsonl")[::2]
    ]
    with ExitStack() as stack:
        workspaces = {
            size: stack.enter_context(open_workspace(arguments, size, chat_file))
            for size in arguments.sizes
        }
        searches = [probe["query"] for probe in questions] + messages[5::20]
        search = p95_milliseconds(workspaces, Workspace.search, searches)
        recall = p95_milliseconds(workspaces, Workspace.recall, messages[::10])
        for size, workspace in workspaces.items():
            fired = 100 * fmean(bool(workspace.recall(query)) for query in unrelated)
            words, text = index_megabytes(workspace.path / ".cache" / "index.db")
            print(
                f"{size:>9,} messages: search p95 {search[size]:.0f} ms, "
                f"recall p95 {recall[size]:.0f} ms ({recall[size] / recall[min(recall)]:.1f}x), "
                f"recall@10 {recall_at_10(workspace, chat, questions):.1f}, "
                f"cues {cues_recalled(workspace, chat, cues):.0f}%, unrelated firing {fired:.1f}%, "
                f"word index {words:.1f} MB for {text:.1f} MB of text, "
                f"load {psutil.getloadavg()[0]:.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
