"""Questions about a conversation, each with the messages that answer it."""

from datetime import datetime
from pathlib import Path

from msgspec import Struct

from hermesish.errors import UsageError
from hermesish.nlp.tokenizer import normalize_line
from hermesish.store.chat_file import parse_time, read_records
from hermesish.text import lazy_pattern, replace_surrogates

_WORD_CHARACTER = lazy_pattern("[a-z0-9]")


class Probe(Struct, frozen=True):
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
        return find_whole(normalize_line(self.answer).strip(" ."), normalized_text) >= 0


def find_whole(part: str, text: str) -> int:
    """Its last position as whole words, or -1: 20 is not in 2026. Both are normalized."""
    end = len(text)
    while part and (start := text.rfind(part, 0, end)) >= 0:
        end = start + len(part)
        joined_before = _WORD_CHARACTER.match(part) and _WORD_CHARACTER.match(
            text[start - 1 : start]
        )
        joined_after = _WORD_CHARACTER.match(part[-1]) and _WORD_CHARACTER.match(text, end)
        if not (joined_before or joined_after):
            return start
        end -= 1
    return -1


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
