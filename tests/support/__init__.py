import asyncio
import json
import random
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

ROOT = Path(__file__).parents[2]
HERMESISH = [sys.executable, "-m", "hermesish"]
SUMMARY = "## Goal\n- Talk about the garden and the harbour.\n## Open work\n- SCRIPTED-SUMMARY"

_WORDS = """garden harbour lantern violin meadow pepper bridge candle marble window forest ticket
kettle pillow rocket saddle tunnel walnut anchor basket cactus dragon engine feather glacier"""


def chatter(seed, words=120):
    """Text with no instruction in it, of about `words` tokens."""
    pick = random.Random(seed).choice
    parts = (f"The {' '.join(pick(_WORDS.split()) for _ in range(8))}." for _ in range(words // 10))
    return f"Entry {seed}. {' '.join(parts)}"


class Clock:
    def __init__(self):
        self.now = datetime(2026, 3, 14, 12, 0, tzinfo=UTC)

    def __call__(self):
        self.now += timedelta(seconds=1)
        return self.now


def run(*arguments, stdin="", **options):
    data = stdin if isinstance(stdin, bytes) else stdin.encode()
    done = subprocess.run(
        [*HERMESISH, *map(str, arguments)], input=data, capture_output=True, timeout=300, **options
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert "Traceback" not in done.stderr, done.stderr
    return done


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def files_holding(folder, text):
    return [
        path for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()
    ]


async def until(condition):
    """The limit only ends a hung test; nothing is timed."""
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)
