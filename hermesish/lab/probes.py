"""Questions about a conversation, each with the messages that answer it."""

import random
import re
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from hermesish.errors import UsageError
from hermesish.lab.recording import Recording
from hermesish.nlp import salience
from hermesish.nlp.tokenizer import normalize
from hermesish.store.chat_file import parse_time, read_records
from hermesish.text import replace_surrogates, split_sentences

_MAX_GENERATED = 100
_INSTRUCTION = "Fill in the blank: "


@dataclass(frozen=True)
class Probe:
    kind: str
    query: str
    evidence: tuple[int, ...]
    answer: str = ""
    now: datetime | None = None
    group: str = ""
    count: int | None = None
    """How often the event happened, if not once for each message of the evidence."""
    form: str = ""
    """How a `count` probe is put, such as `how-many`. Each form is measured apart."""

    def is_answered_in(self, normalized_text: str) -> bool:
        """Whole words only: the answer 20 is not in 2026."""
        answer = normalize(self.answer).strip(" .")
        pattern = rf"(?<![a-z0-9]){re.escape(answer)}(?![a-z0-9])"
        return bool(answer and answer in normalized_text and re.search(pattern, normalized_text))


def read_probes(path: Path, messages: set[int] | None = None) -> list[Probe]:
    probes = []
    for where, record in read_records(path):
        query, listed = record.get("query", record.get("question")), record.get("evidence")
        if not isinstance(query, str) or not query.strip():
            raise UsageError(f"{where}: `query` is missing, or is not text.")
        items = listed if isinstance(listed, list) else [listed]
        numbers = [str(item).strip().removesuffix(".0") for item in items]
        if not all(number.isdecimal() for number in numbers):
            problem = "`evidence` should list message numbers from 0, like [3, 7]"
            raise UsageError(f"{where}: {problem}.")
        evidence = tuple(dict.fromkeys(map(int, numbers)))
        if messages is not None and (missing := set(evidence) - messages):
            problem = f"the conversation has no message {min(missing)}; they count from 0"
            raise UsageError(f"{where}: {problem}.")
        kind = str(record.get("kind") or "question").strip().lower()
        answer = "" if record.get("answer") is None else replace_surrogates(str(record["answer"]))
        now, group = parse_time(record.get("now"), where), str(record.get("group", ""))
        count = str(record.get("count", "")).strip().removesuffix(".0")
        times = int(count) if count.isdecimal() else None
        query, form = replace_surrogates(query), str(record.get("form", ""))
        probes.append(Probe(kind, query, evidence, answer, now, group, times, form))
    return probes


def generate_probes(recording: Recording, seed: int) -> list[Probe]:
    """Fill-in-the-blank questions on the identifiers, numbers and names that were said once."""
    probes, details = [], (salience.IDENTIFIER, salience.NUMBER, salience.NAME)
    for number, message in recording.messages.items():
        for sentence in split_sentences(message.text) if message.role != "tool" else ():
            matches = (pattern.search(sentence) for pattern in details if len(sentence) <= 300)
            if match := next((match for match in matches if match and len(match[0]) > 1), None):
                blanked = f"{sentence[: match.start()]}____{sentence[match.end() :]}"
                probes.append(Probe("question", _INSTRUCTION + blanked, (number,), match[0]))
    counts = Counter(probe.answer for probe in probes)
    unique = [probe for probe in probes if counts[probe.answer] == 1]
    return random.Random(seed).sample(unique, min(len(unique), _MAX_GENERATED))
