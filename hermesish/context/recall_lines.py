"""Recalled hits as the lines that ride on a message."""

from collections.abc import Sequence

from hermesish.nlp import salience
from hermesish.retrieval.request import RECALLABLE
from hermesish.schema.events import RecalledHit
from hermesish.schema.results import Hit
from hermesish.store.reader import IndexReader
from hermesish.text import one_line, split_sentences

_SHARE, _MOST = 0.1, 800
_WRAPPER_TOKENS = 45
_BYTES_A_TOKEN = 3
_SHORTEST_REPLY = 25
_WHO = {"user": "the user said", "assistant": "you said"}


def format_recalled_hits(
    hits: Sequence[Hit], replies: dict[str, str], window: int
) -> list[RecalledHit]:
    """Short hits go whole and the long ones share the rest. A question comes with its reply."""
    room = min(int(window * _SHARE), _MOST) - _WRAPPER_TOKENS
    lines: dict[str, str] = {}
    by_size = sorted(hits, key=lambda it: len(it.text[:4000]) + len(replies.get(it.id, "")))
    for done, hit in enumerate(by_size):
        lines[hit.id] = _line(hit, replies.get(hit.id, ""), room // (len(hits) - done))
        room -= _size(lines[hit.id]) + 2
    return [
        RecalledHit(
            *(hit.id, lines[hit.id], hit.kind, hit.source, hit.time.isoformat()),
            *(hit.score, hit.why, hit.times, hit.emotion),
        )
        for hit in hits
    ]


def _line(hit: Hit, reply: str, room: int) -> str:
    who = _WHO.get(hit.role or "", f"a {hit.kind}")
    lead = f"{hit.when}, {who}: "
    newer = (
        f" | Since superseded by: {one_line(hit.superseded_by, 150)}" if hit.superseded_by else ""
    )
    room -= _size(newer)
    text = " ".join(hit.text[:8000].split())
    if _size(lead + text) > room:
        text = _cut(hit.snippet, room - _size(lead))
    left = room - _size(lead + text) - 4
    if reply and left >= _SHORTEST_REPLY:
        text += f" | The reply: {_cut(' '.join(reply.split()), left)}"
    return lead + text + newer


def _cut(text: str, room: int) -> str:
    kept = text.encode()[: max(0, room - 1) * _BYTES_A_TOKEN].decode(errors="ignore")
    return text if kept == text else f"{kept}…"


def _size(text: str) -> int:
    """Tokens, erring on the high side. A hook cannot wait for a tokenizer to load."""
    return len(text.encode()) // _BYTES_A_TOKEN


def replies_to_questions(
    reader: IndexReader, hits: Sequence[Hit], excluded_ids: frozenset[str]
) -> dict[str, str]:
    """By hit id, the assistant's reply to each hit that is a question of the user's."""
    replies = {}
    for hit in hits:
        sentences = split_sentences(hit.text[-300:]) if hit.role == "user" else []
        if any(map(salience.is_question, sentences)) and (row := reader.by_key(hit.id)):
            after = reader.around(row, 0, 4, RECALLABLE)[1:]
            if after and after[0].role == "assistant" and after[0].key not in excluded_ids:
                replies[hit.id] = after[0].text
    return {
        id: reply
        for id, reply in replies.items()
        if not any(hit.text.startswith(reply) for hit in hits)
    }
