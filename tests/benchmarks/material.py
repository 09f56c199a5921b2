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


def lines(path):
    return [json.loads(line) for line in path.read_text().split("\n") if line]


class Babble:
    """New sentences with the word frequencies of real ones, so that no two messages are alike."""

    def __init__(self, data, seed=0):
        self._draw = random.Random(seed)
        self._next = defaultdict(list)
        texts = [
            it["text"] for file in sorted(data.glob("locomo/*.chat.jsonl")) for it in lines(file)
        ]
        texts += [it["text"] for it in lines(data / "emotions.jsonl")]
        for text in texts:
            for word, following in pairwise(["", *text.split(), ""]):
                self._next[word].append(following)

    def __call__(self):
        said, word, length = [], "", self._draw.randint(8, 45)
        while len(said) < length or (word and len(said) < 60):
            word = self._draw.choice(self._next[word])
            said += [word] if word else []
        return " ".join(said)


def write_chat(path, size, babble, per_session=PER_SESSION):
    start = datetime(2022, 1, 1, tzinfo=UTC)
    with path.open("w") as file:
        for at in range(size):
            moment = start + timedelta(days=1000 * at / size)
            role = "assistant" if at % 2 else "user"
            line = {"session": f"s{at // per_session}", "time": moment.isoformat(), "role": role}
            file.write(json.dumps(line | {"text": babble()}) + "\n")


def environment(home):
    kept = {name: it for name, it in os.environ.items() if not name.startswith("HERMESISH_")}
    kept.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package is compiled, as `llm` is.
    return kept | {"HERMESISH_HOME": str(home), "HERMESISH_CACHE": str(home / "cache")}


def timed(home, *arguments):
    began = time.perf_counter()
    subprocess.run(
        [HERMESISH, *map(str, arguments)], env=environment(home), check=True, capture_output=True
    )
    return time.perf_counter() - began


def filled_home(scratch, size, data, per_session=PER_SESSION):
    """The home, and the seconds that its import took. One that is there already is used again."""
    home = scratch / f"home-{size}-{per_session}"
    if not (home / "seconds").exists():
        write_chat(chat := scratch / "chat.jsonl", size, Babble(data), per_session)
        seconds = timed(home, "import", "chat", chat)
        (home / "seconds").write_text(str(seconds))
    return home, float((home / "seconds").read_text())


def p95(values):
    return sorted(values)[int(len(values) * 0.95)]
