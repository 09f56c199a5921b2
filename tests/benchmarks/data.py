"""Large workspaces, made from the words of a data folder's chats."""

import json
import os
import random
import subprocess
import sys
import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

HERMESISH = str(Path(sys.executable).with_name("hermesish"))
PER_SESSION = 50


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text().split("\n") if line]


class SentenceGenerator:
    """A Markov chain over real messages: realistic word frequencies, but no duplicates."""

    def __init__(self, data, seed=0):
        self._rng = random.Random(seed)
        self._successors = defaultdict(list)
        texts = [
            record["text"]
            for file in sorted(data.glob("locomo/*.chat.jsonl"))
            for record in read_jsonl(file)
        ]
        texts += [record["text"] for record in read_jsonl(data / "emotions.jsonl")]
        for text in texts:
            for word, following in pairwise(["", *text.split(), ""]):
                self._successors[word].append(following)

    def __call__(self):
        words, word, length = [], "", self._rng.randint(8, 45)
        while len(words) < length or (word and len(words) < 60):
            word = self._rng.choice(self._successors[word])
            words += [word] if word else []
        return " ".join(words)


def write_chat(path, size, sentence, per_session=PER_SESSION):
    start = datetime(2022, 1, 1, tzinfo=UTC)
    with path.open("w") as file:
        for index in range(size):
            moment = start + timedelta(days=1000 * index / size)
            role = "assistant" if index % 2 else "user"
            line = {"session": f"s{index // per_session}", "time": moment.isoformat(), "role": role}
            file.write(json.dumps(line | {"text": sentence()}) + "\n")


def environment(home):
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith("HERMESISH_")
    }
    inherited.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package is compiled, as `llm` is.
    return inherited | {"HERMESISH_HOME": str(home), "HERMESISH_CACHE": str(home / "cache")}


def time_command(home, *arguments):
    started = time.perf_counter()
    subprocess.run(
        [HERMESISH, *map(str, arguments)], env=environment(home), check=True, capture_output=True
    )
    return time.perf_counter() - started


def home_with_messages(scratch, size, data, per_session=PER_SESSION):
    """The home, and the seconds that its import took. An existing one is reused."""
    home = scratch / f"home-{size}-{per_session}"
    if not (home / "seconds").exists():
        write_chat(chat := scratch / "chat.jsonl", size, SentenceGenerator(data), per_session)
        seconds = time_command(home, "import", "chat", chat)
        (home / "seconds").write_text(str(seconds))
    return home, float((home / "seconds").read_text())


def p95(values):
    return sorted(values)[int(len(values) * 0.95)]
