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

_MOST_DRAWN = 100


@dataclass(frozen=True)
class Probe:
    kind: str
    query: str
    evidence: tuple[int, ...]
    answer: str = ""
    now: datetime | None = None
    group: str = ""

    def is_answered_in(self, folded: str) -> bool:
        """Whole words only: the answer 20 is not in 2026."""
        answer = normalize(self.answer).strip(" .")
        if not answer or answer not in folded:
            return False
        return re.search(rf"(?<![a-z0-9]){re.escape(answer)}(?![a-z0-9])", folded) is not None


def read_probes(path: Path, messages: set[int] | None = None) -> list[Probe]:
    probes = []
    for where, record in read_records(path):
        query, given = record.get("query", record.get("question")), record.get("evidence")
        if not isinstance(query, str) or not query.strip():
            raise UsageError(f"{where}: `query` is missing, or is not text.")
        numbers = [
            str(it).strip().removesuffix(".0")
            for it in (given if isinstance(given, list) else [given])
        ]
        if not all(number.isdecimal() for number in numbers):
            raise UsageError(
                f"{where}: `evidence` should list message numbers from 0, like [3, 7]."
            )
        evidence = tuple(dict.fromkeys(map(int, numbers)))
        if messages is not None and (missing := set(evidence) - messages):
            raise UsageError(
                f"{where}: the conversation has no message {min(missing)}; they count from 0."
            )
        answer = record.get("answer")
        probes.append(
            Probe(
                str(record.get("kind") or "question").strip().lower(),
                replace_surrogates(query),
                evidence,
                "" if answer is None else replace_surrogates(str(answer)),
                parse_time(record.get("now"), where),
                str(record.get("group", "")),
            )
        )
    return probes


def draw_probes(recording: Recording, seed: int) -> list[Probe]:
    """Fill-in-the-blank questions on the identifiers, numbers and names that were said once."""
    found = []
    for number, said in recording.said.items():
        for sentence in split_sentences(said.text) if said.role != "tool" else ():
            for pattern in (salience.IDENTIFIER, salience.NUMBER, salience.NAME):
                if (
                    len(sentence) <= 300
                    and (match := pattern.search(sentence))
                    and len(match[0]) > 1
                ):
                    blanked = f"{sentence[: match.start()]}____{sentence[match.end() :]}"
                    found.append(
                        Probe("question", f"Fill in the blank: {blanked}", (number,), match[0])
                    )
                    break
    times = Counter(probe.answer for probe in found)
    unique = [probe for probe in found if times[probe.answer] == 1]
    return random.Random(seed).sample(unique, min(len(unique), _MOST_DRAWN))
